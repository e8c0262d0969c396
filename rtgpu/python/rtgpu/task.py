# SPDX-License-Identifier: MIT
"""A thread as a real-time task. docs/python.md is the manual.

Python raises a signal's exception as a call returns, before the result is stored. It does not
between the steps of `(result,) = map(function, arguments)`, so a job or a lock is taken that way.
"""

from __future__ import annotations

import atexit
import errno
import itertools
import math
import operator
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from ctypes import POINTER, byref, c_int, c_uint64, c_void_p
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeVar, TypeVarTuple

from rtgpu import _convert, _data, _structs
from rtgpu._callback import callback
from rtgpu._data import Data, Packed
from rtgpu._library import check, decode, error_of, load
from rtgpu._owner import Owner, Shape, array_at, layout
from rtgpu._times import Time, positive_ns, timeout_ns, to_ns
from rtgpu.buffer import Buffer, Memory
from rtgpu.domain import Domain
from rtgpu.launch import Launch, handle_of
from rtgpu.records import (
    Budget,
    Device,
    DomainInfo,
    Engine,
    OnLate,
    Overrun,
    Release,
    Scheme,
    TaskFlags,
    TaskParams,
)

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")

_STOP = 1
_BUFFER_STATE = 1
_NO_HANDLE = c_void_p()  # the library refuses it

# The library's own sentences for these name C functions.
_CURES = {
    "LGPU_ENOTOKEN": "the task holds no token: put this in `with task.token():`",
    "LGPU_EHASTOKEN": "the task holds a token: leave `with task.token():` first",
    "LGPU_EHASENGINE": "the task holds an engine: leave `with task.engine():` first",
    "LGPU_ENOJOB": "the task is not in a job: put this in `for job in task.jobs():`",
    "LGPU_ERELEASED": "set-up belongs before the task's first job",
    "LGPU_ENOTPINNED": "the task may be given several GPUs: pin it with gpu=",
    "LGPU_ETHREAD": "a signal handler cannot use the task while that waits: raise, or set a flag",
}

_open_tasks: dict[threading.Thread, Task] = {}


class Job(NamedTuple):
    """Its times are on the clock of now_ns(), which is time.monotonic_ns()."""

    number: int  # from 0; skipped jobs count
    release_ns: int
    deadline_ns: int | None  # None for a best-effort job


class Task:
    """Makes the calling thread a task, until close(). A task set's name and timing come first."""

    def __init__(
        self,
        name: str | None = None,
        *,
        period: Time | None = None,
        deadline: Time | None = None,
        phase: Time | None = None,
        sporadic: bool = False,
        jitter: Time | None = None,
        skip_late: bool = False,
        best_effort: bool = False,
        nice: int = 0,
        domain: str | None = None,
        cluster: int | None = None,
        gpu: int | None = None,
        uses_gpu: bool = True,
        timeout: Time | None = None,
        budget: Budget | None = None,
    ) -> None:
        if sporadic and best_effort:
            raise ValueError("a task is sporadic or best-effort, and not both")
        release = Release.SPORADIC if sporadic else Release.PERIODIC
        params = TaskParams(
            name="",
            period_ns=positive_ns(period, "period"),
            deadline_ns=positive_ns(deadline, "deadline"),
            phase_ns=0 if phase is None else to_ns(phase, "phase"),
            jitter_ns=0 if jitter is None else to_ns(jitter, "jitter"),
            release=Release.BEST_EFFORT if best_effort else release,
            on_late=OnLate.SKIP if skip_late else OnLate.RUN,
            nice=nice,
            cluster=cluster,
            gpu=gpu,
            flags=TaskFlags.NONE if uses_gpu else TaskFlags.NO_GPU,
            budget=budget or Budget(),
        )
        packed, limit_ns = _convert.pack_task(params), timeout_ns(timeout)
        packed.name, packed.domain = _convert.c_name(name), _convert.c_name(domain)

        self._library = library = load()
        self._thread, self._pid = threading.current_thread(), os.getpid()
        self._owner: Owner | None = Owner()
        self._handle = self._owner.handle  # _NO_HANDLE once closed, and for a kernel function
        self._info, self._lent = _structs.TaskInfo(), _structs.Launch()
        self._waited: int | None = None  # a wait's result, until the program has it
        self._gpu: int | None = None
        self._launch: Launch | None = None
        self._launches: dict[tuple[int, int | None], Launch] = {}
        self._memories: dict[tuple[Buffer, int], Memory] = {}
        self._caught: list[BaseException] = []
        self._call: Callable[[Launch], object] | None = None
        self._result: Any = None
        self._kernel = callback(POINTER(_structs.Launch), self._run_kernel, self._caught)
        self._interrupt = callback(c_void_p, bool, self._caught)  # handlers run as it resumes
        self._own_stream: object = None
        try:
            with Domain.join(domain) as joined:
                self.domain: DomainInfo = joined.info
                check(
                    library.lgpu_task_start(
                        byref(self._handle), packed if any(bytes(packed)) else None
                    )
                )
            _open_tasks[self._thread] = self
            library.lgpu_task_set_timeout(self._handle, limit_ns)
            if self._thread is threading.main_thread():
                library.lgpu_task_set_interrupt(self._handle, self._interrupt, None)
            library.lgpu_task_get_info(self._handle, self._info)
            self.name = decode(self._info.name)
            self.id: int = self._info.id
            self.cluster: int = self._info.cluster
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Gives up all that it holds. Its memory goes with the last array that lies in it."""
        owner = self._owner
        if owner is None or not owner.handle or self._pid != os.getpid():
            return
        (result,) = map(self._library.lgpu_task_leave, (self._handle,))
        if result:
            self._fail(result)
        owner.free, self._owner, self._gpu = self._library.lgpu_task_free, None, None
        self._handle = _NO_HANDLE
        self._end_loan()
        self._memories.clear()
        _open_tasks.pop(self._thread, None)

    def __enter__(self) -> Self:
        self._open_owner()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_owner(self) -> Owner:
        if self._owner is None:
            raise ValueError("the task is closed")
        return self._owner

    def _fail(self, result: int) -> NoReturn:
        """The library checks each call, so only a refused one pays for these."""
        error = error_of(result, decode(self._library.lgpu_last_error()))
        if self._owner is None:
            raise ValueError("the task is closed")
        if self._pid != os.getpid():
            cause = f"task {self.name} stayed with the parent of this process"
        elif self._call and self._launch:
            cause = "a kernel function is running, and cannot use its task: use its Launch"
        elif self._thread is not threading.current_thread():
            cause = f"task {self.name} belongs to the thread {self._thread.name}"
        elif self._caught and (result > 0 or result == -errno.EINTR):
            self._raise_caught()
        else:
            cause = _CURES.get(error.name, str(error))
        raise error_of(result, cause)

    def _raise_caught(self) -> NoReturn:
        try:
            raise self._caught[-1]
        finally:
            self._caught.clear()

    def _check(self, result: int) -> None:
        if result:
            self._fail(result)

    def _card_of(self, gpu: int) -> int | None:
        return self.domain.gpus[gpu].card if self.domain.device is Device.CUDA else None

    @property
    def gpu(self) -> int | None:
        """That of the token."""
        return self._gpu

    @property
    def overruns(self) -> Overrun:
        """The limits that the present job has exceeded; between jobs, the latest."""
        info = _structs.TaskInfo()
        self._library.lgpu_task_get_info(self._open_owner().handle, info)
        return Overrun(info.overruns)

    def set_timeout(self, timeout: Time | None) -> None:
        """Limits each later wait for a token or an engine, which then raises WaitTimeoutError."""
        self._check(self._library.lgpu_task_set_timeout(self._handle, timeout_ns(timeout)))

    def set_nice(self, nice: int) -> None:
        """A best-effort task's share of the GPUs."""
        nice = _convert.fitting(c_int, nice, "nice")
        self._check(self._library.lgpu_task_set_nice(self._handle, nice))

    # Set-up, before the first job

    def buffer(
        self,
        shape: Shape,
        dtype: DTypeLike = "uint8",
        *,
        state: bool = False,
        scheme: Scheme = Scheme.DEVICE,
    ) -> Buffer:
        """Zeros on each GPU that the task may be given. State follows it from GPU to GPU."""
        (sizes, element), handle = layout(shape, dtype), c_void_p()
        size = math.prod(sizes) * element.itemsize
        flags = Scheme(scheme) | (_BUFFER_STATE if state else 0)
        self._check(self._library.lgpu_buffer_create(self._handle, byref(handle), size, flags))
        return Buffer(self, handle, sizes, element)

    def pinned(self, shape: Shape, dtype: DTypeLike = "uint8") -> NDArray[Any]:
        """Zeros in host memory that copies reach directly, without a staging buffer."""
        (sizes, element), address = layout(shape, dtype), c_void_p()
        size = math.prod(sizes) * element.itemsize
        self._check(self._library.lgpu_host_alloc(self._handle, byref(address), size))
        return array_at(address.value or 0, sizes, element, self._owner)

    def use_stream(self, stream: object) -> None:
        """Puts all the work of a task with one GPU on a stream of the program's own."""
        handle = _convert.fitting(c_uint64, handle_of(stream), "the stream's handle")
        self._check(self._library.lgpu_task_use_stream(self._handle, handle))
        self._own_stream = stream

    def warm_up(
        self, function: Callable[[Launch, *_Arguments], object], *arguments: *_Arguments
    ) -> None:
        """As execute(), once on each GPU and without locks, so that no job loads or compiles."""
        self._run(self._library.lgpu_task_warm_up, lambda launch: function(launch, *arguments))

    # Jobs

    def jobs(self, count: int | None = None) -> Iterator[Job]:
        """Gives each job at its release, until the run ends or `count` are done."""
        for _ in itertools.count() if count is None else range(count):
            job = self.wait()
            if job is None:
                return
            yield job
        if count is not None and count > 0:
            self._library.lgpu_job_finish(self._handle)  # refused if the program has done so

    def wait(self, arrival_ns: int | None = None) -> Job | None:
        """Ends the present job and sleeps until the next. None: the run is over.

        A sporadic task may give an event's time, before which the job is not released.
        """
        library, handle, info = self._library, self._handle, self._info
        if self._thread is not threading.current_thread() or not handle:
            self._fail(library.lgpu_job_wait(handle))
        if self._waited == 0:
            pass  # an exception came between this job's release and the program
        elif arrival_ns is None:
            (self._waited,) = map(library.lgpu_job_wait, (handle,))
        else:
            arrival_ns = _convert.fitting(c_uint64, arrival_ns, "arrival_ns")
            (self._waited,) = map(library.lgpu_job_wait_until, (handle,), (arrival_ns,))
        if self._waited == _STOP:
            return None
        if self._waited:
            self._fail(self._waited)
        library.lgpu_task_get_info(handle, info)
        job = Job(info.job, info.release_ns, info.deadline_ns or None)
        self._waited = None
        return job

    def finish(self) -> None:
        """Ends the present job, without waiting for the next."""
        self._check(self._library.lgpu_job_finish(self._handle))
        self._waited = None

    # In a job. Each call returns when its work on the GPU is done.

    def token(self) -> AbstractContextManager[int, None]:
        """Waits for a token, and gives the GPU that it has picked. The state is then there."""
        return _Token(self)

    def engine(self, engine: Engine = Engine.EXECUTE) -> AbstractContextManager[Launch, None]:
        """Locks an engine and lends its stream. The block ends when the work on that has."""
        return _EngineLock(self, engine if type(engine) is Engine else Engine(engine))

    def execute(
        self, function: Callable[[Launch, *_Arguments], _Result], *arguments: *_Arguments
    ) -> _Result:
        """Calls `function(launch, *arguments)` under the execution engine's lock."""
        result: _Result = self._run(
            self._library.lgpu_execute, lambda launch: function(launch, *arguments)
        )
        return result

    def execute_synthetic(self, duration: Time) -> None:
        """Keeps every SM busy for that long."""
        duration_ns = to_ns(duration, "duration")
        self._check(self._library.lgpu_execute_synthetic(self._handle, duration_ns))

    def copy_in(self, to: Buffer, data: Data, *, offset_bytes: int | None = None) -> None:
        """The data fills the buffer, or with an offset, a part of it."""
        (address, size, card, _kept), offset = self._plan(to, data, offset_bytes, False)
        if card is None:
            result = self._library.lgpu_copy_in_at(self._handle, to._handle, offset, address, size)
        else:
            own = self._address_beside(card, to) + offset
            result = self._library.lgpu_copy_on_gpu(self._handle, own, address, size)
        if result:
            self._fail(result)

    def copy_out(self, to: Data, buffer: Buffer, *, offset_bytes: int | None = None) -> None:
        """The data gets all of the buffer, or with an offset, as much as it has room for."""
        (address, size, card, kept), offset = self._plan(buffer, to, offset_bytes, True)
        library = self._library
        if card is None:
            result = library.lgpu_copy_out_at(self._handle, address, buffer._handle, offset, size)
        else:
            own = self._address_beside(card, buffer) + offset
            result = library.lgpu_copy_on_gpu(self._handle, address, own, size)
        if result:
            self._fail(result)
        if type(kept) is Packed:
            kept.unpack()

    def _plan(
        self, buffer: Buffer, data: Data, offset: int | None, writes: bool
    ) -> tuple[_data.Place, int]:
        if type(buffer) is not Buffer:
            raise TypeError("copies are copy_in(buffer, data) and copy_out(data, buffer)")
        if buffer._task is not self:
            raise ValueError(f"the buffer belongs to another task, {buffer._task.name}")
        place = buffer._elements.locate(data, writes=writes)
        if offset is None:
            if place[1] != buffer.nbytes:
                raise ValueError(
                    f"the data has {place[1]} bytes, and the buffer {buffer.nbytes}; to copy a "
                    "part of a buffer, give offset_bytes"
                )
            return place, 0
        if not 0 <= offset <= buffer.nbytes - place[1]:
            raise ValueError(
                f"{place[1]} bytes at offset {offset} do not fit in a buffer of {buffer.nbytes}"
            )
        return place, operator.index(offset)

    def _address_beside(self, card: int, buffer: Buffer) -> int:
        """Also waits for the work that makes the data, before any engine is locked."""
        gpu = self._gpu
        if gpu is None or self._thread is not threading.current_thread():
            self._fail(self._library.lgpu_copy_on_gpu(self._handle, None, None, 1))
        if (own := self._card_of(gpu)) is None:
            raise ValueError(
                "the data is on a card, and the device is emulated: move it to the CPU"
            )
        if own != card:
            raise ValueError(
                f"the data is on card {card}, and the token is for card {own}: pin the task with "
                "gpu=, or keep the data in a buffer"
            )
        _data.await_producer()
        return buffer._addresses[gpu]

    def _begin_loan(self, on: _structs.Launch) -> Launch:
        launch = self._launches.get(key := (on.gpu, on.stream))
        if launch is None:
            launch = Launch(on.gpu, self._card_of(on.gpu), on.sm_count, on.stream or 0)
            self._launches[key] = launch
        self._launch, launch._is_lent = launch, True
        return launch

    def _end_loan(self) -> None:
        if self._launch is not None:
            self._launch._is_lent, self._launch = False, None

    def _run(self, runner: Any, call: Callable[[Launch], object]) -> Any:
        handle, gpu = self._handle, self._gpu
        if self._thread is not threading.current_thread() or not handle:
            self._fail(runner(handle, None, None))
        if self._launch is not None:
            raise ValueError("the task holds an engine already: use the Launch that came with it")
        self._call, self._result, self._handle = call, None, _NO_HANDLE
        try:
            result = runner(handle, self._kernel, None)
        except BaseException:
            self._caught.clear()  # a signal's exception has overtaken the function's
            raise
        finally:
            self._call, self._gpu, self._handle = None, gpu, handle
        self._check(result)
        value, self._result = self._result, None
        return value

    def _run_kernel(self, on: Any) -> None:
        """On a card this is the task's thread. Emulated, it is the engine's."""
        try:
            launch = self._begin_loan(on[0])
            self._gpu = launch.gpu
            if self._call:
                self._result = self._call(launch)
        finally:
            self._end_loan()


class _Token:
    __slots__ = ("_task",)

    def __init__(self, task: Task) -> None:
        self._task = task

    def __enter__(self) -> int:
        task = self._task
        (result,) = map(task._library.lgpu_token_acquire, (task._handle,))
        if result:
            task._fail(result)
        try:
            task._library.lgpu_task_get_info(task._handle, task._info)
        except BaseException:
            self.__exit__()
            raise
        gpu: int = task._info.gpu
        task._gpu = gpu
        return gpu

    def __exit__(self, *exception: object) -> None:
        task = self._task
        gpu, task._gpu = task._gpu, None
        if (result := task._library.lgpu_token_release(task._handle)) and task._handle:
            task._gpu = gpu
            task._fail(result)


class _EngineLock:
    __slots__ = ("_engine", "_task")

    def __init__(self, task: Task, engine: Engine) -> None:
        self._task = task
        self._engine = engine

    def __enter__(self) -> Launch:
        task = self._task
        (result,) = map(task._library.lgpu_engine_lock, (task._handle,), (self._engine,))
        if result:
            task._fail(result)
        try:
            if result := task._library.lgpu_engine_get_launch(task._handle, task._lent):
                task._fail(result)
            return task._begin_loan(task._lent)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        task = self._task
        try:
            result = task._library.lgpu_engine_unlock(task._handle, self._engine)
        finally:
            task._end_loan()
        if result and task._handle:
            task._fail(result)


@atexit.register
def _close_at_exit() -> None:
    """Another thread's open task ends with the process, and is cleared up as a dead one is."""
    if task := _open_tasks.get(threading.current_thread()):
        task.close()
