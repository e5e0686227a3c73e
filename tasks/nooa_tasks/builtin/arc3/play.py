"""One play of a game, which counts the actions spent on each level."""

from collections.abc import Callable
from typing import Any

import numpy as np
from arcengine import ActionInput, ARCBaseGame, GameAction, GameState

from nooa_tasks.inputs import action

SCREEN = range(64)


class Game:
    """A turn-based game of several levels on a 64x64 screen of colours 0 to 15. Its rules and goal are not told.

    Every method returns an observation, a dict with:
    grid: the screen, as grid[y][x]; animation: the screens that the last action passed through before it;
    state: NOT_FINISHED, WIN or GAME_OVER; levels_completed; levels; available_actions; actions_used.
    """

    def __init__(self, start: Callable[[int], ARCBaseGame], seed: int) -> None:
        self._engine = start(seed)
        self._frame = self._engine.perform_action(ActionInput(id=GameAction.RESET), raw=True)
        self._untouched = True
        self.actions_used = 0
        self.finished_at: list[int] = []  # the action count at which each level was completed

    @action
    def observe(self) -> dict[str, Any]:
        """Looks at the game. This is free."""
        *animation, grid = (np.asarray(screen).tolist() for screen in self._frame.frame)
        return {
            "grid": grid,
            "animation": animation,
            "state": self._frame.state.value,
            "levels_completed": self._frame.levels_completed,
            "levels": self._frame.win_levels,
            "available_actions": self._frame.available_actions,
            "actions_used": self.actions_used,
        }

    @action
    def act(self, number: int, x: int | None = None, y: int | None = None) -> dict[str, Any]:
        """Spends one action. Usually 1 to 4 are up, down, left, right; 5 interacts, 6 clicks at x, y and 7 undoes."""
        self._refuse_when_won()
        if self._frame.state is GameState.GAME_OVER:
            raise ValueError("The level is lost. Call reset() to try it again.")
        if number not in self._frame.available_actions:
            raise ValueError(f"The available actions are {self._frame.available_actions}, not {number!r}.")
        chosen = GameAction.from_id(number)
        if chosen.is_complex() and not (x in SCREEN and y in SCREEN):
            raise ValueError(f"Action {number} needs x and y from 0 to 63.")
        self._frame = self._engine.perform_action(
            ActionInput(id=chosen, data={"x": x, "y": y} if chosen.is_complex() else {}), raw=True
        )
        self.actions_used += 1
        self._untouched = self._frame.levels_completed > len(self.finished_at)
        if self._untouched:
            self.finished_at.append(self.actions_used)
        return self.observe()

    @action
    def reset(self) -> dict[str, Any]:
        """Spends one action to start the current level again."""
        self._refuse_when_won()
        # On an untouched level the engine would start a new game, which would make exploring free.
        if not self._untouched:
            self._frame = self._engine.perform_action(ActionInput(id=GameAction.RESET), raw=True)
        self._untouched = True
        self.actions_used += 1
        return self.observe()

    def _refuse_when_won(self) -> None:
        if self._frame.state is GameState.WIN:
            raise ValueError("The game is won. There is nothing left to do.")
