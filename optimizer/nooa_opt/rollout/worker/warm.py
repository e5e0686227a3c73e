"""Work that the fork server does once, so that no worker repeats it."""

import contextlib
import importlib
import sys
from collections.abc import Iterable

from nooa_opt.rollout.worker import runtimes
from nooa_opt.rollout.worker.policy import Policy

# Importing these is known to do nothing that a fork would break, or that a candidate should not inherit.
_LIBRARIES = "numpy pandas scipy sympy networkx yaml PIL httpx requests jinja2 regex dateutil cloudpickle pydantic"
_STANDARD = "asyncio concurrent csv decimal encodings fractions sqlite3 statistics difflib urllib email zoneinfo"
_SAFE = {*_LIBRARIES.split(), *_STANDARD.split()}
# So are these, but they make every fork dearer, so only the seed's own imports bring them in.
_BULKY = {"litellm", "openai", "anthropic", "sklearn"}


def up(policy: Policy) -> None:
    runtimes.connect()
    _import([*worth_preloading(policy.libraries), *sorted(_BULKY.intersection(policy.libraries))])
    from nooa_opt.rollout.worker.rehearsal import rehearse  # It imports the runtime, which must be connected first.

    rehearse()


def worth_preloading(modules: Iterable[str]) -> list[str]:
    """Of the modules that are said to be wanted, perhaps by a candidate, those that are safe to import unconfined."""
    return sorted(_SAFE.intersection(name.partition(".")[0] for name in modules))


def preload(modules: Iterable[str]) -> None:
    _import(worth_preloading(modules))


def _import(names: list[str]) -> None:
    for name in names:
        if name not in sys.modules:
            with contextlib.suppress(ImportError):  # The candidate meets the same error, and it is reported then.
                importlib.import_module(name)
