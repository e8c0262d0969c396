# SPDX-License-Identifier: MIT
"""The PyTorch programs of the bench `exec`. They know nothing of rtgpu, and run as a script.

Each sets up, prints a line, and then answers each order on its input with a line of JSON.
"""

import json
import select
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

torch: Any = import_module("torch")
nn = torch.nn

_IMAGE = (3, 224, 224)
_CLASSES = 1000
_BATCH = 64


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> list[Any]:
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
    ]


class _Block(nn.Module):  # type: ignore[misc,name-defined]
    def __init__(self, inputs: int, width: int, stride: int, *, is_bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if is_bottleneck else width
        if is_bottleneck:
            layers = [*_convolution(inputs, width, 1), nn.ReLU(inplace=True)]
            layers += [*_convolution(width, width, 3, stride), nn.ReLU(inplace=True)]
            layers += _convolution(width, self.outputs, 1)
        else:
            layers = [*_convolution(inputs, width, 3, stride), nn.ReLU(inplace=True)]
            layers += _convolution(width, width, 3)
        self.body = nn.Sequential(*layers)
        self.shortcut = None
        if stride != 1 or inputs != self.outputs:
            self.shortcut = nn.Sequential(*_convolution(inputs, self.outputs, 1, stride))

    def forward(self, x: Any) -> Any:
        y = self.body(x)
        y += x if self.shortcut is None else self.shortcut(x)
        return y.relu_()


def resnet(depth: int) -> Any:
    """He et al.'s, with the stride on the 3x3 convolution, as torchvision has it."""
    layers = [*_convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for stage, blocks in enumerate({18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}[depth]):
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            layers.append(_Block(channels, 64 << stage, stride, is_bottleneck=depth == 50))
            channels = layers[-1].outputs
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, _CLASSES)]
    return nn.Sequential(*layers, *head)


def _answer(value: object) -> None:
    print(json.dumps(value), flush=True)


def _time_jobs(job: Callable[[], object], count: int, period_ns: int) -> list[int]:
    """From each job's start to its result on the host."""
    times_ns, release_ns = [], time.monotonic_ns()
    for _ in range(count):
        if (left_ns := release_ns - time.monotonic_ns()) > 0:
            time.sleep(left_ns / 1e9)
        start_ns = time.monotonic_ns()
        job()
        torch.cuda.synchronize()
        times_ns.append(time.monotonic_ns() - start_ns)
        release_ns += period_ns
    return times_ns


def infer() -> None:
    """Orders are [eager or graph, jobs, period in ns]."""
    torch.set_grad_enabled(False)
    model = resnet(18).cuda().eval()
    image, scores = torch.randn(1, *_IMAGE).pin_memory(), torch.empty(1, _CLASSES).pin_memory()
    on_gpu, graph = image.cuda(), torch.cuda.CUDAGraph()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        _time_jobs(lambda: model(on_gpu), 3, 0)
    with torch.cuda.graph(graph):
        result = model(on_gpu)

    def eager() -> None:
        on_gpu.copy_(image, non_blocking=True)
        scores.copy_(model(on_gpu), non_blocking=True)

    def replay() -> None:
        on_gpu.copy_(image, non_blocking=True)
        graph.replay()
        scores.copy_(result, non_blocking=True)

    jobs = {"eager": eager, "graph": replay}
    for job in jobs.values():
        _time_jobs(job, 20, 0)
    _answer(torch.cuda.get_device_name())
    for line in sys.stdin:
        name, count, period_ns = json.loads(line)
        _answer(_time_jobs(jobs[name], count, period_ns))


def train() -> None:
    """It trains from one order to the next, and answers with the time at which each step ended."""
    model = resnet(50).cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    images = torch.randn(_BATCH, *_IMAGE, device="cuda")
    labels = torch.randint(_CLASSES, (_BATCH,), device="cuda")

    def step() -> int:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimiser.step()
        loss.item()
        return time.monotonic_ns()

    for _ in range(5):
        step()
    _answer(torch.cuda.get_device_name())
    while sys.stdin.readline():
        _answer(step())
        ends_ns = []
        while not select.select([sys.stdin], [], [], 0)[0]:
            ends_ns.append(step())
        sys.stdin.readline()
        _answer(ends_ns)


if __name__ == "__main__":
    torch.manual_seed(0)
    {"infer": infer, "train": train}[sys.argv[1]]()
