"""Finds an antenna that is unplugged, while its receiver still makes noise.

Every source then seems to lie on that antenna's axis. One may really do so, but not several. This
is judged from the channels' powers, so it holds for any engine and any model of the antennas.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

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
    instrument, length = config.instrument, config.frame_samples
    turns = (rows["frequency_hz"] - instrument.offset_hz) * (math.tau / instrument.sample_rate_hz)
    heard, samples = np.zeros((len(rows), 3), np.int8), counts.view()
    samples.flags.writeable = False  # so that the kernel is compiled once for both kinds
    noise = _noise(rows, config)
    _listen(samples, rows["start_sample"].copy(), turns, noise, length, average, heard)
    return heard


def hearing_of(rows: Rows, power: Floats, config: Config, average: float) -> Hearing:
    """From each channel's power (rows, 3), as on the diagonals of their spectral matrices."""
    heard, power = np.zeros((len(rows), 3), np.int8), np.ascontiguousarray(power, float)
    _judge(power, _noise(rows, config), float(average), heard)
    return heard


def _noise(rows: Rows, config: Config) -> Floats:
    """One channel's in a bin, over a line's power half way between two. NaN unless it is valid."""
    noise = 10 ** (rows["snr_db"] / -10) / (0.75 * config.core.frame_length)
    return np.where(rows["valid"], noise, np.nan)


@kernel
def _judge(power: Floats, noise: Floats, average: float, heard: Hearing) -> None:
    for row in range(len(power)):
        floor = CROSSTALK + (1 + NOISE_SIGMAS / math.sqrt(average)) * noise[row]
        for antenna in range(3):
            if power[row, antenna] > floor * (power[row, 0] + power[row, 1] + power[row, 2]):
                heard[row, antenna] = 1
            elif floor < TELLING:
                heard[row, antenna] = -1


@kernel
def _listen(
    counts: NDArray[np.int16],
    starts: NDArray[np.int64],
    turns: Floats,
    noise: Floats,
    length: int,
    average: int,
    heard: Hearing,
) -> None:
    """Examine each integration's rows until every antenna has heard one."""
    power, scaled, alive, examined = np.zeros((1, 3)), np.zeros(1), 0, 0
    for row in range(len(starts)):
        if row and starts[row] != starts[row - 1]:
            alive = examined = 0
        if alive == 7 or examined == MAX_EXAMINED or math.isnan(noise[row]):
            continue
        examined += 1
        # A few samples show that all three hear a strong source. Only all of them show silence.
        samples, frames = GLANCE, 1
        while True:
            power[0, 0] = power[0, 1] = power[0, 2] = 0
            for frame in range(frames):
                first = starts[row] + frame * length
                _add_power(counts[first : first + samples], turns[row], power[0])
            scaled[0] = noise[row] * length / samples
            heard[row, 0] = heard[row, 1] = heard[row, 2] = 0
            _judge(power, scaled, float(frames), heard[row : row + 1])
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
    phasor, step, size = 1 + 0j, complex(math.cos(turn), math.sin(turn)), len(counts)
    x = y = z = gain = 0j
    sum_x = sum_y = sum_z = 0.0
    for n in range(size):
        a, b, c = float(counts[n, 0]), float(counts[n, 1]), float(counts[n, 2])
        term = phasor * ((n + 0.5) * (size - n - 0.5))
        x, y, z, gain = x + a * term, y + b * term, z + c * term, gain + term
        sum_x, sum_y, sum_z, phasor = sum_x + a, sum_y + b, sum_z + c, phasor * step
    for antenna, (value, total) in enumerate(((x, sum_x), (y, sum_y), (z, sum_z))):
        power[antenna] += abs(value - gain * total / size) ** 2


@dataclass
class _Silence:
    """The integrations since an antenna last heard a source."""

    has_heard: bool  # anything before this
    start: int = NEVER  # the `start_sample` of the first source that it has missed
    bins: set[int] = field(default_factory=set)  # of all those
    is_dead: bool = False


def flagged(blocks: Iterable[tuple[Rows, Hearing]], config: Config) -> Iterator[Rows]:
    """A capture's rows, with `dead` on those of each silence that enough sources agree on."""
    silences, held = [_Silence(False) for _ in range(3)], list[Rows]()
    spans: list[tuple[int, int, int]] = []  # of `start_sample`, and the antenna
    blamed = set[int]()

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
        if not (np.count_nonzero(heard < 0) or any(silence.bins for silence in silences)):
            for antenna, silence in enumerate(silences):
                silence.has_heard |= bool(np.count_nonzero(heard[:, antenna]))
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
