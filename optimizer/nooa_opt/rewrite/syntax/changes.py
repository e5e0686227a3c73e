"""What a rewrite changed, symbol by symbol, and what in it deserves a second look."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from nooa_opt.rewrite.syntax.outline import Function, Import, Symbol, called, fields_of, members_of, outline, parse
from nooa_opt.rewrite.syntax.surfaces import Surface, surfaces_changed
from nooa_opt.tree import ENTRY, qualified

Kind = Literal["added", "removed", "changed"]
NoticeKind = Literal["import", "file", "network", "process", "dynamic", "examples", "usage", "model"]

# Each name stands for all that lies under it. One that starts with a dot is a method of any object.
_REACH: dict[NoticeKind, str] = {
    "file": "open io.open os.open os.remove os.unlink os.rename os.replace os.mkdir os.makedirs os.rmdir os.listdir "
    "os.scandir os.walk os.chmod pathlib shutil glob tempfile fileinput sqlite3 shelve dbm zipfile tarfile "
    "nooa.TextSkill nooa.memory .open .read_text .read_bytes .write_text .write_bytes .unlink .from_file .read_csv "
    ".read_json .read_excel .read_parquet .to_csv .to_excel .to_parquet numpy.load numpy.save numpy.loadtxt",
    "network": "socket ssl http urllib.request urllib3 requests httpx aiohttp websockets smtplib ftplib imaplib poplib "
    "xmlrpc webbrowser boto3 openai anthropic litellm asyncio.open_connection asyncio.start_server nooa.mcp .from_url",
    "process": "subprocess multiprocessing pty ctypes os.system os.popen os.fork os.kill os.execv os.execve os.execvp "
    "os.execl os.execlp os.spawnl os.spawnv os.posix_spawn asyncio.create_subprocess_exec "
    "asyncio.create_subprocess_shell concurrent.futures.ProcessPoolExecutor nooa.tools.ShellTools .run_script",
    "dynamic": "eval exec __import__ importlib runpy pickle.load pickle.loads",
}
_KIND_OF = {name: kind for kind, names in _REACH.items() for name in names.split()}
_WORDS = {
    "file": "uses files",
    "network": "uses the network",
    "process": "starts or controls processes",
    "dynamic": "runs code that is chosen at run time",
}


@dataclass(frozen=True)
class Change:
    symbol: str
    kind: Kind
    surfaces: tuple[Surface, ...]  # none for an import, or where only comments or layout differ
    before: str
    after: str
    file: str = ENTRY


@dataclass(frozen=True)
class Notice:
    kind: NoticeKind
    symbol: str
    text: str  # a whole sentence


def changes(before: str, after: str) -> list[Change]:
    """The symbols whose text differs, in the new file's order, and then those that were removed."""
    old, new = outline(before), outline(after)
    found = []
    for name in new | old:
        was, now = old.get(name), new.get(name)
        texts = was.text if was else "", now.text if now else ""
        if texts[0].splitlines() != texts[1].splitlines():
            found.append(Change(name, kind_of(was, now), surfaces_changed(was, now), *texts))
        if was and now:
            found += _reordered(name, old, new)
    return found


def kind_of(was: object, now: object) -> Kind:
    return "added" if was is None else "removed" if now is None else "changed"


def _reordered(name: str, old: dict[str, Symbol], new: dict[str, Symbol]) -> Iterator[Change]:
    """A class's fields in another order, which no one field's text shows."""
    was, now = ([f"{name}.{field}" for field in fields_of(side[name].node)] for side in (old, new))
    if [field for field in was if field in now] != [field for field in now if field in was]:
        before, after = "".join(old[field].text for field in was), "".join(new[field].text for field in now)
        yield Change(name, "changed", ("signature",), before, after)


def notices(before: str, after: str, path: str = ENTRY) -> list[Notice]:
    """New imports, new reach outside the process, and new docstring examples. It reads names, and is no sandbox."""
    old_names, new_names = imported(before), imported(after)
    modules = sorted(_modules(after) - _modules(before))
    found = [Notice("import", path, f"New import{path and f' in {path}'}: {module}.") for module in modules]
    old = outline(before)
    for name, symbol in outline(after).items():
        was, name = old.get(name), qualified(path, name)
        if was and was.text == symbol.text and old_names.items() <= new_names.items():
            continue
        for kind, use in sorted(set(_reach(symbol, new_names)) - set(_reach(was, old_names) if was else ())):
            found.append(Notice(kind, name, f"{name} now {_WORDS[kind]}: {use}."))
        if count := len(_examples(symbol) - _examples(was)):
            held = "example, which holds" if count == 1 else "examples, which hold"
            text = f"The docstring of {name} has {count} new {held} your data. Check that it is safe to ship."
            found.append(Notice("examples", name, text))
    return found


def imported(source: str) -> dict[str, str]:
    """The dotted name behind each name that an import binds, anywhere in the file."""
    names = {}
    for node, alias in _aliases(source):
        if isinstance(node, ast.ImportFrom):
            names[alias.asname or alias.name] = f"{node.module or ''}.{alias.name}"
        else:
            root = alias.name.partition(".")[0]
            names[alias.asname or root] = alias.name if alias.asname else root
    return names


@lru_cache(maxsize=32)
def _aliases(source: str) -> list[tuple[Import, ast.alias]]:
    nodes: list[ast.AST] = [parse(source)]
    for node in nodes:  # Expressions are most of a tree, and hold no import.
        nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
    return [(node, alias) for node in nodes if isinstance(node, Import) for alias in node.names]


def _modules(source: str) -> set[str]:
    """The modules imported. One more name from the runtime is no news."""
    modules = {getattr(node, "module", None) or alias.name for node, alias in _aliases(source)}
    return {module for module in modules if module.partition(".")[0] != "nooa"}


def _reach(symbol: Symbol, names: dict[str, str]) -> Iterator[tuple[NoticeKind, str]]:
    members = set(members_of(symbol.node))  # which are symbols themselves
    own = [x for x in ast.iter_child_nodes(symbol.node) if x not in members] if members else symbol.nodes
    for call in (part for node in own for part in ast.walk(node) if isinstance(part, ast.Call)):
        root, *rest = ast.unparse(call.func).split(".")
        path = [*names.get(root, root).split("."), *rest]
        prefixes = [".".join(path[:length]) for length in range(1, len(path) + 1)]
        if kind := next(filter(None, map(_KIND_OF.get, prefixes)), None):
            yield kind, prefixes[-1].partition("(")[0]
        elif rest and (kind := _KIND_OF.get(f".{called(call)}")):
            yield kind, called(call)


def _examples(symbol: Symbol | None) -> set[str]:
    if symbol is None or not isinstance(symbol.node, Function):
        return set()
    docstring = ast.get_docstring(symbol.node) or ""
    if ">>>" not in docstring:
        return set()
    from nooa.prompting.examples import split_examples  # It loads the whole runtime, which most diffs do without.

    return set(map(repr, split_examples(docstring, symbol.node.name)[1]))
