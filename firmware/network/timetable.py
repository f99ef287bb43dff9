"""When the time-shared network does what. All times are steps of its control ROM.

Each multiplier (a lane) sums one neuron of a group. One activation is read per clock and passes
down the lanes, a clock later at each, so their sums also finish one per clock.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tridoa.firmware.hdl.staging import READ_CLOCKS
from tridoa.firmware.network.rounding import GAIN_CLOCKS, ROUND_CLOCKS, has_gain
from tridoa.network.fixed_point import Codes
from tridoa.network.integer import Layer, Network

START_CLOCKS = 1 + READ_CLOCKS  # from ap_start until step 0 has come out of the ROM
# From the step that reads an activation until lane 0 has it ...
OPERAND_CLOCKS = READ_CLOCKS + 1  # ... at its multiplier,
SUM_CLOCKS = OPERAND_CLOCKS + 2  # ... and in its sum.
FRAME_SHARE_CLOCKS = 502  # the slowest network that leaves time for 8 sources in 4,096 clocks
SELECT_BITS = 3  # each register of the tree that picks a finished sum chooses among 8


@dataclass(frozen=True)
class NeuronGroup:
    """Neurons that are summed together: at `steps`, from the activations at `addresses`."""

    weights: Codes  # (steps, neurons)
    addresses: Codes
    steps: Codes


@dataclass(frozen=True)
class Timetable:
    """The groups in order. One RAM holds the inputs and then every neuron, in that order."""

    lanes: int
    groups: list[NeuronGroup]
    select_clocks: int
    latency_clocks: int


def schedule(network: Network, lanes: int) -> Timetable:
    """Start every read as soon as its activation has been written and the lanes are free."""
    select_clocks = max(1, -(-(lanes - 1).bit_length() // SELECT_BITS))
    gain_clocks = GAIN_CLOCKS * any(map(has_gain, network.layers))
    # Reading a neuron's last input, then selecting, scaling, offsetting, rounding and writing it.
    turnaround = SUM_CLOCKS + select_clocks + gain_clocks + 1 + ROUND_CLOCKS + 1
    readable = list(range(network.inputs))
    groups: list[NeuronGroup] = []
    # An address leaves the ROM a step early, and the inputs have the write port first.
    next_read, next_finish = 1, network.inputs - 1
    for layer in network.layers:
        base = len(readable) - layer.inputs
        available = np.array(readable[base:])
        for first in range(0, layer.outputs, lanes):
            rows, weights = _block(layer, first, min(first + lanes, layer.outputs))
            order = np.arange(len(rows))
            steps = np.maximum.accumulate(np.maximum(available[rows] - order, next_read)) + order
            steps[-1] = max(steps[-1], next_finish)
            groups.append(NeuronGroup(weights, base + rows, steps))
            next_read, next_finish = int(steps[-1]) + 1, int(steps[-1]) + weights.shape[1]
            readable += range(int(steps[-1]) + turnaround, next_finish + turnaround)
    return Timetable(lanes, groups, select_clocks, START_CLOCKS + readable[-1])


def _block(layer: Layer, first: int, stop: int) -> tuple[Codes, Codes]:
    """The inputs that these neurons depend on, and their weights."""
    if layer.kernel is None:
        return np.arange(first, stop), np.eye(stop - first, dtype=np.int64)
    return np.arange(layer.inputs), layer.kernel[:, first:stop]
