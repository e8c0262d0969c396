# SPDX-License-Identifier: MIT
"""A domain as its organiser sees it: declare tasks, release them together, record them."""

import os
from ctypes import byref, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Self

from rtgpu import _convert, _structs
from rtgpu._library import check, load
from rtgpu.records import FOREVER, DomainInfo, DomainParams, TaskParams, TaskState, TaskStatus


class Domain:
    """Get one from create() or open(), in a `with` statement. Refusals raise LibraryError."""

    def __init__(self, handle: c_void_p) -> None:
        self._library = library = load()
        self._open_handle: c_void_p | None = handle
        info = library.lgpu_domain_get_info(handle).contents
        gpus = [library.lgpu_domain_get_gpu(handle, gpu).contents for gpu in range(info.gpus)]
        self.info: DomainInfo = _convert.unpack_domain(info, gpus)

    @classmethod
    def create(cls, params: DomainParams) -> Self:
        handle = c_void_p()
        check(load().lgpu_domain_create(byref(handle), byref(_convert.pack_domain(params))))
        return cls(handle)

    @classmethod
    def open(cls, name: str) -> Self:
        handle = c_void_p()
        check(load().lgpu_domain_open(byref(handle), _convert.c_text(name)))
        return cls(handle)

    @classmethod
    def join(cls, name: str | None = None) -> Self:
        """The one that a task would: by name, from $LGPU_DOMAIN, or the user's default one."""
        handle = c_void_p()
        check(load().lgpu_domain_join(byref(handle), _convert.c_name(name)))
        return cls(handle)

    def close(self) -> None:
        """The last member to close a domain removes it from the system."""
        handle, self._open_handle = self._open_handle, None
        if handle is not None:
            self._library.lgpu_domain_close(handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _handle(self) -> c_void_p:
        if self._open_handle is None:
            raise ValueError("the domain is closed")
        return self._open_handle

    def declare(self, params: TaskParams) -> int:
        """Keeps a place for a task, and returns its id. Ids break ties between deadlines."""
        packed = _convert.pack_task(params)
        return check(self._library.lgpu_domain_declare(self._handle, byref(packed)))

    def task_status(self, task_id: int) -> TaskStatus:
        """Notices a death as well, and frees what the dead task held."""
        status = _structs.TaskStatus()
        task_id = _convert.fitting(c_uint, task_id, "task_id")
        check(self._library.lgpu_domain_get_task(self._handle, task_id, byref(status)))
        return TaskStatus(
            state=TaskState(status.state),
            tid=status.tid,
            jobs=status.jobs,
            skipped=status.skipped,
            misses=status.misses,
        )

    def release(self, at_ns: int, duration_ns: int = FOREVER) -> None:
        """Sets time 0, on the clock of now_ns()."""
        at_ns = _convert.fitting(c_uint64, at_ns, "at_ns")
        duration_ns = _convert.fitting(c_uint64, duration_ns, "duration_ns")
        check(self._library.lgpu_domain_release(self._handle, at_ns, duration_ns))

    def stop(self) -> None:
        """Ends the run now: each task's present or next wait for a job tells it to stop."""
        self._library.lgpu_domain_stop(self._handle)

    def record(self, path: str | os.PathLike[str]) -> None:
        """Traces the tasks that start from now on into a new file."""
        check(self._library.lgpu_domain_record(self._handle, _convert.c_text(Path(path))))

    def record_end(self) -> None:
        """Completes the file, and raises the first error that writing it met."""
        check(self._library.lgpu_domain_record_end(self._handle))
