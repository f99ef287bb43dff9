"""The flow on the real pins and PLL, round a counter in place of the design: that takes minutes."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa import cli, pipeline
from tridoa.firmware.boards import BOARDS, ecp5, sources
from tridoa.firmware.boards.board import Board
from tridoa.firmware.boards.leds import LEDS
from tridoa.firmware.boards.protocol import BAUD
from tridoa.network import trained

STAND_IN = """
module tridoa_board(input clock, locked, adc_clock, rx, input [42:0] adc,
                    output tx, output [7:0] leds);
  reg [63:0] count = 0;
  reg parity = 0;
  always @(posedge clock) count <= count + (rx & locked);
  always @(posedge adc_clock) parity <= parity ^ (^adc);
  assign {tx, leds} = {parity, count[63:56]};
endmodule
"""
ULX3S = Board.named("ulx3s")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `tridoa bitstream` for a clock, with no training and the stand-in."""

    def stand_in(board, config, network):
        pll = sources.pll_for(board, config)
        texts = {
            "tridoa_board.v": STAND_IN,
            "tridoa_top.v": ecp5.top(board, pll, 14),
            sources.CONSTRAINTS: ecp5.constraints(board, 14, 80e6),
        }
        return sources.BoardFiles(texts, 0x1234, pll.output_hz, 80e6)

    def hls(config, output):
        shutil.copytree(trained.DEFAULT, output / "hls", dirs_exist_ok=True)

    def run(clock_mhz):
        Path("tridoa.toml").write_text(f"[hls]\nclock_mhz = {clock_mhz}\n")
        return cli.main(["bitstream", "--board", "ulx3s", "--output", "run"])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sources, "of", stand_in)
    monkeypatch.setattr(pipeline, "hls", hls)
    return run


def test_a_bitstream_is_there_only_while_timing_is_met(command, capsys):
    folder = Path("run/bitstream")
    assert command(80) == 0
    assert "81.25 MHz, and could reach" in capsys.readouterr().out
    assert b"LFE5U-85F-6CABGA381" in (folder / "tridoa.bit").read_bytes()[:100]
    assert "constraint of 81.3 MHz for net core_clock" in (folder / "route.log").read_text()
    assert command(80) == 0 and "bitstream: unchanged" in capsys.readouterr().err

    assert command(380) == 1
    said = capsys.readouterr().err
    assert "timing is missed" in said and "(see run/bitstream/route.log)" in said
    assert not (folder / "tridoa.bit").exists()
    clock = json.loads((folder / "bitstream.json").read_text())["clocks"]["core_clock"]
    assert clock["critical_path"] and clock["fmax_mhz"] < 380


def test_a_clock_beyond_the_pll_is_refused_before_any_work(command, capsys):
    assert command(500) == 1
    assert "cannot make a clock of 500 MHz" in capsys.readouterr().err
    assert not Path("run").exists()


@given(st.floats(24e6, 200e6))
def test_the_pll_stays_within_its_data_sheet(least_hz):
    pll = ecp5.Pll.slowest(25e6, least_hz)
    assert 25e6 / pll.reference >= 10e6 and 400e6 <= pll.vco_hz <= 800e6
    assert least_hz <= pll.output_hz < 1.13 * least_hz
    assert pll.output_hz / round(pll.output_hz / BAUD) == pytest.approx(BAUD, rel=0.005)


@pytest.mark.parametrize("name", BOARDS)
def test_no_ball_is_used_twice(name):
    balls = Board.named(name).balls(16, LEDS)
    assert len(set(balls.values())) == len(balls) > 50


def test_a_narrower_adc_keeps_its_top_bits_where_they_are():
    assert ULX3S.balls(12, LEDS)["adc_y[11]"] == ULX3S.balls(16, LEDS)["adc_y[15]"] == "U18"
