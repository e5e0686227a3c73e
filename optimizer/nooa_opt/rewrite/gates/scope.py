"""What a rewrite may touch, by `--only`, `--freeze` and `# nooa-opt: freeze` comments."""

import difflib
import operator
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from nooa_opt.errors import BadInput
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.changes import Change, imported
from nooa_opt.rewrite.syntax.markdown import sections, with_subsections
from nooa_opt.rewrite.syntax.surfaces import SURFACES, Surface
from nooa_opt.rewrite.trees.changes import file_changes
from nooa_opt.rewrite.trees.kinds import is_python, language_of, python_files
from nooa_opt.rewrite.trees.project import Project
from nooa_opt.tree import ENTRY, Tree, qualified


class Scope:
    """A change must be to an open symbol and on open surfaces. A class, file or folder stands for all in it."""

    def __init__(self, project: Project, only: Sequence[str] = (), freeze: Sequence[str] = ()) -> None:
        self.project, self.seed = project, project.seed
        only, freeze = _split(only), _split(freeze)
        asked = [surface for surface in SURFACES if surface in only] or SURFACES
        self.surfaces: tuple[Surface, ...] = tuple(surface for surface in asked if surface not in freeze)
        self.only = self._symbols("--only", only)
        self.frozen = self._symbols("--freeze", freeze)
        for path, text in marked_files(self.seed).items():
            self.frozen += [qualified(path, name) for name, x in read.outline(text).items() if x.marked("freeze")]
        if not self.surfaces or (self.only and all(self._under(self._file(x), x, self.frozen) for x in self.only)):
            raise BadInput("Everything that may be changed is also frozen. Loosen --only, --freeze or the comments.")

    def _symbols(self, option: str, names: Sequence[str]) -> list[str]:
        found = []
        for name in (name for name in names if name not in SURFACES):
            if not (matches := self._matches(name, {**self.seed.files, self.project.entry: self.seed.source})):
                raise BadInput(f"{option} {name}: {self._unknown(name)}")
            found += matches
        return found

    def _matches(self, name: str, files: Mapping[str, str]) -> list[str]:
        """A symbol, in one file or in any, or else a file or a folder."""
        place, _, wanted = name.rpartition("::")
        found = []
        for path, text in files.items():
            if posixpath.normpath(place or path) == path and wanted.rpartition(".")[2] in text:
                found += [qualified(self._key(path), symbol) for symbol in _named(path, text, wanted)]
        path = posixpath.normpath(name)
        return found or [x for x in (path, f"{path}/") if any(_holds(x, other) for other in files)]

    def _unknown(self, name: str) -> str:
        if matches := self._matches(name, self.project.readable):
            path = matches[0].partition("::")[0]
            return f"{path} may not be edited. Add --edit {path}."
        files = python_files(self.seed).items()
        symbols = [(path, symbol) for path, text in files for symbol in read.outline(text).values()]
        choices = [x for path, symbol in symbols for x in (qualified(path, symbol.name), symbol.short_name)]
        near = difflib.get_close_matches(name, [*SURFACES, *choices, *self.seed.files], 1)
        hint = f" Did you mean {near[0]}?" if near else ""
        return f"that is neither a name in the agent nor a kind of change ({', '.join(SURFACES)}).{hint}"

    def _key(self, path: str) -> str:
        return ENTRY if path == self.project.entry else path

    def _file(self, name: str) -> str:
        """The file or folder that a name of `only` or `frozen` lies in."""
        path = name.partition("::")[0]
        return path if path in self.seed or path.endswith("/") else ENTRY

    def _under(self, path: str, symbol: str, names: Iterable[str]) -> bool:
        is_part = _is_part if language_of(path) == "python" else operator.eq
        return any(_holds(name, self.project.path_of(path)) or is_part(symbol, name) for name in names)

    def allows(self, symbol: str, surface: Surface, path: str = ENTRY) -> bool:
        symbol = qualified(path, symbol)
        return surface in self.surfaces and not self._under(path, symbol, self.frozen) and self._listed(path, symbol)

    def _listed(self, path: str, symbol: str) -> bool:
        return not self.only or self._under(path, symbol, self.only)

    @property
    def chosen_files(self) -> set[str]:
        """Those that `--only` names, or names a symbol of."""
        return set(map(self._file, self.only))

    def rules(self) -> list[str]:
        """The limits, in sentences for a reflector."""
        rules = []
        if self.only:
            rules.append(f"Change only {', '.join(self.only)}. You may add definitions for these to use.")
        if self.frozen:
            rules.append(f"Leave {', '.join(self.frozen)} exactly as written.")
        if len(self.surfaces) < len(SURFACES):
            rules.append(f"Change nothing but: {'; '.join(_WORDS[surface] for surface in self.surfaces)}.")
        return rules

    def objection(self, tree: Tree, paths: Collection[str]) -> str | None:
        """Why one of these files is out of scope. It is held against the seed, so no lineage drifts out by steps."""
        if not (self.only or self.frozen or len(self.surfaces) < len(SURFACES)):
            return None
        needed = self._needed(tree)
        for change in (change for path in paths for change in file_changes(self.seed, tree, path)):
            if self._under(change.file, change.symbol, self.frozen):
                return f"{change.symbol} is frozen, but was {change.kind}."
            if closed := [surface for surface in change.surfaces if surface not in self.surfaces]:
                return f"{change.symbol} changes {_WORDS[closed[0]]}, which this run leaves alone."
            is_needed = change.kind == "added" and self._under(change.file, change.symbol, needed)
            if not (self._listed(change.file, change.symbol) or _is_import(change) or is_needed):
                return f"{change.symbol} was {change.kind}, but only {', '.join(self.only)} may change."
        for path in paths:
            was, now = (imported(x) if is_python(path, x) else {} for x in (self.seed.get(path, ""), tree[path]))
            rebound = (qualified(path, name) for name in now if now[name] != was.get(name))
            if frozen := next((name for name in rebound if self._under(path, name, self.frozen)), None):
                return f"{frozen} is frozen, but an import replaces it."
        return None

    def _needed(self, tree: Tree) -> set[str]:
        """The new definitions and files that open symbols use, directly or through others that are new."""
        changed = tree.since(self.seed) if self.only else {}
        waiting, fresh, mentions = [], [], ""
        for path, text in changed.items():
            if is_python(path, self.seed.get(path, ""), text):
                symbols, old = read.outline(text), read.outline(self.seed.get(path, ""))
                waiting += [x for name, x in symbols.items() if self._listed(path, qualified(path, name))]
                fresh += [(path, x) for name, x in symbols.items() if name not in old]
            elif path in self.chosen_files:
                mentions += text
        used: set[str] = set()
        while waiting:
            symbol = waiting.pop()
            names = read.names_in(*symbol.nodes) - used
            used, mentions = used | names, mentions + symbol.text
            waiting += [x for _, x in fresh if x.short_name in names]
        wanted = [(path, x.name) for path, x in fresh if "#" not in x.name and x.short_name in used]
        named = {path for path in changed if path not in self.seed and posixpath.basename(path) in mentions}
        return named | {qualified(path, name) if path in self.seed else path for path, name in wanted}


def marked_files(tree: Tree) -> dict[str, str]:
    """The Python files that may hold a `# nooa-opt:` comment."""
    return {path: text for path, text in tree.items() if re.search(read.MARK, text, re.I) and is_python(path, text)}


def _named(path: str, text: str, wanted: str) -> list[str]:
    """A file's symbols of that name. A section brings its subsections."""
    if is_python(path, text):
        symbols = {name: x for name, x in read.outline(text).items() if not isinstance(x.node, read.Import)}
        return [wanted] if wanted in symbols else [name for name, x in symbols.items() if x.short_name == wanted]
    found = sections(text) if language_of(path) == "markdown" else {}
    return with_subsections(found, wanted) if wanted in found else []


_WORDS: dict[Surface, str] = {
    "docstring": "docstrings",
    "signature": "signatures and types",
    "helper": "Python code",
    "strategy": "strategies and which methods the model implements",
    "context": "context policy",
    "model": "the choice of model",
}


def _split(names: Sequence[str]) -> list[str]:
    """Takes `a,b` as two names, and a surface in the plural as that surface."""
    plain = [part.strip() for name in names for part in name.split(",") if part.strip()]
    spellings = {surface + ending: surface for surface in SURFACES for ending in ("", "s")} | {"strategies": "strategy"}
    return [spellings.get(name, name) for name in plain]


def _holds(name: str, path: str) -> bool:
    return name == path or (name.endswith("/") and path.startswith(name))


def _is_part(symbol: str, name: str) -> bool:
    return symbol == name or symbol.startswith((f"{name}.", f"{name}#", f"{name}["))


def _is_import(change: Change) -> bool:
    return change.symbol.removeprefix(f"{change.file}::").startswith(("import ", "from ")) and not change.surfaces
