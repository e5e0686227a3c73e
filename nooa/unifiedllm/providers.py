"""One attempt at one request, through litellm or the embedded model."""

import os
from functools import cache
from typing import Any

from nooa import local
from nooa.unifiedllm.transport import Reply, Request


@cache
def litellm() -> Any:
    """Imported late, as it takes seconds, and told not to fetch prices or read `.env`."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    return litellm


async def send_once(request: Request) -> Reply:
    if local.is_local(request["model"]):
        from nooa.local.client import complete

        return await complete(request)
    response = await litellm().acompletion(**request, num_retries=0)
    choice = response.choices[0]
    message = {"role": "assistant", "content": choice.message.content}
    if choice.message.tool_calls:
        message["tool_calls"] = [call.model_dump() for call in choice.message.tool_calls]
    return Reply(message=message, finish_reason=choice.finish_reason, usage=response.usage.model_dump())
