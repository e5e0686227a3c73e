"""Writes several replies at once, and reads no prompt further than it differs from a recent one.

On a CPU, a pass over the weights takes about as long for four tokens as for two. So each pass serves every reply
under way, and spare places go to a guess at the tokens that come next.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nooa.local import MOST_AT_ONCE
from nooa.local.rows import SLOTS, Row

if TYPE_CHECKING:
    from nooa.local.model import Model

_ROWS = 4  # llama.cpp multiplies this many tokens at a time
_MOST_READ = 256  # of one prompt in a pass, so that a cancelled request stops soon
_SHORT_TAIL = 100  # a finished sequence gives up this many tokens to a new one, rather than push another out


@dataclass(eq=False)
class Job:
    """`tokens` begins as the prompt, and grows by the reply."""

    tokens: list[int]
    limit: int  # of both together
    sample: Callable[[Any], int]
    stops: Sequence[bytes] = ()
    text: bytes = b""
    finish_reason: str | None = None
    error: str | None = None
    prompt_tokens: int = field(init=False)

    def __post_init__(self) -> None:
        self.prompt_tokens = len(self.tokens)


def guess(tokens: list[int], most: int) -> list[int]:
    """What followed the last two tokens when they last stood together. Replies often repeat their prompt."""
    for start in range(len(tokens) - 3, -1, -1):
        if tokens[start] == tokens[-2] and tokens[start + 1] == tokens[-1]:
            return tokens[start + 2 : start + 2 + most]
    return []


class Engine:
    def __init__(self, model: "Model") -> None:
        self.waiting: list[Job] = []
        self._model = model
        self._running: dict[Job, int] = {}  # to its slot, oldest first
        self._held: dict[int, list[int]] = {slot: [] for slot in range(SLOTS)}  # least recently used first
        self._crowded = False

    def cancel(self, job: Job) -> None:
        if job in self.waiting:
            self.waiting.remove(job)
        else:
            self._release(job)

    def step(self) -> None:
        """One pass over the weights. A job that ends in it has its `finish_reason`."""
        self._admit()
        unread = {job: job.tokens[len(self._held[slot]) :][:_MOST_READ] for job, slot in self._running.items()}
        spare = -sum(map(len, unread.values())) % _ROWS if self._model.can_rewind else 0
        rows, first_rows = list[Row](), {}
        for job, slot in self._running.items():
            start, guessed = len(self._held[slot]), []
            if start + len(unread[job]) == len(job.tokens):
                first_rows[job] = len(rows) + len(unread[job]) - 1
                guessed = guess(job.tokens, min(spare, job.limit - len(job.tokens)))
                spare -= len(guessed)
            for position, token in enumerate(unread[job] + guessed, start):
                rows.append(Row(slot, position, token, position >= len(job.tokens) - 1))
        if not self._model.read(rows):
            return self._make_room()
        for row in rows:
            self._held[row.slot].append(row.token)
        for job, first in first_rows.items():
            self._write(job, first)
        return None

    def _admit(self) -> None:
        """One at a time, so that what prompts have in common is read by the first and shared by the rest."""
        reading = any(len(self._held[slot]) < job.prompt_tokens for job, slot in self._running.items())
        if not self.waiting or reading or self._crowded or len(self._running) >= MOST_AT_ONCE:
            return
        job = self.waiting.pop(0)
        # The last token is always read, as that is what gives the next.
        common = {slot: _common_length(held, job.tokens[:-1]) for slot, held in self._held.items()}
        best, idle = max(common, key=lambda slot: (common[slot], -len(self._held[slot]))), self._idle()
        slot = best if best in idle and len(self._held[best]) - common[best] <= _SHORT_TAIL else idle[0]
        if slot != best:
            self._rewind(slot, 0)
            self._model.share(best, slot)
            self._held[slot] = list(self._held[best])
        self._rewind(slot, common[best])
        self._running[job] = slot

    def _write(self, job: Job, first_row: int) -> None:
        """The next token, and one more for each guess that was right."""
        slot = self._running[job]
        for row in itertools.count(first_row):
            self._add_token(job, self._model.logits(row))
            if job.finish_reason or self._held[slot][len(job.tokens) - 1 : len(job.tokens)] != job.tokens[-1:]:
                break
        self._rewind(slot, len(job.tokens) - 1)
        if job.finish_reason:
            self._release(job)

    def _add_token(self, job: Job, logits: Any) -> None:
        try:
            token = job.sample(logits)
        except ValueError as error:
            job.finish_reason, job.error = "error", str(error)
            return
        job.tokens.append(token)
        job.text += self._model.piece(token)
        stops = [job.text.index(stop) for stop in job.stops if stop in job.text]
        if stops or self._model.ends_reply(token):
            job.text, job.finish_reason = job.text[: min(stops, default=None)], "stop"
        elif len(job.tokens) >= job.limit:
            job.finish_reason = "length"

    def _make_room(self) -> None:
        """Forget the oldest finished sequence. If there is none, the newest job waits until another has ended."""
        if finished := [slot for slot in self._idle() if self._held[slot]]:
            self._rewind(finished[0], 0)
        else:
            self.waiting.insert(0, self._running.popitem()[0])
            self._crowded = bool(self._running)

    def _release(self, job: Job) -> None:
        slot = self._running.pop(job)
        self._held[slot] = self._held.pop(slot)
        self._crowded = False

    def _rewind(self, slot: int, length: int) -> None:
        if length < len(self._held[slot]):
            length = length if self._model.can_rewind else 0
            self._model.forget(slot, length)
            del self._held[slot][length:]

    def _idle(self) -> list[int]:
        return [slot for slot in self._held if slot not in self._running.values()]


def _common_length(first: list[int], second: list[int]) -> int:
    differences = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))
