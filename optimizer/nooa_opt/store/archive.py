"""The git archive: a commit for each candidate, and a branch for each run's front.

Objects and branches are written by renaming whole files. Each run has its own branches, so there is no lock to go
stale, and a full disk or a kill leaves nothing half written.
"""

import dataclasses
import hashlib
import json
import shutil
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from nooa_opt.errors import BadInput
from nooa_opt.records import Candidate, Outcome
from nooa_opt.rewrite.trees.project import entry_path
from nooa_opt.store.disk import replace, saving
from nooa_opt.store.git import GitFailed, git

_AUTHOR = "nooa-opt <nooa-opt@localhost>"
_FILE, _FOLDER = "100644", "40000"
_FORMATS = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}


def create_archive(path: Path) -> None:
    draft = path.with_suffix(".new").absolute()
    shutil.rmtree(draft, ignore_errors=True)
    git(draft.parent, "init", "--bare", "--template=", str(draft), **_FORMATS)
    draft.rename(path)


def require_sound(path: Path) -> None:
    _git(path, "rev-parse", "--git-dir")


def _git(path: Path, *arguments: str) -> str:
    try:
        return git(path.parent, f"--git-dir={path.absolute()}", *arguments)
    except GitFailed as error:
        cause = str(error).splitlines()[-1:]
        raise BadInput(
            f"{path} is damaged ({''.join(cause)}). Move it away, and a new one is made. "
            "The journals hold every candidate, and a resumed run writes its branches again."
        ) from error


def _as_text(message: str) -> str:
    """`git log` hands control characters to the terminal, so they are spelt out."""
    return "".join(x if x.isprintable() or x in "\n\t" else ascii(x)[1:-1] for x in message.replace("\r\n", "\n"))


class _Commit(NamedTuple):
    name: str
    tree: str
    parents: list[str]


class Archive:
    def __init__(self, path: Path, run: str, agent: str, *, by_path: bool = False) -> None:
        """`by_path` puts the agent's file at its path, as it must be among other files."""
        self._path, self._run = path.absolute(), run
        self._entry = entry_path(agent) if by_path else Path(agent).name
        self._left_off = entry_path(agent).removesuffix(self._entry)  # its examples must still lie beside it
        self._blobs: dict[str, bytes] = {}  # by text, so that a file which many candidates hold is hashed once
        self._folders: dict[str, str] = {}  # the trees of those candidates that have several files
        # Only this run moves its branches, so they are read once.
        columns = "--format=%(refname:lstrip=3) %(objectname) %(tree) %(parent)"
        rows = map(str.split, _git(path, "for-each-ref", columns, self._ref("")).splitlines())
        self._tips = {branch: _Commit(name, tree, parents) for branch, name, tree, *parents in rows}

    def add(self, candidate: Candidate) -> None:
        """Commits a candidate on its parents, unless it is there already."""
        with saving(self._path):
            others = {path.removeprefix(self._left_off): text for path, text in candidate.files.items()}
            tree = self._tree(others | {self._entry: candidate.source})
            if candidate.files:
                self._folders[candidate.id] = tree
            parents, known = self._names(candidate.parents), self._tips.get(candidate.id)
            if known and (known.tree, known.parents) == (tree, parents):
                return
            headline = f"{candidate.id} ({candidate.operator}) {candidate.reason}".strip().splitlines()[0]
            message = f"{headline[:71]}…" if len(headline) > 72 else headline
            if candidate.reason.strip() not in message:
                message += f"\n\n{candidate.reason.strip()}"
            self._commit(candidate.id, tree, parents, message)
            if "front" not in self._tips:
                self._show(candidate.id)

    def set_front(self, outcome: Outcome, sources: Mapping[str, str]) -> None:
        """Commits the front's files and figures, if they have changed. `git log` then starts from the best."""
        folders = {member.id: self._folders[member.id] for member in outcome.front if member.id in self._folders}
        files = {f"{member.id}.py": sources[member.id] for member in outcome.front if member.id not in folders}
        files["front.json"] = json.dumps([dataclasses.asdict(member) for member in outcome.front], indent=2) + "\n"
        with saving(self._path):
            tree, last = self._tree(files, folders), self._tips.get("front")
            if not last or last.tree != tree:
                figures = ", ".join(f"{member.id} {member.score:.3f}" for member in outcome.front)
                self._commit("front", tree, self._names(["front"]), f"front of {self._run}: {figures}")
            self._show(outcome.best.id)

    def _ref(self, branch: str) -> str:
        return f"refs/heads/{self._run}/{branch}"

    def _names(self, branches: Iterable[str]) -> list[str]:
        return [self._tips[branch].name for branch in dict.fromkeys(branches) if branch in self._tips]

    def _show(self, branch: str) -> None:
        """Makes this the branch that a plain `git log` starts from."""
        self._write("HEAD", f"ref: {self._ref(branch)}\n".encode())

    def _commit(self, branch: str, tree: str, parents: list[str], message: str) -> None:
        signature = f"{_AUTHOR} {int(time.time())} +0000"
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        lines += [f"author {signature}", f"committer {signature}", "", _as_text(message), ""]
        commit = self._put("commit", "\n".join(lines).encode()).hex()
        self._write(self._ref(branch), f"{commit}\n".encode())
        self._tips[branch] = _Commit(commit, tree, parents)

    def _tree(self, files: Mapping[str, str], folders: Mapping[str, str] | None = None) -> str:
        """Stores files by their paths, beside `folders` that are stored already."""
        entries = {f"{name}/": (_FOLDER, bytes.fromhex(tree)) for name, tree in (folders or {}).items()}
        below: dict[str, dict[str, str]] = defaultdict(dict)
        for path, text in files.items():
            name, slash, rest = path.partition("/")
            if slash:
                below[name][rest] = text
            else:
                entries[name] = _FILE, self._blob(text)
        entries |= {f"{name}/": (_FOLDER, bytes.fromhex(self._tree(inside))) for name, inside in below.items()}
        # Git sorts a folder as if its name ended in a slash.
        rows = (f"{mode} {name.rstrip('/')}\0".encode() + stored for name, (mode, stored) in sorted(entries.items()))
        return self._put("tree", b"".join(rows)).hex()

    def _blob(self, text: str) -> bytes:
        if text not in self._blobs:
            self._blobs[text] = self._put("blob", text.encode(errors="backslashreplace"))
        return self._blobs[text]

    def _put(self, kind: str, data: bytes) -> bytes:
        # Written here, as starting git for each object would cost more than the rest of a search step.
        stored = f"{kind} {len(data)}\0".encode() + data
        name = hashlib.sha1(stored, usedforsecurity=False).hexdigest()
        place = f"objects/{name[:2]}/{name[2:]}"
        if not (self._path / place).exists():
            self._write(place, zlib.compress(stored))
        return bytes.fromhex(name)

    def _write(self, place: str, data: bytes) -> None:
        replace(self._path / place, data, draft=self._path / f"draft-{self._run}")
