"""The processor as the core sees it: jobs in, the fields of their records out."""

from __future__ import annotations

from functools import reduce
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, signed
from amaranth.hdl import Shape
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from tridoa.config import Config
from tridoa.estimator import bands
from tridoa.estimator.program import INTEGER_OFFSET, Space
from tridoa.firmware import links
from tridoa.firmware.formats import log2
from tridoa.firmware.hdl.checks import alarm, watch
from tridoa.firmware.hdl.memories import CheckedRam, Rom
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, stage, write
from tridoa.firmware.network import module as network_rtl
from tridoa.firmware.processor import budget, latency, microcode, self_test
from tridoa.firmware.processor.alu_model import SEED_BITS, SEEDS
from tridoa.firmware.processor.answer_queue import AnswerQueue
from tridoa.firmware.processor.dispatcher import Dispatcher
from tridoa.firmware.processor.interpreter import program_of
from tridoa.firmware.processor.unit import LEAVING, OWNER, Unit, float_words
from tridoa.network.integer import Network


class Processor(Block):
    """Runs the estimator's microcode on each job, and calls the network in the middle of it.

    If the network takes longer than the period between sources, several inferences are in flight.

    jobs         in   job link      each source's words of 32 bits, and its calibration band
    page         in   1             the calibration table's page, as each job starts
    calibration  out  table link    reads that table's words of 32 bits
    network      out  network link  the ports of an hls4ml top
    prompt       in   1             that is the open RTL, and not a vendor's
    results      out  result link   each record's fields of 32 bits, with their job's slot
    self_test    in   3             the request for one, and its outcome
    """

    def __init__(self, config: Config, network: Network) -> None:
        count, output = config.core.calibration_bands, network.output_format
        super().__init__(
            {
                "jobs": In(links.job_link(count)),
                "page": In(1),
                "calibration": Out(links.checked_link(2 * count * bands.STRIDE)),
                "network": Out(
                    links.network_link(
                        data.ArrayLayout(network.input_format.width, network.inputs),
                        data.ArrayLayout(Shape(output.width, output.signed), network.outputs),
                    )
                ),
                "prompt": In(1),
                "results": Out(links.RESULT_LINK),
                "self_test": In(links.SELF_TEST_LINK),
            }
        )
        program = program_of(config, network)
        pace = budget.of(config, network_rtl.latency_clocks(network, config.hls))
        self.plan = latency.plan(program, network.outputs, pace)
        self.dispatcher = Dispatcher(program, self.plan, len(self.jobs.band) + 1)
        self.units = [Unit(program.constants, self.dispatcher.windows) for _ in range(pace.units)]
        self.queue = AnswerQueue(network.outputs, pace.job_slots) if pace.queued else None
        self.tester = self_test.SelfTest(self_test.known_answer(program, network))
        # Whether the inference that the network takes next, and that it ends next, is the test's.
        self.asking_test = Signal(name="asking_test")
        self.answering_test = Signal(name="answering_test")
        self.latency_clocks = latency.job_clocks(self.plan, vendor=True)
        self.patient = latency.is_patient(self.plan, config)

    def probes(self) -> dict[str, tuple[Any, Any]]:
        """What goes to the network, what comes back, and the results: each a strobe and a word."""
        network, results = self.network, self.results
        return {
            "features": (network.start & network.ready & ~self.asking_test, network.features),
            "network": (network.outputs_valid[0] & ~self.answering_test, network.outputs),
            "processor": (results.write, Cat(results.data, results.field)),
        }

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.dispatcher = dispatcher = self.dispatcher
        m.d.comb += dispatcher.prompt.eq(self.prompt)
        for index, (unit, orders) in enumerate(zip(self.units, dispatcher.orders, strict=True)):
            m.submodules[f"unit_{index}"] = unit
            # An operand from outside has further to come, and so is sent for a clock sooner.
            m.d.sync += unit.orders.valid.eq(orders.valid)
            m.d.comb += unit.orders.payload.eq(stage(m, orders.payload, name=f"order_{index}"))
            if index % 2 == 0:  # a block RAM has a port for each of two units
                seeds = Rom(m, f"seeds_{index // 2}", SEED_BITS, SEEDS)
            m.d.comb += unit.seeds.word.eq(seeds.read(unit.seeds.address, f"seed_{index}"))
        # No two units send a result out in the same clock, nor read from outside.
        leaving = stage(
            m, _either((u.leaving.valid, u.leaving.payload) for u in self.units), LEAVING
        )
        left = delay_strobe(m, Cat(unit.leaving.valid for unit in self.units).any())
        is_feature = left & leaving.to.feature
        self._ask(m, leaving, is_feature)
        self._operands(m, self._jobs(m), is_feature & leaving.to.last)
        self._test(m, leaving, left)
        results = self.results
        m.d.comb += [
            results.slot.eq(leaving.owner.slot),
            results.field.eq(leaving.to.field),
            results.data.eq(leaving.value),
            results.write.eq(left & ~leaving.to.feature & ~leaving.owner.test),
            results.done.eq(results.write & leaving.to.last),
        ]
        return m

    def _test(self, m: Module, leaving: Any, left: Any) -> None:
        """Give the self-test its words, and follow its inference among the others."""
        network, tester = self.network, self.tester
        m.submodules.self_test = tester
        wiring.connect(m, wiring.flipped(self.self_test), tester.control)
        m.d.comb += [
            tester.words.valid.eq(left & leaving.owner.test),
            tester.words.payload.eq(leaving.value),
            tester.done.eq(tester.words.valid & leaving.to.last & ~leaving.to.feature),
        ]
        complete = left & leaving.to.feature & leaving.to.last
        asked, place = (Signal(range(links.SLOTS), name=name) for name in ("asked", "test_place"))
        m.d.sync += asked.eq(asked + complete)
        steps = network.start & network.ready, network.done
        counts, marking = [], complete & leaving.owner.test
        for is_test, step in zip((self.asking_test, self.answering_test), steps, strict=True):
            count, ahead = Signal.like(asked, name="inferences"), Signal(name="test_ahead")
            m.d.comb += is_test.eq(ahead & (count == place))
            m.d.sync += [count.eq(count + step), ahead.eq(ahead & ~(is_test & step))]
            with m.If(marking):
                m.d.sync += [place.eq(asked), ahead.eq(1)]
            counts.append(count)
        if self.queue:  # which would give each later source another's answers
            watch(m, "asked", asked, step=complete)
            watch(m, "answered", count, step=network.done)
            watch(m, "test", Cat(place, ahead), unless=marking | is_test & network.done)
            of_job, odd = complete & ~leaving.owner.test, Signal(name="odd_job")
            m.d.sync += odd.eq(odd ^ of_job)
            alarm(m, "turn", of_job & (leaving.owner.slot[0] != odd))
            waiting = network.start | self.dispatcher.asked
            alarm(m, "start", ~waiting & (counts[0][0] != asked[0]))

    def _jobs(self, m: Module) -> Any:
        """Keep the jobs, and offer the oldest that has not started. Returns their memory."""
        jobs, dispatcher, slots = self.jobs, self.dispatcher, self.plan.pace.job_slots
        filling = Signal(range(slots))
        received = Signal(range(links.SLOTS))
        started = Signal(range(links.SLOTS))
        held = Signal(range(slots + 1))
        arrived, finished = delay_strobe(m, jobs.start), delay_strobe(m, self.results.done)
        waits = delay_strobe(m, started != received, name="job_waits")
        testing = delay_strobe(m, self.tester.wanted, dispatcher.fetch_clocks - 1)  # when `taken`
        starts = dispatcher.taken & ~testing
        m.d.sync += [
            filling.eq(filling + jobs.done),
            received.eq(received + jobs.start),
            started.eq(started + starts),
            held.eq(held + arrived - finished),
        ]
        watch(m, "filling", filling, step=jobs.done)
        watch(m, "received", received, step=jobs.start)
        alarm(m, "job_start", ~jobs.coming & (received[0] != filling[0]))
        watch(m, "started", started, step=starts)
        watch(m, "held", held, unless=arrived | finished)
        m.d.sync += jobs.room.eq(~held[-1] & ~arrived & ~jobs.start)
        words = CheckedRam(m, "jobs", 32, slots << len(jobs.word))
        words.write(Cat(jobs.word, filling), jobs.data, jobs.write)
        m.submodules.tables = tables = Memory(shape=len(dispatcher.table), depth=slots, init=[])
        write(m, tables, received, Cat(jobs.band, self.page), jobs.start)
        oldest = tables.read_port(domain="comb")
        m.d.comb += [
            oldest.addr.eq(started),
            dispatcher.owner.eq(Cat(Mux(testing, 0, started), testing)),
            dispatcher.table.eq(oldest.data),
            dispatcher.waiting.eq(waits | self.tester.wanted),
            dispatcher.patient.eq(jobs.coming & self.patient),
            self.tester.coming.eq(jobs.coming),
            self.tester.idle.eq(~jobs.coming & ~waits),
            self.tester.taken.eq(dispatcher.taken & testing),
        ]
        return words

    def _operands(self, m: Module, jobs: Any, asking: Any) -> None:
        """Fetch the one operand of each clock that is not in a register."""
        layout = data.StructLayout(
            {
                "from": microcode.OUTSIDE,
                "owner": OWNER,
                "table": len(self.dispatcher.table),
            }
        )
        wanted = _either(
            (
                o.valid & o.payload.instruction.outside,
                Cat(o.payload.instruction.a, o.payload.owner, table),
            )
            for o, table in zip(self.dispatcher.orders, self.dispatcher.tables, strict=True)
        )
        reading = Cat(o.valid & o.payload.instruction.outside for o in self.dispatcher.orders)
        p = Pipeline(m, wanted)
        request = p.stage(wanted, layout)
        word, owner = request["from"].word, request.owner
        of_table, of_job = (
            request["from"].space == microcode.OUTSIDE_SPACES.index(each)
            for each in (Space.CALIBRATION, Space.JOB)
        )
        used = p.strobe(reading.any()) & ~owner.test
        m.d.comb += self.calibration.address.eq(Cat(word, request.table))
        m.d.comb += self.calibration.used.eq(used & of_table)
        place = Cat(word[: len(self.jobs.word)], owner.slot)
        job_word = p.fetch(jobs, place, "job_word", used & of_job)
        answer_word = self._answer(m, p, word, owner, asking)
        p.enter(self.calibration.word, p.age(job_word))
        source = p.stage(Mux(of_table | of_job, Mux(owner.test, 1, Cat(of_table, 1)), 0))
        outside = Mux(
            source[1],
            Mux(source[0], self.calibration.word, job_word),
            Mux(source[0], self_test.operand(word)[:32], answer_word),
        )
        outside = p.stage(outside, 32)
        for unit in self.units:
            m.d.comb += unit.outside.eq(p.at(outside, 1 + unit.outside_clocks))

    def _ask(self, m: Module, leaving: Any, is_feature: Any) -> None:
        """Start the network on its last feature, and hold the features until it is ready."""
        network, complete = self.network, is_feature & leaving.to.last
        features = []
        for index, port in enumerate(network.features):
            features.append(Signal.like(port, name=f"feature_{index}", reset_less=True))
            with m.If(is_feature & (leaving.to.field == index)):
                m.d.sync += features[-1].eq(leaving.value)
        offered, asked, starting = Cat(features), network.start, complete
        if self.queue:  # HLS's first layer may hold its inputs for nearly a period
            offered = Signal(len(offered), name="offered_features", reset_less=True)
            asked = Signal(name="features_wait")
            starting = asked & ~network.start
            m.d.sync += asked.eq(complete | asked & network.start)
            with m.If(~network.start):
                m.d.sync += offered.eq(Cat(features))
        m.d.comb += [network.features.eq(offered), self.dispatcher.asked.eq(asked)]
        with m.If(network.ready):
            m.d.sync += network.start.eq(0)
        with m.If(starting):
            m.d.sync += network.start.eq(1)

    def _answer(self, m: Module, p: Pipeline, word: Any, owner: Any, asking: Any) -> Any:
        """Keep the network's outputs. Returns output number `word` of its `owner`."""
        network, dispatcher, queue = self.network, self.dispatcher, self.queue
        answers = []
        for index, code in enumerate(network.outputs):
            answers.append(Signal(signed(len(code) + 1), name=f"answer_{index}", reset_less=True))
            with m.If(network.outputs_valid[index]):
                m.d.sync += answers[-1].eq(code)
        output, (offset,) = word[: (len(answers) - 1).bit_length()], float_words(INTEGER_OFFSET)
        if queue is None:
            with m.If(network.done):
                m.d.sync += dispatcher.answered.eq(1)
            with m.If(asking):
                m.d.sync += dispatcher.answered.eq(0)
            answer = p.stage(Array(answers)[output])
            return p.stage(answer + offset, 32, name="answer_word")
        m.submodules.answer_queue = queue
        answer = stage(m, Array(answers)[queue.output])
        m.d.comb += [
            queue.done.eq(network.done),
            queue.word.eq(stage(m, answer + offset, 32, "answer_word")),
            queue.heard.eq(dispatcher.heard),
            queue.test.eq(self.answering_test),
            queue.reading.address.eq(Cat(output, owner.slot[: log2(queue.slots)], owner.test)),
            dispatcher.answered.eq(queue.answered),
        ]
        return p.enter(queue.reading.word, p.age(word) + READ_CLOCKS)


def _either(offers: Any) -> Any:
    """The word of whichever (valid, word) is valid; with one offer, its word in any case."""
    offers = list(offers)
    return reduce(lambda word, offer: Mux(offer[0], offer[1], word), offers[1:], offers[0][1])
