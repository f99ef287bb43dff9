"""Build a Verilator model once, run cocotb tests on it, and judge them by their results file."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import cocotb_tools.config
import find_libpython

from tridoa.base import files, machine, toolchain
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task

WAVES, LOG = "waves.vcd", "simulator.log"
_HDL_SUFFIXES = (".vlt", ".v", ".sv")
_VERILATOR_FLAGS = (
    *("--cc", "--exe", "--vpi", "--timing", "--prefix", "Vtop", "--timescale", "1ns/1ps"),
    *("--no-public-flat-rw", "-O3", "--x-assign", "fast", "-Wno-fatal", "-Wno-lint", "-Wno-style"),
    *("--output-split", "0"),  # few translation units: the headers are slow to compile
    *("--output-split-cfuncs", "300"),  # g++ makes slower code of one huge function, and slowly
    *("--converge-limit", "10000"),  # for testbench.sv's bursts; older releases stop at 100
    *("-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator"),
)


@dataclass(frozen=True)
class Case:
    """The outcome of one test. `failure` is None if it passed."""

    name: str
    seconds: float
    failure: str | None = None

    @property
    def passed(self) -> bool:
        return self.failure is None


@dataclass(frozen=True)
class Simulator:
    """A compiled model. Its folder also holds the files that the HDL reads, such as ROMs."""

    top: str
    folder: Path
    waves: bool

    def run(
        self,
        module: str,
        folder: Path,
        *,
        test_filter: str | None = None,
        environment: Mapping[str, str] | None = None,
        timeout_s: float = 3600,
        poll: Callable[[], object] = lambda: None,
    ) -> list[Case]:
        """Run the cocotb tests of `module`, by its import name, with `folder` as working folder.

        That folder receives results.xml, simulator.log and any waveforms. `test_filter` is a
        regular expression for test names, and `poll` is called a few times a second. A crash, a
        hang or a run of no tests gives a failed case, so the list is never empty.
        """
        folder = folder.absolute()
        shutil.copytree(self.folder / "data", folder, dirs_exist_ok=True)
        results, log = folder / "results.xml", folder / LOG
        results.unlink(missing_ok=True)
        variables = self._environment(module, results) | dict(environment or {})
        if test_filter:
            variables["COCOTB_TEST_FILTER"] = test_filter
        command = [str(self.folder / "Vtop"), *(["--trace", "--trace-file", WAVES] * self.waves)]
        started = time.monotonic()
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        status = _wait(process, timeout_s, poll)
        cases = read_results(results)
        fault = None
        if status is None:
            fault = f"was stopped after {timeout_s:g} s"
        elif status != 0:
            fault = f"died with status {status}"
        elif not cases:
            fault = "ran no test"
        if fault:
            failure = f"the simulator {fault}: {_last_words(log.read_text(errors='replace'))}"
            cases.append(Case("simulator", time.monotonic() - started, failure))
        write_results(cases, results)
        return cases

    def _environment(self, module: str, results: Path) -> dict[str, str]:
        libpython = os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()
        if libpython is None:
            raise TridoaError("cocotb needs Python's shared library; install libpython")
        # A user's own cocotb settings would choose other tests, or none.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("COCOTB_", "GPI_"))}
        libraries = [str(cocotb_tools.config.libs_dir), os.environ.get("LD_LIBRARY_PATH", "")]
        return inherited | {
            "GPI_USERS": f"{libpython};{cocotb_tools.config.pygpi_entry_point()}",
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
            "PYGPI_PYTHON_BIN": sys.executable,
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "TOPLEVEL_LANG": "verilog",
            "COCOTB_TOPLEVEL": self.top,
            "COCOTB_TEST_MODULES": module,
            "COCOTB_RESULTS_FILE": str(results),
            "COCOTB_RANDOM_SEED": "1",
            "COCOTB_TRUST_INERTIAL_WRITES": "1",
            "COCOTB_REWRITE_ASSERTION_FILES": "",
            "COCOTB_ANSI_OUTPUT": "0",
        }


def exactly(tests: Iterable[str]) -> str:
    """The filter for these tests and no others."""
    return rf"\.({'|'.join(tests)})$"


def name() -> str:
    """The simulator and its version, for reports."""
    return f"Verilator {toolchain.version('verilator')}"


def build(
    top: str,
    sources: Mapping[str, str],
    *,
    waves: bool = False,
    optimise: bool = True,
    flags: Sequence[str] = (),
) -> Simulator:
    """Compile `sources` (file name: text), or find the result in the cache.

    Files other than .v, .sv and .vlt are to be included, or read from the working folder. cocotb
    sees the signals of `top` alone. Without `optimise` a large model compiles several times
    sooner and runs several times slower. `flags` go to Verilator.
    """
    for file in sources:
        if not re.fullmatch(r"\w[\w.-]*", file):
            raise TridoaError(f"Verilator cannot take a file named {file!r}; rename it")
    options = [*_VERILATOR_FLAGS, *flags, *(["--trace"] * waves), "--top-module", top]
    level = "-O2" if optimise else "-O0"
    texts = [text for item in sorted(sources.items()) for text in item]
    key = files.digest(name(), version("cocotb"), level, *options, *texts)

    def compile_into(folder: Path) -> None:
        (folder / "data").mkdir()
        with task(f"compiling {top}"), files.scratch() as work:
            for file, text in sources.items():
                (work / file).write_text(text)
                if not file.endswith((*_HDL_SUFFIXES, ".h")):
                    (folder / "data" / file).write_text(text)
            _verilate(work, top, [f for f in sources if f.endswith(_HDL_SUFFIXES)], options)
            _make(work, level)
            shutil.move(work / "Vtop", folder / "Vtop")

    return Simulator(top, files.cached_folder("simulators", key, compile_into), waves)


def _verilate(work: Path, top: str, names: list[str], options: list[str]) -> None:
    # Make splits paths at spaces, so everything that it reads is reached from inside `work`.
    (work / "cocotb").symlink_to(cocotb_tools.config.libs_dir)
    shutil.copy(cocotb_tools.config.share_dir / "lib/verilator/verilator.cpp", work / "main.cpp")
    (work / "public.vlt").write_text(
        f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'
    )
    verilator = str(toolchain.tool("verilator"))
    _call([verilator, *options, "-Mdir", ".", "public.vlt", "main.cpp", *names], work)


def _make(work: Path, level: str) -> None:
    make = ["make", "-f", "Vtop.mk", f"-j{min(machine.cores(), 4)}"]
    # Verilator's own library takes longer to compile than most models, and is the same for all.
    classes = (work / "Vtop_classes.mk").read_text()
    objects = [f"{part}.o" for part in re.findall(r"^\s+(verilated\w*)", classes, re.MULTILINE)]
    switches = re.findall(r"^VM_(?:TIMING|COVERAGE) = \d", classes, re.MULTILINE)
    compiler = _call(["g++", "--version"], work)

    def compile_library(parts: list[str], folder: Path) -> None:
        _call([*make, "OPT_GLOBAL=-O1", *parts], work)
        for part in parts:
            shutil.copy(work / part, folder)

    tracing = [part for part in objects if "vcd" in part]
    for parts in filter(None, ([part for part in objects if part not in tracing], tracing)):
        key = files.digest(name(), compiler, *parts, *switches)
        library = files.cached_folder("verilated", key, partial(compile_library, parts))
        for part in parts:
            shutil.copy(library / part, work)
    # Only the code that runs at every clock is worth optimising, not the memories' contents.
    _call([*make, f"OPT_FAST={level}", "OPT_SLOW=-O0", "VM_PARALLEL_BUILDS=1"], work)


def _call(command: list[str], folder: Path) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env=toolchain.environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        cause = re.search(r"^(%Error|.*\berror\b).*", done.stdout, re.MULTILINE)
        words = cause[0] if cause else _last_words(done.stdout)
        raise TridoaError(f"{Path(command[0]).name} failed to build the simulator: {words}")
    return done.stdout


def _wait(
    process: subprocess.Popen[bytes], timeout_s: float, poll: Callable[[], object]
) -> int | None:
    """The exit status, or None if time ran out. The process never outlives this call."""
    deadline = time.monotonic() + timeout_s
    try:
        while time.monotonic() < deadline:
            try:
                return process.wait(0.25)
            except subprocess.TimeoutExpired:
                poll()
        return None
    finally:
        process.kill()
        process.wait()


def _last_words(log: str) -> str:
    lines = log.strip().splitlines() or ["it printed nothing"]
    fatal = [line for line in lines if "%Fatal" in line]  # the %Error after it names no cause
    errors = [line for line in lines if re.search(r"Error\b", line)]
    return " ".join((fatal or errors or lines)[-1].split())


def read_results(path: Path) -> list[Case]:
    """The tests that ran, from a JUnit file; none if it is missing or cut short."""
    try:
        tree = ElementTree.parse(path)
    except (OSError, ElementTree.ParseError):
        return []
    cases = []
    for test in tree.iter("testcase"):
        faults = [child for child in test if child.tag in ("failure", "error")]
        failure = (faults[0].get("message") or faults[0].get("type", "failed")) if faults else None
        if test.find("skipped") is None:
            cases.append(Case(test.attrib["name"], float(test.get("time", 0)), failure))
    return cases


def write_results(cases: Sequence[Case], path: Path) -> None:
    """Write the cases of one run, or of several, as a JUnit file."""
    failed = sum(not case.passed for case in cases)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="tridoa", tests=str(len(cases)), failures=str(failed)
    )
    for case in cases:
        test = ElementTree.SubElement(
            suite, "testcase", classname="tridoa", name=case.name, time=f"{case.seconds:.3f}"
        )
        if case.failure is not None:
            ElementTree.SubElement(test, "failure", message=case.failure)
    ElementTree.indent(root)
    with files.atomic_file(path) as file:
        ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def check(cases: Iterable[Case]) -> None:
    """Raise the first failure."""
    for case in cases:
        if not case.passed:
            raise TridoaError(f"test {case.name} failed: {case.failure}")
