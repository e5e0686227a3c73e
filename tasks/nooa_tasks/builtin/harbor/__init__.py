"""Terminal tasks in Harbor's folder format: ten small ones of our own, or those of a folder."""

import atexit
import functools
import shutil
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

from nooa_tasks.builtin.digests import folder_digest
from nooa_tasks.builtin.harbor.folders import TaskFolder
from nooa_tasks.builtin.harbor.terminal import Terminal, grade
from nooa_tasks.inputs import Hosted
from nooa_tasks.suite import Suite, SuiteError, Task

BUNDLED = Path(__file__).with_name("bundled")


def recognises(folder: Path) -> bool:
    return any((path / "task.toml").exists() for path in _task_paths(folder))


def load(data_dir: Path | None = None) -> Suite:
    root = (data_dir or our_own()).resolve()
    tasks = [_task(path, path.relative_to(root).parts or [root.name]) for path in _task_paths(root)]
    if not tasks:
        raise SuiteError(f"{data_dir} holds no Harbor tasks. A task is a folder with task.toml and instruction.md.")
    name, private = str(data_dir or "harbor"), (str(root), str(BUNDLED))
    return Suite(name, tasks, grade, needs_strong_model=True, private_paths=private, scores_unfinished=True)


@functools.cache
def our_own() -> Path:
    """Our tasks as Harbor folders. They are packaged as TOML, since they hold code that is broken on purpose."""
    root = Path(tempfile.mkdtemp(prefix="nooa-opt-harbor-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    shared = {"task.toml": "", "tests/test.sh": (BUNDLED / "test.sh").read_text(encoding="utf-8")}
    for bundle in BUNDLED.glob("*.toml"):
        for name, text in (shared | tomllib.loads(bundle.read_text(encoding="utf-8"))).items():
            file = root / bundle.stem / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
    return root


def _task(path: Path, name: Sequence[str]) -> Task:
    folder = TaskFolder.read(path)
    inputs = {"instruction": folder.instruction, "terminal": Hosted(Terminal, folder)}
    return Task("/".join(name), inputs, notes={"files": folder_digest(path)})


def _task_paths(folder: Path, depth: int = 2) -> list[Path]:
    """The folder itself, or tasks up to two levels down. Either file marks one, so that half a task is reported."""
    if (folder / "task.toml").exists() or (folder / "instruction.md").exists():
        return [folder]
    children = sorted(filter(Path.is_dir, folder.glob("[!.]*"))) if depth else []
    return [path for child in children for path in _task_paths(child, depth - 1)]
