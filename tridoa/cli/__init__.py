"""The `tridoa` command. Each subcommand is a module here, imported only when it is called.

A module offers `add_arguments(parser)` and `main(args)`; `args.command` holds its name.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log

COMMANDS = {  # name: module, summary
    "run": ("stages", "train, hls, firmware, cosim and report, reusing what is unchanged"),
    "train": ("stages", "train the float and the quantised network"),
    "hls": ("stages", "write the HLS project and check its C simulation"),
    "firmware": ("stages", "write the Verilog of the streaming core"),
    "cosim": ("stages", "run the cocotb regression"),
    "report": ("stages", "write report.json and report.html"),
    "bitstream": ("bitstream", "build the core for a board, with open tools"),
    "listen": ("listen", "write the rows of a board as they come"),
    "export": ("export", "write settings and calibration as C data for the driver"),
    "init": ("init", "write a commented tridoa.toml"),
    "simulate": ("simulate", "write a synthetic capture and its truth"),
    "locate": ("locate", "find the sources in a capture"),
    "calibrate": ("calibrate", "fit an antenna file to sources in known directions"),
    "convert": ("convert", "turn any dense QKeras model into verified hardware"),
    "sweep": ("sweep", "explore settings and plot the Pareto front"),
    "compare": ("compare", "put the core, the paper's network and classical methods on one bench"),
    "antenna": ("antenna", "measure how well the antennas of a run find directions"),
    "paper": ("paper", "train the paper's network, for compare"),
    "bench": ("bench", "time every stage and engine beside its rival"),
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("tridoa", version("tridoa"))
        parser.exit()


def program() -> None:
    """The console script. Being told to terminate cleans up as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    # Imports make many objects and little garbage, and searching them slows a short command.
    gc.set_threshold(500_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # it would search every package
    status = 1
    if sys.argv[1:2] == ["locate"]:  # which is often short
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its own threads fill the cores
        atexit.register(lambda: _leave(status))  # the first, and so the last to run
    try:
        status = main()
    except SystemExit as leaving:  # from argparse
        status = int(leaving.code or 0)
    gc.freeze()
    sys.exit(status)


def _leave(status: int) -> None:
    """Without taking every module apart."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="tridoa", description="Radio direction finding with three antennas, on an FPGA."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in words[:1] if words and words[0] in COMMANDS else COMMANDS:
        module_name, summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"tridoa.cli.{module_name}")
            command.set_defaults(command=name, main=module.main)
            module.add_arguments(command)
    args = parser.parse_args(words)

    handler = logging.StreamHandler()
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        args.main(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (TridoaError, OSError) as error:
        print(f"tridoa: {error}", file=sys.stderr)
        return 1
    except MemoryError as error:
        print(f"tridoa: memory ran out{f': {error}' if error.args else ''}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("tridoa: interrupted", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
    return 0
