"""Plays a game whose rules it is not told: it models the game in Python and keeps a ledger of what it learns."""

import contextlib
from typing import Any

from nooa import Agent, CodeActStrategy, Context, EventQuery, GenerationError, Skill, strategy
from nooa.agentdoc import doc
from nooa.config import CodeActConfig
from nooa.context_blocks import ScopedContext

try:
    from nooa.memory import MemoryConfig, MemoryManager, MemoryToolsMixin
except ImportError:  # NVIDIA's runtime keeps memory in a package of its own
    from nooa_memory import MemoryConfig, MemoryManager, MemoryToolsMixin

STALLS = 2  # tries in a row that complete no level


class WorldModel(Skill):
    """Actions are scarce and computing is free.

    1. Look: name the objects on the screen, and guess which you control and what the goal is.
    2. Probe: spend one action on one question, and see what changed.
    3. Model: write `step(state, action)` in Python, and check that it predicts every move seen so far.
    4. Plan: search your model for the shortest way to the goal. At the first surprise, stop and mend the model.
    5. Record: `self.remember` each rule, refuted guess and working piece of code. Only that lasts into the next try.
    """

    def draw(self, grid: list[list[int]]) -> str:
        """The screen in hex digits, with runs of equal rows folded. Each line starts with its y."""
        rows = ["".join(f"{colour:x}" for colour in row) for row in grid]
        return "\n".join(f"{y:2} {row}" for y, row in enumerate(rows) if y == 0 or row != rows[y - 1])

    def changes(self, before: list[list[int]], after: list[list[int]]) -> list[str]:
        """Each change of colour between two screens, with the box that holds it."""
        changed: dict[tuple[int, int], list[tuple[int, int]]] = {}
        for y, row in enumerate(before):
            for x, old in enumerate(row):
                if old != after[y][x]:
                    changed.setdefault((old, after[y][x]), []).append((x, y))
        lines = []
        for (old, new), cells in changed.items():
            xs, ys = zip(*cells, strict=True)
            lines.append(f"{old:x} to {new:x}: {len(cells)} cells in x {min(xs)}-{max(xs)}, y {min(ys)}-{max(ys)}")
        return lines


class Player(MemoryToolsMixin, Agent):
    """You work out the rules of an unfamiliar game, and win it in as few actions as you can."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.world = WorldModel()
        self.context["method"] = Context(doc(self.world), prefix=True)
        MemoryManager.install(self, config=MemoryConfig(enabled=True, path=":memory:"))

    async def solve(self, game: Any) -> int:
        """Plays level after level until it wins or is stuck. Returns the number of levels completed."""
        seen, stalls = await game.observe(), 0
        while seen["state"] != "WIN" and stalls < STALLS:
            completed = seen["levels_completed"]
            with contextlib.suppress(GenerationError):
                await self.play_level(game, completed + 1)
            seen = await game.observe()
            stalls = 0 if seen["levels_completed"] > completed else stalls + 1
        return seen["levels_completed"]

    @strategy(CodeActStrategy(config=CodeActConfig(max_iterations=20)), ScopedContext(events=EventQuery.current_call()))
    async def play_level(self, game: Any, level: int) -> None:
        """Complete level {level} of `game`.

        {doc(game)}

        Start by printing `self.recall("rules")` and `self.world.draw((await game.observe())["grid"])`.
        When the level is complete or you are stuck, record what you learnt and finish.
        """
        ...
