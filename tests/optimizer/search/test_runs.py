"""Whole runs on real workers, git and SQLite. Only the model is scripted."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

from nooa_opt.records import Candidate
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
    kind = re.findall(r"kind-(\d)", prompt_of(request))[0 if request["model"] == "reflector" else -1]
    if request["model"] == "reflector":
        rewrite = parent_in(request).replace("Be careful.", f"Follow rule-{kind}.\n        Be careful.")
        return f"```python\n{rewrite}```"
    return value(f"bin-{kind}" if f"rule-{kind}." in prompt_of(request) else "unsure")


def test_the_reflector_is_shown_less_where_the_budget_cannot_hold_its_call(serve):
    write_parcels()
    Path("cases.csv").write_text(Path("cases.csv").read_text().replace(",bin-", " and so on" * 200 + ",bin-"))
    server = serve(sorter)
    prices = ["--price", "openai/task=0.01,0.01", "--price", "openai/reflector=3,15"]
    result = evolve(server, *prices, "--budget", 0.06, "--holdout", 0).json
    assert result["best"]["id"] != "c0"
    assert result["spent_usd"] <= 0.06
    asked = next(request for request in server.requests if request["model"] == "reflector")
    characters = re.search(r"Keep your reply under ([\d,]+) characters", prompt_of(asked))[1]
    assert 2 < int(characters.replace(",", "")) / asked["max_tokens"] < 3


def test_a_run_learns_every_kind_and_git_shows_how(serve):
    write_parcels()
    server = serve(sorter)
    result = evolve(server, "--max-rollouts", 300).json
    assert (result["verdict"], result["tests"][0]["pick"]["score"]) == ("improved", 1)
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
    again = evolve(server, "--resume")
    assert "has its verdict" in again.err
    assert (again.json["best"], len(server.requests)) == (result["best"], calls)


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

    write_parcels(SORTER.replace("Be careful.", "Be careful. " * 400), tasks=120)
    result = evolve(serve(model), "--max-rollouts", 260, "--holdout", 0.35, "--concurrency", 3).json
    assert result["verdict"] == "cheaper"
    assert "loses less than 5 points" in result["summary"]
    assert result["front"][0]["id"] == result["best"]["id"] == "c1"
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


def test_a_diagnosis_with_no_edit_reaches_the_log_the_summary_and_the_report(serve):
    shop.write_files()
    server = serve(lambda r: "The labels <b>look</b> wrong." if r["model"] == "reflector" else shop.model(r))
    closing = command("evolve", "agent.py", "--suite", "cases.csv", "--operator", "reflect", *server.options()).out
    assert "No rewrite was tried. The search ended because the reflector saw no edit that would help" in closing
    assert "- The labels <b>look</b> wrong." in closing
    assert re.search("finding +reflect on c0: The labels", command("log").out)
    command("report", "--output", "report.html")
    assert "<li>The labels &lt;b&gt;look&lt;/b&gt; wrong.</li>" in Path("report.html").read_text()


def test_a_larger_limit_searches_on_after_a_verdict_and_widens_the_second_interval(serve):
    write_parcels(tasks=40, kinds=2)
    knows = {"0"}

    def model(request):
        kinds = [x for x in re.findall(r"kind-(\d)", prompt_of(request)) if x in knows]
        if request["model"] != "reflector":
            return sorter(request)
        rules = "".join(f"Follow rule-{kind}.\n        " for kind in set(kinds))
        return (
            f"```python\n{parent_in(request).replace('Be careful.', rules + 'Be careful.')}```" if kinds else "Stuck."
        )

    server = serve(model)
    first = evolve(server, "--max-rollouts", 70, "--concurrency", 3).json
    knows.add("1")
    second = evolve(server, "--resume", "--max-rollouts", 140).json
    assert second["run"] == first["run"]
    assert [(x["pick"]["score"], x["confidence"]) for x in (first["tests"][0], second["tests"][0])] == [
        (0.5, 0.95),
        (1, 0.975),
    ]
    assert "97.5% interval" in second["summary"]


def test_the_seed_and_the_pick_take_each_test_task_together(serve):
    shop.write_files(rows=32)
    evolve(serve(shop.model), "--concurrency", 1)
    tested = [rollout for rollout in open_run().journal.rollouts() if rollout.test]
    assert [x.task for x in tested[::2]] == [x.task for x in tested[1::2]]
    assert {x.candidate for x in tested[::2]} == {"c0", "c1"}


def test_max_cost_picks_the_best_that_is_cheap_enough(serve):
    def model(request):
        return shop.model(request).replace(shop.RULE, shop.RULE + " Think hard." * 100)

    shop.write_files()
    result = evolve(serve(model), "--max-cost", 0.0002).json
    assert [result["picks"][role] for role in ("best", "under_max_cost", "top")] == ["c0", "c0", "c1"]
    assert result["front"][-1]["cost_usd"] > 0.0002 > result["best"]["cost_usd"]


def test_a_seed_that_only_crashes_shows_its_error(serve):
    write_parcels(SORTER + "\n    async def run(self, parcel: str) -> str:\n        return {}[7]\n", tasks=24)
    result = evolve(serve(lambda request: "No idea."), "--entry", "Sorter.run", "--max-rollouts", 30).json
    assert re.search(r"The seed crashed on all \d+ tasks that it ran, first with: KeyError: 7", result["summary"])
