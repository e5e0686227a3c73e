"""Every model call passes here, to be replayed or paid for within the budget."""

import hashlib
import json
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from nooa.unifiedllm.providers import send_once
from nooa.unifiedllm.transport import Reply, Request
from nooa_opt.errors import LimitReached
from nooa_opt.records import Exchange, Purpose
from nooa_opt.rollout.models import Models
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal

DEFAULT_MAX_TOKENS = 4096


class CallRefused(Exception):
    """The request itself is at fault, so it is the caller's failure and not the provider's."""


@dataclass
class Tab:
    """The calls of one rollout or one proposal. Tabs with the same `scope` replay each other's calls."""

    purpose: Purpose
    scope: str
    cost_usd: float = 0.0  # as if nothing were replayed
    tokens: int = 0
    paid_usd: float = 0.0  # what was not replayed
    paid_tokens: int = 0
    waited: float = 0.0  # seconds spent in queues and backing off, which no timeout counts
    exchanges: list[Exchange] = field(default_factory=list)
    _sent: Counter[str] = field(default_factory=Counter)
    _last: list[dict[str, Any]] = field(default_factory=list)

    def key(self, request: Request) -> str:
        digest = hashlib.sha256(json.dumps([self.scope, request], sort_keys=True).encode()).hexdigest()
        self._sent[digest] += 1
        return f"{digest}:{self._sent[digest]}"

    def add(self, request: Request, reply: Any, usd: float, tokens: int) -> None:
        messages = request["messages"]
        pairs = enumerate(zip(messages, self._last, strict=False))
        shared = next((index for index, (new, old) in pairs if new != old), min(len(messages), len(self._last)))
        self.exchanges.append(Exchange(request["model"], messages[shared:], reply["message"]))
        self._last = [*messages, reply["message"]]
        self.cost_usd += usd
        self.tokens += tokens


class Broker:
    def __init__(
        self,
        models: Models,
        journal: Journal,
        settings: Settings,
        send: Callable[[Request], Awaitable[Reply]] = send_once,
    ) -> None:
        self.models, self._journal, self._send = models, journal, send
        self.budget_usd = settings.budget
        self.reserved_usd = 0.0  # kept back for calls whose purpose is the final test
        self.spent_usd = sum(row[3] for row in journal.spending())
        self.spent_tokens = sum(row[4] for row in journal.spending())
        self._in_flight = 0.0

    async def complete(self, request: Request, tab: Tab) -> Reply:
        """Raises CallRefused for a bad request, LimitReached at the budget and RunStopped on an outage."""
        request = {"max_tokens": DEFAULT_MAX_TOKENS} | request
        if request["model"] not in self.models.prices:
            raise CallRefused(f"The model {request['model']} is not allowed in this run.")
        key = tab.key(request)
        reply: Any
        reply, usd, tokens = self._journal.call(key) or await self._pay(key, request, tab)
        tab.add(request, reply, usd, tokens)
        return Reply(message=reply["message"], finish_reason=reply["finish_reason"], usage=reply["usage"])

    async def _pay(self, key: str, request: Request, tab: Tab) -> tuple[Reply, float, int]:
        read, written = self.models.prices[request["model"]]
        most = len(json.dumps(request)) * read + request["max_tokens"] * written
        reserved = 0.0 if tab.purpose == "test" else self.reserved_usd
        if self.spent_usd + self._in_flight + most + reserved > self.budget_usd:
            raise LimitReached("the budget is spent")
        self._in_flight += most
        try:
            reply = await self._send(request | {"api_base": self.models.api_base})
        finally:
            self._in_flight -= most
        usage = reply["usage"] or {}
        usd = usage["prompt_tokens"] * read + usage["completion_tokens"] * written
        self._journal.record_call(key, tab.purpose, request["model"], usd, usage["total_tokens"], reply)
        self.spent_usd += usd
        self.spent_tokens += usage["total_tokens"]
        tab.paid_usd += usd
        tab.paid_tokens += usage["total_tokens"]
        return reply, usd, usage["total_tokens"]
