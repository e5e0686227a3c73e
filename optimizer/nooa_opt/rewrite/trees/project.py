"""Which files a rewrite may change, and which it may only read."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nooa_opt.shipped import is_examples
from nooa_opt.tree import ENTRY, Tree, is_plain_path


@dataclass(frozen=True, eq=False)
class Project:
    seed: Tree
    entry: str = "agent.py"  # the path of the agent's own file
    edit: tuple[str, ...] = ()  # the files and folders that the user named
    editable: Callable[[str], bool] = lambda _: False
    readable: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_one_file(self) -> bool:
        return not (self.edit or self.readable) and all(map(is_examples, self.seed.files))

    def path_of(self, path: str) -> str:
        return path or self.entry

    def visible(self, tree: Tree) -> dict[str, str]:
        """Every file that a reflector may read, by its real path."""
        return {**self.readable, **tree.files, self.entry: tree.source}

    def refusal(self, path: str, tree: Tree) -> str | None:
        """Why a rewrite of `tree` may not write this path."""
        if path == ENTRY or path in self.seed.files:
            return None
        if path in self.readable:
            return (
                f"{path} may be read, but not edited. A fix there needs a run with `--edit {path}`. "
                "Until then, the right reply is a diagnosis that says so, with no code to work round it."
            )
        if not is_plain_path(path):
            return f"{path!r} is not a plain path below the working folder."
        if not self.editable(path):
            return f"{path} may not be edited or added. Only {', '.join([self.entry, *self.edit])} may."
        # Some file systems ignore case, and none has a file and a folder of one name.
        wanted = f"{path.casefold()}/"
        others = ((other, f"{other.casefold()}/") for other in (self.entry, *tree.files) if other != path)
        clash = next((other for other, name in others if name.startswith(wanted) or wanted.startswith(name)), None)
        return f"{path} cannot be added beside {clash}." if clash else None


def entry_path(agent: str | Path) -> str:
    """The agent's path from the working folder or, if it lies elsewhere, its name."""
    for path in (Path(agent).absolute(), Path(agent).resolve()):
        if is_plain_path(relative := Path(os.path.relpath(path)).as_posix()):
            return relative
    return Path(agent).name
