"""The board's own registers."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from tridoa.firmware.boards.protocol import PACE_BITS, SESSION, VERSION, BoardRegister
from tridoa.firmware.boards.server import ACCESS
from tridoa.firmware.hdl.staging import Block, delay_strobe

CLEAR_CLOCKS = 8  # for whatever is on its way into or out of the core to be gone


def pace_word(samples_per_clock: float) -> int:
    """The register's word for a rate: never faster, and never a standstill."""
    return min(max(int(samples_per_clock * 2**PACE_BITS), 1), 2**PACE_BITS - 1)


class Controls(Block):
    """Holds the registers that protocol.Register lists, and gives a `tick` at their pace.

    Until a host speaks, the built-in tones are running. Each session begins with `clear`.

    access                in   32          the host's reads and writes
    session               out  16          its number and source
    clear, running, tick  out  1 each      reset the core; let samples through; pace them
    released              out  log2 slots  for the buffer
    stored, dropped       in   32 each     its counts
    adc_sample, adc_gap   in   1 each      strobes to count
    """

    def __init__(self, *, clock_hz: int, sample_rate_hz: float, slots: int) -> None:
        self.first_pace = pace_word(sample_rate_hz / clock_hz)
        self.constants = {
            BoardRegister.VERSION: VERSION,
            BoardRegister.CLOCK_HZ: clock_hz,
            BoardRegister.CAPACITY: slots - 1,
        }
        super().__init__(
            {
                "access": In(ACCESS),
                "session": Out(SESSION),
                "clear": Out(1, init=1),
                "running": Out(1, init=1),
                "tick": Out(1),
                "released": Out(range(slots)),
                "stored": In(32),
                "dropped": In(32),
                "adc_sample": In(1),
                "adc_gap": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        access = self.access
        pace, phase = Signal(PACE_BITS, init=self.first_pace), Signal(PACE_BITS, name="phase")
        m.d.sync += Cat(phase, self.tick).eq(phase + pace)

        clocks, samples, samples_then, gaps = (
            Signal(32, name=name) for name in ("clocks", "samples", "samples_then", "gaps")
        )
        m.d.sync += [clocks.eq(clocks + 1), samples.eq(samples + self.adc_sample)]
        m.d.sync += gaps.eq(gaps + (self.adc_gap & self.running))

        clearing = Signal(CLEAR_CLOCKS, init=2**CLEAR_CLOCKS - 1)
        m.d.sync += [clearing.eq(clearing >> 1), self.clear.eq(clearing[0])]
        stored = {
            BoardRegister.SESSION: self.session,
            BoardRegister.PACE: pace,
            BoardRegister.RUNNING: self.running,
            BoardRegister.RELEASED: self.released,
        }
        values = self.constants | stored
        values |= {
            BoardRegister.CLOCKS: clocks,
            BoardRegister.ADC_SAMPLES: samples_then,
            BoardRegister.STORED: self.stored,
            BoardRegister.DROPPED: self.dropped,
            BoardRegister.ADC_GAPS: gaps,
        }
        with m.If(access.start), m.Switch(access.address[: max(BoardRegister).bit_length()]):
            for register, value in values.items():
                with m.Case(int(register)):
                    m.d.sync += access.answer.eq(value)
                    if register is BoardRegister.CLOCKS:
                        m.d.sync += samples_then.eq(samples)
                    with m.If(access.writing):
                        if register in stored:
                            m.d.sync += stored[register].eq(access.word)
                        if register is BoardRegister.SESSION:
                            m.d.sync += [self.running.eq(0), self.released.eq(0), gaps.eq(0)]
                            m.d.sync += clearing.eq(clearing.init)
        m.d.comb += access.done.eq(delay_strobe(m, access.start))
        return m
