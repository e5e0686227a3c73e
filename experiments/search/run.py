"""Measures the search beside gepa, and writes reports/search.md.

python experiments/search/run.py SHARED_FOLDER GEPA_PYTHON RESULTS.json [--only PART]...

Each result is saved in RESULTS.json as it comes, and is not measured again.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

import jinja2

HERE = Path(__file__).resolve().parent
PROFILES = ("single", "pipeline", "noisy", "weak")
SEEDS, NULL_RUNS, ABLATION_SEEDS = 20, 100, range(500, 530)
LATENCY, LATENCY_SEEDS, CONCURRENCY = 0.2, 5, 16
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


def gepa_timed(shared, python):
    command = [python, "-B", HERE / "gepa_time.py", shared / "yardstick", LATENCY, CONCURRENCY, SEEDS]
    return json.loads(subprocess.check_output(list(map(str, command))))


def measurements(shared, python):
    """Each figure's part, its name within that part, and how to get it."""
    from ablation import VARIANTS, ablate, false_claims
    from recorded import replay

    yield "recorded", "all", partial(replay, shared / "data/gepa_arc_run/validation_scores.jsonl", range(200))
    for profile in PROFILES:
        for seed in range(SEEDS):
            yield f"ours {profile}", seed, partial(play, profile, seed, SEARCH_ONLY)
        for dollars in (5, 10, 20):
            yield f"gepa {profile}", dollars, partial(gepa, shared, python, profile, dollars)
    for variant, profile in product(VARIANTS, (*PROFILES, "generous")):
        yield f"ablation {variant}", profile, partial(ablate, variant, profile, ABLATION_SEEDS)
    yield "claims", "all", partial(false_claims, 4 * NULL_RUNS)
    for seed in range(NULL_RUNS):
        yield "null", seed, partial(play, "null", seed, [])
    for seed in range(SEEDS // 2):
        yield "faults", seed, partial(play, "pipeline", seed, SEARCH_ONLY, faults=0.3)
    for seed in range(LATENCY_SEEDS):
        options = [*SEARCH_ONLY, "--concurrency", str(CONCURRENCY)]
        yield "latency", seed, partial(play, "pipeline", seed, options, latency=LATENCY)
    yield "timed gepa", "all", partial(gepa_timed, shared, python)


def mean_of(runs, figure="true_score"):
    return fmean(run[figure] for run in runs.values())


def with_error(runs):
    scores = [run["true_score"] for run in runs.values()]
    return f"{fmean(scores):.3f} ± {stdev(scores) / len(scores) ** 0.5:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "python", "results"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument(
        "--only", action="append", default=[], help="the start of a part's name, such as `null`; or `report`"
    )
    given = parser.parse_args()
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(given.shared / "yardstick"))
    os.environ["NOOA_OPT"] = f"{sys.executable} -m nooa_opt"

    def saved():
        return json.loads(given.results.read_text()) if given.results.exists() else {}

    def keep(jobs, workers):
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            started = [(part, name, pool.submit(measure)) for part, name, measure in jobs]
            for part, name, future in started:
                result, results = future.result(), saved()
                results.setdefault(part, {})[str(name)] = result
                given.results.write_text(json.dumps(results))
                print(part, name, result, flush=True)

    missing = [
        (part, name, measure)
        for part, name, measure in measurements(given.shared, given.python)
        if part.startswith(tuple(given.only or [""])) and str(name) not in saved().get(part, {})
    ]
    # Scores do not depend on the clock, so they share the cores. What is timed runs alone.
    keep([job for job in missing if job[0] != "latency"], workers=os.cpu_count())
    keep([job for job in missing if job[0] == "latency"], workers=1)
    if not given.only or "report" in given.only:
        template = jinja2.Template((HERE / "report.md").read_text(), trim_blocks=True, undefined=jinja2.StrictUndefined)
        page = template.render(results=saved(), profiles=PROFILES, mean=mean_of, with_error=with_error, latency=LATENCY)
        (HERE.parents[1] / "reports/search.md").write_text(f"{page}\n")


if __name__ == "__main__":
    main()
