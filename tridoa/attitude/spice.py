"""A spacecraft's attitude from SPICE kernels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import spiceypy as spice
from numpy.typing import NDArray
from spiceypy.utils.exceptions import SpiceNOFRAMECONNECT, SpiceyError

from tridoa.base.errors import TridoaError
from tridoa.sky.geometry import Floats


class Kernels:
    """The turn from one frame of the loaded kernels into J2000."""

    def __init__(self, frame: str) -> None:
        self._frame = frame
        self.coverage = f"no kernel turns {frame} into J2000 then, or its clock kernel is missing"

    def at(self, _seconds: Floats, utc: NDArray[np.datetime64]) -> tuple[Floats, Floats]:
        """Rotation matrices, which are NaN where no kernel has one, and errors of zero."""
        matrices = np.full((len(utc), 3, 3), np.nan)
        # Leap seconds fall between days, so each day is looked up once.
        dated = np.flatnonzero(~np.isnat(utc))
        days, day = np.unique(utc[dated].astype("datetime64[D]"), return_inverse=True)
        starts = np.array([spice.str2et(f"{each}T00:00:00") for each in days], float)
        times = starts[day] + (utc[dated] - days[day]) / np.timedelta64(1, "s")
        for index, time in zip(dated, times, strict=True):
            with suppress(SpiceNOFRAMECONNECT):
                matrices[index] = spice.pxform(self._frame, "J2000", time)
        return matrices, np.zeros(len(utc))


@contextmanager
def loaded(paths: Sequence[Path], frame: str | None) -> Iterator[Kernels]:
    """Load the kernels for the length of a block. Those that a program had loaded stay."""
    try:
        with ExitStack() as stack:
            for path in paths:
                stack.callback(spice.unload, str(path))
                spice.furnsh(str(path))
            if not (frame and spice.namfrm(frame)):
                fault = f"they have no frame called {frame}" if frame else "no frame is named"
                raise TridoaError(
                    f"SPICE kernels: {fault}; give the antennas' own with --attitude-frame. "
                    f"The kernels give the attitude of {', '.join(_oriented()) or 'nothing'}"
                )
            yield Kernels(frame)
    except SpiceyError as error:
        raise TridoaError(f"SPICE kernels: {' '.join(error.long.split())}") from None


def _oriented() -> list[str]:
    """The frames that the loaded attitude kernels describe."""
    files = [spice.kdata(index, "CK")[0] for index in range(spice.ktotal("CK"))]
    codes = {code for file in files for code in spice.ckobj(file)}
    return [spice.frmnam(code) or f"frame {code}, which needs a frames kernel" for code in codes]
