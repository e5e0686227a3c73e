"""An agent's results on each task, kept in a file for later checks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from nooa_opt.errors import BadInput
from nooa_opt.records import Rollout
from nooa_opt.settings import Settings, Split
from nooa_opt.ship.files import read_text, write_whole
from nooa_tasks.wording import first_fault

# The options that choose and score the tasks. Those that spend or grant rights never come from a baseline.
REMEMBERED = ("suite", "entry", "expected", "scorer", "rubric", "trust_scorer", "data_dir", "group", "holdout", "seed")
# What the agent is made of, and which of its tools must not be called freely.
AGENTS_OWN = ("edit", "factory", "record_tool", "stand_in")
_PATHS = ("suite", "data_dir")  # kept as seen from the baseline's folder, so that it serves from any other


@dataclass(frozen=True)
class Measured:
    score: Annotated[float, Field(ge=0, le=1)]
    cost_usd: Annotated[float, Field(ge=0)]
    tokens: Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Baseline:
    format: Literal[1]
    options: dict[str, Any]
    split: Split
    limit: int | None
    tasks: dict[str, Measured]

    def remembered(self, folder: Path) -> dict[str, Any]:
        options = {name: value for name, value in self.options.items() if name in (*REMEMBERED, *AGENTS_OWN)}
        paths = [name for name in _PATHS if str(options.get(name)).startswith(".")]
        if isinstance(edit := options.get("edit"), list):
            options["edit"] = [os.path.relpath(folder / str(given)) for given in edit]
        return options | {name: _relative(folder / options[name], Path()) for name in paths}


def default_path(agent: str) -> Path:
    return Path(agent).with_suffix(".baseline.json")


def read(path: Path) -> Baseline:
    if not path.exists():
        raise BadInput(f"There is no baseline at {path}. Write one with `nooa-opt check --update`, and commit it.")
    try:
        return TypeAdapter(Baseline).validate_json(read_text(path).removeprefix("\ufeff"))
    except ValidationError as error:
        raise BadInput(
            f"{path} is not a baseline: {first_fault(error)}. Delete it, and write it again with --update."
        ) from error


def write(path: Path, settings: Settings, split: Split, limit: int | None, now: Sequence[Rollout]) -> None:
    options = {name: getattr(settings, name) for name in REMEMBERED if getattr(settings, name) is not None}
    options |= {name: getattr(settings, name) for name in AGENTS_OWN if getattr(settings, name)}
    if settings.edit:
        options["edit"] = [_relative(Path(given).expanduser(), path.parent) for given in settings.edit]
    if not settings.trust_scorer:
        del options["trust_scorer"]
    options |= {name: _relative(options[name], path.parent) for name in _PATHS if _is_path(name, options.get(name))}
    tasks = {one.task: Measured(one.score, one.cost_usd, one.tokens) for one in sorted(now, key=lambda one: one.task)}
    baseline = Baseline(1, options, split, limit, tasks)
    write_whole(path, TypeAdapter(Baseline).dump_json(baseline, indent=1).decode() + "\n")


def _is_path(option: str, value: str | None) -> bool:
    from nooa_tasks.loading.catalogue import BUILT_IN

    return bool(value and Path(value).exists() and not (option == "suite" and value in BUILT_IN))


def _relative(path: str | Path, folder: Path) -> str:
    """It starts with a dot, so that it is never taken for the name of a built-in suite."""
    relative = os.path.relpath(path, folder)
    return relative if relative.startswith("../") else f"./{relative}"
