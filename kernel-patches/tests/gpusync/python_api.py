# SPDX-License-Identifier: GPL-2.0-only
"""Ctrl-C in Python's lock waits, and what `rtgpu top` shows, on the litmus backend.

It does without pytest and NumPy, which take minutes to load in QEMU.
"""

import os
import signal
import threading
import time

import rtgpu
from rtgpu.snapshot import Watch
from rtgpu_cli.top.picture import picture_of
from rtgpu_cli.top.view import View

NAME = f"python-{os.getpid()}"


def hold_the_engine(holds, let_go):
    with rtgpu.Task(period="2h") as task:
        task.wait()
        with task.token(), task.engine():
            holds.set()
            let_go.wait()


def look(*, ask_kernel=False):
    with Watch(NAME, ask_kernel=ask_kernel) as watch:
        watch.sample()
        return picture_of(watch.info, watch.snapshot())


def someone_waits():
    return any(task.now.startswith("awaits") for task in look().tasks)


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
    return [engine.use for engine in look().gpus[0].engines]


def create_domain(**more):
    params = rtgpu.DomainParams(
        name=NAME,
        backend=rtgpu.Backend.LITMUS,
        device=rtgpu.Device.EMULATED,
        flags=rtgpu.DomainFlags.FREE_RUNNING,
        **more,
    )
    return rtgpu.Domain.create(params)


def check(tokens):
    """With one token the wait is for that, and with two for the engine."""
    holds, let_go = threading.Event(), threading.Event()
    holder = threading.Thread(target=hold_the_engine, args=(holds, let_go), daemon=True)
    with create_domain(tokens_per_gpu=tokens), rtgpu.Task(period="1h") as task:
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


def ask_for_a_token(name, period):
    with rtgpu.Task(name=name, period=period) as task:
        task.wait()
        with task.token():
            pass


def check_view():
    """With two CPUs and one token, the FQ is full at two requests. Later ones donate or wait."""
    periods = {"next": "4h", "donor": "1h", "last": "5h"}
    askers = [threading.Thread(target=ask_for_a_token, args=item) for item in periods.items()]
    with (
        create_domain(tokens_per_gpu=1, cpus=(0, 1)),
        rtgpu.Task(name="holder", period="3h") as task,
    ):
        task.wait()
        for _ in range(2):
            with task.token():
                time.sleep(0.01)
        with task.token(), task.engine():
            for count, asker in enumerate(askers, 1):
                asker.start()
                while sum(t.now in ("donates", "awaits a token") for t in look().tasks) < count:
                    assert look().clusters[0].locks in ("exact", "torn")
                    time.sleep(0.01)
            seen, under_the_lock = look(), look(ask_kernel=True)
        for asker in askers:
            asker.join()
    text = "\n".join(line.plain for line in View(seen, 80).lines()[0])
    for part in ("1/1  holder (as donor) < next", "Donors: donor to next", "1 in the PQ: last"):
        assert part in text, text
    assert seen.gpus[0].engines[0].owners == [seen.tasks[0].id]
    assert seen.tasks[0].predicted_ns >= 10**6
    assert (seen.gpus, seen.clusters) == (under_the_lock.gpus, under_the_lock.clusters)


os.environ["LGPU_DOMAIN"] = NAME
signal.signal(signal.SIGINT, signal.default_int_handler)
check(tokens=1)
check(tokens=2)
check_view()
print("ok - Ctrl-C ends Python's lock waits, and top shows the locks and their use")
