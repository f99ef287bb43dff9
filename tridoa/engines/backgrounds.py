"""A background measured from a capture, which remembers what it can serve."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tridoa.base.errors import TridoaError
from tridoa.captures.scale import Scale
from tridoa.config import Config
from tridoa.estimator.background import Background


@dataclass(frozen=True, eq=False)
class QuietCapture(Background):
    config: Config
    scale: Scale

    def check(self, config: Config) -> None:
        super().check(config)
        own, other = self.config, config
        rates = own.instrument.sample_rate_hz, other.instrument.sample_rate_hz
        if not math.isclose(*rates, rel_tol=1e-4):
            fault = f"at a sample rate of {rates[0]:g} Hz, not {rates[1]:g}"
        elif own.tuner.decimation != other.tuner.decimation:
            fault = f"with a decimation of {own.tuner.decimation}, not {other.tuner.decimation}"
        elif abs(own.first_hz - other.first_hz) > own.bin_hz / 2:
            fault = (
                f"at another tuning, with bin 0 at {own.first_hz:.9g} Hz, not {other.first_hz:.9g}"
            )
        elif own.instrument.rails != other.instrument.rails:
            fault = f"for an ADC with rails {own.instrument.rails}, not {other.instrument.rails}"
        else:
            return
        raise TridoaError(f"the background was measured {fault}")

    def check_scale(self, scale: Scale, name: str) -> None:
        """Refuse a capture whose counts stand for other voltages."""
        if not self.scale.agrees(scale):
            raise TridoaError(
                f"the background was measured on another scale than that of {name}; give both the "
                "same full_scale or adc_bits, or pass the quiet capture itself as the background"
            )
