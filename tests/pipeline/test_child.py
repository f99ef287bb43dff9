import os
import subprocess
import sys

import pytest

from tridoa.errors import TridoaError
from tridoa.pipeline import child


def test_a_result_comes_back_from_another_process():
    assert child.call("os:getppid") == os.getpid()


def test_a_fault_comes_back_as_one_line(tmp_path, capfd):
    with pytest.raises(TridoaError, match=r"^\[Errno 2\].*absent"):
        child.call("os:stat", tmp_path / "absent")
    assert not capfd.readouterr().err


def test_a_killed_child_is_a_failure():
    with pytest.raises(TridoaError, match=r"ended early \(Killed\)"):
        child.call("signal:raise_signal", 9)


def test_what_a_child_started_ends_when_the_parent_is_killed():
    program = (
        "from tridoa.pipeline import child;"
        "child.call('subprocess:call', ['sh', '-c', 'echo started; sleep 60; echo survived'])"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.kill()
        assert parent.stdout.read() == b""
