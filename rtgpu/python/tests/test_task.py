# SPDX-License-Identifier: MIT
"""Tasks, jobs and locks."""

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

import rtgpu
from rtgpu import Engine, LibraryError, Task, TaskParams, TaskState, WaitTimeoutError


def on_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def can_lock():
    with Task(period="1h", timeout="0ms") as task:
        task.wait()
        try:
            with task.token(), task.engine():
                return True
        except WaitTimeoutError:
            return False


@pytest.mark.parametrize(
    "period", ["2ms", " 2 ms", "0.002s", ".002s", "2000µs", "2000000ns", timedelta(milliseconds=2)]
)
def test_jobs_come_a_period_apart(domain, period):
    with Task("camera", period=period, deadline="1ms") as task:
        jobs = list(task.jobs(3))
        assert (task.name, domain.task_status(task.id).jobs) == ("camera", 3)
    assert [job.number for job in jobs] == [0, 1, 2]
    assert [job.release_ns - jobs[0].release_ns for job in jobs] == [0, 2 * 10**6, 4 * 10**6]
    assert {job.deadline_ns - job.release_ns for job in jobs} == {10**6}
    assert jobs[-1].release_ns <= time.monotonic_ns()
    assert domain.task_status(task.id).state is TaskState.STOPPED


@pytest.mark.parametrize(
    ("options", "error", "cure"),
    [
        ({"period": 33}, TypeError, 'write "33ms"'),
        ({"period": 0.5}, TypeError, "timedelta"),
        ({"period": "33"}, ValueError, 'write "33ms"'),
        ({"period": "33 Hz"}, ValueError, "ns, us, ms"),
        ({"period": "1,500ms"}, ValueError, "ns, us, ms"),
        ({"period": "-1ms"}, ValueError, "from 0"),
        ({"period": "9" * 20 + "h"}, ValueError, "from 0"),
        ({"period": "0.5ns"}, ValueError, "whole number"),
        ({"period": "1s", "deadline": "0ms"}, ValueError, "deadline must be above 0"),
        ({"period": "1s", "gpu": 5}, LibraryError, "only 1"),
        ({"period": "1s", "gpu": -1}, ValueError, "range"),
        ({"period": "1s", "domain": "absent"}, LibraryError, "absent"),
        ({"best_effort": True, "nice": np.int64(2**32)}, ValueError, "nice is out of range"),
        ({"period": "1s", "budget": "2ms"}, TypeError, r"Budget\(cpu_ns="),
        ({"period": "1s", "name": 5}, TypeError, "str"),
        ({"period": "1s", "best_effort": True}, LibraryError, "no period"),
        ({"sporadic": True, "best_effort": True}, ValueError, "not both"),
        ({"name": "idle"}, LibraryError, "needs a period"),
        ({}, LibraryError, "task set"),
    ],
)
def test_bad_parameters_are_refused_with_the_cure(domain, options, error, cure):
    with pytest.raises(error, match=cure):
        Task(**options)
    Task(best_effort=True).close()


@pytest.mark.parametrize(
    "error",
    [
        LibraryError("refused", 22, "EINVAL"),
        WaitTimeoutError("late", 110, "ETIMEDOUT"),
        rtgpu.LibraryMissingError("no file"),
    ],
)
def test_an_error_can_come_back_from_another_process(error):
    error.add_note("in the camera's process")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_a_declared_task_needs_no_arguments_and_stops_with_the_run(domain, monkeypatch):
    domain.declare(TaskParams(name="declared", period_ns=10**6, deadline_ns=12345))
    monkeypatch.setenv("LGPU_TASK", "declared")
    with Task() as task:
        for job in task.jobs():
            assert (job.number, job.deadline_ns - job.release_ns) == (0, 12345)
            domain.stop()
        assert (task.name, domain.task_status(0).jobs) == ("declared", 1)
        assert task.wait() is None


def test_a_sporadic_job_comes_with_its_event_and_a_best_effort_one_has_no_deadline(domain):
    with Task(period="1us", sporadic=True) as task:
        arrival_ns = rtgpu.now_ns() + 10**6
        assert task.wait(arrival_ns).release_ns >= arrival_ns
        task.finish()
        assert domain.task_status(task.id).jobs == 1
    with Task(best_effort=True, uses_gpu=False) as task:
        task.set_nice(3)
        assert task.wait().deadline_ns is None
        with pytest.raises(LibraryError, match="no such GPU"), task.token():
            pass


def test_an_exception_releases_the_engine_and_the_token(make_domain):
    def fail():
        with task.token() as gpu, task.engine(Engine.EXECUTE) as launch:
            assert (gpu, task.gpu, launch.gpu, launch.card, launch.stream) == (0, 0, 0, None, 0)
            assert not on_another_thread(can_lock)
            raise KeyError(launch)

    make_domain(tokens_per_gpu=1)
    with Task(period="1h") as task:
        task.wait()
        with pytest.raises(KeyError) as raised:
            fail()
        assert on_another_thread(can_lock)
        assert task.gpu is None
    with pytest.raises(ValueError, match="no longer holds"):
        raised.value.args[0].torch()


def test_closing_inside_the_locks_releases_them(make_domain):
    make_domain(tokens_per_gpu=1)
    task = Task(period="1h")
    task.wait()
    with task.token(), task.engine():
        task.close()
        assert on_another_thread(can_lock)


def test_a_kernel_function_gives_its_result_or_its_exception(make_domain):
    make_domain(cards=2)
    with Task(period="1h") as task:
        warmed = []
        task.warm_up(lambda launch, word: warmed.append((launch.gpu, task.gpu, word)), "hot")
        assert warmed == [(0, 0, "hot"), (1, 1, "hot")]
        task.wait()
        with task.token() as gpu:
            with pytest.raises(ZeroDivisionError):
                task.execute(lambda _: 1 / 0)
            with pytest.raises(LibraryError, match="kernel function is running"):
                task.execute(lambda _: task.execute_synthetic("1us"))
            assert task.execute(lambda launch, more: launch.gpu + more, 10) == gpu + 10
        assert on_another_thread(can_lock)


def test_misuse_names_the_python_cure(domain):
    with Task(period="1ms") as task:
        with pytest.raises(LibraryError, match="task already"):
            Task(period="1ms")
        with pytest.raises(LibraryError, match=r"task\.jobs\(\)"), task.token():
            pass
        task.wait()
        with pytest.raises(LibraryError, match="before the task's first job"):
            task.buffer(1)
        with pytest.raises(LibraryError, match=r"put this in `with task\.token"):
            task.execute_synthetic("1us")
        with task.token():
            with pytest.raises(LibraryError, match="holds a token"), task.token():
                pass
            with pytest.raises(LibraryError, match="holds a token"):
                task.wait()
            task.execute_synthetic("1us")
        assert task.wait().number == 1


CALLS = [
    lambda task, _: task.wait(),
    lambda task, _: task.finish(),
    lambda task, _: task.pinned(1),
    lambda task, _: task.token().__enter__(),
    lambda task, _: task.engine().__enter__(),
    lambda task, _: task.execute(print),
    lambda task, buffer: task.copy_in(buffer, b"x"),
    lambda task, buffer: task.copy_out(bytearray(1), buffer),
]


def test_use_from_another_thread_or_after_close_is_an_error(domain):
    with Task("mine", period="1h") as task:
        buffer = task.buffer(1)
        task.wait()
        with task.token():
            for call in [*CALLS, lambda task, _: task.close()]:
                with pytest.raises(LibraryError, match="mine belongs to the thread MainThread"):
                    on_another_thread(lambda call=call: call(task, buffer))
            task.copy_in(buffer, b"x")
    for call in [*CALLS, lambda _, buffer: buffer.address]:
        with pytest.raises(ValueError, match="closed"):
            call(task, buffer)
    task.close()


def test_waits_let_other_threads_run(make_domain):
    domain = make_domain(flags=rtgpu.DomainFlags.NO_CPU_PRIORITIES)

    def release():
        while domain.task_status(0).state is not TaskState.READY:
            time.sleep(0.001)
        domain.release(rtgpu.now_ns())

    releaser = threading.Thread(target=release)
    releaser.start()
    with Task(period="1h") as task:
        assert task.wait().number == 0
    releaser.join()


def test_importing_rtgpu_loads_neither_numpy_nor_the_library(python, tmp_path):
    source = "import sys, rtgpu.ptask; print('numpy' in sys.modules)"
    assert python(source, RTGPU_PREFIX=str(tmp_path)) == "False\n"


def test_a_program_may_fork_and_exit_with_its_tasks_open(domain, python):
    output = python("""
        import os, sys, threading, warnings, rtgpu

        def forever():
            with rtgpu.Task(best_effort=True) as other:
                for job in other.jobs():
                    with other.token():
                        other.execute(lambda launch: running.set())

        task = rtgpu.Task("parent", period="1h")
        kept = task.pinned(4)
        task.wait()
        task.token().__enter__()
        warnings.simplefilter("ignore", DeprecationWarning)
        if not os.fork():
            try:
                task.finish()
            except rtgpu.LibraryError as error:
                print(error)
            sys.exit()
        print(os.wait()[1])
        running = threading.Event()
        threading.Thread(target=forever, daemon=True).start()
        running.wait()
    """)
    assert output == "task parent stayed with the parent of this process\n0\n"
    assert domain.task_status(0).state is TaskState.STOPPED
    assert can_lock()
