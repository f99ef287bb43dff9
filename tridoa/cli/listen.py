"""`tridoa listen`: rows from a board, as they come."""

from __future__ import annotations

import argparse
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tridoa.base.disk import NO_ROOM
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.cli import config_options

if TYPE_CHECKING:
    from tridoa.link.listener import Listener

USUAL_BUILD = Path("tridoa-run")
LOG_EVERY_S = 10  # for the summary, where no terminal shows it


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("port", metavar="PORT", help="the board's serial port, such as /dev/ttyUSB0")
    add("--output", type=Path, metavar="FILE", help="a new .csv, .nc or .cdf (standard output)")
    add("--seconds", type=_seconds, default=math.inf, metavar="S", help="stop then, not at Ctrl-C")
    add("--wait", type=_seconds, default=60, metavar="S", help="for a board that has gone (60)")
    add("--source", choices=("adc", "tones"), help="by default the ADC, if its clock is running")
    add("--build", type=Path, metavar="DIR", help=f"the bitstream's run ({USUAL_BUILD}, if any)")
    config_options.add_file(add, "./tridoa.toml, or the build's")

    group = parser.add_argument_group(
        "the search", "by default, enough frames are averaged that no record is dropped"
    )
    add = group.add_argument
    config_options.add_overrides(add, "average", "every_bin", "band_hz", "tune_hz", "hemisphere")
    config_options.add_overrides(add, "antennas")
    add("--background", type=Path, metavar="CAPTURE", help="a quiet interval, in the ADC's counts")


def _seconds(text: str) -> float:
    if not (value := float(text)) > 0:
        raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
    return value


def main(args: argparse.Namespace) -> None:
    from tridoa.firmware.boards.protocol import Source
    from tridoa.link.listener import Listener
    from tridoa.network import trained
    from tridoa.output.writing import format_of

    format_of(args.output)
    # Rows go straight into the file, so that they outlive anything; and none can be made again.
    if args.output and args.output.is_file() and args.output.stat().st_size:
        raise TridoaError(f"{args.output} exists; remove it or choose another name")
    build = args.build or (USUAL_BUILD if (USUAL_BUILD / "bitstream").is_dir() else None)
    networks = trained.of_run(build)
    config, background = networks.configured(config_options.config(args, build)), None
    if args.background:
        from tridoa.engines.locating import measure_background

        background = measure_background(args.background, config)
    listener = Listener(
        args.port,
        config,
        networks.network,
        source=args.source and Source[args.source.upper()],
        background=background,
        patience_s=args.wait,
    )
    with closing(listener), _until_told(args.seconds) as stopping:
        _write(listener, args.output, stopping)


@contextmanager
def _until_told(seconds: float) -> Iterator[Callable[[], bool]]:
    """Ctrl-C is the usual way to stop, so it must not fall in the middle of a write."""
    told, end = threading.Event(), time.monotonic() + seconds
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    mine = threading.current_thread() is threading.main_thread()
    before = {n: signal.getsignal(n) for n in numbers if mine}
    for number, handler in before.items():
        if handler is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: told.set())
    try:
        yield lambda: told.is_set() or time.monotonic() >= end
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _write(listener: Listener, path: Path | None, stopping: Callable[[], bool]) -> None:
    from tridoa.cli.listen_summary import Summary
    from tridoa.output.writing import open_table
    from tridoa.results.columns import About

    summary, failure = Summary(listener), None
    for line in summary.opening():
        log.info("%s", line)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    about = About(listener.start_time, summary.settings())
    try:
        with open_table(path, summary.layout, about, live=True) as write, _shown(path) as show:
            try:
                for rows in listener.rows(stopping):
                    if len(rows):  # the board keeps them until they have been written
                        write(summary.marked(rows))
                        summary.add(rows)
                    show(summary.live)
            except TridoaError as error:  # the table is closed properly first
                failure = str(error)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        failure = f"cannot write {path or 'standard output'}: {error.strerror}"
    for line in summary.closing():
        log.info("%s", line)
    if failure:
        raise TridoaError(f"{failure}; the rows up to then are kept")


@contextmanager
def _shown(path: Path | None) -> Iterator[Callable[[Callable[[], str]], None]]:
    """Keeps the summary up to date: in one line of a terminal that the rows are not filling."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    in_place = sys.stderr.isatty() and (path is not None or not sys.stdout.isatty())
    every_s = 0.25 if in_place else LOG_EVERY_S
    due = time.monotonic() + every_s

    def show(text: Callable[[], str]) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + every_s
            if in_place:
                bar.set_description_str(text())
            else:
                log.info("%s", text())

    with (
        logging_redirect_tqdm([log] if log.handlers else []),
        tqdm(bar_format="{desc}", leave=False, disable=not in_place, dynamic_ncols=True) as bar,
    ):
        yield show
