# SPDX-License-Identifier: GPL-2.0-only
"""The recorded schedule, held against the rules by the trace checker."""

from dataclasses import replace

import pytest

from trace_check import TraceError, check
from vm.scenarios import HOLD_US, KILLINGS, ON_FOUR_CPUS, Kind, inversion

NO_INHERITANCE = "echo N >/sys/module/litmus/parameters/inheritance"

# In counted instructions, with lockdep and tracing on: what one step of the kernel may take.
OVERHEAD_NS = 250_000
HOLD_NS = HOLD_US * 1000 + 2 * OVERHEAD_NS

# With c = 1 a request waits for one token hold. With two tokens that hold may itself wait for the
# engine, and so may the job. An FMLP request waits for each other user once.
INVERSIONS = {
    "one-token": (inversion(Kind.USES_GPU, lockers=4, tokens=1), HOLD_NS),
    "two-tokens": (inversion(Kind.USES_GPU, lockers=4, tokens=2), 2 * HOLD_NS + HOLD_NS),
    "fmlp": (inversion(Kind.USES_FMLP, lockers=3, tokens=1), 2 * HOLD_NS),
}
UNINHERITED = ("one-token", "fmlp")


def _timed_limits(scenario, bound_ns):
    return scenario.limits(
        cpus=1,
        follow_ns=OVERHEAD_NS,
        blocking_ns=bound_ns + OVERHEAD_NS,
        lockless_blocking_ns=OVERHEAD_NS,
    )


def _require_seen(findings, scenario):
    print(dict(findings.seen))
    assert not [name for name in scenario.must_see if not findings.seen[name]]


@pytest.fixture(scope="module")
def on_four_cpus(machine):
    return machine("four-cpus").record({name: each.command for name, each in ON_FOUR_CPUS.items()})


@pytest.fixture(scope="module")
def on_one_cpu(machine):
    # Lockdep takes long over each chain of locks that it has not seen before.
    commands = {"warm-up": INVERSIONS["two-tokens"][0].command}
    commands |= {name: scenario.command for name, (scenario, _) in INVERSIONS.items()}
    for name in UNINHERITED:
        commands[f"{name}-uninherited"] = f"bash -ec '{NO_INHERITANCE}; {commands[name]}'"
    return machine("one-cpu").record(commands, timed=True)


@pytest.mark.parametrize("name", ON_FOUR_CPUS)
def test_each_cluster_runs_its_highest_priorities_and_keeps_the_lock_rules(on_four_cpus, name):
    scenario = ON_FOUR_CPUS[name]
    _require_seen(check(on_four_cpus[name], scenario.limits()), scenario)


def test_killing_holders_waiters_and_donors_under_load_breaks_no_rule_and_leaks_nothing(vm):
    events = vm.record({"killings": KILLINGS.command}, under_load=True)["killings"]
    _require_seen(check(events, KILLINGS.limits()), KILLINGS)


@pytest.mark.parametrize("name", INVERSIONS)
def test_pi_blocking_stays_within_the_bound(on_one_cpu, name):
    scenario, bound_ns = INVERSIONS[name]
    findings = check(on_one_cpu[name], _timed_limits(scenario, bound_ns))
    print(f"blocked for {findings.worst_blocking_ns} ns of {bound_ns} ns")
    assert findings.worst_blocking_ns > bound_ns / 2, "the set hardly puts the bound to the test"


@pytest.mark.parametrize("name", UNINHERITED)
def test_the_checker_fails_a_kernel_without_inheritance(on_one_cpu, name):
    events, limits = on_one_cpu[f"{name}-uninherited"], _timed_limits(*INVERSIONS[name])
    with pytest.raises(TraceError, match=r"is scheduled at .*, below"):
        check(events, replace(limits, blocking_ns=None))
    with pytest.raises(TraceError, match="is pi-blocked for"):
        check(events, replace(limits, check_inheritance=False))
