"""The options of every command that writes a report."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--route", action="store_true", help="also place and route with nextpnr (slow)")
    option(
        "--against",
        type=Path,
        metavar="OLD.json",
        help="compare with an earlier report, and fail past the tolerances",
    )
    option(
        "--vendor",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="add the Vivado or Vitis reports in this folder (repeatable)",
    )
