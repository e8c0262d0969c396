# SPDX-License-Identifier: MIT
"""`rtgpu profile`: runs a program alone under the shim, and writes its [[task]] table."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import rtgpu
from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.taskset import Task
from rtgpu_analysis.taskset.writer import format_task
from rtgpu_cli.installed import describe_exit
from rtgpu_cli.run.custody import Custody
from rtgpu_cli.run.signals import Signals
from rtgpu_cli.shim import launch
from rtgpu_cli.shim.environment import shim_variables
from rtgpu_cli.shim.jobs import FEWEST_JOBS, Observed, observe, own_period_ns, worst_cost
from rtgpu_cli.terminal import counted, warn

_BURST_NS = 500_000  # the shim's default, under which the table will run
_SPIN_NS = 1_000_000
_AFTER_SIGTERM_S = 5.0


def _domain() -> rtgpu.Domain:
    """It only keeps the locks, so it need not open the card."""
    return rtgpu.Domain.create(
        rtgpu.DomainParams(
            name=f"profile-{os.getpid()}-{secrets.token_hex(4)}",
            flags=rtgpu.DomainFlags.FREE_RUNNING | rtgpu.DomainFlags.NO_CPU_PRIORITIES,
            device=rtgpu.Device.EMULATED,
            spin_ns=_SPIN_NS,
        )
    )


def _await(child: subprocess.Popen[bytes], log: Path, duration_ns: int, signals: Signals) -> None:
    """The duration runs from the first GPU work, as a framework may take long to start."""
    limit_ns = None
    while child.poll() is None and not signals.received:
        if limit_ns is None and log.stat().st_size:
            limit_ns = time.monotonic_ns() + duration_ns
        if limit_ns is not None and time.monotonic_ns() >= limit_ns:
            return
        signals.sleep(0.05)


def _measure(program: Sequence[str], name: str, duration_ns: int) -> Observed | None:
    path = launch.locate(program[0])
    with (
        Signals() as signals,
        tempfile.NamedTemporaryFile("r") as log,
        _domain() as domain,
        Custody() as custody,  # a shell script does not pass our SIGTERM on
    ):
        environment = {k: v for k, v in os.environ.items() if k != "LGPU_TASK"}
        environment["LGPU_DOMAIN"] = domain.info.name
        environment |= shim_variables(
            environment, name=name, period_ns=0, deadline_ns=0, profile=log.name, quiet=1
        )
        try:
            child = subprocess.Popen(
                program,
                executable=path,
                env=environment | custody.environment(),
                stdout=sys.stderr,  # ours is for the table
                preexec_fn=custody.preexec_fn(),
            )
        except OSError as error:
            raise launch.cannot_start(program, error) from None
        _await(child, Path(log.name), duration_ns, signals)
        if child.returncode and not signals.received:
            raise RunError(f"{program[0]} {describe_exit(child.returncode)}; there is no table")
        child.send_signal(signal.SIGTERM)
        try:
            child.wait(_AFTER_SIGTERM_S)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
        return observe(log)


def _table(program: Sequence[str], name: str, period_ns: int | None, observed: Observed) -> str:
    period_ns = period_ns or own_period_ns(observed)
    # A task set finds a program from its own folder, wherever that is.
    first = str(Path(program[0]).absolute()) if "/" in program[0] else program[0]
    task = Task(
        name=name,
        period_ns=period_ns,
        best_effort=period_ns is None,
        command=(first, *program[1:]),
        env=(("RTGPU_SHIM_JOBS", "marker"),) if observed.is_marked else (),
        cwd=Path.cwd(),
        shim=True,
        cost=worst_cost(observed.jobs, _BURST_NS),
    )
    found = "its markers" if observed.is_marked else "the gaps in its GPU work"
    notes = [f"The worst of {counted(len(observed.jobs), 'job')}, found by {found}."]
    if period_ns is None:
        notes.append("It showed no period of its own: --period makes it a real-time task.")
    return "".join(f"# {note}\n" for note in notes) + format_task(task)


def profile(
    program: Sequence[str],
    *,
    name: str,
    period_ns: int | None,
    duration_ns: int,
    output: Path | None,
    force: bool,
) -> None:
    if output and output.exists() and not force:
        raise InputError(f"{output} exists; add --force to replace it, or append with >>")
    if output and (output.is_dir() or not output.absolute().parent.is_dir()):
        raise InputError(f"-o {output}: give a file in a folder that exists")
    observed = _measure(program, name, duration_ns)
    if observed is None:
        raise RunError(f"{program[0]} finished no work on a GPU; there is no table")
    if not observed.left_out:
        warn(f"with fewer than {FEWEST_JOBS} jobs the costs include the warm-up; run it for longer")
    if observed.processes > 1:
        warn(f"{observed.processes} processes used the GPU; the table is that of the busiest")
    text = os.fsencode(f"\n{_table(program, name, period_ns, observed)}")
    if output is None:
        sys.stdout.buffer.write(text)
        return
    with replacing(output) as file:
        file.write(text.lstrip())
