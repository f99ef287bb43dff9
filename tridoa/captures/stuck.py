"""A quick search for runs of stuck samples in a channel that moves beside them."""

from __future__ import annotations

import numpy as np

from tridoa.base.kernel import kernel
from tridoa.captures.recording import Indices, Values, flattened

RUN = 33  # equal samples make a run
STRIDE = 46  # between looks at three samples, so a run of 48 is never missed
# A lively channel takes LIVELY values in NEAR samples. Quiet noise does not, nor does the crest of
# a slow wave just beside the run that rounding makes of it.
LIVELY, NEAR = 6, 16


def ends(frames: Values) -> Indices:
    """For (frames, samples, channels), a row for each end of a run that has a lively side.

    It holds the frame, the sample, the channel, and the way (-1 or 1) out of the run.
    """
    flat = flattened(frames)
    found = np.empty((2 * flat.size // RUN, 4), np.int64)
    return found[: _scan(flat, frames.shape[1], frames.shape[2], found)]


@kernel
def _scan(flat: Values, length: int, channels: int, found: Indices) -> int:
    count, size = 0, length * channels
    for frame in range(len(flat) // size):
        values = flat[frame * size : (frame + 1) * size]
        for channel in range(channels):
            look = channel
            while look + 2 * channels < size:
                value = values[np.uint64(look)]  # unsigned, or it is checked for wrapping round
                second, third = np.uint64(look + channels), np.uint64(look + 2 * channels)
                if (value == values[second]) & (value == values[third]):
                    first = last = look
                    while first >= channels and values[np.uint64(first - channels)] == value:
                        first -= channels
                    while last + channels < size and values[np.uint64(last + channels)] == value:
                        last += channels
                    for end, way in ((first, -1), (last, 1)):
                        is_run = last - first >= (RUN - 1) * channels
                        if is_run and _is_lively(values, end, way * channels):
                            found[count, 0], found[count, 1] = frame, end // channels
                            found[count, 2], found[count, 3] = channel, way
                            count += 1
                    while look + STRIDE * channels <= last:
                        look += STRIDE * channels
                look += STRIDE * channels
    return count


@kernel
def _is_lively(values: Values, end: int, step: int) -> bool:
    distinct = 0
    for n in range(1, NEAR + 1):
        if not 0 <= end + n * step < len(values):
            break
        value, earlier = values[end + n * step], 1
        while earlier < n and values[end + earlier * step] != value:
            earlier += 1
        distinct += earlier == n and value == value
    return distinct >= LIVELY
