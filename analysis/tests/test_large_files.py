# SPDX-License-Identifier: MIT
"""Large files are refused without a step of Python for each of their items."""

import contextlib
import sys
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis import bulk_times
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers import ImportOptions, draft, import_text, schedcat
from rtgpu_analysis.taskset import parse_taskset, source

SEEDED = settings(max_examples=300, derandomize=True, deadline=None, database=None)
TASK = '[[task]]\nname = "{}"\nperiod = "1s"\n'
TIMES_OF_200_SHAPES = [f"1.{'0' * (n % 20)}1{' ' * (n // 20)}ms" for n in range(200)]
CELLS_OF_200_SHAPES = "".join(f",{time}" for time in TIMES_OF_200_SHAPES)
TOML_LINES = [
    *("", " \t", "# remark", "# \x01", TASK.format("b"), "[task.env]", "[task]", "]", "cpu = 5ms"),
    *('kernels = ["1ms", "2 µs", "3ms"]', "kernels=[\n'1ms', # why\n\n'3s',\n]", "kernels = [,]"),
    *('kernels = ["1ms", "2ms", "0ms"]', 'kernels = ["1ms", 2]', 'kernels = ["1\\u00b5s", "1e3S"]'),
    *('command = ["a", 18446744073709551615]', 'cwd = """\n\n# kept\n"""', "count = 0x10"),
    *("variation = 0.5", "env.A = 'b'", "env = " + "[" * 100_000, "count = " + "9" * 50),
]


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except InputError as error:
        return str(error)


def assert_same_result_or_both_refuse(plain, large):
    """Of several mistakes, each way may name another."""
    assert plain == large or type(plain) is type(large) is str


@SEEDED
@given(st.lists(st.sampled_from(TOML_LINES), max_size=3).map("\n".join))
def test_toml_that_is_read_as_a_large_file_gives_the_same_set(lines):
    text = TASK.format("a") + lines
    with mock.patch.object(source, "LARGE_FILE_CHARS", 0):
        large = outcome(parse_taskset, text)
    assert_same_result_or_both_refuse(outcome(parse_taskset, text), large)


@contextlib.contextmanager
def lines_of_python_under(limit):
    """Unlike a time, their count is the same on a busy machine."""
    count, before = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)
    assert count < limit


def kernel_times(task, spelling):
    return [spelling.format(task + 1, kernel) for kernel in range(1000)]


def large_toml(spelling):
    tasks = (f"{TASK.format(n)}kernels = {kernel_times(n, spelling)}\n" for n in range(100))
    return "".join(tasks) + "\n# kernels = 1\n" * 50_000


def large_table(spelling, joint="+"):
    rows = (f't{n},1s,"{joint.join(kernel_times(n, spelling))}"\n' for n in range(100))
    return "name,period,kernels\n" + "".join(rows) + '-,"",\n\n' * 50_000


def assert_refused_without_a_step_for_each(read, text, message):
    with lines_of_python_under(250_000), pytest.raises(InputError, match=message):
        read(text, name="in")


@pytest.mark.parametrize(
    ("spelling", "joint", "last"),
    [("{}.{:03}us", "+", "0ms"), ("{}{:03} MSEC", " ", "-1ms"), ("{}{:03}e-6s", ", ", "9e9h")],
)
def test_a_mistake_at_the_end_is_found_without_a_step_for_each_kernel_or_empty_line(
    spelling, joint, last
):
    toml = large_toml(spelling) + f'[[task]]\nname = "z"\nkernels = ["1ms", "{last}"]\n'
    table = large_table(spelling, joint) + f"z,1s,1ms+{last}\n"
    assert_refused_without_a_step_for_each(parse_taskset, toml, f"in:100403: .*{last}")
    assert_refused_without_a_step_for_each(import_text, table, f"in:100102: .*{last}")


@pytest.mark.parametrize(
    ("read", "large", "last", "message"),
    [
        (parse_taskset, large_toml, "cpu = 5ms", 'in:100401: .* write cpu = "5ms"'),
        (parse_taskset, large_toml, 'name = "z"', "in:100401: .* give it only once"),
        (import_text, large_table, "t7,1s,1ms", "in:100102: .* also a name of the task at in:9"),
    ],
)
def test_so_is_a_syntax_error_or_a_repeated_name(read, large, last, message):
    assert_refused_without_a_step_for_each(read, large("{}.{:03}us") + last, message)


def test_a_table_of_more_kernels_than_a_set_can_hold_is_refused_in_bulk():
    rows = (f"t{n},1s,{'+'.join('1' * 4096)}\n" for n in range(200))
    text = "name,period,kernels (ns)\n" + "".join(rows)
    assert_refused_without_a_step_for_each(import_text, text, "would pass 4 MiB")


def test_a_task_without_kernels_hides_no_zero_in_a_later_list():
    text = large_table("{}.{:03}us") + "cpu-only,1s,0\nz,1s,0+0\n"
    assert_refused_without_a_step_for_each(import_text, text, "in:100103: .*more than zero")


@pytest.mark.parametrize("spelling", ["{}.{:03}us", "{}.{:03} usec", "{}{:03}e-9S", "{}_{:03}ns"])
@pytest.mark.parametrize(
    ("cluster", "period", "message"),
    [("", "1ms", "need at least [0-9]+ CPUs"), (99, "1s", "in:102: 100 clusters need 100 GPUs")],
)
def test_a_table_past_the_limit_of_cpus_or_gpus_is_refused_in_bulk(
    cluster, period, message, spelling
):
    rows = "".join(f"t{n},{period},,{' '.join(kernel_times(n, spelling))}\n" for n in range(100))
    text = f"name,period,cluster,kernels\n{rows}z,1s,{cluster},1ms\n"
    assert_refused_without_a_step_for_each(import_text, text, message)


def test_threads_that_name_too_many_cpus_are_refused_in_their_own_words():
    threads = (f'"t{n}": {{"run": 1, "cpus": [{2 * n}, {2 * n + 1}]}}' for n in range(129))
    with pytest.raises(InputError, match="lists name 258 CPUs, and the limit is 256"):
        import_text(f'{{"tasks": {{{",".join(threads)}}}}}')


@pytest.mark.parametrize(
    "times", [["1000000s"] * 1200 + ["9999999s"] * 120, ["2305843009s"] + ["1ms"] * 300]
)
def test_kernels_that_overflow_only_in_their_sum_are_refused_in_bulk(times):
    toml = large_toml("{}.{:03}us") + f"{TASK.format('z')}kernels = {times}"
    table = large_table("{}.{:03}us") + f"z,1s,{'+'.join(times)}"
    assert_refused_without_a_step_for_each(parse_taskset, toml, "in:100404: .*sum is too large")
    assert_refused_without_a_step_for_each(import_text, table, "in:100102: .*sum is too large")


def test_a_mistake_that_the_abridgement_hides_is_still_refused():
    text = (
        TASK.format("a") + "[task.env]\n" + "".join(f"V{n % 20_000} = 1\n" for n in range(20_001))
    )
    with pytest.raises(InputError, match="give it only once"):
        parse_taskset(text)


def test_a_scripts_comments_take_no_step_each():
    text = "# remark\n\n" * 100_000 + "rtspin 0 100\n"
    assert_refused_without_a_step_for_each(import_text, text, "in:200001: .* above zero")


def test_a_large_set_is_read_on_a_host_without_rtoml(monkeypatch):
    text = "#" * 200_000 + "\n" + TASK.format("a")
    monkeypatch.setitem(sys.modules, "rtoml", None)
    assert parse_taskset(text) == parse_taskset(TASK.format("a"))


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ('{"tasks": {"a": {' + '"run": 1,' * 200 + '"sleep": 1}}}', "values"),
        ('{"tasks": {"a": {"run": 1, "x": [' + "1.5," * 200 + "1]}}}", "values"),
        ('<taskset><task period="9" wcet="1"/>' + "<a/>" * 200 + "</taskset>", "elements"),
        ("name,period\n" * 200 + "a,1s", "rows"),
        ("name,period" + ",kernel" * 200 + f"\na,1s{CELLS_OF_200_SHAPES}", "rows and forms"),
        ("echo" + " a" * 200 + "\nrtspin 1 10", "words"),
        ("echo " + "'a'" * 200 + "\nrtspin 1 10", "words"),
        (f"A='{' a' * 2000}'; echo{' $A' * 20}\nrtspin 1 10", "words"),
        ("for i in {1..20}; do for j in {1..10}; do :; done; done\nrtspin 1 10", "words"),
    ],
    ids=range(9),
)
def test_an_import_of_too_many_pieces_is_refused(text, pieces, monkeypatch):
    assert len(import_text(text).taskset.tasks) == 1
    monkeypatch.setattr(draft, "MOST_PIECES", 100)
    with pytest.raises(InputError, match=f"text:[0-9]+: the limit is 100 {pieces}"):
        import_text(text)


@pytest.mark.parametrize(
    ("read", "text", "line"),
    [
        (parse_taskset, f"{TASK.format('a')}kernels = {TIMES_OF_200_SHAPES}", 4),
        (import_text, f"name,period,kernels\na,1s,{'+'.join(TIMES_OF_200_SHAPES)}", 2),
        (
            import_text,
            "name,period" + ",kernel (s),kernel (h)" * 100 + f"\na,1s{CELLS_OF_200_SHAPES}",
            2,
        ),
    ],
    ids=["set", "cell", "columns of two units"],
)
def test_each_file_may_write_its_times_in_so_many_ways(read, text, line, monkeypatch):
    monkeypatch.setattr(source, "LARGE_FILE_CHARS", 0)
    monkeypatch.setattr(bulk_times, "MOST_SHAPES", 200)
    assert read(text) == read(text)
    monkeypatch.setattr(bulk_times, "MOST_SHAPES", 150)
    with pytest.raises(InputError, match=f":{line}: kernels: the limit is 150 ways to write"):
        read(text)


def test_the_sets_that_are_not_picked_have_a_limit_of_their_own(monkeypatch):
    one = '<taskset><task period="{}" wcet="1"/>{}</taskset>'
    sets = one.format(7, "<a><b/></a>" * 100) + one.format(9, "")
    monkeypatch.setattr(draft, "MOST_PIECES", 100)
    for text in (f"<sets>{sets}</sets>", f"<taskset>{one.format(8, '')}{sets}</taskset>"):
        last = text.count("<taskset>")
        assert import_text(text, ImportOptions(pick=last)).taskset.tasks[0].period_ns == 9000
    monkeypatch.setattr(schedcat, "_MOST_SKIPPED", 200)
    with pytest.raises(InputError, match="text:1: the limit is 200 elements that are not read"):
        import_text(f"<sets>{sets}</sets>", ImportOptions(pick=2))


def test_the_most_tasks_fit_the_limit_on_pieces():
    phase = '"p": {"loop": 2, "run": 1, "timer": {"ref": "unique", "period": 9000}},'
    thread = f'"cpus": {[*range(256)]}, "phases": {{{phase * 6}}}'
    threads = "".join(f'"t{n}": {{{thread}}},' for n in range(1024))
    resources = "<resources>" + '<requirement res_id="1" max_writes="1"/>' * 32 + "</resources>"
    one_set = "<taskset>" + f'<task period="9000" wcet="1">{resources}</task>' * 1024 + "</taskset>"
    script = """
        for i in $(seq 1024); do
            sudo rtspin -w -q 1 -c srt -d 90 -o 1 1 100 60 > /dev/null &
            PIDS=$PIDS" "$!; echo started $PIDS
        done
        for i in $(seq 30000); do cat /proc/litmus/stats; sleep 0.01; done
    """
    for text in (f'{{"tasks": {{{threads}}}}}', f"<sets>{one_set * 2}</sets>", script):
        assert len(import_text(text).taskset.tasks) == 1024
