"""`tridoa run`, and its five stages as commands."""

from __future__ import annotations

import argparse
from pathlib import Path

from tridoa import pipeline
from tridoa.base.files import Manifest
from tridoa.cli import config_options
from tridoa.cli.report_options import add_report_arguments
from tridoa.config import Config
from tridoa.config.file import CONFIG_FILE

_LATER = ("hls", "firmware", "cosim", "report", "bitstream")


def add_config_argument(parser: argparse.ArgumentParser) -> None:
    """The options that `config_of` reads."""
    option = parser.add_argument
    config_options.add_file(option)
    option("--afresh", action="store_true", help="train, even if such a network ships with tridoa")
    option("--start", type=Path, metavar="RUN", help="train briefly, from this run's weights")


def config_of(args: argparse.Namespace) -> Config:
    """The configuration that `--config` names.

    With no file at all, a command that builds on a run's earlier stages keeps that run's.
    """
    later = args.command in _LATER and (args.output / CONFIG_FILE).is_file()
    carried_on = later and CONFIG_FILE in Manifest(args.output, "config").files
    config = config_options.config(args, args.output if carried_on else None)
    given = {key: value for key in ("afresh", "start") if (value := getattr(args, key))}
    return config.replace(training=given)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command, option = parser.get_default("command"), parser.add_argument
    add_config_argument(parser)
    option(
        "--output",
        type=Path,
        default=pipeline.DEFAULT_OUTPUT,
        metavar="DIR",
        help="the run's folder (default: %(default)s)",
    )
    if command == "hls":
        option("--synth", action="store_true", help="also run Vivado HLS or Vitis HLS, in vendor/")
    if command == "cosim":
        option("--vendor-rtl", type=Path, metavar="DIR", help="use the network that HLS built")
        option(
            "--rtl",
            type=Path,
            metavar="PATH",
            help="simulate your own Verilog of tridoa_core, patched or a netlist, in own-rtl/",
        )
        option("--only", metavar="TEST", help="run one test, in replay/")
        option("--waves", action="store_true", help="record waveforms, in replay/")
        option("--netlist", action="store_true", help="simulate Yosys's netlist, in netlist/")
        option(
            "--coverage",
            action="store_true",
            help="count the line and toggle coverage of each block, in coverage/",
        )
        option(
            "--export",
            action="store_true",
            help="write stimulus, expected records and a plain Verilog bench, in export/",
        )
    if command in ("run", "report"):
        add_report_arguments(parser)


def main(args: argparse.Namespace) -> None:
    config, output = config_of(args), args.output
    match args.command:
        case "train":
            print(pipeline.train(config, output))
        case "hls":
            print(pipeline.hls(config, output, synth=args.synth))
            if args.synth:
                from tridoa.report import terminal
                from tridoa.report.vendor import folder

                print(terminal.vendor_summary(folder.read(output / "vendor")))
        case "firmware":
            print(pipeline.firmware(config, output))
        case "cosim":
            results = pipeline.cosim(
                config,
                output,
                vendor_rtl=args.vendor_rtl,
                only=args.only,
                waves=args.waves,
                netlist=args.netlist,
                rtl=args.rtl,
                coverage=args.coverage,
                export=args.export,
            )
            if (results / "coverage.txt").is_file():
                print((results / "coverage.txt").read_text())
            print(results if args.export else results / "results.xml")
        case _:
            from tridoa.report import terminal, verdict

            report = pipeline.report(
                config, output, route=args.route, against=args.against, vendor=args.vendor
            )
            print(terminal.summary(report))
            print(f"\n{output / 'report.html'}")
            verdict.enforce(report)
