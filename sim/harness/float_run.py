"""The float reference's rows for a capture, and what else they could be within the core's rounding.

The detection makes many comparisons for each source, so it has no one margin. It is run again
instead, on powers that are shaken by a little more than the core rounds them. A row that comes and
goes, or changes, in those trials lies near a decision.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tridoa.estimator.reference import Reference, network_method
from tridoa.estimator.reference.fields import Field
from tridoa.estimator.reference.spectra import find_quiet
from tridoa.estimator.reference.tuned import tune
from tridoa.estimator.reference.verdict import Verdict
from tridoa.firmware.bit_exact import Array, Marks
from tridoa.firmware.interface.settings import Settings
from tridoa.network.trained import Trained
from tridoa.results.rows import Rows
from tridoa.sim.harness.limits import ROUNDING_STEPS
from tridoa.sim.harness.player import Counts
from tridoa.sim.harness.rig import Rig
from tridoa.sky.geometry import Floats

SHAKE = 0.03  # of a power; the core compares logarithms, in steps of 1.1 %
CORE_ROUNDING = 2e-5  # of the trace, which the core takes off l3 for its own arithmetic


class Trials(NamedTuple):
    """The rows of one integration in every trial, with the margin of each further decision."""

    rows: Rows
    margins: dict[str, Floats]
    number: int  # of trials


class FloatRun:
    """Its rows count as `Rig.in_cycles` does."""

    def __init__(
        self, settings: Settings, trained: Trained, counts: Counts, marks: Marks = None
    ) -> None:
        self.config = config = settings.config
        self.reference = Reference(config, settings.average, settings.antennas, settings.background)
        self.trained, self.capture = trained, (counts, marks)
        rows = self.reference.rows(network_method(config, trained), counts, marks)
        self.rows = Rig(config).in_cycles(rows)

    def trials(self, row: np.void, count: int) -> Trials:
        """For the integration of this row. Each row's `start_sample` then numbers its trial."""
        reference = self.reference
        field, faults = self._shaken(row, count)
        bearing = network_method(self.config, self.trained, self._rounded_network)(field)
        rows = Rig(self.config).in_cycles(reference.judged(field, faults, bearing))
        rows["start_sample"] = field.sources.integration
        verdict = Verdict(reference.corrector, field, bearing)
        margins = {str(flag.name).lower(): each for flag, each in verdict.margins.items()}
        margins["two_sided"] = verdict.two_sided
        margins["sized"] = verdict.sized
        if reference.corrector.background:  # which the core weighs by a rough normal
            margins |= {name: margins[name] / 4 for name in ("linear", "mixed")}
        return Trials(rows, margins, count)

    def _rounded_network(self, features: Floats) -> Floats:
        """The float network's outputs, each moved by up to twice what quantising moves it."""
        network, exact = self.trained.network, self.trained.float_network.predict(features)
        codes = network.predict(network.input_format.codes(features.clip(-1, 0.999)))
        rounding = network.output_format.values(codes) - exact
        return exact + rounding * np.random.default_rng(0).uniform(-2, 2, (len(exact), 1))

    def _shaken(self, row: np.void, count: int) -> tuple[Field, Array]:
        """The integration's sources and their faults, in every trial."""
        config, reference, rng = self.config, self.reference, np.random.default_rng(0)
        length, average = config.core.frame_length, reference.average
        own = slice(row["start_sample"], row["start_sample"] + average * length)
        samples, marks = tune(config, *self.capture)
        marks = None if marks is None else marks[own]
        matrix, fault = next(reference.spectra.integrations(samples[own], marks))
        matrices, faults = matrix.repeat(count, 0), fault.repeat(count)
        rounding = (ROUNDING_STEPS * 2**config.tuned.instrument.adc_shift) ** 2 / length
        strength = np.linspace(0, 1, count)

        def rounded(powers: Floats, trial: Floats, sigmas: Floats) -> Floats:
            amplitudes = np.sqrt(powers) + np.sqrt(rounding * trial) * sigmas
            return np.asarray(amplitudes.clip(0) ** 2 + (average - 1) * rounding * trial)

        # A third of the trials favour the row's own bins over the rest, and a third the rest.
        near = np.abs(np.arange(length // 2) - row["frequency_hz"] * length) < 1.5
        favour = (np.arange(count) % 3 - 1)[:, None, None] * np.where(near, 0.5, -0.5)
        push = favour + rng.uniform(-1, 1, favour.shape)
        deciding = matrices.copy()
        deciding[:, :3] = rounded(matrices[:, :3], strength[:, None, None], push)
        deciding[1:, :3] *= 1 + SHAKE * push[1:]
        quiet = np.zeros_like(faults)
        find_quiet(deciding, quiet)
        faults ^= quiet ^ quiet[0]

        found = reference.peaks.find(matrices, deciding)
        trial, diagonal = strength[found.integration, None], np.arange(9) < 3
        spared = CORE_ROUNDING * trial * found.peak[:, :3].sum(1)[:, None]
        if self.trained.view:  # where the core's rough reciprocals can add as much
            spared *= rng.choice([-1, 1], spared.shape)
        found = found._replace(
            powers=rounded(found.powers, trial, rng.standard_normal(found.powers.shape)),
            peak=found.peak - spared * diagonal,
            floor=found.floor
            + rng.uniform(-1, 4, trial.shape) * average * rounding * trial * diagonal,
        )
        return reference.corrector.field(found), faults[found.integration]
