# SPDX-License-Identifier: MIT
"""An abridgement may hide a mistake, but never adds one, and names the original's lines."""

import re
import tomllib
from contextlib import suppress
from functools import partial
from random import Random
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.sweep import parse_study, reader, utilisations
from rtgpu_analysis.sweep.recipe import generate
from rtgpu_analysis.taskset import abridging, parse_taskset, source
from rtgpu_analysis.taskset.model import LARGE_FILE_CHARS, MAX_KERNELS, MAX_TASKS

SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)
PADDING = "\n#" + "-" * LARGE_FILE_CHARS
TASK = '[[task]]\nname = "a"\nperiod = "1s"\n'
GAPS = st.sampled_from(["", " ", "\n", "\n\n\t", ' # "1ms", ] {\n', "# it's\n"])
WORDS = st.sampled_from(
    [
        *('"a"', "7", "-7", "0x10", "1_000", '""', "''", '"a, b"', '"]"', "'# {'", "'\"'"),
        *(r'"\""', r'"\\"', r'"\u00e9"', '"""\n],\n"""', '""""a"""""', "'''\n'a', ''''"),
    ]
)
TIMES = st.sampled_from(['"1ms"', '"2,5 ms"', "'3us'", r'"4\u00b5s"', '"""5s"""', '"6e3ns"'])
NAMES = st.sampled_from(["V{}", "{}", '"V {}"', "'V.{}'", r'"\u0056{}"', "LGPU_{}", "kernels{}"])


def runs_of(items):
    """Long lists, with little to shrink."""
    runs = st.lists(st.tuples(items, st.sampled_from([1, 2, 30, 300])), min_size=1, max_size=4)
    return runs.map(lambda runs: [item for item, times in runs for _ in range(times)])


@st.composite
def lists_of(draw, items):
    listed = (f"{a}{item}{b}," for a, item, b in draw(runs_of(st.tuples(GAPS, items, GAPS))))
    return f"[{''.join(listed)}{draw(items | st.just(''))}]"


@st.composite
def sound_sets(draw):
    pairs = enumerate(draw(runs_of(st.tuples(NAMES, WORDS))))
    variables = [f"{name.format(number)} = {word}" for number, (name, word) in pairs]
    command = '["program", ' + draw(lists_of(WORDS))[1:]
    keys = ['name = "a"', 'period = "1s"', f"command = {command}"]
    keys.append(f"'kernels'={draw(lists_of(TIMES))}")
    env = draw(st.sampled_from(["env", '"env"', r'"\u0065nv"']))
    own = draw(st.sampled_from([[f"{env}.{each}" for each in variables], None]))
    own = own or [f"{env} = {{ {', '.join(variables)} }}"]
    place = draw(st.integers(0, len(keys)))
    joint = draw(st.sampled_from(["\n", " # [\n\n"]))
    return draw(
        st.sampled_from(
            [
                joint.join(["[[task]]", *keys[:place], *own, *keys[place:]]),
                joint.join(["[[task]]", *keys, f"[task.{env}]", *variables]),
                "task = [{ " + ", ".join([*keys[:place], *own, *keys[place:]]) + " }]",
            ]
        )
    )


def refusal(text, read=parse_taskset):
    with pytest.raises(InputError) as error:
        read(text)
    return str(error.value)


def refusal_of_the_abridgement(text):
    """Fails if the whole is parsed."""
    with mock.patch.object(source, "_tables", wraps=source._tables) as tables:
        message = refusal(text + PADDING)
    assert tables.call_count == 1
    return message


@SEEDED
@given(sound_sets())
def test_a_sound_set_is_read_the_same_when_it_is_large(text):
    assert parse_taskset(text + PADDING) == parse_taskset(text)


@SEEDED
@given(sound_sets(), st.sampled_from(["cpus = 0", "cpus = -1ms", "gpus = 1\ngpus = 2"]))
def test_a_mistake_after_the_cuts_has_its_own_line(text, mistake):
    text += f"\n[platform]\n{mistake}"
    line = re.match(r"task set:(\d+): ", refusal_of_the_abridgement(text))[1]
    assert int(line) == 1 + text.count("\n")


@pytest.mark.parametrize(
    ("key", "sound", "wrong"),
    [
        *(("kernels", '"{}ms"', each) for each in ('"0ms"', '"-1ms"', "5", "1.5", '"9e9h"')),
        ("kernels", '"{:010}s"', '"2400000000s"'),
        ("kernels", '"{:04}e1s"', '"0003e9s"'),
        *(("kernels", '"{}ms"', each) for each in ("05", '"1\x01ms"')),
        *(("kernels", '"{}ms"', each) for each in (r"'\u0000\u0009\u0000'", r"'1ms-\u0000'")),
        *(("command", '"{}"', each) for each in ("1.5", "true", r'"\u0000"', "9" * 20)),
    ],
)
def test_a_wrong_item_deep_in_a_list_is_kept(key, sound, wrong):
    items = [sound.format(number) for number in range(1, 1000)]
    text = f"{TASK}{key} = [" + ",\n".join([*items[:500], wrong, *items[500:]]) + "]"
    message = refusal_of_the_abridgement(text)
    if "not valid TOML" in message:  # the two parsers' words differ
        assert message.startswith("task set:504: ")
    else:
        assert message == refusal(text)
    assert len(abridging.abridge(text).text) < len(text) / 5


@pytest.mark.parametrize("wrong", ["LGPU_TASK = 1", '"A=B" = 1', "'' = 1", "A = 1.5"])
@pytest.mark.parametrize(("header", "prefix"), [("[task.env]\n", ""), ("", "env.")])
def test_a_wrong_variable_among_many_is_kept(header, prefix, wrong):
    lines = [f"V{number} = 1" for number in range(1000)]
    text = TASK + header + "".join(f"{prefix}{x}\n" for x in [*lines[:500], wrong, *lines[500:]])
    assert refusal_of_the_abridgement(text) == refusal(text)
    assert len(abridging.abridge(text).text) < len(text) / 5


@pytest.mark.parametrize("last_comma", ["", ","])
def test_a_job_may_have_the_most_kernels_each_of_another_form_and_no_more(last_comma):
    def text(kernels):
        times = ",".join(f'"{" " * (n % 50)}1{" " * (n // 50 % 10)}ns"' for n in range(kernels))
        return f"{TASK}kernels = [{times}{last_comma}]"

    (task,) = parse_taskset(text(MAX_KERNELS) + PADDING).tasks
    assert len(task.cost.kernels_ns) == MAX_KERNELS
    assert "may have 4096 kernels" in refusal_of_the_abridgement(text(MAX_KERNELS + 1))


@pytest.mark.parametrize("first", ['"1ms"', r'"5\u03bcs"', "'9e-9s'", '"1,5 min"', '# "a"\n"1h"'])
def test_a_list_that_overflows_in_its_sum_is_kept(first):
    text = f"{TASK}kernels = [{first}, " + '"1000000s",\n' * 2305
    assert len(parse_taskset(f"{text}]{PADDING}").tasks[0].cost.kernels_ns) == 2306
    assert len(abridging.abridge(f"{text}]").text) < 200
    assert "sum is too large" in refusal_of_the_abridgement(f'{text}"1000000s"]')


def test_lists_of_cpus_and_of_distances_stay_whole():
    rows = [[int(row != column) for column in range(64)] for row in range(64)]
    text = f"{TASK}[platform]\ncpus = {[*range(256)]}\ngpus = 64\ndistances = {rows}"
    assert tomllib.loads(abridging.abridge(text).text) == tomllib.loads(text)
    assert "has 300 CPUs" in refusal_of_the_abridgement(f"{TASK}[platform]\ncpus = {[*range(300)]}")


def test_an_argument_of_many_dots_is_no_dotted_key():
    text = TASK + "command = [" + '"a",\n' * 100 + f'"{"a.jar:" * 100}"]'
    assert parse_taskset(text + PADDING) == parse_taskset(text)


def test_a_comma_may_lead_the_next_line_of_an_inline_table():
    value = "x" * 200
    (task,) = parse_taskset(f'{TASK}env = {{ A = "{value}"\n, B = 2 }}{PADDING}').tasks
    assert task.env == (("A", value), ("B", "2"))


def test_an_axis_may_have_more_brackets_than_a_set(monkeypatch):
    monkeypatch.setattr(abridging, "_MOST_BRACKETS", 20)
    matrices = [[[0, far], [far, 0]] for far in (1, 2, 3)]
    text = f'[axis]\nkey = "platform.distances"\nvalues = {matrices}\n'
    text += "[tasks]\nutilisation = 1\n[platform]\ncpus = 2\ngpus = 2"
    assert parse_study(text + PADDING).cases == parse_study(text).cases
    assert "task set:5: there are more lists" in refusal(f"{TASK}\nx = {matrices}{PADDING}")


def test_a_study_of_too_many_tasks_is_refused_when_it_is_read():
    text = '[platform]\ncpus = 256\n[tasks]\ngenerator = "uniform-light"\n'
    assert parse_study(text + "[axis]\nvalues = [1, 40]").cases
    message = refusal(text + "[axis]\nvalues = [1, 60]", parse_study)
    assert message.startswith("study:5: axis: a utilisation of 60 takes more than the limit")


def test_so_is_one_in_which_only_a_later_sample_or_a_middle_point_has_too_many():
    text = '[platform]\ncpus = 64\n[tasks]\ngenerator = "uniform-light"\n[axis]\nvalues = [{}]\n'
    recipe = parse_study(text.format(50), samples=1).cases[0].recipe
    fitting = 0
    with suppress(InputError):
        while fitting < 1000 and generate(recipe, 1, fitting):
            fitting += 1
    assert parse_study(text.format(50), samples=fitting).samples == fitting
    read = partial(parse_study, samples=fitting + 1)
    assert "utilisation of 50 takes more than" in refusal(text.format("1, 50, 2"), read)


def test_past_the_samples_that_are_tried_a_study_is_refused_for_its_risk():
    text = '[platform]\ncpus = 64\n[tasks]\ngenerator = "uniform-light"\n[axis]\nvalues = [{}]\n'
    read = partial(parse_study, samples=100_000)
    assert parse_study(text.format(48)).cases
    assert "of 48 may, in one of 100,000 sets, take more" in refusal(text.format(48), read)
    with mock.patch.object(utilisations, "fill") as fill:
        assert read(text.format(44)).cases
    assert not fill.called


@pytest.mark.parametrize("one", utilisations.DISTRIBUTIONS.values())
def test_the_chance_of_too_many_tasks_is_near_their_frequency(one):
    draw = Random(1).random
    totals = sorted(sum(one(draw) for _ in range(MAX_TASKS)) for _ in range(200))
    assert 0.04 < utilisations.chance_of_too_many(one, totals[20]) < 0.2


def test_a_large_study_is_read_the_same():
    lists = [[*range(first, first + 256)] for first in range(3)]
    text = f'[axis]\nkey = "platform.cpus"\nvalues = {lists}\n[tasks]\nutilisation = 1\n'
    text += "[platform]\ncluster_size = 128"
    assert parse_study(text + PADDING).cases == parse_study(text).cases


def test_a_studys_last_curve_is_refused_before_the_cases_of_the_others_are_made():
    text = "[axis]\nfrom = 0.01\nto = 9\nstep = 0.01\n[platform]\ncpus = 4\ngpus = 8\n"
    text += "[[curve]]\nplatform.partitions = 2\n[[curve]]\nplatform.partitions = 9\n"
    with mock.patch.object(reader, "make_case", wraps=reader.make_case) as make_case:
        assert "the limit is 64" in refusal(text, parse_study)
    assert make_case.call_count < 10


def test_the_most_graphs_have_room_for_their_brackets():
    graph = '[[graph]]\nname = "{}"\nperiod = "1s"\ncommand = ["a"]\n[graph.env]\n'
    graph += '[[graph.ptask]]\nname = "p"\nafter = []\nkernels = ["1ms"]\n'
    assert len(parse_taskset("".join(map(graph.format, range(1024))) + PADDING).graphs) == 1024


@SEEDED
@given(
    st.lists(
        TIMES.filter(lambda time: '"""' not in time)
        | st.sampled_from([r'"1\u0035ms"', '"\uff17 min"']),
        min_size=30,
    )
)
def test_an_abridged_job_takes_as_long_in_all(times):
    text = f"{TASK}kernels = [{', '.join(times)}]"
    (whole,), (short,) = (parse_taskset(x).tasks for x in (text, abridging.abridge(text).text))
    assert sum(short.cost.kernels_ns) == sum(whole.cost.kernels_ns)
    assert len(short.cost.kernels_ns) <= 5
