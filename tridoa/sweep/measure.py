"""Building and measuring one point, at a fraction of the cost of a whole `tridoa run`."""

from __future__ import annotations

import numpy as np

from tridoa import pipeline
from tridoa.base import files, toolchain
from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.engines.locator import Locator
from tridoa.network import trained
from tridoa.pipeline.stages import STAGES
from tridoa.sim.harness import scenes
from tridoa.sky import scoring, synthetic
from tridoa.sky.bound import bound_deg
from tridoa.sweep.front import SNR_LEVELS_DB, Accuracy, Measured
from tridoa.synthesis import xilinx

TONES = 1000  # at each level
_BLOCK_TONES = 250


def key(config: Config) -> str:
    """A digest of the settings, source and tool versions that a point's figures depend on."""
    recipes = (stage.recipe(config) for stage in STAGES)
    return files.digest(*recipes, toolchain.version("yosys"))


def measure(config: Config, expected_key: str) -> Measured:
    """Run the train, hls and firmware stages, which the cache keeps, and measure the core."""
    from tridoa.sim.core import speed
    from tridoa.sim.harness import runner

    if key(config) != expected_key:
        raise TridoaError(
            "tridoa, a tool or a file that the configuration names is not the same on the worker "
            "as where the sweep started"
        )
    with files.scratch() as run:
        firmware = pipeline.firmware(config, run)
        locator = Locator(Config(core=config.core), engine="fixed", build=run)
        levels = [accuracy(locator, snr_db, config.cosim.seed) for snr_db in SNR_LEVELS_DB]
        clocks = speed.latency_clocks(config, trained.of_run(run))
        synthesis = xilinx.synthesise(firmware)
    return Measured(
        accuracy=levels,
        area=synthesis.total,
        synthesiser=synthesis.tool,
        latency_clocks=clocks,
        latency_us=clocks / config.hls.clock_mhz,
        simulator=runner.name(),
    )


def accuracy(locator: Locator, snr_db: int, seed: int, tones: int = TONES) -> Accuracy:
    """One tone a frame. Every point with the same frame length gets the very same samples."""
    rng, length = np.random.default_rng([seed, snr_db]), locator.config.core.frame_length
    rate_hz = locator.config.instrument.sample_rate_hz
    errors, bounds = [], []
    for start in range(0, tones, _BLOCK_TONES):
        waves = scenes.tones(rng, length, min(_BLOCK_TONES, tones - start))
        waves, noise = synthetic.random_level(rng, waves, snr_db)
        rows = locator.rows(synthetic.digitise(synthetic.render(rng, waves, length, noise=noise)))
        matched = scoring.match(rows, waves, length, sample_rate_hz=rate_hz)
        errors.append(matched.error_deg[matched.found])
        bounds.append(bound_deg(waves, noise, length)[matched.found])
    error, bound = np.concatenate(errors), np.concatenate(bounds)
    if not len(error):
        raise TridoaError(f"the core found none of {tones} tones at {snr_db} dB")
    return Accuracy(
        snr_db=snr_db,
        tones=tones,
        found=len(error),
        error_deg=scoring.rms(error),
        bound_deg=scoring.rms(bound),
    )
