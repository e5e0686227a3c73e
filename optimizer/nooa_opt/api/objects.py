"""Turns what a notebook has, a class, rows or a function, into the files and names that a run's settings hold."""

import hashlib
import inspect
import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nooa_opt.errors import BadInput
from nooa_opt.ship.files import write_whole
from nooa_opt.store.runs import STORE

GIVEN = STORE / "given"


def as_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with a path or a reference in place of each object."""
    from nooa_tasks import in_memory

    named = dict(options)
    if isinstance(agent := named.get("agent"), type):
        entry = named.get("entry") or ""
        named["agent"], named["entry"] = (
            _file_of(agent),
            entry if "." in entry else f"{agent.__name__}.{entry}".strip("."),
        )
    elif any(base.__module__ == "nooa.agent" for base in type(agent).__mro__):
        raise BadInput(f"Pass the class {type(agent).__name__}, not an instance: each rollout makes its own.")
    if not isinstance(suite := named.get("suite"), str | os.PathLike | None):
        named["suite"] = _suite_of(suite)
    if callable(scorer := named.get("scorer")):
        named["scorer"] = in_memory.reference_to(scorer)
    return named


def _file_of(agent: type) -> Path:
    """The module that defines the class, which `apply` can then write to, or else a file made of its source."""
    from nooa_opt.api.class_source import source_of

    module = sys.modules.get(agent.__module__)
    if (
        agent.__module__ != "__main__"
        and getattr(module, agent.__name__, None) is agent
        and hasattr(module, "__file__")
    ):
        return Path(inspect.getfile(agent))
    return _kept("agent.py", source_of(agent))


def _suite_of(suite: Any) -> Path | str:
    """Plain rows go in a file, so that the command line can resume the run."""
    from nooa_tasks import Suite, in_memory
    from nooa_tasks.values.plain import as_plain

    if isinstance(suite, Suite):
        return in_memory.reference_to(suite)
    if hasattr(suite, "columns") and hasattr(suite, "notna"):
        suite = _rows_of(suite)
    if isinstance(suite, Mapping) or not isinstance(suite, Iterable):
        raise BadInput(f"suite must be a path, a list of rows or tasks, or a DataFrame, not a {type(suite).__name__}.")
    if not (rows := list(suite)):
        raise BadInput("The suite has no rows.")
    try:
        lines = [json.dumps(as_plain(_without_nan(row))) + "\n" for row in rows if isinstance(row, dict)]
    except ValueError:
        lines = []
    return _kept("rows.jsonl", "".join(lines)) if len(lines) == len(rows) else in_memory.reference_to(rows)


def _rows_of(frame: Any) -> list[dict[str, Any]]:
    if not frame.columns.is_unique:
        raise BadInput(f"The DataFrame has several columns called {frame.columns[frame.columns.duplicated()][0]!r}.")
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{str(name): x.tolist() if hasattr(x, "tolist") else x for name, x in row.items()} for row in rows]


def _without_nan(row: dict[str, Any]) -> dict[str, Any]:
    return {name: None if isinstance(cell, float) and cell != cell else cell for name, cell in row.items()}


def _kept(name: str, text: str) -> Path:
    """Named by its content, so that the same objects are the same run's files again."""
    path = GIVEN / hashlib.sha256(text.encode()).hexdigest()[:12] / name
    path.parent.mkdir(parents=True, exist_ok=True)
    (GIVEN / ".gitignore").write_text("*\n")
    write_whole(path, text)
    return path
