"""`tridoa simulate`: write a synthetic capture and its truth."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from tridoa.base.errors import TridoaError
from tridoa.cli import config_options
from tridoa.cli.numbers import ranged

SCENE_OPTIONS = (  # option, field of Scene, type, help
    ("--integrations --records", "integrations", ranged(int, 1, 1e9), "to write (default: 100)"),
    ("--sources", "sources", ranged(int, 0, 64), "sources in each integration (default: 1)"),
    ("--azimuth", "azimuth_deg", ranged(float, -360, 360), "in degrees"),
    ("--elevation", "elevation_deg", ranged(float, -90, 90), "in degrees"),
    ("--frequency", "frequency_hz", ranged(float, 1e-9, 1e12), "in hertz"),
    (
        "--circularity",
        "circularity",
        ranged(float, -1, 1),
        "of the polarised part: 1 is right-hand circular, 0 linear and -1 left-hand",
    ),
    ("--polarisation-degree", "polarisation_degree", ranged(float, 0, 1), "0 to 1 (default: 1)"),
    ("--bandwidth", "bandwidth_hz", ranged(float, 0, 1e12), "in hertz (default: 0, a line)"),
    (
        "--noise",
        "noise_counts",
        ranged(float, 1e-6, 1e5),
        "RMS counts per channel; if random, between 2 counts and clipping",
    ),
    ("--fall", "fall_db", ranged(float, 0, 60), "dB by which the background falls across the band"),
    (
        "--turn",
        "turn_deg",
        ranged(float, 0, 1e6),
        "degrees that the platform turns during the capture, under sources that stay put; "
        "its attitude goes to NAME.attitude.csv",
    ),
    (
        "--platform-lines",
        "platform_lines",
        ranged(int, 0, 64),
        "of the sources, which turn with it",
    ),
    ("--seed", "seed", ranged(int, 0, 2**32), "of everything random (default: 1)"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "capture",
        type=Path,
        help="NAME.npz, which holds the sample rate too, or NAME.npy; "
        "the truth goes to NAME.truth.csv, or keeps the suffix if another capture has that",
    )
    scene = parser.add_argument_group("the sky (random for each source where there is no default)")
    scene.add_argument(
        "--snr",
        type=ranged(float, -100, 200),
        nargs="+",
        default=[20],
        metavar="DB",
        help="of each source: one value, or the two ends of a range (default: 20)",
    )
    for option, field, kind, text in SCENE_OPTIONS:
        scene.add_argument(*option.split(), dest=field, type=kind, help=text, metavar="X")
    receiver = parser.add_argument_group("the receiver (from the configuration by default)")
    config_options.add_file(receiver.add_argument)
    receiver.add_argument("--sample-rate", type=float, metavar="HZ")
    config_options.add_overrides(receiver.add_argument, "frame_length", "average", "antennas")


def main(args: argparse.Namespace) -> None:
    from tridoa.config import file, overrides
    from tridoa.sky.model import model_of
    from tridoa.sky.simulate import Scene, simulate

    if len(args.snr) > 2:
        raise TridoaError(f"--snr takes one value or two, not {len(args.snr)}")
    config = file.chosen(args.config)
    changes = overrides.changes(config, config_options.overrides(args))
    if args.sample_rate is not None:
        changes["instrument"]["sample_rate_hz"] = args.sample_rate
    config = config.replace(**changes)
    chosen = {
        field: value for _, field, *_ in SCENE_OPTIONS if (value := vars(args)[field]) is not None
    }
    scene = Scene(snr_db=(args.snr[0], args.snr[-1]), **chosen)
    truth, *attitude = simulate(args.capture, scene, config)

    command = ["tridoa", "locate", str(args.capture)]
    if args.capture.suffix == ".npy":
        command += ["--sample-rate", f"{config.instrument.sample_rate_hz:.12g}"]
    for name in ("config", "frame_length", "average", "antennas"):
        if vars(args)[name] is not None:
            command += [f"--{name.replace('_', '-')}", str(vars(args)[name])]
    if attitude:
        command += ["--attitude", str(attitude[0])]
    if model_of(config.instrument).has_pattern:
        command += ["--build", "BUILD"]
    print(f"wrote {args.capture} and {truth}; next: {shlex.join(command)}")
