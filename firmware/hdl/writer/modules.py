"""A unit as the text of one Verilog module."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping

from tridoa.firmware.hdl.writer import memories, statements, terms
from tridoa.firmware.hdl.writer.expressions import Expressions, extent, literal, part
from tridoa.firmware.hdl.writer.statements import Choice, Set, Statement
from tridoa.firmware.hdl.writer.terms import Wire
from tridoa.firmware.hdl.writer.units import VerilogUnit

COLUMNS = 100
_BREAK = re.compile(r"(?<=[,)]) (?=[\w{$])|(?<=,) | (?=[-+*|&^:?] )")


def text(unit: VerilogUnit) -> str:
    clocked = {clock: body for clock, body in unit.logic.items() if clock}
    registers = {each.wire for body in clocked.values() for each in statements.sets(body)}
    registers |= {port.data for ram in unit.rams for port in ram.reads if port.clock}
    continuous = statements.continuous(unit.logic.get(None, []))
    continuous += [Set(wire, 0, terms.const(wire.init, wire.width)) for wire in unit.constants]
    used = [*statements.terms_of(continuous)]
    used += [each for body in clocked.values() for each in statements.terms_of(body)]
    used += [value for each in unit.foreign for value in each.inputs.values()]
    write = Expressions(unit, used)

    values = {each.wire: each.value for each in continuous}
    inner = [wire for wire in unit.names if wire not in unit.ports]
    sections = [
        [f"{_declaration(unit, wire, registers)};{_packing(wire)}" for wire in inner],
        *([*memories.lines(ram, unit, values)] for ram in unit.rams),
        [],
    ]
    for each in continuous:
        line = f"assign {unit.names[each.wire]} = {write.assigned(each.value)};"
        sections[-1] += [*write.new_wires(), line]
    for (clock, reset), body in clocked.items():
        lines = [*_statements(body, write), *_reset(unit, reset, body)]
        start = f"always @(posedge {unit.names[clock]}) begin"
        sections += [write.new_wires(), [start, *_indented(lines), "end"]]
    for child in unit.children:
        ports = {child.names[wire]: unit.names[wire] for wire in _ports(child)}
        sections.append(_instance(_name(child), child.path[-1], ports))
    for other in unit.foreign:
        ports = {port: write.inline(value) for port, value in other.inputs.items()}
        ports |= {port: unit.names[wire] for port, wire in other.outputs.items()}
        given = ", ".join(f".{k}({memories.constant(v)})" for k, v in other.parameters.items())
        kind = f"{other.kind} #({given})" if given else other.kind
        sections += [write.new_wires(), _instance(kind, other.name, ports)]

    lines = [*_description(unit), f"module {_name(unit)} ("]
    ports_in_order = _ports(unit)
    for wire in ports_in_order:
        comma = "," * (wire is not ports_in_order[-1])
        lines.append(f"  {_declaration(unit, wire, registers)}{comma}{_packing(wire)}")
    lines.append(");")
    for section in filter(None, sections):
        lines += [*(piece for line in _indented(section) for piece in _wrapped(line)), ""]
    return "\n".join([*lines[: -1 if any(sections) else None], "endmodule", ""])


def _name(unit: VerilogUnit) -> str:
    return "_".join(step.rstrip("_") for step in unit.path)


def _ports(unit: VerilogUnit) -> list[Wire]:
    """In the order of the signature, after the clock and the reset."""
    clocking = {wire for each in unit.walk() for clock in each.logic for wire in clock or ()}
    return sorted((w for w in unit.names if w in unit.ports), key=lambda w: w not in clocking)


def _description(unit: VerilogUnit) -> Iterator[str]:
    """What the block says of itself, and the file that it is in."""
    if unit.origin is None:
        return
    kind = type(unit.origin)
    module = sys.modules.get(kind.__module__)
    source = kind.__module__.removeprefix("tridoa.").replace(".", "/")
    source += "/__init__.py" if hasattr(module, "__path__") else ".py"
    words = inspect.cleandoc(kind.__doc__ or getattr(module, "__doc__", None) or "")
    for line in (*words.splitlines(), f"Made by {kind.__name__} in {source}."):
        yield f"// {line}".rstrip()


def _declaration(unit: VerilogUnit, wire: Wire, registers: set[Wire]) -> str:
    words = [unit.ports[wire].ljust(len("output"))] if wire in unit.ports else []
    named = f"{extent(wire.width)}{unit.names[wire]}"
    if wire in registers:
        words += ["reg " if words else "reg", named, "=", literal(wire.init, wire.width)]
    else:
        words += ["wire", named]
    return memories.attributes(wire.attributes) + " ".join(words)


def _packing(wire: Wire) -> str:
    outer = sorted((span, path[0]) for span, path in wire.fields.items() if len(path) == 1)
    if outer and all(name.isdigit() for _, name in outer):
        return f"  // {len(outer)} x {wire.width // len(outer)} bits, the first lowest"
    listed = ", ".join(part(f"{name} ", -1, *span) for span, name in reversed(outer))
    return f"  // {listed}" if outer else "  // signed" if wire.signed else ""


def _statements(body: Iterable[Statement], write: Expressions) -> Iterator[str]:
    for each in body:
        if isinstance(each, Set):
            target = part(write.unit.names[each.wire], each.wire.width, each.low, each.high)
            yield f"{target} <= {write.assigned(each.value)};"
        elif each.is_case:
            yield from (f"case ({write.inline(each.test)})", *_indented(_items(each, write)))
            yield "endcase"
        else:
            for index, (patterns, inner) in enumerate(each.cases):
                test = terms.matches(each.test, patterns)
                head = "else " * (index > 0) + f"if ({write.inline(test)}) " * (
                    patterns is not None
                )
                yield from _guarded(head, inner, write)


def _items(choice: Choice, write: Expressions) -> Iterator[str]:
    for patterns, inner in choice.cases:
        values = ", ".join(literal(int(pattern, 2), len(pattern)) for pattern in patterns or ())
        yield from _guarded(f"{values or 'default'}: ", inner, write)
    if choice.cases[-1][0] is not None:
        yield "default: ;"


def _guarded(head: str, body: list[Statement], write: Expressions) -> list[str]:
    lines = list(_statements(body, write))
    if len(body) == 1 and isinstance(body[0], Set):
        return [head + lines[0]]
    return [f"{head}begin", *_indented(lines), "end"]


def _reset(unit: VerilogUnit, reset: Wire | None, body: list[Statement]) -> list[str]:
    wires = dict.fromkeys(each.wire for each in statements.sets(body) if each.wire.resets)
    if not reset or not wires:
        return []
    lines = [f"{unit.names[wire]} <= {literal(wire.init, wire.width)};" for wire in wires]
    return [f"if ({unit.names[reset]}) begin", *_indented(lines), "end"]


def _instance(kind: str, name: str, ports: Mapping[str, str]) -> list[str]:
    joined = ",\n".join(f"  .{port}({value})" for port, value in ports.items())
    return [f"{kind} {name} (", *joined.splitlines(), ");"]


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _wrapped(line: str) -> Iterator[str]:
    """Broken before an operator or after a comma, inside as few brackets as can be."""
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    while len(line) > COLUMNS and "//" not in line and '"' not in line:
        places = [found.start() for found in _BREAK.finditer(line, len(indent) + 16)]
        if not places:
            break
        early = [at for at in places if at <= COLUMNS] or places[:1]
        depths = [
            len(re.findall("[({]", line[:at])) - len(re.findall("[)}]", line[:at])) for at in early
        ]
        at = max(at for at, depth in zip(early, depths, strict=True) if depth == min(depths))
        yield line[:at]
        line = indent + line[at + 1 :]
    yield line
