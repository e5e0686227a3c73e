"""Works out which grants would let the agent find, in the sandbox, what it finds outside."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

from nooa_opt.broker.declared import declared_clients
from nooa_opt.paths import is_within
from nooa_opt.rewrite.trees.local_modules import follow_imports
from nooa_opt.rollout.sandbox import interpreter
from nooa_opt.rollout.sandbox.grants import PROVIDER_KEY
from nooa_opt.rollout.sandbox.mentions import mentioned
from nooa_opt.rollout.worker.paths import is_secret
from nooa_opt.rollout.worker.policy import Policy

_DOTENV_NAME = re.compile(r"^\s*(?:export\s+)?(\w+)\s*=", re.MULTILINE)


class Needs:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._project = policy, Path(policy.project)
        self._grant_for = cache(self._grant)  # Most rollouts miss the same things.

    def of(self, misses: Iterable[tuple[str, str]]) -> list[str]:
        """The options for those of a worker's misses that are the sandbox's doing."""
        return sorted({grant for kind, name in misses if (grant := self._grant_for(kind, name))})

    @cached_property
    def foreseen(self) -> list[str]:
        """The options that the code calls for as it is written, whether or not a task reaches those lines."""
        sources = follow_imports(Path(self._policy.agent_file), set(), self._policy.factory).sources
        misses = (miss for file, text in sources.items() for miss in mentioned(file, text))
        return self.of((kind, name) for kind, name in misses if not name.startswith(self._mostly_open))

    @property
    def _mostly_open(self) -> tuple[str, ...]:
        """Only a worker can tell which of the system's files it may read."""
        system = ("/usr/", "/etc/", "/dev/", "/proc/", "/sys/")
        return tuple(folder for folder in system if not self._policy.agent_file.startswith(folder))

    def advice(self, met: Sequence[str]) -> str:
        """Names every grant at once, so that the user need not find them one run at a time."""
        others = [grant for grant in self.foreseen if grant not in met]
        unset = [name for name in sorted(self._in_dotenv - set(os.environ)) if f"--allow-env {name}" in (*met, *others)]
        sentences = [
            f"To give the agent what it needs, add: {' '.join(met)}" if met else "",
            f"Its code may also need: {' '.join(others)}" if others else "",
            "To open only one host, use --allow-host HOST[:PORT] instead." * ("--allow-net" in (*met, *others)),
            f"Export {', '.join(unset)} first, as .env is not read." if unset else "",
        ]
        return "\n".join(filter(None, sentences))

    def _grant(self, kind: str, name: str) -> str | None:
        policy = self._policy
        if kind == "variable":
            return self._variable(name)
        if kind == "host":
            return f"--allow-host {shlex.quote(name)}"
        if kind == "option":
            return (
                name
                if {"--allow-net": not (policy.net or policy.hosts), "--allow-exec": not policy.programs}.get(name)
                else None
            )
        if not policy.confined:
            return None
        if kind != "home" and name.startswith("../") and (self._project / name.partition("*")[0]).exists():
            return f"(a path built from __file__, in place of {name})"  # No grant puts a file above the working folder.
        if kind == "pattern":
            return self._pattern(name)
        path = Path(os.path.normpath((Path.home() if kind == "home" else self._project) / name))
        is_code = str(path) in (policy.agent_file, *(file for file, _ in policy.modules.values()))
        if kind == "closed" and path in self._in_tree and not is_code:  # The user's own copy is not the candidate's.
            return f"(a relative path or one built from __file__, in place of {name})"
        return self._reading(path) if self._is_withheld(path) and not is_code else None

    def _variable(self, name: str) -> str | None:
        passed = name in (*interpreter.environment(self._policy, ""), *self._policy.variables, "HOME", "TMPDIR")
        if passed or name in self._for_the_broker or re.fullmatch(PROVIDER_KEY, name):
            return None
        return f"--allow-env {name}" if name in os.environ or name in self._in_dotenv else None

    @cached_property
    def _for_the_broker(self) -> set[str]:
        clients = declared_clients(Path(self._policy.agent_file), self._policy.factory)
        return {name for client in clients for name in client.settings()}

    @cached_property
    def _in_dotenv(self) -> set[str]:
        """The names that `load_dotenv()` would set outside the sandbox."""
        files = [Path(root, ".env") for root in self._policy.roots] if "dotenv" in self._policy.libraries else []
        texts = [file.read_text(errors="replace") for file in files if file.is_file()]
        return {name for text in texts for name in _DOTENV_NAME.findall(text)}

    def _pattern(self, pattern: str) -> str | None:
        matches = glob.iglob(pattern, root_dir=self._project, recursive=True)  # noqa: PTH207
        if not any(self._is_withheld(Path(os.path.normpath(self._project / match))) for match in matches):
            return None
        folder = next(place for place in (Path(pattern), *Path(pattern).parents) if (self._project / place).exists())
        return self._reading(Path(os.path.normpath(self._project / folder)))

    @cached_property
    def _in_tree(self) -> set[Path]:
        """The editable files and their folders, of which each rollout has a copy."""
        names = map(Path, (*self._policy.files, *self._policy.assets, *self._policy.edited))
        return {self._project / place for name in names for place in (name, *name.parents)}

    def _is_withheld(self, path: Path) -> bool:
        """Whether it exists, is not granted, and could be."""
        if not os.access(path, os.R_OK) or path.name == "__pycache__" or path in self._in_tree:
            return False
        real, policy = path.resolve(), self._policy
        closed = is_within(real, map(Path, policy.private)) or any(map(is_secret, (real, *real.parents)))
        return not closed and not is_within(real, (Path(granted).resolve() for granted in policy.readable))

    def _reading(self, path: Path) -> str:
        shown = path.relative_to(self._project) if path.is_relative_to(self._project) else path
        return f"--allow-read {shlex.quote(str(shown))}"
