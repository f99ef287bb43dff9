"""A user's model and data to a proved HLS project, with its figures on that data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.files import StrPath
from tridoa.base.progress import log, task
from tridoa.config import Config
from tridoa.convert import evaluate, weight_bits
from tridoa.convert.labels import Labels
from tridoa.firmware.network.ports import TOP
from tridoa.hls import project as hls_stage
from tridoa.hls.converting import graph, narrowing
from tridoa.hls.proving import own_predictions
from tridoa.hls.proving.vectors import for_format
from tridoa.hls.reading import inputs as input_types
from tridoa.hls.reading import load
from tridoa.hls.reading.modelfile import ModelFile
from tridoa.network.fixed_point import Floats, Format
from tridoa.pipeline import sizing
from tridoa.pipeline.stages import HLS
from tridoa.report.evaluation import Evaluation, Score

NOTES, EVALUATION = "notes.txt", "evaluation.json"
CHOSEN = "chosen.json"  # the [hls] table, as the budget has made it
_KEPT_OUTPUTS = 4000  # values in a report, for comparison with a later one


@dataclass(frozen=True, eq=False)
class OwnData:
    """The user's input vectors, their model's predictions for them, and the right answers."""

    inputs: Floats
    predictions: Floats | None
    labels: Labels | None

    @classmethod
    def read(
        cls,
        file: ModelFile,
        inputs: StrPath | None,
        predictions: StrPath | None,
        labels: StrPath | None,
    ) -> OwnData | None:
        """From .npy files."""
        if inputs is None:
            if predictions is None and labels is None:
                return None
            option = "--labels" if predictions is None else "--predictions"
            raise TridoaError(f"{option} needs --inputs: the vectors that they belong to")
        values = input_types.read(Path(inputs), file.inputs)
        expected, truth = None, None
        if predictions is not None:
            expected = input_types.read(Path(predictions), file.outputs, what="predictions")
            if len(expected) != len(values):
                raise TridoaError(
                    f"there are {len(expected):,} predictions for {len(values):,} inputs"
                )
        if labels is not None:
            truth = Labels.read(Path(labels), len(values), file.outputs, load.left_out(file))
        return cls(values, expected, truth)

    def digest(self) -> str:
        arrays = (self.inputs, self.predictions, self.labels.values if self.labels else None)
        return files.digest(*(b"" if array is None else array.tobytes() for array in arrays))


def proved_project(
    file: ModelFile,
    config: Config,
    own: OwnData | None,
    given: Format | None,
    vectors: int,
    module: str,
) -> Path:
    """The project's folder, in the cache: a model that is refused leaves no output folder."""
    if config.budget.accuracy_loss_percent is not None and not (own and own.labels):
        raise TridoaError("budget.accuracy_loss_percent needs --inputs and --labels to measure it")

    def build(folder: Path) -> None:
        log.info("converting %s and proving its C simulation", file.path)
        loaded = load.layers(file)
        quantiser = load.input_quantiser(loaded)
        form, codes, notes = input_types.choose(
            own.inputs if own else None, given, quantiser.format if quantiser else None
        )
        score = None
        if own and own.predictions is not None:
            left_out = load.left_out(file)
            notes.append(own_predictions.check(loaded, own.inputs, own.predictions, left_out))
        if own and own.labels:
            loaded, score, more = _scored(file, loaded, form, own.inputs, own.labels, config)
            notes += more
        name = graph.PROJECT if module == TOP else f"{module}_hls"
        conversion = hls_stage.Conversion.of(file, loaded, form, config.hls, name)
        hls, note = sizing.for_network(conversion.network, config)
        if hls != config.hls:
            conversion = hls_stage.Conversion.of(file, loaded, form, hls, name)
        (folder / CHOSEN).write_text(hls.model_dump_json())
        notes += [note] if note else []
        network = conversion.network
        notes.append(f"The output type is {network.output_format}.")
        if last := load.left_out(file):
            notes.append(f"The final {last} is left out: the outputs, as verified, are its logits.")
        notes += hls_stage.build_project(conversion, hls, folder, codes, vectors)
        (folder / NOTES).write_text("\n".join(notes) + "\n")

        kept = max(_KEPT_OUTPUTS // network.outputs, 1)
        inputs = own.inputs if own else form.values(for_format(form, network.inputs, kept))
        outputs = network.output_format.values(network.predict(form.codes(inputs)))
        if own:
            np.save(folder / "inputs.npy", form.values(form.codes(inputs)))
            np.save(folder / "outputs.npy", outputs)
        evaluation = Evaluation(
            inputs_digest=files.digest(inputs.tobytes()),
            outputs=outputs[:: -(-len(outputs) // kept)].tolist(),
            score=score,
            ranges=evaluate.ranges(conversion.exact, inputs) if own else [],
        )
        (folder / EVALUATION).write_text(evaluation.model_dump_json())

    options = f"{own and own.digest()} {given} {vectors} {module}"
    key = files.digest(*file.paths, options, config.budget.model_dump_json(), HLS.recipe(config))
    return files.cached_folder("conversions", key, build)


def _scored(
    file: ModelFile,
    loaded: list[load.Loaded],
    form: Format,
    inputs: Floats,
    labels: Labels,
    config: Config,
) -> tuple[list[load.Loaded], Score, list[str]]:
    """The layers, as narrow as an accuracy budget lets them be, with their score and any notes."""
    keras, codes = evaluate.keras_outputs(loaded, inputs), form.codes(inputs)

    def score(layers: list[load.Loaded]) -> Score:
        model = load.exact_model(file, narrowing.narrowed(layers, form), form)
        return labels.score(keras, evaluate.hardware_outputs(model, codes))

    if config.budget.accuracy_loss_percent is None:
        return loaded, score(loaded), []
    with task("finding the narrowest weights"):
        narrow = weight_bits.narrowest(loaded, lambda it: not score(it).shortfall(config.budget))
    note = (
        f"The accuracy budget gives weights of {weight_bits.in_words(narrow)} bits, from "
        f"{weight_bits.in_words(loaded)}. They were chosen on these labels, so other data may "
        "lose more. The checks that follow are of the model with those weights."
    )
    return narrow, score(narrow), [note]
