"""Whole runs of the real command, met by kills, outages and a full disk. Only the model is scripted."""

import itertools
import json
import re
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from random import Random

import psutil
import pytest

from nooa_opt.records import Candidate
from nooa_opt.store.runs import ARCHIVE, STORE, open_run, run_ids
from tests.support.model_server import Raw, prompt_of, value

AGENT = '''from nooa import Agent, PredictStrategy, strategy


class Sorter(Agent):
    @strategy(PredictStrategy())
    async def sort(self, parcel: str) -> str:
        """Name the parcel's bin."""
        ...
'''
CONCURRENCY = 4


def sorting_model(request):
    """It knows a kind of parcel once the docstring has its rule, and as a reflector it adds one such rule."""
    prompt = prompt_of(request)
    kinds = re.findall(r"kind-(\d+)", prompt)
    if request["model"] != "reflector":
        return value(f"bin-{kinds[-1]}" if f"rule-{kinds[-1]}." in prompt else "unsure")
    source = next(block for block in re.findall(r"```\w*\n(.*?)```", prompt, re.DOTALL) if "class Sorter" in block)
    kind = next((kind for kind in kinds if f"rule-{kind}." not in source), 0)
    return f"A rule is missing.\n```python\n{source.replace('bin.', f'bin. Follow rule-{kind}.', 1)}```"


class Job:
    """One evolve command in the test's folder, which can be started again and again."""

    def __init__(self, serve, *limits, kinds=3, tasks=36):
        Path("agent.py").write_text(AGENT)
        rows = ({"parcel": f"parcel {n} of kind-{n % kinds}", "expected": f"bin-{n % kinds}"} for n in range(tasks))
        Path("parcels.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        self.on_request = lambda: None
        self.server = serve(lambda request: self.on_request() or sorting_model(request))
        self.arguments = ["evolve", "agent.py", "--suite", "parcels.jsonl", "--operator", "reflect", "--json"]
        self.arguments += [*self.server.options(), "--concurrency", str(CONCURRENCY), *limits]

    def start(self, *more, **options):
        command = [sys.executable, "-m", "nooa_opt", *self.arguments, *more]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return psutil.Popen(command, text=True, start_new_session=True, **pipes, **options)

    def run(self, *more, status=0, **options):
        process = self.start(*more, **options)
        output, errors = process.communicate()
        assert process.returncode == status and "Traceback" not in errors, errors
        return errors if status else json.loads(output)

    def interrupt(self, how, *more, calls, delay=0.0):
        """Signals the run once it has made some calls, and checks that none of its processes stays."""
        reached, count = threading.Event(), itertools.count(1)
        self.on_request = lambda: reached.set() if next(count) >= calls else None
        process = self.start(*more)
        while calls and process.poll() is None and not reached.wait(0.05):
            pass
        time.sleep(delay)
        children = []
        if process.poll() is None:
            children = process.children(recursive=True)
            process.send_signal(how)
        errors = process.communicate()[1]
        while any(map(is_alive, children)):  # the test's own time limit ends this
            time.sleep(0.02)
        assert "Traceback" not in errors, errors
        return process.returncode, errors

    def check(self, earlier=()):
        """The store is whole, holds all that it held `earlier`, and accounts for every bill. Gives its rollouts."""
        subprocess.run(["git", "-C", ARCHIVE, "fsck", "--strict"], check=True, capture_output=True)
        rollouts, spent, held, calls, holds = set(), 0.0, 0.0, 0, 0
        for name in run_ids():
            with closing(sqlite3.connect(STORE / "runs" / name / "journal.sqlite")) as db:
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                paid, kept, lost = (count_rows(db, table) for table in ("calls", "replies", "holds"))
                assert paid == kept and count_rows(db, "rollouts") == count_rows(db, "traces")
            with closing(open_run(name).journal) as journal:
                rollouts |= {(name, rollout) for rollout in journal.rollouts()}
                spent, held = spent + sum(row[3] for row in journal.spending()), held + journal.held_usd()
                calls, holds = calls + paid, holds + lost
        assert rollouts >= set(earlier) and not any(rollout.crashed for _, rollout in rollouts)
        assert spent - 1e-9 <= self.server.billed() <= spent + held + 1e-9
        assert len(self.server.usage) - calls <= holds
        self.lost_calls = holds
        return rollouts

    def check_finished(self, outcome):
        with closing(open_run().journal) as journal:
            for candidate in journal.events(Candidate):
                shown = ["git", "-C", ARCHIVE, "show", f"{outcome['run']}/{candidate.id}:agent.py"]
                assert subprocess.check_output(shown, text=True) == candidate.source
        assert outcome["tests"][0]["gain"] > 0

    def repeated_calls(self):
        asked = [json.dumps(request["messages"]) for request in self.server.requests if request["model"] == "task"]
        return len(asked) - len(set(asked))


def count_rows(db, table):
    return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def job(serve):
    return Job(serve, "--max-rollouts", "110")


def test_a_run_goes_on_after_a_kill_and_ctrl_c_and_repays_only_calls_in_flight(job):
    assert job.interrupt(signal.SIGKILL, calls=10)[0] == -signal.SIGKILL
    recorded = job.check()
    assert recorded
    assert job.interrupt(signal.SIGINT, "--resume", calls=20)[0] == 130
    recorded = job.check(recorded)
    outcome = job.run("--resume")
    job.check(recorded)
    job.check_finished(outcome)
    assert job.repeated_calls() <= job.lost_calls <= 3 * CONCURRENCY


def test_a_full_disk_and_an_empty_account_stop_the_run_and_faults_are_not_scored(job):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, resource.RLIM_INFINITY))

    assert "disk has room" in job.run(status=1, preexec_fn=small_disk)
    recorded = job.check()
    job.on_request = lambda: Raw(429, {"error": {"code": "insufficient_quota"}})
    assert "quota" in job.run("--resume", status=1)
    recorded = job.check(recorded)
    faults = itertools.cycle([Raw(500), *[None] * 9, Raw(429, headers={"Retry-After": "0"}), *[None] * 9, Raw(0)])
    job.on_request = lambda: next(faults)
    job.check_finished(job.run("--resume"))
    job.check(recorded)


def test_resuming_something_else_is_refused_unpaid(job):
    job.on_request = lambda: Raw(401)
    assert "key" in job.run(status=1)
    calls = len(job.server.requests)
    Path("agent.py").write_text(AGENT.replace("Name", "Give"))
    Path("parcels.jsonl").write_text(Path("parcels.jsonl").read_text().replace("bin-1", "bin-9"))
    complaint = job.run("--resume", "--price", "openai/task=2,4", status=2)
    assert all(f"the {part}" in " ".join(complaint.split()) for part in ("agent", "suite", "model"))
    assert len(job.server.requests) == calls


def test_two_runs_share_a_folder_and_each_keeps_to_its_budget(serve):
    job = Job(serve, "--budget", "0.05", "--max-rollouts", "60")
    outcomes = [json.loads(process.communicate()[0]) for process in [job.start(), job.start("--seed", "1")]]
    job.check()
    assert sorted(outcome["run"] for outcome in outcomes) == ["r1", "r2"]
    assert all(outcome["spent_usd"] <= 0.05 for outcome in outcomes)
    assert sum(outcome["spent_usd"] for outcome in outcomes) == pytest.approx(job.server.billed())


def test_an_agent_with_its_own_endpoint_needs_no_model_and_recovers_from_an_overflow(job, nooa_opt, monkeypatch):
    monkeypatch.setenv("OWN_API_KEY", "dummy-own")
    Path("agent.py").write_text(f"""
import os
from nooa.unifiedllm import ProviderError, get_llm_client
llm = get_llm_client("openai/task", api_base="{job.server.url}", api_key=os.environ["OWN_API_KEY"])
{AGENT.replace("(Agent)", "(Agent, llm=llm)")}
    async def run(self, parcel: str) -> str:
        try:
            return await self.sort(parcel)
        except ProviderError as error:
            return f"bin-{{parcel[-1]}}" if error.kind == "context_overflow" else "wrong kind"
""")
    job.on_request = lambda: Raw(400, {"error": {"code": "context_length_exceeded"}})
    done = nooa_opt(
        "eval", "agent.py", "--suite", "parcels.jsonl", "--limit", 2, "--price", "openai/task=1,4", "--json"
    )
    assert json.loads(done.stdout)["score"] == 1


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_fifty_kills_leave_a_clean_archive_and_a_whole_journal(serve):
    job, random = Job(serve, "--budget", "20", "--max-rollouts", "900", kinds=12, tasks=240), Random(0)
    kills, status, recorded = 0, 0, set()
    while kills < 50:
        # Most kills fall among calls. The others fall while the run is being opened again.
        starting = status and random.random() < 0.2
        when = {"calls": 0, "delay": random.uniform(0, 2)} if starting else {"calls": random.randint(1, 40)}
        status, errors = job.interrupt(
            signal.SIGKILL, *["--resume"] * bool(status), **{"delay": random.random() / 20} | when
        )
        assert status in (0, -signal.SIGKILL), errors
        kills += bool(status)
        recorded = job.check(recorded)
    job.check_finished(job.run("--resume"))
    print(f"{len(job.check(recorded))} rollouts in {len(run_ids())} runs; {job.lost_calls} calls were in flight")
