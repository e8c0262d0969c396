# SPDX-License-Identifier: MIT
"""Real PyTorch and CuPy on a card. One program checks all, as importing them takes seconds."""

import importlib.util

import pytest

from rtgpu import Device

PROGRAM = """
import cupy, numpy, pytest, torch, rtgpu

COUNT, SLEEP_CYCLES = 1 << 20, 20_000_000
ramp = torch.arange(COUNT, dtype=torch.float32)

with rtgpu.Task(period="1h", gpu=0) as task:
    buffer, result = task.buffer(COUNT, "float32"), task.pinned(COUNT, "float32")
    views = torch.from_dlpack(buffer), torch.as_tensor(buffer, device="cuda")
    assert [(view.is_cuda, view.data_ptr()) for view in views] == [(True, buffer.address)] * 2
    arrays = cupy.from_dlpack(buffer), cupy.asarray(buffer)
    assert [array.data.ptr for array in arrays] == [buffer.address] * 2

    task.wait()
    with task.token():
        for source in (ramp, ramp.pin_memory(), ramp.cuda(), cupy.asarray(ramp.numpy())):
            task.copy_in(buffer, numpy.zeros(COUNT, "float32"))
            task.copy_in(buffer, source)
            task.copy_out(result, buffer)
            assert numpy.array_equal(result, ramp.numpy()), type(source)
        for target in (torch.zeros(COUNT), torch.zeros(COUNT).cuda(), cupy.zeros(COUNT, "f4")):
            task.copy_out(target, buffer)
            assert float(target[-1]) == COUNT - 1, type(target)

        # A copy waits for the kernels that make its data, on whichever stream is current.
        late = torch.zeros(COUNT, device="cuda")
        for value, stream in enumerate((torch.cuda.default_stream(), torch.cuda.Stream()), 1):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(SLEEP_CYCLES)
                late.fill_(value)
                task.copy_in(buffer, late)
            task.copy_out(result, buffer)
            assert (result == value).all()

        # The block ends only when the work on the lent stream has.
        with task.engine() as launch, launch.torch():
            assert torch.cuda.current_stream().cuda_stream == launch.stream
            torch.cuda._sleep(SLEEP_CYCLES)
            views[0].fill_(7)
        task.copy_out(result, buffer)
        assert (result == 7).all()
        with task.engine() as launch, launch.cupy():
            assert cupy.cuda.get_current_stream().ptr == launch.stream
            arrays[0].fill(8)

        with pytest.raises(ValueError, match="not contiguous"):
            task.copy_in(buffer, late.reshape(2, -1).T)
        with pytest.raises(TypeError, match="bfloat16"):
            task.copy_in(buffer, late.bfloat16())

own = torch.cuda.Stream()
with rtgpu.Task(period="1h", gpu=0) as task:
    task.use_stream(own)
    task.wait()
    with task.token():
        assert task.execute(lambda launch: launch.stream) == own.cuda_stream

print(float(views[0][-1]))  # of a task that has closed
"""


@pytest.mark.gpu
@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "cupy"))), reason="needs PyTorch and CuPy"
)
def test_python_shares_data_and_streams_with_pytorch_and_cupy(card, make_domain, python):
    make_domain(device=Device.CUDA)
    assert python(PROGRAM, CUDA_MODULE_LOADING="LAZY", PYTHONWARNINGS="ignore") == "8.0\n"
