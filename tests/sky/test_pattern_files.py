"""The fixtures are nec2c's output for the example tripole, at four frequencies."""

import lzma
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa import Config, TridoaError
from tridoa.sky.patterns import files
from tridoa.sky.patterns.grid import Grid, Samples

FIXTURES = Path(__file__).parents[1] / "fixtures/nec"
TEXTS = [lzma.decompress((FIXTURES / f"tripole{n}.out.xz").read_bytes()).decode() for n in "123"]
HEADER = "antenna,frequency_hz,theta_deg,phi_deg,e_theta_re,e_theta_im,e_phi_re,e_phi_im"


def same(one, other):
    keys = ("frequency_hz", "theta_deg", "phi_deg", "field")
    return all(np.allclose(getattr(one, key), getattr(other, key), 1e-6, 1e-30) for key in keys)


def written(folder, texts, suffix=".out"):
    paths = tuple(folder / f"{number}{suffix}" for number in range(len(texts)))
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return paths


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return files.read(written(tmp_path_factory.mktemp("nec"), TEXTS))


def points(grid, antenna):
    axes = np.meshgrid(grid.frequency_hz, grid.theta_deg, grid.phi_deg, indexing="ij")
    return Samples(*(axis.ravel() for axis in axes), grid.field[..., antenna, :].reshape(-1, 2))


def lines(grid, antenna):
    *axes, field = points(grid, antenna)
    rows = np.column_stack([*axes, field.copy().view(float)])
    return [",".join([str(antenna + 1), *map(repr, row)]) for row in rows.tolist()]


def test_a_line_of_the_output_lands_in_its_place(grid):
    section = TEXTS[1].split("1.2400E+01 MHz")[1]
    size, phase = map(float, re.search(r"\n +45.00 +105.00 .*", section)[0].split()[-2:])
    assert grid.field.shape == (4, 7, 24, 3, 2)
    assert grid.field[2, 3, 7, 1, 1] == pytest.approx(size * np.exp(1j * np.radians(phase)))


def test_the_fortran_layout_and_windows_line_ends_read_the_same(grid, tmp_path):
    def as_fortran(text):
        text = re.sub(r"FREQUENCY : (\S+) MHz", r"FREQUENCY= \1 MHZ", text)
        text = text.replace("DATA CARD No:", "***** DATA CARD NO.").replace("  -", " -")
        return re.sub(r"(?<= )0\.(?=\d\d )", ".", text).replace("\n", "\r\n")

    assert same(files.read(written(tmp_path, [*map(as_fortran, TEXTS)])), grid)


def test_the_field_is_for_each_volt_of_drive(grid, tmp_path):
    driven = re.sub(r"(\n +2 +14) +1.0000E\+00 +0.0000E\+00", r"\1 0.0000E+00-2.0000E+00", TEXTS[1])
    field = files.read(written(tmp_path, [TEXTS[0], driven, TEXTS[2]])).field
    np.testing.assert_allclose(field, grid.field / np.array([[1], [-2j], [1]]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: TEXTS[0], "both drive segment 5"),
        (lambda text: text.replace("2.00000E-03", "3.00000E-02"), "disagree in their loads or gr"),
        (lambda text: text.replace("0.2000", "0.2040"), "disagree in their wires"),
        (lambda text: text.replace("1.3500E+01 MHz", "1.4500E+01 MHz"), "disagree in frequency"),
        (lambda text: text[:-5000], "cut short"),
        (lambda text: text.replace("RADIATION PATTERNS", ""), "holds no radiation pattern"),
        (lambda text: text.replace("ANTENNA INPUT", ""), "no antenna is driven"),
        (lambda text: "GW 1 9 0 0 0 0 0 1 0.01\nGE 0\nEN\n", "one NEC-2 deck with three EX cards"),
        (lambda text: "", "not the output"),
    ],
)
def test_a_faulty_output_is_refused_with_its_cause(tmp_path, change, cause):
    with pytest.raises(TridoaError, match=cause):
        files.read(written(tmp_path, [*TEXTS[:2], change(TEXTS[2])]))


def test_tables_give_the_same_grid(grid, tmp_path):
    grid.save(tmp_path / "all.npz")
    assert same(files.read((tmp_path / "all.npz",)), grid)
    rows = [line for antenna in (2, 0, 1) for line in lines(grid, antenna)]
    text = "\n".join([HEADER, *rows])
    for variant in (text, "Our design\n\n" + text.replace(",", ";").replace(".", ",").upper()):
        assert same(files.read(written(tmp_path, [variant], ".csv")), grid)


def test_a_solvers_own_headings_and_units_are_understood(grid, tmp_path):
    def export(antenna):
        hz, theta, phi, field = points(grid, antenna)
        size, phase = abs(field[:, 1]) * 1e6, np.angle(field[:, 1])
        rows = np.column_stack([hz / 1e6, phi, theta, field[:, 0].real * 1e3, field[:, 0].imag])
        header = (
            '"Freq [MHz]","Phi [deg]","Theta [deg]","re(rETheta) [mV]","im(rETheta) [V]",'
            '"mag(rEPhi) [uV]","ang_rad(rEPhi) [rad]"\n'
        )
        return header + "\n".join(",".join(map(repr, r)) for r in np.c_[rows, size, phase].tolist())

    assert same(files.read(written(tmp_path, [*map(export, range(3))], ".csv")), grid)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("phi_deg", "x"), "no column is called phi"),
        (lambda text: text.replace("e_phi_im", "x"), "needs the columns e_phi_re and e_phi_im"),
        (lambda text: text.replace("e_phi_re", "e_phi_re [dB]"), "decibels"),
        (lambda text: text.replace("\n3,", "\n2,"), "holds 1, 2 and 3"),
        (lambda text: text.rpartition(",")[0], "line 2017 lacks a value"),
        (lambda text: text.rpartition("\n")[0], "antenna 3: the grid has no point at"),
        (lambda text: text + "\n1,10.2e6,15,15,1,1,1,1", "two different fields"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(grid, tmp_path, change, cause):
    text = "\n".join([HEADER, *(line for antenna in range(3) for line in lines(grid, antenna))])
    with pytest.raises(TridoaError, match=cause):
        files.read(written(tmp_path, [change(text)], ".csv"))


@given(st.randoms(), st.sampled_from(["through the pole", "either side of 0", "closed"]))
def test_any_order_and_range_of_angles_gives_the_same_grid(grid, random, cut):
    hz, theta, phi, field = points(grid, 0)
    far = phi >= 180
    if cut == "through the pole":
        turned = (
            hz,
            np.where(far, -theta, theta),
            phi % 180,
            np.where(far[:, None], -field, field),
        )
        listed = Samples(*(each[~far | (theta > 0)] for each in turned))
    elif cut == "closed":
        again = (hz, theta, phi + 360, field)
        listed = Samples(
            *(np.r_[a, b[phi == 0]] for a, b in zip(points(grid, 0), again, strict=True))
        )
    else:
        listed = Samples(hz, theta, phi - 360 * far, field)
    order = np.random.default_rng(random.getrandbits(32)).permutation(len(listed.field))
    found = Grid.of([Samples(*(each[order] for each in listed))], ["a"])
    np.testing.assert_allclose(found.field[..., 0, :], grid.field[..., 0, :], rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize(
    ("part", "instrument", "cause"),
    [
        (np.s_[:], {"band_hz": None}, "cover 10.2 to 13.5 MHz, and the band is 0.3 to 30"),
        (np.s_[:], {"band_hz": (10e6, 13e6)}, "cover 10.2 to 13.5 MHz"),
        (np.s_[:], {"hemisphere": (1, 0, 0)}, "cover theta from 0 to 90"),
        (np.s_[:, 1:], {}, "must include the pole of instrument.hemisphere, at 0"),
        (np.s_[:3], {}, "too coarse in frequency"),
        (np.s_[:, ::2], {}, "too coarse in theta"),
        (np.s_[:, :, :13], {}, "too coarse in phi"),
        (np.s_[:, :, :, [0, 1, 1]], {}, "two are alike"),
    ],
)
def test_a_pattern_that_does_not_serve_the_view_is_refused(grid, tmp_path, part, instrument, cause):
    slices = [*np.index_exp[part], np.s_[:], np.s_[:]]
    axes = grid.frequency_hz, grid.theta_deg, grid.phi_deg
    Grid(*(a[s] for a, s in zip(axes, slices, strict=False)), grid.field[part]).save(tmp_path / "p")
    usual = {"patterns": tmp_path / "p.npz", "band_hz": (10.2e6, 12e6), "min_elevation_deg": 40}
    with pytest.raises(TridoaError, match=cause):
        files.view_of(Config().replace(instrument=usual | instrument).instrument)


def test_a_grid_that_misses_a_resonance_is_too_coarse(grid, tmp_path):
    field = grid.field.copy()
    field[1, ..., 0, :] *= 1j
    Grid(grid.frequency_hz, grid.theta_deg, grid.phi_deg, field, "perfect").save(tmp_path / "p.npz")
    instrument = {"patterns": tmp_path / "p.npz", "band_hz": (10.2e6, 12e6)}
    with pytest.raises(TridoaError, match="too coarse in frequency: between their points"):
        files.view_of(Config().replace(instrument=instrument).instrument)


def changed(folder, change):
    return files.read(written(folder, [*map(change, TEXTS)]))


def test_comments_in_a_deck_are_not_read_as_results(grid, tmp_path):
    def commented(text):
        return text.replace("Three 1.8 m", "Design frequency: 14.2 MHz\n RADIATION PATTERNS of")

    assert same(changed(tmp_path, commented), grid)
    texts = [*TEXTS[:2], TEXTS[2].replace("0.2000", "0.2040")]
    with pytest.raises(TridoaError, match="disagree in their wires"):
        files.read(written(tmp_path, [*map(commented, texts)]))


def test_idle_ports_may_have_a_tiny_voltage(grid, tmp_path):
    idle = "(WATTS)\n    1     1  1.0000E-10  0.0000E+00  1.0000E-07\n"
    assert same(changed(tmp_path, lambda text: text.replace("(WATTS)\n", idle)), grid)


def test_what_nec_prints_below_the_ground_is_left_out(grid, tmp_path):
    below = r"\g<0> -105.00 0.00 -3.99 -62.18 -3.99 0.0 0.0 RIGHT 1.0E-03 6.0 1.0E-06 -8.0\n"
    assert same(changed(tmp_path, lambda text: re.sub(r"M +DEGREES\n", below, text)), grid)


def test_a_cut_at_the_last_frequency_is_left_out(grid, tmp_path):
    def with_cut(text):
        table = text[text.rindex("RADIATION PATTERNS") : text.rindex("  DATA CARD")]
        return text + "\n" + table.replace("\n   15.00", "\n   16.00")

    assert same(changed(tmp_path, with_cut), grid)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("EX   0", "EX   5"), "a source of type 5"),
        (lambda text: text.replace("RP   0", "RP   3"), "disagree in their RP card's mode"),
        (lambda text: text.replace("RADIATION PATTERNS", "", 3), "at 13.5 MHz only; NEC sweeps"),
        (lambda text: text.partition("--- FREQ")[0] + "\nNO SEGMENT\n", "ends with 'NO SEGMENT'"),
    ],
)
def test_a_deck_that_gives_another_pattern_is_refused(tmp_path, change, cause):
    with pytest.raises(TridoaError, match=cause):
        files.read(written(tmp_path, [*TEXTS[:2], change(TEXTS[2])]))


def test_text_is_read_whatever_its_suffix_encoding_and_packing(grid, tmp_path):
    assert same(files.read(written(tmp_path, TEXTS, ".txt")), grid)
    assert same(files.read(tuple(FIXTURES / f"tripole{n}.out.xz" for n in "123")), grid)
    text = "\n".join([HEADER, *(line for antenna in range(3) for line in lines(grid, antenna))])
    (tmp_path / "excel.txt").write_text(text.replace(",", "\t"), "utf-16")
    (tmp_path / "all.csv.xz").write_bytes(lzma.compress(text.encode()))
    for name in ("excel.txt", "all.csv.xz"):
        assert same(files.read((tmp_path / name,)), grid)


def polar(grid, folder, header, sizes=(1, 1), turn=360):
    """Three tables in megahertz, of magnitudes and phases."""

    def export(antenna):
        hz, theta, phi, field = points(grid, antenna)
        size, phase = abs(field) * sizes, np.angle(field) / (2 * np.pi) * turn
        rows = np.column_stack([hz / 1e6, theta, phi, size[:, 0], phase[:, 0], size[:, 1]])
        return "\n".join(
            [header, *(",".join(map(repr, r)) for r in np.c_[rows, phase[:, 1]].tolist())]
        )

    return files.read(written(folder, [*map(export, range(3))], ".csv"))


POLAR = "Freq [MHz],Theta,Phi,Abs(Theta),Phase(Theta),Abs(Phi),Phase(Phi)"


@pytest.mark.parametrize(
    ("header", "sizes"),
    [
        (POLAR, (1, 1)),
        (POLAR.replace("Abs(Phi)", "Abs(Phi) [\u03bcV/m]"), (1, 1e6)),
        (POLAR.replace("Abs(Theta)", "mag(rETheta) [fV] - $L='2mm'"), (1e15, 1)),
        (POLAR.replace(" [MHz]", "") + "\nMHz,deg,deg,mV,deg,V,deg", (1e3, 1)),
        (
            "Freq/MHz,\u03b8,\u03c6,E\u03b8 magnitude,E\u03b8 angle,E\u03c6 amplitude,arg E\u03c6",
            (1, 1),
        ),
        (POLAR + ",rETheta [mV]", (1, 1)),
    ],
)
def test_more_headings_and_units(grid, tmp_path, header, sizes):
    assert same(polar(grid, tmp_path, header, sizes), grid)


@pytest.mark.parametrize(
    ("header", "turn", "cause"),
    [
        (POLAR, 2 * np.pi, "may be in radians"),
        (POLAR + ",Abs(Dir.)", 360, "is a gain or a directivity"),
        (POLAR.replace("Abs(Phi)", "Abs(Gain Phi)"), 360, "is a gain"),
        (POLAR.replace("Abs(Phi)", "Abs(H_phi)"), 360, "'h' in the heading"),
        (POLAR.replace(",Theta,", ",Theta (elevation),"), 360, "'elevation' in the heading"),
        (POLAR.replace("MHz", "THz"), 360, "'thz' in the heading"),
    ],
)
def test_a_heading_that_may_mean_something_else_is_refused(grid, tmp_path, header, turn, cause):
    with pytest.raises(TridoaError, match=cause):
        polar(grid, tmp_path, header, turn=turn)


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s._replace(phi_deg=-s.phi_deg),
        lambda s: s._replace(field=s.field[:, ::-1]),
        lambda s: s._replace(field=s.field * [1, -1]),
        lambda s: s._replace(field=s.field * abs(s.field)),
        lambda s: s._replace(field=abs(s.field) + 0j),
    ],
    ids=["clockwise phi", "swapped components", "along elevation", "power", "no phase"],
)
def test_another_convention_shows_at_the_pole(grid, change):
    with pytest.raises(TridoaError, match="at theta 0, which is one direction"):
        Grid.of([change(points(grid, 0))], ["a"])


@pytest.mark.parametrize("name", ["a.out.xz", "a.csv.xz", "a.txt.xz", "a.csv.gz"])
def test_a_packed_file_that_is_cut_short_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes((FIXTURES / "tripole1.out.xz").read_bytes()[:-500])
    with pytest.raises(TridoaError, match=f"{name}: it is damaged or cut short"):
        files.read((tmp_path / name,) * 3)
