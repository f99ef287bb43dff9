"""Telling a lost buffer, filled in with one value, from a signal that stands still by itself.

In one channel a dropout lowers the gain for the frame, which turns the direction and leaves no
other sign. In all three it spreads each line, and moves its peak. The core sees only a channel
that is still for a whole frame.

A run is a gap if the samples beside it have about a count of noise or more. With less, it is one if
a channel breaks off while another goes on, but not if all three stop together, as a simulated
signal does. A slow crest, the top of a square wave and a silent channel are no gap, and a channel
that runs into its extreme value at full speed is clipped.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.captures import stuck
from tridoa.captures.range_scan import MAX_VALUE
from tridoa.captures.recording import Indices, Values
from tridoa.captures.stuck import LIVELY, NEAR
from tridoa.results.flags import Flag

Mask = NDArray[np.bool_]

REACH = 128  # samples beside a run by which it is judged
SHORT = 32  # the fewest in which noise can be told from a signal
NOISE = 0.7  # steps of the ADC, RMS: with that much, a channel never stands still by chance
UNEVEN = 3  # times as restless in one half as in the other is a transient
REST = 5.5  # steps travelled in NEAR samples: a channel that moves less is at rest
CREST = 0.2  # of a frame's range, at each side: there a wave may come to rest by itself
BATCH = 2**10
_NONE = np.empty(0, np.int64), np.empty(0, np.uint8)


def find(frames: Values) -> tuple[Indices, NDArray[np.uint8]]:
    """For (frames, samples, channels), the place among all samples of each end of a dropout.

    With each comes Flag.GAP, or Flag.CLIPPED if the channel has run into a limit. Each frame is
    judged alone, so the answer does not depend on how a capture is cut into blocks.
    """
    ends = stuck.ends(frames)
    if not len(ends):
        return _NONE
    is_lost, is_cut = np.zeros((2, len(ends)), bool)
    for start in range(0, len(ends), BATCH):
        part = slice(start, start + BATCH)
        is_lost[part], is_cut[part] = _judged(frames, ends[part])
    if is_cut.any():  # a square wave settles on its top, and only leaves it at full speed
        lane, way = ends[:, 0] * frames.shape[2] + ends[:, 2], ends[:, 3]
        both_ways = np.intersect1d(lane[is_cut & (way < 0)], lane[is_cut & (way > 0)])
        is_cut &= is_lost | np.isin(lane, both_ways)
    flags = np.where(is_cut, Flag.CLIPPED, Flag.GAP).astype(np.uint8)
    return (ends[:, 0] * frames.shape[1] + ends[:, 1])[is_lost | is_cut], flags[is_lost | is_cut]


def _judged(frames: Values, ends: Indices) -> tuple[Mask, Mask]:
    """Whether each end is a dropout's, and whether it is an extreme that is met at full speed."""
    length, each = frames.shape[1], np.arange(len(ends))
    frame, sample, channel, way = ends.T[..., None]
    room = np.where(way > 0, length - 1 - sample, sample)[:, 0]
    places = (sample + way * np.arange(REACH + NEAR + 1)).clip(0, length - 1)
    side = frames[frame, places, channel].astype(np.float64)
    side[~(abs(side) < MAX_VALUE)] = 0
    side -= side[:, :1].copy()  # so the run's own value is 0
    ranked = np.diff(np.sort(side))
    step = np.maximum(np.where(ranked > 0, ranked, np.inf).min(1), np.ptp(side, axis=1) / 2**16)

    # The distance travelled from the first sample out of the run, and the samples until a rest.
    moves = abs(np.diff(side[:, 1:], prepend=side[:, 1:2]))
    path = np.cumsum(moves, 1)
    rests = path[:, NEAR:] - path[:, :-NEAR] < REST * step[:, None]
    live = np.where(rests.any(1), rests.argmax(1) + 1, REACH)
    near, whole = path[each, live // 2], path[each, live - 1]

    depth = _depth(frames, ends)
    slopes = abs(side[:, 1]) <= 2 * moves[:, :NEAR].max(1)
    glides = abs(side[:, 1:5]).max(1) < 2.5 * step
    is_steady = (near < UNEVEN * (whole - near)) & (whole - near < UNEVEN * near)
    is_bounded = live < np.where(live < room, REACH, SHORT)
    is_edge = slopes & is_bounded & (3 * abs(side[each, live] - side[:, 1]) > whole)

    # Noise stops only with the samples. Without it a signal may stop, but not in one channel.
    is_wave = is_steady & ((depth > CREST) | ~(is_edge | glides))
    is_noisy = (live >= SHORT) & (is_wave | ~is_bounded)
    for first, last in ((0, SHORT), (0, REACH), (SHORT, REACH)):
        heard = is_noisy & (live >= first + SHORT)
        noise = _noise(side[heard, 1 + first : 1 + last], live[heard].clip(max=last) - first)
        is_noisy[heard] = noise > NOISE * step[heard]
    inside = np.sort(frames[frame, sample - way * np.arange(1, NEAR + 1)], axis=1)
    is_alone = ((inside[:, 1:] > inside[:, :-1]).sum(1) + 1 >= LIVELY).any(1)
    is_lost = is_noisy | (is_alone & is_wave)
    return is_lost, (is_noisy | is_alone) & slopes & ~glides & (depth == 0)


def _noise(rows: Values, counts: Indices) -> Values:
    """The RMS of white noise in the first `counts` samples of each row, whatever lines it has."""
    place = (np.arange(rows.shape[1]) + 0.5) / counts[:, None]
    window = np.sin(np.pi * place) ** 6 * (place < 1)
    power = abs(np.fft.rfft(rows * window)) ** 2 / (window**2).sum(1, keepdims=True)
    noise: Values = np.sqrt(np.median(power, axis=1) / np.log(2))
    return noise


def _depth(frames: Values, ends: Indices) -> Values:
    """How far each run lies from the nearer extreme of its frame, as a share of their distance."""
    frame, sample, channel, _ = ends.T
    seen, which = np.unique(frame * frames.shape[2] + channel, return_inverse=True)
    lanes = frames[seen // frames.shape[2], :, seen % frames.shape[2]]
    low, high = (f.reduce(lanes, 1)[which].astype(np.float64) for f in (np.fmin, np.fmax))
    value = frames[frame, sample, channel]
    with np.errstate(invalid="ignore"):  # an infinity has its own mark
        depth: Values = np.minimum(value - low, high - value) / (high - low)
    return depth
