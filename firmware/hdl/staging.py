"""What blocks are made of: pipeline registers and memories."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory

from tridoa.firmware.hdl.names import assigned_name, source_name, unique_name


class Block(wiring.Component):  # type: ignore[misc]  # Amaranth has no type annotations
    """A piece of the core, with named ports."""


def stage(m: Module, value: Any, shape: Any = None, name: str | None = None) -> Any:
    """`value`, one clock later. Data needs no reset, and packs into DSP blocks without one.

    The register takes the name of the variable that it is assigned to, or else of its source.
    """
    return delay(m, value, 1, shape, name or assigned_name())


def delay(m: Module, value: Any, clocks: int, shape: Any = None, name: str | None = None) -> Any:
    """`value`, `clocks` later."""
    shape = Value.cast(value).shape() if shape is None else shape
    return _chain(m, value, clocks, shape, name or assigned_name(), reset_less=True)


def delay_strobe(m: Module, strobe: Any, clocks: int = 1, name: str | None = None) -> Any:
    """`strobe`, `clocks` later; a reset clears what is under way."""
    return _chain(m, strobe, clocks, 1, name or assigned_name(), reset_less=False)


def _chain(
    m: Module, value: Any, clocks: int, shape: Any, name: str | None, *, reset_less: bool
) -> Any:
    source = source_name(value)
    if clocks and m.domain._depth:
        raise SyntaxError(f"a delay of {source} made inside If or Switch would run only there")
    for step in range(1, clocks + 1):
        wanted = name if name and step == clocks else f"{source}_q{step if clocks > 1 else ''}"
        register = Signal(shape, name=unique_name(m, wanted), reset_less=reset_less)
        m.d.sync += register.eq(value)
        value = register
    return value


# The widest signed factor that the multipliers of every FPGA family take. A wider product would be
# made of several, and their adders, within one clock.
MULTIPLIER_BITS = 18


def shift_right(m: Module, value: Any, amount: Any, shape: Any) -> Any:
    """`value >> amount`, two clocks later: by whole bytes, then by bits."""
    coarse = stage(m, value >> (amount[3:] << 3))
    return stage(m, coarse >> stage(m, amount[:3]), shape)


SHIFT_REGISTER_CLOCKS = 3  # so many plain registers in a row become a LUT for each bit
# A block RAM's output is slow, so it always goes straight into a register.
READ_CLOCKS = 2
LOOKUP_BITS = 6  # the inputs of a LUT, and the index of a bit in a machine's word
SCRATCH = "scratch"  # the attribute of a memory whose first contents do not matter


def read(m: Module, memory: Memory, address: Any, name: str | None = None) -> Any:
    """The word at `address`, READ_CLOCKS later."""
    port = memory.read_port()
    m.d.comb += port.addr.eq(address)
    return stage(m, port.data, memory.shape, name or assigned_name())


def write(m: Module, memory: Memory, address: Any, word: Any, enable: Any) -> None:
    """Give `memory` a write port."""
    port = memory.write_port()
    m.d.comb += [port.addr.eq(address), port.data.eq(word), port.en.eq(enable)]


def ram(
    m: Module, name: str, shape: Any, depth: int, words: Iterable[int] = (), **hints: str
) -> Memory:
    """A memory whose output goes unused whenever it is read at the address being written.

    Telling Yosys so spares the bypass logic that it would otherwise build round a block RAM.
    With no `words`, it may start with any.
    """
    first = list(words)
    attributes = {"no_rw_check": 1, SCRATCH: not first} | hints
    memory = Memory(shape=shape, depth=depth, init=first, attrs=attributes)
    m.submodules[name] = memory
    return memory


def lookup(words: Sequence[int], width: int, index: Any) -> Any:
    """`words[index]`, or 0 past their end. It is made of gates, which no upset can change."""
    if len(index) > LOOKUP_BITS:
        half = 2 ** (len(index) - 1)
        low, high = (lookup(part, width, index[:-1]) for part in (words[:half], words[half:]))
        return Mux(index[-1], high, low)
    columns = (sum((word >> bit & 1) << n for n, word in enumerate(words)) for bit in range(width))
    return Cat(C(column, 2 ** len(index)).bit_select(index, 1) for column in columns)
