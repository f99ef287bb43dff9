"""Synthesised netlists, with the cell models that Verilator needs to simulate them."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

import jinja2

from tridoa.base import files
from tridoa.synthesis import ecp5, xilinx, yosys

BLOCK_RAMS = {"RAMB18E1": 18, "RAMB36E1": 36}  # kilobits
_INVERTIBLE = "CLKARDCLK CLKBWRCLK ENARDEN ENBWREN RSTRAMARSTRAM RSTRAMB RSTREGARSTREG RSTREGB"
# Parameters of a block RAM, each with the one value that our model takes.
_UNMODELLED = {
    **dict.fromkeys(("RAM_EXTENSION_A", "RAM_EXTENSION_B", "INIT_FILE"), '"NONE"'),
    **dict.fromkeys(("EN_ECC_READ", "EN_ECC_WRITE"), '"FALSE"'),
    **{f"IS_{pin}_INVERTED": "0" for pin in _INVERTIBLE.split()},
}
# Netlists and cell libraries are not written to please a linter.
_WAIVED = (
    "WIDTH",
    "UNSIGNED",
    "PINMISSING",
    "UNOPTFLAT",
    "MULTIDRIVEN",
    "INITIALDLY",
    "COMBDLY",
    "SPECIFYIGN",
)
_WAIVERS = "".join(f"/* verilator lint_off {warning} */\n" for warning in _WAIVED)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def sources(verilog: Path, top: str = yosys.CORE) -> dict[str, str]:
    """File names and Verilog to simulate in place of the folder's.

    This is the netlist whose area is reported. It keeps the top's ports and its blocks.
    """
    used = xilinx.synthesise(verilog, top).cells
    netlist = (xilinx.products(verilog, top) / xilinx.NETLIST).read_text()
    return {f"{top}.v": _WAIVERS + netlist, "cells.sv": cell_models(used)}


def ecp5_sources(work: Path, top: str) -> dict[str, str]:
    """The netlist that `ecp5.synthesise` has left in `work` for nextpnr, as one flat module."""
    script = [f"read_json {ecp5.NETLIST}", "delete =A:blackbox =A:whitebox"]
    script += ["read_verilog -nowb -D NO_INCLUDES +/ecp5/cells_sim.v", "delete =DP16KD =MULT18X18D"]
    script += [f"hierarchy -top {top}", "setattr -mod -unset keep_hierarchy", "proc"]
    script += ["opt_expr -fine", "opt_clean -purge", "flatten -noscopeinfo", "rename -hide"]
    script += ["opt_expr -fine", "opt_clean -purge", "write_verilog -noattr gates"]
    yosys.run(script, work, read_verilog=False)
    return {
        f"{top}.v": _WAIVERS + (work / "gates").read_text(),
        "cells.sv": _WAIVERS + _TEMPLATES.get_template("ecp5_blocks.v").render(),
    }


def cell_models(used: Collection[str]) -> str:
    """Verilog for those of these names that are 7-series cells."""
    with files.scratch() as work:
        yosys.run(["write_file library +/xilinx/cells_sim.v"], work)
        library = (work / "library").read_text()
    # Yosys's library has only the timing of the block RAMs, so their behaviour is ours.
    models = [
        _block_ram(cell) if cell in BLOCK_RAMS else module[0]
        for module in re.finditer(
            r"^module (\w+).*?^endmodule\n", library, re.DOTALL | re.MULTILINE
        )
        if (cell := module[1]) in used
    ]
    return _WAIVERS + "\n".join(models)


def _block_ram(name: str) -> str:
    kilobits = BLOCK_RAMS[name]
    return _TEMPLATES.get_template("block_ram.v").render(
        name=name, kilobits=kilobits, half=kilobits * 8 // 9, unmodelled=_UNMODELLED
    )
