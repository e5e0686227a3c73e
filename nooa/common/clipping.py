"""Keeps the head and the tail of a flood of text."""

import hashlib
import io
import tempfile
from pathlib import Path


class Clipped(io.TextIOBase):
    """Its memory is bounded. `tail` of the `limit` characters come from the end. With `spill`, a file keeps all."""

    def __init__(self, limit: int, tail: int | None = None, spill: bool = False) -> None:
        self._tail_size = limit // 2 if tail is None else min(tail, limit)
        self._head_size = limit - self._tail_size
        self._head, self._tail, self._size = io.StringIO(), io.StringIO(), 0
        self._file = tempfile.NamedTemporaryFile(delete=False) if spill else None  # noqa: SIM115

    def write(self, text: str) -> int:
        room = max(0, self._head_size - self._size)
        self._size += len(text)
        self._head.write(text[:room])
        self._tail.write(text[max(room, len(text) - self._tail_size) :])
        if self._tail.tell() > 2 * self._tail_size:
            kept, self._tail = self._kept_tail(), io.StringIO()
            self._tail.write(kept)
        if self._file:
            self._file.write(text.encode(errors="replace"))
        return len(text)

    def finish(self) -> str:
        self.close()
        head, tail = self._head.getvalue(), self._kept_tail()
        cut = self._size - len(head) - len(tail)
        where = self._keep_file(bool(cut))
        return f"{head}\n...[{cut} characters cut{where}]...\n{tail}" if cut else head + tail

    def _kept_tail(self) -> str:
        return self._tail.getvalue()[-self._tail_size :] if self._tail_size else ""

    def _keep_file(self, needed: bool) -> str:
        if not self._file:
            return ""
        with self._file as file:
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        path = Path(self._file.name)
        if not needed:
            path.unlink()
            return ""
        return f"; all of it is in {path.replace(path.with_name(f'nooa-output-{digest[:16]}.txt'))}"
