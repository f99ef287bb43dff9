"""One line for each emitter, from a capture's rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.captures import Capture
from tridoa.config import Config
from tridoa.engines.locator import Locator
from tridoa.results.columns import STAMP, Block, Column, Layout
from tridoa.results.rows import COLUMNS, Rows
from tridoa.sky.geometry import Floats, angles_deg
from tridoa.survey.grouping import Group, groups
from tridoa.survey.spectrogram import Spectrogram
from tridoa.survey.tally import SPOILT, SUMS, Tallies

# From sample numbers to seconds and UTC, as `Capture.times` does.
Times = Callable[[NDArray[np.int64]], tuple[Floats, NDArray[np.datetime64]]]

RARE = 1e-3  # of the records. What is never located and rarer than this is taken for noise.

_COLUMNS = {
    "frequency_hz": COLUMNS["frequency_hz"],
    "bandwidth_hz": Column("Hz", "width of the emission"),
    **{name: COLUMNS[name]._replace(form="%.4f") for name in ("azimuth_deg", "elevation_deg")},
    "scatter_deg": Column("degree", "RMS angle of its rows from the mean", 0, 180),
    "expected_scatter_deg": Column("degree", "the same from noise alone", 0, 180),
    **{name: COLUMNS[name] for name in ("systematic_deg", "size_deg")},
    "multipath": Column("1", "1 if it scatters more than expected", 0, 1, "%d", "u1"),
    "horizon": Column("1", "1 if the opposite direction is possible too", 0, 1, "%d", "u1"),
    **{n: COLUMNS[n] for n in ("circularity", "polarisation_degree", "power_dbfs", "snr_db")},
    "records": Column("1", "integrations in which it was found", form="%d", kind="i8"),
    "valid_rows": Column("1", "rows that gave its direction", form="%d", kind="i8"),
    "duty_cycle": Column("1", "share of the integrations that it was found in", 0, 1),
    "first_time_s": Column("s", "start of its first integration", -1e15, form="%.9f"),
    "last_time_s": Column("s", "start of its last integration", -1e15, form="%.9f"),
    "first_time_utc": Column("", "start of its first integration", form="%s", kind=STAMP),
    "last_time_utc": Column("", "start of its last integration", form="%s", kind=STAMP),
}
EMITTERS = Layout(
    "emitter",
    "Radio emitters, with their mean directions",
    _COLUMNS,
    ("first_time_s", "first_time_utc"),
)
EMITTER = EMITTERS.dtype


class Census:
    """Takes a capture's rows a block at a time, in memory that does not grow with their number.

    `record_samples` is the step of `start_sample`, and `records` their number.
    """

    def __init__(self, config: Config, record_samples: int, records: int) -> None:
        self._config, self._record_samples, self._records = config, record_samples, max(records, 1)
        bins = config.core.frame_length // 2 + 1
        self._tallies = Tallies(bins, config.first_hz, config.bin_hz, self._records)

    @classmethod
    def of(cls, capture: Capture, locator: Locator) -> Census:
        """An empty one, for the rows that this locator finds in this capture."""
        record = locator.record_samples
        return cls(locator.config, record // capture.ratio, capture.samples // record)

    def add(self, rows: Rows) -> None:
        """Take in the rows of more whole records."""
        if self._config.detection.every_bin:  # there the other rows are the noise between sources
            rows = rows[(rows["valid"] == 1) | (rows["flags"] & SPOILT != 0)]
        self._tallies.add(rows, rows["start_sample"] // self._record_samples)

    def emitters(self, times: Times, spectrogram: Spectrogram | None = None) -> Block:
        """The emitters so far, by rising frequency. A spectrogram gives their bandwidths."""
        config, tallies = self._config, self._tallies
        tallies.settle()
        found = groups(tallies, config.first_hz, config.bin_hz, config.detection.every_bin)
        least = min(max(2, RARE * self._records), self._records)
        found = [group for group in found if group.bearing or group.sums[0] >= least]
        lines, spans = np.zeros(len(found), EMITTER), np.zeros((2, len(found)), np.int64)
        for index, group in enumerate(found):
            spans[:, index] = tallies.span[group.tallies].max(0) * [-1, 1]
            for name, value in (self._levels(group) | self._bearing(group)).items():
                lines[name][index] = value
        for end, records in zip(("first", "last"), spans, strict=True):
            lines[f"{end}_time_s"], lines[f"{end}_time_utc"] = times(records * self._record_samples)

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
        # Its tallies may share records, as a carrier and its sidebands do, or take turns.
        present = tallies.present[group.tallies]
        noted = np.bitwise_count(present).sum()
        share = np.bitwise_count(np.bitwise_or.reduce(present)).sum() / noted if noted else 1
        first, last = tallies.span[group.tallies].max(0) * [-1, 1]
        records = min(max(round(total["rows"] * share), 1), last - first + 1)
        return {
            "frequency_hz": group.centre_hz,
            "bandwidth_hz": (group.high - group.low + 1) * self._config.bin_hz,
            "polarisation_degree": total["degree"] / total["rows"],
            # A row sums three bins, so rows of every bin count each three times.
            "power_dbfs": 10 * np.log10(total["power"] / records / self._overlap(group)),
            "snr_db": 10 * np.log10(total["snr"] / records / self._overlap(group)),
            "records": records,
            "valid_rows": total["located"],
            "duty_cycle": min(records / max(self._records - tallies.spoilt_records, 1), 1),
        }

    def _overlap(self, group: Group) -> int:
        return min(group.high - group.low + 1, 3) if self._config.detection.every_bin else 1

    def _bearing(self, group: Group) -> dict[str, Any]:
        names = ["azimuth_deg", "elevation_deg", "circularity", "scatter_deg"]
        names += ["expected_scatter_deg", "systematic_deg", "size_deg"]
        if (bearing := group.bearing) is None:
            return dict.fromkeys(names, np.nan)
        pole = np.array(self._config.instrument.hemisphere)
        height = bearing.toward @ pole / np.linalg.norm(pole)
        toward = np.copysign(1, height) * bearing.toward
        circularity = group.sums.view(SUMS)[0]["spin"] @ toward / bearing.rows
        angles = np.degrees([bearing.scatter, bearing.expected, bearing.systematic, bearing.size])
        # The rows of an unsteady emitter do not average to its direction.
        error = bearing.spread / (1 if bearing.unsteady else np.sqrt(bearing.rows))
        return dict(zip(names, (*angles_deg(toward), circularity, *angles), strict=True)) | {
            "multipath": bearing.unsteady,
            "horizon": abs(height) < 3 * np.hypot(error, bearing.systematic),
        }
