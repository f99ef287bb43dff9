"""Where records wait for the serial port, which is far slower than the core."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tridoa.firmware.boards.server import ACCESS
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, ram, stage, write
from tridoa.firmware.links import flow
from tridoa.firmware.records import FIELDS, STATUS

BEATS = list(FIELDS)
BANK_WORDS = 2048  # the deepest that needs no multiplexer between a block RAM and its register
WAYS = 4  # of each multiplexer after that


class Buffer(Block):
    """Keeps records until the host has `released` them, so that it can read them again.

    An integration's records are all `stored` or all `dropped`: a part would pass for the whole.
    One of the `slots` is always free, for the record that is arriving.

    beats            in   32          a flow of the core's output
    clear            in   1           forgets all records
    released         in   log2 slots  counts the records that the host has done with
    stored, dropped  out  32 each     count records
    access           in   32          the host's reads
    """

    def __init__(self, slots: int) -> None:
        self.slots = slots
        super().__init__(
            {
                "beats": In(flow(32)),
                "clear": In(1),
                "released": In(range(slots)),
                "stored": Out(32),
                "dropped": Out(32),
                "access": In(ACCESS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beats = self.beats
        beat = Signal(range(len(BEATS)))
        slot = Signal.like(self.released)
        count = Signal(16, init=1)  # of this integration's records, with the one arriving
        # Where the next word goes, and where this record and this integration began.
        place, own, first = (
            Signal(range(self.slots * len(BEATS)), name=name) for name in ("place", "own", "first")
        )
        following = Mux(stage(m, slot.all(), name="wraps"), 0, place + 1)
        last = Signal()
        overflowed = Signal()
        full = stage(m, (slot + 1)[: len(slot)] == self.released)
        with m.If(beats.valid):
            m.d.sync += [beat.eq(beat + 1), place.eq(place + 1)]
            with m.If(beat == BEATS.index("status")):
                m.d.sync += last.eq(beats.payload[STATUS["last"].lowest])
            with m.If(beat == len(BEATS) - 1):
                m.d.sync += [beat.eq(0), count.eq(Mux(last, 1, count + 1)), overflowed.eq(0)]
                with m.If(~(full | overflowed)):
                    m.d.sync += [slot.eq(slot + 1), place.eq(following), own.eq(following)]
                    with m.If(last):
                        m.d.sync += [self.stored.eq(self.stored + count), first.eq(following)]
                with m.Elif(last):
                    m.d.sync += [slot.eq(self.stored), self.dropped.eq(self.dropped + count)]
                    m.d.sync += [place.eq(first), own.eq(first)]
                with m.Else():
                    m.d.sync += [overflowed.eq(1), place.eq(own)]
        with m.If(self.clear):
            counters = (beat, slot, place, own, first, count, overflowed, self.stored, self.dropped)
            m.d.sync += [counter.eq(counter.init) for counter in counters]
        self._banks(m, place)
        return m

    def _banks(self, m: Module, place: Any) -> None:
        access, inner = self.access, (BANK_WORDS - 1).bit_length()
        word = stage(m, self.beats.payload)
        within = stage(m, place[:inner])
        wanted = stage(m, access.address[: len(place)])
        # The address holds still, so only `start` is delayed to meet the answer.
        line = Pipeline(m, strobes=[access.start])
        words = []
        for number in range(-(-self.slots * len(BEATS) // BANK_WORDS)):
            bank = ram(m, f"bank_{number}", 32, BANK_WORDS)
            chosen = stage(m, self.beats.valid & (place[inner:] == number))
            write(m, bank, within, word, chosen)
            words.append(line.read(bank, wanted[:inner], f"bank_{number}_word"))
        choice, bits = wanted[inner:], (WAYS - 1).bit_length()
        while len(words) > 1:
            groups = [Cat(words[first : first + WAYS]) for first in range(0, len(words), WAYS)]
            words = [
                line.stage(group.word_select(choice[:bits], 32), 32, "way") for group in groups
            ]
            choice = choice[bits:]
        m.d.comb += access.answer.eq(words[0])
        m.d.sync += access.done.eq(line.at(access.start, line.age(words[0])))
