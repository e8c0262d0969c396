# SPDX-License-Identifier: MIT
"""`rtgpu calibrate`. No verdict depends on how fast this host is."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import Costs, Platform, parse_taskset
from rtgpu_analysis.taskset.keys import OVERHEADS, SLOWDOWNS
from rtgpu_analysis.trace import read_trace
from rtgpu_cli import calibrate, reference_run
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.options import CostStatistic, DeviceName

ONE = '\n[[task]]\nname = "a"\nperiod = "10ms"\n'
SECOND = 10**9
MEASURED = (*OVERHEADS, "copy_out_setup")
KNOWN = Costs(
    copy_bandwidth_bytes_per_s=40 * 10**9,
    copy_out_bandwidth_bytes_per_s=50 * 10**9,
    copy_setup_ns=11_000,
    copy_out_setup_ns=8_000,
    cold_copy_ns=53_000,
    launch_ns=17_000,
    wakeup_ns=41_000,
    interrupt_ns=230_000,
    release_ns=97_000,
    process_switch_ns=150_000,
)


def simulated(tmp_path, tasks):
    taskset = replace(reference_run.reference_set(KNOWN), platform=Platform(cpus=2), costs=KNOWN)
    taskset = replace(taskset, tasks=taskset.tasks[:tasks])
    simulate(taskset, duration_ns=SECOND, trace=tmp_path / "trace.bin")
    return read_trace(tmp_path / "trace.bin")


def test_the_reference_run_finds_the_overheads_of_a_simulated_host(tmp_path):
    samples_ns = reference_run.overheads_ns(simulated(tmp_path, tasks=2), KNOWN)
    assert {name: set(values) for name, values in samples_ns.items()} == {
        name: {getattr(KNOWN, f"{name}_ns")} for name in MEASURED if name != "lock"
    }


def test_a_reference_run_without_contention_gives_no_figures(tmp_path):
    with pytest.raises(RunError, match="never met"):
        reference_run.overheads_ns(simulated(tmp_path, tasks=1), KNOWN)


def test_one_stall_does_not_move_a_mean():
    assert reference_run.mean_of(np.array([10.0] * 50 + [30.0] * 49 + [5e6])) == 20


@pytest.fixture
def printed(monkeypatch, capsys):
    times = {"p50": 14.2, "p99": 12_301, "max": 2_000_000}
    figures = {f"{name}_{which}_ns": ns for name in MEASURED for which, ns in times.items()}
    figures["copy_bandwidth_bytes_per_s"] = 51_299_000_000.5
    figures["copy_out_bandwidth_bytes_per_s"] = 9e9
    figures |= {"copy_slowdown": 1.203, "kernel_slowdown": 0.98}
    monkeypatch.setattr(calibrate, "measure", lambda _: BenchResult("costs", "a card", figures))

    def run(statistic=CostStatistic.P99, output=None, *, as_json=False):
        calibrate.calibrate(DeviceName.AUTO, statistic, output, as_json=as_json)
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("statistic", "overhead_ns"), [(CostStatistic.P99, 12_400), (CostStatistic.P50, 15)]
)
def test_it_prints_a_table_to_paste_rounded_the_safe_way(printed, statistic, overhead_ns):
    table = printed(statistic)
    assert parse_taskset(ONE + table).costs == Costs(
        copy_bandwidth_bytes_per_s=51_200_000_000,
        copy_out_bandwidth_bytes_per_s=9 * 10**9,
        copy_slowdown=Fraction("1.21"),
        **{f"{name}_ns": overhead_ns for name in MEASURED},
    )
    assert "Hardware: a card" in table


def test_it_replaces_its_own_file_but_never_a_task_set(printed, tmp_path):
    file = tmp_path / "costs.toml"
    for as_json in (True, False, False):
        assert printed(output=file, as_json=as_json) == file.read_text()
    file.write_text(file.read_text() + ONE)
    with pytest.raises(InputError, match="more than an earlier calibration"):
        printed(output=file)
    assert file.read_text().endswith(ONE)


def test_calibrating_the_emulated_device_says_so(cli):
    table = cli("calibrate", "--device", "emulated").stdout
    costs = parse_taskset(table + ONE).costs
    assert "not a GPU's costs" in table
    assert "Overheads: p99" in table
    assert all(f"\n{name} = " in table for name in SLOWDOWNS)
    assert min(costs.lock_ns, costs.wakeup_ns, costs.release_ns) > 0
