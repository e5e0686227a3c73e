"""What the optimizer does for scorers and environments. They ask for it with a parameter called `services`."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol


class Finished(Protocol):
    """How a confined command ended."""

    @property
    def returncode(self) -> int: ...
    @property
    def stdout(self) -> str: ...
    @property
    def stderr(self) -> str: ...
    @property
    def timed_out(self) -> bool: ...


class Services(Protocol):
    """One rollout's services."""

    @property
    def folder(self) -> Path:
        """An empty folder of this rollout's own, out of the agent's reach, and removed after scoring."""

    async def complete(self, messages: Sequence[dict[str, Any]], **options: Any) -> str:
        """The judging model's reply. The call counts in the budget, and never in the candidate's cost."""

    async def command(
        self, argv: Sequence[str], *, folder: Path, read: Sequence[Path] = (), timeout: float = 60.0, stdin: str = ""
    ) -> Finished:
        """Runs a confined program in `folder`. It can write only there, and read `read` as well."""


def offer(services: Services, function: Callable[..., Any]) -> dict[str, Services]:
    """The keyword argument to add to a call of `function`, if it asks for one."""
    return {"services": services} if "services" in inspect.signature(function).parameters else {}
