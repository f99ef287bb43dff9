"""Gives rows their compass bearings, or their place on the sky."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tridoa.attitude.platform_lines import PlatformLines
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.results.columns import Block, Column
from tridoa.results.flags import Flag
from tridoa.results.rows import COMPASS_COLUMNS, ROWS, SKY_COLUMNS, Rows
from tridoa.sky.directions import ANTENNAS, SKY, Frame, directions, set_directions
from tridoa.sky.geometry import Floats

# From sample numbers to seconds and UTC, as `Capture.times` does.
Times = Callable[[NDArray[np.int64]], tuple[Floats, NDArray[np.datetime64]]]

# The places in an integration at which the attitude is taken, with the middle first. They are
# uneven, so that no steady spin looks still.
PLACES = np.array([0.5, 0, 0.19, 0.73, 1])
PROBES = 1024  # integrations, of which one must have an attitude before any work is done
SPOOL_ROWS = 2**14  # read back at a time


class Attitude(Protocol):
    """A table of quaternions, or SPICE kernels."""

    @property
    def coverage(self) -> str:
        """Words that say why it does not cover a capture."""

    def at(self, seconds: Floats, utc: NDArray[np.datetime64]) -> tuple[Floats, Floats]:
        """Matrices from the antennas' frame to the sky's, or NaN; and their errors in radians."""


class Pointing:
    """Nothing is known, so directions stay in the antennas' frame."""

    columns: Mapping[str, Column] = {}  # that rows and emitters gain
    frame: Frame = ANTENNAS  # in which a source stays put
    settings: Mapping[str, str | float] = {}  # for a file's attributes

    def oriented(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        """A capture's rows, with the added columns."""
        return iter(blocks)

    def add_bearings(self, table: Block) -> None:
        """Fill in the compass columns, if there are any."""

    def _widened(self, rows: Rows) -> Rows:
        wider = np.zeros(len(rows), ROWS.extended(self.columns).dtype)
        wider[list(ROWS.names)] = rows
        return wider


class Heading(Pointing):
    """A level station, with +z up. `heading_deg` is the bearing of +x, clockwise from north."""

    columns = COMPASS_COLUMNS

    def __init__(self, heading_deg: float) -> None:
        if not abs(heading_deg) <= 360:
            raise TridoaError(
                f"the heading must be within 360 degrees of zero, not {heading_deg:g}"
            )
        self.heading_deg, self.settings = heading_deg, {"heading_deg": heading_deg}

    def oriented(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        for rows in map(self._widened, blocks):
            self.add_bearings(rows)
            yield rows

    def add_bearings(self, table: Block) -> None:
        for which in ("", "other_"):
            bearing_deg = self.heading_deg - table[f"{which}azimuth_deg"]
            table[f"{which}bearing_deg"] = bearing_deg % 360 % 360


class Turning(Pointing):
    """A platform whose attitude is known against time."""

    columns, frame = SKY_COLUMNS, SKY

    def __init__(
        self, attitude: Attitude, times: Times, samples: int, integrations: int, config: Config
    ) -> None:
        """`samples` is the length of an integration, as `start_sample` counts."""
        self._attitude, self._times, self._config = attitude, times, config
        self._offsets = np.rint(PLACES * (samples - 1)).astype(np.int64)
        starts = np.unique(np.linspace(0, max(integrations - 1, 0), PROBES).astype(int)) * samples
        if np.isnan(self._during(starts)[1]).all():
            seconds, utc = times(np.array([0, starts[-1] + samples - 1]))
            date = "" if np.isnat(utc[0]) else f" from {np.datetime_as_string(utc[0], 'ms')}"
            raise TridoaError(
                f"the attitude covers none of the capture, which lasts {seconds[1]:.9g} s{date}: "
                f"{attitude.coverage}"
            )

    def oriented(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        """The rows wait on disk, since only the whole capture shows the platform's own lines."""
        dtype, sizes, unknown = ROWS.extended(self.columns).dtype, [0], 0
        with tempfile.TemporaryFile() as spool:
            for rows in map(self._on_the_sky, blocks):
                spool.write(rows.tobytes())
                if sizes[-1] >= SPOOL_ROWS:
                    sizes.append(0)
                sizes[-1] += len(rows)
                unknown += int(np.count_nonzero(rows["flags"] & Flag.ATTITUDE))
            if unknown:
                log.warning("%d rows lie outside the attitude's times or in its gaps", unknown)

            def again() -> Iterator[Rows]:
                spool.seek(0)
                return (np.fromfile(spool, dtype, size) for size in sizes)

            lines = PlatformLines(again, self._config)
            for rows in again():
                lines.flag(rows)
                yield rows

    def _on_the_sky(self, rows: Rows) -> Rows:
        rows = self._widened(rows)
        starts, integration = np.unique(rows["start_sample"], return_inverse=True)
        matrix, turn, error = (each[integration] for each in self._during(starts))
        set_directions(rows, SKY, directions(rows) @ matrix.mT)
        # The source may have been on during any part of the turn. The turn also widens a thin
        # ellipse, in a plane of its own.
        smear, linear = turn**2 / 12, np.hypot(rows["stokes_q"], rows["stokes_u"])
        widening = smear * (1 + linear) / np.maximum(1 - linear, smear + 1e-12)
        added_deg = np.nan_to_num(np.degrees(np.sqrt(smear + widening**2 + error**2)))
        rows["systematic_deg"] = np.hypot(rows["systematic_deg"], added_deg).clip(max=90)
        total_deg = np.hypot(rows["sigma_deg"], rows["systematic_deg"])
        rows["flags"][total_deg > self._config.detection.max_sigma_deg] |= np.uint16(Flag.UNCERTAIN)
        rows["flags"][np.isnan(turn)] |= np.uint16(Flag.ATTITUDE)
        rows["valid"][rows["flags"] != 0] = 0
        return rows

    def _during(self, starts: NDArray[np.int64]) -> tuple[Floats, Floats, Floats]:
        """Each integration's attitude at its middle, its turn and that attitude's error."""
        matrices, error = self._attitude.at(
            *self._times(np.add.outer(starts, self._offsets).ravel())
        )
        matrices = matrices.reshape(-1, len(PLACES), 3, 3)
        # Two rotations that differ by an angle a lie sqrt(8) sin(a / 2) apart as matrices.
        apart = np.linalg.norm(matrices - matrices[:, :1], axis=(2, 3)).max(1) / math.sqrt(8)
        return matrices[:, 0], 4 * np.arcsin(apart.clip(max=1)), error[:: len(PLACES)]
