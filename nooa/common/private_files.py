"""Files that hold what agents were asked and what they answered, and so are for their owner alone."""

import os
from pathlib import Path
from typing import Literal


def write_private(path: Path, text: str, mode: Literal["ab", "wb"]) -> None:
    """One unbuffered write, so that processes can append to one file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, mode, buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text.encode())
