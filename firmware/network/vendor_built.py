"""Verilog that Vivado HLS or Vitis HLS built: its files, its ports by name, and a wrapper."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tridoa.base.errors import TridoaError
from tridoa.firmware.network.ports import TOP
from tridoa.network.integer import Network

CONTROL = ("ap_clk", "ap_rst", "ap_start", "ap_done", "ap_idle", "ap_ready")
_SUFFIXES = (".v", ".vh", ".dat")
MAX_RTL_BYTES = 500 << 20


class Port(NamedTuple):
    """A data port. Its strobe is `<name>_ap_vld`, which Vitis HLS 2021.1 leaves off an input."""

    name: str
    width: int
    strobed: bool = True

    def connections(self, data: str, strobe: str) -> dict[str, str]:
        return {self.name: data} | ({f"{self.name}_ap_vld": strobe} if self.strobed else {})


@dataclass(frozen=True)
class Interface:
    """The top module of an io_parallel design, with its data ports in their declared order."""

    module: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @classmethod
    def of(cls, sources: Mapping[str, str]) -> Interface:
        """That of the one module which has HLS's control ports and is used by no other."""
        texts = [text for name, text in sources.items() if name.endswith(".v")]
        text = re.sub(r"//.*|/\*[\s\S]*?\*/", "", "\n".join(texts))
        bodies = dict(re.findall(r"^\s*module\s+(\w+)([\s\S]*?)\bendmodule", text, re.MULTILINE))
        used = set(
            re.findall(r"^\s*(\w+)\s+(?:#|\w+\s*\()", "\n".join(bodies.values()), re.MULTILINE)
        )
        tops = [name for name, body in bodies.items() if name not in used and "ap_start" in body]
        if len(tops) != 1:
            found = ", ".join(tops) or "none"
            raise TridoaError(f"the Verilog needs one top module with ap_start, and has {found}")
        return cls._from_body(tops[0], bodies[tops[0]])

    @classmethod
    def _from_body(cls, module: str, body: str) -> Interface:
        pattern = r"\b(input|output)\s+(?:(?:wire|reg|signed)\s+)*(?:\[(\d+):0\]\s*)?(\w+)"
        body = re.sub(r"\bfunction\b[\s\S]*?\bendfunction", "", body)
        declared = {name: (way, int(top or 0) + 1) for way, top, name in re.findall(pattern, body)}
        if module == TOP:  # tridoa's own, whose weights can be loaded through further ports
            declared = {name: declared[name] for name in declared if not name.startswith("memory_")}
        # Older releases of hls4ml also put out the arrays' sizes, which carry no result.
        data = [n for n in declared if f"{n}_ap_vld" in declared and not n.startswith("const_size")]
        # A stream or a memory has handshake ports of its own among the outputs, and fails below.
        data += [
            name
            for name, (way, _) in declared.items()
            if way == "input" and name not in data and not re.search(r"^ap_|_ap_vld$", name)
        ]
        known = {*CONTROL, *data, *(f"{name}_ap_vld" for name in data)}
        odd = [name for name in declared if name not in known and not name.startswith("const_size")]
        odd += [f"no {name}" for name in CONTROL if name not in declared]
        inputs, outputs = (
            tuple(
                Port(name, width, f"{name}_ap_vld" in declared)
                for name, (direction, width) in declared.items()
                if name in data and direction == way
            )
            for way in ("input", "output")
        )
        if odd or not inputs or not outputs:
            raise TridoaError(
                f"module {module} has {odd[0] if odd else 'no data ports'}, so it is not an hls4ml "
                "io_parallel top; build it with io_type='io_parallel'"
            )
        return cls(module, inputs, tuple(sorted(outputs, key=lambda port: element(port.name))))

    def instance(self, name: str, connections: Mapping[str, str]) -> str:
        """Verilog that instantiates the module, connecting by name."""
        ports = ",\n".join(f"    .{port}({signal})" for port, signal in connections.items())
        return f"  {self.module} {name} (\n{ports}\n  );"


def element(port: str) -> tuple[str, int]:
    """The C++ array and the index that an output port stands for. Vivado HLS appends `_V`."""
    match = re.fullmatch(r"(.+?)(?:_(\d+))?(?:_V)?", port)
    assert match
    return match[1], int(match[2] or 0)


def read(folder: Path) -> dict[str, str]:
    """The Verilog and ROMs in `folder`, or in the `syn/verilog` of a project that it holds."""
    if not folder.is_dir():
        raise TridoaError(f"{folder} is not a folder")
    layouts = (
        ".",
        "verilog",
        "syn/verilog",
        "*/syn/verilog",
        "*/*/syn/verilog",
        "*/*/*/syn/verilog",
    )
    for layout in layouts:
        found = sorted({file.parent for file in folder.glob(f"{layout}/*.v")})
        if len(found) > 1:
            raise TridoaError(f"both {found[0]} and {found[1]} hold Verilog; name one of them")
        if found:
            paths = sorted(file for file in found[0].iterdir() if file.suffix in _SUFFIXES)
            if sum(file.stat().st_size for file in paths) > MAX_RTL_BYTES:
                raise TridoaError(f"{found[0]} is over the limit of {MAX_RTL_BYTES >> 20} MB")
            texts = {file.name: file.read_text("utf-8-sig", errors="replace") for file in paths}
            _require_roms(texts, found[0])
            return texts
    raise TridoaError(f"{folder} holds no Verilog; run HLS first, which writes syn/verilog")


def _require_roms(texts: Mapping[str, str], folder: Path) -> None:
    """A simulator only warns of a missing ROM, and then computes with zeros."""
    for name, text in texts.items():
        for rom in re.findall(r'\$readmem[hb]\s*\(\s*"(?:\./)?([^"]+)"', text):
            if rom not in texts:
                raise TridoaError(f"{name} reads {rom}, which is not in {folder}")


def wrapped(network: Network, folder: Path, module: str = TOP) -> dict[str, str]:
    """The vendor's files, and wires that give them the open network's name and ports."""
    texts = read(folder)
    top = Interface.of(texts)
    width, result_width = network.inputs * network.input_format.width, network.output_format.width
    built = [port.width for port in top.inputs], [port.width for port in top.outputs]
    if built != ([width], [result_width] * network.outputs):
        raise TridoaError(
            f"{folder} was built from another network: it has inputs of {built[0]} bits and "
            f"outputs of {built[1]}, not [{width}] and {[result_width] * network.outputs}"
        )
    if top.module == module:
        return texts
    # With ap_start high and no valid input, HLS's pipeline stalls, results in flight included.
    start = "ap_start & features_ap_vld"
    connections = {name: name for name in CONTROL} | {"ap_start": start}
    connections |= top.inputs[0].connections("features", start)
    ports = [f"input {name}" for name in ("ap_clk", "ap_rst", "ap_start", "features_ap_vld")]
    ports += [f"input [{width - 1}:0] features", *(f"output {name}" for name in CONTROL[3:])]
    for i, port in enumerate(top.outputs):
        connections |= port.connections(f"result_{i}", f"result_{i}_ap_vld")
        ports += [f"output [{result_width - 1}:0] result_{i}", f"output result_{i}_ap_vld"]
    header = ",\n".join(f"  {port}" for port in ports)
    return texts | {
        f"{module}.v": f"// Written by tridoa: {top.module}, from HLS, in the network's place.\n"
        f"module {module} (\n{header}\n);\n{top.instance('built', connections)}\nendmodule\n"
    }
