"""Turns games, ours or a folder's, into tasks."""

import functools
import inspect
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path

from arcengine import ARCBaseGame
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from nooa_tasks.builtin.arc3.games import ORIENTATIONS, Crates, Lamps, Vault
from nooa_tasks.builtin.arc3.play import Game
from nooa_tasks.builtin.digests import folder_digest
from nooa_tasks.inputs import Hosted
from nooa_tasks.loading.user_code import running
from nooa_tasks.suite import SuiteError, Task
from nooa_tasks.wording import first_fault


class Metadata(BaseModel):
    game_id: str = Field(min_length=1)
    baseline_actions: list[PositiveInt] = Field(min_length=1)
    class_name: str | None = None


def our_own() -> list[Task]:
    # A whole game is held out: an agent that has only learnt the other games' rules must not pass as improved.
    return [
        Task(
            f"own-{game.__name__.lower()}-{seed}",
            {"game": Hosted(Game, game, seed)},
            split="test" if game is Crates else "search",
            kind=game.__name__,
            notes={"baselines": game.FEWEST_ACTIONS},
        )
        for game in (Vault, Lamps, Crates)
        for seed in range(ORIENTATIONS)
    ]


def from_files(files: Sequence[Path]) -> list[Task]:
    tasks: dict[str, Task] = {}
    for file in files:
        task = _task(file)
        name = task.id.partition("-")[0]
        if name in tasks:
            raise SuiteError(f"{tasks[name].id} and {task.id} are versions of one game. Keep only one in the folder.")
        tasks[name] = task
    return list(tasks.values())


def _task(file: Path) -> Task:
    try:
        metadata = Metadata.model_validate_json(file.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise SuiteError(f"{file}: {first_fault(error)}") from error
    class_name = metadata.class_name or metadata.game_id[0].upper() + metadata.game_id[1:4]
    choices = [file.parent / f"{name}.py" for name in (class_name.lower(), class_name)]
    source = next(filter(Path.is_file, choices), None)
    if source is None:
        raise SuiteError(f"The game {metadata.game_id} has no source file {choices[0]}.")
    with running(str(source)):
        start = functools.partial(_start, _game_class(source, class_name))
        levels, baselines = start(0).win_score, len(metadata.baseline_actions)
    if levels != baselines:
        raise SuiteError(f"{file} has baseline_actions for {baselines} of the game's {levels} levels.")
    notes = {"baselines": metadata.baseline_actions, "files": folder_digest(file.parent)}
    return Task(metadata.game_id, {"game": Hosted(Game, start, 0)}, notes=notes)


def _start(game: Callable[..., ARCBaseGame], seed: int) -> ARCBaseGame:
    return game(seed=seed) if "seed" in inspect.signature(game).parameters else game()


def _game_class(source: Path, class_name: str) -> Callable[..., ARCBaseGame]:
    game = runpy.run_path(str(source)).get(class_name)
    if not (isinstance(game, type) and issubclass(game, ARCBaseGame)):
        raise SuiteError(f"{source} defines no game class called {class_name}.")
    return game
