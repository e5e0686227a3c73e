"""Fits a request to what its provider accepts."""

import json
import logging
import re

from nooa.unifiedllm.failures import ProviderError
from nooa.unifiedllm.transport import Request

_DISPENSABLE = ("temperature", "top_p", "seed", "frequency_penalty", "presence_penalty", "parallel_tool_calls")
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (be )?support|unrecognized|unknown (param|field|name)|not permitted|unavailable|deprecated",
    re.IGNORECASE,
)

_refused: set[tuple[object, ...]] = set()


def _subject(request: Request, field: str) -> tuple[object, ...]:
    # A provider may refuse one schema and take another.
    return request["model"], request.get("api_base"), field, field == "response_format" and str(request[field])


def learn(request: Request, error: ProviderError) -> bool:
    """Notes a parameter that the provider says it does not support. True if `fit` can now do without it."""
    complaint = str(error)
    if error.kind != "bad_request" or not _UNSUPPORTED.search(complaint):
        return False
    named = [field for field in (*_DISPENSABLE, "response_format") if re.search(rf"\b{field}\b", complaint)]
    if "max_completion_tokens" in complaint:
        named.append("max_tokens")
    field = min((field for field in named if field in request), key=complaint.find, default=None)
    if field and _subject(request, field) not in _refused:
        _refused.add(_subject(request, field))
        if field in _DISPENSABLE:
            logging.getLogger("nooa").warning("%s does not support %s, so it is left out.", request["model"], field)
    return field is not None


def fit(request: Request) -> Request:
    """The request without what its provider has refused before."""
    fitted = dict(request)
    for field in [field for field in request if _refused and _subject(request, field) in _refused]:
        value = fitted.pop(field)
        if field == "max_tokens":
            fitted["max_completion_tokens"] = value
        elif field == "response_format":
            schema = json.dumps(value.get("json_schema", {}).get("schema", {"type": "object"}))
            wish = {"role": "user", "content": f"Reply with only JSON that fits this schema: {schema}"}
            fitted["messages"] = [*request["messages"], wish]
    return fitted


def with_cache_markers(request: Request) -> Request:
    """Claude caches only up to a marker. Mark the system prompt and the history, but not the turn that changes."""
    if "claude" not in request["model"].lower() or request["model"].startswith("openai/"):
        return request
    roles = [message["role"] for message in request["messages"]]
    stable = [index for index, role in enumerate(roles) if role != "user"]
    points = [{"location": "message", "index": index} for index in sorted({*stable[:1], *stable[-1:]})]
    return {"cache_control_injection_points": points} | request
