# SPDX-License-Identifier: MIT
"""`rtgpu sweep`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgpu_analysis.errors import InputError

_MOST_JOBS = 1024


def _check(option: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not least <= value <= most:
        raise InputError(f"{option} {value}: give a number from {least} to {most}")


def command(
    study: Annotated[Path, Argument(metavar="STUDY.toml", help="The study.")],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="DIR", help="For the curves. A study in it is resumed."),
    ],
    samples: Annotated[
        int | None, Option(metavar="N", help="Task sets per point. Default: the study's.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: the study's.")] = None,
    jobs: Annotated[
        int | None, Option("--jobs", "-j", metavar="N", help="Processes. Default: one per CPU.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster, not on this host.")
    ] = None,
    save_sets: Annotated[
        int, Option(metavar="N", help="Also write the first N task sets of each point.")
    ] = 0,
    force: Annotated[
        bool, Option("--force", help="Replace results in DIR that are not this study's.")
    ] = False,
) -> None:
    """Test random task sets, and draw the share that is schedulable.

    Example: rtgpu sweep experiments/sweeps/bounds.toml -o results/bounds
    """
    from rtgpu_analysis.sweep import read_study
    from rtgpu_analysis.sweep.study import MAX_SAMPLES, MAX_SEED

    _check("--samples", samples, 1, MAX_SAMPLES)
    _check("--seed", seed, 0, MAX_SEED)
    _check("--save-sets", save_sets, 0, MAX_SAMPLES)
    if jobs is not None and scheduler is not None:
        raise InputError("--jobs counts this host's processes; remove it, or --scheduler")
    _check("--jobs", jobs, 1, _MOST_JOBS)
    read = read_study(study, samples=samples, seed=seed)
    # Only now, so that bad input does not wait for it.
    from rtgpu_cli.sweep import choose_pool, sweep_and_show

    sweep_and_show(
        read,
        output,
        choose_pool(jobs, scheduler),
        source=study,
        save_sets=save_sets,
        force=force,
    )
