"""Notes what the agent's own code looks for and does not find, which raises nothing or is caught.

The optimizer then checks whether it would have been found outside the sandbox.
"""

import contextlib
import functools
import glob
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from nooa_opt.rollout.worker.callers import CallerKind, asker, is_globbing
from nooa_opt.rollout.worker.policy import MAX_MISSES


class Lookups:
    def __init__(self, files: Callable[[], set[str]], project: str, tree: str | None) -> None:
        self._tree = tree
        self._files, self._project, self._scratch = files, project, os.path.realpath(os.curdir)
        self._misses: dict[tuple[str, str], None] = {}
        self._looking = threading.local()

    @property
    def misses(self) -> list[tuple[str, str]]:
        """Each kind and name. A file that the agent went on to make is one that it did not need."""
        return [
            (kind, name)
            for kind, name in list(self._misses)
            if not (kind in ("path", "home") and os.access(f"{self._scratch}/{name}", os.F_OK))
        ]

    def note(self, kind: str, name: str, *, through_library: bool = False) -> None:
        if len(self._misses) < MAX_MISSES and (kind, name) not in self._misses:
            who = asker(self._files(), of_variable=kind == "variable")
            if who is CallerKind.AGENT or (through_library and who is CallerKind.LIBRARY):
                self._misses[kind, name] = None

    def add(self, kind: str, name: str) -> None:
        """Notes a miss, whoever's it is."""
        if len(self._misses) < MAX_MISSES:
            self._misses[kind, name] = None

    def watch_variables(self) -> None:
        environment: Any = type(os.environ)
        look_up = environment.__getitem__

        def watched(variables: Any, name: Any) -> Any:
            try:
                return look_up(variables, name)
            except KeyError:
                # Libraries ask for dozens of settings, but one that asks for a key needs it.
                self.note("variable", os.fsdecode(name), through_library=os.fsdecode(name).endswith("_API_KEY"))
                raise

        environment.__getitem__ = watched

    def watch_files(self) -> None:
        sys.addaudithook(self._audit)
        for name in ("stat", "lstat"):  # `exists` and its kin call these, which raise no audit event.
            plain = getattr(os, name)
            setattr(os, name, watched := self._watching(plain))
            for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if plain in abilities:
                    abilities.add(watched)

    def _watching(self, stat: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
        @functools.wraps(stat)
        def watched(path: Any, **options: Any) -> os.stat_result:
            try:
                return stat(path, **options)
            except FileNotFoundError:
                if options.get("dir_fd") is None:
                    self._check("path", path)
                raise

        return watched

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_CREAT):
            self._check("path", arguments[0])
        elif event == "sqlite3.connect" and isinstance(arguments[0], str | os.PathLike):
            self._check("database", os.fspath(arguments[0]).removeprefix("file:").partition("?")[0])
        elif event in ("os.listdir", "os.scandir"):
            self._check("listing", os.curdir if arguments[0] is None else arguments[0])
        elif event == "glob.glob/2" and arguments[3] is None:
            self._check("pattern", arguments[2] or os.curdir, arguments[0])
        elif event in ("pathlib.Path.glob", "pathlib.Path.rglob"):
            self._check("pattern", arguments[0], f"**/{arguments[1]}" if "rglob" in event else arguments[1])

    def _check(self, kind: str, path: Any, pattern: Any = None) -> None:
        if isinstance(path, str | os.PathLike) and not getattr(self._looking, "now", False):
            self._looking.now = True  # Checking a path raises audit events of its own.
            try:
                with contextlib.suppress(OSError, ValueError):  # The agent's own call is about to meet the same.
                    self._check_path(kind, os.fsdecode(path), pattern)
            finally:
                self._looking.now = False

    def _check_path(self, kind: str, given: str, pattern: Any) -> None:
        if kind == "pattern":
            given = os.path.join(glob.escape(given), os.fsdecode(pattern))  # noqa: PTH118
        whole = os.path.abspath(given)  # noqa: PTH100
        top = self._tree if self._tree and f"{whole}/".startswith(f"{self._tree}/") else self._scratch
        if given.startswith("/") and not f"{whole}/".startswith(f"{top}/"):
            if kind != "pattern" and _is_closed(whole):
                self.note("closed", whole, through_library=kind != "listing" and whole.startswith(f"{self._project}/"))
            return
        name = os.path.relpath(whole, top)
        if kind == "pattern":
            self.note("pattern", name)
        elif not os.access(whole, os.F_OK):
            if not (kind == "listing" and is_globbing()):
                self.note("database" if kind == "database" else "path", name, through_library=kind == "path")
                if given.startswith("/") and top == self._scratch:  # The working folder is also the home folder.
                    self.note("home", name)
        elif kind == "listing" and not is_globbing():
            self.note("pattern", f"{glob.escape(name)}/*")


def _is_closed(path: str) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        return isinstance(error, PermissionError)
    return False
