"""The one way out to a model. A host program, such as the optimizer's worker, can put its own in place."""

from typing import Any, TypedDict

from nooa import local

# An OpenAI chat request, with litellm's keywords (such as `api_base`) beside its fields.
Request = dict[str, Any]


class Reply(TypedDict):
    """Plain JSON. `message` is an OpenAI assistant message, and `usage` has OpenAI's keys."""

    message: dict[str, Any]
    finish_reason: str
    usage: dict[str, Any] | None


class Transport:
    """Sends requests straight to their providers."""

    def announce(self, model: str) -> None:
        """Told when a client is made for `model`."""

    def calls_tools(self, model: str) -> bool:
        return not local.is_local(model)

    async def send(self, request: Request) -> Reply:
        from nooa.unifiedllm.providers import send_once

        return await send_once(request)


_current = Transport()


def current() -> Transport:
    return _current


def use(transport: Transport) -> None:
    """Route every client in this process through `transport`."""
    global _current
    _current = transport
