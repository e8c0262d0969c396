# SPDX-License-Identifier: MIT
"""What a folder has recorded: rtgpu's own trace, or the files of LITMUS^RT's tools."""

from dataclasses import dataclass, replace
from pathlib import Path

from rtgpu_analysis import litmus
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results.files import TRACE_FILE, check_not_newer, has_own_trace
from rtgpu_analysis.results.overheads import kernel_overhead, measure_overheads
from rtgpu_analysis.results.run_info import RUN_INFO_FILE, RunInfo, read_run_info
from rtgpu_analysis.results.summary import Overhead
from rtgpu_analysis.trace import Trace, read_trace


@dataclass(frozen=True)
class Source:
    trace: Trace
    info: RunInfo
    is_foreign: bool = False  # no run made the folder, so its files are the user's
    kernel_overheads: tuple[Overhead, ...] = ()

    def overheads(self) -> tuple[Overhead, ...]:
        """Those that the schedule shows."""
        if not self.is_foreign:
            return measure_overheads(self.trace, self.info.warmup_ns)
        # Without context switches in the trace, every job seems to start at its release.
        return tuple(row for row in measure_overheads(self.trace, 0) if row.time_ns("max"))


def _foreign(recording: litmus.Recording, cpu_mhz: float | None, with_overheads: bool) -> Source:
    trace = litmus.read_schedule(recording)
    stamps = litmus.read_overheads(recording.overheads if with_overheads else ())
    warnings = list(trace.warnings)
    if stamps.records_lost:
        warnings.append(
            f"The overhead traces lost records ({stamps.records_lost:,}); samples that span a gap "
            "are left out."
        )
    if cpu_mhz is None and any(samples.in_cycles for samples in stamps.samples):
        warnings.append(
            "Overhead traces count cycles, and do not record their rate. For times, give it with "
            "--cpu-mhz."
        )
    platform = trace.platform
    if not recording.schedules:
        platform = replace(platform, clusters=(stamps.cpus,))
    return Source(
        replace(trace, platform=platform, warnings=tuple(warnings)),
        RunInfo(label=recording.folder.resolve().name),
        is_foreign=True,
        kernel_overheads=tuple(kernel_overhead(samples, cpu_mhz) for samples in stamps.samples),
    )


def open_source(folder: Path, cpu_mhz: float | None = None, with_overheads: bool = True) -> Source:
    """Writes nothing."""
    check_not_newer(folder)
    path = folder / TRACE_FILE
    if not has_own_trace(folder):
        recording = litmus.find_recording(folder) if folder.is_dir() else None
        if recording:
            return _foreign(recording, cpu_mhz, with_overheads)
        if not path.exists():
            why = recording.why_passed_over if recording is not None else ""
            cure = "name a folder that `rtgpu run -o` wrote, or one with LITMUS^RT's traces"
            if folder.is_file():
                raise InputError(f"{folder}: this is a file; name the folder that holds it")
            if why and not (folder / RUN_INFO_FILE).exists():
                raise InputError(f"{folder}: there is no trace to read: {why}; {cure}")
            raise InputError(f"{folder}: there is no {TRACE_FILE} here; {cure}")
    return Source(read_trace(path), read_run_info(folder))
