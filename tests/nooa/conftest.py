import pytest

from nooa.unifiedllm import RetryConfig, get_llm_client


@pytest.fixture
def model(serve):
    """A client whose server gives these replies in order, or asks a function. It lists what it got in `.requests`."""

    def make(*replies, **overrides):
        pending = iter(replies)
        server = serve(replies[0] if replies and callable(replies[0]) else lambda request: next(pending))
        overrides.setdefault("retry_config", RetryConfig(max_retries=0))
        client = get_llm_client("openai/scripted", api_base=server.url, **overrides)
        client.requests = server.requests
        return client

    return make
