# SPDX-License-Identifier: MIT
"""Real programs on a real card give the same results under the shim, in company."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

import rtgpu
from rtgpu_analysis.taskset import read_taskset

pytestmark = pytest.mark.gpu

# Small whole numbers, so that each program can check its own results exactly.
PYTORCH = """
import torch
x = torch.randint(0, 4, (2048, 2048)).float()
expected = x @ x[:, :8]
on_gpu = x.cuda()
side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    assert torch.equal((on_gpu @ on_gpu[:, :8]).cpu(), expected)
with torch.cuda.graph(graph):
    product = on_gpu @ on_gpu[:, :8]
for images, in torch.utils.data.DataLoader([(x,)] * 3, batch_size=None, num_workers=1):
    on_gpu.zero_()
    on_gpu.copy_(images.pin_memory(), non_blocking=True)
    graph.replay()
    assert torch.equal(product.cpu(), expected)
on_gpu.requires_grad_().square().sum().backward()
assert torch.equal(on_gpu.grad.cpu(), 2 * x)
"""

CUPY = """
import cupy, numpy
x = numpy.arange(1 << 22, dtype=numpy.int32)
seen = []
for stream in cupy.cuda.Stream.null, cupy.cuda.Stream.ptds, cupy.cuda.Stream(non_blocking=True):
    with stream:
        y = cupy.asarray(x)
        stream.launch_host_func(seen.append, 1)
        for _ in range(100):
            y += 1
        assert (y.get() == x + 100).all()
with stream:
    stream.begin_capture()
    y += 1
    stream.end_capture().launch(stream)
    assert (y.get() == x + 101).all() and seen == [1, 1, 1]
"""

PLAIN = """
#include <vector>
__global__ void add(int *x) { x[blockIdx.x * blockDim.x + threadIdx.x]++; }
__global__ void await(volatile int *flag) { while (!*flag); }
int main() {
    const int n = 1 << 22;
    std::vector<int> host(n, 7);
    int *x, *flag;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaMalloc(&x, n * 4);
    cudaMallocHost(&flag, 4);
    cudaStreamCreate(&stream);
    cudaMemcpy(x, host.data(), n * 4, cudaMemcpyDefault);
    add<<<n / 256, 256>>>(x);
    cudaDeviceSynchronize();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    add<<<n / 256, 256, 0, stream>>>(x);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&replay, graph, 0);
    cudaGraphLaunch(replay, stream);
    cudaStreamSynchronize(stream);
    *flag = 0;
    await<<<1, 1>>>(flag);
    for (int i = 0; i < 200; i++)
        add<<<n / 256, 256>>>(x);
    *(volatile int *)flag = 1;
    cudaMemcpy(host.data(), x, n * 4, cudaMemcpyDeviceToHost);
    return cudaGetLastError() || cudaDeviceReset() || host != std::vector<int>(n, 209);
}
"""

CAMERA = """
import ctypes, torch
image = torch.ones(1024, 1024).pin_memory()
for _ in range(40):
    ctypes.CDLL(None).rtgpu_shim_next_job()
    on_gpu = image.cuda(non_blocking=True)
    assert (on_gpu @ on_gpu)[:64].cpu()[0, 0] == 1024
"""

# A real-time task that may ask at any time, so that the shim bounds and times all work.
COMPANY = """
import ctypes, sys
ctypes.CDLL(None).rtgpu_shim_next_job()
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def on_a_card(cli):
    if not rtgpu.probe_host().cards:
        pytest.skip("needs a CUDA card")
    cli.env["LGPU_DEVICE"] = "cuda"


@pytest.fixture
def counts_of(cli):
    command = ["exec", "--domain", f"exec-{cli.mark}"]
    company = cli.start(
        *command, "--period", "1s", "--", sys.executable, "-c", COMPANY, stdin=subprocess.PIPE
    )
    assert company.stdout.readline()

    def run(*program):
        cli(*command, "--report", "counts", "--", *program)
        counts = json.loads((cli.folder / "counts").read_text())
        assert counts["chunks"] > counts["copies"] > 0
        assert counts["kernels"]
        assert counts["graphs"]
        assert counts["captured"]
        assert (counts["other_context"], counts["newer"], counts["unsupported"]) == (0, 0, 0)
        return counts

    yield run
    cli.finish(company, 0)


@pytest.mark.parametrize(
    ("module", "script"), [("torch", PYTORCH), ("cupy", CUPY)], ids=["torch", "cupy"]
)
def test_a_framework_computes_the_same_under_the_shim(counts_of, module, script):
    if find_spec(module) is None:
        pytest.skip(f"needs {module}")
    counts_of(sys.executable, "-c", script)


@pytest.mark.parametrize("default_stream", ["legacy", "per-thread"])
def test_a_static_runtime_is_caught_and_a_spinning_kernel_ends(cli, counts_of, default_stream):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    (cli.folder / "plain.cu").write_text(PLAIN)
    build = ["nvcc", "-arch=native", "--default-stream", default_stream, "plain.cu", "-o", "plain"]
    subprocess.run(build, cwd=cli.folder, check=True)
    counts = counts_of("./plain")
    assert counts["kernels"] + counts["behind_wait"] >= 202
    assert counts["stalled"]


def test_a_profile_of_pytorch_has_its_copies_and_kernels(cli):
    if find_spec("torch") is None:
        pytest.skip("needs torch")
    cli("profile", "-o", "set.toml", "--duration", "60s", "--", sys.executable, "-c", CAMERA)
    [task] = read_taskset(cli.folder / "set.toml").tasks
    assert (task.cost.input_bytes, task.cost.output_bytes) == (4 << 20, 256 << 10)
    assert task.cost.kernels_ns
