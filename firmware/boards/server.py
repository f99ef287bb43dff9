"""Carries out the host's requests, a word at a time."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.boards.packets import ARRIVING, LEAVING
from tridoa.firmware.boards.protocol import (
    ADDRESS_BITS,
    MOST_WRITTEN,
    REQUEST,
    SESSION,
    AddressSpace,
)
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, ram, read, stage, write

HEAD_WORDS = REQUEST.size // 32
# One read or write. All that is sent holds from `start` until the answer is `done`.
ACCESS = wiring.Signature(
    {
        "start": Out(1),
        "writing": Out(1),
        "address": Out(ADDRESS_BITS),
        "word": Out(32),
        "done": In(1),
        "answer": In(32),
    }
)


class Server(Block):
    """Answers each request. Nothing is written until the whole request has proved sound.

    request  in   32      the words of the host's packet
    reply    out  32      those of the answer
    session  in   16      which each reply names
    spaces   out  4 x 32  an access link for each Space
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "request": In(ARRIVING),
                "reply": Out(LEAVING),
                "session": In(SESSION),
                "spaces": Out(ACCESS).array(len(AddressSpace)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, reply = self.request, self.reply
        head, index = Signal(REQUEST, name="head"), Signal(range(MOST_WRITTEN), name="index")
        word, fitting = self._receive(m, head, index)
        start, fetching = Signal(name="start"), Signal(name="fetching")
        fetched = delay_strobe(m, fetching, READ_CLOCKS)
        done, answer = self._access(m, head, start | fetched, word)
        remaining = stage(m, head.count.any())

        with m.FSM(name="server") as fsm:
            with m.State("listen"):
                with m.If(request.ended):
                    m.d.sync += [reply.payload.spoilt.eq(~(request.sound & fitting)), index.eq(0)]
                    m.next = "choose"
            with m.State("choose"):
                with m.If(head.writing & remaining & ~reply.payload.spoilt):
                    m.d.comb += fetching.eq(1)
                    m.next = "access"
                with m.Else():
                    m.d.sync += reply.payload.word.eq(Cat(head.tag, self.session))
                    m.next = "send"
            with m.State("access"):
                with m.If(done):
                    m.d.sync += [head.count.eq(head.count - 1), head.address.eq(head.address + 1)]
                    m.d.sync += [index.eq(index + 1), reply.payload.word.eq(answer)]
                    m.next = "count"
            with m.State("count"):
                m.next = "send"
                with m.If(head.writing):
                    m.next = "choose"
            with m.State("send"):
                m.d.comb += reply.valid.eq(1)
                with m.If(reply.ready):
                    m.d.comb += start.eq(~reply.payload.last)
                    m.next = "access"
                    with m.If(reply.payload.last):
                        m.next = "listen"
        m.d.comb += [
            reply.payload.last.eq(reply.payload.spoilt | ~remaining),
            request.busy.eq(~fsm.ongoing("listen")),
        ]
        return m

    def _receive(self, m: Module, head: Any, index: Any) -> tuple[Any, Any]:
        """The word at `index` among those to be written, and whether as many came as were named."""
        words = self.request.words
        arrived = Signal(len(head.count), init=2 ** len(head.count) - HEAD_WORDS)
        heading = Signal(HEAD_WORDS, init=2**HEAD_WORDS - 1)
        body = ram(m, "body", 32, MOST_WRITTEN + 1)
        write(m, body, arrived, words.payload, words.valid)
        with m.If(words.valid):
            m.d.sync += [arrived.eq(arrived + 1), heading.eq(heading >> 1)]
            with m.If(heading[0]):
                m.d.sync += head.eq(Cat(head.as_value()[32:], words.payload))
        with m.If(self.request.ended):
            m.d.sync += [arrived.eq(arrived.init), heading.eq(heading.init)]
        expected = stage(m, Mux(head.writing, head.count, 0) + 1)
        fitting = stage(m, (arrived == expected) & (expected <= MOST_WRITTEN + 1))
        return read(m, body, index, "word"), fitting

    def _access(self, m: Module, head: Any, start: Any, word: Any) -> tuple[Any, Any]:
        """Reach the space that the request names. Returns its `done` and `answer`."""
        answer = Signal(32)
        for space, access in zip(AddressSpace, self.spaces, strict=True):
            m.d.sync += access.start.eq(start & (head.space == space))
            m.d.comb += [
                access.writing.eq(head.writing),
                access.address.eq(head.address),
                access.word.eq(word),
            ]
            with m.If(access.done):
                m.d.sync += answer.eq(access.answer)
        return delay_strobe(
            m, Cat(access.done for access in self.spaces).any(), name="done"
        ), answer
