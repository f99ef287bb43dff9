"""A floating-point FFT for kernels, which can call no library's.

Complex values are two rows, the real and the imaginary parts. Each pass reads four quarters and
interleaves them, so that its one loop spans the whole transform and fills the widest vectors.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel

Array = NDArray[Any]
PAD = 16  # after each row, or the rows would compete for lines of the cache


@lru_cache(maxsize=8)
def plan(points: int, dtype: Any) -> tuple[Array, NDArray[np.uint32]]:
    """For a power of two: the twiddle factors of each pass, and where each bin ends up."""
    bits, angle = points.bit_length() - 1, np.arange(points) * (-2 * np.pi / points)
    circle, n = np.array([np.cos(angle), np.sin(angle)], dtype), np.arange(points // 4)
    turns = [[circle[:, j * (n >> t << t)] for j in (1, 2, 3)] for t in range(0, bits - 1, 2)]
    order = np.arange(points, dtype=np.uint32).reshape([2] * bits).T.ravel()
    return np.ascontiguousarray(turns).reshape(len(turns), 6, -1), order


def real_weights(points: int) -> NDArray[np.complex128]:
    """With which `combine` gives bins 0 to `points` - 1 of twice as many real samples.

    The even samples must have been transformed as real parts, and the odd ones as imaginary.
    """
    turn = 1j * np.exp(-1j * np.pi * np.arange(points) / points)
    return np.array([1 - turn, 1 + turn]) / 2


def in_rows(weights: NDArray[np.complex128], dtype: type[Any]) -> Array:
    """Two rows of complex weights as four of real ones."""
    return np.stack([weights.real, weights.imag], 1).reshape(4, -1).astype(dtype)


@kernel
def transform(values: Array, spare: Array, turns: Array, order: Array) -> tuple[Array, Array]:
    """The DFT by a `plan`, which is in one of those two arrays, and then the other.

    Bin 0 follows the last bin again.
    """
    quarter = turns.shape[2]
    for index in range(len(turns)):
        _radix_4(values[0], values[1], turns[index], spare[0], spare[1])
        values, spare = spare, values
    if 1 << 2 * len(turns) < len(order):
        for part in range(2):
            _radix_2(values[part, : 2 * quarter], values[part, 2 * quarter :], spare[part])
        values, spare = spare, values
    for k in range(len(order)):
        spare[0, k], spare[1, k] = values[0, order[k]], values[1, order[k]]
    spare[0, len(order)], spare[1, len(order)] = values[0, 0], values[1, 0]
    return spare, values


@kernel
def combine(re: Array, im: Array, weights: Array, out_re: Array, out_im: Array) -> None:
    """Each bin times one weight, plus the conjugate of its mirror bin times the other."""
    points = weights.shape[1]
    for k in range(points):
        mirror = np.uint64(points - k)
        a = _times(re[k], im[k], weights[0, k], weights[1, k])
        b = _times(re[mirror], -im[mirror], weights[2, k], weights[3, k])
        out_re[k], out_im[k] = a[0] + b[0], a[1] + b[1]


@kernel
def _radix_4(re: Array, im: Array, w: Array, out_re: Array, out_im: Array) -> None:
    """Its arrays are apart, or LLVM could not tell that they differ."""
    step = w.shape[1]
    for n in range(step):
        b, c, d = np.uint64(n + step), np.uint64(n + 2 * step), np.uint64(n + 3 * step)
        even, even_i, odd, odd_i = re[n] + re[c], im[n] + im[c], re[b] + re[d], im[b] + im[d]
        near, near_i, far, far_i = re[n] - re[c], im[n] - im[c], im[b] - im[d], re[d] - re[b]
        one = _times(near + far, near_i + far_i, w[0, n], w[1, n])
        two = _times(even - odd, even_i - odd_i, w[2, n], w[3, n])
        three = _times(near - far, near_i - far_i, w[4, n], w[5, n])
        _put(out_re, 4 * n, even + odd, two[0], one[0], three[0])
        _put(out_im, 4 * n, even_i + odd_i, two[1], one[1], three[1])


@kernel
def _times(re: Any, im: Any, cosine: Any, sine: Any) -> Any:
    return re * cosine - im * sine, re * sine + im * cosine


@kernel
def _put(out: Array, n: int, a: Any, b: Any, c: Any, d: Any) -> None:
    out[np.uint64(n)], out[np.uint64(n + 1)], out[np.uint64(n + 2)], out[np.uint64(n + 3)] = (
        a,
        b,
        c,
        d,
    )


@kernel
def _radix_2(early: Array, late: Array, out: Array) -> None:
    for n in range(len(early)):
        out[2 * n], out[2 * n + 1] = early[n] + late[n], early[n] - late[n]
