"""The FFT's sums and roundings, bit for bit, in an order that a compiler can vectorise.

A frame begins with each sample's channels in turn, and moves between two buffers. Each pass over a
complex block reads four quarters and interleaves them, so that each loop spans the whole block.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.firmware.formats import (
    CHANNELS,
    COEFFICIENT_FRACTION,
    Ints,
    log2,
    twiddle_gain,
    twiddle_stages,
)

HALF = 1 << (COEFFICIENT_FRACTION - 1)
Points = NDArray[np.int64]  # two words as one, the real part low, so that no vector is shuffled
LOW_WORD = 2**32 - 1
_at = np.uint64  # as an index, which is then not checked for counting from the end

EIGHTHS = 8
# Point n of a block turns by n times its step. A frame begins with the real block and the three
# that have just been born of it. Each four after those are the quarters of an older block.
BORN_STEPS, OLDER_STEPS = (0, 2, 1, 5), (0, 4, 2, 6)

BORN_ROWS = 10  # of factors, as `_split_real` reads them


def prescale(words: int) -> NDArray[np.float64]:
    """sqrt(1/2) on a real block's odd eighths, which the next butterfly turns by 45 degrees."""
    return np.repeat(np.tile([1, 0.5**0.5], EIGHTHS // 2), words // EIGHTHS)


class Factors:
    """The factors for blocks of `words`. A whole turn is four times as many steps.

    The second half of the real block, and so the imaginary part of the newborn one after it, still
    has the last `prescale`, and is multiplied by sqrt 2 as well.
    """

    def __init__(self, frame_length: int, words: int) -> None:
        self.words = words
        unity = twiddle_gain(frame_length) * 2**COEFFICIENT_FRACTION
        # Half a step more turns all channels alike, and lets inverted bits mirror an angle.
        sine = np.sin(np.pi / 2 * (np.arange(words) + 0.5) / words)
        self.quarter_wave = np.rint(unity * np.outer([1, 2**0.5], sine)).astype(np.int32)
        real = np.repeat([unity, unity * 2**0.5], words // 2)
        self.real = np.rint(real * (prescale(words) if words >= EIGHTHS else 1)).astype(np.int32)

    def cosine_and_sine(self, step: int, *, enlarged: bool = False) -> Ints:
        """(2, points), for a block with this step."""
        quarter = self.quarter_wave[int(enlarged)]
        wave = np.concatenate([quarter, quarter[::-1], -quarter, -quarter[::-1]])
        angle = step * np.arange(self.words // 2)
        return np.stack([wave[(angle + self.words) % len(wave)], wave[angle]])


@cache
def point_bins(frame_length: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each point's bin, and whether it holds the DFT itself and not its conjugate.

    Points 2**j up to 2**(j + 1) were born together. Put a zero after the leading one of a point's
    number and reverse the bits: that is its bin of the whole spectrum, perhaps in the mirror half.
    """
    point, bits = np.arange(frame_length // 2), log2(frame_length)
    place = point + (1 << np.frexp(point)[1] >> 1)
    whole = sum((place >> bit & 1) << (bits - 1 - bit) for bit in range(bits))
    mirrored = np.asarray(whole > frame_length // 2)
    return np.where(mirrored, frame_length - whole, whole), mirrored


def _block_words(frame_length: int) -> list[int]:
    """After each pair of butterflies."""
    return [frame_length >> 2 * pair + 2 for pair in range(twiddle_stages(frame_length))]


@cache
def factors(frame_length: int) -> Ints:
    """The twiddle factors, in the order in which `transform` uses them."""
    stages = [Factors(frame_length, words) for words in _block_words(frame_length)]
    tables = []
    for pair, stage in enumerate(stages):
        rows = [stage.real.reshape(2, -1), stage.cosine_and_sine(BORN_STEPS[1], enlarged=True)]
        rows += [stage.cosine_and_sine(step) for step in BORN_STEPS[1:]]
        tables.append(np.repeat(rows, CHANNELS))
        for passes, later in enumerate(stages[pair + 1 :]):
            rows = [later.cosine_and_sine(step) for step in OLDER_STEPS]
            tables.append(np.repeat(rows, CHANNELS * 4**passes))
    return np.concatenate(tables)


@cache
def places(frame_length: int) -> NDArray[np.uint32]:
    """Where `transform` leaves each word (N, 3) of the hardware's output."""
    sizes = _block_words(frame_length)
    channel, left = np.arange(CHANNELS), sizes[-1] // 2
    parts = [np.arange(2 * CHANNELS), np.array([6, 8, 10, 7, 9, 11])][:left]
    for words in reversed(sizes):
        points = words // 2
        quarters, half = np.divmod(np.arange(points), left)
        place = (half[:, None] * CHANNELS + channel) * (points // left) + quarters[:, None]
        both = np.stack([2 * place, 2 * place + 1], 1)
        parts += [(block * CHANNELS * words + both).ravel() for block in (1, 2, 3)]
    return np.concatenate(parts).reshape(-1, CHANNELS).astype(np.uint32)


@kernel
def transform(words: Ints, spare: Ints, table: Ints) -> bool:
    """Transform `words` (N * 3,) with the table of `factors`. True if that ends in `spare`."""
    size, is_moved = len(words), False
    while size >= 8 * CHANNELS:
        size, is_moved = size // 4, not is_moved
        _split_real(words, spare, size // 2, table)
        words, spare, table = spare, words, table[BORN_ROWS * size // 2 :]
        source, target, points = words.view(np.int64), spare.view(np.int64), size // 2 // CHANNELS
        while points >= 4:
            _radix_4(source, target, size // 8, table)
            source, target, table, points = target, source, table[size:], points // 4
        for block in range(1, 4 if points == 2 else 1):
            _radix_2(source.view(np.int32)[block * size : (block + 1) * size])
    if size == 4 * CHANNELS:
        _radix_2(words[:size])
        # The last point to be born has its parts side by side, like all the others.
        words[7], words[8], words[9], words[10] = words[9], words[7], words[10], words[8]
    return is_moved


@kernel
def _point(re: Any, im: Any) -> Any:
    """The sums of products for its two parts, rounded."""
    low, high = re + HALF >> COEFFICIENT_FRACTION, im + HALF << 32 - COEFFICIENT_FRACTION
    return low & LOW_WORD | high & ~LOW_WORD


@kernel
def _turned(re: Any, im: Any, cosine: np.int32, sine: np.int32) -> Any:
    """A point. Only the low words of `re` and `im` count."""
    a, b = np.int64(np.int32(re)), np.int64(np.int32(im))
    return _point(a * cosine - b * sine, a * sine + b * cosine)


@kernel
def _split_real(source: Ints, target: Ints, eighth: int, table: Ints) -> None:
    """Two butterflies and a twiddle stage make the real block a real one and three complex."""
    out = target.view(np.int64)
    for first in range(0, 2 * eighth, eighth):
        for n in range(eighth):
            a, b, c, d = _four(source, first + n, 2 * eighth)
            scaled = np.int64(np.int32(a + b + c + d)) * table[_at(first + n)]
            target[_at(first + n)] = scaled + HALF >> COEFFICIENT_FRACTION
    for n in range(eighth):
        even, odd = _four(source, n, 2 * eighth), _four(source, eighth + n, 2 * eighth)
        re = np.int64(np.int32(even[1] + even[3] - even[0] - even[2]))
        im = np.int64(np.int32(odd[1] + odd[3] - odd[0] - odd[2]))
        k = _four(table, 2 * eighth + n, eighth)
        out[_at(eighth + n)] = _point(re * k[2] - im * k[1], re * k[3] + im * k[0])
    for block, sign in ((2, 1), (3, -1)):
        cosine, sine = table[(2 * block + 2) * eighth :], table[(2 * block + 3) * eighth :]
        for n in range(eighth):
            even, odd = _four(source, n, 2 * eighth), _four(source, eighth + n, 2 * eighth)
            early_re, early_im = even[2] - even[0], even[3] - even[1]
            odd_re, odd_im = odd[2] - odd[0], odd[3] - odd[1]
            re, im = odd_re - odd_im + sign * early_re, odd_re + odd_im + sign * early_im
            out[_at(block * eighth + n)] = _turned(re, im, cosine[n], sine[n])


@kernel
def _radix_4(source: Points, target: Points, quarter: int, table: Ints) -> None:
    """Two butterflies and a twiddle stage, on all that has come of three blocks born together."""
    for first in range(4 * quarter, 16 * quarter, 4 * quarter):
        for n in range(quarter):
            a, b, c, d = _four(source, first + n, quarter)
            even_re, even_im = a + c, (a >> 32) + (c >> 32)
            odd_re, odd_im = b + d, (b >> 32) + (d >> 32)
            early_re, early_im = c - a, (c >> 32) - (a >> 32)
            late_re, late_im = (b >> 32) - (d >> 32), d - b
            cos, sin = _four(table, n, 2 * quarter), _four(table, n + quarter, 2 * quarter)
            a = _turned(even_re + odd_re, even_im + odd_im, cos[0], sin[0])
            b = _turned(odd_re - even_re, odd_im - even_im, cos[1], sin[1])
            c = _turned(early_re + late_re, early_im + late_im, cos[2], sin[2])
            d = _turned(late_re - early_re, late_im - early_im, cos[3], sin[3])
            at = first + 4 * n
            target[_at(at)], target[_at(at + 1)] = a, b
            target[_at(at + 2)], target[_at(at + 3)] = c, d


@kernel
def _four(values: NDArray[Any], n: int, step: int) -> tuple[Any, Any, Any, Any]:
    """From place n, a step apart."""
    a, b = values[_at(n)], values[_at(n + step)]
    return a, b, values[_at(n + 2 * step)], values[_at(n + 3 * step)]


@kernel
def _radix_2(words: Ints) -> None:
    early, late = words[: len(words) // 2], words[len(words) // 2 :]
    for n in range(len(early)):
        early[n], late[n] = early[n] + late[n], late[n] - early[n]
