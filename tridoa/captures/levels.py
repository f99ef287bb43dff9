"""From a capture's own values to the core's counts, by one factor for all channels.

Integrations that a burst leaves under 1/64 of full scale are scaled again by themselves, and their
power is corrected. Ahead of a tuner, whose filters ring, both scalings leave 6 dB spare.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.kernel import kernel, scratch
from tridoa.base.progress import log
from tridoa.captures import glitches
from tridoa.captures.range_scan import (
    CHUNK,
    MAX_VALUE,
    Bounds,
    RangeScan,
    chunk_at,
    scan,
    without_fills,
)
from tridoa.captures.recording import Recording, Values, blank, flattened
from tridoa.results.flags import Flag

PIECE = 2**14  # samples, which stay in the cache between steps
RUN = 128  # samples that are scaled at once, and looked at singly only if one is spoilt
_CLIPPED, _GAP = int(Flag.CLIPPED), int(Flag.GAP)
FLOAT_PEAK = 8000 / 8192  # of full scale

Marks = NDArray[np.uint8]


class AdcRange(NamedTuple):
    """The samples that the core is built for."""

    bits: int = 14
    shift: int = 0  # they arrive shifted left by this

    @property
    def half(self) -> int:
        """Half the range, in counts before the shift."""
        return 1 << self.bits - 1


class SignalLevels(NamedTuple):
    """counts = (value - zero) * gain, held clear of the rails of `adc`, and then shifted."""

    adc: AdcRange
    how: str  # for the user
    gain: float = 1.0
    zero: NDArray[np.float64] | None = None  # (3,); None for the ADC's own samples
    rails: Bounds | None = None  # a value on or beyond these is clipped
    swing: float | None = None  # in counts, if the capture itself has set the gain
    excess_db: float = 0.0  # by which the gain is above the one that power_dbfs refers to
    dtype: type[Any] = np.int16  # of the counts; as float32 they keep their fractions

    def convert(self, values: Values, over_range: bool) -> tuple[Values, Marks | None]:
        """Counts (n, 3), and a mark for each sample unless none has any."""
        if self.zero is None and self.rails is None and values.dtype.kind != "f":
            usable = values.dtype == np.int16 and values.flags.c_contiguous and values.flags.aligned
            return values if usable else np.array(values, np.int16, order="C"), None
        flat, rules = flattened(values), self.rules(values, over_range)
        counts, marks = np.empty(values.shape, self.dtype), np.zeros(len(values), np.uint8)
        _convert(flat, *rules, scratch("scaled", (3 * PIECE,), np.float32), counts.ravel(), marks)
        return counts, marks if marks.any() else None

    def rules(self, values: Values, over_range: bool) -> tuple[Values, Values]:
        """For `scale` and `round_off`: each place's zero and rails in a run, and what all share."""
        rails = _tighter(self.rails, _common(-MAX_VALUE, MAX_VALUE))
        rails = rails.astype(np.result_type(values.real, np.float32))  # rounded as the values were
        table = np.vstack([np.zeros(3) if self.zero is None else self.zero, rails])
        half, step = self.adc.half, 1 << self.adc.shift
        # The core flags its rails, so only the ADC's own samples may reach them.
        reach, low, high = half, 1 - half, half - 2
        if self.zero is None:
            reach, low, high, step = half * step, -half * step, (half - 1) * step, 1
        common = [self.gain, reach, over_range, low, high, step, self.dtype == np.int16]
        parts = 2 if values.dtype.kind == "c" else 1
        return np.tile(table.repeat(parts, 1), RUN // parts), np.array(common, np.float64)

    @property
    def counts_per_unit(self) -> float:
        return self.gain * (1 if self.zero is None else 1 << self.adc.shift)

    def at(self, counts_per_unit: float) -> SignalLevels:
        """With another gain, and with whatever that puts out of range marked as clipped."""
        if counts_per_unit == self.counts_per_unit:
            return self
        gain = counts_per_unit / (1 << self.adc.shift)
        zero = np.zeros(3) if self.zero is None else self.zero
        own = self.rails
        if self.zero is None:  # the core would have found these
            own = _tighter(own, _common(-self.adc.half, self.adc.half - 1) * (1 << self.adc.shift))
        reach = _common(-self.adc.half, self.adc.half) / abs(gain)
        return self._replace(gain=gain, zero=zero, rails=_tighter(own, zero + reach))


@kernel
def _convert(
    values: Values, table: Values, common: Values, scaled: Values, counts: Values, marks: Marks
) -> None:
    for start in range(0, len(values), 3 * PIECE):
        piece = values[start : start + 3 * PIECE]
        scale(piece, table, common, scaled, marks[start // 3 :])
        round_off(scaled[: len(piece)], common, counts[start:])


@kernel
def scale(values: Values, table: Values, common: Values, out: Values, marks: Marks) -> None:
    """Counts with their fractions, within the range, and 0 where missing. Fills in `marks`."""
    gain, reach, over = common[0], common[1], common[2]
    zero, low, high = table[0], table[1], table[2]
    for start in range(0, len(values), len(zero)):
        run, counts, is_clear = values[start : start + len(zero)], out[start:], True
        for n in range(len(run)):
            is_clear &= (run[n] > low[n]) & (run[n] < high[n])
            counts[n] = min(max((run[n] - zero[n]) * gain, -reach), reach)
        for n in range(0 if is_clear else len(run)):
            value = np.float64(run[n])
            if not (abs(value) < MAX_VALUE or (over and np.isinf(value))):
                counts[n] = 0
                marks[(start + n) // 3] |= _GAP
            elif not low[n] < value < high[n]:
                marks[(start + n) // 3] |= _CLIPPED


@kernel
def round_off(scaled: Values, common: Values, counts: Values) -> bool:
    """Fill in counts as the core takes them, and say whether any were out of range."""
    low, high, step = np.float32(common[3]), np.float32(common[4]), np.float32(common[5])
    whole, beyond = common[6] > 0, False
    for n in range(len(scaled)):
        value = np.rint(scaled[n]) if whole else scaled[n]
        beyond |= (value < low) | (value > high)
        counts[n] = min(max(value, low), high) * step
    return beyond


def find_levels(
    recording: Recording, adc: AdcRange, adc_bits: int | None, full_scale: float | None
) -> SignalLevels:
    """The conversion for a three-column recording, from what the user states or from a scan."""
    codes = recording.columns[0].codes
    if full_scale is not None:
        if adc_bits is not None or not 1e-30 < full_scale < 1e30:
            raise TridoaError("--full-scale must be positive, and cannot go with --adc-bits")
        reach = full_scale / abs(recording.columns[0].scale)
        zero = np.array([-float(column.offset) / column.scale for column in recording.columns])
        rails = zero + _common(-reach, reach)
        if codes is not None:  # the top code lies one step short of full scale
            rails[1] = np.minimum(np.floor(rails[1] + 1e-6), np.iinfo(codes).max)
            rails[1] -= (rails[1] > 0) & (np.log2(rails[1].clip(1)) % 1 == 0)
            rails[0] = np.maximum(np.ceil(rails[0] - 1e-6), np.iinfo(codes).min)
        return SignalLevels(
            adc, f"full scale {full_scale:g}, as stated", adc.half / reach, zero, rails
        )
    if adc_bits is not None:
        if codes is None:
            raise TridoaError(
                "the samples are not integers on one scale: use --full-scale, not --adc-bits"
            )
        return _stated(recording, codes, adc, adc_bits)

    found = scan(recording)
    if math.isnan(sum(found.peak[0].tolist())):
        name = recording.columns[int(np.isnan(found.peak[0]).argmax())].name
        raise TridoaError(f"channel {name} holds nothing but NaN or fill values")
    if levels := _as_counts(recording, found, adc):
        return levels
    sane = glitches.believable(recording, found.peak)
    if sane is None:
        return _fitted(recording, found, adc)

    def read(start: int, stop: int) -> Values:
        values = recording.read(start, stop)
        return blank(values, (values <= sane[0]) | (values >= sane[1]))

    log.warning("glitches far beyond the signal count as clipped samples")
    clean = replace(recording, read=read, folded=None)
    found = scan(clean)
    levels = _as_counts(clean, found, adc) or _fitted(clean, found, adc)
    return levels._replace(rails=_tighter(levels.rails, sane))


def _common(low: float, high: float) -> Bounds:
    return np.array([[low] * 3, [high] * 3], np.float64)


def _tighter(rails: Bounds | None, others: Bounds) -> Bounds:
    if rails is None:
        return others
    return np.array([np.maximum(rails[0], others[0]), np.minimum(rails[1], others[1])])


def _as_counts(recording: Recording, found: RangeScan, adc: AdcRange) -> SignalLevels | None:
    """For integers that could be the ADC's own."""
    codes = recording.columns[0].codes
    low, high = min(found.peak[0].tolist()), max(found.peak[1].tolist())
    lowest, highest = -adc.half << adc.shift, adc.half - 1 << adc.shift
    if codes is None:
        return None
    swing, rails = max(-low, high), _rails(found, codes, low, high)
    if codes.kind == "i" and low >= lowest and high < -lowest:
        how = f"counts of a {adc.bits}-bit ADC, unchanged"
        if adc.shift and swing <= adc.half and (chunk_at(recording, 0) % (1 << adc.shift)).any():
            rails = _tighter(rails, _common(-adc.half, adc.half - 1))
            return SignalLevels(
                adc, f"counts, shifted by {adc.shift}", 1.0, np.zeros(3), rails, swing
            )
        if recording.is_complex or (adc != AdcRange() and (low == lowest or high >= highest)):
            rails = _tighter(rails, _common(lowest, highest))
        elif rails is not None and not ((rails > lowest) & (rails < highest)).any():
            rails = None  # the core finds its own
        return SignalLevels(adc, how, rails=rails, swing=swing)
    if adc != AdcRange() and low >= 0 and high < -2 * lowest:
        return _stated(recording, codes, adc, adc.bits)  # offset binary
    return None


def _fitted(recording: Recording, found: RangeScan, adc: AdcRange) -> SignalLevels:
    """The gain that fills the range: for integers, a power of two."""
    codes, bounds = recording.columns[0].codes, found.peak
    low, high = float(bounds[0].min()), float(bounds[1].max())
    rails = _rails(found, codes, low, high)
    if codes is None:
        # To take off the mean of I and Q together would add a line at the centre.
        zero = np.zeros(3) if recording.is_complex and low < 0 else _mean(recording, bounds)
        swing = float(abs(bounds - zero).max())
        gain = FLOAT_PEAK * adc.half / swing if swing > 1e-30 else 1.0
        column = recording.columns[0]
        full = f"{adc.half / gain * abs(column.scale):.4g} {column.unit}".strip()
        return SignalLevels(
            adc, f"full scale {full}, from the peak", gain, zero, rails, swing * gain
        )
    reach = float(adc.half)
    while (bounds[1] - bounds[0]).max() > 2 * reach:
        reach *= 2
    mid_scale = 2 ** max(int(found.sustained[1].max()).bit_length() - 1, 0) if low >= 0 else 0
    zero = np.full(3, float(mid_scale))
    while recording.is_complex and not mid_scale and abs(bounds).max() > reach:
        reach *= 2
    if not abs(bounds - zero).max() <= reach:
        zero = _mean(recording, bounds).clip(bounds[1] - reach, bounds[0] + reach).round()
    gain = adc.half / reach
    how = f"counts divided by {1 / gain:g}" if gain < 1 else "counts, less their zero level"
    return SignalLevels(adc, how, gain, zero, rails, float(abs(bounds - zero).max()) * gain)


def _stated(recording: Recording, codes: np.dtype[Any], adc: AdcRange, bits: int) -> SignalLevels:
    """An ADC of known width, in two's complement or offset binary."""
    if not 4 <= bits <= 8 * codes.itemsize:
        raise TridoaError(f"--adc-bits must be from 4 to {8 * codes.itemsize}, not {bits}")
    step = 1 << adc.shift if bits == adc.bits else 1
    half = 2 ** (bits - 1) * step
    zero = half if codes.kind == "u" else 0
    for start in range(0, recording.samples if codes.kind == "i" else 0, CHUNK):
        values = chunk_at(recording, start)
        if (values < 0).any():
            break
        if (values >= half).any():
            zero = half
            break
    rails = _common(zero - half, zero + half - step)
    gain = min(adc.half / half, 1.0)
    how = f"counts of a {bits}-bit ADC, as stated"
    return SignalLevels(adc, how, gain, np.full(3, float(zero)), rails)


def _rails(found: RangeScan, codes: np.dtype[Any] | None, low: float, high: float) -> Bounds | None:
    """The values at which the capture was cut off, if it was."""
    edges = {(side, float(found.repeated[side, channel])) for side, channel in found.flat}
    if codes is not None:
        span = int(high - low) + 1
        if 2**8 <= span < 2**16 and span.bit_count() == 1 and low in (0, -span / 2):
            edges |= {(0, low), (1, high)}  # exactly the codes of some ADC
    if not edges:
        return None
    rails = _common(-math.inf, math.inf)
    for side, value in edges:
        # Channels often share a rail, and one that touches it rarely shows no flat top itself.
        rails[side, (found.peak[side] == value) | (found.repeated[side] == value)] = value
    return rails


def _mean(recording: Recording, bounds: Bounds) -> NDArray[np.float64]:
    """Each channel's DC level, from a few runs spread through the capture."""
    total, count = np.zeros(3), np.zeros(3)
    for start in range(0, recording.samples, max(PIECE, recording.samples // 8)):
        values = without_fills(recording.read(start, min(start + PIECE, recording.samples)))
        lanes = values.T.astype(np.float64, order="C")
        lanes.clip(bounds[0, :, None], bounds[1, :, None], out=lanes)
        total += np.nansum(lanes, axis=1)
        count += np.isfinite(lanes).sum(1)
    return np.where(count > 0, total / np.maximum(count, 1), bounds.mean(0))
