"""Interactive games in ARC-AGI-3's format, scored by RHAE: three of our own, or official ones from a folder."""

import importlib.util
from pathlib import Path

from nooa_tasks.suite import Suite, SuiteError


def recognises(folder: Path) -> bool:
    return any(b'"game_id"' in file.read_bytes() for file in metadata_files(folder))


def metadata_files(folder: Path) -> list[Path]:
    """The folder is one game's, or holds them as the toolkit saves them: GAME/VERSION/metadata.json."""
    return sorted(file for depth in range(3) for file in folder.glob("*/" * depth + "metadata.json"))


def load(data_dir: Path | None = None) -> Suite:
    if not importlib.util.find_spec("arcengine"):
        raise SuiteError("The arc3 suite needs Python 3.12 or later, and nooa-opt installed with its extra [arc3].")
    from nooa_tasks.builtin.arc3 import sources
    from nooa_tasks.builtin.arc3.rhae import grade

    tasks = sources.from_files(metadata_files(data_dir)) if data_dir else sources.our_own()
    if not tasks:
        raise SuiteError(f"{data_dir} holds no games. A game is a folder with metadata.json and its Python file.")
    private = str((data_dir or Path(__file__).parent).resolve())
    name = str(data_dir or "arc3")
    return Suite(name, tasks, grade, needs_strong_model=True, private_paths=(private,), scores_unfinished=True)
