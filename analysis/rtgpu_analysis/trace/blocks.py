# SPDX-License-Identifier: MIT
"""The trace file's framing: finds the blocks, and fetches their records in batches."""

import os
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.trace import layout
from rtgpu_analysis.trace.model import Records

BATCH_BYTES = 8 * 2**20
_LONGEST_RECORD_BYTES = 2**16


@dataclass(frozen=True)
class Block:
    kind: int
    offset: int  # of the first record
    record_bytes: int
    records: int


@dataclass
class Batch:
    """Records of one kind and size, from blocks that lie near each other in the file."""

    kind: int
    record_bytes: int
    extents: "array[int]" = field(default_factory=lambda: array("q"))  # start, end, start, ...

    def accepts(self, block: Block) -> bool:
        near = block.offset - self.extents[0] < BATCH_BYTES
        return near and block.record_bytes == self.record_bytes

    def add(self, block: Block) -> None:
        self.extents.extend((block.offset, block.offset + block.records * block.record_bytes))

    def read(self, file: BinaryIO) -> Records:
        base, size = self.extents[0], self.extents[-1] - self.extents[0]
        file.seek(base)
        data = memoryview(file.read(size))
        if len(data) < size:
            raise InputError(f"{file.name}: the file shrank while it was read; try again")
        bounds = zip(self.extents[::2], self.extents[1::2], strict=True)
        wanted = bytearray().join([data[start - base : end - base] for start, end in bounds])
        dtype = layout.RECORDS[self.kind]
        rows = np.frombuffer(wanted, np.uint8).reshape(-1, self.record_bytes)
        return np.ascontiguousarray(rows[:, : dtype.itemsize]).view(dtype).reshape(-1)


def batch_of(block: Block) -> Batch:
    batch = Batch(block.kind, block.record_bytes)
    batch.add(block)
    return batch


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
    """The blocks of known kinds, in pieces no longer than a batch, up to any cut or damage."""

    def __init__(self, file: BinaryIO) -> None:
        _check_header(file)
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self.fault: str | None = None  # why the walk ended early

    def __iter__(self) -> Iterator[Block]:
        offset = layout.HEADER.size
        while offset < self._size:
            self._file.seek(offset)
            header = self._file.read(layout.BLOCK.size)
            if len(header) < layout.BLOCK.size:
                break
            kind, record_bytes, records = layout.BLOCK.unpack(header)
            known = layout.RECORDS.get(kind)
            if not kind or (known and not known.itemsize <= record_bytes <= _LONGEST_RECORD_BYTES):
                self.fault = f"is damaged at byte {offset:,}"
                return
            offset += layout.BLOCK.size
            if known:
                whole = min(records, max(self._size - offset, 0) // record_bytes)
                step = max(BATCH_BYTES // record_bytes, 1)
                for first in range(0, whole, step):
                    start = offset + first * record_bytes
                    yield Block(kind, start, record_bytes, min(step, whole - first))
            offset += records * record_bytes
        if offset != self._size:
            self.fault = f"is cut off at byte {self._size:,}"
