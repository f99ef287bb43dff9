"""Finds an antenna that is unplugged, while its receiver still makes noise.

Every source then seems to lie on that antenna's axis. One may really do so, but not several. This
is judged from the channels' powers, so it holds for any engine and any model of the antennas.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.estimator import window
from tridoa.results.flags import Flag
from tridoa.results.rows import Rows
from tridoa.sky.sidebands import sideband_hz

CROSSTALK = 1e-3  # of a source's power, which an unplugged channel may still pick up
NOISE_SIGMAS = 11  # one frame's noise in a bin exceeds its mean by this once in 160,000 times
TELLING = 0.05  # silence says nothing of a source so weak that this share of it is lost in noise
GLANCE = 256  # samples, which show that all three antennas hear most sources
# The sources that must agree: at one time or all through the capture, and one after another.
TOGETHER, IN_TURN = 3, 12
MAX_HELD = 2**15  # rows that wait for a verdict
BATCH_SAMPLES = 2**17
NEVER = 2**63 - 1

# For each row and antenna: 1 if it hears the source, -1 if it does not, and 0 if that is not known.
Hearing = NDArray[np.int8]


def hearing(rows: Rows, counts: NDArray[Any], config: Config, average: int) -> Hearing:
    """From the samples, for rows whose `start_sample` is an index into them."""
    length, valid = config.frame_samples, rows["valid"] == 1
    frames = counts.reshape(-1, average, length, 3)
    integration = rows["start_sample"] // (average * length)
    heard = np.zeros((len(rows), 3), np.int8)
    power = _powers(rows[valid], frames[:, :1, :GLANCE], integration[valid], config)
    heard[valid] = hearing_of(rows[valid], power, config, 1, GLANCE / length).clip(min=0)
    unsure = np.ones(len(frames), bool)
    unsure[integration[(heard > 0).all(1)]] = False
    left = valid & unsure[integration]
    power = _powers(rows[left], frames, integration[left], config)
    heard[left] = hearing_of(rows[left], power, config, average)
    return heard


def hearing_of(
    rows: Rows, power: NDArray[Any], config: Config, average: int, share: float = 1
) -> Hearing:
    """From each channel's power (rows, 3) at the rows' frequencies, in this share of a frame."""
    # Over one channel's noise, for a line half way between two bins.
    bin_snr = 0.75 * 10 ** (rows["snr_db"] / 10) * share * config.core.frame_length
    floor = (CROSSTALK + (1 + NOISE_SIGMAS / np.sqrt(average)) / (3 + bin_snr))[:, None]
    is_heard = power > floor * power.sum(1, keepdims=True)
    heard = np.where(is_heard, 1, np.where(floor < TELLING, -1, 0))
    return np.asarray(heard * rows["valid"][:, None], np.int8)


def _powers(
    rows: Rows, frames: NDArray[Any], integration: NDArray[np.int64], config: Config
) -> NDArray[np.float64]:
    """Each channel's power in each row's bin, from frames (integrations, frames, samples, 3)."""
    _, average, length, _ = frames.shape
    cycles = (rows["frequency_hz"] - config.instrument.offset_hz) / config.instrument.sample_rate_hz
    bins = np.rint(cycles * length).astype(int).clip(0, length // 2)
    needed, place = np.unique(integration, return_inverse=True)
    power, shape = np.zeros((len(rows), 3)), window.shape(length).astype(np.float32)
    step = max(BATCH_SAMPLES // length, 1)
    for first in range(0, len(needed), step):
        own = (place >= first) & (place < first + step)
        for frame in range(average):
            samples = frames[needed[first : first + step], frame].mT.astype(np.float32, order="C")
            samples -= samples.mean(-1, keepdims=True)
            power[own] += abs(fft.rfft(samples * shape)[place[own] - first, :, bins[own]]) ** 2
    return power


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
        held.append(rows)
        for antenna in range(3):
            silences[antenna], ended = _follow(silences[antenna], rows, heard[:, antenna], config)
            spans += [(*span, antenna) for span in ended]
        is_open = any(silence.bins and not silence.is_dead for silence in silences)
        if not is_open or sum(len(rows) + 16 for rows in held) > MAX_HELD:
            yield from released()
    for silence in silences:
        silence.is_dead |= not silence.has_heard and _sources(silence.bins, config) >= TOGETHER
    yield from released()
    for number in sorted(blamed):
        log.warning("channel %d misses sources that the others hear; is it unplugged?", number)


def _follow(
    silence: _Silence, rows: Rows, heard: Hearing, config: Config
) -> tuple[_Silence, list[tuple[int, int]]]:
    """One antenna's silence after more rows, and the spans of its dead ones that they end."""
    starts, ended = rows["start_sample"], []
    alive = np.unique(starts[heard > 0])
    missed = rows[(heard < 0) & ~np.isin(starts, alive)]
    bins = np.rint(missed["frequency_hz"] / config.bin_hz).astype(int)
    stretch = np.searchsorted(alive, missed["start_sample"])
    for index in np.union1d(stretch, [0, len(alive)]):
        if index:
            silence = _Silence(True)
        own = slice(*np.searchsorted(stretch, [index, index + 1]))
        silence.start = int(missed["start_sample"][own].min(initial=silence.start))
        silence.bins.update(bins[own].tolist())
        sources = 0 if silence.is_dead else _sources(silence.bins, config)
        if sources >= TOGETHER:
            each = np.split(bins[own], np.flatnonzero(np.diff(missed["start_sample"][own])) + 1)
            together = (_sources(group.tolist(), config) >= TOGETHER for group in each)
            silence.is_dead = sources >= IN_TURN or any(together)
        if silence.is_dead and index < len(alive):
            ended.append((silence.start, int(alive[index])))
    return silence, ended


def _sources(bins: Iterable[int], config: Config) -> int:
    """How many sources fill these bins, if a carrier's sidebands or a burst's bins count as one."""
    hz = np.array(sorted(bins)) * config.bin_hz
    least_hz = (16 if config.detection.every_bin else 2.5) * config.bin_hz
    reach_hz = sideband_hz(hz).clip(min=least_hz)
    return int(np.count_nonzero(np.diff(hz, prepend=-np.inf) > reach_hz))
