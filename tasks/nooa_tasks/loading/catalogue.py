"""Finds a suite by name or path."""

import ast
import difflib
import importlib
import importlib.util
import inspect
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from nooa_tasks import limits
from nooa_tasks.loading.files import DEFAULT_ANSWER_COLUMN, read_suite, split_files
from nooa_tasks.loading.python_suites import load_python_suite
from nooa_tasks.loading.user_code import files_read, import_reference, send_by_value
from nooa_tasks.scorers.matching import COMPARISONS
from nooa_tasks.suite import Suite, SuiteError
from nooa_tasks.tables import is_blank

BUILT_IN = {  # each with its seed agent
    "arc": "research.py",
    "arc2": "research.py",
    "arc3": "player.py",
    "banking77": "banking.py",
    "capability": "capability.py",
    "capability_stress": "capability.py",
    "gsm8k": "arithmetic.py",
    "harbor": "terminal.py",
    "hotpotqa": "multihop.py",
    "shop_intents": "inbox.py",
    "tickets": "triage.py",
}
FOLDER_FORMATS = ("harbor", "arc3")
ENTRY_POINT_GROUP = "nooa_opt.suites"
DEFAULT_RUBRIC = "The answer is correct and complete: it agrees with the reference in substance, in any wording."


@dataclass(frozen=True)
class Listing:
    name: str
    description: str


def list_suites() -> list[Listing]:
    """The suites that can be asked for by name. None of them is imported."""
    built_in = [Listing(name, _summary(name)) for name in BUILT_IN]
    added = [point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in BUILT_IN]
    return built_in + [Listing(point.name, f"Installed, from {point.value}.") for point in added]


def load_suite(name: str, *, expected: str = DEFAULT_ANSWER_COLUMN, data_dir: str | None = None) -> Suite:
    """A built-in or installed suite, a data file, a folder, `file.py`, `file.py:name` or `module:name`."""
    if data_dir and not (name in BUILT_IN and _reads_data(name)):
        raise SuiteError(f"--data-dir is for built-in suites that read outside data, and {name} is not one.")
    if data_dir and not Path(data_dir).is_dir():
        raise SuiteError(f"--data-dir {data_dir} is not a folder.")
    if name in BUILT_IN and not data_dir and Path(name).is_dir() and split_files(Path(name)):
        raise SuiteError(f"{name} is a built-in suite, and also a folder here. Write ./{name}, or rename the folder.")
    try:
        suite = _built_in(name, Path(data_dir) if data_dir else None) if name in BUILT_IN else _users(name, expected)
    except OSError as error:
        raise SuiteError(f"Cannot read {error.filename or name}: {error.strerror or error}.") from error
    if not suite.tasks:
        raise SuiteError(f"{name} has no tasks.")
    limits.check_count(name, len(suite.tasks))
    return suite


def with_scorer(suite: Suite, scorer: str | None, rubric: str | None, judge_model: str | None = None) -> Suite:
    """The suite under the judge or under `module:function`. A comparison is left to `bind`, which knows the types."""
    if rubric and scorer not in (None, "judge"):
        raise SuiteError(f"--rubric is for --scorer judge, not for {scorer}.")
    if rubric or scorer == "judge" or (judge_model and not scorer and not suite.scorer):
        if not rubric and all(is_blank(task.expected) for task in suite.tasks):
            raise SuiteError("The judge needs a --rubric, or expected answers to compare with.")
        from nooa_tasks.scorers.dspy_bridge import judge

        return replace(suite, scorer=partial(judge, rubric=rubric or DEFAULT_RUBRIC))
    if scorer is None or scorer in COMPARISONS:
        return suite
    if not all(scorer.rpartition(":")):
        raise SuiteError(f"--scorer {scorer} is not one of {', '.join(COMPARISONS)}, judge or module:function.")
    with files_read() as read:
        module, function = import_reference(scorer)
    private = (*suite.private_paths, *send_by_value(module))
    return replace(suite, scorer=function, private_paths=private, files_read=(*suite.files_read, *read.items()))


def _users(name: str, expected: str) -> Suite:
    if not name:
        raise SuiteError("Name the tasks with --suite: a data file, a folder, a Python file or a built-in suite.")
    path = Path(name).expanduser()
    for known in FOLDER_FORMATS:
        if path.is_dir() and _module(known).recognises(path):
            return _built_in(known, path)
    if path.exists() and path.suffix != ".py":
        return read_suite(path, expected)
    if path.suffix == ".py" or name.partition(":")[2].isidentifier():
        return load_python_suite(name, str(path), expected)
    for point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return load_python_suite(name, f"{point.module}:{point.attr or ''}", expected)
    if path.suffix or len(path.parts) > 1:
        raise SuiteError(f"There is no file or folder {name}.")
    names = [listing.name for listing in list_suites()]
    guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name.lower(), names, n=1))
    raise SuiteError(f"{name!r} is neither a file, a folder nor a known suite ({', '.join(names)}).{guess}")


def _summary(name: str) -> str:
    spec = importlib.util.find_spec(f"nooa_tasks.builtin.{name}")
    assert spec and spec.origin
    return (ast.get_docstring(ast.parse(Path(spec.origin).read_bytes())) or "").partition("\n")[0]


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"nooa_tasks.builtin.{name}")


def _reads_data(name: str) -> bool:
    return bool(inspect.signature(_module(name).load).parameters)


def _built_in(name: str, data_dir: Path | None) -> Suite:
    load = _module(name).load
    suite: Suite = load(data_dir) if _reads_data(name) else load()
    return suite
