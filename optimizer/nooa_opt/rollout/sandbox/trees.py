"""Writes out each candidate's version of the user's project, for its rollouts to read in place of the user's.

Real files work for any library and any program, on every system. A tree is written once, and no rollout can change it.
"""

import base64
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from nooa_opt.rollout.worker.paths import is_secret
from nooa_opt.rollout.worker.policy import Policy
from nooa_opt.tree import is_script


def _encoded(texts: Mapping[str, str]) -> dict[str, bytes]:
    return {name: text.encode(errors="replace") for name, text in texts.items()}


class Trees:
    def __init__(self, policy: Policy, home: Path) -> None:
        self._policy, self._project, self._home = policy, Path(policy.project), home
        self._made: dict[str, Path] = {}
        code = {Path(file): text for file, text in policy.modules.values()}
        inside = {path.relative_to(self._project): code[path] for path in code if self._project in path.parents}
        self._seed = _encoded({str(name): text for name, text in inside.items()} | dict(policy.files))
        self._seed |= {name: base64.b64decode(data) for name, data in policy.assets.items()}

    def with_changes(self, changes: Mapping[str, str]) -> Path:
        """The folder that holds the seed's files, with these in their place."""
        key = hashlib.sha256(json.dumps(sorted(changes.items())).encode()).hexdigest()[:16]
        if key not in self._made:
            tree = self._home / f"tree-{key}"
            shutil.rmtree(tree, ignore_errors=True)  # An earlier try may have met a full disk.
            self._write(tree, changes)
            self._made[key] = tree
        return self._made[key]

    def _write(self, tree: Path, changes: Mapping[str, str]) -> None:
        # Unchanged files are hard links to the seed's copy, unless a rollout could write through them.
        shared = self.with_changes({}) if changes and self._policy.confined else None
        files = self._seed | _encoded(changes)
        folders = [name for name in self._policy.edited if name not in files]
        for folder in {".", *folders, *(str(Path(name).parent) for name in files)}:
            (tree / folder).mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            if shared and name not in changes:
                (tree / name).hardlink_to(shared / name)
            else:
                (tree / name).write_bytes(data)
                if is_script(data):
                    (tree / name).chmod(0o755)
        granted = map(Path, self._policy.readable if self._policy.confined else [self._policy.project])
        self._link(tree, (self._project if path in self._project.parents else path for path in granted))

    def _link(self, tree: Path, granted: Iterable[Path]) -> None:
        """Adds links to what else the rollout may read. Where a folder is in the tree already, they go inside it."""
        for path in (path for path in granted if path.is_relative_to(self._project)):
            place, real = tree / path.relative_to(self._project), path.resolve()
            if place.parent.resolve() != place.parent or place.is_symlink():
                continue  # It is reached through a link already, and nothing may be made in the user's folders.
            if not place.exists():
                copy = tree / os.path.relpath(real, self._project)
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(copy if real != path and self._project in real.parents and copy.exists() else path)
            elif place.is_dir() and path.is_dir():
                self._link(tree, [entry for entry in path.iterdir() if not is_secret(entry)])
