"""The C simulation of any io_parallel hls4ml project, compiled once into the user's cache.

It runs as a program of its own that reads and writes raw codes, so no value passes through a
float and a crash in the C++ is an error message. Compiling it also proves that the weights which
HLS would build, under `__SYNTHESIS__`, are the ones that it simulates.
"""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.network.fixed_point import Codes, Floats, Format
from tridoa.network.integer import MAX_CODE_BITS

_BRIDGE = Path(__file__).parent / "templates" / "bridge.cpp"
_COMPILE = ("g++", "-O1", "-std=c++14", "-w", '-DWEIGHTS_DIR="weights"', "-o", "csim", "bridge.cpp")
_SOURCE_SUFFIXES = (".cpp", ".h", ".txt")


class Array(NamedTuple):
    """An argument of the top function."""

    name: str
    size: int
    format: Format


@dataclass(frozen=True)
class CSimulation:
    """A compiled project."""

    folder: Path

    @property
    def arrays(self) -> list[Array]:
        """The top function's arguments, inputs first."""
        rows = map(str.split, (self.folder / "arrays.txt").read_text().splitlines())
        return [Array(name, int(n), Format(int(w), int(f), s == "1")) for name, n, w, f, s in rows]

    def __call__(self, codes: Codes, inputs: int = 1) -> Codes:
        """A row of the output arrays' codes for each row of the first `inputs` arrays' codes."""
        formats = [array.format for array in self.arrays[inputs:] for _ in range(array.size)]
        output = _run(self.folder, [str(inputs)], codes.astype(np.int64).tobytes()).stdout
        if len(output) != 8 * len(codes) * len(formats):
            raise TridoaError("the C simulation did not give a result for every input")
        bits = np.frombuffer(output, np.int64).reshape(len(codes), len(formats))
        return np.stack([form.from_bits(bits[:, j]) for j, form in enumerate(formats)], axis=1)

    def trace(self, vector: Codes, inputs: int = 1) -> dict[str, Floats]:
        """The values that each layer gives for one input, by hls4ml's name for the layer."""
        done = _run(self.folder, [str(inputs), "trace"], vector.astype(np.int64).tobytes())
        rows = [line.split() for line in done.stderr.decode().splitlines() if line[:4] == "tap "]
        return {row[1]: np.array([float.fromhex(word) for word in row[2:]]) for row in rows}


def _run(folder: Path, arguments: Sequence[str], data: bytes) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(
        [folder / "csim", *arguments], cwd=folder, input=data, capture_output=True
    )
    complaints = [line for line in done.stderr.splitlines() if not line.startswith(b"tap ")]
    # hls4ml reports a weights file of the wrong length, and carries on.
    if done.returncode or any(line.startswith(b"ERROR") for line in complaints):
        cause = (
            complaints[0].decode(errors="replace") if complaints else f"status {done.returncode}"
        )
        raise TridoaError(f"the C simulation failed: {cause}")
    return done


def top_function(project: Path) -> str:
    """The project's name, which is that of its top function and its top module."""
    names = [file.name.removesuffix("_bridge.cpp") for file in project.glob("*_bridge.cpp")]
    names = [name for name in names if (project / "firmware" / f"{name}.cpp").is_file()]
    if len(names) != 1 or not names[0].isidentifier():
        raise TridoaError(
            f"{project} is not an hls4ml project: it needs NAME_bridge.cpp and firmware/NAME.cpp"
        )
    return names[0]


def of_project(project: Path) -> CSimulation:
    """Compile the project's C++ with g++. None of its scripts or libraries is used."""
    top, firmware = top_function(project), project / "firmware"
    paths = sorted(path for path in firmware.rglob("*") if path.suffix in _SOURCE_SUFFIXES)
    names = [path.relative_to(firmware).as_posix() for path in paths]
    bridge = _bridge(firmware, top)

    def compile_into(folder: Path) -> None:
        for name in (name for name in names if name.endswith(".txt")):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(firmware / name, folder / name)
        (folder / "bridge.cpp").write_text(bridge)
        _compile(firmware.absolute(), folder)
        (folder / "arrays.txt").write_bytes(_run(folder, [], b"").stdout)
        for array in CSimulation(folder).arrays:
            if array.format.width > MAX_CODE_BITS:
                raise TridoaError(f"{array.name} is wider than the limit of {MAX_CODE_BITS} bits")

    key = files.digest(bridge, *_COMPILE, *names, *paths)
    return CSimulation(files.cached_folder("csim", key, compile_into))


def _bridge(firmware: Path, top: str) -> str:
    """The top function's source, with a tap after each layer, inside our main program."""
    source = (firmware / f"{top}.cpp").read_text(errors="replace")
    header = re.sub(r"//.*", "", (firmware / f"{top}.h").read_text(errors="replace"))
    prototype = re.search(rf"void\s+{top}\s*\(([^)]*)\)", header)
    if prototype is None or "hls::stream" in prototype[1]:
        raise TridoaError(f"{top} does not take plain arrays; build it with io_type='io_parallel'")
    declarations = [part.replace("&", "").strip() for part in prototype[1].split(",")]
    arguments = [re.findall(r"\w+", part.partition("[")[0])[-1] for part in declarations]
    arrays = [name for name, part in zip(arguments, declarations, strict=True) if "[" in part]
    namespace = re.search(r"^namespace (\w+)", header, re.MULTILINE)
    layer = r"^(\s*nnet::.*\(.*\b(layer\d+_out)\b.*\);) // (\w+)$"
    weights = re.findall(r"nnet::load_weights_from_txt<(\w+), \d+>\((\w+),", source)
    literals = f"tridoa_synthesised::{namespace[1]}" if namespace else "tridoa_synthesised"
    fields = {
        "HEADERS": "\n".join(
            f'typedef double {kind};\n#undef {name.upper()}_H_\n#include "weights/{name}.h"'
            for kind, name in weights
        ),
        "COMPARISONS": "".join(
            f'tridoa::compare("{name}", {name}, {literals}::{name}); ' for _, name in weights
        ),
        "SOURCE": re.sub(layer, r'\1 tridoa::tap("\3", \2);', source, flags=re.MULTILINE),
        "NAMESPACE": f"using namespace {namespace[1]};" if namespace else "",
        "DECLARATIONS": "".join(f"static {part}; " for part in declarations),
        "ARRAYS": ", ".join(f'tridoa::array("{name}", {name})' for name in arrays),
        "CALL": f"{top}({', '.join(arguments)})",
    }
    return re.sub(r"@(\w+)@", lambda match: fields[match[1]], _BRIDGE.read_text())


def _compile(firmware: Path, folder: Path) -> None:
    if shutil.which("g++") is None:
        raise TridoaError("g++ is not on PATH; install make and g++")
    command = [*_COMPILE, "-I", str(firmware), "-I", str(firmware / "ap_types")]
    with task("compiling the C simulation"):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = re.search(r".*\berror\b.*", done.stderr)
        raise TridoaError(
            f"g++ cannot compile {firmware}: {cause[0] if cause else 'it was stopped'}"
        )
