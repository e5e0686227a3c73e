"""The commands."""

import asyncio
import dataclasses
import difflib
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from nooa_opt import api, stats
from nooa_opt.cli.options import with_settings
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.progress import Progress
from nooa_opt.records import SEED, Candidate
from nooa_opt.settings import Settings
from nooa_opt.store.runs import open_run
from nooa_tasks import SuiteError

app = typer.Typer(pretty_exceptions_enable=False)
Json = Annotated[bool, typer.Option("--json")]


def _source(name: str | None) -> str:
    journal = open_run().journal
    outcome = journal.outcome()
    return next(x.source for x in journal.events(Candidate) if x.id == (name or (outcome.best.id if outcome else SEED)))


@app.command()
@with_settings
def evolve(settings: Settings, resume: bool = False, output: Path | None = None, as_json: Json = False) -> None:
    """Search for a better version of an agent."""
    outcome = asyncio.run(api.evolve(settings, Progress(), resume=resume))
    if output:
        output.write_text(_source(outcome.best.id))
    print(json.dumps(dataclasses.asdict(outcome)) if as_json else outcome)


@app.command("eval")
@with_settings
def evaluate(settings: Settings, limit: int | None = None, as_json: Json = False) -> None:
    """Score an agent as it is."""
    standing = stats.standing(SEED, asyncio.run(api.evaluate(settings, Progress(), limit=limit)))
    print(json.dumps(dataclasses.asdict(standing)) if as_json else standing)


@app.command()
def front() -> None:
    """Show the front over score and cost."""
    outcome = open_run().journal.outcome()
    print(*outcome.front if outcome else (), sep="\n")


@app.command()
def diff() -> None:
    """Show what the best candidate changes."""
    sys.stdout.writelines(difflib.unified_diff(_source(SEED).splitlines(True), _source(None).splitlines(True)))


@app.command()
def apply() -> None:
    """Write the best candidate over the agent file."""
    Path(open_run().settings.agent).write_text(_source(None))


def main() -> None:
    try:
        app()
    except (BadInput, SuiteError, RunStopped) as error:
        print(error, file=sys.stderr)
        sys.exit(1 if isinstance(error, RunStopped) else 2)
