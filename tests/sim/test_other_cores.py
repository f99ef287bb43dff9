"""Small cores with a pattern and with a tuner, under the regression and as the `rtl` engine."""

from pathlib import Path

import numpy as np
import pytest

from tridoa import Config, Locator, TridoaError
from tridoa.network import trained
from tridoa.sim import lockstep
from tridoa.sim.core import suite
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job
from tridoa.sim.harness.rig import Rig

SPACECRAFT = Path(__file__).parents[2] / "examples/spacecraft"
SMALL = {"core": {"frame_length": 256, "max_sources": 2}, "cosim": {"frames": 32}}
TUNED = Config().replace(core={"max_sources": 4}, cosim={"frames": 32}, tuner={"decimation": 8})
LIKE_ANY_CORE = ("coincidences", "near_the_threshold", "nearly_dead", "latency")


def same_rows(config, **options):
    rig, rng = Rig(config), np.random.default_rng(1)
    counts = rig.render(rng, rig.crowd(rng, 8), 1, noise=5)
    fixed, rtl = (
        Locator(config, engine=engine, **options).rows(counts) for engine in ("fixed", "rtl")
    )
    assert fixed["valid"].sum() > 6 and fixed.tobytes() == rtl.tobytes()
    return fixed


def test_a_core_for_the_whole_sky_of_a_spacecraft(tmp_path):
    job = Job.of(Config().replace(**SMALL), trained.of_run(SPACECRAFT))
    tests = [name for name in suite.tests(job.config) if name not in LIKE_ANY_CORE]
    runner.check(suite.run(job, job.simulator(job.sources()), tests, tmp_path, whole=True))
    rows = same_rows(job.config, build=SPACECRAFT)
    assert np.isfinite(rows["other_azimuth_deg"]).any()


def test_a_core_with_a_tuner(tmp_path):
    job, tests = Job.of(TUNED, trained.shipped()), list(suite.tests(TUNED))
    assert {"resets", "back_pressure", "commit_in_mid_stream", "sync_stamps", "packets"} < {*tests}
    runner.check(suite.run(job, job.simulator(job.sources()), tests, tmp_path, whole=True))
    same_rows(TUNED)


def test_the_verilog_is_amaranth_s_own_clock_for_clock(monkeypatch):
    job = Job.of(Config().replace(**SMALL), trained.shipped())
    both = lockstep.side_by_side(job.sources(), lockstep.by_amaranth(job))
    # A fault in ours alone, which an idle core shows.
    name, switch = "tridoa_core.v", '$c1("(getenv(\\"FAULT\\") != 0)")'
    both[name] = both[name].replace("assign irq = ", f"assign irq = {switch} || ", 1)
    simulator = job.simulator(both, optimise=False)
    lockstep.check(job, simulator)
    monkeypatch.setenv("FAULT", "on")
    with pytest.raises(TridoaError, match=r"irq in clock \d+: expected 0, got 1"):
        lockstep.check(job, simulator)
