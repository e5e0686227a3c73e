"""Gives commands the fields of Settings as their options."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from nooa_opt.settings import Settings


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter with the agent argument and one option for each setting."""
    agent, *fields = dataclasses.fields(Settings)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        chosen = {field.name: given.pop(field.name) for field in (agent, *fields)}
        values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in chosen.items() if v is not None}
        command(Settings(**values), **given)

    kind = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("agent", kind, annotation=Annotated[str, typer.Argument(metavar="AGENT.py")])]
    for field in fields:
        about, repeated = field.metadata, field.default == ()
        flag = "--" + field.name.replace("_", "-")
        option = typer.Option(flag, help=about["help"], metavar=about["metavar"], rich_help_panel=about["group"])
        annotation = Annotated[list[str] | None if repeated else field.type, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(field.name, kind, default=None if repeated else field.default, annotation=annotation)
        )
    parameters += [own.replace(kind=kind) for own in list(inspect.signature(command).parameters.values())[1:]]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
