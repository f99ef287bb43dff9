"""Training examples for short antennas, from the float reference's front end."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.config import Config
from tridoa.estimator.reference import Reference
from tridoa.estimator.reference.bearing import folded
from tridoa.sky import synthetic
from tridoa.sky.antennas import Antennas
from tridoa.sky.geometry import Floats

# A feature depends on a bin's signal-to-noise ratio but not on the length of the frame. Short
# frames are the cheapest, and this much more SNR gives a bin what a frame of 4,096 gives it.
FRAME_LENGTH, EXTRA_SNR_DB = 256, 12
TONES_PER_FRAME = 3
BURST_AVERAGES = (1, 4, 16)
MAX_FLATNESS = 0.75  # l3 / l2; past it a direction means little, and is never valid
EDGE_SHARE, BURST_SHARE = 0.1, 0.45  # of the examples
EDGES = ((1, 0, 0), (1, 1, 0))  # which of the fold's three corners a direction lies between
SCALE_ERROR = (
    0.004  # the core scales its features by a rough reciprocal, and the reference does not
)


def tones(
    rng: np.random.Generator,
    count: int,
    snr_db: tuple[float, float] = (-10, 60),
    *,
    on_edges: bool = False,
) -> Floats:
    """Features of about `count` elliptical tones, anywhere or on the edges of the fold.

    Few random directions fall near those edges, but a test source is often put just there.
    """
    shape = (-(-count // TONES_PER_FRAME), TONES_PER_FRAME)
    toward = None
    if on_edges:
        corners = np.triu(np.ones((3, 3)))
        shares = rng.random((*shape, 3)) * rng.permuted(rng.choice(EDGES, shape), axis=-1)
        toward = shares @ corners
    waves = synthetic.draw(
        rng, *shape, toward=toward, band_cycles=(0.02, 0.48), min_axial_ratio=0.1
    )
    waves, noise = synthetic.random_level(rng, waves, rng.uniform(*snr_db, shape[0]) + EXTRA_SNR_DB)
    return _features(
        rng, synthetic.render(rng, waves, FRAME_LENGTH, noise=noise), 1, every_bin=False
    )


def bursts(rng: np.random.Generator, count: int) -> Floats:
    """Features of about `count` bins of broad sources, from unpolarised to fully polarised."""
    parts = []
    for average in BURST_AVERAGES:
        integrations = -(-count // (len(BURST_AVERAGES) * 32))
        waves = synthetic.draw(
            rng,
            integrations,
            frequency_cycles=0.2,
            bandwidth_cycles=0.4,
            polarisation_degree=np.clip(rng.uniform(-0.3, 1.1, integrations), 0, 1),
            min_axial_ratio=0,
        )
        waves, noise = synthetic.random_level(rng, waves, rng.uniform(-3, 25, integrations))
        samples = synthetic.render(rng, waves, FRAME_LENGTH, average, noise=noise)
        parts.append(_features(rng, samples, average, every_bin=True)[::3])  # neighbours share bins
    return np.concatenate(parts)


def examples(rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    """About `count` features, of tones and of bursts, and their exact directions."""
    edge, burst = round(count * EDGE_SHARE), round(count * BURST_SHARE)
    parts = tones(rng, count - edge - burst), tones(rng, edge, on_edges=True), bursts(rng, burst)
    return targets(np.concatenate(parts))


def targets(features: Floats) -> tuple[Floats, Floats]:
    """Those features that have a direction, and their exact directions."""
    strengths, axes = np.linalg.eigh(adjugates(features))
    kept = strengths[:, 1] < MAX_FLATNESS * strengths[:, 2]
    return features[kept], axes[kept, :, 2] * np.sign(axes[kept, 2:, 2])


def adjugates(features: Floats) -> Floats:
    """The symmetric matrices (n, 3, 3) whose largest eigenvectors are the directions."""
    return features[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def _features(
    rng: np.random.Generator, samples: NDArray[np.floating], average: int, *, every_bin: bool
) -> Floats:
    config = Config().replace(
        core={"frame_length": FRAME_LENGTH},
        detection={"average": average, "every_bin": every_bin},
        instrument={} if every_bin else {"band_hz": (0, 40e6)},
    )
    field, _ = Reference(config, average, Antennas.ideal()).field(synthetic.digitise(samples))
    features = folded(field.matrix.real)[0]
    return features * (1 + rng.uniform(-SCALE_ERROR, SCALE_ERROR, (len(features), 1)))
