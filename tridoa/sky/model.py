"""The instrument's antennas as one value: `Short` ones, or `Patterned` ones.

    model = model_of(config.instrument)

No file is read, and no deck is solved, until a property needs it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config.instrument import Instrument
from tridoa.sky.antenna_file import Site
from tridoa.sky.antennas import Antennas, Complexes, Uncertainty
from tridoa.sky.geometry import Floats

if TYPE_CHECKING:
    from tridoa.sky.patterns.smooth import Pattern
    from tridoa.sky.patterns.view import View

NOTABLE_DEG = 0.3  # of doubt that another network would remove


def model_of(instrument: Instrument) -> AntennaModel:
    """The one place that decides whether the antennas have a pattern."""
    return Patterned(instrument) if instrument.patterns else Short(instrument)


@dataclass(frozen=True)
class Short:
    """Antennas that one 3x3 matrix describes at each frequency. They cannot tell k from -k."""

    instrument: Instrument
    has_pattern: ClassVar[bool] = False
    view: ClassVar[None] = None
    sides: ClassVar[int] = 1  # of the sky, that the network answers for

    @property
    def band_hz(self) -> tuple[float, float]:
        """The band that the network serves."""
        return self.instrument.band

    @property
    def min_elevation_deg(self) -> float:
        """The edge of the field of view, above the hemisphere's equator."""
        return self.instrument.min_elevation_deg or 0

    @cached_property
    def calibration(self) -> Antennas:
        """The antenna file, or ideal antennas."""
        path = self.instrument.antennas
        antennas = Antennas.load(path) if path else Antennas.ideal()
        if antennas.site is not None:
            raise TridoaError(
                f"{path} was fitted on top of a pattern; give the --config or --build that has it"
            )
        if antennas.frequency_unknown:
            _advise(
                f"{path} does not say at which frequencies it was fitted, so systematic_deg covers "
                "any; run `tridoa calibrate` again, or add a [[covered]] table with their band_hz"
            )
        return antennas

    @property
    def antennas(self) -> Antennas:
        """The 3x3 response that the core takes out, and all that is unsure about it."""
        return self.calibration


@dataclass(frozen=True)
class Patterned:
    """Antennas whose response depends on direction, with any calibration on top of that."""

    instrument: Instrument
    has_pattern: ClassVar[bool] = True

    @cached_property
    def view(self) -> View:
        from tridoa.sky.patterns import files

        view = files.view_of(self.instrument)
        assert view
        return view

    @property
    def sides(self) -> int:
        return 2 if self.view.two_sided else 1

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.view.band_hz

    @property
    def min_elevation_deg(self) -> float:
        return self.view.min_elevation_deg

    @cached_property
    def pattern(self) -> Pattern:
        """At the antennas' terminals. The network is trained on this."""
        from tridoa.sky.patterns import files

        return files.pattern_of(self.instrument)

    @cached_property
    def pattern_at_adc(self) -> Pattern:
        """Through the gain and delay of each channel."""
        if not self.instrument.antennas:
            return self.pattern
        return self.pattern.through(self.calibration.response_at)

    @cached_property
    def calibration(self) -> Antennas:
        """The channels behind the antennas, as a diagonal response, and any site."""
        path = self.instrument.antennas
        channels = Antennas.load(path) if path else Antennas.ideal()
        if abs(channels.response * (1 - np.eye(3))).max() > 1e-6 * abs(channels.response).max():
            raise TridoaError(
                f"{path} describes whole antennas, which the patterns hold already; give "
                "[[channel]] tables, or fit them with `tridoa calibrate --config`"
            )
        return channels

    @cached_property
    def antennas(self) -> Antennas:
        first, channels = self.view.antennas, self.calibration
        doubt = np.hypot(self._soil_doubt(), self._site_doubt())
        if not (self.instrument.antennas or doubt.any()):
            return first
        edges_hz = np.union1d(first.edges_hz, channels.edges_hz)
        each_band = first.response_at(np.append(self.band_hz[0], edges_hz))
        return _InSeries(
            edges_hz, each_band, covered=channels.covered, parts=(self.view, channels, doubt)
        )

    def matches(self, trained: Patterned) -> bool:
        """Whether these are a run's antennas, bar what the calibration says of the site."""
        from tridoa.sky.patterns import files, site

        ours, theirs = files.deck_of(self.instrument), files.deck_of(trained.instrument)
        if not (ours and theirs):
            return self.pattern.matches(trained.pattern, trained.view.spread(), trained.band_hz)
        if self.calibration.site is not None and ours.ground == theirs.ground:
            ours = site.varied(ours, site.site_of(theirs))
        return ours.matches(theirs)

    def _soil_doubt(self) -> Floats:
        fitted = self.calibration.site or Site()
        if self.instrument.ground_known or fitted.soil or not self.view.soil_doubt:
            return np.zeros(1)
        _advise(
            "the soil has not been measured, so systematic_deg covers dry to wet ground and many "
            "rows are not valid; fit it with `tridoa calibrate --config`, or set "
            "instrument.ground_known = true if the pattern's ground is the site's"
        )
        return np.array(self.view.soil_doubt)

    def _site_doubt(self) -> Floats:
        """From a network that was trained for another soil or other lengths than the file's."""
        fitted, path = self.calibration.site or Site(), self.instrument.antennas
        if not any(fitted):
            return np.zeros(1)
        from tridoa.sky.patterns import files, site, solver
        from tridoa.sky.patterns.smooth import Pattern

        if not (deck := files.deck_of(self.instrument)):
            raise TridoaError(f"{path} gives a soil or lengths, so the patterns must be a deck")
        if (actual := site.varied(deck, fitted)).matches(deck):
            return np.zeros(1)
        doubt = self.view.doubt(self.pattern, Pattern(solver.solved(actual, self.band_hz)))
        if np.degrees(doubt.max()) > NOTABLE_DEG:
            _advise(
                f"the network was trained for another soil or other lengths than {path} gives, and "
                "systematic_deg covers the difference; name that file as instrument.antennas, and "
                "retrain with `tridoa firmware --start RUN`"
            )
        return doubt


AntennaModel = Short | Patterned


@dataclass(frozen=True, eq=False, kw_only=True)
class _InSeries(Antennas):
    """A view's 3x3 response, then the channels, and a doubt at even steps across the band."""

    parts: tuple[View, Antennas, Floats]

    def response_at(self, frequency_hz: ArrayLike) -> Complexes:
        view, channels, _ = self.parts
        return channels.response_at(frequency_hz) @ view.antennas.response_at(frequency_hz)

    def uncertainty_at(self, frequency_hz: Floats, instrument: Instrument) -> Uncertainty:
        view, channels, doubt = self.parts
        exact = instrument.model_copy(update={"gain_tolerance_db": 0, "delay_tolerance_ns": 0})
        found = np.hypot(
            view.antennas.uncertainty_at(frequency_hz, exact),
            channels.uncertainty_at(frequency_hz, instrument),
        )
        steps_hz = np.linspace(*view.band_hz, len(doubt))
        found[2:] = np.hypot(found[2:], np.interp(frequency_hz, steps_hz, doubt))
        return Uncertainty(*found)

    def to_toml(self) -> str:
        return self.parts[1].to_toml()


@cache
def _advise(message: str) -> None:
    """Once, however often the model is made."""
    log.warning("%s", message)
