from __future__ import annotations

import errno
import importlib
import logging
import subprocess
import sys

import numpy as np
import pytest
from numba.core import event

from tridoa.base import compiler, files
from tridoa.base.kernel import kernel, scratch

SOURCE = """
from __future__ import annotations
from tridoa.base.kernel import kernel
from factors import factor

@kernel
def triple(x) -> int:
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
        compiler._announce.cache_clear()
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


@pytest.mark.parametrize("damage", [lambda data: data[:99], lambda _: b"", flipped])
def test_a_damaged_cache_is_mended(compiles, tmp_path, damage):
    assert compiles()
    (file,) = tmp_path.rglob("*.kernel")
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_read_only_install_and_home_use_our_cache_or_none(compiles, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file in the way stops root too
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    assert [compiles(), compiles()] == [True, False]
    assert list(files.cache_dir().rglob("*.kernel"))
    monkeypatch.setenv("TRIDOA_CACHE", "/dev/null/cache")
    assert [compiles(), compiles()] == [True, True]


def test_a_constant_that_changes_in_another_module_is_noticed(compiles, monkeypatch):
    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setenv("FACTOR", "2")
    assert compiles(answer=28)


def test_a_full_disk_costs_only_time(compiles, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.replace", full)
    assert [compiles(), compiles()] == [True, True]


@kernel
def fill(table, rows, factor) -> int:
    for row in range(len(rows)):
        rows[row]["value"] = factor * table[row, -1]
    return table.size


@pytest.mark.parametrize("kind", [np.int16, np.float64])
def test_arrays_arrive_with_their_type_shape_and_place(kind):
    table, rows = np.arange(12, dtype=kind).reshape(4, 3), np.zeros(4, "u1,f8")
    rows.dtype.names = "mark", "value"
    assert fill(table[1:], rows[:2], np.float32(0.5)) == 9
    assert rows["value"].tolist() == [2.5, 4, 0, 0]
    with pytest.raises(TypeError, match="contiguous"):
        fill(table[:, :2], rows, np.float32(0.5))


def test_scratch_is_aligned_and_kept_for_each_use():
    first = scratch("test", (3, 5), np.int16)
    assert first.ctypes.data % 64 == 0
    assert scratch("test", (3, 5), np.int16) is first is not scratch("other", (3, 5), np.int16)


@pytest.mark.parametrize("engine", ["fixed", "float"])
def test_a_second_run_does_without_numba_and_scipy(engine):
    program = f"""
import sys, numpy as np, tridoa
counts = 999 * np.cos(np.arange(4096)[:, None] + [0, 1, 2]) + np.random.normal(0, 9, (4096, 3))
assert len(tridoa.locate(counts.astype("i2"), sample_rate_hz=80e6, engine="{engine}"))
print({{"numba", "scipy"}} & sys.modules.keys())
"""
    printed = [subprocess.check_output([sys.executable, "-c", program]) for _ in range(2)]
    assert printed[1] == b"set()\n"
