"""RAMs as text, in the forms of the templates in AMD's synthesis guide, UG901.

Those have one process for each port of a block RAM. So a write and a read that share their address
are written as one process, in no-change, write-first or read-first form.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from tridoa.firmware.hdl.writer import terms
from tridoa.firmware.hdl.writer.expressions import extent, literal, part
from tridoa.firmware.hdl.writer.terms import Term, Wire
from tridoa.firmware.hdl.writer.units import MemoryPort, Ram, VerilogUnit

LOOP_FROM = 8  # equal words in a row


def constant(value: Any) -> str:
    """The value of an attribute or a parameter."""
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return str(int(value))


def attributes(given: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{name} = {constant(value)}" for name, value in given.items())
    return f"(* {listed} *) " if given else ""


def lines(ram: Ram, unit: VerilogUnit, values: Mapping[Wire, Term]) -> Iterator[str]:
    """`values` are what the module's continuous assignments give its wires."""
    yield f"{attributes(ram.attributes)}reg {extent(ram.width)}{ram.name} [0:{len(ram.words) - 1}];"
    if ram.is_scratch:  # Yosys takes milliseconds to clear each wide word
        yield from ("`ifndef SYNTHESIS", *_contents(ram, unit), "`endif")
    else:
        yield from _contents(ram, unit)
    reads = [port for port in ram.reads if port.clock]
    for write in ram.writes:
        address = values.get(write.address)
        sharing = (r for r in reads if r.clock is write.clock and values.get(r.address) is address)
        read = next(sharing, None) if address else None
        reads = [port for port in reads if port is not read]
        yield from _process(write, unit, _writing(ram, unit, values, write, read))
    for read in reads:
        yield from _process(read, unit, _reading(ram, unit, read, read))
    for read in (port for port in ram.reads if not port.clock):
        yield f"assign {unit.names[read.data]} = {_word(ram, unit, read)};"


def _process(port: MemoryPort, unit: VerilogUnit, body: list[str]) -> list[str]:
    assert port.clock
    start = f"always @(posedge {unit.names[port.clock]})"
    if len(body) == 1:
        return [f"{start} {body[0]}"]
    return [f"{start} begin", *(f"  {line}" for line in body), "end"]


def _word(ram: Ram, unit: VerilogUnit, port: MemoryPort) -> str:
    return f"{ram.name}[{unit.names.get(port.address, 0)}]"


def _writing(
    ram: Ram,
    unit: VerilogUnit,
    values: Mapping[Wire, Term],
    write: MemoryPort,
    read: MemoryPort | None,
) -> list[str]:
    """A write, and the read that shares its address."""
    word, given = _word(ram, unit, write), unit.names[write.data]
    stores = [f"if ({on}) {word}{bits} <= {given}{bits};" for on, bits in _lanes(write, unit)]
    if not read:
        return stores
    assert read.enable and write.enable
    taken = unit.names[read.data]
    otherwise = f"else {taken} <= {word};"
    if len(stores) == len(ram.writes) == 1:
        if values[read.enable] is terms.negation(values[write.enable]):
            return [*stores, otherwise]
        if read.sees and read.enable in unit.constants:
            both = f"  {word} <= {given};", f"  {taken} <= {given};"
            return [f"if ({unit.names[write.enable]}) begin", *both, "end", otherwise]
    return stores + _reading(ram, unit, read, write)


def _reading(ram: Ram, unit: VerilogUnit, read: MemoryPort, addressed: MemoryPort) -> list[str]:
    assert read.enable
    names = unit.names
    body = [f"{names[read.data]} <= {_word(ram, unit, addressed)};"]
    for write in read.sees:
        same = f"{names.get(write.address, 0)} == {names.get(read.address, 0)}"
        for on, bits in _lanes(write, unit):
            bypass = f"{names[read.data]}{bits} <= {names[write.data]}{bits};"
            body.append(f"if ({on} && {same}) {bypass}")
    if read.enable in unit.constants:
        return body
    if len(body) == 1:
        return [f"if ({names[read.enable]}) {body[0]}"]
    return [f"if ({names[read.enable]}) begin", *(f"  {line}" for line in body), "end"]


def _lanes(port: MemoryPort, unit: VerilogUnit) -> Iterator[tuple[str, str]]:
    """Each write enable, and the range of the word that it is for."""
    assert port.enable
    lanes, width = port.enable.width, port.data.width
    for lane in range(lanes):
        bits = part("", width, lane * width // lanes, (lane + 1) * width // lanes)
        yield part(unit.names[port.enable], lanes, lane, lane + 1), bits


def _contents(ram: Ram, unit: VerilogUnit) -> Iterator[str]:
    """Each word is set once, by a loop where it repeats. Unset, it would be X in a simulator."""
    counter, items, start = None, [], 0
    for value, run in groupby(ram.words):
        stop = start + len(list(run))
        if stop - start >= LOOP_FROM:
            counter = counter or unit.fresh_name(f"{ram.name}_i")
            loop = f"for ({counter} = {start}; {counter} < {stop}; {counter} = {counter} + 1)"
            items.append(f"{loop} {ram.name}[{counter}] = {literal(value, ram.width)};")
        else:
            items += [f"{ram.name}[{at}] = {ram.width}'h{value:x};" for at in range(start, stop)]
        start = stop
    if counter:
        yield f"integer {counter};"
    if len(items) == 1:
        yield f"initial {items[0]}"
        return
    yield "initial begin"
    line = " "
    for item in items:
        if len(line) + len(item) > 96 and line.strip():
            yield line
            line = " "
        line += f" {item}"
    yield from (line, "end")
