"""Imports the candidate and the agent's local modules from their text, under the names of the user's real files.

So tracebacks are the same in every rollout, and edits made during a run change nothing in it. With `--edit`,
`__file__` points into the candidate's tree, where its own prompts and skills are.
"""

import contextlib
import importlib
import importlib.abc
import importlib.readers
import io
import linecache
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from nooa_opt.rollout.worker.instrument import compiled
from nooa_opt.rollout.worker.policy import Policy, Start


class Sources(importlib.abc.Loader):
    def __init__(self, policy: Policy) -> None:
        self._policy, self._project = policy, policy.project.rstrip("/") + "/"
        self._tree = self._project
        self._names = {name: file for name, (file, _) in policy.modules.items()}
        self._names[policy.agent_module] = policy.agent_file
        self._texts: dict[str, str] = {}
        self._code: dict[str, CodeType] = {}
        self.files = set(self._names.values())
        for file, text in policy.modules.values():  # Compiled once, in the fork server. That runs none of it.
            self._set(file, text)
            with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                self._code[file] = compiled(text, file, policy.tools)
        self._editable = {self._project + name for name in policy.files if name.endswith(".py")}

    @property
    def text(self) -> str:
        return "\n".join(self._texts.values())

    def shown(self, file: str) -> str:
        """A file's name for the user and the reflector."""
        in_tree = self._tree != self._project and self._placed(file).startswith(self._tree)
        return self._placed(file).removeprefix(self._tree) if in_tree else Path(file).name

    def enter(self, start: Start) -> None:
        """Use a candidate's files."""
        if not start.tree:
            return
        self._tree = f"{start.tree}/"
        for file in (self._project + name for name in start.changed if name.endswith(".py")):
            self._editable.add(file)
            self._read(file)

    def load(self, source: str) -> ModuleType:
        """Import `source` in the agent file's place."""
        entry = self._policy.agent_file
        self._set(entry, source.removeprefix("\ufeff"))
        linecache.cache[self._placed(entry)] = linecache.cache[entry]  # A class's source is found by `__file__`.
        sys.meta_path.insert(0, self)
        for root in self._policy.roots:  # for modules that are imported by a computed name
            sys.path.insert(sys.path.index(root) if root in sys.path else len(sys.path), self._placed(f"{root}/")[:-1])
        module = importlib.import_module(self._policy.agent_module)
        for alias in (name for name, file in self._names.items() if file == entry):  # A helper may import it.
            sys.modules.setdefault(alias, module)
        return module

    def find_spec(self, name: str, path: Sequence[str] | None = None, *_: object) -> ModuleSpec | None:
        if name not in self._names and not self._find_editable(name, path):
            return None
        spec = ModuleSpec(name, self, origin=(file := self._placed(self._names[name])))
        spec.has_location = True
        spec.submodule_search_locations = [file.removesuffix("/__init__.py")] if file.endswith("/__init__.py") else None
        return spec

    def exec_module(self, module: ModuleType) -> None:
        file = self._names[module.__name__]
        exec(self._code.get(file) or compiled(self._texts[file], file, self._policy.tools), vars(module))

    def get_resource_reader(self, name: str) -> Any:
        """For `importlib.resources`."""
        loader: Any = SimpleNamespace(path=self._placed(self._names[name]))
        return importlib.readers.FileReader(loader)

    def _find_editable(self, name: str, path: Sequence[str] | None) -> bool:
        """Looks for a module that the seed does not import."""
        if not self._editable or name.partition(".")[0] in sys.stdlib_module_names:
            return False
        folders = (
            self._policy.roots if path is None else [f"{x}/".replace(self._tree, self._project)[:-1] for x in path]
        )
        stems = (f"{folder}/{name.rpartition('.')[2]}" for folder in folders)
        for file in (file for stem in stems for file in (f"{stem}/__init__.py", f"{stem}.py")):
            if file in self._editable:
                self._names[name] = file
                self.files.add(file)
                if file not in self._texts:
                    self._read(file)
                return True
        return False

    def _read(self, file: str) -> None:
        self._set(file, Path(self._placed(file)).read_text("utf-8-sig"))

    def _placed(self, file: str) -> str:
        return self._tree + file.removeprefix(self._project) if file.startswith(self._project) else file

    def _set(self, file: str, text: str) -> None:
        self._texts[file] = text
        self._code.pop(file, None)
        # An entry with no time is never checked against the disk, where the seed is.
        linecache.cache[file] = (len(text), None, io.StringIO(text + "\n", newline=None).readlines(), file)
