"""The report stage: measure a build, judge it, and write report.json and report.html.

A design that fails still gets its report. `verdict.enforce` turns the failure into an error.
"""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import get_args

from tridoa.base import files, parts, toolchain
from tridoa.base.fingerprint import fingerprint
from tridoa.config import Config
from tridoa.network import trained
from tridoa.report import antenna, changes, document, model, verdict
from tridoa.report.evaluation import Evaluation
from tridoa.report.vendor import folder as vendor_folder
from tridoa.report.vendor.finding import Finding
from tridoa.sim import verification
from tridoa.sky.model import model_of
from tridoa.synthesis import lint, xilinx, yosys
from tridoa.synthesis import route as routing

JSON, HTML = "report.json", "report.html"


def prepare(run: Path) -> None:
    """Fill the cache with the slow part of the report. It can run beside cosim."""
    xilinx.synthesise(run / "firmware")


def key(
    config: Config,
    run: Path,
    *,
    route: bool = False,
    against: Path | None = None,
    vendor: Sequence[Path] = (),
) -> str:
    """The fingerprint of everything that `build` depends on."""
    return fingerprint(
        config.model_dump_json(),
        yosys.design_digest(run / "firmware"),
        run / "hls" / "hls.json",
        run / "cosim" / "cosim.json",
        *_verification_files(run),
        repr(_vendor_findings(run, vendor)),
        routing.tools() if route else "",
        files.digest(against.name, against) if against else "",
        *map(toolchain.version, ("yosys", "verilator")),
        metadata.version("tridoa"),
    )


def build(
    config: Config,
    run: Path,
    folder: Path,
    *,
    route: bool = False,
    against: Path | None = None,
    vendor: Sequence[Path] = (),
) -> model.Report:
    """Report on the core in the folder `run`, into `folder`.

    `against` is an earlier report.json, and `vendor` names more folders of vendor reports.
    """
    cosim = model.read(model.CosimFigures, run / "cosim" / "cosim.json")
    hls = model.read(model.HlsFigures, run / "hls" / "hls.json")
    findings = _vendor_findings(run, vendor)
    results = [model.read(verification.Verification, path) for path in _verification_files(run)]
    model_file = trained.of_run(run).model_file
    report = _measure(config, model_file, run / "firmware", yosys.CORE, folder, route)
    current = [each for each in results if each.is_of(report.verilog_digest)]
    stale = [
        f"{verification.FOLDER}/{each.kind}.json is of another design or version, and is left out"
        for each in results
        if each not in current
    ]
    build_id = (
        cosim.build_id or json.loads((run / "firmware" / "core.json").read_bytes())["build_id"]
    )
    update = {"build_id": build_id, "hls": hls, "cosim": cosim, "vendor": findings}
    if model_of(config.instrument).has_pattern:
        update["antenna"] = antenna.measure(run, config)
    more = {"notes": hls.rounding, "verification": current, "unchecked": stale}
    report = report.model_copy(update=update | more)
    return _judge_and_write(report, config, against, folder)


def build_network(
    config: Config,
    verilog: Path,
    top: str,
    network_run: model.NetworkRun,
    folder: Path,
    *,
    name: str = "model",
    model_file: Path | None = None,
    evaluation: Evaluation | None = None,
    notes: Sequence[str] = (),
    unchecked: Sequence[str] = (),
    route: bool = False,
    against: Path | None = None,
    vendor: Sequence[Path] = (),
    hls_folder: Path | None = None,
) -> model.Report:
    """The same report for a network alone, whose HLS project is `hls_folder`."""
    design = [hls_folder] if hls_folder else []
    hls = model.read(model.HlsFigures, hls_folder / "hls.json") if hls_folder else None
    findings = vendor_folder.collect(design, vendor, design)
    report = _measure(config, model_file, verilog, top, folder, route)
    update = {"name": name, "hls": hls, "network": network_run, "vendor": findings}
    more = {"notes": [*notes], "unchecked": [*unchecked], "evaluation": evaluation}
    report = report.model_copy(update=update | more)
    return _judge_and_write(report, config, against, folder)


def _verification_files(run: Path) -> list[Path]:
    paths = (run / verification.FOLDER / f"{kind}.json" for kind in get_args(verification.Kind))
    return [path for path in paths if path.is_file()]


def _vendor_findings(run: Path, named: Sequence[Path]) -> list[Finding]:
    own = [run / "vendor", run / "hls", run / "firmware" / "vivado"]
    return vendor_folder.collect(own, named, design=[run / "hls", run / "firmware"])


def _measure(
    config: Config, model_file: Path | None, verilog: Path, top: str, folder: Path, route: bool
) -> model.Report:
    part, clock_mhz = config.hls.part, config.hls.clock_mhz
    routed = None
    if route:
        routed, log = routing.route(verilog, top, clock_mhz=clock_mhz)
        shutil.copyfile(log, folder / routing.LOG)
    return model.Report(
        format=1,
        generator=f"tridoa {metadata.version('tridoa')}",
        date=datetime.now(UTC).replace(microsecond=0),
        source_digest=fingerprint(),
        model_digest=hashlib.sha256(model_file.read_bytes()).hexdigest() if model_file else None,
        name=top,
        verilog_digest=yosys.design_digest(verilog),
        part=part,
        clock_mhz=clock_mhz,
        capacity=parts.capacity(part),
        synthesis=xilinx.synthesise(verilog, top),
        lint=lint.check(verilog, top),
        route=routed,
        config=config.model_dump(mode="json"),
    )


def _judge_and_write(
    report: model.Report, config: Config, against: Path | None, folder: Path
) -> model.Report:
    unchecked = [*verdict.unchecked(report), *report.unchecked]
    if against:
        baseline = model.load(against)
        comparison = changes.compare(baseline, report, config.budget, against.name)
        unchecked += changes.unchecked(baseline, report)
        report = report.model_copy(update={"comparison": comparison})
    failures = [*verdict.failures(report, config.budget)]
    report = report.model_copy(update={"failures": failures, "unchecked": unchecked})
    (folder / JSON).write_text(report.model_dump_json(indent=1) + "\n", encoding="utf-8")
    (folder / HTML).write_text(document.render(report), encoding="utf-8")
    return report
