"""Reads the user's files, and writes them whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.tree import is_script


def require_writable(path: Path, *, sparing: Iterable[str | Path] = (), with_folders: bool = False) -> None:
    """Refuse now what `write_whole` would refuse after the money is spent, and any file to be spared."""
    if path.is_dir():
        raise BadInput(f"Cannot write {path}: it is a folder.")
    if path.exists() and any(Path(spared).exists() and path.samefile(spared) for spared in sparing):
        raise BadInput(f"Will not overwrite {path}, which this command reads. Name another file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise BadInput(f"Cannot write {path}: it is read-only.")
    if _is_stream(path):
        return
    try:
        draft = _draft_for(next(iter(_missing_folders(path) if with_folders else ()), path.resolve()))
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error


def require_new(path: Path, force: bool) -> None:
    if path.is_file() and not force:
        raise BadInput(f"{path} exists already. Name another file, or add --force to replace it.")


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, keeping its mode, its line ends and any link that leads to it."""
    data = content.encode() if isinstance(content, str) else content
    if _is_stream(path):
        path.write_bytes(data)
        return
    target = path.resolve()
    with _drafted(target, data) as draft:
        draft.replace(target)


def write_all(files: Mapping[Path, str | None]) -> None:
    """Write every file or none, making folders as needed. None deletes a file.

    The old and the new texts are all on disk before the first one moves, so a full disk cannot stop it halfway.
    """
    with ExitStack() as way_back, ExitStack() as drafts:
        moves = []
        for path, text in files.items():
            for folder in _missing_folders(path):
                folder.mkdir()
                way_back.callback(_remove_if_empty, folder)
            target = path.resolve()
            old = drafts.enter_context(_drafted(target, target.read_bytes())) if target.exists() else None
            moves.append((target, old, None if text is None else drafts.enter_context(_drafted(target, text.encode()))))
        with ExitStack() as moved:
            for target, old, new in moves:
                _move(new, target)
                moved.callback(_move, old, target)
            moved.pop_all()
        way_back.pop_all()


def remove_empty_folders(path: Path) -> None:
    """Those that a deleted file leaves, below the working folder."""
    for folder in path.parents[:-1]:
        _remove_if_empty(folder)


def _move(draft: Path | None, target: Path) -> None:
    if draft:
        draft.replace(target)
    else:
        target.unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _missing_folders(path: Path) -> list[Path]:
    """Outermost first."""
    return [folder for folder in reversed(path.resolve().parents) if not folder.exists()]


@contextmanager
def _drafted(target: Path, data: bytes) -> Iterator[Path]:
    draft = _draft_for(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            elif is_script(data):
                mode = draft.stat().st_mode
                draft.chmod(mode | (mode & 0o444) >> 2)  # whoever may read it may run it
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def read_text(path: Path) -> str:
    with reading(path):
        return path.read_bytes().decode()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _is_stream(path: Path) -> bool:
    """A device or a pipe, such as /dev/null, which must be written to and never replaced."""
    return path.exists() and not path.is_file()


def _draft_for(target: Path) -> Path:
    return target.with_name(f".nooa-opt-{secrets.token_hex(4)}.tmp")
