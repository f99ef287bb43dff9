import errno
import importlib
import logging
import sys

import pytest
from numba.core import event

from tridoa.base import files, kernel

SOURCE = """
from tridoa.base.kernel import kernel
from factors import factor

@kernel
def triple(x):
    return factor() * x
"""
FACTORS = """
import os
from tridoa.base.kernel import kernel

FACTOR = int(os.environ.get("FACTOR", 3))

@kernel
def factor():
    return FACTOR
"""


@pytest.fixture
def compiles(tmp_path, monkeypatch, caplog):
    """Loads a kernel as a new run would, and tells whether it had to be compiled."""
    (tmp_path / "loops.py").write_text(SOURCE)
    (tmp_path / "factors.py").write_text(FACTORS)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("TRIDOA_CACHE", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    caplog.set_level(logging.INFO, "tridoa")

    def run(answer=42):
        kernel._announce.cache_clear()
        caplog.clear()
        triple = importlib.import_module("loops").triple
        with event.install_recorder("numba:compile") as compiled:
            assert triple(14) == answer
        del sys.modules["loops"], sys.modules["factors"]
        assert compiled.buffer or "compiling" not in caplog.text
        return bool(compiled.buffer)

    return run


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("*.nbi", lambda data: data[:9]), ("*.nbc", lambda _: b""), ("*.nbc", flipped)],
)
def test_a_damaged_cache_is_mended(compiles, tmp_path, pattern, damage):
    assert compiles()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_read_only_install_and_home_use_our_cache_or_none(compiles, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file in the way stops root too
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    assert [compiles(), compiles()] == [True, False]
    assert list(files.cache_dir().rglob("*.nbc"))
    monkeypatch.setenv("TRIDOA_CACHE", "/dev/null/cache")
    assert [compiles(), compiles()] == [True, True]


def test_a_constant_that_changes_in_another_module_is_noticed(compiles, monkeypatch):
    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setenv("FACTOR", "2")
    assert compiles(answer=28)


def test_a_full_disk_costs_only_time(compiles, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.replace", full)
    assert [compiles(), compiles()] == [True, True]
