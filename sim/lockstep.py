"""Holds the Verilog that ships to another form of the same core, at every port in every clock.

    python -m tridoa.sim.lockstep amaranth|ecp5

The other form is what Amaranth's own back end writes, or the ECP5 netlist that goes into a
bitstream. Both cores run side by side in one simulator, under the regression's tests.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from amaranth import Value
from amaranth.back import rtlil

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.config import Config
from tridoa.config.file import load
from tridoa.firmware import verilog
from tridoa.firmware.network import module as network_rtl
from tridoa.firmware.verilog import TOP
from tridoa.network import trained
from tridoa.sim.core import suite
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job
from tridoa.synthesis import ecp5, gates, yosys

# Its tables are deep enough for every kind of block RAM that the default core has.
SMALL = Config().replace(core={"frame_length": 256})
TESTS = (
    *("blocks", "back_pressure", "reset_in_mid_frame", "register_map", "tables"),
    *("commit_in_mid_stream", "sync_stamps", "packets"),
)


def by_amaranth(job: Job) -> dict[str, str]:
    """The core as `amaranth.back.verilog` would write it, by the Yosys that is installed."""
    config, network = job.config, job.trained.network
    first = verilog.first_settings(config, network)
    core = verilog.design(config, network, first, verilog.identifiers(config, network, first))
    ports = [("_".join(path), Value.cast(v), None) for path, _, v in core.signature.flatten(core)]
    net = network_rtl.design(network, config.hls, loadable=True)
    with files.scratch() as work:
        (work / "core.il").write_text(rtlil.convert(core, TOP, ports=ports, emit_src=False))
        (work / "net.il").write_text(
            rtlil.convert(net, yosys.NETWORK, ports=net.ports, emit_src=False)
        )
        script = ["read_rtlil core.il", "read_rtlil net.il", "proc -nomux -norom", "memory_collect"]
        yosys.run([*script, "write_verilog -noattr core"], work)
        return {f"{TOP}.v": (work / "core").read_text()}


def for_ecp5(sources: Mapping[str, str]) -> dict[str, str]:
    """The netlist that a bitstream would be made of."""
    with task("synthesis"), files.scratch() as work:
        for name, text in sources.items():
            (work / name).write_text(text)
        ecp5.synthesise(work, TOP, yosys.keep_blocks(TOP))
        return gates.ecp5_sources(work, TOP)


def side_by_side(ours: Mapping[str, str], other: Mapping[str, str]) -> dict[str, str]:
    """`ours`, with the other core inside. The simulator dies when an output differs.

    Data count only while they are valid, since a RAM's output is otherwise anything.
    """
    text = ours[f"{TOP}.v"]
    top = re.search(rf"^module {TOP} \((.*?)^\);.*?(?=^endmodule)", text, re.S | re.M)
    assert top, f"no module {TOP}"
    outputs = re.findall(r"^  output \w+ +(\[\d+:0\] |)(\w+)", top[1], re.M)
    lines = [f"  wire {bits}other_{name};" for bits, name in outputs]
    joined = "".join(f".{name}(other_{name}), " for _, name in outputs)
    lines.append(f"  other_{TOP} other ({joined}.*);")
    for _, name in outputs:
        valid = re.sub("(data|last|resp)$", "valid", name) if "valid" not in name else name
        differs = f"{name} != other_{name}" + (f" && {valid}" if valid != name else "")
        report = f'"{name} in clock %0d: expected %h, got %h", tridoa_bench.clock, other_{name}'
        lines.append(f"  always @(posedge aclk) if ({differs}) $fatal(1, {report}, {name});")
    renamed = {
        f"other_{name}": re.sub(r"\btridoa_(?=core|network)", "other_tridoa_", body)
        for name, body in other.items()
    }
    joint = "\n".join([text[: top.end()], *lines, text[top.end() :]])
    return {**ours, f"{TOP}.v": joint, **renamed}


def check(job: Job, simulator: runner.Simulator) -> None:
    """Run TESTS on what `side_by_side` gave, and raise the first difference."""
    with files.scratch() as folder:
        runner.check(reversed(suite.run(job, simulator, TESTS, folder, whole=True)))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tridoa.sim.lockstep", description=__doc__)
    parser.add_argument("other", choices=["amaranth", "ecp5"])
    parser.add_argument("--config", type=Path, help="of short antennas (default: frames of 256)")
    args = parser.parse_args()
    try:
        job = Job.of(load(args.config) if args.config else SMALL, trained.shipped())
        ours = job.sources()
        other = by_amaranth(job) if args.other == "amaranth" else for_ecp5(ours)
        check(job, job.simulator(side_by_side(ours, other), optimise=False))
    except TridoaError as error:
        parser.exit(1, f"error: {error}\n")
    print(f"the two agree in every clock of {len(TESTS)} tests")
    return 0


if __name__ == "__main__":
    sys.exit(main())
