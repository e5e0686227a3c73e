"""The names that a cell starts with."""

import asyncio
import sys
import typing
from functools import cache
from types import ModuleType
from typing import Any

from nooa import config, media
from nooa.agentdoc import doc, interface, pformat, pprint, visible_globals
from nooa.call import Call
from nooa.cells.compiler import SUPPORT, is_from_cell
from nooa.prompting.view import authored_classes
from nooa.results.typecheck import classes_in

_offered: dict[str, Any] = {}


def module_names(call: Call) -> dict[str, Any]:
    """The visible globals of every module that the agent's classes come from. A subclass's beat its parents'."""
    function = call.method.function
    classes = [] if is_from_cell(function) else reversed(authored_classes(call.agent))
    modules = [sys.modules[cls.__module__] for cls in classes if cls.__module__ in sys.modules]
    if not any(vars(module) is function.__globals__ for module in modules):  # standalone, or from a cell
        modules.append(ModuleType("scope"))
        vars(modules[-1]).update(function.__globals__)
    names: dict[str, Any] = {}
    for module in modules:
        names |= visible_globals(module)
    return names


def result_classes(call: Call) -> dict[str, type]:
    """A cell must be able to build the result, even if its classes are local or were never imported by name."""
    return {
        cls.__name__: cls
        for cls in classes_in(call.return_type)
        if cls.__module__ not in ("builtins", "typing", "types")
    }


def offer(*objects: Any) -> None:
    """Gives every cell these classes and functions, by their own names. They are built on cells, so come from above."""
    _offered.update({each.__name__: each for each in objects})


@cache
def standard_names() -> dict[str, Any]:
    offered = {
        media: ("Media", "Image", "Audio", "Video", "File"),
        config: ("CodeActConfig", "PredictConfig"),
        typing: ("Annotated", "Any", "Literal", "Optional", "Union"),
    }
    names = _offered | {name: getattr(module, name) for module, listed in offered.items() for name in listed}
    names |= {"asyncio": asyncio, "typing": typing, "doc": doc, "pformat": pformat, "pprint": pprint}
    names |= {"help": lambda *objects: print(doc(*objects)), "methods": interface}
    return names | SUPPORT | {"__name__": "__main__", "__strategy__": _offered["strategy"]}
