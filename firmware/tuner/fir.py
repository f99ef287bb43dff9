"""The second filter, which also turns the complex band into real samples."""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from tridoa.config.tuner import OUTPUT_BITS
from tridoa.estimator import decimation
from tridoa.estimator.decimation import TAPS
from tridoa.firmware import links
from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.multiplier import multiply
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, ram, write
from tridoa.firmware.tuner.mixer import BASEBAND, MIXED_BITS, MIXED_FRACTION

TAP_FRACTION = 17
DROPPED_BITS = TAP_FRACTION + MIXED_FRACTION
HISTORY = 2 * TAPS  # so that a new input never lands on one that is being read
HIGHEST = 2 ** (OUTPUT_BITS - 1) - 1
LANES = data.ArrayLayout(signed(OUTPUT_BITS), 3)


def tap_codes(factor: int) -> NDArray[np.int64]:
    """The taps as the hardware holds them."""
    return np.asarray(np.rint(decimation.taps(factor) * 2**TAP_FRACTION), np.int64)


class Fir(Block):
    """Filters the baseband, and moves its centre up to a quarter of the output's rate.

    It gives an output for every second input: I, Q, -I, -Q in turn. So it filters only the part
    that is wanted, on as many multipliers as the `factor` clocks between outputs call for.

    baseband  in   6 x 20  a flow of each channel's I and Q
    real      out  3 x 16  a flow of real samples, at half that rate
    """

    def __init__(self, factor: int) -> None:
        self.taps, self.banks = tap_codes(factor), max(TAPS // factor, 1)
        super().__init__({"baseband": In(links.flow(BASEBAND)), "real": Out(links.flow(LANES))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        written = Signal(range(HISTORY))
        newest = Signal(range(HISTORY), reset_less=True)
        step = Signal(range(TAPS // self.banks))
        running = Signal()
        with m.If(running):
            m.d.sync += [step.eq(step + 1), running.eq(~step.all())]
        with m.If(self.baseband.valid):
            m.d.sync += written.eq(written + 1)
            with m.If(written[0]):
                m.d.sync += [newest.eq(written), running.eq(1)]
        watch(m, "written", written, step=self.baseband.valid)

        p = Pipeline(m, newest, step, strobes=[running])
        terms = [self._bank(p, bank, written, newest, step) for bank in range(self.banks)]
        first = p.stage(step == 0)
        ending = p.strobe(running & step.all())
        negated = p.stage(newest[2])
        for axis, port, products in zip(
            "xyz", self.real.payload, zip(*terms, strict=True), strict=True
        ):
            sums = list(products)
            while len(sums) > 1:
                pairs = zip(sums[::2], sums[1::2], strict=True)
                sums = [p.stage(a + b, name=f"sum_{axis}") for a, b in pairs]
            total = Signal(
                signed(DROPPED_BITS + OUTPUT_BITS + 2), name=f"total_{axis}", reset_less=True
            )
            restart = p.at(first, p.age(sums[0]))
            m.d.sync += total.eq(Mux(restart, 2 ** (DROPPED_BITS - 1), total) + sums[0])
            rounded = p.enter(total, p.age(sums[0]) + 1).shift_right(DROPPED_BITS)
            value = p.stage(Mux(negated, -rounded, rounded), name=f"value_{axis}")
            limited = Mux(value > HIGHEST, HIGHEST, Mux(value < ~HIGHEST, ~HIGHEST, value))
            output = p.stage(limited, signed(OUTPUT_BITS), f"output_{axis}")
            m.d.comb += port.eq(output)
        m.d.comb += self.real.valid.eq(p.at(ending, p.age(output)))
        return m

    def _bank(self, p: Pipeline, bank: int, written: Any, newest: Any, step: Any) -> list[Any]:
        """Each channel's product for one of the inputs whose number is `bank`, modulo `banks`."""
        bits = self.banks.bit_length() - 1
        history = ram(p.m, f"history_{bank}", BASEBAND.size, HISTORY // self.banks)
        mine = self.baseband.valid & (written[:bits] == bank) if bits else self.baseband.valid
        write(p.m, history, written[bits:], self.baseband.payload, mine)
        age = p.stage(Cat((newest - bank)[:bits], step), name=f"age_{bank}")
        place = p.stage(newest - age, len(written), f"place_{bank}")
        parts = BASEBAND(p.read(history, place[bits:], f"parts_{bank}"))
        tap = p.stage(p.table(f"tap_{bank}", self.taps, signed(TAP_FRACTION + 1), age))
        return [
            multiply(
                p,
                Mux(newest[1], parts[3 + n], parts[n])[:MIXED_BITS].as_signed(),
                tap,
                name=f"term_{axis}{bank}",
            )
            for n, axis in enumerate("xyz")
        ]
