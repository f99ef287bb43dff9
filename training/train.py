"""The training stage: a network that is there already, or else one that is trained now."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.network import trained
from tridoa.sky.model import model_of
from tridoa.sky.patterns import files
from tridoa.training import starting
from tridoa.training.plan import plan


def build(config: Config, folder: Path) -> None:
    """Write float.npz, quantised.keras and training.json into `folder`, and any patterns."""
    if shipped := starting.shipped_for(config):
        log.info(
            "tridoa ships a network for these antennas and settings, which is used as it is; "
            "give --afresh, or set training.afresh, to train your own"
        )
        _copy(shipped.model_folder, folder, "*.npz", "*.keras", "training.json", *files.STORED)
        return
    if model_of(config.instrument).has_pattern:
        files.store(config.instrument, folder)
    chosen = config.training.model_dump(mode="json") | {"hidden": plan(config).hidden}
    summary: dict[str, object] = {"format": 1, "settings": chosen}
    if own := config.training.model:
        _adopt(config, own, folder)
    else:
        from tridoa.training import trainer

        summary |= trainer.train(config, folder)
    (folder / starting.SUMMARY_FILE).write_text(json.dumps(summary, indent=2) + "\n")


def _adopt(config: Config, own: Path, folder: Path) -> None:
    """A model from a run's folder brings the view that it was trained for, and its float twin."""
    if own.suffix.lower() not in (".keras", ".h5") or not own.is_file():
        raise TridoaError(f"training.model must be a .keras or .h5 file, not {own}")
    shutil.copyfile(own, folder / f"quantised{own.suffix.lower()}")
    run = trained.Trained(own.parent, own.parent)
    if not model_of(config.instrument).has_pattern:
        _copy(trained.DEFAULT, folder, "float.npz")
    elif run.view and own.stem == "quantised":
        run.configured(config)  # refuses other antennas
        (folder / files.DECK_FILE).unlink(missing_ok=True)
        _copy(own.parent, folder, "float.npz", *files.STORED)


def _copy(source: Path, folder: Path, *names: str) -> None:
    for path in {path for name in names for path in source.glob(name)}:
        shutil.copyfile(path, folder / path.name)
