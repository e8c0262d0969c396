# SPDX-License-Identifier: MIT
"""Runs a study under a progress bar, and prints its curves."""

import signal
import sys
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.report.text import one_line, percent
from rtgpu_analysis.sweep import (
    Point,
    Pool,
    Study,
    SweepFolder,
    Tally,
    dask_pool,
    local_pool,
)
from rtgpu_analysis.sweep.curves import value_text
from rtgpu_analysis.sweep.folder import CURVE_FILES, SETS_FOLDER
from rtgpu_cli import terminal
from rtgpu_cli.run.progress import ProgressBar


def choose_pool(jobs: int | None, scheduler: str | None) -> Pool:
    if scheduler is None:
        return local_pool(jobs)
    return dask_pool(
        scheduler, lambda: terminal.warn("the cluster has no worker; waiting for one to join")
    )


def sweep_and_show(
    study: Study, output: Path, pool: Pool, *, source: Path, save_sets: int, force: bool
) -> None:
    # What a batch system sends: unwind, so that the workers are stopped.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    with SweepFolder(output, study, force=force) as folder:
        tally = Tally(study, folder.journal)
        if tally.done:
            terminal.say(f"Resuming: {_progress(tally)} are done.\n")
        try:
            points = _finish(tally, pool)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        except (KeyboardInterrupt, SystemExit):
            terminal.warn(f"stopped after {_progress(tally)}; the same command resumes")
            raise
        folder.publish(points, sets=save_sets)
    _show(study, points)
    written = [*CURVE_FILES, *([f"{SETS_FOLDER}/"] if save_sets else [])]
    terminal.say(f"\nIn {output}: {', '.join(written)}")


def _progress(tally: Tally) -> str:
    return f"{tally.done:,} of {tally.total:,} tests"


def _finish(tally: Tally, pool: Pool) -> list[Point]:
    start_s, done_before = time.monotonic(), tally.done

    def caption() -> str:
        if tally.done == done_before:
            return _progress(tally)
        rate = (tally.done - done_before) / (time.monotonic() - start_s)
        left = timedelta(seconds=round((tally.total - tally.done) / rate))
        return f"{_progress(tally)}, {rate:,.0f}/s, {left} left"

    with ProgressBar("Sweeping") as bar:
        bar.update(tally.done / tally.total, caption)
        return tally.finish(pool, lambda: bar.update(tally.done / tally.total, caption))


def _show(study: Study, points: Sequence[Point]) -> None:
    table = terminal.plain_table()
    for heading in (study.axis.label, *(curve.label for curve in study.curves)):
        table.add_column(one_line(heading, 64), justify="right", overflow="fold")
    for index, value in enumerate(study.axis.values):
        shares = (percent(point.share) for point in points[index :: len(study.axis.values)])
        table.add_row(one_line(value_text(value)), *shares)
    reach = max(max(p.high - p.share, p.share - p.low) for p in points)
    terminal.say(
        f"Shown schedulable, of {terminal.counted(study.samples, 'set')} per point (within "
        f"{reach * 100:.2g} percentage points, at {study.confidence * 100:g}% confidence):\n"
    )
    terminal.show(table)
