"""Measures the search beside gepa, and writes reports/search.md.

python experiments/search/run.py SHARED_FOLDER GEPA_PYTHON [--only PART]...

Each result is saved in reports/results/search.json as it comes, and is not measured again.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

import jinja2

from nooa_opt.search.policy import POLICY

HERE = Path(__file__).resolve().parent
RESULTS = HERE.parents[1] / "reports/results/search.json"
PROFILES = ("masked", "sweeping", "broad", "single", "pipeline", "noisy", "weak")
SEEDS, NULL_RUNS, NULL_RUNS_IN_PROCESS, ABLATION_SEEDS, SCALED_SEEDS = 20, 3, 200, range(500, 508), range(3)
LATENCY, LATENCY_SEEDS, CONCURRENCY = 0.2, 5, 16
ORDERS = range(200)
ABLATIONS = {
    "Everything": {},
    "No trimming": {"trim_up_to": 0},
    "Always several failures shown": {"edit_lines": (3, 0)},
    "A miss says nothing of harm": {"harmless_miss": 1},
}
SEARCH_ONLY = ["--holdout", "0"]


def play(profile, seed, options, **conditions):
    import arena

    result = arena.play(arena.World(arena.PROFILES[profile], seed), 5, options, **conditions)
    reported = result.pop("reported")
    return result | {"verdict": reported["verdict"], "billing_error": abs(reported["spent_usd"] - result["billed"])}


def gepa(shared, python, profile, dollars):
    """The mean true score of each configuration."""
    command = [python, "-B", shared / "yardstick/gepa_peer.py", profile, str(dollars), str(SEEDS)]
    return {
        name: float(score) for name, score in map(str.split, subprocess.check_output(command, text=True).splitlines())
    }


def ablate(variant, profile):
    import in_process

    policy = replace(POLICY, **ABLATIONS[variant])
    return [in_process.play(profile, seed, policy)[0]["true_score"] for seed in ABLATION_SEEDS]


def scaled(profile):
    """For each seed, the true score with scores as they are, and with all of them multiplied by 0.95."""
    import in_process

    return [[in_process.play(profile, seed, scale=x)[0]["true_score"] for x in (1, 0.95)] for seed in SCALED_SEEDS]


def null_verdicts():
    import in_process

    return Counter(in_process.play("null", seed, sealed=50)[0]["verdict"] for seed in range(NULL_RUNS_IN_PROCESS))


def measurements(shared, python):
    """Each figure's part, its name within that part, and how to get it."""
    from recorded import arc_edits, gepa_run, replay

    for profile in PROFILES:
        for seed in range(SEEDS):
            yield f"ours {profile}", seed, partial(play, profile, seed, SEARCH_ONLY)
    data = shared / "data"
    yield "recorded", "arc_edits", partial(replay, arc_edits(data / "arc_edits/edits.jsonl"), ORDERS, 800)
    yield (
        "recorded",
        "gepa_arc_run",
        partial(replay, gepa_run(data / "gepa_arc_run/validation_scores.jsonl"), ORDERS, 664),
    )
    yield "claims", "all", null_verdicts
    for seed in range(NULL_RUNS):
        yield "null", seed, partial(play, "null", seed, [])
    for profile in PROFILES:
        yield "scaled", profile, partial(scaled, profile)
    for profile, dollars in product(PROFILES, (20, 5)):
        yield f"gepa {profile}", dollars, partial(gepa, shared, python, profile, dollars)
    for variant, profile in product(ABLATIONS, PROFILES):
        yield f"ablation {variant}", profile, partial(ablate, variant, profile)
    for seed in range(LATENCY_SEEDS):
        options = [*SEARCH_ONLY, "--concurrency", str(CONCURRENCY)]
        yield "latency", seed, partial(play, "pipeline", seed, options, latency=LATENCY)


def mean_of(runs, figure="true_score"):
    return fmean(run[figure] for run in runs.values())


def with_error(runs):
    scores = [run["true_score"] for run in runs.values()]
    return f"{fmean(scores):.3f} ± {stdev(scores) / len(scores) ** 0.5:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "python"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument(
        "--only", action="append", default=[], help="the start of a part's name, such as `null`; or `report`"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    given = parser.parse_args()
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(given.shared / "yardstick"))
    os.environ["NOOA_OPT"] = f"{sys.executable} -m nooa_opt"

    def saved():
        return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}

    def keep(jobs, workers):
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            started = [(part, name, pool.submit(measure)) for part, name, measure in jobs]
            for part, name, future in started:
                result, results = future.result(), saved()
                results.setdefault(part, {})[str(name)] = result
                RESULTS.write_text(json.dumps(results, indent=1) + "\n")
                print(part, name, str(result)[:200], flush=True)

    missing = [
        (part, name, measure)
        for part, name, measure in measurements(given.shared, given.python)
        if part.startswith(tuple(given.only or [""])) and str(name) not in saved().get(part, {})
    ]
    # Scores do not depend on the clock, so they share the cores. What is timed runs alone.
    keep([job for job in missing if job[0] != "latency"], workers=given.workers)
    keep([job for job in missing if job[0] == "latency"], workers=1)
    if not given.only or "report" in given.only:
        template = jinja2.Template((HERE / "report.md").read_text(), trim_blocks=True, undefined=jinja2.StrictUndefined)
        page = template.render(
            results=saved(),
            profiles=PROFILES,
            mean=mean_of,
            with_error=with_error,
            latency=LATENCY,
            fmean=fmean,
            policy=POLICY,
        )
        (HERE.parents[1] / "reports/search.md").write_text(f"{page}\n")


if __name__ == "__main__":
    main()
