# SPDX-License-Identifier: MIT
"""Writes a simulation as a trace in the library's format."""

from collections.abc import Generator, Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.simulation.native import EPOCH_NS, Batch
from rtgpu_analysis.simulation.records import Setup
from rtgpu_analysis.trace import layout
from rtgpu_analysis.trace.layout import Kind
from rtgpu_analysis.trace.model import Records


def _write_block(file: BinaryIO, kind: Kind, records: Records) -> None:
    if len(records):
        file.write(layout.BLOCK.pack(kind, records.itemsize, len(records)))
        file.write(records.view(np.uint8).data)


def recorded(
    batches: Iterable[Batch], path: Path, setup: Setup, duration_ns: int
) -> Generator[Batch, None, None]:
    """Passes the batches on. The file appears after the last, or else not at all."""
    end_ns = written_ns = EPOCH_NS + duration_ns
    with replacing(path) as file:
        file.write(layout.HEADER.pack(layout.MAGIC, layout.FORMAT, 0))
        _write_block(file, Kind.DOMAIN, setup.domain)
        _write_block(file, Kind.GPUS, setup.gpus)
        _write_block(file, Kind.TASKS, setup.tasks)
        for kind, records in setup.outlines:
            _write_block(file, kind, records)
        for batch in batches:
            _write_block(file, Kind.EVENTS, batch.events)
            _write_block(file, Kind.JOBS, batch.jobs)
            written_ns = max(written_ns, batch.now_ns)
            yield batch
        run = np.zeros(1, layout.RUN)
        run["start_ns"], run["end_ns"], run["written_ns"] = EPOCH_NS, end_ns, written_ns
        run["complete"] = 1
        _write_block(file, Kind.RUN, run)
