import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridoa.base import disk, files
from tridoa.base.errors import TridoaError


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRIDOA_CACHE", str(tmp_path_factory.mktemp("a cache")))


def fill(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(folder, contents, **options):
    with files.output_folder(folder, **options) as staging:
        assert not any(staging.iterdir())
        fill(staging, contents)


def listing(folder):
    found = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in found.items() if files.STATE + "/" not in name}


def save(path, text, kind="rows", **options):
    with files.output_file(path, kind, **options) as temporary:
        temporary.write_text(text)


@given(st.lists(st.binary(max_size=2), max_size=3), st.lists(st.binary(max_size=2), max_size=3))
def test_digests_are_equal_only_for_equal_parts(first, second):
    assert (files.digest(*first) == files.digest(*second)) == (first == second)


def test_a_folders_digest_follows_names_and_contents_but_not_its_place(tmp_path):
    variants = [{"a": "1"}, {"a": "1", "__pycache__/a.pyc": "x"}, {"b": "1"}, {"a": "2"}]
    for index, contents in enumerate(variants):
        fill(tmp_path / str(index), contents)
    plain, compiled, renamed, edited = (files.digest(tmp_path / str(i)) for i in range(4))
    assert plain == compiled
    assert len({plain, renamed, edited}) == 3


def test_an_interrupted_write_keeps_the_old_file_and_leaves_no_other(tmp_path):
    fill(tmp_path, {"rows.csv": "old"})
    with pytest.raises(KeyboardInterrupt), files.atomic_file(tmp_path / "rows.csv") as temporary:
        assert temporary.suffix == ".csv"
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert listing(tmp_path) == {"rows.csv": "old"}


def test_an_impossible_output_is_named(tmp_path):
    fill(tmp_path, {"file": "x"})
    with pytest.raises(TridoaError, match="is a folder"):
        save(tmp_path, "")
    with pytest.raises(TridoaError, match=r"cannot write .*rows\.csv"):
        save(tmp_path / "file" / "rows.csv", "")
    with pytest.raises(TridoaError, match="is a file"):
        publish(tmp_path / "file", {})


def test_a_command_replaces_its_own_output_and_nothing_else(tmp_path):
    fill(tmp_path, {"notes.csv": "mine", "empty.csv": ""})
    save(tmp_path / "capture.npy", "samples", kind="capture")
    save(tmp_path / "rows.csv", "head\n1")
    shutil.rmtree(files.cache_dir())
    for name in ("rows.csv", "empty.csv"):
        save(tmp_path / name, "head\n2")
        assert (tmp_path / name).read_text() == "head\n2"
    fill(tmp_path, {"rows.csv": "head\n2\nmerged by hand"})
    before = listing(tmp_path)
    for name in ("notes.csv", "capture.npy", "rows.csv"):
        with pytest.raises(TridoaError, match=f"{name} exists"):
            save(tmp_path / name, "head\n3")
    assert listing(tmp_path) == before


def test_a_file_saved_while_we_work_is_kept(tmp_path):
    with files.output_file(tmp_path / "rows.csv", "rows") as temporary:
        temporary.write_text("ours")
        fill(tmp_path, {"rows.csv": "mine"})
    assert listing(tmp_path) == {"rows.csv": "ours", "rows.csv.~1~": "mine"}


@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_file_behind_a_descriptor_keeps_what_others_write_to_it(tmp_path, mode):
    with (tmp_path / "all.csv").open(mode, buffering=1) as stream:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{stream.fileno()}")
        print("before", file=stream)
        save(tmp_path / "stdout", "rows\n")
        print("after", file=stream)
    assert (tmp_path / "all.csv").read_text() == "before\nrows\nafter\n"


def test_without_a_home_the_cache_is_a_private_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("TRIDOA_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert files.cache_dir().parent == tmp_path
    files.cache_dir().chmod(0o777)
    with pytest.raises(TridoaError, match="not private; set TRIDOA_CACHE"):
        files.cache_dir()


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text)
        save(pipe, "rows")
    assert received.result() == "rows"
    assert pipe.is_fifo()


def test_a_rerun_replaces_our_files_and_keeps_added_and_edited_ones(tmp_path):
    folder = tmp_path / "my run"
    publish(folder, {"same": "1", "gone/deep": "1", "edited": "1", "abandoned": "1"})
    fill(folder, {"edited": "mine", "abandoned": "mine", "added/x": "mine", "new": "mine"})
    publish(folder, {"same": "2", "edited": "2", "new": "2"})
    ours = dict.fromkeys(["same", "edited", "new"], "2")
    theirs = dict.fromkeys(["edited.~1~", "new.~1~", "abandoned", "added/x"], "mine")
    assert listing(folder) == ours | theirs
    assert not (folder / "gone").exists()


def test_someone_elses_folder_is_refused_unless_our_names_are_free(tmp_path):
    fill(tmp_path, {"hls/thesis.tex": "mine"})
    for entries in (None, ["hls"]):
        with pytest.raises(TridoaError, match="hls is not from an earlier run"):
            publish(tmp_path, {"hls/a": "1"}, entries=entries)
    assert [path.name for path in tmp_path.iterdir()] == ["hls"]
    publish(tmp_path, {"model/a": "1"}, entries=["model"])
    assert listing(tmp_path) == {"hls/thesis.tex": "mine", "model/a": "1"}


def test_a_failure_changes_nothing(tmp_path):
    publish(tmp_path / "old", {"a": "1"}, key="k")
    for name in ("old", "new"):
        with pytest.raises(TridoaError), files.output_folder(tmp_path / name) as staging:
            fill(staging, {"a": "2"})
            raise TridoaError
    assert listing(tmp_path) == {"old/a": "1"}
    assert files.Manifest(tmp_path / "old", "output").holds("k")
    assert not (tmp_path / "new").exists()


def test_a_run_stopped_while_moving_files_in_is_not_current_and_is_mended(tmp_path, monkeypatch):
    publish(tmp_path, {"a": "1", "b": "1"}, key="old")
    move = shutil.move

    def move_only_a(source, target):
        if target.name != "a":
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", move_only_a)
        publish(tmp_path, {"a": "2", "b": "2"}, key="new")
    assert not any(map(files.Manifest(tmp_path, "output").holds, ["old", "new"]))
    publish(tmp_path, {"a": "3", "b": "3"})
    assert listing(tmp_path) == {"a": "3", "b": "3"}


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"files": {"../outside": []}}, {"files": None}], ids=str
)
def test_a_foreign_manifest_is_refused(tmp_path, change):
    publish(tmp_path, {"a": "1"})
    manifest = files.Manifest(tmp_path, "output").path
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(TridoaError, match="damaged or from another version"):
        publish(tmp_path, {"a": "2"})


def test_a_cached_folder_is_built_once_by_many_and_never_half():
    built, start = [], threading.Barrier(4)

    def fail(folder):
        fill(folder, {"half": ""})
        raise TridoaError

    def build(folder):
        built.append(folder)
        fill(folder, {str(index): "x" for index in range(100)})

    def fetch(_):
        start.wait()
        return len(listing(files.cached_folder("things", "key", build)))

    with pytest.raises(TridoaError):
        files.cached_folder("things", "key", fail)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fetch, range(4))) == [100] * 4
    assert len(built) == 1


def test_scratch_avoids_a_temporary_folder_with_a_space(tmp_path, monkeypatch):
    (tmp_path / "my temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "my temp"))
    with files.scratch() as folder:
        assert folder.is_dir()
        assert " " not in str(folder)
    assert not folder.exists()


def test_a_replaced_file_keeps_its_permissions_and_a_read_only_one_is_kept(tmp_path):
    save(path := tmp_path / "rows.csv", "first")
    for mode in (0o600, 0o664):
        path.chmod(mode)
        save(path, "second")
        assert path.stat().st_mode & 0o777 == mode
    path.chmod(0o444)
    with pytest.raises(TridoaError, match="read-only"):
        save(path, "third")
    assert path.read_text() == "second"


def test_a_loop_of_links_is_named(tmp_path):
    (path := tmp_path / "rows.csv").symlink_to(path)
    with pytest.raises(TridoaError, match="leads back to itself"):
        save(path, "rows")


def test_what_a_killed_run_left_is_removed_and_a_running_ones_is_not(tmp_path):
    dying = "import os, sys; from tridoa.base import files\nwith files.atomic_file(sys.argv[1]): "
    subprocess.run([sys.executable, "-c", dying + "os.kill(os.getpid(), 9)", tmp_path / "a.csv"])
    assert len([*tmp_path.iterdir()]) == 1
    with files.atomic_file(tmp_path / "b.csv") as running:
        running.write_text("b")
        with files.atomic_file(tmp_path / "c.csv") as file:
            file.write_text("c")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"b.csv": "b", "c.csv": "c"}


def test_a_full_disk_is_blamed_on_the_right_place(tmp_path):
    full = OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(TridoaError, match=r"cannot write .*rows\.csv: No space"):
        with files.atomic_file(tmp_path / "rows.csv"):
            raise full
    with pytest.raises(TridoaError, match="no room in the temporary folder"):
        with files.atomic_file(tmp_path / "rows.csv"), disk.spool():
            raise full
    assert not [*tmp_path.iterdir()]
