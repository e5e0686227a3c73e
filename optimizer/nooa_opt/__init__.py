"""Rewrites an agent's source file for a better score or a lower cost.

The names here load on first use, since workers import this package and must stay light.
"""

import importlib
from typing import TYPE_CHECKING, Any

from nooa_opt.errors import BadInput, RunStopped

if TYPE_CHECKING:
    from nooa_opt.api import *

__all__ = [
    "BadInput",
    "Evaluation",
    "Result",
    "RunStopped",
    "aevaluate",
    "aevolve",
    "check",
    "evaluate",
    "evolve",
    "export",
    "import_run",
    "load",
    "runs",
    "submit",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("nooa_opt.api"), name)
