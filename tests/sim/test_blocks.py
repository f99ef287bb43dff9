import pytest

from tridoa.network.trained import shipped
from tridoa.sim import blocks, faults
from tridoa.sim.harness.job import Job


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    cases = blocks.check(Job.of(faults.SMALL, shipped()), tmp_path_factory.mktemp("blocks"))
    return {case.name: case.failure for case in cases}


@pytest.mark.parametrize("test", blocks.TESTS)
def test_each_block_passes_its_own_cocotb_test(failures, test):
    assert failures[test] is None
