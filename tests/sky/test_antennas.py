import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.base.errors import TridoaError
from tridoa.config.instrument import Instrument
from tridoa.sky import antenna_file
from tridoa.sky.antennas import Antennas
from tridoa.sky.coverage import Covered

TRIAD = """\
[[antenna]]
length = 2.0
colatitude_deg = 90
azimuth_deg = 0
phase_deg = 90

[[antenna]]
length = 1.5
colatitude_deg = 90
azimuth_deg = 90
gain_db = 20

[[antenna]]
length = 1
colatitude_deg = 60
azimuth_deg = 180
"""
RESPONSE = np.array([[2j, 0, 0], [0, 15, 0], [-(0.75**0.5), 0, 0.5]])


def load(folder, content):
    path = folder / "my antennas.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Antennas.load(path)


def test_file_follows_the_convention(tmp_path):
    antennas = load(tmp_path, TRIAD)
    np.testing.assert_allclose(antennas.response, [RESPONSE], atol=1e-12)
    np.testing.assert_allclose(antennas.correction @ RESPONSE, [np.eye(3)], atol=1e-12)
    assert antennas.band_of([0, 1e9]).tolist() == [0, 0]


def test_quadrature_parts_point_along_colatitude_and_azimuth(tmp_path):
    text = TRIAD.replace("phase_deg = 90", "quadrature_theta = 0.1\nquadrature_phi = 0.2")
    np.testing.assert_allclose(load(tmp_path, text).response[0, 0], [2, 0.4j, -0.2j], atol=1e-12)


def test_a_list_gives_a_value_for_each_band(tmp_path):
    text = "edges_hz = [1e6, 5e6]\n" + TRIAD.replace("gain_db = 20", "gain_db = [0, 20, -20]")
    antennas = load(tmp_path, text)
    np.testing.assert_allclose(antennas.response[:, 1, 1], [1.5, 15, 0.15])
    np.testing.assert_allclose(antennas.response[:, 0, 0], [2j] * 3, atol=1e-12)
    assert antennas.band_of([0, 1e6, 4.9e6, 5e6, 1e9]).tolist() == [0, 1, 1, 2, 2]


@given(seed=st.integers(0, 2**32), bands=st.sampled_from([1, 2, 64]), decade=st.integers(-12, 12))
def test_any_complex_response_survives_saving(tmp_path_factory, seed, bands, decade):
    rng = np.random.default_rng(seed)
    unitary = np.linalg.qr(rng.normal(size=(2, bands, 3, 6)).view(complex))[0]
    response = unitary[0] * rng.uniform(1, 3, (bands, 1, 3)) @ unitary[1] * 10.0**decade
    antennas = Antennas(np.cumsum(rng.uniform(1, 1e6, bands - 1)), response)
    path = tmp_path_factory.mktemp("antennas") / "fitted.toml"
    antennas.save(path)
    loaded = Antennas.load(path)
    np.testing.assert_allclose(loaded.response, response, atol=1e-9 * 10.0**decade)
    assert loaded.edges_hz.tolist() == antennas.edges_hz.tolist()


@pytest.mark.parametrize("response", [np.eye(3), [[1, 1j, 0], [1, -1j, 0], [0, 0, -1j]]])
def test_axes_and_circular_antennas_survive_saving(tmp_path, response):
    Antennas([], [response]).save(tmp_path / "a.toml")
    np.testing.assert_allclose(Antennas.load(tmp_path / "a.toml").response[0], response, atol=1e-9)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + TRIAD.encode(),
        TRIAD.replace("\n", "\r\n"),
        TRIAD.replace("\n", "\r"),
        TRIAD.upper(),
        b"# angles in \xb0\n\n\nformat = 1\n" + TRIAD.encode().rstrip(),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    np.testing.assert_allclose(load(tmp_path, content).response[0], RESPONSE, atol=1e-12)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TRIAD.replace("= 60", "= 90"), "coplanar"),
        (TRIAD.replace("= 60", "= 88"), "coplanar"),
        ("edges_hz = [1e6]\n" + TRIAD.replace("= 60", "= [60, 90]"), r"coplanar.* above 1e\+06 Hz"),
        (TRIAD.replace("1.5", "1,5"), "line 8.*length = 1,5.*decimal point"),
        ("Our antennas\n" + TRIAD, "line 1.*title"),
        ("", "three .* found 0"),
        (TRIAD + TRIAD, "three .* found 6"),
        ("format = 4\n" + TRIAD, "format = 4"),
        ("frequency_hz = [2e6, 1e6]\n" + TRIAD, "frequency_hz must .* rising"),
        ("frequency_hz = [1, 2, 3]\n" + TRIAD.replace("= 20", "= [1, 2]"), "frequency_hz lists 3"),
        ("edges_hz = [5e6]\nfrequency_hz = [1e6]\n" + TRIAD, "has none above"),
        (TRIAD + "[[covered]]\nband_hz = [1, 2]", "has no turn_deg"),
        (TRIAD + "[[covered]]\nband_hz = [2]\nturn_deg = 1\ntwist_deg = 1", "low, high"),
        (TRIAD + "[[covered]]\nband_hz = [1, 2]\nturn_deg = []\ntwist_deg = 1", "empty"),
        (TRIAD.replace("gain_db", "gain"), "unknown key 'gain' in antenna 2"),
        (TRIAD + "Length = 3", "length is given twice"),
        (TRIAD.replace("length = 1\n", ""), "antenna 3 has no length"),
        (TRIAD.replace("1.5", '"1.5"'), "length of antenna 2 must be a finite number"),
        (TRIAD.replace("1.5", "nan"), "finite"),
        (TRIAD.replace("1.5", "0"), "positive"),
        (TRIAD.replace("= 60", "= -30"), "from 0 .* to 180"),
        (TRIAD.replace("= 20", "= 1e9"), "not finite"),
        (TRIAD.replace("= 20", "= -200"), "antenna 2 is over 1000 times weaker"),
        (TRIAD.replace("= 20", "= [1, 2]"), "lists 2 values"),
        ("edges_hz = [2, 1]\n" + TRIAD, "rising"),
        (f"edges_hz = {list(range(1, 65))}\n" + TRIAD, "65 bands"),
    ],
)
def test_faults_are_named(tmp_path, content, cause):
    with pytest.raises(TridoaError, match=cause) as error:
        load(tmp_path, content)
    assert "my antennas.toml" in str(error.value)
    assert "\n" not in str(error.value)


def test_a_file_of_the_first_release_loads_as_it_did():
    antennas = Antennas.load(Path(__file__).parents[1] / "fixtures/antennas_format_1.toml")
    expected = np.eye(3) + np.arange(18).reshape(2, 3, 3) * (0.01 + 0.02j)
    np.testing.assert_allclose(antennas.response_at([1e6, 20e6]), expected, atol=1e-9)
    assert antennas.frequency_unknown
    assert load_text(antennas.to_toml()).frequency_unknown


def load_text(text):
    return Antennas(**antenna_file.parse(tomllib.loads(text)))


@pytest.mark.parametrize("fitted_hz", [1e6, 5e6, 29e6])
def test_a_fit_that_does_not_say_its_frequency_is_doubted_as_far_as_cables_could_spoil_it(
    fitted_hz,
):
    delay_s, hz = np.array([0, 2e-9, -1e-9]), np.linspace(1e6, 30e6, 30)
    response = np.exp(-2j * np.pi * fitted_hz * delay_s)[:, None] * (np.eye(3) + 1e-4j)
    text = Antennas([], [response]).to_toml().replace("format = 2", "format = 1")
    error = (2 * np.pi * np.outer(hz - fitted_hz, delay_s)).std(1)
    assert (
        load_text(text).uncertainty_at(hz, Instrument()).phase > 0.99 * np.minimum(error, 1)
    ).all()
    covered = f"[[covered]]\nband_hz = [{fitted_hz}, {fitted_hz}]\nturn_deg = 0.1\ntwist_deg = 0.1"
    assert load_text(text + covered).uncertainty_at([fitted_hz], Instrument()).phase == 0


def test_a_delay_makes_the_phase_lag(tmp_path):
    antennas = load(tmp_path, TRIAD + "delay_ns = 10")
    np.testing.assert_allclose(antennas.response_at(25e6), RESPONSE * [[1], [1], [-1j]], atol=1e-12)


def test_a_table_against_frequency_is_followed_smoothly_and_trusted_only_near_it(tmp_path):
    text = TRIAD.replace("phase_deg = 90", "phase_deg = [90, 180, 270]")
    antennas = load(tmp_path, "frequency_hz = [2e6, 4e6, 6e6]\n" + text)
    hz = np.array([3e6, 5e6, 6.1e6, 12e6])
    np.testing.assert_allclose(antennas.response_at(hz)[:, 0, 0], 2 * 1j ** (hz / 2e6), atol=1e-9)
    gain = antennas.uncertainty_at(hz, Instrument()).gain
    np.testing.assert_allclose(gain, [0.0115, 0.0115, 0.0116, 1], atol=1e-4)


def test_samples_make_a_smooth_response_whatever_their_common_factor():
    def truth(hz):
        return np.eye(3) + np.multiply.outer(np.sin(hz / 1e7), np.arange(9).reshape(3, 3) * 0.03j)

    hz, between = np.linspace(1e6, 30e6, 30), np.linspace(1e6, 30e6, 301)
    common = np.random.default_rng(0).normal(size=(30, 1, 2)).view(complex)
    found = Antennas.sampled(hz, truth(hz) * common).response_at(between)
    left = found @ np.linalg.inv(truth(between))
    assert abs(left / left[:, :1, :1] - np.eye(3)).max() < 1e-3
    assert abs(np.diff(found, axis=0)).max() < 0.01


def test_frequencies_delays_and_coverage_survive_saving(tmp_path):
    hz, spans = np.linspace(1e6, 30e6, 200), (Covered(1e6, 9e6, [0.01, 0.02], [0.03]),)
    response = RESPONSE * np.exp(1j * hz / 2e6)[:, None, None] ** [[0], [1], [2]]
    saved = Antennas([10e6], response, hz, [[0, 1e-9, 2e-9], [3e-9, 0, 0]], spans)
    saved.save(tmp_path / "a.toml")
    loaded, at = Antennas.load(tmp_path / "a.toml"), np.array([5e6, 20e6])
    np.testing.assert_allclose(loaded.response_at(at), saved.response_at(at), atol=1e-8)
    expected = [[0, 1], [0, 1], [0.015, 1], [0.03, 1]]  # nothing was measured above the edge
    np.testing.assert_allclose(loaded.uncertainty_at(at, Instrument()), expected, atol=1e-4)


@pytest.mark.parametrize("line", ["edges_hz = [5, 15]", "frequency_hz = [5e3, 15e3]"])
def test_megahertz_and_kilohertz_are_refused_for_an_hf_band(tmp_path, line):
    antennas = load(tmp_path, f"{line}\n{TRIAD}")
    with pytest.raises(TridoaError, match="in hertz"):
        antennas.uncertainty_at(np.array([1e6]), Instrument())
    antennas.check_units((1, 20e3 if "e3" in line else 20))
