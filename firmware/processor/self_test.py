"""A job with a known answer, which goes through the microcode, the constants and the network."""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from tridoa.estimator.program import Program
from tridoa.firmware import links
from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.memories import LoadPort
from tridoa.firmware.hdl.staging import Block, delay_strobe
from tridoa.firmware.processor.interpreter import Interpreter, exchange
from tridoa.network.integer import Network

WORD_BITS = 6  # that number a word of a job or of a band


def operand(number: Any) -> Any:
    """The test's word of this number, in its job and its band: a float from 1/128 to 2."""
    return 0x3C000000 | (~number & 7) << 23 | number << 17 | number << 9 | number


def known_answer(program: Program, network: Network) -> int:
    """The sum of the words that the test sends to the network and to its record."""
    words = operand(np.arange(2**WORD_BITS, dtype=np.uint32)).view(np.float32)[np.newaxis]
    sent = []

    def ask(features: Any) -> Any:
        sent.append(features.copy())
        return exchange(network, network.predict, features)

    sent.append(Interpreter(program)(words, words, ask))
    return int(np.hstack(sent).view(np.uint32).sum(dtype=np.uint32))


class SelfTest(Block):
    """Asks for a turn in the processor, and raises an alarm unless it gives the known answer.

    A test that is requested goes before any job. Besides those, each integration is followed by one
    if the processor has a period to spare.

    control  in   3   the request, and the outcome
    coming   in   1   an integration is being read
    idle     in   1   no job is waiting or coming
    wanted   out  1   the next source to start is to be the test
    taken    in   1   it starts
    words    in   flow of 32  its features and fields
    done     in   1   with the last of those
    """

    def __init__(self, answer: int) -> None:
        self.answer = answer
        super().__init__(
            {
                "control": In(links.SELF_TEST_LINK),
                **dict.fromkeys(("coming", "idle", "taken", "done"), In(1)),
                "wanted": Out(1),
                "words": In(links.flow(32)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        control = self.control
        # It follows the network's weights, so it is loaded with them.
        answer = Signal(32, init=self.answer, name="known_answer", reset_less=True)
        load = LoadPort(m, "known_answer", len(answer), [self.answer])
        load.give(answer)
        with m.If(load.write):
            m.d.sync += answer.eq(load.word)

        owed = Signal()
        due = Signal()
        running = Signal()
        total = Signal(len(answer))
        ended = delay_strobe(m, self.done, 2)
        agrees = delay_strobe(m, total == answer)
        with m.If(self.words.valid):
            m.d.sync += total.eq(total + self.words.payload)
        with m.If(ended):
            m.d.sync += [running.eq(0), total.eq(0), control.passed.eq(agrees)]
        with m.If(self.taken):
            m.d.sync += [running.eq(1), owed.eq(0), due.eq(0)]
        with m.If(control.request):
            m.d.sync += owed.eq(1)
        with m.If(self.coming):
            m.d.sync += due.eq(1)
        m.d.sync += self.wanted.eq(~running & (owed | due & self.idle))
        m.d.comb += control.busy.eq(owed | running)
        alarm(m, "answer", ended & ~agrees)
        return m
