"""Running a model on the user's inputs: in Keras, as the hardware does, and layer by layer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from tridoa.hls.proving import vectors
from tridoa.hls.proving.exact import Affine, ExactModel, Quantiser
from tridoa.hls.reading.load import Loaded
from tridoa.network.fixed_point import Codes, Floats, Format
from tridoa.report.evaluation import LayerRange


def keras_outputs(loaded: list[Loaded], values: Floats) -> Floats:
    """In float32, from inputs that are not rounded to the hardware's type."""
    import keras

    outputs = []
    for block in vectors.blocks(values):
        tensor = keras.ops.convert_to_tensor(block.astype(np.float32))
        for layer in loaded:
            tensor = layer.keras(tensor)
        outputs.append(np.asarray(tensor, np.float64))
    return np.concatenate(outputs)


def hardware_outputs(model: ExactModel, codes: Codes) -> Floats:
    """By the exact arithmetic to which the hardware is proved equal."""
    return np.concatenate([model.predict(block).values() for block in vectors.blocks(codes)])


def ranges(model: ExactModel, values: Floats) -> list[LayerRange]:
    """What arrives at the input's type, at each sum and at each activation's type."""
    blocks = [[*_ranges(model, block)] for block in vectors.blocks(values)]
    rows = [len(block) for block in vectors.blocks(values)]
    return [
        LayerRange(
            name=parts[0].name,
            type=parts[0].type,
            least=min(part.least for part in parts),
            greatest=max(part.greatest for part in parts),
            saturated_share=np.average([part.saturated_share for part in parts], weights=rows),
            octaves=sum((Counter(part.octaves) for part in parts), Counter()),
        )
        for parts in zip(*blocks, strict=True)
    ]


def _ranges(model: ExactModel, x: Floats) -> Iterator[LayerRange]:
    form = model.input_format
    yield _range("input", form, x, form.low)
    for step, result in zip(model.steps, model.trace(form.codes(x)), strict=True):
        source, form = form, step.format_after(form)
        if isinstance(step, Affine):
            yield _range(f"{step.name}, sums", form, result.values(), form.low)
        elif isinstance(step, Quantiser) and not (step is model.steps[0] and form == source):
            # That a ReLU drops or shrinks negative values is its purpose, and no saturation.
            slope = 2.0**-step.leak if form.signed else 0
            yield _range(step.name, form, np.where(x < 0, x * slope, x) + 0.0, step.low)
        x = result.values()


def _range(name: str, form: Format, values: Floats, low: int) -> LayerRange:
    nearest = np.rint(np.ldexp(values, form.fraction))
    octaves, counts = np.unique(np.frexp(values[values != 0])[1] - 1, return_counts=True)
    return LayerRange(
        name=name,
        type=form,
        least=values.min(),
        greatest=values.max(),
        saturated_share=np.mean((nearest < float(low)) | (nearest > float(form.high))),
        octaves=dict(zip(octaves.tolist(), counts.tolist(), strict=True)),
    )
