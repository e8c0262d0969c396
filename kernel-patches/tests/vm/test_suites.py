# SPDX-License-Identifier: GPL-2.0-only
"""The test programs that judge for themselves."""

import pytest

GPUSYNC = "kernel-patches/tests/gpusync/run.sh"


@pytest.mark.in_turns
@pytest.mark.parametrize("half", [0, 1])
def test_the_library_on_the_litmus_backend(vm, half):
    vm.run(f"GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX={half} {GPUSYNC} library")


@pytest.mark.in_turns
def test_the_command_on_the_litmus_backend(vm):
    vm.run(f"{GPUSYNC} command")


@pytest.mark.in_turns
def test_graphs_the_shim_python_and_the_controller_on_the_litmus_backend(vm):
    vm.run(f"{GPUSYNC} layers")


@pytest.mark.parametrize("suite", ["abi-tests", f"{GPUSYNC} calls"], ids=["abi", "gpusync"])
def test_order(vm, suite):
    vm.run(suite)


@pytest.mark.parametrize("suite", ["abi-tests", GPUSYNC], ids=["abi", "gpusync"])
def test_times(vm, suite):
    vm.run(f"{suite} --timed", timed=True)


def test_random_calls_under_load_cause_no_warning_hang_or_leak(vm):
    vm.run("fuzz 30", under_load=True)
