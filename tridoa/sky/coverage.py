"""The frequencies at which a response was measured, and how fast that knowledge fades outside.

At a distance d from the nearest edge, each channel's gain and phase are unsure by three terms:

- a slope that the span cannot rule out. One frequency f cannot tell a delay from a phase, so there
  it is the larger of 2 d / f and the phase of 20 ns;
- as much as the response bends within d inside the edge;
- (2 d / F)^2, where F is the highest frequency measured, for what may lie out of sight.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.sky.geometry import Floats
from tridoa.sky.response_curve import Complexes

UNKNOWN = 1.0  # radians, or a ratio: a larger uncertainty says nothing more
UNKNOWN_DELAY_S = 20e-9  # RMS, of a channel that was measured at one frequency: 4 m of cable
# RMS change of such a channel for each relative change of frequency. At its peak, a resonance
# with a Q of 5 has five times this.
UNKNOWN_SLOPE = 2.0
# A slope that changes the response across a span by this many times its uncertainty may have
# been taken for noise.
HIDDEN_SLOPE = 6.0
ONE_FREQUENCY = 1e-5  # a span that is narrower, relative to its frequency, shows no slope
REACH = 0.5  # of the highest frequency measured: this far from any, anything may have happened
WIDEST_RATIO = 30  # of the top of the band to the lowest frequency that anyone calibrates at


class Uncertainty(NamedTuple):
    """What is not known about the response, as RMS errors at each of some frequencies."""

    gain: Floats  # of each channel, as a ratio
    phase: Floats  # of each channel, in radians
    # If the corrected field is (1 + E) times the true one: of each entry of Re E, and of Im E.
    turn: Floats
    twist: Floats


class Covered(NamedTuple):
    """A span of frequency that was measured, with uncertainties at even steps across it."""

    low_hz: float
    high_hz: float
    turn: Floats  # see `Uncertainty`
    twist: Floats


def uncertainty(
    spans: Sequence[Covered], frequency_hz: Floats, response_at: Callable[[Floats], Complexes]
) -> Uncertainty:
    """That of the nearest span, and a channel's gain and phase grow unsure away from it."""
    found = np.zeros((4, len(frequency_hz)))
    if not spans:
        return Uncertainty(*(found + UNKNOWN))
    edge_hz = np.array([np.clip(frequency_hz, span.low_hz, span.high_hz) for span in spans])
    nearest, top_hz = abs(edge_hz - frequency_hz).argmin(0), max(span.high_hz for span in spans)
    for index, span in enumerate(spans):
        own = nearest == index
        edge, width_hz = edge_hz[index, own], span.high_hz - span.low_hz
        beyond_hz = frequency_hz[own] - edge
        turn, twist = (
            np.interp(edge, np.linspace(span.low_hz, span.high_hz, len(values)), values)
            for values in (span.turn, span.twist)
        )
        slope = np.maximum(2 * np.pi * UNKNOWN_DELAY_S, UNKNOWN_SLOPE / edge)
        grown = (beyond_hz / (REACH * top_hz)) ** 2
        if width_hz > ONE_FREQUENCY * span.high_hz:
            slope = np.minimum(slope, HIDDEN_SLOPE * np.hypot(turn, twist) / width_hz)
            step_hz = np.clip(beyond_hz, -width_hz, width_hz)
            grown += _bend(response_at, edge, step_hz) * np.maximum(beyond_hz**2 / width_hz**2, 1)
        grown += slope * abs(beyond_hz)
        found[:, own] = grown, grown, turn, twist
    return Uncertainty(*np.minimum(found, UNKNOWN))


def unplaced(response: Complexes, edges_hz: Floats, band: NDArray[np.intp], hz: Floats) -> Floats:
    """Gain and phase errors (2, n) of responses that were each fitted somewhere in their band.

    The channels' phases may be those of cables, and then grow in proportion to the frequency. Their
    gains are mostly those of the antennas' lengths, of which a quarter is doubted.
    """
    doubled = (response * response).sum(-1)  # a row's phase, twice, whichever way it points
    phases = np.angle(doubled * doubled[:, :1].conj()) / 2
    gains = np.log(np.linalg.norm(response, axis=-1))
    lowest_hz = np.maximum(edges_hz[band], edges_hz[-1] / WIDEST_RATIO)
    change = np.maximum(abs(hz / lowest_hz - 1), abs(hz / edges_hz[band + 1] - 1))
    worst = gains.std(1)[band] * np.minimum(change, 1) / 4, phases.std(1)[band] * change
    return np.asarray(np.minimum(worst, UNKNOWN))


def _bend(response_at: Callable[[Floats], Complexes], edge_hz: Floats, step_hz: Floats) -> Floats:
    """How far a straight line through the edge misses the channels a step inside it.

    It is taken to miss them by as much a step outside.
    """
    inner, edge, outer = (response_at(edge_hz + way * step_hz) for way in (-1, 0, 1))
    bend = (inner * edge.conj()).sum(-1) * (outer * edge.conj()).sum(-1)
    bend /= (abs(edge) ** 2).sum(-1) ** 2
    return np.asarray(abs(np.log(bend / np.roll(bend, 1, -1))).max(-1))
