"""Small rules for the text of requests and replies."""

import json
import re
from typing import Any

CHARS_PER_TOKEN = 4  # an estimate: no tokenizer is loaded
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,16}(?=[>,;])")
_FENCED = re.compile(r"```\w*[ \t]*\n(.*?)```", re.DOTALL)
_THOUGHTS = {f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "reasoning")} | {
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_THOUGHT_OPENS = re.compile("|".join(map(re.escape, _THOUGHTS)))
_THOUGHT_ENDS = re.compile("|".join(map(re.escape, _THOUGHTS.values())))
_OBJECT_OPENS = re.compile(r'(\[\s*){0,8}\{\s*"')
_JSON_OPENS = re.compile(r'(\A|[{\[]\s*)"')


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
    """A reply without the thoughts that some models open with. It is empty if they never end."""
    reply = reply.strip()
    while opening := _THOUGHT_OPENS.match(reply):
        _, closed, rest = reply.partition(_THOUGHTS[opening[0]])
        reply = (rest if closed else "".join(_THOUGHT_ENDS.split(reply, 1)[1:])).strip()
    # Some chat templates open the thought themselves, so only its end comes.
    if not (end := _THOUGHT_ENDS.search(reply)) or _is_quoted(before := reply[: end.start()], reply[end.end() :]):
        return reply
    opening = _THOUGHT_OPENS.search(before)
    if opening and opening[0] in ("<thought>", "<reasoning>"):  # a section that the prompt may have asked for
        return reply
    return reply[end.end() :].strip() or before[: opening.start() if opening else 0].strip()


def _is_quoted(before: str, after: str) -> bool:
    """Whether a tag between these stands in code, in a JSON string or in the middle of a sentence."""
    line, opening = before.rpartition("\n")[2], _JSON_OPENS.search(before)
    in_json = opening and re.sub(r"\\.", "", before[opening.start() :]).count('"') % 2 and '"' in after
    in_code = any(before.count(fence) % 2 and after.count(fence) % 2 for fence in ("```", "~~~")) or line.endswith("`")
    in_sentence = (re.search(r"\w $", line) or _THOUGHT_OPENS.search(line)) and re.match(r" [a-z]|[,.]", after)
    return bool(in_code or in_json or in_sentence)


def json_in(text: str, **decoding: Any) -> list[Any]:
    """The outermost JSON objects in a text, and lists of them. Raises ValueError if one is broken."""
    decoder, objects, place = json.JSONDecoder(strict=False, **decoding), [], 0
    while opening := _OBJECT_OPENS.search(text, place):
        try:
            found, place = decoder.raw_decode(text, opening.start())
        except RecursionError:
            raise ValueError("The JSON is nested too deeply.") from None
        objects.append(found)
    return objects
