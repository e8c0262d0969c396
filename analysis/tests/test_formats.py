# SPDX-License-Identifier: MIT
"""The frozen task set and calibration, which every later release must open, and later formats."""

from fractions import Fraction
from pathlib import Path

import pytest

from rtgpu_analysis import taskset as ts
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.sweep import parse_study

FIXTURES = Path(__file__).parent / "fixtures"
US, MS = 10**3, 10**6
TASK = '[[task]]\nname = "a"\nperiod = "1s"\n'
STUDY = "[axis]\nvalues = [1]\n[platform]\ncpus = 2\n"


def test_a_task_set_of_format_1_still_opens_whole():
    platform = ts.Platform(
        cpus=(4, 5, 6, 7), cluster_size=2, cards=2, copy_engines=1, distances=((0, 2), (2, 0))
    )
    gpusync = ts.GpuSync(
        tokens_per_gpu=3, engine_order="priority", chunk_bytes=2**20, spin_ns=50 * US,
        affinity=False, migration="host", two_locks="nested", pipeline=True, overtake=True,
        lookahead=True,
    )  # fmt: skip
    costs = ts.Costs(
        copy_bandwidth_bytes_per_s=25 * 10**9, copy_out_bandwidth_bytes_per_s=24 * 10**9,
        duplex_in_bandwidth_bytes_per_s=20 * 10**9, duplex_out_bandwidth_bytes_per_s=2**34,
        copy_setup_ns=US, copy_out_setup_ns=2 * US, cold_copy_ns=3 * US, launch_ns=4 * US,
        lock_ns=500, wakeup_ns=6 * US, interrupt_ns=7 * US, release_ns=8 * US,
        process_switch_ns=90 * US, copy_slowdown=Fraction(5, 4), kernel_slowdown=Fraction(3, 2),
    )  # fmt: skip
    job = ts.JobCost(
        cpu_ns=2 * MS, variation=0.25, input_bytes=2 * 10**6, kernels_ns=(3 * MS, MS),
        output_bytes=4096, state_bytes=10**5,
    )  # fmt: skip
    lidars = [
        ts.Task(
            name=name, period_ns=100 * MS, deadline_ns=80 * MS, phase_ns=5 * MS, release="sporadic",
            jitter_ns=MS, on_late="skip", max_tardiness_ns=0, budget_ns=3 * MS, on_overrun="signal",
            cluster=1, gpu=1, cost=job,
        )
        for name in ("lidar-0", "lidar-1")
    ]  # fmt: skip
    batch = ts.Task(
        name="batch", best_effort=True, nice=5, command=("/opt/train", "--epochs", "3"),
        env=(("LEVEL", "2"),), cwd=Path("/data"), shim=True,
    )  # fmt: skip
    logger = ts.Task(name="logger", period_ns=1000 * MS, started_by="batch")
    filtering = ts.JobCost(input_bytes=10**6, kernels_ns=(2 * MS,), output_bytes=1000)
    ptasks = (
        ts.Ptask(name="filter", gpu=1, cost=filtering),
        ts.Ptask(name="decide", after=("filter",), cost=ts.JobCost(cpu_ns=MS, variation=0.5)),
    )
    graph = ts.Graph(
        name="vision", period_ns=40 * MS, deadline_ns=60 * MS, phase_ns=2 * MS,
        max_tardiness_ns=10 * MS, capacity=2, gpu=1, command=("/opt/vision",),
        env=(("MODE", "fast"),), cwd=Path("/data"), ptasks=ptasks,
    )  # fmt: skip

    read = ts.read_taskset(FIXTURES / "format-1.toml")
    assert (read.platform, read.gpusync, read.costs) == (platform, gpusync, costs)
    assert (read.tasks[:4], read.graphs) == ((*lidars, batch, logger), (graph,))
    assert [(task.name, task.cluster) for task in read.tasks[4:]] == [
        ("vision/filter", None),
        ("vision/decide", 0),
    ]


def test_a_calibration_of_format_1_still_opens_whole():
    text = (FIXTURES / "costs-format-1.toml").read_text()
    costs = ts.Costs(
        copy_bandwidth_bytes_per_s=785 * 10**7, copy_out_bandwidth_bytes_per_s=679 * 10**7,
        duplex_in_bandwidth_bytes_per_s=772 * 10**7, duplex_out_bandwidth_bytes_per_s=727 * 10**7,
        copy_setup_ns=328 * US, copy_out_setup_ns=352 * US, cold_copy_ns=495 * US,
        launch_ns=563 * US, lock_ns=120, wakeup_ns=57_700, interrupt_ns=1060 * US,
        release_ns=600 * US, process_switch_ns=344 * US, kernel_slowdown=Fraction(17, 5),
    )  # fmt: skip
    assert ts.parse_taskset(TASK + text).costs == parse_study(STUDY + text).cases[0].costs == costs


@pytest.mark.parametrize(("parse", "text"), [(ts.parse_taskset, TASK), (parse_study, STUDY)])
def test_a_later_format_is_told_from_a_mistake(parse, text):
    later = "# rtgpu calibrate, format 2\n[costs]\nnew = 1\n"
    for written, message in (
        (f"format = 2\nnew = 1\n{text}", r"in:1: format 2 is of a later release.*update rtgpu"),
        (f"format = 0\n{text}", "in:1: format 0 is not a version; write format = 1"),
        (f"\n{later}{text}", "in:2: these costs are in format 2, of a later release"),
    ):
        with pytest.raises(InputError, match=message):
            parse(written, name="in")
