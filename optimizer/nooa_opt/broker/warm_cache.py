"""What an agent's call would cost in production, where steady traffic keeps the provider's prompt cache warm.

A search's own bills depend on luck: which task ran first, what was in flight, and what had expired. So a candidate is
priced by the text of its requests. Two kinds of prefix count as cached: one that the rollout has sent before, and the
opening (tools, system prompt and examples) that the candidate sends on other tasks too.
"""

import hashlib
import itertools
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from nooa.common.chat import Request
from nooa.unifiedllm.caching import written_after
from nooa_opt.broker.estimates import visible_size
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.prices import Price, listing

SHORTEST_CACHED = 1024  # tokens, for a model whose listing gives no minimum. It is OpenAI's
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens", "completion_tokens_details")


class _Prefix(NamedTuple):
    """A request up to the end of one of its messages."""

    digest: bytes
    share: float  # of the request's size


@dataclass(frozen=True)
class CacheUse:
    """Shares of one request's input."""

    model: str
    read: float
    stored: float  # up to where it is written for a fee, counted from the start

    def cost(self, price: Price, usage: dict[str, Any]) -> float:
        """The bill for this usage, with these shares in place of what the cache really did."""
        shortest = listing(self.model).get("prompt_cache_min_tokens") or SHORTEST_CACHED
        sizes = (round(share * usage["prompt_tokens"]) for share in (self.read, self.stored))
        read, stored = (size if size >= shortest else 0 for size in sizes)
        details = usage.get("prompt_tokens_details") or {}
        media = {name: count for name, count in details.items() if name.startswith(("audio", "image", "video"))}
        return price.bill(
            {name: usage[name] for name in _COUNTS if name in usage}
            | {"prompt_tokens_details": media | {"cached_tokens": read}}
            | {"cache_creation_input_tokens": max(0, stored - read)}
        )


class WarmCache:
    def __init__(self) -> None:
        # By candidate and calling method: each opening, and the tasks that sent it. Two are enough to tell.
        self._openings: defaultdict[tuple[str, str], dict[bytes, set[str]]] = defaultdict(dict)

    def use(self, request: Request, ledger: CallLedger, caller: str) -> CacheUse:
        """Call it as the request arrives, so that the order of replies makes no difference."""
        prefixes, paid_places = _prefixes(request), written_after(request)
        shared = self._shared(prefixes[: _opening_length(request, ledger)], ledger, caller)
        places = range(len(prefixes)) if paid_places is None else paid_places
        ledger.cached.update(prefixes[place].digest for place in places if place < shared)
        read = max((prefix.share for prefix in prefixes if prefix.digest in ledger.cached), default=0.0)
        ledger.cached.update(prefixes[place].digest for place in places)
        stored = max((prefixes[place].share for place in paid_places or ()), default=0.0)
        return CacheUse(request["model"], read, stored)

    def _shared(self, opening: list[_Prefix], ledger: CallLedger, caller: str) -> int:
        """How many of these messages other tasks send too. The first task has no others to go by, and assumes all."""
        senders, own = self._openings[ledger.candidate, caller], {ledger.task}
        is_first = all(tasks == own for tasks in senders.values())
        for prefix in opening:
            if len(tasks := senders.setdefault(prefix.digest, set())) < 2:
                tasks.add(ledger.task)
        return len(opening) if is_first else sum(senders[prefix.digest] != own for prefix in opening)


def _prefixes(request: Request) -> list[_Prefix]:
    head = [request["model"], request.get("tools"), request.get("response_format")]
    running, digests = hashlib.sha256(json.dumps(head).encode()), []
    for message in request["messages"]:
        running.update(json.dumps(message).encode())
        digests.append(running.digest())
    sizes = [visible_size({"messages": [message]}) for message in request["messages"]]
    _, *ends = itertools.accumulate(sizes, initial=visible_size({"head": head, "messages": []}))
    return [_Prefix(digest, end / ends[-1]) for digest, end in zip(digests, ends, strict=True)]


def _opening_length(request: Request, ledger: CallLedger) -> int:
    """The messages before the task's own: before the last, and before any that this rollout has had answered."""
    messages = request["messages"]
    replies = {_said(exchange.reply) for exchange in ledger.exchanges}
    answered = (at for at, after in enumerate(messages[1:]) if after["role"] == "assistant" and _said(after) in replies)
    return next(answered, len(messages) - 1)


def _said(message: dict[str, Any]) -> str:
    """What stays the same when the runtime sends a reply back, which may give its tool calls new ids."""
    calls = [call.get("function") for call in message.get("tool_calls") or ()]
    return json.dumps(calls or message.get("content"), sort_keys=True)
