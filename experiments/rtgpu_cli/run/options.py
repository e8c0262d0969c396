# SPDX-License-Identifier: MIT
"""How a task set is to be run."""

from dataclasses import dataclass
from pathlib import Path

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import Graph, Task
from rtgpu_analysis.units import format_time
from rtgpu_cli.options import BackendName, DeviceName


def title_of(owner: Task | Graph) -> str:
    return f"{'graph' if isinstance(owner, Graph) else 'task'} {owner.name!r}"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    source: str  # what messages call the task set
    folder: Path
    duration_ns: int
    warmup_ns: int = 0
    ready_timeout_ns: int = 30 * 10**9
    label: str | None = None
    backend: BackendName = BackendName.AUTO
    device: DeviceName = DeviceName.AUTO
    threads: bool = False
    strict: bool = False
    force: bool = False

    def __post_init__(self) -> None:
        if self.warmup_ns >= self.duration_ns:
            raise InputError(
                f"--warmup {format_time(self.warmup_ns)} leaves nothing of --duration "
                f"{format_time(self.duration_ns)}; make it shorter"
            )

    def task_error(self, task: Task | Graph, key: str, problem: str) -> InputError:
        return InputError(f"{self.source}: {title_of(task)}, {key}: {problem}")
