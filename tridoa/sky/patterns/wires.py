"""The segments that a NEC-2 deck's geometry cards describe, and whether they make a sound mesh."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tridoa.base.errors import TridoaError
from tridoa.sky.geometry import Floats

SEGMENT = np.dtype([("tag", np.int64), ("ends", np.float64, (2, 3)), ("radius", np.float64)])
Segments = NDArray[np.void]
CARDS = ("GW", "GC", "GA", "GH", "GS", "GM", "GR", "GX")
MAX_SEGMENTS = 1500  # solving takes time as the cube of this
LIGHT_M_PER_S = 299_792_458
JOINED = 1e-3  # NEC joins ends that lie within this share of a segment's length


def after_card(segments: Segments, name: str, fields: Sequence[float]) -> Segments:
    """The structure after one more card. A tapered wire's GC fields follow those of its GW."""
    from scipy.spatial.transform import Rotation

    tag, count, numbers = int(fields[0]), int(fields[1]), np.array(fields[2:])
    if name == "GS":
        if tag or count or numbers[0] <= 0:
            raise TridoaError("GS must scale the whole structure by a positive factor")
        scaled = _moved(segments, numbers[0] * np.eye(3), 0, 0)
        scaled["radius"] *= numbers[0]
        return scaled
    if name == "GX":
        for axis in (2, 1, 0):
            if f"{count:03d}"[axis] != "0":
                mirror = np.diag(np.where(np.arange(3) == axis, -1.0, 1))
                segments, tag = _joined(segments, _moved(segments, mirror, 0, tag)), 2 * tag
        return segments
    if not (name != "GM") <= count <= MAX_SEGMENTS:
        raise TridoaError(f"{name} cannot make {count} segments or copies")
    if name not in ("GM", "GR"):
        return _joined(segments, _wire(name, tag, count, numbers))
    if name == "GR":
        numbers, count = np.array([0, 0, 360 / count, 0, 0, 0, 0]), count - 1
    if numbers[6] % 1:
        raise TridoaError("GM's last field must be one tag, and not a range")
    turn = Rotation.from_euler("xyz", numbers[:3], degrees=True).as_matrix()
    first = index_of(segments, int(numbers[6]), 1)
    part = segments[first:]
    if not count and name == "GM":
        return _joined(segments[:first], _moved(part, turn, numbers[3:6], tag))
    for _ in range(count):
        part = _moved(part, turn, numbers[3:6], tag)
        segments = _joined(segments, part)
    return segments


def index_of(segments: Segments, tag: int, number: int) -> int:
    """The place of a tag's `number`th segment. Tag 0 counts through the whole structure."""
    places = np.flatnonzero((segments["tag"] == tag) | (tag == 0))
    if not 1 <= number <= len(places):
        raise TridoaError(f"there is no segment {number} with tag {tag}")
    return int(places[number - 1])


def _wire(name: str, tag: int, count: int, numbers: Floats) -> Segments:
    along, radius = np.linspace(0, 1, count + 1), numbers[3 if name == "GA" else 6]
    if name == "GA":
        angle = np.radians(numbers[1] + along * (numbers[2] - numbers[1]))
        points = numbers[0] * np.column_stack([np.cos(angle), 0 * angle, np.sin(angle)])
    elif name == "GH":
        spacing, length, *radii = numbers[:6]
        start, stop = ([a, b or a] for a, b in (radii[:2], radii[2:]))
        z, sizes = along * abs(length), start + np.outer(along, np.subtract(stop, start))
        across = sizes * np.column_stack([f(2 * np.pi * z / spacing) for f in (np.cos, np.sin)])
        points = np.column_stack([across[:, ::-1] if length < 0 else across, z])
    else:
        if len(numbers) > 7 and min(numbers[9:12]) > 0:
            along = np.append(0, np.cumsum(numbers[9] ** np.arange(count)))
            along, radius = along / along[-1], np.geomspace(numbers[10], numbers[11], count)
        points = numbers[:3] + np.outer(along, numbers[3:6] - numbers[:3])
    made = np.empty(count, SEGMENT)
    made["tag"], made["radius"] = tag, radius
    made["ends"] = np.stack([points[:-1], points[1:]], 1)
    if not ((made["radius"] > 0) & (lengths(made) > 0)).all():
        raise TridoaError("a wire needs a length and a radius above 0")
    return made


def _moved(segments: Segments, turn: Floats, shift: ArrayLike, more_tags: int) -> Segments:
    copy = segments.copy()
    copy["ends"] = segments["ends"] @ turn.T + shift
    copy["tag"] += more_tags * (segments["tag"] != 0)
    return copy


def _joined(first: Segments, second: Segments) -> Segments:
    if len(first) + len(second) > MAX_SEGMENTS:
        raise TridoaError(
            f"the structure has over {MAX_SEGMENTS:,} segments; solve it yourself, "
            "and name the three outputs"
        )
    return np.concatenate([first, second])


def lengths(segments: Segments) -> Floats:
    """In metres."""
    return np.asarray(np.linalg.norm(segments["ends"][:, 1] - segments["ends"][:, 0], axis=1))


def junctions(segments: Segments) -> NDArray[np.intp]:
    """A number for each end (segments, 2), which the ends that are joined share."""
    from scipy.spatial import KDTree

    ends = segments["ends"].reshape(-1, 3)
    near = KDTree(ends).query_ball_point(ends, JOINED * lengths(segments).repeat(2))
    return np.array([min(each) for each in near]).reshape(-1, 2)


def faults(segments: Segments, band_hz: Floats, extended: bool) -> Iterator[str]:
    """Where the mesh breaks NEC-2's guidelines. `extended` is the kernel that EK turns on."""
    length, radius, nodes = lengths(segments), segments["radius"], junctions(segments)
    longest_m, shortest_m = LIGHT_M_PER_S / band_hz

    def step(sizes: Floats) -> Floats:
        least = np.full(nodes.size, np.inf)
        np.minimum.at(least, nodes, sizes[:, None])
        return np.asarray(sizes / least[nodes].min(1))

    slender = 2 if extended else 8
    broken = {
        "over a tenth of the shortest wavelength": length > 0.1 * shortest_m,
        "under 0.0001 of the longest wavelength": length < 1e-4 * longest_m,
        f"shorter than {slender} radii": length < slender * radius,
        "over 5 times as long as a segment that they join": step(length) > 5.001,
        "over 5 times as thick as a segment that they join": step(radius) > 5.001,
    }
    for fault, where in broken.items():
        if where.any():
            yield f"{where.sum()} segments, first on tag {segments['tag'][where][0]}, are {fault}"
