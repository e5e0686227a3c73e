"""A step's attributes under the names that trace viewers read: OpenInference's and OpenTelemetry's `gen_ai.*`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from nooa.unifiedllm.turns import ChatMessage, as_parts

Attribute = tuple[str, Any]

# A span keeps 128 attributes. `input.value` holds the whole request.
_LISTED_MESSAGES = 10
_OPERATIONS = {"method": ("AGENT", "invoke_agent"), "model": ("LLM", "chat"), "cell": ("TOOL", "execute_tool")}
_SAMPLING = ("temperature", "top_p", "max_tokens")


def exported(kind: str, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` are the step's own, already redacted."""
    span_kind, operation = _OPERATIONS[kind]
    attributes = dict({"method": _method, "model": _model, "cell": _cell}[kind](name, values))
    attributes |= {"openinference.span.kind": span_kind, "gen_ai.operation.name": operation}
    return {key: value for key, value in attributes.items() if value is not None}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def plain(message: ChatMessage) -> ChatMessage:
    """With a name in place of each medium, and no signed reasoning."""
    parts = as_parts(message.get("content") or [])
    kept = {field: message[field] for field in ("role", "tool_call_id", "tool_calls") if message.get(field)}
    return kept | {"content": "\n".join(part.get("text", f"[{part.get('type')}]") for part in parts)}


def _value(side: str, value: Any) -> Iterator[Attribute]:
    yield f"{side}.value", as_text(value)
    yield f"{side}.mime_type", "text/plain" if isinstance(value, str) else "application/json"


def _method(name: str, values: Mapping[str, Any]) -> Iterator[Attribute]:
    yield from dict.fromkeys(("agent.name", "gen_ai.agent.name"), name.partition(".")[0]).items()
    yield from _value("input", values.get("arguments", {}))
    if "result" in values:
        yield from _value("output", values["result"])


def _cell(name: str, values: Mapping[str, Any]) -> Iterator[Attribute]:
    yield from dict.fromkeys(("tool.name", "gen_ai.tool.name"), "execute_python").items()
    yield from _value("input", values["code"])
    if "output" in values:
        yield from _value("output", values["output"])


def _model(name: str, values: Mapping[str, Any]) -> Iterator[Attribute]:
    provider, slash, model = name.partition("/")
    yield from dict.fromkeys(("llm.model_name", "gen_ai.request.model"), model if slash else name).items()
    yield from dict.fromkeys(("llm.provider", "gen_ai.provider.name"), provider if slash else None).items()
    sampling = {key: values[key] for key in _SAMPLING if key in values}
    yield "llm.invocation_parameters", as_text(sampling)
    yield from ((f"gen_ai.request.{key}", value) for key, value in sampling.items())
    messages = values.get("messages", [])
    yield from _value("input", messages)
    if isinstance(messages, list):  # one that is too large has become a preview
        yield from _messages("input", messages[:1] + messages[1:][-_LISTED_MESSAGES:])
    if isinstance(values.get("reply"), dict):
        reply = plain(values["reply"])
        yield from _value("output", reply.get("tool_calls") or reply["content"])
        yield from _messages("output", [reply])
    if "finish_reason" in values:
        yield "gen_ai.response.finish_reasons", [values["finish_reason"]]
    yield from _usage(values.get("usage") or {})


def _messages(side: str, messages: list[ChatMessage]) -> Iterator[Attribute]:
    for number, message in enumerate(messages):
        prefix = f"llm.{side}_messages.{number}.message"
        yield from ((f"{prefix}.{field}", message.get(field) or None) for field in ("role", "content", "tool_call_id"))
        for place, call in enumerate(message.get("tool_calls", ())):
            yield f"{prefix}.tool_calls.{place}.tool_call.id", call.get("id")
            for field in ("name", "arguments"):
                yield f"{prefix}.tool_calls.{place}.tool_call.function.{field}", call["function"].get(field)


def _usage(usage: Mapping[str, Any]) -> Iterator[Attribute]:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    for count, openinference, gen_ai in (
        (usage.get("prompt_tokens"), "prompt", "input_tokens"),
        (usage.get("completion_tokens"), "completion", "output_tokens"),
        (cached, "prompt_details.cache_read", "cache_read.input_tokens"),
    ):
        yield f"llm.token_count.{openinference}", count
        yield f"gen_ai.usage.{gen_ai}", count
    yield "llm.token_count.total", usage.get("total_tokens")
