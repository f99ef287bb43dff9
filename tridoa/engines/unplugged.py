"""Finds an antenna that is unplugged, while its receiver still makes noise.

Every source then seems to lie on that antenna's axis. One may really do so, but not several. This
is judged from the channels' powers, so it holds for any engine and any model of the antennas.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.results.flags import Flag
from tridoa.results.rows import Rows
from tridoa.sky.bins import bins_of, sideband_hz
from tridoa.sky.geometry import Floats

CROSSTALK = 1e-3  # of a source's power, which an unplugged channel may still pick up
NOISE_SIGMAS = 11  # one frame's noise in a bin exceeds its mean by this once in 160,000 times
TELLING = 0.05  # silence says nothing of a source so weak that this share of it is lost in noise
GLANCE = 256  # samples, which show that all three antennas hear most sources
# The sources that must agree: at one time or all through the capture, and one after another.
TOGETHER, IN_TURN = 3, 12
MAX_HELD = 2**15  # rows that wait for a verdict
MAX_EXAMINED = 32  # rows of one integration
NEVER = 2**63 - 1

# For each row and antenna: 1 if it hears the source, -1 if it does not, and 0 if that is not known.
Hearing = NDArray[np.int8]


def hearing(rows: Rows, counts: NDArray[np.int16], config: Config, average: int) -> Hearing:
    """From the samples, for rows whose `start_sample` is an index into them."""
    instrument, heard = config.instrument, np.zeros((len(rows), 3), np.int8)
    tuning = float(instrument.offset_hz), math.tau / instrument.sample_rate_hz
    lengths = config.core.frame_length, config.frame_samples
    _listen(counts, rows, *tuning, *lengths, average, np.empty(3), heard)
    return heard


def hearing_of(rows: Rows, power: Floats, config: Config, average: float) -> Hearing:
    """From each channel's power (rows, 3), as on the diagonals of their spectral matrices."""
    heard, power = np.zeros((len(rows), 3), np.int8), np.ascontiguousarray(power, float)
    _judge_all(power, rows, config.core.frame_length, float(average), heard)
    return heard


@kernel
def _noise(row: Any, frame_length: int) -> Any:
    """One channel's in a bin, over a line's power half way between two."""
    return 10.0 ** (row.snr_db / -10) / (0.75 * frame_length)


@kernel
def _judge(power: Floats, noise: float, average: float, heard: Hearing) -> None:
    floor = CROSSTALK + (1 + NOISE_SIGMAS / math.sqrt(average)) * noise
    for antenna in range(3):
        is_heard = power[antenna] > floor * (power[0] + power[1] + power[2])
        heard[antenna] = 1 if is_heard else -1 if floor < TELLING else 0


@kernel
def _judge_all(power: Floats, rows: Rows, length: int, average: float, heard: Hearing) -> None:
    for row in range(len(power)):
        if rows[row].valid:
            _judge(power[row], _noise(rows[row], length), average, heard[row])


@kernel
def _listen(
    counts: NDArray[np.int16],
    rows: Rows,
    offset_hz: float,
    turn_per_hz: float,
    frame_length: int,
    length: int,
    average: int,
    power: Floats,
    heard: Hearing,
) -> None:
    """Examine each integration's rows until every antenna has heard one."""
    alive = examined = 0
    for row in range(len(rows)):
        start, turn = rows[row].start_sample, (rows[row].frequency_hz - offset_hz) * turn_per_hz
        if row and start != rows[row - 1].start_sample:
            alive = examined = 0
        if alive == 7 or examined == MAX_EXAMINED or not rows[row].valid:
            continue
        examined += 1
        # A few samples show that all three hear a strong source. Only all of them show silence.
        samples, frames, noise = GLANCE, 1, _noise(rows[row], frame_length)
        while True:
            power[0] = power[1] = power[2] = 0
            for frame in range(frames):
                first = start + frame * length
                _add_power(counts[first : first + samples], turn, power)
            _judge(power, noise * length / samples, float(frames), heard[row])
            for antenna in range(3):
                alive |= int(heard[row, antenna] > 0) << antenna
            if alive == 7 or (samples == length and frames == average):
                break
            if samples < length:
                samples = min(4 * samples, length)
            else:
                frames = min(4 * frames, average)


@kernel
def _add_power(counts: NDArray[np.int16], turn: float, power: Floats) -> None:
    """Each channel's at `turn` radians a sample, less its offset, through a parabolic window."""
    twice_cosine, size = 2 * math.cos(turn), len(counts)
    now = before = sums = 0.0, 0.0, 0.0, 0.0  # Goertzel's states for the channels, and for ones
    for n in range(size):
        a, b, c = float(counts[n, 0]), float(counts[n, 1]), float(counts[n, 2])
        weight, sums = (n + 0.5) * (size - n - 0.5), (sums[0] + a, sums[1] + b, sums[2] + c, 0.0)
        x = a * weight - before[0] + twice_cosine * now[0]
        y = b * weight - before[1] + twice_cosine * now[1]
        z = c * weight - before[2] + twice_cosine * now[2]
        now, before = (x, y, z, weight - before[3] + twice_cosine * now[3]), now
    for antenna in range(3):
        mean = sums[antenna] / size
        last, earlier = now[antenna] - mean * now[3], before[antenna] - mean * before[3]
        power[antenna] += (last - earlier * math.cos(turn)) ** 2 + (earlier * math.sin(turn)) ** 2


@dataclass(slots=True)
class _Silence:
    """The integrations since an antenna last heard a source."""

    has_heard: bool  # anything before this
    start: int = NEVER  # the `start_sample` of the first source that it has missed
    bins: set[int] = field(default_factory=set)  # of all those
    is_dead: bool = False


def flagged(blocks: Iterable[tuple[Rows, Hearing]], config: Config) -> Iterator[Rows]:
    """A capture's rows, with `dead` on those of each silence that enough sources agree on."""
    silences = [_Silence(False), _Silence(False), _Silence(False)]
    held: list[Rows] = []
    spans: list[tuple[int, int, int]] = []  # of `start_sample`, and the antenna
    blamed: set[int] = set()

    def released() -> Iterator[Rows]:
        lasting = [(s.start, NEVER, n) for n, s in enumerate(silences) if s.is_dead]
        for rows in held:
            for start, end, antenna in spans + lasting:
                dead = slice(*np.searchsorted(rows["start_sample"], [start, end]))
                rows["flags"][dead] |= np.uint16(Flag.DEAD)
                rows["valid"][dead] = 0
                blamed.add(antenna + 1)
        yield from held
        held.clear()
        spans.clear()

    for rows, heard in blocks:
        x, y, z = lanes = heard.T.tolist()
        if not (-1 in x + y + z or silences[0].bins or silences[1].bins or silences[2].bins):
            for silence, lane in zip(silences, lanes, strict=True):
                silence.has_heard |= 1 in lane
            yield rows
            continue
        held.append(rows)
        for antenna in range(3):
            silences[antenna], ended = _follow(silences[antenna], rows, heard[:, antenna], config)
            spans += [(*span, antenna) for span in ended]
        is_open = any(silence.bins and not silence.is_dead for silence in silences)
        if not is_open or sum(len(rows) + 16 for rows in held) > MAX_HELD:
            yield from released()
    for silence in silences:
        if silence.bins and not silence.has_heard:
            silence.is_dead |= _sources(silence.bins, config) >= TOGETHER
    if held:
        yield from released()
    for number in sorted(blamed):
        log.warning("channel %d misses sources that the others hear; is it unplugged?", number)


def _follow(
    silence: _Silence, rows: Rows, heard: Hearing, config: Config
) -> tuple[_Silence, list[tuple[int, int]]]:
    """One antenna's silence after more rows, and the spans of its dead ones that they end."""
    starts, ended = rows["start_sample"], []
    alive, missed = starts[heard > 0], np.flatnonzero(heard < 0)
    stretch = alive.searchsorted(starts[missed])
    unheard = stretch == alive.searchsorted(starts[missed], "right")  # all through the integration
    missed, stretch = rows[missed[unheard]], stretch[unheard]
    bins = bins_of(missed, config)
    long_enough = np.flatnonzero(np.bincount(stretch) >= TOGETHER).tolist()
    for index in sorted({0, *long_enough, len(alive)}):
        if index:
            silence = _Silence(True)
        own = slice(*stretch.searchsorted([index, index + 1]))
        silence.start = int(missed["start_sample"][own].min(initial=silence.start))
        silence.bins.update(bins[own].tolist())
        is_open = not silence.is_dead and len(silence.bins) >= TOGETHER
        if is_open and (sources := _sources(silence.bins, config)) >= TOGETHER:
            each = np.split(bins[own], np.flatnonzero(np.diff(missed["start_sample"][own])) + 1)
            together = (_sources(group.tolist(), config) >= TOGETHER for group in each)
            silence.is_dead = sources >= IN_TURN or any(together)
        if silence.is_dead and index < len(alive):
            ended.append((silence.start, int(alive[index])))
    return silence, ended


def _sources(bins: Iterable[int], config: Config) -> int:
    """How many sources fill these bins, if a carrier's sidebands or a burst's bins count as one."""
    hz = config.first_hz + np.array(sorted(bins)) * config.bin_hz
    least_hz = (16 if config.detection.every_bin else 2.5) * config.bin_hz
    reach_hz = sideband_hz(hz).clip(min=least_hz)
    return int(np.count_nonzero(np.diff(hz, prepend=-np.inf) > reach_hz))
