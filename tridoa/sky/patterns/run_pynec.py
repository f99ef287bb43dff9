"""A program of its own that solves decks with PyNEC: `python run_pynec.py JOB.json FIELDS.npy`.

PyNEC is under the GPL and may end its process on a bad deck, so tridoa never imports it. Each deck
is a list of cards that ends with three EX and one RP. The result has the shape
(deck, frequency, theta, phi, antenna, component), for one volt at each antenna.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np


@contextmanager
def _blaming(cause: str) -> Iterator[None]:
    """PyNEC's own exceptions carry no message."""
    try:
        yield
    except RuntimeError:
        sys.exit(cause)


def _structure(cards: list[Any]) -> Any:
    import PyNEC  # type: ignore[import-untyped]

    nec = PyNEC.nec_context()
    for name, fields in cards:
        if name == "GW":
            with _blaming(f"the wire with tag {fields[0]} crosses or overlaps another"):
                nec.get_geometry().wire(*fields, 1.0, 1.0)
        elif name == "GE":
            with _blaming("a wire lies in or under the ground, or two cross between their ends"):
                nec.geometry_complete(*fields)
        else:
            with _blaming(f"the card {name} {' '.join(f'{x:g}' for x in fields)} is not valid"):
                _give(nec, name, [int(each) for each in fields[:4]], fields[4:])
    return nec


def _give(nec: Any, name: str, whole: list[int], real: list[float]) -> None:
    if name == "GN":
        nec.gn_card(*whole[:2], *real)
    elif name == "GD":
        nec.gd_card(*real[:4])
    elif name == "LD":
        nec.ld_card(*whole, *real[:3])
    elif name == "EK":
        nec.set_extended_thin_wire_kernel(whole[0] != -1)
    elif name == "KH":
        nec.kh_card(real[0])
    else:
        (nec.nt_card if name == "NT" else nec.tl_card)(*whole, *real)


def _fields(deck: list[Any], hz: float, theta: list[float], phi: list[float]) -> Any:
    nec, antennas, sources, mode = _structure(deck[:-4]), [], deck[-4:-1], deck[-1][1][0]
    nec.fr_card(0, 1, hz / 1e6, 0)
    for index, (_, source) in enumerate(sources):
        nec.ex_card(*source, 0, 0, 0, 0, 0)
        with _blaming(f"it has no solution at {hz / 1e6:g} MHz; check its loads and its ground"):
            nec.rp_card(mode, len(theta), len(phi), *[0] * 6, theta[1], phi[1], 0, 0)
        far = nec.get_radiation_pattern(index)
        antennas.append([far.get_e_theta(), far.get_e_phi()])
    return np.reshape(antennas, (3, 2, len(phi), len(theta))).transpose(3, 2, 0, 1)


if __name__ == "__main__":
    decks, frequencies, *angles = json.loads(Path(sys.argv[1]).read_text())
    np.save(sys.argv[2], [[_fields(deck, hz, *angles) for hz in frequencies] for deck in decks])
