"""The one table of a result's fields: a row for each source in each integration.

The core's record, its C header, the files, the manual's tables and the regression follow from it.
A new field goes here, and into the two places that compute it: the estimator's program, which the
core and its integer model run, and the float reference.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tridoa.results.columns import STAMP, Column, Layout, Tolerance, Word
from tridoa.results.flags import FLAG_BITS


def circle(meaning: str, word: Word | None = None) -> Column:
    """An angle that goes once round."""
    return Column("degree", meaning, 0, 360, "%.6f", word=word)


def latitude(meaning: str, word: Word | None = None) -> Column:
    """An angle from an equator."""
    return Column("degree", meaning, -90, 90, "%.6f", word=word)


def spread(meaning: str, word: Word | None = None, tolerance: Tolerance | None = None) -> Column:
    """An error or a size. No axis is further than 90 degrees from another."""
    return Column("degree", meaning, 0, 90, word=word, tolerance=tolerance)


def _stokes(meaning: str, beat: int, low: float = -1) -> Column:
    return Column("1", meaning, low, 1, "%.4f", word=Word(beat), tolerance=Tolerance(0.01))


def _decibels(meaning: str, word: Word, tolerance_db: float) -> Column:
    return Column("dB", meaning, -400, 400, "%.2f", word=word, tolerance=Tolerance(tolerance_db))


COLUMNS = {
    "start_sample": Column("1", "the integration's first sample", 0, 2**62, "%d", "i8"),
    "frequency_hz": Column(
        "Hz",
        "radio frequency of the peak, or of the bin",
        -1e13,
        1e13,
        "%.10g",
        word=Word(2, "frequency_bins", "frequency above bin 0, in bins"),
    ),
    "azimuth_deg": circle("azimuth of the source, from +x towards +y", Word(3)),
    "elevation_deg": latitude("elevation of the source above the xy plane", Word(4)),
    "sigma_deg": spread("expected RMS error from noise", Word(5), Tolerance(0.02, 0.1)),
    "power_dbfs": _decibels(
        "power of all channels, over a full-scale sine on one",
        Word(6, "power", "mean square at the ADCs in counts, summed over the channels"),
        0.02,
    ),
    "snr_db": _decibels(
        "signal power over noise power per sample",
        Word(7, "snr", "signal power over noise power per sample, as a ratio"),
        0.5,
    ),
    "circularity": _stokes("Stokes V/I, positive for right-hand waves", 8),
    "polarisation_degree": _stokes("degree of polarisation; it needs averaging", 9, low=0),
    "valid": Column("1", "1 if the direction can be trusted", 0, 1, "%d", "u1"),
    "flags": Column(
        "1",
        "why the row is not valid, a bit for each cause",
        0,
        sum(FLAG_BITS.values()),
        "%s",
        "u2",
    ),
    "systematic_deg": spread(
        "expected RMS error from what is not known about the instrument",
        Word(10),
        Tolerance(0.01, 0.05),
    ),
    "size_deg": spread(
        "radius of the uniform disc that would look the same", Word(11), Tolerance(0.5, 0.1)
    ),
    "crowded": Column("1", "1 if there were more sources than were reported", 0, 1, "%d", "u1"),
    "time_s": Column("s", "the integration's start, from the capture's", -1e15, form="%.9f"),
    "time_utc": Column("", "the integration's start, if it is known", form="%s", kind=STAMP),
    "other_azimuth_deg": circle("azimuth of a second direction that fits as well", Word(16)),
    "other_elevation_deg": latitude("elevation of that second direction", Word(17)),
    "stokes_q": _stokes("Stokes Q/I, positive for a field along rising elevation", 18),
    "stokes_u": _stokes("Stokes U/I, positive halfway from there to rising azimuth", 19),
}
OTHER = ("other_azimuth_deg", "other_elevation_deg")  # NaN where the data leave one direction
SKY_COLUMNS = {  # rows have these with an attitude
    "ra_deg": circle("right ascension of the source"),
    "dec_deg": latitude("declination of the source"),
    "other_ra_deg": circle("right ascension of the second direction"),
    "other_dec_deg": latitude("declination of the second direction"),
}
COMPASS_COLUMNS = {  # and these with a heading
    "bearing_deg": circle("bearing of the source, clockwise from north"),
    "other_bearing_deg": circle("bearing of the second direction"),
}

ROWS = Layout(
    "row",
    "Directions of radio sources, one for each source in each integration",
    COLUMNS,
    ("time_s", "time_utc"),
    FLAG_BITS,
)
ROW = ROWS.dtype
Rows = NDArray[np.void]

# What the processor computes, by the record's name for it.
WORDS = {
    word.name or name: Word(word.beat, word.name or name, word.meaning or column.meaning)
    for name, column in COLUMNS.items()
    if (word := column.word)
}
RESULTS = ("flags", *WORDS)
# Beside the flags, that first result has this bit set if the second direction stands.
TWO_SIDED = 2**15
