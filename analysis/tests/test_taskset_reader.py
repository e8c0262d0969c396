# SPDX-License-Identifier: MIT
import codecs
import contextlib
import re
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import (
    Arbitration,
    JobCost,
    Task,
    keys,
    parse_taskset,
    read_taskset,
)

ROOT = Path(__file__).parents[2]
SET = """\
[gpusync]
chunk = "1MiB"

[[task]]
name = "café"
period = "50ms"
kernels = ["200µs"]

[[task]]
name = "map.v2"
count = 2
period = "0.2s"
"""
ONE = '[[task]]\nname = "a"\nperiod = "1s"\n'
BATCH = '[[task]]\nname = "a"\nbest_effort = true\n'


def refusal(text, *overrides):
    with pytest.raises(InputError) as raised:
        parse_taskset(text, overrides, name="set.toml")
    return str(raised.value)


def test_a_small_file_gets_the_documented_defaults():
    taskset = parse_taskset(SET)
    assert taskset.tasks[0] == Task(
        name="café",
        period_ns=50 * 10**6,
        deadline_ns=50 * 10**6,
        cost=JobCost(kernels_ns=(200_000,)),
    )
    assert [task.name for task in taskset.tasks[1:]] == ["map.v2-0", "map.v2-1"]
    assert (taskset.platform.cpus, taskset.platform.gpus) == (None, 1)
    assert (taskset.gpusync.chunk_bytes, taskset.gpusync.engine_depth) == (2**20, 1)
    assert taskset.costs.copy_bandwidth_bytes_per_s == 10**10


@pytest.mark.parametrize(
    "data",
    [
        SET.encode("utf-8-sig"),
        SET.encode("utf-16"),
        SET.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + SET.encode("utf-16-be"),
        SET.encode("utf-32"),
        SET.encode("cp1252"),
        SET.replace("\n", "\r\n").encode(),
        SET.replace("\n", "\r").encode(),
        SET.replace('"50ms"', "'0,05 S'").replace('["200µs"]', '"200 us"').encode(),
    ],
    ids=range(9),
)
def test_a_file_as_people_save_it_gives_the_clean_files_set(tmp_path, data):
    (tmp_path / "set.toml").write_bytes(data)
    assert read_taskset(tmp_path / "set.toml") == parse_taskset(SET)


def test_a_choice_may_be_in_any_letter_case():
    taskset = parse_taskset('[gpusync]\narbitration = "Tokens_Only"\nchunk = "OFF"\n' + ONE)
    assert taskset.gpusync.arbitration is Arbitration.TOKENS_ONLY
    assert taskset.gpusync.chunk_bytes == "off"


def test_a_number_may_be_in_quotes():
    tasks = parse_taskset(ONE + 'count = "2"\nvariation = "0,25"').tasks
    assert [task.cost.variation for task in tasks] == [0.25, 0.25]


@pytest.mark.parametrize(
    ("text", "thousandths"), [("1.1", 1100), ('" 1.1"', 1100), ('"1,25"', 1250), ("1.0001", 1001)]
)
def test_a_slowdown_is_exact_and_never_rounded_down(text, thousandths):
    assert parse_taskset(f"costs.copy_slowdown = {text}\n{ONE}").costs.copy_slowdown == Fraction(
        thousandths, 1000
    )


def test_the_baselines_have_no_fast_modes_so_one_setting_compares_them():
    modes = ["gpusync.pipeline=true", "gpusync.overtake=true"]
    assert parse_taskset(ONE, modes).gpusync.modes == ("pipeline", "overtake")
    assert parse_taskset(ONE, [*modes, "gpusync.arbitration=driver"]).gpusync.modes == ()


def test_a_command_without_cost_keys_has_an_unknown_cost_and_not_zero():
    assert parse_taskset(ONE + 'command = ["x"]').tasks[0].cost is None
    assert parse_taskset(ONE + 'command = ["x"]\ncpu = 0').tasks[0].cost == JobCost()


def test_paths_start_at_the_files_folder(tmp_path):
    path = tmp_path / "set.toml"
    path.write_text(ONE + 'command = ["./app", "in/x", 5]\ncwd = "data"\n')
    task = read_taskset(path).tasks[0]
    assert (task.command, task.cwd) == ((str(tmp_path / "app"), "in/x", "5"), tmp_path / "data")
    task = read_taskset(path, ["task.a.cwd=", "task.a.command=[app]"]).tasks[0]
    assert (task.command, task.cwd) == (("app",), tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SET + 'peroid = "1s"', r":13: task 'map.v2': unknown key 'peroid'; did you mean 'period'"),
        (SET.replace('"0.2s"', "200"), r':12: task \'map.v2\', period: 200 has no unit.*"200ms"'),
        (SET.replace('"0.2s"', "200ms"), r':12: .* not valid TOML .* write period = "200ms"'),
        (SET.replace('"0.2s"', "\u201c1s\u201d"), ":12: .*straight quotes"),
        (SET.replace('"1MiB"', "0"), ':2: gpusync.chunk: .*more than zero; or write "off"'),
        (SET + 'chunk = "off"', r":13: .*belongs under \[gpusync\]"),
        (SET + "count = 3", ":13: .*only once"),
        ("[platfrom]\n" + ONE, ":1: .*did you mean 'platform'"),
        ("format = 2\nnew = 1\n" + ONE, ":1: format 2 .*update"),
        ('[task]\nname = "a"', ":1: .*double brackets"),
        ("platform = 3\n" + ONE, ":1: .*one table"),
        ("", ": there is no task"),
        (ONE + ONE, ":5: .*also a name of the task at set.toml:1"),
        (ONE + "count = 2\n" + ONE.replace('"a"', '"a-1"'), ":6: .*'a-1' is also"),
        (ONE + '[[task]]\nperiod = "1s"', ":4: task 2, name: missing"),
        ('[[task]]\nname = "a"', ":1: task 'a', period: missing"),
        (ONE.replace('"a"', '"a\\u001b[2J"'), ":2: .*control character"),
        (ONE.replace('"a"', f'"{"a" * 126}"') + "count = 2", ":2: .*too long"),
        (ONE.replace("1s", "0s"), ":3: .*more than zero"),
        (ONE + 'cpu = "-1ms"', ":4: .*negative"),
        (ONE + 'kernels = ["1ms", 2]', ":4: .*no unit"),
        (ONE + "kernels = [" + '"1ms",' * 4097 + "]", ":4: .*4096 kernels"),
        (ONE + "count = 0", ":4: .*from 1 to 1024"),
        (ONE + "count = true", ":4: .*whole number"),
        (ONE + "count = 1024\n" + ONE.replace('"a"', '"b"'), ":5: .*limit is 1024 tasks"),
        (ONE * 1025, ": the limit is 1024 tasks"),
        (ONE + "variation = nan", ":4: .*from 0 to 1"),
        (ONE + 'jitter = "1ms"', ':4: .*release = "sporadic"'),
        (ONE + 'on_late = "skp"', ":4: .*did you mean 'skip'"),
        (ONE + "nice = 3", ":4: .*best-effort tasks only"),
        (BATCH + 'period = "1s"', ":4: .*remove period"),
        (ONE + 'on_overrun = "report"', ":4: .*add budget"),
        (ONE + 'command = "ls -l"', ":4: .*no shell"),
        (ONE + 'command = ["a\\u0000"]', ":4: .*NUL"),
        (ONE + "shim = true", ":4: .*add a command"),
        (ONE + '[task.env]\nLGPU_TASK = "b"', ":4: .*sets LGPU_TASK itself"),
        (ONE + "gpu = 1", ":4: .*no GPU 1"),
        (ONE + "cluster = 1", ":4: .*no cluster 1"),
        ("[platform]\ncpus = 257\n" + ONE, ":2: .*from 1 to 256"),
        ("[platform]\ncpus = [1, 1]\n" + ONE, ":2: .*twice"),
        ("[platform]\ncpus = 4\ncluster_size = 3\n" + ONE, ":3: .*does not divide"),
        ("[platform]\ngpus = 9\npartitions = 8\n" + ONE, ":3: .*limit is 64"),
        ("[platform]\ndistances = [[0, 1], [1, 0]]\n" + ONE, ":2: .*each of the 1 GPUs"),
        ("[platform]\ngpus = 2\ndistances = [[0, 1], [1]]\n" + ONE, ":3: .*square"),
        ("[gpusync]\nlookahead = true\n" + ONE, ":2: .*needs pipeline = true"),
        ("[gpusync]\nengine_depth = 2\npipeline = true\n" + ONE, ":3: .*remove one of the two"),
        ("[gpusync]\novertake = true\nengine_depth = 3\n" + ONE, ":2: .*remove one of the two"),
        ("[costs]\ncopy_slowdown = 0.2\n" + ONE, ":2: .*write 1.2 for 20% slower"),
        ("[costs]\nkernel_slowdown = nan\n" + ONE, ":2: .*from 1 to 1000"),
        (ONE + "env = " + "[" * 10_000, ": .*deeply nested"),
        (ONE + "a." * 100_000 + "a = 1", ": .*deeply nested"),
        (ONE + "count = " + "9" * 5000, ": .*too long"),
        (ONE + "count = 0x" + "f" * 5000, ":4: .*whole number"),
    ],
    ids=lambda value: value[-28:],
)
def test_a_refusal_names_the_place_and_the_cure(text, message):
    assert re.match("set.toml" + message, refusal(text))


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_taskset(tmp_path / "set.toml")
    (tmp_path / "set.toml").write_text(ONE + "#" * 2**22)
    with pytest.raises(InputError, match="4 MiB"):
        read_taskset(tmp_path / "set.toml")


def test_overrides_reach_tables_tasks_and_single_copies():
    taskset = parse_taskset(
        SET,
        [
            "gpusync.chunk=4MB",
            "gpusync.chunk=off",
            "gpusync.affinity=false",
            "platform.cpus=[3, 1]",
            "task.map.v2-2.period=1s",
            "task.map.v2.count=3",
            "task.map.v2.period=10 ms",
            "task.café.kernels=[1ms,2ms]",
        ],
    )
    assert (taskset.gpusync.chunk_bytes, taskset.gpusync.affinity) == ("off", False)
    assert taskset.platform.cpus == (3, 1)
    assert taskset.tasks[0].cost.kernels_ns == (10**6, 2 * 10**6)
    assert [task.deadline_ns for task in taskset.tasks[1:]] == [10**7, 10**7, 10**9]


def test_an_empty_override_restores_the_default():
    assert parse_taskset(SET, ["gpusync.chunk="]).gpusync.chunk_bytes == 2 * 2**20


@pytest.mark.parametrize(
    ("override", "cure"),
    [
        ("gpusync.chunk", "TABLE.KEY=VALUE"),
        ("chunk=off", "write gpusync.chunk="),
        ("gpusnc.chunk=off", "did you mean 'gpusync'"),
        ("gpusync.chnk=off", "did you mean 'chunk'"),
        ("gpusync.chunk=4", "no unit"),
        ("task.period=1s", "task.NAME.period"),
        ("task.cafe.period=1s", "did you mean 'café'"),
        ("task.map.v2-0.count=2", "this is a copy"),
    ],
)
def test_a_bad_override_is_blamed_and_not_the_file(override, cure):
    message = refusal(SET, override)
    assert f"--set {override!r}" in message
    assert cure in message


ANY_VALUE = st.sampled_from(
    [
        *("0", "1", "-1", "3", "1.5", "inf", "true", "1979-05-27", '""', '"1ms"', '"2MB"', '"off"'),
        *("[]", "[[]]", "[[0]]", '["a"]', "[1, 2]", "[{}]", "{}", "{ a = 1 }", "{ a = {} }"),
    ]
)
ANY_KEY = st.sampled_from([(table, key) for table, known in keys.TABLES.items() for key in known])


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.lists(st.tuples(ANY_KEY, ANY_VALUE), max_size=3))
def test_any_value_under_any_key_gives_a_set_or_an_input_error(changes):
    overrides = [f"{t.replace('task', 'task.a')}.{key}={value}" for (t, key), value in changes]
    with contextlib.suppress(InputError):
        assert parse_taskset(ONE, overrides).tasks


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.integers(0, len(SET)), st.integers(0, 9), st.text(max_size=4))
def test_any_damage_to_a_file_gives_a_set_or_an_input_error(start, length, inserted):
    with contextlib.suppress(InputError):
        assert parse_taskset(SET[:start] + inserted + SET[start + length :]).tasks


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs/task-sets.md").read_text()
    rows = "".join(line.split("|")[1] for line in manual.splitlines() if line.startswith("|"))
    assert [k for known in keys.TABLES.values() for k in known if f"`{k}`" not in rows] == []
