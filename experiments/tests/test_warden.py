# SPDX-License-Identifier: MIT
"""The warden kills only what bears its run's mark, and never keeps a run from working."""

import errno
import os
import resource
import secrets
import signal
import subprocess
import sys

import pytest

from rtgpu_cli.run import warden
from rtgpu_cli.run.custody import Custody

MARK = 2**62 | secrets.randbits(62)


def refuse(*_):
    raise OSError(errno.ENOSYS, "not in this sandbox")


def was_killed(process):
    """A SIGKILL that is on its way wins against this later signal."""
    process.terminate()
    return process.wait(60) == -signal.SIGKILL


@pytest.fixture
def pair(monkeypatch):
    """A marked process and a stranger. The warden sees no other."""
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as marked,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger,
    ):
        try:
            resource.prlimit(marked.pid, warden.RLIMIT_LOCKS, (MARK, resource.RLIM_INFINITY))
        except (OSError, ValueError):
            pytest.skip("needs the right to set RLIMIT_LOCKS")
        monkeypatch.setattr(warden, "_pids", lambda: [marked.pid, stranger.pid])
        yield marked, stranger


@pytest.mark.parametrize("has_pidfd", [True, False])
def test_a_stranger_that_got_a_marked_processes_id_is_spared(pair, monkeypatch, has_pidfd):
    prlimit, first_looks = resource.prlimit, {pair[1].pid: (MARK, MARK)}
    monkeypatch.setattr(
        resource, "prlimit", lambda pid, kind: first_looks.pop(pid, None) or prlimit(pid, kind)
    )
    if not has_pidfd:
        monkeypatch.setattr(os, "pidfd_open", refuse, raising=False)
    warden.kill_marked(MARK)
    assert [*map(was_killed, pair)] == [True, False]


def test_nobody_is_killed_where_everybody_seems_marked(pair, monkeypatch):
    monkeypatch.setattr(resource, "prlimit", lambda *_: (MARK, MARK))
    warden.kill_marked(MARK)
    assert not any(map(was_killed, pair))


@pytest.mark.parametrize("lack", ["/proc", "the limit"])
def test_a_kernel_that_cannot_tell_marks_fails_no_run(monkeypatch, lack):
    prlimit = resource.prlimit
    with Custody() as custody:
        if lack == "/proc":
            monkeypatch.setattr(os, "listdir", refuse)
        else:
            monkeypatch.setattr(resource, "prlimit", lambda pid, _: prlimit(pid, 999))
    monkeypatch.undo()
    assert custody._warden.returncode == -signal.SIGKILL


def test_the_loaders_complaints_do_not_hide_that_it_is_ready(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "gone.so"))
    with Custody():
        assert capsys.readouterr().err == ""


def test_one_that_cannot_start_costs_only_a_warning(monkeypatch, capsys):
    monkeypatch.setattr(sys, "executable", "false")
    with Custody():
        assert "did not start" in capsys.readouterr().err
