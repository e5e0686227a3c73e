"""The program. Commands import what they need when they run, so that each starts quickly."""

import gc
import io
import sys
from typing import Annotated

import typer

from nooa_opt.cli import reviewing, running, setup, sharing, shipping
from nooa_opt.cli.options import Command, Grouped
from nooa_opt.cli.output import complain
from nooa_opt.errors import BadInput, LimitReached, RunStopped

OBJECTS_BETWEEN_COLLECTIONS = 100_000
COMMANDS: dict[str, Command] = {
    "evolve": running.evolve,
    "eval": running.evaluate,
    "submit": running.submit,
    "runs": reviewing.runs,
    "front": reviewing.front,
    "log": reviewing.log,
    "show": reviewing.show_candidate,
    "diff": reviewing.diff,
    "report": reviewing.report,
    "apply": shipping.apply,
    "check": shipping.check,
    "traces": shipping.traces,
    "export": sharing.export,
    "import": sharing.import_run,
    "suites": setup.suites,
    "init": setup.init,
    "doctor": setup.doctor,
}

app = typer.Typer(
    help="Rewrite an agent for a better score or a lower cost, review the rewrite, and ship it.",
    epilog="Start with: nooa-opt evolve AGENT.py --suite cases.csv",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for name, command in COMMANDS.items():
    app.command(name, cls=Grouped)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nooa-opt {version('nooa-opt')}")
        raise typer.Exit


@app.callback()
def _refuse_a_mixed_install(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """With two runtimes' files mixed, a command would fail in ways that say nothing of the cause."""
    from nooa_opt.installation import runtime_clash

    if clash := runtime_clash():
        raise BadInput(clash)


def main(arguments: list[str] | None = None) -> None:
    # Syntax trees, tasks and rollouts are many and live long, so searching them for cycles takes seconds for nothing.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="nooa-opt")
    except (BadInput, RunStopped, LimitReached, OSError) as error:
        complain("\n".join([f"error: {error}", *getattr(error, "__notes__", [])]))
        sys.exit(2 if isinstance(error, BadInput) else 1)
