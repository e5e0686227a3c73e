"""Finds a suite by name or path."""

import importlib
from pathlib import Path

from nooa_tasks.files import read_tasks
from nooa_tasks.suite import Suite, SuiteError

BUILT_IN = ("arc", "tickets")


def load_suite(name: str, *, expected: str = "expected") -> Suite:
    if name in BUILT_IN:
        suite: Suite = importlib.import_module(f"nooa_tasks.builtin.{name}").load()
        return suite
    path = Path(name)
    if not path.is_file():
        raise SuiteError(f"{name!r} is neither a file nor a built-in suite ({', '.join(BUILT_IN)}).")
    return Suite(name, read_tasks(path, expected), private_paths=(str(path.resolve()),))
