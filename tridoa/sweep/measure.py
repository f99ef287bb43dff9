"""Building and measuring one point, at a fraction of the cost of a whole `tridoa run`."""

from __future__ import annotations

import numpy as np

from tridoa import pipeline
from tridoa.base import files, toolchain
from tridoa.base.errors import TridoaError
from tridoa.base.parts import Area
from tridoa.config import Config
from tridoa.engines.locator import Locator
from tridoa.hls import estimate
from tridoa.hls.estimate import Figures
from tridoa.network import trained
from tridoa.pipeline.stages import STAGES
from tridoa.sim.harness import scenes
from tridoa.sky import scoring, synthetic
from tridoa.sky.bound import bound_deg
from tridoa.sky.model import model_of
from tridoa.sky.receiver import Receiver
from tridoa.sweep.front import SNR_LEVELS_DB, Measured, PointAccuracy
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
        networks = trained.of_run(run)
        locator = Locator(_scored(config, networks), engine="fixed", build=run)
        levels = [accuracy(locator, snr_db, config.cosim.seed) for snr_db in SNR_LEVELS_DB]
        clocks = speed.latency_clocks(networks.configured(config), networks)
        synthesis = xilinx.synthesise(firmware)
        project = estimate.of(networks.network, config.hls)
    rest = (area for name, area in synthesis.blocks.items() if "network" not in name.split("."))
    return Measured(
        accuracy=levels,
        area=synthesis.total,
        synthesiser=synthesis.tool,
        latency_clocks=clocks,
        latency_us=clocks / config.hls.clock_mhz,
        simulator=runner.name(),
        project=Figures(**project.model_dump(exclude={"layers"})),
        without_network=sum(rest, Area()),
    )


def _scored(config: Config, networks: trained.Trained) -> Config:
    """Ideal short antennas, or exactly the pattern that the network was trained on."""
    plain = Config(core=config.core)
    if (view := networks.view) is None:
        return plain
    instrument = config.instrument.model_dump(include={"sample_rate_hz", "offset_hz"})
    instrument |= {"band_hz": view.band_hz, "ground_known": True}
    return networks.configured(plain.replace(instrument=instrument))


def accuracy(locator: Locator, snr_db: int, seed: int, tones: int = TONES) -> PointAccuracy:
    """One tone a frame. Every point with the same frame length gets the very same samples."""
    rng, length = np.random.default_rng([seed, snr_db]), locator.config.core.frame_length
    receiver = Receiver.of(locator.config)
    instrument, patterned = receiver.instrument, model_of(receiver.instrument).has_pattern
    errors, bounds = [], []
    for start in range(0, tones, _BLOCK_TONES):
        count, response = min(_BLOCK_TONES, tones - start), None
        waves = receiver.draw(rng, count) if patterned else scenes.tones(rng, length, count)
        if patterned:
            cycles = waves.frequency_cycles
            response = synthetic.response_at(receiver.response, cycles, waves.toward)[:, 0]
        waves, noise = synthetic.random_level(rng, waves, snr_db, response)
        samples = synthetic.render(rng, waves, length, noise=noise, response=response)
        rows = locator.rows(synthetic.digitise(samples))
        rows["frequency_hz"] -= instrument.offset_hz
        matched = scoring.match(rows, waves, length, sample_rate_hz=instrument.sample_rate_hz)
        found = matched.valid if patterned else matched.found
        errors.append(matched.error_deg[found])
        bounds.append(bound_deg(waves, noise, length)[found])
    error, bound = np.concatenate(errors), np.concatenate(bounds)
    if not len(error):
        raise TridoaError(f"the core found none of {tones} tones at {snr_db} dB")
    return PointAccuracy(
        snr_db=snr_db,
        tones=tones,
        found=len(error),
        error_deg=scoring.rms(error),
        bound_deg=None if patterned else scoring.rms(bound),
    )
