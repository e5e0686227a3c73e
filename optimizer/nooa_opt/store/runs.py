"""The `.nooa-opt` folder and the runs in it."""

import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nooa_opt.errors import BadInput
from nooa_opt.settings import Settings
from nooa_opt.store.disk import saving
from nooa_opt.store.journal import Journal

# Review commands must start quickly, so the archive and filelock are imported only where they are used.
if TYPE_CHECKING:
    from filelock import BaseFileLock

    from nooa_opt.store.archive import Archive

STORE = Path(".nooa-opt")
ARCHIVE = STORE / "archive.git"
_RUNS = STORE / "runs"
JOURNAL = "journal.sqlite"


@dataclass(frozen=True)
class Run:
    id: str
    journal: Journal

    @property
    def settings(self) -> Settings:
        """Those that it was last started or resumed with."""
        if not (settings := self.journal.fact("settings", Settings)):
            raise self.journal.damaged("it has no settings")
        return settings

    @property
    def started(self) -> float:
        """When it first began, in seconds since the epoch."""
        return self.journal.fact("started", float) or 0.0

    @property
    def live(self) -> bool:
        """Whether a process is working on it now."""
        try:
            with lock(_RUNS / self.id, patience=0):
                return False
        except TimeoutError:
            return True
        except PermissionError:  # a store that we may only read
            return False


@dataclass(frozen=True)
class ActiveRun(Run):
    """A run that this process alone may write."""

    archive: "Archive"


def run_ids() -> list[str]:
    """Oldest first."""
    names = [path.parent.name for path in _RUNS.glob(f"r*/{JOURNAL}")]
    return sorted((name for name in names if re.fullmatch(r"r\d+", name)), key=lambda name: int(name[1:]))


def open_run(name: str | None = None) -> Run:
    """The run of that name, or the latest, for reading. It may be live."""
    name = _find(name)
    return Run(name, Journal(_RUNS / name / JOURNAL, read_only=True))


@contextmanager
def start_run(
    settings: Settings, identity: Mapping[str, str], *, resume: bool, name: str | None = None
) -> Iterator[ActiveRun]:
    """Makes a new run, or resumes the named or latest one if it has the same `identity`, and locks it."""
    from nooa_opt.store.archive import Archive, create_archive, require_sound

    resumed = _find(name) if resume else None
    with ExitStack() as stack:
        with saving(STORE):
            _RUNS.mkdir(parents=True, exist_ok=True)
            with lock(STORE, patience=60):
                (STORE / ".gitignore").write_text("*\n")
                if not ARCHIVE.exists():
                    create_archive(ARCHIVE)
                require_sound(ARCHIVE)
                name = resumed or _create(settings, identity)
                try:
                    # A little patience, as a review command takes the lock for a moment to see if the run is live.
                    stack.enter_context(lock(_RUNS / name, patience=0.5))
                except TimeoutError:
                    raise BadInput(f"Run {name} is still going in another process. Wait for it, or stop it.") from None
        journal = stack.enter_context(closing(Journal(_RUNS / name / JOURNAL)))
        _refuse_changes(name, journal.fact("identity", dict[str, str]) or {}, identity)
        journal.set_fact("settings", settings)
        try:
            yield ActiveRun(name, journal, Archive(ARCHIVE, name, settings.agent, by_path=bool(settings.edit)))
        except BadInput:
            if not (resumed or journal.rollout_count() or journal.spending()):
                shutil.rmtree(_RUNS / name)  # As the latest run, it would hide the one before it.
            raise


def lock(folder: Path, patience: float) -> "BaseFileLock":
    """The system lets go of it when the process dies, so it is never stale."""
    from filelock import FileLock

    return FileLock(folder / "lock", timeout=patience, thread_local=False)


def _find(name: str | None) -> str:
    known = run_ids()
    if not known:
        above = next((folder for folder in Path.cwd().parents if (folder / _RUNS).is_dir()), None)
        advice = (
            f"There are runs in {above}, so run this command there."
            if above
            else "Start one with `nooa-opt evolve AGENT.py`."
        )
        raise BadInput(f"There is no run in this folder's {STORE}. {advice}")
    if name and name not in known:
        raise BadInput(f"There is no run {name} in {STORE}. The latest are {', '.join(known[-5:])}.")
    return name or known[-1]


def _create(settings: Settings, identity: Mapping[str, str]) -> str:
    """A run gets its name only when it is whole, and never that of a deleted run whose branches remain."""
    draft = _RUNS / "new"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    with closing(Journal(draft / JOURNAL)) as journal:
        journal.set_fact("settings", settings)
        journal.set_fact("identity", dict(identity))
        journal.set_fact("started", time.time())
    taken = [path.name for folder in (_RUNS, ARCHIVE / "refs/heads") for path in folder.glob("r*")]
    name = f"r{max((int(name[1:]) for name in taken if name[1:].isdecimal()), default=0) + 1}"
    draft.rename(_RUNS / name)
    return name


def _refuse_changes(name: str, before: Mapping[str, str], now: Mapping[str, str]) -> None:
    changes = [_change(part, before.get(part), now.get(part)) for part in {**before, **now}]
    if any(changes):
        raise BadInput(
            f"Cannot resume run {name}: {'; '.join(filter(None, changes))}. "
            "Its scores would no longer be comparable. Undo the change, or start a new run without --resume."
        )


def _change(part: str, before: str | None, now: str | None) -> str:
    if before == now:
        return ""
    is_digest = re.fullmatch(r"[0-9a-f]{12,}", before or now or "")
    changed = f"the {part} {'have' if part.endswith('s') else 'has'} changed"
    return changed if is_digest else f"{changed} from {before or 'none'} to {now or 'none'}"
