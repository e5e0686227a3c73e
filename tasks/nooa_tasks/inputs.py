"""Inputs that are more than data: objects built in the worker, and environments kept out of it."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])


class Recipe:
    """A call that is made afresh for each rollout."""

    def __init__(self, build: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self.build, self.args, self.kwargs = build, args, kwargs

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {getattr(self.build, '__name__', type(self.build).__name__)}>"


class Live(Recipe):
    """`Live(build, *args, **kwargs)`: the agent gets `build(*args, **kwargs)`, called inside the worker.

    The worker is sent `build`'s code, the globals that it names and the arguments: nothing else of the suite.
    """


class Hosted(Recipe):
    """`Hosted(Environment, *args, **kwargs)`: the instance stays in the optimizer, and the agent gets a proxy.

    The proxy has the class's name and docstring, and an async method for each `@action`. A constructor parameter
    called `services` is given the rollout's Services. A context manager, sync or async, is entered before the
    rollout and left after scoring. The scorer finds the instance itself in `task.inputs`.
    """

    @property
    def actions(self) -> dict[str, Callable[..., Any]]:
        return dict(inspect.getmembers(self.build, lambda member: hasattr(member, "__nooa_action__")))


def action(method: Method) -> Method:
    """Lets the agent call this method of an environment. Arguments and results travel as JSON.

    A ValueError reaches the agent. Any other exception is the environment's fault, and stops the run.
    """
    method.__nooa_action__ = True  # type: ignore[attr-defined]
    return method
