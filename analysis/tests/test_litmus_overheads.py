# SPDX-License-Identifier: MIT
import pytest

from rtgpu_analysis.litmus import find_recording, read_overheads
from rtgpu_analysis.results.sources import open_source

from .litmus_files import Stamps

pytestmark = pytest.mark.filterwarnings("error")
LOCK, SUSPEND, RESUME, SCHED, CXS, SEND_RESCHED, RELEASE_LATENCY = 30, 38, 39, 100, 104, 190, 208


def read(folder, *devices):
    for number, device in enumerate(devices):
        device.save(folder / f"overheads-{number}.bin")
    traces = read_overheads(find_recording(folder).overheads)
    return {row.name: row.values.tolist() for row in traces.samples}, traces.records_lost


def test_samples_with_an_interrupt_a_gap_or_no_real_time_task_are_dropped(tmp_path):
    device = Stamps()
    device.add(SCHED, 100, task_type=2, irq=True)  # an interrupt before the start does no harm
    device.add(SCHED + 1, 111)
    device.add(SCHED, 200)
    device.add(RELEASE_LATENCY, 5000, irq=True)
    device.add(SCHED + 1, 222)
    device.add(SCHED, 300)
    device.lose()
    device.add(SCHED + 1, 333)
    device.pair(SCHED, 400, 44, task_type=0)
    device.add(SCHED, 450)  # never ended
    device.pair(SCHED, 500, 55).pair(CXS, 600, 66)
    samples = {"SCHED": [11, 55], "CXS": [66], "RELEASE_LATENCY": [5000]}
    assert read(tmp_path, device) == (samples, 1)


def test_counters_may_wrap_and_records_be_out_of_order(tmp_path):
    device = Stamps(sequence=2**32 - 3).pair(SCHED, 2**48 - 5, 20).pair(SCHED, 50, 30)
    device.pair(SCHED, 100, 40)
    device.records[2:4] = device.records[3:1:-1]
    assert read(tmp_path, device) == ({"SCHED": [20, 30, 40]}, 0)


def test_a_lock_is_paired_by_thread_across_cpus_without_its_wait(tmp_path):
    first, second = Stamps(cpu=0), Stamps(cpu=1)
    first.add(LOCK, 100, pid=1)
    first.add(SUSPEND, 130, pid=1)
    first.pair(LOCK, 200, 7, pid=2)
    second.add(RESUME, 9000, pid=1, irq=True)
    second.add(LOCK + 1, 9012, pid=1)
    second.add(LOCK, 9100, pid=1)
    second.add(LOCK + 1, 9900, pid=1, irq=True)
    assert read(tmp_path, first, second) == ({"LOCK": [42, 7]}, 0)


def test_a_cpu_has_a_second_file_for_messages_of_which_none_arrives_early(tmp_path):
    messages = Stamps().pair(SEND_RESCHED, 100, 900).pair(SEND_RESCHED, 2000, -3)
    samples, _ = read(tmp_path, Stamps().pair(SCHED, 0, 5), messages)
    assert samples == {"SCHED": [5], "SEND_RESCHED": [900]}


def test_one_file_may_hold_all_cpus_interleaved_or_one_after_another(tmp_path):
    shared = Stamps()
    for event, stamp, cpu in (
        (SCHED, 10, 0),
        (SCHED, 11, 1),
        (SCHED + 1, 15, 0),
        (SCHED + 1, 18, 1),
    ):
        shared.add(event, stamp, cpu=cpu)
    assert read(tmp_path, shared) == ({"SCHED": [5, 7]}, 0)
    shared.records = Stamps(0).pair(SCHED, 10, 5).records + Stamps(1).pair(SCHED, 11, 7).records
    assert read(tmp_path, shared) == ({"SCHED": [5, 7]}, 0)


def test_cycles_become_times_only_at_a_given_rate(tmp_path):
    device = Stamps().pair(SCHED, 0, 5000)
    device.add(RELEASE_LATENCY, 700)
    device.save(tmp_path / "ft.bin")
    for mhz, sched_ns in ((None, None), (2500, 2000)):
        source = open_source(tmp_path, mhz)
        rows = [(row.time_ns("max"), row.cycles[-1:]) for row in source.kernel_overheads]
        assert rows == [(sched_ns, (5000,)), (700, ())]
        assert any("--cpu-mhz" in warning for warning in source.trace.warnings) == (not mhz)
