# SPDX-License-Identifier: MIT
"""The command is tested as a user runs it: as a process, with the installed native programs."""

import contextlib
import csv
import json
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rtgpu import Device, Domain, DomainFlags, DomainParams, paths

# A shell's background job and nohup ignore these, and the commands under test would inherit that.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


class Cli:
    """Runs the command in a scratch folder, and knows what each run left behind."""

    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        self.mark = secrets.token_hex(8)
        self.env = os.environ | {"LGPU_DEVICE": "emulated", "RTGPU_TEST_MARK": self.mark}
        self.env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self.started = []

    def start(self, *arguments, module="rtgpu_cli", **options):
        process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
            cwd=self.folder,
            env=self.env,
        )
        self.started.append(process)
        return process

    def finish(self, process, status):
        stdout, stderr = process.communicate(timeout=150)
        assert process.returncode == status, stderr
        assert "Traceback" not in (stderr or "")
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def __call__(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def start_run(self, text, *arguments, duration="300ms", **options):
        (self.folder / "set.toml").write_text(text)
        return self.start(
            "run", "set.toml", "-o", "out", "--duration", duration, *arguments, **options
        )

    def run(self, text, *arguments, status=0, **options):
        return self.finish(self.start_run(text, *arguments, **options), status)

    def summary(self, folder="out"):
        return json.loads((self.folder / folder / "summary.json").read_text())

    def tasks(self, folder="out"):
        return {task["name"]: task for task in self.summary(folder)["tasks"]}

    def jobs(self):
        with (self.out / "jobs.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def processes(self, setting=None):
        """The ids of this test's live processes, or of those with an environment setting."""
        wanted = {f"RTGPU_TEST_MARK={self.mark}".encode(), *([setting.encode()] if setting else [])}
        found = []
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if wanted <= set(environ.read_bytes().split(b"\0")):
                    found.append(int(environ.parent.name))
        return found

    def domains(self):
        return [f for p in self.started for f in Path("/dev/shm").glob(f"rtgpu.run-{p.pid}-*")]

    @staticmethod
    def wait_until(condition):
        limit = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < limit
            time.sleep(0.01)

    def script(self, name, body):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def stand_in(self, helper, body):
        """Installs a script as the only helper."""
        self.script(f"prefix/libexec/rtgpu/{helper}", body)
        self.env["RTGPU_PREFIX"] = str(self.folder / "prefix")


@pytest.fixture(autouse=True)
def own_transfer_tables(tmp_path_factory, monkeypatch):
    """No test reads or replaces the tables in the user's home."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    monkeypatch.delenv("LGPU_TRANSFER_TABLE", raising=False)


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("instant_driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libcuda.so.1"], check=True)
    return folder


@pytest.fixture
def cli(tmp_path):
    cli = Cli(tmp_path)
    cli.env["GPUSPIN"] = str(paths.command("gpuspin"))
    yield cli
    processes, domains = cli.processes(), cli.domains()
    for pid in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, 9)
    for domain in domains:
        domain.unlink()
    assert (processes, domains) == ([], []), "the command left these behind"


@pytest.fixture
def own_domain(cli):
    """Takes the place of the user's default one."""
    cli.env["LGPU_DOMAIN"] = name = f"own-{cli.mark}"
    flags = DomainFlags.FREE_RUNNING | DomainFlags.NO_CPU_PRIORITIES
    with Domain.create(DomainParams(name=name, device=Device.EMULATED, flags=flags)):
        yield name
