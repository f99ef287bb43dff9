"""One configuration object fixes every size, width and setting."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from tridoa.base.errors import TridoaError
from tridoa.config.budget import Budget
from tridoa.config.core import Core
from tridoa.config.cosim import Cosim
from tridoa.config.detection import Detection
from tridoa.config.hls import Hls
from tridoa.config.instrument import Instrument
from tridoa.config.section import Section
from tridoa.config.training import Training
from tridoa.config.tuner import CLEAN_SHARE, LEAST_FRAME, OUTPUT_BITS, TUNING_BITS, Tuner


class Config(Section):
    """The contents of `tridoa.toml`."""

    format: Literal[1] = Field(default=1, description="version of this file's format")
    # Defaults need no validation, for which each table would build a schema of its own.
    instrument: Instrument = Field(default_factory=Instrument.model_construct)
    core: Core = Field(default_factory=Core.model_construct)
    tuner: Tuner = Field(default_factory=Tuner.model_construct)
    detection: Detection = Field(default_factory=Detection.model_construct)
    training: Training = Field(default_factory=Training.model_construct)
    hls: Hls = Field(default_factory=Hls.model_construct)
    cosim: Cosim = Field(default_factory=Cosim.model_construct)
    budget: Budget = Field(default_factory=Budget.model_construct)

    def __hash__(self) -> int:
        """Of the keys that `locate` overrides most: each call looks its set-up up twice."""
        return hash(
            (self.instrument.sample_rate_hz, self.core.frame_length, self.detection.average)
        )

    @property
    def frame_samples(self) -> int:
        """ADC samples in a frame."""
        return self.core.frame_length * self.tuner.decimation

    @property
    def bin_hz(self) -> float:
        """The width of a bin."""
        return self.instrument.sample_rate_hz / self.frame_samples

    @property
    def tuning(self) -> int:
        """The frequency of bin 0 at the ADC, in 2^-32 of its rate."""
        instrument, factor = self.instrument, self.tuner.decimation
        if factor == 1:
            return 0
        centre_hz = (
            sum(instrument.band) / 2 if self.tuner.centre_hz is None else self.tuner.centre_hz
        )
        cycles = (centre_hz - instrument.offset_hz) / instrument.sample_rate_hz - 1 / (4 * factor)
        return round(cycles * (1 << TUNING_BITS))

    @property
    def first_hz(self) -> float:
        """The radio frequency of bin 0."""
        instrument = self.instrument
        return float(
            instrument.offset_hz + self.tuning * instrument.sample_rate_hz / 2**TUNING_BITS
        )

    @property
    def band(self) -> tuple[float, float]:
        """The band searched: the instrument's, or as much of it as the tuner passes cleanly."""
        low, high = self.instrument.band
        if self.tuner.decimation == 1:
            return low, high
        half_hz = self.bin_hz * self.core.frame_length / 4
        start, stop = (self.first_hz + half_hz * (1 + side * CLEAN_SHARE) for side in (-1, 1))
        return max(low, start), min(high, stop)

    @property
    def tuned(self) -> Config:
        """What lies behind the tuner sees an ADC of this configuration, and no tuner."""
        if self.tuner.decimation == 1:
            return self
        instrument = {
            "sample_rate_hz": self.instrument.sample_rate_hz / self.tuner.decimation,
            "offset_hz": self.first_hz,
            "band_hz": self.band,
            "adc_bits": OUTPUT_BITS,
            "adc_shift": 0,
        }
        return self.replace(instrument=instrument, tuner=Tuner().model_dump())

    @model_validator(mode="after")
    def _tunable(self) -> Self:
        if self.tuner.decimation > 1:
            if self.core.frame_length < LEAST_FRAME:
                raise ValueError(
                    f"a tuner needs frames of {LEAST_FRAME} or more for its filters to settle "
                    "within the window's edge; lower tuner.decimation instead of core.frame_length"
                )
            if self.band[0] >= self.band[1]:
                low, high = self.instrument.band
                raise ValueError(f"tuner.centre_hz must lie in the band, {low:g} to {high:g} Hz")
        return self

    @classmethod
    def parse(cls, tables: dict[str, Any]) -> Config:
        """Validate plain data, and name the first fault in one line."""
        try:
            return cls.model_validate(tables)
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                raise TridoaError(f"unknown key {key}; {_instead(fault['loc'][-1])}") from None
            if fault["type"] == "value_error":
                raise TridoaError(f"{key}: {fault['ctx']['error']}".removeprefix(": ")) from None
            raise TridoaError(f"{key} = {fault['input']!r}: {fault['msg']}") from None

    def replace(self, **tables: dict[str, Any]) -> Config:
        """A validated copy with some keys changed: `replace(core={"frame_length": 256})`."""
        merged = self.model_dump()
        for name, changes in tables.items():
            merged[name] = merged.get(name, {}) | changes
        return Config.parse(merged)


def _instead(key: object) -> str:
    """Where a key that is misspelt, or under the wrong table, may belong."""
    from difflib import get_close_matches

    places: dict[str, list[str]] = {}
    for name, table in Config():
        if isinstance(table, Section):
            places.setdefault(name, []).append(f"[{name}]")
            for known in type(table).model_fields:
                places.setdefault(known, []).append(f"{known} under [{name}]")
    near = get_close_matches(str(key), places, 1, 0.75)
    guess = f"did you mean {' or '.join(places[near[0]])}? " if near else ""
    return f"{guess}`tridoa init` lists the keys"
