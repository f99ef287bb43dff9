"""The antennas' response between and beyond the frequencies at which it is given."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.sky.geometry import Floats

Complexes = NDArray[np.complex128]

MAX_FALL = 1.0  # nepers by which a gain may go on rising or falling beyond the last frequency


def interpolate(known_hz: Floats, response: Complexes, frequency_hz: Floats) -> Complexes:
    """Responses (n, 3, 3) on a smooth curve through the known ones.

    Each antenna's gain and phase are interpolated apart from its direction, so that a turning
    phase does not shrink it. Beyond the ends they go on in a straight line, as a cable's do.
    """
    if len(known_hz) == 1:
        return np.repeat(response, len(frequency_hz), 0)
    step = np.angle((response[1:] * response[:-1].conj()).sum(-1))
    phase = np.concatenate([np.zeros((1, 3)), step.cumsum(0)])
    log_gain = np.log(np.linalg.norm(response, axis=-1)) + 1j * phase
    parts = np.dstack([log_gain, response / np.exp(log_gain)[..., None]])
    inside_hz = np.clip(frequency_hz, known_hz[0], known_hz[-1])
    curve = makima(known_hz, parts.view(np.float64), inside_hz)
    value, slope = (np.ascontiguousarray(each).view(np.complex128) for each in curve)
    further = slope[..., 0] * (frequency_hz - inside_hz)[:, None]
    further = MAX_FALL * np.tanh(further.real / MAX_FALL) + 1j * further.imag
    direction = value[..., 1:] / np.linalg.norm(value[..., 1:], axis=-1, keepdims=True)
    return np.asarray(np.exp(value[..., 0] + further)[..., None] * direction)


def makima(x: Floats, y: Floats, at: Floats) -> tuple[Floats, Floats]:
    """The values and slopes of the modified Akima curve through `y` (points, rows, columns).

    Unlike a spline, it does not ring where dense samples lie beside a wide gap. SciPy has it too,
    but importing that would double the time of a short command.
    """
    width = np.diff(x)[:, None, None]
    chord = np.diff(y, axis=0) / width
    m = np.pad(chord, ((2, 2), (0, 0), (0, 0)), "reflect", reflect_type="odd")
    if len(chord) > 1:
        m[0], m[-1] = 2 * m[1] - m[2], 2 * m[-2] - m[-3]
    weight = abs(np.diff(m, axis=0)) + abs(m[1:] + m[:-1]) / 2
    total = weight[2:] + weight[:-2]
    is_flat = total <= 1e-9 * total.max()
    leaning = m[1:-2] + weight[:-2] / np.where(is_flat, 1, total) * (m[2:-1] - m[1:-2])
    slope = np.where(is_flat, (m[3:] + m[:-3]) / 2, leaning)
    n = np.clip(np.searchsorted(x, at, "right") - 1, 0, len(chord) - 1)
    bend, t = (slope[n] + slope[n + 1] - 2 * chord[n]) / width[n], (at - x[n])[:, None, None]
    cubic, square = bend / width[n], (chord[n] - slope[n]) / width[n] - bend
    value = y[n] + t * (slope[n] + t * (square + t * cubic))
    return value, slope[n] + t * (2 * square + 3 * t * cubic)
