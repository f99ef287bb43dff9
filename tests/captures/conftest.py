import json
from types import SimpleNamespace

import numpy as np
import pytest

from tridoa.base.errors import TridoaError
from tridoa.captures import open_capture
from tridoa.results.flags import Flag

FRAME = 256


@pytest.fixture
def signal():
    """Eight frames of a noisy elliptical tone, in 14-bit counts."""
    phase = 0.7131 * np.arange(8 * FRAME)[:, None] + [0, 1, 2.5]
    noise = np.random.default_rng(1).normal(0, 20, phase.shape)
    return np.rint([6000, 4000, 2500] * np.cos(phase) + noise).astype(np.int16)


@pytest.fixture
def read():
    """Read a whole capture, and list the frames that carry each mark."""

    def read(source, frame=FRAME, frames_per_block=3, **options):
        with open_capture(source, **options) as capture:
            blocks = list(capture.blocks(frame, frames_per_block))
        for block in blocks:
            assert block.counts.dtype == np.int16 and block.counts.flags.carray
        marks = [np.zeros(len(b.counts), np.uint8) if b.marks is None else b.marks for b in blocks]
        marks = np.concatenate(marks)
        return SimpleNamespace(
            rate=capture.sample_rate_hz,
            about=capture.about,
            counts=np.concatenate([block.counts for block in blocks]),
            marks=marks,
            clipped=np.unique(np.flatnonzero(marks & Flag.CLIPPED) // frame).tolist(),
            gaps=np.unique(np.flatnonzero(marks & Flag.GAP) // frame).tolist(),
        )

    return read


@pytest.fixture
def refused(read):
    """Check that a capture is refused in one line that matches the cause."""

    def refused(source, cause, **options):
        with pytest.raises(TridoaError, match=cause) as error:
            read(source, **options)
        assert "\n" not in str(error.value)

    return refused


@pytest.fixture
def same_signal():
    """Check that counts are the expected ones, up to one gain and each channel's DC level."""

    def same_signal(counts, expected, min_peak=4000):
        counts, expected = counts - counts.mean(0), expected - expected.mean(0)
        gain = (counts * expected).sum() / (expected**2).sum()
        assert gain > 0 and abs(counts).max() > min_peak
        assert abs(counts - gain * expected).max() < 1

    return same_signal


@pytest.fixture
def csv(tmp_path):
    def csv(header, *columns):
        rows = zip(*(c for each in columns for c in np.atleast_2d(np.transpose(each))), strict=True)
        (tmp_path / "a.csv").write_text("\n".join([header, *(",".join(map(str, r)) for r in rows)]))
        return tmp_path / "a.csv"

    return csv


@pytest.fixture
def pairs(signal):
    return np.stack([signal, signal[::-1]], -1)


@pytest.fixture
def write_sigmf():
    def write(path, values, segments, datatype="ri16_le"):
        about = {"datatype": datatype, "sample_rate": 500, "version": "1.2.0"}
        about["num_channels"] = values.shape[1]
        about, *segments = (
            {f"core:{k}": v for k, v in each.items()} for each in (about, *segments)
        )
        values.tofile(path.with_suffix(".sigmf-data"))
        path = path.with_suffix(".sigmf-meta")
        path.write_text(json.dumps({"global": about, "captures": segments, "annotations": []}))
        return path

    return write
