"""What the optimizer tells a fork server and its workers. Only the standard library is needed to read it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

MAX_MESSAGE_BYTES = 32 << 20
MAX_DISK_BYTES = 1 << 30
MAX_MISSES = 500
MAX_TOOLS = 500


@dataclass(frozen=True, kw_only=True)
class Policy:
    """All that is the same for every worker of a run. Paths are absolute."""

    agent_file: str
    agent_module: str
    project: str  # the user's working folder
    roots: list[str]  # the folders in which the agent's local modules are found
    modules: Mapping[str, Sequence[str]]  # each local module's file and text, by name
    factory: str | None  # as module:function
    edited: list[str]  # the files and folders of --edit, and the skills that they are in, relative to `project`
    files: Mapping[str, str]  # with --edit, the seed's editable files and its entry file, named likewise
    assets: Mapping[str, str]  # the other files of edited skills, in base64
    libraries: list[str]  # the other modules that the seed imports
    readable: list[str]
    private: list[str]
    variables: list[str]  # the names of the environment variables that are passed on
    stand_ins: list[str]  # the names of model keys that the seed looks up, and that the broker holds for it
    tools: Mapping[str, str]  # the marked ones, as `file:name` or `module:name`, each with its stand-in or ""
    hosts: Sequence[Sequence[Any]]  # those of --allow-host, each with its port or None
    net: bool
    programs: bool
    confined: bool
    memory_mb: int
    python: str | None

    def save(self, home: Path) -> None:
        (home / "policy.json").write_text(json.dumps(asdict(self)))

    @staticmethod
    def load(home: Path) -> "Policy":
        return Policy(**json.loads((home / "policy.json").read_text()))


@dataclass(frozen=True)
class Start:
    """How one worker starts: the folder that it may write in and, if it is not to run Python, its program."""

    folder: str
    argv: list[str] | None = None
    readable: list[str] | None = None
    tree: str | None = None  # with --edit, the candidate's version of the project
    changed: Sequence[str] = ()  # the files in it that are not the seed's
