"""What a rollout's scorer and environments get from the optimizer: a folder, a judge and confined commands."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from nooa.results.replies import CUT_OFF
from nooa_opt.broker.core import Broker
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.errors import BadInput, LimitReached, RunStopped
from nooa_opt.rollout.workers import Workers
from nooa_tasks import Finished


class RolloutServices(ExitStack):
    def __init__(self, workers: Workers, broker: Broker, ledger: CallLedger) -> None:
        super().__init__()
        self._workers, self._broker, self._ledger = workers, broker, ledger
        self._interruption: Exception | None = None

    @cached_property
    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="nooa-task-", ignore_cleanup_errors=True)))

    @property
    def cost_usd(self) -> float:
        return self._ledger.cost_usd

    @property
    def allow_net(self) -> bool:
        return self._workers.settings.allow_net

    async def complete(self, messages: Sequence[dict[str, Any]], *, whole: bool = False, **options: Any) -> str:
        models = self._broker.models
        request = options | {"model": models.judge or models.reflector or models.allowed[0], "messages": list(messages)}
        try:
            reply = await self._broker.complete(request, self._ledger)
        except (LimitReached, RunStopped, BadInput) as error:
            self._interruption = error
            raise
        return "" if whole and reply["finish_reason"] in CUT_OFF else str(reply["message"].get("content") or "")

    async def command(
        self, argv: Sequence[str], *, folder: Path, read: Sequence[Path] = (), timeout: float = 60.0, stdin: str = ""
    ) -> Finished:
        done = await self._workers.command(argv, folder=folder, read=read, timeout=timeout, stdin=stdin)
        return Finished(done.output, done.status, done.timed_out)

    def raise_if_interrupted(self) -> None:
        """A scorer that catches a spent budget or an outage must not turn it into a score."""
        if self._interruption:
            raise self._interruption
