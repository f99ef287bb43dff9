"""What `summary` says of a capture, for spectral matrices."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from tridoa.captures.matrices import SpectralMatrices
from tridoa.engines.locator import Locator
from tridoa.survey import summary
from tridoa.survey.wording import hertz

LEAST_SPECTRA = 8  # with fewer, a matrix seldom tells a wave from its own noise


def taken(matrices: SpectralMatrices, locator: Locator, background: Path | None) -> dict[str, str]:
    """What was read and assumed, a phrase for each topic."""
    hz, (low, high) = matrices.frequency_hz, (matrices.average.min(), matrices.average.max())
    spectra = f"{low:g}" if low == high else f"{low:g} to {high:g}"
    read = f"{matrices.format} ({matrices.variable}), matrices of {spectra} spectra "
    read += f"at {matrices.count:,} time(s)"
    if matrices.start_time is not None:
        read += f", from {np.datetime_as_string(matrices.start_time, 'ms', 'UTC')}"
    noise = f"less the background {background}" if background else "each gives its own noise"
    return {
        "capture": read,
        "channels": ", ".join(matrices.channels),
        "scale": f"power_dbfs is over 1 {matrices.unit or 'in the unit of the file'}",
        "band": f"{len(hz):,} frequencies in the file, {hertz(hz[0], hz[-1])}; {noise}",
        "antennas": summary.antennas(locator),
    }


def lines(
    matrices: SpectralMatrices, locator: Locator, counts: summary.Counts, background: Path | None
) -> list[str]:
    """The summary that ends `locate`."""
    topics = taken(matrices, locator, background)
    found = [f"{topic + ':':10}{text}" for topic, text in topics.items()]
    found += summary.outcome(matrices.count, counts)
    if not background and matrices.average.min() < LEAST_SPECTRA:
        found.append(
            f"a matrix of fewer than {LEAST_SPECTRA} spectra is seldom valid by itself; give a "
            "--background, or average neighbouring matrices first"
        )
    return found


def settings(
    matrices: SpectralMatrices, locator: Locator, background: Path | None
) -> dict[str, Any]:
    """For the attributes of a file that describes itself."""
    tables = locator.config.model_dump(mode="json", exclude_none=True)
    return taken(matrices, locator, background) | {
        "source": matrices.name,
        "tridoa_version": version("tridoa"),
        "engine": locator.engine,
        "configuration": tomli_w.dumps(tables),
        "antenna_file": locator.settings.antennas.to_toml(),
    }
