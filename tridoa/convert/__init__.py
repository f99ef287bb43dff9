"""A user's own network, through the same stages as the core's: HLS project, RTL, cosim, report."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tridoa.base import files, parts, toolchain
from tridoa.base.errors import TridoaError
from tridoa.base.files import StrPath
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.convert.project import CHOSEN, EVALUATION, NOTES, OwnData, proved_project
from tridoa.firmware.network import module as network_rtl
from tridoa.firmware.network import vendor_built
from tridoa.firmware.network.ports import TOP, check_name
from tridoa.firmware.packaging import network_stream
from tridoa.hls import project as hls_stage
from tridoa.hls.proving import csim
from tridoa.hls.reading import inputs as input_types
from tridoa.network.integer import Network
from tridoa.pipeline import REPORT_FILES
from tridoa.report import assemble as report_stage
from tridoa.report import model as report_model
from tridoa.report.evaluation import Evaluation
from tridoa.report.vendor import folder as vendor_folder
from tridoa.sim.harness import runner
from tridoa.sim.network import against_csim as regression
from tridoa.sim.network import stream
from tridoa.sim.network.outcome import NetworkCheck
from tridoa.synthesis import xilinx

DEFAULT_OUTPUT = Path("tridoa-convert")
CHECK = "check"
_JOB, _ENTRIES = "convert", ("hls", "firmware", "stream", "cosim", *REPORT_FILES)
_NO_PREDICTIONS = "that the file, which QKeras saves incompletely, is your network (--predictions)"
_BENCH = "network_bench"


def convert(
    model: StrPath,
    config: Config | None = None,
    output: StrPath = DEFAULT_OUTPUT,
    *,
    inputs: StrPath | None = None,
    predictions: StrPath | None = None,
    labels: StrPath | None = None,
    input_type: str | None = None,
    module: str = TOP,
    stream_bits: int = network_stream.WIDTHS[0],
    vectors: int = hls_stage.VECTORS,
    vendor_rtl: StrPath | None = None,
    vendor: Sequence[StrPath] = (),
    route: bool = False,
    against: StrPath | None = None,
) -> report_model.Report:
    """Turn a dense QKeras model into verified hardware, by the tables `[hls]` and `[budget]`.

    `inputs` is a .npy file of vectors to try besides at most `vectors` generated ones,
    `predictions` what the model gave for them where it was trained, and `labels` the right answers.
    `module` names the Verilog, and `stream_bits` is the width of its AXI4-Stream wrapper.
    `vendor_rtl` is simulated in place of the open RTL. The last three options are those of
    `pipeline.report`. A mismatch raises; a design that misses a limit is told by `.failures`.
    """
    config, path = config or Config(), Path(output)
    file = hls_stage.admit(Path(model), config.hls)
    own = OwnData.read(file, inputs, predictions, labels)
    check_name(module)
    if module == _BENCH:
        raise TridoaError(f"the module's name {module!r} is that of the test bench; choose another")
    if stream_bits not in network_stream.WIDTHS:
        raise TridoaError(f"a stream's width must be in {network_stream.WIDTHS}, not {stream_bits}")
    given = None if input_type is None else input_types.parse_type(input_type)
    built = None if vendor_rtl is None else Path(vendor_rtl)
    baseline = None if against is None else Path(against)
    if baseline:
        report_model.load(baseline)
    for each in [*map(Path, vendor), *filter(None, [built])]:
        if not each.is_dir():
            raise TridoaError(f"{each} is not a folder")
    files.Manifest(path, _JOB).check(_ENTRIES)
    if parts.capacity(config.hls.part) is None:
        log.warning("%s", parts.unlisted(config.hls.part))
    for tool in ("verilator", "yosys"):
        toolchain.tool(tool)

    proved = proved_project(file, config, own, given, vectors, module)
    config = config.replace(hls=json.loads((proved / CHOSEN).read_bytes()))
    network = Network.load(proved / "network.json")
    open_rtl = network_rtl.sources(network, config.hls, name=module)
    simulated = vendor_built.wrapped(network, built, module) if built else open_rtl
    wrapper = network_stream.sources(network, module, config.hls, stream_bits)
    codes = network.input_format.codes(own.inputs) if own else None
    notes = (proved / NOTES).read_text().splitlines()
    notes.append(network_rtl.describe(network, config.hls))
    log.info("simulating and synthesising the RTL")
    with files.output_folder(path, job=_JOB, entries=_ENTRIES) as staging:
        hls, firmware = shutil.copytree(proved, staging / "hls"), staging / "firmware"
        _write(firmware, open_rtl)
        _write(staging / "stream", simulated | wrapper)
        with ThreadPoolExecutor(1) as beside:
            synthesised = beside.submit(xilinx.synthesise, firmware, module)
            cosim = staging / "cosim"
            cases, figures = regression.check(proved, simulated, cosim, own=codes, vectors=vectors)
            if all(case.passed for case in cases):
                top = f"{module}_axis"
                cases += stream.check(proved, top, simulated | wrapper, cosim / "stream", figures)
                runner.write_results(cases, cosim / "results.xml")
            synthesised.result()
        report = report_stage.build_network(
            config,
            firmware,
            module,
            _run(cases, figures, vendor_rtl=bool(built)),
            staging,
            name=file.path.stem,
            model_file=file.paths[-1],
            evaluation=Evaluation.model_validate_json((proved / EVALUATION).read_bytes()),
            notes=notes,
            unchecked=[] if predictions else [_NO_PREDICTIONS],
            route=route,
            against=baseline,
            vendor=[*_built_in(path / "hls", hls), *map(Path, vendor)],
            hls_folder=hls,
        )
    runner.check(cases)
    return report


def check_project(
    project: StrPath,
    output: StrPath = DEFAULT_OUTPUT,
    *,
    inputs: StrPath | None = None,
    vectors: int = regression.VECTORS,
    vendor_rtl: StrPath | None = None,
) -> report_model.NetworkRun:
    """Simulate the Verilog of any io_parallel hls4ml project against that project's own C++.

    The Verilog is the project's unless `vendor_rtl` names other. This compiles and runs the
    project's C++, writes check/ in `output`, and raises on a mismatch.
    """
    source, path = Path(project), Path(output)
    csim.top_function(source)
    sources = vendor_built.read(Path(vendor_rtl or source))
    count = len(vendor_built.Interface.of(sources).inputs)
    files.Manifest(path, CHECK).check([CHECK])
    own = None
    if inputs is not None:
        arrays = csim.of_project(source).arrays[:count]
        values = input_types.read(Path(inputs), sum(array.size for array in arrays))
        parts = np.split(values, np.cumsum([array.size for array in arrays[:-1]], dtype=int), 1)
        paired = zip(parts, arrays, strict=True)
        own = np.hstack([input_types.fitted(part, array.format) for part, array in paired])
    with files.output_folder(path, job=CHECK, entries=[CHECK]) as staging:
        cases, figures = regression.check(
            source, sources, staging / CHECK, own=own, vectors=vectors
        )
    runner.check(cases)
    return _run(cases, figures, vendor_rtl=True)


def _write(folder: Path, sources: Mapping[str, str]) -> None:
    folder.mkdir()
    for name, text in sources.items():
        (folder / name).write_text(text)


def _built_in(earlier: Path, project: Path) -> list[Path]:
    """The earlier output's project, if the user has run HLS in it and it is still this one."""
    findings = vendor_folder.read(earlier, [project])
    return [earlier] if any(finding.standing != "stale" for finding in findings) else []


def _run(
    cases: Sequence[runner.Case], figures: NetworkCheck, *, vendor_rtl: bool
) -> report_model.NetworkRun:
    tests = [
        report_model.Test(
            name=c.name,
            passed=c.passed,
            seconds=c.seconds,
            covers=(regression.COVERS | stream.COVERS).get(c.name, ""),
        )
        for c in cases
    ]
    return report_model.NetworkRun(
        simulator=runner.name(), tests=tests, vendor_rtl=vendor_rtl, **figures.model_dump()
    )
