"""Imports the user's suites and scorers. They are trusted, and run in the optimizer's process."""

import contextlib
import hashlib
import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from nooa_tasks.suite import SuiteError
from nooa_tasks.wording import explain

_files_read: ContextVar[dict[str, str] | None] = ContextVar("files_read", default=None)


def import_reference(reference: str) -> tuple[ModuleType, Any]:
    """The module of `file.py`, `file.py:name` or `package.module:name`, and the named object or None."""
    location, _, name = (reference, "", "") if reference.endswith(".py") else reference.rpartition(":")
    if location.endswith(".py") and not Path(location).is_file():
        raise SuiteError(f"There is no file {Path(location)}.")
    if Path("src").is_dir():  # A project with this layout needs no PYTHONPATH.
        _make_importable(Path("src").resolve())
    with running(reference):
        module = _run_file(Path(location).resolve()) if location.endswith(".py") else _import(location)
    if name and not hasattr(module, name):
        raise SuiteError(f"{location} defines no {name!r}.")
    return module, getattr(module, name) if name else None


def send_by_value(module: ModuleType) -> tuple[str, ...]:
    """Lets live inputs use the module's code without importing it, and gives its file, to keep from candidates."""
    cloudpickle.register_pickle_by_value(module)
    files = [getattr(module, "__file__", None), getattr(module, "__cached__", None)]
    return tuple(file for file in files if file and Path(file).exists())


@contextlib.contextmanager
def running(what: str) -> Iterator[None]:
    """Makes bad input of a failure in the user's code, and keeps what it prints out of `--json` output."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except SuiteError:
        raise
    except (Exception, SystemExit) as error:
        raise SuiteError(f"{what} failed to load: {explain(error)}") from error


@contextlib.contextmanager
def files_read() -> Iterator[dict[str, str]]:
    """Notes each data file of the project that is opened, with the file of the module that was being imported."""
    _watch_files()
    token = _files_read.set(found := dict[str, str]())
    try:
        yield found
    finally:
        _files_read.reset(token)


@cache
def _watch_files() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or (found := _files_read.get()) is None or isinstance(arguments[0], int):
            return
        path = Path(os.fsdecode(arguments[0])).resolve()
        is_code = path.suffix == ".py" or "__pycache__" in path.parts or "site-packages" in path.parts
        if not is_code and path.is_relative_to(Path.cwd()) and path.is_file():
            modules = (
                frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name == "<module>"
            )
            found.setdefault(str(path), next((frame.f_code.co_filename for frame in modules), ""))

    sys.addaudithook(note)


def _import(name: str) -> ModuleType:
    """The module from the working folder if it is there, and otherwise as it is installed."""
    path = Path(*name.split("."))
    file = Path(f"{path}.py")
    if file.is_file() or (path / "__init__.py").is_file():
        _make_importable(Path.cwd())
    return _run_file(file.resolve(), name.rpartition(".")[0]) if file.is_file() else importlib.import_module(name)


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _run_file(file: Path, package: str = "") -> ModuleType:
    # The name is its own, so that a suite called `json.py` shadows nothing. No cached copy is left for others to read.
    module = ModuleType(f"{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}".replace(".", "_"))
    module.__file__, module.__package__ = str(file), package
    sys.modules[module.__name__] = module
    _make_importable(file.parent)
    before = set(sys.modules)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    for name in set(sys.modules) - before:
        if Path(getattr(sys.modules[name], "__file__", None) or "/").parent == file.parent:
            send_by_value(sys.modules[name])
    return module
