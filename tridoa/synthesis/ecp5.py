"""Synthesis for the ECP5, with registers moved into its multipliers and block RAMs.

Yosys leaves them outside, where either block and its wires take some 7 ns.

A product wider than 18 bits is split, with a register between its parts and their sum, and a deep
RAM is made of narrow blocks of its whole depth, with no multiplexer behind them. A test simulates
the result beside its source, on our own models of the two blocks. It has not run on a board.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from tridoa.synthesis import fanout, floorplan, yosys

NETLIST = "netlist.json"
MULTIPLIER_BITS = 18
LUT_RAM_DEPTH = 32  # deeper, one is slow on this part, whatever the Verilog suggests
SHALLOW_RAM_DEPTH = 512  # up to here, Yosys chooses well
# What nextpnr does not time, in ns. Each is the slower of two figures:
# - Lattice's data sheet, FPGA-DS-02012 2.1, table 3.20, which covers only the fastest grade, 8:
#   225 MHz for the multiplier, 272 for the RAM, and 214 if that reads before it writes.
# - Project Trellis's tables for grade 6: 242 MHz from the multiplier's clock-to-product and set-up
#   times, and for a RAM twice its shortest clock pulse.
SHORTEST_PERIOD_NS = {
    "a multiplier between its own registers": 1000 / 225,  # data sheet
    "a block RAM": 2 * 2.359,  # Trellis
    "a block RAM that reads before it writes": 2 * 3.235,  # Trellis
}
Bit = int | str  # a net's number, or "0", "1" or "x"
Cell = dict[str, Any]


def synthesise(
    work: Path, top: str, first: Sequence[str] = (), device: str = ""
) -> dict[str, yosys.Module]:
    """Turn the Verilog in `work` into a flat NETLIST there, and return its modules as they were.

    The Yosys commands `first` run before the design is flattened. Given the `device`, a crowded
    core may get a floorplan.
    """
    words, rule, rams = work / "words.json", work / "wide_product.rule", work / "rams.txt"
    script = [f"hierarchy -top {top}", *first, "proc", "flatten", "opt_expr", "opt_clean"]
    script.append(f"write_file {rams.name} +/lattice/brams_16kd.txt")
    yosys.run([*script, "wreduce", "opt_clean", f"write_json {words.name}"], work)
    design = json.loads(words.read_bytes())
    for module in design["modules"].values():
        _retime_wide_products(module)
    words.write_text(json.dumps(design))

    rule.write_text((files(__package__) / "templates/wide_product.v").read_text())
    script = [f"read_json {words.name}", f"techmap -map {rule.name} t:$__wide_product"]
    # Where blocks cost next to nothing, a deep RAM is cut into narrow ones that are as deep. Then
    # no multiplexer stands between them and their register. Nor is the slow write mode on offer.
    library = re.sub(r"cost \d+", "cost 1", rams.read_text())
    rams.write_text(re.sub(r'portoption "WRITEMODE" "READBEFOREWRITE" {[^}]*}', "", library))
    script += [
        f"synth_lattice -family ecp5 -top {top} -run :map_ram",
        f"setattr -unset ram_style a:ram_style=distributed r:SIZE>{LUT_RAM_DEPTH} %i",
        f"memory_libmap -lib {rams.name} r:SIZE>{SHALLOW_RAM_DEPTH}",
        f"synth_lattice -family ecp5 -top {top} -run map_ram: -json {NETLIST}",
    ]
    yosys.run(script, work, read_verilog=False)
    design = json.loads((work / NETLIST).read_bytes())
    modules = yosys.own_modules(design)
    for module in modules.values():
        _Packer(module).pack()
    if device.startswith(floorplan.PART):
        floorplan.fix_multipliers(modules, top)
    (work / NETLIST).write_text(json.dumps(design))

    script = [f"read_json {NETLIST}", "setattr -mod -unset keep_hierarchy"]
    script += ["setattr -unset keep_hierarchy", "flatten -noscopeinfo", f"hierarchy -top {top}"]
    yosys.run([*script, f"write_json {NETLIST}"], work, read_verilog=False)
    flat = json.loads((work / NETLIST).read_bytes())
    fanout.replicate(flat["modules"][top])
    (work / NETLIST).write_text(json.dumps(flat))
    return modules


def speed_limit(modules: dict[str, yosys.Module]) -> tuple[float, str]:
    """The clock in MHz that the netlist's slowest hard block allows, and which that is."""
    multiplier, ram, slow_ram = SHORTEST_PERIOD_NS
    used = set()
    for cell in (cell for module in modules.values() for cell in module["cells"].values()):
        if cell["type"] == "MULT18X18D":
            used.add(multiplier)
        elif cell["type"] == "DP16KD":
            used.add(slow_ram if "READBEFOREWRITE" in cell["parameters"].values() else ram)
    limits = [(1000 / SHORTEST_PERIOD_NS[block], block) for block in used]
    return min(limits, default=(float("inf"), ""))


def _retime_wide_products(module: yosys.Module) -> None:
    """Where both factors of a wide product pass two registers, move the second past it."""
    preset = {
        bit
        for net in module["netnames"].values()
        if "1" in net["attributes"].get("init", "")
        for bit in net["bits"]
    }
    registers: dict[Bit, tuple[Bit, Bit]] = {}  # each output's input and clock
    for cell in module["cells"].values():
        if cell["type"] == "$dff" and int(cell["parameters"]["CLK_POLARITY"], 2):
            pins = cell["connections"]
            for d, q in zip(pins["D"], pins["Q"], strict=True):
                if q not in preset:
                    registers[q] = d, pins["CLK"][0]

    for cell in module["cells"].values():
        pins = cell["connections"]
        if cell["type"] != "$mul" or max(len(pins["A"]), len(pins["B"])) <= MULTIPLIER_BITS:
            continue
        late = [bit for bit in pins["A"] + pins["B"] if bit != "0"]
        early = [registers[bit][0] if bit in registers else "x" for bit in late]
        if not all(bit in registers or bit == "0" for bit in early):
            continue
        clocks = {registers[bit][1] for bit in late}
        if len(clocks) == 1:
            sign = [] if int(cell["parameters"]["A_SIGNED"], 2) else ["0"]
            for side in "AB":
                pins[side] = [bit if bit == "0" else registers[bit][0] for bit in pins[side]] + sign
            cell["type"], pins["CLK"] = "$__wide_product", list(clocks)
            cell["parameters"] = {f"{pin}_WIDTH": len(pins[pin]) for pin in "ABY"}


class _Packer:
    """Moves flip-flops that have no enable, reset or preset into the hard blocks beside them."""

    def __init__(self, module: yosys.Module) -> None:
        self.cells: dict[str, Cell] = module["cells"]
        self.readers: dict[Bit, set[str]] = defaultdict(set)
        self.plain: dict[Bit, str] = {}  # by their outputs
        for port in module["ports"].values():
            for bit in port["bits"]:
                self.readers[bit].add("")
        for name, cell in self.cells.items():
            for pin, bits in cell["connections"].items():
                if cell["port_directions"][pin] != "output":
                    for bit in bits:
                        self.readers[bit].add(name)
            if self._is_plain(cell):
                self.plain[cell["connections"]["Q"][0]] = name

    @staticmethod
    def _is_plain(cell: Cell) -> bool:
        wanted = {"CEMUX": "1", "CLKMUX": "CLK", "LSRMUX": "LSR", "REGSET": "RESET"}
        return (
            cell["type"] == "TRELLIS_FF"
            and cell["connections"]["LSR"] == ["0"]
            and all(cell["parameters"][key].strip() == value for key, value in wanted.items())
        )

    def pack(self) -> None:
        blocks = {n: c for n, c in self.cells.items() if c["type"] in ("MULT18X18D", "DP16KD")}
        # Outputs first: a register between two blocks spares more time there.
        for cell in blocks.values():
            if cell["type"] == "DP16KD":
                self._ram_outputs(cell)
                self._write_modes(cell)
            elif clock := self._take_outputs(cell, "P"):
                self._clock(cell, clock, "OUTPUT")
        for name, cell in blocks.items():
            if cell["type"] == "MULT18X18D":
                self._take_factors(name, cell)

    def _ram_outputs(self, cell: Cell) -> None:
        pins, parameters = cell["connections"], cell["parameters"]
        # At its widest, a RAM reads with port B's clock onto the pins of both ports.
        wide = int(parameters["DATA_WIDTH_B"], 2) > MULTIPLIER_BITS
        for port, outputs, modes in (
            [("B", "DO", "AB")] if wide else [(p, f"DO{p}", p) for p in "AB"]
        ):
            running = [pins[f"{pin}{port}"] for pin in ("CE", "OCE", "RST")] == [
                ["1"],
                ["1"],
                ["0"],
            ]
            rising = parameters[f"CLK{port}MUX"] != "INV"
            if running and rising and self._take_outputs(cell, outputs, pins[f"CLK{port}"]):
                parameters |= {f"REGMODE_{mode}": "OUTREG" for mode in modes}
                pins |= {f"OCE{mode}": ["1"] for mode in modes}

    def _write_modes(self, cell: Cell) -> None:
        """Reading before writing is slow, and matters only on a port that does both."""
        pins = cell["connections"]
        for port in "AB":
            read = any(self.readers[pins[pin][0]] for pin in pins if pin.startswith(f"DO{port}"))
            if not read or pins[f"WE{port}"] == ["0"]:
                cell["parameters"].pop(f"WRITEMODE_{port}", None)

    def _take_outputs(self, cell: Cell, prefix: str, clock: Any = None) -> Any:
        """Absorb the flip-flops that alone read these pins, and return their clock, or None."""
        after = {}
        for pin, bits in cell["connections"].items():
            if pin.startswith(prefix) and (readers := self.readers[bits[0]]):
                name, *others = readers
                if others or not name or not self._is_plain(self.cells[name]):
                    return None
                after[pin] = name
        clocks = [self.cells[name]["connections"]["CLK"] for name in after.values()]
        if not clocks or any(each != (clock or clocks[0]) for each in clocks):
            return None
        for pin, name in after.items():
            cell["connections"][pin] = output = self.cells.pop(name)["connections"]["Q"]
            del self.plain[output[0]]
        return clocks[0]

    def _take_factors(self, name: str, cell: Cell) -> None:
        """Both or neither, as nextpnr times no other case."""
        pins = cell["connections"]
        factors = [f"{side}{bit}" for side in "AB" for bit in range(MULTIPLIER_BITS)]
        live = {pin: pins[pin][0] for pin in factors if isinstance(pins[pin][0], int)}
        if not live or not all(bit in self.plain for bit in live.values()):
            return
        before = {bit: self.cells[self.plain[bit]]["connections"] for bit in live.values()}
        clock = pins.get("CLK0", next(iter(before.values()))["CLK"])
        if any(register["CLK"] != clock for register in before.values()):
            return
        pins |= {pin: before[bit]["DI"] for pin, bit in live.items()}
        for bit in before:
            self.readers[bit].discard(name)
        for register in before.values():
            self.readers[register["DI"][0]].add(name)
        for bit in before:
            if not self.readers[bit]:
                self.readers[before[bit]["DI"][0]].discard(self.plain[bit])
                del self.cells[self.plain.pop(bit)]
        self._clock(cell, clock, "INPUTA", "INPUTB")

    @staticmethod
    def _clock(cell: Cell, clock: Any, *registers: str) -> None:
        pins = {"CLK0": clock, "CE0": ["1"], "RST0": ["0"]}
        cell["connections"] |= pins
        cell["port_directions"] |= dict.fromkeys(pins, "input")
        cell["parameters"] |= {f"REG_{register}_CLK": "CLK0" for register in registers}
