"""Finds the tools that the user marks as having side effects, and refuses a rewrite that would get round a mark."""

import ast
import copy
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.trees.local_modules import Imports
from nooa_opt.rollout.sandbox.edited import Edited
from nooa_opt.rollout.worker.instrument import Function, definitions
from nooa_opt.settings import Settings

Symbol = tuple[str, str]  # a file, and a dotted name in it
_SENDS = re.compile(r"post|urlopen|sendmail|send_message")
_MAY_SEND = re.compile(r"put|patch|delete|request|send\w*|execute\w*|commit|publish|Popen|check_(call|output)")


class Marks:
    def __init__(
        self, settings: Settings, imports: Imports, edited: Edited, seed: Mapping[str, str] | None = None
    ) -> None:
        """`seed` takes the place of the agent's file and the editable ones as they stand, by absolute path."""
        editable = {str(edited.project / name): text for name, text in edited.files.items()}
        # A tool is wrapped as it is imported. A stand-in may have the tool's name, and is not the one meant.
        own = [file for file in imports.sources if Path(file).resolve() not in edited.closed]
        self._imports, self._sources = imports, {**editable, **imports.sources}
        if seed:
            self._sources = {file: text for file, text in self._sources.items() if file not in editable} | {**seed}
        self.with_seed = partial(Marks, settings, imports, edited)
        self.tools: dict[str, str] = {}  # from `file:name`, or a library's `module:name`, to its stand-in or ""
        for given in settings.record_tool:
            self.tools |= dict.fromkeys(self._find("--record-tool", given, own), "")
        for given, stand_in in zip(settings.stand_in, imports.stand_ins, strict=True):
            found = self._find("--stand-in", given.partition("=")[0], own)
            if len({re.split("[:.]", key)[-1] for key in found}) > 1:
                raise BadInput(f"--stand-in {given}: name one function or method, not a whole class.")
            self.tools |= dict.fromkeys(found, stand_in)
        self._stand_ins = [key for x in imports.stand_ins for key in self._find("--stand-in", x, imports.sources)]
        self._objection = lru_cache(maxsize=64)(self._check)

    def objection(self, changes: Mapping[str, str]) -> str | None:
        """Why a candidate with these files, by absolute path, may not run. Replay would hide a change to a tool."""
        return self._objection(tuple(changes.items())) if self.tools else None

    def _check(self, changes: tuple[tuple[str, str], ...]) -> str | None:
        for file, text in changes:
            if not file.endswith(".py") or read.syntax_error(text):
                continue
            before, after = self._symbols.get(file, {}), _symbols_in(text)
            for (holder, name), tool in self._fixed.items():
                if holder == file and _code(before[name]) != _code(after.get(name, [])):
                    what = "has side effects" if name == tool else f"is used by {tool}, which has side effects"
                    return f"{name} {what}, so its calls are not really run. Only its docstring may change."
            for name, called in self._sendings(text) - self._sendings(self._sources.get(file, "")):
                tools = ", ".join(key.rpartition(":")[2] for key in self.tools)
                return f"{name} has a new call of {called}(), whose side effects nothing records. Call {tools} instead."
        return None

    def _find(self, option: str, given: str, among: Collection[str]) -> list[str]:
        """A class stands for its public methods. A method includes the one that it inherits, and its overrides."""
        place, _, name = given.strip().rpartition(":")
        files = self._files(place)
        if not files and all(map(str.isidentifier, [*place.split("."), *name.split(".")])) and place[-3:] != ".py":
            return [f"{place}:{name}"]  # A library's, which the worker looks up.
        known = (
            (file, x)
            for file in files
            if file in among
            for x, nodes in self._symbols[file].items()
            if isinstance(nodes[-1], Function | ast.ClassDef)
        )
        found = [(file, x) for file, x in known if name in (x, x.rpartition(".")[2])]
        if not found:  # It may be a method that the class inherits.
            found = [(file, name) for file in files if file in among and name.rpartition(".")[0] in self._symbols[file]]
        found = [symbol for symbol in found if place and symbol[1] == name] or found
        tools = [self._tools_of(symbol, among) for symbol in found]
        if widest := next((one for one in tools if all({*other} <= {*one} for other in tools)), None):
            return widest
        if len(found) > 1:
            choices = ", ".join(f"{os.path.relpath(file)}:{name}" for file, name in found)
            raise BadInput(f"{option} {given}: that could be any of {choices}. Name one.")
        if place and files:
            raise BadInput(f"{option} {given}: {os.path.relpath(files[0])} defines no function or method {name}.")
        raise BadInput(
            f"{option} {given}: the files that the agent imports define no such function or method. Write it as"
            " `refund`, `Payments.refund` or `shop.tools:Payments.refund`."
        )

    def _tools_of(self, symbol: Symbol, among: Collection[str]) -> list[str]:
        file, name = symbol
        owner, _, member = name.rpartition(".")
        classes = {
            (path, x): nodes[-1]
            for path in among
            for x, nodes in self._symbols.get(path, {}).items()
            if isinstance(nodes[-1], ast.ClassDef)
        }
        if symbol in classes:
            owner, member = name, r"[^\W_]\w*"
        elif not owner:
            return [f"{file}:{name}"]
        bases = {key: self._bases(key, node, classes) for key, node in classes.items()}
        heirs = {key: [other for other in classes if key in bases[other]] for key in classes}

        def methods(start: Symbol, links: Mapping[Symbol, list[Symbol]], wanted: str) -> Iterator[Symbol]:
            for path, holder in (family := [start]):
                family += [key for key in links.get((path, holder), ()) if key not in family]
                members = (x for x in self._symbols[path] if re.fullmatch(rf"{holder}\.({wanted})", x))
                yield from ((path, x) for x in members if isinstance(self._symbols[path][x][-1], Function))

        nearest = {x.rpartition(".")[2]: (path, x) for path, x in [*methods((file, owner), bases, member)][::-1]}
        tools = [*nearest.values(), *methods((file, owner), heirs, "|".join(nearest))]
        return [":".join(tool) for tool in dict.fromkeys(tools)]

    @staticmethod
    def _bases(key: Symbol, node: ast.ClassDef, classes: Collection[Symbol]) -> list[Symbol]:
        """By name: in the same file if there is one, and otherwise in any."""
        named = ([x for x in classes if x[1] == read.called(base) and x != key] for base in node.bases)
        return [x for some in named for x in [x for x in some if x[0] == key[0]] or some]

    def _files(self, place: str) -> list[str]:
        """The files that a module's name or a path may mean."""
        ending = "/" + (place if place.endswith(".py") else place.replace(".", "/") + ".py")
        wanted = {str(Path(place).resolve()), self._imports.modules.get(place, ("", ""))[0]}
        if place in self._imports.libraries:
            return []
        return [file for file in self._symbols if not place or file in wanted or file.endswith(ending)]

    @cached_property
    def _symbols(self) -> dict[str, dict[str, list[ast.stmt]]]:
        code = {file: text for file, text in self._sources.items() if file.endswith(".py")}
        return {file: _symbols_in(text) for file, text in code.items() if not read.syntax_error(text)}

    @cached_property
    def _fixed(self) -> dict[Symbol, str]:
        """Each marked tool and stand-in, and all of the user's code that it names, with the tool's name."""
        marked = [*self.tools, *self._stand_ins]
        pending = [(file, name, name) for file, _, name in (key.rpartition(":") for key in marked)]
        fixed: dict[Symbol, str] = {}
        for file, name, tool in pending:
            if (file, name) not in fixed and name in self._symbols.get(file, ()):
                fixed[file, name] = tool
                pending += [(*symbol, tool) for symbol in self._named_by(file, name)]
        return fixed

    def _named_by(self, file: str, name: str) -> Iterator[Symbol]:
        imports = (node for node in ast.walk(read.parse(self._sources[file])) if isinstance(node, read.Import))
        imported = {read.bound_by(alias): alias.name for node in imports for alias in node.names}
        for node in (node for statement in self._symbols[file][name] for node in ast.walk(statement)):
            match node:
                case ast.Attribute(ast.Name("self" | "cls"), member):
                    yield file, f"{name.rpartition('.')[0]}.{member}"
                case ast.Attribute(ast.Name(module), member) if module in imported:
                    yield from ((other, member) for other in self._files(imported[module]))
                case ast.Name(used) if used in imported:
                    yield from ((other, imported[used]) for other in self._symbols)
                case ast.Name(used):
                    yield file, used

    @cached_property
    def _senders(self) -> set[str]:
        """What the marked tools call to have their effects: library functions, and helpers that reach one."""
        calls = {key: {x for node in self._symbols[key[0]][key[1]] for x in _calls(node)} for key in self._fixed}
        senders = {x for names in calls.values() for x in names if _SENDS.fullmatch(x) or _MAY_SEND.fullmatch(x)}
        helpers = {key[1].rpartition(".")[2]: names for key, names in calls.items() if ":".join(key) not in self.tools}
        while more := {name for name, names in helpers.items() if names & senders} - senders:
            senders |= more
        return senders

    def _sendings(self, text: str) -> Counter[tuple[str, str]]:
        """The calls that may have side effects, by the definition that holds them. A marked tool's are recorded."""
        marked = {re.split("[:.]", key)[-1] for key in self.tools}
        return Counter(
            (name, called)
            for name, node in definitions(read.parse(text))
            if not isinstance(node, ast.ClassDef)
            for called in _calls(node)
            if (called in self._senders or _SENDS.fullmatch(called)) and called not in marked
        )


def _calls(node: ast.AST) -> list[str]:
    return [read.called(call) for call in ast.walk(node) if isinstance(call, ast.Call)]


def _symbols_in(text: str) -> dict[str, list[ast.stmt]]:
    found = defaultdict(list)
    for name, node in definitions(read.parse(text)):
        found[name].append(node)
    return dict(found)


def _code(nodes: list[ast.stmt]) -> list[str]:
    """What they do, whatever their layout and docstrings."""
    copies = copy.deepcopy(nodes)
    for node in (node for statement in copies for node in ast.walk(statement)):
        if isinstance(node, Function | ast.ClassDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return list(map(ast.dump, copies))
