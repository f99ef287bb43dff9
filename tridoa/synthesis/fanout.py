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
LUT_INPUTS = "ABCD"
Cell = dict[str, Any]


def replicate(module: yosys.Module) -> None:
    """In a flat ECP5 netlist, give each group of such a flip-flop's readers a copy of their own.

    An inverter between them moves in front of the copies.
    """
    cells: dict[str, Cell] = module["cells"]
    nets = [bit for net in module["netnames"].values() for bit in net["bits"]]
    nets += [
        bit for cell in cells.values() for bits in cell["connections"].values() for bit in bits
    ]
    new_nets = count(max(bit for bit in nets if isinstance(bit, int)) + 1)

    flip_flops, crowded = _flip_flops(cells), _crowded_nets(cells)
    for name, cell in list(cells.items()):
        pin = _inverted_pin(cell)
        if not pin or cell["connections"]["Z"][0] not in crowded:
            continue
        if source := flip_flops.get(cell["connections"][pin][0]):
            cells[f"{name}_register"] = _swap(cells[source], cell, pin, next(new_nets))

    flip_flops = _flip_flops(cells)
    for bit, own in _crowded_nets(cells).items():
        groups = -(-len(own) // MOST_READERS) if bit in flip_flops else 1
        for number in range(1, groups):
            name = flip_flops[bit]
            cells[f"{name}_copy_{number}"] = cell = copy.deepcopy(cells[name])
            cell["connections"]["Q"] = [net := next(new_nets)]
            for reader, pin in own[number * len(own) // groups : (number + 1) * len(own) // groups]:
                cells[reader]["connections"][pin][0] = net


def _flip_flops(cells: dict[str, Cell]) -> dict[int, str]:
    """Their names, by the nets that they drive."""
    return {c["connections"]["Q"][0]: name for name, c in cells.items() if c["type"] == FLIP_FLOP}


def _crowded_nets(cells: dict[str, Cell]) -> dict[int, list[tuple[str, str]]]:
    """Each one's readers and their pins, by name, which puts a block's cells side by side."""
    readers: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for name, cell in cells.items():
        for pin, (bit, *_) in cell["connections"].items():
            if cell["port_directions"][pin] == "input":
                readers[bit].append((name, pin))
    return {bit: sorted(own) for bit, own in readers.items() if len(own) > MOST_READERS}


def _inverted_pin(cell: Cell) -> str | None:
    """The input of a cell that is only an inverter."""
    if cell["type"] != LUT:
        return None
    pins = [pin for pin in LUT_INPUTS if cell["connections"][pin] != ["0"]]
    table = int(cell["parameters"]["INIT"], 2)
    if len(pins) == 1 and table & 1 and not table >> 2 ** LUT_INPUTS.index(pins[0]) & 1:
        return pins[0]
    return None


def _swap(flip_flop: Cell, inverter: Cell, pin: str, between: int) -> Cell:
    """Put the inverter first. Returns the flip-flop that then gives what the inverter gave."""
    inverse = copy.deepcopy(flip_flop)
    pins, parameters = inverse["connections"], inverse["parameters"]
    pins["DI"], pins["Q"] = [between], inverter["connections"]["Z"]
    inverter["connections"] |= {pin: list(flip_flop["connections"]["DI"]), "Z": [between]}
    parameters["REGSET"] = "SET" if parameters["REGSET"].strip() == "RESET" else "RESET"
    return inverse
