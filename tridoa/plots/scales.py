"""The picture's axes of time, frequency and azimuth."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from numpy.typing import NDArray

from tridoa.attitude.pointing import Times
from tridoa.sky.geometry import Floats

TIME_UNITS = {"µs": 1e-6, "ms": 1e-3, "s": 1.0}
FREQUENCY_UNITS = {"mHz": 1e-3, "Hz": 1.0, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}
CLOCK_S = 10.0  # a dated capture that lasts this long is labelled with the time of day
MAX_TICKS, MAX_JOINS = 8, 60


def unit_for(largest: float, units: dict[str, float]) -> tuple[str, float]:
    """The largest unit of which an axis holds at least two."""
    choices = [*units.items()]
    return next((unit for unit in reversed(choices) if largest >= 2 * unit[1]), choices[0])


class TimeScale:
    """Places samples on an axis. Gaps take no room, or snapshots would be slivers between them."""

    def __init__(self, edges: NDArray[np.int64], rate_hz: float, times: Times) -> None:
        """`edges` are the samples at which the picture's columns start, and the last one ends."""
        self._edges, self._rate_hz = edges, rate_hz
        self._seconds, self._stamps = times(edges[:-1])
        steps = np.diff(edges[:-1]) / rate_hz
        self._joins = 1 + np.flatnonzero(abs(np.diff(self._seconds) - steps) > steps / 2)
        duration_s = max(np.ptp(self._seconds), edges[-1] / rate_hz)
        self._dated = not np.isnat(self._stamps[0])
        self._clock = self._dated and duration_s >= CLOCK_S
        self._unit, self._unit_s = unit_for(duration_s, TIME_UNITS)

    def place(self, samples: NDArray[np.number]) -> Floats:
        seconds = np.asarray(samples / self._rate_hz, np.float64)
        if self._clock:
            start = date2num(self._stamps[0])  # type: ignore[no-untyped-call]
            return np.asarray(start + seconds / 86400)
        return seconds / self._unit_s

    def mark(self, axes: Axes) -> None:
        """Set the limits, and draw a line at each gap."""
        axes.set_xlim(*self.place(self._edges[[0, -1]]))
        for x in self.place(self._edges[self._joins]) if len(self._joins) <= MAX_JOINS else ():
            axes.axvline(x, color="0.6", linewidth=0.8, linestyle="--")

    def label(self, axes: Axes) -> None:
        start = np.datetime_as_string(self._stamps[0], "auto").replace("T", " ") + " UTC"
        text = f"Time from {start if self._dated else 'the start of the capture'} ({self._unit})"
        if self._clock:
            text = f"UTC, from {start[:10]}"
        if len(self._joins):
            text += "; gaps are left out"
            starts, ticks = np.append(0, self._joins), [0]
            if len(starts) < 3:
                starts = np.union1d(
                    starts, np.arange(0, len(self._seconds), len(self._seconds) // 4 + 1)
                )
            for column in starts:
                ticks += [column] * int(column - ticks[-1] >= len(self._seconds) / MAX_TICKS)
            axes.set_xticks(self.place(self._edges[ticks]), self._names(ticks))
        elif self._clock:
            locator = AutoDateLocator(tz="UTC")  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz="UTC"))  # type: ignore[no-untyped-call]
        axes.set_xlabel(text)

    def _names(self, columns: list[int]) -> list[str]:
        if not self._clock:
            return [f"{seconds / self._unit_s:.7g}" for seconds in self._seconds[columns]]
        texts = np.datetime_as_string(self._stamps[columns], "ms")
        days = len({text[:10] for text in texts}) > 1
        return [text[11:].removesuffix(".000") + f"\n{text[:10]}" * days for text in texts]


def unwrapped(azimuth_deg: Floats) -> tuple[Floats, tuple[float, float]]:
    """Azimuths and their axis's limits, which close in if nearly all lie to one side."""
    if not len(azimuth_deg):
        return azimuth_deg, (0, 360)
    middle = np.degrees(np.angle(np.exp(1j * np.radians(azimuth_deg)).sum())) % 360
    around = (azimuth_deg - middle + 180) % 360 - 180 + middle
    low, high = limits(around)
    return (around, (low, high)) if high - low < 180 else (azimuth_deg, (0, 360))


def limits(angle_deg: Floats) -> tuple[float, float]:
    """Wide enough for all the angles, and for a steady one to look steady."""
    margin = max(np.ptp(angle_deg) / 20, 2.0)
    return angle_deg.min() - margin, angle_deg.max() + margin
