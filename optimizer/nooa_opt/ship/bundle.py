"""A run as one zip file, which a teammate opens in a browser or imports."""

import dataclasses
import io
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.records import Candidate, Outcome
from nooa_opt.report.review import Review
from nooa_opt.settings import Settings, names_in
from nooa_opt.ship.files import reading
from nooa_opt.store.journal import Journal
from nooa_opt.store.runs import STORE, start_run
from nooa_opt.tree import is_plain_path

_JOURNAL = "journal.sqlite"
# These grant rights, start programs or say where keys are sent, so they never come from another person's file.
_PERSONAL = (*names_in("Sandbox"), "api_base", "reflector_command", "operator", "start_from")


def packed(review: Review) -> bytes:
    from nooa_opt.report.page import page

    with tempfile.TemporaryDirectory() as folder, io.BytesIO() as content:
        copy = Path(folder, _JOURNAL)
        _copy(_journal_of(review.id), copy)
        with closing(Journal(copy)) as journal:
            journal.set_fact("settings", _shareable(review.settings))
        with closing(sqlite3.connect(copy)) as db:
            db.execute("VACUUM")  # or the settings that were replaced stay in a free page
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as bundle:
            bundle.write(copy, _JOURNAL)
            bundle.writestr("report.html", page(review, False))
            for role in ("seed", "best"):
                candidate = review.candidate(role)
                bundle.writestr(f"{role}.py", candidate.source)
                for name, text in candidate.files.items():
                    bundle.writestr(f"{role}/{name}", text)
        return content.getvalue()


def unpack(path: Path) -> str:
    """Adds the file's run to this folder's, and gives the name that it has here."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, _JOURNAL)
        try:
            with reading(path), zipfile.ZipFile(path) as bundle, copy.open("wb") as file:
                shutil.copyfileobj(bundle.open(_JOURNAL), file)
            with closing(Journal(copy, read_only=True)) as journal:
                stored, identity = journal.fact("settings", Settings), journal.fact("identity", dict[str, str])
                candidates = journal.events(Candidate)
            if not stored or not all(candidate.id.isalnum() for candidate in candidates):
                raise ValueError("it contains no valid run journal")
            if strays := [x for x in {x for one in candidates for x in one.files} if not is_plain_path(x)]:
                raise ValueError(f"{strays[0]!r} is not a safe relative path")
        except BadInput:
            raise
        except (zipfile.BadZipFile, zlib.error, KeyError, sqlite3.Error, ValueError) as error:
            raise BadInput(f"{path} is not a run that `nooa-opt export` wrote: {error}.") from error
        settings = _shareable(stored)
        with start_run(settings, identity or {}, resume=False) as run:
            _copy(copy, _journal_of(run.id))
            run.journal.set_fact("settings", settings)
            for name in ("outcome", "picked"):
                if outcome := run.journal.fact(name, Outcome):
                    run.journal.set_fact(name, dataclasses.replace(outcome, run=run.id))
            for candidate in candidates:
                run.archive.add(candidate)
            return run.id


def _shareable(settings: Settings) -> Settings:
    """`apply` writes to the agent's path, so that stays inside the working folder."""
    agent, here = Path(settings.agent).resolve(), Path.cwd().resolve()
    path = agent.relative_to(here) if agent.is_relative_to(here) else Path(agent.name)
    kept = {name: value for name, value in vars(settings).items() if name not in _PERSONAL}
    edited = (Path(given).expanduser().resolve() for given in settings.edit)
    edit = tuple(str(x.relative_to(here)) for x in edited if x.is_relative_to(here))
    return dataclasses.replace(Settings(**kept), agent=str(path), edit=edit)


def _journal_of(run: str) -> Path:
    return STORE / "runs" / run / _JOURNAL


def _copy(source: Path, target: Path) -> None:
    """SQLite's own copy, which is whole even while the run is being written."""
    address = f"{source.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as origin, closing(sqlite3.connect(target)) as copy:
        origin.backup(copy)
