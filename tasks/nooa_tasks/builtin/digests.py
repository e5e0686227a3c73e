"""Lets a task's notes stand for its files, so that a run is not resumed on a folder that has changed."""

import hashlib
from pathlib import Path


def folder_digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        if "__pycache__" not in path.parts:
            with path.open("rb") as file:
                whole.update(bytes(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
