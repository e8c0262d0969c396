# SPDX-License-Identifier: MIT
"""A study's folder: its journal while it runs, then its curves."""

import fcntl
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from rtgpu_analysis.atomic import remove, replacing, together
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.sweep.curves import Point
from rtgpu_analysis.sweep.journal import HEADER, Journal
from rtgpu_analysis.sweep.study import Study
from rtgpu_analysis.taskset import format_taskset

JOURNAL_FILE = "journal.txt"
STUDY_FILE = "study.used.toml"
SETS_FOLDER = "sets"
CURVE_FILES = tuple(f"curves.{kind}" for kind in ("pdf", "svg", "png", "csv"))
_SET_FILES = "curve*-point*-sample*.toml"


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


class SweepFolder:
    """Held by one sweep at a time. Without `force`, no other study's results are replaced."""

    journal: Journal

    def __init__(self, path: Path, study: Study, *, force: bool = False) -> None:
        self.path, self._study, self._force = path, study, force

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC)
                undo.callback(os.close, descriptor)
                self._lock(descriptor)
                self._open_journal()
            except OSError as error:
                raise self._refusal(f"cannot write results here ({error.strerror})") from None
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def _refusal(self, cause: str, other_cure: str = "") -> InputError:
        return InputError(f"{self.path}: {cause}; name another folder with -o{other_cure}")

    def _lock(self, descriptor: int) -> None:
        with suppress(OSError):  # some network file systems lock no folders
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise self._refusal("another sweep is writing here") from None

    def _open_journal(self) -> None:
        path = self.path / JOURNAL_FILE
        is_ours = False
        with suppress(FileNotFoundError), path.open("rb") as file:
            is_ours = file.read(len(HEADER)) == HEADER
        for name in () if is_ours else (JOURNAL_FILE, STUDY_FILE, SETS_FOLDER, *CURVE_FILES):
            if os.path.lexists(self.path / name):
                raise self._refusal(f"it is not a sweep's folder, so its {name} is never replaced")
        self.journal = Journal(path, self._study)
        if self.journal.has_other_cases and not self._force:
            raise self._refusal(
                "it holds results for other settings, another seed or another version of rtgpu",
                ", or replace them with --force",
            )
        _write(path, self.journal.compacted(with_other_cases=True))

    @together()
    def publish(self, points: Sequence[Point], *, sets: int = 0) -> None:
        """Writes the curves, and the first `sets` task sets of each point.

        Another study's counts go only now, with its curves.
        """
        from rtgpu_analysis.sweep.plot import save_curves  # workers have no use for matplotlib

        study = self._study
        _write(self.path / STUDY_FILE, study.text.encode())
        save_curves(self.path / "curves", study, points)
        self._write_sets(min(sets, study.samples))
        if self.journal.has_other_cases:
            path = self.path / JOURNAL_FILE
            _write(path, Journal(path, study).compacted(with_other_cases=False))

    def _write_sets(self, count: int) -> None:
        folder = self.path / SETS_FOLDER
        for stale in folder.glob(_SET_FILES):
            remove(stale)
        if count:
            folder.mkdir(exist_ok=True)
        for curve_number, curve in enumerate(self._study.curves, start=1):
            for point_number, case in enumerate(curve.cases, start=1):
                for sample in range(count):
                    name = f"curve{curve_number}-point{point_number}-sample{sample}.toml"
                    text = format_taskset(case.taskset(self._study.seed, sample))
                    _write(folder / name, text.encode())
