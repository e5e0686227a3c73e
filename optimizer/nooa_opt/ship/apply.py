"""Writes a candidate into the agent's files, around any edits of the user's, and takes it out again."""

import difflib
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.records import SEED, Candidate
from nooa_opt.report import words
from nooa_opt.report.measured import as_measured, moving_notes
from nooa_opt.report.review import Review, supported
from nooa_opt.ship.files import read_text, remove_empty_folders, require_writable, write_all, write_whole
from nooa_opt.shipped import data_warning, is_examples
from nooa_opt.store.runs import STORE
from nooa_opt.tree import ENTRY, Tree, is_plain_path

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
    files: tuple[str, ...] = ()  # all that it changed
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rewrite:
    """One file's text as it is, as it should be, and as the candidate has it. None is no file."""

    before: str | None
    after: str | None
    source: str | None


@dataclass(frozen=True)
class _Undo(Rewrite):
    """Its own texts are those of the agent's file."""

    applied: Applied
    others: dict[str, Rewrite] = field(default_factory=dict)

    @property
    def files(self) -> dict[str, Rewrite]:
        return {ENTRY: self, **self.others}


def apply(review: Review, candidate: Candidate) -> Applied:
    measured = as_measured(review, candidate)
    files = {path: rewritten(review, candidate.id, measured.tree, path) for path in touched(review, measured.tree)}
    shipped = [
        data_warning(path) for path, file in files.items() if is_examples(path) and file.after and not file.before
    ]
    applied = replace(_applied(review.id, candidate.id, review.agent, files), notes=(*measured.notes, *shipped))
    if applied.changed:
        _require_writable(review.agent, files)
        others = {path: rewrite for path, rewrite in files.items() if path != ENTRY}
        # The way back is saved first, so that no crash leaves a change without one.
        _save(review.agent, [*_history(review.agent), _Undo(**vars(files[ENTRY]), applied=applied, others=others)])
        _write(review.agent, files)
    return applied


def undo(agent: Path) -> Applied:
    """Take back the last `apply` to this agent, keeping any edits made since."""
    history = _history(agent)
    if not history:
        raise BadInput(f"Nothing has been applied to {agent}, so there is nothing to undo.")
    last, files = history.pop(), {}
    for path, done in last.files.items():
        current = _current(agent, path)
        # Examples that the user has edited stay. They do nothing once the agent no longer names them.
        stays = is_examples(path) and done.before is None and current != done.after
        restored = current if stays else _merged(done.after, current, done.before, agent, path, last.applied.candidate)
        files[path] = Rewrite(current, restored, done.before)
    _require_writable(agent, files)
    _write(agent, files)
    _save(agent, history)
    return _applied(last.applied.run, last.applied.candidate, agent, files)


def require_support(review: Review, candidate: Candidate) -> None:
    if candidate.id == SEED or supported(review.outcome, candidate.id):
        return
    why = "it was not tested on those tasks"
    if test := review.held_out(candidate.id):
        why = f"its verdict is {test.verdict}, at {words.points(test.gain, test.interval)}"
    refusal = f"The held-out test does not support {candidate.id}: {why}. Add --force to apply it anyway."
    raise BadInput(" ".join([refusal, *moving_notes(review)]))


def touched(review: Review, tree: Tree) -> list[str]:
    """The agent's own file, the others that `tree` changes, and those that an earlier apply of the run changed."""
    earlier = (path for entry in _earlier(review) for path in entry.others)
    return list(dict.fromkeys([ENTRY, *tree.files_since(review.seed.tree), *earlier]))


def rewritten(review: Review, candidate: str, tree: Tree, path: str) -> Rewrite:
    """A file as it should be: the candidate's, with the user's own edits carried over."""
    current, theirs = _current(review.agent, path), tree.get(path)
    bases = [review.seed.tree.get(path), *(x.files[path].source for x in _earlier(review) if path in x.files)]
    # The user edited the seed or a candidate applied before, whichever the file is closest to.
    base = current if current in (*bases, theirs) else min(bases, key=lambda text: _distance(text, current))
    return Rewrite(current, _merged(base, current, theirs, review.agent, path, candidate), theirs)


def place_of(agent: Path, path: str) -> Path:
    """A run may be another person's, so its paths are checked again where they are used."""
    if path != ENTRY and not (is_plain_path(path) and Path(path).resolve().is_relative_to(Path.cwd().resolve())):
        raise BadInput(f"Will not write {path!r}, which is not a path inside the working folder. Nothing was changed.")
    return Path(path) if path else agent


def _current(agent: Path, path: str) -> str | None:
    place = place_of(agent, path)
    return read_text(place) if path == ENTRY or place.exists() else None


def _applied(run: str, candidate: str, agent: Path, files: Mapping[str, Rewrite]) -> Applied:
    changed = tuple(path or os.path.relpath(agent) for path, file in files.items() if file.after != file.before)
    merged = any(file.after != file.source for file in files.values())
    return Applied(run, candidate, str(agent), bool(changed), merged, files=changed)


def _require_writable(agent: Path, files: Mapping[str, Rewrite]) -> None:
    for path in (path for path, file in files.items() if file.after != file.before):
        require_writable(place_of(agent, path), with_folders=True)


def _write(agent: Path, files: Mapping[str, Rewrite]) -> None:
    changed = {place_of(agent, path): file.after for path, file in files.items() if file.after != file.before}
    write_all(changed)
    for place in (place for place, text in changed.items() if text is None):
        remove_empty_folders(place)


def _merged(
    base: str | None, ours: str | None, theirs: str | None, agent: Path, path: str, candidate: str
) -> str | None:
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    from nooa_opt.rewrite.edits.merge import MergeConflict
    from nooa_opt.rewrite.syntax.outline import syntax_error
    from nooa_opt.rewrite.trees.kinds import is_python
    from nooa_opt.rewrite.trees.merge import merge_file

    try:
        if base is None or ours is None or theirs is None:
            raise MergeConflict(["whether the file exists" if base is not None else "a new file that both create"])
        if is_python(path, base) and (error := syntax_error(ours)):
            raise BadInput(f"{place_of(agent, path)}, line {error.lineno or 1}: {error.msg}. Nothing was changed.")
        return merge_file(path, base, ours, theirs)
    except MergeConflict as conflict:
        raise Conflict(
            f"Your edits to {path or agent.name} and those of {candidate} conflict in {', '.join(conflict.symbols)}. "
            f"Nothing was changed. Undo your edit there, or merge by hand from `nooa-opt diff {candidate}`."
        ) from conflict


def _distance(first: str | None, second: str | None) -> float:
    return 1 - difflib.SequenceMatcher(None, (first or "").splitlines(), (second or "").splitlines()).ratio()


def _earlier(review: Review) -> list[_Undo]:
    return [entry for entry in _history(review.agent) if entry.applied.run == review.id]


def _history_file(agent: Path) -> Path:
    return APPLIED / f"{hashlib.sha256(os.fsencode(os.path.relpath(agent.resolve()))).hexdigest()[:16]}.json"


def _history(agent: Path) -> list[_Undo]:
    path = _history_file(agent)
    try:
        return TypeAdapter(list[_Undo]).validate_json(path.read_bytes()) if path.exists() else []
    except ValidationError as error:
        raise BadInput(f"{path} is damaged. Delete it to continue. Earlier applies then cannot be undone.") from error


def _save(agent: Path, history: list[_Undo]) -> None:
    APPLIED.mkdir(exist_ok=True)
    write_whole(_history_file(agent), TypeAdapter(list[_Undo]).dump_json(history).decode())
