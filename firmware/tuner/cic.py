"""The first filter: integrators and combs, which need no multiplier."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from tridoa.estimator.decimation import CIC_ORDER
from tridoa.firmware import links
from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.staging import Block, delay_strobe
from tridoa.firmware.tuner.mixer import BASEBAND, MIXED_BITS


def growth_bits(rate: int) -> int:
    """Its gain is rate**CIC_ORDER."""
    return CIC_ORDER * (rate.bit_length() - 1)


class Cic(Block):
    """Smooths each part with five running means of `rate` samples, and keeps one in `rate`.

    The integrators wrap, and the combs undo that exactly.

    fast  in   6 x 20  a flow of each channel's I and Q
    slow  out  6 x 20  the same, decimated
    """

    def __init__(self, rate: int) -> None:
        self.rate = rate
        super().__init__({"fast": In(links.flow(BASEBAND)), "slow": Out(links.flow(BASEBAND))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        growth = growth_bits(self.rate)
        values, valid = list(self.fast.payload), self.fast.valid

        def registers(name: str) -> list[Any]:
            return [Signal(MIXED_BITS + growth, name=f"{name}_{n}") for n in range(len(values))]

        for order in range(CIC_ORDER):
            totals = registers(f"integrator_{order}")
            with m.If(valid):
                m.d.sync += [t.eq(t + value) for t, value in zip(totals, values, strict=True)]
            values, valid = totals, delay_strobe(m, valid, name=f"integrated_{order}")

        count = Signal(range(self.rate))
        with m.If(valid):
            m.d.sync += count.eq(count + 1)
        watch(m, "count", count, step=valid)
        valid = valid & count.all()
        for order in range(CIC_ORDER):
            olds, changes = registers(f"before_{order}"), registers(f"comb_{order}")
            with m.If(valid):
                for old, change, value in zip(olds, changes, values, strict=True):
                    m.d.sync += [old.eq(value), change.eq(value - old)]
            values, valid = changes, delay_strobe(m, valid, name=f"combed_{order}")

        m.d.sync += self.slow.valid.eq(valid)
        for port, value in zip(self.slow.payload, values, strict=True):
            m.d.sync += port.eq(value[growth:] + value[growth - 1])
        return m
