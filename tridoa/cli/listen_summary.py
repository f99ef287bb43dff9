"""What `tridoa listen` says of its rows, and how it marks those of the built-in tones."""

from __future__ import annotations

from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import tomli_w
from numpy.lib.recfunctions import append_fields

from tridoa.firmware.boards import tones
from tridoa.firmware.boards.protocol import Source
from tridoa.link.listener import Listener
from tridoa.results.columns import Block, Column
from tridoa.results.rows import ROWS, Rows
from tridoa.sky.geometry import axis_error_deg, unit_vector
from tridoa.survey.summary import Counts
from tridoa.survey.wording import hertz

MARK = "built_in"
BUILT_IN = replace(
    ROWS, title="Directions of a board's built-in tones, and not of the sky"
).extended({MARK: Column("1", "1: the row is of a built-in tone", 0, 1, "%d", "u1")})


class Summary:
    """Of one run of a listener."""

    def __init__(self, listener: Listener) -> None:
        self.listener, self.config = listener, listener.settings.config
        self.built_in = listener.source is Source.TONES
        self.layout = BUILT_IN if self.built_in else ROWS
        self.counts, self.seconds, self.strongest = Counts(), 0.0, ""
        cycles, azimuth_deg, elevation_deg, _ = np.array(tones.TONES).T
        instrument = self.config.instrument
        self.tone_hz = instrument.offset_hz + cycles / tones.PERIOD * instrument.sample_rate_hz
        self.toward = unit_vector(azimuth_deg, elevation_deg)
        self.seen, self.squares = np.zeros((2, len(cycles)))

    def marked(self, rows: Rows) -> Block:
        """The rows as the table has them."""
        if not self.built_in:
            return rows
        return np.asarray(append_fields(rows, MARK, np.ones(len(rows), np.uint8), usemask=False))

    def add(self, rows: Rows) -> None:
        """Take in more rows."""
        self.counts.add(rows)
        self.seconds, valid = rows["time_s"][-1], rows[rows["valid"] == 1]
        self.strongest = ""
        if len(valid):
            row = valid[valid["power_dbfs"].argmax()]
            self.strongest = (
                f"; {hertz(row['frequency_hz'])} at az {row['azimuth_deg']:.1f}, "
                f"el {row['elevation_deg']:.1f}"
            )
        if not self.built_in:
            return
        row, tone = np.nonzero(
            abs(valid["frequency_hz"][:, None] - self.tone_hz) < self.config.bin_hz
        )
        found = unit_vector(valid["azimuth_deg"][row], valid["elevation_deg"][row])
        np.add.at(self.seen, tone, 1)
        np.add.at(self.squares, tone, axis_error_deg(found, self.toward[tone]) ** 2)

    def topics(self) -> dict[str, str]:
        config, remote, average = self.config, self.listener.remote, self.listener.settings.average
        rate = f"{config.instrument.sample_rate_hz / 1e6:g} MS/s"
        return {
            "board": f"{remote.line.port}, build 0x{remote.core.build_id:08x}",
            "source": f"the BUILT-IN TONES at {rate}, not the sky; rows have the column {MARK}"
            if self.built_in
            else f"the ADC at {rate}",
            "band": f"{hertz(*config.band)} in bins of {hertz(config.bin_hz, config.bin_hz)}, "
            f"in integrations of {average} frame(s)",
        }

    def opening(self) -> list[str]:
        return [f"{topic + ':':10}{text}" for topic, text in self.topics().items()]

    def settings(self) -> dict[str, Any]:
        """For the attributes of a file that describes itself."""
        settings = self.listener.settings
        config = self.config.replace(detection={"average": settings.average})
        return self.topics() | {
            "tridoa_version": version("tridoa"),
            "configuration": tomli_w.dumps(config.model_dump(mode="json", exclude_none=True)),
            "antenna_file": settings.antennas.to_toml(),
        }

    def live(self) -> str:
        source = "built-in tones, " * self.built_in
        return f"{source}{self.seconds:.1f} s: {self._totals()}{self.strongest}"

    def _totals(self) -> str:
        rows, dropped = self.counts.by_flags.sum(), self.listener.losses.records
        return f"rows: {rows}, valid: {self.counts.valid}, dropped: {dropped}"

    def closing(self) -> list[str]:
        losses, flagged = self.listener.losses, self.counts.flagged()
        troubles = {
            "integrations that the core had no time for": losses.integrations,
            "gaps in the ADC's samples": losses.gaps,
            "restarts of the board, across which nothing was observed": losses.restarts,
            "requests repeated, with nothing lost": self.listener.remote.line.repeats,
        }
        lines = [self._totals()]
        if flagged:
            names = (f"{count} {str(flag.name).lower()}" for flag, count in flagged.items())
            lines.append(f"flagged: {', '.join(names)}")
        lines += [f"{trouble}: {count}" for trouble, count in troubles.items() if count]
        for tone, hz, seen, squares in zip(
            tones.TONES, self.tone_hz, self.seen, self.squares, strict=True
        ):
            if seen:
                lines.append(
                    f"built-in tone at {hertz(hz)}, from az {tone.azimuth_deg:g}, el "
                    f"{tone.elevation_deg:g}: {np.sqrt(squares / seen):.3f} degrees RMS off"
                )
        return lines
