"""Takes from an untrusted request only what says what to generate. Endpoints, keys and the rest are dropped."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from nooa.common.chat import Request
from nooa.unifiedllm.failures import Kind

_ADDRESS = re.compile(r"\s*(?!data:)[a-z][\w+.-]{0,20}:", re.IGNORECASE)


class CallRefused(Exception):
    """The request itself is at fault, so it is the caller's failure and not the provider's."""

    def __init__(self, message: str, kind: Kind = "bad_request") -> None:
        super().__init__(message)
        self.kind = kind


class ProviderRefused(CallRefused):
    """The refusal is the provider's, and not one of our own rules or limits."""


@with_config(ConfigDict(extra="allow"))
class _Part(TypedDict):
    type: str


@with_config(ConfigDict(extra="allow"))
class _Named(TypedDict):
    name: str


@with_config(ConfigDict(extra="allow"))
class _Function(TypedDict):
    type: Literal["function"]  # a provider's own tools reach the network and have their own prices
    function: _Named


class _Message(TypedDict, total=False):
    role: Required[Literal["system", "developer", "user", "assistant", "tool"]]
    content: str | list[_Part] | None
    name: str | None
    tool_call_id: str | None
    tool_calls: list[_Function] | None
    reasoning_content: str | None
    thinking_blocks: list[dict[str, Any]] | None
    reasoning_items: list[dict[str, Any]] | None
    reasoning_details: list[dict[str, Any]] | None


class _Format(TypedDict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NotRequired[dict[str, Any]]


@with_config(ConfigDict(allow_inf_nan=False))
class _Extra(TypedDict, total=False):
    top_k: int
    min_p: float
    repetition_penalty: float
    chat_template_kwargs: dict[str, bool | int | str]


@with_config(ConfigDict(allow_inf_nan=False))
class _Request(TypedDict, total=False):
    model: Required[str]
    messages: Required[Annotated[list[_Message], Field(min_length=1)]]
    tools: list[_Function]
    tool_choice: str | _Function
    parallel_tool_calls: bool
    response_format: _Format
    max_tokens: Annotated[int, Field(gt=0, lt=2**31)]
    stop: str | list[str]
    seed: int
    temperature: float
    top_p: float
    frequency_penalty: float
    presence_penalty: float
    reasoning_effort: str
    thinking: dict[str, str | int]
    verbosity: str
    client_type: str
    extra_body: _Extra


_REQUEST = TypeAdapter(_Request)


def vet(request: Any, *, allow_net: bool) -> Request:
    if not isinstance(request, dict):
        raise CallRefused("A model request must be a dict.")
    given = {field: value for field, value in request.items() if value is not None}
    if "max_completion_tokens" in given:
        given["max_tokens"] = given["max_completion_tokens"]
    try:
        vetted: Request = dict(_REQUEST.validate_python(given))
    except ValidationError as error:
        first = error.errors()[0]
        raise CallRefused(f"Bad model request: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    # litellm or the provider would fetch the address, on behalf of a candidate that may not.
    if not allow_net and any(_ADDRESS.match(text) for part in media_parts(vetted) for text in strings(part)):
        raise CallRefused("Media given as a URL needs the network. Pass its bytes, or run with --allow-net.")
    return vetted


def media_parts(request: Request) -> Iterator[dict[str, Any]]:
    for message in request["messages"]:
        if isinstance(message.get("content"), list):
            yield from (part for part in message["content"] if part["type"] != "text")


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
