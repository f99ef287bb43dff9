"""The stages that come before the report, and all that each one's result depends on."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from tridoa.base import toolchain
from tridoa.base.errors import TridoaError
from tridoa.base.files import digest
from tridoa.base.fingerprint import DOWNSTREAM, fingerprint
from tridoa.config import Config
from tridoa.network import trained
from tridoa.sky.model import model_of
from tridoa.sky.patterns import files


@dataclass(frozen=True)
class Stage:
    """One step of the build. `module.build(config, *inputs, folder)` fills an empty folder."""

    name: str
    folder: str  # in the run's folder
    module: str
    settings: tuple[str, ...]  # "table" or "table.key"
    after: tuple[Stage, ...] = ()
    tools: tuple[str, ...] = ()  # of the toolchain

    def recipe(self, config: Config) -> str:
        """The fingerprint of its settings and tools. Equal inputs give equal results."""
        settings = [_setting(config, name) for name in self.settings]
        if self is TRAIN:
            return fingerprint(*settings, *_sky(config), design=True, without=_AFTER_TRAINING)
        design = self.module.split(".")[1] not in DOWNSTREAM
        return fingerprint(*settings, *map(toolchain.version, self.tools), design=design)


def _sky(config: Config) -> list[str | Path]:
    """All that training knows of the instrument: the pattern, and the view of it."""
    if not (view := model_of(config.instrument).view):
        return []
    edges = json.dumps([*map(float, (*view.band_hz, *view.pole, view.min_elevation_deg))])
    deck = files.deck_of(config.instrument)
    return [edges, deck.text()] if deck else [edges, *config.instrument.pattern_paths]


def _setting(config: Config, name: str) -> str:
    """A table or key as text. A file that it names counts by its contents, wherever it lies."""

    def contents(path: Path) -> str:
        if path == config.training.start:
            return digest(trained.of_run(path).model_file, path / "model/float.npz")
        if not path.is_file():
            raise TridoaError(f"the configuration names {path}, which is not a file")
        return digest(path)

    table, _, key = name.partition(".")
    values = getattr(config, table).model_dump()
    return json.dumps([name, values[key] if key else values], default=contents)


_HARDWARE = ("instrument", "core", "tuner", "detection", "hls")
_AFTER_TRAINING = {"hls", "firmware", "pipeline", "convert", "attitude", "output"}

TRAIN = Stage("train", "model", "tridoa.training.train", ("training",))
HLS = Stage("hls", "hls", "tridoa.hls.project", ("hls",), after=(TRAIN,))
FIRMWARE = Stage("firmware", "firmware", "tridoa.firmware.generate", _HARDWARE, after=(HLS,))
COSIM = Stage(
    "cosim",
    "cosim",
    "tridoa.sim.cosim",
    (*_HARDWARE, "cosim"),
    after=(TRAIN, HLS, FIRMWARE),
    tools=("verilator",),
)
STAGES = (TRAIN, HLS, FIRMWARE, COSIM)
