"""What a search took for granted and what it found: in words, and as a file's attributes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from tridoa.captures import Capture
from tridoa.engines.locator import Locator
from tridoa.results.columns import Block
from tridoa.results.flags import Flag
from tridoa.results.rows import OTHER, Rows
from tridoa.sky.model import model_of
from tridoa.survey.wording import hertz

REMEDIES = {  # for the commonest flag, when no row is valid
    Flag.CLIPPED: "lower the gain, or state the true rails with --adc-bits or --full-scale",
    Flag.GAP: "try a shorter --frame-length or a lower --average",
    Flag.DEAD: "check --channels, the receiver, and that each antenna is plugged in",
    Flag.LINEAR: "try a higher --average, or calibrate; a linear wave has no one direction",
    Flag.MIXED: "try a longer --frame-length, to part the sources",
    Flag.UNCERTAIN: "try a higher --average, or calibrate at these frequencies",
    Flag.PLATFORM: "each line is in the background too, or turns with the platform",
    Flag.ATTITUDE: "check that the attitude's times are the capture's",
}


class Counts:
    """Of the rows so far."""

    def __init__(self) -> None:
        self.by_flags = np.zeros(2 ** len(Flag), np.int64)
        self.valid = self.crowded = 0
        self.emitters: Block | None = None

    def add(self, rows: Rows) -> None:
        """Take in the rows of more whole integrations."""
        self.by_flags += np.bincount(rows["flags"], minlength=len(self.by_flags))
        self.valid += int(np.count_nonzero(rows["valid"]))
        if len(crowded := rows["start_sample"][rows["crowded"] != 0]):
            self.crowded += 1 + int(np.count_nonzero(np.diff(crowded)))

    def flagged(self) -> dict[Flag, int]:
        """The rows with each flag that any has, commonest first."""
        bits = np.arange(len(self.by_flags))
        found = {flag: int(self.by_flags[bits & flag != 0].sum()) for flag in Flag}
        return {flag: found[flag] for flag in sorted(found, key=lambda f: -found[f]) if found[flag]}


def taken(capture: Capture, locator: Locator, background: Path | None) -> dict[str, str]:
    """What was read and assumed, a phrase for each topic."""
    about, config = capture.about, locator.config
    kind = f"{about.format} ({about.variable})" if about.variable else about.format
    samples = "complex samples" if about.centre_frequency_hz is not None else "samples"
    read = f"{kind}, {about.samples:,} {samples} at {hertz(about.sample_rate_hz)}"
    if about.centre_frequency_hz is not None:
        read += f" about {hertz(about.centre_frequency_hz)}"
    if about.start_time is not None:
        read += f", from {np.datetime_as_string(about.start_time, 'ms', 'UTC')}"
    sources = (
        "every bin" if config.detection.every_bin else f"up to {config.core.max_sources} peaks"
    )
    if about.gaps:
        read += f", with {about.gaps:,} gap(s)"
    less = f"; less the background {background}" if background else ""
    return {
        "capture": read,
        "channels": ", ".join(about.channels),
        "scale": about.scale,
        "band": f"{hertz(*config.band)} in bins of {hertz(config.bin_hz, config.bin_hz)}; "
        f"{sources} in each integration of {locator.settings.average} frame(s){less}",
        "antennas": antennas(locator),
    }


def antennas(locator: Locator) -> str:
    """What is known of the antennas, and what is assumed."""
    instrument, known = locator.config.instrument, []
    if model_of(instrument).has_pattern:
        known.append(f"the patterns in {', '.join(map(str, instrument.pattern_paths))}")
    if instrument.antennas:
        known.append(str(instrument.antennas))
    text = " with ".join(known) or "equal, on x, y and z"
    if instrument.antennas and (covered := locator.settings.antennas.covered):
        spans = [hertz(span.low_hz, span.high_hz) for span in covered]
        if len(spans) > 4:
            spans[2:-1] = ["..."]
        return f"{text}, calibrated at {', '.join(spans)}, and less sure elsewhere"
    return (
        f"{text}; each channel assumed right to {instrument.gain_tolerance_db:g} dB "
        f"and {instrument.delay_tolerance_ns:g} ns RMS"
    )


def lines(capture: Capture, locator: Locator, counts: Counts, background: Path | None) -> list[str]:
    """The summary that ends `locate`."""
    found = [
        f"{topic + ':':10}{text}" for topic, text in taken(capture, locator, background).items()
    ]
    return (
        found
        + outcome(capture.samples // locator.record_samples, counts)
        + _advice(locator, counts)
    )


def outcome(integrations: int, counts: Counts) -> list[str]:
    """The lines that count the rows and the emitters."""
    found = [f"integrations: {integrations}, rows: {counts.by_flags.sum()}, valid: {counts.valid}"]
    if flagged := [f"{n} {str(flag.name).lower()}" for flag, n in counts.flagged().items()]:
        found[0] += f" ({', '.join(flagged)})"
    if (emitters := counts.emitters) is not None:
        located = emitters[emitters["valid_rows"] > 0]
        other = "other_ra_deg" if "other_ra_deg" in (emitters.dtype.names or ()) else OTHER[0]
        found.append(
            f"emitters: {len(emitters)}, located: {len(located)}, "
            f"multipath: {located['multipath'].sum()}, "
            f"with one direction: {np.isnan(located[other]).sum()}, "
            f"platform: {emitters['platform'].sum()}"
        )
    return found


def _advice(locator: Locator, counts: Counts) -> list[str]:
    config, advice = locator.config, []
    if counts.crowded:
        advice.append(
            f"{counts.crowded} integration(s) held more than {config.core.max_sources} sources, "
            "and the weakest were left out; raise --max-sources or narrow --band"
        )
    if not counts.by_flags.any():
        advice.append(
            "nothing was found; try --average 16 for a weak line, --every-bin --average 64 for a "
            "broad burst, or --band if the source lies outside the band above"
        )
    elif not counts.valid and (remedy := REMEDIES.get(next(iter(counts.flagged()), Flag(0)))):
        advice.append(f"no row is valid; {remedy}")
    if locator.engine in ("hls", "rtl"):  # for the others, the answer takes longer than the search
        from tridoa.firmware.timing import least_average

        least = least_average(config, locator.settings)
        if least > locator.settings.average:
            advice.append(
                f"to keep up with this sample rate, a core at {config.hls.clock_mhz:g} MHz needs "
                f"--average {least} or more"
            )
    return advice


def settings(capture: Capture, locator: Locator, background: Path | None) -> dict[str, Any]:
    """All that is needed to make the same rows again."""
    from importlib.metadata import version

    import tomli_w

    config = locator.config.replace(detection={"average": locator.settings.average})
    tables = config.model_dump(mode="json", exclude_none=True)
    tables["core"]["frame_length"] //= capture.ratio  # as the user gave it, for complex baseband
    return taken(capture, locator, background) | {
        "source": capture.name,
        "tridoa_version": version("tridoa"),
        "engine": locator.engine,
        "sample_rate_hz": capture.about.sample_rate_hz,
        "frame_length": tables["core"]["frame_length"],
        "average": locator.settings.average,
        "configuration": tomli_w.dumps(tables),
        "antenna_file": locator.settings.antennas.to_toml(),
    }
