"""The manual's tables of figures, from the JSON that the commands write.

    python -m tridoa.report.manual [SOURCE=FILE.json ...]

Run it in a checkout. Each file replaces that source's part of docs/figures.json, trimmed to what
the tables use. Then the table under each `<!-- figures: NAME -->` in the manual is written afresh.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tridoa.base.parts import RESOURCES
from tridoa.report.antenna_figures import METHODS

Json = dict[str, Any]
Rows = Iterator[list[str]]

STORE = Path("docs/figures.json")
CORES = {"default": "Default core", "spacecraft": "Spacecraft's core"}
REPORT = """generator date build_id clock_mhz synthesis.tool synthesis.total
    route.tool route.fmax_mhz hls.layers.inputs hls.layers.outputs hls.estimate cosim.simulator
    cosim.tests.passed cosim.latency_clocks cosim.clocks_per_sample cosim.clocks_per_source
    cosim.records cosim.network"""
KEPT = dict.fromkeys(CORES, REPORT) | {
    "compare": """generator processor seed times published.test_point test_point.scores.*.rms_deg
        test_point.bound_deg antennas.name antennas.operations antennas.scenes
        scenes.*.levels.snr_db scenes.*.levels.sources scenes.*.levels.bound_deg
        scenes.*.levels.scores.*.rms_deg scenes.*.levels.scores.fixed.median_deg""",
    "upsets": "date tool passed rows",
    "bench": "processor cores load_before parts.startup parts.frame parts.engines",
}
KEPT |= {f"{core}_board": "tool seed usage clocks.*.needed_mhz clocks.*.fmax_mhz" for core in CORES}


def trimmed(data: Any, paths: list[list[str]]) -> Any:
    """What lies on the paths of keys, to five figures. `*` is any key; lists are looked through."""
    if isinstance(data, list):
        return [trimmed(each, paths) for each in data]
    if isinstance(data, dict):
        rests = {key: [p[1:] for p in paths if not p or p[0] in (key, "*")] for key in data}
        return {key: trimmed(data[key], rest) for key, rest in rests.items() if rest}
    return float(f"{data:.5g}") if isinstance(data, float) else data


def _deg(value: float) -> str:
    return f"{value:#.3g}".rstrip(".") + "°" if value >= 0.1 else f"{value:#.2g}°"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cores(data: Json, figures: dict[str, Callable[[Json], str]]) -> Rows:
    yield ["", *CORES.values()]
    for label, figure in figures.items():
        yield [label, *(figure(data[name]) for name in CORES)]


def _at(path: str) -> Callable[[Json], str]:
    def figure(value: Any) -> str:
        for key in path.split("."):
            value = value and value[key]
        return "not measured" if value is None else _rounded(value)

    return figure


def _level(data: Json, scene: str, snr_db: float) -> Any:
    return next(e for e in data["compare"]["scenes"][scene]["levels"] if e["snr_db"] == snr_db)


def headlines(data: Json) -> Rows:
    figures: dict[str, Callable[[Json], str]] = {
        "Clocks for each sample (simulated)": _at("cosim.clocks_per_sample"),
        "Latency (simulated)": lambda r: f"{r['cosim']['latency_clocks'] / r['clock_mhz']:.0f} µs",
    }
    figures["Highest clock on an LFE5U-85F (nextpnr)"] = lambda r: f"{_at('route.fmax_mhz')(r)} MHz"
    figures |= {f"{name} (Yosys)": _at(f"synthesis.total.{k}") for k, name in RESOURCES.items()}
    yield from _cores(data, figures)
    short = _deg(_level(data, "polarised", 30)["scores"]["fixed"]["median_deg"])
    craft = next(e for e in data["compare"]["antennas"] if e["name"] == "spacecraft")
    tones, unequal = craft["scenes"]["tones"], craft["scenes"]["tolerances"]
    yield ["Median error on tones at 30 dB (simulated)", short, _deg(tones["core"]["median_deg"])]
    yield ["With channel errors of 0.1 dB and 0.1 ns", "", _deg(unequal["core"]["median_deg"])]
    yield ["With a 3x3 correction and no pattern", "", _deg(tones["correction"]["median_deg"])]


def timing(data: Json) -> Rows:
    figures = {
        "Build identifier": lambda r: f"`{r['build_id']}`",
        "Simulator": lambda r: str(r["cosim"]["simulator"]),
        "Clocks from the last sample to the first record": _at("cosim.latency_clocks"),
        "Most clocks between two records of one frame": _at("cosim.clocks_per_source"),
        "Records at full rate, all equal to the model's": _at("cosim.records"),
        "cocotb tests passed": lambda r: str(sum(t["passed"] for t in r["cosim"]["tests"])),
    }
    return _cores(data, figures)


def upsets(data: Json) -> Rows:
    totals = {row["Core"]: row for row in data["upsets"]["rows"] if row["Block"] == "total"}
    outcomes = ("Flips", "Harmless", "Detected", "Silent, not wrong", "Valid and wrong")
    return _cores(totals, {outcome: _at(outcome) for outcome in outcomes})


def networks(data: Json) -> Rows:
    figures = {
        "Weights": lambda r: _rounded(sum(e["inputs"] * e["outputs"] for e in r["hls"]["layers"])),
        "Open RTL: latency in clocks (simulated)": _at("cosim.network.latency_clocks"),
        "Open RTL: vectors held to the C simulation": _at("cosim.network.vectors"),
        "Open RTL: mismatches": _at("cosim.network.mismatches"),
        "HLS: DSP (estimate)": _at("hls.estimate.dsp"),
        "HLS: least LUT (estimate)": _at("hls.estimate.lut_low"),
        "HLS: most LUT (estimate)": _at("hls.estimate.lut_high"),
        "HLS: latency in clocks (estimate)": _at("hls.estimate.latency_clocks"),
        "HLS: interval in clocks (estimate)": _at("hls.estimate.interval_clocks"),
    }
    return _cores(data, figures)


def boards(data: Json) -> Rows:
    def used(resource: str) -> Callable[[Json], str]:
        return lambda r: "{:,} of {:,}".format(*r["usage"][resource])

    figures = {resource: used(resource) for resource in data["default_board"]["usage"]}
    figures["The core's clock in MHz"] = _at("clocks.core_clock.needed_mhz")
    figures["The highest that it could be"] = _at("clocks.core_clock.fmax_mhz")
    return _cores({core: data[f"{core}_board"] for core in CORES}, figures)


def host(data: Json) -> Rows:
    found = {each["what"]: each for part in data["bench"]["parts"].values() for each in part}
    yield ["Work", "`fixed`", "`float`", "The paper's network"]
    for label, what in {
        "The command on 8 frames (s)": "`tridoa locate`, {}, 8 frames",
        "One frame from Python (ms)": "`tridoa.locate`, {}, one frame",
        "The command on 40,000 frames (frames/s)": "{}, command, 40,000 frames",
        "The same from Python (frames/s)": "{}, Python, 40,000 frames",
    }.items():
        figures = [found[what.format(engine)] for engine in ("fixed", "float")]
        rival = figures[0]["rival_value"]
        yield [label, *(_rounded(f["value"]) for f in figures), _rounded(rival) if rival else ""]


def antennas(data: Json) -> Rows:
    yield ["Antenna", "Method", "Median", "With channel errors", "Valid", "Wrong", "Operations"]
    for each in data["compare"]["antennas"]:
        for method, label in METHODS.items():
            tones, unequal = (each["scenes"][scene][method] for scene in ("tones", "tolerances"))
            errors = _deg(tones["median_deg"]), _deg(unequal["median_deg"])
            shares = f"{100 * tones['valid_share']:.0f} %", f"{100 * tones['wrong_share']:.1f} %"
            yield [each["name"], label, *errors, *shares, _rounded(each["operations"][method])]


def methods(data: Json) -> Rows:
    labels = {"fixed": "Core", "post-training": "Simply rounded", "no-network": "No network"}
    labels |= {"svd": "SVD", "pseudo-vector": "Pseudo-vector", "mpm": "MPM"}
    yield ["Source", "SNR (dB)", "Number", "Bound", *labels.values()]
    for scene, levels in {"polarised": (-10, 15, 30, 60), "unpolarised": (-25, 0)}.items():
        for level in (_level(data, scene, snr_db) for snr_db in levels):
            errors = [level["bound_deg"], *(level["scores"][key]["rms_deg"] for key in labels)]
            yield [scene, f"{level['snr_db']:g}", f"{level['sources']:,}", *map(_deg, errors)]


def paper_point(data: Json) -> Rows:
    yield ["Engine", "RMS error", "CPU time (ms)", "Published error", "Published time (ms)"]
    found = data["compare"]
    yield ["the bound", _deg(found["test_point"]["bound_deg"]), "", "", ""]
    for key in ("fixed", "svd", "pseudo-vector", "inversion", "mpm"):
        error, time_s = (
            found["test_point"]["scores"][key]["rms_deg"],
            found["times"][key]["alone_s"],
        )
        published = ["", ""]
        if claim := found["published"]["test_point"].get(key):
            published = [f"{claim['error_deg']:g}°", _rounded(1e3 * claim["seconds"])]
        yield [f"`{key}`", _deg(error), _rounded(1e3 * time_s), *published]


TABLES = {
    table.__name__: table
    for table in (headlines, timing, upsets, networks, boards, host, antennas, methods, paper_point)
}


def refreshed(page: str, data: Json) -> str:
    """The page, with each marked table written afresh."""

    def table(match: re.Match[str]) -> str:
        heading, *rows = (f"| {' | '.join(row)} |" for row in TABLES[match[2]](data))
        return "\n".join([match[1], heading, "|---" * (heading.count("|") - 1) + "|", *rows, ""])

    return re.sub(r"(<!-- figures: (\w+) -->)\n(?:\|.*\n)*", table, page)


if __name__ == "__main__":
    stored = json.loads(STORE.read_text(encoding="utf-8"))
    for source, name in (argument.split("=", 1) for argument in sys.argv[1:]):
        paths = [path.split(".") for path in KEPT[source].split()]
        stored[source] = trimmed(json.loads(Path(name).read_text(encoding="utf-8")), paths)
    pages = [Path("README.md"), *Path("docs").glob("*.md")]
    texts = {page: refreshed(page.read_text(encoding="utf-8"), stored) for page in pages}
    texts[STORE] = json.dumps(stored, separators=(",", ":")) + "\n"
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
