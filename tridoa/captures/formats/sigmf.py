"""SigMF: recordings, collections with a recording for each channel, and uncompressed archives."""

from __future__ import annotations

import hashlib
import json
import tarfile
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from sigmf import sigmffile

from tridoa.base import utc
from tridoa.base.errors import TridoaError
from tridoa.base.progress import task
from tridoa.captures import channels, stated
from tridoa.captures.arrays import MAX_CHANNELS, interleaved, mapped
from tridoa.captures.recording import (
    Clock,
    Epoch,
    Indices,
    ReadOptions,
    Recording,
    Statement,
    listed,
)

WHOLE = ("num_channels", "offset", "sample_start", "global_index", "header_bytes", "trailing_bytes")
NUMBERS: dict[str, tuple[type, ...]] = {f"core:{key}": (int,) for key in WHOLE}
NUMBERS |= {"core:sample_rate": (int, float), "core:frequency": (int, float)}
META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
_CHANNEL_INDEX = "spatial:channel_index"
PIECE = 2**22


class Member(NamedTuple):
    """A file, or its place in an archive."""

    path: Path
    offset: int
    size: int

    def content(self, start: int = 0, size: int = 2**30) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset + start)
            return file.read(min(size, self.size - start))

    def check(self, sha512: str | None, name: str) -> None:
        digest = hashlib.sha512()
        with task("checking", self.size, "B") as advance:
            for start in range(0, self.size if sha512 else 0, PIECE):
                digest.update(self.content(start, PIECE))
                advance(PIECE)
        if sha512 and digest.hexdigest() != sha512.lower():
            raise TridoaError(f"{name} is damaged or changed: its SHA-512 is not the one stated")


class Folder:
    """The files beside a path or, if that is an archive, those within it."""

    def __init__(self, path: Path) -> None:
        self.path, self.archived = path, {}
        if path.suffix.lower() == ".sigmf":
            with tarfile.open(path, "r:") as archive:
                members = [each for each in archive if each.isfile()]
            self.archived = {m.name: Member(path, m.offset_data, m.size) for m in members}

    def member(self, name: str) -> Member:
        found = self.archived.get(name)
        if not self.archived and (beside := self.path.parent / name).is_file():
            found = Member(beside, 0, beside.stat().st_size)
        if found is None:
            raise TridoaError(f"its {PurePosixPath(name).suffix} file is missing: {name}")
        return found

    def metadata(self, name: str) -> Any:
        try:
            return json.loads(self.member(name).content())
        except ValueError as error:
            raise TridoaError(f"its metadata is damaged, or not valid JSON: {error}") from None


def read(path: Path, options: ReadOptions, files: ExitStack) -> Recording:
    folder = Folder(path)
    inside = [*folder.archived] or [path.name.replace(DATA, META)]
    names = [name.removesuffix(META) for name in inside if name.endswith(META)]
    collections = [name for name in inside if name.endswith(COLLECTION)]
    if len(collections) == 1:
        names = _streams(folder, collections[0], names)
    by_leaf = {PurePosixPath(name).name: name for name in names}
    if len(by_leaf) < len(names):
        by_leaf = {name: name for name in names}
    wanted = options.variables or [*by_leaf]
    is_chosen = options.variables or len(collections) == 1 or len(names) == 1
    if not (is_chosen and wanted and {*wanted} <= by_leaf.keys()):
        raise TridoaError(
            f"it holds {len(names)} recording(s) ({listed([*by_leaf])}); choose one with "
            "--variable, or one for each antenna"
        )
    parts = {name: _recording(folder, by_leaf[name], options) for name in wanted}
    return channels.side_by_side(parts) if len(parts) > 1 else parts[wanted[0]]


def _streams(folder: Folder, collection: str, archived: list[str]) -> list[str]:
    """A collection's recordings, in its order or in that of the spatial extension."""
    names = []
    for stream in folder.metadata(collection)["collection"]["core:streams"]:
        name, sha512 = (stream["name"], stream.get("hash")) if "name" in stream else stream
        name = name.removesuffix(META)
        ending = f"/{PurePosixPath(name).name}"
        names.append(next((each for each in archived if f"/{each}".endswith(ending)), name))
        folder.member(names[-1] + META).check(sha512, name + META)
    return sorted(names, key=lambda n: folder.metadata(n + META)["global"].get(_CHANNEL_INDEX, 0))


def _recording(folder: Folder, name: str, options: ReadOptions) -> Recording:
    metadata = folder.metadata(name + META)
    about, segments = metadata["global"], metadata.get("captures", [])
    _check(about, segments)
    segments = sorted(segments, key=lambda segment: segment["core:sample_start"])
    dataset = about.get("core:dataset")
    data = folder.member(str(PurePosixPath(name).parent / dataset) if dataset else name + DATA)
    kind, count = sigmffile.dtype_info(about["core:datatype"]), about.get("core:num_channels", 1)
    header = segments[0].get("core:header_bytes", 0) if segments else 0
    size = data.size - header - about.get("core:trailing_bytes", 0)
    samples, spare = divmod(size, count * kind["sample_size"])
    starts = np.array([segment["core:sample_start"] for segment in segments], np.int64)
    # The standard counts from core:offset, but many writers count from the file's first sample.
    offset = about.get("core:offset", 0)
    starts -= offset if len(starts) and starts[0] >= offset else 0
    notes = metadata.get("annotations", [])
    ends = [n["core:sample_start"] + n.get("core:sample_count", 0) - offset for n in notes]
    if spare or max([0, *starts, *ends]) > samples:
        raise TridoaError("truncated: it ends in mid-sample, or before a segment or an annotation")
    data.check(about.get("core:sha512"), name + DATA)
    shape = (samples, count, 2) if kind["is_complex"] else (samples, count)
    with data.path.open("rb") as file:
        found = interleaved(mapped(file, data.offset + header, shape, kind["component_dtype"]))

    statements = [Statement(key, about[key]) for key in about if key == "core:sample_rate"]
    for key, value in (about | next(iter(segments), {})).items():  # of the extensions
        label = key.rpartition(":")[2]
        is_plain = "{" not in (text := json.dumps(value)) and text.count("[") < 2
        if is_plain and stated.meaning(label) not in ("rate", "centre", "start", "zone"):
            statements.append(Statement(label, value))
    if segments:
        rate_hz = options.sample_rate_hz or about.get("core:sample_rate") or 1.0  # else refused
        found.clocks = {"": _clock(segments, starts, rate_hz)}
        centres = [segments[0].get("core:frequency", np.nan)]
        for segment in segments[1:]:
            centres.append(segment.get("core:frequency", centres[-1]))
        found.breaks = starts[1:][np.diff(np.nan_to_num(centres)) != 0]
        if np.nan_to_num(centres).any() or found.is_complex:
            statements.append(Statement("centre frequency", centres, starts=starts))
    if "spatial:phase_offset" not in next(iter(segments), {}):
        statements.append(Statement("phase_offset", 0))
    found.stated = stated.collect(statements)
    return found


def _clock(segments: list[dict[str, Any]], starts: Indices, rate_hz: float) -> Clock:
    """The segments' times, from their dates and from the count of the ADC's samples."""
    elapsed, origin = [0], _date(segments[0])
    first = index = segments[0].get("core:global_index", segments[0]["core:sample_start"])
    for segment, length in zip(segments[1:], np.diff(starts).tolist(), strict=True):
        counted = segment.get("core:global_index", index + length) - index
        now, date = elapsed[-1] + round(counted / rate_hz * 1e9), _date(segment)
        if date is not None:
            origin = date - now if origin is None else origin
            # Dates may be coarse, so beside a count of samples only a whole second matters.
            if "core:global_index" not in segment or abs(date - origin - now) > utc.SECOND:
                now = date - origin
        elapsed.append(now)
        index += counted
    # With a count, channels are compared by it. The epoch makes up for the offset.
    counted_ns = round(first / rate_hz * 1e9) if "core:global_index" in segments[0] else 0
    found = np.array(elapsed, np.int64) + counted_ns
    epoch = None if origin is None else Epoch(origin - counted_ns, skips_leaps=False)
    return Clock("its segments", lambda a, b: found[a:b], 1e-9, epoch, starts)


def _date(segment: dict[str, Any]) -> int | None:
    date = utc.parse(str(segment.get("core:datetime")))
    if date is None and "core:datetime" in segment:
        raise TridoaError(f"core:datetime {str(segment['core:datetime'])[:40]!r} is not ISO 8601")
    return date


def _check(about: dict[str, Any], segments: list[dict[str, Any]]) -> None:
    """Name the faults of a hand-written file, and what it needs that is not applied here."""
    for section in (about, *segments):
        for key, kinds in NUMBERS.items():
            if key in section and type(section[key]) not in kinds:
                kind = "number" if float in kinds else "whole number"
                raise TridoaError(f"{key} must be a {kind}, not {json.dumps(section[key]):.40}")
    if "core:datatype" not in about:
        raise TridoaError("its metadata has no core:datatype")
    if any(segment.get("core:header_bytes") for segment in segments[1:]):
        raise TridoaError("headers between capture segments are not supported")
    if not 1 <= about.get("core:num_channels", 1) <= MAX_CHANNELS:
        raise TridoaError(f"core:num_channels must be from 3 to {MAX_CHANNELS}")
    for extension in about.get("core:extensions", ()):
        is_needed = isinstance(extension, dict) and extension.get("optional") is False
        if is_needed and extension.get("name") not in ("spatial", "antenna", "signal"):
            raise TridoaError(f"it needs the extension {extension.get('name')}, which is not read")
