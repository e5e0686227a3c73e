"""A candidate's files, and the names of the symbols in them."""

from collections.abc import Iterator, Mapping

ENTRY = ""  # the agent's own file, whose path may lie anywhere
_CLOSED = (".git", "git~1", ".nooa-opt")
_LONGEST_NAME = 200  # bytes, which every file system takes


class Tree(Mapping[str, str]):
    """Texts by path. Trees share the texts that they have in common, so comparing two of them is cheap."""

    def __init__(self, source: str, files: Mapping[str, str] | None = None) -> None:
        self.source, self.files = source, files or {}

    def __getitem__(self, path: str) -> str:
        return self.source if path == ENTRY else self.files[path]

    def __iter__(self) -> Iterator[str]:
        return iter((ENTRY, *self.files))

    def __len__(self) -> int:
        return len(self.files) + 1

    def __hash__(self) -> int:
        return hash((self.source, frozenset(self.files.items())))

    def __or__(self, changes: Mapping[str, str]) -> "Tree":
        others = {path: text for path, text in changes.items() if path != ENTRY}
        return Tree(changes.get(ENTRY, self.source), {**self.files, **others} if others else self.files)

    def since(self, earlier: "Tree") -> dict[str, str]:
        """The files that are new or changed, with the agent's own first."""
        return ({ENTRY: self.source} if self.source != earlier.source else {}) | self.files_since(earlier)

    def files_since(self, earlier: "Tree") -> dict[str, str]:
        """The same, without the agent's own."""
        return {path: text for path, text in self.files.items() if text != earlier.files.get(path)}

    def differences(self, other: "Tree") -> list[str]:
        """The paths whose texts differ, or that only one of the two has."""
        return sorted({*self.since(other), *other.since(self)})


def qualified(path: str, symbol: str) -> str:
    """`path::Class.method`. A symbol of the agent's own file needs no path, and a whole file no symbol."""
    return "::".join(filter(None, [path, symbol]))


def is_script(content: str | bytes) -> bool:
    """Such a file is executable in rollouts, and so wherever it is added."""
    return content[:2] in ("#!", b"#!")


def new_git_mode(text: str) -> str:
    return "100755" if is_script(text) else "100644"


def is_plain_path(path: str) -> bool:
    """Whether a path names a file below the working folder, and outside git's and our own records."""
    parts = path.split("/")
    if not path.isprintable() or "\\" in path or ":" in path:
        return False
    return all(x.lower().rstrip(". ") not in ("", "~", *_CLOSED) and len(x.encode()) <= _LONGEST_NAME for x in parts)
