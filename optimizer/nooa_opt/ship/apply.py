"""Writes a candidate into the agent's file, around any edits of the user's, and takes it out again."""

import difflib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.records import SEED, Candidate
from nooa_opt.report import words
from nooa_opt.report.review import Review, supported
from nooa_opt.ship.files import read_text, require_writable, write_whole
from nooa_opt.store.runs import STORE

APPLIED = STORE / "applied"


class Conflict(RunStopped):
    """The user and the candidate changed the same code. Nothing was written."""


@dataclass(frozen=True)
class Applied:
    """What a command did. `merged` says that the result holds edits which the run never measured."""

    run: str
    candidate: str
    file: str
    changed: bool
    merged: bool = False
    branch: str | None = None
    commit: str | None = None


@dataclass(frozen=True)
class _Undo:
    applied: Applied
    before: str
    after: str
    source: str  # the candidate's own


def apply(review: Review, candidate: Candidate) -> Applied:
    current = read_text(review.agent)
    wanted = rewritten(review, candidate, current)
    applied = Applied(review.id, candidate.id, str(review.agent), wanted != current, wanted != candidate.source)
    if applied.changed:
        require_writable(review.agent)
        # The way back is saved first, so that no crash leaves a change without one.
        _save(review.agent, [*_history(review.agent), _Undo(applied, current, wanted, candidate.source)])
        write_whole(review.agent, wanted)
    return applied


def undo(agent: Path) -> Applied:
    """Take back the last `apply` to this file, keeping any edits made since."""
    history = _history(agent)
    if not history:
        raise BadInput(f"Nothing has been applied to {agent}, so there is nothing to undo.")
    last, current = history.pop(), read_text(agent)
    restored = _merged(last.after, current, last.before, agent, last.applied.candidate)
    require_writable(agent)
    write_whole(agent, restored)
    _save(agent, history)
    return Applied(last.applied.run, last.applied.candidate, str(agent), restored != current, restored != last.before)


def require_support(review: Review, candidate: Candidate) -> None:
    if candidate.id == SEED or supported(review.outcome, candidate.id):
        return
    why = "it was not tested there"
    if test := review.held_out(candidate.id):
        why = f"its verdict is {test.verdict}, at {words.points(test.gain, test.interval)}"
    raise BadInput(f"The held-out test does not support {candidate.id}: {why}. Add --force to apply it anyway.")


def rewritten(review: Review, candidate: Candidate, current: str) -> str:
    """The file as it should be: the candidate, with the user's own edits carried over."""
    earlier = [entry.source for entry in _history(review.agent) if entry.applied.run == review.id]
    bases = [review.candidate(SEED).source, *earlier, candidate.source]
    # The user edited the seed or a candidate applied before, whichever the file is closest to.
    base = current if current in bases else min(bases[:-1], key=lambda source: _distance(source, current))
    return _merged(base, current, candidate.source, review.agent, candidate.id)


def _merged(base: str, ours: str, theirs: str, agent: Path, candidate: str) -> str:
    if ours in (base, theirs):
        return theirs
    from nooa_opt.rewrite.merge import MergeConflict, merge
    from nooa_opt.rewrite.outline import syntax_error

    if error := syntax_error(ours):
        raise BadInput(f"{agent}, line {error.lineno or 1}: {error.msg}. Nothing was changed.")
    try:
        return merge(base, ours, theirs)
    except MergeConflict as conflict:
        raise Conflict(
            f"Your edits to {agent.name} and those of {candidate} conflict in {', '.join(conflict.symbols)}. "
            f"Nothing was changed. Undo your edit there, or merge by hand from `nooa-opt diff {candidate}`."
        ) from conflict


def _distance(first: str, second: str) -> float:
    return 1 - difflib.SequenceMatcher(None, first.splitlines(), second.splitlines()).ratio()


def _history_file(agent: Path) -> Path:
    return APPLIED / f"{hashlib.sha256(os.fsencode(os.path.relpath(agent.resolve()))).hexdigest()[:16]}.json"


def _history(agent: Path) -> list[_Undo]:
    path = _history_file(agent)
    try:
        return TypeAdapter(list[_Undo]).validate_json(path.read_bytes()) if path.exists() else []
    except ValidationError as error:
        raise BadInput(f"{path} is damaged. Delete it to go on, which gives up undoing earlier applies.") from error


def _save(agent: Path, history: list[_Undo]) -> None:
    APPLIED.mkdir(exist_ok=True)
    write_whole(_history_file(agent), TypeAdapter(list[_Undo]).dump_json(history).decode())
