"""The `.nooa-opt` folder and the runs in it."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal

STORE = Path(".nooa-opt")
ARCHIVE = STORE / "archive.git"


@dataclass(frozen=True)
class Run:
    id: str
    journal: Journal

    @property
    def settings(self) -> Settings:
        settings = self.journal.fact("settings", Settings)
        assert settings
        return settings


def run_ids() -> list[str]:
    """Oldest first."""
    return sorted((path.name for path in STORE.glob("runs/r*")), key=lambda name: int(name[1:]))


def create_run(settings: Settings) -> Run:
    (STORE / "runs").mkdir(parents=True, exist_ok=True)
    (STORE / ".gitignore").write_text("*\n")
    name = next(f"r{n}" for n in itertools.count(1) if f"r{n}" not in run_ids())
    (STORE / "runs" / name).mkdir()
    run = open_run(name)
    run.journal.set_fact("settings", settings)
    return run


def open_run(name: str | None = None) -> Run:
    """The run of that name, or the latest."""
    known = run_ids()
    if not known or (name and name not in known):
        raise BadInput(f"There is no run {name or 'yet'} in {STORE}. Start one with `nooa-opt evolve`.")
    name = name or known[-1]
    return Run(name, Journal(STORE / "runs" / name / "journal.sqlite"))
