# SPDX-License-Identifier: MIT
"""The warden kills only what bears its run's mark, and never keeps a run from working."""

import errno
import os
import resource
import secrets
import signal
import subprocess
import sys
from pathlib import Path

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
    warden.kill_marked(MARK, warden.in_limit)
    assert [*map(was_killed, pair)] == [True, False]


@pytest.mark.parametrize("flaw", ["refuses the mark", "lacks the limit", "shares the limit"])
def test_where_the_limit_carries_no_mark_the_environment_does(cli, monkeypatch, capsys, flaw):
    prlimit, custody = resource.prlimit, Custody()
    if flaw == "refuses the mark":
        monkeypatch.setattr(resource, "setrlimit", refuse)
    elif flaw == "lacks the limit":
        monkeypatch.setattr(resource, "prlimit", lambda pid, _: prlimit(pid, 999))
    else:
        monkeypatch.setattr(resource, "prlimit", lambda _, kind: prlimit(custody._warden.pid, kind))
    with custody:
        marked = subprocess.Popen(["sleep", "60"], env=os.environ | custody.environment())
        stranger = subprocess.Popen(["sleep", "60"])
        cli.wait_until(lambda: Path(f"/proc/{marked.pid}/environ").read_bytes())
    assert [was_killed(marked), was_killed(stranger)] == [True, False]
    assert capsys.readouterr().err == ""


def test_under_a_hard_limit_a_killed_runner_still_leaves_no_descendant(cli):
    cli.script("odd", "trap '' TERM; LEAF=1 setsid sleep 600 & \"$GPUSPIN\"")
    runner = cli.start_run(
        '[[task]]\nname = "odd"\nperiod = "20ms"\ncommand = ["./odd"]\n',
        duration="1h",
        preexec_fn=lambda: resource.setrlimit(warden.RLIMIT_LOCKS, (100, 100)),
    )
    cli.wait_until(lambda: cli.processes("LEAF=1"))
    runner.kill()
    cli.finish(runner, -signal.SIGKILL)
    cli.wait_until(lambda: not cli.processes())
    for domain in cli.domains():
        domain.unlink(missing_ok=True)


def test_a_host_that_hides_its_processes_costs_only_a_warning(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", refuse)
        with Custody() as custody:
            pass
    assert "a task may outlive it" in capsys.readouterr().err
    assert custody._warden.returncode == -signal.SIGKILL


def test_the_loaders_complaints_do_not_hide_that_it_is_ready(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "gone.so"))
    with Custody():
        assert capsys.readouterr().err == ""


def test_one_that_cannot_start_costs_only_a_warning(monkeypatch, capsys):
    monkeypatch.setattr(sys, "executable", "false")
    with Custody():
        assert "did not start" in capsys.readouterr().err
