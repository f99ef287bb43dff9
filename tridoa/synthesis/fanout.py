"""Copies of the flip-flops that drive very many cells, such as the resets.

One flip-flop cannot reach both ends of the chip in a clock. Vendors' tools copy such a one by
themselves, but Yosys and nextpnr do not. A copy has the inputs of its original, and so its value.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from itertools import count
from typing import Any

from tridoa.synthesis import yosys

MOST_READERS = 128
FLIP_FLOP, LUT = "TRELLIS_FF", "LUT4"
Cell = dict[str, Any]


def replicate(module: yosys.Module) -> None:
    """In a flat ECP5 netlist, give each group of such a flip-flop's readers a copy of their own.

    An inverter between them is copied too.
    """
    cells: dict[str, Cell] = module["cells"]
    drivers: dict[int, str] = {}
    readers: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for name, cell in cells.items():
        for pin, (bit, *_) in cell["connections"].items():
            if cell["port_directions"][pin] == "output":
                drivers[bit] = name
            elif isinstance(bit, int):
                readers[bit].append((name, pin))
    named = (bit for net in module["netnames"].values() for bit in net["bits"])
    new_bits = count(max(bit for bit in (*named, *drivers) if isinstance(bit, int)) + 1)

    def chain(bit: int) -> list[str]:
        """The flip-flop behind a net, and then any LUT of that input alone."""
        if bit not in drivers:
            return []
        cell = cells[name := drivers[bit]]
        if cell["type"] == FLIP_FLOP:
            return [name]
        inputs = _nets(cell) - {bit}
        before = chain(*inputs) if cell["type"] == LUT and len(inputs) == 1 else []
        return before and [*before, name]

    def copied(names: list[str], number: int) -> int:
        """Returns the net that the last copy drives."""
        renamed: dict[int, int] = {}
        for name in names:
            cells[f"{name}_copy_{number}"] = cell = copy.deepcopy(cells[name])
            for pin, (bit,) in cell["connections"].items():
                if cell["port_directions"][pin] == "input":
                    cell["connections"][pin] = [renamed.get(bit, bit)]
            pin = "Q" if cell["type"] == FLIP_FLOP else "Z"
            renamed[cell["connections"][pin][0]] = output = next(new_bits)
            cell["connections"][pin] = [output]
        return output

    for bit, own in readers.items():
        if len(own) > MOST_READERS and (names := chain(bit)):
            own.sort()  # which puts each block's cells side by side
            groups = -(-len(own) // MOST_READERS)
            for number in range(1, groups):
                net = copied(names, number)
                for name, pin in own[
                    number * len(own) // groups : (number + 1) * len(own) // groups
                ]:
                    cells[name]["connections"][pin][0] = net


def _nets(cell: Cell) -> set[int]:
    return {bit for bits in cell["connections"].values() for bit in bits if isinstance(bit, int)}
