"""The parts of the bench that time what a survey adds to a plain `locate`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tridoa import examples
from tridoa.base.errors import TridoaError
from tridoa.bench import timing
from tridoa.bench.results import RATE, Figure
from tridoa.bench.workload import SAMPLE_RATE_HZ, SMALL_FRAMES, Workload
from tridoa.config import Config
from tridoa.engines.scan import locate
from tridoa.firmware.boards import protocol
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import RECORD, decode, parse
from tridoa.training.paper.perceptron import FRAME_LENGTH

LONG_FRAME, DECIMATION = 131_072, 64
SMALL = max(SMALL_FRAMES, DECIMATION)  # one frame of the tuner's
PLAIN = "plain `locate`"


def _command(work: Workload, capture: Path, *words: object) -> timing.Finished:
    if "--output" not in words:
        words = (*words, "--output", "rows.csv")
    return timing.command(
        "locate", capture, "--sample-rate", SAMPLE_RATE_HZ, *words, folder=work.folder
    )


def call_s(capture: Path, function: Any = locate, **keywords: Any) -> float:
    return timing.seconds(partial(function, capture, sample_rate_hz=SAMPLE_RATE_HZ, **keywords))


def _baseband(work: Workload, frames: int) -> Path:
    """As many bytes as a real capture of these frames, as complex samples."""
    path = work.folder / f"{frames}.ci16"
    if not path.exists():
        np.load(work.capture(frames), mmap_mode="r").tofile(path)
    return path


def options(work: Workload) -> Iterator[Figure]:
    """Each option's cost, against the same capture without it."""
    from tridoa.survey import emitters

    quiet = work.capture(256)
    for frames in (SMALL, max(work.frames // 4, 2 * SMALL)):
        capture = work.capture(frames)
        baseband = {"raw_type": "ci16", "centre_frequency_hz": 50e6}
        cases: dict[str, tuple[Path, tuple[object, ...], dict[str, Any] | None]] = {
            "netCDF": (capture, ("--output", "rows.nc"), None),
            "CDF": (capture, ("--output", "rows.cdf"), None),
            "plot": (capture, ("--plot", "sky.png"), None),
            "emitters": (capture, ("--emitters", "emitters.csv"), {"function": emitters}),
            "background": (capture, ("--background", quiet), {"background": quiet}),
            "tuner": (capture, ("--decimation", DECIMATION), {"decimation": DECIMATION}),
            "baseband": (
                _baseband(work, frames),
                ("--raw-type", "ci16", "--centre-frequency", 50e6),
                baseband,
            ),
        }
        call_s(work.capture(SMALL))
        plain = {"command": _command(work, capture).seconds, "Python": call_s(capture)}
        for name, (source, words, keywords) in cases.items():
            if frames == SMALL:
                _command(work, source, *words)  # compiles what it needs
            times = {"command": _command(work, source, *words).seconds}
            if keywords is not None:
                times["Python"] = call_s(source, **keywords)
            for interface, elapsed in times.items():
                yield Figure(
                    what=f"{name}, {interface}, {frames:,} frames",
                    value=elapsed,
                    unit="s",
                    rival=PLAIN,
                    rival_value=plain[interface],
                )


def long_frames(work: Workload) -> Iterator[Figure]:
    """The longest frames with many sources, against the default frames on the same samples."""
    ratio = LONG_FRAME // FRAME_LENGTH
    frames = max(work.frames // ratio, 1) * ratio
    capture, words = work.capture(frames), ("--frame-length", LONG_FRAME, "--max-sources", 256)
    for engine in (name for name in ("float", "fixed") if name in work.engines):
        _command(work, work.capture(ratio), "--engine", engine, *words)
        short, long = (_command(work, capture, "--engine", engine, *more) for more in ((), words))
        calls = [
            call_s(capture, engine=engine, **more)
            for more in ({}, {"frame_length": LONG_FRAME, "max_sources": 256})
        ]
        what = f"{engine}, frames of {LONG_FRAME:,}"
        for interface, (usual, elapsed) in (
            ("command", (short.seconds, long.seconds)),
            ("Python", calls),
        ):
            yield Figure(
                what=f"{what}, {interface}",
                value=frames * FRAME_LENGTH / elapsed / 1e6,
                unit="MS/s",
                rival=f"frames of {FRAME_LENGTH:,}",
                rival_value=frames * FRAME_LENGTH / usual / 1e6,
                at_least=0.5,
            )
        yield Figure(what=f"{what}, memory", value=long.peak_mb, unit="MB", at_most=1000)


def patterns(work: Workload) -> Iterator[Figure]:
    """The example spacecraft's network, against a search over the pattern itself."""
    build = examples.FOLDERS["spacecraft"]
    for frames in (SMALL_FRAMES, max(work.frames // 20, 2 * SMALL_FRAMES)):
        capture, rates = work.capture(frames), {}
        for engine in ("search", "fixed", "float"):
            words = ("--build", build, "--engine", engine)
            call_s(work.capture(SMALL_FRAMES), build=build, engine=engine)
            rates[engine, "Python"] = frames / call_s(capture, build=build, engine=engine)
            rates[engine, "command"] = frames / _command(work, capture, *words).seconds
        for (engine, interface), rate in rates.items():
            if engine != "search":
                yield Figure(
                    what=f"pattern, {engine}, {interface}, {frames:,} frames",
                    value=rate,
                    unit=RATE,
                    rival="`search`",
                    rival_value=rates["search", interface],
                )


def streams(work: Workload) -> Iterator[Figure]:
    """What a host does for a core: its settings, and its records against the most it can send."""
    from tridoa.firmware.bit_exact import Model
    from tridoa.network.trained import shipped

    config = Config()
    sources = config.core.max_sources
    model = Model(Settings.for_host(config), shipped().network)
    frame = model.records(work.sky(1, sources)[0])
    for frames in (1, work.frames):
        stream = np.resize(frame, frames * sources).tobytes()
        call = partial(decode, stream, sample_rate_hz=SAMPLE_RATE_HZ, frame_length=FRAME_LENGTH)
        yield Figure(
            what=f"`decode`, {frames:,} frames of {sources} records",
            value=frames / timing.seconds(call),
            unit=RATE,
            rival="the core",
            rival_value=config.bin_hz,
        )
        # `listen` and the `board` engine take the records out of packets first.
        packets = [protocol.framed(stream[: 8 * RECORD.itemsize])] * min(frames, 2000)
        yield Figure(
            what=f"a board's packets, {len(packets):,} frames",
            value=len(packets) / timing.seconds(partial(_unpack, packets)),
            unit=RATE,
            rival="its serial port",
            rival_value=protocol.BAUD / protocol.BITS_PER_BYTE / len(packets[0]),
        )
    quiet = ("--background", work.capture(256), "--sample-rate", SAMPLE_RATE_HZ)
    for name, words in {"no background": quiet[:0], "a background": quiet}.items():
        finished = timing.command("export", "--output", "setup.c", *words, folder=work.folder)
        yield Figure(what=f"`tridoa export`, {name}", value=finished.seconds, unit="s")


def _unpack(packets: list[bytes]) -> None:
    for packet in packets:
        body = protocol.unframed(packet.strip(bytes([protocol.END])))
        if body is None or not len(parse(body)):
            raise TridoaError("a packet did not survive its own framing")
