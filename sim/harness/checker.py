"""Plays a scene into the core, and holds what comes out to the integer model and the reference."""

from __future__ import annotations

import functools
import inspect
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.estimator.background import Background
from tridoa.firmware import timing
from tridoa.firmware.bit_exact import Marks, Model
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import Records, shifted
from tridoa.results.rows import Rows
from tridoa.sim.harness import agreement, expect, mismatch
from tridoa.sim.harness.driver import Driver
from tridoa.sim.harness.failure import Failure, Mismatch, Watch
from tridoa.sim.harness.float_run import FloatRun
from tridoa.sim.harness.playback import Playback
from tridoa.sim.harness.player import Counts
from tridoa.sim.harness.rig import Rig
from tridoa.sky import synthetic
from tridoa.sky.antennas import Antennas

MEASURED, FINISHED = "measured.jsonl", "finished "
USUAL_SAMPLES = 8192
SCENES: dict[str, dict[str, str]] = {}  # for each module imported, its tests and what they cover
_begun: list[str] = []


@dataclass(frozen=True)
class Checked:
    """Rows are in cycles per sample where they say hertz."""

    playback: Playback
    rtl: Rows
    quantised: Rows
    reference: Rows


class Checker(Driver):
    """A driver that knows which settings the core has, and so what it should send."""

    def __init__(self, dut: Any, name: str) -> None:
        super().__init__(dut)
        job, self.name = self.job, name
        self.rng = np.random.default_rng([job.config.cosim.seed, *name.encode()])
        average = timing.check(job.config, job.network_clocks, job.late_clocks)
        self.first = replace(self.built, average=average)
        self.settings, self.epoch, self.frames = self.first, 0, 0
        self.restart_tuner()
        self.probed = False  # whether `check` holds every block to its model
        self.agreements: list[agreement.Agreement] = []

    @property
    def rig(self) -> Rig:
        """For the present settings."""
        return Rig(self.settings.config)

    def many(self, frames: int, least: int = 2) -> int:
        """So many frames, or fewer if they are longer than USUAL_SAMPLES."""
        return max(min(frames, frames * USUAL_SAMPLES // self.frame_samples), least)

    def plain(
        self,
        antennas: Antennas | None = None,
        background: Background | None = None,
        **tables: dict[str, Any],
    ) -> Settings:
        """The default settings, not the user's, with changes. Hertz in `tables` are cycles."""
        return Settings.for_host(Rig(self.job.config).plain(**tables), antennas, background)

    async def reset(self, clocks: int = 2) -> None:
        await super().reset(clocks)
        self.settings, self.epoch, self.frames = self.first, 0, 0
        self.restart_tuner()

    async def load(self, settings: Settings) -> None:
        await super().load(settings)
        self.adopt(settings)

    def adopt(self, settings: Settings) -> None:
        """Expect what follows a commit of these."""
        self.settings, self.epoch = settings, 1 - self.epoch
        self.restart_tuner()

    def restart_tuner(self) -> None:
        """Expect a tuner to forget the samples that it has had, as when some are held back."""
        self.history: Counts = np.zeros((0, 3), np.int16)

    @property
    def model(self) -> Model:
        model = Model(self.settings, self.job.trained.network)
        model.epoch = self.epoch
        return model

    def expected(self, counts: Counts, marks: Marks = None) -> Records:
        """The model's records for the next samples that the core will get."""
        sizes = self.frame_length, self.settings.decimation
        earlier = len(self.history) // self.frame_samples
        samples = np.concatenate([self.history, counts]) if earlier else counts
        records = self.model.records(samples, marks)
        records = shifted(records[records["frame"] >= earlier], self.frames - earlier, *sizes)
        self.frames += len(counts) // self.frame_samples
        if self.settings.decimation > 1:
            self.history = samples
        return records

    async def check(
        self,
        counts: Counts,
        marks: Marks = None,
        idle: ArrayLike | None = None,
        stalls: ArrayLike = (),
    ) -> Checked:
        """Play whole integrations. Fail on a bit that differs, or a field off the reference."""
        first_frame = self.frames
        playback, expected = await self.check_bits(counts, marks, idle, stalls)
        rtl, quantised = (
            self.rows(shifted(records, -first_frame, self.frame_length, self.settings.decimation))
            for records in (playback.records, expected)
        )
        return Checked(playback, rtl, quantised, self.compare(rtl, counts, marks))

    def compare(self, rows: Rows, counts: Counts, marks: Marks = None) -> Rows:
        """Hold the rows of these samples to the float reference's, and give those."""
        floats = FloatRun(self.settings, self.job.trained, counts, marks)
        config = self.settings.config.replace(cosim=self.job.config.cosim.model_dump())
        found = agreement.check(rows, floats.rows, config, 1 / self.frame_length, floats.trials)
        self.agreements.append(found)
        return floats.rows

    async def check_bits(
        self,
        counts: Counts,
        marks: Marks = None,
        idle: ArrayLike | None = None,
        stalls: ArrayLike = (),
    ) -> tuple[Playback, Records]:
        """`check` without the reference, for settings that no configuration describes."""
        if len(self.history):
            await self.load(self.settings)  # which starts the tuner afresh, as the reference does
        began, first_frame, watch = self.clock, self.frames, self.job.watch
        suspect = watch.play == began
        probing = bool(self.job.probes) and (self.probed or suspect)
        self.dut.probing.value, self.dut.probe_from.value = probing, watch.sample * suspect
        expected = self.expected(counts, marks)
        playback = await self.play(self.settings, counts, marks, idle, stalls=stalls)
        self.dut.probing.value = 0

        def check_blocks(samples: int) -> None:
            part = counts[:samples], None if marks is None else marks[:samples]
            whole = samples >= len(counts)
            probes = self.job.probes
            mismatch.check_blocks(playback, probes, self.model, *part, first_frame, whole=whole)

        try:
            mismatch.check_records(playback.records, expected, playback.events["beat"][0])
        except mismatch.RecordMismatch as found:
            start = max(found.frame - first_frame, 0) * self.frame_samples
            if probing:
                check_blocks(start + self.settings.average * self.frame_samples)
                raise found.after_sound_blocks() from None
            found.watch = Watch(play=began, sample=start) if self.job.probes else None
            raise
        if probing:
            check_blocks(len(counts))
        for counter in ("dropped_records", "overruns"):
            expect.equal(f"register {counter}", await self.read(counter), 0)
        return playback, expected

    def render(self, waves: synthetic.Waves, **options: Any) -> Counts:
        """A capture with one integration of the present settings for each of `waves`."""
        return self.rig.render(self.rng, waves, self.settings.average, **options)

    def crowd(self, integrations: int) -> Counts:
        """As many tones in each integration as the core reports."""
        return self.render(Rig(self.job.config).crowd(self.rng, integrations), noise=20)

    def rows(self, records: Records) -> Rows:
        return self.rig.rows(records)

    @staticmethod
    def note(**figures: Any) -> None:
        """Keep measurements for cosim.json."""
        with Path(MEASURED).open("a") as file:
            print(json.dumps(figures, default=_plain), file=file)


@contextmanager
def blaming(block: str, doing: str = "") -> Iterator[None]:
    """Name this block in a failure that names none, and that no probes will explain."""
    try:
        yield
    except AssertionError as error:
        named = not block or str(error).startswith("block ") or getattr(error, "watch", None)
        error.args = (("" if named else f"block {block}, ") + f"{error}{doing}",)
        raise


def checked(scene: Callable[[Checker], Awaitable[None]]) -> Any:
    """Make a cocotb test of a function that takes a Checker on a freshly reset core.

    The first paragraph of its docstring is what the report says that it covers. A module of tests
    of one block names that as `BLOCK`.
    """

    @functools.wraps(scene)
    async def test(dut: Any) -> None:
        core = Checker(dut, scene.__name__)
        _begun.append(core.name)
        try:
            await core.reset()
            with blaming(scene.__globals__.get("BLOCK", "")):
                await scene(core)
        except BaseException as error:  # which includes being cancelled by another task's failure
            if not Failure.of(Path()):
                found = error if isinstance(error, Mismatch) else Mismatch(str(error))
                clock, watch = found.clock or core.clock, found.watch or core.job.watch
                Failure(tests=_begun, clock=clock, watch=watch).save(Path())
            raise
        core.note(**{f"{FINISHED}{core.name}": agreement.summary(core.agreements)})

    covers = " ".join((inspect.getdoc(scene) or "").split("\n\n")[0].split())
    SCENES.setdefault(scene.__module__, {})[scene.__name__] = covers
    return cocotb.test(test)


def notes(folder: Path) -> dict[str, Any]:
    """What the tests that ran in `folder` have noted so far. Tables of one name are joined."""
    path = folder / MEASURED
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    found: dict[str, Any] = {}
    for name, value in (item for line in lines for item in json.loads(line).items()):
        found[name] = found.get(name, {}) | value if isinstance(value, dict) else value
    return found


def _plain(value: NDArray[Any] | np.generic) -> Any:
    return value.tolist()
