# SPDX-License-Identifier: MIT
"""A picture as lines of text. Rich's tables would take a second to lay out 1,000 tasks."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from rtgpu_analysis.units import show_time
from rtgpu_cli.terminal import counted, one_line
from rtgpu_cli.top.picture import Gpu, Picture, Task

_HEADING, _TROUBLE, _QUIET = "bold", "bold red", "dim"
_MOST_LISTED = 8
_MOST_ALERTS = 4
_BESIDE_A_NAME = 66  # columns of a task's row


def _fit(text: str, width: int) -> str:
    """It loses its middle, since the names of a task's copies differ at their ends."""
    if cell_len(text) <= width:
        return set_cell_size(text, width)
    tail = text[-(width // 3) :]
    return f"{set_cell_size(text, width - 1 - cell_len(tail))}…{tail}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _count(number: int) -> str:
    return f"{number:,}" if number < 10**6 else f"{number / 10**6:.3g}M"


def _cropped(lines: Sequence[Text], most: int | None) -> list[Text]:
    if most is None or len(lines) <= most:
        return [*lines]
    rest = Text(f"and {len(lines) - most + 1:,} more, which --once shows", _QUIET)
    return [*lines[: most - 1], rest]


class View:
    def __init__(self, picture: Picture, width: int) -> None:
        self._picture = picture
        self._names = {task.id: one_line(task.name) for task in picture.tasks}
        self._inherits = {task.id: task.inherits for task in picture.tasks}
        longest = max(map(cell_len, self._names.values()), default=0)
        self._name_width = max(4, min(longest, max(10, width - _BESIDE_A_NAME)))
        self._width = width
        alerted = {alert.task for alert in picture.alerts}
        self.tasks = sorted(
            picture.tasks,
            key=lambda t: (t.id not in alerted, t.health == "good", not (t.misses or t.skipped)),
        )

    def _name(self, task_id: int | None) -> str:
        return "?" if task_id is None else self._names.get(task_id, "?")

    def _listed(self, items: Iterable[str]) -> str:
        words = [*items]
        more = f" and {len(words) - _MOST_LISTED:,} more" if len(words) > _MOST_LISTED else ""
        return ", ".join(words[:_MOST_LISTED]) + more

    def _queue(self, owners: Iterable[int | None], waiters: Iterable[int]) -> str:
        def owner(task_id: int | None) -> str:
            source = None if task_id is None else self._inherits[task_id]
            return self._name(task_id) + ("" if source is None else f" (as {self._name(source)})")

        waiting = self._listed(map(self._name, waiters))
        return self._listed(map(owner, owners)) + (f" < {waiting}" if waiting else "")

    def _title(self) -> list[Text]:
        p = self._picture
        clock = "not released yet" if p.elapsed_ns is None else f"{p.elapsed_ns / 1e9:,.1f} s"
        if p.duration_ns is not None:
            clock += f" of {p.duration_ns / 1e9:,.1f} s"
        jobs = sum(task.jobs for task in p.tasks)
        missed, skipped = sum(t.misses for t in p.tasks), sum(t.skipped for t in p.tasks)
        setting = f"{p.backend}, {one_line(p.hardware)}, {p.arbitration}"
        return [
            Text.assemble((one_line(p.domain), _HEADING), f"  {clock}  {setting}"),
            Text.assemble(
                f"{counted(len(p.tasks), 'task')}, {counted(jobs, 'job')}, ",
                (f"{missed:,} missed", _TROUBLE if missed else ""),
                f", {skipped:,} skipped" if skipped else "",
                "" if p.cpu_priorities_enforced else "; CPU priorities are not enforced",
            ),
        ]

    def _tokens(self, gpu: Gpu) -> tuple[str, str]:
        if self._picture.clusters[gpu.cluster].locks in ("in-kernel", "damaged"):
            return "-", "unknown"
        queues = [self._queue([token.holder], token.waiters) for token in gpu.tokens]
        text = "; ".join(queues) if len(queues) <= _MOST_LISTED else self._listed(queues)
        return f"{len(queues)}/{self._picture.tokens_per_gpu}", text

    def _by_lock(self) -> Iterator[Text]:
        yield Text(f"GPU  {'Lock':<8} {'Use':>7}  Holders < waiters", _HEADING)
        for index, gpu in enumerate(self._picture.gpus):
            used, holders = self._tokens(gpu)
            yield Text(f"{index:<3}  {'tokens':<8} {used:>7}  {holders}")
            for engine in gpu.engines:
                queue = self._queue(engine.owners, engine.waiters)
                yield Text(f"     {engine.kind:<8} {_percent(engine.use):>7}  {queue}")

    def _by_gpu(self) -> Iterator[Text]:
        kinds = "".join(f"{engine.kind:>9}" for engine in self._picture.gpus[0].engines)
        yield Text(f"GPU{kinds} {'Tokens':>7}  Holders < waiters", _HEADING)
        for index, gpu in enumerate(self._picture.gpus):
            used, holders = self._tokens(gpu)
            uses = "".join(f"{_percent(engine.use):>9}" for engine in gpu.engines)
            yield Text(f"{index:<3}{uses} {used:>7}  {holders}")

    def _unqueued(self) -> Iterator[Text]:
        donees = {task.id: task.donee for task in self._picture.tasks}
        for index, cluster in enumerate(self._picture.clusters):
            where = f" in cluster {index}" if len(self._picture.clusters) > 1 else ""
            if cluster.donors:
                pairs = (f"{self._name(d)} to {self._name(donees[d])}" for d in cluster.donors)
                yield Text(f"Donors{where}: {self._listed(pairs)}")
            if cluster.waiters:
                names = self._listed(map(self._name, cluster.waiters))
                yield Text(f"{len(cluster.waiters):,} in the PQ{where}: {names}")

    def _row(self, name: str, *cells: str) -> str:
        period, jobs, missed, cost, execute, copy, throttled, now = cells
        return (
            f"{_fit(name, self._name_width)} {period:>8} {jobs:>7} {missed:>6} {cost:>9} "
            f"{execute:>4} {copy:>4} {throttled:>5} {now}"
        )

    def _task_line(self, task: Task) -> Text:
        now = task.now
        if task.overdue_ns and task.health == "good":
            now = f"{show_time(task.overdue_ns)} late, {now}"
        line = self._row(
            self._names[task.id],
            show_time(task.period_ns) if task.period_ns else f"nice {task.nice}",
            _count(task.jobs),
            _count(task.misses) if task.period_ns else "-",
            show_time(task.predicted_ns) if task.predicted_ns else "-",
            *map(_percent, (task.execute_share, task.copy_share, task.throttled_share)),
            now,
        )
        is_quiet = task.now in ("finished", "not started")
        return Text(line, _TROUBLE if task.health != "good" else _QUIET if is_quiet else "")

    def lines(self, height: int | None = None, first: int = 0) -> tuple[list[Text], range]:
        """All of it, or what fits in `height` from task `first` on; and which tasks those are."""
        alerts = [Text(f"! {one_line(alert.text)}", _TROUBLE) for alert in self._picture.alerts]
        room = height and max(5, height // 3)
        locks, unqueued = [*self._by_lock()], [*self._unqueued()]
        if room and len(locks) > room + 1:
            locks = _cropped([*self._by_gpu()], room + 1)
        if height:  # so that the tasks' rows stand still
            unqueued = [*_cropped(unqueued, 2), Text(), Text()][:2]
        headings = "Task Period Jobs Missed Predicted Exec Copy Throt Now"
        above = [
            *self._title(),
            *_cropped(alerts, height and _MOST_ALERTS),
            Text(),
            *locks,
            *unqueued,
            *([] if height else [Text()]),
            Text(self._row(*headings.split()), _HEADING),
        ]
        below = [Text(note, _QUIET) for note in self._picture.notes]
        count = len(self.tasks)
        if height:
            count = min(count, max(1, height - len(above) - len(below) - 1))
        first = max(0, min(first, len(self.tasks) - count))
        shown = range(first, first + count)
        if height:
            part = f"Tasks {first + 1:,} to {shown.stop:,}: arrows and space scroll, "
            below.append(Text(f"{part if count < len(self.tasks) else ''}q quits", _QUIET))
        lines = [*above, *(self._task_line(self.tasks[i]) for i in shown), *below]
        for line in lines:
            line.rstrip()
            if height:
                line.truncate(self._width, overflow="ellipsis")
        return lines[:height], shown
