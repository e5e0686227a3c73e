"""An agent's events, as its author and its model use them."""

from nooa.agentdoc import pformat
from nooa.events import Event, EventQuery
from nooa.state.event_log import EventLog


class History:
    """Everything that has happened on this agent, by tag. Collapse what is no longer needed, to save context."""

    def __init__(self, log: EventLog) -> None:
        self._log = log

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
        events = reversed(self._log.by_tag.values())
        matching = (event for event in events if execution_status in (None, getattr(event, "execution_status", None)))
        return EventQuery(type, call_id, query, regex, limit).pick(matching)

    def get(self, tag: str) -> Event | None:
        """The event with this tag, even if it was collapsed."""
        return self._log.by_tag.get(str(tag))

    def keys(self) -> list[str]:
        """The tags of the events that are not collapsed, oldest first."""
        return [event.tag for event in self._log.active]

    def collapse(self, start_tag: str, end_tag: str, summary_text: str | None = None) -> str:
        """Replace the events from one tag to another, inclusive, with a summary. Returns the summary's tag."""
        first, last = self[start_tag].span[0], self[end_tag].span[1]
        events = [event for event in self._log.active if first <= event.span[0] and event.span[1] <= last]
        if not events:
            tags = pformat(self.keys(), max_length=50)
            raise ValueError(f"Nothing can be collapsed from {start_tag!r} to {end_tag!r}. The tags are {tags}.")
        return self._log.replace(events, summary_text).tag

    def __getitem__(self, tag: str) -> Event:
        return self._log.by_tag[str(tag)]

    def __contains__(self, tag: object) -> bool:
        return str(tag) in self._log.by_tag

    def __repr__(self) -> str:
        return f"History({len(self._log.active)} events)"
