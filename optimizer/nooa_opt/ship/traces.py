"""Turns production traces, and a person's corrections to them, into a suite."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from nooa_opt.errors import BadInput
from nooa_opt.escaping import as_csv
from nooa_opt.ship.files import reading
from nooa_tasks.wording import first_fault

MOST_TURNS = 50  # An agent that answered more often served many people.
_Unused = Annotated[None, BeforeValidator(lambda _: None)]


class Call(BaseModel, extra="forbid"):
    """One line of a trace file. `expected` is there only if a person has added it.

    Other keys are refused, or a correction under another name would be lost without a word.
    """

    version: Literal[1]
    id: str
    owner: str = Field(alias="class")
    method: str
    arguments: dict[str, Any]
    result: Any = None
    error: str | None = None
    previewed: list[str] = []
    expected: Any = None
    session: str | None = None
    instance: str | None = None
    started: _Unused = None
    seconds: _Unused = None
    spans: _Unused = None

    @property
    def entry(self) -> str:
        return f"{self.owner}.{self.method}"

    @property
    def corrected(self) -> bool:
        return "expected" in self.model_fields_set

    @property
    def answered(self) -> bool:
        return not self.error and "result" not in self.previewed

    def answer(self, keep_answers: bool) -> Any:
        """None leaves a turn of a conversation unscored."""
        return self.expected if self.corrected else self.result if keep_answers and self.answered else None


@dataclass(frozen=True)
class Harvest:
    """The file's text, its number of rows, and how many calls were left out for each reason."""

    content: str
    rows: int
    left_out: dict[str, int]


def read_calls(paths: Sequence[Path], entry: str | None) -> list[Call]:
    calls = [call for path in paths for call in _calls_in(path)]
    entries = sorted({call.entry for call in calls})
    if not calls:
        raise BadInput(f"No calls are recorded in {', '.join(map(str, paths))}.")
    if entry not in entries and (entry or len(entries) > 1):
        raise BadInput(f"These traces cover several methods: {', '.join(entries)}. Choose one with --entry.")
    return [call for call in calls if entry in (None, call.entry)]


def conversations(calls: Sequence[Call]) -> list[list[Call]]:
    """The calls of one session, or else of one instance of the agent. A call with no conversation is alone."""
    sizes = Counter(call.instance for call in calls)
    found: dict[tuple[str, str | None], list[Call]] = defaultdict(list)
    for index, call in enumerate(calls):
        is_private = call.instance and len(sizes) > 1 and sizes[call.instance] <= MOST_TURNS
        key = ("instance", call.instance) if is_private else ("call", str(index))
        found[("session", call.session) if call.session else key].append(call)
    return list(found.values())


def sheet(calls: Sequence[Call]) -> Harvest:
    """A CSV file to fill in: a row for each call, with what the agent answered and an empty `expected`."""
    names = list(dict.fromkeys(name for call in calls for name in call.arguments))
    found = conversations(calls)
    rows = [
        {"id": call.id}
        | ({"conversation_id": turns[0].id, "turn": str(number)} if len(found) < len(calls) else {})
        | {f"input: {name}": _cell(call.arguments.get(name, "")) for name in names}
        | {"result": call.error or _cell(call.result), "expected": ""}
        for turns in found
        for number, call in enumerate(turns, 1)
    ]
    return Harvest("\ufeff" + as_csv(rows), len(rows), {})  # the mark tells Excel that this is UTF-8


def correct(calls: Sequence[Call], corrections: Path) -> None:
    from nooa_tasks.tables import read_rows

    known = {call.id: call for call in calls}
    for row in read_rows(corrections, "expected"):
        name, expected = str(row.get("id") or "").strip(), row.get("expected")
        if expected is None or (isinstance(expected, str) and not expected.strip()):
            continue
        if name not in known:
            raise BadInput(f"{row.place}: no traced call has the id {name!r}. Each row needs `id` and `expected`.")
        if known[name].corrected and known[name].expected != expected:
            raise BadInput(f"{row.place}: the call {name} already has the correction {known[name].expected!r}.")
        known[name].expected = expected


def suite(calls: Sequence[Call], keep_answers: bool) -> Harvest:
    """JSONL with a task for each distinct input or conversation."""
    chosen: dict[str, list[Call]] = {}
    left_out: Counter[str] = Counter()
    for turns in sorted(conversations(calls), key=lambda turns: not any(call.corrected for call in turns)):
        inputs = json.dumps([call.arguments for call in turns], sort_keys=True)
        if reason := _unusable(turns, keep_answers):
            left_out[reason] += len(turns)
        elif (first := chosen.setdefault(inputs, turns)) is not turns:
            for kept, repeat in zip(first, turns, strict=True):
                _take_correction(kept, repeat)
            left_out["repeating an input"] += len(turns)
    if not chosen:
        raise BadInput(
            f"No call is usable ({described(left_out)}). Write a sheet with --sheet, fill in its `expected` "
            "column and give it as --corrections, or trust the agent's own answers with --keep-answers."
        )
    rows = (
        ({"conversation_id": turns[0].id, "turn": number} if len(turns) > 1 else {})
        | {"args": [], "kwargs": call.arguments, "expected": call.answer(keep_answers)}
        for turns in chosen.values()
        for number, call in enumerate(turns, 1)
    )
    return Harvest("".join(json.dumps(row, default=str) + "\n" for row in rows), len(chosen), dict(left_out))


def _take_correction(kept: Call, repeat: Call) -> None:
    if repeat.corrected:
        if kept.corrected and kept.expected != repeat.expected:
            raise BadInput(f"The calls {kept.id} and {repeat.id} have the same input and different corrections.")
        kept.expected = repeat.expected


def described(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())


def _unusable(turns: list[Call], keep_answers: bool) -> str | None:
    if any(call.arguments.keys() & call.previewed for call in turns):
        return "with an argument that has no JSON form"
    if any(call.corrected for call in turns):
        return None
    if not keep_answers:
        return "without a correction"
    return None if any(call.answered for call in turns) else "without an answer"


def _calls_in(path: Path) -> Iterator[Call]:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield _call(line, f"{path}, line {number}")


def _call(line: str, place: str) -> Call:
    try:
        return Call.model_validate_json(line)
    except ValidationError as error:
        hint = ' A correction goes under "expected".' * (error.errors()[0]["type"] == "extra_forbidden")
        raise BadInput(f"{place} is not a traced call: {first_fault(error)}.{hint}") from error


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
