"""The git archive: a commit for each candidate, and a branch for each run's front."""

import dataclasses
import io
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import git
from gitdb import IStream

from nooa_opt.records import Candidate, Outcome

_AUTHOR = git.Actor("nooa-opt", "nooa-opt@localhost")


class Archive:
    def __init__(self, path: Path, run: str, file_name: str) -> None:
        self._repo = git.Repo(path) if path.exists() else git.Repo.init(path, bare=True)
        self._run, self._file_name = run, file_name

    def close(self) -> None:
        self._repo.close()

    def add(self, candidate: Candidate) -> None:
        message = f"{candidate.id}: {candidate.operator}\n\n{candidate.reason}"
        self._commit(candidate.id, {self._file_name: candidate.source}, message, candidate.parents)

    def set_front(self, outcome: Outcome, sources: Mapping[str, str]) -> None:
        members = [member.id for member in outcome.front]
        files = {f"{member}.py": sources[member] for member in members}
        files["front.json"] = json.dumps([dataclasses.asdict(member) for member in outcome.front], indent=2)
        earlier = ["front"] if f"{self._run}/front" in self._repo.heads else []
        self._commit("front", files, f"front: {', '.join(members)}", earlier + members)
        self._repo.git.symbolic_ref("HEAD", f"refs/heads/{self._run}/front")

    def _commit(self, branch: str, files: Mapping[str, str], message: str, parents: Iterable[str]) -> None:
        entries = (f"100644 {name}\0".encode() + self._put("blob", files[name].encode()) for name in sorted(files))
        tree = git.Tree(self._repo, self._put("tree", b"".join(entries)), path="")
        commits = [self._repo.commit(f"{self._run}/{parent}") for parent in parents]
        commit = git.Commit.create_from_tree(self._repo, tree, message, commits, author=_AUTHOR, committer=_AUTHOR)
        self._repo.git.update_ref(f"refs/heads/{self._run}/{branch}", commit.hexsha)

    def _put(self, kind: str, data: bytes) -> bytes:
        return bytes(self._repo.odb.store(IStream(kind, len(data), io.BytesIO(data))).binsha)
