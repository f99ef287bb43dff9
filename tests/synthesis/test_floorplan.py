import re
from itertools import pairwise

import pytest

from tridoa.synthesis import floorplan


def netlist(lanes):
    """An FFT's 36 multipliers and a network's, in no useful order."""
    names = {
        "network": [f"weight_{lane}_MULT" for lane in sorted(range(lanes), key=str)],
        "fft": [f"twiddle_{span}.part_{n}" for span in (16, 256, 64) for n in range(12)],
    }
    modules = {
        block: {"cells": {name: {"type": "MULT18X18D", "attributes": {}} for name in own}}
        for block, own in names.items()
    }
    return modules | {"top": {"cells": {block: {"type": block} for block in names}}}


def places(modules):
    cells = modules["fft"]["cells"] | modules["network"]["cells"]
    return {name: cell["attributes"].get("BEL") for name, cell in cells.items()}


def test_neighbours_in_the_flow_are_neighbours_on_the_chip():
    modules = netlist(100)
    floorplan.fix_multipliers(modules, "top")
    found = places(modules)
    flow = [f"twiddle_{span}.part_0" for span in (256, 64, 16)]
    flow += [f"weight_{lane}_MULT" for lane in range(100)]
    steps = [floorplan.sites().index(found[name]) for name in flow]
    assert len(set(found.values())) == len(found) and steps == sorted(steps)
    xs = [int(re.match(r"X(\d+)", site)[1]) for site in floorplan.sites()]
    assert len(xs) == 156 and max(abs(a - b) for a, b in pairwise(xs)) <= 6


@pytest.mark.parametrize("lanes", [4, 200])
def test_a_roomy_design_and_one_that_cannot_fit_are_left_to_nextpnr(lanes):
    modules = netlist(lanes)
    floorplan.fix_multipliers(modules, "top")
    assert set(places(modules).values()) == {None}
