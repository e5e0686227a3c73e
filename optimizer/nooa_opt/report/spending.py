"""What a run has spent, in parts that add up to the total as they are shown."""

from dataclasses import dataclass

from nooa_opt.report import words
from nooa_opt.report.review import Review

_PURPOSES = {"agent": "Search", "test": "Held-out test", "reflector": "Reflector", "judge": "Judge"}
_UNANSWERED = "Calls with no reply, at the most that they could cost"


@dataclass(frozen=True)
class Part:
    purpose: str
    model: str
    calls: int
    tokens: int
    paid: str
    share: float  # of the dollars or, in a free run, of the tokens


@dataclass(frozen=True)
class Spending:
    parts: list[Part]
    usd: float
    tokens: int
    unanswered_usd: float  # part of `usd`

    @property
    def total(self) -> str:
        return words.spend(self.usd, self.tokens)

    @property
    def caveat(self) -> str:
        if not self.unanswered_usd:
            return ""
        return f"That includes up to {self.parts[-1].paid} for calls with no reply, which may have been billed."


def spending(review: Review) -> Spending:
    billed = sorted(review.journal.spending(), key=lambda row: (-row.usd, -row.tokens))
    rows = [(_PURPOSES.get(x.purpose, x.purpose), x.model, x.calls, x.tokens, x.usd) for x in billed]
    if unanswered := review.journal.held_usd():
        rows.append((_UNANSWERED, "", 0, 0, unanswered))
    amounts, tokens = [row[-1] for row in rows], sum(row.tokens for row in billed)
    usd = sum(amounts)
    parts = [
        Part(*row[:-1], paid, row[-1] / usd if usd else row[-2] / max(1, tokens))
        for row, paid in zip(rows, words.dollar_parts(amounts), strict=True)
    ]
    return Spending(parts, usd, tokens, unanswered)
