# SPDX-License-Identifier: MIT
"""The trace file's framing: finds the blocks, and fetches their records in batches."""

import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.trace import layout
from rtgpu_analysis.trace.layout import Kind
from rtgpu_analysis.trace.model import Ints, Records

BATCH_BYTES = 8 * 2**20
_LONGEST_RECORD_BYTES = 2**16


@dataclass(frozen=True)
class Batch:
    """Records of one kind and size, from blocks that lie near each other in the file."""

    kind: int
    record_bytes: int
    offset: int
    bounds: Ints  # from `offset`: where each block's records start and end

    def read(self, file: BinaryIO) -> Records:
        file.seek(self.offset)
        data = np.frombuffer(file.read(int(self.bounds[-1])), np.uint8)
        if len(data) < self.bounds[-1]:
            raise InputError(f"{file.name}: the file shrank while it was read; try again")
        # Where the bounds allow, the bytes are picked a word at a time.
        unit = 1 if (self.bounds % 8).any() else 8
        lengths = np.diff(self.bounds, prepend=0) // unit
        wanted = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
        rows = data.view(f"u{unit}")[wanted].view(np.uint8).reshape(-1, self.record_bytes)
        dtype = layout.RECORDS[self.kind]
        return np.ascontiguousarray(rows[:, : dtype.itemsize]).view(dtype).reshape(-1)


def _check_header(file: BinaryIO) -> None:
    header = file.read(layout.HEADER.size)
    if not layout.MAGIC.startswith(header[: len(layout.MAGIC)]):
        raise InputError(f"{file.name}: not an rtgpu trace; give one that `rtgpu run` wrote")
    if len(header) < layout.HEADER.size:
        raise InputError(f"{file.name}: the trace ends inside its header; record the run again")
    version = layout.HEADER.unpack(header)[1]
    if version != layout.FORMAT:
        cure = "update rtgpu" if version > layout.FORMAT else "the file is damaged"
        raise InputError(
            f"{file.name}: the trace has format {version}, and this rtgpu reads format "
            f"{layout.FORMAT}; {cure}"
        )


class BlockWalk:
    """The records of known kinds, up to any cut or damage.

    Records of one kind keep their order, and jobs and events keep their place among the tasks.
    """

    def __init__(self, file: BinaryIO) -> None:
        _check_header(file)
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self.fault: str | None = None  # why the walk ended early

    def __iter__(self) -> Iterator[Batch]:
        offset = layout.HEADER.size
        while offset < self._size and not self.fault:
            self._file.seek(offset)
            slab = self._file.read(BATCH_BYTES)
            if len(slab) < layout.BLOCK.size:
                break
            offset += yield from self._walk_slab(offset, slab)
        if offset != self._size and not self.fault:
            self.fault = f"is cut off at byte {self._size:,}"

    def _walk_slab(self, offset: int, slab: bytes) -> Generator[Batch, None, int]:
        """Returns how far it got. A long run has millions of small blocks, hence the short cut."""
        growing: dict[tuple[int, int], list[int]] = {}

        def grown() -> Iterator[Batch]:
            for (kind, record_bytes), bounds in growing.items():
                yield Batch(kind, record_bytes, offset + bounds[0], np.array(bounds) - bounds[0])
            growing.clear()

        unpack, header_bytes = layout.BLOCK.unpack_from, layout.BLOCK.size
        end, size = 0, len(slab)
        while (start := end + header_bytes) <= size:
            kind, record_bytes, records = unpack(slab, end)
            end = start + records * record_bytes
            if end <= size and (bounds := growing.get((kind, record_bytes))):
                bounds += start, end
                continue
            known = layout.RECORDS.get(kind)
            if not kind or (known and not known.itemsize <= record_bytes <= _LONGEST_RECORD_BYTES):
                self.fault = f"is damaged at byte {offset + start - header_bytes:,}"
                break
            if kind == Kind.TASKS or any(kind == other for other, _ in growing):
                yield from grown()
            if kind in (Kind.EVENTS, Kind.JOBS, Kind.INVOCATIONS) and end <= size:
                growing[kind, record_bytes] = [start, end]
            elif known:
                yield from self._pieces(kind, record_bytes, records, offset + start)
        yield from grown()
        return end

    def _pieces(self, kind: int, record_bytes: int, records: int, offset: int) -> Iterator[Batch]:
        """One block's whole records, in as many batches as they need."""
        whole = min(records, max(self._size - offset, 0) // record_bytes)
        step = max(BATCH_BYTES // record_bytes, 1)
        for first in range(0, whole, step):
            bounds = np.array([0, min(step, whole - first) * record_bytes])
            yield Batch(kind, record_bytes, offset + first * record_bytes, bounds)
