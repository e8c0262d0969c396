# SPDX-License-Identifier: MIT
"""From one scenario's jobs to its figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.results import measures
from rtgpu_analysis.trace.model import Records, join, select

_BATCHES = 10
_STUDENT_T = 2.262  # two-sided 95%, at _BATCHES - 1 degrees of freedom


@dataclass(frozen=True)
class Window:
    """The time that counts. As in the paper, a warm-up of a tenth of it comes first."""

    length_ns: int

    @property
    def start_ns(self) -> int:
        return self.length_ns // 10

    @property
    def end_ns(self) -> int:
        return self.start_ns + self.length_ns


@dataclass(frozen=True, kw_only=True)
class Result:
    """Responses are the paper's, and shares of the period."""

    jobs: int
    mean: float
    margin: float  # of the mean at 95%, from the means of consecutive batches of jobs
    p99: float
    missed: float  # the share of jobs
    migrated: float  # the share of jobs
    execute_ns: float  # this and the next three are means per job
    migration_ns: float
    token_wait_ns: float
    engine_wait_ns: float


def measure(jobs_by_task: Sequence[Records], window: Window) -> Result:
    """Counts the jobs that could start within the window. Going by their releases would leave an
    overloaded scenario, which falls ever further behind, with few jobs or none."""
    every = join(jobs_by_task, jobs_by_task[0].dtype)
    eligible_ns = np.concatenate([measures.eligible_ns(jobs) for jobs in jobs_by_task])
    migrated = np.concatenate([measures.has_migrated(jobs) for jobs in jobs_by_task])
    counts = measures.is_finished(every)
    counts &= (window.start_ns <= eligible_ns) & (eligible_ns < window.end_ns)
    jobs, eligible_ns = select(every, counts), eligible_ns[counts]
    if len(jobs) < _BATCHES:
        raise RunError(f"only {len(jobs)} jobs finished, too few for a mean; raise --duration")

    shares = (jobs["finish_ns"] - eligible_ns) / (jobs["deadline_ns"] - jobs["release_ns"])
    batches = np.array_split(shares[np.argsort(eligible_ns, kind="stable")], _BATCHES)
    spread = np.std([batch.mean() for batch in batches], ddof=1)
    return Result(
        jobs=len(jobs),
        mean=float(shares.mean()),
        margin=float(_STUDENT_T * spread / np.sqrt(_BATCHES)),
        p99=float(np.percentile(shares, 99, method="inverted_cdf")),
        missed=float(np.mean(jobs["finish_ns"] > jobs["deadline_ns"])),
        migrated=float(migrated[counts].mean()),
        **{
            part: float(jobs[part].mean())
            for part in ("execute_ns", "migration_ns", "token_wait_ns", "engine_wait_ns")
        },
    )
