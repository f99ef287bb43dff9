"""Trained networks on disk: those that ship with the package, or those of a run."""

from __future__ import annotations

import zipfile
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.network.integer import Network
from tridoa.sky.geometry import Floats
from tridoa.sky.model import Patterned, model_of

if TYPE_CHECKING:
    from tridoa.sky.patterns.view import View

FORMAT = 1
DEFAULT = Path(__file__).with_name("default")


@dataclass(frozen=True, eq=False)
class FloatNetwork:
    """Dense layers, each but the last followed by a ReLU that stops at `ceiling`."""

    weights: tuple[Floats, ...]  # kernel, bias, kernel, bias, ...
    ceiling: float

    def predict(self, features: Floats) -> Floats:
        x = features.dot(self.weights[0]) + self.weights[1]
        for kernel, bias in zip(self.weights[2::2], self.weights[3::2], strict=True):
            x = np.minimum(np.maximum(x, 0, out=x), self.ceiling, out=x).dot(kernel) + bias
        return np.asarray(x)

    def save(self, path: Path) -> None:
        np.savez(path, *map(np.float32, self.weights), format=FORMAT, ceiling=self.ceiling)

    @classmethod
    def load(cls, path: Path) -> FloatNetwork:
        try:
            with np.load(path) as file:
                if file["format"] != FORMAT:
                    raise ValueError(f"its format is {file['format']}, not {FORMAT}")
                weights = (file[f"arr_{i}"].astype(np.float64) for i in range(len(file) - 2))
                return cls(tuple(weights), float(file["ceiling"]))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise TridoaError(f"{path} is not a network that tridoa can read: {error}") from None


@dataclass(frozen=True, eq=False)
class _Unrounded(FloatNetwork):
    """A user's own network, which has no float twin, with nothing rounded between its layers."""

    network: Network

    def predict(self, features: Floats) -> Floats:
        x = features * 2.0**self.network.input_format.fraction
        for layer in self.network.layers:
            x = x if layer.kernel is None else x @ layer.kernel
            x = (x * layer.gain.astype(float) + layer.offset.astype(float)) / 2.0**layer.shift
            x = np.clip(np.where(x < 0, x / 2.0**layer.leak, x), layer.low, layer.high)
        return np.asarray(x / 2.0**self.network.output_format.fraction)


@dataclass(frozen=True)
class Trained:
    """The float network, the QKeras model, and the integers that hls4ml made of that."""

    model_folder: Path
    hls_folder: Path

    @cached_property
    def float_network(self) -> FloatNetwork:
        path = self.model_folder / "float.npz"
        if self.view and not path.exists():
            return _Unrounded((), np.inf, self.network)
        return FloatNetwork.load(self._file(path, "train"))

    @cached_property
    def network(self) -> Network:
        return Network.load(self._file(self.hls_folder / "network.json", "hls"))

    @property
    def model_file(self) -> Path:
        older = self.model_folder / "quantised.h5"
        return older if older.exists() else self._file(older.with_suffix(".keras"), "train")

    @cached_property
    def view(self) -> View | None:
        """What the networks were trained for, or None if that is short antennas."""
        if self.model_folder == DEFAULT:
            return None
        from tridoa.sky.patterns.view import VIEW_FILE, View

        return View.load(self.model_folder) if (self.model_folder / VIEW_FILE).exists() else None

    def configured(self, config: Config) -> Config:
        """`config` with the antennas and the view of these networks, unless it names others.

        Pattern files that are no longer there are no obstacle, as the run has its own copy.
        """
        instrument, view, run = config.instrument, self.view, self.model_folder.parent
        if view is None:
            if model_of(instrument).has_pattern:
                network = "the shipped network" if self is shipped() else f"the network in {run}"
                raise TridoaError(
                    f"{network} was not trained on instrument.patterns; "
                    "train one with `tridoa firmware --output DIR`, and give `--build DIR`"
                )
            return config
        from tridoa.sky.patterns.view import WHOLE_SKY_DEG, unit_pole

        own: dict[str, Any] = {"hemisphere": view.pole, "min_elevation_deg": view.min_elevation_deg}
        if view.min_elevation_deg == WHOLE_SKY_DEG:
            del own["hemisphere"]
        stored = config.replace(instrument=own | {"patterns": self.model_folder.absolute()})
        paths, usual = instrument.pattern_paths, Config().instrument
        given: dict[str, Any] = {
            "hemisphere": unit_pole(instrument),
            "min_elevation_deg": instrument.min_elevation_deg,
        }
        for key in own:
            value = given[key]
            stated = value is not None and (paths or value not in (0, usual.hemisphere))
            if stated and not np.allclose(value, own[key]):
                raise TridoaError(
                    f"{run} was trained for instrument.{key} = {own[key]}, not {value}"
                )
        others = paths != stored.instrument.pattern_paths and any(map(Path.exists, paths))
        if others and not Patterned(instrument).matches(Patterned(stored.instrument)):
            raise TridoaError(f"{run} was trained on other patterns than those in {paths[0]}")
        return stored

    @staticmethod
    def _file(path: Path, command: str) -> Path:
        if not path.is_file():
            raise TridoaError(f"{path} is missing: `tridoa {command}` writes it")
        return path


@cache
def shipped() -> Trained:
    """What `tridoa train` and `tridoa hls` make of the default configuration."""
    return Trained(DEFAULT, DEFAULT)


def of_run(folder: Path | None) -> Trained:
    """The networks of a run's folder, or the shipped ones."""
    return shipped() if folder is None else Trained(folder / "model", folder / "hls")
