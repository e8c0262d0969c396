# SPDX-License-Identifier: MIT
from rtgpu import Budget, OnOverrun, Overrun, Task


def test_a_postponed_job_goes_on_inside_its_token_block(domain):
    with Task(period="1h", budget=Budget(kernels=1, on_overrun=OnOverrun.POSTPONE)) as task:
        task.wait()
        with task.token():
            assert task.execute(lambda _: 1) == 1
            assert not task.overruns
            assert task.execute(lambda _: 2) == 2
        assert task.overruns == Overrun.KERNELS


def test_a_handler_unwinds_a_spinning_job_and_later_requests_raise(domain, python):
    output = python("""
        import signal, rtgpu

        def unwind(number, frame):
            raise TimeoutError

        signal.signal(signal.SIGXCPU, unwind)
        budget = rtgpu.Budget(cpu_ns=50_000_000, on_overrun=rtgpu.OnOverrun.SIGNAL)
        with rtgpu.Task(period="1ms", budget=budget) as task:
            task.wait()
            try:
                with task.token():
                    while True:
                        pass
            except TimeoutError:
                print(task.overruns.name, task.gpu)
            try:
                task.token().__enter__()
            except rtgpu.OverrunError as error:
                print(error)
    """)
    assert output == "CPU None\nthe job has exceeded its budget of CPU time, and should end\n"
