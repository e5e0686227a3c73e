"""Words a candidate's failure for the reflector and the user: short, and the same every time."""

import errno
import os
import re
import socket
import sys
import traceback
from pathlib import Path
from typing import Any

from nooa_opt.rollout.worker.paths import is_secret, is_within
from nooa_opt.rollout.worker.policy import MAX_DISK_BYTES, Policy

MAX_FRAMES = 6
MAX_MESSAGE_CHARS = 2000
_NO_NET = "The sandbox denies network access. --allow-net permits it."
_NO_PROGRAMS = "The sandbox denies starting programs. --allow-exec permits it."
_STARTS = ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.exec", "os.posix_spawn")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.__new__")


def explain_denials(policy: Policy) -> None:
    """Have Python refuse in words what the kernel would refuse with a bare number. This protects nothing."""
    refusals = {} if policy.programs else dict.fromkeys(_STARTS, _NO_PROGRAMS)
    refusals |= {} if policy.net else dict.fromkeys(_LOOKUPS, _NO_NET)

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event in refusals and (event != "socket.__new__" or arguments[1] not in (socket.AF_UNIX, -1)):
            raise PermissionError(errno.EPERM, refusals[event])

    sys.addaudithook(check)


class Failures:
    def __init__(self, policy: Policy, private: set[Path]) -> None:
        self._policy, self._private, self._scratch = policy, private, str(Path.cwd())

    def report(self, error: BaseException, files: set[str]) -> dict[str, Any]:
        """The fields of a `Result`. Of the traceback, it keeps the frames in the user's own `files`."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        chain = _chain(error)
        lines = _frames(error, files) + _message(error)
        if chain[-1] is not error:
            lines += ["Caused by:", *_frames(chain[-1], files), *_message(chain[-1])]
        text = "\n".join(lines)
        denial = next(filter(None, map(self._denial, chain)), None) if self._policy.confined else None
        advice = denial or next(filter(None, map(self._advice, chain)), None)
        text += f"\n{advice}" if advice and advice not in text else ""
        return {"error": self._steady(text), "denied": denial is not None}

    def _steady(self, text: str) -> str:
        text = text.replace(self._scratch, ".").encode(errors="backslashreplace").decode()
        return re.sub(r" at 0x[0-9a-f]+", "", text)

    def _denial(self, error: BaseException) -> str | None:
        for refusal in (_NO_NET, _NO_PROGRAMS):
            if refusal in _message(error)[-1]:
                return refusal
        if isinstance(error, KeyError) and _frames(error, {"<frozen os>", os.__file__}):
            return f"The sandbox hides environment variables. --allow-env {error.args[0]} passes this one on."
        if isinstance(error, ModuleNotFoundError) and error.name:
            places = [Path(root, *error.name.split(".")) for root in self._policy.roots]
            found = [path for place in places for path in (place, place.with_suffix(".py")) if path.exists()]
            return self._unreadable(found[0]) if found else None
        if isinstance(error, OSError) and isinstance(error.filename, str | os.PathLike):
            return self._file_denial(error, Path(error.filename))
        return None

    def _file_denial(self, error: OSError, path: Path) -> str | None:
        meant = Path(self._policy.project, str(path).removeprefix(self._scratch + "/"))
        if error.errno == errno.ENOENT and meant != path and os.access(meant, os.F_OK):
            return self._unreadable(meant)
        if error.errno not in (errno.EACCES, errno.EROFS, errno.EXDEV):
            return None
        try:
            os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        except PermissionError:
            return self._unreadable(path)
        except OSError:
            pass
        return "The sandbox denies writing outside the working folder. Only --no-sandbox permits it."

    def _unreadable(self, path: Path) -> str:
        path = path.resolve()
        if is_within(path, self._private) or any(map(is_secret, path.parts)):
            return "The sandbox denies reading answers, keys and the run's records, even under --allow-read."
        return f"The sandbox denies reading it. --allow-read {path} permits it."

    def _advice(self, error: BaseException) -> str | None:
        if isinstance(error, MemoryError):
            return f"A rollout may use {self._policy.memory_mb} MB of memory (--memory-mb)."
        if isinstance(error, OSError) and error.errno == errno.EFBIG:
            return f"A rollout may write {MAX_DISK_BYTES >> 20} MB to disk."
        if isinstance(error, ModuleNotFoundError) and not self._policy.python:
            return "If the agent has an environment of its own, name its interpreter with --python."
        return None


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__)) is not None:
        if cause in chain:
            break
        chain.append(error := cause)
    return chain


def _frames(error: BaseException, files: set[str]) -> list[str]:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    lines = [f"{Path(f.filename).name}, line {f.lineno}, in {f.name}: {(f.line or '')[:200]}" for f in frames]
    return list(dict.fromkeys(lines))[-MAX_FRAMES:]


def _message(error: BaseException) -> list[str]:
    text = "".join(traceback.format_exception_only(error)).rstrip()
    half = MAX_MESSAGE_CHARS // 2
    return [text if len(text) <= MAX_MESSAGE_CHARS else f"{text[:half]} [...] {text[-half:]}"]
