import functools
import json
import logging
import sys
from collections import deque
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_tasks import SuiteError
from nooa_tasks.builtin import arc3
from nooa_tasks.builtin.arc3.rhae import grade, rhae
from nooa_tasks.loading.catalogue import load_suite
from tests.support.model_server import cell
from tests.support.worlds import evolve_from_wrong_to_right

if sys.version_info >= (3, 12):
    import arcengine

    from nooa_tasks.builtin.arc3 import games

needs_engine = pytest.mark.skipif(sys.version_info < (3, 12), reason="arcengine needs Python 3.12")
UP, DOWN, LEFT, RIGHT, RESET = (1,), (2,), (3,), (4,), (0,)


def shortest_plan(game):
    """A breadth-first search through the game's own rules."""
    clicks = [(6, x * 8, y * 8) for (y, x), tile in game.tiles.items() if tile != "#"]
    moves = clicks if game.ACTIONS == (6,) else [(number, None, None) for number in game.ACTIONS]
    inputs = {
        m: arcengine.ActionInput(id=arcengine.GameAction.from_id(m[0]), data={"x": m[1], "y": m[2]}) for m in moves
    }
    queue, seen = deque([(game.tiles, game.player, [])]), set()
    while queue:
        tiles, player, plan = queue.popleft()
        for move in moves:
            game.tiles, game.player, game._action = dict(tiles), player, inputs[move]
            game.play()
            if game.solved():
                return [*plan, move]
            state = ("".join(game.tiles.values()), game.player)
            if state not in seen and game.tiles.get(game.player) != "~":
                seen.add(state)
                queue.append((game.tiles, game.player, [*plan, move]))
    raise AssertionError("The level cannot be solved.")


@functools.cache
def plans(kind, seed):
    game = kind(seed)
    return [game.set_level(level) or shortest_plan(game) for level in range(len(kind.MAPS))]


def start(task):
    return task.inputs["game"].build(*task.inputs["game"].args)


def score(task, moves):
    game = start(task)
    for move in moves:
        game.reset() if move == RESET else game.act(*move)
    return grade(replace(task, inputs={"game": game}), None)


@pytest.fixture
def folder(tmp_path):
    """One of our games, saved as the toolkit saves an official one."""
    home = tmp_path / "games" / "va01" / "0a1b"
    home.mkdir(parents=True)
    (home / "metadata.json").write_text(json.dumps({"game_id": "va01-0a1b", "baseline_actions": [7, 9, 16]}))
    (home / "va01.py").write_text("from nooa_tasks.builtin.arc3.games import Vault as Va01\n")
    return home


@pytest.mark.parametrize(
    ("spent", "expected"), [([], 0), ([10], 1 / 3), ([1], 1 / 3), ([10, 20], 0.5), ([1, 20], 0.55), ([1, 1], 1)]
)
def test_rhae_weights_later_levels_more_and_caps_luck(spent, expected):
    assert rhae(spent, [10, 10]) == pytest.approx(expected)


def test_a_missing_engine_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "arcengine", None)
    with pytest.raises(SuiteError, match=r"Python 3\.12.*\[arc3\]"):
        arc3.load()


@needs_engine
@given(st.lists(st.tuples(st.integers(1, 99), st.integers(1, 300)), min_size=1, max_size=9), st.integers(0, 9))
def test_rhae_agrees_with_the_toolkits_calculator(levels, completed):
    from arc_agi.scorecard import EnvironmentScoreCalculator

    theirs = EnvironmentScoreCalculator()
    for number, (baseline, actions) in enumerate(levels, 1):
        theirs.add_level(number, number <= completed, actions, baseline)
    baselines, spent = zip(*levels, strict=True)
    assert rhae(spent[:completed], baselines) * 100 == pytest.approx(theirs.to_score().score)


@needs_engine
@pytest.mark.parametrize("levels", [1, 2, 3])
def test_a_play_with_detours_and_resets_scores_as_in_the_toolkit(folder, monkeypatch, levels):
    monkeypatch.setenv("OPERATION_MODE", "offline")  # the variable can override the argument
    from arc_agi import Arcade, OperationMode

    detours = [[UP, UP, UP], [RIGHT, RESET], [RIGHT, RIGHT, RESET]]  # the last walks into lava
    played = zip(detours[:levels], plans(games.Vault, 0), strict=False)
    moves = [move for detour, plan in played for move in detour + plan]
    arcade = Arcade(operation_mode=OperationMode.OFFLINE, environments_dir="games", logger=logging.getLogger("arc"))
    game = arcade.make("va01")
    for move in moves:
        game.step(arcengine.GameAction.from_id(move[0]))
    (task,) = load_suite("games").tasks
    assert 0 < score(task, moves).value < 1
    assert score(task, moves).value * 100 == pytest.approx(arcade.get_scorecard().score)


@needs_engine
def test_the_shortest_play_of_every_game_is_its_baseline_and_scores_1():
    for task in arc3.load().tasks:
        levels = plans(*task.inputs["game"].args)
        assert tuple(map(len, levels)) == task.notes["baselines"]
        assert score(task, [move for plan in levels for move in plan]).value == 1


@needs_engine
def test_aimless_play_scores_0():
    for task in arc3.load().tasks:
        got = score(task, [(start(task).observe()["available_actions"][0], 0, 0), RESET])
        assert (got.value, got.feedback) == (0, "Level 1 of 3 was left unfinished after 2 actions.")


@needs_engine
def test_the_held_out_game_is_never_searched_on():
    assert {(t.kind, t.split) for t in arc3.load().tasks} == {
        ("Vault", "search"),
        ("Lamps", "search"),
        ("Crates", "test"),
    }


@needs_engine
def test_resetting_twice_neither_restarts_the_game_nor_wipes_the_count():
    game = start(arc3.load().tasks[0])
    for move in [*plans(games.Vault, 0)[0], DOWN]:
        game.act(*move)
    game.reset()
    seen = game.reset()
    assert (seen["levels_completed"], seen["actions_used"]) == (1, 8)


@needs_engine
def test_impossible_actions_are_refused_and_cost_nothing():
    tasks = {task.id: task for task in arc3.load().tasks}
    lamps, vault = start(tasks["own-lamps-0"]), start(tasks["own-vault-0"])
    for move, reason in [(UP, "available actions"), ((6,), "needs x and y"), ((6, 64, 0), "needs x and y")]:
        with pytest.raises(ValueError, match=reason):
            lamps.act(*move)
    assert lamps.actions_used == 0
    first, second, _ = plans(games.Vault, 0)
    for move in [*first, *second, RIGHT, RIGHT]:
        vault.act(*move)
    with pytest.raises(ValueError, match="lost"):
        vault.act(*LEFT)


@needs_engine
@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("metadata.json", '{"game_id": "va01"}', "baseline_actions: Field required"),
        ("metadata.json", '{"game_id": "va01",', "Invalid JSON"),
        ("metadata.json", '{"game_id": "zz99", "baseline_actions": [1]}', "no source file"),
        ("metadata.json", '{"game_id": "va01", "baseline_actions": [1]}', "3 levels"),
        ("va01.py", "Va01 = 1", "no game class"),
        ("va01.py", "def", "failed to load: SyntaxError"),
        ("va01.py", "1 / 0", r"ZeroDivisionError.*va01.py, line 1"),
    ],
)
def test_a_broken_game_is_named(folder, file, text, reason):
    (folder / file).write_text(text)
    with pytest.raises(SuiteError, match=reason):
        load_suite("games")


@needs_engine
def test_evolve_improves_the_seed_agent(nooa_opt, serve):
    known = {}
    for task in arc3.load().tasks:
        corners = str([row[::8] for row in start(task).observe()["grid"][::8]])
        known[corners] = [move for plan in plans(*task.inputs["game"].args) for move in plan]
    win = f"""
before = (await game.observe())["grid"]
print(self.recall("rules"), self.world.draw(before))
for move in {known}[str([row[::8] for row in before[::8]])]:
    seen = await game.act(*move)
self.remember("The rules: " + "; ".join(self.world.changes(before, seen["grid"])))
assert self.recall("rules")
return_result(None)
"""
    result = evolve_from_wrong_to_right(
        nooa_opt,
        serve,
        "player.py",
        "arc3",
        *("--max-rollouts", 100),
        right=lambda _: cell(win),
        wrong=lambda _: cell("return_result(None)"),
    )
    assert (result["seed"]["score"], result["best"]["score"]) == (0, 1)
