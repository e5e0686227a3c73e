"""How hard one model may be pressed: how many calls at once, how long to back off, and when to give up."""

import time

from nooa.unifiedllm.failures import ProviderError
from nooa.unifiedllm.retry import LONGEST_RETRY_AFTER, RetryConfig
from nooa_opt.errors import RunStopped

BACKOFF = RetryConfig(base_delay=0.25, max_delay=20.0, rate_limit_base_delay=1.0, rate_limit_backoff_base=2.0)
OUTAGE_SECONDS = 120.0
UNREACHABLE_SECONDS = 10.0  # for an address that has never answered, which is most likely a mistake
_FEWEST_RETRIES = 3


class RateLimiter:
    """Calls in flight are cut by a third at a rate limit, and grow again with each answer."""

    def __init__(self, model: str, most: int) -> None:
        self._model, self._most = model, most
        self._limit = float(most)
        self._cut_at = 0.0
        self.in_flight = 0
        self.answered_at = 0.0

    @property
    def has_room(self) -> bool:
        return self.in_flight < int(self._limit)

    def answered(self) -> None:
        self.answered_at = time.monotonic()
        self._limit = min(self._most, self._limit + 0.25)

    def limited(self, sent_at: float) -> None:
        # Calls sent before the last cut say nothing about the new limit.
        if sent_at > self._cut_at:
            self._limit, self._cut_at = max(1.0, min(self._limit, self.in_flight) * 2 / 3), time.monotonic()

    def backoff(self, error: ProviderError, retries: int, failing_since: float) -> float:
        """Seconds to wait before the next attempt. Raises RunStopped if the model has been silent for too long."""
        silence = time.monotonic() - max(failing_since, self.answered_at)
        patience = OUTAGE_SECONDS if self.answered_at or error.status_code else UNREACHABLE_SECONDS
        if (error.retry_after or 0) > LONGEST_RETRY_AFTER:
            raise stopped(f"{self._model} asks for a wait of {error.retry_after:.0f} seconds", error)
        if silence > patience and retries >= _FEWEST_RETRIES:
            raise stopped(f"{self._model} has not answered for {silence:.0f} seconds", error)
        return BACKOFF.delay(error, retries)


def stopped(cause: str, error: ProviderError) -> RunStopped:
    return RunStopped(f"{cause}: {error}\nThis was not scored against the agent.")
