# SPDX-License-Identifier: MIT
"""The results folder: a run adds to it or, with --force, replaces an earlier run's own files."""

import contextlib
import fcntl
import os
import shutil
from pathlib import Path
from typing import Self

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results import RESULT_FILES, RUN_INFO_FILE, TASKSET_FILE, TRACE_FILE
from rtgpu_analysis.results.files import (
    COMPARISON_PLOTS,
    PLOTS_FOLDER,
    has_own_trace,
    plots_beside,
    remove_plots,
)

COMPARISON_FILE = "comparison.html"
LOGS = "logs"
_OWN_FILES = (TRACE_FILE, RUN_INFO_FILE, TASKSET_FILE, COMPARISON_FILE, *RESULT_FILES)
STAGE = ".incomplete"


def holds_results(path: Path) -> bool:
    """Even if the trace, which can be large, has been deleted."""
    if has_own_trace(path):
        return True
    return (path / RUN_INFO_FILE).is_file() and (path / TASKSET_FILE).is_file()


def unpublished(path: Path) -> Path | None:
    """Where a run with --force that failed, was killed or still runs has its own trace."""
    return path / STAGE if has_own_trace(path / STAGE) else None


class ResultsFolder:
    """The run writes below `work`. Unless it calls keep(), leaving undoes all that it wrote."""

    def __init__(self, path: Path, *, force: bool) -> None:
        self.path = self.work = path
        self._force = force
        self._kept = False
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> Self:
        try:
            self._make()
            self._lock()
            self._choose_work()
            self._undo.callback(self._discard)
            (self.work / LOGS).mkdir(parents=True)
        except BaseException as error:
            self._undo.close()
            if isinstance(error, OSError):
                raise InputError(
                    f"{self.path}: cannot write results here ({error.strerror}); name another "
                    "folder with -o"
                ) from None
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def _make(self) -> None:
        for folder in reversed((self.path, *self.path.parents)):
            with contextlib.suppress(FileExistsError):
                if not folder.exists():
                    folder.mkdir()
                    self._undo.callback(_remove_if_empty, folder)

    def _lock(self) -> None:
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC)
        self._undo.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._undo.pop_all()  # even if we made the folder, it is the other run's now
            os.close(descriptor)
            raise InputError(
                f"{self.path}: another run is writing here; name another folder with -o"
            ) from None
        except OSError:
            pass  # some network file systems lock no folders

    def _choose_work(self) -> None:
        present = {entry.name for entry in self.path.iterdir()}
        if holds_results(self.path):
            if not self._force:
                raise InputError(
                    f"{self.path}: it holds earlier results; name another folder with -o, or "
                    "replace them with --force"
                )
            self.work = self.path / STAGE
            shutil.rmtree(self.work, ignore_errors=True)
        elif in_the_way := sorted(present & {*_OWN_FILES, LOGS, PLOTS_FOLDER}):
            raise InputError(
                f"{self.path}: it is not a results folder, so its {in_the_way[0]} is never "
                "replaced; name another folder with -o"
            )
        elif present and not self._force:
            raise InputError(
                f"{self.path}: it is not empty; name another folder with -o, or add the results "
                "to it with --force"
            )

    def _discard(self) -> None:
        if not self._kept:
            self._clear(self.work)
            if self.work != self.path:
                _remove_if_empty(self.work)

    def _clear(self, folder: Path) -> None:
        logs = folder / LOGS
        if logs.is_symlink():
            logs.unlink()
        for file in (*(folder / name for name in _OWN_FILES), *logs.glob("*.log")):
            file.unlink(missing_ok=True)
        compared = plots_beside(folder / COMPARISON_FILE)
        remove_plots(compared, COMPARISON_PLOTS)
        for inner in (logs, folder / PLOTS_FOLDER, compared):
            _remove_if_empty(inner)

    def keep(self) -> None:
        """The tasks have been released: whatever fails from here on, the trace stays."""
        self._kept = True

    def publish(self) -> None:
        """The new results are complete, and take the place of the earlier ones."""
        if self.work == self.path:
            return
        self._clear(self.path)
        for entry in sorted(self.work.rglob("*")):
            target = self.path / entry.relative_to(self.work)
            if entry.is_dir():
                target.mkdir(exist_ok=True)
            else:
                entry.replace(target)
        shutil.rmtree(self.work)
        self.work = self.path


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
