# SPDX-License-Identifier: GPL-2.0-only
"""Ctrl-C in Python's lock waits, and the engine use that `rtgpu top` shows, on the litmus backend.

It does without pytest and NumPy, which take minutes to load in QEMU.
"""

import os
import signal
import threading
import time

import rtgpu
from rtgpu.snapshot import Watch
from rtgpu_cli.top.picture import picture_of

NAME = f"python-{os.getpid()}"


def hold_the_engine(holds, let_go):
    with rtgpu.Task(period="2h") as task:
        task.wait()
        with task.token(), task.engine():
            holds.set()
            let_go.wait()


def look(*, ask_kernel):
    with Watch(NAME, ask_kernel=ask_kernel) as watch:
        watch.sample()
        return picture_of(watch.info, watch.snapshot())


def someone_waits():
    return any(task.now.startswith("awaits") for task in look(ask_kernel=True).tasks)


def press_ctrl_c():
    while not someone_waits():
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)


def is_interrupted(task):
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    try:
        with task.token(), task.engine():
            return False
    except KeyboardInterrupt:
        return True


def uses():
    return [engine.use for engine in look(ask_kernel=False).gpus[0].engines]


def check(tokens):
    """With one token the wait is for that, and with two for the engine."""
    params = rtgpu.DomainParams(
        name=NAME,
        backend=rtgpu.Backend.LITMUS,
        device=rtgpu.Device.EMULATED,
        flags=rtgpu.DomainFlags.FREE_RUNNING,
        tokens_per_gpu=tokens,
    )
    holds, let_go = threading.Event(), threading.Event()
    holder = threading.Thread(target=hold_the_engine, args=(holds, let_go), daemon=True)
    with rtgpu.Domain.create(params), rtgpu.Task(period="1h") as task:
        holder.start()
        holds.wait()
        task.wait()
        assert uses() == [1, 0, 0]
        assert is_interrupted(task)
        assert task.gpu is None
        assert not someone_waits()
        let_go.set()
        holder.join()
        with task.token():
            assert task.execute(lambda launch: launch.gpu) == 0
        assert uses() == [0, 0, 0]


os.environ["LGPU_DOMAIN"] = NAME
signal.signal(signal.SIGINT, signal.default_int_handler)
check(tokens=1)
check(tokens=2)
print("ok - Ctrl-C ends Python's lock waits, and engine use is seen")
