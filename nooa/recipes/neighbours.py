"""Finds the labelled examples that are most like a call's arguments, by their character n-grams."""

import heapq
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from nooa.prompting.examples import Example

ANSWER = "expected"  # the key of a row's answer. Its other keys are arguments
_VOTERS = 8


class Examples:
    """Worked examples, from a JSON Lines file of rows such as `{"message": "Where is it?", "expected": "shipping"}`.

    `count` is how many `nearest` gives. They can also be given as a list.
    """

    def __init__(self, source: str | Path | list[Example], count: int = 8) -> None:
        self.count = count
        self.rows = source if isinstance(source, list) else read_rows(Path(source).read_text("utf-8-sig"), str(source))

    def __repr__(self) -> str:
        return f"<{len(self.rows)} examples>"

    def nearest(self, /, **arguments: Any) -> list[Example]:
        """The nearest comes last, where a model heeds it most. Give this method to `@strategy` as `examples=`."""
        return [example for _, example in reversed(self.ranked(arguments, self.count))]

    def agreed(self, count: int, /, **arguments: Any) -> Any:
        """The answer that the nearest `count` examples all have, or None if they differ."""
        return unanimous(self.ranked(arguments, count), count)

    def likeliest(self, /, **arguments: Any) -> Any:
        """The answer that the nearest examples vote for."""
        return voted(self.ranked(arguments, _VOTERS))

    def ranked(self, arguments: Mapping[str, Any], count: int) -> list[tuple[float, Example]]:
        """The nearest first, each with its similarity. That is 0 for one that has nothing in common."""
        grams, weights, lengths = self._index
        if arguments and self._names.isdisjoint(arguments):
            raise ValueError(f"The examples have the keys {sorted(self._names)}, but the call has {list(arguments)}.")
        wanted = _grams(value for name, value in arguments.items() if name in self._names)
        # fsum, as a plain sum depends on a set's order, and so would break ties anew in each process.
        scores = (math.fsum(map(weights.__getitem__, wanted & x)) / n for x, n in zip(grams, lengths, strict=True))
        return heapq.nlargest(count, zip(scores, self.rows, strict=True), key=lambda pair: pair[0])

    @cached_property
    def _names(self) -> set[str]:
        return {name for row in self.rows for name in row.kwargs}

    @cached_property
    def _index(self) -> tuple[list[set[str]], dict[str, float], list[float]]:
        """Each row's n-grams, each n-gram's inverse document frequency, and each row's length by those."""
        grams = [_grams(row.kwargs.values()) for row in self.rows]
        weights = {gram: math.log((1 + len(grams)) / n) for gram, n in Counter(chain.from_iterable(grams)).items()}
        return grams, weights, [math.sqrt(math.fsum(map(weights.__getitem__, own))) or 1.0 for own in grams]


def unanimous(ranked: list[tuple[float, Example]], count: int) -> Any:
    answers = [example.result for similarity, example in ranked[:count] if similarity]
    return answers[0] if answers and answers.count(answers[0]) == count else None


def voted(ranked: list[tuple[float, Example]]) -> Any:
    """Nearer examples count for much more, so that a few close ones outvote many far ones."""
    voters = ranked[:_VOTERS]
    return max((x.result for _, x in voters), key=lambda answer: sum(s**3 for s, x in voters if x.result == answer))


def read_rows(text: str, name: str) -> list[Example]:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                row = json.loads(line)
                rows.append(Example((), {key: row[key] for key in row if key != ANSWER}, row[ANSWER]))
            except json.JSONDecodeError as error:
                raise ValueError(f"{name}, line {number}, column {error.colno}: not JSON ({error.msg}).") from None
            except (LookupError, TypeError):
                raise ValueError(f'{name}, line {number}: a row must be a JSON object with an "{ANSWER}".') from None
    if not rows:
        raise ValueError(f"{name} holds no examples.")
    return rows


def _grams(values: Iterable[Any]) -> set[str]:
    text = json.dumps(to_jsonable_python(list(values), fallback=str), ensure_ascii=False).replace("\\n", " ")
    return set().union(*map(_word_grams, re.findall(r"\w+", text.casefold())))


@lru_cache(maxsize=10_000)
def _word_grams(word: str) -> frozenset[str]:
    padded = f" {word} "
    return frozenset(padded[start : start + size] for size in (3, 4) for start in range(len(padded) - size + 1))
