"""The `resource` strategy: a few multipliers, shared by all layers, run from a control ROM."""

from __future__ import annotations

from dataclasses import replace
from itertools import product as pairings
from string import digits
from typing import Any

import numpy as np
from amaranth import Module, Mux, Signal
from amaranth.lib import data

from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.memories import Rom
from tridoa.firmware.hdl.staging import READ_CLOCKS, delay, delay_strobe, ram, read, stage, write
from tridoa.firmware.network import rounding as rounding
from tridoa.firmware.network.ports import NetworkTop
from tridoa.firmware.network.timetable import OPERAND_CLOCKS, SELECT_BITS, SUM_CLOCKS, Timetable
from tridoa.network.fixed_point import Format, Integers
from tridoa.network.integer import Layer, Network

_BLOCK_RAM_STEPS = 128  # a longer control ROM is smaller in block RAM than in LUTs
_OFFSET_SPARE_BITS = 3  # a sign, and room for a bias of four times its layer's range


def _filled(layer: Layer, weight: int, offset: int) -> Layer:
    """The layer, with every weight and every offset at one value."""
    kernel = None if layer.kernel is None else np.full_like(layer.kernel, weight)
    return replace(layer, kernel=kernel, offset=np.full(layer.outputs, offset, object))


class SharedNetwork(NetworkTop):
    """One inference at a time, in `plan.latency_clocks`, on `plan.lanes` multipliers."""

    def __init__(self, network: Network, plan: Timetable, *, loadable: bool = False) -> None:
        super().__init__(network, loadable=loadable)
        self.plan = plan
        self.widths: dict[str, int] = {}  # of the ROMs' columns
        self.sum_shape, self.value_shape, self.room = self._sizes()
        formats = [network.input_format, *(layer.format for layer in network.layers)]
        ranges = [np.array([form.low, form.high], object) for form in formats]
        self.operand_shape = rounding.shape_holding(*ranges[:-1])
        self.activation_shape = rounding.shape_holding(*ranges[1:])

    def _sizes(self) -> tuple[Any, Any, dict[str, Integers]]:
        """The shapes of a sum and of an unrounded value, and what the ROMs must have room for.

        A loadable network is sized for any weights and offsets of as many bits as its own.
        """
        fed, room = self.network.fed_layers, {}
        if self.loadable:
            weights = rounding.shape_holding(*(group.weights for group in self.plan.groups)).width
            offsets = max(
                rounding.shape_holding(*(layer.offset for _, layer in fed)).width,
                *(layer.shift + layer.format.width + _OFFSET_SPARE_BITS for _, layer in fed),
            )
            least = {"w": -(2 ** (weights - 1)), "offset": -(2 ** (offsets - 1))}
            room = {name: np.array([low], object) for name, low in least.items()}
            fed = [
                (source, _filled(layer, sign * least["w"], side * least["offset"]))
                for (source, layer), sign, side in pairings(fed, (1, -1), (1, -1))
            ]
        sums = (end for source, layer in fed for end in layer.sums(source))
        values = (end for source, layer in fed for end in layer.unrounded(source))
        return rounding.shape_holding(*sums), rounding.shape_holding(*values), room

    def _rom(self, m: Module, name: str, columns: dict[str, Integers], at: Any, used: Any) -> Any:
        """Named columns of integers as one ROM; a view of its word, READ_CLOCKS after `at`."""
        shapes = {}
        for key, column in columns.items():
            held = np.concatenate([column, [0, 1], self.room.get(key.rstrip(digits), [0])])
            shapes[key] = rounding.shape_of(Format.holding(held.min(), held.max()))
            self.widths[key] = shapes[key].width
        layout = data.StructLayout(shapes)
        words: Any = sum(
            (columns[key].astype(object) & (1 << field.width) - 1) << field.offset
            for key, field in layout
        )
        if self.loadable:  # `at` may come to rest just past the last word
            return Rom(m, name, layout, [*words, 0]).read(at, f"{name}_word", used)
        memory = ram(m, name, layout.size, len(words), words)
        if name == "control" and len(words) >= _BLOCK_RAM_STEPS:
            memory.attrs["rom_style"] = "block"
        return layout(read(m, memory, at, f"{name}_word"))

    def elaborate(self, platform: object) -> Module:
        m = self.module()
        network = self.network
        stored = network.inputs + sum(layer.outputs for layer in network.layers)
        busy, loading = Signal(name="busy"), Signal(name="loading")
        step = Signal(range(self.plan.latency_clocks + 2))
        written = Signal(range(stored + 1), reset_less=True)
        m.d.comb += [
            self.ap_idle.eq(~busy & ~self.ap_start),
            self.ap_ready.eq(~busy & self.ap_start & self.features_ap_vld),
        ]
        m.d.sync += [busy.eq((busy & ~self.ap_done) | self.ap_ready), step.eq(step + 1)]
        with m.If(~busy | self.ap_done):
            m.d.sync += step.eq(0)

        control = self._rom(m, "control", self._program(), step, busy)
        activations = ram(m, "activations", self.operand_shape, stored)
        # A block RAM's output is too late in its clock to select anything.
        address, lane = (stage(m, control[key], name=key) for key in ("address", "lane"))
        operand = read(m, activations, address)
        sums = self._lanes(m, control, operand)
        # The ROM's registers have no reset, so their word counts only once it has been renewed.
        renewed = delay_strobe(m, busy, READ_CLOCKS)
        finish = Signal()
        m.d.comb += finish.eq(control.finish & renewed)
        # A bench finds the first layer that differs by watching these two.
        activation = Signal(self.activation_shape, name="activation")
        activation_valid = Signal(name="activation_valid")
        result, clocks = self._neuron(m, self._select(m, sums, lane), finish, busy)
        m.d.comb += [activation.eq(result), activation_valid.eq(delay_strobe(m, finish, clocks))]

        queue = Signal.like(self.features, reset_less=True)
        m.d.sync += queue.eq(Mux(busy, queue >> network.input_format.width, self.features))
        storing = loading | activation_valid
        write(m, activations, written, Mux(loading, self.feature(m, queue, 0), activation), storing)
        m.d.sync += [
            written.eq(Mux(busy, written + storing, 0)),
            loading.eq(self.ap_ready | (loading & (written != network.inputs - 1))),
            self.ap_done.eq(activation_valid & (written == stored - 1)),
        ]
        if self.loadable:  # an answer that is missed or repeated would go to the wrong source
            due = step == self.plan.latency_clocks - 1
            alarm(m, "done", (self.ap_done != due) | ~busy & step.any())
        newer = activation
        for port in reversed(self.results):
            held = Signal.like(port, name=f"{port.name}_held", reset_less=True)
            with m.If(activation_valid):
                m.d.sync += held.eq(newer)
            m.d.comb += port.eq(held)
            newer = held
        return self.finished(m)

    def _program(self) -> dict[str, Integers]:
        """The control ROM. Each field is placed at the step at which its user needs it."""
        plan = self.plan
        names = ["address", "restart", "lane", "finish", *(f"w{k}" for k in range(plan.lanes))]
        rom = {name: np.zeros(plan.latency_clocks + 1, np.int64) for name in names}
        for group in plan.groups:
            rom["address"][group.steps - 1] = group.addresses
            rom["restart"][group.steps[0] + OPERAND_CLOCKS] = 1
            for lane, weights in enumerate(group.weights.T):
                rom[f"w{lane}"][group.steps + lane + OPERAND_CLOCKS - 1] = weights
                summed = group.steps[-1] + lane + SUM_CLOCKS
                rom["lane"][summed - 1] = lane
                rom["finish"][summed + plan.select_clocks - READ_CLOCKS] = 1
        return rom

    def _lanes(self, m: Module, control: Any, operand: Any) -> list[Signal]:
        """The multiply-accumulators, each one DSP48 with its input, product and sum registers."""
        restart, sums = control.restart, []
        for lane in range(self.plan.lanes):
            operand = stage(m, operand, name=f"operand_{lane}")
            restart = stage(m, restart, name=f"restart_{lane}")
            weight = stage(m, control[f"w{lane}"], name=f"weight_{lane}")
            product = stage(m, operand * weight, name=f"product_{lane}")
            total = Signal(self.sum_shape, name=f"sum_{lane}", reset_less=True)
            m.d.sync += total.eq(Mux(restart, 0, total) + product)
            sums.append(total)
        return sums

    def _select(self, m: Module, sums: list[Any], lane: Any) -> Any:
        """sums[lane], `plan.select_clocks` later."""
        ways = 1 << SELECT_BITS
        for level in range(self.plan.select_clocks):
            branches = (sums[first : first + ways] for first in range(0, len(sums), ways))
            sums = [
                stage(
                    m, rounding.choose(lane[:SELECT_BITS], branch), name=f"chosen_{level}_{index}"
                )
                for index, branch in enumerate(branches)
            ]
            lane = stage(m, lane[SELECT_BITS:]) if len(sums) > 1 else None
        return sums[0]

    def _neuron(self, m: Module, total: Any, finish: Any, busy: Any) -> tuple[Any, int]:
        """The activation of each finished sum, and how many clocks after `finish` it comes."""
        layers = self.network.layers
        columns = {
            "offset": np.concatenate([layer.offset for layer in layers]),
            "layer": np.repeat(np.arange(len(layers)), [layer.outputs for layer in layers]),
        }
        gain_clocks = rounding.GAIN_CLOCKS * any(map(rounding.has_gain, layers))
        if gain_clocks:
            columns["gain"] = np.concatenate([layer.gain for layer in layers])
        neuron = Signal(range(len(columns["offset"]) + 1), reset_less=True)
        m.d.sync += neuron.eq(Mux(busy, neuron + finish, 0))
        constants = self._rom(m, "neurons", columns, neuron, busy)
        if gain_clocks:
            total = rounding.scale(m, total, stage(m, constants.gain))
        value = stage(m, total + delay(m, constants.offset, gain_clocks), self.value_shape)
        index = delay(m, constants.layer, gain_clocks + 1)
        result = rounding.requantise(m, value, layers, index, self.activation_shape)
        return result, READ_CLOCKS + gain_clocks + 1 + rounding.ROUND_CLOCKS
