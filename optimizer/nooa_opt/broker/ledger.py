"""The account of one rollout or one proposal: its calls, their cost and the time that it spent waiting."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from nooa.common.chat import Reply, Request
from nooa_opt.records import Exchange, Purpose


class WaitClock:
    """Measures the time when some call is open and none is being answered. Overlaps count once."""

    def __init__(self) -> None:
        self._open = 0
        self._since = 0.0
        self._balance = 0.0  # time with a call open, less time answered
        self._answered: list[tuple[float, float]] = []

    @property
    def seconds(self) -> float:
        return max(0.0, self._balance + (time.monotonic() - self._since if self._open else 0.0))

    @contextmanager
    def call(self) -> Iterator[None]:
        if not self._open:
            self._since = time.monotonic()
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1
            if not self._open:
                self._balance += time.monotonic() - self._since

    def answered(self, start: float) -> None:
        """An attempt that began at `start` has been answered, so that was no wait after all."""
        end = time.monotonic()
        while self._answered and self._answered[-1][1] >= start:
            earlier, later = self._answered.pop()
            self._balance += later - earlier
            start = min(start, earlier)
        self._answered.append((start, end))
        self._balance -= end - start


@dataclass
class CallLedger:
    """Ledgers with the same `scope` replay each other's calls."""

    purpose: Purpose
    scope: str
    final: bool = False  # part of the final test whatever its purpose, as a judge may be
    seed: bool = False  # of the user's own agent, which our default limits must not hold back
    candidate: str = ""
    task: str = ""
    cost_usd: float = 0.0  # as billed, and as if nothing were replayed
    production_usd: float = 0.0  # what an agent's calls would cost with the provider's cache warm
    cached: set[bytes] = field(default_factory=set)  # the prefixes that such a cache would hold
    tokens: int = 0
    paid_usd: float = 0.0  # what was not replayed
    replayed_seconds: float = 0.0  # what the replayed calls took when they were paid for
    exchanges: list[Exchange] = field(default_factory=list)
    clock: WaitClock = field(default_factory=WaitClock)
    _sent: Counter[str] = field(default_factory=Counter)
    _last: list[dict[str, Any]] = field(default_factory=list)

    @property
    def waited(self) -> float:
        """Seconds in queues, failed attempts and backoff, which no timeout counts.

        An attempt counts until it is answered, as it may yet fail. So this can fall as well as rise.
        """
        return self.clock.seconds

    @property
    def replayed_share(self) -> float:
        return max(0.0, 1 - self.paid_usd / self.cost_usd) if self.cost_usd else 0.0

    def key(self, request: Request) -> str:
        """Names a call for replay. A repeat of a request gets a new name, and so a new sample."""
        # Not sorted within: the order of a schema's fields is the order in which the model writes them.
        digest = hashlib.sha256(json.dumps([self.scope, sorted(request.items())]).encode()).hexdigest()
        self._sent[digest] += 1
        return f"{digest}:{self._sent[digest]}"

    def note(self, request: Request, reply: Reply, caller: str) -> None:
        messages = request["messages"]
        pairs = enumerate(zip(messages, self._last, strict=False))
        shared = next((index for index, (new, old) in pairs if new != old), min(len(messages), len(self._last)))
        tools = request.get("tools") or []
        self.exchanges.append(Exchange(request["model"], messages[shared:], reply["message"], caller, shared, tools))
        self._last = [*messages, reply["message"]]
