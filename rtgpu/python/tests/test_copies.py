# SPDX-License-Identifier: MIT
"""Buffers, and the data that copies take, on the emulated device."""

import array
import contextlib
import gc
import threading
from pathlib import Path

import numpy as np
import pytest

import rtgpu
from rtgpu import Task

from .producer import CPU, CUDA, CUDA_HOST, ROCM, OldTensor, Tensor, described

GRID = np.arange(12, dtype="float32").reshape(3, 4)
has_versions = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.2.5", reason="needs NumPy's DLPack 1.0"
)


def read_only(data):
    data = data.copy()
    data.flags.writeable = False
    return data


@pytest.fixture
def held(make_domain):
    """A task with a token, and a buffer like GRID, which takes several chunks."""
    make_domain(chunk_bytes=16)
    with Task(period="1h") as task:
        buffer = task.buffer(GRID.shape, GRID.dtype)
        task.wait()
        with task.token():
            yield task, buffer


LAYOUTS = {
    "dense": lambda: np.zeros((3, 4), "f4"),
    "transposed": lambda: np.zeros((4, 3), "f4").T,
    "sliced": lambda: np.zeros((7, 9), "f4")[1::2, 1::2],
    "reversed": lambda: np.zeros((3, 4), "f4")[::-1, ::-1],
    "thin": lambda: np.zeros((3, 4), "f4")[:, None],
}
OFFERS = {
    "array": lambda data: data,
    "view": memoryview,
    "dlpack": Tensor,
    "old dlpack": OldTensor,
    "pinned dlpack": lambda data: Tensor(data, CUDA_HOST),
}


@pytest.mark.parametrize("offer", OFFERS.values(), ids=OFFERS)
def test_host_data_of_any_layout_goes_in_and_comes_out_in_c_order(held, offer):
    task, buffer = held
    for make in LAYOUTS.values():
        source, result = make(), make()
        source[...] = GRID.reshape(source.shape)
        buffer.numpy().fill(-1)
        task.copy_in(buffer, offer(source))
        assert np.array_equal(buffer, GRID)
        task.copy_out(offer(result), buffer)
        assert np.array_equal(result, source)


@pytest.mark.parametrize(
    "data",
    [
        GRID.tobytes(),
        bytearray(GRID),
        array.array("f", range(12)),
        read_only(GRID),
        GRID.view("uint8"),
        pytest.param(Tensor(read_only(GRID)), marks=has_versions),
    ],
    ids=lambda data: type(data).__name__,
)
def test_bytes_and_read_only_data_go_in(held, data):
    task, buffer = held
    task.copy_in(buffer, data)
    assert np.array_equal(buffer, GRID)


def test_an_offset_copies_a_part(held):
    task, buffer = held
    task.copy_in(buffer, GRID[2], offset_bytes=np.int64(16))
    task.copy_in(buffer, b"", offset_bytes=48)
    task.copy_out(part := np.ones(3, "f4"), buffer, offset_bytes=12)
    assert part.tolist() == [0, 8, 9]


@pytest.mark.parametrize(
    ("data", "offset", "error", "text"),
    [
        (GRID[0], None, ValueError, "16 bytes, and the buffer 48.*offset_bytes"),
        (GRID, 4, ValueError, "do not fit"),
        (GRID[0], -4, ValueError, "do not fit"),
        (GRID[0], 4.0, TypeError, "integer"),
        (GRID.astype("i4"), None, TypeError, "holds float32, and the data int32"),
        (Tensor(GRID.astype("i4")), None, TypeError, "holds float32, and the data int32"),
        (GRID.astype(">f4"), None, TypeError, "holds float32"),
        (np.array([None] * 6), None, TypeError, "Python objects"),
        (GRID.tolist(), None, TypeError, "a list offers neither"),
        (Tensor(GRID, ROCM), None, ValueError, "type 10"),
        (Tensor(GRID, CUDA), None, ValueError, "on a card, and the device is emulated"),
        (Tensor(GRID.T, CUDA), None, ValueError, "not contiguous"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unfit_data_is_refused_both_ways(held, data, offset, error, text):
    task, buffer = held
    with pytest.raises(error, match=text):
        task.copy_in(buffer, data, offset_bytes=offset)
    with pytest.raises(error, match=text):
        task.copy_out(data, buffer, offset_bytes=offset)
    assert not buffer.numpy().any()


@pytest.mark.parametrize(
    "data",
    [bytes(48), read_only(GRID), pytest.param(Tensor(read_only(GRID)), marks=has_versions)],
    ids=lambda data: type(data).__name__,
)
def test_nothing_is_copied_into_read_only_data(held, data):
    task, buffer = held
    with pytest.raises(ValueError, match="read-only"):
        task.copy_out(data, buffer)


def test_swapped_arguments_and_another_tasks_buffer_are_refused(domain):
    with Task("first", period="1h") as task:
        buffer = task.buffer(48)
    with Task(period="1h") as task:
        with pytest.raises(ValueError, match="another task, first"):
            task.copy_in(buffer, GRID)
        with pytest.raises(TypeError, match=r"copy_in\(buffer, data\)"):
            task.copy_in(GRID, buffer)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [(0, "B"), ((2, -1), "B"), (2**62, "f4"), (1.5, "B"), ("1MiB", "B"), (1, "O")],
)
def test_a_bad_shape_or_type_is_refused(domain, shape, dtype):
    with Task(period="1h") as task, pytest.raises((TypeError, ValueError), match=r"shape|plain"):
        task.buffer(shape, dtype)


def test_a_buffer_is_exported_in_place(held):
    task, buffer = held
    shared = np.from_dlpack(buffer)
    task.copy_in(buffer, GRID)
    assert np.array_equal(shared, GRID)
    assert described(buffer) == (buffer.address, (CPU, 0), (3, 4))
    assert not hasattr(buffer, "__cuda_array_interface__")
    assert np.asarray(buffer, "f8").tolist() == GRID.tolist()
    with pytest.raises(BufferError):
        buffer.__dlpack__(dl_device=(CUDA, 0))


def test_arrays_outlive_their_task_and_the_last_frees_its_memory(make_domain):
    with make_domain() as domain, Task(period="1h") as task:
        buffer, pinned = task.buffer(3, "i4"), task.pinned((2, 3), "i4")
        buffer.numpy()[:] = pinned[:] = 7
        exported, row = np.from_dlpack(buffer), pinned[1]
    file = Path(f"/dev/shm/rtgpu.{domain.info.name}")  # the task's memory keeps it
    del pinned
    gc.collect()
    assert exported.tolist() == row.tolist() == [7, 7, 7]
    del row
    assert file.exists()
    del exported
    assert not file.exists()


def test_state_follows_the_task_from_gpu_to_gpu(make_domain):
    @contextlib.contextmanager
    def occupied(gpu):
        def hold():
            with Task(period="1h", gpu=gpu) as other:
                other.wait()
                with other.token():
                    meeting.wait()
                    meeting.wait()

        meeting, thread = threading.Barrier(2), threading.Thread(target=hold)
        thread.start()
        meeting.wait()
        try:
            yield
        finally:
            meeting.wait()
            thread.join()

    flags = rtgpu.DomainFlags
    make_domain(
        cards=2,
        tokens_per_gpu=1,
        flags=flags.FREE_RUNNING | flags.NO_CPU_PRIORITIES | flags.NO_AFFINITY,
    )
    with Task(period="1us") as task:
        state, scratch = task.buffer(1, state=True), task.buffer(1)
        with pytest.raises(ValueError, match="several GPUs"):
            state.numpy()
        for job in task.jobs(3):
            with occupied(1 - job.number % 2), task.token():
                state.numpy()[0] += 1
                scratch.numpy()[0] += 1
        assert [buffer.on(0).numpy()[0] for buffer in (state, scratch)] == [3, 2]
