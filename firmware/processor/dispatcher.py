"""Steps through the microcode, and tells each unit what to do and for which source."""

from __future__ import annotations

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tridoa.estimator.program import Program
from tridoa.firmware import links
from tridoa.firmware.hdl.checks import alarm, watch
from tridoa.firmware.hdl.memories import Rom
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import READ_CLOCKS, Block, delay_strobe, stage
from tridoa.firmware.processor import microcode
from tridoa.firmware.processor.schedule import Schedule, asks, first_clock, listens
from tridoa.firmware.processor.unit import OWNER, order_layout


class Dispatcher(Block):
    """Steps through the microcode, and starts a waiting job at the beginning of each period.

    All units pause together. They do so at a period's start if no job waits, and there is either
    nothing to finish or a job worth waiting for. They also wait for the network.

    waiting   in   1            a job has not yet been started
    owner     in   6            that job's slot, or the mark of the self-test
    table     in   table_bits   its row of the calibration table
    taken     out  1            it starts
    patient   in   1            a job is coming that is worth waiting for
    prompt    in   1            the network is the open RTL, so sources skip the extra periods
    asked     in   1            the last features have not been taken: pause before the next
    answered  in   1            the network's outputs are there: until then, pause before them
    heard     out  1            a source begins to read those outputs
    orders    out  units flows  each unit's instruction, with its source's window and slot
    tables    out  units x table_bits  each order's row of the calibration table
    """

    fetch_clocks = READ_CLOCKS + 1  # a block RAM's output is too late to choose a source with
    clocks = fetch_clocks + 1  # from a step's turn to its order

    def __init__(self, program: Program, plan: Schedule, table_bits: int) -> None:
        self.program, self.plan = program, plan
        units = plan.pace.units
        self.windows = -(-plan.stages // units)  # sources that one unit can have at once
        super().__init__(
            {
                "waiting": In(1),
                "owner": In(OWNER),
                "table": In(table_bits),
                "taken": Out(1),
                "patient": In(1),
                "prompt": In(1),
                "asked": In(1),
                "answered": In(1),
                "heard": Out(1),
                "orders": Out(links.flow(order_layout(self.windows))).array(units),
                "tables": Out(table_bits).array(units),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, units, period = self.plan, self.plan.pace.units, self.plan.pace.period_clocks
        source = data.StructLayout(
            {"window": range(self.windows), "owner": OWNER, "table": len(self.table)}
        )
        present = Signal(plan.stages)
        sources = [Signal(source, name=f"source_{n}", reset_less=True) for n in range(plan.stages)]
        go, starting = self._pace(m, present)

        # The sources move up a stage once the last period's instructions have been decoded.
        moving = delay_strobe(m, go & starting, self.fetch_clocks - 1)
        entering = delay_strobe(m, self.waiting, self.fetch_clocks - 1)
        turn = Signal(range(units))
        window = Signal(range(self.windows))
        m.d.comb += self.taken.eq(moving & entering)
        arriving = [Cat(window, self.owner, self.table), *sources]
        with m.If(moving):
            m.d.sync += [
                present.eq(Cat(entering, present)),
                Cat(sources).eq(Cat(arriving)),
                turn.eq(Mux(turn == units - 1, 0, turn + 1)),
            ]
            with m.If(turn == units - 1):
                m.d.sync += window.eq(Mux(window == self.windows - 1, 0, window + 1))
            if extra := plan.pace.extra_periods:
                # The period in which a source begins to listen has a stage before that, and one
                # after. With no extra periods between them, the source is in both at once.
                split = first_clock(listens, self.program, plan) // period
                with m.If(self.prompt):
                    m.d.sync += present[split + extra].eq(Cat(entering, present)[split])
                    m.d.sync += sources[split + extra].eq(arriving[split])
        watch(m, "sources", Cat(present, *sources, turn, window), unless=moving)

        code, layout = microcode.assemble(self.program, plan), microcode.layout(plan.stages)
        # A block RAM has two ports. With more, the whole table would be made of logic.
        copies = [Rom(m, f"microcode_{n}", layout, code) for n in range((units + 1) // 2)]
        p = Pipeline(m, strobes=[go])
        for unit, (orders, table) in enumerate(zip(self.orders, self.tables, strict=True)):
            first = -unit * period % len(code)
            address = p.enter(Signal(range(len(code)), init=first, name=f"address_{unit}"))
            wraps = address == len(code) - 1
            with m.If(go):
                m.d.sync += address.eq(Mux(wraps, 0, address + 1))
            watch(m, address.name, address, step=go, unless=go & wraps)
            word = p.fetch(copies[unit // 2], address, f"word_{unit}")
            instruction = p.stage(word, layout, f"instruction_{unit}")
            chosen = source(Array(each.as_value() for each in sources)[instruction.stage])
            used = (
                go & (instruction.op != microcode.IDLE) & present.bit_select(instruction.stage, 1)
            )
            m.d.sync += orders.valid.eq(p.at(used))
            order = Cat(
                instruction.as_value()[: microcode.layout(1).size], chosen.window, chosen.owner
            )
            m.d.comb += [
                orders.payload.eq(stage(m, order, name=f"order_{unit}")),
                table.eq(stage(m, chosen.table, name=f"table_{unit}")),
            ]
        return m

    def _pace(self, m: Module, present: Any) -> tuple[Any, Any]:
        """Whether the next instruction goes ahead, and whether it is a period's first."""
        period = self.plan.pace.period_clocks
        tick = Signal(range(period))
        go = Signal()
        starting = Signal(init=1)
        with m.If(go):
            m.d.sync += [
                tick.eq(Mux(tick == period - 1, 0, tick + 1)),
                starting.eq(tick == period - 1),
            ]
        watch(m, "tick", tick, step=go, unless=go & (tick == period - 1))
        alarm(m, "starting", starting != (tick == 0))

        def before(kind: Any, name: str, extra: int) -> Any:
            """High while the first such step is next, and has a source to act on."""
            place, at = divmod(first_clock(kind, self.program, self.plan), period)
            flag = Signal(name=name)
            with m.If(go):
                m.d.sync += flag.eq((tick == at - 1) & present[place + extra])
            return flag

        asking = before(asks, "asking", 0)
        listening = before(listens, "listening", self.plan.pace.extra_periods)
        working = delay_strobe(m, ~self.patient & present[:-1].any())
        m.d.comb += go.eq(
            ~(
                starting & ~working & ~self.waiting
                | asking & self.asked
                | listening & ~self.answered
            )
        )
        m.d.comb += self.heard.eq(go & listening)
        return go, starting
