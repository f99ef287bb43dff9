"""The cosim stage: the network's and the whole core's cocotb tests, and their figures."""

from __future__ import annotations

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.firmware import timing, verilog
from tridoa.firmware.network import module as network_rtl
from tridoa.network import trained
from tridoa.sim import blocks, own_rtl, plain_testbench
from tridoa.sim import coverage as coverage_of
from tridoa.sim.core import suite
from tridoa.sim.harness import backdoor, checker, failure, runner
from tridoa.sim.harness.failure import Failure, Watch
from tridoa.sim.harness.job import Job
from tridoa.sim.network import against_csim

FORMAT = 2  # of cosim.json
REPLAY = "mismatch"  # the `only` that runs the last failure again
WAVES_CLOCKS = 16_000  # recorded from the start of a test that has not failed
# A netlist simulates about a hundred times slower, and these would take it hours.
TOO_LONG_FOR_A_NETLIST = ("longest_average", "latency", "coincidences")
CORE_FILE = f"{verilog.TOP}.v"


def build(
    config: Config,
    run: Path,
    folder: Path,
    *,
    vendor_rtl: Path | None = None,
    rtl: Path | None = None,
    netlist: bool = False,
    only: str | None = None,
    waves: bool = False,
    coverage: bool = False,
    export: bool = False,
) -> None:
    """Simulate the firmware of `run`, and fill `folder`. Any failure is raised.

    `vendor_rtl` takes the network's place, and `rtl` or Yosys's `netlist` the whole core's.
    """
    design = {"--vendor-rtl": vendor_rtl, "--rtl": rtl, "--netlist": netlist}
    chosen = [option for option, value in design.items() if value]
    if len(chosen) > 1:
        raise TridoaError(f"{' and '.join(chosen)} each choose the Verilog to simulate: give one")
    if export and (only or waves or coverage):
        raise TridoaError("--export runs no test, so it takes no --only, --waves or --coverage")
    job = Job.of(config, trained.of_run(run))
    if only in blocks.TESTS and not (chosen or coverage):
        cases = blocks.check(job, folder, [only], waves=waves)
        _raise_first_failure(cases, run, folder, [], waves=waves)
        return
    tests, watch = _chosen(
        config, run, only, waves=waves, netlist=netlist, whole=bool(netlist or rtl)
    )
    sources = _sources(job, run / "firmware", vendor_rtl, rtl, netlist=netlist)
    if export:
        plain_testbench.write(job, sources, folder)
        return

    if not any(each.counts for each in backdoor.flip_flops(sources)):
        if only in suite.BY_THE_BACK_DOOR:
            raise TridoaError(f"{only} sets flip-flops by name, and this Verilog has other names")
        tests = [name for name in tests if name not in suite.BY_THE_BACK_DOOR]
    cases = []
    network: dict[str, Any] = {}
    if not (netlist or rtl) and (vendor_rtl or not only or not tests):
        alone = {name: text for name, text in sources.items() if name != CORE_FILE}
        wanted = None if tests else f"{re.escape(str(only))}$"
        place = folder / "network_bench"
        cases, figures = against_csim.check(
            run / "hls", alone, place, test_filter=wanted, waves=waves and not tests
        )
        network = figures.model_dump()
        if vendor_rtl and all(case.passed for case in cases):
            measured = figures.latency_clocks, figures.interval_clocks or figures.latency_clocks
            job = replace(job, late_clocks=timing.lateness(config, job.network_clocks, *measured))
            timing.check(config, job.network_clocks, job.late_clocks)
            (folder / "network").mkdir()
            for name, text in alone.items():
                (folder / "network" / name).write_text(text)
    if tests and all(case.passed for case in cases):
        simulator = job.simulator(sources, waves=waves, flags=coverage_of.FLAGS * coverage)
        whole = bool(only or coverage)
        cases += suite.run(replace(job, watch=watch), simulator, tests, folder, whole=whole)

    notes = checker.notes(folder)
    (folder / checker.MEASURED).unlink(missing_ok=True)
    runner.write_results(cases, folder / "results.xml")
    if coverage and tests:
        notes["coverage"] = coverage_of.summarise(folder)
    options = [word for option in chosen for word in (option, design[option]) if word is not True]
    _raise_first_failure(cases, run, folder, options, waves=waves)
    log.info("%d of %d cocotb tests passed", len(cases), len(cases))
    if coverage and not only and not chosen:
        coverage_of.save(run, notes["coverage"])
    if not only:
        kinds = {"vendor_rtl": bool(vendor_rtl), "own_rtl": bool(rtl)}
        _write_figures(
            config, cases, notes | kinds | ({"network": network} if network else {}), folder
        )
        if vendor_rtl:  # tells the Vivado script that this network has passed with this core
            shutil.copy(run / "firmware" / "core.json", folder / "network")


def _chosen(
    config: Config, run: Path, only: str | None, *, waves: bool, netlist: bool, whole: bool
) -> tuple[list[str], Watch]:
    """The tests of the whole core to run, and what to record of them."""
    known = list(suite.tests(config))
    if only is None:
        if waves:
            raise TridoaError("--waves needs --only TEST: all the tests would fill a disk")
        return [name for name in known if not (netlist and name in TOO_LONG_FOR_A_NETLIST)], Watch()
    if only == REPLAY:
        kept = sorted(run.glob(f"[!.]*/{failure.FILE}"), key=lambda path: path.stat().st_mtime)
        if not (last := kept and Failure.of(kept[-1].parent)):
            raise TridoaError(f"no failure has been recorded in {run}")
        return last.tests, last.with_waves if waves else last.watch
    if only in known:
        return [only], Watch(waves=(1, WAVES_CLOCKS) if waves else None)
    if only.startswith("network_") and not whole:
        return [], Watch()
    if only in blocks.TESTS:
        raise TridoaError(f"{only} generates its own block, so it takes no option but --waves")
    known += blocks.TESTS
    raise TridoaError(f"no test is called {only!r}; choose from {', '.join(known)}")


def _sources(
    job: Job, firmware: Path, vendor_rtl: Path | None, rtl: Path | None, *, netlist: bool
) -> dict[str, str]:
    if netlist:
        from tridoa.synthesis import gates

        return gates.sources(firmware)
    built = {path.name: path.read_text() for path in sorted(firmware.glob("*.v"))}
    if vendor_rtl:
        wrapped = network_rtl.sources(job.trained.network, job.config.hls, vendor_rtl)
        return {CORE_FILE: verilog.for_vendor(built[CORE_FILE])} | wrapped
    return own_rtl.sources(rtl, built) if rtl else built


def _raise_first_failure(
    cases: list[runner.Case], run: Path, folder: Path, options: list[Any], *, waves: bool
) -> None:
    failed = [case for case in cases if not case.passed]
    if not failed:
        return
    first = failed[-1] if failed[-1].name == "simulator" else failed[0]
    message = f"{len(failed)} of {len(cases)} cocotb tests failed; {first.name}: {first.failure}"
    recorded = Failure.of(folder)
    if recorded and (folder / suite.WAVES).exists():
        message += f"\n{suite.WAVES} in replay/ ends just after `clock` = {recorded.clock}"
    elif first.name != "simulator" and not waves:
        words = ["tridoa", "cosim", "--config", run / "config.json", "--output", run, *options]
        words += ["--only", REPLAY if recorded else first.name, "--waves"]
        message += f"\nreplay it with waveforms: {shlex.join(map(str, words))}"
    raise TridoaError(message)


def _write_figures(
    config: Config, cases: list[runner.Case], notes: dict[str, Any], folder: Path
) -> None:
    covers = suite.tests(config) | against_csim.COVERS
    gaps: dict[str, list[float]] = {}
    compared = [notes.pop(name) for name in list(notes) if name.startswith(checker.FINISHED)]
    for field, gap in (item for test in compared for item in test["gaps"].items()):
        gaps.setdefault(field, []).append(gap)
    figures = {
        "format": FORMAT,
        "simulator": runner.name(),
        "tests": [
            {"name": c.name, "passed": c.passed, "seconds": c.seconds, "covers": covers[c.name]}
            for c in cases
        ],
        "reference_gaps": {field: max(each) for field, each in gaps.items()},
        "near_decision": {key: sum(t[key] for t in compared) for key in ("rows", "differing")},
        **notes,
    }
    (folder / "cosim.json").write_text(json.dumps(figures, allow_nan=False) + "\n")
