"""Whatever a file says of itself, it is read or refused: nothing else is raised."""

import contextlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tridoa import TridoaError
from tridoa.captures import open_capture, open_matrices

SIGNAL = np.random.default_rng(0).integers(-999, 999, (300, 3))
WORDS = [
    "",
    "x",
    "1",
    "1,5",
    "9.6 MHz",
    "-1 ns",
    "nan",
    "1e999",
    "UTC+2",
    "2024-03-01 12:00",
    "0:00",
]
KEYS = ["fs", "dt", "fc", "t0", "start_time", "time_zone", "gain", "delay", "units", "labels"]
KEYS += ["time", "time_s", "unix_time", "scale_factor", "add_offset", "average", "frequency_hz"]
numbers = st.sampled_from([0, 1, -1, 0.5, 1e6, 1e300, 1e-320, 2**62, np.nan, np.inf, 1j, True])
items = numbers | st.sampled_from([*WORDS, None, np.datetime64("NaT"), np.datetime64("2024")])
ramps = st.builds(
    lambda a, b, n: [a + b * k for k in range(n)], numbers, numbers, st.sampled_from([1, 2, 3, 300])
)
entries = st.dictionaries(
    st.sampled_from(KEYS), items | ramps | st.lists(items, max_size=3), max_size=3
)


@given(entries, st.sampled_from([SIGNAL, SIGNAL * 1j, SIGNAL.reshape(2, 150, 3)]), st.booleans())
def test_named_arrays(entries, samples, is_given):
    options = {"sample_rate_hz": 1e6} if is_given else {}
    with (
        contextlib.suppress(TridoaError),
        open_capture({"e": samples} | entries, **options) as capture,
    ):
        assert np.isfinite(capture.times([0, 299])[0]).all()


@given(entries)
def test_matrices(entries):
    plain = {
        "matrices": np.tile(np.eye(3) + 0j, (2, 3, 1, 1)),
        "frequency_hz": [1, 2, 3],
        "average": 2,
    }
    with contextlib.suppress(TridoaError), open_matrices(plain | entries) as found:
        assert np.isfinite(next(found.blocks()).matrices).all()


@given(
    st.lists(st.lists(st.sampled_from(KEYS + WORDS + ["mV", "HEX", "Ex"]), max_size=4), max_size=3),
    st.sampled_from([",", ";", " ", ": "]),
)
def test_text(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    np.savetxt(
        path, SIGNAL[:40], "%d", ",", header="\n".join(map(separator.join, rows)), comments=""
    )
    with contextlib.suppress(TridoaError), open_capture(path, sample_rate_hz=1e6) as capture:
        assert capture.about.samples >= 40
