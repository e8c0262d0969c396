# SPDX-License-Identifier: MIT
"""Real-time throttling, on files that stand in for /proc and /sys."""

import os

import pytest

from rtgpu_cli.doctor import examine_system
from rtgpu_cli.throttling import Meter, limits

S = 10**9
HZ = os.sysconf("SC_CLK_TCK")
RUNTIME = "proc/sys/kernel/sched_rt_runtime_us"
STOCK = {RUNTIME: 950_000, "proc/sys/kernel/sched_rt_period_us": 10**6}
OFF = STOCK | {RUNTIME: -1}
RECENT = OFF | {"proc/sys/kernel/osrelease": "6.12.9-amd64"}
SERVER = "sys/kernel/debug/sched/fair_server/cpu0"
CGROUP = {
    "proc/self/cgroup": "3:cpuset:/other\n2:cpu,cpuacct:/lab\n0::/",
    "sys/fs/cgroup/cpu/lab/cpu.rt_runtime_us": 50_000,
    "sys/fs/cgroup/cpu/lab/cpu.rt_period_us": 100_000,
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("files", "shares", "detail"),
    [
        (STOCK, [0.95], "sched_rt_runtime_us"),
        (OFF | {"proc/sys/kernel/osrelease": "6.8.0"}, [], "off"),
        (RECENT, [0.95], "fair server"),
        (RECENT | {f"{SERVER}/runtime": S // 5, f"{SERVER}/period": S}, [0.8], "80%"),
        (RECENT | {f"{SERVER}/runtime": 0, f"{SERVER}/period": S}, [], "off"),
        (STOCK | CGROUP, [0.5, 0.95], "cgroup"),
        ({}, [], "unknown"),
    ],
)
def test_every_limit_is_found_and_doctor_names_the_tightest(tmp_path, files, shares, detail):
    write(tmp_path, files)
    assert [limit.share for limit in limits(tmp_path)] == shares
    (found,) = (finding for finding in examine_system(tmp_path) if finding.name == "throttling")
    assert detail in found.detail


def measured(root, threads, idle):
    """Over two seconds. A thread is (policy, CPU, share); `idle` has each CPU's share."""
    write(root, STOCK)
    meter = Meter(limits(root)[0], [0, 1], root)
    for second in range(50, 53):
        rows = (f"cpu{n} 1 1 1 {round(share * second * HZ)} 0 0" for n, share in enumerate(idle))
        write(root, {"proc/stat": "\n".join(("cpu  9 9 9 9 9", *rows))})
        for tid, (policy, cpu, share) in enumerate(threads, 100):
            fields = {14: round(share * second * HZ), 39: cpu, 41: policy}  # as proc(5) counts
            rest = " ".join(str(fields.get(number, 0)) for number in range(4, 53))
            write(root, {f"proc/100/task/{tid}/stat": f"{tid} (a) R 1) R {rest}"})
        meter.sample([100, 999], second * S)
    return meter.found()


def test_real_time_threads_that_together_reach_the_limit_of_a_cpu_are_reported(tmp_path):
    threads = [(os.SCHED_FIFO, 1, 0.6), (os.SCHED_FIFO, 1, 0.35), (os.SCHED_FIFO, 0, 0.3)]
    found = measured(tmp_path, threads, idle=[0.7, 0.05])
    assert (found.cpus, found.duration_ns, found.runtime_ns) == ((1,), 2 * S, 950_000_000)


@pytest.mark.parametrize(
    ("threads", "idle"),
    [
        ([(os.SCHED_FIFO, 0, 0.9)], [0, 0]),
        ([(os.SCHED_FIFO, 0, 0.5), (os.SCHED_OTHER, 0, 0.5)], [0, 1]),
        ([(os.SCHED_FIFO, 0, 0.5), (os.SCHED_FIFO, 0, 0.45)], [0.5, 0.55]),
        ([(os.SCHED_FIFO, 2, 0.95)], [1, 1, 0]),
        ([(os.SCHED_FIFO, 0, 1)], [0, 1]),
    ],
    ids=["below the limit", "best-effort", "migrating", "on another CPU", "never paused"],
)
def test_other_loads_are_not(tmp_path, threads, idle):
    assert measured(tmp_path, threads, idle) is None
