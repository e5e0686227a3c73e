import dataclasses
import json
import math
import os
import resource
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_opt import api
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.records import Candidate, Decision, Exchange, Outcome, Rejection, Rollout, Standing, Trace
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from nooa_opt.store.runs import ARCHIVE, STORE, open_run, run_ids, start_run

SETTINGS = Settings(agent="agents/agent.py")
IDENTITY = {"agent": "ab" * 32, "model": "openai/one"}
FAMILY = [
    Candidate("c0", "seed = 'é'\r\n"),
    Candidate("c1", "left\n", ("c0",), "reflect", "Be brief.", frozenset({"t1"})),
    Candidate("c2", "right\n", ("c0",), "tune"),
    Candidate("c3", "both\n", ("c1", "c2"), "merge"),
]
SOURCES = {candidate.id: candidate.source for candidate in FAMILY}
WRITER = """
import itertools, sys
from nooa_opt.records import *
from nooa_opt.settings import Settings
from nooa_opt.store.runs import start_run
with start_run(Settings(agent="agent.py"), {}, resume="resume" in sys.argv) as run:
    for n in itertools.islice(itertools.count(run.journal.rollout_count()), int(sys.argv[1])):
        run.archive.add(Candidate(f"c{n}", f"x = {n}", (f"c{n - 1}",) if n else ()))
        run.journal.record_rollout(Rollout(f"c{n}", "t", 0, 1.0), Trace({}, n, n))
        print(n, flush=True)
"""


def git(*arguments):
    done = subprocess.run(["git", "-C", ARCHIVE, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def new_run():
    return start_run(SETTINGS, IDENTITY, resume=False)


def front(*members, score=0.5):
    standings = tuple(Standing(member, score, (0.0, 1.0), 0.01, 10, 1, 4) for member in members)
    return Outcome("r1", "unconfirmed", 0.0, 0, standings[0], standings[-1], standings)


def writer(*arguments):
    return subprocess.Popen([sys.executable, "-c", WRITER, *arguments], stdout=subprocess.PIPE, text=True)


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_plain_git_log_shows_the_lineage():
    with new_run() as run:
        for candidate in FAMILY:
            run.archive.add(candidate)
        assert "c3 (merge)" in git("log", "--graph")
        run.archive.set_front(front("c0", "c3"), SOURCES)
    assert all(f"{candidate.id} ({candidate.operator})" in git("log", "--graph") for candidate in FAMILY)
    assert git("rev-parse", "r1/c3^@") == git("rev-parse", "r1/c1", "r1/c2")
    assert git("show", "r1/c0:agent.py") == git("show", "r1/front:c0.py") == SOURCES["c0"]
    assert [member["id"] for member in json.loads(git("show", "r1/front:front.json"))] == ["c0", "c3"]
    git("fsck", "--strict")


def test_saying_the_same_again_changes_nothing_even_after_gc(monkeypatch):
    def fill(resume):
        with start_run(SETTINGS, IDENTITY, resume=resume) as run:
            for candidate in FAMILY:
                run.archive.add(candidate)
            run.archive.set_front(front("c3"), SOURCES)
        return git("show-ref")

    first = fill(resume=False)
    git("gc", "--quiet")
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert fill(resume=True) == first


def test_the_front_has_a_commit_for_each_change_despite_a_stale_git_lock():
    with new_run() as run:
        run.archive.add(FAMILY[0])
        (ARCHIVE / "refs/heads/r1/front.lock").touch()
        for score in (0.1, 0.1, 0.2):
            run.archive.set_front(front("c0", score=score), SOURCES)
    assert git("log", "--format=%s", "r1/front").splitlines() == ["front of r1: c0 0.200", "front of r1: c0 0.100"]


def test_model_text_stays_text_in_commit_messages():
    with new_run() as run:
        run.archive.add(Candidate("c0", "", reason="--amend $(touch x)\n\nparent 00\x00\x1b[2J\u202e\ud83d é"))
    assert "--amend $(touch x)\n\nparent 00\\x00\\x1b[2J\\u202e\\ud83d é" in git("log", "--format=%B")
    git("fsck", "--strict")


@given(st.text(st.characters(exclude_categories=())), st.floats(allow_nan=False))
def test_any_text_and_number_comes_back_as_it_went_in(text, number):
    text += "\ud83d."
    text = json.loads(json.dumps(text))
    rollout = Rollout("c0", "t", 0, 1.0, text, seconds=number)
    trace = Trace({text: [text]}, number, text, (Exchange("m", [{"content": text}], {}),))
    events = [Candidate("c0", text, reason=text), Rejection("reflect", "c0", text), Decision("c0", True, text, number)]
    with closing(Journal(":memory:")) as journal:
        journal.record_rollout(rollout, trace)
        for event in events:
            journal.record(event)
        assert (journal.rollouts("c0"), journal.trace(rollout)) == ([rollout], trace)
        assert journal.events(Candidate, Rejection, Decision) == events


def test_a_live_run_can_be_read_but_not_resumed():
    before = time.time()
    with new_run() as run:
        for candidate in FAMILY:
            run.journal.record(candidate)
        run.journal.record_rollout(Rollout("c1", "t", 0, 1.0), Trace({}, {1, 2}, math.nan))
        seen = open_run()
        assert (seen.live, seen.settings, seen.started >= before) == (True, SETTINGS, True)
        assert (seen.journal.candidate("c1"), seen.journal.candidate("c9")) == (FAMILY[1], None)
        brief = seen.journal.events(Candidate, brief=True)[1]
        assert brief == dataclasses.replace(FAMILY[1], source="", shown=frozenset())
        assert seen.journal.trace(seen.journal.rollouts()[0]).expected == [1, 2]
        with pytest.raises(BadInput, match="still going"), start_run(SETTINGS, IDENTITY, resume=True):
            pass
    assert not seen.live


def test_reading_imports_nothing_heavy():
    program = "import sys, nooa_opt.store.runs; assert not {'git', 'nooa', 'litellm'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_resume_takes_new_limits_but_names_what_else_changed():
    with pytest.raises(BadInput, match="no run"), start_run(SETTINGS, IDENTITY, resume=True):
        pass
    assert not STORE.exists()
    with new_run():
        pass
    richer = dataclasses.replace(SETTINGS, budget=9.0)
    changed = {"agent": "cd" * 32, "model": "openai/two"}
    complaint = "the agent has changed; the model has changed from openai/one to openai/two"
    with pytest.raises(BadInput, match=complaint), start_run(richer, changed, resume=True):
        pass
    assert open_run().settings == SETTINGS
    with start_run(richer, IDENTITY, resume=True) as run:
        assert (run.id, run.settings.budget) == ("r1", 9.0)


def test_from_a_subfolder_the_folder_with_the_runs_is_named(tmp_path, monkeypatch):
    with new_run():
        Path("agents").mkdir()
    monkeypatch.chdir("agents")
    with pytest.raises(BadInput) as refusal:
        open_run()
    assert f"There are runs in {tmp_path}," in str(refusal.value)


def test_newer_and_damaged_journals_are_refused_untouched():
    with new_run():
        pass
    path = STORE / "runs/r1/journal.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    for complaint in ("format 99.*Upgrade", "damaged"):
        before = path.read_bytes()
        with pytest.raises(BadInput, match=complaint):
            open_run()
        with pytest.raises(BadInput, match=complaint), start_run(SETTINGS, IDENTITY, resume=True):
            pass
        assert path.read_bytes() == before
        path.write_text("not a database" * 100)


def test_a_store_of_format_1_still_opens():
    """The sample is a real run of the agent in test_durability.py on its scripted model."""
    with tarfile.open(Path(__file__).with_name("sample-v1.tar.xz")) as sample:
        sample.extractall(filter="data")
    run = open_run()
    journal, outcome = run.journal, run.journal.outcome()
    assert (run.settings.suite, outcome.verdict) == ("parcels.jsonl", "improved")
    assert sum(row.usd for row in journal.spending()) == pytest.approx(outcome.spent_usd)
    assert len([journal.trace(rollout).exchanges[0] for rollout in journal.rollouts()]) == outcome.rollouts
    assert outcome.best.id in [x.candidate for x in journal.events(Decision, Rejection) if isinstance(x, Decision)]
    assert git("show", f"r1/{outcome.best.id}:agent.py") == journal.candidate(outcome.best.id).source
    git("fsck", "--strict")


def test_the_store_ignores_itself_and_leaves_the_users_repository_alone(monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    config = Path(".git/config").read_text()
    monkeypatch.setenv("GIT_DIR", str(Path(".git").absolute()))  # as in a git hook
    with new_run() as run:
        run.archive.add(FAMILY[0])
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
    assert Path(".git/config").read_text() == config
    monkeypatch.delenv("GIT_DIR")
    assert "c0 (seed)" in git("log")


def test_a_machine_without_git_is_told_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BadInput, match="git is not on the PATH"), new_run():
        pass


def test_runs_started_together_keep_apart():
    for process in [writer("20") for _ in range(3)]:
        process.communicate()
        assert process.returncode == 0
    assert run_ids() == ["r1", "r2", "r3"]
    for name in run_ids():
        assert open_run(name).journal.rollout_count() == int(git("rev-list", "--count", f"{name}/c19")) == 20
    git("fsck", "--strict")


def test_a_killed_writer_loses_nothing_that_it_had_recorded():
    for kill in range(3):
        with writer("100000", "resume" * bool(kill)) as process:
            for _ in range(5 + kill):
                last = int(process.stdout.readline())
            process.kill()
        journal = open_run().journal
        assert [journal.trace(rollout).answer for rollout in journal.rollouts()][: last + 1] == list(range(last + 1))
        git("fsck", "--strict")


def test_a_disk_that_takes_no_more_stops_the_run_and_spoils_nothing():
    large = Candidate("c1", Random(0).randbytes(400_000).hex(), ("c0",))
    with new_run() as run:
        for save in (run.journal.record, run.archive.add):
            save(FAMILY[0])
            with files_limited_to(200_000), pytest.raises(RunStopped, match="disk has room"):
                save(large)
    git("fsck", "--strict")
    with start_run(SETTINGS, IDENTITY, resume=True) as run:
        assert run.journal.events(Candidate) == [FAMILY[0]]
        run.archive.add(large)
    assert git("show", "r1/c1:agent.py") == large.source


def test_a_temporary_journal_replays_its_replies_without_keeping_them_in_memory():
    reply, process = os.urandom(100_000).hex(), psutil.Process()
    with closing(Journal.temporary()) as journal:
        before = process.memory_info().rss
        for number in range(200):
            journal.record_call(str(number), "agent", "m", 0.5, 7, reply)
        assert process.memory_info().rss - before < 10e6  # of 23 MB
        assert journal.call("0") == (reply, 0.5, 7)


def test_a_damaged_journal_is_named_and_hides_no_other_run():
    for _ in range(2):
        with new_run() as run:
            run.journal.record(FAMILY[0])
    damaged = STORE / "runs/r1/journal.sqlite"
    whole = damaged.read_bytes()
    for spoilt in (
        b"junk" * 999,
        whole[:4096] + b"junk" * (len(whole) // 4 - 1024),
        whole.replace(b'{"agent"', b'["agent"'),
    ):
        damaged.write_bytes(spoilt)
        assert [one.verdict for one in api.runs()] == ["unreadable", "stopped"]
        with pytest.raises(BadInput, match=r"r1/journal\.sqlite is damaged"):
            api.load("r1")


@pytest.mark.parametrize("lost", ["HEAD", "objects/*/*"])
def test_a_damaged_archive_is_named_and_can_be_made_again(lost):
    def add_seed(resume):
        with start_run(SETTINGS, IDENTITY, resume=resume) as run:
            run.archive.add(FAMILY[0])

    add_seed(resume=False)
    for file in ARCHIVE.glob(lost):
        file.unlink()
    with pytest.raises(BadInput, match=r"archive\.git is damaged.*Move it away"):
        add_seed(resume=True)
    ARCHIVE.rename("old.git")
    add_seed(resume=True)
    git("fsck")
