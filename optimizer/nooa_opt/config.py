"""Makes a run's settings from what the caller gave, `[tool.nooa-opt]` and the defaults, in that order."""

import dataclasses
import difflib
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from pydantic import TypeAdapter, ValidationError

from nooa_opt.errors import BadInput
from nooa_opt.settings import Settings, names_in

if TYPE_CHECKING:
    from nooa_tasks import Suite

StrPath = str | os.PathLike[str]
Several = str | Sequence[str]

_FIELDS = {field.name: field for field in dataclasses.fields(Settings)}
_PATHS = ("agent", "edit", "suite", "data_dir", "allow_read", "python")


class Options(TypedDict, total=False):
    """The fields of `Settings`, as the Python API takes them."""

    edit: StrPath | Sequence[StrPath]
    factory: str
    suite: "StrPath | Iterable[Any] | Suite"
    entry: str
    expected: str
    scorer: str | Callable[..., Any]
    rubric: str
    trust_scorer: bool
    data_dir: StrPath
    group: str
    holdout: float
    seed: int
    model: Several
    reflector: str
    judge: str
    api_base: str
    price: Several
    budget: float
    rollout_budget: float
    concurrency: int
    timeout: float
    max_rollouts: int
    max_time: float
    goal: Literal["score", "cost", "latency"]
    max_cost: float
    max_latency: float
    tolerance: float
    objective: str
    only: Several
    freeze: Several
    operator: Several
    reflector_command: str
    start_from: str
    allow_read: StrPath | Sequence[StrPath]
    allow_env: Several
    allow_host: Several
    allow_net: bool
    allow_exec: bool
    record_tool: Several
    stand_in: Several
    no_sandbox: bool
    memory_mb: int
    python: StrPath
    cluster: str


def resolve(given: Mapping[str, Any], stored: Settings | None = None) -> Settings:
    """The settings of a new run or, over those `stored` with it, of a resumed one."""
    if stored:
        return dataclasses.replace(stored, **checked(given))
    values = project_options() | checked(given)
    agent_of(values)
    if not values.get("suite"):
        raise BadInput("Name a suite with --suite: a data file, a folder, or one that `nooa-opt suites` lists.")
    return Settings(**values)


def inherited(earlier: Settings, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a run takes from the one that it starts from, but for those tied to one that `given` changes."""
    changed = {name for name, value in given.items() if value != getattr(earlier, name)}
    dropped = {"start_from"}
    if "agent" in changed:
        dropped |= {"entry", "edit", "factory", "only", "freeze"}
    if "suite" in changed:
        dropped |= {"data_dir"}
    if "scorer" in changed:
        dropped |= {"rubric", "trust_scorer"}
    if "model" in changed and not set(given["model"]) & set(earlier.model):
        dropped |= set(names_in("Models"))  # the endpoint too: it must not be sent another provider's key
    options = {name: value for name, value in vars(earlier).items() if name not in dropped}
    options = {name: value for name, value in options.items() if value != _FIELDS[name].default}
    after = options | dict(given)
    unused = {*earlier.model, earlier.reflector, earlier.judge} - {
        *after.get("model", ()),
        after.get("reflector"),
        after.get("judge"),
    }
    if "price" in options:
        options["price"] = tuple(price for price in earlier.price if price.rpartition("=")[0] not in unused)
    return options


def agent_of(values: Mapping[str, Any]) -> str:
    if not values.get("agent"):
        raise BadInput("Name the agent's file, as in `nooa-opt evolve agent.py --suite cases.csv`.")
    return str(values["agent"])


def project_options() -> dict[str, Any]:
    """`[tool.nooa-opt]` of the nearest pyproject.toml that has it. Its paths are relative to that file."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        path = folder / "pyproject.toml"
        if path.is_file() and (table := _table(path)) is not None:
            values = checked(table, f"[tool.nooa-opt] in {path}: ")
            if folder != Path.cwd():
                values |= {name: _seen_from_here(values[name], folder) for name in _PATHS if name in values}
            return values
    return {}


def checked(options: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    """The options that have a value, under the names and in the types of `Settings`."""
    values = {}
    for key, value in options.items():
        name = key.replace("-", "_")
        if name not in _FIELDS:
            hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, _FIELDS, 1))
            raise BadInput(f"{where}{key!r} is not an option.{hint}")
        if value is None:
            continue
        try:
            values[name] = _converted(value, _FIELDS[name])
        except ValidationError as error:
            raise BadInput(f"{where}{key} cannot be {value!r}. {error.errors()[0]['msg']}.") from error
    return values


def _converted(value: Any, field: dataclasses.Field[Any]) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    plain = tuple(map(_plain, items)) if field.default == () else _plain(value)
    kind: Any = field.type
    return TypeAdapter(kind).validate_python(plain, strict=True)


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _table(path: Path) -> dict[str, Any] | None:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}).get("nooa-opt")
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise BadInput(f"Cannot read {path}: {error}.") from error
    if table is not None and not isinstance(table, dict):
        raise BadInput(f"tool.nooa-opt in {path} must be a table.")
    return table


def _seen_from_here(value: Any, folder: Path) -> Any:
    if isinstance(value, tuple):
        return tuple(_seen_from_here(item, folder) for item in value)
    return str(folder / value) if (folder / value).exists() else value  # a built-in suite's name is no path
