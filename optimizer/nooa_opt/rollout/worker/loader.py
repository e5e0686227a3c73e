"""Imports the candidate and the agent's local modules from their text, under the names of the user's real files.

So `__file__` and tracebacks are the same in every rollout, and edits made during a run change nothing in it.
"""

import importlib
import importlib.abc
import io
import linecache
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType

from nooa_opt.rollout.worker.policy import Policy


class Sources(importlib.abc.Loader):
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._modules = dict(policy.modules)

    @property
    def files(self) -> set[str]:
        return {file for file, _ in self._modules.values()}

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self._modules.values())

    def load(self, source: str) -> ModuleType:
        """Import `source` in the agent file's place."""
        name, file = self._policy.agent_module, self._policy.agent_file
        aliases = [alias for alias, module in self._modules.items() if module[0] == file]  # A helper may import it.
        self._modules |= {alias: [file, source.removeprefix("\ufeff")] for alias in (name, *aliases)}
        sys.meta_path.insert(0, self)
        sys.path += self._policy.roots  # for modules that are imported by a computed name, under --allow-read
        return importlib.import_module(name)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        file = self._modules[name][0]
        inside = [file.removesuffix("/__init__.py")] if file.endswith("/__init__.py") else None
        return spec_from_file_location(name, file, loader=self, submodule_search_locations=inside)

    def exec_module(self, module: ModuleType) -> None:
        file, text = self._modules[module.__name__]
        # An entry with no time is never checked against the disk, where the seed is.
        linecache.cache[file] = (len(text), None, io.StringIO(text + "\n", newline=None).readlines(), file)
        exec(compile(text, file, "exec", dont_inherit=True), vars(module))
