# SPDX-License-Identifier: MIT
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis import taskset as ts
from rtgpu_analysis.taskset.keys import SLOWDOWNS
from rtgpu_analysis.units import LARGEST

amounts = st.integers(0, LARGEST)
positive = st.integers(1, LARGEST)
factors = st.integers(1000, 10**6).map(lambda thousandths: Fraction(thousandths, 1000))
texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8)
names = st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=20).map("n{}".format)
folders = texts.map(lambda text: Path(f"/a{text}"))

job_costs = st.builds(
    ts.JobCost,
    cpu_ns=amounts,
    variation=st.floats(0, 1),
    input_bytes=amounts,
    kernels_ns=st.lists(st.integers(1, LARGEST // 3), max_size=3).map(tuple),
    output_bytes=amounts,
    state_bytes=amounts,
)


@st.composite
def tasks(draw):
    fields = {"name": draw(names), "phase_ns": draw(amounts), "cost": draw(st.none() | job_costs)}
    fields |= {pin: draw(st.none() | st.integers(0, 1)) for pin in ("cluster", "gpu")}
    variables = draw(st.dictionaries(names.filter(lambda name: "=" not in name), texts, max_size=2))
    fields["env"] = tuple(variables.items())
    if draw(st.booleans()):
        fields |= {"best_effort": True, "nice": draw(st.integers(-20, 19))}
    else:
        fields |= {"period_ns": draw(positive), "deadline_ns": draw(st.none() | positive)}
        fields["on_late"] = draw(st.sampled_from(ts.OnLate))
        fields["max_tardiness_ns"] = draw(st.none() | amounts)
        if draw(st.booleans()):
            fields |= {"release": ts.Release.SPORADIC, "jitter_ns": draw(amounts)}
    if draw(st.booleans()):
        fields |= {"budget_ns": draw(positive), "on_overrun": draw(st.sampled_from(ts.OnOverrun))}
        fields |= {"hold_budget_ns": draw(st.none() | positive)}
        fields |= {key: draw(st.integers(1, 1000)) for key in ("overrun_cpu", "overrun_requests")}
    if draw(st.booleans()):
        fields["command"] = (draw(st.sampled_from(["app", "/bin/app"])), *draw(st.lists(texts)))
        fields |= {"cwd": draw(folders), "shim": draw(st.booleans())}
    return ts.Task(**fields)


@st.composite
def with_modes(draw, gpusync):
    if gpusync.engine_depth > 1:
        return gpusync
    pipeline, overtake, lookahead = (draw(st.booleans()) for _ in range(3))
    return replace(gpusync, pipeline=pipeline, overtake=overtake, lookahead=pipeline and lookahead)


task_sets = st.builds(
    ts.TaskSet,
    tasks=st.lists(tasks(), min_size=1, max_size=3, unique_by=lambda task: task.name).map(tuple),
    platform=st.builds(
        ts.Platform,
        cpus=st.sampled_from([None, 4, (7, 0)]),
        cluster_size=st.just(1),
        partitions=st.just(2),
        copy_engines=st.sampled_from([None, 1, 2]),
        distances=st.sampled_from([None, ((0, 3), (2, 0))]),
    ),
    gpusync=st.builds(
        ts.GpuSync,
        arbitration=st.sampled_from(ts.Arbitration),
        tokens_per_gpu=st.sampled_from([None, 3, "unlimited"]),
        engine_order=st.sampled_from(ts.EngineOrder),
        engine_depth=st.integers(1, 4),
        chunk_bytes=st.just("off") | positive,
        spin_ns=st.sampled_from([None, "off"]) | positive,
        affinity=st.booleans(),
        migration=st.sampled_from(ts.Migration),
        two_locks=st.sampled_from(ts.TwoLocks),
    ).flatmap(with_modes),
    costs=st.builds(
        ts.Costs,
        **{name: amounts if name.endswith("_ns") else positive for name in vars(ts.Costs())}
        | dict.fromkeys(SLOWDOWNS, factors),
    ),
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(task_sets)
def test_a_written_set_reads_back_equal(taskset):
    assert ts.parse_taskset(ts.format_taskset(taskset)) == taskset


def test_a_set_is_written_as_a_person_would_write_it():
    task = ts.Task(name="a", period_ns=33_500_000, cost=ts.JobCost(input_bytes=2**19))
    text = ts.format_taskset(ts.TaskSet(tasks=(task,)))
    assert text.startswith("format = 1\n")
    assert 'chunk = "2MiB"\n' in text
    assert text.endswith('period = "33.5ms"\ndeadline = "33.5ms"\ncpu = "0s"\ninput = "512KiB"\n')
