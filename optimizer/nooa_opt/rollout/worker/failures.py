"""Words a candidate's failure for the reflector and the user: short, and the same every time."""

import errno
import re
import traceback
from typing import Any

from nooa_opt.rollout.worker.denials import Denials, causes
from nooa_opt.rollout.worker.loader import Sources
from nooa_opt.rollout.worker.policy import MAX_DISK_BYTES, Policy

MAX_FRAMES = 6
MAX_MESSAGE_CHARS = 2000


def report(error: BaseException, sources: Sources, denials: Denials, policy: Policy) -> dict[str, Any]:
    """The fields of a `Result`. Of the traceback, it keeps the frames in the user's own files."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    chain = causes(error)
    lines = [*_frames(error, sources), _message(error)]
    if chain[-1] is not error:
        lines += ["Caused by:", *_frames(chain[-1], sources), _message(chain[-1])]
    text = "\n".join(lines)
    denial = denials.behind(error)
    advice = denial or next(filter(None, (_advice(link, policy) for link in chain)), None)
    text += f"\n{advice}" if advice and advice not in text else ""
    text = text.replace(denials.scratch, ".").encode(errors="backslashreplace").decode()
    return {
        "error": re.sub(r" at 0x[0-9a-f]+", "", text),
        "denied": bool(denial),
        "limited": bool(advice and not denial),
    }


def _advice(error: BaseException, policy: Policy) -> str | None:
    if isinstance(error, MemoryError):
        return f"A rollout may use {policy.memory_mb} MB of memory (--memory-mb)."
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        return f"A rollout may write {MAX_DISK_BYTES >> 20} MB to disk."
    if isinstance(error, ModuleNotFoundError) and not policy.python:
        return "If the agent has an environment of its own, name its interpreter with --python."
    return None


def _frames(error: BaseException, sources: Sources) -> list[str]:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in sources.files]
    lines = [f"{sources.shown(f.filename)}, line {f.lineno}, in {f.name}: {(f.line or '')[:200]}" for f in frames]
    return list(dict.fromkeys(lines))[-MAX_FRAMES:]


def _message(error: BaseException) -> str:
    text = "".join(traceback.format_exception_only(error)).rstrip()
    half = MAX_MESSAGE_CHARS // 2
    return text if len(text) <= MAX_MESSAGE_CHARS else f"{text[:half]} [...] {text[-half:]}"
