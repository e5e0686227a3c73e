import dataclasses
from pathlib import Path

import pytest

from nooa_opt import BadInput
from nooa_opt.config import Options, resolve
from nooa_opt.settings import Settings

GIVEN = {"agent": "agent.py", "suite": "arc"}


def project(table):
    Path("pyproject.toml").write_text(f"[tool.nooa-opt]\n{table}\n")


def test_given_options_beat_the_project_which_beats_the_defaults():
    project('suite = "arc"\nbudget = 2\nmax-rollouts = 50\nmodel = "openai/a"\nfreeze = ["x", "y"]')
    settings = resolve({"agent": Path("agent.py"), "budget": 0.5, "seed": None})
    chosen = {"budget": 0.5, "max_rollouts": 50, "model": ("openai/a",), "freeze": ("x", "y")}
    assert settings == Settings(**GIVEN, **chosen)


def test_a_resumed_run_keeps_its_own_settings_but_for_those_given_again():
    project("timeout = 1")
    stored = Settings(**GIVEN, budget=2, holdout=0.5)
    assert resolve({"budget": 3}, stored) == dataclasses.replace(stored, budget=3)


def test_the_project_is_found_from_a_subfolder_and_its_paths_still_hold(tmp_path, monkeypatch):
    project('agent = "agent.py"\nsuite = "arc"\nbudget = 1')
    Path("agent.py").touch()
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    assert resolve({}) == Settings(agent=str(tmp_path / "agent.py"), suite="arc", budget=1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("budgt = 1", "'budgt' is not an option. Did you mean budget"),
        ('budget = "$5"', r"pyproject.toml: budget cannot be '\$5'"),
        ('no-sandbox = "false"', "no-sandbox cannot be 'false'"),
        ("budget = true", "budget cannot be True"),
        ("budget = ", "Cannot read .*pyproject.toml.*line 2"),
        ("budget = nan", "--budget must be a finite number"),
        ("budget = -1", "--budget must be"),
        ("holdout = 25", "--holdout must be a share from 0 to below 1"),
        ("concurrency = 0", "--concurrency must be a finite number above 0"),
        ('api-base = "localhost:8000"', "must start with http"),
    ],
)
def test_a_bad_option_is_named(table, message):
    project(table)
    with pytest.raises(BadInput, match=message):
        resolve(GIVEN)


def test_the_api_offers_every_setting():
    assert {"agent", *Options.__annotations__} == {field.name for field in dataclasses.fields(Settings)}
