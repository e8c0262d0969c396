# SPDX-License-Identifier: MIT
import errno
import os
import secrets
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import rtgpu
from rtgpu import Domain, DomainParams, TaskParams, TaskState, paths


@pytest.fixture
def params():
    return DomainParams(name=f"test-{secrets.token_hex(6)}", device=rtgpu.Device.EMULATED)


def test_a_domain_reports_what_it_was_made_with(params):
    cpu = max(os.sched_getaffinity(0))
    distances = ((0, 3), (3, 0))
    params = replace(params, cpus=(cpu,), cards=2, distances=distances, chunk_bytes=rtgpu.CHUNK_OFF)
    with Domain.create(params) as domain, Domain.open(params.name) as member:
        assert member.info == domain.info
    assert (domain.info.name, domain.info.hardware) == (params.name, "emulated")
    assert domain.info.clusters == ((cpu,),)
    assert domain.info.chunk_bytes == rtgpu.CHUNK_OFF
    assert tuple(gpu.distances for gpu in domain.info.gpus) == distances


def test_leaving_the_block_removes_the_domain_and_ends_the_handle(params):
    file = Path(f"/dev/shm/rtgpu.{params.name}")
    with Domain.create(params) as domain:
        assert file.exists()
    assert not file.exists()
    domain.close()
    with pytest.raises(ValueError, match="closed"):
        domain.stop()


def test_a_refusal_carries_the_librarys_code_and_sentence(params):
    with Domain.create(params), pytest.raises(rtgpu.LibraryError, match=params.name) as raised:
        Domain.create(params)
    assert (raised.value.code, raised.value.name) == (errno.EEXIST, "EEXIST")


@pytest.mark.parametrize(
    "change",
    [{"cards": 2**32 + 1}, {"spin_ns": -1}, {"name": "a\0b"}, {"cpus": ()}, {"distances": ((),)}],
)
def test_a_value_that_c_would_misread_is_refused(params, change):
    with pytest.raises(ValueError, match=r"range|NUL|empty|rows"):
        Domain.create(replace(params, **change))


def test_a_declared_task_runs_the_jobs_of_the_release(params, tmp_path):
    with Domain.create(params) as domain:
        domain.record(tmp_path / "trace.bin")
        assert domain.declare(TaskParams(name="idle", period_ns=10**11)) == 0
        assert domain.declare(TaskParams(name="busy", period_ns=10**11, cluster=0, gpu=0)) == 1
        env = os.environ | {"LGPU_DOMAIN": params.name, "LGPU_TASK": "busy"}
        with subprocess.Popen([paths.command("gpuspin")], env=env) as task:
            while domain.task_status(1).state is not TaskState.READY and task.poll() is None:
                os.sched_yield()
            domain.release(rtgpu.now_ns(), 10**11)
        domain.record_end()
        assert domain.task_status(0).state is TaskState.DECLARED
        assert (domain.task_status(1).state, domain.task_status(1).jobs) == (TaskState.STOPPED, 1)
    assert (tmp_path / "trace.bin").read_bytes().startswith(b"RTGPUTRC")


def test_the_host_probe_gives_a_reason_for_each_lack():
    host = rtgpu.probe_host()
    assert host.cpus == len(os.sched_getaffinity(0))
    assert host.cards or host.why_no_cuda
    assert host.can_enforce_cpu_priorities or host.why_unenforced


def test_a_missing_library_is_named_with_the_cure(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", "import rtgpu; rtgpu.probe_host()"],
        env=os.environ | {"RTGPU_PREFIX": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert f"LibraryMissingError: {tmp_path}/lib/liblitmus-gpu.so.0" in done.stderr
    assert "set RTGPU_PREFIX" in done.stderr
