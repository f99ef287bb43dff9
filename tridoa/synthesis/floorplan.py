"""Places for a core's multipliers on an LFE5U-85F, in the order in which data passes them.

When a core takes most of the multipliers, nextpnr scatters each block's over the chip, and the
wires between them can hardly be routed. With the multipliers fixed, the rest gathers round them.
"""

from __future__ import annotations

import re

from tridoa.synthesis import yosys

PART = "LFE5U-85F"
ROWS = (10, 34, 58)
# Each group of four begins at one of these columns. A multiplier is named by its offset from that.
GROUPS, OFFSETS = (*range(4, 59, 9), *range(69, 115, 9)), (0, 1, 4, 5)
CROWDED_SHARE = 2 / 3  # of the multipliers; below it, nextpnr does better by itself
FLOW = ("tuner", "window", "fft", "accumulator", "processor", "network")


def sites() -> list[str]:
    """Every multiplier, along a path that winds up the chip's left half and down its right."""
    row = [(first + offset, offset) for first in GROUPS for offset in OFFSETS]
    left, right = row[: len(row) // 2], row[len(row) // 2 :]
    runs = (left, left[::-1], left, right, right[::-1], right)
    return [
        f"X{x}/Y{y}/MULT18_{offset}"
        for y, run in zip((*ROWS, *ROWS[::-1]), runs, strict=True)
        for x, offset in run
    ]


def fix_multipliers(netlist: dict[str, yosys.Module], top: str) -> None:
    """Spread a crowded core's multipliers evenly along `sites`. Leave any other design alone."""
    multipliers = {
        (_place_in_flow(path, name), path, name): cell
        for path, module in yosys.instances(netlist, top)
        for name, cell in module["cells"].items()
        if cell["type"] == "MULT18X18D"
    }
    places = sites()
    if CROWDED_SHARE * len(places) < len(multipliers) <= len(places):
        for index, key in enumerate(sorted(multipliers)):
            multipliers[key]["attributes"]["BEL"] = places[index * len(places) // len(multipliers)]


def _place_in_flow(path: str, name: str) -> tuple[int, int]:
    """The block, and then the FFT's stages by their falling spans, or the network's lanes."""
    block = next((rank for rank, word in enumerate(FLOW) if word in path), len(FLOW))
    found = re.match(r"[a-z]+_(\d+)", name)
    number = int(found[1]) if found else 0
    return block, -number if "fft" in path else number
