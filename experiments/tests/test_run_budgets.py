# SPDX-License-Identifier: MIT
"""Budgets and failing GPUs, from the task set to the results."""

import os
from pathlib import Path

import pytest

from rtgpu import Overrun, probe_host
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import Outcome

ROOT = Path(__file__).parents[2]
DRIVER = next(ROOT.glob("build/release/liblitmus-gpu/tests/libstandin-cuda.so"), None)
needs_standin = pytest.mark.skipif(not DRIVER, reason="needs the stand-in driver; make test has it")


def task(name, keys):
    return f'[[task]]\nname = "{name}"\nperiod = "1s"\n' + keys.replace("; ", "\n") + "\n"


def test_each_action_reaches_the_task_and_its_overruns_the_results(cli):
    requests = 'kernels = ["100us"]; hold_budget = "10s"; overrun_requests = 10; on_overrun = '
    cli.run(
        task("reported", requests + '"report"')
        + task("postponed", requests + '"postpone"')
        + task("refused", requests + '"signal"')
        + task("stopped", 'cpu = "1s"; overrun_cpu = 1000; budget = "5ms"; on_overrun = "signal"')
        + task("good", 'kernels = ["100us"]; hold_budget = "10s"; on_overrun = "signal"')
    )
    assert [own["budget_overruns"] for own in cli.tasks().values()] == [1, 1, 1, 1, 0]
    trace = read_trace(cli.out / "trace.bin")
    jobs = [trace.jobs_of(index)[0] for index in range(5)]
    assert all(job["outcome"] == Outcome.FINISHED for job in jobs)
    assert [job[["overruns", "postponements", "tokens"]].item() for job in jobs] == [
        (Overrun.KERNELS, 0, 1),
        (Overrun.KERNELS, 9, 10),
        (Overrun.KERNELS, 0, 1),
        (Overrun.CPU, 0, 0),
        (0, 0, 1),
    ]


@needs_standin
def test_a_cuda_error_fails_its_task_with_the_cause_and_the_other_gets_its_token(cli):
    cli.env |= {"LGPU_CUDA_DRIVER": os.fspath(DRIVER), "LGPU_DEVICE": "cuda"}
    done = cli.run(
        "[gpusync]\ntokens_per_gpu = 1\n"
        + task("faulty", 'input = "1MB"; deadline = "500ms"; env = { STANDIN_COPIES = "0" }')
        + task("other", 'input = "1MB"; phase = "50ms"'),
        status=3,
    )
    assert "'faulty'" in done.stderr
    assert "a stand-in failure (CUDA error 700)" in done.stderr
    assert [own["jobs"] for own in cli.tasks().values()] == [0, 1]


@needs_standin
def test_a_task_for_which_the_gpu_has_no_memory_fails_the_run_with_the_cause(cli):
    cli.env |= {"LGPU_CUDA_DRIVER": os.fspath(DRIVER), "LGPU_DEVICE": "cuda"}
    done = cli.run(task("greedy", 'state = "2GiB"'), status=3)
    assert "'greedy'" in done.stderr
    assert "GPU 0 has no room for a buffer of 2147483648 bytes" in done.stderr


@pytest.mark.gpu
def test_a_task_that_asks_a_real_card_for_a_terabyte_fails_the_run_with_the_cause(cli):
    if not probe_host().cards:
        pytest.skip("needs a CUDA card")
    done = cli.run(task("greedy", 'state = "1000GB"'), "--device", "cuda", status=3)
    assert "'greedy'" in done.stderr
    assert "GPU 0 has no room for a buffer of 1000000000000 bytes" in done.stderr
    assert "out of memory (CUDA error 2)" in done.stderr


@pytest.mark.parametrize(
    ("keys", "threads", "problem"),
    [
        ('shim = true; budget = "1ms"; on_overrun = "postpone"', False, "on_overrun: an unmod"),
        ('shim = true; hold_budget = "1ms"', False, "hold_budget: the shim"),
        ('budget = "1ms"; on_overrun = "signal"', True, "on_overrun: the signal would end"),
        ("overrun_cpu = 2", False, "overrun_cpu: only a task without a command"),
    ],
)
def test_what_a_run_cannot_enforce_is_refused(cli, keys, threads, problem):
    text = task("a", f'command = ["gpuspin"]; {keys}')
    assert problem in cli.run(text, *["--threads"] * threads, status=2).stderr
