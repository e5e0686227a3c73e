"""When to send a failed request again, and how long to wait first."""

import asyncio
import itertools
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from nooa.common.chat import Reply
from nooa.unifiedllm.failures import ProviderError

LONGEST_RETRY_AFTER = 900.0  # a provider that asks for more is down, as far as one call is concerned


@dataclass(frozen=True, kw_only=True)
class RetryConfig:
    """Delays are in seconds. `on_retry` is given the retry's number, the error and the delay."""

    max_retries: int = 3
    base_delay: float = 1.0
    max_delay: float = 60.0
    exponential_base: float = 2.0
    jitter_factor: float = 0.3
    rate_limit_extra_retries: int = 3
    rate_limit_base_delay: float = 3.0
    rate_limit_backoff_base: float = 3.0
    retryable_status_codes: frozenset[int] = frozenset({408, 429, 500, 502, 503, 504, 529})
    retryable_exceptions: tuple[type[BaseException], ...] = (TimeoutError, ConnectionError)
    retry_on_empty_content: bool = False
    on_retry: Callable[[int, Exception, float], object] | None = None

    def allows(self, error: ProviderError, retries: int) -> bool:
        """Whether to try again, after this many retries so far."""
        limit = self.max_retries + (self.rate_limit_extra_retries if error.kind == "rate_limit" else 0)
        if retries >= limit or (error.retry_after or 0) > LONGEST_RETRY_AFTER:
            return False
        if error.status_code is None:
            cause = TimeoutError if error.kind == "timeout" else ConnectionError
            return error.retryable and issubclass(cause, self.retryable_exceptions)
        waiting_helps = error.kind not in ("quota", "context_overflow", "bad_generation")
        return error.status_code in self.retryable_status_codes and waiting_helps

    def delay(self, error: ProviderError, retries: int) -> float:
        """Exponential backoff with jitter, and never less than the provider asked for."""
        base, growth = self.base_delay, self.exponential_base
        if error.kind == "rate_limit" and error.retry_after is None:
            base, growth = self.rate_limit_base_delay, self.rate_limit_backoff_base
        backoff = min(self.max_delay, base * growth ** min(retries, 64))
        return max(error.retry_after or 0.0, backoff) + backoff * self.jitter_factor * random.random()


async def with_retries(attempt: Callable[[], Awaitable[Reply]], config: RetryConfig) -> Reply:
    for retries in itertools.count():
        try:
            reply = await attempt()
        except ProviderError as error:
            if not config.allows(error, retries):
                raise
            failure = error
        else:
            empty = not (reply["message"].get("content") or reply["message"].get("tool_calls"))
            if not (empty and config.retry_on_empty_content and retries < config.max_retries):
                break
            failure = ProviderError("The reply was empty.", "transient")
        delay = config.delay(failure, retries)
        if config.on_retry:
            config.on_retry(retries + 1, failure, delay)
        await asyncio.sleep(delay)
    return reply
