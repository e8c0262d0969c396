# SPDX-License-Identifier: MIT
"""`rtgpu top`. liblitmus-gpu's watch_test.cpp has the snapshots themselves."""

import dataclasses
import json
import os
import pty
import secrets
import select
import signal
import subprocess
import termios

import pytest

import rtgpu
from rtgpu.snapshot import ClusterSnapshot, Health, Locks, Place, Watch
from rtgpu_analysis.errors import InputError
from rtgpu_cli.top import command
from rtgpu_cli.top.picture import picture_of
from rtgpu_cli.top.view import View


def make_domain(*names, **params):
    name = f"top-{secrets.token_hex(4)}"
    params = rtgpu.DomainParams(
        name=name, device=rtgpu.Device.EMULATED, backend=rtgpu.Backend.POSIX, **params
    )
    domain = rtgpu.Domain.create(params)
    for task in names:
        domain.declare(rtgpu.TaskParams(name=task, period_ns=10**7))
    return domain


def look(domain):
    with Watch(domain.info.name) as watch:
        return watch.snapshot()


def text_of(picture, *size):
    return [line.plain for line in View(picture, 80).lines(*size)[0]]


def test_a_holder_is_named_when_it_holds_for_long_is_stopped_and_is_dead(cli):
    with make_domain("hog") as domain:
        domain.release(0)
        name = domain.info.name
        cli.env |= {"LGPU_DOMAIN": name, "LGPU_TASK": "hog"}
        arguments = ["--kernels-ns", str(90 * 10**9)]
        hog = subprocess.Popen([cli.env["GPUSPIN"], *arguments], env=cli.env)
        try:
            cli.wait_until(lambda: any(task.owns for task in look(domain).tasks))
            seen = json.loads(cli("top", "--json").stdout)
            (alert,), execute = seen["alerts"], seen["gpus"][0]["engines"][0]
            assert "has held a token of GPU 0 and execute for" in alert["text"]
            assert execute == {"kind": "execute", "use": 1, "owners": [0], "waiters": []}
            assert seen["tasks"][0]["execute_share"] == 1

            hog.send_signal(signal.SIGSTOP)
            cli.wait_until(lambda: look(domain).tasks[0].health)
            shown = cli("top", name, "--interval", "100ms").stdout
            assert f"! hog ({hog.pid}) is stopped, and holds a token of GPU 0" in shown
            assert "are sampled" in shown
        finally:
            hog.kill()
            hog.wait()
        assert "is dead, and holds" in picture_of(domain.info, look(domain)).alerts[0].text


def test_queues_are_shown_in_their_order_with_donors_and_heirs():
    with make_domain(*"abcdefg") as domain:
        seen, execute = look(domain), domain.info.gpus[0].engines[0]
    holder = {"place": Place.HOLDER, "gpu": 0}
    requests = [
        holder | {"token": 0, "owns": (execute,), "inherits": 4},
        holder | {"token": 1, "awaits": {execute: 1}, "partner": 4},
        holder | {"token": 2, "awaits": {execute: 0}},
        {"place": Place.FQ, "gpu": 0, "token": 2},
        {"place": Place.DONOR, "partner": 1},
        {"place": Place.PQ, "turn": 9},
        {"place": Place.PQ, "turn": 3, "tid": 77},
    ]
    tasks = [dataclasses.replace(t, **r) for t, r in zip(seen.tasks, requests, strict=True)]
    cluster = ClusterSnapshot(locks=Locks.TORN, mutex_tid=77, mutex_health=Health.STOPPED)
    seen = dataclasses.replace(seen, tasks=tasks, clusters=[cluster])
    assert {" ".join(line.split()) for line in text_of(picture_of(domain.info, seen), 24)} >= {
        "! g (77) is stopped inside cluster 0's state mutex",
        "0 tokens 3/3 a (as e); b; c < d",
        "execute - a (as e) < c, b",
        "Donors: e to b",
        "2 in the PQ: g, f",
        "The locks changed while they were read, so the rows may not agree.",
    }


def test_a_thousand_tasks_on_64_gpus_fit_a_small_screen_and_names_stay_text():
    names = ["\x1b[2J\n[red]x", "宽" * 40, *(f"{'long' * 20}-{n}" for n in range(998))]
    with make_domain(*names, max_tasks=1000, cards=64, trace_events=16) as domain:
        picture = picture_of(domain.info, look(domain))
    for first in (0, 5000):
        lines, shown = View(picture, 80).lines(24, first)
        assert len(lines) == 24
        assert all(line.cell_len <= 80 and line.plain.isprintable() for line in lines)
    assert shown.stop == 1000
    assert "-997 " in lines[-2].plain
    everything = [line.plain for line in View(picture, 400).lines()[0]]
    assert sum("not started" in line for line in everything) == 1000
    assert any(line.startswith(r"\x1b[2J\n[red]x ") for line in everything)


def test_it_finds_the_only_domain_and_lists_several(monkeypatch, capsys):
    names = ["has-ended"]
    monkeypatch.setattr(command, "domain_names", lambda: names)
    monkeypatch.setattr(command, "_keep_out_of_the_way", lambda _: None)
    monkeypatch.delenv("LGPU_DOMAIN", raising=False)

    def top(name=None):
        command.top(name, 1, once=True, as_json=False, ask_kernel=False)

    with pytest.raises(InputError, match="no domain is running"):
        top()
    with make_domain("camera") as first, make_domain("lidar") as second:
        names.append(first.info.name)
        top()
        assert "camera" in capsys.readouterr().out
        names.append(second.info.name)
        with pytest.raises(InputError, match=r"(?s)name one:.*1 task: camera.*1 task: lidar"):
            top()
        with pytest.raises(InputError, match=r"(?s)no domain named typo; these are.*lidar"):
            top("typo")


@pytest.mark.parametrize(("ending", "status"), [("q", 0), ("Ctrl-C", 130), ("domain", 0)])
def test_the_live_view_ends_and_leaves_the_terminal_as_it_was(cli, ending, status):
    ours, theirs = pty.openpty()
    before, output = termios.tcgetattr(theirs), bytearray()
    cli.env["TERM"] = "xterm"

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            output.extend(os.read(ours, 65536))
        return text in output

    with make_domain(*(f"task-{n}" for n in range(60))) as domain:
        top = cli.start("top", domain.info.name, stdin=theirs, stdout=theirs)
        cli.wait_until(lambda: shows(b"q quits"))
        assert not shows(b"task-59")
        os.write(ours, b"G")
        cli.wait_until(lambda: shows(b"task-59"))
        if ending == "q":
            os.write(ours, b"q")
        elif ending == "Ctrl-C":
            top.send_signal(signal.SIGINT)
        else:
            domain.close()
        cli.wait_until(lambda: shows(b"\x1b[?1049l"))  # back to the shell's screen
        cli.finish(top, status)
    assert shows(b"has ended") == (ending == "domain")
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)
