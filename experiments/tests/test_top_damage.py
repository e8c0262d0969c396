# SPDX-License-Identifier: MIT
"""`rtgpu top` on a domain that is damaged, or of another version."""

import collections
import dataclasses
import os
import random
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

import rtgpu
from rtgpu.snapshot import Place, Watch
from rtgpu_cli import terminal
from rtgpu_cli.top.picture import picture_of
from rtgpu_cli.top.view import View

TRIALS = 400
BLOCK = 64


def look(name):
    with Watch(name) as watch:
        watch.sample()
        return picture_of(watch.info, watch.snapshot()), watch.snapshot()


@pytest.fixture
def frozen(cli):
    """The name and file of a domain whose tasks stopped as an owner and as each kind of waiter."""
    name, hogs = f"damage-{secrets.token_hex(4)}", []
    params = rtgpu.DomainParams(
        name=name,
        device=rtgpu.Device.EMULATED,
        backend=rtgpu.Backend.POSIX,
        max_tasks=4,
        tokens_per_gpu=2,
    )
    path = Path(f"/dev/shm/rtgpu.{name}")
    # To close the file would end this process's membership, so it stays open.
    with rtgpu.Domain.create(params) as domain, path.open("r+b", 0) as file:
        domain.release(0)
        try:
            for number in range(3):
                domain.declare(rtgpu.TaskParams(name=f"hog-{number}", period_ns=10**7))
                env = cli.env | {"LGPU_DOMAIN": name, "LGPU_TASK": f"hog-{number}"}
                command = [cli.env["GPUSPIN"], "--kernels-ns", str(300 * 10**9)]
                hogs.append(subprocess.Popen(command, env=env))
            cli.wait_until(lambda: all(task.place != Place.NONE for task in look(name)[1].tasks))
            for hog in hogs:
                hog.send_signal(signal.SIGSTOP)
                os.waitpid(hog.pid, os.WUNTRACED)
            yield name, file
        finally:
            for hog in hogs:
                hog.kill()
                hog.wait()


def test_seeded_damage_is_an_error_or_a_picture(frozen):
    name, file = frozen
    whole, rng = file.read(256 * 1024), random.Random(8)
    # Most blocks are zeroes, or idle mutexes. One of each will do.
    blocks = [*{whole[at : at + BLOCK]: at for at in range(0, len(whole), BLOCK)}.values()]
    outcomes = collections.Counter()
    for _ in range(TRIALS):
        size = rng.choice([1, 2, 4, 8])
        at = rng.choice(blocks) + rng.randrange(0, BLOCK, size)
        damage = rng.choice(
            [rng.randbytes(size), bytes(size), rng.randrange(6).to_bytes(size)[::-1]]
        )
        os.pwrite(file.fileno(), damage, at)
        try:
            picture = look(name)[0]
            terminal.as_json(dataclasses.asdict(picture))
            assert all(line.plain.isprintable() for line in View(picture, 100).lines()[0])
            outcomes["picture"] += 1
        except rtgpu.LibraryError as error:
            outcomes[error.name] += 1
        os.pwrite(file.fileno(), whole[at : at + size], at)
    assert outcomes.keys() == {"picture", "LGPU_EDOMAIN"}


def test_another_version_is_named_by_top_and_by_a_task(cli, frozen):
    name, file = frozen
    os.pwrite(file.fileno(), b"\xff", 8)
    assert "another version of the library" in cli("top", name, status=3).stderr
    env = cli.env | {"LGPU_DOMAIN": name}
    command = [env["GPUSPIN"], "--jobs", "1"]
    joiner = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert joiner.returncode > 0
    assert "another version of the library" in joiner.stderr
