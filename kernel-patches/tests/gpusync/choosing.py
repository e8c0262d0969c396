# SPDX-License-Identifier: GPL-2.0-only
"""Which backend the command chooses on the patched kernel, and what `rtgpu doctor` says of it.

It draws no report, which would take most of a minute in QEMU.
"""

import os
import tempfile
from pathlib import Path

import rtgpu
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import read_taskset
from rtgpu_cli import doctor
from rtgpu_cli.options import BackendName
from rtgpu_cli.run import domain as domains
from rtgpu_cli.run.options import RunOptions

NOBODY = 65534


def choose(cpus, backend):
    """The backend for a set on these CPUs, and whether the run would warn of it."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        file.write(f'platform = {{ cpus = {cpus} }}\n[[task]]\nname = "a"\nperiod = "1s"\n')
        file.flush()
        taskset = read_taskset(Path(file.name))
    options = RunOptions(source="set", folder=Path(), duration_ns=1, backend=backend)
    try:
        with domains.create(taskset, options) as domain:
            return domain.info.backend, domains.fell_back_to_posix(domain.info, options)
    except InputError as error:
        return str(error)


def diagnose():
    found = {finding.name: finding for finding in doctor.examine_host(rtgpu.probe_host())}
    return found["backend"]


def main():
    assert choose([2, 3], BackendName.AUTO) == (rtgpu.Backend.LITMUS, False)
    assert choose([2, 3], BackendName.POSIX) == (rtgpu.Backend.POSIX, False)
    assert choose([1, 2], BackendName.AUTO) == (rtgpu.Backend.POSIX, True)
    assert "/proc/litmus/domains" in choose([1, 2], BackendName.LITMUS)

    assert diagnose().ok
    assert diagnose().detail.startswith("litmus")
    os.setuid(NOBODY)
    assert diagnose().detail == "posix"
    assert "ulimit -r" in diagnose().cure
    print("ok - the command chooses its backend")


main()
