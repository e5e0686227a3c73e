"""Writes made-up runs into the real store, for the commands that only read one."""

from dataclasses import replace
from pathlib import Path

from nooa_opt import stats
from nooa_opt.records import Candidate, Comparison, Decision, Exchange, Outcome, Rejection, Rollout, Trace
from nooa_opt.settings import Settings
from nooa_opt.store.runs import start_run

SEED = '''"""Routes messages."""

from nooa import Agent


class Router(Agent):
    """You route messages."""

    async def route(self, message: str) -> str:
        """Choose a team."""
        ...

    def greet(self) -> str:
        return "hello"
'''
BEST = SEED.replace("Choose a team.", "Choose a team. Parcels go to shipping.").replace(
    "from nooa", "import subprocess\n\nfrom nooa"
) + ('\n    def today(self) -> bytes:\n        return subprocess.check_output(["date"])\n')
CHEAP = SEED.replace("Choose a team.", "Team?")
# What a terminal, a page, a spreadsheet or git would act on.
NASTY = '=1+1 \x1b]0;title\x07[bold]x[/] </script><img src=x onerror="document.title=1"> \u202e\n---\nSigned-off-by: x'


def record(journal, candidate, task, score, *, usd=0.001, test=False, text=None):
    message, answer = text or f"message number {task}", "shipping" if score else "billing"
    feedback = text or ("Correct." if score else "Expected 'shipping'.")
    rollout = Rollout(candidate, task, 0, score, feedback, False, usd, round(usd * 1e5), 1, 0.5, test)
    exchange = Exchange("openai/task", [{"role": "user", "content": message}], {"role": "assistant", "content": answer})
    journal.record_rollout(rollout, Trace({"message": message}, "shipping", answer, (exchange,)))
    return rollout


def comparison(verdict, seed, pick):
    gains = [ours.score - theirs.score for ours, theirs in zip(pick, seed, strict=True)]
    costs = stats.ratio_interval(*([one.cost_usd for one in side] for side in (pick, seed)))
    sides = (stats.standing(side[0].candidate, side) for side in (seed, pick))
    return Comparison(verdict, *sides, sum(gains) / len(gains), stats.paired_interval(gains), *costs)


def sample_run(
    agent="agent.py",
    *,
    seed=SEED,
    best=BEST,
    verdict="improved",
    text=None,
    ended="the budget is spent",
    files=({}, {}),
    **settings,
):
    """c1 is the best, c2 is cheap and untested, and c3 was dropped. `text` stands wherever a model or a task speaks.

    Of the 20 search tasks, c1 was shown t0, fixes it and the other even ones, and breaks t1.
    `files` are the seed's other files, and those that c1 changes or adds.
    """
    for path, content in {agent: seed, **files[0]}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content.encode())
    reason = text or "Parcels were sent to billing."
    candidates = [
        (Candidate("c0", seed), lambda n: n % 2, 0.001),
        (Candidate("c1", best, ("c0",), "reflect", reason, frozenset({"t0"})), lambda n: n != 1, 0.002),
        (Candidate("c2", CHEAP, ("c0",), "distil", "Say less."), lambda n: n % 2, 0.0005),
        (Candidate("c3", best.replace("Parcels", "Boxes"), ("c1",), "reflect", "Try boxes."), lambda n: 0, 0.002),
    ]
    names = [f"t{n}" for n in range(19)] + [text or "t19"]
    with start_run(Settings(agent=agent, suite="cases.csv", **settings), {}, resume=False) as run:
        journal, standings, sealed = run.journal, {}, {}
        for number, (candidate, solves, usd) in enumerate(candidates):
            name = candidate.id
            journal.record(replace(candidate, files=files[0] | (files[1] if number % 2 else {})))
            searched = [record(journal, name, t, float(solves(n)), usd=usd, text=text) for n, t in enumerate(names)]
            standings[name] = stats.standing(name, searched)
            if number:
                why = text or f"raced {name}"
                journal.record(Decision(name, name != "c3", why, spent_usd=number / 10, champion="c1", score=0.95))
            if number < 2 and ended:
                scores = {f"h{n}": float(solves(n + 2)) for n in range(20)}
                sealed[name] = [record(journal, name, *scored, usd=usd, test=True) for scored in scores.items()]
        journal.record(Rejection("reflect", "c1", text or "It hard-codes an answer."))
        journal.record_call(None, "agent", "openai/task", 0.3, 3000, None)
        journal.record_call(None, "reflector", "openai/reflector", 0.1, 1000, None)
        outcome = Outcome(
            *(run.id, verdict, 0.4, 120, standings["c0"], standings["c1"], (standings["c2"], standings["c1"])),
            picks={"best": "c1", "cheapest": "c2"},
            tests=(comparison(verdict, sealed["c0"], sealed["c1"]),) if ended else (),
            summary=f"The verdict on c1 is {verdict}.",
            ended=ended,
        )
        journal.set_fact("outcome", outcome)
    return run.id
