"""`tridoa export`: write settings, mask, calibration and network as C data for the driver."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from tridoa.base.errors import TridoaError
from tridoa.cli import capture_options, config_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("antennas", type=Path, nargs="?", help="an antenna file; by default the configuration's")
    add("--output", type=Path, required=True, metavar="FILE.c", help="the C source to write")
    add("--name", default="setup", help="of the tridoa_setup that it defines (%(default)s)")
    add("--build", type=Path, metavar="DIR", help="a run, whose configuration and network to use")
    config_options.add_file(add, "the build's, or ./tridoa.toml")
    add("--background", type=Path, metavar="CAPTURE", help="a quiet interval, to be subtracted")
    capture_options.add_arguments(parser)


def main(args: argparse.Namespace) -> None:
    from tridoa.base.files import is_piped, output_file
    from tridoa.firmware import timing
    from tridoa.firmware.interface.settings import Settings
    from tridoa.firmware.packaging import c_files
    from tridoa.network import trained

    if args.build and not args.build.is_dir():
        raise TridoaError(f"{args.build} is not a folder")
    config, weights = config_options.config(args), None
    if args.build:
        networks = trained.of_run(args.build)
        config = networks.configured(config)
        weights = c_files.Weights.of(config, networks.network)
    timing.check(config)
    background = None
    if args.background:
        from tridoa.engines.locating import measure_background

        background = measure_background(args.background, config, **capture_options.options(args))
    source = c_files.setup(Settings.of(config, background=background), args.name, weights)
    with output_file(args.output, "C source") as file:
        file.write_text(source)
    print(
        f"wrote {args.output}; declare it as `extern const tridoa_setup {args.name};`",
        file=sys.stderr if is_piped(args.output) else sys.stdout,
    )
