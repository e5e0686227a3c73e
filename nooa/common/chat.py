"""The plain JSON that goes to a model and comes back."""

from typing import Any, TypedDict

# An OpenAI chat request, with litellm's keywords (such as `api_base`) beside its fields.
Request = dict[str, Any]
# The fields that say what to generate, as against where to send it and how.
CHAT_FIELDS = frozenset(
    {"model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format", "stop", "seed"}
    | {"max_tokens", "max_completion_tokens", "temperature", "top_p", "frequency_penalty", "presence_penalty"}
    | {"reasoning_effort", "thinking", "verbosity"}
)


class Reply(TypedDict):
    """Plain JSON. `message` is an OpenAI assistant message, and `usage` has OpenAI's keys."""

    message: dict[str, Any]
    finish_reason: str
    usage: dict[str, Any] | None
