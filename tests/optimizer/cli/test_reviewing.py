import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.busy_run import EXAMPLES, busy_run, examples
from tests.support.command import command, git
from tests.support.sample_run import BEST, CHEAP, NASTY, SEED, sample_run


def test_front_gives_the_verdict_the_held_out_gain_and_each_member():
    sample_run()
    out = command("front").out
    assert out.startswith("The verdict on c1 is improved.")
    assert "+50.0 points" in out
    rows = {line.split()[0]: line for line in out.partition("with c0 for comparison")[2].splitlines()[2:5]}
    assert "95.0%" in rows["c1"] and "$0.00200" in rows["c1"] and rows["c1"].endswith("improved  best")
    assert rows["c2"].endswith("cheapest")


def test_front_as_json_and_csv_agree():
    sample_run()
    as_json, rows = command("front", "--json").json, list(csv.DictReader(io.StringIO(command("front", "--csv").out)))
    expected = [("c2", 0.5, 0.0005), ("c1", 0.95, 0.002)]
    assert [(one["id"], one["score"], one["cost_usd"]) for one in as_json["front"]] == expected
    assert [(row["id"], float(row["score"]), float(row["cost_usd"])) for row in rows] == expected


def test_commands_default_to_the_latest_run():
    sample_run(verdict="worse")
    sample_run(ended="")
    runs = command("runs", "--json").json["runs"]
    assert [(run["run"], run["verdict"]) for run in runs] == [("r1", "worse"), ("r2", "stopped")]
    assert command("front").out.startswith("The run is unfinished")
    assert ["--resume" in command("front", "--run", run).out for run in ("r1", "r2")] == [False, True]
    assert command("front", "--run", "r1", "--json").json["verdict"] == "worse"


def test_log_holds_every_proposal_and_why_it_failed():
    sample_run()
    steps = command("log", "--json").json["steps"]
    assert [step["fate"] for step in steps] == ["seed", "kept", "kept", "dropped", "rejected"]
    assert "rejected  reflect on c1: It hard-codes an answer." in command("log").out


def test_show_gives_a_candidate_its_source_and_a_readable_trace():
    sample_run()
    assert command("show", "--json").json["shown"] == ["t0"]
    assert "t1    search    0.00   Expected 'shipping'." in command("show").out
    assert command("show", "cheapest", "--source").out == CHEAP
    trace = command("show", "c1", "--task", "t1").out
    assert "expected\n  shipping\nanswer\n  billing" in trace
    assert "call 1 to openai/task\nuser\n  message number t1\nreply\n  billing" in trace
    assert command("show", "seed", "--task", "t1", "--json").json["rollouts"][0]["answer"] == "shipping"


def test_diff_groups_by_symbol_and_points_out_new_reach():
    sample_run()
    out = command("diff").out
    assert "Router.route  changed: docstring" in out
    assert "Router.today  added: helper" in out
    assert '+         """Choose a team. Parcels go to shipping."""' in out
    assert "c1  reflect  Parcels were sent to billing." in out
    assert "New import: subprocess." in out and "Router.today now starts or controls processes" in out
    assert "1 broken  t1  message number t1" in out


def test_diff_and_show_point_out_shipped_examples_and_print_only_a_few():
    busy_run()
    for arguments in (["diff"], ["diff", "c4", "c5"], ["show"]):
        out = command(*arguments).out
        assert f"ships 667 labelled examples from your suite in {EXAMPLES}" in out
        assert "example 2" in out and "example 3" not in out and "664 more rows" in out
    assert command("show", "--file", EXAMPLES).out == examples(667)
    assert "ships" not in command("diff", "c4").out


def test_diff_counts_neither_shown_nor_held_out_tasks_as_search_evidence():
    sample_run()
    held_out, search = command("diff", "--json").json["evidence"]
    assert (held_out["basis"], held_out["after"]["tasks"], held_out["gain"]) == ("held-out", 20, 0.5)
    assert (search["after"]["tasks"], search["broken"]) == (19, ["t1"])
    assert search["fixed"] == [f"t{n}" for n in range(2, 20, 2)]
    assert search["cost_ratio"] == pytest.approx(2)


def test_diff_of_one_candidate_is_against_the_seed_and_of_two_between_them():
    sample_run()
    assert [step["id"] for step in command("diff", "c3", "--json").json["steps"]] == ["c1", "c3"]
    between = command("diff", "c1", "c3", "--json").json
    assert [step["id"] for step in between["steps"]] == ["c3"]
    assert (between["verdict"], [change["symbol"] for change in between["changes"]]) == (None, ["Router.route"])


@pytest.mark.parametrize(
    ("agent", "saved"),
    [
        ("agent.py", lambda text: text),
        ("my agents/routé.py", lambda text: "\ufeff" + text.replace("\n", "\r\n")),
        ("agent.py", lambda text: text.replace("import Agent\n", "import Agent\n\f").rstrip("\n")),
    ],
)
def test_git_applies_the_patch_from_a_subfolder(agent, saved, monkeypatch):
    git("init", "-q")
    Path("service").mkdir()
    monkeypatch.chdir("service")
    sample_run(agent, seed=saved(SEED), best=saved(BEST))
    git("apply", input=command("diff", "--patch").out.encode())
    assert Path(agent).read_bytes() == saved(BEST).encode()


def test_model_and_task_text_stays_text_in_the_terminal_and_in_csv():
    sample_run(text=NASTY, best=BEST.replace("Parcels", "\x1b[2J Parcels"))
    for arguments in (["log"], ["show"], ["diff"], ["show", "c1", "--task", NASTY], ["front", "--csv"]):
        out = command(*arguments).out
        assert "[bold]x[/]" in out and "\\x1b]0;title" in out
        assert not {"\x1b", "\x07", "\u202e"} & set(out)
    assert list(csv.DictReader(io.StringIO(out)))[1]["reason"].startswith("'=1+1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show c99", "no candidate 'c99'"),
        ("show c1 --task t111", "Did you mean 't11'"),
        ("front --run r7", "no run r7"),
        ("front --json --csv", "only one of"),
        ("report --output agent.py", "Will not overwrite agent.py"),
    ],
)
def test_a_wrong_name_is_bad_input(arguments, message):
    sample_run()
    assert message in command(*arguments.split(), status=2).err


def test_reviewing_before_any_run_says_so_and_writes_nothing():
    assert "no run" in command("diff", status=2).err
    assert command("runs", "--json").json == {"runs": []}
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("arguments", "spared"), [("--help", "rich pydantic nooa"), ("diff", "libcst pandas")])
def test_commands_import_only_what_they_need(arguments, spared):
    sample_run()
    line = [sys.executable, "-X", "importtime", "-m", "nooa_opt", arguments]
    report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert not imported & {"litellm", *spared.split()}


def test_a_rewrite_that_only_moves_symbols_still_has_a_diff():
    sample_run(seed=f"A = 1\nB = 2\n{SEED}", best=f"B = 2\nA = 1\n{SEED}")
    assert "+ B = 2" in command("diff").out
