"""A self-checking testbench in plain Verilog, with its stimulus and records, for any simulator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from enum import IntEnum
from math import ceil
from pathlib import Path

import jinja2
import numpy as np

from tridoa.firmware import timing, verilog
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.records import FIELDS, shifted
from tridoa.firmware.registers import OFFSETS
from tridoa.results.flags import Flag
from tridoa.sim.harness import scenes
from tridoa.sim.harness.job import Job
from tridoa.sim.harness.rig import Rig

BENCH, STEPS, EXPECTED = "tridoa_check.v", "stimulus.hex", "expected.hex"
GAP_SHARE = 0.05  # of the samples, which have an idle clock after them


class Stimulus(IntEnum):
    """The top byte of each 64-bit word of the stimulus."""

    SAMPLE = 1
    WRITE = 2
    READ = 3
    RECEIVE = 4
    IDLE = 5


def write(job: Job, sources: Mapping[str, str], folder: Path) -> None:
    """One average with the core as built, then new settings and two more, the last flagged."""
    config, network, length = job.config, job.trained.network, job.config.core.frame_length
    rng, rig = np.random.default_rng(config.cosim.seed), Rig(config)
    first = verilog.first_settings(config, network)
    second = replace(first, average=1, every_bin=False, floats=first.floats * np.float32(0.5))
    band = (first.low_bin / length, first.high_bin / length)
    steps = [_access(Stimulus.READ, OFFSETS["frame_length"], length)]
    sent, frames, patience = [], 0, 0
    for epoch, (settings, integrations) in enumerate(((first, 1), (second, 2))):
        if epoch:
            steps += [_access(Stimulus.WRITE, *each) for each in settings.register_writes(page=0)]
            steps.append(_access(Stimulus.READ, OFFSETS["refusal"], 0))
        waves = scenes.spaced(rng, integrations, min(rig.most_sources, 8), band, amplitude=600)
        counts = rig.render(rng, waves, settings.average, noise=20)
        marks = np.zeros(len(counts), np.uint8)
        marks[-1] = Flag.GAP * epoch
        model = Model(settings, network)
        model.epoch = epoch
        sent.append(shifted(model.records(counts, marks), frames, length, first.decimation))
        frames += len(counts) // config.frame_samples
        clocks = timing.clocks_per_integration(
            settings, config.core.max_sources, job.network_clocks, config
        )
        patience = max(patience, 4 * clocks + 4 * length + 10_000)
        lanes = np.column_stack([counts.view(np.uint16), marks])
        lanes[:, 3] |= (rng.random(len(lanes)) < GAP_SHARE).astype(np.uint16) << 2 | int(
            Stimulus.SAMPLE
        ) << 8
        for integration in np.split(lanes.astype("<u2").view("<u8").ravel(), integrations):
            steps += [
                *integration.tolist(),
                Stimulus.IDLE << 56 | max(ceil(1.2 * clocks) - len(integration), 0),
            ]
        steps.append(Stimulus.RECEIVE << 56 | sum(map(len, sent)) * len(FIELDS))
    for name, value in {"frames": frames, "dropped_records": 0, "overruns": 0}.items():
        steps.append(_access(Stimulus.READ, OFFSETS[name], value))
    beats = np.concatenate(sent).view("<u4")

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), keep_trailing_newline=True
    )
    values = {
        "steps": len(steps),
        "beats": len(beats),
        "fields": list(FIELDS),
        "patience": patience,
        "address_bits": first.address_map.address_bits,
        "Stimulus": Stimulus,
        "files": " ".join([BENCH, *(name for name in sources if name.endswith((".v", ".sv")))]),
    }
    texts = {name: templates.get_template(name).render(values) for name in (BENCH, "README.txt")}
    texts[STEPS] = "".join(f"{step:016x}\n" for step in steps)
    texts[EXPECTED] = "".join(f"{beat:08x}\n" for beat in beats.tolist())
    for name, text in {**sources, **texts}.items():
        (folder / name).write_text(text)


def _access(step: Stimulus, address: int, word: int) -> int:
    return step << 56 | address << 32 | word
