"""Packs a task's inputs for a worker, which is given nothing else of the suite."""

import base64
import functools
import inspect
import io
import pickle
import sys
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import cloudpickle

from nooa_tasks.inputs import Hosted, Live, Recipe
from nooa_tasks.suite import Suite, SuiteError, Task

MOST_SAMPLES = 8  # a suite may have a lambda for each of its tasks


def pack(inputs: dict[str, Any]) -> dict[str, Any]:
    """The inputs as JSON. The names of those that are not plain data start with `live:` or `hosted:`."""
    packed: dict[str, Any] = {}
    for name, value in inputs.items():
        if isinstance(value, Live):
            packed[f"live:{name}"] = {"python": list(sys.version_info[:2]), "pickle": _pickled(value)}
        elif isinstance(value, Hosted):
            actions = {called: _describe(method) for called, method in value.actions.items()}
            doc = inspect.getdoc(value.build)
            packed[f"hosted:{name}"] = {"name": value.build.__name__, "doc": doc, "actions": actions}
        else:
            packed[name] = value
    return packed


def samples(tasks: Sequence[Task], kind: type[Recipe] = Recipe) -> list[tuple[Task, str]]:
    """A task and an input's name for each recipe, so that a fault in one can show before anything is spent."""
    calls = (turn for task in tasks for turn in task.turns or [task])
    found = {(name, id(x.build)): task for task in calls for name, x in task.inputs.items() if isinstance(x, kind)}
    return [(task, name) for (name, _), task in islice(found.items(), MOST_SAMPLES)]


def check_packable(tasks: Sequence[Task]) -> None:
    for task, name in samples(tasks):
        recipe = task.inputs[name]
        if isinstance(recipe, Hosted) and not recipe.actions:
            raise SuiteError(f"{task.where}: the environment {name!r} must be a class with methods marked @action.")
        try:
            pack({name: recipe})
        except (SuiteError, pickle.PicklingError, TypeError) as error:
            advice = "Build it in the worker from plain arguments: Live(function, *arguments)."
            raise SuiteError(f"{task.where}: {name!r} cannot be sent to a worker: {error}. {advice}") from error


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Task | Suite):
            raise SuiteError("it refers to the suite's tasks, which would show the agent their answers")
        return super().reducer_override(value)


def _pickled(live: Live) -> str:
    # A worker cannot import a suite's module, so its functions and classes must travel as code.
    module = inspect.getmodule(live.build)
    if module and module.__name__.startswith("nooa_tasks."):
        cloudpickle.register_pickle_by_value(module)
    with io.BytesIO() as buffer:
        _Pickler(buffer).dump(functools.partial(live.build, *live.args, **live.kwargs))
        return base64.b64encode(buffer.getvalue()).decode()


@functools.cache
def _describe(method: Callable[..., Any]) -> dict[str, Any]:
    signature = inspect.signature(method)
    parameters = [
        {"name": p.name, "kind": p.kind.name, "annotation": _written(p.annotation)}
        | ({} if p.default is p.empty else {"default": repr(p.default)})
        for p in list(signature.parameters.values())[1:]
    ]
    return {"doc": inspect.getdoc(method), "parameters": parameters, "returns": _written(signature.return_annotation)}


def _written(annotation: Any) -> str:
    if annotation is inspect.Signature.empty:
        return "Any"
    return annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
