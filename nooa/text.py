"""Small rules for text that goes into a request."""

import re

CHARS_PER_TOKEN = 4  # an estimate: no tokenizer is loaded
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,16}(?=[>,;])")
_FENCED = re.compile(r"```\w*[ \t]*\n(.*?)```", re.DOTALL)


def without_addresses(text: str) -> str:
    """Default reprs differ from run to run, which would defeat caching and replay."""
    return _ADDRESS.sub("", text)


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def fenced(code: str) -> str:
    return f"```python\n{code}\n```"


def unfenced(text: str) -> str:
    """What the last code fence holds, or else the text."""
    return str([text, *_FENCED.findall(text)][-1]).strip()


def without_thoughts(reply: str) -> str:
    """A reply without the `<think>` text that some models open with."""
    reply = reply.strip()
    thought, end, answer = reply.partition("</think>")
    # Some chat templates open the thought themselves, so only its end comes, on a line of its own.
    opened = reply.startswith("<think>") or (end and thought.endswith("\n") and not reply.startswith(("{", "```")))
    return answer.strip() if opened else reply
