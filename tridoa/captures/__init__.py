"""Users' captures, in any format, as blocks of the core's counts with a mark on each spoilt one.

A reader in `formats` gives a `Recording`: the samples, and what the file states. `open_capture`
applies that, in one place for all formats: `stated` interprets it, `channels` picks the antennas,
`timeline` finds the times, `levels` makes counts, and `baseband` makes complex samples real.
A guess may refuse a file or flag its samples, but never decides what they mean.
"""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tridoa.base import utc
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures import baseband, formats, multifile, stated, timeline, unapplied
from tridoa.captures.capture import Block, Capture, CaptureInfo
from tridoa.captures.channels import select, separated
from tridoa.captures.formats import READERS, in_memory, listing, name_of, raw_layout
from tridoa.captures.levels import AdcRange, find_levels
from tridoa.captures.recording import ReadOptions, Recording

if TYPE_CHECKING:
    from tridoa.captures.matrices import SpectralMatrices
    from tridoa.config.instrument import Instrument

__all__ = ["READERS", "Block", "Capture", "Source", "open_capture", "open_matrices"]

File = str | os.PathLike[str]
Source = File | Sequence[File] | NDArray[Any]

MAX_CENTRE_HZ = 1e12


def open_capture(
    source: Source,
    *,
    sample_rate_hz: float | None = None,
    channels: str | Sequence[str | int] | None = None,
    variable: str | Sequence[str] | None = None,
    adc_bits: int | None = None,
    full_scale: float | None = None,
    raw_type: str | None = None,
    raw_channels: int | None = None,
    centre_frequency_hz: float | None = None,
    start_time: str | datetime | np.datetime64 | None = None,
    instrument: Instrument | None = None,
    like: Capture | None = None,
) -> Capture:
    """Open a file, a list of files that each hold one channel, or an array of shape (samples, 3).

    Args:
        sample_rate_hz: needed if the file does not state it, and preferred if it does.
        channels: the three antennas, by name or by number from 1.
        variable: the array to read from a file that holds several, or one for each antenna.
        adc_bits: the ADC's width, for integer samples. It fixes the scale and the rails.
        full_scale: the same for volts: the rails lie at plus and minus this.
        raw_type: the type of a raw file's samples; by default little-endian int16.
        raw_channels: how many channels a raw file interleaves; by default 3.
        centre_frequency_hz: the radio frequency at the middle of complex baseband.
        start_time: of the first sample, in ISO 8601; UTC unless it names a zone.
        instrument: whose ADC the counts are to suit; by default 14 bits.
        like: a capture whose scale this one takes, and whose rate and centre it must share.
    """
    if sample_rate_hz is not None:
        timeline.checked_rate(sample_rate_hz)
    start = None if start_time is None else utc.given(start_time)
    adc = AdcRange() if instrument is None else AdcRange(instrument.adc_bits, instrument.adc_shift)
    paths, names, wanted = _paths(source), listing(variable), listing(channels)
    name = name_of(paths, "the capture" if like is None else "the background")
    options = ReadOptions(sample_rate_hz, names, raw_type, raw_channels, centre_frequency_hz)
    with formats.opening(name) as files:
        if paths:
            if like is not None:  # they were given for that capture, whose format may be another
                options = formats.applicable(paths[0], options)
            kind, recording = multifile.read(paths, options._replace(source=source), files)
        else:
            with formats.failures():
                kind, recording = "array", in_memory.read(source, options)
        ordered = len(names) > 2 or len(paths) > 1
        recording = select(separated(recording, options, wanted), wanted, ordered=ordered)
        offset_hz = instrument.offset_hz if instrument else 0
        stated_hz = None
        if recording.stated:
            unapplied.check_channels(recording)
            unapplied.check_frequencies(recording, options, offset_hz)
            recording, stated_hz = stated.frequency(recording, "rate", sample_rate_hz)
        if like is not None and not ("rate" in recording.stated or recording.is_timed):
            stated_hz = like.about.sample_rate_hz
        times = timeline.of(recording, stated_hz, sample_rate_hz, start)
        centre_hz = None
        if recording.is_complex:
            recording, centre_hz = _tuned(recording, centre_frequency_hz, times.rate_hz, like)
        elif recording.stated and not offset_hz:
            unapplied.check_direct(recording, times.rate_hz)
        if (codes := recording.columns[0].codes) is not None and (
            codes.kind == "u" or kind == "text"
        ):
            raw_layout.check_offset_binary(recording.read(0, min(2048, recording.samples)))
        levels = find_levels(recording, adc, adc_bits, full_scale)
        if recording.is_complex:
            levels = baseband.with_headroom(levels, recording.columns[0].codes is not None)
        capture = Capture(name, kind, recording, times, centre_hz, levels)
        if like is not None:
            _check_alike(capture, like)
            capture.match(like)
        capture.files = files.pop_all() if paths else None
    return capture


def open_matrices(
    source: Any,
    *,
    variable: str | Sequence[str] | None = None,
    channels: str | Sequence[str | int] | None = None,
    average: float | None = None,
    start_time: str | datetime | np.datetime64 | None = None,
) -> SpectralMatrices | None:
    """The matrices in a file or in a mapping of arrays, or None if it holds a waveform.

    They are the array called `matrices`, or the `variable` whose shape ends in (3, 3). Two
    variables may be named, if their names say that they are the real and the imaginary part.
    """
    if not (_has_names(paths := _paths(source)) or isinstance(source, Mapping)):
        return None
    from tridoa.captures import matrices

    name, start = (
        name_of(paths, "the matrices"),
        None if start_time is None else utc.given(start_time),
    )
    with formats.opening(name) as files, formats.failures():
        kind, stored = (
            formats.variables(paths[0], files, source)
            if paths
            else ("array", in_memory.variables(source))
        )
        if (notes := matrices.among(stored, listing(variable))) is None:
            return None
        found = matrices.SpectralMatrices(name, kind, notes, listing(channels), average, start)
        found.files = files.pop_all()
    return found


def listed(source: Source, files: ExitStack) -> Source:
    """The source, for both `open_matrices` and `open_capture` to look at with one opening."""
    if not _has_names(paths := _paths(source)):
        return source
    with formats.opening(name_of(paths, "")):
        return formats.Listed(paths[0], files)


def _has_names(paths: list[Path]) -> bool:
    return len(paths) == 1 and formats.by_suffix(paths[0]) in ("npz", "hdf5", "netcdf", "cdf")


def _paths(source: Any) -> list[Path]:
    if isinstance(source, np.ndarray):
        return []
    each = source if isinstance(source, list | tuple) else [source]
    return [*map(Path, each)] if all(isinstance(path, str | os.PathLike) for path in each) else []


def _tuned(
    recording: Recording, given_hz: float | None, rate_hz: float, like: Capture | None
) -> tuple[Recording, float]:
    """A complex recording unfolded, and its centre."""
    recording, stated_hz = stated.frequency(recording, "centre", given_hz)
    if stated_hz is None and like is not None:
        stated_hz = like.about.centre_frequency_hz
    centre_hz = stated_hz if given_hz is None else given_hz
    if centre_hz is None:
        raise TridoaError(
            "it holds complex baseband, and states no centre frequency; give it with "
            "--centre-frequency (centre_frequency_hz in Python)"
        )
    if not 0 <= centre_hz <= MAX_CENTRE_HZ:
        raise TridoaError(
            f"the centre frequency must be from 0 to {MAX_CENTRE_HZ:g} Hz, not {centre_hz:g}"
        )
    if stated_hz is not None and not math.isclose(centre_hz, stated_hz, rel_tol=1e-9):
        log.warning(
            "using a centre of %.10g Hz, though the file has %.10g Hz", centre_hz, stated_hz
        )
    if centre_hz < rate_hz / 2:
        log.warning(
            "about a centre of %g Hz, the lowest %g Hz of the baseband lie below 0 Hz and are not "
            "searched; if it was tuned higher, give --centre-frequency",
            centre_hz,
            rate_hz / 2 - centre_hz,
        )
    return baseband.unfolded(recording), float(centre_hz)


def _check_alike(capture: Capture, other: Capture) -> None:
    def tuning(about: CaptureInfo) -> str:
        centre_hz = about.centre_frequency_hz
        kind = "real samples" if centre_hz is None else f"baseband about {centre_hz:.10g} Hz"
        return f"{kind} at {about.sample_rate_hz:g} Hz"

    same_rate = math.isclose(capture.sample_rate_hz, other.sample_rate_hz, rel_tol=1e-4)
    same_centre = capture.about.centre_frequency_hz == other.about.centre_frequency_hz
    if not (same_rate and same_centre):
        raise TridoaError(
            f"it holds {tuning(capture.about)}, but {other.name} holds {tuning(other.about)}"
        )
