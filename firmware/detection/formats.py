"""What passes between the detection's own blocks, and what several of them do with it."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tridoa.config import Config
from tridoa.estimator.job import MOST_FLOOR_CELLS
from tridoa.estimator.threshold import CELL_BINS, END_OCTAVES, REACH_CELLS
from tridoa.firmware import links
from tridoa.firmware.detection.level_model import FRACTION_BITS
from tridoa.firmware.formats import EXPONENT_BITS, log2, power_bits
from tridoa.firmware.hdl.staging import delay_strobe, stage

PLACE_BITS = log2(CELL_BINS)  # of a bin within its cell
CELL_OFFSET = range(-REACH_CELLS, REACH_CELLS + 1)
BEST_CLOCKS = 2  # see `best`
HASTY_FRAME = 4096  # its cells are scanned in half the clocks that the shortest job takes

# The cells of a source's floor: the `offset` in each `slot` below `count`, and their greatest
# exponent. They hold until the next source.
FLOOR_LINK = wiring.Signature(
    {
        "count": Out(range(MOST_FLOOR_CELLS + 1)),
        "exponent": Out(EXPONENT_BITS),
        "slot": In(range(MOST_FLOOR_CELLS)),
        "offset": Out(CELL_OFFSET),
    }
)
# Whether the source in hand may be a `product`, once that is `known`.
VERDICT_LINK = wiring.Signature({"known": Out(1), "product": Out(1)})


class Formats:
    """The words and links whose widths follow the configuration."""

    def __init__(self, config: Config) -> None:
        length = config.core.frame_length
        self.config, self.bins, self.cells = config, length // 2, length // 2 // CELL_BINS
        # Whether a scan ends well before a job does, so that a job need not wait for its tag.
        self.hasty = length <= HASTY_FRAME
        self.bin_bits, self.cell_bits = log2(self.bins), log2(self.cells)
        octaves = power_bits(length, config.instrument.adc_bits) + END_OCTAVES
        self.level_bits = level = (octaves - 1).bit_length() + FRACTION_BITS
        self.settings = links.settings_layout(config)
        self.line = data.StructLayout({"bin": self.bin_bits, "level": level})
        self.cell = data.StructLayout(
            {"peak": self.line, "quiet": level, "exponent": EXPONENT_BITS}
        )
        self.limits = data.StructLayout(dict.fromkeys(("ratio", "floor", "dither", "spur"), level))
        self.sources = stream.Signature(
            data.StructLayout({"bin": self.bin_bits, "last": 1, "crowded": 1})
        )
        self.bin_table = links.table_link(
            self.bins, links.bin_layout(config.core.calibration_bands)
        )
        # Every reader sees each `cell` that is `answered`, whoever's `request` was `granted`.
        self.cell_link = wiring.Signature(
            {
                "address": Out(self.cell_bits),
                "request": Out(1),
                "granted": In(1),
                "cell": In(self.cell),
                "answered": In(1),
            }
        )


def outranks(line: Any, other: Any) -> Any:
    """Whether a line is stronger than another, or as strong and in a lower bin.

    It is the sign of one subtraction, to which Yosys adds no test for equality.
    """
    return (Cat(line.bin, other.level) - Cat(other.bin, line.level))[-1]


def best(m: Module, name: str, line: Any, valid: Any, restart: Any) -> Any:
    """The highest-ranking valid line since `restart`, BEST_CLOCKS later. One may come each clock.

    Comparing and replacing take a clock each, so a line is also compared with the one before it,
    in case that has just won.
    """
    kept, won = Signal(line.shape(), name=name), Signal(name=f"{name}_replaced")
    late = stage(m, line, line.shape(), f"{name}_candidate")
    beats_kept = stage(m, outranks(line, kept), name=f"beats_{name}")
    beats_late = stage(m, outranks(line, late), name="beats_previous")
    wins = delay_strobe(m, valid, name=f"{name}_offered") & Mux(won, beats_late, beats_kept)
    m.d.sync += won.eq(wins)
    with m.If(restart):
        m.d.sync += [kept.level.eq(0), kept.bin.eq(-1)]
    with m.Elif(wins):
        m.d.sync += kept.eq(late)
    return kept


def mirrored(index: Any, bits: int) -> Any:
    """An index that has one bit to spare, mirrored at both ends as a real signal's spectrum is."""
    return index[:bits] ^ index[bits].replicate(bits)
