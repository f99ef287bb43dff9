"""The keys that an option of a command, or a keyword in Python, can override."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypedDict, get_type_hints

from tridoa.base.errors import TridoaError
from tridoa.config import Config


class Option(NamedTuple):
    """The key that a keyword overrides, and how a command asks for it."""

    key: str  # as table.key
    flag: str
    kind: type  # of each value on the command line
    placeholder: str  # a word for each value
    help: str


class Overrides(TypedDict, total=False):
    """Each stands in for a key of the configuration, unless it is None."""

    band_hz: Annotated[
        Sequence[float] | None,
        Option("instrument.band_hz", "--band", float, "LOW HIGH", "search only here, in hertz"),
    ]
    frame_length: Annotated[
        int | None,
        Option("core.frame_length", "--frame-length", int, "N", "samples per FFT, 256 to 262144"),
    ]
    average: Annotated[
        int | None,
        Option("detection.average", "--average", int, "M", "frames per integration, 1 to 1024"),
    ]
    max_sources: Annotated[
        int | None,
        Option("core.max_sources", "--max-sources", int, "N", "rows per integration, 1 to 1024"),
    ]
    every_bin: Annotated[
        bool | None,
        Option("detection.every_bin", "--every-bin", bool, "", "a row for every bin, not peak"),
    ]
    decimation: Annotated[
        int | None,
        Option("tuner.decimation", "--decimation", int, "N", "bins N times narrower: 8 to 256"),
    ]
    tune_hz: Annotated[
        float | None,
        Option("tuner.centre_hz", "--tune", float, "HZ", "the middle of the tuner's band"),
    ]
    hemisphere: Annotated[
        Sequence[float] | None,
        Option(
            "instrument.hemisphere", "--hemisphere", float, "X Y Z", "the pole of the sky's half"
        ),
    ]
    antennas: Annotated[
        str | os.PathLike[str] | None,
        Option("instrument.antennas", "--antennas", str, "FILE.toml", "the antennas' response"),
    ]
    gain_tolerance_db: Annotated[
        float | None,
        Option(
            "instrument.gain_tolerance_db", "--gain-tolerance-db", float, "DB", "of a channel, RMS"
        ),
    ]
    delay_tolerance_ns: Annotated[
        float | None,
        Option("instrument.delay_tolerance_ns", "--delay-tolerance-ns", float, "NS", "likewise"),
    ]
    adc_shift: Annotated[
        int | None,
        Option("instrument.adc_shift", "--adc-shift", int, "N", "bits of left shift in a sample"),
    ]


OPTIONS: dict[str, Option] = {
    keyword: hint.__metadata__[0]
    for keyword, hint in get_type_hints(Overrides, include_extras=True).items()
}


def changes(config: Config, overrides: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The `Overrides` that are set, as tables for `config.replace`."""
    tables: dict[str, dict[str, Any]] = {name: {} for name in ("instrument", "core", "tuner")}
    for keyword, value in overrides.items():
        if value is not None:
            table, key = OPTIONS[keyword].key.split(".")
            tables.setdefault(table, {})[key] = value
    tuner = tables["tuner"]
    if "centre_hz" in tuner and tuner.get("decimation", config.tuner.decimation) == 1:
        raise TridoaError("a frequency to tune to needs a tuner, and so a decimation")
    return tables


def overridden(config: Config, overrides: Mapping[str, Any]) -> Config:
    """`config` with these `Overrides`."""
    return config.replace(**changes(config, overrides))
