"""The `latency` strategy: each matrix is a pipelined graph of adders, found by alkaid."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Signal

from tridoa.firmware.hdl.staging import delay_strobe, stage
from tridoa.firmware.network import rounding as rounding
from tridoa.firmware.network.ports import NetworkTop
from tridoa.network.fixed_point import Codes, Format, sum_range
from tridoa.network.integer import Layer, Network

ADDERS_PER_CLOCK = 2
_LIMB_BITS = 20  # alkaid takes its matrix as float32, so wider weights go in as two rows
_INPUT, _SUBTRACT = -1, 1  # alkaid's operation codes; the only other one here adds


@dataclass(frozen=True, eq=False)
class Node:
    """An integer x @ weights: an input, or left + right."""

    weights: Codes
    depth: int = 0
    operands: tuple[Addend, Addend] | None = None


@dataclass(frozen=True)
class Addend:
    """sign * node * 2**exponent."""

    node: Node
    exponent: int = 0
    sign: int = 1

    def times(self, exponent: int, negate: bool) -> Addend:
        return Addend(self.node, self.exponent + exponent, -self.sign if negate else self.sign)

    def plus(self, other: Addend) -> Addend:
        """One adder or subtracter; a common sign and power of two cost nothing."""
        exponent = min(self.exponent, other.exponent)
        pair = (self.times(-exponent, self.sign < 0), other.times(-exponent, self.sign < 0))
        weights = sum(term.sign * term.node.weights << term.exponent for term in pair)
        depth = 1 + max(term.node.depth for term in pair)
        return Addend(Node(np.asarray(weights), depth, pair), exponent, self.sign)


@lru_cache(maxsize=16)
def adder_graph(layer: Layer) -> tuple[list[Node], list[Addend | None]]:
    """The layer's inputs, and x @ kernel for each output; None stands for zero."""
    inputs = [Node(row) for row in np.eye(layer.inputs, dtype=np.int64)]
    if layer.kernel is None:
        return inputs, [Addend(node) for node in inputs]
    from alkaid.cmvm import cmvm_solve  # type: ignore[import-untyped]

    limbs = _limbs(layer.kernel)
    terms: list[Addend | None] = [
        Addend(node, limb * _LIMB_BITS) for limb in range(len(limbs)) for node in inputs
    ]
    matrix = np.ascontiguousarray(np.concatenate(limbs), np.float32)
    for part in cmvm_solve(matrix, hard_dc=2, decompose_dc=-1, search_all_decompose_dc=False):
        terms = _follow(part, terms)
    return inputs, terms


def _limbs(kernel: Codes) -> list[Codes]:
    shifts = range(0, max(int(abs(kernel).max()).bit_length(), 1), _LIMB_BITS)
    return [np.sign(kernel) * (abs(kernel) >> shift & (1 << _LIMB_BITS) - 1) for shift in shifts]


def _follow(part: Any, inputs: list[Addend | None]) -> list[Addend | None]:
    """Apply one of alkaid's programs."""
    made: list[Addend | None] = []
    for op in part.ops:
        if op.opcode == _INPUT:
            term = inputs[op.data[0]]
            made.append(term and term.times(part.inp_shifts[op.data[0]], False))
        else:
            left, right = (made[index] for index in op.addr)
            right = right and right.times(op.data[0], op.opcode == _SUBTRACT)
            made.append(left.plus(right) if left and right else left or right)
    made.append(None)  # alkaid's index -1
    outputs = zip(
        [made[index] for index in part.out_idxs], part.out_shifts, part.out_negs, strict=True
    )
    return [term and term.times(shift, negate) for term, shift, negate in outputs]


def _sum_clocks(layer: Layer) -> int:
    """The registers inside the adder graph. The offset's adder follows the last of them."""
    return (
        max((term.node.depth for term in adder_graph(layer)[1] if term), default=0)
        // ADDERS_PER_CLOCK
    )


def latency_clocks(network: Network) -> int:
    """From ap_start to ap_done."""
    return 1 + sum(
        _sum_clocks(layer)
        + rounding.GAIN_CLOCKS * rounding.has_gain(layer)
        + 1
        + rounding.ROUND_CLOCKS
        for layer in network.layers
    )


class UnrolledNetwork(NetworkTop):
    """One input every clock, with no multiplier other than for batch normalisation."""

    def elaborate(self, platform: object) -> Module:
        m = self.module()
        m.d.comb += self.ap_ready.eq(self.ap_start & self.features_ap_vld)
        flight = [self.ap_ready]
        for _ in range(latency_clocks(self.network)):
            flight.append(delay_strobe(m, flight[-1]))
        m.d.comb += [
            self.ap_done.eq(flight[-1]),
            self.ap_idle.eq(~Cat(self.ap_start, *flight).any()),
        ]
        packed = stage(m, self.features)
        values = [self.feature(m, packed, index) for index in range(self.network.inputs)]
        for index, (source, layer) in enumerate(self.network.fed_layers):
            values = _layer(m, layer, source, values)
            # A bench finds the first layer that differs by watching these.
            tap = Signal(layer.outputs * layer.format.width, name=f"layer_{index}")
            m.d.comb += tap.eq(Cat(values))
        m.d.comb += [port.eq(value) for port, value in zip(self.results, values, strict=True)]
        return self.finished(m)


def _layer(m: Module, layer: Layer, source: Format, values: list[Any]) -> list[Any]:
    inputs, terms = adder_graph(layer)
    wires = {(node, 0): value for node, value in zip(inputs, values, strict=True)}

    def at(node: Node, clock: int) -> Any:
        """The node's value in that clock of the layer."""
        if (node, clock) not in wires:
            if node.operands and clock == (node.depth - 1) // ADDERS_PER_CLOCK:
                left, right = (at(t.node, clock).shift_left(t.exponent) for t in node.operands)
                (low,), (high,) = sum_range(node.weights[:, np.newaxis], source.low, source.high)
                span = Format.holding(low, high)
                wires[node, clock] = total = Signal(rounding.shape_of(span), name="adder")
                m.d.comb += total.eq(left + right if node.operands[1].sign > 0 else left - right)
            else:
                wires[node, clock] = stage(m, at(node, clock - 1))
        return wires[node, clock]

    results, clock = [], _sum_clocks(layer)
    least, greatest = layer.unrounded(source)
    for j, term in enumerate(terms):
        total = at(term.node, clock).shift_left(term.exponent) if term else Const(0)
        sign = term.sign if term else 1
        if rounding.has_gain(layer):
            total, sign = rounding.scale(m, total, sign * layer.gain[j]), 1
        shape = rounding.shape_holding(least[j : j + 1], greatest[j : j + 1])
        value = stage(m, layer.offset[j] + total if sign > 0 else layer.offset[j] - total, shape)
        results.append(
            rounding.requantise(m, value, [layer], None, rounding.shape_of(layer.format))
        )
    return results
