"""The commands for getting started: suites, init and doctor."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from nooa_opt.cli.options import Force, Json, with_settings
from nooa_opt.cli.output import show, show_json


def suites(as_json: Json = False) -> None:
    """List the built-in and installed suites."""
    from nooa_opt.report.terminal import table
    from nooa_tasks.loading.catalogue import list_suites

    listings = list_suites()
    if as_json:
        show_json({"suites": listings})
    else:
        show(table(["suite", ""], ([one.name, one.description] for one in listings)))


def init(
    data: Annotated[Path, typer.Argument(metavar="SUITE", help="A data file with answers, or a built-in suite.")],
    expected: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds the answers.")] = "expected",
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where the agent goes.")] = Path("agent.py"),
    force: Force = False,
) -> None:
    """Write an agent to start from, for a data file or a built-in suite."""
    from nooa_opt.api.running import suite_errors
    from nooa_opt.ship.files import require_new, require_writable, write_whole
    from nooa_tasks.loading.catalogue import BUILT_IN
    from nooa_tasks.starter import starter_agent

    require_writable(output, sparing=[data])
    require_new(output, force)
    with suite_errors():
        write_whole(output, starter_agent(data, expected, show))
    column = [] if expected == "expected" else ["--expected", expected]
    command = shlex.join(["nooa-opt", "evolve", str(output), "--suite", str(data), *column])
    advice = "Run:" if str(data) in BUILT_IN else "Say in its docstrings what the job is, then run:"
    show(f"Wrote {output}. {advice}", f"  {command}")


@with_settings("agent", "Models", "Sandbox")
def doctor(
    options: dict[str, Any],
    call: Annotated[bool, typer.Option("--call", help="Send test requests, for a few cents.")] = False,
    as_json: Json = False,
) -> None:
    """Check the set-up, and what the agent needs from the sandbox."""
    from nooa_opt.api.doctor import examine
    from nooa_opt.report.terminal import table

    findings = examine(options, call=call)
    healthy = all(finding.ok for finding in findings)
    if as_json:
        show_json({"ok": healthy, "findings": findings})
    else:
        show(table(["", "", ""], (["ok" if one.ok else "FAIL", one.subject, one.detail] for one in findings)))
    if not healthy:
        raise typer.Exit(1)
