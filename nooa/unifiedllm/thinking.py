"""Claude takes its thinking back only after the very system prompt, tools and messages that it was written after.

So each thought is stamped with a digest of those, and is left out of a request in which they differ. A new method, a
summary and an interceptor's edit then cost the old thoughts, and not the call.
"""

import hashlib
import json
import re
from typing import Any

from nooa.common.chat import Request
from nooa.unifiedllm.failures import ProviderError
from nooa.unifiedllm.turns import ChatMessage

_SIGNED = ("thinking_blocks", "reasoning_details")  # the second is OpenRouter's
_STAMP = "written_after"
_REFUSED = re.compile(
    r"bound to a different conversation|invalid .?signature.? in .?thinking|thinking.*be modified", re.I
)


class Conversation:
    """`request` holds only the thoughts that are still valid, without their stamps."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._is_bound = "claude" in request["model"].lower()
        if self._is_bound:
            self._digest = hashlib.sha256()
            self._absorb([request["model"], request.get("tools")])
            self.request = request | {"messages": list(map(self._checked, request["messages"]))}

    def stamped(self, reply: ChatMessage) -> ChatMessage:
        return _with_stamp(reply, {_STAMP: self._digest.hexdigest()}) if self._is_bound else reply

    def _checked(self, message: ChatMessage) -> ChatMessage:
        if stamps := {block[_STAMP] for field in _SIGNED for block in message.get(field) or () if _STAMP in block}:
            message = _with_stamp(message, {}) if stamps == {self._digest.hexdigest()} else without_thinking(message)
        self._absorb(message)
        return message

    def _absorb(self, part: Any) -> None:
        self._digest.update(json.dumps(part, sort_keys=True, default=str).encode())


def _with_stamp(message: ChatMessage, stamp: dict[str, str]) -> ChatMessage:
    """In place of the one that it has."""
    return message | {
        field: [{key: block[key] for key in block if key != _STAMP} | stamp for block in message[field]]
        for field in _SIGNED
        if message.get(field)
    }


def without_thinking(message: ChatMessage) -> ChatMessage:
    return {field: value for field, value in message.items() if field not in (*_SIGNED, "reasoning_content")}


def was_refused(request: Request, error: ProviderError) -> bool:
    """For what no stamp foresees, such as Claude under a gateway's name for it."""
    has_thoughts = any(message.get(field) for message in request["messages"] for field in _SIGNED)
    return has_thoughts and bool(_REFUSED.search(str(error)))
