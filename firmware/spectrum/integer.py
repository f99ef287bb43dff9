"""The whole front end, bit for bit: each block's model, in the order of the hardware."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tridoa.base.kernel import kernel, scratch
from tridoa.config import Config
from tridoa.firmware.formats import (
    CHANNELS,
    ENTRIES,
    EXPONENT_BITS,
    MANTISSA_BITS,
    Ints,
    log2,
    spectrum_bits,
    word_bits,
)
from tridoa.firmware.hdl.probes import Trace
from tridoa.firmware.spectrum import accumulator_model, fault_model, fft_model, window_model

Array = NDArray[Any]
BATCH_SAMPLES = 2**17  # integrations are given about so much at a time, which stays in the cache
LINE_WORDS = 16  # rows are this much apart too, or they would compete for lines of the cache


class Tables(NamedTuple):
    """What the kernels need for one length of frame."""

    weights: Ints
    factors: Ints
    places: NDArray[np.uint32]  # (3, bins) of each real part, beside which is the imaginary one


@cache
def _tables(length: int) -> Tables:
    number, mirrored = fft_model.point_bins(length)
    parts = fft_model.places(length).reshape(-1, 2, CHANNELS)
    # To swap a point's parts is to conjugate it, and to turn all its channels alike.
    real = np.where(mirrored[:, None], parts[:, 0], parts[:, 1])[np.argsort(number)]
    return Tables(
        np.repeat(window_model.coefficients(length), CHANNELS),
        fft_model.factors(length),
        np.ascontiguousarray(real.T),
    )


class IntegerSpectra:
    """Keeps nothing from one call to the next."""

    def __init__(self, config: Config, average: int) -> None:
        self.length, self.average = config.core.frame_length, average
        instrument = config.instrument
        self.adc = np.array([instrument.adc_bits, instrument.adc_shift, *instrument.rails])
        self.tables = _tables(self.length)

    def integrations(
        self, samples: Array, marks: Array | None = None
    ) -> Iterator[tuple[Array, Array, Array]]:
        """A few integrations at a time: mantissas (n, 9, bins), their exponents, and faults."""
        frames, half = self._frames(samples), self.length // 2
        step = max(BATCH_SAMPLES // (self.length * self.average), 1) * self.average
        for first in range(0, len(frames), step):
            part = frames[first : first + step]
            count = len(part) // self.average
            mantissa = np.empty((count, len(ENTRIES), half), np.int32)
            exponent, faults = np.empty((count, half), np.int32), np.zeros(count, np.uint8)
            self._add(part, 0, mantissa, exponent, faults)
            if marks is not None:
                marked = marks[first * self.length : (first + step) * self.length]
                faults |= np.bitwise_or.reduce(marked.reshape(count, -1), 1) & fault_model.MARKS
            yield mantissa, exponent, faults

    def traces(self, samples: Array) -> Iterator[tuple[str, Trace]]:
        """What each of FrontEnd.probes() shows for whole frames, from an integration's start."""
        frames, length, half = self._frames(samples), self.length, self.length // 2
        adc_bits, adc_shift, *_ = self.adc
        owners = np.repeat(np.arange(len(frames)), length)

        words = np.empty(frames.shape, np.int32)
        for frame, out in zip(frames, words, strict=True):
            window_model.apply_window(frame, self.tables.weights, adc_bits, adc_shift, out)
        bits = [word_bits(length, adc_bits, 0, 0)] * CHANNELS
        yield "window", Trace("xyz", bits, words.reshape(-1, CHANNELS).copy(), owners)

        for out in words:
            if fft_model.transform(out, spare := np.empty_like(out), self.tables.factors):
                out[:] = spare
        rows = words[:, fft_model.places(length)].reshape(-1, CHANNELS)
        yield "fft", Trace("xyz", [spectrum_bits(length, adc_bits)] * CHANNELS, rows, owners)

        sums = np.zeros((len(frames), len(ENTRIES) + 2, half), np.int32)
        sums[:, -1] = np.arange(half)
        for index, state in enumerate(sums):
            state[:] = sums[max(index - 1, 0)]
            outputs = state[None, :-2], state[None, -2], np.zeros(1, np.uint8)
            self._add(frames[index : index + 1], index % self.average, *outputs)
        bits = [*[MANTISSA_BITS] * len(ENTRIES), EXPONENT_BITS, log2(half)]
        rows = sums.mT.reshape(-1, len(bits))
        yield "accumulator", Trace((*ENTRIES, "exponent", "bin"), bits, rows, owners[::2], half)

    def _add(self, frames: Array, first_place: int, *outputs: Array) -> None:
        words = scratch("words", (2, CHANNELS * self.length + LINE_WORDS), np.int32)
        parts = scratch("parts", (2 * CHANNELS, self.length // 2 + LINE_WORDS), np.int32)
        _gather(frames, first_place, self.average, self.adc, *self.tables, words, parts, *outputs)

    def _frames(self, samples: Array) -> Array:
        return np.ascontiguousarray(samples, np.int16).reshape(-1, self.length * CHANNELS)


@kernel
def _gather(
    frames: NDArray[np.int16],
    first_place: int,
    average: int,
    adc: NDArray[np.int64],
    weights: Ints,
    factors: Ints,
    places: NDArray[np.uint32],
    work: Ints,
    parts: Ints,
    mantissa: Ints,
    exponent: Ints,
    faults: NDArray[np.uint8],
) -> None:
    """Add frames to their integrations' sums and faults."""
    bits, shift, lowest, highest = adc[0], adc[1], adc[2], adc[3]
    half = exponent.shape[1]
    words, spare = work[0, : len(weights)], work[1, : len(weights)]
    for frame in range(len(frames)):
        integration, place = divmod(first_place + frame, average)
        faults[integration] |= fault_model.frame_faults(frames[frame], lowest, highest)
        window_model.apply_window(frames[frame], weights, bits, shift, words)
        points = spare if fft_model.transform(words, spare, factors) else words
        for channel in range(CHANNELS):
            re, im, place_of = parts[2 * channel], parts[2 * channel + 1], places[channel]
            for k in range(half):
                re[k], im[k] = points[place_of[k]], points[place_of[k] ^ np.uint32(1)]
            re[0] = im[0] = 0
        accumulator_model.add_frame(
            parts, place, mantissa[integration], exponent[integration], spare
        )
        if place == average - 1:
            faults[integration] |= fault_model.model_dead(mantissa[integration])
