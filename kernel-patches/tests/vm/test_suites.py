# SPDX-License-Identifier: GPL-2.0-only
"""The test programs that judge for themselves."""

import pytest


@pytest.mark.parametrize("suite", ["abi-tests", "kernel-patches/tests/gpusync/run.sh"])
@pytest.mark.parametrize("timed", [False, True], ids=["order", "times"])
def test_suite(vm, suite, timed):
    vm.run(f"{suite} --timed" if timed else suite, timed=timed)


def test_random_calls_under_load_cause_no_warning_hang_or_leak(vm):
    vm.run("fuzz 30", under_load=True)
