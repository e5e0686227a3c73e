"""Solves word problems, leaving the arithmetic to Python."""

from nooa import Agent, CodeActStrategy, strategy
from nooa.config import CodeActConfig


class Arithmetic(Agent):
    """You solve grade-school word problems."""

    @strategy(CodeActStrategy(config=CodeActConfig(max_iterations=4)))
    async def solve(self, question: str) -> float:
        """Work the problem out in Python, with a named variable for each quantity.

        Check which quantity the question asks for, and in what unit. Finish with `return_result(number)`.
        """
        ...
