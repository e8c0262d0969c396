# SPDX-License-Identifier: MIT
"""The cuda device, against the library's stand-in driver, whose device memory is the host's."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
DRIVER = next(ROOT.glob("build/release/liblitmus-gpu/tests/libstandin-cuda.so"), None)

PROGRAM = """
import ctypes, sys, types, numpy as np, pytest, rtgpu
from producer import CUDA, Tensor, described
from rtgpu import _data

def on_card(buffer):
    memory = (ctypes.c_char * buffer.nbytes).from_address(buffer.address)
    return np.frombuffer(memory, buffer.dtype).reshape(buffer.shape)

waits = []
_data.await_producer = lambda: waits.append(None)  # the stand-in has no default stream
flags = rtgpu.DomainFlags.FREE_RUNNING | rtgpu.DomainFlags.NO_CPU_PRIORITIES
device = rtgpu.Device.CUDA
params = rtgpu.DomainParams(name=NAME, device=device, cards=2, flags=flags, chunk_bytes=8)

with rtgpu.Domain.create(params), rtgpu.Task(period="1h", domain=NAME, gpu=1) as task:
    buffer, foreign = task.buffer((2, 3), "i4"), task.buffer((2, 3), "i4")
    pinned = task.buffer(4, scheme=rtgpu.Scheme.HPIN)
    result, tensor = task.pinned(6, "i4"), Tensor(on_card(foreign), CUDA, 1)

    assert described(buffer) == (buffer.address, (CUDA, 1), (2, 3))
    interface = buffer.__cuda_array_interface__
    assert (interface["data"], interface["shape"]) == ((buffer.address, False), (2, 3))
    assert (interface["typestr"], interface["strides"], interface["version"]) == ("<i4", None, 3)
    assert pinned.numpy().tolist() == [0] * 4
    with pytest.raises(TypeError, match="copy_out"):
        np.asarray(buffer)

    task.wait()
    with pytest.raises(rtgpu.LibraryError, match="no token"):
        task.copy_in(buffer, tensor)
    with task.token():
        tensor.array.flat = range(6)
        task.copy_in(buffer, tensor)
        task.copy_out(result, buffer)
        assert result.tolist() == [0, 1, 2, 3, 4, 5]
        assert (set(tensor.streams), len(waits)) == ({1}, 1)
        task.copy_out(Tensor(tensor.array[0], CUDA, 1), buffer, offset_bytes=12)
        task.copy_in(buffer, foreign)
        assert on_card(buffer).tolist() == [[3, 4, 5], [3, 4, 5]]
        with pytest.raises(ValueError, match="on card 0, and the token is for card 1"):
            task.copy_in(buffer, Tensor(tensor.array, CUDA, 0))
        with pytest.raises(rtgpu.LibraryError, match="overlap"):
            task.copy_in(buffer, buffer)
        with pytest.raises(rtgpu.LibraryError, match="kernel function is running"):
            task.execute(lambda _: task.close())

        cuda = types.SimpleNamespace(ExternalStream=lambda *a, **k: (a, k), stream=lambda s: s)
        sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
        with task.engine() as launch:
            stream = launch.stream
            assert stream and launch.card == 1 and launch.__cuda_stream__() == (0, stream)
            assert launch.torch() == ((stream,), {"device": 1})
        assert task.execute(lambda launch: launch.stream) == stream

    task.close()
    with rtgpu.Task(period="1h", domain=NAME, gpu=1) as task:
        task.use_stream(types.SimpleNamespace(__cuda_stream__=lambda: (0, stream)))
        task.wait()
        with task.token(), task.engine(rtgpu.Engine.COPY_IN) as launch:
            print(launch.stream == stream)
"""


@pytest.mark.skipif(not DRIVER, reason="needs the stand-in driver, which make test builds")
def test_tensors_on_a_card_are_copied_and_buffers_and_streams_handed_out(python):
    path = os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]])
    source = f"NAME = 'standin-{os.getpid()}'\n{PROGRAM}"
    assert python(source, LGPU_CUDA_DRIVER=str(DRIVER), PYTHONPATH=path) == "True\n"
