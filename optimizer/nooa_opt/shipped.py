"""The file of labelled examples that may ship beside an agent, and the tasks whose answers it gives away."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nooa_tasks import Task

SUFFIX = ".examples.jsonl"
_QUOTED_NAME = re.compile(rf"""["']([^"'/\\\n]+{re.escape(SUFFIX)})["']""")
_ANY_NAME = re.compile(r"""([\w .-]+\.jsonl)["']""")


def is_examples(path: str) -> bool:
    return path.endswith(SUFFIX)


def data_warning(path: str | Path) -> str:
    return f"{path} holds rows of your suite, and the agent needs it. Read it before you share it."


def examples_named_in(source: str) -> list[str]:
    """They lie in the same folder as the source."""
    return list(dict.fromkeys(_QUOTED_NAME.findall(source)))


def granted_examples(source: str, granted: Iterable[str]) -> list[str]:
    """The texts of examples that were moved or renamed, and that the agent reads through --allow-read."""
    names = set(_ANY_NAME.findall(source)) if "Examples(" in source else set()
    places = [Path(place).expanduser() for place in granted]
    files = {x for name in names for place in places for x in (place, *place.rglob(name)) if x.name == name}
    return [file.read_text(errors="replace") for file in files if file.is_file()]


class Holdings:
    """Goes by what the files hold, so it does not matter who wrote them, or in which run."""

    def __init__(self, tasks: Sequence["Task"]) -> None:
        self._tasks = tasks
        self._by_text: dict[str, frozenset[str]] = {}

    def of(self, files: Mapping[str, str], elsewhere: Iterable[str] = ()) -> frozenset[str]:
        """The tasks that are in these files' examples or in the texts `elsewhere`, or are related to one that is."""
        texts = [*(text for path, text in files.items() if is_examples(path)), *elsewhere]
        self._by_text |= {text: self._held_in(text) for text in texts if text not in self._by_text}
        return frozenset().union(*map(self._by_text.__getitem__, texts))

    def _held_in(self, text: str) -> frozenset[str]:
        """Case, spacing and keys that are no inputs do not hide a row."""
        from nooa.recipes.neighbours import read_rows
        from nooa_tasks.groups import exact_text

        def key(inputs: Mapping[str, Any]) -> tuple[str, ...]:
            return tuple(exact_text(inputs.get(name)) for name in names)

        rows = []
        with suppress(ValueError):  # The agent cannot read such a file either.
            rows = [row.kwargs for row in read_rows(text.removeprefix("\ufeff"), "")]
        names = sorted({name for row in rows for name in row} & {name for task in self._tasks for name in task.inputs})
        held = set(map(key, rows if names else ()))
        groups = {task.group or task.id for task in self._tasks if task.plain and key(task.inputs) in held}
        return frozenset(task.id for task in self._tasks if (task.group or task.id) in groups)
