"""A design as modules of wires and statements, each wire with one driver and a name in each."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from amaranth import Shape, Signal, Value
from amaranth.hdl import Format, Instance, MemoryInstance, _ast
from amaranth.hdl._ir import Fragment, RequirePosedge

from tridoa.firmware.hdl.staging import SCRATCH
from tridoa.firmware.hdl.writer import delays, statements, terms
from tridoa.firmware.hdl.writer.keywords import KEYWORDS
from tridoa.firmware.hdl.writer.statements import Set, Statement
from tridoa.firmware.hdl.writer.terms import Term, Wire

UNNAMED = "unnamed"
Clock = tuple[Wire, Wire | None] | None  # and its reset; None for logic that has no clock


@dataclass
class MemoryPort:
    clock: Wire | None
    address: Wire
    data: Wire
    enable: Wire | None
    sees: list[MemoryPort] = field(default_factory=list)  # writes that a read shows at once


@dataclass
class Ram:
    name: str
    width: int
    words: list[int]
    attributes: Mapping[str, Any]
    writes: list[MemoryPort]
    reads: list[MemoryPort]
    is_scratch: bool  # nothing depends on its first contents


@dataclass
class Foreign:
    """An instance of a module that is defined elsewhere."""

    kind: str
    name: str
    parameters: Mapping[str, Any]
    inputs: dict[str, Term]
    outputs: dict[str, Wire]


@dataclass(eq=False)
class VerilogUnit:
    """One module. `origin` is the block that made it, and `ports` gives each one's direction."""

    path: tuple[str, ...]
    origin: Any
    parent: VerilogUnit | None
    children: list[VerilogUnit] = field(default_factory=list)
    logic: dict[Clock, list[Statement]] = field(default_factory=dict)
    rams: list[Ram] = field(default_factory=list)
    foreign: list[Foreign] = field(default_factory=list)
    ports: dict[Wire, str] = field(default_factory=dict)
    names: dict[Wire, str] = field(default_factory=dict)
    constants: list[Wire] = field(default_factory=list)  # wires that nothing drives
    taken: set[str] = field(default_factory=set)

    def walk(self) -> Iterator[VerilogUnit]:
        yield self
        for child in self.children:
            yield from child.walk()

    def lineage(self) -> list[VerilogUnit]:
        """From the top down to this unit."""
        return [*(self.parent.lineage() if self.parent else []), self]

    def fresh_name(self, wanted: str) -> str:
        """A plain identifier that this module does not have yet."""
        stem = re.sub(r"[\W_]+", "_", wanted, flags=re.ASCII).strip("_")
        stem = f"n{stem}" if not stem[:1].isalpha() else f"{stem}_" if stem in KEYWORDS else stem
        name, count = stem, 1
        while name in self.taken:
            count += 1
            name = f"{stem.rstrip('_')}_{count}"
        self.taken.add(name)
        return name

    def driven(self) -> Iterator[Wire]:
        for body in self.logic.values():
            yield from (each.wire for each in statements.sets(body))
        yield from (port.data for ram in self.rams for port in ram.reads)
        yield from (wire for each in self.foreign for wire in each.outputs.values())

    def used(self) -> Iterator[Wire]:
        for clock, body in self.logic.items():
            yield from filter(None, clock or ())
            yield from (wire for each in statements.terms_of(body) for wire in each.wires())
        for port in (port for ram in self.rams for port in ram.writes + ram.reads):
            yield from filter(None, (port.clock, port.address, port.data, port.enable))
        for each in self.foreign:
            yield from (wire for value in each.inputs.values() for wire in value.wires())


def is_signal(value: Any) -> bool:
    return isinstance(value, Signal) and len(value) > 0


def members_of(block: Any) -> list[tuple[tuple[Any, ...], Any, Any]]:
    """The path, member and value of each port in a block's signature, if it has one."""
    return list(block.signature.flatten(block)) if hasattr(block, "signature") else []


def lower(design: Any, inputs: Mapping[int, bool]) -> VerilogUnit:
    """The top of a prepared design. `inputs` says, by id, which ports a signature makes inputs."""
    lowering = _Lowering(design)
    top = lowering.unit(design.fragment, None, design.hierarchy[0])
    _name_after_sources(top)
    _split_shared_wires(top)
    for unit in top.walk():
        for clock in [*filter(None, unit.logic)]:
            delays.gather(unit.logic[clock], unit.logic.setdefault(None, []))
    drivers = {wire: unit for unit in top.walk() for wire in unit.driven()}
    for name, signal, _ in design.ports:
        wire = lowering.wire(signal)
        top.ports[wire] = "input" if inputs.get(id(signal), wire not in drivers) else "output"
        top.names[wire] = name
    present = _route(top, drivers)
    for unit in top.walk():
        lowering.name_wires(unit, present[unit])
    return top


class _Lowering:
    def __init__(self, design: Any) -> None:
        self.design = design
        self.wires: dict[int, tuple[Any, Wire]] = {}  # holds each signal, so no id comes twice

    def wire(self, signal: Any) -> Wire:
        if id(signal) not in self.wires:
            name = "" if signal.name.startswith("$") else signal.name
            wire = Wire(name, len(signal), signal.init % (1 << len(signal)), signal.shape().signed)
            wire.resets, wire.attributes = not signal.reset_less, dict(signal.attrs)
            wire.fields = dict(reversed(list(_fields(signal._format))))
            self.wires[id(signal)] = signal, wire
        return self.wires[id(signal)][1]

    def unit(self, fragment: Any, parent: VerilogUnit | None, name: str) -> VerilogUnit:
        ours = (o for o in fragment.origins or () if not type(o).__module__.startswith("amaranth."))
        unit = VerilogUnit((*(parent.path if parent else ()), name), next(ours, None), parent)
        if not parent:
            unit.taken |= {port for port, _, _ in self.design.ports}
        for domain, body in fragment.statements.items():
            unit.logic[self._clock(fragment, domain)] = statements.lower(body, self.wire)
        for inner, wanted, _ in fragment.subfragments:
            if isinstance(inner, RequirePosedge):
                continue
            name = unit.fresh_name(wanted or UNNAMED)
            if isinstance(inner, MemoryInstance):
                unit.rams.append(self._ram(inner, name))
            elif isinstance(inner, Instance):
                unit.foreign.append(self._foreign(inner, name, unit))
            elif type(inner) is Fragment:
                unit.children.append(self.unit(inner, unit, name))
            else:
                raise NotImplementedError(f"there is no Verilog form for {inner!r}")
        return unit

    def _clock(self, fragment: Any, name: str) -> Clock:
        if name == "comb":
            return None
        domain = fragment.domains[name]
        if domain.async_reset or domain.clk_edge != "pos":
            raise NotImplementedError(f"domain {name} needs a rising edge and a synchronous reset")
        return self.wire(domain.clk), None if domain.rst is None else self.wire(domain.rst)

    def _ram(self, memory: Any, name: str) -> Ram:
        def port(given: Any, action: str) -> MemoryPort:
            clock = self._clock(memory, given._domain)
            enable = self.wire(given._en) if clock else None
            address, data = self.wire(given._addr), self.wire(given._data)
            made = MemoryPort(clock[0] if clock else None, address, data, enable)
            for role in ("address", "data", "enable")[: 2 + bool(enable)]:
                getattr(made, role).name = f"{name}_{action}_{role}"
            return made

        writes = [port(given, "write") for given in memory._write_ports]
        reads = [port(given, "read") for given in memory._read_ports]
        for made, given in zip(reads, memory._read_ports, strict=True):
            made.sees = [writes[index] for index in given._transparent_for]
        width = Shape.cast(memory._data.shape).width
        words = [word % (1 << width) for word in memory._data._init._raw]
        attributes = dict(memory._attrs)
        is_scratch = bool(attributes.pop(SCRATCH, False))
        return Ram(name, width, words, attributes, writes, reads, is_scratch)

    def _foreign(self, instance: Any, name: str, unit: VerilogUnit) -> Foreign:
        made = Foreign(instance.type, name, instance.parameters, {}, {})
        for port, (value, direction) in instance.ports.items():
            if direction == "i":
                made.inputs[port] = terms.of(value, self.wire)
            else:
                made.outputs[port] = wire = Wire(f"{name}_{port}", len(value))
                copy = statements.assign(value, 0, len(value), terms.read(wire), self.wire)
                unit.logic.setdefault(None, []).extend(copy)
        return made

    def name_wires(self, unit: VerilogUnit, present: Iterable[Wire]) -> None:
        """A port of this block or of one inside is named after it, and any other after itself."""
        wanted: dict[Wire, str] = {}
        for owner in (unit, *unit.children):
            prefix = () if owner is unit else owner.path[-1:]
            for path, _, value in members_of(owner.origin):
                if is_signal(signal := Value.cast(value)):
                    wanted.setdefault(self.wire(signal), "_".join(map(str, (*prefix, *path))))
        order = {wire: place for place, wire in enumerate(wanted)}
        for wire in sorted(present, key=lambda wire: order.get(wire, len(order))):
            if wire not in unit.names:
                unit.names[wire] = unit.fresh_name(wanted.get(wire, wire.name or UNNAMED))


def _fields(form: Any, low: int = 0) -> Iterator[tuple[tuple[int, int], tuple[str, ...]]]:
    """The ranges that a signal's layout names, outermost first."""
    inner = getattr(form, "_fields", {})
    for key, each in inner.items() if isinstance(inner, dict) else enumerate(inner):
        chunks = [chunk for chunk in getattr(each, "_chunks", ()) if not isinstance(chunk, str)]
        value = chunks[0][0] if isinstance(each, Format) else each._value
        value = value.operands[0] if isinstance(value, _ast.Operator) else value
        if isinstance(value, _ast.Slice) and len(value):
            yield (low + value.start, low + value.stop), (str(key),)
            for span, path in _fields(each, low + value.start):
                yield span, (str(key), *path)


def _name_after_sources(top: VerilogUnit) -> None:
    """Amaranth finds no name for a signal that is made in a list or a tuple."""
    for unit in top.walk():
        for clock, body in unit.logic.items():
            for each in statements.sets(body):
                source = next((wire for wire in each.value.wires() if wire.name), None)
                if source and not each.wire.name:
                    each.wire.name = f"{source.name}_{'q' if clock else 'now'}"


def _split_shared_wires(top: VerilogUnit) -> None:
    """Where parts of a signal are driven from several places, give each a wire of its own."""
    places: dict[Wire, dict[tuple[VerilogUnit, Clock], list[Set]]] = {}
    for unit in top.walk():
        for clock, body in unit.logic.items():
            for each in statements.sets(body):
                places.setdefault(each.wire, {}).setdefault((unit, clock), []).append(each)
    for wire, drivers in places.items():
        if len(drivers) == 1:
            continue
        home = next(iter(drivers))[0].logic.setdefault(None, [])
        for sets in drivers.values():
            spans = sorted({(each.low, each.high) for each in sets})
            low, high = spans[0][0], max(high for _, high in spans)
            name = "_".join((wire.name or UNNAMED, *wire.fields.get((low, high), ["part"])))
            piece = Wire(name, high - low, (wire.init % (1 << high)) >> low, resets=wire.resets)
            for each in sets:
                each.wire, each.low = piece, each.low - low
            home += [
                Set(wire, a, terms.take(terms.read(piece), a - low, b - low)) for a, b in spans
            ]


def _route(top: VerilogUnit, drivers: Mapping[Wire, VerilogUnit]) -> dict[VerilogUnit, list[Wire]]:
    """Make the ports that take each wire from driver to readers, and give each unit's wires."""
    users: dict[Wire, dict[VerilogUnit, None]] = {wire: {top: None} for wire in top.ports}
    for unit in top.walk():
        for wire in (*unit.driven(), *unit.used()):
            if wire.width:
                users.setdefault(wire, {})[unit] = None
    present: dict[VerilogUnit, list[Wire]] = {unit: [] for unit in top.walk()}
    for wire, units in users.items():
        lineages = [unit.lineage() for unit in units]
        depth = sum(len(set(level)) == 1 for level in zip(*lineages, strict=False))
        root = lineages[0][depth - 1]
        present[root].append(wire)
        for unit in dict.fromkeys(unit for lineage in lineages for unit in lineage[depth:]):
            drives = wire in drivers and unit in drivers[wire].lineage()
            unit.ports[wire] = "output" if drives else "input"
            present[unit].append(wire)
        if wire not in drivers and top.ports.get(wire) != "input":
            root.constants.append(wire)
    return present
