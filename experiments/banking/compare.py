"""nooa-opt beside dspy's optimizers on the real embedded model. Writes reports/banking.md.

python experiments/banking/compare.py BANKING77_FOLDER DSPY_PYTHON RESULTS.json [--only OPTIMIZER]... [--runs N]

Each result is saved in RESULTS.json as it comes, and is not measured again.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path
from statistics import fmean

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from experiments.banking import intents  # noqa: E402
from nooa.local.client import LocalRequestError, complete  # noqa: E402
from nooa_opt.store.runs import open_run  # noqa: E402
from tests.support.model_server import ModelServer, Raw  # noqa: E402

SEED, PEER_SEED = "seed agent", "dspy, not optimized"
OURS = {"nooa-opt, 10 rollouts": 10, "nooa-opt, 40 rollouts": 40}
PEERS = ("BootstrapFewShot", "MIPROv2", "GEPA")
OPTIMIZERS = (SEED, *OURS, PEER_SEED, *PEERS)
RUNS = [("first", 0), ("first", 1), ("first", 2), ("second", 0), ("second", 1), ("second", 2)]
TRAIN_EACH, TEST_EACH, ROLLOUTS = 15, 6, 96

PAGE = f"""\
# Beside dspy, on a real model

**Real model**: SmolLM2-1.7B-Instruct, four-bit, on llama.cpp. Data: Banking77 (Casanueva et al. 2020, CC BY 4.0).

    python experiments/banking/compare.py BANKING77_FOLDER DSPY_PYTHON RESULTS.json

For each seed, every optimizer gets the same {8 * TRAIN_EACH} messages from the training file, the same
instructions with a definition of each intent, and schema-constrained output. Its result is scored on the same
{8 * TEST_EACH} messages from the test file, so one accuracy has a standard error of about 6 points. Tokens are those
read and written while optimizing, repeats of a request excluded. The `first` intents were used while the examples
operator was written and our two sizes were chosen; the `second` were not.

The target is the accuracy of dspy's best optimizer on at most half of its tokens. Its optimizers differ tenfold in
tokens, so nooa-opt runs at two sizes of `--max-rollouts`, with no reflector and `--holdout 0`. The smaller is a gamble
that the command itself warns against: it decides on two tasks. BootstrapFewShot stops at four right answers and checks
nothing, so where it is dspy's best, half of its tokens buys only about ten rollouts.

The two sides do not start level. Each runtime words the same instructions in its own way, and dspy's longer prompt
suits this model better. So the tables also give both programs as they are before any optimizing.

MIPROv2 and GEPA get about {ROLLOUTS} rollouts. dspy 3.5 runs in its own environment. BootstrapFewShot has its
defaults. MIPROv2 has 3 candidates, 4 trials and up to 16 demonstrations. It and GEPA validate on 16 messages and write
their instructions with the same small model. That is a small search for both, sized for two cores.
"""


class Embedded(ModelServer):
    """The embedded model over HTTP, counting tokens by the model name that was asked for."""

    def __init__(self):
        super().__init__(None)
        self.tokens = Counter()

    def respond(self, request):
        try:
            reply = asyncio.run(complete(request | {"model": "local/1.7B"}))
        except LocalRequestError as error:
            return Raw(400, {"error": {"message": str(error)}})
        self.tokens[request["model"]] += reply["usage"]["total_tokens"]
        choice = {"index": 0, "message": reply["message"], "finish_reason": reply["finish_reason"]}
        head = {"id": "local", "object": "chat.completion", "created": 0, "model": request["model"]}
        return Raw(200, head | {"choices": [choice], "usage": reply["usage"]})


def last_json(*command):
    return json.loads(subprocess.check_output(list(map(str, command)), text=True).splitlines()[-1])


def run_ours(optimizer, seed):
    command, options, tokens = [sys.executable, "-m", "nooa_opt"], ["--model", "local/1.7B", "--json"], 0
    if optimizer in OURS:
        limits = ["--holdout", 0, "--max-rollouts", OURS[optimizer], "--seed", seed, "--output", "best.py"]
        last_json(*command, "evolve", "agent.py", "--suite", "train.csv", *limits, *options)
        tokens = sum(row.tokens for row in open_run().journal.spending())
    file = "best.py" if optimizer in OURS else "agent.py"
    return {"accuracy": last_json(*command, "eval", file, "--suite", "test.csv", *options)["score"], "tokens": tokens}


def run_peer(optimizer, seed, python):
    with Embedded() as server:
        result = last_json(python, Path(__file__).with_name("peer.py"), optimizer, seed, ROLLOUTS, server.url)
        server.shutdown()
    return result | {"tokens": server.tokens["search"]}


def measure(data, python, optimizer, name, seed):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        intents.write_rows(data / "train.csv", Path("train.csv"), name, TRAIN_EACH, seed)
        intents.write_rows(data / "test.csv", Path("test.csv"), name, TEST_EACH, seed)
        Path("agent.py").write_text(intents.agent_source(name))
        Path("instructions.txt").write_text("\n".join([intents.ROLE, intents.TASK, *intents.definitions(name)]))
        return run_ours(optimizer, seed) if optimizer in (SEED, *OURS) else run_peer(optimizer, seed, python)


def section(results, name):
    """The table of one set of intents, over the seeds that every optimizer has run."""
    seeds = [seed for seed in range(3) if all(f"{optimizer}/{name}/{seed}" in results for optimizer in OPTIMIZERS)]
    if not seeds:
        return f"\n## The {name} intents\n\nNot run.\n"
    runs = {optimizer: [results[f"{optimizer}/{name}/{seed}"] for seed in seeds] for optimizer in OPTIMIZERS}
    accuracy, tokens = ({x: fmean(run[figure] for run in runs[x]) for x in runs} for figure in ("accuracy", "tokens"))
    lines = [f"\n## The {name} intents\n", "| Optimizer | Accuracy by seed | Mean | Mean tokens |", "|---|---|---|---|"]
    for optimizer in OPTIMIZERS:
        each = ", ".join(f"{run['accuracy']:.0%}" for run in runs[optimizer])
        lines.append(f"| {optimizer} | {each} | {accuracy[optimizer]:.1%} | {tokens[optimizer]:,.0f} |")
    best = max(PEERS, key=lambda peer: (round(accuracy[peer], 6), -tokens[peer]))
    gain = {x: f"{100 * (accuracy[x] - accuracy[SEED if x in OURS else PEER_SEED]):+.1f}" for x in (*OURS, best)}
    lines += ["", f"dspy's best is {best}, {gain[best]} points from its own start. Against it:", ""]
    for ours in OURS:
        lead, share = accuracy[ours] - accuracy[best], tokens[ours] / tokens[best]
        verdict = "met" if lead >= 0 and share <= 0.5 else "**missed**"
        against = f"{100 * lead:+.1f} points on {share:.2f} of its tokens"
        lines.append(f"- {ours}: {against}; {verdict}. That is {gain[ours]} from the seed agent.")
    return "\n".join(lines) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "python", "results"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--only", action="append", choices=OPTIMIZERS)
    parser.add_argument("--runs", type=int, default=len(RUNS))
    given = parser.parse_args()

    def saved():
        return json.loads(given.results.read_text()) if given.results.exists() else {}

    for name, seed in RUNS[: given.runs]:
        for optimizer in given.only or OPTIMIZERS:
            if (key := f"{optimizer}/{name}/{seed}") not in saved():
                result = measure(given.data, given.python, optimizer, name, seed)
                given.results.write_text(json.dumps(saved() | {key: result}, indent=1))
                print(key, result, flush=True)
    (ROOT / "reports/banking.md").write_text(PAGE + "".join(section(saved(), name) for name in intents.SETS))


if __name__ == "__main__":
    main()
