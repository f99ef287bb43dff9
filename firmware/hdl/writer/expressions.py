"""Terms as Verilog text.

Every expression is written exactly as wide as its place, and unsigned, so Verilog's rules for
context never act. The exceptions stand alone on the right of an assignment: a sum that grows by
its carry, a product and an arithmetic shift. Tools infer DSP blocks from those forms.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from tridoa.firmware.hdl.names import NOUNS
from tridoa.firmware.hdl.writer.terms import (
    COMPARISONS,
    WIRING,
    Term,
    Wire,
    common_width,
    take,
)
from tridoa.firmware.hdl.writer.units import VerilogUnit

_BITWISE = ("~", "&", "|", "^", "mux")
_ATOM, _UNARY = "atom", "unary"
DECIMAL_BELOW = 1 << 16


def literal(value: int, width: int) -> str:
    if width == 1:
        return f"1'b{value}"
    return f"{width}'d{value}" if value < DECIMAL_BELOW else f"{width}'h{value:x}"


def extent(width: int) -> str:
    """The range in a declaration."""
    return f"[{width - 1}:0] " if width > 1 else ""


def part(name: str, width: int, low: int, high: int) -> str:
    if high - low == width:
        return name
    return f"{name}[{low}]" if high - low == 1 else f"{name}[{high - 1}:{low}]"


class Expressions:
    """Writes the `terms` of one module, and gives a wire to each that cannot stand in line."""

    def __init__(self, unit: VerilogUnit, terms: Iterable[Term]) -> None:
        self.unit = unit
        self._uses: Counter[Term] = Counter()
        self._wires: dict[object, tuple[str, int]] = {}
        self._declared: list[str] = []
        for each in terms:
            self._count(each)

    def assigned(self, value: Term) -> str:
        """The right of an assignment to as many bits."""
        return self._text(value, alone=True)[0]

    def inline(self, value: Term) -> str:
        return self._text(value)[0]

    def new_wires(self) -> list[str]:
        """Declarations that must come before all that was written since the last call."""
        lines, self._declared = self._declared, []
        return lines

    def _count(self, value: Term) -> None:
        brief = value.width == 1 and all(each.kind in WIRING for each in value.operands)
        if value.kind not in WIRING and not brief:
            self._uses[value] += 1
        if self._uses[value] < 2:
            for operand in value.operands:
                self._count(operand)

    def _text(self, value: Term, *, alone: bool = False) -> tuple[str, str]:
        """The text, and its outermost operator."""
        match value.kind:
            case "const":
                return literal(value.detail, value.width), _ATOM
            case "cat":
                return f"{{{', '.join(map(self.inline, reversed(value.operands)))}}}", _ATOM
            case "repeat":
                (bit,) = value.operands
                if bit.kind == "slice" and bit.operands[0].kind not in WIRING:
                    self._declare(bit.operands[0], bit.detail + 1)  # its other bits come next
                return f"{{{value.width}{{{self.inline(bit)}}}}}", _ATOM
            case "slice":
                inner, low = value.operands[0], value.detail
                if inner.kind != "wire" and inner.kind in WIRING:
                    return self._text(take(inner, low, low + value.width), alone=alone)
                return self._bits(inner, low, low + value.width, alone)
        return self._bits(value, 0, value.width, alone)

    def _bits(self, value: Term, low: int, high: int, alone: bool) -> tuple[str, str]:
        if value.kind == "wire":
            return self._of_wire(value.detail, low, high), _ATOM
        shared = value in self._wires or self._uses[value] > 1
        if not shared and (written := self._operation(value, low, high, alone)):
            return written
        name, width = self._declare(value, high)
        return part(name, width, low, high), _ATOM

    def _of_wire(self, wire: Wire, low: int, high: int) -> str:
        name = self.unit.names[wire]
        bits, path = part(name, wire.width, low, high), wire.fields.get((low, high))
        if not path or bits == name:
            return bits
        if bits not in self._wires:
            self._wires[bits] = self.unit.fresh_name("_".join((name, *path))), high - low
            self._declared.append(f"wire {extent(high - low)}{self._wires[bits][0]} = {bits};")
        return self._wires[bits][0]

    def _declare(self, value: Term, width: int) -> tuple[str, int]:
        if self._wires.get(value, ("", 0))[1] < width:
            if self._uses[value] > 1 or value.kind == ">>":
                width = value.width
            written = self._operation(value, 0, width, alone=True)
            assert written
            source = next((self.unit.names[wire] for wire in value.wires()), "constant")
            name = self.unit.fresh_name(f"{source}_{NOUNS.get(value.kind, 'choice')}")
            self._declared.append(f"wire {extent(width)}{name} = {written[0]};")
            self._wires[value] = name, width
        return self._wires[value]

    def _operand(self, value: Term, *bare: str) -> str:
        text, outermost = self._text(value)
        return text if outermost in (_ATOM, *bare) else f"({text})"

    def _signed(self, value: Term, width: int) -> str:
        number = value.bounds[0]
        if value.kind == "const" and abs(number) < 1 << width - 1:
            return f"$signed(-{width}'d{-number})" if number < 0 else f"{width}'sd{number}"
        return f"$signed({self.inline(take(value, 0, width))})"

    def _operation(self, value: Term, low: int, high: int, alone: bool) -> tuple[str, str] | None:
        """Bits of a term that is logic; None if they can be had only from a wire."""
        kind, operands = value.kind, value.operands
        if kind in _BITWISE:
            return self._bitwise(value, low, high)
        if kind in COMPARISONS:
            width = common_width(*operands)
            if kind not in ("==", "!=") and any(each.signed for each in operands):
                return f" {kind} ".join(self._signed(each, width) for each in operands), kind
            return f" {kind} ".join(self._operand(take(each, 0, width)) for each in operands), kind
        if kind.startswith("r"):
            return kind[1] + self._operand(operands[0]), kind
        if low:
            return None
        if kind == "<<":
            return (
                f"{self._operand(take(operands[0], 0, high))} << {self._operand(operands[1])}",
                kind,
            )
        if kind == ">>":
            if high < value.width or (value.signed and not alone):
                return None
            if value.signed:
                return f"{self._signed(operands[0], high)} >>> {self._operand(operands[1])}", kind
            return f"{self._operand(operands[0])} >> {self._operand(operands[1])}", kind
        return self._product(value, high, alone) if kind == "*" else self._sum(value, high, alone)

    def _bitwise(self, value: Term, low: int, high: int) -> tuple[str, str]:
        kind = value.kind
        *others, last = (take(each, low, high) for each in value.operands)
        if kind == "~":
            return f"~{self._operand(last)}", _UNARY
        if kind == "mux":
            bare = (_UNARY, "+", "-", *COMPARISONS)
            test, then = (self._operand(each, *bare) for each in (value.operands[0], others[1]))
            return f"{test} ? {then} : {self._operand(last, kind, *bare)}", kind
        return (
            f"{self._operand(others[0], _UNARY, kind)} {kind} {self._operand(last, _UNARY)}",
            kind,
        )

    def _sum(self, value: Term, width: int, alone: bool) -> tuple[str, str] | None:
        kind, (first, second) = value.kind, value.operands
        if any(v.signed and v.width < width and v.kind != "const" for v in value.operands):
            if not alone:
                return None
            width -= common_width(first, second) < width and first.width > 0
            left, right = (self._signed(each, width) for each in value.operands)
        else:
            left = self._operand(take(first, 0, width), "+", "-")
            right = self._operand(take(second, 0, width))
        return f"-{right}" if kind == "-" and not first.width else f"{left} {kind} {right}", kind

    def _product(self, value: Term, width: int, alone: bool) -> tuple[str, str] | None:
        if not alone:
            return None
        if value.signed:
            sizes = [min(each.width + (not each.signed), width) for each in value.operands]
            return " * ".join(map(self._signed, value.operands, sizes)), "*"
        factors = (self._text(take(v, 0, max(min(v.width, width), 1))) for v in value.operands)
        return " * ".join(t if outermost == _ATOM else f"{{{t}}}" for t, outermost in factors), "*"
