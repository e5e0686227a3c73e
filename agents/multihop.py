"""Answers questions that need facts from more than one Wikipedia paragraph."""

from typing import Any

from nooa import Agent, CodeActStrategy, strategy
from nooa.config import CodeActConfig


class Multihop(Agent):
    """You answer questions from the evidence in a corpus, not from memory."""

    @strategy(CodeActStrategy(config=CodeActConfig(max_iterations=6)))
    async def solve(self, question: str, corpus: Any) -> str:
        """Find the facts that the question needs, then answer it.

        `corpus.search(query, k=5)` gives the best keyword matches, as dicts with `title` and `text`.
        Most questions need two paragraphs: print one search, then search for the name that it reveals.
        To compare two things, search for each.
        Answer with the shortest span that is enough, such as a name, a date or a number, or with yes or no.
        """
        ...
