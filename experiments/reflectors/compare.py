"""One optimizer on one workload, with the reflector behind an OpenAI-compatible URL.

compare.py WORKLOAD SEED gepa|ours|single-call FOLDER --data DATA --url URL [--gepa-python PYTHON]

The run works in FOLDER, and adds a line to reports/results/reflectors.jsonl.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from statistics import fmean

from workloads import REFLECTOR_PRICE, TASK_PRICE, WORKLOADS, lay_out

from nooa_opt.broker.core import Broker
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.operators.traces import quoted
from nooa_opt.records import SEED, Candidate, Rejection
from nooa_opt.report.live import shown_progress
from nooa_opt.rollout.run_setup import open_setup
from nooa_opt.rollout.runner import Runner
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from nooa_opt.store.runs import open_run
from nooa_opt.tree import Tree

HERE = Path(__file__).resolve().parent
RESULTS = HERE.parents[1] / "reports/results/reflectors.jsonl"
OPTIMIZERS = ("gepa", "ours", "single-call")
REFLECTOR = "openai/frontier"
OBJECTIVE = "A higher score on unseen tasks, at a low cost for each task."
TRACE_ROOM = 6000  # characters of each rollout that gepa's reflector sees


class Scoring:
    """Runs any source in our sandbox. Its journal lasts, so that a run that is started again pays for nothing twice."""

    def __init__(self, setup):
        self.setup = setup
        self.broker = Broker(setup.models, Journal("calls.sqlite"), replace(setup.settings, budget=1000))
        self.runner = Runner(setup.suite, setup.entry, setup.workers, self.broker)
        self.slots, self.started = asyncio.Semaphore(setup.concurrency), {}

    def run(self, source, task, files=None):
        """Starts the rollout, unless it has been started."""

        async def in_turn():
            async with self.slots:
                name = SEED if source == self.setup.source else "c1"
                return await self.runner.run(Candidate(name, source, files=files or {}), task)

        if (source, task.id) not in self.started:
            self.started[source, task.id] = asyncio.create_task(in_turn())
        return self.started[source, task.id]

    async def held_out(self, tree, count):
        source = tree.source
        runs = await asyncio.gather(*(self.run(source, task, tree.files) for task in self.setup.test_tasks[:count]))
        rollouts = [rollout for rollout, _ in runs]
        figures = {name: fmean(getattr(x, name) for x in rollouts) for name in ("score", "cost_usd", "tokens")}
        return figures | {"scores": [rollout.score for rollout in rollouts], "source": source}


async def run_gepa(scoring, workload, python):
    """Every call counts at its full price, and gepa's own cache spares it repeats."""
    setup, spent = scoring.setup, {"agent": [], "reflector": []}
    tasks = {task.id: task for task in setup.search_tasks}
    facts = f"The model is {workload.model}. The entry method is {setup.entry.name}, and keeps its signature."
    facts += f" A task may take {workload.timeout:g} seconds."
    guide = (files("nooa_opt.operators") / "prompts/runtime.md").read_text()
    job = {"source": setup.source, "seed": setup.settings.seed, "minibatch": workload.minibatch, "guide": guide + facts}
    job |= {"objective": setup.settings.objective, "validation": list(tasks)[: workload.validation]}
    job["training"] = list(tasks)[workload.validation :]
    pipe = asyncio.subprocess.PIPE
    peer = await asyncio.create_subprocess_exec(python, HERE / "peer.py", stdin=pipe, stdout=pipe, limit=1 << 24)
    while True:
        request, answer = json.loads(await peer.stdout.readline()), job
        if request["kind"] == "score":
            if request["task"] in job["validation"]:  # it asks for all of them in turn, which is slow
                for name in job["validation"]:
                    scoring.run(request["source"], tasks[name])
            rollout, trace = await scoring.run(request["source"], tasks[request["task"]])
            spent["agent"].append(rollout.cost_usd)
            answer = (
                rollout.score,
                f"{quoted(rollout, trace, request['source'], TRACE_ROOM)}\n[tokens] {rollout.tokens}",
            )
        elif request["kind"] == "reflect":
            ledger, messages = CallLedger("reflector", ""), [{"role": "user", "content": request["prompt"]}]
            answer = (await scoring.broker.complete({"model": REFLECTOR, "messages": messages}, ledger))["message"][
                "content"
            ]
            spent["reflector"].append(ledger.cost_usd)
        elif request["kind"] == "spent":
            answer = sum(map(sum, spent.values())) >= workload.dollars
        peer.stdin.write(json.dumps(answer).encode() + b"\n")
        if request["kind"] == "done":
            await peer.communicate()
            figures = {"spent_usd": sum(map(sum, spent.values())), "reflector_usd": sum(spent["reflector"])}
            figures |= {"rollouts": len(spent["agent"]), "reflector_calls": len(spent["reflector"])}
            return figures, {"seed": Tree(setup.source), "best": Tree(request["source"])}


async def run_ours(settings, investigate):
    """Its figures, and the members of its front that it puts within 10 points of its best."""
    from nooa_opt.search.evolve import evolve
    from nooa_opt.search.policy import POLICY

    policy = POLICY if investigate else replace(POLICY, reflector_turns=1)
    with shown_progress(settings.budget) as progress:
        outcome = await evolve(settings, progress, resume=Path(".nooa-opt").exists(), policy=policy)
    journal = open_run().journal
    reflecting = [row for row in journal.spending() if row.purpose == "reflector"]
    figures = {"spent_usd": outcome.spent_usd, "reflector_usd": sum(row.usd for row in reflecting)}
    figures |= {"rollouts": outcome.rollouts, "reflector_calls": sum(row.calls for row in reflecting)}
    figures["proposals"] = [x.operator for x in journal.events(Candidate, Rejection, brief=True)][1:]
    close = [x for x in outcome.front if x.id not in (SEED, outcome.best.id) and x.score > outcome.best.score - 0.1]
    picks = {"best": outcome.best} | {member.id: member for member in close}
    return figures, {role: journal.candidate(member.id).tree for role, member in picks.items()}


def recorded_runs():
    return list(map(json.loads, RESULTS.read_text().splitlines()))


def gepa_runs(runs, workload, seed):
    return [run for run in runs if (run["workload"], run["seed"], run["optimizer"]) == (workload, seed, "gepa")]


def gepa_spend(given):
    if peers := gepa_runs(recorded_runs(), given.workload, given.seed):
        return peers[-1]["spent_usd"]
    sys.exit("Run gepa on this workload and seed first. We get half of what it spends.")


async def main(given):
    workload = WORKLOADS[given.workload]
    given.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(given.folder)
    settings = Settings(
        agent="agent.py",
        suite=lay_out(given.workload, given.seed, given.data),
        seed=given.seed,
        model=(workload.model,),
        reflector=REFLECTOR,
        api_base=given.url,
        price=(f"{workload.model}={TASK_PRICE}", f"{REFLECTOR}={REFLECTOR_PRICE}"),
        objective=OBJECTIVE + workload.also_wanted,
        timeout=workload.timeout,
        concurrency=workload.concurrency,
    )
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=files("nooa_opt"), text=True)
    row = {"workload": given.workload, "seed": given.seed, "commit": commit.strip()}
    if given.optimizer != "gepa":
        halved = replace(settings, holdout=0, budget=gepa_spend(given) / 2, max_rollouts=workload.our_rollouts)
        figures, picks = await run_ours(halved, investigate=given.optimizer == "ours")
    async with open_setup(settings) as setup:
        scoring = Scoring(setup)
        if given.optimizer == "gepa":
            figures, picks = await run_gepa(scoring, workload, given.gepa_python)
        print("The search is over.", figures, file=sys.stderr, flush=True)
        tested = {role: await scoring.held_out(tree, workload.held_out) for role, tree in picks.items()}
    with RESULTS.open("a") as file:
        print(json.dumps(row | {"optimizer": given.optimizer, **figures, "picks": tested}), file=file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("seed", type=int)
    parser.add_argument("optimizer", choices=OPTIMIZERS)
    for name in ("folder", "--data", "--gepa-python"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--url", required=True)
    asyncio.run(main(parser.parse_args()))
