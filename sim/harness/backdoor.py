"""The flip-flops that a test may set from outside, as they are found in the generated Verilog.

No simulation is long enough to fill a counter of 32 bits, or to leave every value in a register
that a reset spares. So tests put such values there.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from tridoa.firmware.verilog import TOP

FILE = "backdoor.json"
MODULE = re.compile(r"^module (\w+) \((.*?)^endmodule", re.S | re.M)
_INSTANCE = re.compile(r"^  (\w+) (\w+) \($", re.M)
_REGISTER = re.compile(r"\breg +(?:\[(\d+):0\] )?(\w+) = \d+'")
_PROCESS = re.compile(r"^  always @\(posedge \w+\) begin\n(.*?)^  end$", re.S | re.M)
_ASSIGNMENT = re.compile(r"^( +)(.*?)\b(\w+)(?:\[[\d:]+\])? <=\s([^;]*);", re.M)
RESET = re.compile(r"^    if \((?:\w+_)?rst\) begin\n.*?^    end$", re.S | re.M)
WIDE_COUNTER = 16  # bits; the ordinary tests fill shorter ones


class FlipFlops(NamedTuple):
    """One `reg`. It is `spared` if no reset reaches it, though it holds a state or a strobe."""

    module: str
    path: Sequence[str]  # of instances, from the core down
    name: str
    width: int
    counts: bool
    spared: bool
    fault: int  # in a campaign, the number of the fault that alone spares it; else 0

    @property
    def block(self) -> str:
        """As failures name it."""
        return ".".join(step.rstrip("_") for step in self.path).removeprefix("interface.")

    def handle(self, dut: Any) -> Any:
        return reduce(lambda scope, step: scope[step], (*self.path, self.name), dut.core)

    def set(self, dut: Any, value: int) -> None:
        """Put in as many bits as it has. The clock must be low."""
        self.handle(dut).value = value % 2**self.width


def flip_flops(sources: Mapping[str, str]) -> list[FlipFlops]:
    """All the core's and its network's; none if another tool wrote the Verilog."""
    modules = dict(MODULE.findall("\n".join(sources.values())))

    def walk(module: str, path: tuple[str, ...]) -> Iterator[FlipFlops]:
        text = modules.get(module, "")
        yield from _of_module(module, path, text)
        for kind, instance in _INSTANCE.findall(text):
            yield from walk(kind, (*path, instance))

    return list(walk(TOP, ()))


def _of_module(module: str, path: tuple[str, ...], text: str) -> Iterator[FlipFlops]:
    body = "".join(_PROCESS.findall(text))
    reset = {each[2]: each[1] for each in _ASSIGNMENT.findall("".join(RESET.findall(body)))}
    values: dict[str, str] = {}
    enabled = set()
    for indent, condition, name, value in _ASSIGNMENT.findall(RESET.sub("", body)):
        values[name] = values.get(name, "") + f"{value};"
        if condition or len(indent) > 4:
            enabled.add(name)
    for top, name in _REGISTER.findall(text):
        if name not in values or "_read_data" in name:
            continue
        width, value = int(top or 0) + 1, values[name]
        adds = bool(re.search(rf"\b{name}(_sum|_difference| [-+] )", value))
        if "_delays" in name:
            matters = value.startswith(f"{{{name}[{width - 2}:0]")  # of single bits
        else:
            matters = width == 1 or adds or name in enabled or name in re.findall(r"\w+", value)
        counts = adds and name in reset and width >= WIDE_COUNTER
        fault = int("".join(re.findall(r"\d+", reset.get(name, ""))) or 0)
        spared = matters and (name not in reset or fault > 0)
        yield FlipFlops(module, path, name, width, counts, spared, fault)


def listed(sources: Mapping[str, str]) -> str:
    """The text of FILE, from which the tests learn what they can reach."""
    return json.dumps([each for each in flip_flops(sources) if each.counts or each.spared])


def verilator_config(sources: Mapping[str, str]) -> str:
    """Has Verilator let cocotb write what is `listed`."""
    lines = (
        f'public_flat_rw -module "{module}" -var "{name}"\n'
        for module, _, name, *_ in json.loads(listed(sources))
    )
    return "`verilator_config\n" + "".join(lines)


def reached() -> list[FlipFlops]:
    """Inside the simulator: what is `listed`."""
    return [FlipFlops(*each) for each in json.loads(Path(FILE).read_text())]
