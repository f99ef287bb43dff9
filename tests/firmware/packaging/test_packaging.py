"""The constraints, the Tcl scripts and the FuseSoC core."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tridoa.base import toolchain
from tridoa.synthesis import yosys

# Each of Vivado's commands prints itself. A query gives back what it was asked for.
STAND_INS = r"""
proc unknown args { puts $args; return "<[join $args]>" }
proc get_sites {quiet pattern} {
    if {[string match $pattern $::env(SITE)]} { return [list $::env(SITE) other] }
}
proc get_timing_paths args {}
proc get_property args { return 8 }
source $::env(SCRIPT)
"""


def vivado(script, folder, *arguments, site=""):
    (folder / "vivado.tcl").write_text(STAND_INS)
    tclsh = shutil.which("tclsh") or toolchain.installed("yosys") / "bin" / "tclsh"
    environment = toolchain.environment() | {"SCRIPT": str(script), "SITE": site}
    command = [tclsh, "vivado.tcl", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("site", ["BUFGCTRL_X0Y0", "BUFGCE_X0Y4"])
def test_the_clock_has_a_buffer_before_anything_is_placed(firmware, tmp_path, site):
    copy = shutil.copytree(firmware, tmp_path / "firmware")
    said = vivado(copy / "vivado_build.tcl", tmp_path, site=site).stdout
    source = said.index(f"set_property HD.CLK_SRC {site} {{<get_ports aclk>}}")
    assert said.index("synth_design") < source < said.index("place_design")


def test_the_ip_is_packaged_with_late_constraints_and_overwrites_nothing(firmware, tmp_path):
    copy = shutil.copytree(firmware, tmp_path / "a [run] of $mine")
    done = vivado(copy / "ip/package_ip.tcl", tmp_path, "repository")
    assert done.returncode == 0, done.stderr
    added = set(re.findall(r"(\w+\.(?:v|xdc))\}", done.stdout))
    assert added == {"tridoa_ip.v", "tridoa_core.v", "tridoa_network.v", "tridoa_ip.xdc"}
    steps = ["top tridoa_ip", "PROCESSING_ORDER LATE", "ipx::package_project", "ipx::save_core"]
    assert sorted(steps, key=done.stdout.index) == steps
    for arguments in ([], [copy.name]):
        refused = vivado(copy / "ip/package_ip.tcl", tmp_path, *arguments)
        assert (refused.returncode, refused.stdout) == (1, "")


def test_every_port_bar_sync_is_labelled_for_ip_integrator(firmware):
    head = (firmware / "ip/tridoa_ip.v").read_text().split("module tridoa_ip (")[1].split(");")[0]
    ports = {line.rstrip(",").split()[-1]: line for line in head.strip().splitlines()}
    assert [name for name, line in ports.items() if "X_INTERFACE_INFO" not in line] == ["sync"]
    assert '"xilinx.com:interface:aximm:1.0 s_axil AWADDR"' in ports["s_axil_awaddr"]
    assert '"xilinx.com:interface:axis:1.0 m_axis TKEEP"' in ports["m_axis_tkeep"]
    assert "ASSOCIATED_BUSIF s_axil:m_axis, ASSOCIATED_RESET aresetn" in ports["aclk"]


def test_the_constraints_cover_every_path_between_two_clocks(firmware, tmp_path):
    said = vivado(firmware / "ip/tridoa_ip.xdc", tmp_path).stdout
    limits = re.findall(r"set_max_delay .*-datapath_only -from (.*) -to .* \*(\w+)_reg", said)
    own = {}  # for each ending of a name, the port whose clock is left out of its limit
    for (sources, suffix), port in zip(
        limits, re.findall(r"^get_ports (\w+)$", said, re.M), strict=True
    ):
        assert "filter" in sources and "NAME != " in sources
        own[suffix] = port
    script = [
        f"read_verilog -lib {firmware}/tridoa_core.v; read_verilog {firmware}/ip/tridoa_ip.v",
        "hierarchy -top tridoa_ip; proc; flatten; memory_collect; memory_map; opt_clean",
    ]
    yosys.run([*script, "write_json netlist.json"], tmp_path, read_verilog=False)
    top = json.loads((tmp_path / "netlist.json").read_text())["modules"]["tridoa_ip"]

    def pins(cell, direction):
        names = [p for p, way in cell["port_directions"].items() if way == direction]
        return {bit for name in names for bit in cell["connections"][name]}

    def clock(cell):
        return cell["connections"].get("CLK", cell["connections"].get("aclk", [None]))[0]

    drivers = {bit: cell for cell in top["cells"].values() for bit in pins(cell, "output")}
    caught = {
        (bit, top["ports"][port]["bits"][0])
        for name, net in top["netnames"].items()
        for suffix, port in own.items()
        for bit in net["bits"] * name.endswith(suffix)
    }
    crossings = 0
    for name, cell in top["cells"].items():
        seen, clocks, pending = set(), set(), pins(cell, "input") if clock(cell) else set()
        while pending:
            seen.add(bit := pending.pop())
            if bit in drivers and clock(drivers[bit]):
                clocks.add(clock(drivers[bit]))
            elif bit in drivers:
                pending |= pins(drivers[bit], "input") - seen
        if clocks - {clock(cell)}:
            crossings += 1
            outputs = {(bit, clock(cell)) for bit in pins(cell, "output")}
            assert outputs <= caught, f"{name} takes a value from another clock"
    assert crossings == 13


def test_fusesoc_lints_a_design_that_depends_on_the_core(firmware, tmp_path):
    (tmp_path / "mine.core").write_text(
        "CAPI=2:\nname: ::mine:1\nfilesets: {rtl: {depend: ['::tridoa']}}\ntargets:\n"
        "  lint: {filesets: [rtl], toplevel: tridoa_ip, flow: lint,\n"
        "    flow_options: {tool: verilator}}\n"
    )
    homes = dict.fromkeys(("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(tmp_path))
    for core in ("::mine", "::tridoa"):
        command = [sys.executable, "-m", "fusesoc.main", "--cores-root", firmware]
        command += ["--cores-root", ".", "run", "--target", "lint", core]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=toolchain.environment() | homes,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert list(tmp_path.glob(f"build/{core[2:]}*/lint/src/*/tridoa_core.v"))
