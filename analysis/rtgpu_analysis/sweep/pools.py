# SPDX-License-Identifier: MIT
"""Where batches are done: in this process, on this host's cores, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

from rtgpu_analysis.errors import Error, InputError, RunError
from rtgpu_analysis.sweep.batches import Batch, count_accepted

Results = Generator[tuple[Batch, list[int]], None, None]  # in any order; closing stops the work
Pool = Callable[[Iterator[Batch]], Results]

_BATCHES_PER_WORKER = 4
_LOOK_AROUND_S = 1.0
_CONNECT_S = 10
_RESUMES = "the same command resumes"


def _spread(
    batches: Iterator[Batch],
    submit: Callable[[Batch], Future[list[int]]],
    workers: Callable[[], int],
) -> Results:
    """Keeps the workers busy, with only a few batches in memory however long the study is."""
    pending: dict[Future[list[int]], Batch] = {}
    while True:
        room = max(_BATCHES_PER_WORKER * max(workers(), 1) - len(pending), 0)
        pending |= {submit(batch): batch for batch in islice(batches, room)}
        if not pending:
            return
        for future in wait(pending, _LOOK_AROUND_S, FIRST_COMPLETED).done:
            yield pending.pop(future), future.result()


def _in_process(batches: Iterator[Batch]) -> Results:
    for batch in batches:
        yield batch, count_accepted(batch)


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cores(jobs: int, batches: Iterator[Batch]) -> Results:
    others = set(multiprocessing.active_children())
    executor = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _end_with_parent)

    def submit(batch: Batch) -> Future[list[int]]:
        # Workers start in here and inherit the mask, so that Ctrl-C reaches this process alone.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return executor.submit(count_accepted, batch)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        yield from _spread(batches, submit, lambda: jobs)
    except BrokenProcessPool:
        raise RunError(f"a worker was killed, perhaps for lack of memory; {_RESUMES}") from None
    finally:
        # A batch of large sets can take minutes, which an interruption must not wait for.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        executor.shutdown()


def local_pool(jobs: int | None = None) -> Pool:
    """That many processes; by default, one for each CPU that this process may use."""
    jobs = jobs or len(os.sched_getaffinity(0))
    return _in_process if jobs == 1 else partial(_on_cores, jobs)


def _dask(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise RunError("--scheduler needs Dask; pip install 'dask[distributed]'") from None


def _connect(address: str) -> Any:
    try:
        return _dask("distributed").Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise RunError(
            f"--scheduler {address}: no Dask scheduler answers ({str(error)[:200]}); check the "
            "address, or start one with `dask scheduler`"
        ) from None


def _on_dask(address: str, on_no_workers: Callable[[], None], batches: Iterator[Batch]) -> Results:
    lost = RunError(f"--scheduler {address}: the connection was lost; {_RESUMES}")
    had_workers = True

    def workers() -> int:
        nonlocal had_workers
        if client.status != "running":
            raise lost
        threads = int(sum(client.nthreads().values()))
        if had_workers and not threads:
            on_no_workers()
        had_workers = bool(threads)
        return threads

    # Dask logs a traceback of its own for each failure that is reported here.
    silenced = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with _connect(address) as client:
            executor = client.get_executor(pure=False)
            try:
                yield from _spread(batches, partial(executor.submit, count_accepted), workers)
            except Error:
                raise
            except (CancelledError, OSError):
                raise lost from None
            except Exception as error:
                raise RunError(
                    f"--scheduler {address}: the cluster failed with {repr(error)[:200]}; check "
                    f"that the scheduler and each worker have this rtgpu, and {_RESUMES}"
                ) from error
    finally:
        logging.disable(silenced)


def dask_pool(address: str, on_no_workers: Callable[[], None] = lambda: None) -> Pool:
    """Workers may come and go. While there is none, it waits."""
    try:
        host, _ = _dask("distributed.comm").get_address_host_port(address)
    except (ValueError, NotImplementedError):
        host = ""
    # Given no host, Dask would start a cluster of its own, or take one from its settings.
    if not host:
        raise InputError(f"--scheduler {address}: it names no host and port; write tcp://HOST:8786")
    return partial(_on_dask, address, on_no_workers)
