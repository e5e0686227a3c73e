"""Shows the blocks that change during a call, without changing a message that the model has answered.

Providers cache a request only as far as it repeats an earlier one, and Claude keeps its reasoning only that far.
"""

import re
from typing import NamedTuple

from nooa.prompting.layout import joined
from nooa.unifiedllm.turns import ChatMessage, followed_by

_BEFORE_FIELD = re.compile(r"\n(?=self\.\w+ = )")


class _Update(NamedTuple):
    place: int  # of the message that carries it
    text: str
    blocks: dict[str, str]  # all of them, as they then stood


class BlockUpdates:
    """A call's first request holds every block. A later one adds to its last message only what has changed."""

    def __init__(self) -> None:
        self._updates: list[_Update] = []
        self._messages: list[ChatMessage] = []  # of the latest request, without the updates

    def add_to(self, messages: list[ChatMessage], blocks: dict[str, str], *, last: bool, most_chars: int) -> None:
        """If not `last`, blocks stand before their message's own text. Past `most_chars` of changes, it starts over."""
        if not (blocks or self._updates):
            return
        kept = [update for update in self._updates if update.place < len(messages) - 1]
        answered = kept[-1].place + 1 if kept else 0
        if messages[:answered] != self._messages[:answered] or sum(len(each.text) for each in kept[1:]) > most_chars:
            kept = []
        text = _changes(kept[-1].blocks, blocks) if kept else joined(blocks)
        self._updates = [*kept, _Update(len(messages) - 1, text, blocks)] if text else kept
        self._messages = list(map(dict.copy, messages))
        for update in self._updates:
            own = messages[update.place]["content"]
            messages[update.place]["content"] = followed_by(own, update.text) if last else followed_by(update.text, own)


def _changes(old: dict[str, str], new: dict[str, str]) -> str:
    changed = {key: text for key, text in (dict.fromkeys(old, "(removed)") | new).items() if text != old.get(key)}
    if "state" in changed.keys() & old.keys() & new.keys():
        changed["state"] = _changed_fields(old["state"], new["state"])
    return f"Changed since last shown:\n{joined(changed)}" if changed else ""


def _changed_fields(old: str, new: str) -> str:
    before, after = ({field.partition(" = ")[0]: field for field in _BEFORE_FIELD.split(state)} for state in (old, new))
    fields = {name: f"del {name}" for name in before if name.startswith("self.")} | after
    return "\n".join(field for name, field in fields.items() if field != before.get(name)) or new
