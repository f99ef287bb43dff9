"""The parts of the bench that time `locate`, each engine after a call that warms it up."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from functools import partial

from tridoa.bench import timing
from tridoa.bench.results import RATE, Figure
from tridoa.bench.workload import PAPER, SAMPLE_RATE_HZ, SMALL_FRAMES, Workload
from tridoa.engines.scan import locate

# The engines that have targets, and the least ratio of their frame rate to the paper's network's.
TARGETS = {"float": 5, "fixed": 4}
# Any other engine gets a tenth of the large capture, and these a hundredth.
SLOW_ENGINES = ("rtl", "mpm", "sam")
MOST_SOURCES = 8


def _command(work: Workload, engine: str, frames: int, sources: int = 1) -> timing.Finished:
    options = ("--sample-rate", SAMPLE_RATE_HZ, "--engine", engine, "--output", "rows.csv")
    return timing.command("locate", work.capture(frames, sources), *options, folder=work.folder)


def _call_s(work: Workload, engine: str, frames: int, sources: int = 1) -> float:
    call = partial(locate, engine=engine, sample_rate_hz=SAMPLE_RATE_HZ)
    call(work.capture(SMALL_FRAMES))
    return timing.seconds(partial(call, work.capture(frames, sources)))


def _with_targets(work: Workload) -> list[str]:
    return [engine for engine in TARGETS if engine in work.engines]


def startup(work: Workload) -> Iterator[Figure]:
    """The wait for the shortest commands."""
    help_s = timing.seconds(lambda: timing.command("--help", folder=work.folder), 3)
    yield Figure(what="`tridoa --help`", value=help_s, unit="s", at_most=0.5)
    for engine in _with_targets(work):
        runs = [_command(work, engine, SMALL_FRAMES) for _ in range(4)]
        what = f"`tridoa locate`, {engine}, {SMALL_FRAMES} frames"
        median_s = statistics.median(run.seconds for run in runs[1:])
        yield Figure(what=what, value=median_s, unit="s", at_most=2)
        imports = sum(run.tensorflow for run in runs)
        yield Figure(what=f"{what}: TensorFlow", value=imports, unit="imports", at_most=0)


def one_frame(work: Workload) -> Iterator[Figure]:
    """A frame in memory to its rows."""
    frame = work.sky(1)[0]
    for engine in _with_targets(work):
        call = partial(locate, frame, engine=engine, sample_rate_hz=SAMPLE_RATE_HZ)
        call()
        yield Figure(
            what=f"`tridoa.locate`, {engine}, one frame",
            value=1e3 * timing.seconds(call),
            unit="ms",
            rival=PAPER,
            rival_value=1e3 * work.paper_frame_s(1),
            at_most=0.1,
        )


def engines(work: Workload) -> Iterator[Figure]:
    """A file to its rows, for every engine, small and large, from Python and the command line."""
    for engine in (name for name in work.engines if name != "search"):  # that needs a pattern
        share = 1 if engine in TARGETS else 100 if engine in SLOW_ENGINES else 10
        large = max(work.frames // share, 2 * SMALL_FRAMES)
        cases = [(SMALL_FRAMES, 1, None), (large, 1, TARGETS.get(engine))]
        if engine in TARGETS:
            cases.append((large, MOST_SOURCES, None))
        for frames, sources, target in cases:
            command = partial(_command, work, engine, frames, sources)
            times = {
                "Python": _call_s(work, engine, frames, sources),
                "command": statistics.median(command().seconds for _ in range(3 if target else 1)),
            }
            crowd = f" of {sources} sources" if sources > 1 else ""
            for interface, elapsed in times.items():
                yield Figure(
                    what=f"{engine}, {interface}, {frames:,} frames{crowd}",
                    value=frames / elapsed,
                    unit=RATE,
                    rival=PAPER,
                    rival_value=1 / work.paper_frame_s(frames),
                    at_least=target,
                )


def scaling(work: Workload) -> Iterator[Figure]:
    """Ten times the capture, against the capture."""
    tenth = work.frames // 10
    for engine in _with_targets(work):
        calls = [_call_s(work, engine, frames) for frames in (tenth, 10 * tenth)]
        commands = [_command(work, engine, frames) for frames in (tenth, 10 * tenth)]
        for what, (short, long), unit, limit in (
            ("Python", calls, "s", 11),
            ("command", [run.seconds for run in commands], "s", 11),
            ("command's memory", [run.peak_mb for run in commands], "MB", 1.1),
        ):
            yield Figure(
                what=f"{engine}, {what}, {10 * tenth:,} frames",
                value=long,
                unit=unit,
                rival=f"{tenth:,} frames",
                rival_value=short,
                at_most=limit,
            )
