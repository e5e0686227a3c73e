"""Turns events into chat messages."""

import itertools
import operator
from collections.abc import Sequence

from nooa.events import Event, LLMOutput
from nooa.media import Media
from nooa.unifiedllm.turns import ChatMessage


class Transcript:
    """Every tool call is answered at once, and no answer lacks its call, whatever was cut short or filtered out.

    It is kept from one request to the next, which lays out only the events that differ.
    `tool_user` is the model, if its requests have tools. Providers refuse past tool calls in one that has none.
    """

    def __init__(self, tool_user: str | None) -> None:
        self._tool_user = tool_user
        self._events: list[Event] = []
        self._messages: list[ChatMessage] = []
        # How many messages and characters the first n events come to.
        self._message_counts, self._char_counts = [0], [0]
        self._late_edits = Event.late_edits
        self._attached_at: dict[Media, int] = {}

    @property
    def chars(self) -> int:
        return self._char_counts[-1]

    def update(self, events: list[Event]) -> None:
        kept = self._unchanged(events) if self._late_edits == Event.late_edits else 0
        self._late_edits = Event.late_edits
        del self._message_counts[kept + 1 :], self._char_counts[kept + 1 :]
        del self._messages[self._message_counts[-1] :]
        self._attached_at = {media: place for media, place in self._attached_at.items() if place < kept}
        self._events = events
        answered: set[Event] = set()
        for place, event in enumerate(events[kept:], kept):
            event.sent, text = True, event.text
            if not isinstance(event, LLMOutput):
                self._messages += self._from_user("" if event in answered else text, place)
            elif event.message and self._tool_user:
                self._messages += self._tool_turn(event, place, answered)
            else:
                self._messages.append({"role": "assistant", "content": text or "(empty reply)"})
            self._message_counts.append(len(self._messages))
            self._char_counts.append(self.chars + len(text))

    def messages(self, task: Event | None, examples: list[ChatMessage], wording: str | None) -> list[ChatMessage]:
        """With the examples before the task, in its wording. They are copies, which an interceptor may edit."""
        messages = list(map(dict.copy, self._messages))
        if task:
            place = len(self._events) - 1 - operator.indexOf(reversed(self._events), task)
            start, end = self._message_counts[place : place + 2]
            messages[start:end] = examples + self._from_user(wording or task.text, place)
        return messages

    def _unchanged(self, events: list[Event]) -> int:
        """How many events keep their messages. The last reply in common does not, as it may have new answers."""
        differences = itertools.compress(itertools.count(), map(operator.is_not, events, self._events))
        common = next(differences, min(len(events), len(self._events)))
        return next((place for place in reversed(range(common)) if isinstance(events[place], LLMOutput)), 0)

    def _from_user(self, text: str, place: int) -> list[ChatMessage]:
        """Media are attached only to the first event that has them."""
        media = dict.fromkeys(self._events[place].media)
        parts = [each.content_part() for each in media if self._attached_at.setdefault(each, place) == place]
        content = [{"type": "text", "text": text or "Shown by the cell:"}, *parts] if parts else text
        return [{"role": "user", "content": content}] if content else []

    def _tool_turn(self, reply: LLMOutput, place: int, answered: set[Event]) -> list[ChatMessage]:
        later = (self._events[each] for each in range(place + 1, len(self._events)))
        candidates = list(itertools.takewhile(lambda event: not isinstance(event, LLMOutput), later))
        answers = [_answer(call["id"], candidates, answered) for call in reply.message["tool_calls"]]
        return [reply.message, *answers] if reply.model == self._tool_user else _portable(reply.message, answers, place)


def _portable(reply: ChatMessage, answers: list[ChatMessage], place: int) -> list[ChatMessage]:
    """Without the reasoning and signatures that only its own model takes back, and with ids that suit any other."""
    ids = [f"{place:06x}{number:03x}" for number in range(len(answers))]
    calls = [
        {"id": id, "type": "function", "function": call["function"]}
        for id, call in zip(ids, reply["tool_calls"], strict=True)
    ]
    renamed = [answer | {"tool_call_id": id} for id, answer in zip(ids, answers, strict=True)]
    return [{"role": "assistant", "content": reply["content"], "tool_calls": calls}, *renamed]


def _answer(tool_call_id: str, candidates: Sequence[Event], answered: set[Event]) -> ChatMessage:
    answers = [event for event in candidates if event.tool_call_id == tool_call_id]
    answered.update(answers)
    text = "\n".join(filter(None, (event.text for event in answers)))
    return {"role": "tool", "tool_call_id": tool_call_id, "content": text or "(no result: it has not run to its end)"}
