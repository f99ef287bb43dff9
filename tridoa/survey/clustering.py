"""One line for each emitter, from a capture's rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from tridoa.attitude.pointing import Pointing, Times
from tridoa.config import Config
from tridoa.engines.scan import Scan
from tridoa.results.columns import STAMP, Block, Column, Layout
from tridoa.results.rows import COLUMNS, OTHER, Rows
from tridoa.sky.directions import ANTENNAS, set_directions
from tridoa.sky.geometry import Floats
from tridoa.survey.grouping import Group, groups
from tridoa.survey.spectrogram import Spectrogram
from tridoa.survey.tally import SUMS, Tallies

RARE = 1e-3  # of the integrations. What is never located and rarer than this is taken for noise.
STILL = np.radians(1.0)  # an emitter that moves more among the antennas has no azimuth

_COLUMNS = {
    "frequency_hz": COLUMNS["frequency_hz"],
    "bandwidth_hz": Column("Hz", "width of the emission"),
    **{name: COLUMNS[name]._replace(form="%.4f") for name in ANTENNAS},
    "scatter_deg": Column("degree", "RMS angle of its rows from the mean", 0, 180),
    "expected_scatter_deg": Column("degree", "the same from noise alone", 0, 180),
    **{name: COLUMNS[name] for name in ("systematic_deg", "size_deg")},
    "multipath": Column("1", "1 if it scatters more than expected", 0, 1, "%d", "u1"),
    "horizon": Column("1", "1 if the hemisphere does not choose its direction", 0, 1, "%d", "u1"),
    **{n: COLUMNS[n] for n in ("circularity", "polarisation_degree", "power_dbfs", "snr_db")},
    "records": Column("1", "integrations in which it was found", form="%d", kind="i8"),
    "valid_rows": Column("1", "rows that gave its direction", form="%d", kind="i8"),
    "duty_cycle": Column("1", "share of the integrations that it was found in", 0, 1),
    "first_time_s": Column("s", "start of its first integration", -1e15, form="%.9f"),
    "last_time_s": Column("s", "start of its last integration", -1e15, form="%.9f"),
    "first_time_utc": Column("", "start of its first integration", form="%s", kind=STAMP),
    "last_time_utc": Column("", "start of its last integration", form="%s", kind=STAMP),
    **{name: COLUMNS[name]._replace(form="%.4f") for name in OTHER},
    "sigma_deg": Column("degree", "expected RMS error of the mean, from its scatter", 0, 180),
    "platform": Column("1", "1 if it is the platform's own line", 0, 1, "%d", "u1"),
}
EMITTERS = Layout(
    "emitter",
    "Radio emitters, with their mean directions",
    _COLUMNS,
    ("first_time_s", "first_time_utc"),
)
_LOCATED = ("scatter_deg", "expected_scatter_deg", "systematic_deg", "size_deg", "sigma_deg")


class EmitterClustering:
    """Takes a capture's rows a block at a time, in memory that does not grow with their number.

    `samples` is the step of `start_sample` from one integration to the next.
    """

    def __init__(self, config: Config, samples: int, integrations: int, pointing: Pointing) -> None:
        self._config, self._samples, self._pointing = config, samples, pointing
        self._integrations = max(integrations, 1)
        self._tallies = Tallies(config, self._integrations, pointing.frame)
        self.layout = EMITTERS.extended(pointing.columns)

    @classmethod
    def of(cls, scan: Scan) -> EmitterClustering:
        """An empty one, for this scan's rows."""
        samples = max(scan.integration_samples, 1)
        return cls(scan.locator.config, samples, scan.integrations, scan.pointing)

    def add(self, rows: Rows) -> None:
        """Take in the rows of more whole integrations."""
        self._tallies.add(rows, rows["start_sample"] // self._samples)

    def emitters(self, times: Times, spectrogram: Spectrogram | None = None) -> Block:
        """The emitters so far, by rising frequency. A spectrogram gives their bandwidths."""
        config, tallies = self._config, self._tallies
        tallies.settle()
        least = min(max(2, RARE * self._integrations), self._integrations)
        found = [group for group in groups(tallies, config) if group.mean or group.sums[0] >= least]
        lines, spans = np.zeros(len(found), self.layout.dtype), np.zeros((2, len(found)), np.int64)
        seen, toward = vectors = np.full((2, len(found), 2, 3), np.nan)
        for index, group in enumerate(found):
            spans[:, index] = tallies.span[group.tallies].max(0) * [-1, 1]
            values = self._levels(group) | self._direction(group, vectors[:, index])
            for name, value in values.items():
                lines[name][index] = value
        set_directions(lines, ANTENNAS, seen)
        set_directions(lines, self._pointing.frame, toward)
        self._pointing.add_bearings(lines)
        for end, integration in zip(("first", "last"), spans, strict=True):
            lines[f"{end}_time_s"], lines[f"{end}_time_utc"] = times(integration * self._samples)

        if spectrogram and not config.detection.every_bin:  # whose rows fill the emission already
            ends = config.first_hz + config.bin_hz * np.array([(g.low, g.high) for g in found])
            # Each has room up to half way to the next.
            centres = np.concatenate([[-1e15], np.sort(lines["frequency_hz"]), [1e15]])
            for index, (low, high) in enumerate(ends):
                below, above = np.searchsorted(centres, [low - config.bin_hz, high + config.bin_hz])
                room = (centres[below - 1] + low) / 2, (centres[above] + high) / 2
                lines["bandwidth_hz"][index] = spectrogram.bandwidth_hz(low, high, room)
        return lines[np.argsort(lines["frequency_hz"], kind="stable")]

    def _levels(self, group: Group) -> dict[str, Any]:
        total, tallies = group.sums.view(SUMS)[0], self._tallies
        # Its tallies may share integrations, as a carrier and its sidebands do, or take turns.
        present = tallies.present[group.tallies]
        noted = np.bitwise_count(present).sum()
        share = np.bitwise_count(np.bitwise_or.reduce(present)).sum() / noted if noted else 1
        first, last = tallies.span[group.tallies].max(0) * [-1, 1]
        count = min(max(round(total["rows"] * share), 1), last - first + 1)
        return {
            "frequency_hz": group.centre_hz,
            "bandwidth_hz": (group.high - group.low + 1) * self._config.bin_hz,
            "polarisation_degree": total["degree"] / total["rows"],
            # A row sums three bins, so rows of every bin count each three times.
            "power_dbfs": 10 * np.log10(total["power"] / count / self._overlap(group)),
            "snr_db": 10 * np.log10(total["snr"] / count / self._overlap(group)),
            "records": count,
            "duty_cycle": min(count / max(self._integrations - tallies.spoilt_integrations, 1), 1),
            "platform": group.is_platform,
        }

    def _overlap(self, group: Group) -> int:
        return min(group.high - group.low + 1, 3) if self._config.detection.every_bin else 1

    def _direction(self, group: Group, vectors: Floats) -> dict[str, Any]:
        """Also fills in its two directions: among the antennas, and where sources stay put."""
        if (mean := group.mean) is None:
            return dict.fromkeys((*_LOCATED, "circularity"), np.nan)
        pole = np.array(self._config.instrument.hemisphere)
        standing = sorted(mean.standing, key=lambda each: -each.seen @ pole)
        for place, each in enumerate(standing):
            vectors[1, place] = each.toward
            if each.turn <= np.hypot(STILL, 2 * each.spread):
                vectors[0, place] = each.seen
        first = standing[0]
        # The rows of an unsteady emitter do not average to its direction.
        error = max(each.spread / (1 if mean.unsteady else np.sqrt(each.rows)) for each in standing)
        angles = np.degrees([first.scatter, first.expected, mean.systematic, mean.size, error])
        rim = 3 * np.hypot(error, mean.systematic) * np.linalg.norm(pole)
        return dict(zip(_LOCATED, angles, strict=True)) | {
            "circularity": first.circularity,
            "valid_rows": mean.rows,
            "multipath": mean.unsteady,
            "horizon": len(standing) == 2 and (first.seen - standing[1].seen) @ pole < 2 * rim,
        }
