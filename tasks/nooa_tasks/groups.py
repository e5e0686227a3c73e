"""Finds the tasks that are related, and so count as one piece of evidence and stay on one side of a split."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import Any

from nooa_tasks.identity import COPY_MARK
from nooa_tasks.suite import Suite, SuiteError, Task
from nooa_tasks.tables import is_blank
from nooa_tasks.tables.nested import cell_at
from nooa_tasks.wording import listed

_as_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode

_JSON_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')
# Signs, operators and brackets are kept, and so is any mark that a digit follows: 1.5 is not 15.
_PUNCTUATION = re.compile(r"""[.,;:!?"\u201c\u201d\u00ab\u00bb\u00a1\u00bf\u3001\u3002](?![\d=])""")
_APOSTROPHE = re.compile("['\u2018\u2019\u200b\ufeff]")
_MAIL_PREFIX = re.compile(r"(?:\s*(?:(?:re|fwd?|aw|wg|sv|tr|回复|转发)\s*(?:\[\d+\]\s*)?:|\[ext(?:ernal)?\]|>+ ))+")
_GREETING = re.compile(r"(?:(?:(?:hi|hello|hey|dear)(?: there| team| all| support)?|please|pls|urgent) )+")
_SIGN_OFFS = (
    " please",
    " pls",
    " many thanks",
    " thanks",
    " thank you",
    " thx",
    " cheers",
    " best regards",
    " regards",
)


def grouped_by(suite: Suite, column: str | None) -> Suite:
    """The suite with each task's group taken from a column, which may be nested, as `metadata.customer` is."""
    if not column:
        return suite
    cells = [cell_at({**task.notes, **task.inputs}, column) for task in suite.tasks]
    if all(map(is_blank, cells)):
        columns = listed([*suite.tasks[0].inputs, *suite.tasks[0].notes])
        raise SuiteError(f"--group {column}: {suite.name} has no values in such a column. It has {columns}.")
    names = ("" if is_blank(cell) else exact_text(cell) for cell in cells)
    return replace(suite, tasks=[replace(task, group=name) for task, name in zip(suite.tasks, names, strict=True)])


def with_groups(tasks: Sequence[Task]) -> list[Task]:
    """The tasks, with one `group` for all that are linked by a near-duplicate input or by a group that they have."""
    gists = list(map(_gist, tasks))
    sizes = Counter(gists)
    if len(sizes) == len(tasks) and not any(task.group for task in tasks):
        return list(tasks)
    merged: dict[str, str] = {}  # from a group's name to the name of one that it has joined

    def final(name: str) -> str:
        while name in merged:
            merged[name] = merged.get(merged[name], merged[name])  # keeps long chains quick
            name = merged[name]
        return name

    named: dict[str, str] = {}
    for task, gist in zip(tasks, gists, strict=True):
        if task.group:
            first, second = sorted(map(final, (str(task.group), named.setdefault(gist, str(task.group)))))
            if first != second:
                merged[second] = first

    def in_group(task: Task, gist: str) -> Task:
        if gist in named:
            return replace(task, group=final(named[gist]))
        return replace(task, group=f"g{blake2b(gist.encode(), digest_size=6).hexdigest()}") if sizes[gist] > 1 else task

    return list(map(in_group, tasks, gists))


def related_to(tasks: Sequence[Task], ids: Collection[str], inputs: Iterable[dict[str, Any]] = ()) -> set[str]:
    """The ids of the tasks that are among `ids`, or in a group with one that is.

    `inputs` are those of tasks that the suite may no longer hold, such as the ones in an earlier run's traces.
    """
    originals = {name.partition(COPY_MARK)[0] for name in ids}
    everything = with_groups([*tasks, *(Task("", given) for given in inputs)])
    known = [task for task in everything if not task.id or task.id.partition(COPY_MARK)[0] in originals]
    units = {task.group or task.id for task in known}
    return {task.id for task in everything if task.id and (task.group or task.id) in units}


def likeness(task: Task) -> str:
    """The same for inputs that differ only in case and spacing."""
    if not task.plain and not task.turns:
        return task.id.partition(COPY_MARK)[0]
    return _each_input(task, exact_text)


def as_text(value: object) -> str:
    if type(value) is str:
        return value
    return _as_json(value) if isinstance(value, (dict, list)) else str(value)


def exact_text(value: object) -> str:
    return unicodedata.normalize("NFC", " ".join(as_text(value).split())).casefold()


def _gist(task: Task) -> str:
    """The same for near-duplicates. It depends on no other task, so adding rows renames no group."""
    if not task.plain and not task.turns:
        return likeness(task)
    return _each_input(task, _gist_of)


def _each_input(task: Task, reduced: Callable[[object], str]) -> str:
    inputs = task.inputs
    if len(inputs) == 1:  # as in most suites, which may have a million tasks
        return reduced(*inputs.values())
    return "\0".join([reduced(inputs[name]) for name in sorted(inputs)])


def _gist_of(value: object) -> str:
    if type(value) is str:
        return _core(value)
    if isinstance(value, (Mapping, list)):
        return _JSON_TEXT.sub(lambda text: f'"{_core(json.loads(text[0]))}"', as_text(value))
    return _core(as_text(value))


def _core(text: str) -> str:
    """The text without case, sentence punctuation, a mail prefix, a greeting or a sign-off."""
    whole = unicodedata.normalize("NFKC", text).casefold()
    prefix = _MAIL_PREFIX.match(whole)
    core = " ".join(_PUNCTUATION.sub(" ", _APOSTROPHE.sub("", whole[prefix.end() if prefix else 0 :])).split())
    if greeting := _GREETING.match(core):
        core = core[greeting.end() :]
    while core.endswith(_SIGN_OFFS):
        core = core.removesuffix(next(filter(core.endswith, _SIGN_OFFS)))
    return core or " ".join(whole.split())
