"""docs/signal-chain.md keeps up with the front end."""

import re
from pathlib import Path

import pytest

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.firmware.spectrum import capacity

PAGE = (Path(__file__).parents[2] / "docs/signal-chain.md").read_text(encoding="utf-8")


def test_the_ram_of_long_frames():
    rows = re.findall(r"(?m)^\| ([\d,]+) \| (\d+) \|$", PAGE)
    assert len(rows) == 4
    for length, count in rows:
        assert capacity.least_bram36(int(length.replace(",", "")), 14) == int(count)


def test_a_frame_too_long_for_the_part_is_refused_with_the_way_round():
    def check(length, part):
        capacity.check(Config().replace(core={"frame_length": length}, hls={"part": part}))

    check(4096, "xc7a35tcpg236-1")
    check(2**17, "xcvu9p-flga2104-2-e")
    check(2**17, "a_part_of_unknown_size")
    with pytest.raises(TridoaError, match=r"886 BRAM36.* has 140.* to 16384 .*tuner.decimation"):
        check(2**17, "xc7z020clg400-1")
