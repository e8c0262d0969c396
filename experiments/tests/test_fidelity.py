# SPDX-License-Identifier: MIT
"""The simulator's two benchmarks. No test depends on how fast this host is."""

from dataclasses import replace

import numpy as np
import pytest

from rtgpu_analysis.bounds import Bounds, analyze
from rtgpu_analysis.taskset import Costs
from rtgpu_analysis.taskset.keys import OVERHEADS
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import JOB, NO_TIME, Outcome
from rtgpu_cli.benches import fidelity, simulator
from rtgpu_cli.benches.recording import record
from rtgpu_cli.benches.result import BenchResult

MS = 10**6
MEASURED = (*OVERHEADS, "copy_out_setup")
HOST = fidelity.Host(cpus=8, max_partitions=2, typical=Costs(), worst=Costs())


def compared(responses_ms, simulated_ms, bound_ms, unfinished_at_ms=()):
    """Of a run of 100 ms."""
    jobs = np.zeros(len(responses_ms) + len(unfinished_at_ms), JOB)
    finished, unfinished = np.split(jobs, [len(responses_ms)])
    finished["finish_ns"] = np.array(responses_ms) * MS
    unfinished["outcome"], unfinished["finish_ns"] = Outcome.UNFINISHED, NO_TIME
    unfinished["release_ns"] = np.array(unfinished_at_ms) * MS
    bound_ns = bound_ms and bound_ms * MS
    return fidelity.compare_task(jobs, np.array([simulated_ms * MS]), bound_ns, 100 * MS)


def test_the_figures_show_the_worst_task_and_every_job_over_its_bound():
    bounded = [compared([2, 4, 6], 5, 12), compared([1, 10, 11], 10, 10, unfinished_at_ms=[80, 95])]
    figures = fidelity.figures_of([bounded, [compared([10, 10, 500], 6, None)]])
    assert figures["p50_error"] == pytest.approx(0.4)
    assert (figures["schedulable_sets"], figures["bounded_jobs"]) == (1, 7)
    assert figures["within_bound"] == pytest.approx(5 / 7)
    assert figures["bound_over_max_least"] == pytest.approx(10 / 11)


def test_too_few_schedulable_sets_give_no_verdict_on_the_bounds():
    sets = [[compared([1], 1, bound_ms)] for bound_ms in (2, None, None)]
    assert "within_bound" not in fidelity.figures_of(sets)


@pytest.mark.parametrize("index", range(4))
def test_a_set_follows_its_seed_and_keeps_its_engines_busy(index):
    case = fidelity.draw_case(index, HOST)
    taskset = case.taskset
    load = sum(sum(task.cost.kernels_ns) / task.period_ns for task in taskset.tasks)
    assert case == fidelity.draw_case(index, HOST)
    assert load >= 0.3 * taskset.platform.gpus
    assert index % 2 or analyze(taskset, bounds=Bounds.FINE, threads=case.threads).schedulable


def test_a_host_with_high_overheads_gets_schedulable_sets_of_longer_periods():
    worst = Costs(release_ns=26 * MS)
    case = fidelity.draw_case(0, replace(HOST, worst=worst))
    assert analyze(replace(case.taskset, costs=worst), bounds=Bounds.FINE).schedulable


def test_a_recorded_run_and_its_simulation_release_the_same_jobs(tmp_path, monkeypatch):
    monkeypatch.setenv("LGPU_DEVICE", "emulated")
    host = fidelity.Host(cpus=1, max_partitions=2, typical=Costs(), worst=Costs())
    case = fidelity.draw_case(1, host)
    trace = record(case.taskset, tmp_path, 1000 * MS, threads=case.threads)
    simulation = fidelity.simulate(case.taskset, duration_ns=trace.duration_ns)
    assert list(trace.jobs["release_ns"]) == list(simulation.jobs["release_ns"])
    for task, comparison in zip(
        case.taskset.tasks, fidelity.compare(case, trace, host), strict=True
    ):
        least_ns = task.cost.cpu_ns + sum(task.cost.kernels_ns)
        assert min(comparison.measured_p50_ns, comparison.simulated_p50_ns) >= least_ns


def test_a_simulated_host_that_changed_after_its_calibration_is_named_as_the_cause(monkeypatch):
    figures = {f"{name}_{which}_ns": 0 for name in MEASURED for which in ("p50", "p99")}
    figures |= {"copy_bandwidth_bytes_per_s": 1e10, "copy_out_bandwidth_bytes_per_s": 1e10}
    changed = Costs(copy_bandwidth_bytes_per_s=8 * 10**9, copy_out_bandwidth_bytes_per_s=10**10)

    def simulated(taskset, folder, duration_ns, threads):
        taskset, path = replace(taskset, costs=changed), folder / "trace.bin"
        fidelity.simulate(taskset, duration_ns=duration_ns, threads=threads, trace=path)
        return read_trace(path)

    monkeypatch.setattr(fidelity, "measure", lambda: BenchResult("costs", "emulated", figures))
    monkeypatch.setattr(fidelity, "record", simulated)
    result = fidelity.run(sets=1)
    assert result.figures["p50_error"] > 0
    assert any("copies in 1.25, kernels 1.00, copies out 1.00" in note for note in result.notes)


def test_growth_is_that_of_the_slower_of_two_larger_sets():
    larger = simulator.paper_set(tasks=10, hosts=8)
    assert (len(simulator.paper_set().tasks), len(larger.tasks)) == (20, 200)
    raw = (result := simulator.run(jobs=2000, rounds=1)).raw
    slower_ns = max(raw["job_same_host_ns"] + raw["job_larger_host_ns"])
    assert result.figures["growth"] == slower_ns / raw["job_ns"][0]
    assert result.figures["jobs_per_s"] == 1e9 / raw["job_ns"][0]
