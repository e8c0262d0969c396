# SPDX-License-Identifier: MIT
"""Writes trace files for tests. It packs the C structs itself, sharing nothing with the reader."""

import struct

from rtgpu_analysis.trace.model import EventType as E

MS = 1_000_000
ZERO_NS = 7_000_000_000  # the clock at the common release; the methods take times from there
NONE = 0xFFFF
FINISHED, SKIPPED, UNFINISHED = range(3)
KERNEL, COPY_IN, COPY_OUT, MIGRATION = range(1, 5)
PARTS = ("cpu", "token_wait", "engine_wait", "copy_in", "execute", "copy_out", "migration")


def block(kind, records, padding=b""):
    header = struct.pack("<IIQ", kind, len(records[0]) + len(padding), len(records))
    return header + b"".join(record + padding for record in records)


class TraceFile:
    """Each record is a block of its own, unless it is padded or joined afterwards."""

    def __init__(
        self,
        cpus=2,
        gpus=1,
        engines=None,
        hardware="emulated",
        arbitration=0,
        why_unenforced="",
        padding=b"",
    ):
        self.padding = padding
        self.deadlines = {}
        self.numbers = {}
        self.data = bytearray(b"RTGPUTRC" + struct.pack("<II", 1, 0))
        backend, device = {"emulated": (1, 2), "simulated": (3, 3)}.get(hardware, (1, 1))
        words = [backend, device, not why_unenforced, 1024, cpus, 1, gpus, 1, 2, arbitration, 3]
        domain = struct.pack("<16I5Q", *words, 0, 1, 0, 0, 0, 2**21, 0, 10**10, 0, 0)
        domain += struct.pack("<256I", *range(cpus), *[0] * (256 - cpus))
        domain += struct.pack("128s256s256s", b"test", hardware.encode(), why_unenforced.encode())
        self.add(1, domain)
        engines = engines or [(3 * gpu, 3 * gpu + 1, 3 * gpu + 2) for gpu in range(gpus)]
        self.add(
            2, *(struct.pack("<4Ii3IQ64x", 0, n, 0, 0, -1, *e, 0) for n, e in enumerate(engines))
        )

    def add(self, kind, *records):
        self.data += block(kind, records, self.padding)

    def run(self, duration=1000 * MS, lost=(0, 0), complete=True, start=ZERO_NS, grace=0):
        written = ZERO_NS + (duration + grace if complete else 0)
        self.add(6, struct.pack("<6Q", start, ZERO_NS + duration, *lost, complete, written))
        return self

    def task(self, task, name, period=10 * MS, deadline=None):
        """A period of 0 makes it best-effort."""
        self.deadlines[task], self.numbers[task] = deadline or period, 0
        timing = (0 if period else 2, 0, period, deadline or period, 0, 0)
        self.add(3, struct.pack("<3H2B4Q128s", task, 0, NONE, *timing, name.encode()))

    def job(self, task, release, finish=None, *, start=None, outcome=FINISHED, **more):
        number = self.numbers.get(task, 0)
        self.numbers[task] = number + 1
        due = ZERO_NS + release + self.deadlines[task] if self.deadlines.get(task) else 0
        ran = (0, 0)
        if outcome == FINISHED:
            ran = (ZERO_NS + (release if start is None else start), ZERO_NS + finish)
        gpu = more.get("gpu", NONE)
        head = struct.pack("<2H2BH", task, gpu, outcome, more.get("distance", 0xFF), gpu != NONE)
        durations = [more.get(name, 0) for name in (*PARTS, "predicted", "actual")]
        self.add(5, head + struct.pack("<15Q", number, ZERO_NS + release, due, *ran, *durations, 0))

    def event(self, task, time, kind, *, job=0, cpu=0, handed=None, value=0, **more):
        value = value if handed is None else ZERO_NS + handed
        places = [more.get(name, NONE) for name in ("gpu", "engine")]
        fields = (job, task, more.get("other", NONE), cpu, *places, kind, more.get("work", 0))
        self.add(4, struct.pack("<2QI5H2B", ZERO_NS + time, value, *fields))

    def gpu_job(self, task, release, kernel=2 * MS, wait=0, gpu=0, cpu=0):
        """A job with all its events: 1 ms on the CPU, a wait for the engine, then a kernel."""
        at = {"job": self.numbers[task], "cpu": cpu}
        on = {**at, "gpu": gpu, "engine": 3 * gpu}
        asked = release + MS
        granted, done = asked + wait, asked + wait + kernel
        self.event(task, release, E.JOB_START, handed=release, **at)
        self.event(task, asked, E.TOKEN_GRANT, gpu=gpu, **at)
        if wait:
            self.event(task, asked, E.ENGINE_WAIT, **on)
            self.event(task, asked, E.SUSPEND, **at)
            self.event(task, granted, E.RESUME, **at)
        self.event(task, granted, E.ENGINE_GRANT, handed=granted - 1000 if wait else None, **on)
        self.event(task, granted, E.SUBMIT, work=KERNEL, **on)
        self.event(task, granted, E.SUSPEND, **at)
        self.event(task, done, E.RESUME, **at)
        self.event(task, done, E.COMPLETE, work=KERNEL, **on)
        self.event(task, done, E.ENGINE_RELEASE, **on)
        self.event(task, done, E.TOKEN_RELEASE, gpu=gpu, **at)
        self.event(task, done, E.JOB_FINISH, **at)
        costs = {"cpu": MS, "engine_wait": wait, "execute": kernel, "actual": kernel}
        self.job(task, release, done, gpu=gpu, distance=0, predicted=kernel * 11 // 10, **costs)

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        (folder / "trace.bin").write_bytes(self.data)
        return folder / "trace.bin"


def two_tasks(first="camera", second="mapper", late_wait=2 * MS, **platform):
    """Ten jobs each, every 10 ms. The second task waits for the first, and once for `late_wait`."""
    file = TraceFile(**platform)
    file.task(0, first)
    file.task(1, second)
    file.run(100 * MS, complete=False)
    for job in range(10):
        file.gpu_job(0, job * 10 * MS)
        file.gpu_job(1, job * 10 * MS, wait=late_wait if job == 9 else 2 * MS, cpu=1)
    return file.run(100 * MS)
