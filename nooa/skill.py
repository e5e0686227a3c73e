"""Skills that are folders with a SKILL.md."""

import json
import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from nooa.skill_base import Skill

__all__ = ["Skill", "TextSkill"]

_FRONT_MATTER = re.compile(r"\A\s*(?:<!--.*?-->\s*)?---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^(?P<key>[\w-]+):(?P<value>\s.*(?:\n+[ \t].*)*)", re.MULTILINE)
_INTERPRETERS = {".py": [sys.executable], ".sh": ["bash"]}


class TextSkill(Skill):
    """A folder that holds `SKILL.md` and, optionally, other files and `scripts/`."""

    def __init__(self, *, path: str | os.PathLike[str], id: str | None = None) -> None:
        self._folder = Path(path).expanduser().resolve()
        header, body = _read_skill_file(self._folder / "SKILL.md")
        self.id = id or str(header.get("name") or self._folder.name)
        self.description = " ".join(str(header.get("description") or body.partition("\n")[0]).split())
        super().__init__(content=body or self.description, name=self.id)

    def read_file(self, path: str) -> str:
        """Read a file in the skill's folder."""
        return self._inside(path).read_text(encoding="utf-8-sig")

    async def run_script(self, name: str, *args: str, interpreter: str | None = None, timeout: float = 30.0) -> str:
        """Run one of the skill's scripts, in the skill's folder, and return its output."""
        from nooa.tools import ShellTools

        script = self._inside(f"scripts/{name}" if (self._folder / "scripts" / name).is_file() else name)
        program = shlex.split(interpreter) if interpreter else _INTERPRETERS.get(script.suffix, [])
        shell = ShellTools(self._folder)
        try:
            return await shell.run(shlex.join([*program, str(script), *map(str, args)]), timeout=timeout)
        finally:
            await shell.close()

    def _summary(self) -> str:
        return self.description

    def _inside(self, path: str) -> Path:
        file = (self._folder / path).resolve()
        if not file.is_relative_to(self._folder):
            raise ValueError(f"{path} is outside the folder of skill {self.id}.")
        if not file.is_file():
            raise FileNotFoundError(f"Skill {self.id} has no file {path}.")
        return file


def _front_matter(text: str) -> Any:
    """Authors write `description: Use when: ...`, which is no YAML. Such a value is taken as it stands."""
    import yaml

    def load(source: str) -> Any:
        # BaseLoader builds only strings, lists and dicts, so a skill named `no` or `1.10` keeps its name.
        return yaml.load(source, yaml.BaseLoader)

    def as_meant(entry: re.Match[str]) -> str:
        with suppress(yaml.YAMLError):
            [value] = load(entry[0]).values()
            # YAML would take `#support` for a comment, and an indented `Use when: ...` for a table.
            is_cut = isinstance(value, str) and "#" not in value and re.search(r" #\S", entry["value"])
            if entry["key"].lower() != "description" or (isinstance(value, str) and not is_cut):
                return entry[0]
        return f"{entry['key']}: {json.dumps(' '.join(entry['value'].split()), ensure_ascii=False)}"

    return load(_ENTRY.sub(as_meant, text))


def _read_skill_file(file: Path) -> tuple[dict[str, Any], str]:
    import yaml

    try:
        text = file.read_text(encoding="utf-8-sig")
        front = _FRONT_MATTER.match(text)
        header = (front and _front_matter(front[1])) or {}
    except UnicodeDecodeError as error:
        raise ValueError(f"{file} is not UTF-8 text: save it as UTF-8.") from error
    except yaml.YAMLError as error:
        raise ValueError(f"The front matter of {file} is not valid YAML: {error}") from None
    if not isinstance(header, dict):
        raise ValueError(f"The front matter of {file} must be lines such as 'name: ...' and 'description: ...'.")
    if not text.strip():
        raise ValueError(f"{file} is empty.")
    return {key.lower(): value for key, value in header.items()}, text[front.end() if front else 0 :].strip()
