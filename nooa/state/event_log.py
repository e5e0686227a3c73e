"""Keeps an agent's events, and knows which of them each call may see."""

import itertools
import operator
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from nooa.events import Event, Summary

# Blocking calls run on threads of their own. One lock serves all logs, so that an agent can be copied.
_lock = threading.RLock()


class EventLog:
    """A call sees the calls that ended before it began, those that it runs inside, and itself.

    Whenever no call runs, the recent events are sorted into the past, which looks the same to every later call.
    So a request goes through only the events since then.
    """

    def __init__(self) -> None:
        self.by_tag: dict[str, Event] = {}  # collapsed events too
        self.active: list[Event] = []
        self._count = 0
        self._past: list[Event] = []
        self._recent: dict[str | None, list[Event]] = {}  # by call
        # Model-driven calls, from before their wait in the queue until their interceptors are done.
        self._running: set[str] = set()
        # Under each open call, those that it made and that have ended. Outermost ones are under None.
        self._ended: dict[str | None, list[str]] = {None: []}

    def append(self, event: Event) -> None:
        with _lock:
            self._count += 1
            event.tag, event.span = str(self._count), (self._count, self._count)
            self.by_tag[event.tag] = event
            self.active.append(event)
            self._recent.setdefault(event.call_id, []).append(event)

    def replace(self, events: Sequence[Event], text: str | None, call_id: str | None = None) -> Summary:
        """Put one summary where the first of `events` stood. Without `call_id`, it is theirs if they share one."""
        owners = {event.call_id for event in events}
        first, last = min(event.span[0] for event in events), max(event.span[1] for event in events)
        summary = Summary(
            text,
            [event.tag for event in events],
            tag=f"{first}..{last}",
            span=(first, last),
            call_id=events[0].call_id if len(owners) == 1 else call_id,
            callers=tuple(caller for caller in events[0].callers if caller in events[-1].callers),
        )
        gone = set(events)
        with _lock:
            if not _splice(self.active, gone, summary):  # a concurrent call has collapsed them all already
                return summary
            self.by_tag[summary.tag] = summary
            for owner in owners & self._recent.keys():
                self._recent[owner] = [event for event in self._recent[owner] if event not in gone]
            if not _splice(self._past, gone, summary):
                self._recent.setdefault(summary.call_id, []).append(summary)
        return summary

    @contextmanager
    def running(self, call_id: str) -> Iterator[None]:
        """For as long as a model-driven call may add events."""
        self._running.add(call_id)
        try:
            yield
        finally:
            with _lock:
                self._running.remove(call_id)
                self._settle()

    def open_call(self, call_id: str, hosts: Sequence[str]) -> set[str | None]:
        """Gives the recent calls that this one sees. `hosts` are those that it runs inside, nearest first."""
        with _lock:
            self._ended[call_id] = []
            earlier = (self._ended.get(host, ()) for host in (None, *hosts))
            return {None, call_id, *hosts, *itertools.chain(*earlier)}

    def close_call(self, call_id: str, hosts: Sequence[str]) -> None:
        """Let later calls see this one. Like a stack frame, a nested call is gone once its host ends."""
        with _lock:
            del self._ended[call_id]
            self._ended.get(hosts[0] if hosts else None, []).append(call_id)

    def seen_by(self, call_id: str, calls: set[str | None]) -> tuple[list[Event], list[Event]]:
        """The past, which is not a copy, and the recent events of `calls`, with the call's own last."""
        with _lock:
            groups = self._recent_by_call(calls)
            own = groups.pop(call_id, [])
            return self._past, [*itertools.chain(*groups.values()), *own]

    def _settle(self) -> None:
        any_is_open = len(self._ended) > 1
        if not any_is_open and self._recent.keys().isdisjoint(self._running):
            self._past += itertools.chain(*self._recent_by_call([None, *self._ended[None]]).values())
            self._recent, self._ended[None] = {}, []

    def _recent_by_call(self, calls: Iterable[str | None]) -> dict[str | None, list[Event]]:
        """So calls that ran side by side are not interleaved. An event of no call stays with the one before it."""
        events = [event for call in calls for event in self._recent.get(call, ())]
        groups: dict[str | None, list[Event]] = {}
        owner = None
        for event in sorted(events, key=operator.attrgetter("span")):
            owner = event.call_id or owner
            groups.setdefault(owner, []).append(event)
        return groups


def _splice(events: list[Event], gone: set[Event], summary: Summary) -> bool:
    """Take events out, and put the summary where the first stood. False if none was there."""
    first = next(filter(gone.__contains__, events), None)
    if first:
        place = events.index(first)
        events[place:] = [summary, *itertools.filterfalse(gone.__contains__, events[place:])]
    return bool(first)
