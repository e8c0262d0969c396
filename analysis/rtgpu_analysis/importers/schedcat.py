# SPDX-License-Identifier: MIT
"""SchedCAT's XML: a <taskset> of <task>s, or several such sets under one root."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers.draft import Draft, Entry
from rtgpu_analysis.taskset.model import MAX_FILE_BYTES, MAX_TASKS
from rtgpu_analysis.taskset.values import shown

_TIMES = {
    "period": "period",
    "wcet": "cpu",
    "cost": "cpu",
    "deadline": "deadline",
    "phase": "phase",
}
_START = re.compile(r"\s*<[?!A-Za-z]")
_DEEPEST = 32
_MOST_SKIPPED = MAX_FILE_BYTES // 16  # every element that SchedCAT writes is longer


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["_Element"] = field(default_factory=list)


def recognises(text: str) -> bool:
    return bool(_START.match(text))


def _parse(text: str, draft: Draft, picked: int) -> tuple[_Element, list[_Element]]:
    """The root, and every <taskset>."""
    stripped = text.lstrip()  # XML allows nothing before its declaration, but editors add it
    offset = text.count("\n", 0, len(text) - len(stripped))
    parser = expat.ParserCreate("utf-8")
    stack = [_Element("", {}, 0)]
    sets: list[_Element] = []
    tasks: list[_Element] = []  # of the picked set
    skipped = open_in_skipped = 0

    def refuse(problem: str) -> InputError:
        return draft.error(parser.CurrentLineNumber + offset, problem)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > _DEEPEST:
            raise refuse("the elements are too deeply nested; remove some")
        name = tag.rpartition(":")[2].lower()
        element = _Element(name, attributes, parser.CurrentLineNumber + offset)
        draft.count(element.line, "elements and attributes", 1 + len(attributes))
        if name == "taskset":
            sets.append(element)
        elif name == "task" and len(sets) == picked and stack[-1] is sets[-1]:
            tasks.append(element)
            if len(tasks) > MAX_TASKS:  # without reading the rest
                raise refuse(f"the limit is {MAX_TASKS} tasks; remove some")
        stack[-1].children.append(element)
        stack.append(element)
        if name == "taskset" and len(sets) != picked and len(stack) > 2:  # the root may hold sets
            skip_until_end_of(1)
        elif stack[-2].tag == "resources":
            skip_until_end_of(2)

    def skip_until_end_of(open_elements: int) -> None:
        """Other sets and further resources are not read, and may be most of the file."""
        nonlocal open_in_skipped
        open_in_skipped = open_elements
        del stack[-open_elements:]
        parser.StartElementHandler, parser.EndElementHandler = start_skipped, end_skipped

    def start_skipped(_tag: str, _attributes: dict[str, str]) -> None:
        nonlocal skipped, open_in_skipped
        skipped += 1
        open_in_skipped += 1
        if skipped > _MOST_SKIPPED:
            raise refuse(f"the limit is {_MOST_SKIPPED:,} elements that are not read; remove some")

    def end_skipped(_tag: str) -> None:
        nonlocal open_in_skipped
        open_in_skipped -= 1
        if not open_in_skipped:
            read_on()

    def read_on() -> None:
        parser.StartElementHandler, parser.EndElementHandler = start, lambda _tag: stack.pop()

    def doctype(_name: str, system: str | None, _public: str | None, has_subset: int) -> None:
        if system or has_subset:
            raise refuse("entities and DTDs are never read; remove the DOCTYPE")

    read_on()
    parser.StartDoctypeDeclHandler = doctype
    try:
        parser.Parse(stripped.encode(), True)
    except expat.ExpatError as error:
        raise draft.error(
            error.lineno + offset,
            f"this is not valid XML ({expat.ErrorString(error.code)}); close every tag, and put "
            "each value in straight quotes",
        ) from None
    return stack[0].children[0], sets


def read(text: str, draft: Draft) -> None:
    number = draft.options.pick or 1
    root, sets = _parse(text, draft, number)
    if not sets and root.tag != "task":
        raise draft.error(root.line, "this XML is not SchedCAT's; it needs a <taskset> of <task>s")
    sets = sets or [_Element("taskset", {}, root.line, [root])]
    if not 1 <= number <= len(sets):
        raise InputError(
            f"{draft.name}: --pick {number}: there is no such set; use 1 to {len(sets)}"
        )
    if sets[1:]:
        draft.dropped.add(f"all but set {number} of the file's {len(sets)}; --pick N takes another")
    chosen = sets[number - 1]
    if root.tag != "task" and root is not chosen:
        _note_others(root, draft)
    _note_others(chosen, draft)
    for element in chosen.children:
        if element.tag == "task":
            draft.add(_entry(element, draft))
    if draft.options.time_unit is None:
        draft.assumed.add("times are microseconds, which the file does not say; see --time-unit")


def _note_others(parent: _Element, draft: Draft) -> None:
    for name in parent.attributes:
        draft.dropped.add(f"attributes of <{parent.tag[:60]}>", shown(name))
    wanted = "task" if parent.tag == "taskset" else "taskset"
    for child in parent.children:
        if child.tag == "properties":
            draft.dropped.add("<properties>, which follow from the tasks")
            count = child.attributes.get("count", "").strip()
            found = str(sum(other.tag == "task" for other in parent.children))
            if count not in ("", found):
                draft.assumed.add(f"the {found} tasks are all, though count is {shown(count)}")
        elif child.tag != wanted:
            draft.dropped.add(f"the element <{child.tag[:60]}>")


def _entry(task: _Element, draft: Draft) -> Entry:
    attributes = {name.lower(): value.strip() for name, value in task.attributes.items()}
    name = attributes.pop("name", "") or attributes.pop("id", "")
    name = f"task{name}" if name.isdecimal() else name or draft.next_name("task")
    entry = Entry(task.line, {"name": draft.value(task.line, "id", "name", name)})
    for attribute, value in attributes.items():
        if key := _TIMES.get(attribute):
            if key in entry.values:
                raise draft.error(task.line, "the task has both wcet and cost; remove one")
            unit = (draft.options.time_unit or "us") if not value[-1:].isalpha() else ""
            entry.values[key] = draft.value(task.line, attribute, key, value + unit)
        elif attribute == "partition":
            entry.values["cluster"] = draft.value(task.line, attribute, "cluster", value)
        else:
            draft.dropped.add(f"the attribute {shown(attribute)}", shown(name))
    for key, attribute in (("period", "period"), ("cpu", "wcet")):
        if key not in entry.values:
            raise draft.error(
                task.line, f'the task has no {attribute}; add {attribute}="10000", say'
            )
    for child in task.children:
        if child.tag != "resources":
            draft.dropped.add(f"the element <{child.tag[:60]}>", shown(name))
        elif child.children:
            draft.dropped.add("shared resources, and so the blocking on their locks", shown(name))
    return entry
