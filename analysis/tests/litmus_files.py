# SPDX-License-Identifier: MIT
"""Writes LITMUS^RT's trace files for tests, sharing nothing with the readers."""

import struct
from collections import defaultdict

MS = 1_000_000
ZERO_NS = 90_000_000_000  # the clock at the common release; the methods take times from there
NAME, PARAM, RELEASE, _, SWITCH_TO, SWITCH_AWAY, COMPLETION, BLOCK, RESUME = range(1, 10)


class Schedule:
    """As today's kernels record, unless `old`."""

    def __init__(self, old=False, common_release=True):
        self.old = old
        self.files = defaultdict(bytearray)
        if common_release:
            self.add(10 if old else 11, 0, 0, -1000 * MS, ZERO_NS)

    def add(self, kind, pid, job, time, value=0, cpu=0):
        self.files[cpu] += struct.pack("<BBHIQQ", kind, cpu, pid, job, ZERO_NS + time, value)

    def admit(self, pid, name, cost=2 * MS, period=10 * MS):
        self.files[0] += struct.pack("<BBHI16s", NAME, 0, pid, 0, name)
        self.files[0] += struct.pack("<BBHI3I4x", PARAM, 0, pid, 0, cost, period % 2**32, 0)

    def release(self, pid, job, time, deadline=10 * MS, cpu=0):
        self.add(RELEASE, pid, job, time, ZERO_NS + time + deadline, cpu)

    def complete(self, pid, job, time, used=0, forced=False, cpu=0):
        self.add(COMPLETION, pid, job, time, 777 if self.old else used << 1 | forced, cpu)

    def job(self, pid, job, release, *runs, deadline=10 * MS, forced=False):
        """Each run is a CPU, a start and an end."""
        self.release(pid, job, release, deadline)
        for cpu, start, end in runs:
            self.add(SWITCH_TO, pid, job, start, cpu=cpu)
            self.add(SWITCH_AWAY, pid, job, end, cpu=cpu)
        self.complete(pid, job, end, sum(end - start for _, start, end in runs), forced, cpu)

    def periodic(self, pid, jobs, period=10 * MS, cpu=0, at=0):
        """Jobs of 2 ms from number 2 on, and then the task's exit."""
        for job in range(jobs + 1):
            release = at + job * period
            run = (cpu, release + 1000, release + 2 * MS + 1000)
            self.job(pid, job + 2, release, run, deadline=period, forced=job == jobs)
        return self

    def save(self, folder, name="st-test-{}.bin"):
        folder.mkdir(exist_ok=True)
        for cpu, data in self.files.items():
            (folder / name.format(cpu)).write_bytes(data)
        return folder


class Stamps:
    """One overhead device."""

    def __init__(self, cpu=0, sequence=1):
        self.cpu, self.sequence, self.records = cpu, sequence, []

    def add(self, event, stamp, pid=7, task_type=1, irq=False, cpu=None):
        word = stamp % 2**48 | pid << 48
        place = self.cpu if cpu is None else cpu
        flags = task_type | irq << 2 | irq << 3
        self.records.append(struct.pack("<QIBBBx", word, self.sequence, place, event, flags))
        self.lose()

    def lose(self):
        self.sequence = (self.sequence + 1) % 2**32

    def pair(self, event, start, cycles, **both):
        self.add(event, start, **both)
        self.add(event + 1, start + cycles, **both)
        return self

    def save(self, path):
        path.write_bytes(b"".join(self.records))
        return path
