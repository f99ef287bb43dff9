"""The parts of the regression that judge, each shown something wrong."""

import ast
from pathlib import Path

import numpy as np
import pytest

import tridoa
from tridoa import sim
from tridoa.firmware.hdl.probes import Trace
from tridoa.firmware.registers import REGISTERS
from tridoa.network.trained import shipped
from tridoa.sim import faults, own_rtl
from tridoa.sim.faults import formulas, mutants, slips
from tridoa.sim.harness import backdoor, expect, mismatch
from tridoa.sim.harness.job import Job


def test_words_may_come_in_any_order_and_groups_overlap():
    rows = np.array([[5, 0], [-2, 1], [7, 0], [1, 1]])
    trace = Trace(("value", "word"), (4, 1), rows, np.array([0, 0, 3, 3]), 2, ("first", "second"))
    mismatch.check_words("b", trace, *mismatch.in_order(trace, [0x1E, 0x11, 0x05, 0x07], range(4)))
    with pytest.raises(
        AssertionError, match="frame 3, item 0, field second: expected 0x1, got 0x2"
    ):
        mismatch.check_words("b", trace, *mismatch.in_order(trace, [0x1E, 5, 0x12, 7], range(4)))


@pytest.mark.parametrize(
    ("actual", "expected"), [([], 1), ([1, 2], 1), ([1], [1, 1]), ([1, 1], [1]), (np.nan, 0)]
)
def test_nothing_and_nonsense_are_equal_to_nothing(actual, expected):
    with pytest.raises(AssertionError, match=r"it: expected .*, got "):
        expect.equal("it", np.array(actual), expected)


def test_no_assertion_in_a_bench_is_bare():
    """cocotb shows only an assertion's message."""
    for path in Path(sim.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            assert not isinstance(node, ast.Assert) or node.msg, f"{path.name}:{node.lineno}"


def test_a_patched_core_gets_the_built_network_unless_it_brings_its_own(tmp_path):
    built = {"c.v": "module tridoa_core;", "n.v": "// It adds.\nmodule tridoa_network ("}
    with pytest.raises(tridoa.TridoaError, match="defines the module tridoa_core"):
        own_rtl.sources(tmp_path, built)
    (tmp_path / "mine.v").write_text("module tridoa_core;\n tridoa_network n ();\nendmodule\n")
    assert list(own_rtl.sources(tmp_path / "mine.v", built)) == ["mine.v", "built_n.v"]
    (tmp_path / "net.sv").write_text("(* keep *) module tridoa_network;\nendmodule\n")
    assert list(own_rtl.sources(tmp_path, built)) == ["mine.v", "net.sv"]
    (tmp_path / "old.v").write_text("module tridoa_core;\nendmodule\n")
    with pytest.raises(tridoa.TridoaError, match="more than once"):
        own_rtl.sources(tmp_path, built)


@pytest.fixture(scope="module")
def small():
    return Job.of(faults.SMALL, shipped())


def test_every_wide_counter_of_the_design_is_taken_through_its_carries(small):
    """A new one needs a preload in sim/core/state.py. Any record or load fills a checksum."""
    found = {(f.block, f.name) for f in backdoor.flip_flops(small.sources()) if f.counts}
    assert found == {
        *(("control", register.name) for register in REGISTERS if register.kind == "counter"),
        *(("timestamper", name) for name in ("frames", "since_sync", "time_high")),
        *(("packetiser", name) for name in ("count", "age", "total")),
        ("spectrum.sequencer", "frames"),
        *((block, "total") for block in ("loader", "processor.self_test")),
    }


def test_the_bugs_that_people_write_are_of_every_kind(small):
    found, mutated = slips.inserted(small.sources(), 45, seed=1)
    assert {fault.kind for fault in found} == {"counters", "resets", "event pairs"}
    unreset = {each.fault for each in backdoor.flip_flops(mutated)} - {0}
    assert unreset == {fault.number for fault in found if fault.kind == "resets"}


def test_faults_in_the_program_are_caught(small):
    outcomes = formulas.campaign(small, 40, seed=1)
    assert len(outcomes) == 40 and sum(bool(each.caught) for each in outcomes) >= 38


def test_faults_follow_their_seed_and_each_has_its_switch(design):
    sources = {"tridoa_core.v": (design / "tridoa_core.v").read_text()}
    first, again, other = (mutants.inserted(sources, 6, seed) for seed in (1, 1, 2))
    assert first[0] == again[0] != other[0] and len(first[0]) == 6
    assert all(f"fault == 16'h000{n}" in first[1]["tridoa_core.v"] for n in range(1, 7))
