"""Times every command and the Python API on a small and a large made-up run, and writes reports/commands.md.

python experiments/commands.py [--keep FOLDER] [--report-only]
"""

import argparse
import json
import os
import platform
import random
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from nooa_opt import stats  # noqa: E402
from nooa_opt.records import Candidate, Decision, Outcome, Rejection  # noqa: E402
from nooa_opt.search.front import non_dominated  # noqa: E402
from nooa_opt.settings import Settings  # noqa: E402
from nooa_opt.store.runs import start_run  # noqa: E402
from tests.support import browser  # noqa: E402
from tests.support.model_server import ModelServer, value  # noqa: E402
from tests.support.sample_run import comparison, record  # noqa: E402

RESULTS = ROOT / "reports/results/commands.json"
RELEASE, RELEASE_COMMIT = "0.1.0", "4a418ef"
START = "`evolve`, until its first model call"
REPEATS = 2
HELD_OUT = 100


@dataclass(frozen=True)
class Size:
    lines: int
    candidates: int
    tasks: int
    rollouts_each: int
    rows: int

    def __str__(self) -> str:
        run = f"{self.candidates:,} candidates, {self.tasks:,} tasks, {self.candidates * self.rollouts_each:,} rollouts"
        return f"a {self.lines:,}-line agent; a run of {run}; {self.rows:,} suite rows and traced calls"


SIZES = {"small": Size(50, 12, 60, 40, 100), "large": Size(2000, 1000, 1000, 100, 100_000)}

HEAD = '''from nooa import Agent, PredictStrategy, strategy


class Router(Agent):
    """You route messages."""

    @strategy(PredictStrategy())
    async def route(self, message: str) -> str:
        """Choose a team."""
        ...
'''
HELPER = '''
    def _step{0}(self, words: list[str]) -> list[str]:
        """Step {0}."""
        kept = [word.strip() for word in words if len(word) > {0}]
        if not kept:
            return sorted(set(words), key=len)
        return [f"{{word}} {0}" for word in kept]
'''


def build_run(size: Size, draw: random.Random) -> None:
    helpers = (size.lines - HEAD.count("\n")) // HELPER.count("\n")
    source = HEAD + "".join(map(HELPER.format, range(helpers)))
    Path("agent.py").write_text(source)
    tasks = [f"t{number}" for number in range(size.tasks)]
    with start_run(Settings(agent="agent.py", suite="cases.csv"), {}, resume=False) as run:
        journal, kept, standings = run.journal, [(Candidate("c0", source), 0.4, 0.004)], {}

        def measure(candidate: Candidate, skill: float, usd: float, names: list[str], test: bool = False) -> list:
            journal.record_call(None, "test" if test else "agent", "openai/task", usd * len(names), 400 * len(names), 0)
            return [record(journal, candidate.id, t, float(draw.random() < skill), usd=usd, test=test) for t in names]

        journal.record(kept[0][0])
        standings["c0"] = stats.standing("c0", measure(*kept[0], tasks))
        for number in range(1, size.candidates):
            parent, skill, usd = draw.choice(kept[-3:])
            step = f'"""Step {draw.randrange(helpers)}.'
            edited = parent.source.replace(step, f"{step} Mind rule {number}.")
            child = Candidate(f"c{number}", edited, (parent.id,), "reflect", f"Rule {number} was missed.")
            journal.record(child)
            journal.record_call(None, "reflector", "openai/reflector", 0.05, 9000, 0)
            accepted = draw.random() < 1.5 / size.candidates**0.5
            skill += (0.95 - skill) / size.candidates**0.4 if accepted else -draw.random() / 5
            usd *= draw.uniform(0.8, 1.25)
            rollouts = measure(child, skill, usd, [tasks[0], *draw.sample(tasks[1:], size.rollouts_each - 1)])
            if accepted:
                kept.append((child, skill, usd))
                standings[child.id] = stats.standing(child.id, rollouts)
            spent = sum(row[3] for row in journal.spending())
            leader = {"champion": kept[-1][0].id, "score": kept[-1][1]}
            journal.record(Decision(child.id, accepted, "measured", spent_usd=spent, **leader))
            if number % 4 == 0:
                journal.record(Rejection("reflect", parent.id, "It does not parse.", edited))
        sealed = [f"h{number}" for number in range(HELD_OUT)]
        test = comparison("improved", measure(*kept[0], sealed, True), measure(*kept[-1], sealed, True))
        front = tuple(non_dominated(standings.values(), lambda standing: standing.cost_usd))
        figures = (spent, journal.rollout_count(), standings["c0"], standings[test.pick.id], front)
        outcome = Outcome(run.id, "improved", *figures, tests=(test,), summary="A made-up run.", ended="it is made up")
        journal.set_fact("outcome", outcome)


def build_files(size: Size) -> None:
    rows = [(f"message number {number}", ("billing", "shipping")[number % 2]) for number in range(size.rows)]
    Path("cases.csv").write_text("message,expected\n" + "".join(f"{text},{team}\n" for text, team in rows))
    call = {"version": 1, "class": "Router", "method": "route"}
    calls = (call | {"id": text, "arguments": {"message": text}, "result": team} for text, team in rows)
    Path("traces.jsonl").write_text("".join(json.dumps(call) + "\n" for call in calls))
    for command in ("init -q", "config user.name x", "config user.email x@localhost", "add agent.py", "commit -qm x"):
        subprocess.run(["git", *command.split()], check=True)


def timed(*arguments: str, repeats: int = REPEATS, env: dict[str, str] | None = None) -> dict[str, float]:
    """The wall and CPU seconds of the run that took the least CPU."""
    runs = []
    for _ in range(repeats):
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=env)
        wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        if done.returncode:
            sys.exit(f"{' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
        runs.append({"wall": wall, "cpu": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime})
    return min(runs, key=lambda run: run["cpu"])


def timed_start(env: dict[str, str] | None = None) -> dict[str, float]:
    """The seconds that `evolve` and its workers take before the model hears from them."""
    asked, measured = threading.Event(), threading.Event()

    def model(request: dict) -> str:
        asked.set()
        measured.wait()
        return value("billing")

    line = [sys.executable, "-m", "nooa_opt", "evolve", "agent.py", "--suite", "cases.csv"]
    line += ModelServer(model).options()
    began = time.perf_counter()
    with psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=env) as process:
        while not asked.wait(0.1):
            if process.poll() is not None:
                sys.exit("evolve ended before it called the model.")
        wall, family = time.perf_counter() - began, [process, *process.children(recursive=True)]
        cpu = sum(sum(member.cpu_times()[:4]) for member in family)
        process.terminate()
        measured.set()
    return {"wall": wall, "cpu": cpu}


def quickest_start(env: dict[str, str] | None = None) -> dict[str, float]:
    return min((timed_start(env) for _ in range(REPEATS)), key=lambda run: run["cpu"])


def release_in(folder: Path) -> dict[str, str]:
    """An environment in which Python imports the last release."""
    folder.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE_COMMIT], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "x"], cwd=folder, input=archive, check=True)
    return os.environ | {"PYTHONPATH": os.pathsep.join(str(folder / part) for part in (".", "optimizer", "tasks"))}


def measure_release(env: dict[str, str]) -> dict[str, dict[str, float]]:
    return {"`report`": timed("-m", "nooa_opt", "report", "--run", "r1", env=env), START: quickest_start(env)}


def measure_all(server: ModelServer) -> dict[str, dict[str, float]]:
    cells = {}

    def note(name: str, figures: dict[str, float]) -> None:
        cells[name] = figures
        print(name, figures, file=sys.stderr)

    def command(line: str, *unsaid: str, remark: str = "", repeats: int = REPEATS) -> None:
        note(f"`{line}`{remark}", timed("-m", "nooa_opt", *line.split(), *unsaid, repeats=repeats))

    reading = ["--help", "evolve --help", "runs", "front", "front --csv", "log", "log --json", "show"]
    for line in [*reading, "show c0 --task t0", "diff", "diff --json", "diff --patch", "suites", "report"]:
        command(line)
    page = Path(".nooa-opt/report-r1.html")
    note("The report's size", {"megabytes": page.stat().st_size / 1e6})
    if browser.CHROMIUM:
        cells |= time_in_browser(page)
    for line in ("apply --branch better", "apply", "apply --undo"):
        command(line, repeats=1)
    Path("agent.py").write_text(Path("agent.py").read_text().replace("a team", "one team"))
    command("apply", remark=", merging an edit", repeats=1)
    for call in ("front()", "candidates()", "rollouts()", "diff()"):
        note(f"`nooa_opt.load().{call}`", timed("-c", f"import nooa_opt; nooa_opt.load().{call}"))
    command("init cases.csv", "--output", "starter.py", "--force")
    command("traces traces.jsonl --keep-answers", "--output", "production.jsonl", "--force")
    command("doctor", *server.options())
    note(START, quickest_start())
    scored = ["agent.py", "--suite", "cases.csv", *server.options()]
    for line in ("eval --limit 20", "check --update --limit 20", "check", "evolve --max-rollouts 100"):
        command(line, *scored, repeats=1)
    Path("edit.py").write_text(Path("agent.py").read_text().replace("one team", "the team"))
    command("submit edit.py", repeats=1)
    return cells


def time_in_browser(report: Path) -> dict[str, dict[str, float]]:
    with browser.chromium() as chromium:
        began = time.perf_counter()
        page = browser.open_report(chromium, report)
        drawn = time.perf_counter()
        page.click(".actions .primary")
        page.wait_for_selector("#change .diff")
        opened = time.perf_counter()
    if page.faults:
        sys.exit("\n".join(page.faults))
    return {"Chromium draws the report": {"wall": drawn - began}, "Chromium opens the best": {"wall": opened - drawn}}


def measure_everything(keep: Path | None) -> dict:
    server, columns = ModelServer(lambda request: value("billing")), {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ |= {"PYTHONPYCACHEPREFIX": f"{scratch}/bytecode", "OPENAI_API_KEY": "dummy"}
        for name, size in SIZES.items():
            folder = (keep or Path(scratch)) / name
            folder.mkdir(parents=True)
            with chdir(folder):
                build_run(size, random.Random(0))
                build_files(size)
                columns[name] = measure_all(server)
        with chdir(folder):
            release = measure_release(release_in(Path(scratch, "release")))
    machine = {"cores": os.cpu_count(), "processor": platform.machine(), "python": platform.python_version()}
    return machine | {"load": os.getloadavg()[2], "columns": columns, "release": release}


def cell(figures: dict[str, float]) -> str:
    if "megabytes" in figures:
        return f"{figures['megabytes']:.1f} MB"
    return f"{figures['cpu']:.2f} ({figures['wall']:.2f})" if "cpu" in figures else f"({figures['wall']:.2f})"


def write_report(results: dict) -> None:
    small, large = results["columns"].values()
    method = (
        f"Made by `python experiments/commands.py` from [results/commands.json](results/commands.json), on "
        f"{results['cores']} {results['processor']} cores with Python {results['python']}. The runs are made up, and "
        "the model is scripted and answers at once. Each figure is CPU seconds, with wall seconds in brackets, for a "
        f"new process with cached bytecode: the best of {REPEATS}, or one run of a command that changes something or "
        "calls the model. The targets are 0.3 s for `--help`, and 1 s for `front`, `diff` and `show`."
    )
    if results["load"] > results["cores"]:
        method += (
            f"\n\n**The cores were shared with other work** (load average {results['load']:.1f}), so wall times are "
            "several times those of an idle machine, and the CPU times are somewhat higher too."
        )
    lines = ["# Speed of the commands", "", method, "", *(f"- **{name}**: {size}." for name, size in SIZES.items())]
    lines += ["", "| | small | large |", "|---|---|---|"]
    lines += [f"| {name} | {cell(small[name])} | {cell(large[name])} |" for name in small]
    lines += ["", f"## Beside version {RELEASE}", "", "On the large run, in the same sitting. The target is half."]
    lines += ["", f"| | {RELEASE} | now | share of the CPU |", "|---|---|---|---|"]
    lines += [
        f"| {name} | {cell(before)} | {cell(large[name])} | {large[name]['cpu'] / before['cpu']:.2f} |"
        for name, before in results["release"].items()
    ]
    (ROOT / "reports/commands.md").write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="build the runs in this new folder, and leave them there")
    parser.add_argument("--report-only", action="store_true", help="write the report from the saved results")
    options = parser.parse_args()
    if not options.report_only:
        results = measure_everything(options.keep and options.keep.absolute())
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    write_report(json.loads(RESULTS.read_text()))


if __name__ == "__main__":
    main()
