"""Runs git."""

import os
import subprocess
from pathlib import Path

from nooa_opt.errors import BadInput

NO_GIT = "git is not on the PATH. Install it: runs are stored in git."
_SET_IN_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # they would point it at another repository


class GitFailed(OSError):
    """Its text is what git said."""


def git(folder: Path, *arguments: str, given: str = "", **variables: str) -> str:
    """What git prints when run in `folder`, with `given` as its input and `variables` in its environment."""
    environment = {name: value for name, value in os.environ.items() if name not in _SET_IN_HOOKS} | variables
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], input=given.encode(), capture_output=True, env=environment, check=False
        )
    except FileNotFoundError:
        raise BadInput(NO_GIT) from None
    if done.returncode:
        raise GitFailed(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="surrogateescape")
