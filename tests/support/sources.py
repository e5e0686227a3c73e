"""An agent file to rewrite, and the forms in which editors save it."""

AGENT = '''\
# Copyright Zoë
"""Routes messages."""

from typing import Literal

from nooa import Agent, PredictStrategy, strategy

Team = Literal["billing", "shipping"]
LIMIT = 3  # tries


class Triage(Agent):
    """You route messages for Café Ünï."""

    # Staff type in haste.
    def clean(self, message: str) -> str:
        return message.strip()  # both ends

    @strategy(PredictStrategy())
    async def route(self, message: str) -> Team:
        """Choose the team.

        billing: charges
        """
        ...

    async def solve(self, message: str) -> Team:
        """Route one message."""
        # Clean it first.
        text = self.clean(message)
        return await self.route(text)
'''

SAVED_FORMS = [
    lambda text: text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text,
    lambda text: text.replace("    ", "\t"),
    lambda text: text.replace("    ", "  "),
    lambda text: text.removesuffix("\n"),
]


def edited(*edits, source=AGENT):
    """The agent after each (old, new) replacement."""
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new, 1)
    return source
