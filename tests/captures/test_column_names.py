"""What the names of columns state: the antennas' order, their units, and I and Q."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.captures import names

RATE = {"sample_rate_hz": 1e6}
TUNED = {"sample_rate_hz": 2e6, "centre_frequency_hz": 9.6e6}


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("CH3 (Ex),CH1 (Ey),CH2 (Ez)", "xyz"),
        ("CH1 [z],CH2 [x],CH3 [y]", "zxy"),
        ("ch1_Ez (mV),ch2_Ey (mV),ch3_Ex (mV)", "zyx"),
        ("CH3 (EW),CH1 (NS),CH2 (Up)", "xyz"),
        ("antZ1,antX2,antY3", "zxy"),
        ("SN1043,SN977,SN1102", "xyz"),
        ("ant3,ant1,ant2", "xyz"),
        ("Channel 3,Channel 1,Channel 2", "zxy"),
        ("Ey,Ex,Whip", "yxz"),
        ("ZWhip,XLoop,YLoop", "zxy"),
        ("antz,antx,anty", "zxy"),
        ("U,V,W", "xyz"),
        ("EW,NS,V", "xyz"),
        ("R,T,N", "xyz"),
        ("PA,PB,PC", "xyz"),
        ("E_EW,E_NS,E_V", "xyz"),
        ("Loop 1 (EW),Loop 2 (NS),Whip (V)", "xyz"),
        ("z-axis,x-axis,y-axis", "zxy"),
        ("time_domain_z,time_domain_x,time_domain_y", "zxy"),
        ("Ez,Ex,Ey\nint16,int16,int16", "zxy"),
        ("Ez,Ex,Ey\nCH1,CH2,CH3", "zxy"),
        ("Ez,Ex,Ey\nRadix - SIGNED,SIGNED,SIGNED", "zxy"),
        ("Ez,Ex,Ey\nSIGNED,SIGNED,SIGNED", "zxy"),
    ],
)
def test_names_give_an_order_only_if_they_state_one(tmp_path, csv, read, signal, header, order):
    stored = signal[:, ["xyz".index(axis) for axis in order]]
    assert (read(csv(header, stored), **RATE).counts == signal).all()
    if "\n" not in header:
        np.savez(tmp_path / "a.npz", **dict(zip(header.split(","), stored.T, strict=True)))
        assert (read(tmp_path / "a.npz", **RATE).counts == signal).all()
        for channels in (header, "1,2,3")[: 1 if any(map(str.isdigit, header)) else 2]:
            assert (read(tmp_path / "a.csv", channels=channels, **RATE).counts == stored).all()


@given(st.permutations(range(3)), st.lists(st.integers(0, 9999), min_size=3, max_size=3))
def test_axes_outrank_any_numbers(order, numbers):
    labels = [f"CH{number} (E{'xyz'[axis]})" for number, axis in zip(numbers, order, strict=True)]
    assert [order[n] for n in names.order(labels)] == [0, 1, 2]
    assert names.order([f"SN{number}" for number in numbers]) == [0, 1, 2]


@pytest.mark.parametrize(
    "header", ["EW,NS,Vertical,Spare", "x-axis,y-axis,z-axis,ref", "E_EW,E_NS,T,S"]
)
def test_a_name_is_no_time(tmp_path, csv, read, refused, signal, header):
    four = np.column_stack([signal, signal[::-1, 0]])
    np.savez(tmp_path / "a.npz", **dict(zip(header.split(","), four.T, strict=True)))
    for path in (csv(header, four), tmp_path / "a.npz"):
        refused(path, "4 channels.*--channels", **RATE)
        assert (read(path, channels="1,2,3", **RATE).counts == signal).all()


def test_units_listed_in_a_comment(csv, read, signal, same_signal):
    path = csv("# units: V, mV, V\nx,y,z", signal * [1, 1000, 1])
    same_signal(read(path, **RATE).counts, signal)


def test_one_axis_out_of_place_is_refused(csv, refused, signal):
    refused(csv("Ez,loop1,loop2", signal), "order in doubt; give --channels", **RATE)
    refused(csv("-Ex,Ey,Ez", signal), "negated", **RATE)


def test_a_logic_analyser_export(csv, read, refused, signal):
    head = "Sample in Buffer,Sample in Window,TRIGGER,adc_z[13:0],adc_x[13:0],adc_y[13:0]\n"
    head += "Radix - UNSIGNED,UNSIGNED,UNSIGNED,"
    index, values = np.arange(len(signal)), signal[:, [2, 0, 1]]
    own = index, index % 1100, (index == 9).astype(int)
    found = read(csv(head + "SIGNED,SIGNED,SIGNED", *own, values), **RATE)
    assert (found.counts == signal).all() and found.gaps == [4]
    path = csv(head + "SIGNED,SIGNED,SIGNED", *own, values)
    path.write_text(path.read_text().upper().replace("\n", ",\n"))
    assert (read(path, **RATE).counts == signal).all()
    in_hex = np.char.mod("%04x", values & 0x3FFF)
    refused(csv(head + "HEX,HEX,HEX", *own, in_hex), "adc_x.* is in radix HEX", **RATE)
    unsigned = csv(head + "UNSIGNED,UNSIGNED,UNSIGNED", *own, values & 0x3FFF)
    refused(unsigned, "signed 14-bit values that were saved as unsigned", **RATE)


@pytest.mark.parametrize("header", ["xr,yr,zr,xi,yi,zi", "Ex_r,Ey_r,Ez_r,Ex_i,Ey_i,Ez_i"])
def test_real_and_imaginary_parts_by_initial(csv, read, pairs, header):
    path = csv(header, pairs[..., 0], pairs[..., 1])
    assert (read(path, **TUNED).counts == read(pairs, **TUNED).counts).all()


@pytest.mark.parametrize(
    "header",
    [
        "x1,y1,z1,x2,y2,z2",
        "a0,b0,c0,a90,b90,c90",
        "uc,vc,wc,us,vs,ws",
        "a_mag,a_arg,b_mag,b_arg,c_mag,c_arg",
        "xamp,xph,yamp,yph,zamp,zph",
        "xj,xr,yj,yr,zj,zr",
    ],
)
def test_names_that_pair_otherwise_are_refused(csv, refused, pairs, header):
    refused(csv(header, pairs[..., 0], pairs[..., 1]), "cannot tell which", **TUNED)


def test_nameless_columns_that_are_not_side_by_side_are_refused(tmp_path, read, refused):
    wave = 900 * np.exp(0.7j * np.arange(2048))[:, None] * [1, 0.8j, -0.5 + 0.3j]
    beside = np.random.default_rng(0).normal(wave.view(float), 5).astype("<i2")
    (apart := beside[:, [0, 2, 4, 1, 3, 5]]).tofile(tmp_path / "a.bin")
    assert read(beside, **TUNED).about.samples == 2048
    for source in (apart, tmp_path / "a.bin"):
        refused(source, "look like I, I, I, Q, Q, Q", **TUNED)
