"""A simulated platform that turns steadily under sources that stay put in the sky."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from tridoa.sky.geometry import Floats
from tridoa.sky.synthetic import Waves

TABLE_STEP_DEG = 5.0


@dataclass(frozen=True)
class TurningSky:
    """At the start of the capture, the antennas' frame is the sky's."""

    waves: Waves  # of one integration, at the start
    turn: Floats  # over the whole capture, as a rotation vector in radians
    is_own: NDArray[np.bool_]  # for each source, whether it turns with the platform

    def seen(self, progress: Floats) -> Waves:
        """The waves in the antennas' frame, at these shares of the capture's length."""
        start = self.waves[np.zeros(len(progress), int)]
        back = -np.multiply.outer(np.outer(progress, ~self.is_own), self.turn)
        matrices = Rotation.from_rotvec(back.reshape(-1, 3)).as_matrix().reshape(*back.shape, 3)
        level = replace(
            start, toward=np.matvec(matrices, start.toward), tilt_rad=0 * start.tilt_rad
        )
        major = np.vecmat(np.matvec(matrices, start.axes[..., 0]), level.axes)
        return replace(level, tilt_rad=np.arctan2(major[..., 1], major[..., 0]))

    def write_attitude(self, path: Path, duration_s: float) -> None:
        """The table that `locate --attitude` reads."""
        progress = np.linspace(
            0, 1, int(np.degrees(np.linalg.norm(self.turn)) / TABLE_STEP_DEG) + 2
        )
        quaternions = Rotation.from_rotvec(np.outer(progress, self.turn)).as_quat()
        table = np.column_stack([progress * duration_s, quaternions])
        np.savetxt(path, table + 0.0, "%.10g", ",", header="time_s,qx,qy,qz,qw", comments="")
