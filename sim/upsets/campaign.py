"""Runs the flips, and judges what the core sent after each against the sky that it was shown."""

from __future__ import annotations

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base import files
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.firmware import records, timing, verilog
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.records import FIELDS, RECORD, STATUS, Records
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job
from tridoa.sim.harness.rig import Rig
from tridoa.sim.upsets import sites, trials
from tridoa.sim.upsets.sites import Flip
from tridoa.sky.directions import directions

SKIES = 3  # integrations with different sources, which then repeat
WATCHED_INTEGRATIONS = 3  # after the one that a flip falls in, so that a lasting error shows
AMPLITUDES, NOISE = (10, 1000), 20  # in counts: from 9 dB under the noise to 31 dB over it
REACH_SIGMAS, REACH_BINS = 4, 1.5


class Outcome(NamedTuple):
    """What became of one flip."""

    flip: Flip
    changed: bool  # the output is not what it would have been
    detected: bool  # by a fault, or by a record's checksum
    clocks: int | None  # until the fault
    wrong: int  # integrations with a valid wrong record


@dataclass
class Campaign:
    """A core, with the most sources that it reports in every integration."""

    job: Job
    seed: int
    optimise: bool = True  # the simulator, which then takes longer to compile

    def __post_init__(self) -> None:
        config, network = self.job.config, self.job.trained.network
        self.rng, rig = np.random.default_rng(self.seed), Rig(config)
        self.first = verilog.first_settings(config, network)
        self.sources = verilog.sources(config, network, self.first)
        self.sites = sites.of(self.sources)
        self.period = self.first.average * config.frame_samples
        reading = timing.clocks_per_integration(
            self.first, config.core.max_sources, self.job.network_clocks, config
        )
        draining = timing.drain_clocks(self.job.network_clocks, config)
        self.latency = config.core.frame_length + reading + draining
        self.watch = WATCHED_INTEGRATIONS * self.period + self.latency
        self.waves = rig.crowd(self.rng, SKIES)
        low, high = AMPLITUDES
        self.waves.amplitude[:] = low * (high / low) ** self.rng.random(self.waves.amplitude.shape)
        self.counts = rig.render(self.rng, self.waves, self.first.average, noise=NOISE)

    @cached_property
    def simulator(self) -> runner.Simulator:
        """The bench, round a core whose every bit of state cocotb can reach."""
        glue = Path(__file__).with_name("upset_bench.sv")
        texts = {glue.name: glue.read_text(), "sites.vlt": sites.made_public(self.sites)}
        integrations = 4 * (self.watch + self.latency) // self.period
        beats = integrations * self.job.config.core.max_sources * len(FIELDS)
        sizes = [f"-DSAMPLES={len(self.counts)}", f"-DBEATS={beats}"]
        return runner.build(glue.stem, self.sources | texts, flags=sizes, optimise=self.optimise)

    def write_samples(self, folder: Path) -> None:
        words = self.counts[:, ::-1].astype(">i2").tobytes()
        (folder / "samples.hex").write_text(words.hex("\n", 6) + "\n")

    def draw(self, count: int) -> list[Flip]:
        """So many flips in memories, and as many in flip-flops, once every block is at work."""
        clocks = range(self.period + self.latency, 2 * self.period + self.latency)
        kinds = ([s for s in self.sites if bool(s.depth) == deep] for deep in (True, False))
        return [flip for kind in kinds for flip in sites.draw(self.rng, kind, count, clocks)]

    def run(self, flips: Sequence[Flip], jobs: int = 1) -> list[Outcome]:
        """Each flip is made in a core that has had no other."""
        flips = sorted(flips, key=lambda flip: flip.clock)
        end = flips[-1].clock + self.watch + self.latency
        simulator = self.simulator

        def share(own: Sequence[Flip]) -> list[Outcome]:
            listed = [[n, f.clock, f.site.path, f.word, f.bit] for n, f in enumerate(own)]
            plan = {"flips": listed, "watch_clocks": self.watch, "end_clock": end}
            with files.scratch() as folder:
                (folder / trials.PLAN).write_text(json.dumps(plan))
                self.write_samples(folder)
                runner.check(simulator.run(trials.__name__, folder, timeout_s=24 * 3600))
                usual = self._undisturbed(*_read(folder, trials.UNDISTURBED))
                return [self.judge(f, usual, *_read(folder, str(n))) for n, f in enumerate(own)]

        with task(f"{len(flips)} upsets"), ThreadPoolExecutor(jobs) as pool:
            shares = pool.map(share, filter(None, (flips[n::jobs] for n in range(jobs))))
            return sorted((each for own in shares for each in own), key=lambda o: o.flip.clock)

    def _undisturbed(self, alarm: int, sent: bytes) -> Records:
        usual = records.parse(sent)
        due = Model(self.first, self.job.trained.network).records(self.counts)
        if alarm or usual[: len(due)].tobytes() != due.tobytes():
            raise TridoaError("with no upset, the core shows a fault or differs from its model")
        return usual

    def judge(self, flip: Flip, usual: Records, alarm: int, sent: bytes) -> Outcome:
        """What the core `sent` after a flip, beside its `usual` records. No `alarm` is 0."""
        got, skipped = np.empty(0, RECORD), len(sent)
        with suppress(TridoaError):
            got, skipped = records.find(sent)
        due = (flip.clock + self.watch - self.latency) // self.period * self.period
        least = np.count_nonzero(records.sample_time(usual) < due)
        same = len(got) >= least and got.tobytes() == usual[: len(got)].tobytes()
        known = {each.tobytes() for each in usual}
        new = got[[each.tobytes() not in known for each in got]] if len(got) else got
        claims = new[STATUS["valid"].of(new["status"]) == 1]
        wrong = len(set(claims["frame"][~self._right(claims)]))
        detected = bool(alarm) or skipped > 0
        return Outcome(
            flip, detected or not same, detected, alarm - flip.clock if alarm else None, wrong
        )

    def _right(self, claims: Records) -> NDArray[np.bool_]:
        """Whether a source was there at each record's time, frequency and direction."""
        config = self.job.config
        rows = records.decode(claims, sample_rate_hz=1, frame_length=config.core.frame_length)
        time = rows["start_sample"]
        timely = (time == claims["frame"].astype(int) * config.frame_samples) & (
            time % self.period == 0
        )
        waves = self.waves[time // self.period % SKIES]
        bins = waves.frequency_cycles * config.core.frame_length
        near = np.abs(bins - claims["frequency_bins"][:, np.newaxis]) < REACH_BINS
        reach = (
            REACH_SIGMAS * np.hypot(rows["sigma_deg"], rows["systematic_deg"]) + rows["size_deg"]
        )
        cosines = np.fmax.reduce(np.einsum("rsi,rdi->drs", waves.toward, directions(rows)))
        aimed = cosines >= np.cos(np.radians(np.minimum(reach, 180)))[:, np.newaxis]
        return np.asarray(timely & (near & aimed).any(1))


def _read(folder: Path, name: str) -> tuple[int, bytes]:
    """A trial's alarm and beats, less any record that was still leaving as it ended."""
    alarm, beats = json.loads((folder / f"{name}.json").read_bytes())
    return alarm, np.array(beats[: len(beats) - len(beats) % len(FIELDS)], "<u4").tobytes()
