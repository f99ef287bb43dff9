"""SigMF recordings and uncompressed archives."""

from __future__ import annotations

import itertools
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from sigmf import sigmffile

from tridoa.captures import units
from tridoa.captures.arrays import mapped
from tridoa.captures.recording import Options, Recording, codes_of, numbered
from tridoa.errors import TridoaError


def read(path: Path, options: Options, files: ExitStack) -> Recording:
    if path.suffix == ".sigmf-data" and not path.with_suffix(".sigmf-meta").is_file():
        raise TridoaError("its .sigmf-meta file is missing")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Data source")  # ends early, or in mid-sample
        recording = sigmffile.fromfile(path, skip_checksum=True)
    if recording.data_file is None:
        raise TridoaError("its .sigmf-data file is missing")
    dtype = sigmffile.dtype_info(recording.get_global_field("core:datatype"))["component_dtype"]
    codes_of(np.dtype(complex) if recording.is_complex_data else dtype)
    segments = recording.get_captures()
    if any(segment.get("core:header_bytes") for segment in segments[1:]):
        raise TridoaError("headers between capture segments are not supported")
    samples, channels = recording.sample_count, recording.num_channels
    with recording.data_file.open("rb") as file:
        array = mapped(file, recording.data_offset, (samples, channels), dtype)

    rate_hz = units.rate_hz("sample_rate", recording.get_global_field("core:sample_rate") or 0)
    first = recording.get_global_field("core:offset") or 0
    if segments and segments[-1]["core:sample_start"] - first > samples:
        raise TridoaError("truncated: it ends before its last capture segment starts")
    breaks = [
        after["core:sample_start"] - first
        for before, after in itertools.pairwise(segments)
        if not _follows(before, after, rate_hz or options.sample_rate_hz)
    ]
    return Recording(
        numbered(channels, dtype),
        samples,
        lambda start, stop: array.part(slice(start, stop)),
        rate_hz,
        breaks=np.array(sorted(breaks), np.int64),
    )


def _follows(before: dict[str, Any], after: dict[str, Any], rate_hz: float | None) -> bool:
    """Whether a capture segment carries straight on from the one before."""
    length: int = after["core:sample_start"] - before["core:sample_start"]
    if before.get("core:frequency") != after.get("core:frequency", before.get("core:frequency")):
        return False
    if "core:global_index" in after:
        earlier = before.get("core:global_index", before["core:sample_start"])
        return bool(after["core:global_index"] - earlier == length)
    if "core:datetime" not in after:
        return True
    if "core:datetime" not in before or not rate_hz:
        return False
    start, end = (np.datetime64(s["core:datetime"].rstrip("Zz"), "ns") for s in (before, after))
    return bool(abs((end - start) / np.timedelta64(1, "s") * rate_hz - length) < 0.5)
