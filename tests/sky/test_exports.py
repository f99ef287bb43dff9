"""CST's, FEKO's and HFSS's files, and other NEC programs', made from nec2c's tripole."""

import lzma
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa import TridoaError
from tridoa.sky.patterns import exports, files

OUTPUTS = tuple(Path(__file__).parents[1] / f"fixtures/nec/tripole{n}.out.xz" for n in "123")
GRID = files.read(OUTPUTS)
THETA, PHI = GRID.theta_deg, np.append(GRID.phi_deg, 360)


def rows(field, form, theta_first):
    pairs = [(t, p) for p in range(len(PHI)) for t in range(len(THETA))]
    for t, p in pairs if theta_first else sorted(pairs):
        parts = " ".join(f"{x:.8E}" for x in field[t, p % (len(PHI) - 1)].copy().view(float))
        yield form.format(theta=THETA[t], phi=PHI[p], parts=parts)


def cst(fields):
    lines = ["// CST Farfield Source File", "// Version:", "3.0 ", "// Data Type", "Farfield ", ""]
    lines += ["// #Frequencies", "4", "// Position", "0 0 1.5", "// zAxis", "0 0 1", "1 0 0"]
    lines += [f"0.4\n0.45\n0.5\n{hz:e}\n" for hz in GRID.frequency_hz]
    for field in fields:
        lines += ["// >> Total #phi samples, total #theta samples", f"{len(PHI)} {len(THETA)}"]
        lines += rows(field, "{phi} {theta} {parts}", True)
    return lines


def feko(fields):
    lines = ["##File Type: Far field", "##File Format: 8", "** a remark", ""]
    for hz, field in zip(GRID.frequency_hz, fields, strict=True):
        lines += [f"#Frequency:   {hz:E}", "#Origin: (0, 0, 1.5)", "#U-Vector: (1, 0, 0)"]
        lines += [f"#No. of Theta Samples: {len(THETA)}", f"#No. of Phi Samples: {len(PHI)}"]
        lines += ['#  "Theta" "Phi" "Re(Etheta)" "Im(Etheta)" "Re(Ephi)" "Im(Ephi)" "Gain(Total)"']
        lines += [*rows(field, "  {theta} {phi} {parts} -3.5", True), ""]
    return lines


def hfss(fields):
    lines = [f"0 90 {len(THETA)}", f"0,360,{len(PHI)}", "Frequencies 4"]
    for hz, field in zip(GRID.frequency_hz, fields, strict=True):
        lines += [f"Frequency {hz:e}", *rows(field, "{parts}", False)]
    return lines


TEXTS = {
    suffix: ["\r\n".join(write(GRID.field[..., antenna, :])) for antenna in range(3)]
    for suffix, write in ((".ffs", cst), (".ffe", feko), (".ffd", hfss))
}


def read(folder, suffix, texts):
    paths = tuple(folder / f"{n}{suffix}" for n in range(3))
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return files.read(paths)


@pytest.mark.parametrize("suffix", TEXTS)
def test_each_solvers_files_give_the_pattern_and_show_its_soil(tmp_path, suffix):
    grid = read(tmp_path, suffix.upper(), TEXTS[suffix])
    np.testing.assert_allclose(grid.field, GRID.field, 1e-7)
    np.testing.assert_allclose(grid.frequency_hz, GRID.frequency_hz)
    assert grid.over_soil
    with pytest.raises(TridoaError, match="cut short"):
        read(tmp_path, suffix, [text[:-500].rpartition("\n")[0] for text in TEXTS[suffix]])


@pytest.mark.parametrize(
    ("suffix", "old", "new", "cause"),
    [
        (".ffs", "0 0 1.5", "0 0 2", "disagree in their position"),
        (".ffs", "\n0.5\n", "\n1.0\n", "disagree in their stimulated power"),
        (".ffs", "\n1 0 0", "\n0 1 0", "axes are turned"),
        (".ffs", "Farfield \r", "Multipoles\r", "data type Farfield"),
        (".ffe", "(0, 0, 1.5)", "(0, 0, 0)", "disagree in their origin"),
        (".ffe", "(1, 0, 0)", "(1, 1, 0)", "axes are turned"),
        (".ffe", "Far field", "Electric near field", "type Far Field"),
        (".ffd", "Frequency ", "", "states no frequency"),
    ],
)
def test_a_file_that_means_something_else_is_refused(tmp_path, suffix, old, new, cause):
    first, second, third = TEXTS[suffix]
    with pytest.raises(TridoaError, match=cause):
        read(tmp_path, suffix, [first, second.replace(old, new), third])


@given(st.sampled_from([*TEXTS]), st.integers(0, 300), st.text("0123456789 .-e#\n", max_size=3))
def test_a_damaged_header_is_read_or_refused(suffix, place, text):
    whole = TEXTS[suffix][0].lower().replace("\r", "")
    try:
        export = exports.READERS[suffix](whole[:place] + text + whole[place + 2 :])
    except TridoaError:
        return
    assert export.rows.shape[1] == 7


@pytest.mark.parametrize("card", ["*****  DATA CARD N0.", "***** INPUT LINE"])
def test_other_nec_programs_outputs_are_checked_against_each_other(tmp_path, card):
    texts = [lzma.decompress(path.read_bytes()).decode() for path in OUTPUTS]
    texts = [re.sub("DATA CARD No:", card, text).replace("VOLTS/M", "VOLTS") for text in texts]
    np.testing.assert_array_equal(read(tmp_path, ".out", texts).field, GRID.field)
    texts[1] = texts[1].replace("2.00000E-03", "3.00000E-02")
    with pytest.raises(TridoaError, match="disagree in their loads or ground"):
        read(tmp_path, ".out", texts)
    with pytest.raises(TridoaError, match="lists none of its cards"):
        read(tmp_path, ".out", [text.replace(card, "") for text in texts])
