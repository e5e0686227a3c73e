"""Recognises the sandbox's denials, and names the option that lifts each. It protects nothing: the kernel does."""

import asyncio
import errno
import os
import re
import socket
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from traceback import format_exception_only, walk_tb
from typing import Any

from nooa_opt.paths import is_within
from nooa_opt.rollout.worker.callers import CallerKind, asker, in_cell, is_async_client
from nooa_opt.rollout.worker.loader import Sources
from nooa_opt.rollout.worker.lookups import Lookups
from nooa_opt.rollout.worker.paths import is_secret
from nooa_opt.rollout.worker.policy import Policy

_NO_NET = "The sandbox denies network access. --allow-net permits it, and --allow-host HOST opens one host."
_NO_HOST = "The sandbox denies connecting there. --allow-host {} permits it."
_NAMES_A_HOST = re.compile(re.escape(_NO_HOST).replace(r"\{\}", r"\S+"))
_NO_CONNECTION = "All connection attempts failed"  # what an async client makes of a refusal
_NO_PROGRAMS = "The sandbox denies starting programs. --allow-exec permits it."
_NO_WRITING = "The sandbox denies writing outside the working folder. Only --no-sandbox permits it."
_NO_SECRETS = "The sandbox denies reading answers, keys and the run's records, even under --allow-read."
_NO_ORIGINAL = "A rollout has its own copy of an editable file. Open it by a relative path, or one built from __file__."
_NO_VARIABLE = "The sandbox hides environment variables. --allow-env {} passes this one on."
_STARTS = ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.exec", "os.posix_spawn")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.__new__")
_MAX_SIGNS = 200


def causes(error: BaseException, *, hidden: bool = False) -> list[BaseException]:
    """`hidden` follows those that `from None` hides, as HTTP clients' errors do."""
    chain = [error]
    while (
        cause := error.__cause__ or (None if error.__suppress_context__ and not hidden else error.__context__)
    ) is not None:
        if cause in chain:
            break
        chain.append(error := cause)
    return chain


class Denials:
    def __init__(
        self, policy: Policy, sources: Sources, private: set[Path], lookups: Lookups, tree: str | None
    ) -> None:
        self._lookups, self._tree = lookups, tree
        self._policy, self._sources, self._private, self.scratch = policy, sources, private, str(Path.cwd())
        self._refusals = {} if policy.programs else dict.fromkeys(_STARTS, _NO_PROGRAMS)
        self._refusals |= {} if policy.net or policy.hosts else dict.fromkeys(_LOOKUPS, _NO_NET)
        self.count = 0  # of the connections refused so far
        # Text that would show that something the agent's own code tried was denied, and what to say then.
        self._signs: dict[str, Callable[[], str | None]] = {}

    def watch(self) -> None:
        """Have Python refuse in words what the kernel would refuse with a bare number."""

        async def look_up(_: object, *args: Any, **kwargs: Any) -> Any:
            return socket.getaddrinfo(*args, **kwargs)

        sys.addaudithook(self._audit)
        if not self._policy.net:  # In asyncio's thread, there would be no telling who asked.
            asyncio.BaseEventLoop.getaddrinfo = look_up  # type: ignore[method-assign, assignment]

    def refuse_host(self, address: str) -> OSError:
        self.count += 1
        refusal = _NO_HOST.format(address)
        if not in_cell() or self._is_the_agents():
            self._signs[refusal] = self._signs[_NO_CONNECTION] = lambda: refusal
            self._lookups.add("host", address)
        return PermissionError(errno.EPERM, refusal)

    def behind(self, error: BaseException) -> str | None:
        """The denial that led to an error, if one did."""
        return next(filter(None, map(self._of, causes(error, hidden=True))), None)

    def _of(self, error: BaseException) -> str | None:
        if not self._policy.confined:
            return None
        text = "".join(format_exception_only(error))
        if refusal := next((refusal for refusal in (_NO_NET, _NO_PROGRAMS) if refusal in text), None):
            return refusal
        if host := _NAMES_A_HOST.search(text):
            return host[0]
        if isinstance(error, KeyError) and any(
            frame.f_globals is vars(os) for frame, _ in walk_tb(error.__traceback__)
        ):
            return _NO_VARIABLE.format(error.args[0])
        if isinstance(error, ModuleNotFoundError) and error.name:
            places = [Path(root, *error.name.split(".")) for root in self._policy.roots]
            found = [path for place in places for path in (place, place.with_suffix(".py")) if os.access(path, os.F_OK)]
            return self._unreadable(found[0]) if found else None
        if isinstance(error, OSError) and isinstance(error.filename, str | os.PathLike):
            return self._of_file(error.errno, os.fspath(error.filename))
        return None

    def shown_in(self, request: dict[str, Any]) -> str | None:
        """A denial that one of the agent's tools met, and that was caught and put before the model.

        Such a rollout would go on to an answer, and say nothing of how the agent does with its tools.
        """
        text = "\n".join(str(message.get("content")) for message in request.get("messages", ()))
        for name in re.findall(r"KeyError: '(\w+)'", text):
            if name not in os.environ and re.search(rf"""environ\[["']{name}["']\]""", self._sources.text):
                return _NO_VARIABLE.format(name)
        found = (explain() for sign, explain in list(self._signs.items()) if sign in text)
        return next((denial for denial in found if denial not in (None, _NO_WRITING, _NO_SECRETS)), None)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if isinstance(arguments[0], str | os.PathLike) and len(self._signs) < _MAX_SIGNS and self._is_the_agents():
                path = os.fspath(arguments[0])
                for code in (errno.EACCES, errno.ENOENT):
                    self._signs[f"{os.strerror(code)}: {path!r}"] = partial(self._of_file, code, path)
        elif event in self._refusals and (event != "socket.__new__" or arguments[1] not in (socket.AF_UNIX, -1)):
            refusal = self._refusals[event]
            if refusal == _NO_NET and is_async_client():
                self._lookups.add("option", "--allow-net")
                self._signs[_NO_CONNECTION] = lambda: refusal
            if self._is_the_agents():
                self._signs[refusal] = lambda: refusal
            if refusal == _NO_NET:
                self.count += 1
                self._lookups.note("option", "--allow-net", through_library=True)
            else:  # Libraries start programs to learn about the system, and do without them.
                self._lookups.note("option", "--allow-exec")
            raise PermissionError(errno.EPERM, refusal)

    def _is_the_agents(self) -> bool:
        return asker(self._sources.files) is not CallerKind.OTHER

    def _of_file(self, code: int | None, path: str) -> str | None:
        meant = Path(
            self._policy.project, path.removeprefix(self.scratch + "/").removeprefix(f"{self._tree or self.scratch}/")
        )
        if code == errno.ENOENT and meant != Path(path) and os.access(meant, os.F_OK):
            return self._unreadable(meant)
        if code not in (errno.EACCES, errno.EROFS, errno.EXDEV):
            return None
        try:
            os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        except PermissionError:
            return self._unreadable(Path(path))
        except OSError:
            pass
        return _NO_WRITING

    def _unreadable(self, path: Path) -> str:
        path = path.resolve()
        if os.path.relpath(path, self._policy.project) in self._policy.files:
            return _NO_ORIGINAL
        if is_within(path, self._private) or any(map(is_secret, (path, *path.parents))):
            return _NO_SECRETS
        return f"The sandbox denies reading it. --allow-read {path} permits it."
