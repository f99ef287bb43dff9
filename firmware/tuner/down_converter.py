"""The tuner's blocks in a row, and their model: the ADC's samples in, a narrow band's out."""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out, connect
from numpy.typing import NDArray

from tridoa.base.kernel import kernel
from tridoa.config import Config
from tridoa.config.tuner import OUTPUT_BITS, TUNING_BITS
from tridoa.estimator.decimation import CIC_ORDER, MEMORY, TAPS
from tridoa.firmware import links
from tridoa.firmware.hdl.checks import watch
from tridoa.firmware.hdl.pipeline import Pipeline
from tridoa.firmware.hdl.staging import Block, ram, read, stage, write
from tridoa.firmware.tuner.cic import Cic, growth_bits
from tridoa.firmware.tuner.fir import DROPPED_BITS, HIGHEST, Fir, tap_codes
from tridoa.firmware.tuner.mixer import PARTS, Mixer, model_product, model_wave

Array = NDArray[Any]
UNDER_WAY = 16  # more outputs than the filters can be working on


def _centre_step(factor: int) -> int:
    """The centre lies a quarter of the output's rate above bin 0."""
    return int(2**TUNING_BITS // (4 * factor))


def _lift_bits(config: Config) -> int:
    return OUTPUT_BITS - config.instrument.adc_bits - config.instrument.adc_shift


def model(config: Config, tuning: int, counts: Array, marks: Array | None) -> tuple[Array, Array]:
    """Samples and marks from a fresh start, for counts (n, 3) and a tuning word."""
    factor, (low, high) = config.tuner.decimation, config.instrument.rails
    tuned = np.zeros((len(counts) // factor, 3), np.int16)
    step, growth = tuning + _centre_step(factor), growth_bits(factor // 2)
    state = np.zeros((2, CIC_ORDER, PARTS), np.int64), np.zeros((PARTS, TAPS), np.int64)
    counts, lift = np.ascontiguousarray(counts), _lift_bits(config)
    _convert(counts, lift, step, factor // 2, growth, tap_codes(factor), *state, tuned)
    blocks = counts.reshape(len(tuned), -1)
    spoilt = ((blocks.min(1) <= low) | (blocks.max(1) >= high)).astype(np.uint8)
    if marks is not None:
        spoilt |= np.bitwise_or.reduce(marks.reshape(len(tuned), -1), 1)
    reach = np.lib.stride_tricks.sliding_window_view(np.pad(spoilt, (MEMORY - 1, 0)), MEMORY)
    return tuned, np.bitwise_or.reduce(reach, 1)


@kernel
def _convert(
    counts: Array,
    lift: int,
    step: int,
    rate: int,
    growth: int,
    taps: Array,
    cic: Array,
    history: Array,
    tuned: Array,
) -> None:
    totals, before = cic[0], cic[1]
    for slow in range(2 * len(tuned)):
        for n in range(slow * rate, (slow + 1) * rate):
            cosine, sine = model_wave(n * step)
            for axis in range(3):
                sample = np.int64(np.int16(counts[n, axis] << lift))
                totals[0, axis] += model_product(sample, cosine)
                totals[0, 3 + axis] += model_product(sample, sine)
            for order in range(1, CIC_ORDER):
                for part in range(PARTS):
                    totals[order, part] += totals[order - 1, part]
        for part in range(PARTS):
            value = totals[-1, part]
            for order in range(CIC_ORDER):
                value, before[order, part] = value - before[order, part], value
            history[part, slow % TAPS] = (value >> growth - 1) + 1 >> 1
        out = slow // 2
        for axis in range(3 if slow % 2 and out >= MEMORY else 0):
            total = 2 ** (DROPPED_BITS - 1)
            for age in range(TAPS):
                total += taps[age] * history[out % 2 * 3 + axis, (slow - age) % TAPS]
            value = (total >> DROPPED_BITS) * (-1 if out & 2 else 1)
            tuned[out, axis] = min(max(value, ~HIGHEST), HIGHEST)


class DownConverter(Block):
    """Cuts a band out of the ADC's samples, and gives it as 16-bit real samples at a lower rate.

    A sample that is `fresh` does not follow on from the last, or has a new `tuning`; a whole
    number of frames lies between two such. The outputs are 0 until the filters have forgotten all
    before it. An output has the marks of every input that reaches it.

    samples  in   3 x 16 + 2  a flow of the ADC's samples, with their marks
    fresh    in   1           with a sample that begins afresh
    tuning   in   32          the frequency of bin 0
    tuned    out  3 x 16 + 2  a flow of the band's samples, with their marks
    """

    def __init__(self, config: Config) -> None:
        self.config, self.factor = config, config.tuner.decimation
        super().__init__(
            {
                "samples": In(links.flow(links.SAMPLE)),
                "fresh": In(1),
                "tuning": In(TUNING_BITS),
                "tuned": Out(links.flow(links.SAMPLE)),
            }
        )

    def probes(self) -> dict[str, tuple[Any, Any]]:
        """Its output: the strobe and the word."""
        return {"tuner": (self.tuned.valid, self.tuned.payload)}

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.mixer = mixer = Mixer()
        m.submodules.cic = cic = Cic(self.factor // 2)
        m.submodules.fir = fir = Fir(self.factor)
        sample, (low, high) = self.samples.payload, self.config.instrument.rails
        started = Signal()
        with m.If(self.samples.valid):
            m.d.sync += started.eq(1)
        p = Pipeline(m, sample, self.fresh, strobes=[self.samples.valid])
        valid = p.strobe(self.samples.valid)
        fresh = p.stage(self.fresh | ~started)
        lanes = p.stage(
            Cat((lane << _lift_bits(self.config))[:OUTPUT_BITS] for lane in sample.lanes)
        )
        marks = p.stage(
            sample.marks | Cat((lane <= low) | (lane >= high) for lane in sample.lanes).any()
        )
        m.d.comb += [
            mixer.samples.valid.eq(valid),
            mixer.samples.payload.eq(lanes),
            mixer.fresh.eq(fresh),
            mixer.step.eq(stage(m, self.tuning + _centre_step(self.factor), name="step")),
        ]
        connect(m, mixer.baseband, cic.fast)
        connect(m, cic.slow, fir.baseband)

        notes = self._notes(m, valid, Cat(marks, fresh), fir.real.valid)
        *held, settling = (
            self._held(m, note, notes[-1], fir.real.valid, name)
            for note, name in zip(notes, ("clipped", "missing", "settling"), strict=True)
        )
        m.d.sync += [
            self.tuned.valid.eq(fir.real.valid),
            self.tuned.payload.lanes.eq(Mux(settling, 0, fir.real.payload)),
            self.tuned.payload.marks.eq(Cat(held)),
        ]
        return m

    def _notes(self, m: Module, valid: Any, bits: Any, leaving: Any) -> Any:
        """The `bits` of all the inputs of the next output to be `leaving`, ORed together."""
        count = Signal(range(self.factor * UNDER_WAY))
        place, entry = count[: self.factor.bit_length() - 1], count[self.factor.bit_length() - 1 :]
        so_far = Signal(len(bits))
        with m.If(valid):
            m.d.sync += [count.eq(count + 1), so_far.eq(Mux(place.all(), 0, so_far | bits))]
        queue = ram(m, "notes", len(bits), UNDER_WAY)
        write(m, queue, entry, so_far | bits, valid & place.all())
        sent = Signal(range(UNDER_WAY))
        with m.If(leaving):
            m.d.sync += sent.eq(sent + 1)
        watch(m, "count", count, step=valid)
        watch(m, "sent", sent, step=leaving)
        return read(m, queue, sent, "note")

    @staticmethod
    def _held(m: Module, note: Any, fresh: Any, leaving: Any, name: str) -> Any:
        """Whether `note` was set for any of the last MEMORY outputs since a fresh start."""
        left = Signal(range(MEMORY), name=f"{name}_left")
        lasting = left.any() & ~fresh
        with m.If(leaving):
            m.d.sync += left.eq(Mux(note, MEMORY - 1, Mux(lasting, left - 1, 0)))
        return note | lasting
