# SPDX-License-Identifier: MIT
"""What the runner makes of snapshots that a real run gives only by chance, or only in QEMU."""

import secrets
from dataclasses import replace

import pytest

import rtgpu
from rtgpu.snapshot import ClusterSnapshot, Health, Locks, Place, Watch
from rtgpu_analysis.results.run_info import read_run_info
from rtgpu_cli.run import lookout
from rtgpu_cli.run.lookout import Lookout

S = 10**9


@pytest.fixture
def domain(monkeypatch):
    monkeypatch.setattr(lookout, "_SHORTEST_GAP_NS", 0)
    monkeypatch.setattr(lookout, "_GAP_PER_COST", 0)
    params = rtgpu.DomainParams(
        name=f"lookout-{secrets.token_hex(4)}",
        device=rtgpu.Device.EMULATED,
        backend=rtgpu.Backend.POSIX,
    )
    with rtgpu.Domain.create(params) as domain:
        domain.declare(rtgpu.TaskParams(name="a", period_ns=S // 100))
        yield domain


@pytest.fixture
def scene(domain, monkeypatch):
    """Its fields are put into every snapshot, and it counts those that asked the kernel."""

    class Scene(Watch):
        task, whole, kernel_reads = {}, {}, 0

        def __init__(self, name, *, ask_kernel=False):
            super().__init__(name)
            self.asks_kernel = ask_kernel

        def snapshot(self):
            Scene.kernel_reads += self.asks_kernel
            seen = super().snapshot()
            tasks = [replace(seen.tasks[0], tid=77, **self.task)]
            return replace(seen, start_ns=S, tasks=tasks, **self.whole)

    monkeypatch.setattr(lookout, "Watch", Scene)
    return Scene


def test_a_stop_inside_the_state_mutex_outranks_a_later_and_longer_one(domain, scene, tmp_path):
    inside = [ClusterSnapshot(locks=Locks.EXACT, mutex_tid=77, mutex_health=Health.STOPPED)]
    with Lookout(domain.info, tmp_path) as looking:
        for second, health, whole in (
            (2, Health.STOPPED, {"clusters": inside}),
            (3, Health.STOPPED, {"clusters": inside}),
            (4, Health.GOOD, {}),
            (5, Health.STOPPED, {}),
            (9, Health.STOPPED, {}),
        ):
            scene.task, scene.whole = {"health": health}, whole | {"time_ns": second * S}
            looking.look()
            assert looking.stalled == ({0} if health else set())
    (stall,) = read_run_info(tmp_path).incidents.stalls
    assert (stall.task, stall.in_state_mutex, stall.start_ns, stall.duration_ns) == (
        "a",
        True,
        S,
        S,
    )


@pytest.mark.parametrize(("locks", "reads"), [(Locks.IN_KERNEL, 1), (Locks.TORN, 0)])
def test_the_kernels_spinlock_is_taken_only_for_hidden_locks_while_a_task_is_in_trouble(
    domain, scene, tmp_path, locks, reads
):
    cluster = ClusterSnapshot(locks=locks, mutex_tid=None, mutex_health=Health.GOOD)
    scene.whole = {"time_ns": 9 * S, "clusters": [cluster]}
    with Lookout(replace(domain.info, backend=rtgpu.Backend.LITMUS), tmp_path) as looking:
        scene.task = {"release_ns": 9 * S - 1}
        looking.look()
        assert scene.kernel_reads == 0
        scene.task = {"release_ns": 5 * S, "place": Place.HOLDER, "gpu": 0, "held_ns": 3 * S}
        looking.look()
        assert scene.kernel_reads == reads
    (stall,) = read_run_info(tmp_path).incidents.stalls
    assert (stall.stopped, stall.gpu, stall.start_ns, stall.duration_ns) == (False, 0, 5 * S, 3 * S)
