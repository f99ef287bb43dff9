"""Networks that a run need not train from nothing: one that ships, or an earlier run's."""

from __future__ import annotations

import json
import zipfile
from typing import NamedTuple

import numpy as np

from tridoa import examples
from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.network import trained
from tridoa.network.trained import FloatNetwork, Trained
from tridoa.sky.model import Patterned, model_of
from tridoa.sky.patterns import files
from tridoa.training.plan import plan

SUMMARY_FILE = "training.json"
_FORMATS = ("weight_bits", "activation_bits")


def shipped_for(config: Config) -> Trained | None:
    """The shipped network that was trained on these antennas, with these settings, if any was."""
    settings = config.training
    if settings.afresh or settings.model or settings.start:
        return None
    for run in (trained.shipped(), *map(trained.of_run, examples.FOLDERS.values())):
        if not _difference(run, config, *_FORMATS, "steps", "seed") and _same_sky(run, config):
            return run
    return None


class Start(NamedTuple):
    """The network that retraining starts from, and the integer bits of each layer's weights."""

    network: FloatNetwork
    integer_bits: tuple[int, ...]

    @classmethod
    def of(cls, config: Config) -> Start | None:
        """That of `training.start`, which must have the shape and the formats asked for."""
        if not (folder := config.training.start):
            return None
        run = trained.of_run(folder)
        try:
            if cause := _difference(run, config, *_FORMATS):
                raise ValueError(cause)
            with zipfile.ZipFile(run.model_file) as archive:
                layers = json.loads(archive.read("config.json"))["config"]["layers"]
            quantisers = (layer["config"].get("kernel_quantizer") for layer in layers)
            bits = tuple(int(each["config"]["integer"]) for each in quantisers if each)
        except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
            raise TridoaError(f"training cannot start from the run in {folder}: {error}") from None
        return cls(run.float_network, bits)


def _difference(run: Trained, config: Config, *keys: str) -> str:
    """How a run's network differs from the one asked for, in its shape or these settings."""
    theirs = json.loads((run.model_folder / SUMMARY_FILE).read_bytes())["settings"]
    if theirs["model"]:
        return "its network is one that tridoa did not train"
    kernels = run.float_network.weights[::2]
    widths = len(kernels[0]), *(kernel.shape[1] for kernel in kernels)
    if widths != (wanted := plan(config).widths):
        return f"its layers are {widths} wide, and this configuration's {wanted}"
    changed = (key for key in keys if theirs[key] != getattr(config.training, key))
    return ", ".join(f"it has training.{key} = {theirs[key]}" for key in changed)


def _same_sky(run: Trained, config: Config) -> bool:
    model, theirs = model_of(config.instrument), run.view
    if not (isinstance(model, Patterned) and theirs):
        return not (model.view or theirs)
    views = [(*view.band_hz, *view.pole, view.min_elevation_deg) for view in (model.view, theirs)]
    same_view = np.allclose(views[0], views[1])
    stored = config.replace(instrument={"patterns": run.model_folder}).instrument
    decks = files.deck_of(config.instrument), files.deck_of(stored)
    if decks[0] and decks[1]:  # with any site, which Patterned.matches would look past
        return same_view and decks[0].matches(decks[1])
    return same_view and model.matches(Patterned(stored))
