"""The file of labelled examples that may ship beside an agent, and the tasks whose answers it gives away."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nooa_tasks import Task

SUFFIX = ".examples.jsonl"
_QUOTED_NAME = re.compile(rf"""["']([^"'/\\\n]+{re.escape(SUFFIX)})["']""")


def is_examples(path: str) -> bool:
    return path.endswith(SUFFIX)


def examples_named_in(source: str) -> list[str]:
    """They lie in the same folder as the source."""
    return list(dict.fromkeys(_QUOTED_NAME.findall(source)))


class Holdings:
    """Goes by what the files hold, so it does not matter who wrote them, or in which run."""

    def __init__(self, tasks: Sequence["Task"]) -> None:
        self._tasks = tasks
        self._by_text: dict[str, frozenset[str]] = {}

    def of(self, files: Mapping[str, str]) -> frozenset[str]:
        """The tasks that are in these files' examples, or related to one that is."""
        texts = [text for path, text in files.items() if is_examples(path)]
        self._by_text |= {text: self._held_in(text) for text in texts if text not in self._by_text}
        return frozenset().union(*map(self._by_text.__getitem__, texts))

    def _held_in(self, text: str) -> frozenset[str]:
        from nooa.recipes.neighbours import read_rows

        rows = []
        with suppress(ValueError):  # The agent cannot read such a file either.
            rows = [row.kwargs for row in read_rows(text.removeprefix("\ufeff"), "")]
        names = sorted({name for row in rows for name in row})
        held = {_key(row, names) for row in rows}
        groups = {task.group or task.id for task in self._tasks if _key(task.inputs, names) in held}
        return frozenset(task.id for task in self._tasks if (task.group or task.id) in groups)


def _key(inputs: Mapping[str, Any], names: list[str]) -> str:
    return json.dumps([inputs.get(name) for name in names], sort_keys=True, default=repr)
