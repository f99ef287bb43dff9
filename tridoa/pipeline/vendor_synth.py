"""`tridoa hls --synth`: Vivado HLS or Vitis HLS on the hls4ml project."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.hls import provenance
from tridoa.hls.provenance import HLS_SCRIPT
from tridoa.report.vendor import finding
from tridoa.report.vendor.folder import read

LOG = "synth.log"
COMMANDS = {  # for each back end, in order of preference
    "vivado": [["vivado_hls", "-f", HLS_SCRIPT]],
    "vitis": [["vitis-run", "--tcl", HLS_SCRIPT, "--mode", "hls"], ["vitis_hls", "-f", HLS_SCRIPT]],
}
_PRODUCTS = {"vivado": "Vivado HLS (part of Vivado up to 2020.1)", "vitis": "Vitis HLS"}
_EARLIER_BUILD = shutil.ignore_patterns(
    ".*", "*_prj", "*.rpt", "*.log", "*_csynth.xml", "csynth.xml", provenance.RECORD
)
_BULK = shutil.ignore_patterns(".*", "xsim.dir", "*.wdb")
# Vitis logs this in a good run too: hls4ml's script tries an option that only Vivado HLS has.
_HARMLESS = "[HLS 200-101]"


def find(backend: str | None) -> list[str]:
    """The command of this back end, or with None of either, or an error saying what to install."""
    installed = {
        name: [[program, *words[1:]] for words in commands if (program := shutil.which(words[0]))]
        for name, commands in COMMANDS.items()
    }
    if usable := [
        words for name in installed if backend in (name, None) for words in installed[name]
    ]:
        return usable[0]
    if backend is None:
        raise TridoaError(
            f"vitis-run, vitis_hls or vivado_hls is not on PATH: install {_PRODUCTS['vitis']} or "
            f"{_PRODUCTS['vivado']}, and source its settings64.sh"
        )
    wanted = " or ".join(words[0] for words in COMMANDS[backend])
    other = next(name for name in COMMANDS if name != backend)
    instead = "which is installed" if installed[other] else "if that is what you have"
    raise TridoaError(
        f"{wanted} is not on PATH: install {_PRODUCTS[backend]} and source its settings64.sh, "
        f'or set hls.backend = "{other}" for {other.title()} HLS, {instead}'
    )


def build(config: Config, project: Path, folder: Path) -> list[finding.Finding]:
    """Build a clean copy of the project, and leave it in `folder` with its log, pass or fail.

    The steps are C simulation, C synthesis, C/RTL co-simulation and, if `vivado` is on PATH, logic
    synthesis.
    """
    command = find(config.hls.backend)
    name = Path(command[0]).name
    expected = {"estimate": "C synthesis", "cosim": "co-simulation"}
    with files.scratch() as scratch:  # the tools refuse a path with a space
        work = Path(shutil.copytree(project, scratch / "vendor", ignore=_EARLIER_BUILD))
        provenance.record_hls_builds(work)
        if shutil.which("vivado"):
            expected["utilisation"] = "utilisation"
            if config.hls.backend == "vivado":
                command.append("vsynth=1")
            else:
                with (work / "build_opt.tcl").open("a") as options:
                    options.write("\nset opt(vsynth) 1\n")
        status, error = _stream(command, work)
        shutil.copytree(
            work, folder, ignore=_BULK, ignore_dangling_symlinks=True, dirs_exist_ok=True
        )
        if status:
            raise TridoaError(f"{name} exited with status {status}: {error or f'see {LOG}'}")
        findings = read(work, [project])
    for kind, report in expected.items():
        if not any(each.kind == kind and each.standing == "current" for each in findings):
            raise TridoaError(f"{name} wrote no {report} report: {error or f'see {LOG}'}")
    if faults := finding.faults(findings):
        raise TridoaError("; ".join(faults))
    return findings


def _stream(command: list[str], work: Path) -> tuple[int, str]:
    """Show and keep the tool's output. Returns its exit status and its first error."""
    error = ""
    with (
        (work / LOG).open("w") as kept,
        subprocess.Popen(
            command,
            cwd=work,
            stdin=subprocess.DEVNULL,  # after an error the tools wait at a prompt
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as tool,
    ):
        for line in tool.stdout or ():
            kept.write(line)
            log.info("%s", line.rstrip())
            if not error and line.startswith("ERROR") and _HARMLESS not in line:
                error = line.strip()
    return tool.returncode, error
