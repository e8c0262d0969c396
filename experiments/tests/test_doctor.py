# SPDX-License-Identifier: MIT
import json
from dataclasses import replace

import pytest

from rtgpu import CardInfo, HostInfo, probe_host
from rtgpu_cli import footage
from rtgpu_cli.doctor import examine_host, examine_system


def test_every_lack_of_this_host_comes_with_a_cure(cli):
    checks = {
        check["name"]: check for check in json.loads(cli("doctor", "--json").stdout)["checks"]
    }
    assert checks["library"]["ok"]
    assert {"kernel", "litmus", "cpu_priorities", "cards", "nvcc", "footage"} <= checks.keys()
    shown = cli("doctor").stdout
    for check in checks.values():
        assert check["detail"]
        assert check["ok"] or check["cure"] in shown


def test_doctor_works_without_the_library(cli):
    cli.env["RTGPU_PREFIX"] = str(cli.folder)
    assert "no  library" in cli("doctor").stdout


@pytest.mark.parametrize(
    ("files", "name", "ok", "detail"),
    [
        ({"sys/kernel/version": "#1 SMP PREEMPT_RT"}, "preemption", True, "PREEMPT_RT"),
        ({"sys/kernel/version": "#1 SMP PREEMPT Fri"}, "preemption", True, "full"),
        ({"sys/kernel/version": "#1 SMP Fri"}, "preemption", False, "none"),
        ({"sys/kernel/version": "#1 PREEMPT_DYNAMIC"}, "preemption", False, "default"),
        (
            {"sys/kernel/version": "#1 PREEMPT_DYNAMIC", "cmdline": "ro preempt=full"},
            *("preemption", True, "full"),
        ),
        ({"litmus/active_plugin": "C-EDF"}, "litmus", True, "C-EDF"),
        (
            {
                "sys/kernel/sched_rt_runtime_us": "950000",
                "sys/kernel/sched_rt_period_us": "1000000",
            },
            *("throttling", False, "95%"),
        ),
        (
            {"sys/kernel/sched_rt_runtime_us": "-1", "sys/kernel/sched_rt_period_us": "1000000"},
            *("throttling", True, "off"),
        ),
        ({}, "shared_memory", False, "cannot be written"),
    ],
)
def test_the_kernels_settings_are_read_from_proc(tmp_path, files, name, ok, detail):
    for path, text in files.items():
        (tmp_path / "proc" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "proc" / path).write_text(text + "\n")
    (found,) = (finding for finding in examine_system(tmp_path) if finding.name == name)
    assert found.ok is ok
    assert detail in found.detail


def test_a_card_is_described_with_its_engines_and_partitions():
    card = CardInfo(
        name="Card",
        pci_address="0000:01:00.0",
        memory_bytes=2**33,
        sm_count=20,
        copy_engines=2,
        max_partitions=1,
        numa_node=None,
    )
    host = HostInfo(
        cpus=2,
        can_enforce_cpu_priorities=False,
        why_unenforced="no right",
        has_litmus=False,
        why_no_litmus="no kernel",
        cuda_version=(12, 2),
        why_no_cuda="",
        cards=(card,),
    )
    found = {finding.name: finding for finding in examine_host(host)}
    assert [name for name in found if not found[name].ok] == ["cpu_priorities", "partitions"]
    assert found["driver"].detail == "CUDA 12.2"
    assert found["cards"].detail == "Card (0000:01:00.0, 8.00 GiB, 20 SMs)"


@pytest.mark.parametrize(
    ("has_litmus", "why", "backend", "cure"),
    [
        (False, "no kernel", "posix", None),
        (True, "no right", "posix", "no right"),
        (True, "", "litmus", None),
    ],
)
def test_the_backend_is_a_lack_only_if_the_kernel_offers_more(has_litmus, why, backend, cure):
    host = replace(probe_host(), has_litmus=has_litmus, why_no_litmus=why)
    found = next(examine_host(host))
    assert (found.name, found.detail.split(",")[0], found.cure) == ("backend", backend, cure)


@pytest.mark.parametrize("level", ["", "ViSP-images"])
def test_footage_is_found_with_or_without_the_packages_own_folder(tmp_path, monkeypatch, level):
    sequence = tmp_path / level / "mire-2"
    sequence.mkdir(parents=True)
    for number in range(2):
        (sequence / f"image.{number}.pgm").touch()
    monkeypatch.setenv("RTGPU_FOOTAGE", str(tmp_path))
    assert footage.sequences() == [sequence]
