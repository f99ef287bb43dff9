"""Each channel's gain and delay behind a pattern, beside those of the first channel.

The logarithm of a channel's response is a gain, a delay, and a cubic in frequency for whatever
else it does. The cubic's size is part of the prior, so that it is used only where the data need it.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial.legendre import legvander

from tridoa.sky.antennas import Antennas, Complexes
from tridoa.sky.geometry import Floats

DEGREE = 3
TERMS = 2 * DEGREE + 3  # the gain in nepers, the delay in ns, a phase, and the cubic's other parts
DELAYS_NS = np.arange(-300, 301, 3.0)
GAIN_PRIOR, DELAY_PRIOR_NS = 1.0, 100.0


class Channels:
    """The terms of the second and third channels, as one vector."""

    def __init__(self, frequency_hz: Floats) -> None:
        low, high = frequency_hz.min(), frequency_hz.max()
        self.middle_hz, self.half_hz = (low + high) / 2, max((high - low) / 2, 0.1 * high)

    def gains(self, terms: Floats, hz: Floats) -> Complexes:
        """Of the three channels (n, 3)."""
        curved = legvander((hz - self.middle_hz) / self.half_hz, DEGREE)
        basis = np.column_stack([hz**0, -2e-9j * np.pi * hz, 1j * curved, curved[:, 1:]])
        return np.asarray(np.exp(basis @ np.vstack([np.zeros(TERMS), terms.reshape(2, -1)]).T))

    @staticmethod
    def prior(terms: Floats, curvature: float) -> tuple[Floats, Floats]:
        """The mean and the spread of each term. A channel may be wired either way round."""
        mean = np.zeros((2, TERMS))
        mean[:, 2] = np.pi * np.rint(terms.reshape(2, -1)[:, 2] / np.pi)
        spread = [GAIN_PRIOR, DELAY_PRIOR_NS, 5 * curvature, *[curvature] * 2 * DEGREE]
        return mean.ravel(), np.tile(spread, 2)

    @staticmethod
    def first_guess(parts: Complexes, hz: Floats) -> Floats:
        """From `parts` (n, 3), each row of which sums to 0 once the channels are taken out.

        Every pair of delays is tried, as a descent finds only the nearest turn of phase.
        """
        level = np.sqrt(np.mean(abs(parts) ** 2, 0))
        parts = parts / level
        turns = np.exp(2e-9j * np.pi * np.outer(DELAYS_NS, hz))
        second, third = turns * parts[:, 1], turns * parts[:, 2]
        sums = np.zeros((len(turns), len(turns), 3, 3), complex) + len(hz) * np.eye(3)
        sums[..., 1, 0] = (second.conj() @ parts[:, 0])[:, None]
        sums[..., 2, 0] = third.conj() @ parts[:, 0]
        sums[..., 2, 1] = second @ third.conj().T
        misfit = np.linalg.eigvalsh(sums)[..., 0] / len(hz)
        length = np.hypot(*np.meshgrid(DELAYS_NS, DELAYS_NS)) / DELAY_PRIOR_NS
        best = np.unravel_index(np.argmin((misfit + 0.01) * (1 + 0.1 * length)), misfit.shape)
        weights = np.linalg.eigh(sums[best])[1][:, 0] / level
        logarithm = np.log(weights[0] / weights[1:])
        terms = np.zeros((2, TERMS))
        terms[:, :3] = np.column_stack([logarithm.real, DELAYS_NS[[*best]], logarithm.imag])
        return terms.ravel()

    def table(self, terms: Floats, spans: list[tuple[float, float]]) -> Antennas:
        """As an antenna file holds them, with the delays apart."""
        hz = np.unique(np.rint([np.linspace(*span, 4 * DEGREE + 1) for span in spans]))
        delay_s = np.append(0, 1e-9 * terms.reshape(2, -1)[:, 1])
        gains = self.gains(terms, hz) * np.exp(2j * np.pi * np.outer(hz, delay_s))
        return Antennas(np.empty(0), gains[..., None] * np.eye(3), hz, delay_s)
