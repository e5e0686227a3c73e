"""Fits a request to what its provider accepts, as far as earlier answers have shown that."""

import hashlib
import json
import logging
import re
from collections.abc import Callable
from typing import Any

from nooa.common.chat import Reply, Request
from nooa.common.text import without_thoughts
from nooa.unifiedllm import caching
from nooa.unifiedllm.failures import ProviderError
from nooa.unifiedllm.turns import ChatMessage, followed_by

_DISPENSABLE = ("temperature", "top_p", "seed", "frequency_penalty", "presence_penalty", "parallel_tool_calls")
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (be )?support|unrecognized|unknown (param|field|name)|not permitted|unavailable|deprecated"
    r"|invalid (json )?schema|(schema|grammar) is too (complex|large)",
    re.IGNORECASE,
)
# What providers call a parameter when they refuse it, if that is not its own name.
_CALLED = {
    "max_tokens": "max_completion_tokens",
    "response_format": r"response_format|output_format|output_config\.format|text\.format|response_(json_)?schema"
    "|json_schema|compiled grammar",
}
# Servers report a chat template's complaint under any status, so these go by the words alone.
_COMPLAINTS = {
    "needs_responses_api": re.compile(r"tools.* not supported .*/chat/completions"),
    "needs_short_ids": re.compile(r"tool call id.*(length of|length) 9", re.IGNORECASE),
    "no_system_role": re.compile(r"system role not supported|developer instruction is not enabled", re.IGNORECASE),
    "no_breakpoints": re.compile(r"prompt_cache_(breakpoint|options|key)"),
}

_learnt: set[tuple[object, ...]] = set()


def _subject(request: Request, quirk: str) -> tuple[object, ...]:
    # A provider may refuse one schema and take another.
    return request["model"], request.get("api_base"), quirk, quirk == "response_format" and str(request[quirk])


def learn(request: Request, error: ProviderError) -> bool:
    """Notes what the provider says that it cannot take. True if the complaint is of that kind."""
    complaint = str(error)
    quirk = next((name for name, words in _COMPLAINTS.items() if words.search(complaint)), None)
    if not quirk and error.kind == "bad_request" and _UNSUPPORTED.search(complaint):
        fields = request.keys() & {*_DISPENSABLE, *_CALLED}
        named = {found.start(): f for f in fields if (found := re.search(rf"\b({_CALLED.get(f, f)})\b", complaint))}
        quirk = named[min(named)] if named else None
    if quirk and _subject(request, quirk) not in _learnt:
        _learnt.add(_subject(request, quirk))
        if quirk in _DISPENSABLE:
            logging.getLogger("nooa").warning("%s does not support %s, so it is left out.", request["model"], quirk)
    return quirk is not None


def learn_from_reply(request: Request, reply: Reply) -> None:
    """Notes a server that takes `response_format` and ignores it, so that its model has never seen the schema."""
    schema, text = _schema_in(request), reply["message"].get("content")
    is_whole = reply["finish_reason"] == "stop" and "stop" not in request
    if schema and text and is_whole and not _has_outline(without_thoughts(text), schema):
        _learnt.add(_subject(request, "ignores_schemas"))


def fit(request: Request) -> Request:
    """A copy of the request, without what its provider is known to refuse."""

    def has(quirk: str) -> bool:
        return bool(_learnt) and _subject(request, quirk) in _learnt

    fitted = {field: value for field, value in request.items() if not has(field)}
    if "max_tokens" in request.keys() - fitted.keys():
        fitted["max_completion_tokens"] = request["max_tokens"]
    if _claude_would_distort(request):
        fitted.pop("response_format", None)
    if "response_format" in request and ("response_format" not in fitted or has("ignores_schemas")):
        schema = json.dumps(_schema_in(request) or {"type": "object"}, ensure_ascii=False)
        fitted["messages"] = _told(fitted["messages"], f"Reply with only JSON that fits this schema: {schema}")
    if has("needs_responses_api") and "tools" in request:
        fitted["client_type"] = "responses"
    if "tools" in request and (fitted.get("client_type") == "responses" or re.search(r"gpt-\d", request["model"])):
        fitted["tools"] = list(map(_lax, request["tools"]))
    for quirk, rewrite in _REWRITES.items():
        if has(quirk):
            fitted["messages"] = rewrite(fitted["messages"])
    return fitted if has("no_breakpoints") else caching.with_openai_breakpoints(fitted)


def _schema_in(request: Request) -> Any:
    match request.get("response_format"):
        case {"json_schema": {"schema": dict(schema)}}:
            return schema
    return None


def _claude_would_distort(request: Request) -> bool:
    """It closes every object, so that a dict can only be `{}`, and it refuses untyped values and recursion."""
    if "claude" not in request["model"].lower() or not (schema := _schema_in(request)):
        return False
    return request["response_format"]["json_schema"].get("strict") is False or "$defs" in schema


def _lax(tool: dict[str, Any]) -> dict[str, Any]:
    """Unless told not to, the Responses API makes a tool's schema strict, which closes its objects too."""
    return tool | {"function": {"strict": False} | tool["function"]} if "function" in tool else tool


def _has_outline(text: str, schema: dict[str, Any]) -> bool:
    """Only the keys and labels at the top. A full validator would run an untrusted schema's patterns and links."""
    try:
        answer = json.loads(text, strict=False)
        labels = {name: field["enum"] for name, field in schema.get("properties", {}).items() if "enum" in field}
        missing = [name for name in schema.get("required", ()) if name not in answer]
        return not missing and all(answer[name] in labels[name] for name in labels if name in answer)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return False


def _told(messages: list[ChatMessage], wish: str) -> list[ChatMessage]:
    """At the end of the first message, where it adds no turn and stays the same as the history grows."""
    return [messages[0] | {"content": followed_by(messages[0].get("content") or "", wish)}, *messages[1:]]


def _with_short_ids(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Mistral's models take nine letters and digits, though some servers that run them give out other ids."""

    def short(holder: dict[str, Any], key: str) -> dict[str, Any]:
        return holder | {key: hashlib.sha256(str(holder[key]).encode()).hexdigest()[:9]} if key in holder else holder

    return [
        message | {"tool_calls": [short(call, "id") for call in message["tool_calls"]]}
        if message.get("tool_calls")
        else short(message, "tool_call_id")
        for message in messages
    ]


def _without_system_role(messages: list[ChatMessage]) -> list[ChatMessage]:
    match messages:
        case [{"role": "system", "content": system}, {"role": "user", "content": first}, *rest]:
            return [{"role": "user", "content": followed_by(system or "", first or "")}, *rest]
    return messages


_REWRITES: dict[str, Callable[[list[ChatMessage]], list[ChatMessage]]] = {
    "needs_short_ids": _with_short_ids,
    "no_system_role": _without_system_role,
}
