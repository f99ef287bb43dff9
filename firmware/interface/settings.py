"""A configuration's run-time settings, and the writes that give them to the core."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tridoa.config import Config
from tridoa.config.detection import MAX_AVERAGE
from tridoa.estimator import bands
from tridoa.estimator.background import Background
from tridoa.firmware import registers
from tridoa.firmware.parameters import Parameters
from tridoa.sky.antennas import Antennas


class Settings(Parameters):
    """Everything that can change without rebuilding the core, and where it goes on the bus."""

    @classmethod
    def of(
        cls, config: Config, antennas: Antennas | None = None, background: Background | None = None
    ) -> Settings:
        """For the core: an unset average is the least with which it keeps up.

        `antennas` stands in for the configuration's file.
        """
        from tridoa.firmware import timing  # which loads Amaranth, as `for_host` must not

        settings = cls.for_host(config, antennas, background)
        least = timing.least_average(config, settings, timing.allowance_clocks(config))
        return replace(settings, average=config.detection.average or min(least, MAX_AVERAGE))

    @property
    def address_map(self) -> registers.AddressMap:
        """Where the tables lie in a core that was built from the same configuration."""
        needed = 1 << (len(self.calibration) - 1).bit_length()
        rows = max(self.config.core.calibration_bands, needed)
        return registers.AddressMap.of(2 * len(self.masked), rows)

    def register_values(self, page: int) -> dict[str, int]:
        """The word for each setting's register."""
        x, y, z, max_sigma = self.floats.view(np.uint32).tolist()
        return {
            "average": self.average,
            "every_bin": int(self.every_bin),
            "threshold": self.threshold_code,
            "low_bin": self.low_bin,
            "high_bin": self.high_bin,
            "pole_x": x,
            "pole_y": y,
            "pole_z": z,
            "max_sigma_deg": max_sigma,
            "page": page,
            "tuning": self.tuning % 2**32,
        }

    def bin_words(self) -> list[int]:
        """A page of the bin table: the mask in bit 0, and the band above it."""
        return [int(word) for word in self.masked | self.band << 1]

    def calibration_words(self) -> list[int]:
        """The start of a page of the calibration table."""
        rows = np.pad(
            self.calibration.view(np.uint32), [(0, 0), (0, bands.STRIDE - len(bands.WORDS))]
        )
        return [int(word) for word in rows.ravel()]

    def table_writes(self, page: int) -> list[tuple[int, int]]:
        """(address, word) pairs that fill a page of both tables: the page that is not in use.

        The last tells the core which layout they have.
        """
        places = self.address_map
        tables = (places.bins, self.bin_words()), (places.calibration, self.calibration_words())
        writes = [(t.address(page, i), word) for t, words in tables for i, word in enumerate(words)]
        return [*writes, (registers.OFFSETS["calibration_layout"], registers.CALIBRATION_LAYOUT)]

    def register_writes(self, page: int) -> list[tuple[int, int]]:
        """(address, word) pairs that set the registers, turn to `page`, and commit."""
        values = self.register_values(page) | {"commit": 1}
        return [(registers.OFFSETS[name], word) for name, word in values.items()]
