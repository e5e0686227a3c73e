"""Sees that an identical call of a marked tool is made once in a run. A worker makes it, and the journal keeps it."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.vetting import CallRefused
from nooa_opt.errors import BadInput
from nooa_opt.records import ToolCall
from nooa_opt.store.journal import Journal
from nooa_tasks.wording import clipped

SHOWN_CHARS = 2000


class Outcome(BaseModel):
    """`value` is what was returned or raised, in a form that only workers read."""

    kind: Literal["returned", "raised", "unrecordable", "unknown"]
    shown: str
    value: Any = None
    seconds: float = 0.0


class _Begin(BaseModel):
    step: Literal["begin"]
    tool: str
    arguments: dict[str, Any]
    state: dict[str, Any]  # of the object that the tool belongs to
    worker: str


class _End(BaseModel):
    step: Literal["end"]
    key: str
    outcome: Outcome | None  # None if the call was not made after all
    denied: bool = False
    misses: list[tuple[str, str]] = []


class _StoodIn(BaseModel):
    step: Literal["stood in"]
    tool: str
    arguments: dict[str, Any]
    shown: str


_REQUEST: TypeAdapter[_Begin | _End | _StoodIn] = TypeAdapter(
    Annotated[_Begin | _End | _StoodIn, Field(discriminator="step")]
)
_UNKNOWN = Outcome(kind="unknown", shown="This call was cut off earlier in the run, and is not made twice.")


class ToolLedger:
    """A run's calls."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._in_flight: dict[str, asyncio.Event] = {}

    async def recorded_or_claimed(self, key: str) -> Outcome | None:
        """None means that the caller is to make the call, and then `settle` it."""
        while key in self._in_flight:
            await self._in_flight[key].wait()
        if outcome := self._journal.fact(key, Outcome):
            return outcome
        self._journal.set_fact(key, _UNKNOWN)  # It stands if the process dies before the result is known.
        self._in_flight[key] = asyncio.Event()
        return None

    def settle(self, key: str, outcome: Outcome | None) -> None:
        self._in_flight.pop(key).set()
        if outcome:
            self._journal.set_fact(key, outcome)
        else:
            self._journal.forget_fact(key)


class RolloutTools:
    """Serves one rollout's calls."""

    def __init__(
        self, tool_ledger: ToolLedger, ledger: CallLedger, needs: Callable[[Iterable[tuple[str, str]]], list[str]]
    ) -> None:
        self._tool_ledger, self._ledger, self._needs = tool_ledger, ledger, needs
        self._claims: dict[str, tuple[_Begin, float]] = {}
        self._worker = ""
        self.calls: list[ToolCall] = []

    async def answer(self, body: Any) -> dict[str, Any]:
        try:
            request = _REQUEST.validate_python(body)
        except ValidationError as error:
            raise CallRefused("The request about a tool is malformed.") from error
        if isinstance(request, _Begin):
            return await self._begin(request)
        if isinstance(request, _StoodIn):
            self._note(request, request.shown, "stand-in")
        elif request.key in self._claims:
            self._end(request)
        return {}

    def close(self) -> None:
        """The worker is gone, and whether its unfinished calls had their effects cannot be told."""
        while self._claims:
            self._tool_ledger.settle(self._claims.popitem()[0], _UNKNOWN)

    async def _begin(self, call: _Begin) -> dict[str, Any]:
        if call.worker != self._worker:  # A cluster starts a rollout again if its machine is lost.
            self.close()
            self._worker = call.worker
        key = _key(call)
        with self._ledger.clock.call():
            outcome = await self._tool_ledger.recorded_or_claimed(key)
        if outcome is None:
            self._claims[key] = call, time.monotonic()
            return {"key": key}
        self._ledger.replayed_seconds += outcome.seconds
        self._note(call, outcome.shown, "replayed")
        self._require_recordable(call, outcome)
        return {"outcome": outcome.model_dump()}

    def _end(self, end: _End) -> None:
        call, began = self._claims.pop(end.key)
        outcome = end.outcome and end.outcome.model_copy(update={"seconds": time.monotonic() - began})
        # The run is about to stop for a missing grant, and must not replay the failure once it has that.
        held_back = self._ledger.seed and (end.denied or self._needs(end.misses))
        self._tool_ledger.settle(end.key, None if held_back else outcome)
        if outcome:
            self._note(call, outcome.shown, "made")
            self._require_recordable(call, outcome)

    def _require_recordable(self, call: _Begin, outcome: Outcome) -> None:
        if outcome.kind == "unrecordable" and self._ledger.seed:
            raise BadInput(f"{outcome.shown} Record a function that returns data, or give {call.tool} a --stand-in.")

    def _note(self, call: _Begin | _StoodIn, shown: str, how: Literal["made", "replayed", "stand-in"]) -> None:
        self.calls.append(ToolCall(call.tool.rpartition(":")[2], call.arguments, clipped(shown, SHOWN_CHARS), how))


def _key(call: _Begin) -> str:
    """A refund of 10 is a refund of 10.0."""
    plain = json.loads(json.dumps([call.tool, call.arguments, call.state]), parse_float=_whole_if_it_is)
    return "tool " + hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _whole_if_it_is(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
