# SPDX-License-Identifier: MIT
"""Finds the traces in a folder. The tools' file names have varied, so content decides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.litmus import layout
from rtgpu_analysis.litmus.layout import SCHED_RECORD, STAMP_RECORD, Sched
from rtgpu_analysis.trace.model import Mask, Records

_HEAD_BYTES = 48 * 512
_TRACE_NAME = re.compile(r"\.(bin|ft)(\.\w+)?$|^(st|ft)[-_]|_trace\d", re.IGNORECASE)
_PACKED = (b"\x1f\x8b", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")
_LISTED = 3


@dataclass(frozen=True)
class Recording:
    folder: Path
    schedules: tuple[Path, ...]
    overheads: tuple[Path, ...]
    passed_over: tuple[str, ...]  # about each file that is named like a trace: why it is none
    cut_off: tuple[Path, ...]  # these end inside a record

    def __bool__(self) -> bool:
        return bool(self.schedules or self.overheads)

    def tag(self, key: str) -> str:
        """Today's tools put `host=`, `scheduler=` and `trace=` in the file names."""
        names = (path.name for path in (*self.schedules, *self.overheads))
        found = (re.search(rf"(?:^|_){key}=(.+?)(?=_[a-z]+=|\.bin$|$)", name) for name in names)
        return next((match[1] for match in found if match), "")

    @property
    def warnings(self) -> list[str]:
        sentences = [
            f"{path.name} is cut off inside a record, and was read up to there."
            for path in self.cut_off
        ]
        if self.passed_over:
            sentences.append(f"Not read: {self.why_passed_over}.")
        return sentences

    @property
    def why_passed_over(self) -> str:
        rest = len(self.passed_over) - _LISTED
        return "; ".join(self.passed_over[:_LISTED]) + (f"; and {rest} more" if rest > 0 else "")


def read_records(path: Path, dtype: np.dtype[np.void], most_bytes: int = -1) -> Records:
    """The whole ones."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; make it readable, or move it away") from error
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)


def is_sound(records: Records) -> Mask:
    """Whether each could be a record of a schedule."""
    kind, time_ns = records["type"], records["time_ns"]
    timed = (kind >= Sched.RELEASE) & (kind <= layout.LAST_SCHED_TYPE)
    timed &= (time_ns >= 0) & (time_ns < 2**60)
    return np.asarray(timed | (kind == Sched.NAME) | (kind == Sched.PARAM))


def _mostly(mask: Mask) -> bool:
    return bool(len(mask)) and float(mask.mean()) > 0.8


def _is_schedule(head: bytes) -> bool:
    records = np.frombuffer(head, SCHED_RECORD, len(head) // SCHED_RECORD.itemsize)
    sound = is_sound(records)
    return _mostly(sound) and bool((records["type"][sound] <= Sched.SYS_RELEASE).any())


def _is_overheads(head: bytes) -> bool:
    records = np.frombuffer(head, STAMP_RECORD, len(head) // STAMP_RECORD.itemsize)
    steps = np.abs(np.diff(records["sequence"]).astype(np.int32))
    counts_up = _mostly((steps > 0) & (steps < 2**16)) or len(head) == STAMP_RECORD.itemsize
    return counts_up and _mostly(np.isin(records["event"], layout.STAMP_EVENTS))


def _why_foreign(head: bytes) -> str:
    if not head:
        return "is empty"
    if head.startswith(_PACKED):
        return "is compressed, so unpack it first"
    if len(head) < SCHED_RECORD.itemsize:
        return "ends inside its first record"
    return "is neither a schedule trace nor an overhead trace"


def _refuse_twins(folder: Path, paths: Sequence[Path], dtype: np.dtype[np.void]) -> None:
    """A device has one file in a recording. Two runs' records would pair into nonsense."""
    seen: dict[tuple[int, bool], Path] = {}
    for path in paths:
        head = read_records(path, dtype, _HEAD_BYTES)
        messages = False
        if dtype == STAMP_RECORD:
            messages = _mostly(np.isin(head["event"] & 0xFE, list(layout.MESSAGE_SPANS)))
        else:
            head = head[is_sound(head)]
        cpu = int(np.bincount(head["cpu"]).argmax())
        if (twin := seen.setdefault((cpu, messages), path)) != path:
            raise InputError(
                f"{folder}: {twin.name} and {path.name} are both traces of CPU {cpu}; give each "
                "recording a folder of its own"
            )


def find_recording(folder: Path) -> Recording:
    """Only reads. It is false if the folder has no trace."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.is_file())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; name a folder of traces") from error
    schedules: list[Path] = []
    overheads: list[Path] = []
    passed_over, cut_off = [], []
    for path in (path for path in paths if not path.name.startswith(".")):
        named_so = _TRACE_NAME.search(path.name)
        try:
            head = read_records(path, np.dtype("V1"), _HEAD_BYTES).tobytes()
        except InputError:
            if named_so:
                raise
            continue
        for is_kind, dtype, found in (
            (_is_overheads, STAMP_RECORD, overheads),
            (_is_schedule, SCHED_RECORD, schedules),
        ):
            # Text has no NUL, and every record has some.
            if b"\0" in head and is_kind(head):
                found.append(path)
                cut_off += [path] if path.stat().st_size % dtype.itemsize else []
                break
        else:
            if named_so and (
                head.startswith(_PACKED) or path.suffix.lower() in (".bin", ".ft", "")
            ):
                passed_over.append(f"{path.name} {_why_foreign(head)}")
    _refuse_twins(folder, schedules, SCHED_RECORD)
    _refuse_twins(folder, overheads, STAMP_RECORD)
    return Recording(folder, tuple(schedules), tuple(overheads), tuple(passed_over), tuple(cut_off))
