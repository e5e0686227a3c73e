"""Whole runs that widen the front, or lean one way."""

from pathlib import Path

import pytest

import nooa_opt
from tests.support.command import command, commit_everything, git
from tests.support.model_server import value
from tests.support.tickets import HINT, MODELS, ROUTER, big_and_small, message_of, tickets, write_tickets


def two_models(serve, truth):
    return [*MODELS, "--api-base", serve(big_and_small(truth)).url]


def test_a_flawless_agent_gets_five_times_cheaper_under_default_settings(serve):
    Path("agent.py").write_text(ROUTER)
    options = two_models(serve, write_tickets(300, telling=0))
    result = command("evolve", "agent.py", "--suite", "tickets.csv", *options, "--json").json
    best = nooa_opt.load().source()
    assert (result["verdict"], HINT in best, "openai/small" in best) == ("cheaper", True, True)
    assert result["best"]["cost_usd"] < result["seed"]["cost_usd"] / 5
    assert result["rollouts"] < 900


def test_a_saving_with_no_examples_takes_the_place_of_neighbours_that_fail_the_test(serve):
    Path("agent.py").write_text(ROUTER)
    searched, sealed = dict(tickets(120, telling=1)), dict(tickets(48, telling=0))
    rows = [(*row, split) for split, side in (("train", searched), ("test", sealed)) for row in side.items()]
    Path("tickets.csv").write_text("message,expected,split\n" + "".join(",".join(row) + "\n" for row in rows))
    evolve = ["evolve", "agent.py", "--suite", "tickets.csv", *two_models(serve, searched | sealed), "--json"]
    result, run = command(*evolve, "--concurrency", "1").json, nooa_opt.load()
    assert (result["verdict"], HINT in run.source(), run.review.candidate().files) == ("cheaper", True, {})
    assert run.review.candidate(run.outcome.tests[1].pick.id).files
    assert result["best"]["id"] in [member["id"] for member in result["front"]]


def test_a_faster_model_is_tried_though_it_costs_more_and_a_missed_limit_is_named(serve):
    Path("agent.py").write_text(ROUTER)
    options = ["--model", "openai/small", "--model", "openai/big", *MODELS[-3:-1], "--operator", "tune"]
    truth = write_tickets(40)
    server = serve(lambda request: value(truth[message_of(request)]))
    options += ["--api-base", server.url, "--max-latency", "0.0001", "--max-cost", "1e-9", "--json"]
    summary = command("evolve", "agent.py", "--suite", "tickets.csv", *options).json["summary"]
    assert "big" in {request["model"] for request in server.requests}
    assert ("misses --max-latency 0.0001" in summary, "misses --max-cost 1e-09" in summary) == (True, True)
    assert "no candidate within --max-cost" in command("apply", "under_max_cost", status=2).err


def test_examples_ship_with_the_agent_and_are_never_evidence_for_it(serve):
    Path("agent.py").write_text(ROUTER)
    truth = write_tickets(160)

    def script(request):
        return value(truth[message_of(request)] if len(request["messages"]) > 2 else "billing")

    options = ["--suite", "tickets.csv", *serve(script).options()]
    recipes = ["--operator", "retrieve,cascade", "--max-rollouts", "300", "--output", "best.py", "--json"]
    assert command("evolve", "agent.py", *options, *recipes).json["verdict"] == "improved"
    run = nooa_opt.load()
    data = run.files()["agent.examples.jsonl"]
    assert Path("best.examples.jsonl").read_text() == data
    assert "best.examples.jsonl" in Path("best.py").read_text()
    holders = [x for x in run.review.journal.rollouts() if run.review.candidate(x.candidate).files]
    assert holders
    assert not [x for x in holders if run.review.journal.trace(x).inputs["message"] in data]
    assert min(member.tokens for member in run.outcome.front) == 0

    Path("best.py").write_text(Path("best.py").read_text().replace("You route", "You sort"))
    submitted = nooa_opt.submit("best.py").id
    assert nooa_opt.load().files(submitted)["agent.examples.jsonl"] == data

    commit_everything()
    command("apply", "--branch", "winner")
    assert git("show", "winner:agent.examples.jsonl") == data
    Path("uses_best.py").write_text(Path("best.py").read_text())
    refused = command("evolve", "uses_best.py", *options, "--output", "best.py", status=2)
    assert "Will not overwrite best.examples.jsonl" in refused.err

    command("check", "agent.py", *options, "--update")
    assert "agent.examples.jsonl holds rows of your suite" in command("apply").out
    held = data.count("\n")
    assert held > 160 / 4
    assert command("check", "agent.py", *options, "--json", status=1).json["failures"] == ["cost"]
    said = command("eval", "agent.py", *options, "--json")
    assert said.json["tasks"] == 160 - held
    assert f"{held} tasks are left out" in said.err
    command("apply", "--undo")
    assert (Path("agent.py").read_text(), Path("agent.examples.jsonl").exists()) == (ROUTER, False)

    command("apply")
    Path("agent.examples.jsonl").write_text(edited := data.replace('"message": "', '"by": "me", "message": " '))
    assert command("eval", "agent.py", *options, "--json").json["tasks"] == 160 - held
    Path("data").mkdir()
    Path("data/shots.jsonl").write_text(data)
    moved = Path("agent.py").read_text().replace('with_name("agent.examples.jsonl")', 'parent / "data/shots.jsonl"')
    Path("moved.py").write_text(moved)
    assert command("eval", "moved.py", *options, "--allow-read", "data", "--json").json["tasks"] == 160 - held
    command("apply", "--undo")
    assert (Path("agent.py").read_text(), Path("agent.examples.jsonl").read_text()) == (ROUTER, edited)


@pytest.mark.parametrize(("limit", "small"), [([], False), (["--max-cost", "0.0004"], True)])
def test_a_limit_on_cost_decides_which_is_best(serve, limit, small):
    Path("agent.py").write_text(ROUTER)
    options = [*two_models(serve, write_tickets(60)), "--operator", "tune", *limit]
    result = command("evolve", "agent.py", "--suite", "tickets.csv", *options, "--json").json
    assert ("openai/small" in nooa_opt.load().source()) == small
    assert len(result["front"]) == 2


def test_an_unknown_goal_is_refused():
    assert "score, cost or latency" in command("evolve", "a.py", "--suite", "x", "--goal", "fast", status=2).err


def test_a_run_that_is_refused_before_it_spends_anything_leaves_no_trace(serve):
    Path("agent.py").write_text(ROUTER)
    options = two_models(serve, write_tickets(60))
    command("evolve", "agent.py", "--suite", "tickets.csv", *options, "--budget", "0", status=2)
    assert nooa_opt.runs() == []
