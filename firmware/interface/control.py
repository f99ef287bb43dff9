"""The registers: what each write may do, and what each read gives."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware import records, registers
from tridoa.firmware.formats import log2
from tridoa.firmware.hdl.checks import parity, watch
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, delay_strobe, stage
from tridoa.firmware.interface.bus import access_link
from tridoa.firmware.interface.commit import settings_link
from tridoa.firmware.interface.health import HEALTH_LINK
from tridoa.firmware.interface.loader import LOADER_LINK, Loader
from tridoa.firmware.interface.packetiser import PACKET_LINK
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.interface.tables import window_link
from tridoa.firmware.interface.timestamper import SYNC_LINK
from tridoa.firmware.registers import OFFSETS, REFUSAL, REGISTERS, Align, Cause, Event

# A strobe for each thing that is counted, bar sync pulses.
TALLY_LINK = wiring.Signature(
    {name: Out(1) for name in ("frames", "clipped_frames", "dropped_records", "overruns")}
)
EXPONENT, BIAS = slice(23, 31), 127  # of a float
POLE = ("pole_x", "pole_y", "pole_z")


class BinCost(NamedTuple):
    """The clocks that an integration takes with every bin."""

    each: int
    besides: int


class Control(Block):
    """Holds the registers, judges each write, and raises the interrupt.

    A write that is not legal, or could harm a record, changes nothing and is noted in `refusal`.

    access                           in   32       one read or write
    settings                         out  layout   the staged settings, and the commit
    bins, calibration, memories      out  32 each  the bus's windows
    loader, health, packets, pulses  out  links    the registers of those blocks
    tallies                          in   4        a strobe for each counter
    irq                              out  1        an enabled event has not been cleared
    """

    def __init__(self, first: Settings, *, identifiers: dict[str, int], cost: BinCost) -> None:
        self.sizes, self.first, self.cost = first.config.core, first, cost
        self.constants = {
            **identifiers,
            "calibration_layout": registers.CALIBRATION_LAYOUT,
            "frame_length": self.sizes.frame_length,
            "calibration_bands": self.sizes.calibration_bands,
            "version": records.VERSION,
            "decimation": first.decimation,
            "max_sources": self.sizes.max_sources,
        }
        address_bits = first.address_map.address_bits
        super().__init__(
            {
                "access": In(access_link(address_bits)),
                "settings": Out(settings_link(first)),
                "bins": Out(window_link(address_bits)),
                "calibration": Out(window_link(address_bits)),
                "memories": Out(window_link(address_bits)),
                "loader": Out(LOADER_LINK),
                "health": Out(HEALTH_LINK),
                "packets": Out(PACKET_LINK),
                "pulses": Out(SYNC_LINK),
                "tallies": In(TALLY_LINK),
                "irq": Out(1),
            }
        )

    @property
    def windows(self) -> tuple[Any, ...]:
        return self.bins, self.calibration, self.memories

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        access = self.access
        # An access holds still, so only `start` is delayed to meet what is worked out from it.
        line = Pipeline(m, strobes=[access.start])
        at = {
            name: ~line.stage(access.address[2:] != offset // 4, name=f"not_{name}")
            for name, offset in OFFSETS.items()
        }
        odd = parity(m, "word", access.word)
        for window in self.windows:
            m.d.comb += [window.address.eq(access.address), window.word.eq(access.word)]
            m.d.comb += window.parity.eq(odd)
            line.enter(Cat(window.inside, window.page), 1)

        unsealed = Signal(reset_less=True)  # which outlives a reset, as the tables do
        cause = self._judge(m, line, at, unsealed)
        answering = line.at(access.start, max(line.age(cause), Loader.read_clocks))
        judged = answering & access.writing
        accepted = delay_strobe(m, judged & (cause == 0))
        refused = delay_strobe(m, judged & (cause != 0))
        written = {name: accepted & chosen for name, chosen in at.items()}
        m.d.comb += [window.write.eq(accepted & window.inside) for window in self.windows]
        with m.If(self.calibration.write | written["calibration_layout"]):
            m.d.sync += unsealed.eq(self.calibration.write)

        values = self.constants | self._settings(m, written) | self._controls(m, written)
        values |= self._protection(m, written)
        steady = Cat(self.settings.staged, values["align"])
        watch(m, "staged", steady, unless=accepted | self.pulses.aligned)
        judged_cause = stage(m, cause)  # as `cause` itself may change when a commit finishes
        values |= self._events(m, written, values["irq_enable"], refused, judged_cause)
        values["every_bin_average"] = self._every_bin_average(m)
        known = self._answer(m, line, at, values)
        m.d.sync += access.done.eq(answering)
        m.d.comb += access.error.eq(values["strict"] & Mux(access.writing, refused, ~known))
        return m

    def _judge(self, m: Module, line: Pipeline, at: dict[str, Any], unsealed: Any) -> Any:
        """The Cause for which a write is refused, or 0."""
        access, settings, word = self.access, self.settings, self.access.word
        sizes = self.sizes.frame_length, self.first.decimation
        legal = {
            name: values
            for kind in ("setting", "control", "command")
            for name, values in registers.legal_values(*sizes, kind).items()
        }
        unfit = []
        for register in (r for r in REGISTERS if r.name in legal):
            name, tests = register.name, _misfits(word, legal[register.name], register.legal)
            staged_tests = (line.stage(test, name=f"{name}_{how}") for how, test in tests.items())
            unfit.append(line.stage(at[name] & Cat(staged_tests).any(), name=f"unfit_{name}"))
        bin_bits = 1 + log2(self.sizes.calibration_bands)
        unfit += [
            self.bins.inside & line.stage(word[bin_bits:].any(), name="unfit_bin"),
            self.calibration.inside & line.stage(word[EXPONENT].all(), name="not_finite"),
        ]
        tables = self.bins, self.calibration
        in_table = self.bins.inside | self.calibration.inside
        writable = Cat(*map(at.get, legal), in_table, self.memories.inside)
        turning = settings.staged.page != settings.active.page
        requesting = at["commit"] & word[0]
        staged = [at[name] for name, _ in settings.staged.shape()]
        inverted = line.stage((settings.staged.high_bin - settings.staged.low_bin)[-1])
        no_pole = line.stage(Cat(_negligible(settings.staged[name]) for name in POLE).all())
        faults = {
            Cause.PARTIAL: ~access.whole,
            Cause.ADDRESS: ~writable.any() | access.address[:2].any(),
            Cause.PENDING: settings.pending & Cat(*staged, in_table, requesting).any(),
            Cause.PAGE: Cat(t.inside & (t.page == settings.active.page) for t in tables).any(),
            Cause.VALUE: Cat(unfit).any(),
            Cause.BAND: requesting & inverted,
            Cause.POLE: requesting & no_pole,
            Cause.LAYOUT: requesting & turning & unsealed,
            Cause.RUNNING: self.memories.inside & ~self.loader.halt,
        }
        first = C(0, REFUSAL["cause"].width)
        for cause, fault in reversed(faults.items()):
            first = Mux(line.stage(fault, name=f"fault_{cause.name.lower()}"), int(cause), first)
        return line.stage(first, name="cause")

    def _settings(self, m: Module, written: dict[str, Any]) -> dict[str, Any]:
        """The staged settings, and the commit."""
        settings, word = self.settings, self.access.word
        held = Signal.like(settings.staged, name="staged")
        for register in REGISTERS:
            if register.kind == "setting":
                with m.If(written[register.name]):
                    m.d.sync += held[register.name].eq(word)
            if register.legal == "float":
                with m.If(written[register.name] & _negligible(word)):
                    m.d.sync += held[register.name].eq(0)
        m.d.comb += settings.staged.eq(held)
        for name in registers.KEPT:  # until one is written, it is as it was before the reset
            chosen = Signal(name=f"{name}_chosen")
            with m.If(written[name]):
                m.d.sync += chosen.eq(1)
            m.d.comb += settings.staged[name].eq(Mux(chosen, held[name], settings.active[name]))
        m.d.sync += [
            settings.request.eq(written["commit"] & word[0]),
            settings.cancel.eq(written["commit"] & ~word[0]),
        ]
        values = {name: settings.staged[name] for name, _ in held.shape()}
        return values | {
            "commit": settings.pending,
            "active_page": settings.active.page,
            "epoch": settings.epoch,
            "cancelled": settings.cancelled,
        }

    def _controls(self, m: Module, written: dict[str, Any]) -> dict[str, Any]:
        """The registers that act at once."""
        held = {
            r.name: Signal(range(r.legal.stop), init=r.first, name=r.name)
            for r in REGISTERS
            if r.kind == "control" and isinstance(r.legal, range)
        }
        with m.If(self.pulses.aligned & (held["align"] == Align.ONCE)):  # unless written since
            m.d.sync += held["align"].eq(Align.FREE)
        for name, register in held.items():
            with m.If(written[name]):
                m.d.sync += register.eq(self.access.word)
        m.d.comb += [
            self.packets.records.eq(held["packet_records"]),
            self.packets.timeout.eq(held["packet_timeout"]),
            self.packets.at_last.eq(held["packet_at_last"]),
            self.packets.paused.eq(~held["output_enable"]),
            self.packets.flush.eq(held["output_flush"]),
            self.loader.halt.eq(held["halt"]),
            self.loader.page.eq(held["memory_page"]),
            self.pulses.align.eq(held["align"]),
            self.pulses.align_time.eq(Cat(held["align_time_low"], held["align_time_high"])),
        ]
        return held

    def _protection(self, m: Module, written: dict[str, Any]) -> dict[str, Any]:
        """The self-test, the faults and the memories' checksum."""
        health, word = self.health, self.access.word
        checksum = Signal(32, name="memory_checksum", reset_less=True)
        with m.If(written["memory_checksum"]):
            m.d.sync += checksum.eq(word)
        m.d.comb += self.loader.checksum.eq(checksum)
        m.d.comb += health.test.eq(written["self_test"] & word[0])
        return {
            "memory_checksum": checksum,
            "self_test": health.testing,
            "faults": health.faults,
            "ready": health.ready,
        }

    def _events(
        self, m: Module, written: dict[str, Any], enabled: Any, refused: Any, cause: Any
    ) -> dict[str, Any]:
        """Counters, events and the first refusal."""
        tallies, access = self.tallies, self.access
        strobes = {name: getattr(tallies, name) for name in TALLY_LINK.members}
        values = {}
        for name, strobe in (strobes | {"syncs": self.pulses.stamped}).items():
            values[name] = count = Signal(32, name=name)
            with m.If(delay_strobe(m, strobe, name=f"count_{name}")):
                m.d.sync += count.eq(count + 1)

        faulty = delay_strobe(m, self.health.faults.any())
        happening = {
            Event.PACKET: self.packets.sent,
            Event.COMMITTED: self.settings.committed,
            Event.REFUSED: refused,
            Event.DROPPED: tallies.dropped_records,
            Event.OVERRUN: tallies.overruns,
            Event.SYNC: self.pulses.stamped,
            Event.FAULT: faulty & ~delay_strobe(m, faulty, name="was_faulty"),
        }
        events = Signal(len(Event))
        cleared = Mux(written["events"], access.word[: len(Event)], 0)
        m.d.sync += events.eq(events & ~cleared | Cat(happening[event] for event in Event))
        m.d.sync += self.irq.eq((events & enabled).any())

        address = Signal.like(access.address, name="refused_address")
        noted = Signal.like(cause, name="refused_cause", reset_less=False)
        with m.If(written["refusal"]):
            m.d.sync += [address.eq(0), noted.eq(0)]
        with m.Elif(refused & (noted == 0)):
            m.d.sync += [address.eq(access.address), noted.eq(cause)]
        return values | {
            "events": events,
            "refusal": address | noted << REFUSAL["cause"].lowest,
            "sync_time_low": self.pulses.time[:32],
            "sync_time_high": self.pulses.time[32:],
        }

    def _every_bin_average(self, m: Module) -> Any:
        """By shifts and sums, which settle before a read can follow a write."""
        staged, line = self.settings.staged, Pipeline(m)
        frame_clocks = self.first.config.frame_samples
        span = line.stage(staged.high_bin - staged.low_bin, len(staged.high_bin))
        each, besides = self.cost
        rest = each + besides + frame_clocks - 1  # with the band's last bin, and rounding up
        width = ((each << len(span)) + rest).bit_length()
        terms = [(span << bit, sign) for bit, sign in reversed(_signed_digits(each))]
        terms.append((C(rest), 1))
        while len(terms) > 1:  # each is a size and a sign, of which the first is 1
            pairs, odd = zip(terms[::2], terms[1::2], strict=False), terms[len(terms) & ~1 :]
            terms = [
                (line.stage(a + b if sign == other else a - b, width, "clocks"), sign)
                for (a, sign), (b, other) in pairs
            ] + odd
        return terms[0][0] >> log2(frame_clocks)

    def _answer(self, m: Module, line: Pipeline, at: dict[str, Any], values: dict[str, Any]) -> Any:
        """Drive the answer to a read, and return whether anything is at its address."""
        # A register's reset input gates a word for nothing, and leaves the LUTs only an OR.
        words = [
            line.stage(Mux(at[name], values[name], 0), name=f"read_{name}") for name in OFFSETS
        ]
        half = len(words) // 2
        parts = [line.stage(reduce(or_, part), 32, "part") for part in (words[:half], words[half:])]
        parts += [
            stage(m, Mux(window.inside, window.answer, 0), name="entry")
            for window in (self.bins, self.calibration)
        ]
        parts.append(Mux(self.memories.inside & self.loader.halt, self.memories.answer, 0))
        m.d.comb += self.access.answer.eq(stage(m, reduce(or_, parts), name="answer"))
        return line.stage(Cat(*at.values(), *(w.inside for w in self.windows)).any(), name="known")


def _misfits(word: Any, legal: range, rule: range | str) -> dict[str, Any]:
    """The ways in which a word can be illegal for a register, each a few gates deep."""
    bits = legal[-1].bit_length()
    tests = {"too_wide": word[bits:].any()}
    if legal[0] > 0:
        tests["too_low"] = word[:bits] < legal[0]
    if legal[-1] < 2**bits - 1:
        tests["too_high"] = word[:bits] > legal[-1]
    if rule in ("float", "positive"):
        tests["too_high"] = word[EXPONENT] >= BIAS + registers.LARGEST_EXPONENT
    if rule == "positive":
        tests["too_low"] = _negligible(word)
    return tests


def _negligible(word: Any) -> Any:
    return word[EXPONENT] < BIAS + registers.SMALLEST_EXPONENT


def _signed_digits(number: int) -> list[tuple[int, int]]:
    """The fewest (bit, sign) whose signed powers of two add up to `number`."""
    digits, bit = [], 0
    while number:
        if number % 2:
            digits.append((bit, 2 - number % 4))
            number -= digits[-1][1]
        number, bit = number >> 1, bit + 1
    return digits
