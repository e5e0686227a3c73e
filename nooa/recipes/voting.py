"""Asks several times, and takes the commonest answer."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from nooa.errors import GenerationError

T = TypeVar("T")


async def majority(ask: Callable[[], Awaitable[T]], *, of: int = 5) -> T:
    """It stops once an answer has over half of the votes. A try with no valid answer is a vote lost."""
    answers: list[T] = []
    for left in reversed(range(of)):
        try:
            answers.append(await ask())
        except GenerationError:
            if not (left or answers):
                raise
        if answers and answers.count(answers[-1]) > of / 2:
            break
    return max(answers, key=answers.count)
