"""The hls stage: from a model file to an HLS project whose C simulation is proved exact."""

from __future__ import annotations

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.fingerprint import fingerprint
from tridoa.base.progress import log, task
from tridoa.config import Config
from tridoa.config.hls import Hls
from tridoa.hls import estimate, provenance
from tridoa.hls.converting import graph, narrowing
from tridoa.hls.converting.extract import extract, format_in
from tridoa.hls.proving import csim, qkeras_check, vectors
from tridoa.hls.proving.exact import Exact, ExactModel
from tridoa.hls.reading import limits, load
from tridoa.hls.reading.modelfile import ModelFile, reading
from tridoa.network.fixed_point import Codes, Format
from tridoa.network.integer import Network

VECTORS = 100_000
MAX_PRODUCTS = 2_000_000_000  # a larger model gets fewer vectors, to bound the time
CORE_INPUT = Format(15, 14, True)  # for a model in the core that has no input quantiser
_PROJECT_VECTORS = 200


@dataclass(frozen=True)
class Conversion:
    """One model in all its forms."""

    loaded: list[load.Loaded]
    exact: ExactModel
    graph: Any
    network: Network

    @classmethod
    def of(
        cls,
        file: ModelFile,
        loaded: list[load.Loaded],
        form: Format,
        config: Hls,
        project: str = graph.PROJECT,
    ) -> Conversion:
        """Convert for inputs in the format `form`."""
        loaded = narrowing.narrowed(loaded, form)
        exact = load.exact_model(file, loaded, form)
        converted = graph.convert(exact, config, project)
        return cls(loaded, exact, converted, extract(converted))


def admit(model_file: Path, config: Hls) -> ModelFile:
    """Read a model's description, and refuse at once whatever can be refused from that."""
    file = ModelFile.read(model_file)
    with reading(model_file):
        limits.check_size(file, config)
        load.screen(file)
    limits.check_layers(file, config)
    return file


def _for_core(model_file: Path, config: Hls) -> Conversion:
    file = admit(model_file, config)
    if function := load.left_out(file):
        raise TridoaError(f"the core cannot use a model that ends in a {function}; remove it")
    loaded = load.layers(file)
    quantiser = load.input_quantiser(loaded)
    if quantiser is None:
        log.info("the model has no input quantiser, so its inputs are %s", CORE_INPUT)
    return Conversion.of(file, loaded, quantiser.format if quantiser else CORE_INPUT, config)


def compiled(model_file: Path, config: Hls) -> Callable[[Codes], Codes]:
    """hls4ml's compiled C++ for the core's network. Only the first call needs TensorFlow."""

    def write(folder: Path) -> None:
        _write(_for_core(model_file, config), folder)

    key = fingerprint(model_file, config.model_dump_json(), design=True)
    return csim.of_project(files.cached_folder("hls-projects", key, write))


def build(config: Config, model_file: Path, folder: Path) -> None:
    """Fill `folder` with the core's HLS project, network.json and hls.json."""
    for note in build_project(_for_core(model_file, config.hls), config.hls, folder):
        log.info("%s", note)


def build_project(
    conversion: Conversion,
    config: Hls,
    folder: Path,
    own: Codes | None = None,
    count: int = VECTORS,
) -> list[str]:
    """Write the project and prove it, on the user's `own` codes too. Return what to tell them."""
    network = conversion.network
    _write(conversion, folder)
    provenance.record_hls_builds(folder)
    count = min(count, MAX_PRODUCTS // network.weights, vectors.MAX_VALUES // network.inputs)
    codes = vectors.for_network(network, count)
    codes = codes if own is None else np.concatenate([own, codes])
    with ThreadPoolExecutor(1) as beside:
        compiling = beside.submit(csim.of_project, folder)
        with task("comparing with QKeras"):
            difference = qkeras_check.compare(conversion.loaded, network.input_format, codes)
        simulation = compiling.result()
    with task("C simulation against exact arithmetic", len(codes), "inputs") as advance:
        for block in vectors.blocks(codes):
            prove(conversion, simulation, block)
            advance(len(block))
    dense = [node for node in conversion.graph.get_layers() if graph.is_dense(node)]
    factors = [node.get_attr("reuse_factor") for node in dense]
    network.save(folder / "network.json")
    rounding = narrowing.in_words(conversion.exact)
    checked = {
        "format": 1,
        "hls4ml": version("hls4ml"),
        **config.model_dump(),
        "reuse_factor": factors,
        "input_type": str(network.input_format),
        "output_type": str(network.output_format),
        "weights": network.weights,
        "vectors": len(codes),
        "qkeras": asdict(difference),
        "layers": _layers(network, dense),
        "rounding": rounding,
        "estimate": estimate.of(network, config).model_dump(),
    }
    (folder / "hls.json").write_text(json.dumps(checked, indent=1) + "\n")
    return [
        f"The HLS project has reuse factors {', '.join(map(str, factors))}.",
        *rounding,
        f"Its C simulation equals exact arithmetic{' with that rounding' * bool(rounding)} "
        f"on {len(codes):,} inputs.",
        _in_words(difference, network.output_format),
    ]


def _layers(network: Network, dense: list[Any]) -> list[dict[str, object]]:
    """For the report. A layer with no matrix only scales or rounds."""
    nodes, rows = iter(dense), []
    for source, layer in network.fed_layers:
        row: dict[str, object] = {"name": layer.name, "inputs": layer.inputs}
        row |= {"outputs": layer.outputs, "input_type": str(source)}
        row["output_type"] = str(layer.format)
        if layer.kernel is not None:
            node = next(nodes)
            row["weight_type"] = str(format_in(node.weights["weight"].type.precision))
            row["sum_type"] = str(format_in(node.get_attr("accum_t").precision))
            row["reuse_factor"] = node.get_attr("reuse_factor")
        rows.append(row)
    return rows


def _in_words(difference: qkeras_check.Difference, form: Format) -> str:
    if difference.largest == 0:
        return "QKeras's float32 gives the same outputs on all of them."
    return (
        f"QKeras's float32 differs on {100 * difference.differing_share:.3g} % of the outputs, by "
        f"at most {difference.largest:.3g} (one step is {2.0**-form.fraction:.3g}); "
        f"its rounding could explain {difference.bound:.3g}."
    )


def _write(conversion: Conversion, folder: Path) -> None:
    codes = vectors.for_network(conversion.network, _PROJECT_VECTORS)
    inputs = conversion.exact.input_format.values(codes)
    graph.write(conversion.graph, folder, inputs, conversion.exact.predict(codes).values())


def prove(conversion: Conversion, simulation: csim.CSimulation, codes: Codes) -> None:
    """Require exact arithmetic = the C simulation = the integer model, or name the first layer."""
    network, exact = conversion.network, conversion.exact.predict(codes)
    fraction = max(exact.fraction, network.output_format.fraction)
    for name, model in (("C simulation", simulation), ("integer model", network.predict)):
        outputs = Exact(model(codes), network.output_format.fraction)
        for row, column in np.argwhere(outputs.at(fraction) != exact.at(fraction))[:1]:
            traced = _traced(conversion, simulation, codes[row]) if model is simulation else None
            raise TridoaError(
                f"the {name} differs from exact arithmetic"
                f"{f', first in layer {traced!r}' if traced else ''}: output {column} is "
                f"{outputs.values()[row, column]}, not {exact.values()[row, column]}, "
                f"for the input {network.input_format.values(codes[row]).tolist()}"
            )


def _traced(conversion: Conversion, simulation: csim.CSimulation, vector: Codes) -> str:
    """The first of the user's layers in which the C++ goes wrong for this input."""
    steps, taps = conversion.exact.steps, simulation.trace(vector)
    expected = list(conversion.exact.trace(vector[np.newaxis]))
    completing = {node.get_attr("step"): node.name for node in conversion.graph.get_layers()}
    for index, step in enumerate(steps):
        tap = taps.get(completing.get(index, ""))
        if tap is not None and (tap != expected[index].values()[0]).any():
            return step.name
    return steps[-1].name
