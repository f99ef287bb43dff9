"""Yosys's `mutate`: faults in single bits, each switched on by its number at a new port."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.firmware import verilog
from tridoa.synthesis import yosys

PORT, PORT_BITS = "fault", 16
_PREPARE = [f"setattr -set keep 1 {verilog.TOP}/w:probe_*", f"prep -top {verilog.TOP}"]
_MODES = {
    "inv": "inverted",
    "const0": "stuck at 0",
    "const1": "stuck at 1",
    "cnot0": "inverted while another bit is 0",
    "cnot1": "inverted while another bit is 1",
}


@dataclass(frozen=True)
class Mutant:
    """`line` is the statement that holds it. Each build numbers its faults from 1."""

    number: int
    kind: str
    block: str
    change: str
    line: str

    def __str__(self) -> str:
        return f"fault {self.number} in {self.block}: {self.change}, at `{self.line}`"


@dataclass(frozen=True)
class MutantResult:
    """`changed` is how the fault shows in the soak, and `caught` how in the regression."""

    fault: Mutant
    changed: str | None
    caught: str | None


def inserted(
    sources: Mapping[str, str], count: int, seed: int
) -> tuple[list[Mutant], dict[str, str]]:
    """The faults, and the Verilog that has them all."""
    if not 0 < count < 2**PORT_BITS:
        raise TridoaError(f"a campaign has from 1 to {2**PORT_BITS - 1} faults, not {count}")
    with files.scratch() as work:
        for name, text in sources.items():
            (work / name).write_text(text)
        listing = f"mutate -list {count + count // 4 + 8} -seed {seed} -o listed"
        yosys.run([*_PREPARE, listing, "write_rtlil design"], work)
        # The testbench's clock comes in bursts, which a second, faulty clock would not follow.
        listed = (work / "listed").read_text().splitlines()
        commands = [line for line in listed if not re.search(r"-port \w*CLK ", line)][:count]
        switched = (
            line.replace("mutate", f"mutate -ctrl {PORT} {PORT_BITS} {number}", 1)
            for number, line in enumerate(commands, 1)
        )
        (work / "insert").write_text("\n".join(switched))
        for name in sources:
            (work / name).unlink()
        yosys.run(["read_rtlil design", "script insert", "write_verilog -noattr mutated"], work)
        text = (work / "mutated").read_text()
    faults = [_fault(number, line, sources) for number, line in enumerate(commands, 1)]
    return faults, {f"{verilog.TOP}.v": text}


def _fault(number: int, command: str, sources: Mapping[str, str]) -> Mutant:
    option = dict(re.findall(r" -(\w+) (\S+)", command))
    cell = re.sub(r"\$\.?/.*|\$\d+$", "", option["cell"]).strip("$\\")
    change = f"bit {option['portbit']} of port {option['port']} of {cell} {_MODES[option['mode']]}"
    if "wire" in option:
        change += f", on {option['wire']}[{option['wirebit']}]"
    places = re.findall(r"-src \S*?(\w+\.v):([1-9]\d*)", command)
    lines = [sources[name].splitlines()[int(line) - 1].strip() for name, line in places]
    logic = [line for line in lines if not re.match("(reg|input|output) |wire [^=]*$", line)]
    block = option["module"].removeprefix(f"{verilog.TOP}_")
    block = re.sub(r"^(spectrum_fft|processor)_.*", r"\1", block)
    return Mutant(number, "bits", block, change, " | ".join(logic or lines))
