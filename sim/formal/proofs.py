"""Proofs, for all time, of the rules in this folder, on the Verilog that is shipped.

Yosys turns a design and its rules into an and-inverter graph. ABC proves them by property-directed
reachability or, where counters defeat that, by induction with lemmas. Each rule has a deliberate
fault that it must find, so that none can hold merely because it says nothing.
"""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tridoa.base import files, toolchain
from tridoa.config import Config
from tridoa.firmware import verilog
from tridoa.firmware.hdl import writer
from tridoa.firmware.interface.packetiser import BEATS, Packetiser, context_layout
from tridoa.firmware.packaging import wrapper
from tridoa.firmware.registers import OFFSETS
from tridoa.network import trained
from tridoa.synthesis import yosys

TIMEOUT_S = 600
INDUCTION_CLOCKS, SEARCH_CLOCKS = 12, 40
INTERFACE = f"{verilog.TOP}_interface"


class TiedWire(NamedTuple):
    """A wire of a module, tied to a value or to another wire."""

    module: str
    wire: str
    value: str
    is_input: bool = False


@dataclass(frozen=True)
class Proof:
    """`free` selects cells whose outputs may be anything at all, as those of every memory may.

    `inner` are the wires that its lemmas speak of, if it is proved by induction.
    """

    rules_files: tuple[str, ...]
    free: str
    faults: dict[str, TiedWire]  # for each rule
    defines: str = ""
    inner: str = ""


def _port_faults(bus: str) -> dict[str, TiedWire]:
    return {
        "lite_steady": TiedWire(bus, "s_axil_rready", "1'b1", is_input=True),
        "lite_reset": TiedWire(bus, "rst", "1'b0", is_input=True),
        "lite_one_answer": TiedWire(bus, "s_axil_wready", "1'b1"),
    }


DESIGNS = {
    "core": Proof(
        ("axi_rules.sv", "ports.sv"),
        f"{verilog.TOP}/t:tridoa_* {verilog.TOP}/t:{INTERFACE} %d",
        {
            "input_never_stalls": TiedWire(f"{INTERFACE}_timestamper", "s_axis_tready", "sync"),
            "stream_steady": TiedWire(f"{INTERFACE}_packetiser", "queue_read_enable", "1'b1"),
            "stream_reset": TiedWire(f"{INTERFACE}_packetiser", "rst", "1'b0", is_input=True),
            "stream_whole_beats": TiedWire(f"{INTERFACE}_packetiser", "m_axis_tkeep", "4'h7"),
            **_port_faults(f"{INTERFACE}_bus"),
            "lite_prompt": TiedWire(f"{INTERFACE}_bus", "access_done", "1'b0", is_input=True),
            "lite_no_error": TiedWire(f"{INTERFACE}_control", "strict", "1'b1"),
        },
    ),
    # What comes from the other two clocks is free, so these hold at any rates.
    "wrapper": Proof(
        ("axi_rules.sv", "ports.sv"),
        f"{wrapper.TOP}/t:{verilog.TOP} w:*_settled %ci1 t:$dff %i",
        {
            "stream_steady": TiedWire(
                f"{wrapper.TOP}_records", "taken_ready", "1'b1", is_input=True
            ),
            "stream_reset": TiedWire(f"{wrapper.TOP}_records", "flush", "1'b0", is_input=True),
            **_port_faults(f"{wrapper.TOP}_bus"),
        },
        "-DWRAPPED",
    ),
    "packetiser": Proof(
        ("records.sv",),
        "",
        {
            "record_framed": TiedWire("packetiser", "m_axis_tlast", "is_status"),
            "record_finished_first": TiedWire("packetiser", "fetching", "tags_valid"),
            "record_follows_on": TiedWire("packetiser", "half_full", "packets_at_last"),
            "record_keeps_its_slot": TiedWire("packetiser", "tags_valid", "1'b1", is_input=True),
        },
        f"-DCOMMON_BITS={context_layout(0).size} -DBEATS={len(BEATS)}",
        "sent beat part_taken asked queued taken count fetching_d? half_full closed dropped "
        "ending midway pending",
    ),
}


def _verilog(name: str, config: Config) -> tuple[str, str]:
    """The modules to be proved, and the ports of those that are left free."""
    if name == "packetiser":
        return writer.convert(Packetiser(), name), ""
    network = trained.of_run(None).network
    first = verilog.first_settings(config, network)
    text = "".join(verilog.sources(config, network, first).values())
    kept, ports = [], []
    for found in re.finditer(r"^(module (\w+) .*?^\);\n).*?^endmodule\n", text, re.M | re.S):
        if name == "core" and (found[2] == verilog.TOP or found[2].startswith(INTERFACE)):
            kept.append(found[0])
        else:
            ports.append(f"{found[1]}endmodule\n")
    if name == "wrapper":
        kept = [writer.convert(wrapper.Wrapper(first.address_map.address_bits), wrapper.TOP)]
    return "".join(kept), "".join(ports)


@dataclass(frozen=True)
class Prover:
    """A design that Yosys has read, in a folder of its own."""

    design: Proof
    work: Path

    def proved(self, fault: TiedWire | None = None) -> bool:
        """Whether all its rules hold in every run."""
        self._compile([*self.design.faults, *["lemma_*"] * bool(self.design.inner)], fault)
        if not self.design.inner:
            # With abstraction, as it can otherwise lose itself in counters that do not matter.
            return "Property proved" in self._abc("pdr -t")
        based = "No output asserted in" in self._abc(f"bmc3 -F {INDUCTION_CLOCKS}")
        step = self._abc(f"orpos; ind -F {INDUCTION_CLOCKS}")
        return based and "Networks are equivalent" in step

    def broken_at(self, rule: str, fault: TiedWire | None = None) -> int | None:
        """A clock in which some run breaks this rule, if a short search finds one."""
        self._compile([rule], fault)
        said = self._abc(f"bmc3 -F {SEARCH_CLOCKS}")
        found = re.search(r"was asserted in frame (\d+)", said)
        return int(found[1]) if found else None

    def _compile(self, rules: Sequence[str], fault: TiedWire | None) -> None:
        tie = []
        if fault:
            # An input is renamed, which cuts it off from what drove it.
            wire = "cut_off" if fault.is_input else fault.wire
            tie = [f"cd {fault.module}", f"select -assert-count 1 w:{fault.wire}"]
            tie += [f"setattr -unset init w:{fault.wire}"]
            tie += [f"rename {fault.wire} {wire}"] * fault.is_input
            tie += [f"connect -nomap -set {wire} {fault.value}", "cd"]
        script = [
            "read_rtlil design.il",
            *tie,
            "flatten",
            *(f"select -assert-any c:*{rule}" for rule in rules),
            f"select -set rules {' '.join(f'c:*{rule}' for rule in rules)}",
            "chformal -assert -remove * @rules %d",
            "opt -fast -keepdc; async2sync; chformal -lower; dffunmap; setundef -undriven -anyseq",
            "techmap; aigmap; opt_clean; write_aiger -zinit rules.aig",
        ]
        yosys.run(script, self.work, read_verilog=False)

    def _abc(self, command: str) -> str:
        abc = toolchain.tool("yosys").with_name("yosys-abc")
        arguments = [str(abc), "-c", f"read rules.aig; fold; strash; {command}"]
        return subprocess.check_output(arguments, cwd=self.work, text=True, timeout=TIMEOUT_S)


@contextmanager
def prover(name: str, config: Config) -> Iterator[Prover]:
    """For one of DESIGNS, in a core whose bus has 16 address bits."""
    design = DESIGNS[name]
    with files.scratch() as work:
        for file, text in zip(("design.v", "free.v"), _verilog(name, config), strict=True):
            (work / file).write_text(text)
        for file in design.rules_files:
            shutil.copy(Path(__file__).with_name(file), work)
        defines = f"-DSTRICT={OFFSETS['strict']} -DFLUSH={OFFSETS['output_flush']} {design.defines}"
        script = [
            "read_verilog -lib free.v; read_verilog -noblackbox design.v; proc; memory_collect",
            *(f"expose w:{wire}" for wire in design.inner.split()),
            # A memory's read register is kept, so that a rule may ask it to hold still.
            "cutpoint t:$mem_v2",
            *([f"cutpoint {design.free}"] if design.free else []),
            f"read_verilog -sv -formal {defines} {' '.join(design.rules_files)}",
            "hierarchy -top proof; proc; write_rtlil design.il",
        ]
        yosys.run(script, work, read_verilog=False)
        yield Prover(design, work)
