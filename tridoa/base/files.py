"""Writing files without harming anyone's, and the user's cache.

An output appears whole or not at all, and replaces only what an earlier run wrote.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tridoa.base import disk
from tridoa.base.errors import TridoaError
from tridoa.base.progress import log

StrPath = str | os.PathLike[str]
STATE = ".tridoa"  # inside an output folder: its manifests, locks and work in progress


def digest(*parts: bytes | str | Path) -> str:
    """A fingerprint of bytes, text, files (their contents) and folders (names and contents)."""
    whole = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path) and part.is_dir():
            part = digest(*(digest(name, part / name) for name in _files_in(part)))
        if isinstance(part, Path):
            with part.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        else:
            whole.update(hashlib.sha256(os.fsencode(part)).digest())
    return whole.hexdigest()[:32]


def _files_in(folder: Path) -> list[str]:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(name.as_posix() for name in names if not {"__pycache__", STATE} & {*name.parts})


def cache_dir() -> Path:
    """`$TRIDOA_CACHE`, or the user's cache. All of it can be deleted between runs."""
    from platformdirs import user_cache_path

    if named := os.environ.get("TRIDOA_CACHE"):
        return Path(named).absolute()
    usual = user_cache_path("tridoa").absolute()
    nearest = next(folder for folder in (usual, *usual.parents) if os.path.lexists(folder))
    if os.access(nearest, os.W_OK) and os.path.isdir(nearest):  # noqa: PTH112 (never raises)
        return usual
    # A read-only home. Programs are run from the cache, so no other user may have a hand in it.
    spare = Path(tempfile.gettempdir(), f"tridoa-cache-{os.getuid()}")
    spare.mkdir(0o700, exist_ok=True)
    status = spare.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise TridoaError(f"{usual} is read-only and {spare} is not private; set TRIDOA_CACHE")
    return spare


@contextmanager
def locked(path: Path, what: object) -> Iterator[None]:
    """Hold the lock file `path`, after waiting for any other process that is working on `what`."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        log.info("waiting for another run to finish with %s", what)
        held = lock.acquire()
    with held:
        yield


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """An empty folder that the caller's lock protects, whatever a killed run left there."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def cached_folder(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder `kind/key`. If it is missing, `build` fills an empty one, once."""
    folder = cache_dir() / kind / key
    if not folder.is_dir():
        with locked(folder.with_name(f"{key}.lock"), f"the cached {kind}"):
            if not folder.is_dir():
                with _staging(folder.with_name(f"{key}.partial")) as staging:
                    build(staging)
                    staging.rename(folder)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder whose path is safe in makefiles and shell scripts."""
    parent = Path(tempfile.gettempdir()).resolve()
    with tempfile.TemporaryDirectory(
        prefix="tridoa-", dir=parent if is_plain(parent) else "/tmp"
    ) as folder:
        yield Path(folder)


def is_plain(path: Path) -> bool:
    """Whether a path survives make and the shell without quotes."""
    return re.fullmatch(r"[\w./+-]+", str(path)) is not None


def named_output(path: StrPath) -> Path:
    """The path that a user means by a name, of which `-` is standard output."""
    return Path("/dev/stdout" if Path(path) == Path("-") else path)


def is_piped(path: StrPath) -> bool:
    """Whether an output of this name is standard output, which messages must then keep out of."""
    return named_output(path) == named_output("-")


def resolved(path: StrPath) -> Path:
    """The file that a path leads to, which need not exist."""
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise TridoaError(f"{path} is a link that leads back to itself")
    return target


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yield a temporary file with the same suffix, which becomes `path` if the block succeeds.

    This replaces whatever is there. For a path that a user named, see `output_file`.
    """
    target = resolved(path)
    if target.is_dir():
        raise TridoaError(f"{path} is a folder; name a file")
    with ExitStack() as stack:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary = (
                stack.enter_context(disk.workroom(target.parent)) / f"new{Path(path).suffix}"
            )
            temporary.touch()
        except FileExistsError:
            raise TridoaError(f"cannot write {path}: {Path(path).parent} is not a folder") from None
        except OSError as error:
            raise TridoaError(f"cannot write {path}: {error.strerror}") from None
        try:
            yield temporary
        except OSError as error:
            if error.errno in disk.NO_ROOM and error.filename in (None, str(temporary)):
                raise TridoaError(f"cannot write {path}: {error.strerror}") from None
            raise
        temporary.replace(target)


@contextmanager
def output_file(path: StrPath, kind: str) -> Iterator[Path]:
    """`atomic_file` for a path that a user named: refuses on entry to replace a file not ours.

    A file is ours if it is empty, or still exactly the output of this `kind` that its receipt
    describes. The receipt lies beside it, so it outlives the cache. A device or pipe is written
    directly, and a file behind a descriptor such as /dev/stdout is written through that.
    """
    path = named_output(path)
    if path.is_char_device() or path.is_fifo():
        yield path
        return
    if (number := _descriptor(path)) is not None:
        with scratch() as folder, (folder / path.name).open("w+b") as written:
            yield folder / path.name
            with open(number, "wb", closefd=False) as stream:
                shutil.copyfileobj(written, stream)
        return
    target = resolved(path)
    receipt = target.parent / STATE / "receipts" / target.name

    def foreign() -> bool:
        if not (target.is_file() and target.stat().st_size):
            return False
        return not (receipt.is_file() and digest(kind, target).encode() in receipt.read_bytes())

    if foreign():
        raise TridoaError(
            f"{path} exists and is not an unchanged output of this command; "
            "remove it or choose another name"
        )
    if target.is_file() and not target.stat().st_mode & 0o222:
        raise TridoaError(f"{path} is read-only; remove it or choose another name")
    with atomic_file(path) as temporary:
        if target.is_file():  # a private file stays private, and a shared one shared
            with suppress(OSError):
                temporary.chmod(target.stat().st_mode & 0o777 | 0o600)
        yield temporary
        if foreign():  # it was saved while we worked
            _set_aside(target)
        # Both generations are listed, so that a run killed at this point still knows its file.
        marks = [digest(kind, each) for each in (temporary, target) if each.is_file()]
        with suppress(TridoaError), atomic_file(receipt) as file:  # the result matters more
            file.write_text("\n".join(marks) + "\n")


def _descriptor(path: Path) -> int | None:
    """The number of the open file of this process that the path leads to, if it does."""
    while path.is_symlink() and path.exists():
        if path.parent.resolve() == Path("/proc/self/fd").resolve():
            return int(path.name)
        path = path.parent / path.readlink()
    return None


class Manifest:
    """The files that one job wrote in an output folder, and the key of what it made them from."""

    def __init__(self, folder: Path, job: str) -> None:
        self.folder = folder
        self.path = folder / STATE / f"{job}.json"
        self.key: str | None = None
        self.files: dict[str, list[str]] = {}  # name: digests, two while it is being replaced
        if self.path.is_file():
            try:
                stored = json.loads(self.path.read_bytes())
                if stored["format"] != 1 or not all(map(_stays_inside, stored["files"])):
                    raise ValueError
                self.key, self.files = stored["key"], dict(stored["files"])
            except (ValueError, KeyError, TypeError):
                raise TridoaError(
                    f"{self.path} is damaged or from another version; choose another folder"
                ) from None

    def owns(self, name: str) -> bool:
        """Whether this file is there, as the job wrote it."""
        file = self.folder / name
        return name in self.files and file.is_file() and digest(file) in self.files[name]

    def holds(self, key: str) -> bool:
        """Whether the job finished with this key and all its files are intact."""
        return self.key == key and all(map(self.owns, self.files))

    def check(self, entries: Iterable[str] | None = None) -> None:
        """Refuse if any of these top-level names (by default, anything) is someone else's."""
        if self.folder.exists() and not self.folder.is_dir():
            raise TridoaError(f"{self.folder} is a file; name a folder")
        if entries is None:
            entries = [] if self.path.is_file() else [p.name for p in self.folder.glob("*")]
        for entry in sorted({*entries} - {STATE} - {Path(name).parts[0] for name in self.files}):
            path = self.folder / entry
            if any(path.iterdir()) if path.is_dir() else path.exists():
                raise TridoaError(
                    f"{path} is not from an earlier run of this command; "
                    "move it or choose another output folder"
                )

    def install(self, staging: Path, key: str | None = None) -> None:
        """Move in the files of `staging` in place of the job's earlier ones."""
        old = {name: [digest(self.folder / name)] for name in self.files if self.owns(name)}
        new = {name: [digest(staging / name)] for name in _files_in(staging)}
        # Claim both generations first, so that a run killed half way still knows its files.
        self._save(None, {name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name in old.keys() - new.keys():
            (self.folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.folder / parent).rmdir()
        for name in new:
            target = self.folder / name
            if os.path.lexists(target) and not self.owns(name):
                _set_aside(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging / name, target)
        self._save(key, new)

    def _save(self, key: str | None, files: dict[str, list[str]]) -> None:
        self.key, self.files = key, files
        with atomic_file(self.path) as file:
            file.write_text(json.dumps({"format": 1, "key": key, "files": files}, indent=1))


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _set_aside(path: Path) -> None:
    names = (path.with_name(f"{path.name}.~{n}~") for n in itertools.count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    log.warning("%s was not as tridoa left it, and is kept as %s", path, kept.name)


@contextmanager
def output_folder(
    path: StrPath,
    *,
    job: str = "output",
    entries: Iterable[str] | None = None,
    key: str | None = None,
) -> Iterator[Path]:
    """Yield an empty staging folder, whose files move into `path` if the block succeeds.

    They replace what the same `job` wrote there before. Files added since stay, and one that was
    edited is kept as `NAME.~1~`. A folder with other contents is refused on entry, unless
    `entries` lists the top-level names to be written and those are free. `key` goes in the
    manifest, for `Manifest.holds`.
    """
    folder = Path(path)
    Manifest(folder, job).check(entries)
    lock, fresh = folder / STATE / f"{job}.lock", not folder.exists()
    with locked(lock, folder):
        try:
            with _staging((folder / STATE / f"{job}.partial").absolute()) as staging:
                yield staging
                Manifest(folder, job).install(staging, key)
        except BaseException:
            with suppress(OSError):  # a first run that fails leaves nothing behind
                if [*lock.parent.iterdir()] == [lock]:
                    lock.unlink()
                    lock.parent.rmdir()
                    if fresh:
                        folder.rmdir()
            raise
