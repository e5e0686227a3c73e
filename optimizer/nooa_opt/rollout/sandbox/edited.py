"""Works out which of the user's files `--edit` opens to rewrites."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from nooa_opt.errors import BadInput
from nooa_opt.paths import is_within
from nooa_opt.rewrite.trees.local_modules import Imports, follow_imports
from nooa_opt.rollout.sandbox.secrets import secrets_in, variable_secrets
from nooa_opt.rollout.worker.paths import SITE_FOLDERS, is_secret
from nooa_opt.settings import Settings
from nooa_opt.shipped import examples_named_in, is_examples

PROMPT_SUFFIXES = (".md", ".txt", ".prompt", ".j2", ".jinja", ".jinja2", ".tmpl", ".yaml", ".yml")
# A folder's tables and JSON may hold answers, so those are editable only when they are named.
SUFFIXES = (".py", ".sh", *PROMPT_SUFFIXES)
MAX_FILE_BYTES = 256 << 10
MAX_ASSET_BYTES = 32 << 20
MAX_FILES = 2000
_NOT_THE_AGENTS = {"__pycache__", "node_modules", *SITE_FOLDERS}
_CREDENTIALS = re.compile(r"(secrets?|credentials?)(\.|$)", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"\w[\w .+@-]{0,79}(?<![ .])")


class UneditableFile(Exception):
    """A file cannot be shown or rewritten. The message completes a sentence that starts with its name."""


@dataclass
class Edited:
    """Names are POSIX paths, relative to the working folder."""

    project: Path
    entry: Path
    closed: set[Path]  # the suite, the scorer, stand-ins, and the modules that only they import
    keys: list[str]
    named: list[str] = field(default_factory=list)  # the files and folders that were given
    files: dict[str, str] = field(default_factory=dict)  # all but the entry file
    skills: list[str] = field(default_factory=list)  # the folders of the skills that hold any of them
    assets: dict[str, bytes] = field(default_factory=dict)  # the other files of those skills, which are only read
    skipped: dict[str, str] = field(default_factory=dict)  # why each file that looks editable is not

    def allows(self, name: str) -> bool:
        """Whether a rewrite may write this path: the entry file, an editable file, or a new one in an edited folder.

        A file of examples may always be added beside the entry file.
        """
        relative, path = PurePosixPath(name), self.project / name
        if name in self.files or (path == self.entry and not relative.is_absolute() and name == str(relative)):
            return True
        in_edited = any(self._takes_new(PurePosixPath(folder), relative) for folder in self.named)
        beside = is_examples(name) and path.parent == self.entry.parent and not relative.is_absolute()
        return (
            name == str(relative)
            and len(name) < 240
            and (beside or (in_edited and relative.suffix in SUFFIXES))
            and not os.path.lexists(path)
            and path.resolve() == path
            and not self.is_closed(path)
        )

    def _takes_new(self, folder: PurePosixPath, name: PurePosixPath) -> bool:
        if folder not in name.parents:
            return False
        folders = [self.project / parent for parent in name.parents if parent.is_relative_to(folder)]
        return (
            all(map(_PLAIN_NAME.fullmatch, name.relative_to(folder).parts))
            and all(x.is_dir() if x.exists() else x.suffix not in SUFFIXES for x in folders)
            and not any(map(_is_foreign, folders[:-1]))
        )

    def is_closed(self, path: Path) -> bool:
        inside = [place for place in (path, *path.parents) if self.project in place.parents or place == path]
        return is_within(path, self.closed) or any(is_secret(x) or _CREDENTIALS.match(x.name) for x in inside)

    def text_of(self, path: Path) -> str:
        """The file's text as it is saved, if a reflector may be shown it."""
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise UneditableFile(f"is larger than {MAX_FILE_BYTES >> 10} KB")
            text = path.read_bytes().decode("utf-8")
        except OSError as error:
            raise UneditableFile(f"cannot be read ({error.strerror})") from error
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise UneditableFile("is not UTF-8 text")
        if secrets_in(path.name, text, self.keys):
            raise UneditableFile("holds a key or password")
        return text

    def walk(self, folder: Path) -> Iterator[Path]:
        """Its plain files that are not closed. A link is never followed, as it may lead to anything."""
        for parent, folders, files in os.walk(folder):
            folders[:] = sorted(name for name in folders if not _is_foreign(Path(parent, name)))
            for path in (Path(parent, name) for name in sorted(files) if not name.startswith(".")):
                if path.is_file() and not path.is_symlink() and not self.is_closed(path):
                    yield path

    def add(self, given: str) -> None:
        written = Path(given).expanduser()
        path = written.resolve()
        if not given or not (path.is_file() or path.is_dir()):
            raise BadInput(f"--edit {given}: there is no such file or folder.")
        if not path.is_relative_to(self.project):
            raise BadInput(f"--edit {given}: it is outside the working folder. Run from a folder that contains it.")
        if self.is_closed(path):
            raise BadInput(f"--edit {given}: suites, scorers, secrets and the run's records are never editable.")
        self.named.append(self._name(path))
        if path.is_dir():
            self._add_folder(path)
        elif path != self.entry:
            try:
                self.files[self._name(path)] = self.text_of(path)
            except UneditableFile as unfit:
                raise BadInput(f"--edit {given}: it {unfit}, so it cannot be rewritten.") from unfit

    def _add_folder(self, folder: Path) -> None:
        for path in self.walk(folder):
            if path.suffix in SUFFIXES and path != self.entry:
                try:
                    self.files[self._name(path)] = self.text_of(path)
                except UneditableFile as unfit:
                    self.skipped[self._name(path)] = str(unfit)
            if len(self.files) > MAX_FILES:
                raise BadInput(f"--edit {self._name(folder)}: over {MAX_FILES:,} files would be editable. Name fewer.")

    def add_examples(self, source: str) -> None:
        """The files of examples that the agent names. They are part of it, so they need no option."""
        for path in (self.entry.with_name(name) for name in examples_named_in(source)):
            if path.is_file() and not self.is_closed(path.resolve()):
                if not path.is_relative_to(self.project):
                    raise BadInput(f"The agent's examples are in {path}. Run from a folder that holds that file.")
                try:
                    self.files[self._name(path)] = self.text_of(path)
                except UneditableFile as unfit:
                    raise BadInput(f"The agent's file of examples, {self._name(path)}, {unfit}.") from unfit

    def add_assets(self, skill: Path) -> None:
        """A skill refuses a file that is only linked into its folder, so a rollout needs a copy of each."""
        self.skills.append(self._name(skill))
        for path in self.walk(skill):
            if (name := self._name(path)) not in self.files and path != self.entry and os.access(path, os.R_OK):
                if path.stat().st_size + sum(map(len, self.assets.values())) > MAX_ASSET_BYTES:
                    raise BadInput(
                        f"--edit: with {name}, the skills exceed {MAX_ASSET_BYTES >> 20} MB. Move it out of the skill."
                    )
                if not secrets_in(name, (data := path.read_bytes()).decode(errors="replace"), self.keys):
                    self.assets[name] = data

    def _name(self, path: Path) -> str:
        return path.relative_to(self.project).as_posix()


def find_edited(settings: Settings, imports: Imports, private: set[Path]) -> Edited:
    code = [path for path in private if path.suffix == ".py"]
    scoring = {file for path in code for file in follow_imports(path, set()).sources}
    own = follow_imports(Path(imports.agent_file), private, settings.factory) if settings.stand_in else imports
    closed = private | {Path(file).resolve() for file in {*scoring, *imports.sources} - own.sources.keys()}
    edited = Edited(Path.cwd(), Path(imports.agent_file), closed, list(variable_secrets(settings.allow_env)))
    for given in settings.edit:
        edited.add(given)
    edited.add_examples(imports.seed)
    granted = [Path(path).resolve() for path in settings.allow_read if settings.edit]
    modules = [path for path in map(Path, imports.sources) if is_within(path, granted)]
    skills = {skill_of(edited.project / path) for path in (*map(Path, edited.files), *modules)}
    for skill in sorted(skill for skill in skills if skill and skill.is_relative_to(edited.project)):
        edited.add_assets(skill)
    return edited


def skill_of(path: Path) -> Path | None:
    return next((folder for folder in path.parents if (folder / "SKILL.md").is_file()), None)


def _is_foreign(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in _NOT_THE_AGENTS or (folder / "pyvenv.cfg").exists()
