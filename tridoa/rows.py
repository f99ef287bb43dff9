"""The table that every engine returns: one row per source per record."""

from __future__ import annotations

import enum

import numpy as np
from numpy.typing import NDArray


class Flag(enum.IntFlag):
    """Why a row is not valid."""

    CLIPPED = 1  # a sample of the record reached an ADC rail or came marked as over range
    GAP = 2  # a sample of the record came marked as missing
    DEAD = 4  # a channel stood still for a frame, or lies far below the others in most bins
    LINEAR = 8  # the field spans no plane above the noise: linear polarisation, or no source
    MIXED = 16  # the field does not lie in one plane: more than one source shares these bins
    UNCERTAIN = 32  # sigma_deg exceeds the limit


ROW = np.dtype(
    [
        ("start_sample", np.int64),
        ("frequency_hz", np.float64),
        ("azimuth_deg", np.float64),
        ("elevation_deg", np.float64),
        ("sigma_deg", np.float64),
        ("power_dbfs", np.float64),
        ("snr_db", np.float64),
        ("circularity", np.float64),
        ("polarisation_degree", np.float64),
        ("valid", np.uint8),
        ("flags", np.uint8),
    ]
)

Rows = NDArray[np.void]
