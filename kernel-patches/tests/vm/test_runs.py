# SPDX-License-Identifier: GPL-2.0-only
"""`rtgpu run --backend litmus`, as a user runs it, with the kernel's events checked."""

import csv
import json
import subprocess

import pytest

from rtgpu import paths
from rtgpu_cli import footage
from trace_check import Limits, check

pytestmark = pytest.mark.in_turns

RTGPU = ".venv/bin/python kernel-patches/tests/vm/undrawn.py"
MINIMAL = """
platform = { cpus = 2 }
costs = { copy_bandwidth = "2GB/s" }

[[task]]
name = "camera"
period = "50ms"
cpu = "1ms"
input = "1MiB"
kernels = ["2ms"]
output = "64KiB"

[[task]]
name = "mapper"
count = 2
period = "200ms"
cpu = "4ms"
input = "8MiB"
kernels = ["5ms", "3ms"]
output = "2MiB"
"""

FRAMES = 5
TRACKERS = """
platform = {{ cpus = 4, cluster_size = 2, gpus = 4 }}
gpusync = {{ tokens_per_gpu = 1, affinity = false }}

[[task]]
name = "camera"
count = 6
period = "500ms"
command = {command}
"""


def _run(vm, taskset, duration):
    vm.path("set.toml").write_text(taskset)
    command = f"{RTGPU} run {vm.folder}/set.toml --backend litmus --device emulated --strict"
    events = vm.record(
        {"run": f"{command} --duration {duration} -o /tmp/out"},
        after=f"cp /tmp/out/*.* {vm.folder}",
    )["run"]
    seen = check(events, Limits(cpus=4, cluster_size=2)).seen
    summary = json.loads(vm.path("summary.json").read_text())
    with vm.path("jobs.csv").open(newline="") as file:
        jobs = list(csv.DictReader(file))
    assert (summary["backend"], summary["cpu_priorities_enforced"]) == ("litmus", True)
    assert all(task["jobs"] for task in summary["tasks"])
    assert seen["TOKEN_GRANT"] >= len(jobs)
    subprocess.run([paths.command("rtgpu"), "report", vm.path("")], check=True)
    assert "<svg" in vm.path("report.html").read_text()
    return jobs


def test_the_minimal_task_set_runs(vm):
    jobs = _run(vm, MINIMAL, "2s")
    assert {job["task"] for job in jobs} == {"camera", "mapper-0", "mapper-1"}


def test_trackers_on_two_clusters_and_four_gpus_track_as_one_does_alone(vm):
    assert footage.sequences(), footage.CURE
    tracker = [str(paths.command("klt-tracker")), str(footage.sequences()[0])]
    tracker += ["--frames", str(FRAMES), "--features", "40", "--tracks"]
    subprocess.run([*tracker, vm.path("alone.csv"), "--device", "emulated"], check=True)

    command = json.dumps([*tracker, str(vm.path("{task}.csv"))])
    jobs = _run(vm, TRACKERS.format(command=command), "600s")  # it ends with the last frame
    assert len(jobs) == 6 * FRAMES
    assert {job["gpu"] for job in jobs} == {"0", "1", "2", "3"}
    for number in range(6):
        assert vm.path(f"camera-{number}.csv").read_text() == vm.path("alone.csv").read_text()
