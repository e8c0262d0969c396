# SPDX-License-Identifier: MIT
"""Real-time throttling: the kernel's limit on SCHED_FIFO, and whether a run has reached it.

Linux counts no pauses for anyone to read, and logs at most the first. So this repeats its sum: the
time that real-time threads have spent on each CPU.
"""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rtgpu_analysis.results.summary import Throttling
from rtgpu_cli.sysfs import read_if_any

_TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")
_FAIR_SERVER_SINCE = (6, 12)
_FAIR_SERVER_DEFAULTS_NS = (50_000_000, 1_000_000_000)
_SLACK = 0.02  # for whole ticks, and for a look that is not a whole number of periods long
_UTIME, _STIME, _PROCESSOR, _POLICY = 11, 12, 36, 38  # in /proc/PID/stat, after the name


@dataclass(frozen=True)
class Limit:
    runtime_ns: int
    period_ns: int
    source: str
    cure: str

    @property
    def share(self) -> float:
        return self.runtime_ns / self.period_ns


def _pair(stem: Path, unit: str = "") -> tuple[int, int] | None:
    """The numbers in `stem`, with "runtime" and with "period" for its {}."""
    try:
        runtime, period = (
            int(read_if_any(stem.with_name(stem.name.format(word) + unit)))
            for word in ("runtime", "period")
        )
    except ValueError:
        return None
    return runtime, period


def _fair_server(root: Path) -> Iterator[Limit]:
    """It lends ordinary tasks a part of each CPU, whatever sched_rt_runtime_us says."""
    release = re.match(r"(\d+)\.(\d+)", read_if_any(root / "proc/sys/kernel/osrelease"))
    if not release or tuple(map(int, release.groups())) < _FAIR_SERVER_SINCE:
        return
    folder = "sys/kernel/debug/sched/fair_server"
    lent_ns, period_ns = _pair(root / folder / "cpu0/{}") or _FAIR_SERVER_DEFAULTS_NS
    yield Limit(
        period_ns - lent_ns, period_ns, "the fair server", f"write 0 to /{folder}/cpu*/runtime"
    )


def _limits(root: Path) -> Iterator[Limit]:
    if found := _pair(root / "proc/sys/kernel/sched_rt_{}", "_us"):
        name = "kernel.sched_rt_runtime_us"
        yield Limit(found[0] * 1000, found[1] * 1000, name, f"sysctl {name}=-1")
    if group := re.search(
        r"(?m)^\d+:(?:.*,)?cpu(?:,.*)?:/(.*)", read_if_any(root / "proc/self/cgroup")
    ):
        mount = root / "sys/fs/cgroup/cpu"  # a container has its own group there
        if found := _pair(mount / group[1] / "cpu.rt_{}", "_us") or _pair(
            mount / "cpu.rt_{}", "_us"
        ):
            name = "the cgroup's cpu.rt_runtime_us"
            yield Limit(found[0] * 1000, found[1] * 1000, name, f"raise {name}")
    yield from _fair_server(root)


def limits(root: Path = Path("/")) -> list[Limit]:
    """Those that are in force, the tightest first."""
    found = (limit for limit in _limits(root) if 0 < limit.runtime_ns < limit.period_ns)
    return sorted(found, key=lambda limit: limit.share)


class Meter:
    """Compares each sample with the one before. They should be a period apart, or more."""

    def __init__(self, limit: Limit, cpus: Collection[int], root: Path = Path("/")) -> None:
        self.limit, self._cpus, self._proc = limit, cpus, root / "proc"
        self._time_ns: int | None = None
        self._used_ns: dict[int, int] = {}  # by thread
        self._idle_ns: dict[int, int] = {}  # by CPU
        self._full_cpus: set[int] = set()
        self._full_ns = 0

    def _threads(self, tids: Iterable[int]) -> dict[int, list[str]]:
        """All of those threads' processes, as emulated engines and the driver's rank high too."""
        found: dict[int, list[str]] = {}
        for tid in (tid for tid in tids if tid not in found):
            # A Path would intern each name anew, until Python's table of them grew by 500 KiB.
            folder = f"{self._proc}/{tid}/task"
            with contextlib.suppress(OSError):
                for name in os.listdir(folder):  # noqa: PTH208
                    stat = read_if_any(f"{folder}/{name}/stat")
                    found[int(name)] = stat.rpartition(")")[2].split()
        return {tid: fields for tid, fields in found.items() if len(fields) > _POLICY}

    def _idle(self) -> dict[int, int]:
        rows = re.findall(
            r"(?m)^cpu(\d+) \d+ \d+ \d+ (\d+) (\d+)", read_if_any(self._proc / "stat")
        )
        return {int(cpu): (int(idle) + int(iowait)) * _TICK_NS for cpu, idle, iowait in rows}

    def _was_paused(self, real_time: float, busy: float) -> bool:
        """From shares of a CPU. All of a thread's time goes to its latest one, hence the second.

        Threads that had the whole CPU were not: the fair server waits until ordinary tasks starve.
        """
        had_it_all = (1 + self.limit.share) / 2 < real_time <= 1 + _SLACK
        return min(real_time, busy) >= self.limit.share * (1 - _SLACK) and not had_it_all

    def sample(self, tids: Iterable[int], time_ns: int) -> None:
        idle_ns, used_ns, on_cpu_ns = self._idle(), {}, Counter[int]()
        for tid, fields in self._threads(tids).items():
            used_ns[tid] = (int(fields[_UTIME]) + int(fields[_STIME])) * _TICK_NS
            if int(fields[_POLICY]) in (os.SCHED_FIFO, os.SCHED_RR) and tid in self._used_ns:
                on_cpu_ns[int(fields[_PROCESSOR])] += used_ns[tid] - self._used_ns[tid]
        if self._time_ns is not None:
            length_ns = time_ns - self._time_ns
            busy_ns = {
                cpu: length_ns - ns + self._idle_ns.get(cpu, 0) for cpu, ns in idle_ns.items()
            }
            full = {
                cpu
                for cpu in self._cpus
                if self._was_paused(on_cpu_ns[cpu] / length_ns, busy_ns.get(cpu, 0) / length_ns)
            }
            self._full_cpus |= full
            self._full_ns += length_ns if full else 0
        self._time_ns, self._used_ns, self._idle_ns = time_ns, used_ns, idle_ns

    def found(self) -> Throttling | None:
        if not self._full_cpus:
            return None
        return Throttling(
            source=self.limit.source,
            runtime_ns=self.limit.runtime_ns,
            period_ns=self.limit.period_ns,
            cpus=tuple(sorted(self._full_cpus)),
            duration_ns=self._full_ns,
        )
