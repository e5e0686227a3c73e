"""The search with no reflector on a real embedded model, beside dspy and plain neighbours. Writes reports/recipes.md.

python experiments/recipes/run.py [DATA_FOLDER DSPY_PYTHON] [--only WORKLOAD/SEED/METHOD]... [--keep FOLDER]

Each result is saved as it comes, and is not measured again. With no folder, only the report is made.
"""

import argparse
import ast
import asyncio
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path
from random import Random
from statistics import fmean

import jinja2

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

import nooa_opt  # noqa: E402
from experiments.reflectors import workloads  # noqa: E402
from nooa.local.client import LocalRequestError, complete  # noqa: E402
from nooa.prompting.examples import Example  # noqa: E402
from nooa.recipes import Examples  # noqa: E402
from tests.support.model_server import ModelServer, Raw  # noqa: E402

RESULTS = ROOT / "reports/results/recipes.jsonl"
EXAMPLES, TEST_TASKS = 1000, {"banking77": 200, "gsm8k": 20}
OURS, NEIGHBOUR, PEERS = "nooa-opt", "nearest neighbour", ("KNNFewShot", "BootstrapFewShot")
OPTIONS = {
    "banking77": {"model": "local/135M", "max_rollouts": 400},
    "gsm8k": {"model": "local/3B", "max_rollouts": 24},
}
METHODS = {"banking77": (OURS, NEIGHBOUR, *PEERS), "gsm8k": (OURS,)}


class Embedded(ModelServer):
    """The embedded model over HTTP, counting tokens by the model name that was asked for."""

    def __init__(self, model):
        super().__init__(None)
        self.model, self.tokens = model, Counter()

    def respond(self, request):
        try:
            reply = asyncio.run(complete(request | {"model": self.model}))
        except LocalRequestError as error:
            return Raw(400, {"error": {"message": str(error)}})
        self.tokens[request["model"]] += reply["usage"]["total_tokens"]
        choice = {"index": 0, "message": reply["message"], "finish_reason": reply["finish_reason"]}
        head = {"id": "local", "object": "chat.completion", "created": 0, "model": request["model"]}
        return Raw(200, head | {"choices": [choice], "usage": reply["usage"]})


def lay_out_banking(data, seed):
    random, source = Random(seed), (ROOT / "agents/banking.py").read_text()
    rows = []
    for split, count in (("train", EXAMPLES), ("test", TEST_TASKS["banking77"])):
        with (data / f"banking77/{split}.csv").open(newline="") as file:
            drawn = random.sample(list(csv.reader(file))[1:], count)
        rows += [{"text": text, "expected": intent, "split": split} for text, intent in drawn]
    Path("tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("agent.py").write_text(source)
    agent = ast.parse(source).body[-1]
    Path("instructions.txt").write_text(f"{ast.get_docstring(agent)}\n{ast.get_docstring(agent.body[-1])}")
    Path("intents.json").write_text((data / "banking77/categories.json").read_text())
    return rows


def run_ours(workload, seed):
    """The seed agent and the front, scored on the test afterwards so that every member is."""
    run, options = nooa_opt.load() if nooa_opt.runs() else None, OPTIONS[workload] | {"suite": "tasks.jsonl"}
    if not (run and run.review.finished):
        run = nooa_opt.evolve("agent.py", seed=seed, holdout=0, resume=bool(run), **options)
    outcome, members = run.outcome, []
    front = [outcome.best] if workload == "gsm8k" else outcome.front  # its rollouts are too slow for more
    for name in dict.fromkeys(["c0", *(member.id for member in front)]):
        candidate, edits = run.review.candidate(name), []
        for path, text in candidate.tree.items():
            Path(path or f"{name}.py").write_text(text)
        test = {"split": "test", "limit": TEST_TASKS[workload], "suite": "tasks.jsonl", "model": options["model"]}
        standing = nooa_opt.evaluate(f"{name}.py", timeout=3600, **test).standing
        while candidate.parents:
            edits.insert(0, candidate.reason)
            candidate = run.review.candidate(candidate.parents[0])
        figures = {"score": standing.score, "tokens": standing.tokens, "tasks": standing.tasks}
        members.append({"id": name, "best": name == outcome.best.id, "edits": edits, **figures})
    return {"members": members, "spent": sum(row.tokens for row in run.review.journal.spending())}


def run_neighbour(rows):
    known = Examples([Example((), {"text": x["text"]}, x["expected"]) for x in rows if x["split"] == "train"], 1)
    marks = [known.nearest(text=x["text"])[0].result == x["expected"] for x in rows if x["split"] == "test"]
    return {"score": fmean(marks), "tokens": 0, "spent": 0, "tasks": len(marks)}


def run_peer(name, python):
    with Embedded(OPTIONS["banking77"]["model"]) as server:
        offline = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # or dspy fetches a price list
        command = [python, Path(__file__).with_name("peer.py"), name, server.url]
        printed = subprocess.check_output(command, text=True, env=offline)
        server.shutdown()
    marks, tokens = json.loads(printed.splitlines()[-1]), server.tokens
    return {
        "score": fmean(marks),
        "tokens": tokens["test"] / len(marks),
        "spent": tokens["search"],
        "tasks": len(marks),
    }


def measure(given, workload, seed, method):
    if workload == "gsm8k":
        workloads.lay_out(workload, seed, given.data)
        return run_ours(workload, seed)
    rows = lay_out_banking(given.data, seed)
    if method == OURS:
        return run_ours(workload, seed)
    return run_neighbour(rows) if method == NEIGHBOUR else run_peer(method, given.python)


def saved():
    rows = map(json.loads, RESULTS.read_text().splitlines()) if RESULTS.exists() else ()
    return {row["key"]: row for row in rows}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "python"):
        parser.add_argument(name, nargs="?", type=lambda text: Path(text).absolute())
    parser.add_argument("--only", action="append", help="a pattern, such as 'banking77/0/*'")
    parser.add_argument("--keep", type=Path, help="where the runs are kept, so that one that was cut can go on")
    given = parser.parse_args()
    runs = [(name, seed, method) for name in METHODS for seed in (0, 1) for method in METHODS[name] if given.data]
    for workload, seed, method in runs:
        key = f"{workload}/{seed}/{method}"
        if key not in saved() and any(fnmatch(key, pattern) for pattern in given.only or ["*"]):
            with tempfile.TemporaryDirectory() as scratch:
                (folder := Path(given.keep or scratch, key)).mkdir(parents=True, exist_ok=True)
                with chdir(folder):
                    result = {"key": key, **OPTIONS[workload], **measure(given, workload, seed, method)}
            with RESULTS.open("a") as file:
                print(json.dumps(result), file=file)
            print(result, flush=True)
    page = jinja2.Template(Path(__file__).with_name("report.md").read_text(), trim_blocks=True)
    (ROOT / "reports/recipes.md").write_text(page.render(results=saved(), peers=PEERS, options=OPTIONS) + "\n")


if __name__ == "__main__":
    main()
