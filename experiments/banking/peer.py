"""Runs one dspy optimizer, in dspy's own environment: peer.py OPTIMIZER SEED ROLLOUTS URL, in the data's folder."""

import csv
import json
import sys
from pathlib import Path
from typing import Literal

import dspy

VALIDATION = 16


def examples(name):
    with Path(name).open(newline="") as file:
        rows = csv.DictReader(file)
        return [dspy.Example(message=row["message"], team=row["expected"]).with_inputs("message") for row in rows]


def correct(example, prediction, *_, **__):
    return example.team == prediction.team


def with_feedback(gold, pred, trace=None, pred_name=None, pred_trace=None):
    right = correct(gold, pred)
    return dspy.Prediction(
        score=float(right), feedback="Correct." if right else f"Expected {gold.team}, got {pred.team}."
    )


def optimize(name, program, rows, seed, rollouts, writer):
    train, validation = rows[VALIDATION:], rows[:VALIDATION]
    if name == "dspy, not optimized":
        return program
    if name == "BootstrapFewShot":
        return dspy.BootstrapFewShot(metric=correct).compile(program, trainset=rows)
    if name == "MIPROv2":
        mipro = dspy.MIPROv2(correct, prompt_model=writer, auto=None, num_candidates=3, num_threads=1, seed=seed)
        # Its default of four demonstrations cannot cover eight intents.
        sizes = {"num_trials": rollouts // VALIDATION - 2, "minibatch": False, "max_labeled_demos": 16}
        return mipro.compile(program, trainset=train, valset=validation, **sizes)
    gepa = dspy.GEPA(with_feedback, max_metric_calls=rollouts, reflection_lm=writer, num_threads=1, seed=seed)
    return gepa.compile(program, trainset=train, valset=validation)


class Constrained(dspy.LM):
    """Tells dspy that this endpoint enforces JSON schemas, so that it loses nothing to replies that do not parse."""

    supports_response_schema = True
    supported_params = frozenset({"response_format", "temperature", "max_tokens"})


def main(name, seed, rollouts, url):
    def model(phase, **options):
        return Constrained(
            f"hosted_vllm/{phase}", model_type="chat", api_base=url, api_key="unused", timeout=3600, **options
        )

    train = examples("train.csv")
    teams = Literal[tuple(sorted({example.team for example in train}))]
    fields = {"message": (str, dspy.InputField()), "team": (teams, dspy.OutputField())}
    program = dspy.Predict(dspy.Signature(fields, Path("instructions.txt").read_text()))
    dspy.configure_cache(enable_disk_cache=False)
    dspy.configure(lm=model("search", temperature=0.0, max_tokens=60), adapter=dspy.JSONAdapter())
    program = optimize(name, program, train, int(seed), int(rollouts), model("search", temperature=1.0, max_tokens=400))
    with dspy.context(lm=model("test", temperature=0.0, max_tokens=60)):
        marks = [correct(example, program(message=example.message)) for example in examples("test.csv")]
    print(json.dumps({"accuracy": sum(marks) / len(marks)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
