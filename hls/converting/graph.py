"""Convert a model with hls4ml, and write its HLS project.

Every type is given, from the worst case of the exact weights: hls4ml's defaults and its own
inference can wrap or round without a word. The user's layer names never reach the C++.
"""

from __future__ import annotations

import io
import shutil
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.config.hls import Hls
from tridoa.hls.converting import vivado_limits
from tridoa.hls.converting.reuse import Matrix, reuse_factors
from tridoa.hls.proving.exact import Affine, ExactModel, Quantiser
from tridoa.network.fixed_point import Floats, Format, format_of

PROJECT = "tridoa_hls"
INPUT = "features"
MAX_WEIGHT_BITS = 32
MAX_SUM_BITS = 128
_OPTIONS_FROM_ARGUMENTS = r"""
# As in: vivado_hls -f build_prj.tcl "csim=0 vsynth=1"
if {[info exists ::argv]} {
    foreach name [array names opt] { regexp "\\m$name=(\\w+)" $::argv unused opt($name) }
}
"""


def convert(model: ExactModel, config: Hls, project: str = PROJECT) -> Any:
    """hls4ml's ModelGraph. A node's `step` attribute is the index of the step it belongs to."""
    from hls4ml.model import ModelGraph
    from hls4ml.utils.config import create_config

    dense = [step for step in model.steps if isinstance(step, Affine) and step.dense]
    matrices = [Matrix(step.name, *step.weight.shape) for step in dense]
    factors = reuse_factors(matrices, config)
    vivado_limits.check_input(model.inputs, model.input_format, config)
    for matrix, factor, step in zip(matrices, factors, dense, strict=True):
        vivado_limits.check_layer(matrix, factor, format_of(step.weight).width, config)
    chain = _Chain(model, factors)
    settings = create_config(
        output_dir=".",
        project_name=project,
        backend=(config.backend or "vitis").capitalize(),  # Vivado HLS takes that C++ too
        part=config.part,
        clock_period=round(1000 / config.clock_mhz, 6),
        io_type="io_parallel",
    )
    settings["HLSConfig"] = {
        "Model": {
            "Precision": str(model.input_format),
            "ReuseFactor": 1,
            "Strategy": config.strategy.capitalize(),
            "BitExact": False,
        },
        "LayerName": chain.settings,
    }
    with redirect_stdout(io.StringIO()):
        graph = ModelGraph.from_layer_list(settings, chain.nodes)
    taken = [node.get_attr("reuse_factor") for node in graph.get_layers() if is_dense(node)]
    if taken != factors:
        raise TridoaError(f"hls4ml changed the reuse factors from {factors} to {taken}")
    return graph


def is_dense(node: Any) -> bool:
    return bool(node.class_name == "Dense")


def write(graph: Any, folder: Path, inputs: Floats, outputs: Floats) -> None:
    """Write the project, with test vectors for the vendor's C simulation and cosimulation."""
    with files.scratch() as work, redirect_stdout(io.StringIO()):
        graph.config.config["OutputDir"] = str(work)
        graph.write()
        # The same model gives the same files: no scratch path and no random stamp.
        for name in ("hls4ml_config.yml", "build_lib.sh"):
            text = (work / name).read_text().replace(str(work), ".")
            (work / name).write_text(text.replace(graph.config.config["Stamp"], "csim"))
        for options in work.glob("build_opt.tcl"):
            options.write_text(options.read_text() + _OPTIONS_FROM_ARGUMENTS)
        np.savetxt(work / "tb_data/tb_input_features.dat", inputs, fmt="%.17g")
        np.savetxt(work / "tb_data/tb_output_predictions.dat", outputs, fmt="%.17g")
        shutil.copytree(work, folder, dirs_exist_ok=True)


def _rounding(form: Format, overflow: str = "AP_SAT") -> str:
    return f"{str(form)[:-1]},AP_RND_CONV,{overflow}>"


class _Chain:
    """The layer list that hls4ml's front ends would hand over, and each layer's settings."""

    def __init__(self, model: ExactModel, factors: list[int]) -> None:
        self.format, self.size = model.input_format, model.inputs
        self.nodes: list[dict[str, Any]] = [
            {"name": INPUT, "class_name": "InputLayer", "input_shape": [self.size]}
        ]
        self.settings: dict[str, Any] = {INPUT: {"Precision": {"result": _rounding(self.format)}}}
        remaining, self.factor = iter(factors), factors[0]
        for self.index, step in enumerate(model.steps):
            self.source_name = step.name
            if isinstance(step, Affine):
                self.factor = next(remaining) if step.dense else self.factor
                self._affine(step)
            elif isinstance(step, Quantiser):
                self._quantiser(step)
            else:
                positive = step.format_after(self.format)
                self._activation("relu", positive, str(positive))

    def _add(self, stem: str, form: Format, types: dict[str, str], **attributes: Any) -> None:
        if form.width > MAX_SUM_BITS:
            raise TridoaError(
                f"layer {self.source_name!r}: its exact sums need {form.width} bits, past the "
                f"limit of {MAX_SUM_BITS}; quantise its constants and its input more coarsely"
            )
        name = f"{stem}_{len(self.nodes)}"
        origin = {"name": name, "step": self.index, "source_name": self.source_name}
        self.nodes.append(origin | {"n_in": self.size} | attributes)
        self.settings[name] = {"Precision": types}
        self.format, self.is_cast = form, False

    def _affine(self, step: Affine) -> None:
        weight_format = format_of(step.weight)
        if step.dense and weight_format.width > MAX_WEIGHT_BITS:
            raise TridoaError(
                f"layer {step.name!r}: its weights span {weight_format.width} bits, past the limit "
                f"of {MAX_WEIGHT_BITS}; use alpha=1, or fewer bits in quantized_po2"
            )
        total = step.format_after(self.format)
        types = {"result": str(total), "bias": str(format_of(step.bias))}
        if step.dense:
            types |= {"weight": str(weight_format), "accum": str(total)}
            self._add(
                "dense",
                total,
                types,
                class_name="Dense",
                n_out=len(step.bias),
                weight_data=step.weight,
                bias_data=step.bias,
            )
            self.size, factor = len(step.bias), self.factor
        else:
            self._add(
                "scale",
                total,
                types | {"scale": str(weight_format)},
                class_name="BatchNormalization",
                scale_data=step.weight,
                bias_data=step.bias,
            )
            factor = min(self.factor, self.size)
        self.settings[self.nodes[-1]["name"]]["ReuseFactor"] = factor

    def _activation(self, function: str, form: Format, result: str) -> None:
        self._add(function, form, {"result": result}, class_name="Activation", activation=function)

    def _quantiser(self, step: Quantiser) -> None:
        form = step.format
        if step.leak:
            # No type saturates where a leaky quantized_relu does, so clip its input instead.
            finer = max(self.format.fraction - form.fraction, 0)
            clipped = Format(form.width + finer, form.fraction + finer, True)
            self._activation("linear", clipped, _rounding(clipped))
            self._add(
                "leaky",
                form,
                {"result": _rounding(form), "param": str(Format(1, step.leak, False))},
                class_name="LeakyReLU",
                activation="leakyrelu",
                activ_param=2.0**-step.leak,
            )
        elif step.low > form.low:
            self._cast(form, _rounding(form, "AP_SAT_SYM"))
        elif form != self.format:
            self._cast(form, _rounding(form))

    def _cast(self, form: Format, result: str) -> None:
        """A dense layer's own result type rounds and clips: if unsigned, it is the ReLU too.

        A layer of its own would need a FIFO and two registers for every sum, at its full width.
        """
        last = self.nodes[-1]
        if last["class_name"] == "Dense" and not self.is_cast:
            self.settings[last["name"]]["Precision"]["result"] = result
            last["step"], self.format, self.is_cast = self.index, form, True
        else:
            self._activation("linear" if form.signed else "relu", form, result)
