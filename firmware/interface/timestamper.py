"""Cuts the ADC's samples into integrations, and gives each its time."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware import links
from tridoa.firmware.hdl.checks import alarm, watch
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, delay, delay_strobe, stage, write
from tridoa.firmware.interface import axi
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.interface.small_ram import small_ram
from tridoa.firmware.records import NO_SYNC
from tridoa.firmware.registers import Align

TIME_BITS = 64
STAMP = data.StructLayout({"time": TIME_BITS, "since_sync": 32})
UNDER_WAY = 8  # more records than can lie between the input and the detection

SYNC_LINK = wiring.Signature(
    {
        "align": Out(range(len(Align))),
        "align_time": Out(TIME_BITS),
        "aligned": In(1),
        "stamped": In(1),
        "time": In(TIME_BITS),
    }
)


def commit_link(first: Settings) -> Any:
    """A commit is `requested` until `taken`, and `due` once all before it is handed over."""
    return wiring.Signature(
        {
            "requested": Out(1),
            "staged": Out(links.settings_layout(first.config)),
            "taken": In(1),
            "due": In(1),
        }
    )


class Timestamper(Block):
    """Counts samples into integrations, stamps each with its time, and aligns them to a pulse.

    A rising edge of `sync` belongs to the first sample in that clock or later. Between integrations
    it takes a commit, and may hold samples back until a pulse.

    s_axis, sync     in   48 + 2, 1    the core's ports
    samples          out  48 + 2       a flow of those that belong to an integration
    fresh            out  1            with the first since a commit, or since any were held back
    commit, pulses   in   links        the commit, and the registers of the sync pulse
    tuning, average  out  0 or 32, 11  for the tuner, and for the spectrum's next integration
    began            in   1            the spectrum has begun one
    handed, skipped  in   1 each       it has given one to the detection, or thrown one away
    stopped          in   1            the data path is in reset: the time runs on, and no more
    stamp, parity    out  96, 1        the time of the last to be handed over, and its parity
    frame            out  32           the number of its first frame
    """

    latency_clocks = 2

    def __init__(self, first: Settings) -> None:
        self.frame_samples = first.config.frame_samples
        tuning = first.register_values(page=0)["tuning"]
        super().__init__(
            {
                "s_axis": In(axi.SAMPLE_STREAM),
                "sync": In(1),
                "samples": Out(links.flow(links.SAMPLE)),
                "commit": In(commit_link(first)),
                "pulses": In(SYNC_LINK),
                "fresh": Out(1),
                "tuning": Out(links.settings_layout(first.config)["tuning"].width, init=tuning),
                "average": Out(links.AVERAGE, init=first.average),
                "began": In(1),
                "handed": In(1),
                "skipped": In(1),
                "stopped": In(1),
                "stamp": Out(STAMP),
                "parity": Out(1),
                "frame": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        source = self.s_axis
        m.d.comb += source.tready.eq(1)
        edge = self.sync & ~stage(m, self.sync, name="sync_before")
        unclaimed = Signal()
        m.d.sync += unclaimed.eq((edge | unclaimed) & ~source.tvalid)

        line = Pipeline(m, source.tdata, source.tuser, strobes=[source.tvalid])
        valid = line.strobe(source.tvalid)
        pulsed = line.enter(Signal(name="pulsed"), line.age(valid), strobe=True)
        m.d.sync += pulsed.eq((edge | unclaimed) & source.tvalid)

        between = Signal(init=1)
        align = self.pulses.align
        free = stage(m, align == Align.FREE)
        passing = valid & ~self.stopped & (~between | free | pulsed)
        opening = passing & between
        average, frames = self._count(m, passing, between)
        passed = line.strobe(passing)
        m.d.comb += [
            self.samples.valid.eq(passed),
            self.samples.payload.eq(line.at(Cat(source.tdata, source.tuser), line.age(passed))),
        ]

        broken = Signal()
        breaking = broken | self.commit.taken
        m.d.sync += [broken.eq((breaking | valid) & ~passing), self.fresh.eq(breaking)]

        once = stage(m, align == Align.ONCE)
        aligned = line.strobe(pulsed & between & once)
        m.d.comb += self.pulses.aligned.eq(aligned)
        stamp = self._clock(m, line, valid, pulsed, aligned)
        stamping = line.at(line.strobe(opening, "opened"), line.age(stamp))
        self._follow(m, stamping, Cat(stamp, frames), opening, average)
        return m

    def _count(self, m: Module, passing: Any, between: Any) -> tuple[Any, Any]:
        """Keep `between`. Returns the average at the input, and the number of its frame."""
        commit = self.commit
        average = Signal.like(self.average, name="input_average")
        m.d.comb += commit.taken.eq(commit.requested & between)
        running = delay_strobe(m, 1, name="running")  # `tuning` outlives a reset
        with m.If(commit.taken | ~running):
            m.d.sync += [average.eq(commit.staged.average), self.tuning.eq(commit.staged.tuning)]
        watch(m, "average", Cat(average, self.tuning), unless=commit.taken | ~running)

        index = Signal(range(self.frame_samples))
        frame = Signal(links.AVERAGE, init=1)
        frames = Signal.like(self.frame, name="frames")
        last_sample = Signal()
        last_frame = stage(m, frame == average)
        with m.If(passing):
            m.d.sync += [index.eq(index + 1), last_sample.eq(index == self.frame_samples - 2)]
            m.d.sync += between.eq(last_sample & last_frame)
            with m.If(last_sample):
                m.d.sync += [frame.eq(Mux(last_frame, 1, frame + 1)), frames.eq(frames + 1)]
        with m.If(self.stopped):
            m.d.sync += [
                each.eq(each.init) for each in (index, frame, frames, last_sample, between)
            ]
        watch(m, "index", stage(m, index), step=self.samples.valid, unless=self.stopped)
        alarm(m, "last_sample", last_sample != index.all())
        return average, frames

    def _clock(self, m: Module, line: Pipeline, valid: Any, pulsed: Any, aligned: Any) -> Any:
        """The stamp of each sample, whether or not it passes, and its parity."""
        low = Signal(32, init=2**32 - 1, name="time_low")
        high = Signal.like(low, name="time_high")
        since_sync = Signal(32, init=NO_SYNC)
        carry = Signal()
        age, start = line.age(aligned), self.pulses.align_time
        m.d.sync += carry.eq(0)
        with m.If(line.at(valid, age)):
            m.d.sync += Cat(low, carry).eq(Mux(aligned, start[:32], low + 1))
            with m.If(~since_sync[-1]):
                m.d.sync += since_sync.eq(since_sync + 1)
        with m.If(line.at(pulsed, age)):
            m.d.sync += since_sync.eq(0)
        line.enter(Cat(low, carry, since_sync), age + 1)

        # The high word follows a clock behind, which halves the chain of carries.
        loading = line.at(aligned, line.age(carry))
        with m.If(carry | loading):
            m.d.sync += high.eq(Mux(loading, start[32:], high + 1))
        line.enter(high, line.age(carry) + 1)

        now = line.at(STAMP(Cat(low, high, since_sync)))
        m.d.comb += self.pulses.stamped.eq(line.at(pulsed, line.age(now)))
        with m.If(self.pulses.stamped):
            m.d.sync += self.pulses.time.eq(now.time)
        # The checks count by a strobe of their own, inverted so that synthesis keeps the two apart.
        step = ~delay(m, ~valid, age + 1 - line.age(valid), name="idle")
        set_time, set_since = (line.at(each, age + 1) for each in (aligned, pulsed))
        settling = ~delay_strobe(m, 1, age, "settled")  # a reset reaches those two late
        alarm(m, "jump", set_time & ~set_since | carry & low[:3].any())
        alarm(m, "step", (step != line.at(valid, age + 1)) & ~settling)
        odd = watch(m, "time", now.time, step=step, unless=set_time | settling)
        step &= ~now.since_sync[-1]
        odd ^= watch(m, "since", now.since_sync, step=step, unless=set_since | settling)
        return line.at(Cat(now, line.enter(odd, line.age(now) + 1)))

    def _follow(self, m: Module, stamping: Any, entry: Any, opening: Any, average: Any) -> None:
        """Count integrations past each point, so that stamps and commits keep their places."""
        counts = {
            "opened": opening,
            "stamped": stamping,
            "begun": self.began,
            "closed": self.handed | self.skipped,
        }
        number = {name: Signal(range(UNDER_WAY), name=f"records_{name}") for name in counts}
        for name, strobe in counts.items():
            with m.If(strobe):
                m.d.sync += number[name].eq(number[name] + 1)

        stamps = small_ram(m, "stamps", len(entry), UNDER_WAY)
        write(m, stamps, number["stamped"], entry, stamping)
        oldest = stamps.read_port()
        m.d.comb += [
            oldest.addr.eq(number["closed"]),
            oldest.en.eq(self.handed),
            Cat(self.stamp, self.parity, self.frame).eq(oldest.data),
        ]

        boundary = Signal(range(UNDER_WAY))  # the first integration of the latest commit
        waiting = Signal()
        m.d.sync += self.commit.due.eq(0)
        with m.If(self.commit.taken):
            m.d.sync += [boundary.eq(number["opened"]), waiting.eq(1)]
        with m.Elif(waiting & (number["closed"] == boundary)):
            m.d.sync += [waiting.eq(0), self.commit.due.eq(1)]
        with m.If(number["begun"] == boundary):
            m.d.sync += self.average.eq(average)
        with m.If(self.stopped):
            m.d.sync += [each.eq(0) for each in (*number.values(), boundary)]
