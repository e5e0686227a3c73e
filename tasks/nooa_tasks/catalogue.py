"""Finds a suite by name or path."""

import ast
import importlib
import importlib.util
import inspect
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from nooa_tasks.files import read_tasks
from nooa_tasks.suite import Suite, SuiteError

BUILT_IN = ("arc", "arc2", "arc3", "banking77", "capability", "gsm8k", "harbor", "hotpotqa", "tickets")
FOLDER_FORMATS = ("harbor", "arc3")


@dataclass(frozen=True)
class Listing:
    name: str
    description: str


def list_suites() -> list[Listing]:
    """The suites that can be asked for by name. None of them is imported."""
    specs = {name: importlib.util.find_spec(f"nooa_tasks.builtin.{name}") for name in BUILT_IN}
    return [Listing(name, _summary(Path(spec.origin))) for name, spec in specs.items() if spec and spec.origin]


def load_suite(name: str, *, expected: str = "expected", data_dir: str | None = None) -> Suite:
    path = Path(name)
    if name in BUILT_IN:
        return _built_in(name, Path(data_dir) if data_dir else None)
    if path.is_dir() and (known := next((x for x in FOLDER_FORMATS if _module(x).recognises(path)), None)):
        return _built_in(known, path)
    if not path.is_file():
        raise SuiteError(f"{name!r} is neither a file nor a built-in suite ({', '.join(BUILT_IN)}).")
    return Suite(name, read_tasks(path, expected), private_paths=(str(path.resolve()),))


def _summary(file: Path) -> str:
    return (ast.get_docstring(ast.parse(file.read_bytes())) or "").partition("\n")[0]


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"nooa_tasks.builtin.{name}")


def _built_in(name: str, data_dir: Path | None) -> Suite:
    load = _module(name).load
    suite: Suite = load(data_dir) if inspect.signature(load).parameters else load()
    return suite
