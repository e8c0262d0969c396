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


@pytest.mark.parametrize("name", ON_FOUR_CPUS)
def test_each_cluster_runs_its_highest_priorities_and_keeps_the_lock_rules(vm, name):
    scenario = ON_FOUR_CPUS[name]
    _require_seen(check(vm.record(scenario.command), scenario.limits()), scenario)


def test_killing_holders_waiters_and_donors_under_load_breaks_no_rule_and_leaks_nothing(vm):
    events = vm.record(KILLINGS.command, under_load=True)
    _require_seen(check(events, KILLINGS.limits()), KILLINGS)


@pytest.mark.parametrize("name", INVERSIONS)
def test_pi_blocking_stays_within_the_bound(vm, name):
    scenario, bound_ns = INVERSIONS[name]
    findings = check(vm.record(scenario.command, timed=True), _timed_limits(scenario, bound_ns))
    print(f"blocked for {findings.worst_blocking_ns} ns of {bound_ns} ns")
    assert findings.worst_blocking_ns > bound_ns / 2, "the set hardly puts the bound to the test"


@pytest.mark.parametrize("name", ["one-token", "fmlp"])
def test_the_checker_fails_a_kernel_without_inheritance(vm, name):
    scenario, bound_ns = INVERSIONS[name]
    events = vm.record(scenario.command, before=NO_INHERITANCE, timed=True)
    limits = _timed_limits(scenario, bound_ns)
    with pytest.raises(TraceError, match=r"is scheduled at .*, below"):
        check(events, replace(limits, blocking_ns=None))
    with pytest.raises(TraceError, match="is pi-blocked for"):
        check(events, replace(limits, check_inheritance=False))
