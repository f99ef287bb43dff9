"""One file for each channel, as LeCroy, Siglent and Tektronix oscilloscopes save them."""

from __future__ import annotations

import re
from contextlib import ExitStack
from pathlib import Path

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.captures import channels, formats
from tridoa.captures.recording import ReadOptions, Recording

# Not the end of a word, as in batch1 or epoch2, unless a capital sets it off.
_CHANNEL = re.compile(
    r"(?:(?<![A-Za-z])(?i:c|ch|chan|channel)|(?<![A-Z])C(?i:h|han|hannel)|(?i:chan|channel))"
    r"[ _-]?0?([0-8])(?!\d)"
)


def read(paths: list[Path], options: ReadOptions, files: ExitStack) -> tuple[str, Recording]:
    """One file's recording, or that of several side by side.

    A file of one channel named like C1Trace.csv brings C2Trace.csv and C3Trace.csv with it.
    """
    opened = {}
    if len(paths) == 1:
        opened[paths[0]] = _, recording = formats.read(paths[0], options, files)
        paths = _siblings(paths[0]) if len(recording.columns) <= 3 and recording.samples else []
        if len(paths) < 3 or len(channels.separated(recording, options).columns) != 1:
            return next(iter(opened.values()))
        log.info("it holds one channel, so reading %s", ", ".join(path.name for path in paths))
    elif len({path.resolve() for path in paths}) < len(paths):
        raise TridoaError("the same file is given twice")
    parts, options = {}, options._replace(one_channel=True)
    for path, label in zip(paths, _labels(paths), strict=True):
        try:
            kind, recording = opened.get(path) or formats.read(path, options, files)
            parts[label] = channels.separated(recording, options)
        except TridoaError as error:
            raise TridoaError(f"{path.name}: {error}") from None
    return kind, channels.side_by_side(parts)


def _siblings(path: Path) -> list[Path]:
    """The files whose names differ from this one's only in the number of a channel."""
    for found in _CHANNEL.finditer(path.name):
        before, after = path.name[: found.start(1)], path.name[found.end(1) :]
        named = [path.with_name(f"{before}{number}{after}") for number in range(9)]
        if len(existing := [other for other in named if other.is_file()]) > 1:
            return existing
    return []


def _labels(paths: list[Path]) -> list[str]:
    """C1, C2 and so on, if the files' names tell channels apart, and otherwise those names."""
    for found in zip(*(_CHANNEL.finditer(path.name) for path in paths), strict=False):
        if len({each[1] for each in found}) == len(paths):
            return [each[0] for each in found]
    is_distinct = len({path.stem for path in paths}) == len(paths)
    return [formats.name_of([Path(path.stem) if is_distinct else path], "") for path in paths]
