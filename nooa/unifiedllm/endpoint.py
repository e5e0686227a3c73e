"""Posts a request to the user's own OpenAI-style endpoint.

Requests are in that format already, so litellm would have nothing to translate, and it takes seconds to import.
"""

import asyncio
import json
import os
import re
from collections.abc import AsyncGenerator
from typing import Any

from nooa.common.chat import CHAT_FIELDS, Request
from nooa.common.redact import redact
from nooa.unifiedllm.failures import ProviderError, from_response

KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "hosted_vllm": "HOSTED_VLLM_API_KEY"}
_BODY_FIELDS = (CHAT_FIELDS - {"thinking"}) | {"prompt_cache_key", "prompt_cache_options"}
_UNDERSTOOD = _BODY_FIELDS | {"api_base", "api_key", "timeout", "extra_body", "extra_headers"}
# OpenAI's own addresses are left to litellm, which knows when a model needs the Responses API.
_AT_OPENAI = re.compile(r"https://([\w-]+\.)*api\.openai\.com(?![\w.-])", re.IGNORECASE)

_sessions: dict[asyncio.AbstractEventLoop, AsyncGenerator[Any, None]] = {}


def serves(request: Request) -> bool:
    """Whether the request names such an endpoint, and uses none of litellm's own keywords."""
    provider, _, name = request["model"].partition("/")
    plain = request.keys() <= _UNDERSTOOD and not name.startswith("responses/")
    address = request.get("api_base")
    return provider in KEY_VARIABLES and bool(address and not _AT_OPENAI.match(address)) and plain


async def post(request: Request) -> Any:
    import aiohttp

    provider, _, name = request["model"].partition("/")
    key = (request.get("api_key") or os.environ.get(KEY_VARIABLES[provider], "")).strip()
    headers = ({"Authorization": f"Bearer {key}"} if key else {}) | request.get("extra_headers", {})
    body = {field: request[field] for field in request if field in _BODY_FIELDS} | request.get("extra_body", {})
    url = f"{request['api_base'].rstrip('/')}/chat/completions"
    session = await _session()
    try:
        async with (
            asyncio.timeout(request["timeout"]),
            session.post(url, json=body | {"model": name}, headers=headers, allow_redirects=False) as response,
        ):
            text = await response.text(errors="replace")
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
        raise ProviderError(f"{url} is not an http or https address.", "not_found") from None
    except aiohttp.ClientError as error:
        raise ProviderError(f"The connection to {url} failed: {error}", "transient") from None
    except TimeoutError:
        raise ProviderError(f"{url} gave no reply in {request['timeout']:g} seconds.", "timeout") from None
    if response.status != 200:
        message = redact(f"{url} answered {response.status}: {text}", also=[key])
        raise from_response(response.status, message, response.headers)
    try:
        return json.loads(text)
    except ValueError:
        raise ProviderError(redact(f"{url} sent no JSON: {text[:200]}", also=[key]), "transient") from None


async def _session() -> Any:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        _sessions[loop] = _lend_session(loop)
    return await anext(_sessions[loop])


async def _lend_session(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[Any, None]:
    """A generator, because a loop closes its generators as it ends, and so closes the connections too."""
    from urllib.request import getproxies

    import aiohttp

    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(sock_connect=10)
    async with aiohttp.ClientSession(connector=connector, timeout=timeout, trust_env=bool(getproxies())) as session:
        try:
            while True:
                yield session
        finally:
            del _sessions[loop]
