# SPDX-License-Identifier: MIT
"""Signal handlers run during waits, and their exceptions lose nothing."""

import contextlib
import threading

import pytest

import rtgpu
from rtgpu import DomainFlags, LibraryError, Task, ptask


def is_waiting(task):
    """Only a handler that runs in one of the task's waits finds the task refusing."""
    try:
        task.set_timeout(None)
    except LibraryError as error:
        return "signal handler" in str(error)
    return False


def interrupter(task):
    def handle(_):
        if not raised and is_waiting(task):
            raised.append(True)
            raise KeyboardInterrupt

    raised = []
    return handle


@contextlib.contextmanager
def rival(order, name, *, waits=False):
    """A task on another thread that holds a token and the engine, until the event is set."""

    def run():
        with Task(period="1h") as task:
            task.wait()
            with task.token():
                if waits:
                    ready.set()
                with task.engine():
                    order.append(name)
                    ready.set()
                    let_go.wait()

    ready, let_go, thread = threading.Event(), threading.Event(), threading.Thread(target=run)
    thread.start()
    ready.wait()
    try:
        yield let_go
    finally:
        let_go.set()
        thread.join()


def test_ctrl_c_ends_the_wait_for_the_common_release_and_for_a_job(make_domain, signalled):
    domain = make_domain(flags=DomainFlags.NO_CPU_PRIORITIES)
    with Task(period="1h") as task:
        with signalled(interrupter(task)), pytest.raises(KeyboardInterrupt):
            task.wait()
        domain.release(rtgpu.now_ns())
        assert task.wait().number == 0
        with signalled(interrupter(task)), pytest.raises(KeyboardInterrupt):
            next(task.jobs())
        assert domain.task_status(task.id).jobs == 1


def test_a_signal_that_another_thread_took_ends_the_wait_too(domain, python):
    output = python("""
        import signal, threading, rtgpu

        signal.signal(signal.SIGINT, signal.default_int_handler)
        with rtgpu.Task(period="1h", phase="1h") as task:
            try:
                threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
                task.wait()
            except KeyboardInterrupt:
                print("interrupted")
    """)
    assert output == "interrupted\n"


@pytest.mark.parametrize("tokens", [1, 2], ids=["token", "engine"])
def test_ctrl_c_withdraws_a_lock_request(make_domain, signalled, tokens):
    make_domain(tokens_per_gpu=tokens)
    with Task(period="1h") as task:
        task.wait()
        with (
            rival([], "holder"),
            signalled(interrupter(task)),
            pytest.raises(KeyboardInterrupt),
            task.token(),
        ):
            task.execute(print)
        assert task.gpu is None
        with rival([], "next"):
            pass
        with task.token():
            assert task.execute(lambda launch: launch.gpu) == 0


def test_a_handler_that_returns_costs_no_place_in_the_queue(make_domain, signalled):
    def handle(_):
        if len(calls) < 20 and is_waiting(task):
            calls.append(None)
            if len(calls) == 1:
                stack.enter_context(rival(order, "later", waits=True)).set()
            if len(calls) == 20:
                let_go.set()

    make_domain(tokens_per_gpu=3)
    order, calls = [], []
    with Task(period="1h") as task, contextlib.ExitStack() as stack:
        task.wait()
        let_go = stack.enter_context(rival(order, "holder"))
        with task.token(), signalled(handle), task.engine():
            order.append("signalled")
    assert order == ["holder", "signalled", "later"]


def test_ctrl_c_ends_a_pull_and_a_push(domain, signalled):
    def handle(frame):
        if frame.f_code.co_name == "attempt":
            raise KeyboardInterrupt

    one = ptask.array(1, "uint8")
    with ptask.Graph() as graph:
        ports = {"from": ptask.Input(one), "to": ptask.InOut("from")}
        same = graph.cpu_task("same", ports, lambda _: None)
        source, sink = graph.input(same["from"]), graph.output(same["to"])
        graph.run()
        with pytest.raises(KeyboardInterrupt), signalled(handle):
            sink.pull()
        with pytest.raises(KeyboardInterrupt), signalled(handle):
            list(map(source.push, [b"x"] * 1000))


def test_no_job_or_datablock_is_lost_wherever_in_rtgpu_a_signal_strikes(domain, python):
    output = python("""
        import signal, numpy, rtgpu
        from rtgpu import ptask

        def strike(_, frame):
            if frame.f_globals["__name__"].startswith("rtgpu"):
                raise KeyboardInterrupt

        def storm(take):
            taken, strikes = [], 0
            signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
            while strikes < 300:
                try:
                    taken += (take(),)
                except KeyboardInterrupt:
                    strikes += 1
            signal.setitimer(signal.ITIMER_REAL, 0)
            return [*taken, take()]

        def count(out):
            out[0] = next(numbers)

        signal.signal(signal.SIGALRM, strike)
        with rtgpu.Task(period="1ns") as task:
            jobs = [job.number for job in storm(task.wait)]
        print(jobs == list(range(len(jobs))))

        numbers = iter(range(10**9))
        with ptask.Graph() as graph:
            counter = graph.cpu_task("count", {"out": ptask.Output(ptask.array(1, "i8"))}, count)
            sink = graph.output(counter["out"], capacity=64)
            graph.run()
            pulled = numpy.concatenate(storm(sink.pull)).tolist()
        print(pulled == list(range(len(pulled))))
    """)
    assert output == "True\nTrue\n"
