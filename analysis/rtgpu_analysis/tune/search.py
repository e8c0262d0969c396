# SPDX-License-Identifier: MIT
"""A local search from several starting points. The same set always gives the same result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

from rtgpu_analysis.bounds import Analysis, Bounds, analyze
from rtgpu_analysis.taskset import TaskSet
from rtgpu_analysis.tune import placements, settings
from rtgpu_analysis.tune.changes import Change, changes_between
from rtgpu_analysis.tune.score import Score, score_of

# Moves and swaps of tasks are tried from this many of the best starting points, from each until
# this many tasks have been analysed in all.
_FINALISTS = 3
_TASKS_PER_FINALIST = 20_000


@dataclass(frozen=True, kw_only=True)
class Tuning:
    taskset: TaskSet  # the best found, which may be the given one
    analysis: Analysis
    before: Analysis
    changes: tuple[Change, ...]
    tried: int


class _Candidate(NamedTuple):
    score: Score
    taskset: TaskSet
    analysis: Analysis


def _best(candidates: Iterable[_Candidate]) -> _Candidate:
    """The first of equals, so that nothing changes for no gain."""
    return min(candidates, key=lambda candidate: candidate.score)


class _Search:
    def __init__(self, given: TaskSet, bounds: Bounds, threads: bool) -> None:
        self._given, self._bounds, self._threads = given, bounds, threads
        self.tried = 0

    def rated(self, taskset: TaskSet) -> _Candidate:
        self.tried += 1
        analysis = analyze(taskset, bounds=self._bounds, threads=self._threads)
        return _Candidate(score_of(taskset, analysis), taskset, analysis)

    def _or_better(self, best: _Candidate, others: Iterable[TaskSet]) -> _Candidate:
        return _best([best, *(self.rated(other) for other in others if other != best.taskset)])

    def with_best_settings(self, best: _Candidate) -> _Candidate:
        """One setting at a time, until none has a better value."""
        kinds = (settings.migration_methods, settings.token_counts, settings.chunk_sizes)
        turn = unchanged = 0
        while unchanged < len(kinds):
            better = self._or_better(best, kinds[turn % len(kinds)](best.taskset))
            unchanged = unchanged + 1 if better is best else 1
            best, turn = better, turn + 1
        return best

    def with_best_moves(self, best: _Candidate) -> _Candidate:
        tasks = len(self._given.tasks)
        limit = self.tried + _TASKS_PER_FINALIST // tasks
        while True:
            start = best
            for step, index in product((placements.moves, placements.swaps), range(tasks)):
                if self.tried >= limit:
                    break
                others = step(self._given, best.taskset, index)
                best = self._or_better(best, islice(others, limit - self.tried))
            if best is start:
                return best
            best = self.with_best_settings(best)


def tune(
    taskset: TaskSet,
    *,
    bounds: Bounds = Bounds.SAFE,
    threads: bool = False,
    on_progress: Callable[[float], object] = lambda _share: None,
) -> Tuning:
    """Searches tokens per GPU, chunk size, cluster size, migration method and placement.

    Better means schedulable, then meeting all deadlines, then less overloaded, then a smaller worst
    ratio of response bound to deadline. The result is never worse than `taskset`, whose pins it
    keeps. Raises InputError as analyze() does.
    """
    search = _Search(taskset, bounds, threads)
    given = search.rated(taskset)
    starts = [
        start
        for sized in settings.cluster_sizes(taskset)
        for start in placements.starting_points(sized)
    ]
    steps = len(starts) + _FINALISTS
    found = []
    for start in starts:
        found.append(search.with_best_settings(search.rated(start)))
        on_progress(len(found) / steps)
    for finalist in sorted(found, key=lambda candidate: candidate.score)[:_FINALISTS]:
        found.append(search.with_best_moves(finalist))
        on_progress(len(found) / steps)

    best = _best(found)
    tuned = placements.without_needless_pins(taskset, best.taskset)
    return Tuning(
        taskset=tuned,
        analysis=best.analysis,
        before=given.analysis,
        changes=tuple(changes_between(taskset, tuned)),
        tried=search.tried,
    )
