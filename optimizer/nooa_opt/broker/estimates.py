"""The most that a call can cost, worked out before it is sent from its size and the model's earlier bills."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nooa.common.chat import Reply, Request
from nooa_opt.broker.prices import Price
from nooa_opt.broker.vetting import media_parts, strings

# Allowances for input that a server adds of its own accord, until its first bill shows how much that is.
_HIDDEN_AT_FIRST, _HIDDEN_AT_LEAST = 32_768, 4096
_IMAGE_TOKENS = 4096
GROWTH = 4  # of a `max_tokens` that cut a reply off
_SHORTEST_CAP, _COMFORTABLE_CAP, _AMPLE_CAP = 256, 1024, 8192
_SHARE_OF_ROOM = 1 / 32  # a call that would hold more than this makes do with a shorter reply, so that calls overlap


@dataclass
class UsageHistory:
    """What one model's bills have shown in one role, in tokens."""

    answered: bool = False
    # The most input billed beyond what the prompt seemed to hold, for "text" and for "media".
    hidden: dict[str, int] = field(default_factory=dict)
    longest: int = 0  # the longest reply
    overrun: int = 0  # the longest reply that ignored its `max_tokens`
    longest_finished: int = 0


class Quote(NamedTuple):
    usd: float
    max_tokens: int


def most_tokens(value: Any) -> int:
    """No tokenizer makes more than a token of each byte."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def visible_size(request: Request) -> int:
    """Its bytes, with media counted as a model reads them and not as they are encoded."""
    total = most_tokens(request)
    for part in media_parts(request):
        size = sum(map(len, strings(part)))
        total += _IMAGE_TOKENS - (size if part["type"] == "image_url" else size * 3 // 4)
    return total


class Estimate:
    def __init__(self, request: Request, wanted: int, most: int, price: Price, history: UsageHistory) -> None:
        """`wanted` is the `max_tokens` that the call gets if there is money to spare. It may grow to `most`."""
        self.wanted, self.most, self.history, self._price = wanted, most, history, price
        self._long_cache = '"ttl":' in json.dumps([request["messages"], request.get("tools")])
        self._visible, self._sort = visible_size(request), "media" if any(media_parts(request)) else "text"
        # A provider refuses a limit below the thinking that the request asks for.
        self._fixed = "thinking" in request or ("reasoning_effort" in request and "claude" in request["model"])
        self._cut_at = self._written_when_raised = 0

    def preferred(self, room: float) -> Quote:
        full = self._quote(self.wanted, _HIDDEN_AT_FIRST)
        if full.usd <= room * _SHARE_OF_ROOM or not self.history.answered:
            return full
        ample = max(_COMFORTABLE_CAP, min(self.wanted // 4, _AMPLE_CAP), 3 * self.history.longest)
        return self._quote(self._cap(ample), _HIDDEN_AT_FIRST)

    def squeezed(self, room: float) -> Quote | None:
        """The longest reply that `room` pays for, if that is long enough to be of use."""
        least = self._quote(self._cap(max(_SHORTEST_CAP, self.history.longest * 5 // 4)), _HIDDEN_AT_LEAST)
        if least.usd > room:
            return None
        _, written = self._rates(self._prompt_tokens(_HIDDEN_AT_LEAST))
        spare = int((room - least.usd) / written) if written else self.wanted
        return Quote(room, min(self.wanted, least.max_tokens + spare))

    def _cap(self, tokens: int) -> int:
        return self.wanted if self._fixed else min(self.wanted, max(tokens, 2 * self._cut_at))

    def _quote(self, cap: int, unknown: int) -> Quote:
        prompt = self._prompt_tokens(unknown)
        read, written = self._rates(prompt)
        return Quote(prompt * read + max(cap, self.history.overrun * 3 // 2) * written, cap)

    def _prompt_tokens(self, unknown: int) -> int:
        seen = self.history.hidden.get(self._sort)
        return self._visible + (unknown if seen is None else seen * 3 // 2)

    def _rates(self, prompt_tokens: int) -> tuple[float, float]:
        return self._price.dearest(prompt_tokens, long_cache=self._long_cache)

    def cut_short(self, reply: Reply, quote: Quote) -> bool:
        """Whether only a limit of the broker's kept the reply from finishing. The next quote is then a longer one."""
        if reply["finish_reason"] != "length" or quote.max_tokens >= self.most:
            return False
        if quote.max_tokens >= self.wanted:
            written = (reply["usage"] or {})["completion_tokens"]
            if written <= self._written_when_raised:  # More room made no difference, so the limit is the provider's.
                return False
            self.wanted, self._written_when_raised = min(self.most, self.wanted * GROWTH), written
        self._cut_at = quote.max_tokens
        return True

    def usage(self, reply: Reply, quote: Quote) -> dict[str, Any]:
        """Learns from the reply's usage and completes it. What a server leaves out counts as its most, not as none."""
        usage, history = reply["usage"] or {}, self.history
        read, written, total = (_count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total"))
        if read:
            # Some servers leave reasoning out of the completion's count, but not out of the total or the bill.
            written = max(written, total - read)
            # A token is about four bytes, but a long, dense prompt must not pass for a preamble.
            seeming = max(self._visible // 4, self._visible - _HIDDEN_AT_LEAST)
            history.hidden[self._sort] = max(history.hidden.get(self._sort, 0), read - seeming)
        if written > quote.max_tokens:
            history.overrun = max(history.overrun, written)
        read = read or self._visible + history.hidden.get(self._sort, 0)
        written = written or min(quote.max_tokens, most_tokens(reply["message"]))
        history.answered, history.longest = history.answered or bool(reply["message"]), max(history.longest, written)
        if reply["finish_reason"] not in ("length", "error"):
            history.longest_finished = max(history.longest_finished, written)
        return usage | {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0
