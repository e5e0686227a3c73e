"""Finds the parts of the agent that a reflector may read, but not rewrite."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from nooa_opt.rollout.sandbox.edited import PROMPT_SUFFIXES, SUFFIXES, Edited, UneditableFile, skill_of
from nooa_opt.rollout.sandbox.secrets import Mask
from nooa_opt.rollout.worker.policy import Policy


def readable_files(policy: Policy, edited: Edited, mask: Mask, source: str) -> dict[str, str]:
    """The local modules with their secrets masked, and the skills and prompt files that `--allow-read` grants."""
    modules = {Path(file): text for file, text in policy.modules.values()}
    texts = {path: mask.hide(text) for path, text in modules.items() if text and not edited.is_closed(path.resolve())}
    code = "\n".join([source, *modules.values()])
    for path in _granted(policy, edited):
        is_prompt = path.suffix in PROMPT_SUFFIXES and (path.name in code or "prompt" in path.parent.name.lower())
        if is_prompt or (path.suffix in SUFFIXES and skill_of(path)):
            with contextlib.suppress(UneditableFile):
                texts.setdefault(path, edited.text_of(path))
    named = {os.path.relpath(path, edited.project): text for path, text in texts.items() if path != edited.entry}
    return {name: text for name, text in sorted(named.items()) if name not in edited.files}


def _granted(policy: Policy, edited: Edited) -> Iterator[Path]:
    yield from (edited.project / name for name in edited.assets)
    for path in (Path(given).resolve() for given in policy.readable):
        if not edited.is_closed(path):
            yield from edited.walk(path) if path.is_dir() else [path]
