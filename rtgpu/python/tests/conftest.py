# SPDX-License-Identifier: MIT
"""Each test has an emulated domain of its own, which tasks and graphs join by default."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import textwrap
import threading

import pytest

import rtgpu
from rtgpu import Device, Domain, DomainFlags, DomainParams

# With CPU priorities a test's Python would run ahead of everything else on the host.
FLAGS = DomainFlags.FREE_RUNNING | DomainFlags.NO_CPU_PRIORITIES


@pytest.fixture
def make_domain(monkeypatch):
    def make(**params):
        name = f"test-{secrets.token_hex(6)}"
        params = {"name": name, "device": Device.EMULATED, "flags": FLAGS} | params
        monkeypatch.setenv("LGPU_DOMAIN", name)
        return stack.enter_context(Domain.create(DomainParams(**params)))

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def domain(make_domain):
    return make_domain()


@pytest.fixture
def card():
    if why := rtgpu.probe_host().why_no_cuda:
        pytest.skip(why)


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Runs a program, which must end well and in silence, and gives what it printed."""

    def run(source, **environment):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(source)],
            env=os.environ | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    return run


@pytest.fixture
def signalled():
    """Within the block the main thread gets a signal every few milliseconds."""

    @contextlib.contextmanager
    def block(handler):
        def send():
            while not over.wait(0.003):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

        over, sender = threading.Event(), threading.Thread(target=send)
        before = signal.signal(signal.SIGUSR1, lambda _, frame: over.is_set() or handler(frame))
        sender.start()
        try:
            yield
        finally:
            over.set()
            sender.join()
            signal.signal(signal.SIGUSR1, before)

    return block
