"""One attempt at one request: through litellm, to the user's own endpoint, or to the embedded model."""

import copy
import json
import os
import warnings
from functools import cache
from typing import Any

from nooa import local
from nooa.common.chat import Reply, Request
from nooa.common.redact import redact
from nooa.unifiedllm import caching, endpoint, ollama, quirks, thinking
from nooa.unifiedllm.failures import ProviderError, from_response

__all__ = ["DEFAULT_TIMEOUT", "ProviderError", "litellm", "send_once"]

DEFAULT_TIMEOUT = 600.0
# Reasoning models want their own thoughts back with the next turn.
_MESSAGE_FIELDS = ("tool_calls", "reasoning_content", "thinking_blocks", "reasoning_items", "reasoning_details")


@cache
def litellm() -> Any:
    """Imported late, as it takes seconds, and told not to fetch its tables or read `.env`."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    # pydantic says this of litellm's own types, on the user's terminal.
    warnings.filterwarnings("ignore", ".* using the `ReadOnly` qualifier", UserWarning)
    import litellm

    litellm.suppress_debug_info = True
    return litellm


async def send_once(request: Request) -> Reply:
    """Raises ProviderError. Only a request refused for something that it can do without is sent again."""
    request = {"timeout": DEFAULT_TIMEOUT} | {field: value for field, value in request.items() if value is not None}
    if local.is_local(request["model"]):
        return await _ask_embedded(request)
    fitted = quirks.fit(request)
    while True:  # each round takes something away or learns a quirk, and a request has only so many of those
        try:
            return await _ask(fitted)
        except ProviderError as error:
            if thinking.was_refused(request, error):
                request["messages"] = list(map(thinking.without_thinking, request["messages"]))
            elif not quirks.learn(fitted, error):
                raise
            refused, fitted = fitted, quirks.fit(request)
            if fitted == refused:
                raise


async def _ask(request: Request) -> Reply:
    conversation = thinking.Conversation(request)
    request = dict(conversation.request)
    responses = request.pop("client_type", None) == "responses"
    direct = endpoint.serves(request) and not responses
    reply = _read(
        await (endpoint.post(request) if direct else _ask_litellm(request, responses)), request.get("api_key")
    )
    reply["message"] = conversation.stamped(reply["message"])
    quirks.learn_from_reply(request, reply)
    return reply


async def _ask_embedded(request: Request) -> Reply:
    from nooa.local.client import LocalRequestError, complete
    from nooa.local.weights import LocalModelError

    try:
        return await complete(request)
    except LocalRequestError as error:
        raise from_response(error.status_code, str(error), {}) from None
    except LocalModelError as error:
        raise ProviderError(str(error)) from error


async def _ask_litellm(request: Request, responses: bool) -> Any:
    import openai

    library = litellm()
    request = caching.with_claude_markers(ollama.for_chat(request))
    # litellm edits messages and schemas in place, and these are the caller's history.
    request = request | copy.deepcopy({f: request[f] for f in ("messages", "tools", "response_format") if f in request})
    try:
        if responses:
            name, provider, *_ = library.get_llm_provider(request["model"])
            request["model"] = f"{provider}/responses/{name.removeprefix('responses/')}"
        response = await library.acompletion(**request | {"num_retries": 0, "max_retries": 0})
    except openai.OpenAIError as error:  # the base of litellm's errors for every provider
        code = getattr(error, "code", None)  # such as Groq's tool_use_failed, which litellm's message leaves out
        named = f"{code}: " if isinstance(code, str) and not code.isdigit() else ""
        message = redact(f"{request['model']}: {named}{error}", also=[request.get("api_key")])
        if isinstance(error, library.Timeout):
            raise ProviderError(message, "timeout") from None
        headers = getattr(error, "litellm_response_headers", None) or {}
        raise from_response(getattr(error, "status_code", None) or 500, message, headers) from None
    return response.model_dump(warnings=False)


def _read(response: Any, key: str | None) -> Reply:
    match response:
        case {"choices": [{"message": dict(given)} as choice, *_]} if choice.get("finish_reason") != "error":
            message = _message(given)
        case _:
            failure = _failure_in(response, key)
            failure.usage = _usage_in(response)
            raise failure
    finish = "content_filter" if given.get("refusal") else choice.get("finish_reason") or "stop"
    finish = "length" if finish in ("model_length", "abort") else finish  # Mistral's and vLLM's words for half a reply
    return Reply(
        message=message,
        # Some servers say "stop" although they call a tool.
        finish_reason="tool_calls" if finish == "stop" and "tool_calls" in message else finish,
        usage=_usage_in(response),
    )


def _usage_in(response: Any) -> dict[str, Any] | None:
    """litellm makes up zeros where the provider sent no usage."""
    usage = response.get("usage") if isinstance(response, dict) else None
    return usage if isinstance(usage, dict) and (usage.get("prompt_tokens") or usage.get("total_tokens")) else None


def _failure_in(response: Any, key: str | None) -> ProviderError:
    """Some gateways answer 200, and put the real status in the body."""
    complaint = f"The provider's reply holds no message: {redact(str(response), also=[key])[:500]}"
    match response:
        case {"error": {"code": int(status)}} if 400 <= status < 600:
            return from_response(status, complaint, {})
    return ProviderError(complaint, "transient")


def _message(given: dict[str, Any]) -> dict[str, Any]:
    """In the one form that the runtime reads, and that servers take back as history."""
    content = given.get("refusal") or given.get("content")
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
    message: dict[str, Any] = {"role": "assistant", "content": content}
    # litellm files a field that it does not know, such as OpenRouter's, under this key.
    given = given | {"reasoning_details": (given.get("provider_specific_fields") or given).get("reasoning_details")}
    message |= {field: given[field] for field in _MESSAGE_FIELDS if given.get(field)}
    if "tool_calls" in message:
        message["tool_calls"] = [_tool_call(number, call or {}) for number, call in enumerate(message["tool_calls"])]
    return message


def _tool_call(number: int, call: dict[str, Any]) -> dict[str, Any]:
    """Small servers leave parts out, and give the arguments as an object where JSON text is due."""
    function = call.get("function") or {}
    arguments = function.get("arguments") or {}
    function |= {
        "name": function.get("name") or "unnamed",
        "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
    }
    return call | {"id": call.get("id") or f"call_{number}", "type": "function", "function": function}
