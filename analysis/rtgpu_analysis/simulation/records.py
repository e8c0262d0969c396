# SPDX-License-Identifier: MIT
"""A resolved task set as the records that open a trace. They are the simulator's input too."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

import rtgpu
from rtgpu_analysis.simulation.platform import ACROSS_HUBS, topology_of
from rtgpu_analysis.taskset import Arbitration, Platform, TaskSet
from rtgpu_analysis.taskset.graph import channels_of, gpu_of
from rtgpu_analysis.taskset.model import DEFAULT_SPIN_NS
from rtgpu_analysis.trace import layout
from rtgpu_analysis.trace.layout import Kind
from rtgpu_analysis.trace.model import NONE, Records

_SIMULATED = 3  # LGPU_TRACE_SIMULATED


def _domain(taskset: TaskSet) -> Records:
    platform, gpusync, costs = taskset.platform, taskset.gpusync, taskset.costs
    cpus = platform.cpus if isinstance(platform.cpus, tuple) else range(platform.cpus or 0)
    # The driver's load balancer is the core with a token for every task, and no heuristics.
    is_driver = gpusync.arbitration is Arbitration.DRIVER
    is_unlimited = is_driver or gpusync.tokens_per_gpu == "unlimited"
    flags = [mode.upper() for mode in gpusync.modes if mode != "lookahead"]
    if is_driver or not gpusync.affinity:
        flags.append("NO_AFFINITY")
    fields = {
        "backend": _SIMULATED,
        "device": _SIMULATED,
        "cpu_priorities_enforced": True,
        "max_tasks": len(taskset.tasks),
        "cpu_count": len(cpus),
        "clusters": topology_of(platform).clusters,
        "gpus": platform.gpus,
        "partitions": platform.partitions,
        "copy_engines": platform.copy_engines,
        "arbitration": rtgpu.Arbitration[gpusync.arbitration.name],
        "tokens_per_gpu": len(taskset.tasks) if is_unlimited else gpusync.tokens_per_gpu,
        "engine_order": rtgpu.EngineOrder[gpusync.engine_order.name],
        "engine_depth": gpusync.engine_depth,
        "migration": rtgpu.Migration[gpusync.migration.name],
        "two_locks": rtgpu.TwoLocks[gpusync.two_locks.name],
        "flags": sum(rtgpu.DomainFlags[name] for name in flags),
        "chunk_bytes": layout.CHUNK_OFF if gpusync.chunk_bytes == "off" else gpusync.chunk_bytes,
        "spin_ns": 0 if gpusync.spin_ns == "off" else gpusync.spin_ns or DEFAULT_SPIN_NS,
        "copy_bytes_per_s": costs.copy_bandwidth_bytes_per_s,
        "copy_setup_ns": costs.copy_setup_ns,
        "launch_ns": costs.launch_ns,
        "name": b"simulation",
        "hardware": b"simulated",
    }
    record = np.zeros(1, layout.DOMAIN)
    for name, value in fields.items():
        record[name] = value
    record["cpus"][0, : len(cpus)] = cpus
    return record


def _gpus(platform: Platform) -> Records:
    partitions, copy_engines = platform.partitions, platform.copy_engines or 0
    records = np.zeros(platform.gpus, layout.GPU)
    records["cluster"] = topology_of(platform).gpu_clusters
    records["numa_node"] = -1
    for gpu, distances in enumerate(platform.distances or ((0,),)):
        record = records[gpu]
        card, partition = record["card"], record["partition"] = divmod(gpu, partitions)
        # A card's engines are numbered: its partitions', then inbound, then outbound.
        first = card * (partitions + copy_engines)
        inbound = first + partitions
        record["engines"] = first + partition, inbound, inbound + copy_engines - 1
        record["distances"][: len(distances)] = distances
        record["peers"] = sum(
            1 << source
            for source in range(platform.gpus)
            if source // partitions == card or distances[source] < ACROSS_HUBS
        )
    return records


def _tasks(taskset: TaskSet) -> Records:
    rows = [
        (
            index,
            task.cluster,
            NONE if task.gpu is None else task.gpu,
            rtgpu.Release.BEST_EFFORT if task.best_effort else rtgpu.Release[task.release.name],
            rtgpu.OnLate[task.on_late.name],
            task.period_ns or 0,
            task.deadline_ns or 0,
            task.phase_ns,
            task.jitter_ns,
            task.name.encode(),
        )
        for index, task in enumerate(taskset.tasks)
    ]
    return np.array(rows, layout.TASK)


def _outlines(taskset: TaskSet) -> Iterator[tuple[Kind, Records]]:
    for graph in taskset.graphs:
        places, channels = taskset.ptasks_of(graph), channels_of(graph)
        counts = (places[0], len(places), len(channels), 0)
        head = (*counts, graph.period_ns, graph.deadline_ns, graph.name.encode())
        ptasks = [(gpu_of(graph, each) is not None, 0, each.name.encode()) for each in graph.ptasks]
        yield Kind.GRAPH, np.array([head], layout.GRAPH)
        yield Kind.PTASKS, np.array(ptasks, layout.PTASK)
        yield Kind.CHANNELS, np.array(channels, layout.CHANNEL)


@dataclass(frozen=True)
class Setup:
    domain: Records
    gpus: Records
    tasks: Records
    outlines: tuple[tuple[Kind, Records], ...]  # the graphs' blocks

    @classmethod
    def of(cls, taskset: TaskSet) -> Self:
        return cls(
            _domain(taskset), _gpus(taskset.platform), _tasks(taskset), tuple(_outlines(taskset))
        )
