"""Inputs that are more than data: objects built in the worker, and environments kept out of it."""

import copy
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from nooa_tasks.wording import name_of

Method = TypeVar("Method", bound=Callable[..., Any])


class Recipe:
    """A call that is made afresh for each rollout."""

    def __init__(self, build: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self.build, self.args, self.kwargs = build, args, kwargs

    def __repr__(self) -> str:
        name = type(self.args[0]).__name__ if self.build is copy.copy else name_of(self.build)
        return f"<{type(self).__name__.lower()} {name}>"


class Live(Recipe):
    """`Live(build, *args, **kwargs)`: the agent gets `build(*args, **kwargs)`, called inside the worker.

    The worker is sent `build`'s code, the globals that it names and the arguments: nothing else of the suite.
    """

    @classmethod
    def copy_of(cls, value: Any) -> "Live":
        """Each rollout gets its own copy of a value that can be pickled."""
        return cls(copy.copy, value)


class Hosted(Recipe):
    """`Hosted(Environment, *args, **kwargs)`: the instance stays in the optimizer, and the agent gets a proxy.

    The proxy has the class's name and docstring, and an async method for each `@action`. A constructor parameter
    called `services` is given the rollout's Services. A context manager, sync or async, is entered before the
    rollout and left after scoring. The scorer finds the instance itself in `task.inputs`. Each instance gets its
    own copy of every argument that can be copied.
    """

    @property
    def actions(self) -> dict[str, Callable[..., Any]]:
        return dict(inspect.getmembers(self.build, lambda member: hasattr(member, "__nooa_action__")))


def labelled(inputs: dict[str, Any], kind: type[Recipe] = Recipe) -> dict[str, Any]:
    """The inputs, with a short label in place of each recipe of that kind."""
    return {name: repr(value) if isinstance(value, kind) else value for name, value in inputs.items()}


def action(method: Method) -> Method:
    """Lets the agent call this method of an environment. Arguments and results travel as JSON.

    A ValueError reaches the agent. Any other exception is the environment's fault, and stops the run.
    """
    method.__nooa_action__ = True  # type: ignore[attr-defined]
    return method
