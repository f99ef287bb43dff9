"""Ways from one clock to another. None has a reset, so a clock that stops upsets none of them.

Every register that takes a value from another clock is named *_DOMAIN_caught, after its own
domain, and the constraints find them by that.
"""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.interface.small_ram import small_ram

PLACE_BITS = 4  # enough places to cover the pointers' way there and back at full rate


def register(name: str, shape: Any = 1, **attributes: str) -> Any:
    """A register with no reset."""
    return Signal(shape, name=name, reset_less=True, attrs=attributes)


def synchronised(m: Module, domain: str, value: Any, name: str) -> Any:
    """A register of another clock, two of this one later. Only one bit may change at a time."""
    first, second = (
        register(f"{name}_{domain}_{step}", len(Value.cast(value)), ASYNC_REG="TRUE")
        for step in ("caught", "settled")
    )
    m.d[domain] += [first.eq(value), second.eq(first)]
    return second


class CrossingQueue(Block):
    """A queue between two clocks, whose counts cross in Gray code.

    given  in   width  a stream in the domain `writer`
    taken  out  width  a stream in the domain `reader`, as are the next two
    flush  in   1      throws away what arrives
    empty  out  1      nothing is waiting
    """

    def __init__(self, width: int, *, writer: str, reader: str) -> None:
        self.writer, self.reader = writer, reader
        super().__init__(
            {
                "given": In(stream.Signature(width)),
                "taken": Out(stream.Signature(width)),
                "flush": In(1),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        given, taken = self.given, self.taken
        word, holding = (
            register(f"word_{self.reader}_caught", len(taken.payload)),
            register("holding"),
        )
        moving = ~holding | taken.ready
        written, written_gray = _count(m, self.writer, "written", given.valid & given.ready)
        read, read_gray = _count(m, self.reader, "read", moving & ~self.empty)
        a_lap_ahead = synchronised(m, self.writer, read_gray, "read") ^ 0b11 << PLACE_BITS - 1

        words = small_ram(m, "words", len(word), 2**PLACE_BITS)
        inlet, outlet = words.write_port(domain=self.writer), words.read_port(domain="comb")
        m.d.comb += [
            given.ready.eq(written_gray != a_lap_ahead),
            self.empty.eq(read_gray == synchronised(m, self.reader, written_gray, "written")),
            inlet.addr.eq(written),
            inlet.data.eq(given.payload),
            inlet.en.eq(given.valid & given.ready),
            outlet.addr.eq(read),
            taken.payload.eq(word),
            taken.valid.eq(holding),
        ]
        with m.If(moving & ~self.empty):
            m.d[self.reader] += word.eq(outlet.data)
        m.d[self.reader] += holding.eq(~self.flush & ~(moving & self.empty))
        return m


def _count(m: Module, domain: str, name: str, step: Any) -> tuple[Any, Any]:
    """A count of laps and places, in binary and in Gray code."""
    count, gray = (register(name + code, PLACE_BITS + 1) for code in ("", "_gray"))
    following = (count + 1)[: len(count)]
    with m.If(step):
        m.d[domain] += [count.eq(following), gray.eq(following ^ following >> 1)]
    return count, gray
