"""Follows the imports between a project's files."""

import ast
import posixpath
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.trees.kinds import is_python


class _Use(NamedTuple):
    level: int  # the dots of a relative import
    module: str
    name: str = ""
    certain: bool = True  # in `from a import b` and then `b.c`, there may be no module `a.b`


class Links:
    """`files` go by their real paths. Each text is parsed once, however many candidates hold it."""

    def __init__(self, files: Mapping[str, str], entry: str) -> None:
        self.files, self.entry = files, entry
        self._folders = {path[:end] for path in files for end, x in enumerate(path) if x == "/"}

    def imported_by(self, path: str) -> Iterator[str]:
        for use in self._uses(path):
            for place in self._places(path, use):
                yield from filter(None, [self._module(place), use.name and self._module(f"{place}/{use.name}")])

    def distances(self) -> dict[str, int]:
        """How many imports lie between the agent's file and each module that it reaches."""
        found, waiting = {self.entry: 0}, [self.entry]
        for path in waiting:
            for other in self.imported_by(path):
                if other not in found:
                    found[other] = found[path] + 1
                    waiting.append(other)
        return found

    def broken(self, editable: Callable[[str], bool]) -> Iterator[str]:
        """A sentence for each import that will fail. Only in an editable folder is every module known."""
        for path in self.files:
            for use in self._uses(path):
                places = self._places(path, use)
                place = next((x for x in places if self._module(x) or x in self._folders), None)
                if place is None:
                    inside = use.certain and (use.level or "." in use.module)
                    absent = (x for x in places if posixpath.dirname(x) in self._folders and editable(f"{x}.py"))
                    if inside and (missing := next(absent, None)):
                        yield f"{path} imports {missing}.py, which does not exist."
                elif use.name and (module := self._module(place)) and not self._has(module, place, use.name, editable):
                    yield f"{path} uses {use.name} from {module}, which does not define it."

    def _has(self, module: str, place: str, name: str, editable: Callable[[str], bool]) -> bool:
        names = defined_in(self.files[module]) if is_python(module, self.files[module]) else {"*"}
        inner = f"{place}/{name}"
        unknown = module.endswith("/__init__.py") and not editable(f"{inner}.py")
        return bool({name, "*", "__getattr__"} & names or unknown or self._module(inner) or inner in self._folders)

    def _uses(self, path: str) -> tuple[_Use, ...]:
        return _uses(self.files[path]) if is_python(path, self.files[path]) else ()

    def _places(self, path: str, use: _Use) -> list[str]:
        """Where the module may be, without its suffix."""
        if use.level:
            roots = ["/".join(path.split("/")[: -use.level])]
        elif use.module.partition(".")[0] in sys.stdlib_module_names:
            roots = []
        else:
            roots = [self._root(path), self._root(self.entry), posixpath.dirname(self.entry), "", "src"]
        return [posixpath.join(root, *use.module.split(".")).rstrip("/") for root in dict.fromkeys(roots)]

    def _root(self, path: str) -> str:
        while (path := posixpath.dirname(path)) and f"{path}/__init__.py" in self.files and path != "/":
            pass
        return path

    def _module(self, place: str) -> str | None:
        return next((path for path in (f"{place}/__init__.py", f"{place}.py") if path in self.files), None)


@lru_cache(maxsize=4096)
def _uses(source: str) -> tuple[_Use, ...]:
    """What a file imports, and what it then reads from a module by `module.name`."""
    nodes = list(ast.walk(read.parse(source)))
    uses, modules = [], {}
    for node in nodes:
        for alias in node.names if isinstance(node, read.Import) else ():
            if isinstance(node, ast.ImportFrom):
                uses.append(_Use(node.level, node.module or "", alias.name.strip("*")))
                modules[read.bound_by(alias)] = _Use(
                    node.level, f"{node.module or ''}.{alias.name}".lstrip("."), certain=False
                )
            else:
                uses.append(_Use(0, alias.name))
                modules[alias.asname or alias.name] = uses[-1]
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and not node.attr.startswith("__"):
            owner = ast.unparse(node.value) if isinstance(node.value, ast.Name | ast.Attribute) else ""
            uses += [modules[owner]._replace(name=node.attr)] if owner in modules else []
    return tuple(dict.fromkeys(uses))


@lru_cache(maxsize=4096)
def defined_in(source: str, *, imports: bool = True) -> set[str]:
    """The names that a module binds, under any `if` or `try`."""
    names: set[str] = set()
    nodes: list[ast.AST] = [read.parse(source)]
    for node in nodes:
        if isinstance(node, read.Definition):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.update([read.bound_by(node)] * imports)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        else:
            nodes += ast.iter_child_nodes(node)
    return names
