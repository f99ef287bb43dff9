"""The whole core, bit for bit: each part's integer model, in the order of the hardware."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tridoa.config.tuner import OUTPUT_BITS
from tridoa.firmware.detection.integer import IntegerDetector, Jobs
from tridoa.firmware.hdl.probes import Trace
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.processor.interpreter import Interpreter, exchange, program_of
from tridoa.firmware.records import Records, pack
from tridoa.firmware.spectrum.integer import IntegerSpectra
from tridoa.network.fixed_point import Codes
from tridoa.network.integer import Network
from tridoa.results.rows import RESULTS

Array = NDArray[Any]
Marks = NDArray[np.uint8] | None
_BEYOND = np.array([-1])  # the integration that follows the last
_interpreter = cache(Interpreter)


class Model:
    """Takes whole integrations of samples (n, 3), and keeps nothing from one call to the next.

    `predict` stands in for the network's own exact arithmetic.
    """

    epoch = 0  # the status bit that counts commits

    def __init__(
        self, settings: Settings, network: Network, predict: Callable[[Codes], Codes] | None = None
    ) -> None:
        self.settings, self.network, self.predict = settings, network, predict or network.predict
        config = settings.config.tuned
        self.spectra = IntegerSpectra(config, settings.average)
        self.detector = IntegerDetector(config, settings)
        self.interpreter = _interpreter(program_of(config, network))

    def records(self, samples: Array, marks: Marks = None) -> Records:
        """What the core sends for these samples, with frames counted from the first of them."""
        return self.records_of(*self.sources(samples, marks))

    def records_of(self, sources: Jobs, faults: Array, calibration: Array | None = None) -> Records:
        """What it sends for these jobs, each with its own row of `calibration` if that is given."""
        settings, order = self.settings, sources.integration
        return pack(
            self._results(sources, self.predict, calibration),
            frame=order * settings.average,
            frame_length=settings.config.core.frame_length,
            average=settings.average,
            faults=faults,
            every_bin=settings.every_bin,
            epoch=self.epoch,
            decimation=settings.decimation,
            tuning=settings.tuning,
            product=sources.product,
            crowded=sources.crowded,
            last=order != np.concatenate([order[1:], _BEYOND]),
        )

    def tuned(self, samples: Array, marks: Marks = None) -> tuple[Array, Marks]:
        """What the spectrum is given. The tuner, if there is one, starts afresh at each call."""
        settings = self.settings
        if settings.decimation == 1:
            return samples, marks
        from tridoa.firmware.tuner import down_converter

        return down_converter.model(settings.config, settings.tuning, samples, marks)

    def sources(self, samples: Array, marks: Marks = None) -> tuple[Jobs, Array]:
        """The jobs, and the faults of each one's integration."""
        found, faults, first = [], [], 0
        for mantissa, exponent, own_faults in self.spectra.integrations(
            *self.tuned(samples, marks)
        ):
            sources = self.detector.find(mantissa, exponent)
            faults.append(own_faults[sources.integration])
            if first:
                sources.integration[:] += first
            found.append(sources)
            first += len(mantissa)
        if len(found) == 1:
            return found[0], faults[0]
        return Jobs._make(map(np.concatenate, zip(*found, strict=True))), np.concatenate(faults)

    def traces(self, samples: Array, marks: Marks = None) -> Iterator[tuple[str, Trace]]:
        """What each of the core's probes should show, in the order of the data flow."""
        from tridoa.firmware import links  # which needs Amaranth, as nothing else here does

        yield from self._interface_traces(samples, marks)
        tuned, tuned_marks = self.tuned(samples, marks)
        if self.settings.decimation > 1 and tuned_marks is not None:
            frames = np.arange(len(tuned)) // self.settings.config.core.frame_length
            bits = [*[OUTPUT_BITS] * 3, links.MARK_BITS]
            yield "tuner", Trace((*"xyz", "marks"), bits, np.c_[tuned, tuned_marks], frames)
        yield from self.spectra.traces(tuned)
        sources, _ = self.sources(samples, marks)
        yield from self.detector.traces(sources)
        yield from self.processor_traces(sources)

    def _interface_traces(self, samples: Array, marks: Marks) -> Iterator[tuple[str, Trace]]:
        """The samples as they are passed on, and each integration's settings bar their page."""
        from tridoa.firmware import links

        settings = self.settings
        frames = np.arange(len(samples)) // settings.config.frame_samples
        rows = np.c_[samples, np.zeros(len(samples), int) if marks is None else marks]
        yield "timestamper", Trace((*"xyz", "marks"), [16, 16, 16, links.MARK_BITS], rows, frames)
        layout, values = links.settings_layout(settings.config), settings.register_values(page=0)
        bits = {name: field.width for name, field in layout if name != "page"}
        firsts = frames[:: settings.average * settings.config.frame_samples]
        rows = np.tile([values[name] for name in bits], (len(firsts), 1))
        yield "commit", Trace(list(bits), list(bits.values()), rows, firsts)

    def processor_traces(self, sources: Jobs) -> Iterator[tuple[str, Trace]]:
        """What the processor's probes should show."""
        from tridoa.firmware import links

        network = self.network
        seen = [np.empty((0, network.inputs), np.int64)]

        def keep(codes: Codes) -> Codes:
            seen.append(codes)
            return self.predict(codes)

        words = self._results(sources, keep).view(np.uint32)
        codes, frames = np.concatenate(seen), sources.integration * self.settings.average
        for probe, name, form, rows in (
            ("features", "feature", network.input_format, codes),
            ("network", "result", network.output_format, self.predict(codes)),
        ):
            fields = [f"{name}_{index}" for index in range(rows.shape[1])]
            yield probe, Trace(fields, [form.width] * len(fields), rows, frames)
        count = len(RESULTS)
        rows = np.column_stack([words.ravel(), np.arange(words.size) % count])
        bits = [32, (len(links.FIELD) - 1).bit_length()]
        yield (
            "processor",
            Trace(("value", "field"), bits, rows, frames.repeat(count), count, RESULTS),
        )

    def _results(
        self, sources: Jobs, predict: Callable[[Codes], Codes], calibration: Array | None = None
    ) -> Array:
        network = partial(exchange, self.network, predict)
        if calibration is None:
            calibration = self.settings.calibration.take(self.settings.band[sources.bins], 0)
        return self.interpreter(sources.jobs, calibration, network)
