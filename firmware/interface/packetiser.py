"""Puts records together and sends them on AXI4-Stream, in packets. records.pack is its model."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware import links
from tridoa.firmware.hdl.checks import alarm, check_parity, watch
from tridoa.firmware.hdl.memories import CheckedRam
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, delay_strobe, lookup, stage, write
from tridoa.firmware.interface import axi
from tridoa.firmware.interface.small_ram import small_ram
from tridoa.firmware.interface.timestamper import STAMP
from tridoa.firmware.links import SLOTS
from tridoa.firmware.records import (
    FIELDS,
    FLAGS,
    MEASURES,
    STATUS,
    VERDICTS,
    VERSION,
    Fault,
)
from tridoa.results.rows import RESULTS, TWO_SIDED

BEATS = list(FIELDS)
STORED = ["status" if name == "flags" else name for name in RESULTS]  # each result's beat
QUEUE_WORDS = 16
COUNT = range(2 * SLOTS)
PACKET_LINK = wiring.Signature(
    {
        "records": Out(16),
        "timeout": Out(32),
        **dict.fromkeys(("at_last", "paused", "flush"), Out(1)),
        "sent": In(1),
    }
)


def context_layout(tuning_bits: int) -> Any:
    """What all the sources of one integration have in common."""
    return data.StructLayout(
        {
            "frame": 32,
            "average": links.AVERAGE,
            "faults": links.FAULT_BITS,
            "every_bin": 1,
            "epoch": 1,
            "stamp": STAMP,
            "tuning": tuning_bits,
        }
    )


class Packetiser(Block):
    """Joins each source's results to its tag and context, and sends the record.

    It is a ring of slots. A tag reserves one before the source is worked on, so no record is
    cut short.

    tags              in   3             each reserves a slot, unless all are taken
    common            in   144 + tuning  the context of that tag's integration
    stamp_parity      in   1             of the time in that
    results           in   32            each slot's fields, from the processor
    faults            in   11            the core's; any of them clears `valid`
    stopped           in   1             the data path is in reset
    packets           in   52            where packets end, and whether to pause or flush
    issued, finished  out  6 each        count the slots that have been reserved, and filled
    m_axis            out  32            AXI4-Stream
    """

    latency_clocks = 7

    def __init__(self, tuning_bits: int = 0) -> None:
        super().__init__(
            {
                "tags": In(links.TAG_LINK),
                "common": In(context_layout(tuning_bits)),
                "stamp_parity": In(1),
                "results": In(links.RESULT_LINK),
                "faults": In(len(Fault)),
                "stopped": In(1),
                "packets": In(PACKET_LINK),
                "issued": Out(COUNT),
                "finished": Out(COUNT),
                "m_axis": Out(axi.RECORD_STREAM),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        tags = self.tags
        beat = Signal(range(len(BEATS)))
        sent = Signal(COUNT)
        kept = data.StructLayout({"context": self.common.shape(), "tag": links.TAG, "parity": 1})
        contexts = small_ram(m, "contexts", kept.size, SLOTS)
        others = (self.common[name] for name, _ in self.common.shape() if name != "stamp")
        odd = Cat(*others, tags.payload, self.stamp_parity).xor()
        write(m, contexts, self.issued, Cat(self.common, tags.payload, odd), tags.valid)
        m.d.sync += tags.full.eq((self.issued ^ sent) == SLOTS)
        fields = CheckedRam(m, "fields", 32, SLOTS << len(self.results.field))
        first, filled, astray = self._fill(m, fields)
        faults = self._faults(m, beat, sent == first)

        line = Pipeline(m, beat, sent)
        fetching = line.enter(Signal(name="fetching"), strobe=True)
        closing = Signal()
        closed = Signal()  # whether the last record to be fetched ends its packet
        ending = line.enter(Signal(name="ending"))  # the beat is a record's last
        midway = Signal()  # it is not a record's first
        field = line.enter(Signal.like(self.results.field, name="field"))  # that the beat needs
        following = [STORED.index(name) if name in STORED else 0 for name in BEATS[1:]]
        with m.If(fetching):
            m.d.sync += field.eq(lookup(following, len(field), beat))
            m.d.sync += [beat.eq(Mux(ending, 0, beat + 1)), sent.eq(sent + ending)]
            m.d.sync += [ending.eq(beat == len(BEATS) - 2), midway.eq(~ending)]
            with m.If(ending):
                m.d.sync += closed.eq(closing)
        alone = stage(m, (sent + 1)[: len(sent)] == self.finished)  # settles before the last beat
        pending = delay_strobe(m, filled | Mux(fetching & ending, ~alone, sent != self.finished))
        port = contexts.read_port()
        m.d.comb += port.addr.eq(sent)
        slot = kept(line.enter(port.data, 1))
        stored = beat.matches(*map(BEATS.index, STORED))
        computed = line.fetch(fields, Cat(field, sent), "computed", fetching & stored)
        # A register's reset input gates a word for nothing, and leaves the LUTs only an OR.
        given = {
            name: line.stage(Mux(beat == BEATS.index(name), value, 0), name=f"given_{name}")
            for name, value in self._known(slot, faults).items()
        }
        is_status = line.stage(beat == BEATS.index("status"))
        is_measure = line.stage(beat.matches(*map(BEATS.index, MEASURES)))
        verdicts = Mux(is_status, _verdicts(computed, given["status"]), 0)
        whole = line.stage(reduce(or_, given.values(), Mux(is_measure, computed, verdicts)))
        arriving, is_last = (line.at(each, line.age(whole)) for each in (fetching, ending))
        total = Signal(32)
        with m.If(arriving):
            m.d.sync += total.eq(Mux(is_last, 0, total + whole))

        # These faults show only once a record's status has gone, so they spoil its checksum.
        damaged = check_parity(m, "context", slot, line.at(fetching, line.age(slot)))
        spoilt = Signal()
        late = self.faults.any() & ~faults.any() & midway
        # One that finds no record to spoil must not wait for the first after a stop.
        under_way = Cat(pending, *(line.at(fetching, 1 + n) for n in range(line.age(whole))))
        over = arriving & is_last | self.stopped & ~under_way.any()
        m.d.sync += spoilt.eq(spoilt & ~over | damaged | fields.alarm | astray | late)
        alarm(m, "beat", (ending != (beat == len(BEATS) - 1)) | (midway != beat.any()))
        watch(m, "sent", sent, step=fetching & ending)

        word = Mux(is_last, ~total ^ spoilt, whole)[:32]
        room = self._send(m, word, arriving, fetching, closed)
        may_end = self._packets(m, closing, alone, slot, fetching, ending)
        may_begin = stage(m, ~self.packets.paused | self.packets.flush)
        allowed = room & (~ending | may_end) & (midway | may_begin)
        m.d.comb += fetching.eq(pending & allowed)
        return m

    def _fill(self, m: Module, fields: CheckedRam) -> tuple[Any, Any, Any]:
        """Count slots, and store the results. A stop gives up the slots that are not yet filled.

        Returns the slot of the first job since a stop, a strobe as `finished` steps, and the alarm
        for a job done out of turn.
        """
        results, first = self.results, Signal(COUNT, name="first_slot")
        slot = stage(m, results.slot + first, results.slot.shape())
        field = stage(m, results.field)
        fields.write(Cat(field, slot), stage(m, results.data), delay_strobe(m, results.write))
        # Two registers must agree, or one flip could send a slot's old results.
        done = delay_strobe(m, results.done & ~self.stopped) & ~stage(m, ~results.done, name="busy")
        awaited = self.issued != self.finished
        m.d.sync += self.issued.eq(self.issued + self.tags.valid)
        with m.If(self.stopped):
            m.d.sync += [self.issued.eq(self.finished), first.eq(self.finished)]
        with m.Elif(done & awaited):
            m.d.sync += self.finished.eq(self.finished + 1)
        watch(m, "issued", self.issued, step=self.tags.valid, unless=self.stopped)
        watch(m, "finished", self.finished, step=done & awaited, unless=self.stopped)
        astray = alarm(m, "turn", done & ~(awaited & (slot == self.finished[:-1])))
        return first, done & awaited & ~self.stopped, astray

    def _faults(self, m: Module, beat: Any, renewed: Any) -> Any:
        """Those of the record in hand. A stop clears the core's, but not for older records."""
        shown, noted = (Signal.like(self.faults, name=name) for name in ("shown", "noted"))
        older = Signal()
        m.d.sync += older.eq(self.stopped | older & ~renewed)
        m.d.sync += shown.eq(self.faults | Mux(older | self.stopped, shown, 0))
        with m.If(beat == 0):
            m.d.sync += noted.eq(shown)
        return noted

    def _send(self, m: Module, word: Any, arriving: Any, fetching: Any, closed: Any) -> Any:
        """A short queue, so that `tready` need stop nothing else. Returns whether it has room.

        It is never much more than half full, and so holds the end of one record at most.
        """
        out = self.m_axis
        queue = small_ram(m, "queue", len(word), QUEUE_WORDS)
        asked = Signal(range(QUEUE_WORDS))
        queued = Signal(range(QUEUE_WORDS))
        taken = Signal(range(QUEUE_WORDS))
        part_taken = Signal(range(len(BEATS)))  # in its record, of the next word to be taken
        write(m, queue, queued, word, arriving)
        m.d.sync += [asked.eq(asked + fetching), queued.eq(queued + arriving)]
        head = queue.read_port()
        m.d.comb += [
            head.addr.eq(taken),
            head.en.eq(~out.tvalid | out.tready),
            out.tdata.eq(head.data),
            out.tkeep.eq(~0),
        ]
        dropped = Signal()  # a flush ends only between records
        dropping = self.packets.flush | dropped & part_taken.any()
        m.d.sync += dropped.eq(dropping)
        with m.If(head.en):
            m.d.sync += [out.tvalid.eq(taken != queued), taken.eq(taken + (taken != queued))]
            m.d.sync += out.tlast.eq((part_taken == len(BEATS) - 1) & closed)
            with m.If(taken != queued):
                m.d.sync += part_taken.eq(Mux(part_taken == len(BEATS) - 1, 0, part_taken + 1))
        with m.If(dropping):
            m.d.sync += out.tvalid.eq(0)
        m.d.sync += self.packets.sent.eq(out.tvalid & out.tready & out.tlast)
        return ~delay_strobe(m, (asked - taken)[len(taken) - 1], name="half_full")

    def _packets(
        self, m: Module, closing: Any, alone: Any, slot: Any, fetching: Any, ending: Any
    ) -> Any:
        """Decide whether the record in hand is `closing` its packet, and when its end may go.

        A packet that times out can only end on a beat not yet sent, since not every DMA engine
        takes an empty one. So a record's last beat waits until another record is ready behind it.
        """
        packets = self.packets
        count = Signal.like(packets.records, init=1)  # with the record in hand
        age = Signal.like(packets.timeout)
        begun = Signal()
        expired = Signal()
        with m.If(fetching):
            m.d.sync += begun.eq(~(ending & closing))
            with m.If(ending):
                m.d.sync += count.eq(Mux(closing, 1, count + 1))
        with m.If(packets.flush):
            m.d.sync += [begun.eq(0), count.eq(1)]
        timed = stage(m, packets.timeout.any())
        m.d.sync += age.eq(Mux(begun, age + 1, 0))
        old = stage(m, begun & ~(age - packets.timeout)[-1])
        m.d.sync += expired.eq(begun & timed & (expired | old))

        # All of these settle in the beats before the last.
        full = stage(m, ~(count - packets.records)[-1] | packets.paused | packets.flush)
        closes = full | (packets.at_last & slot.tag.last) | (expired & alone)
        m.d.sync += closing.eq(closes)
        return stage(m, closes | ~alone | ~timed, name="may_end")

    @staticmethod
    def _known(slot: Any, faults: Any) -> dict[str, Any]:
        """The fields that do not come from the processor."""
        context, stamp = slot.context, slot.context.stamp
        parts = {
            **{name: context.faults[i] for i, name in enumerate(list(FLAGS)[: links.FAULT_BITS])},
            **{name: slot.tag[name] for name, _ in links.TAG},
            **{name: context[name] for name in ("every_bin", "epoch", "average")},
            "fault": faults.any(),
            "version": C(VERSION),
        }
        return {
            "frame": context.frame,
            "status": _status(parts),
            "time_low": stamp.time[:32],
            "time_high": stamp.time[32:],
            "since_sync": stamp.since_sync,
            "tuning": context.tuning,
            "faults": faults,
        }


def _status(parts: dict[str, Any]) -> Any:
    word = C(0, 32)
    for name, value in parts.items():
        word |= value << STATUS[name].lowest
    return word[:32]


def _verdicts(flags: Any, status: Any) -> Any:
    """The processor's flags in their places in the status, and `valid`."""
    parts = {name: flags[flag.bit_length() - 1] for name, flag in FLAGS.items() if flag & VERDICTS}
    others = (status[STATUS[name].lowest] for name in FLAGS if name not in parts)
    valid = ~Cat(*parts.values(), *others).any()
    return _status(parts | {"valid": valid, "two_sided": flags[TWO_SIDED.bit_length() - 1]})
