"""An agent's log of events."""

from collections.abc import Sequence

from nooa.events import Event, EventQuery, Summary


class History:
    """Everything that has happened on this agent, by tag. Collapse what is no longer needed, to save context."""

    def __init__(self) -> None:
        self._active: list[Event] = []
        self._by_tag: dict[str, Event] = {}
        self._count = 0

    def query(
        self,
        *,
        type: str | None = None,
        call_id: str | None = None,
        execution_status: str | None = None,
        query: str | None = None,
        regex: bool = False,
        limit: int | None = None,
    ) -> list[Event]:
        """Events, collapsed ones too, oldest first. Types: Task, LLMOutput, PythonOutput, Error, Message, Summary."""
        events = (e for e in self._by_tag.values() if execution_status in (None, getattr(e, "execution_status", None)))
        return EventQuery(type, call_id, query, regex, limit).apply(events)

    def get(self, tag: str) -> Event | None:
        """The event with this tag, even if it was collapsed."""
        return self._by_tag.get(str(tag))

    def keys(self) -> list[str]:
        """The tags of the events that are not collapsed, oldest first."""
        return [event.tag for event in self._active]

    def collapse(self, start_tag: str, end_tag: str, summary_text: str | None = None) -> str:
        """Replace the events from one tag to another, inclusive, with a summary. Returns the summary's tag."""
        first, last = _span(self[start_tag])[0], _span(self[end_tag])[1]
        events = [event for event in self._active if first <= _span(event)[0] and _span(event)[1] <= last]
        if not events:
            raise ValueError(f"Nothing can be collapsed from {start_tag!r} to {end_tag!r}. The tags are {self.keys()}.")
        return replace(self, events, summary_text).tag

    def __getitem__(self, tag: str) -> Event:
        return self._by_tag[str(tag)]

    def __contains__(self, tag: object) -> bool:
        return str(tag) in self._by_tag

    def __repr__(self) -> str:
        return f"History({len(self._active)} events)"


# These are functions, since a model that is shown `self.events` is shown all of its methods.
def active(history: History) -> list[Event]:
    return list(history._active)


def append(history: History, event: Event) -> None:
    history._count += 1
    event.tag = str(history._count)
    history._active.append(event)
    history._by_tag[event.tag] = event


def replace(history: History, events: Sequence[Event], text: str | None) -> Summary:
    """Put one summary where the first of `events` stood."""
    spans, owners = [_span(event) for event in events], {event.call_id for event in events}
    summary = Summary(text, [event.tag for event in events], call_id=owners.pop() if len(owners) == 1 else None)
    summary.tag = f"{min(spans)[0]}..{max(last for _, last in spans)}"
    summary.callers = tuple(caller for caller in events[0].callers if caller in events[-1].callers)
    gone = set(events)
    place = next((index for index, event in enumerate(history._active) if event in gone), None)
    if place is not None:  # else a concurrent call has collapsed them all already
        history._active[place:] = [summary, *(event for event in history._active[place:] if event not in gone)]
        history._by_tag[summary.tag] = summary
    return summary


def _span(event: Event) -> tuple[int, int]:
    first, _, last = event.tag.partition("..")
    return int(first), int(last or first)
