"""An open capture: blocks of counts, a mark on each spoilt sample, and the time of each."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures import baseband, dropouts, resolution
from tridoa.captures.levels import FLOAT_PEAK, Marks, SignalLevels
from tridoa.captures.range_scan import without_fills
from tridoa.captures.recording import Instants, OpenFiles, Recording, Values, flattened
from tridoa.captures.scale import Scale
from tridoa.captures.timeline import Timeline
from tridoa.results.flags import Flag

MAX_READ = 2**20  # samples at a time: a long integration of doubles would not fit the memory limit
QUIET = 1 / 64  # of full scale: an integration that swings less is scaled by itself
MAX_BOOST = 2**16  # beyond it lies the rounding of the numbers themselves
FILTER_HEADROOM = 0.5  # a filter rings at a step, and a square wave's fundamental tops the wave
_FAULTS = {  # what is said of frames with these flags
    int(Flag.CLIPPED): "reach the capture's rails",
    int(Flag.GAP): "span missing samples or a gap in time",
}
_GLANCE = (
    np.arange(1, 49) * (5**0.5 - 1) / 2 % 1
)  # places in an integration that no period can match


class Block(NamedTuple):
    """Whole frames. `counts` may be a view of the caller's own array: do not write to it."""

    counts: Values  # (samples, 3), C-contiguous: int16, or float32 after `keep_fractions`
    marks: NDArray[np.uint8] | None  # (samples,) of Flag.CLIPPED and Flag.GAP; None if all clear


class CaptureInfo(NamedTuple):
    """What was taken from the file, in the user's own terms."""

    format: str
    variable: str
    channels: tuple[str, ...]
    samples: int
    sample_rate_hz: float
    centre_frequency_hz: float | None  # None for real samples
    start_time: np.datetime64 | None
    scale: str
    gaps: int


class Capture(OpenFiles):
    """An open capture. Use it as a context manager, or call `close`.

    `samples`, `sample_rate_hz` and blocks speak of real samples. Complex baseband makes `ratio`
    of those from each of its own, and 0 Hz among them stands for `offset_hz`.
    """

    def __init__(
        self,
        name: str,
        kind: str,
        recording: Recording,
        timeline: Timeline,
        centre_hz: float | None,
        levels: SignalLevels,
    ) -> None:
        rate_hz, start = timeline.rate_hz, timeline.start and timeline.at([0])[1][0]
        self.name, self.ratio = name, 1 if centre_hz is None else 2
        self.samples, self.sample_rate_hz = recording.samples, rate_hz * self.ratio
        self.offset_hz = 0.0 if centre_hz is None else centre_hz - rate_hz / 2
        self.about = CaptureInfo(
            kind,
            recording.variable,
            tuple([column.name for column in recording.columns]),
            self.samples // self.ratio,
            rate_hz,
            centre_hz,
            start,
            levels.how,
            len(timeline.breaks),
        )
        self._recording, self._timeline, self._levels = recording, timeline, levels
        self._breaks = timeline.breaks * self.ratio if len(timeline.breaks) else timeline.breaks
        self._headroom = baseband.HEADROOM ** (self.ratio - 1)

    @property
    def counts_per_unit(self) -> float:
        """Counts for each unit of the values as stored."""
        return self._levels.counts_per_unit

    @property
    def scale(self) -> Scale:
        """What the counts stand for."""
        column, is_fitted = self._recording.columns[0], self._levels.swing is not None
        return Scale(self.counts_per_unit, abs(column.scale), column.codes is not None, is_fitted)

    @property
    def offset_db(self) -> float:
        """To be added to a power found from the counts, to refer it to the capture's full scale."""
        return -self._levels.excess_db

    def times(self, samples: ArrayLike) -> tuple[NDArray[np.float64], Instants]:
        """Seconds since the start, and UTC or NaT, for the user's own sample numbers."""
        return self._timeline.at(samples)

    def match(self, other: Capture) -> None:
        """Take another capture's scale, so that the same voltage gives the same counts in both."""
        mine, theirs = self._recording.columns[0], other._recording.columns[0]
        if mine.unit and theirs.unit and mine.unit.lower() != theirs.unit.lower():
            raise TridoaError(f"it is in {mine.unit}, but {other.name} is in {theirs.unit}")
        own, others = self._recording.encoding, other._recording.encoding
        if own and others and own != others:
            raise TridoaError(f"it is in {own}, but {other.name} is in {others}")
        gain = other.counts_per_unit * abs(mine.scale / theirs.scale)
        swing = (self._levels.swing or math.inf) * gain / self.counts_per_unit
        is_off = swing < 1 or 8 * self._levels.adc.half < swing < math.inf
        if is_off and (mine.codes is None) != (theirs.codes is None):
            raise TridoaError(f"it and {other.name} must both hold counts, or both volts")
        self._levels = self._levels.at(gain)

    def leave_headroom(self) -> None:
        """Where the scale is ours to choose, keep a filter's output clear of the rails too."""
        levels, self._headroom = self._levels, FILTER_HEADROOM
        is_ours = self._recording.columns[0].codes is None or levels.gain < 1
        if is_ours and levels.swing and levels.swing > FILTER_HEADROOM * levels.adc.half:
            self._levels = levels._replace(
                gain=levels.gain * FILTER_HEADROOM,
                swing=levels.swing * FILTER_HEADROOM,
                excess_db=levels.excess_db + 20 * math.log10(FILTER_HEADROOM),
            )

    def keep_fractions(self) -> None:
        """Leave the counts unrounded, if the samples are far finer than the ADC's."""
        if resolution.is_finer(self._recording, self._levels):
            self._levels = self._levels._replace(dtype=np.float32)

    def unbroken(self, integration_length: int) -> float:
        """The share of the integrations of this length that no break in time falls within."""
        integrations = max(self.samples // integration_length, 1)
        inside = self._breaks[self._breaks % integration_length > 0] // integration_length
        return 1 - len(np.unique(inside[inside < integrations])) / integrations

    def blocks(self, frame_length: int, frames_per_block: int, average: int = 1) -> Iterator[Block]:
        """Every whole frame in turn. Frame k always starts at sample k * frame_length.

        Give the `average` that will be used, so that a break between its frames is marked too.
        """
        return map(_writable, self.views(frame_length, frames_per_block, average))

    def views(self, frame_length: int, frames_per_block: int, average: int) -> Iterator[Block]:
        """`blocks`, which are spared a copy by being read-only where they lie in a mapped file."""
        self._check_length(frame_length)
        end, step = self.samples - self.samples % frame_length, frame_length * frames_per_block
        if left_over := (self.samples - end) // self.ratio:
            log.info("the last %d samples do not fill a frame and are left out", left_over)
        spoilt, loss = dict.fromkeys(_FAULTS, 0), resolution.Loss(self._recording, self._levels)

        def counted(start: int, block: Block) -> Block:
            loss.add(start, block.counts, frame_length)
            if block.marks is not None:
                frames = np.bitwise_or.reduce(block.marks.reshape(-1, frame_length), 1)
                for flag in spoilt:
                    spoilt[flag] += int(np.count_nonzero(frames & flag))
            return block

        for start in range(0, end, step):
            stop, origin = min(start + step, end), start - start % (frame_length * average)
            yield counted(start, self._block(start, stop, frame_length, origin, average))
        loss.report()
        for flag, count in spoilt.items():
            if count:
                log.warning("%d of %d frames %s", count, end // frame_length, _FAULTS[flag])

    def block(self, start: int, stop: int, frame_length: int, average: int = 1) -> Block:
        """The samples from `start` up to `stop`, marked for integrations that begin at `start`."""
        if start % self.ratio or stop % self.ratio or frame_length % self.ratio:
            raise TridoaError("each complex sample makes two real ones, which cannot be parted")
        return _writable(self._block(start, stop, frame_length, start, average))

    def amplify(
        self, block: Block, start: int, frame_length: int, average: int
    ) -> NDArray[np.float64]:
        """Scale again, in place, the integrations that a far louder one has left with too few bits.

        Returns what to add, in dB, to the powers found from each integration's counts.
        """
        length, levels = frame_length * average, self._levels
        offsets_db = np.empty(len(block.counts) // length)
        offsets_db.fill(self.offset_db)
        most = math.inf if self._recording.columns[0].codes is None else float(self.ratio**2)
        most *= resolution.FINE if levels.dtype == np.float32 else 1
        if levels.swing is None or levels.zero is None or levels.gain >= most:
            return offsets_db
        integrations = block.counts[: len(offsets_db) * length].reshape(-1, length, 3)
        glance = integrations[:, (_GLANCE * length).astype(int)].astype(np.int32)
        room = levels.adc.half * self._headroom
        quiet = np.ptp(glance, axis=1).max(1) < 2 * QUIET * room * (1 << levels.adc.shift)
        for integration in np.flatnonzero(quiet).tolist():
            first = start + integration * length
            low, high = self._extremes(first, first + length)
            zero = (low + high) / 2
            if self.ratio > 1:  # another zero would be a line at the centre
                zero = levels.zero
            swing = float(np.max([high - zero, zero - low]))
            if 0 < swing * levels.gain < QUIET * room:
                gain = min(FLOAT_PEAK * room / swing, most, MAX_BOOST * levels.gain)
                own = levels._replace(gain=gain, zero=zero if most > 1 else zero.round())
                integrations[integration] = self._convert(first, first + length, frame_length, own)[
                    0
                ]
                offsets_db[integration] -= 20 * math.log10(gain / levels.gain)
        return offsets_db

    def _extremes(self, start: int, stop: int) -> NDArray[np.float64]:
        """The lowest and highest value of each channel; NaN for one that has none."""
        found = np.full((2, 3), np.nan)
        for first in range(start, stop, MAX_READ):
            values = without_fills(self._recording.read(first, min(first + MAX_READ, stop)))
            lanes = np.ascontiguousarray(values.T)
            found[0] = np.fmin(found[0], np.fmin.reduce(lanes, 1))
            found[1] = np.fmax(found[1], np.fmax.reduce(lanes, 1))
        return found

    def _block(self, start: int, stop: int, frame_length: int, origin: int, average: int) -> Block:
        counts, marks = self._convert(start, stop, frame_length, self._levels)
        if len(self._breaks):
            first, last = np.searchsorted(self._breaks, [start, stop])
            breaks = self._breaks[first:last]
            # One between integrations harms neither.
            breaks = breaks[(breaks - origin) % (frame_length * average) > 0]
            if len(breaks):
                marks = np.zeros(len(counts), np.uint8) if marks is None else marks
                marks[breaks - start] |= np.uint8(Flag.GAP)
        return Block(counts, marks)

    def _convert(
        self, start: int, stop: int, frame_length: int, levels: SignalLevels
    ) -> tuple[Values, Marks | None]:
        step = MAX_READ if self.ratio == 1 else max(MAX_READ // frame_length, 1) * frame_length
        if stop - start <= step:
            folded, over_range = self._recording.folded, self._recording.over_range
            values = (folded or self._recording.read)(start, stop)
            if folded:
                block = Block(*baseband.convert(values, levels, frame_length, over_range))
                values = flattened(values).reshape(-1, 3)
            else:
                block = Block(*levels.convert(values, over_range))
            return self._with_dropouts(block, values, min(frame_length, len(values)))
        counts, marks = np.empty((stop - start, 3), levels.dtype), None
        for first in range(start, stop, step):
            part = slice(first - start, first - start + step)
            counts[part], found = self._convert(
                first, min(first + step, stop), frame_length, levels
            )
            if found is not None:
                marks = np.zeros(stop - start, np.uint8) if marks is None else marks
                marks[part] = found
        return counts, marks

    def _with_dropouts(self, block: Block, values: Values, frame_length: int) -> Block:
        """With a mark wherever a channel is held still, unless it is on a rail or marked."""
        frames = values[: len(values) - len(values) % max(frame_length, 1)]
        if not len(frames):
            return block
        ends, flags = dropouts.find(frames.reshape(-1, frame_length // self.ratio, 3 * self.ratio))
        if not len(ends):
            return block
        (counts, marks), (half, shift) = block, (self._levels.adc.half, self._levels.adc.shift)
        marks = np.zeros(len(counts), np.uint8) if marks is None else marks
        lanes = ends[:, None] * self.ratio + np.arange(self.ratio)
        at = counts[lanes[:, 0]]
        on_rail = ((at <= -half << shift) | (at >= half - 1 << shift)).any(1)
        new = ~(on_rail | marks[lanes].any(1))
        marks[lanes[new, 0]] = flags[new]
        return Block(counts, marks if marks.any() else None)

    def _check_length(self, frame_length: int) -> None:
        longest, what = self.samples, "has"
        if len(self._breaks) and longest >= frame_length:
            longest = int(np.diff(self._breaks, prepend=0, append=self.samples).max())
            what = "runs without a gap for at most"
        if longest < frame_length:
            longest //= self.ratio
            remedy = f"; try --frame-length {2 ** (longest.bit_length() - 1)}" * (longest >= 256)
            raise TridoaError(
                f"{self.name} is too short: it {what} {longest} samples, "
                f"and a frame takes {frame_length // self.ratio}{remedy}"
            )


def _writable(block: Block) -> Block:
    return block._replace(counts=np.require(block.counts, requirements="W"))
