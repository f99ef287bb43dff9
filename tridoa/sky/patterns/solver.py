"""Solves a deck, on a grid that is refined until the splines through it can be trusted."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.files import cached_folder, scratch
from tridoa.base.fingerprint import fingerprint
from tridoa.base.progress import task
from tridoa.sky.geometry import Floats
from tridoa.sky.patterns import table
from tridoa.sky.patterns.deck import Deck
from tridoa.sky.patterns.grid import MAX_POINTS, Grid

FIRST_STEPS = (32, 18, 24)  # of frequency, theta and phi
WANTED_ERROR_DEG = 0.05  # of the splines along each axis, RMS over the sky at the worst frequency
LOWEST_SHARE = 1e-4  # of the band's top: NEC cannot solve 0 Hz


def solved(deck: Deck, band_hz: tuple[float, float]) -> Grid:
    """The deck's pattern over a band. It is kept in the cache, under the deck's content."""
    key = fingerprint(deck.text(), str([*map(float, band_hz)]), design=True)
    folder = cached_folder("patterns", key, lambda new: _refined(deck, band_hz).save(new / "p.npz"))
    return table.read_arrays(folder / "p.npz")


def _refined(deck: Deck, band_hz: tuple[float, float]) -> Grid:
    from tridoa.sky.patterns.smooth import Pattern

    steps = np.array(FIRST_STEPS)
    low, high = max(band_hz[0], LOWEST_SHARE * band_hz[1]), band_hz[1]
    with task("solving the deck"):
        while True:
            hz = np.linspace(np.sqrt(low), np.sqrt(high), steps[0] + 1) ** 2
            hz[[0, -1]] = low, high
            theta = np.linspace(0, 180 if deck.ground == "none" else 90, steps[1] + 1)
            (grid,) = solve([deck], hz, theta, np.arange(steps[2]) * 360 / steps[2])
            pattern = Pattern(grid)
            # Over a finite ground the field at the horizon is 0, and so has no direction.
            squares = [pattern.interpolation_error(axis)[:, :-3] ** 2 for axis in range(3)]
            coarse = np.degrees(np.sqrt(np.mean(squares, (2, 3)).max(1))) > WANTED_ERROR_DEG
            steps = np.where(coarse, 2 * steps, steps)
            if not coarse.any() or np.prod(steps + 1) > MAX_POINTS / 4:
                return grid  # the view refuses one that is still far too coarse


def solve(decks: Sequence[Deck], hz: Floats, theta_deg: Floats, phi_deg: Floats) -> list[Grid]:
    """The far fields of each deck. Both angles must rise in even steps from 0."""
    job = [[deck.plain() for deck in decks], hz.tolist(), theta_deg.tolist(), phi_deg.tolist()]
    with scratch() as folder:
        (folder / "job.json").write_text(json.dumps(job))
        program = Path(__file__).with_name("run_pynec.py")
        command = [sys.executable, "-P", str(program), "job.json", "fields.npy"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"it ended with {done.returncode}"
            raise TridoaError(f"NEC rejects the deck: {cause}")
        fields = np.load(folder / "fields.npy")
    if not (np.isfinite(fields).all() and abs(fields).max((2, 3, 5)).all()):
        raise TridoaError("NEC finds no field for the deck; do two wires overlap?")
    return [
        Grid(hz, theta_deg, phi_deg, field, deck.ground)
        for deck, field in zip(decks, fields, strict=True)
    ]
