"""The ULX3S's top level in Verilator behind a pseudo-terminal, driven by the user's commands."""

import csv
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import h5netcdf
import numpy as np
import pytest

from tridoa import Antennas, Config, Settings, cli, examples
from tridoa.engines.locator import Locator
from tridoa.firmware.boards import tones
from tridoa.firmware.boards.board import Board
from tridoa.firmware.boards.protocol import AddressSpace
from tridoa.firmware.hdl.memories import sum_of
from tridoa.firmware.registers import OFFSETS, memory_writes
from tridoa.link import engine
from tridoa.link.line import Restarted
from tridoa.link.remote import Remote
from tridoa.network import trained
from tridoa.output.text import to_csv
from tridoa.results.flags import Flag
from tridoa.sim.board.simulated import ADC_SAMPLES, SimulatedBoard
from tridoa.sky import synthetic

FRAME = 256
CONFIG = Config().replace(core={"frame_length": FRAME})
FAST_BAUD = 20_312_500  # four clocks a bit; test_link.py has the real rate
PATIENCE_S = 240
LOCATE = ["locate", "capture.npy", "--sample-rate", "80e6"]


def sky(frames, sources=3, seed=1):
    rng = np.random.default_rng(seed)
    waves = synthetic.draw(rng, frames, sources, amplitude=800)
    return synthetic.digitise(synthetic.render(rng, waves, FRAME, noise=20))


# Every frame is the same, so that it does not matter with which sample the board begins.
ADC = np.tile(sky(1), (ADC_SAMPLES // FRAME, 1))


@pytest.fixture(scope="module")
def powered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    network = trained.shipped().network
    board = SimulatedBoard(Board.named("ulx3s"), CONFIG, network, folder, FAST_BAUD)
    board.set_adc(ADC)
    board.power_up()
    board.first_leds = board.leds
    yield board
    board.power_down()


@pytest.fixture
def board(powered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tridoa.toml").write_text(f"[core]\nframe_length = {FRAME}\n")
    yield powered
    powered.spoil_requests = powered.spoil_replies = bytes
    powered.clock_adc(0)
    if not powered.port.exists():
        powered.plug()


class Noise:
    """Loses a byte or spoils one, by turns, about once in `spacing` bytes."""

    def __init__(self, spacing, seed):
        self.rng, self.spacing, self.faults = np.random.default_rng(seed), spacing, 0
        self.left = spacing // 4

    def __call__(self, chunk):
        passed = bytearray()
        for byte in chunk:
            self.left -= 1
            if self.left < 0:
                self.left, self.faults = self.rng.integers(2 * self.spacing), self.faults + 1
                if self.faults % 2:
                    continue
                byte ^= 1 << self.rng.integers(8)
            passed.append(byte)
        return bytes(passed)


def after_bytes(count, action):
    """Lets all through, and starts `action` once `count` bytes have passed."""
    thread = threading.Thread(target=action)

    def spoil(chunk):
        nonlocal count
        if count > 0 >= (count := count - len(chunk)):
            thread.start()
        return chunk

    return spoil, thread


def locate(board, capture, *options):
    """The rows of the board, and those of `fixed`."""
    np.save("capture.npy", capture)
    tables = []
    for chosen in (["--engine", "board", "--port", str(board.port)], []):
        assert cli.main([*LOCATE, *options, *chosen, "--output", "rows.csv"]) == 0
        tables.append(read("rows.csv"))
    return tables


def read(name):
    with open(name) as file:  # noqa: PTH123
        return list(csv.DictReader(file))


class Listening:
    """`tridoa listen` in a process of its own, to be stopped as a user stops it."""

    def __init__(self, board, *options):
        command = [sys.executable, "-m", "tridoa", "listen", str(board.port), *options]
        self.process = subprocess.Popen(
            [*command, "--output", "live.csv"], stderr=subprocess.PIPE, text=True
        )

    def __enter__(self):
        self.watchdog = threading.Timer(PATIENCE_S, self.process.kill)
        self.watchdog.start()
        return self

    def __exit__(self, *_):
        self.watchdog.cancel()
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()

    def rows(self):
        try:
            return [row for row in read("live.csv") if None not in row.values()]
        except FileNotFoundError:
            return []

    def until(self, wanted):
        """Wait until the rows in the file are as wanted."""
        while not wanted(rows := self.rows()):
            assert self.process.poll() is None, self.process.stderr.read()
            time.sleep(0.1)
        return rows

    def more(self, count):
        had = len(self.rows())
        return self.until(lambda rows: len(rows) >= had + count)

    def finish(self, status=0):
        """What it said."""
        if status == 0:
            self.process.send_signal(signal.SIGINT)
        said = self.process.stderr.read()
        assert self.process.wait() == status and "Traceback" not in said, said
        return said


def totals(said):
    return [int(n) for n in re.findall(r"rows: (\d+), valid: (\d+), dropped: (\d+)", said)[-1]]


def starts(rows):
    return np.array([int(row["start_sample"]) for row in rows])


def test_a_bare_board_finds_its_tones_with_no_host(board):
    assert f"{board.first_leds:08b}" == "11110100"


def test_locate_equals_fixed_with_the_users_settings(board):
    Antennas.sampled([1e6, 30e6], [np.diag([1, 1.2j, 0.9]), np.diag([1, 1.1j, 1])]).save("own.toml")
    capture = sky(8)
    capture[700, 1] = 8191
    options = ["--antennas", "own.toml", "--average", "2", "--hemisphere", "0", "1", "1"]
    rows, expected = locate(board, capture, *options)
    assert rows == expected
    assert len(rows) >= 12 and {"clipped" in row["flags"] for row in rows} == {True, False}


def test_the_board_takes_a_retrained_network_and_then_its_own_again(board):
    for folder in ("model", "hls"):
        shutil.copytree(trained.DEFAULT, f"run/{folder}")
    Path("run/config.json").write_text(CONFIG.model_dump_json())
    network = trained.shipped().network
    layers = (replace(layer, offset=layer.offset + 9999) for layer in network.layers)
    replace(network, layers=tuple(layers)).save(Path("run/hls/network.json"))
    retrained, due = locate(board, sky(2), "--build", "run")
    own, usual = locate(board, sky(2))
    assert retrained == due != usual == own


def test_a_core_with_a_fault_is_loaded_afresh(board):
    settings, network = Settings.for_host(CONFIG), trained.shipped().network
    remote = Remote(str(board.port), settings, network, PATIENCE_S)
    # The word is too wide for the window's table, so it is stored with the wrong parity.
    first, words = next(run for run in remote.core.image.items() if len(run[1]) == FRAME)
    writes = [(OFFSETS["halt"], 1), *memory_writes({first: [words[0] | 2**31]})]
    writes += [(OFFSETS["memory_checksum"], sum_of(remote.core.image)), (OFFSETS["halt"], 0)]
    for address, word in writes:
        remote.line.write(AddressSpace.CORE, address // 4, [word])
    with pytest.raises(Restarted, match="fault"):
        for _ in range(1000):
            remote.check()
    remote.line.close()
    got, due = locate(board, sky(2))
    assert got == due


def test_every_bin_of_more_records_than_the_board_holds_and_their_marks(board):
    config = CONFIG.replace(detection={"every_bin": True})
    capture, marks = sky(4), np.zeros(4 * FRAME, np.uint8)
    marks[[3, 2 * FRAME]] = Flag.GAP, Flag.CLIPPED
    rows = Locator(config, engine="board", port=str(board.port)).rows(capture, marks)
    assert len(rows) > 256
    assert rows.tobytes() == Locator(config).rows(capture, marks).tobytes()


def test_locate_equals_fixed_over_a_bad_line(board):
    board.spoil_requests, board.spoil_replies = Noise(1500, 1), Noise(600, 2)
    rows, expected = locate(board, sky(6, seed=2))
    assert rows == expected and len(rows) >= 15
    assert board.spoil_requests.faults >= 4 and board.spoil_replies.faults >= 2


@pytest.mark.parametrize("loses_power", [False, True])
def test_locate_equals_fixed_across_an_unplugged_cable(board, capsys, loses_power, monkeypatch):
    def pull():
        (board.power_down if loses_power else board.unplug)()
        time.sleep(0.3)
        (board.power_up if loses_power else board.plug)()

    monkeypatch.setattr(engine, "PATIENCE_S", PATIENCE_S)
    board.spoil_requests, pulling = after_bytes(9000, pull)
    rows, expected = locate(board, sky(6, seed=3))
    pulling.join()
    assert rows == expected and rows
    assert ("has restarted" in capsys.readouterr().err) == loses_power


def test_locate_writes_nothing_if_the_cable_stays_out(board, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(engine, "PATIENCE_S", 0.5)
    board.spoil_requests, pulling = after_bytes(500, board.unplug)
    np.save("capture.npy", sky(2))
    options = ["--engine", "board", "--port", str(board.port), "--output", "rows.csv"]
    assert cli.main([*LOCATE, *options]) == 1
    pulling.join()
    assert "cable is unplugged" in capsys.readouterr().err
    assert not (tmp_path / "rows.csv").exists()


@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        ("max_sources = 4", [], "built with max_sources = 8, not 4"),
        ("[instrument]\nadc_bits = 12", [], "holds build 0x"),
        ("[instrument]\nsample_rate_hz = 125e6", [], "too slow for 125 MS/s"),
        ("", ["--source", "adc"], "clock is not running"),
        ("", ["--average", "1"], "the core needs an average of"),
    ],
)
def test_listen_refuses_what_the_board_cannot_do(board, capsys, tmp_path, more, options, cause):
    (tmp_path / "tridoa.toml").write_text(f"[core]\nframe_length = {FRAME}\n{more}\n")
    assert cli.main(["listen", str(board.port), "--output", "live.csv", *options]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "live.csv").exists()


def test_listen_refuses_an_adc_of_another_rate(board, capsys):
    board.clock_adc(65e6)
    assert cli.main(["listen", str(board.port)]) == 1
    assert re.search(r"runs at 6[45]\.?\d* MHz", capsys.readouterr().err)


def test_the_tones_come_marked_and_from_their_directions_over_a_bad_line(board):
    board.spoil_requests, board.spoil_replies = Noise(600, 3), Noise(900, 4)
    with Listening(board, "--average", "64") as listening:
        listening.more(24)
        said = listening.finish()
    rows = read("live.csv")
    assert totals(said) == [len(rows), len(rows), 0]
    assert "BUILT-IN TONES" in said and "requests repeated" in said
    assert {(row["built_in"], row["time_utc"]) for row in rows} == {("1", "")}
    # One sample a clock, and no record missing.
    assert (starts(rows) == np.arange(len(rows)) // len(tones.TONES) * 64 * FRAME).all()
    known = {tone.cycles: tone for tone in tones.TONES}
    for row in rows:
        tone = known[round(float(row["frequency_hz"]) / 80e6 * tones.PERIOD)]
        assert float(row["azimuth_deg"]) == pytest.approx(tone.azimuth_deg, abs=0.5)
        assert float(row["elevation_deg"]) == pytest.approx(tone.elevation_deg, abs=0.5)


def test_what_the_line_cannot_carry_is_dropped_in_whole_averages_and_counted(board):
    with Listening(board, "--every-bin", "--average", "256") as listening:
        listening.until(lambda rows: (np.diff(starts(rows)) > 256 * FRAME).any())
        said = listening.finish()
    rows = read("live.csv")
    averages, counts = np.unique(starts(rows) // (256 * FRAME), return_counts=True)
    (bins,) = set(counts)
    written, _, dropped = totals(said)
    assert written == len(rows) and dropped % bins == 0
    assert 0 < averages[-1] + 1 - len(averages) <= dropped // bins


def test_the_adc_on_its_own_clock_gives_the_rows_of_fixed_and_flags_lost_samples(board):
    board.clock_adc(80e6)
    with Listening(board, "--average", "32") as listening:
        clean = listening.more(6)
        board.clock_adc(100e6)
        listening.until(lambda rows: "gap" in rows[-1]["flags"])
        board.clock_adc(80e6)
        listening.until(lambda rows: "gap" not in rows[-1]["flags"])
        board.clock_adc(0)
        next(line for line in listening.process.stderr if "clock has stopped" in line)
        had = len(listening.rows())
        board.clock_adc(80e6)
        listening.until(lambda rows: has_recovered(rows[had:]))
        said = listening.finish()
    assert "gaps in the ADC's samples" in said and "built_in" not in clean[0]
    assert clean[0]["time_utc"]

    locator = Locator(CONFIG.replace(detection={"average": 32}))
    got = [list(row.values())[1:14] for row in clean if row["start_sample"] == "0"]
    for first in range(FRAME):
        counts = np.resize(np.roll(ADC, -first, 0), (32 * FRAME, 3))
        if got == [line.split(",")[1:14] for line in to_csv(locator.rows(counts)).splitlines()]:
            break
    else:
        pytest.fail("the rows are not those of the ADC's samples")


def has_recovered(rows):
    gaps = ["gap" in row["flags"] for row in rows]
    return any(gaps) and not gaps[-1]


def test_listen_outlives_the_cable_and_the_power_and_keeps_its_rows(board):
    with Listening(board, "--average", "64", "--wait", "inf") as listening:
        listening.more(4)
        board.unplug()
        time.sleep(0.5)
        board.plug()
        rows = listening.more(8)
        assert (np.diff(starts(rows)) <= 64 * FRAME).all()
        board.power_down()
        board.power_up()
        listening.more(8)
        board.unplug()
        listening.process.send_signal(signal.SIGINT)
        said = listening.finish(status=1)
    kept = read("live.csv")
    assert kept[: len(rows)] == rows and totals(said)[0] == len(kept)
    assert (np.diff(starts(kept)) >= 0).all()
    assert "restarts of the board" in said and "cable is unplugged" in said


def test_listen_for_a_time_into_netcdf_and_never_over_it(board, capsys):
    command = ["listen", str(board.port), "--average", "32", "--seconds", "1", "--output", "a.nc"]
    assert cli.main(command) == 0
    written = totals(capsys.readouterr().err)[0]
    assert cli.main(command) == 1 and "exists" in capsys.readouterr().err
    with h5netcdf.File("a.nc") as file:
        assert "BUILT-IN" in file.attrs["source"] and file["built_in"][:].sum() == written


def test_a_spacecraft_finds_the_tones_that_come_through_its_pattern(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tridoa.toml").write_text(f"[core]\nframe_length = {FRAME}\n")
    run = examples.FOLDERS["spacecraft"]
    build = ["--build", str(run), "--config", "tridoa.toml"]
    networks = trained.of_run(run)
    config = networks.configured(CONFIG)
    board = SimulatedBoard(Board.named("ulx3s"), config, networks.network, tmp_path, FAST_BAUD)
    board.power_up()
    try:
        assert f"{board.leds:08b}" == "11110100"
        with Listening(board, *build, "--average", "64") as listening:
            listening.more(16)
            said = listening.finish()
        rows, expected = locate(board, tones.period(config).astype(np.int16), *build)
    finally:
        board.power_down()
    assert rows == expected and len(rows) >= len(tones.TONES)
    heard = len(read("live.csv"))
    assert totals(said) == [heard, heard, 0]
    errors_deg = [float(error) for error in re.findall(r"([\d.]+) degrees RMS off", said)]
    assert len(errors_deg) == len(tones.TONES) and max(errors_deg) < 0.5
