"""Gives commands the fields of Settings as their options, and prints those by group."""

import dataclasses
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from nooa_opt.settings import Settings, flag

Command = Callable[..., None]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]
RunName = Annotated[str | None, typer.Option("--run", metavar="RUN", help="By default, the latest run.")]

_AGENT = Annotated[str | None, typer.Argument(metavar="AGENT.py", help="The agent's file.", show_default=False)]
_KEYWORD = inspect.Parameter.KEYWORD_ONLY


class Grouped(TyperCommand):
    """Plain help with a section for each group. Typer's rich help would triple the start-up time."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            group = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
            name, help = parameter.get_help_record(ctx) or ("", "")
            sections[group].append((parameter.metavar if group == "Arguments" else name, help))
        for group, records in sections.items():
            with formatter.section(group):
                formatter.write_dl(records)


def with_settings(*wanted: str) -> Callable[[Command], Command]:
    """Add an option for each wanted setting or group. The command's first parameter gets those that were given."""
    names = {*wanted, "Agent"} if "agent" in wanted else {*wanted}
    fields = [field for field in dataclasses.fields(Settings) if {field.name, field.metadata.get("group")} & names]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            values = {field.name: given.pop(field.name) for field in fields}
            command({name: value for name, value in values.items() if value not in (None, [])}, **given)

        own = [parameter.replace(kind=_KEYWORD) for parameter in inspect.signature(command).parameters.values()]
        parameters = [*map(_parameter, fields), *own[1:]]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    """Every default is None, so that an option which was left out can come from elsewhere."""
    if field.name == "agent":
        return inspect.Parameter("agent", _KEYWORD, default=None, annotation=_AGENT)
    about = field.metadata
    kind: Any = list[str] if field.default == () else field.type
    help = about["help"] + (f" [default: {field.default}]" if field.default else "")
    option = typer.Option(flag(field.name), help=help, metavar=about["metavar"], rich_help_panel=about["group"])
    return inspect.Parameter(field.name, _KEYWORD, default=None, annotation=Annotated[kind | None, option])
