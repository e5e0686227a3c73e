"""Whole runs on real workers, git and SQLite. Only the model is scripted."""

import itertools
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from nooa_opt.records import Candidate, Decision
from nooa_opt.store.runs import open_run
from tests.support import shop
from tests.support.command import command, git
from tests.support.model_server import prompt_of, value

SORTER = '''from nooa import Agent, PredictStrategy, strategy


class Sorter(Agent):
    @strategy(PredictStrategy())
    async def sort(self, parcel: str) -> str:
        """Name the parcel's bin.

        Be careful.
        """
        ...
'''


def evolve(server, *options):
    arguments = ["agent.py", "--suite", "cases.csv", "--operator", "reflect", "--json"]
    return command("evolve", *arguments, *server.options(), *options)


def write_parcels(source=SORTER, tasks=72, kinds=3):
    Path("agent.py").write_text(source)
    rows = "".join(f"parcel {n} of kind-{n % kinds},bin-{n % kinds}\n" for n in range(tasks))
    Path("cases.csv").write_text(f"parcel,expected\n{rows}")


def parent_in(request):
    return next(block for block in re.findall(r"```\w*\n(.*?)```", prompt_of(request), re.S) if "Sorter" in block)


def sorter(request):
    """It knows a kind of parcel once the docstring has its rule. As a reflector, it adds the rule for one kind."""
    kind = re.findall(r"kind-(\d)", prompt_of(request))[-1]
    if request["model"] == "reflector":
        rewrite = parent_in(request).replace("Be careful.", f"Follow rule-{kind}.\n        Be careful.")
        return f"```python\n{rewrite}```"
    return value(f"bin-{kind}" if f"rule-{kind}." in prompt_of(request) else "unsure")


def test_lanes_learn_every_kind_and_git_shows_how(serve):
    write_parcels()
    server = serve(sorter)
    result = evolve(server, "--max-rollouts", 300).json
    assert (result["verdict"], result["best"]["score"], result["tests"][0]["pick"]["score"]) == ("improved", 1, 1)
    assert abs(result["spent_usd"] - server.billed()) < 1e-9
    assert result["rollouts"] <= 300
    graph = git("-C", ".nooa-opt/archive.git", "log", "--graph", "--oneline")
    assert f" {result['best']['id']} (" in graph
    assert "c0 (seed)" in graph

    journal = open_run().journal
    sealed = {journal.trace(rollout).inputs["parcel"] for rollout in journal.rollouts() if rollout.test}
    reflections = "".join(prompt_of(request) for request in server.requests if request["model"] == "reflector")
    assert len(sealed) == 18
    assert not [parcel for parcel in sealed if parcel in reflections]

    calls = len(server.requests)
    again = evolve(server, "--resume", "--max-rollouts", 900)
    assert "has used its held-out test" in again.err
    assert (again.json["best"], len(server.requests)) == (result["best"], calls)


def test_a_winner_loses_the_lines_that_its_fixes_do_not_need(serve):
    def wordy(request):
        return sorter(request).replace("Be careful.", f"Muse {len(server.requests)} times.\n        Be careful.")

    write_parcels()
    server = serve(lambda request: wordy(request) if request["model"] == "reflector" else sorter(request))
    result = evolve(server, "--max-rollouts", 300, "--concurrency", 3, "--output", "best.py").json
    assert result["tests"][0]["pick"]["score"] == 1
    assert re.findall(r"Follow|Muse", Path("best.py").read_text()) == ["Follow"] * 3


def test_a_child_that_repeats_its_rivals_mistakes_costs_two_rollouts(serve):
    def idle(request):
        return f"```python\n{SORTER.replace('careful', f'careful {len(server.requests)} times')}```"

    write_parcels()
    server = serve(lambda request: idle(request) if request["model"] == "reflector" else sorter(request))
    evolve(server, "--max-rollouts", 130, "--concurrency", 1)
    counts = Counter(rollout.candidate for rollout in open_run().journal.rollouts())
    assert {count for name, count in counts.items() if name != "c0"} == {2}


def test_the_applied_file_runs_on_the_runtime_alone(serve):
    shop.write_files()
    server = serve(shop.model)
    evolve(server, "--max-rollouts", 120)
    command("apply")
    script = f"""
import asyncio, sys, agent
from nooa.unifiedllm import get_llm_client
print(asyncio.run(agent.Router(llm=get_llm_client("openai/task", api_base={server.url!r})).route("where is box 1")))
print([name for name in sys.modules if name.startswith("nooa_")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["shipping", "[]"]


def test_an_equally_accurate_child_at_a_tenth_of_the_cost_wins(serve):
    def model(request):
        if request["model"] == "reflector":
            return f"The padding buys nothing.\n```python\n{SORTER}```"
        number, kind = map(int, re.findall(r"parcel (\d+) of kind-(\d)", prompt_of(request))[-1])
        return value(f"bin-{kind}" if number % 5 else "unsure")

    write_parcels(SORTER.replace("Be careful.", "Be careful. " * 300), tasks=120)
    result = evolve(serve(model), "--max-rollouts", 260, "--concurrency", 3).json
    assert result["verdict"] == "cheaper"
    assert [member["id"] for member in result["front"]] == [result["best"]["id"]] == ["c1"]
    assert result["tests"][0]["cost_ratio"] < 0.1


def test_a_child_that_only_learns_the_tasks_it_was_shown_never_wins(serve):
    def model(request):
        parcels = re.findall(r"parcel (\d+) of kind-(\d)", prompt_of(request))
        if request["model"] == "reflector":
            hints = " ".join(f"hint{number}x" for number, _ in parcels)
            return f"```python\n{parent_in(request).replace('Be careful.', f'Be careful. {hints}')}```"
        number, kind = parcels[-1]
        return value(f"bin-{kind}" if f"hint{number}x" in prompt_of(request) else "unsure")

    write_parcels()
    result = evolve(serve(model), "--max-rollouts", 130).json
    journal = open_run().journal
    assert any(rollout.score for rollout in journal.rollouts())
    assert not any(decision.accepted for decision in journal.events(Decision))
    assert (result["verdict"], result["best"]["id"], result["tests"]) == ("inconclusive", "c0", [])


def test_a_rewrite_that_crashes_gets_one_repair(serve):
    drafts = [shop.BETTER.replace("    @strategy", f"    limit = 1 // {n}\n\n    @strategy") for n in (0, 1)]
    replies = itertools.chain(drafts, itertools.repeat(drafts[1]))
    shop.write_files()
    server = serve(lambda r: f"```python\n{next(replies)}```" if r["model"] == "reflector" else shop.model(r))
    result = evolve(server, "--operator", "repair", "--max-rollouts", 140, "--concurrency", 1).json
    operators = {candidate.id: candidate.operator for candidate in open_run().journal.events(Candidate)}
    assert (result["verdict"], operators[result["best"]["id"]]) == ("improved", "repair")


def test_a_budget_too_small_to_learn_from_is_not_spent(serve):
    shop.write_files()
    server = serve(lambda request: value("billing") + " " * 8000)
    said = evolve(server, "--budget", 0.06)
    assert "too few to learn anything" in said.err
    assert "can confirm only a gain of 33 points or more" in said.err
    assert len(server.requests) == 2


def test_a_run_whose_proposals_all_fail_ends_with_the_reason(serve):
    shop.write_files()
    result = evolve(serve(lambda r: "I cannot help." if r["model"] == "reflector" else shop.model(r))).json
    assert re.search("proposals were all rejected, the last with: .*fenced", result["summary"])


def test_a_run_from_an_earlier_front_tests_on_nothing_that_was_searched(serve):
    shop.write_files(rows=80)
    server = serve(shop.model)
    evolve(server, "--max-rollouts", 120)
    result = evolve(server, "--max-rollouts", 120, "--start-from", "r1", "--seed", 1).json
    first, second = open_run("r1").journal, open_run("r2").journal
    assert second.candidate(result["best"]["id"]).operator == "earlier run"
    tested = {rollout.task for rollout in second.rollouts() if rollout.test}
    assert tested
    assert not tested & {rollout.task for rollout in first.rollouts() if not rollout.test}


def test_the_reserve_for_the_test_covers_a_judge_that_costs_more_than_the_agent(serve):
    async_scorer = """
async def judged(task, answer, services):
    await services.complete([{"role": "user", "content": f"Judge {answer}." + " Take care." * 1500}])
    return float(answer == task.expected)
"""
    Path("judging.py").write_text(async_scorer)
    write_parcels(kinds=9)
    server = serve(lambda request: "Fine." if "Take care." in prompt_of(request) else sorter(request))
    result = evolve(server, "--scorer", "judging:judged", "--budget", 0.4, "--concurrency", 3).json
    assert "budget" in result["ended"]
    assert result["tests"][0]["pick"]["tasks"] >= 12
    assert server.billed() <= 0.4


def test_a_flawless_seed_is_not_run_on_the_whole_of_a_large_suite(serve, monkeypatch):
    monkeypatch.setattr("nooa_opt.search.planner.FLAWLESS", 40)
    write_parcels(tasks=400, kinds=1)
    result = evolve(serve(lambda request: value("bin-0")), "--holdout", 0).json
    assert result["ended"] == "no operator has anything left to try"
    assert result["rollouts"] < 180
