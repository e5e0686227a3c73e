"""A made-up run with all that makes a report hard to work in: several files, a stack, and points that overlap."""

import json

from nooa_opt import stats
from nooa_opt.records import STACK, Candidate, Decision, Exchange, Outcome, Rejection, Rollout, Trace
from nooa_opt.settings import Settings
from nooa_opt.store.runs import start_run
from tests.support.sample_run import SEED, comparison

POLICY, EXAMPLES = "prompts/policy.md", "agent.examples.jsonl"
SEARCH, HELD_OUT, DROPPED = 40, 20, 24
BROKEN, STILL_FAILED, UNSEEN_BY_SEED = "t1", "t0", "t39"


def examples(rows, label="shipping"):
    return "".join(json.dumps({"message": f"example {n}", "expected": label}) + "\n" for n in range(rows))


def _candidates():
    """c5 is the best. It stacks c1, c2 and c3, and then takes c2's edit back and ships examples."""
    files = {POLICY: "# Policy\n\n## Refunds\n\nNone.\n"}
    refunds = {POLICY: "# Policy\n\n## Refunds\n\nRefunds go to billing.\n"}
    parcels = SEED.replace("Choose a team.", "Choose a team. Parcels go to shipping, whatever else the message says.")
    greeting = parcels.replace("hello", "hi")
    yield Candidate("c0", SEED, files=files)
    yield Candidate("c1", parcels, ("c0",), "reflect", "Name parcels\n\nThey were sent to billing.", files=files)
    yield Candidate("c2", greeting, ("c1",), "reflect", "Greet briefly", files=files)
    yield Candidate("c3", SEED, ("c0",), "reflect", "State the refund rule", files=refunds)
    yield Candidate("c4", greeting, ("c2", "c3"), STACK, "Add the edits of c3 to c2.", files=refunds)
    yield Candidate("c5", parcels, ("c4",), "retrieve", "Show neighbours", files=refunds | {EXAMPLES: examples(667)})
    for n in range(6, 6 + DROPPED):
        yield Candidate(f"c{n}", parcels.replace("hello", f"hello {n}"), ("c1",), "reflect", f"Idea {n}", files=files)


def _record(journal, name, task, score, usd):
    message, answer = f"message {task} about a {'voucher' if task == STILL_FAILED else 'box'}", f"answer of {name}"
    turns = [("system", "Route."), *[("user", "An example"), ("assistant", "Its answer")] * 3, ("user", message)]
    exchange = Exchange("openai/task", [{"role": x, "content": text} for x, text in turns], {"content": answer})
    rollout = Rollout(name, task, 0, float(score), "", False, usd, round(usd * 1e5), 1, 0.5, task.startswith("h"))
    journal.record_rollout(rollout, Trace({"message": message}, "shipping", answer, (exchange,)))
    return rollout


def _scores(number):
    """c6 lies exactly under the best on the chart, and c7 has run a single task."""
    if number in (5, 6):
        return {f"t{n}": n > 1 for n in range(SEARCH)}
    count = {0: SEARCH - 1, 7: 1}.get(number, SEARCH)
    return {f"t{n}": n % 2 if number == 0 else n < number + 5 for n in range(count)}


def busy_run(*, stopped=False, free=False):
    """One that was `stopped` has a candidate with no result, and a call that was never answered."""
    with start_run(Settings(agent="agent.py", suite="cases.csv"), {}, resume=False) as run:
        journal, standings, sealed, price = run.journal, {}, [], 0.0 if free else 1.0
        for number, candidate in enumerate(_candidates()):
            name, usd = candidate.id, 0.012 if number in (5, 6) else 0.01 + number % 5 * 0.0007
            journal.record(candidate)
            rollouts = [_record(journal, name, task, score, usd) for task, score in _scores(number).items()]
            standings[name] = stats.standing(name, rollouts)
            if number:
                totals = {"spent_usd": price * number / 40, "effort": 100 * free, "champion": f"c{min(number, 5)}"}
                journal.record(Decision(name, number <= 5, f"evidence on {name}", score=0.9, **totals))
            if number in (0, 5) and not stopped:
                sealed.append([_record(journal, name, f"h{n}", number > 0 or n % 2, usd) for n in range(HELD_OUT)])
        for _ in range(3):
            journal.record(Rejection("reflect", "c5", "It hard-codes an answer."))
        journal.record(Rejection("reflect", "c5", "Two labels contradict each other.", finding=True))
        for purpose, usd, tokens in (("agent", 0.394, 2000), ("reflector", 0.394, 1000), ("test", 0.394, 1000)):
            journal.record_call(None, purpose, "openai/task", price * usd, tokens, None)
        if stopped:
            journal.record(Candidate("c30", SEED + "\n", ("c0",), "reflect", "Cut short"))
            journal.hold(0.15)
        figures = (0.0, 0, standings["c0"], standings["c5"], (standings["c0"], standings["c5"]))
        ending = {} if stopped else {"tests": (comparison("improved", *sealed),), "ended": "it is made up"}
        unit = "tokens" if free else "usd"
        outcome = Outcome(run.id, "improved", *figures, unit, picks={"cheapest": "c1"}, summary="c5 has won.", **ending)
        journal.set_fact("outcome", outcome)
