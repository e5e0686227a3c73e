"""Stops a run whose seed was held back by something that it would not meet outside.

Scoring that as the seed's failure would let a rewrite win by dropping what the agent needs.
"""

from typing import Any

from nooa.common.chat import Reply
from nooa_opt.broker.core import Broker
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.vetting import CallRefused, ProviderRefused
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.rollout.workers import Result, Workers
from nooa_opt.settings import Settings, flag
from nooa_tasks import Task

_ADJUSTABLE = ("timeout", "memory_mb")


class SeedHeldBack(BadInput, RunStopped):
    """An option must change, and the run can then be resumed."""


class SeedWatch:
    """Follows one rollout of the seed."""

    def __init__(self, task: Task, ledger: CallLedger, broker: Broker, workers: Workers) -> None:
        self._task, self._ledger, self._broker, self._workers = task, ledger, broker, workers
        self._refusal: ProviderRefused | None = None  # unless a later call was answered

    async def complete(self, request: Any) -> Reply:
        try:
            reply = await self._broker.complete(request, self._ledger)
        except ProviderRefused as refusal:
            # A prompt that is too long or is filtered fails outside too, and a rewrite may fix that.
            self._refusal = refusal if refusal.kind == "bad_request" else self._refusal
            raise
        except CallRefused as refusal:
            raise SeedHeldBack(self._said("nooa-opt refused the agent's model call", str(refusal))) from refusal
        self._refusal = None
        return reply

    def require_fair(self, result: Result) -> None:
        error = result.error or ""
        if result.denied or result.needs:
            what = "The sandbox stopped the agent" if result.denied else "The sandbox hid something from the agent"
            raise SeedHeldBack(self._said(what, error, self._workers.needs.advice(result.needs)))
        if result.limited and (advice := self._advice_on_limit(error)) is not None:
            raise SeedHeldBack(self._said("The agent exceeded a limit", error, advice))
        if self._refusal:
            advice = "Change the request or the model. If only this task is refused, fix it or leave it out."
            raise RunStopped(self._said("The provider refused the agent's request", str(self._refusal), advice))

    def _advice_on_limit(self, error: str) -> str | None:
        """None for a limit that the user chose, as the agent is then meant to keep to it."""
        for name in _ADJUSTABLE:
            if f"({flag(name)})" in error:
                chosen = getattr(self._workers.settings, name) != getattr(Settings, name)
                return None if chosen else f"Raise {flag(name)}. Once you set it, exceeding it just fails the task."
        return ""

    def _said(self, what: str, *details: str) -> str:
        place = f" ({self._task.place})" if self._task.place else ""
        return "\n".join([f"{what} on task {self._task.id}{place}, so no score was recorded.", *filter(None, details)])
