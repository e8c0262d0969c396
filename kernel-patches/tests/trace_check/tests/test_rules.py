# SPDX-License-Identifier: GPL-2.0-only
"""Each rule must catch a trace that is sound but for one made-up fault."""

import re

import pytest

from trace_check import Event, Limits, TraceError, Type, check, read_events
from trace_check.events import NO_RANK, NONE, RECORD, Flag, Source, Unready

TWO_CLUSTERS = Limits(cpus=4, cluster_size=2, follow_ns=1000)
ONE_CPU = Limits(cpus=1, cluster_size=1, follow_ns=1000, blocking_ns=500, lockless_blocking_ns=50)


def _at(source, flags=Flag.INHERITED):
    return {"a": 1000 * source, "b": NO_RANK << 32 | source, "flags": flags}


# A task is named by its deadline, in thousands. Each word of a script gives these events.
WORDS = {
    "admit": lambda pid, cluster=0: [
        (Type.ADMIT, pid, {"cluster": cluster}),
        (Type.JOB, pid, {"a": 1000 * pid}),
    ],
    "ready": lambda pid, cluster=0: [(Type.READY, pid, _at(pid, 0) | {"cluster": cluster})],
    "pinned": lambda pid, cpu: [(Type.READY, pid, _at(pid, Flag.PINNED) | {"c": cpu})],
    "job": lambda pid, deadline: [(Type.JOB, pid, {"a": 1000 * deadline})],
    "claims": lambda pid, source: [(Type.READY, pid, _at(source))],
    "raised": lambda pid, source: WORDS["given"](pid, source) + WORDS["claims"](pid, source),
    "sleep": lambda pid: [(Type.UNREADY, pid, {"c": Unready.BLOCKED})],
    "leave": lambda pid: [(Type.LEAVE, pid, {})],
    "link": lambda pid, cpu=0: [(Type.LINK, pid, {"c": cpu})],
    "settle": lambda cluster=0: [(Type.SETTLED, 0, {"cluster": cluster})],
    "run": lambda pid, cpu=0: [(Type.SWITCH, pid, {"c": cpu})],
    "stay": lambda pid, cpu=0: [(Type.SWITCH, pid, {"c": cpu, "flags": Flag.NP})],
    "wait": lambda span_ns: [(Type.SETTLED, 0, {"time_ns": span_ns})],
    "given": lambda pid, source: [(Type.INHERIT, pid, _at(source) | {"c": Source.GPUSYNC})],
    "ungiven": lambda pid: [(Type.INHERIT, pid, {"c": Source.GPUSYNC})],
    "ask": lambda pid: [(Type.FMLP_REQUEST, pid, {})],
    "own": lambda pid: [(Type.FMLP_ACQUIRE, pid, {})],
    "free": lambda pid: [(Type.FMLP_RELEASE, pid, {})],
    "gpu": lambda queued, tokens, order=0: [
        (Type.GPUSYNC_JOIN, 1, {"b": queued}),
        (Type.GPUSYNC_CONFIG, 1, {"a": 1 << 32 | tokens, "b": 1 << 8 | order << 1}),
    ],
    "request": lambda pid: [(Type.TOKEN_REQUEST, pid, {"a": NONE})],
    "grant": lambda pid, token=0: [(Type.TOKEN_GRANT, pid, {"a": token})],
    "release": lambda pid, token=0: [(Type.TOKEN_RELEASE, pid, {"a": token})],
    "donate": lambda pid, donee: [(Type.GPUSYNC_DONATE, pid, {"a": donee})],
    "inherit": lambda pid, source: [(Type.GPUSYNC_INHERIT, pid, {"a": source})],
    "lock": lambda pid: [(Type.ENGINE_REQUEST, pid, {"b": NONE})],
    "get": lambda pid: [(Type.ENGINE_GRANT, pid, {})],
    "unlock": lambda pid: [(Type.ENGINE_RELEASE, pid, {})],
    "done": lambda: [(Type.GPUSYNC_STEP_DONE, 0, {})],
}


def trace(script):
    events, now_ns = [], 0
    for word, *numbers in (step.split() for step in re.split("[;\n]", script) if step.strip()):
        for kind, pid, fields in WORDS[word](*map(int, numbers)):
            now_ns += fields.pop("time_ns", 1)
            blank = Event(len(events), now_ns, 0, 0, pid, 0, kind, 0, 0, 0)
            events.append(blank._replace(**fields))
    return events


SCHEDULE = """
    admit 10; admit 20; admit 30; admit 40 1
    ready 30; link 30 0; settle; run 30 0
    ready 20; link 20 1; settle; run 20 1
    ready 10; link 10 0; settle; stay 30 0; wait 900; run 10 0
    sleep 20; link 30 1; settle; run 30 1
"""
FMLP = """
    admit 10; admit 20; admit 30; ready 30; link 30; settle; run 30
    ask 30; own 30; ask 20; ask 10; raised 30 10; settle
    free 30; own 20; free 20; own 10; free 10
"""
DONATION = """
    admit 10; admit 20; admit 30; gpu 2 1; ready 30; link 30; settle; run 30
    request 30; grant 30; done
    request 20; inherit 30 20; raised 30 20; settle; done
    request 10; donate 10 30; inherit 30 10; raised 30 10; settle; done
    release 30; inherit 30 30; ungiven 30; ready 30; settle
    donate 10 0; grant 20; inherit 20 10; done
    release 20; inherit 20 20; grant 10; done; release 10; done
"""
ENGINE = """
    admit 10; admit 20; admit 30; gpu 3 3 0
    request 10; grant 10 0; request 20; grant 20 1; request 30; grant 30 2; done
    lock 30; get 30; done; lock 20; inherit 30 20; done; lock 10; inherit 30 10; done
    unlock 30; inherit 30 30; get 20; inherit 20 10; done
    unlock 20; inherit 20 20; get 10; done
    unlock 10; release 10 0; release 20 1; release 30 2; done
"""
INVERSION = """
    admit 30; gpu 1 1; ready 30; link 30; settle; run 30; request 30; grant 30; done
    admit 10; request 10; donate 10 30; inherit 30 10; raised 30 10; settle; done; wait 400
    release 30; inherit 30 30; donate 10 0; grant 10; done; release 10; done; leave 10
"""


@pytest.mark.parametrize(
    ("script", "seen"),
    [
        (SCHEDULE, {"migrations": 1, "preemptions": 1, "delayed preemptions": 1}),
        (FMLP, {"FMLP waits": 3}),
        (DONATION, {"steps with a donation": 1, "steps with inheritance": 3}),
        (ENGINE, {"steps with an engine wait": 3}),
    ],
)
def test_a_sound_trace_passes_and_tells_what_it_put_to_the_test(script, seen):
    assert seen.items() <= check(trace(script), TWO_CLUSTERS).seen.items()


@pytest.mark.parametrize(
    ("script", "sound", "faulty", "complaint"),
    [
        (SCHEDULE, "link 10 0", "link 10 1", "30 is linked to CPU 0, though 20 outranks it"),
        (SCHEDULE, "link 20 1", "", "20 outranks it"),
        (SCHEDULE, "link 30 1", "link 0 1", "CPU 1 is left idle while 30 is ready"),
        (SCHEDULE, "link 20 1", "link 30 1", "linked twice"),
        (SCHEDULE, "link 20 1", "link 20 2", "CPU 2 is another cluster's"),
        (SCHEDULE, "link 20 1", "link 40 1", "not ready in cluster 0"),
        (SCHEDULE, "ready 20", "ready 40", "40 has left its cluster"),
        (SCHEDULE, "ready 20", "pinned 20 0", "20 is pinned to CPU 0"),
        (SCHEDULE, "ready 20", "claims 20 10", "neither its own nor inherited"),
        (SCHEDULE, "ready 20", "raised 20 40", "below its job"),
        (SCHEDULE, "stay 30", "job 30 50; stay 30", "neither its own nor inherited"),
        (SCHEDULE, "ready 20", "given 20 10; ready 20", "it inherits that"),
        (SCHEDULE, "settle; run 20 1", "run 20 1", "has not decided"),
        (SCHEDULE, "run 20 1", "run 20 2", "CPU 2 runs 20, but is linked to 0"),
        (SCHEDULE, "stay 30", "run 30", "CPU 0 runs 30, but is linked to 10"),
        (SCHEDULE, "stay 30", "stay 20", "cannot be non-preemptive"),
        (SCHEDULE, "run 10 0", "run 0 0; wait 200", "CPU 0 has not followed its link"),
        (SCHEDULE, "run 10 0", "", "30 runs on two CPUs"),
        (SCHEDULE, "wait 900", "wait 1100", "CPU 0 has not followed its link"),
        (SCHEDULE, "run 30 1", "", "CPU 1 never followed"),
        (FMLP, "ask 20", "ask 20; own 20", "20 gets the lock that 30 owns"),
        (FMLP, "own 20", "own 10", "10 is not the first"),
        (FMLP, "raised 30 10", "raised 30 20", "10 waits for it"),
        (FMLP, "free 20", "free 30", "30 releases the lock that 20 owns"),
        (FMLP, "free 10", "", "never given up"),
        (DONATION, "request 20", "request 20; grant 20", "token 0 has two holders"),
        (DONATION, "grant 30", "grant 30 1", "has no token 1"),
        (DONATION, "grant 30", "", "I2"),
        (DONATION, "inherit 30 20", "", "P2: no holder runs at"),
        (DONATION, "inherit 30 10", "", "P2: 30 lacks its donor's priority"),
        (DONATION, "donate 10 30", "", "I3: a holder"),
        (DONATION, "donate 10 30", "donate 10 20", "I3: a donee is in TOP"),
        (DONATION, "donate 10 30", "donate 10 30; donate 20 30", "two donors"),
        (DONATION, "raised 30 10", "", "it must inherit that"),
        (DONATION, "inherit 30 30", "", "P4: 30 inherits without a token"),
        (DONATION, "grant 10", "grant 10; given 10 20", "no longer its due"),
        (DONATION, "release 10", "", "never gave their tokens up"),
        (ENGINE, "inherit 30 20", "get 20", "E8"),
        (ENGINE, "get 20", "get 10", "E2: 10 overtakes"),
        (ENGINE, "gpu 3 3 0", "gpu 3 3 1", "E7: 20 overtakes"),
        (ENGINE, "get 30", "", "E2: 30 waits for an engine that has room"),
        (ENGINE, "inherit 20 10", "", "E3"),
        (ENGINE, "inherit 30 30", "", "I5: two runnable tasks share"),
        (ENGINE, "get 30", "get 30; inherit 30 10", "which does not wait"),
        (ENGINE, "get 30", "get 30; release 30 2", "keeps engine 0"),
        (ENGINE, "lock 30; get", "lock 40; get", "without a token"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_fault_is_named(script, sound, faulty, complaint):
    assert script.count(sound) == 1
    with pytest.raises(TraceError, match=complaint):
        check(trace(script.replace(sound, faulty)), TWO_CLUSTERS)


def test_blocking_is_measured_and_held_against_its_bound():
    assert 400 < check(trace(INVERSION), ONE_CPU).worst_blocking_ns < 420
    with pytest.raises(TraceError, match=r"a job of 10 is pi-blocked .* past its 500 ns"):
        check(trace(INVERSION.replace("wait 400", "wait 600")), ONE_CPU)


def test_a_job_is_not_blocked_by_its_own_sleep_or_behind_a_higher_job():
    asleep = "admit 10; ready 10; link 10; settle; run 10; sleep 10; link 0; settle; run 0"
    assert check(trace(f"{asleep}; admit 20; wait 900"), ONE_CPU).worst_blocking_ns < 10
    with pytest.raises(TraceError, match=r"a job of 5 is pi-blocked .* past its 50 ns"):
        check(trace(f"{asleep}; admit 5; wait 900"), ONE_CPU)


def test_a_trace_that_is_not_whole_proves_nothing(tmp_path):
    events, file = trace(SCHEDULE), tmp_path / "trace"
    data = b"".join(RECORD.pack(*event) for event in events)
    file.write_bytes(data)
    assert read_events(file) == events
    for damaged, complaint in [
        (b"", "empty"),
        (data[:-1], "within a record"),
        (data[: RECORD.size] + data[2 * RECORD.size :], "lost"),
        (bytes(RECORD.size), "no recording"),
    ]:
        file.write_bytes(damaged)
        with pytest.raises(TraceError, match=complaint):
            check(read_events(file), TWO_CLUSTERS)
