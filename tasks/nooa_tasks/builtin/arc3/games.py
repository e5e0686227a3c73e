"""Three small games of our own on arcengine. They are not ARC-AGI-3's, and their scores do not compare with it."""

import random
from typing import ClassVar

import numpy as np
from arcengine import ARCBaseGame, Camera, GameAction, Level, Sprite

from nooa_tasks.builtin.arc3.play import SCREEN

Cell = tuple[int, int]

ORIENTATIONS = 8
SIDE = 8
MOVES = {1: (-1, 0), 2: (1, 0), 3: (0, -1), 4: (0, 1)}


class Board(ARCBaseGame):  # type: ignore[misc, unused-ignore]
    """A game on a map of characters. The seed turns, mirrors and colours it, and leaves it equally hard."""

    MAPS: ClassVar[tuple[str, ...]]
    FEWEST_ACTIONS: ClassVar[tuple[int, ...]]
    ACTIONS: ClassVar[tuple[int, ...]] = tuple(MOVES)
    TILES: ClassVar[str]

    def __init__(self, seed: int = 0) -> None:
        self._colours = dict(zip("#" + self.TILES, random.Random(seed).sample(range(16), 16), strict=False))
        levels = [Level(grid_size=(SIDE, SIDE), data={"map": _oriented(drawn, seed)}) for drawn in self.MAPS]
        super().__init__(type(self).__name__.lower(), levels, Camera(), available_actions=list(self.ACTIONS))

    def on_set_level(self, level: Level) -> None:
        self.tiles: dict[Cell, str] = dict(level.get_data("map"))
        self.player = next((cell for cell, tile in self.tiles.items() if tile == "@"), None)
        if self.player:
            self.tiles[self.player] = "."
        self._draw()

    def step(self) -> None:
        if self.action.id is not GameAction.RESET:
            self.play()
            self._draw()
            if self.solved():
                self.next_level()
        self.complete_action()

    def play(self) -> None:
        raise NotImplementedError

    def solved(self) -> bool:
        raise NotImplementedError

    def ahead(self, distance: int = 1) -> Cell:
        """The cell at that distance from the player, in the direction of the action."""
        assert self.player
        down, right = MOVES[self.action.id.value]
        return self.player[0] + down * distance, self.player[1] + right * distance

    def _draw(self) -> None:
        shown = self.tiles | ({self.player: "@"} if self.player else {})
        pixels = [[self._colours[shown[y, x]] for x in range(SIDE)] for y in range(SIDE)]
        self.current_level.remove_all_sprites()
        self.current_level.add_sprite(Sprite(pixels))


def _oriented(drawn: str, seed: int) -> dict[Cell, str]:
    """The map, centred in walls, in one of the square's eight orientations."""
    rows = [row.center(SIDE, "#") for row in drawn.split()]
    grid = np.full((SIDE, SIDE), "#")
    top = (SIDE - len(rows)) // 2
    grid[top : top + len(rows)] = [list(row) for row in rows]
    grid = np.rot90(grid.T if seed // 4 % 2 else grid, seed)
    return {(y, x): str(tile) for (y, x), tile in np.ndenumerate(grid)}


class Vault(Board):
    """Walk to the exit (E). A key (k) opens every door (D), and lava (~) loses the level."""

    TILES = ".@EkD~"
    MAPS = (
        "@... .##. ...E",
        "@..#.E ...D.. k..#..",
        "@.~..k ..~.~. ....~. ###D## E.~... ......",
    )
    FEWEST_ACTIONS = (5, 9, 20)

    def play(self) -> None:
        tile = self.tiles[self.ahead()]
        if tile not in "#D":
            self.player = self.ahead()
        if tile == "k":
            self.tiles |= {cell: "." for cell, other in self.tiles.items() if other in "kD"}
        elif tile == "~":
            self.lose()

    def solved(self) -> bool:
        return self.player is not None and self.tiles[self.player] == "E"


class Crates(Board):
    """Push every crate ($) onto a mark (o), where it shows as *. A crate cannot be pulled."""

    TILES = ".@$o*"
    MAPS = (
        "..... @.$.o .....",
        "@.... .$#.. ..... ...o.",
        "o...o ..#.. .$.$. ..@..",
    )
    FEWEST_ACTIONS = (3, 7, 14)

    def play(self) -> None:
        here = self.ahead()
        if self.tiles[here] in "$*" and self.tiles[beyond := self.ahead(2)] in ".o":
            self.tiles[here] = "o" if self.tiles[here] == "*" else "."
            self.tiles[beyond] = "*" if self.tiles[beyond] == "o" else "$"
        if self.tiles[here] in ".o":
            self.player = here

    def solved(self) -> bool:
        return "$" not in self.tiles.values()


class Lamps(Board):
    """Switch every lamp off (0). A click flips a lamp and the four beside it."""

    TILES = "01"
    ACTIONS = (6,)
    MAPS = (
        "010 111 010",
        "110 101 011",
        "1110 1110 0101 1111",
    )
    FEWEST_ACTIONS = (1, 2, 4)

    def play(self) -> None:
        y, x = (self.action.data[axis] * SIDE // len(SCREEN) for axis in "yx")
        if self.tiles[y, x] == "#":
            return
        for cell in [(y, x), *((y + down, x + right) for down, right in MOVES.values())]:
            self.tiles[cell] = {"0": "1", "1": "0", "#": "#"}[self.tiles[cell]]

    def solved(self) -> bool:
        return "1" not in self.tiles.values()
