"""Temporary and growing files that withstand a full disk, or a run that is killed."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import IO

from tridoa.base.errors import TridoaError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class TemporaryFull(TridoaError):
    """The temporary folder has no room, which is no fault of the file being read."""


@contextmanager
def spool() -> Iterator[IO[bytes]]:
    """A temporary file with no name, for what would not fit in memory."""
    with unpacking(), tempfile.TemporaryFile() as file:
        yield file


@contextmanager
def unpacking() -> Iterator[None]:
    """Blames a lack of room on the temporary folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise TemporaryFull(
            f"there is no room in the temporary folder ({error.strerror}); "
            "free some, or name another folder in TMPDIR"
        ) from None


@contextmanager
def workroom(parent: Path) -> Iterator[Path]:
    """A hidden folder, locked while it is in use. Those that killed runs have left are removed."""
    host = zlib.crc32(os.fsencode(os.uname().nodename))  # another host's locks may not show
    prefix = f".tridoa-{host:08x}-"
    for left in parent.glob(f"{prefix}{'[0-9a-f]' * 12}"):
        with suppress(OSError):
            if any(left.glob("new*")):  # which is made once the lock is held
                with _holding(left):
                    shutil.rmtree(left)
    folder = parent / f"{prefix}{os.urandom(6).hex()}"
    folder.mkdir()
    with ExitStack() as stack:
        with suppress(OSError):  # where there are no locks, no other run removes it either
            stack.enter_context(_holding(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def _holding(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def append(file: FileIO, data: bytes) -> None:
    """Add all of `data` to the end of a file, or, if there is no room, none of it."""
    end, rest = file.seek(0, os.SEEK_END), memoryview(data)
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError:
        file.truncate(end)
        raise
