# SPDX-License-Identifier: MIT
"""`rtgpu doctor`: what this host offers, and how to get what it lacks. It changes nothing."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.table import Table
from rich.text import Text

import rtgpu
from rtgpu import paths
from rtgpu_analysis.errors import RunError
from rtgpu_analysis.units import show_size
from rtgpu_cli import footage, terminal, throttling
from rtgpu_cli.sysfs import read_if_any
from rtgpu_cli.terminal import counted
from rtgpu_cli.transfers import table as transfer_table
from rtgpu_cli.transfers.loads import HACKBENCH_CURE

_ENOUGH_SHARED_BYTES = 128 * 2**20
_PROGRAMS = ("gpuspin", "graphspin", "klt-tracker", "plasma-control", "gesture")


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    cure: str | None  # None exactly if ok


def _finding(name: str, ok: object, detail: str, cure: str = "") -> Finding:
    return Finding(name, bool(ok), detail, None if ok else cure)


def _preemption(root: Path) -> Finding:
    version = read_if_any(root / "proc/sys/kernel/version")
    chosen = re.search(
        r"\((\w+)\)", read_if_any(root / "sys/kernel/debug/sched/preempt")
    ) or re.search(r"\bpreempt=(\w+)", read_if_any(root / "proc/cmdline"))
    if "PREEMPT_RT" in version:
        return _finding("preemption", True, "PREEMPT_RT")
    if "PREEMPT_DYNAMIC" in version:
        model = chosen[1] if chosen else "the kernel's default"
        cure = "for the shortest wake-ups, boot with preempt=full"
        return _finding("preemption", model in ("full", "lazy"), f"dynamic: {model}", cure)
    is_full = "PREEMPT" in version.split()
    cure = "for the shortest wake-ups, boot a kernel built with CONFIG_PREEMPT"
    return _finding("preemption", is_full, "full" if is_full else "none or voluntary", cure)


def _throttling(root: Path) -> Finding:
    if found := throttling.limits(root):
        detail = f"{found[0].source} pauses real-time tasks beyond {found[0].share:.0%} of a CPU"
        cure = "on a dedicated host: " + ", and ".join(limit.cure for limit in found)
        return _finding("throttling", False, detail, cure)
    if not read_if_any(root / "proc/sys/kernel/sched_rt_runtime_us"):
        return _finding("throttling", False, "unknown", "make /proc/sys/kernel readable")
    return _finding("throttling", True, "off: real-time tasks may fill a CPU")


def _shared_memory(root: Path) -> Finding:
    cure = "mount a larger tmpfs there; in Docker, pass --shm-size=1g"
    if not os.access(root / "dev/shm", os.W_OK):
        return _finding("shared_memory", False, "/dev/shm cannot be written", cure)
    free = shutil.disk_usage(root / "dev/shm").free
    detail = f"{show_size(free)} free in /dev/shm"
    return _finding("shared_memory", free >= _ENOUGH_SHARED_BYTES, detail, cure)


def examine_system(root: Path = Path("/")) -> Iterator[Finding]:
    yield _finding("kernel", True, f"Linux {platform.release()}, {platform.machine()}")
    yield _preemption(root)
    plugin = read_if_any(root / "proc/litmus/active_plugin")
    yield _finding(
        "litmus",
        plugin,
        f"LITMUS^RT, with plugin {plugin}" if plugin else "this kernel has no LITMUS^RT",
        "optional, as the posix backend needs none; for exact EDF, see docs/kernel.md",
    )
    nodes = len([*root.glob("sys/devices/system/node/node[0-9]*")]) or 1
    usable = len(os.sched_getaffinity(0))
    detail = f"{usable} usable of {os.cpu_count()}, on {counted(nodes, 'NUMA node')}"
    yield _finding("cpus", True, detail)
    yield _throttling(root)
    yield _shared_memory(root)


def examine_host(host: rtgpu.HostInfo) -> Iterator[Finding]:
    yield _finding(
        "backend",
        not (host.has_litmus and host.why_no_litmus),
        "posix" if host.why_no_litmus else "litmus, or posix on request",
        host.why_no_litmus,
    )
    yield _finding(
        "cpu_priorities",
        host.can_enforce_cpu_priorities,
        "SCHED_FIFO is allowed" if host.can_enforce_cpu_priorities else host.why_unenforced,
        'add "USER - rtprio 99" to /etc/security/limits.conf and log in again; in Docker, pass '
        "--cap-add SYS_NICE --ulimit rtprio=99. Until then only the GPU follows deadlines",
    )
    yield _finding(
        "driver",
        host.cuda_version,
        "CUDA {}.{}".format(*host.cuda_version) if host.cuda_version else host.why_no_cuda,
        "install NVIDIA's driver; in Docker, pass --gpus all",
    )
    cards = [
        f"{card.name} ({card.pci_address}, {show_size(card.memory_bytes)}, {card.sm_count} SMs"
        + (")" if card.numa_node is None else f", NUMA node {card.numa_node})")
        for card in host.cards
    ]
    yield _finding(
        "cards",
        cards,
        "\n".join(cards) or (f"none: {host.why_no_cuda}" if host.cuda_version else "none"),
        "check nvidia-smi and $CUDA_VISIBLE_DEVICES. Until then runs use the emulated device",
    )
    if not cards:
        return
    engines = min(card.copy_engines for card in host.cards)
    cure = "only another card has more; on this one, copies in and out share a lock"
    yield _finding("copy_engines", engines > 1, f"{engines} per card", cure)
    most = min(card.max_partitions for card in host.cards)
    detail = f"up to {most} per card" if most > 1 else "none: there are no green contexts"
    yield _finding("partitions", most > 1, detail, "install a driver for CUDA 12.4 or later")


def _stored_table(state: transfer_table.TableState) -> Finding:
    cure = "run rtgpu calibrate; until then auto goes by an H100's times"
    if state.damaged:
        cure = f"no run can start until you delete {state.path}, or rtgpu calibrate replaces it"
        return _finding("transfer_table", False, state.damaged, cure)
    if os.path.isfile(state.path):  # noqa: PTH113, as Path's raises in a folder that is closed
        return _finding("transfer_table", True, state.path)
    if state.unmapped:
        return _finding("transfer_table", True, "none is needed without mapped memory")
    return _finding("transfer_table", False, state.homeless or f"none at {state.path}", cure)


def examine_transfers() -> Iterator[Finding]:
    """Only trying tells whether memory can be mapped, so this opens the card for a moment."""
    try:
        state = transfer_table.examine()
    except RunError as error:
        cure = "mend that, and run rtgpu doctor again"
        yield _finding("mapped_memory", False, f"unknown: {error}", cure)
        return
    lack = state.unmapped
    if state.hardware == "emulated":
        lack = "the device is emulated, and host memory stands in for it"
    yield _finding(
        "mapped_memory",
        not lack,
        lack or f"CPUs can read and write the memory of {state.hardware}",
        "Dmap, DmapH, IORW and MEMWND need a card with NVIDIA's Vulkan driver, and apt-get install "
        "libvulkan1 libegl1; in Docker, add graphics to NVIDIA_DRIVER_CAPABILITIES",
    )
    yield _stored_table(state)


def examine_tools() -> Iterator[Finding]:
    missing = [name for name in _PROGRAMS if not paths.command(name).exists()]
    detail = f"{', '.join(missing or _PROGRAMS)}: {'not ' * bool(missing)}in {paths.command('')}"
    yield _finding("programs", not missing, detail, paths.INSTALL_CURE)
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    cure = "to build the tracker for a GPU, install the CUDA toolkit and put its bin/ on PATH"
    yield _finding("nvcc", nvcc, nvcc or "not found", cure)
    # That helper is installed exactly when nvcc built the kernels.
    has_kernels = paths.helper("bench-interference").exists()
    detail = "built for CUDA" if has_kernels else "built for the emulated device only"
    yield _finding("tracker_kernels", has_kernels, detail, "run make again with nvcc on PATH")
    ffmpeg = shutil.which("ffmpeg")
    cure = "for the tracker to read video files: apt-get install ffmpeg"
    yield _finding("ffmpeg", ffmpeg, ffmpeg or "not found", cure)
    hackbench = shutil.which("hackbench")
    cure = f"for one load of rtgpu experiment: {HACKBENCH_CURE}"
    yield _finding("hackbench", hackbench, hackbench or "not found", cure)
    found = [f"{s} ({footage.frame_count(s)} frames)" for s in footage.sequences()]
    detail = "\n".join(found) or f"none below {footage.root()}"
    yield _finding("footage", found, detail, f"for the demo, {footage.CURE}")


def examine() -> list[Finding]:
    try:
        host = [_finding("library", True, str(paths.library())), *examine_host(rtgpu.probe_host())]
    except rtgpu.LibraryMissingError as error:
        host = [_finding("library", False, error.cause, paths.INSTALL_CURE)]
    return [*examine_system(), *host, *examine_transfers(), *examine_tools()]


def doctor(*, as_json: bool) -> None:
    findings = examine()
    if as_json:
        print(terminal.as_json({"format": 1, "checks": [asdict(found) for found in findings]}))
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for found in findings:
        text = Text(terminal.printable(found.detail))
        if found.cure:
            text.append(f"\n-> {found.cure}", "dim")
        mark = Text("ok", "green") if found.ok else Text("no", "yellow")
        table.add_row(mark, found.name.replace("_", " "), text)
    terminal.show(table)
