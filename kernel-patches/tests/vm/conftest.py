# SPDX-License-Identifier: GPL-2.0-only
"""Each test boots a machine of its own, and any warning of its kernel fails the test."""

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

    def run(self, command, *, timed=False, under_load=False):
        """On 4 CPUs; or if timed on one, whose clock counts instructions."""
        if timed and self.kernel == "kasan":
            pytest.skip("KASAN multiplies the kernel's instructions, so times do not hold")
        options = ["--kernel", self.kernel, "--timeout", str(TIME_LIMIT_S)]
        options += ["--log", CHECKOUT / self.folder / "console", *(["--icount"] * timed)]
        program = ["bash", "-ec"]
        if under_load:
            options += ["--boot", "kmemleak=on slab_debug=FZP,kmalloc-* slab_nomerge"]
            program = ["kernel-patches/tests/load/under-load.sh"]
        script = f"PATH=$PWD/{PROGRAMS}:$PATH\n{command}"
        vm = [CHECKOUT / "scripts/vm.sh", *options, "--", *program, script]
        assert subprocess.run(vm, check=False).returncode == 0, f"the console is in {self.folder}"

    def record(self, command, *, before="", after="", **options):
        """Runs one program, and returns the kernel's events."""
        self.run(
            f"trap 'cp /tmp/events {self.folder}' EXIT\n"
            f"{before}\nrecord /tmp/events {command}\n{after}",
            **options,
        )
        return read_events(self.path("events"))

    def path(self, name):
        return CHECKOUT / self.folder / name


@pytest.fixture
def vm(request):
    kernel = request.config.getoption("--kernel")
    folder = Path("build/kernel", kernel, "results", re.sub(r"\W+", "-", request.node.name))
    shutil.rmtree(CHECKOUT / folder, ignore_errors=True)
    (CHECKOUT / folder).mkdir(parents=True)
    return Machine(kernel, folder)
