"""What is lost when samples that are finer than the ADC's are rounded to its counts."""

from __future__ import annotations

import numpy as np

from tridoa.base.progress import log
from tridoa.captures.levels import SignalLevels
from tridoa.captures.recording import Recording, Values

FINE = 1 / 64  # of a count: samples with a smaller step keep their fractions, if the engine can
LOOK = 4096  # samples
LOSS_DB = 3  # of noise added, above which the user is told
RANGE = 2.0**-28  # of the strongest line's power: the core ignores lines from about here down
LINE = 10  # times the median power of three channels: noise alone does not reach it


def is_finer(recording: Recording, levels: SignalLevels) -> bool:
    """Whether the samples' own step is FINE or less. Volts may be a coarse ADC's codes."""
    if levels.zero is None or recording.columns[0].codes is not None:
        return levels.zero is not None and levels.gain <= FINE
    middle = max(recording.samples - LOOK, 0) // 2
    values = recording.read(middle, min(middle + LOOK, recording.samples))
    with np.errstate(invalid="ignore"):
        steps = np.diff(np.sort(values.T))
    return bool(steps[steps > 0].min(initial=np.inf) * levels.gain <= FINE)


class Loss:
    """Looks at the unrounded spectrum of the loudest frame of each block."""

    def __init__(self, recording: Recording, levels: SignalLevels) -> None:
        self._recording, self._levels = recording, levels
        is_rounded = recording.columns[0].codes is None or levels.gain < 1
        self._looks = is_rounded and levels.dtype == np.int16
        self.noise_db, self.hides_line = 0.0, False

    def add(self, start: int, counts: Values, frame_length: int) -> None:
        if not self._looks:
            return
        loudest = int(abs(counts[::61, 0]).argmax()) * 61
        first, length = start + loudest - loudest % frame_length, min(frame_length, LOOK)
        values = self._recording.read(first, first + length).T
        if not float(abs(values).max()) < 1e20:
            return
        window = np.sin(np.pi * np.arange(length) / length) ** 2
        window *= window * window * self._levels.gain / (length * 231 / 1024) ** 0.5
        spectra = np.fft.rfft((values - values.mean(1, keepdims=True, dtype=float)) * window)
        power = (spectra.real**2 + spectra.imag**2).mean(0)  # white noise gives its variance
        noise, inner = float(np.median(power)), power[1:-1]
        if power.max() > length:  # or it is scaled again by itself
            self.noise_db = max(self.noise_db, 10 * np.log10(1 + 1 / 12 / max(noise, 1e-12)))
            peaks = inner[(inner > power[:-2]) & (inner > power[2:]) & (inner > LINE * noise)]
            self.hides_line |= bool((peaks < RANGE * power.max()).any())

    def report(self) -> None:
        if self.noise_db > LOSS_DB or self.hides_line:
            log.warning(
                "rounding to the %d-bit ADC has lost some of the samples' range: it adds %.0f dB "
                "to their noise, and hides lines from 85 dB under the strongest; --engine float "
                "keeps floating-point and 24-bit samples whole, and --adc-bits 16 keeps 16 bits",
                self._levels.adc.bits,
                self.noise_db,
            )
