"""The one way out to a model. A host program, such as the optimizer's worker, can put its own in place."""

from nooa import local
from nooa.common.chat import Reply, Request
from nooa.unifiedllm.retry import RetryConfig, with_retries


class Transport:
    """Sends requests straight to their providers."""

    runs_scripts = True  # False in a host that loads an agent's file for its classes alone

    def announce(self, model: str) -> None:
        """Told when a client is made for `model`."""

    def calls_tools(self, model: str) -> bool:
        return not local.is_local(model)

    async def send(self, request: Request) -> Reply:
        """Retries by the request's `retry_config`, and then raises ProviderError."""
        from nooa.unifiedllm.providers import send_once

        bare = dict(request)
        config = bare.pop("retry_config", None) or RetryConfig()
        return await with_retries(lambda: send_once(bare), config)


_current = Transport()


def current() -> Transport:
    return _current


def use(transport: Transport) -> None:
    """Route every client in this process through `transport`."""
    global _current
    _current = transport
