import bz2
import gzip
import lzma

import numpy as np
import pytest

RATE = {"sample_rate_hz": 20e6}
PLAIN = ("Time (s),CH1,CH2,CH3\n", "{t:.6e},{a},{b},{c}\n")


@pytest.fixture
def table(tmp_path, signal):
    """Write the signal, in volts at 20 MS/s, with a header, a row layout and a last edit."""

    def table(header, row, edit=lambda text: text):
        lines = [
            row.format(
                n=n, t=(n - 100) * 5e-8, us=n / 20, a=a / 1e3, b=b / 1e3, c=c / 1e3, A=a, B=b, C=c
            )
            for n, (a, b, c) in enumerate(signal.tolist())
        ]
        content = edit(header + "".join(lines))
        path = tmp_path / "scope.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return table


def edit_line(number, change):
    def edit(text):
        lines = text.split("\n")
        lines[number - 1] = change(lines[number - 1])
        return "\n".join(lines)

    return edit


LAYOUTS = {
    "Rigol, index": (
        "X,CH1,CH2,CH3,Start,Increment,\r\nSequence,Volt,Volt,Volt,-5e-06,5.000000e-08\r\n",
        "{n},{a:.3e},{b:.3e},{c:.3e},\r\n",
    ),
    "Rigol, time": (",CH1,CH2,CH3\nSecond,Volt,Volt,Volt\n", "{t:.5e},{a},{b},{c}, \n"),
    "Rigol, no time": ("CH1V,CH2V,CH3V,t0 =-5e-06, tInc = 5e-08,\n", "{a},{b},{c},,\n"),
    "Keysight": ("x-axis,1,2,4\nsecond,Volt,Volt,Volt\n", "{t:+.5E},{a:+E},{b:+E},{c:+E}\n"),
    "Keysight, settings": (
        ",Channel 1,Channel 2,Channel 3\nRevision:,0,0,0\nPoints:,2048,2048,2048\n"
        "XInc:,5E-08,5E-08,5E-08\nXUnits:,Second,Second,Second\nData:,,,\n",
        "{t:.6e},{a},{b},{c}\n",
    ),
    "Tektronix": (
        "Model,MSO2024\nFirmware Version,1.35\n\nHorizontal Units,S,,,\nSample Interval,5e-08,,,\n"
        "Record Length,2048,,,\nVertical Scale,1,1,1,1\nLabel,,,,\n"
        "TIME,CH1,CH1 Peak Detect,CH2,CH3\n",
        "{t:.4e},{a},{b},{b},{c}\n",
    ),
    "spreadsheet": ("Field trial\n\n,,,\nt [µs],Ez,Ex,Ey\n", "{us},{c},{a},{b}\n"),
    "mixed units": ("time_us,A (V),B (mV),C (V)\n", "{us},{a},{B},{c}\n"),
    "stated rate": ("# sample rate: 20 MHz\n# x y z\n", "  {a} {b}  {c}\n"),
    "rate with its unit beside": ("Sampling rate,20,MS/s\nx,y,z\n", "{a},{b},{c}\n"),
    "notes": ("dt=50 ns\nn\tsite\tx\ty\tz\n", "{n}\troof, east\t{a}\t{b}\t{c}\n"),
    "no units": ("t\uff08s\uff09,z,x,y\n-,-,-,-\n", "{t:.6e},{c},{a},{b}\n"),
    "step under the names": ("n,z,x,y\ndt,5e-8,5e-8,5e-8\n", "{n},{c},{a},{b}\n"),
    "unit row with blanks": ("t,x,y,z\nus,,,\n", "{us},{a},{b},{c}\n"),
    "units below, one missing": ("time,x,y,z\n(us),(V),(mV),\n", "{us},{a},{B},{c}\n"),
    "units only": ("us,V,mV,V\n", "{us},{a},{B},{c}\n"),
    "PicoScope": (
        "Time,Channel A,Channel B,Channel C\n(us),(V),(mV),(V)\n\n",
        "{us},{a},{B},{c}\n",
    ),
    "units among the settings": (
        "Horizontal Units,us,,\nVertical Units,V,mV,V\nTIME,CH1,CH2,CH3\n",
        "{us},{a},{B},{c}\n",
    ),
    "field strengths": ("t (us),Ex (V/m),Ey (mV/m),Ez [V/m]\n", "{us},{a},{B},{c}\n"),
    "units in the cells": ("t,x,y,z\n", "{us} us,{a} V,{B} mV,{c}V\n"),
    "units between spaces": ("t x y z\n", "{us} us {a} V {B} mV {c} V\n"),
    "units in columns": ("", "{us},us,{a},V,{B},mV,{c},V\n"),
    "Siglent": (
        "Record Length,Analog:2048\nSample Interval,CH1:5.000000E-08\nVertical Units,CH1:V,,\n"
        "Source,CH1,CH2,CH3\nSecond,Value,Value,Value\n",
        "{t:.6e},{a},{b},{c}\n",
    ),
    "no time column": ("Delta_X,5e-8,5e-8,5e-8\nX_Value,a,b,c\n", ",{a},{b},{c}\n"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(table, read, signal, same_signal, layout):
    got = read(table(*LAYOUTS[layout]))
    assert got.rate == 20e6 and not got.marks.any()
    same_signal(got.counts, signal)


def test_tektronix_settings_beside_the_samples(table, read, signal, same_signal):
    settings = ["Record Length,2048,Points", "Sample Interval,5e-08,s", "Trigger Point,100,Samples"]

    def beside(text):
        for setting in settings:
            text = text.replace("\n,,,", f"\n{setting},", 1)
        return text.lstrip("\n")

    got = read(table("\n", ",,,{t:.6e},{a},,,,{t:.6e},{b},,,,{t:.6e},{c}\n", beside))
    assert got.rate == 20e6
    same_signal(got.counts, signal)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(",", ";"),
        lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace(".", ","),
        lambda text: text.replace(",", " ").replace(".", ",").replace("Time (s)", "t"),
        lambda text: text.replace(",", ", "),
        lambda text: '"' + text.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: "# a remark, with 2 commas, here\n" * 450 + text,
        lambda text: "Remark number 1, and more\n" * 3000 + text,
        lambda text: text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\n", "\r").rstrip(),
        lambda text: text.replace(",-", ",\u2212"),
        lambda text: "Roof, 20 °C\n2024\n".encode("cp1252") + text.upper().encode() + b",,,\n\n",
        edit_line(900, lambda line: f",,,\n# paused\n{line}"),
    ],
)
def test_files_as_people_save_them(table, read, edit):
    clean, got = read(table(*PLAIN)), read(table(*PLAIN, edit))
    assert got.rate == 20e6 and (got.counts == clean.counts).all() and not got.marks.any()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{A},{B},{C}\n"),
        ("0,1,2\n", "{A},{B},{C}\n"),
        (",0,1,2\n", "{n},{A},{B},{C}\n"),
        ("time,a,b,c\n", "{n},{A}.0,{B}.0,{C}.0\n"),
        ("x;y;z\n", "{A:,.1f};{B:,.1f};{C:,.1f}\n"),
    ],
)
def test_whole_numbers_are_counts_and_state_no_rate(table, read, refused, signal, header, row):
    assert np.array_equal(read(table(header, row), **RATE).counts, signal)
    refused(table(header, row), "--sample-rate")


@pytest.mark.parametrize(
    "setting",
    [
        "# Sample rate: 20,000,000 Hz",
        "# Sample rate: 20 000 000",
        "# Sample rate = 20.000.000 Hz",
        "# fs = 20_000_000",
        "Sample rate,20,000,000,Hz",
        'Sample rate,"20,000,000 Hz"',
        "# Sampling frequency: 0,02 GHz",
        "# Sample rate: 20M",
        "# Sample rate: 20 MSamples/s",
        "Sample rate (MS/s),20",
        "# site = roof, dt = 0.05 \u00b5s, gain = 3",
    ],
)
def test_a_stated_rate_is_read_whole(table, read, setting):
    assert read(table(f"{setting}\nx,y,z\n", "{a},{b},{c}\n")).rate == 20e6


@pytest.mark.parametrize(
    "setting",
    [
        "# Sample rate: 20 x 10^6 Hz",
        "# Sample rate: 20 million",
        "# Sample rate: 80 MHz / 4",
        "# Sample rate: 62,500 MHz",
        "Sample rate,20,Mfoo",
        "Sample rate (furlongs),20",
        "# Sample rate: 1e-320",
    ],
)
def test_a_rate_that_is_not_understood_is_refused(table, read, refused, setting):
    path = table(f"{setting}\nx,y,z\n", "{a},{b},{c}\n")
    refused(path, "not understood.*Sample rate.*--sample-rate")
    assert read(path, **RATE).rate == 20e6


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_micro_sign_survives_any_encoding(table, read, signal, same_signal, encoding):
    header = "t (\u00b5s),x (mV),y (\u00b5V),z (mV)\n"
    got = read(table(header, "{us},{a},{B},{c}\n", lambda text: text.encode(encoding)))
    assert got.rate == 20e6
    same_signal(got.counts, signal)


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_compressed_text(table, read, refused, packer):
    clean = table(*PLAIN)
    path = clean.with_suffix({gzip: ".csv.gz", bz2: ".csv.bz2", lzma: ".csv.xz"}[packer])
    path.write_bytes(packer.compress(clean.read_bytes()))
    assert (read(path).counts == read(clean).counts).all()
    path.write_bytes(path.read_bytes()[:-99])
    refused(path, "truncated")


@pytest.mark.parametrize("cell", ["\u221e", "-\u221e", "Infinity"])
def test_over_range_is_clipped(table, read, cell):
    edit = edit_line(600, lambda line: f"{line.rpartition(',')[0]},{cell}")
    got = read(table(*LAYOUTS["PicoScope"], edit))
    assert got.clipped == [2] and not got.gaps


LECROY = "LECROYWR1,1,Waveform\nSegments,1,SegmentSize,2048\nSegment,TrigTime,TimeSinceSegment1\n"
LECROY += "#1,01-Jan-2024 10:00:00,0\nTime,Ampl\n"
SIGLENT = "Record Length,Analog:2048\nSample Rate,20000000.0\nSource,CH1\nSecond,Volt\n"


@pytest.mark.parametrize(("header", "name"), [(LECROY, "C{}run00.txt"), (SIGLENT, "SDS1_CH{}.csv")])
def test_a_file_for_each_channel(tmp_path, read, refused, signal, same_signal, header, name):
    def write(number, values, delay_s=0):
        table = np.column_stack([np.arange(len(values)) * 5e-8 + delay_s, values / 1e3])
        np.savetxt(tmp_path / name.format(number), table, "%.7g", ",", header=header, comments="")
        return tmp_path / name.format(number)

    paths = [write(n + 1, signal[:, n]) for n in range(3)]
    for source in (paths, paths[1]):
        got = read(source)
        assert got.rate == 20e6
        same_signal(got.counts, signal)
    same_signal(read(paths[::-1]).counts, signal[:, ::-1])
    refused(paths[:2], "2 channels")
    refused([*paths[:2], paths[0]], "given twice")
    refused([*paths[:2], write(4, signal[:999, 0])], "differ in length")
    refused([*paths[:2], write(4, signal[:, 0], 1e-7)], "not sampled together")
    write(4, signal[:, 0])
    refused(paths[0], "4 channels.*--channels")
    same_signal(read(paths[0], channels="2,3,4").counts, signal[:, [1, 2, 0]])


def test_dates_are_times(tmp_path, read, signal):
    stamps = np.datetime64("2024-12-31T23:59:00") + np.arange(2048) * np.timedelta64(125, "ms")
    stamps[1000:] += np.timedelta64(1, "h")
    lines = [f"{t}Z,{a},{b},{c}" for t, (a, b, c) in zip(stamps, signal, strict=True)]
    (tmp_path / "x.csv").write_text("\n".join(["utc,bx,by,bz", *lines]))
    got = read(tmp_path / "x.csv")
    assert got.rate == 8 and got.gaps == [3] and (got.counts == signal).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda line: "",
        lambda line: f"{line}\n{line}",
        lambda line: line.rpartition(",")[0] + ",",
        lambda line: line.rpartition(",")[0] + ",NaN",
        lambda line: line.rpartition(",")[0] + ",#N/A",
        lambda line: line.rpartition(",")[0],
    ],
)
def test_a_lost_sample_spoils_one_frame(table, read, change):
    got = read(table(*PLAIN, edit_line(600, change)))
    assert got.gaps == [2] and got.rate == 20e6


def test_a_damaged_first_sample_does_not_replace_the_names(table, read, refused, signal):
    def first_cell(text):
        edit = edit_line(2, lambda line: text + line[line.index(",") :])
        return table("Ez,Ex,Ey\n", "{C},{A},{B}\n", edit)

    got = read(first_cell(""), **RATE)
    assert got.gaps == [0] and (got.counts[1:] == signal[1:]).all()
    refused(first_cell("#DIV/0!"), "line 2: '#DIV/0!' is not a number", **RATE)


def test_an_empty_row_with_no_time_to_vouch_for_it_is_a_missing_sample(table, read, signal):
    got = read(table("", "{A},{B},{C}\n", edit_line(600, lambda line: ",,")), **RATE)
    assert got.gaps == [2] and (got.counts[600:] == signal[600:]).all()


def test_channels_by_name_or_by_the_number_in_it(table, read, refused, signal, same_signal):
    path = table("t,CH2,CH3,CH4,MATH\n", "{t:.6e},{c},{a},{b},0\n")
    refused(path, "CH2, CH3, CH4, MATH.*--channels")
    refused(path, "no channel 't'", channels="t,ch2,ch3")
    refused(path, "no channel '1'", channels="1,2,3")
    for channels in ("ch3,CH4,Ch2", "3,4,2"):
        same_signal(read(path, channels=channels).counts, signal)


@pytest.mark.parametrize(
    ("layout", "edit", "cause"),
    [
        (("x-axis,1,2\nsecond,Volt,Volt\n", "{t},{a},{b}\n"), str, r"2 channels \(1, 2\)"),
        (("", "{t:.2e},{a},{b}\n"), str, "2 channels"),
        (PLAIN, lambda text: text[:-12], "truncated: line 2049"),
        (PLAIN, lambda text: text[:21], "no columns of numbers"),
        (PLAIN, lambda text: text + "Total,1,2,3\n", "line 2050: 'Total' is not a number"),
        (PLAIN, edit_line(2, lambda line: line + "W"), "line 2: .* is not a number"),
        (PLAIN, edit_line(1500, lambda line: line + ",7"), "line 1500 has more numbers"),
        (PLAIN, lambda text: text.replace(".", ","), "both the separator and the decimal mark"),
        (PLAIN, lambda text: "\n".join(text.split("\n")[:0:-1]), "runs backwards"),
        (("x;y;z\n", "{A:,};{B:,};{C:,}\n"), str, "decimal mark or a thousands separator"),
        (("", "{a};{b};{c}\n"), edit_line(900, lambda line: "0,5;1;1"), "line 900: '0,5' does not"),
        (("Time (fortnights),x,y,z\n", PLAIN[1]), str, "no unit of time"),
        (("t,x,y,z\n(fortnights),,,\n", PLAIN[1]), str, "no unit of time"),
        (("t,x (V),y (furlongs),z (V)\n", PLAIN[1]), str, "cannot be compared"),
        (("t,x (V),y (mA),z (V)\n", PLAIN[1]), str, "cannot be compared"),
        (("t,x (dBm),y (dBm),z (dBm)\n", PLAIN[1]), str, "lost their phase"),
        (("time,x,y,z\n", "{c},{a},{b},{c}\n"), str, "not evenly spaced"),
        (("t,x,y,z\n", "{c},{a},{b},{c}\n"), str, "4 channels"),
    ],
)
def test_faults_are_named(table, refused, layout, edit, cause):
    refused(table(*layout, edit), f"scope.csv.*{cause}")


@pytest.mark.parametrize(
    "line",
    [
        "3/15/2024 {hour}:00:{second} {half},{cells}",
        "2024-03-15,{hour}:00:{second}{half},{cells}",
        '"Mar 15, 2024, {hour}:00:{second}\u202f{half}",{cells}',
        "3/15/2024 {hour}:00:{second} {half} {spaced}",
    ],
)
@pytest.mark.parametrize(("hour", "half", "of_day"), [(12, "AM", 0), (12, "PM", 12), (1, "pm", 13)])
def test_times_with_am_and_pm(tmp_path, read, signal, line, hour, half, of_day):
    rows = (
        line.format(
            hour=hour,
            half=half,
            second=f"{n / 1000:06.3f}",
            cells=",".join(map(str, row)),
            spaced=" ".join(map(str, row)),
        )
        for n, row in enumerate(signal)
    )
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="utf-8")
    found = read(tmp_path / "a.csv")
    assert found.rate == 1000 and (found.counts == signal).all()
    assert found.about.start_time == np.datetime64(f"2024-03-15T{of_day:02}:00")


def test_a_start_time_with_pm(tmp_path, read, signal):
    header = "Start time: 3/15/2024 1:02:03 PM\nSample rate: 1000"
    np.savetxt(tmp_path / "a.csv", signal, "%d", ",", header=header)
    assert read(tmp_path / "a.csv").about.start_time == np.datetime64("2024-03-15T13:02:03")


@pytest.mark.parametrize(
    ("separator", "cell"),
    [
        (",", lambda z: f"{z.real:g}{z.imag:+g}j"),
        (",", str),
        (",", lambda z: f" ({z.real:.18e}{z.imag:+.18e}j)"),
        (" ", lambda z: f" ({z.real:.18e}+{z.imag:.18e}j)"),
        ("\t", lambda z: f"{z.real:g} {'+-'[z.imag < 0]} {abs(z.imag):g}i"),
        (",", lambda z: f"{z.real:g} {'+-'[z.imag < 0]} {abs(z.imag):g}i"),
        (";", lambda z: f"{z.real:g}{z.imag:+g}i"),
    ],
)
@pytest.mark.parametrize("timed", [False, True])
def test_complex_cells(tmp_path, read, signal, separator, cell, timed):
    values = (signal + 1j * signal[::-1]) / 8
    values[0], values[900, 1] = [2j, 0, -1j], np.nan
    rows = [["time_ms"] * timed + ["Ex", "Ey", "Ez"]] * timed
    rows += [[str(n)] * timed + [*map(cell, row)] for n, row in enumerate(values.tolist())]
    (tmp_path / "a.csv").write_text("\n".join(map(separator.join, rows)))
    found = read(tmp_path / "a.csv", centre_frequency_hz=1e6, sample_rate_hz=None if timed else 1e3)
    wanted = read(values, centre_frequency_hz=1e6, sample_rate_hz=1e3)
    assert found.rate == wanted.rate and found.gaps == wanted.gaps == [7]
    assert (found.counts == wanted.counts).all()


def test_a_unit_may_change_from_cell_to_cell(table, read, refused, signal, same_signal):
    def change(unit):
        return edit_line(1500, lambda line: f"{signal[1498, 0]} {unit},{line.partition(',')[2]}")

    layout = "x,y,z\n", "{a} V,{B} mV,{c}V\n"
    same_signal(read(table(*layout, change("mV")), **RATE).counts, signal)
    refused(table(*layout, change("mA")), "line 1500: .* is in mA", **RATE)
