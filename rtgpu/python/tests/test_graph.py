# SPDX-License-Identifier: MIT
"""PTask graphs, on the emulated device."""

import errno
import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from rtgpu import LibraryError, WaitTimeoutError, ptask
from rtgpu.ptask import Count, Graph, InOut, Input, Meta, Output, Size, Sticky

from .producer import CUDA, Tensor

FOUR = ptask.array(4, "int32")
SOME = ptask.stream(4, "int32")
NUMBERS = np.arange(4, dtype="int32")


@pytest.fixture
def graph(domain):
    with Graph("test") as graph:
        yield graph


def double(source, to):
    to[:] = source * 2


def relay(graph, function=double, *, on_gpu=False, to=FOUR, **options):
    ports = {"from": Input(FOUR), "to": Output(to)}
    if on_gpu:
        node = graph.gpu_task("relay", ports, emulated=function)
    else:
        node = graph.cpu_task("relay", ports, function)
    ends = graph.input(node["from"]), graph.output(node["to"], **options)
    graph.run()
    return ends


@pytest.mark.parametrize("options", [{}, {"period": "1ms"}, {"policy": ptask.Policy.FIFO}], ids=str)
def test_a_kernel_and_a_cpu_ptask_get_the_kernels_arguments(domain, options):
    def scale(source, by, to, count):
        assert (source.shape, source.flags.writeable, count) == ((2, 3, 2), False, 6)
        to[:] = source.sum(axis=2) * by

    def keep(source, limit, kept):
        large = source[source > limit]
        kept[: len(large)] = large
        return len(large)

    grid, pairs = ptask.array((2, 3), "int32"), ptask.array((2, 3), ("int16", 2))
    with Graph("chain", **options) as graph:
        ports = {"from": Input(pairs), "by": np.int32(10), "to": Output(grid), "n": Count("to")}
        first = graph.gpu_task("scale", ports, emulated=scale)
        limit = Sticky(ptask.array((), "int32"), by_value=True)
        ports = {"from": Input(grid), "limit": limit, "kept": Output(ptask.stream(6, "int32"))}
        second = graph.cpu_task("keep", ports, keep)
        graph.connect(first["to"], second["from"])
        source, limits = graph.input(first["from"]), graph.input(second["limit"])
        sink = graph.output(second["kept"])
        first.set_geometry(1, (3, 2))
        graph.run()
        first.set_priority(8)
        assert first.state is ptask.State.WAITING
        limits.push(np.int32(100))
        source.push(np.arange(12, dtype="int16"))
        source.push(Tensor(np.zeros(24, "int16")[::2]))
        source.close()
        assert [block.tolist() for block in sink] == [[130, 170, 210], []]
        with pytest.raises(EOFError):
            sink.pull()
        assert "p0 -> p1" in graph.dot()


@pytest.mark.parametrize("on_gpu", [False, True])
def test_records_sizes_and_changes_in_place(graph, on_gpu):
    def shout(text, where, lengths, filled):
        text[:] -= 32
        lengths[:], filled[:] = where[:, 1], 7

    ports = {
        "text": Input(ptask.records(16)),
        "where": Meta("text", 4),
        "size": Size(),
        "loud": InOut("text"),
        "lengths": Output(SOME, sized_by="where"),
        "filled": Output(SOME, sized_by="size"),
    }
    node = (
        graph.gpu_task("s", ports, emulated=shout) if on_gpu else graph.cpu_task("s", ports, shout)
    )
    inputs = [graph.input(node[name]) for name in ("text", "where", "size")]
    outputs = [graph.output(node[name]) for name in ("loud", "lengths", "filled")]
    graph.run()
    data = b"abcde", np.array([[0, 2], [2, 3]], "uint32"), np.uint64(3)
    for channel, block in zip(inputs, data, strict=True):
        channel.push(block)
    assert [channel.pull().tolist() for channel in outputs] == [[*b"ABCDE"], [2, 3], [7, 7, 7]]


@pytest.mark.parametrize("on_gpu", [False, True])
def test_an_exception_is_the_cause_of_the_pull_after_the_last_good_datablock(graph, on_gpu):
    def invert(source, to):
        to[:] = 12 // int(source[0])

    source, sink = relay(graph, invert, on_gpu=on_gpu)
    source.push(NUMBERS + 3)
    source.push(NUMBERS)
    assert sink.pull().tolist() == [4] * 4
    with pytest.raises(LibraryError, match=r"relay of graph test .* raised ZeroDivision") as raised:
        sink.pull()
    graph.close()
    cause = raised.value.__cause__
    assert (raised.value.code, type(cause)) == (errno.EIO, ZeroDivisionError)
    assert cause.__traceback__.tb_next.tb_frame.f_locals["source"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("function", "to", "text"),
    [
        (lambda source, to: source * 2, FOUR, "write into the outputs"),
        (lambda source, to: 5, SOME, "room for 4 elements"),
        (lambda source, to: {"from": 1}, SOME, "returned a dict"),
        (lambda source, to: source.fill(0), FOUR, "read-only"),
        (lambda source: None, FOUR, "positional argument"),
    ],
)
def test_a_function_that_breaks_the_rules_fails_its_ptask(graph, function, to, text):
    source, sink = relay(graph, function, to=to)
    source.push(NUMBERS)
    with pytest.raises(LibraryError, match=text):
        sink.pull()


def test_a_kept_view_keeps_the_pools_and_no_longer(make_domain):
    seen = []
    with make_domain() as domain, Graph() as graph:
        source, sink = relay(graph, lambda source, to: seen.append(source), on_gpu=True)
        source.push(NUMBERS)
        sink.pull()
    file = Path(f"/dev/shm/rtgpu.{domain.info.name}")  # the graph's runtime keeps it
    gc.collect()
    assert (seen[0].tolist(), file.exists()) == ([0, 1, 2, 3], True)
    seen.clear()
    assert not file.exists()


def test_blocks_pass_between_graphs_and_outlive_them(graph):
    source, sink = relay(graph, on_gpu=True, in_place=True)
    with Graph("second") as second:
        onward, last = relay(second, on_gpu=True)
        for _ in range(20):  # more than any pool has
            with source.allocate("60s") as block:
                block.write()[:] = NUMBERS
                source.push(block)
            onward.push(sink.pull_block("60s"))
            result = last.pull_block("60s").read()
    assert (result.tolist(), result.flags.writeable) == ([0, 4, 8, 12], False)
    with pytest.raises(ValueError, match="released"):
        block.read()


def test_a_wait_runs_out_and_unfit_data_is_refused(graph):
    source, sink = relay(graph)
    for timeout in ("0ms", "120ms"):
        with pytest.raises(WaitTimeoutError, match="timed out") as raised:
            sink.pull(timeout)
    assert isinstance(raised.value, TimeoutError)
    for data, error, text in [
        (NUMBERS[:3], LibraryError, "not 12 bytes"),
        (NUMBERS.astype("float32"), TypeError, "holds int32"),
        (Tensor(NUMBERS, CUDA), ValueError, "host data"),
    ]:
        with pytest.raises(error, match=text):
            source.push(data)
    with pytest.raises(TypeError, match="unit"):
        sink.pull(5)
    source.push(NUMBERS)
    assert sink.pull().tolist() == [0, 2, 4, 6]


def test_a_refused_step_of_building_leaves_the_graph_usable(graph):
    floats = graph.cpu_task("floats", {"in": Input(ptask.array(4, "float32"))}, print)
    ints = graph.cpu_task("ints", {"in": Input(FOUR), "out": Output(FOUR)}, double)
    with Graph() as other:
        foreign = other.cpu_task("foreign", {"in": Input(FOUR)}, print)["in"]
    for step, error, text in [
        (lambda: graph.cpu_task("a", {"by": 2.0}, print), TypeError, r"numpy\.float32"),
        (lambda: graph.cpu_task("a", {"in": Input(4)}, print), TypeError, "with a template"),
        (lambda: graph.cpu_task("a", {"n": Count("x")}, print), ValueError, "no earlier port"),
        (lambda: graph.cpu_task("ints", {}, print), LibraryError, "two ptasks"),
        (lambda: graph.cpu_task("a", {}, 5), TypeError, "no function"),
        (lambda: graph.gpu_task("a", {}, source="..."), ValueError, "needs emulated="),
        (lambda: graph.connect(ints["out"], floats["in"]), TypeError, "gives int32"),
        (lambda: graph.connect(ints["out"], foreign), ValueError, "not of this one"),
        (lambda: graph.input(ints), TypeError, "no port"),
        (lambda: graph.input(ints["in"], capacity=0), ValueError, "1 or more"),
        (lambda: ints["missing"], KeyError, "in, out"),
        (lambda: ptask.array((1, 2, 3, 4), "f4"), ValueError, "three dimensions"),
        (graph.run, LibraryError, "floats.in"),
    ]:
        with pytest.raises(error, match=text):
            step()
    graph.input(floats["in"])
    source, sink = graph.input(ints["in"]), graph.output(ints["out"])
    graph.run()
    source.push(NUMBERS)
    assert sink.pull().tolist() == [0, 2, 4, 6]


def test_closing_wakes_other_threads_and_ends_all_handles(graph):
    source, sink = relay(graph)
    with ThreadPoolExecutor(2) as pool:
        pulls = [pool.submit(sink.pull) for _ in range(2)]
        threading.Event().wait(0.02)
        graph.close()
        for pull in pulls:
            with pytest.raises((LibraryError, ValueError), match=r"terminated|closed"):
                pull.result()
    for call in (sink.pull, source.allocate, graph.run, graph.dot):
        with pytest.raises(ValueError, match="graph test is closed"):
            call()


def test_another_process_feeds_and_drains_named_channels(graph, python):
    node = graph.gpu_task("double", {"from": Input(FOUR), "to": Output(FOUR)}, emulated=double)
    graph.input(node["from"], name="in")
    sink = graph.output(node["to"], name="out")
    graph.run()
    with pytest.raises(WaitTimeoutError, match="absent"):
        ptask.open_input("absent", FOUR, timeout="1ms")
    with pytest.raises(LibraryError, match="carries"):
        ptask.open_input("in", SOME)
    output = python("""
        import numpy
        from rtgpu import ptask

        four = ptask.array(4, "int32")
        with ptask.open_output("out", four) as sink:
            with ptask.open_input("in", four, host_only=True) as source:
                source.push(numpy.arange(4, dtype="int32"))
            print([block.tolist() for block in sink])
    """)
    sink.await_end("60s")
    assert output == "[[0, 2, 4, 6]]\n"


def test_a_program_may_fork_and_exit_while_its_graph_runs(domain, python):
    output = python("""
        import os, sys, threading, warnings
        from rtgpu import ptask

        def drain():
            try:
                list(sink)
            except Exception:
                pass

        graph = ptask.Graph()
        node = graph.cpu_task("fill", {"out": ptask.Output(ptask.array(9, "i4"))}, lambda _: None)
        sink = graph.output(node["out"], held=2)
        graph.run()
        warnings.simplefilter("ignore", DeprecationWarning)
        if not os.fork():
            try:
                sink.pull()
            except ValueError as error:
                print(error)
            sys.exit()
        print(os.wait()[1])
        kept = sink.pull_block().read()
        threading.Thread(target=drain, daemon=True).start()
    """)
    assert output == "graph graph stayed with the parent of this process\n0\n"
