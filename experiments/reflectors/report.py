"""Writes reports/reflectors.md from the runs that compare.py has recorded."""

from pathlib import Path
from statistics import fmean

import jinja2
from compare import HERE, RESULTS, gepa_runs, recorded_runs
from workloads import WORKLOADS

from nooa_opt.stats import paired_interval

REFLECTING = ("reflect", "repair", "distil", "merge")


def row_for(run, peer):
    """Our member that does best against gepa's pick, on the held-out tasks that both ran."""
    theirs, count = peer["picks"]["best"], WORKLOADS[run["workload"]].held_out

    def score(pick):
        return fmean(pick["scores"][:count])

    def wins(pick):
        return score(pick) >= score(theirs) and pick["cost_usd"] <= theirs["cost_usd"]

    pick = next(filter(wins, run["picks"].values()), run["picks"]["best"]) if run is not peer else theirs
    differences = [ours - other for ours, other in zip(pick["scores"][:count], theirs["scores"][:count], strict=True)]
    lacks = ["score"] * (score(pick) < score(theirs)) + ["cost"] * (pick["cost_usd"] > theirs["cost_usd"])
    figures = {"score": score(pick), "tokens": pick["tokens"], "share": run["spent_usd"] / peer["spent_usd"]}
    asked = sum(name in REFLECTING for name in run.get("proposals", ()))
    figures["looks"] = max(0, run["reflector_calls"] - asked) if run["optimizer"] == "ours" else ""
    return (
        run
        | figures
        | {"interval": paired_interval(differences), "lacks": lacks, "start": score(peer["picks"]["seed"])}
    )


def peer_of(run, runs):
    """gepa's run of the same cell and commit, or else the last one before it, as in `gepa_spend`."""
    peers = gepa_runs(runs, run["workload"], run["seed"])
    beside = [peer for peer in peers if peer["commit"] == run["commit"]]
    return (beside or [peer for peer in peers if runs.index(peer) < runs.index(run)] or peers[:1])[-1]


def main():
    runs = recorded_runs()

    def place(run):
        return list(WORKLOADS).index(run["workload"]), run["seed"], runs.index(peer_of(run, runs)), run["optimizer"]

    rows = [row_for(run, peer_of(run, runs)) for run in sorted(runs, key=place)]
    template = jinja2.Template((HERE / "report.md").read_text(), trim_blocks=True, undefined=jinja2.StrictUndefined)
    page = template.render(rows=rows, workloads=WORKLOADS)
    Path(RESULTS.parents[1], "reflectors.md").write_text(f"{page}\n")


if __name__ == "__main__":
    main()
