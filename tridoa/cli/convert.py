"""`tridoa convert`: a user's QKeras model to verified hardware, or a check of an hls4ml project."""

from __future__ import annotations

import argparse
from pathlib import Path

from tridoa import convert
from tridoa.base.errors import TridoaError
from tridoa.cli import config_options
from tridoa.cli.numbers import ranged
from tridoa.cli.report_options import add_report_arguments
from tridoa.config import file
from tridoa.firmware.network.ports import TOP
from tridoa.firmware.packaging.network_stream import WIDTHS
from tridoa.hls.project import VECTORS
from tridoa.report import terminal, verdict

_HLS_KEYS = ("strategy", "reuse_factor", "backend", "part", "clock_mhz")
_FOR_MODELS = (
    *_HLS_KEYS,
    "config",
    "input_type",
    "predictions",
    "labels",
    "module",
    "stream_bits",
    "route",
    "against",
    "vendor",
)


def reuse_factor(text: str) -> int | list[int]:
    """One number, or one per dense layer."""
    factors = [int(word) for word in text.split(",")]
    return factors if len(factors) > 1 else factors[0]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option(
        "model",
        type=Path,
        metavar="MODEL",
        help="a .keras or .h5 file; or the folder of an hls4ml project, "
        "to check the Verilog that HLS built from it against its C++",
    )
    option(
        "--output",
        type=Path,
        default=convert.DEFAULT_OUTPUT,
        metavar="DIR",
        help="the folder for the results (default: %(default)s)",
    )
    option("--inputs", type=Path, metavar="FILE.npy", help="your own vectors, one per row")
    option(
        "--predictions",
        type=Path,
        metavar="FILE.npy",
        help="your model's own outputs for --inputs, to check that the file was read as that model",
    )
    option(
        "--labels",
        type=Path,
        metavar="FILE.npy",
        help="the right classes or target values for --inputs, to report and gate the accuracy",
    )
    option(
        "--stream-bits",
        type=int,
        choices=WIDTHS,
        help=f"the width of the AXI4-Stream wrapper's data (default: {WIDTHS[0]})",
    )
    option("--module", metavar="NAME", help=f"name the Verilog module (default: {TOP})")
    option(
        "--input-type",
        metavar="TYPE",
        help="such as 'ap_fixed<16,6>' (default: the model's input quantiser, "
        "or else from the range of --inputs)",
    )
    option(
        "--vectors",
        type=ranged(int, 100, VECTORS),
        default=VECTORS,
        metavar="N",
        help="generate at most this many test vectors (default: %(default)s)",
    )
    option("--vendor-rtl", type=Path, metavar="DIR", help="simulate the Verilog that HLS built")
    config_options.add_file(option)
    add_report_arguments(parser)
    option = parser.add_argument_group("in place of the configuration's [hls] keys").add_argument
    option("--strategy", choices=("resource", "latency"), help="time-shared or unrolled")
    option("--reuse-factor", type=reuse_factor, metavar="N[,N...]", help="for all layers, or each")
    option("--backend", choices=("vivado", "vitis"), help="the HLS tool")
    option("--part", help="the Xilinx part")
    option("--clock-mhz", type=float, metavar="MHZ", help="the clock")


def main(args: argparse.Namespace) -> None:
    if args.model.is_dir():
        _check_project(args)
        return
    changes = {key: value for key in _HLS_KEYS if (value := getattr(args, key)) is not None}
    report = convert.convert(
        args.model,
        file.chosen(args.config).replace(hls=changes),
        args.output,
        inputs=args.inputs,
        predictions=args.predictions,
        labels=args.labels,
        stream_bits=args.stream_bits or WIDTHS[0],
        input_type=args.input_type,
        module=TOP if args.module is None else args.module,
        vectors=args.vectors,
        vendor_rtl=args.vendor_rtl,
        vendor=args.vendor,
        route=args.route,
        against=args.against,
    )
    print(terminal.summary(report))
    print(f"\n{args.output / 'report.html'}")
    verdict.enforce(report)


def _check_project(args: argparse.Namespace) -> None:
    for key in _FOR_MODELS:
        if (value := getattr(args, key)) is not None and value is not False and value != []:
            raise TridoaError(
                f"--{key.replace('_', '-')} applies to a model file, and {args.model} is a folder"
            )
    run = convert.check_project(
        args.model,
        args.output,
        inputs=args.inputs,
        vectors=args.vectors,
        vendor_rtl=args.vendor_rtl,
    )
    print(
        f"The Verilog against the project's C simulation: {run.mismatches} mismatches in "
        f"{run.vectors:,} vectors.\nLatency {run.latency_clocks} and interval "
        f"{run.interval_clocks} clocks, counted in simulation by {run.simulator}."
    )
    print(f"\n{args.output / convert.CHECK / 'results.xml'}")
