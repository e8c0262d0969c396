# SPDX-License-Identifier: MIT
"""Does what is left of a study."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing

from rtgpu_analysis.sweep.batches import Batch, code_digest
from rtgpu_analysis.sweep.curves import Point, points_of
from rtgpu_analysis.sweep.journal import Journal
from rtgpu_analysis.sweep.pools import Pool, local_pool
from rtgpu_analysis.sweep.recipe import Recipe
from rtgpu_analysis.sweep.study import Case, Study

# Enough work to hide a round trip to a worker, and little enough to lose at an interruption.
_BATCH_SAMPLES = 100


class Tally:
    """How far a study has come. It begins with what the journal holds, and adds to that."""

    def __init__(self, study: Study, journal: Journal | None = None) -> None:
        self.study, self._journal = study, journal
        self.total = len(study.cases) * study.samples
        self.done = 0  # as total, in tests of one set under one case
        self._accepted: Counter[Case] = Counter()
        self._finished: dict[Case, set[range]] = {case: set() for case in study.cases}
        if journal:
            for case in study.cases:
                for samples, accepted in journal.earlier(case).items():
                    if samples == self._piece(samples.start - samples.start % _BATCH_SAMPLES):
                        self._count(case, samples, accepted)

    def _piece(self, first: int) -> range:
        return range(first, min(first + _BATCH_SAMPLES, self.study.samples))

    def _count(self, case: Case, samples: range, accepted: int) -> None:
        self._finished[case].add(samples)
        self._accepted[case] += accepted
        self.done += len(samples)

    def remaining(self) -> Iterator[Batch]:
        """Every case comes in the first round, so one that cannot be analysed fails early."""
        sharing: dict[Recipe, list[Case]] = defaultdict(list)
        for case in self._finished:
            sharing[case.recipe].append(case)
        for samples in map(self._piece, range(0, self.study.samples, _BATCH_SAMPLES)):
            for cases in sharing.values():
                if left := tuple(case for case in cases if samples not in self._finished[case]):
                    yield Batch(left, self.study.seed, samples, code_digest())

    def add(self, batch: Batch, counts: list[int]) -> None:
        for case, accepted in zip(batch.cases, counts, strict=True):
            if self._journal:
                self._journal.add(case, batch.samples, accepted)
            self._count(case, batch.samples, accepted)

    def finish(self, pool: Pool, on_progress: Callable[[], None] = lambda: None) -> list[Point]:
        if self.done < self.total:
            with closing(pool(self.remaining())) as results:
                for batch, counts in results:
                    self.add(batch, counts)
                    on_progress()
        return points_of(self.study, self._accepted)


def run_study(study: Study, pool: Pool | None = None) -> list[Point]:
    """Curve by curve, and point by point. By default it runs in this process."""
    return Tally(study).finish(pool or local_pool(1))
