"""Makes a job of each source: reads the bins in and around it, and writes the job's words."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.estimator.hermitian import ENTRIES
from tridoa.estimator.job import (
    FLOAT_WORDS,
    JOB_WORDS,
    LEADING_WORDS,
    MOST_FLOOR_CELLS,
    POWER_WORDS,
    SIDE_OFFSETS,
)
from tridoa.estimator.threshold import CELL_BINS
from tridoa.estimator.window import PEAK_OFFSETS
from tridoa.firmware import links
from tridoa.firmware.detection.formats import (
    FLOOR_LINK,
    PLACE_BITS,
    VERDICT_LINK,
    Formats,
    mirrored,
)
from tridoa.firmware.detection.job_model import FIRST_PEAK, FIRST_SIDE, job_fraction
from tridoa.firmware.detection.sums import COMMAND, LANES, PARTS, Send, Sums
from tridoa.firmware.hdl.checks import alarm
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe
from tridoa.firmware.spectrum.accumulator import Accumulator

INTEGER_WORDS = ("bin", "average", "interpolate", "floor_bins")
# In the floor, `offset` is a slot of FLOOR_LINK and a bin of its cell. `which` numbers an integer
# word, or else a float word, which is `copied` from the settings.
STEP = data.StructLayout(
    {"offset": signed(6), "command": COMMAND, "writes": 1, "copied": 1, "which": 2}
)


def _recipe() -> list[dict[str, Any]]:
    """A STEP for each clock of a job. They write the words in the order of JOB_WORDS."""
    steps: list[dict[str, Any]] = []
    sends: dict[int, dict[str, Any]] = {}

    def read(offsets: Sequence[int], **command: int) -> int:
        steps.extend(
            {"offset": offset, "command": command | {"first": offset == offsets[0]}}
            for offset in offsets
        )
        return len(steps) - len(offsets)

    def add(offsets: Sequence[int], **command: int) -> int:
        first = len(steps)
        for part in range(PARTS):
            read(offsets, part=part, **command)
            sends.update({len(steps) - 1 + lane: {"send": lane} for lane in range(LANES)})
        return first

    def send(first: int, names: Sequence[str]) -> None:
        for place, name in enumerate(names, first):
            if name in FLOAT_WORDS:
                sends[place] = {"send": Send.INTEGER, "copied": 1, "which": FLOAT_WORDS.index(name)}
            elif name in INTEGER_WORDS:
                sends[place] = {"send": Send.INTEGER, "which": INTEGER_WORDS.index(name)}
            else:
                sends[place] = {"send": Send.TRACE}

    send(read(PEAK_OFFSETS, surveys=1), POWER_WORDS)
    add(PEAK_OFFSETS)
    send(read(SIDE_OFFSETS, surveys=1) + LANES, JOB_WORDS[FIRST_PEAK + len(ENTRIES) : FIRST_SIDE])
    add(SIDE_OFFSETS)
    send(add(range(MOST_FLOOR_CELLS * CELL_BINS), given=1) + LANES, ["floor_bins"])
    read(range(LANES - 1))  # while the last totals leave
    for place, fields in sends.items():
        steps[place]["command"]["send"] = fields.pop("send")
        steps[place] |= fields | {"writes": 1}
    return steps


STEPS = _recipe()
LEADING_STEPS = [n for n, step in enumerate(STEPS, 1) if step.get("writes")][LEADING_WORDS - 1]


class JobBuilder(Block):
    """Takes a source when the processor has room, writes its job, and issues its tag.

    A source that finds the packetiser full is `dropped`. Others go out as `centre`, for which the
    `floor` is chosen while the peak and the sides are summed. The tag waits for the `verdict`.

    The job of a source that is offered `early` is written at once, if there is room. That source
    comes again as the first of its integration, and then only its tag is issued.

    sources            in   log2 N + 1  a stream of bins
    early              in   1           the source that is offered is the strongest line
    settings, average  in   layout, 11  are copied into the job
    matrices           out  table link  reads matrices of 194 bits
    bins               out  table link  reads the source's band
    centre             out  log2 N - 1  a flow of the sources' bins
    floor              in   floor link  the cells that hold noise alone
    verdict            in   2           whether the source may be a product
    jobs, tags         out  32, 3       the job's words, and its tag
    busy, dropped      out  1 each      a source is in hand; it had no room
    ahead              out  1           that source was early
    """

    # From a step's number to its address, its matrix, its float, and the job's word.
    step_clocks = 4 + Accumulator.read_clocks + 1 + Sums.latency_clocks + 1
    job_clocks = 2 + len(STEPS) + step_clocks + 1  # from taking a source until it is done
    trailing_clocks = len(STEPS) - LEADING_STEPS  # from a hasty core's `start` to `done`
    rest_clocks = 3  # for `room` and `full` to count a job

    def __init__(self, formats: Formats) -> None:
        self.formats = formats
        super().__init__(
            {
                "sources": In(formats.sources),
                "early": In(1),
                "settings": In(formats.settings),
                "average": In(links.AVERAGE),
                "matrices": Out(links.table_link(formats.bins, links.MATRIX)),
                "bins": Out(formats.bin_table),
                "centre": Out(links.flow(formats.bin_bits)),
                "floor": In(FLOOR_LINK),
                "verdict": In(VERDICT_LINK),
                "jobs": Out(links.job_link(formats.config.core.calibration_bands)),
                "tags": Out(links.TAG_LINK),
                "busy": Out(1),
                "dropped": Out(1),
                "ahead": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sources, jobs, tags = self.sources, self.jobs, self.tags
        written = Signal()
        free, starting = ~self.busy & jobs.room, self.centre.valid
        m.d.comb += sources.ready.eq(free | self.ahead & written)
        taking, again = sources.valid & free, sources.valid & self.ahead & written
        fitting = taking & ~tags.full
        m.d.sync += [starting.eq(fitting), self.dropped.eq(taking & tags.full & ~self.early)]
        with m.If(~self.busy):
            m.d.sync += self.centre.payload.eq(sources.payload.bin)
            m.d.sync += self.busy.eq(Mux(self.early, fitting, taking))
            m.d.sync += self.ahead.eq(self.early & jobs.room & ~tags.full)
        with m.If(sources.ready):
            m.d.sync += tags.payload.last.eq(sources.payload.last)
            m.d.sync += tags.payload.crowded.eq(sources.payload.crowded)
        m.d.comb += self.bins.address.eq(self.centre.payload)
        with m.If(delay_strobe(m, starting, READ_CLOCKS)):
            m.d.sync += jobs.band.eq(self.bins.word.band)

        running, ended = self._write(m, starting)
        tagging = Mux(self.ahead, again, written & self.verdict.known)
        m.d.sync += [written.eq((written | ended) & ~tagging), tags.valid.eq(tagging)]
        # No line is stronger than an early one, so that is no product.
        m.d.comb += tags.payload.product.eq(self.verdict.product & ~self.ahead)
        m.d.sync += jobs.done.eq(ended)
        if self.formats.hasty:
            m.d.sync += jobs.start.eq(jobs.write & (jobs.word == LEADING_WORDS - 1))
        else:
            m.d.comb += jobs.start.eq(tags.valid)
        was_written = delay_strobe(m, written | ended)
        # One job or tag too many would pair every later source with another's time.
        twice = written & (tags.valid | running)
        unasked = ~self.busy & (running | written)
        alarm(m, "done", (was_written != (written | tags.valid)) | twice | unasked)
        with m.If(delay_strobe(m, tags.valid | self.dropped, self.rest_clocks - 1, "rested")):
            m.d.sync += self.busy.eq(0)
        return m

    def _write(self, m: Module, starting: Any) -> tuple[Any, Any]:
        """Run through the STEPS. Returns whether it is, and a strobe with the job's last word."""
        settings, jobs, centre, chosen = self.settings, self.jobs, self.centre.payload, self.floor
        number = Signal(range(len(STEPS)))
        running = Signal()
        at_end = number == len(STEPS) - 1
        with m.If(starting | at_end):
            m.d.sync += running.eq(starting)
        m.d.sync += number.eq(Mux(running & ~at_end, number + 1, 0))
        p = Pipeline(m, number, strobes=[running])
        ending = p.strobe(at_end)
        step = p.table("step", STEPS, STEP, number)

        in_floor, slot = step.command.given, step.offset[PLACE_BITS:][: len(chosen.slot)]
        m.d.comb += chosen.slot.eq(slot)
        cell = p.stage(p.enter(chosen.offset, p.age(slot)))
        in_cell = Cat(step.offset[:PLACE_BITS], cell).as_signed()
        offset = p.stage(Mux(in_floor, in_cell, step.offset))
        base = Cat(Mux(in_floor, 0, centre[:PLACE_BITS]), centre[PLACE_BITS:])
        address = p.stage(mirrored(base + offset, len(centre)))
        blank = p.stage(in_floor & (slot >= chosen.count))

        m.submodules.sums = adder = Sums(
            job_fraction(2 * self.formats.bins), max(len(centre), len(self.average))
        )
        matrix = p.stage(p.enter(self.matrices.word, p.age(address) + Accumulator.read_clocks))
        age = p.age(matrix)
        integers = (centre, self.average, ~settings.every_bin, chosen.count << PLACE_BITS)
        integer = p.stage(p.at(Array(integers)[step.which], age - 1), adder.whole.shape())
        m.d.comb += [
            self.matrices.address.eq(address),
            adder.matrix.eq(matrix),
            adder.command.eq(p.at(step.command, age)),
            adder.command.blank.eq(p.at(blank, age)),
            adder.exponent.eq(chosen.exponent),
            adder.whole.eq(integer),
        ]

        word = p.enter(adder.word, age + Sums.latency_clocks)
        # A register's reset input gates a word for nothing, and leaves the LUTs only an OR.
        wanted = (p.at(step.which, p.age(word) - 1) == n for n in range(len(FLOAT_WORDS)))
        copies = [
            p.stage(Mux(its_turn, settings[name], 0), name=f"copied_{name}")
            for its_turn, name in zip(wanted, FLOAT_WORDS, strict=True)
        ]
        job_data = p.stage(Mux(step.copied, reduce(or_, copies), word))
        writes = p.strobe(running & step.writes)
        ended = p.at(ending, self.step_clocks)
        with m.If(jobs.write):
            m.d.sync += jobs.word.eq(Mux(ended, 0, jobs.word + 1))
        m.d.comb += [
            jobs.data.eq(p.at(job_data, self.step_clocks)),
            jobs.write.eq(p.at(writes, self.step_clocks)),
        ]
        return running, ended
