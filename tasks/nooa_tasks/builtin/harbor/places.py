"""Where a task's commands run. Without a container, that is the sandbox, in a folder of the rollout's own."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from nooa_tasks.builtin.harbor.folders import TaskFolder
from nooa_tasks.services import Finished, Services


class Unverifiable(Exception):
    """The agent left the place in such a state that the verifier cannot start."""


class Place(Protocol):
    async def open(self) -> None: ...
    async def close(self) -> None: ...
    async def run(self, command: str, timeout: float, stdin: str) -> Finished: ...
    async def verify(self) -> Finished:
        """Brings in the tests, which were not there while the agent worked, and runs them."""

    async def read_log(self, name: str) -> Finished:
        """Reads one of the verifier's files from the inside, where a link cannot lead to the user's files."""


class Sandbox:
    def __init__(self, folder: TaskFolder, services: Services) -> None:
        self._task, self._services = folder, services
        self._trial = services.folder / "trial"
        self._work, self._logs = self._trial / "work", self._trial / "logs"

    async def open(self) -> None:
        self._work.mkdir(parents=True)
        if (files := self._task.path / "environment").is_dir():
            shutil.copytree(files, self._work, symlinks=True, dirs_exist_ok=True)

    async def close(self) -> None:
        """The services remove the folder."""

    async def run(self, command: str, timeout: float, stdin: str) -> Finished:
        return await self._confined(["bash", "-c", command], self._work, {}, timeout, stdin=stdin)

    async def verify(self) -> Finished:
        verifier = self._task.config.verifier
        tests = shutil.copytree(self._task.path / "tests", self._services.folder / "tests")
        self._logs.mkdir()
        argv = ["bash", "-c", 'cd work && exec bash "$0"', str(tests / "test.sh")]
        variables = verifier.env | {"VERIFIER_LOGS": str(self._logs)}
        return await self._confined(argv, self._trial, variables, verifier.timeout_sec, read=[tests])

    async def read_log(self, name: str) -> Finished:
        return await self._confined(["cat", str(self._logs / name)], self._trial, {}, 30)

    async def _confined(
        self,
        argv: list[str],
        folder: Path,
        variables: Mapping[str, str],
        timeout: float,
        stdin: str = "",
        read: Sequence[Path] = (),
    ) -> Finished:
        assigned = map("=".join, {**self._task.config.environment.env, **variables}.items())
        argv = ["env", "-u", "PYTHONSAFEPATH", "--", *assigned, *argv]  # so that Python imports from the task's folder
        return await self._services.command(argv, folder=folder, read=read, timeout=timeout, stdin=stdin)
