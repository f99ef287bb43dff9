"""The build: train, hls, firmware, cosim and report, in one folder.

Each function brings its stage up to date, after the stages before it. A stage is reused when its
inputs, settings, source and tool versions are unchanged and its files are intact, so an
interrupted run resumes. The first three stages are also shared between folders, through the cache.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tridoa.base import parts, toolchain
from tridoa.base.errors import TridoaError
from tridoa.base.files import STATE, Manifest, StrPath, locked
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.config.file import CONFIG_FILE, recorded_config
from tridoa.network import trained
from tridoa.pipeline import child
from tridoa.pipeline.feasible import check
from tridoa.pipeline.folder import RunFolder
from tridoa.pipeline.stages import COSIM, FIRMWARE, HLS, STAGES, TRAIN, Stage
from tridoa.training.starting import Start

if TYPE_CHECKING:
    from tridoa.report.model import Report

__all__ = ["check", "cosim", "firmware", "hls", "recorded_config", "report", "run", "train"]

DEFAULT_OUTPUT = Path("tridoa-run")
REPORT_FILES = ("report.json", "report.html")
_VENDOR = "with the vendor's network"
_VENDOR_NOTE = "vendor_rtl.txt"  # where that network came from
_COSIM_FOLDERS = {  # option: folder. The first option that is given decides.
    "export": "export",
    "only": "replay",
    "waves": "replay",
    "netlist": "netlist",
    "rtl": "own-rtl",
    "coverage": "coverage",
}


def train(config: Config | None = None, output: StrPath = DEFAULT_OUTPUT) -> Path:
    """Train the float and the quantised network. Returns the folder model/."""
    with _opened(config, output, [TRAIN]) as folder:
        return _train(folder)


def hls(
    config: Config | None = None, output: StrPath = DEFAULT_OUTPUT, *, synth: bool = False
) -> Path:
    """Write the HLS project and check its C simulation. Returns the folder hls/.

    With `synth`, also run Vivado HLS or Vitis HLS on a copy of it, in vendor/.
    """
    config = config or Config()
    if synth:
        from tridoa.pipeline import vendor_synth as vendor

        vendor.find(config.hls.backend)
    with _opened(config, output, [TRAIN, HLS], {"vendor": ["vendor"]} if synth else {}) as folder:
        project = _hls(folder)
        if synth:
            folder.write_folder("vendor", "vendor", None, partial(vendor.build, config, project))
        return project


def firmware(config: Config | None = None, output: StrPath = DEFAULT_OUTPUT) -> Path:
    """Write the Verilog of the core. Returns the folder firmware/."""
    with _opened(config, output, [TRAIN, HLS, FIRMWARE]) as folder:
        return _firmware(folder)


def cosim(
    config: Config | None = None,
    output: StrPath = DEFAULT_OUTPUT,
    *,
    vendor_rtl: StrPath | None = None,
    rtl: StrPath | None = None,
    only: str | None = None,
    waves: bool = False,
    netlist: bool = False,
    coverage: bool = False,
    export: bool = False,
) -> Path:
    """Run the cocotb regression. Returns the folder of results.xml, which a failure also leaves.

    That is cosim/, which feeds the report, with tridoa's network or with `vendor_rtl`. Other
    options have folders of their own: `only` and `waves` replay/, `netlist` netlist/, the user's
    own core in `rtl` own-rtl/, and `coverage` coverage/. `export` runs no test, and writes a plain
    Verilog bench in export/. A run with any option is always made afresh.
    """
    options: dict[str, Any] = {"only": only, "waves": waves, "netlist": netlist}
    options |= {"coverage": coverage, "export": export}
    if vendor_rtl is not None and not Path(vendor_rtl).is_dir():
        raise TridoaError(f"{vendor_rtl} is not a folder")
    if rtl is not None and not Path(rtl).exists():
        raise TridoaError(f"{rtl} is neither a file nor a folder")
    paths = {"vendor_rtl": vendor_rtl, "rtl": rtl}
    options |= {option: Path(path).absolute() for option, path in paths.items() if path}
    options = {option: value for option, value in options.items() if value}
    name = next((name for key, name in _COSIM_FOLDERS.items() if key in options), COSIM.folder)
    stages = STAGES if name == COSIM.folder else [TRAIN, HLS, FIRMWARE]
    with _opened(config, output, stages, {name: [name]}) as folder:
        _firmware(folder)
        if not options:
            return folder.update(COSIM, partial(_simulate, folder), shared=False)
        key = folder.key(COSIM, _VENDOR) if name == COSIM.folder else None
        return folder.write_folder(
            name, name, key, partial(_simulate_with, options, folder), afresh=True
        )


def report(
    config: Config | None = None,
    output: StrPath = DEFAULT_OUTPUT,
    *,
    route: bool = False,
    against: StrPath | None = None,
    vendor: Sequence[StrPath] = (),
) -> Report:
    """Write report.json and report.html. A design that misses a limit is told by `.failures`.

    `route` places and routes the core with nextpnr, `against` is an earlier report.json to
    compare with, and `vendor` names folders of Vivado or Vitis reports.
    """
    from tridoa.report import assemble as stage
    from tridoa.report import model
    from tridoa.synthesis import lint

    baseline = None if against is None else Path(against)
    if baseline:
        model.load(baseline)
    builds = [Path(each) for each in vendor]
    for each in builds:
        if not each.is_dir():
            raise TridoaError(f"{each} is not a folder")
    with _opened(config, output, STAGES, {"report": REPORT_FILES}) as folder:
        toolchain.tool("yosys")
        with ExitStack() as beside:
            if not folder.is_current(TRAIN):  # nothing waits for this: it only fills caches
                beside.enter_context(child.started(f"{__name__}.warm_up:fill_caches", quiet=True))
            _firmware(folder)
            if _keeps_vendor_run(folder):
                log.info("%s: unchanged, %s", COSIM.name, _VENDOR)
            elif not folder.is_current(COSIM):
                ahead = (
                    (f"{stage.__name__}:prepare", folder.path),
                    (f"{lint.__name__}:check", folder.path / FIRMWARE.folder),
                )
                waits = [beside.enter_context(child.started(*job, quiet=True)) for job in ahead]
                folder.update(COSIM, partial(_simulate, folder), shared=False)
                with suppress(TridoaError):  # the report meets the same fault, and names it
                    for wait in waits:
                        wait()
            else:
                log.info("%s: unchanged", COSIM.name)
        inputs = (folder.config, folder.path)
        folder.write(
            "report",
            REPORT_FILES,
            stage.key(*inputs, route=route, against=baseline, vendor=builds),
            partial(stage.build, *inputs, route=route, against=baseline, vendor=builds),
        )
        return model.load(folder.path / REPORT_FILES[0])


def run(config: Config | None = None, output: StrPath = DEFAULT_OUTPUT) -> Report:
    """All five stages, as `tridoa run` does them. Raises if the design misses a limit."""
    from tridoa.report import verdict

    result = report(config, output)
    verdict.enforce(result)
    return result


@contextmanager
def _opened(
    config: Config | None,
    output: StrPath,
    stages: Sequence[Stage],
    other_jobs: dict[str, Sequence[str]] | None = None,
) -> Iterator[RunFolder]:
    """Take the folder for these stages. All that can be refused is refused here, before work."""
    # Validating the defaults too makes 80 and 80.0 the same setting.
    config, path = check((config or Config()).replace()), Path(output)
    if parts.capacity(config.hls.part) is None:
        log.warning("%s", parts.unlisted(config.hls.part))
    if (start := config.training.start) and start.resolve() == path.resolve():
        raise TridoaError(f"{path} is the run that training starts from; choose another --output")
    Start.of(config)
    jobs = {"config": [CONFIG_FILE], **{stage.name: [stage.folder] for stage in stages}}
    for job, entries in (jobs | (other_jobs or {})).items():
        Manifest(path, job).check(entries)
    for stage in stages:
        stage.recipe(config)  # needs every file that the configuration names, and every tool
    with locked(path / STATE / "run.lock", path):
        folder = RunFolder(config, path)
        folder.record_config()
        report_before = Manifest(path, "report").key
        designs_before = [Manifest(path, stage.name).files for stage in STAGES]
        try:
            yield folder
        finally:
            changed = designs_before != [Manifest(path, stage.name).files for stage in STAGES]
            if changed and report_before and report_before == Manifest(path, "report").key:
                log.warning("the report in %s is of an earlier build", path)


def _keeps_vendor_run(folder: RunFolder) -> bool:
    """Whether cosim/ holds a run of this design with the vendor's network, for the report."""
    manifest = Manifest(folder.path, COSIM.name)
    if folder.is_current(COSIM, _VENDOR):
        return True
    if f"{COSIM.folder}/{_VENDOR_NOTE}" in manifest.files:
        if manifest.key is None:
            raise TridoaError(
                f"the regression {_VENDOR} in {folder.path / COSIM.folder} did not pass; "
                "run `tridoa cosim` again, with or without --vendor-rtl"
            )
        log.warning("the regression %s was of an earlier build, and is replaced", _VENDOR)
    return False


def _train(folder: RunFolder) -> Path:
    build = partial(child.call, f"{TRAIN.module}:build", folder.config)
    return folder.update(TRAIN, build, shared=True)


def _hls(folder: RunFolder) -> Path:
    _train(folder)
    model = trained.of_run(folder.path.absolute()).model_file
    build = partial(child.call, f"{HLS.module}:build", folder.config, model)
    return folder.update(HLS, build, shared=True)


def _firmware(folder: RunFolder) -> Path:
    project = _hls(folder).absolute()
    # The tables come from the run's own copy of any patterns, to the bit, as they do in `locate`.
    config = trained.of_run(project.parent).configured(folder.config)
    build = partial(child.call, f"{FIRMWARE.module}:build", config, project)
    return folder.update(FIRMWARE, build, shared=True)


def _simulate(folder: RunFolder, results: Path, **options: object) -> None:
    build = pkgutil.resolve_name(f"{COSIM.module}:build")
    build(folder.config, folder.path, results, **options)


def _simulate_with(options: dict[str, Any], folder: RunFolder, results: Path) -> None:
    try:
        _simulate(folder, results, **options)
    finally:
        if "vendor_rtl" in options and any(results.iterdir()):
            (results / _VENDOR_NOTE).write_text(f"{options['vendor_rtl']}\n")
