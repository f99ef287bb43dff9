"""`tridoa sweep`: lists of settings in, a Pareto front out."""

from __future__ import annotations

import argparse
import tomllib
from pathlib import Path
from typing import Any

from tridoa.base.errors import TridoaError
from tridoa.cli import config_options
from tridoa.sweep import DEFAULT_OUTPUT, HTML, document, sweep
from tridoa.sweep.front import DEFAULT_SNR_DB, SNR_LEVELS_DB

LISTS = {  # option: key, help
    "hidden": ("training.hidden", "widths of the hidden layers, such as 32,32 16,16,16"),
    "weight-bits": ("training.weight_bits", "widths of weights"),
    "activation-bits": ("training.activation_bits", "widths of activations"),
    "reuse-factor": ("hls.reuse_factor", "one number, one for each layer as in 12,64,32, or auto"),
    "frame-length": ("core.frame_length", "samples per FFT"),
    "seed": ("training.seed", "seeds of the training"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    lists = parser.add_argument_group("lists of settings")
    for option, (key, text) in LISTS.items():
        lists.add_argument(
            f"--{option}", dest=key, nargs="+", action="extend", metavar="X", help=text
        )
    lists.add_argument(
        "--vary",
        nargs="+",
        action="append",
        default=[],
        metavar=("TABLE.KEY", "X"),
        help="values of any other key, such as hls.strategy resource latency (repeatable)",
    )
    add = parser.add_argument
    config_options.add_file(add)
    add(
        "--output",
        type=Path,
        default=DEFAULT_OUTPUT,
        metavar="DIR",
        help="the sweep's folder (default: %(default)s)",
    )
    add(
        "--one-at-a-time",
        action="store_true",
        help="the configuration and each single change to it, instead of every combination",
    )
    add(
        "--snr",
        type=int,
        choices=SNR_LEVELS_DB,
        default=DEFAULT_SNR_DB,
        help="the level in dB whose error the front is drawn for (default: %(default)s)",
    )
    add("--jobs", type=int, metavar="N", help="points at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, such as tcp://head:8786")


def main(args: argparse.Namespace) -> None:
    given = [[key, *vars(args)[key]] for key, _ in LISTS.values() if vars(args)[key]]
    settings: dict[str, list[Any]] = {}
    for key, *words in given + args.vary:
        settings.setdefault(key, []).extend(_value(key, word) for word in words)
    result = sweep(
        settings,
        config_options.config(args),
        args.output,
        one_at_a_time=args.one_at_a_time,
        snr_db=args.snr,
        jobs=args.jobs,
        scheduler=args.scheduler,
    )
    table = document.table(result)
    if table.rows:
        print(f"{table.caption}\n{table.text()}\n")
    for miss in result.misses:
        print(miss)
    print(args.output / HTML)
    if failures := result.failures:
        raise TridoaError(f"{len(failures)} of {len(result.points)} points failed; {failures[0]}")


def _value(key: str, word: str) -> Any:
    """A TOML value, whose quotes and outer brackets may be left out."""
    if word == "auto":
        return None
    try:
        values = tomllib.loads(f"values = [{word}]")["values"]
    except tomllib.TOMLDecodeError:
        return word
    alone = len(values) == 1 and (key != "training.hidden" or isinstance(values[0], list))
    return values[0] if alone else values
