"""Compares our Predict prompt with dspy's and with that of 0.1.0, on real models. Writes reports/predict-prompt.md.

    python experiments/predict_prompt/run.py DATA DSPY_PYTHON EARLIER_CHECKOUT

DATA holds banking77/, gsm8k/ and multihop/musique_train.json. What is already in the raw results is not run again.
With no arguments, only the report is made.
"""

import argparse
import asyncio
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

HERE, ROOT = Path(__file__).parent, Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

import workloads  # noqa: E402

from nooa.local.client import complete  # noqa: E402
from nooa_opt.report.words import points  # noqa: E402
from nooa_opt.stats import paired_interval  # noqa: E402
from tests.support.model_server import ModelServer, Raw  # noqa: E402

RESULTS = ROOT / "reports/results/predict-prompt.jsonl"
MODELS, SIDES = ("local/1.7B", "local/3B"), ("ours", "dspy", "0.1.0")
# The number of items for each model, and the longest reply.
SIZES = {
    "routing, first intents": ((32, 16), 40),
    "routing, second intents": ((32, 16), 40),
    "yes or no": ((24, 16), 20),
    "reading": ((16, 12), 40),
    "extraction": ((16, 8), 40),
    "word problems": ((12, 12), 200),
}


class Embedded(ModelServer):
    def respond(self, request):
        reply = asyncio.run(complete(request))
        self.usage.append(reply["usage"])
        choice = {"index": 0, "message": reply["message"], "finish_reason": reply["finish_reason"]}
        return Raw(200, {"id": "local", "model": request["model"], "choices": [choice], "usage": reply["usage"]})


def measure(given, model, side, work, count, max_tokens):
    items = work["items"][:count]
    program = [given.dspy, HERE / "peer.py"] if side == "dspy" else [sys.executable, HERE / "ours.py"]
    path = {"PYTHONPATH": str(given.earlier)} if side == "0.1.0" else {}
    environment = os.environ | path | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with Embedded(None) as server:
        command, started = [*program, server.url, model, str(max_tokens)], time.monotonic()
        output = subprocess.check_output(command, input=json.dumps(work | {"items": items}), text=True, env=environment)
        server.shutdown()
    answers = json.loads(output.splitlines()[-1])
    return {
        "marks": "".join(str(int(workloads.is_right(x, item[1]))) for x, item in zip(answers, items, strict=True)),
        "unanswered": answers.count(None),
        "prompt_tokens": sum(usage["prompt_tokens"] for usage in server.usage),
        "seconds": round(time.monotonic() - started, 1),
    }


def saved():
    rows = map(json.loads, RESULTS.read_text().splitlines()) if RESULTS.exists() else ()
    return {(row["model"], row["side"], row["task"]): row for row in rows}


def section(results, model):
    tasks = [task for task in SIZES if all((model, side, task) in results for side in SIDES)]
    rows = {side: [results[model, side, task] for task in tasks] for side in SIDES}
    marks = {side: [int(mark) for row in rows[side] for mark in row["marks"]] for side in SIDES}
    count = len(marks["ours"])

    def line(title, figure):
        return f"| {title} | {' | '.join(map(figure, SIDES))} |"

    def total(side, key):
        return sum(row[key] for row in rows[side])

    def lead(other):
        differences = [ours - theirs for ours, theirs in zip(marks["ours"], marks[other], strict=True)]
        return f"- Ours against {other}: {points(sum(differences) / count, paired_interval(differences))}."

    def right(side, task):
        return "{} of {}".format((given := results[model, side, task]["marks"]).count("1"), len(given))

    lines = [f"## `{model}`", "", line("Task", str), "|---" * 4 + "|"]
    lines += [line(task, lambda side, task=task: right(side, task)) for task in tasks]
    lines += [
        line("**All**", lambda side: f"**{sum(marks[side])} of {count}** ({sum(marks[side]) / count:.0%})"),
        line("No answer", lambda side: str(total(side, "unanswered"))),
        line("Prompt tokens for an item", lambda side: f"{total(side, 'prompt_tokens') / count:.0f}"),
        line("Seconds for an item", lambda side: f"{total(side, 'seconds') / count:.1f}"),
    ]
    return "\n".join([*lines, "", *map(lead, SIDES[1:])])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "dspy", "earlier"):
        parser.add_argument(name, nargs="?", type=Path)
    given = parser.parse_args()
    work = workloads.load(given.data) if given.data else {}
    for model, task, side in itertools.product(MODELS, work, SIDES):
        if (model, side, task) not in saved():
            counts, max_tokens = SIZES[task]
            row = {"model": model, "side": side, "task": task}
            row |= measure(given, model, side, work[task], counts[MODELS.index(model)], max_tokens)
            with RESULTS.open("a") as file:
                print(json.dumps(row), file=file)
    sections = "\n\n".join(section(saved(), model) for model in MODELS)
    (ROOT / "reports/predict-prompt.md").write_text((HERE / "report.md").read_text().format(sections=sections))


if __name__ == "__main__":
    main()
