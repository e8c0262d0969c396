# SPDX-License-Identifier: GPL-2.0-only
"""Tests that boot the kernel in QEMU. Any warning of the kernel fails them."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from trace_check import read_events

CHECKOUT = Path(__file__).resolve().parents[3]
PROGRAMS = "build/kernel/tests"
TIME_LIMIT_S = 900  # of a machine, which needs under a tenth of that on an idle host


def pytest_addoption(parser):
    parser.addoption("--kernel", default="debug", choices=("debug", "kasan", "rt"))


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(TIME_LIMIT_S + 120))


@dataclass
class Machine:
    kernel: str
    folder: Path  # within the checkout, which is all that the machine can write to
    # CPUs that run at once find more races, but on a small host they mostly spin for each other.
    in_turns: bool

    def run(self, command, *, timed=False, under_load=False):
        """On 4 CPUs; or if timed on one, whose clock counts instructions."""
        if timed and self.kernel == "kasan":
            pytest.skip("KASAN multiplies the kernel's instructions, so times do not hold")
        options = ["--kernel", self.kernel, "--timeout", str(TIME_LIMIT_S)]
        options += ["--log", CHECKOUT / self.folder / "console", *(["--icount"] * timed)]
        options += ["--in-turns"] * self.in_turns
        program = ["bash", "-ec"]
        if under_load:
            options += ["--boot", "kmemleak=on slab_debug=FZP,kmalloc-*,task_struct slab_nomerge"]
            program = ["kernel-patches/tests/load/under-load.sh"]
        script = f"PATH=$PWD/{PROGRAMS}:$PATH\n{command}"
        vm = [CHECKOUT / "scripts/vm.sh", *options, "--", *program, script]
        if status := subprocess.run(vm, check=False).returncode:
            pytest.fail(f"status {status}; the console is in {self.folder}", pytrace=False)

    def record(self, commands, *, after="", **options):
        """Runs these programs in turn, and returns the kernel's events under each one's name."""
        lines = [f"trap 'cp /tmp/*.events {self.folder}' EXIT"]
        lines += [f"record /tmp/{name}.events {command}" for name, command in commands.items()]
        self.run("\n".join([*lines, after]), **options)
        return {name: read_events(self.path(f"{name}.events")) for name in commands}

    def path(self, name):
        return CHECKOUT / self.folder / name


@pytest.fixture(scope="session")
def machine(pytestconfig):
    def make(name, *, in_turns=False):
        kernel = pytestconfig.getoption("--kernel")
        folder = Path("build/kernel", kernel, "results", re.sub(r"\W+", "-", name))
        shutil.rmtree(CHECKOUT / folder, ignore_errors=True)
        (CHECKOUT / folder).mkdir(parents=True)
        return Machine(kernel, folder, in_turns)

    return make


@pytest.fixture
def vm(machine, request):
    return machine(request.node.name, in_turns="in_turns" in request.keywords)
