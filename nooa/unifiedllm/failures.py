"""One error for all that a provider can do wrong, sorted by what the caller should do next."""

import contextlib
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from nooa.common.redact import redact
from nooa.errors import NemoOOAgentsError

Kind = Literal[
    "transient",
    "timeout",
    "rate_limit",
    "auth",
    "quota",
    "not_found",
    "context_overflow",
    "filtered",
    "bad_generation",
    "bad_request",
]

_LONGEST_MESSAGE = 2000
# Providers disagree on statuses: an empty account is a 429 at OpenAI and a 400 at Anthropic. So the words decide.
_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit|funds)|credit balance|billing.hard.limit|api usage limits"
    r"|exceeded your current quota(?!.*(retry in|retrydelay))|quota (is |has been )?exhausted"
    r"|no credits remaining|credits are depleted|quotaid\W+\w+perday",
    re.IGNORECASE | re.DOTALL,
)
_OVERFLOW = re.compile(
    r"context.?(window|length|size|limit)|(prompt|input) (is )?too long|maximum number of tokens allowed"
    r"|input tokens exceed|request too large",
    re.IGNORECASE,
)
# The model wrote a tool call or JSON that its own server could not read: Groq's words, Gemini's and Ollama's.
_BAD_GENERATION = re.compile(
    r"tool_use_failed|failed_generation|json_validate_failed|output_parse_failed"
    r"|malformed_function_call|(error parsing|failed to parse) tool call",
    re.IGNORECASE,
)
_DELAY = re.compile(r"(?:retrydelay\W+|(?:retry|try again) in )((?:\d+(?:\.\d+)?(?:ms|[hms]))+)\b", re.IGNORECASE)
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_FILTERED = re.compile(r"content.?(policy|filter|management)|safety system|usage policy", re.IGNORECASE)
_BAD_KEY = re.compile(r"api.key not valid|(invalid|incorrect|missing)[\w ]{1,20}api.key|missing credentials", re.I)


class ProviderError(NemoOOAgentsError):
    """A request got no reply. `retry_after` is the wait in seconds that the provider asked for."""

    usage: dict[str, Any] | None = None  # what the provider billed all the same

    def __init__(
        self, message: str, kind: Kind = "bad_request", status_code: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(redact(message)[:_LONGEST_MESSAGE])
        self.kind, self.status_code, self.retry_after = kind, status_code, retry_after

    @property
    def retryable(self) -> bool:
        return self.kind in ("transient", "timeout", "rate_limit")


def from_response(status: int, message: str, headers: Mapping[str, str]) -> ProviderError:
    wait = _retry_after(headers)
    return ProviderError(message, _kind(status, message), status, _delay_in(message) if wait is None else wait)


def _kind(status: int, message: str) -> Kind:
    if _BAD_GENERATION.search(message):  # first, as the message quotes whatever the model wrote
        return "bad_generation"
    if status == 402 or (status < 500 and _QUOTA.search(message)):
        return "quota"
    if status == 429:
        # A request larger than a whole minute's allowance never passes, however long it waits.
        return "context_overflow" if "request too large" in message.lower() else "rate_limit"
    if status in (400, 403) and _FILTERED.search(message):
        return "filtered"
    if status in (401, 403, 407) or _BAD_KEY.search(message):
        return "auth"
    if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(message)):
        return "context_overflow"
    if status in (408, 409, 425, 499) or status >= 500:
        return "transient"
    return "not_found" if status in (404, 405, 410) or status < 400 else "bad_request"


def _delay_in(message: str) -> float | None:
    """Gemini gives the wait in the body alone."""
    if not (found := _DELAY.search(message)):
        return None
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(r"([\d.]+)(ms|[hms])", found[1].lower()))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    value = next((value for name, value in headers.items() if name.lower() == "retry-after"), "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
