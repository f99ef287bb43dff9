"""Whether a fault changes behaviour: random traffic at every port, against the core without it.

It has no model, no probe and no scene of the regression's, and it does not care for the rules:
it overloads the core, writes nonsense, and resets at any moment. It compares what is sent and
read, and not the clock at which that happens.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cocotb
import numpy as np

from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.registers import OFFSETS
from tridoa.sim.harness.driver import Driver
from tridoa.sim.harness.player import Counts

ROUNDS, SEED = 48, 7
SOUND = Path("sound.json")  # what the core without a fault gave


@cocotb.test
async def soak(dut: Any) -> None:
    core = Driver(dut)
    if not core.fault:
        SOUND.write_text(json.dumps([seen async for seen in _transcript(core)]))
        return
    sound = iter(json.loads(SOUND.read_text()))
    async for what, words in _transcript(core):
        _, expected = next(sound)
        pairs = enumerate(zip([*expected, -1], [*words, -1], strict=False))
        for index, (due, got) in pairs:
            assert due == got, f"{what}, word {index}: expected {due:#x}, got {got:#x}"


async def _transcript(core: Driver) -> AsyncIterator[tuple[str, list[int]]]:
    rng, length = np.random.default_rng(SEED), core.frame_length
    await core.pulse_reset()
    for turn in range(ROUNDS):
        settings = any_settings(rng, core.built)
        page = 1 - await core.read("active_page")
        writes = settings.table_writes(page) * int(rng.random() < 0.6)
        writes += settings.register_writes(page)
        yield f"round {turn}, refusal", [await core.refusal(writes)]
        yield f"round {turn}, bus", await _meddle(core, rng, settings)

        integrations = int(rng.integers(3, 12))
        counts = np.concatenate(
            [any_samples(rng, length * settings.average) for _ in range(integrations)]
        )
        marks = (rng.integers(4, size=len(counts)) * (rng.random(len(counts)) < 2e-4)).astype("u1")
        pace = core.pace(settings) * rng.choice([1, 1, 1, 1.2, 0.5])
        idle = max(pace - 1, 0) * rng.choice([np.ones(len(counts)), 2 * rng.random(len(counts))])
        stalls = rng.geometric(1 / rng.choice([2, 30, 3000, 20000]), 40) * (rng.random() < 0.5)
        syncs = rng.integers(len(counts), size=rng.integers(5))
        core.start(counts, marks, idle, syncs, stalls[stalls > 0])
        if rng.random() < 0.4:
            await core.skip(int(rng.integers(1, len(counts) * pace + 2)))
            yield f"round {turn}, bus in mid-stream", await _meddle(core, rng, settings)
        interrupted = rng.random() < 0.2
        if not interrupted:
            await core.fed(hurry=True)
        await core.skip(int(rng.integers(1, 8000)) if interrupted else core.drain_clocks(settings))
        if interrupted:
            await core.pulse_reset(1)
        yield f"round {turn}, beats", (await core.stop()).events["beat"][1]
        values = [await core.read(name) for name in OFFSETS]
        yield f"round {turn}, registers and irq", [*values, int(core.dut.irq.value)]
        if interrupted or await core.read("commit") or await core.read("align"):
            await core.pulse_reset()


def any_settings(rng: np.random.Generator, built: Settings) -> Settings:
    bins, every_bin = len(built.masked), rng.random() < 0.25
    low = int(rng.integers(2, bins - 12 if every_bin else bins // 4))
    high = low + int(rng.integers(10)) if every_bin else int(rng.integers(bins // 2, bins))
    table = built.calibration * rng.normal(1, rng.choice([0, 0.1]), built.calibration.shape)
    table += rng.normal(0, rng.choice([0, 1e-4, 0.05]), table.shape)
    return replace(
        built,
        average=int(rng.choice([1, 1, 1, 2, 3, 7, 20])),
        every_bin=bool(every_bin),
        threshold=float(2 ** rng.uniform(-2, 2)),
        low_bin=low,
        high_bin=high,
        floats=np.float32([*rng.normal(size=3), rng.uniform(0.1, 15)]),  # type: ignore[arg-type]
        masked=rng.random(bins) < 0.05,
        band=rng.integers(len(table), size=bins),
        calibration=table.astype(np.float32),
    )


async def _meddle(core: Driver, rng: np.random.Generator, settings: Settings) -> list[int]:
    """Writes and reads of any width, at registers, in tables and nowhere, with a slow master."""
    seen, bus = [], core.bus
    places = [*OFFSETS.values()] * 3 + [*rng.integers(2**settings.address_map.address_bits, size=9)]
    channels = [getattr(bus.write_if, f"{name}_channel") for name in ("aw", "w", "b")]
    for channel in (*channels, bus.read_if.ar_channel, bus.read_if.r_channel):
        channel.set_pause_generator(iter([*(rng.random(60) < 0.3), False]))
    for address in map(int, rng.choice(places, 5) & ~3):
        word = int(rng.integers(2 ** rng.choice([1, 2, 6, 12, 32]))).to_bytes(4, "little")
        first, stop = sorted(rng.choice(5, 2, replace=False)) if rng.random() < 0.15 else (0, 4)
        seen.append(int((await bus.write(address + int(first), word[first:stop])).resp))
        for read in (address, OFFSETS["refusal"]):
            answer = await bus.read(read, 4)
            seen += [int(answer.resp), int.from_bytes(answer.data, "little")]
        seen.append(int(core.dut.irq.value))
    return seen


def any_samples(rng: np.random.Generator, count: int) -> Counts:
    """Tones with any three complex amplitudes, some of them fading, in noise."""
    tones, level = rng.integers(12), 10 ** rng.uniform(0.5, 4)
    amplitude = rng.normal(size=(tones, 3, 2)).view(complex)[..., 0]
    amplitude *= level * 10 ** (rng.uniform(-1, 0, (tones, 1)) * rng.uniform(0, 4))
    cycles = rng.uniform(0, 0.5, tones)
    cycles[1::3] = cycles[:-1:3] + rng.normal(0, 0.004, len(cycles[1::3]))
    waves = np.exp(2j * np.pi * np.arange(count)[:, None] * cycles) @ amplitude
    noise = level * 10 ** rng.uniform(-4, 0) * rng.normal(size=(count, 3))
    volts = (waves.real + noise) * 10.0 ** -(rng.integers(1, 5, 3) * (rng.random(3) < 0.04))
    return np.asarray(np.clip(np.rint(volts), -8192, 8191), np.int16)
