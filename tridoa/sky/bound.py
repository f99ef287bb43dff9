"""The Cramér-Rao bound on the direction of a synthetic wave."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from tridoa.sky.geometry import Floats, transverse
from tridoa.sky.synthetic import Directional, Response, Waves, response_at


def bound_deg(
    waves: Waves,
    noise: ArrayLike,
    frame_length: int,
    average: int = 1,
    response: Response = None,
) -> Floats:
    """The least RMS great-circle error (integrations, sources) of an unbiased estimator.

    `noise` is white, RMS per channel: a scalar, (integrations,) or (integrations, sources). Each
    wave is taken alone, with its polarisation unknown and all of its bandwidth used. A tone has the
    deterministic bound, and any other wave the stochastic one. A linear tone gives infinity.
    """
    level = np.asarray(noise, np.float64)
    level = level[:, None] if level.ndim == 1 else level
    snapshots = np.maximum(waves.bandwidth_cycles * frame_length * average, 1)
    snapshots = np.where(waves.bandwidth_cycles > 0, snapshots, average)
    bins = snapshots / average
    bin_noise = 4 * level**2 / frame_length  # variance of one bin's complex amplitude

    matrix, axes = response_at(response, waves.frequency_cycles, waves.toward), waves.axes
    jones = axes.mT @ waves.modes
    coherency = jones @ jones.conj().mT / bins[..., None, None]
    steering = matrix @ axes
    signal = steering.conj().mT @ steering @ coherency
    # P A^H (A P A^H + n I)^-1 A P, written in the plane of the wave.
    shrunk = coherency @ np.linalg.solve(signal + bin_noise[..., None, None] * np.eye(2), signal)
    useful = np.where(waves.steady[..., None, None], coherency, shrunk)

    if isinstance(response, Directional):
        leaks = response.pattern.leaks(waves.toward, response.radio_hz(waves.frequency_cycles))[1]
        leaks = leaks @ transverse(waves.toward).mT @ axes
        useful = leaks @ useful @ leaks.conj().mT
    else:
        # Turning the source tips the field along the line of sight, so only the noise that the
        # calibration puts on that line matters.
        sight = np.abs(waves.toward[..., None, :] @ np.linalg.inv(matrix)) ** 2
        useful = useful / sight.sum(-1, keepdims=True)
    trace, area = np.trace(useful.real, axis1=-2, axis2=-1), np.linalg.det(useful.real)
    planar = area > 1e-14 * trace**2  # a linear wave leaves only rounding error
    spread = np.divide(trace, area, out=np.full_like(trace, np.inf), where=planar)
    bound: Floats = np.degrees(np.sqrt(bin_noise / (2 * snapshots) * spread))
    return bound
