"""`tridoa calibrate`: fit an antenna file to sources in known directions."""

from __future__ import annotations

import argparse
import sys
from functools import partial
from pathlib import Path

from tridoa.cli import capture_options, config_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        type=Path,
        help="a CSV list with the columns azimuth_deg, elevation_deg and capture, and optionally "
        "start_sample, frequency_hz and range_m; `tridoa simulate` writes one",
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("antennas.toml"),
        metavar="FILE",
        help="the antenna file to write (default: %(default)s)",
    )
    parser.add_argument(
        "--edges",
        type=float,
        nargs="+",
        default=[],
        metavar="HZ",
        help="frequencies at which the response steps, as between filters (default: it is smooth)",
    )
    parser.add_argument("--capture", type=Path, metavar="FILE", help="if the list names none")
    config_options.add_file(parser.add_argument)
    config_options.add_overrides(parser.add_argument, "frame_length", "average")
    capture_options.add_arguments(parser)


def main(args: argparse.Namespace) -> None:
    from tridoa.base.files import is_piped, output_file
    from tridoa.calibration import calibrate
    from tridoa.survey.wording import hertz

    config = config_options.config(args)
    with output_file(args.output, "antennas") as file:
        result = calibrate(
            args.sources,
            edges_hz=args.edges,
            config=config,
            capture=args.capture,
            **capture_options.options(args),
        )
        file.write_text(result.antennas.to_toml())

    say = partial(print, file=sys.stderr if is_piped(args.output) else sys.stdout)
    for band in result.bands:
        worst = int(band.residual_deg.argmax())
        covered = ", ".join(hertz(*each) for each in band.covered_hz)
        say(
            f"{covered}: {len(band.sources)} directions, "
            f"residual {band.rms_residual_deg:.3f} deg RMS, "
            f"worst {band.residual_deg[worst]:.3f} ({band.sources[worst]}); "
            f"calibration uncertainty {band.uncertainty_deg:.3f} deg\n"
            f"  fitted {band.form}"
        )
    for name, (value, error) in result.estimates.items():
        say(f"  {name:22}{value:10.4g} +- {error:.2g}")
    say("away from these frequencies systematic_deg grows, until rows are not valid")
    use = "pass it to `tridoa locate` with --antennas"
    if result.antennas.site and result.antennas.site.length_m:
        use = "name it as instrument.antennas, and run `tridoa firmware`, with --start to be quick"
    say(f"wrote {args.output}; {use}")
