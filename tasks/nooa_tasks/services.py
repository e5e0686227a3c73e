"""What the optimizer does for scorers and environments. They ask for it with a parameter called `services`."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol


class Finished(NamedTuple):
    """How a confined command ended."""

    output: str  # stdout and stderr together; of a long one, the head and the tail
    returncode: int
    timed_out: bool


class Services(Protocol):
    """One rollout's services."""

    @property
    def folder(self) -> Path:
        """An empty folder of this rollout's own, out of the agent's reach, and removed after scoring."""

    @property
    def allow_net(self) -> bool:
        """Whether the user lets candidates use the network."""

    async def complete(self, messages: Sequence[dict[str, Any]], *, whole: bool = False, **options: Any) -> str:
        """The judging model's reply. The call counts in the budget, and never in the candidate's cost.

        With `whole`, a reply that was cut off is returned empty.
        """

    async def command(
        self, argv: Sequence[str], *, folder: Path, read: Sequence[Path] = (), timeout: float = 60.0, stdin: str = ""
    ) -> Finished:
        """Runs a confined program in `folder`. It can write only there, and read `read` as well."""


def offer(services: Services | None, function: Callable[..., Any]) -> dict[str, Services | None]:
    """The keyword argument to add to a call of `function`, if it asks for one."""
    return {"services": services} if "services" in inspect.signature(function).parameters else {}
