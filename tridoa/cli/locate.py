"""`tridoa locate`: a capture in; rows, emitters and a picture out."""

from __future__ import annotations

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.cli import capture_options, config_options
from tridoa.config import file
from tridoa.engines.names import ENGINES

if TYPE_CHECKING:
    from tridoa.engines.scan import Scan

OUTPUTS = {"output": "rows", "emitters": "emitters", "plot": "plot"}  # option: kind of file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "capture",
        type=Path,
        nargs="+",
        help="samples, in one file or one for each channel; or spectral matrices",
    )

    add = parser.add_argument_group("what to write").add_argument
    add("--output", type=Path, metavar="FILE", help="rows, as .csv, .nc or .cdf (standard output)")
    add("--emitters", type=Path, metavar="FILE", help="one line for each emitter, likewise")
    add("--plot", type=Path, metavar="FILE", help="the spectrum and directions: .png, .svg, .pdf")
    add("--log-frequency", action="store_true", help="give the plot a logarithmic frequency axis")

    add = parser.add_argument_group("the search").add_argument
    config_options.add_overrides(add, "band_hz", "frame_length", "average", "max_sources")
    config_options.add_overrides(add, "every_bin", "decimation", "tune_hz", "hemisphere")
    add("--background", type=Path, metavar="CAPTURE", help="a quiet interval, to be subtracted")

    add = parser.add_argument_group("the instrument").add_argument
    config_options.add_overrides(add, "antennas", "gain_tolerance_db", "delay_tolerance_ns")
    config_options.add_overrides(add, "adc_shift")
    add("--engine", choices=ENGINES, default="fixed", help="by default fixed, which equals the RTL")
    add("--port", metavar="PORT", help="the serial port of the board, for that engine")
    add("--build", type=Path, metavar="DIR", help="use a run's networks and configuration")
    config_options.add_file(add, "the build's, or ./tridoa.toml")

    add = parser.add_argument_group("how the antennas lie").add_argument
    kernels = "a table of quaternions; or SPICE kernels, as a folder or one for each use"
    add("--attitude", type=Path, action="append", metavar="FILE", help=kernels)
    add("--attitude-frame", metavar="NAME", help="the antennas' frame in those kernels")
    add(
        "--heading", dest="heading_deg", type=float, metavar="DEG", help="a station's bearing of +x"
    )
    capture_options.add_arguments(parser)


def main(args: argparse.Namespace) -> None:
    from tridoa.base.files import output_file
    from tridoa.engines.options import KEYWORDS
    from tridoa.engines.scan import scanning

    named = _outputs(args)
    with ExitStack() as stack:
        # A file that may not be replaced is refused before any work is done.
        files = {key: stack.enter_context(output_file(named[key], OUTPUTS[key])) for key in named}
        options = {key: value for key, value in vars(args).items() if key in KEYWORDS}
        options["config"] = file.chosen(args.config, args.build)
        source = args.capture if len(args.capture) > 1 else args.capture[0]
        summary = _write(stack.enter_context(scanning(source, **options)), files, args)
    for line in summary:
        log.info("%s", line)


def _outputs(args: argparse.Namespace) -> dict[str, Path]:
    """The files to write, by option, if their names are sound."""
    from tridoa.base.files import named_output, resolved
    from tridoa.output.writing import format_of

    named = {key: named_output(path) for key in OUTPUTS if (path := getattr(args, key))}
    options: dict[Path, str] = {}
    for key, path in named.items():
        if (other := options.setdefault(resolved(path), key)) != key:
            raise TridoaError(f"--{other} and --{key} name the same file")
        if key == "plot":
            from tridoa.plots.picture import check_suffix

            check_suffix(path)
        else:
            format_of(path)
    return named


def _write(scan: Scan, files: dict[str, Path], args: argparse.Namespace) -> list[str]:
    """Stream the rows into everything that was asked for, and return the summary."""
    from tridoa.captures import Capture
    from tridoa.output.writing import format_of, open_table
    from tridoa.results.columns import About
    from tridoa.results.rows import ROWS
    from tridoa.survey import summary

    source, locator, counts = scan.source, scan.locator, summary.Counts()
    if isinstance(source, Capture):
        start, describe = source.about.start_time, partial(summary.settings, source)
        conclude = partial(summary.lines, source)
    else:
        from tridoa.survey import matrix_summary

        if "plot" in files:
            raise TridoaError("--plot draws a waveform's spectrum, and these are spectral matrices")
        start, describe = source.start_time, partial(matrix_summary.settings, source)
        conclude = partial(matrix_summary.lines, source)
    describes = any(format_of(files.get(key)) != "CSV" for key in ("output", "emitters"))
    settings = describe(locator, args.background) if describes else {}
    about = About(start, {**settings, **scan.pointing.settings})
    takers, spectrogram = [counts.add], None
    if "emitters" in files or "plot" in files:
        from tridoa.survey.clustering import EmitterClustering
        from tridoa.survey.spectrogram import Spectrogram

        clustering = EmitterClustering.of(scan)
        takers.append(clustering.add)
        if isinstance(source, Capture):
            spectrogram = Spectrogram.of(source, locator, log=args.log_frequency)
    if "plot" in files and spectrogram:
        from tridoa.plots.picture import Picture

        frame_samples = scan.integration_samples // locator.settings.average
        picture = Picture(spectrogram, frame_samples, scan.times)
        takers.append(picture.add)

    with open_table(files.get("output"), ROWS.extended(scan.pointing.columns), about) as write:
        for block in scan.rows(spectrogram.watch if spectrogram else None):
            for take in (write, *takers):
                take(block)
    if "emitters" in files or "plot" in files:
        counts.emitters = found = clustering.emitters(scan.times, spectrogram)
    if "emitters" in files:
        with open_table(files["emitters"], clustering.layout, about) as write:
            write(found)
    if "plot" in files:
        picture.save(files["plot"], found)
    return conclude(locator, counts, args.background)
