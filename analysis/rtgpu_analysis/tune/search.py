# SPDX-License-Identifier: MIT
"""A local search from several starting points. If it ends in time, its result is repeatable."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, product
from time import monotonic_ns
from typing import NamedTuple

from rtgpu_analysis.bounds import Analysis, Bounds, analyze
from rtgpu_analysis.taskset import TaskSet
from rtgpu_analysis.tune import placements, settings
from rtgpu_analysis.tune.changes import Change, changes_between
from rtgpu_analysis.tune.score import Score, score_of

DEFAULT_TIME_LIMIT_NS = 60 * 10**9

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
    complete: bool  # False if the time limit ended the search


class _Candidate(NamedTuple):
    score: Score
    taskset: TaskSet
    analysis: Analysis


def _best(candidates: Iterable[_Candidate]) -> _Candidate:
    """The first of equals, so that nothing changes for no gain."""
    return min(candidates, key=lambda candidate: candidate.score)


def _ranking(candidates: Sequence[_Candidate]) -> list[int]:
    return sorted(range(len(candidates)), key=lambda index: candidates[index].score)


class _OutOfTimeError(Exception):
    pass


class _Search:
    def __init__(
        self,
        given: TaskSet,
        analyzed: Callable[[TaskSet], Analysis],
        time_limit_ns: int,
        on_progress: Callable[[float, int], object],
    ) -> None:
        self._given, self._analyzed, self._on_progress = given, analyzed, on_progress
        self._start_ns, self._limit_ns = monotonic_ns(), time_limit_ns
        self._share_done = 0.0
        self.tried = 0
        self.as_given = self.best_so_far = self._candidate(given)

    def _candidate(self, taskset: TaskSet) -> _Candidate:
        self.tried += 1
        analysis = self._analyzed(taskset)
        return _Candidate(score_of(taskset, analysis), taskset, analysis)

    def _rated(self, taskset: TaskSet) -> _Candidate:
        elapsed_ns = monotonic_ns() - self._start_ns
        if elapsed_ns >= self._limit_ns:
            raise _OutOfTimeError
        self._on_progress(max(self._share_done, elapsed_ns / self._limit_ns), self.tried)
        candidate = self._candidate(taskset)
        self.best_so_far = _best([self.best_so_far, candidate])
        return candidate

    def _or_better(self, best: _Candidate, others: Iterable[TaskSet]) -> _Candidate:
        return _best([best, *(self._rated(other) for other in others if other != best.taskset)])

    def _with_best_settings(self, best: _Candidate) -> _Candidate:
        """One setting at a time, until none has a better value."""
        kinds = (settings.migration_methods, settings.token_counts, settings.chunk_sizes)
        turn = unchanged = 0
        while unchanged < len(kinds):
            better = self._or_better(best, kinds[turn % len(kinds)](best.taskset))
            unchanged = unchanged + 1 if better is best else 1
            best, turn = better, turn + 1
        return best

    def _with_best_moves(self, best: _Candidate) -> _Candidate:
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
            best = self._with_best_settings(best)

    def best_from(self, starts: Iterable[TaskSet]) -> _Candidate:
        """The most promising start goes first, as time may run out."""
        found = [self._rated(start) for start in starts]
        steps = len(found) + _FINALISTS
        for index in _ranking(found):
            found[index] = self._with_best_settings(found[index])
            self._share_done += 1 / steps
        for index in _ranking(found)[:_FINALISTS]:
            found.append(self._with_best_moves(found[index]))
            self._share_done += 1 / steps
        return _best(found)


def tune(
    taskset: TaskSet,
    *,
    bounds: Bounds = Bounds.SAFE,
    threads: bool = False,
    time_limit_ns: int = DEFAULT_TIME_LIMIT_NS,
    on_progress: Callable[[float, int], object] = lambda _share, _tried: None,
) -> Tuning:
    """Searches tokens per GPU, chunk size, cluster size, migration method and placement.

    Better means schedulable, then meeting all deadlines, then less overloaded, then a smaller worst
    ratio of response bound to deadline. The result is never worse than `taskset`, whose pins it
    keeps; at the time limit it is the best so far. `on_progress` gets the share that is done and
    the number of configurations tried. Raises InputError as analyze() does.
    """
    analyzed = partial(analyze, bounds=bounds, threads=threads)
    search = _Search(taskset, analyzed, time_limit_ns, on_progress)
    starts = chain.from_iterable(map(placements.starting_points, settings.cluster_sizes(taskset)))
    try:
        best, complete = search.best_from(starts), True
    except _OutOfTimeError:
        best, complete = search.best_so_far, False
    on_progress(1, search.tried)
    tuned = placements.without_needless_pins(taskset, best.taskset)
    return Tuning(
        taskset=tuned,
        analysis=best.analysis,
        before=search.as_given.analysis,
        changes=tuple(changes_between(taskset, tuned)),
        tried=search.tried,
        complete=complete,
    )
