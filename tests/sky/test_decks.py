"""One NEC-2 deck in: reading it, solving it, and the sky that it sees."""

import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa import Config, TridoaError, examples
from tridoa.sky.patterns import files, solver, wires
from tridoa.sky.patterns.deck import Deck
from tridoa.sky.patterns.grid import Grid

TRIPOLE = (examples.FOLDERS["tripole"] / "tripole.nec").read_text()
FREE = TRIPOLE.replace("GE 1", "GE 0").replace("GN 2 0 0 0 10 0.002\n", "")
ENDING = "GE 0\nEX 0 0 1\nEX 0 0 2\nEX 0 0 3\nEN\n"


def read(folder, text):
    (folder / "a.nec").write_text(text)
    return Deck.read(folder / "a.nec")


def view(folder, text, **keys):
    (folder / "a.nec").write_text(text)
    instrument = {"patterns": folder / "a.nec", "band_hz": (8e6, 12e6)} | keys
    return files.view_of(Config().replace(instrument=instrument).instrument)


def test_the_solution_is_nec2cs(tmp_path):
    outputs = tuple(Path(__file__).parents[1] / f"fixtures/nec/tripole{n}.out.xz" for n in "123")
    assert b"nec2c" in lzma.decompress(outputs[0].read_bytes())
    theirs = files.read(outputs)
    axes = theirs.frequency_hz, theirs.theta_deg, theirs.phi_deg
    (ours,) = solver.solve([read(tmp_path, TRIPOLE)], *axes)
    assert ours.ground == theirs.ground == "finite"
    assert abs(ours.field - theirs.field).max() < 3e-3 * abs(theirs.field).max()


def test_only_a_ground_or_the_user_hides_any_of_the_sky(tmp_path):
    whole = view(tmp_path, FREE)
    assert (whole.min_elevation_deg, whole.two_sided) == (-90, True)
    assert not view(tmp_path, FREE, min_elevation_deg=0).two_sided
    assert view(tmp_path, TRIPOLE.replace("GN 2 0 0 0 10 0.002", "GN 1")).min_elevation_deg == 0

    grid = solver.solved(read(tmp_path, FREE), (8e6, 12e6))
    front = Grid(grid.frequency_hz, grid.theta_deg[:10], grid.phi_deg, grid.field[:, :10])
    front.save(tmp_path / "front.npz")
    with pytest.raises(TridoaError, match=r"state no ground.*set instrument.min_elevation_deg"):
        view(tmp_path, "", patterns=tmp_path / "front.npz")
    assert view(tmp_path, "", patterns=tmp_path / "front.npz", min_elevation_deg=5)


def test_a_deck_as_people_write_it_is_the_same_deck(tmp_path):
    requests = "FR 0 3 0 0 7 1\nRP 0 19 37 1000 0 0 5 10\nEX 0 3 5 0 1.\nXQ\nEN"
    for text in (
        TRIPOLE.lower().replace("\n", "  ' a remark\r\n\n"),
        TRIPOLE.replace(" ", ",").replace("GW,", "GW").replace("1e6", "1.D+06"),
        TRIPOLE.replace(" ", "\t").replace("\nEN", "\n" + requests),
    ):
        assert read(tmp_path, text).text() == read(tmp_path, TRIPOLE).text()
    assert read(tmp_path, read(tmp_path, TRIPOLE).text()).matches(read(tmp_path, TRIPOLE))


@pytest.mark.parametrize(
    ("cards", "tag", "last"),
    [
        ("GW 1 3 1 0 0 4 0 0 .01\nGR 2 4", 7, [(0, -3, 0), (0, -4, 0)]),
        ("GW 1 3 1 1 1 4 1 1 .01\nGX 1 101", 4, [(-3, 1, -1), (-4, 1, -1)]),
        ("GW 1 3 1 0 0 4 0 0 .01\nGM 1 2 0 0 90 0 0 1", 3, [(-3, 0, 2), (-4, 0, 2)]),
        ("GW 1 3 0 1 0 0 4 0 .01\nGM 0 0 90 90 0\nGS 0 0 2", 1, [(6, 0, 0), (8, 0, 0)]),
        ("GW 1 3 0 0 0 7 0 0 0\nGC 0 0 2 .01 .02", 1, [(3, 0, 0), (7, 0, 0)]),
        ("GA 5 3 2 0 270 .01", 5, [(-2, 0, 0), (0, 0, -2)]),
        ("GH 5 4 4 4 1 1 1 1 .01", 5, [(0, -1, 3), (1, 0, 4)]),
    ],
)
def test_geometry_cards_put_the_last_segment_where_nec_does(tmp_path, cards, tag, last):
    segment = read(tmp_path, f"{cards}\n{ENDING}").segments[-1]
    assert segment["tag"] == tag
    np.testing.assert_allclose(segment["ends"], last, atol=1e-12)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("EX 0 3 5 0 1 0\n", "", "sources on 2 segments, and needs three EX cards"),
        ("EX 0 3 5", "EX 0 3 12", "line 15: there is no segment 12 with tag 3"),
        ("EX 0 3", "EX 5 3", "voltage source"),
        ("\nEN", "", "no EN card"),
        ("GE 1", "SY h=2\nGE 1", "4nec2"),
        ("GE 1\n", "", "one GE card"),
        ("0.005\n", "0\n", "a radius above 0"),
        ("GW 1 9", "GW 1 9000", "cannot make 9000"),
        ("LD 1 3", "FR 0 1 0 0 7\nLD 1 3", "a later LD card replaces"),
        ("GN 2 0", "GN 2 8", "NEC rejects the deck: the card GN 2 8"),
        (
            "0.0424 2.015",
            "0.0424 -2.015",
            "NEC rejects the deck: a wire lies in or under the ground",
        ),
    ],
)
def test_a_faulty_deck_gets_a_one_line_cause(tmp_path, old, new, cause):
    with pytest.raises(TridoaError, match=rf"^\S+a.nec: .*{cause}.*$"):
        view(tmp_path, TRIPOLE.replace(old, new))


@given(st.integers(0, len(TRIPOLE)), st.text("0123456789 .-,\nEGMXRH", max_size=4))
def test_a_damaged_deck_is_read_or_refused(tmp_path_factory, place, text):
    try:
        deck = read(tmp_path_factory.getbasetemp(), TRIPOLE[:place] + text + TRIPOLE[place + 2 :])
    except TridoaError:
        return
    assert np.isfinite(deck.segments["ends"]).all()


def test_an_unsound_mesh_is_warned_of_and_the_examples_are_sound(tmp_path, caplog):
    for name, folder in examples.FOLDERS.items():
        segments = Deck.read(folder / f"{name}.nec").segments
        assert not [*wires.faults(segments, np.array([0.3e6, 30e6]), False)]
    view(tmp_path, FREE.replace("GE 0", "GW 4 1 9 0 0 9 0 4 0.6\nGE 0"))
    assert "1 segments, first on tag 4, are over a tenth of the shortest wavelength" in caplog.text
    assert "are shorter than 8 radii" in caplog.text
