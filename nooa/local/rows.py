"""What the engine gives the model to read: tokens, each with its sequence and its place in it."""

from typing import NamedTuple

SLOTS = 16  # sequences that the model remembers, finished ones included


class Row(NamedTuple):
    slot: int
    position: int
    token: int
    predicts: bool
