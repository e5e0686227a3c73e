import os
from pathlib import Path

import pytest

from tests.support.command import command, commit_everything, git
from tests.support.sample_run import BEST, CHEAP, NASTY, SEED, sample_run

AGENT = Path("agent.py")


def edit(old, new):
    AGENT.write_text(AGENT.read_text().replace(old, new))


def test_apply_and_undo_keep_bytes_mode_and_links():
    seed, best = (("\ufeff" + text).replace("\n", "\r\n") for text in (SEED, BEST))
    sample_run(seed=seed, best=best)
    real = AGENT.rename("real.py")
    real.chmod(0o750)
    AGENT.symlink_to(real)
    command("apply")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, AGENT.is_symlink()) == (best.encode(), 0o750, True)
    assert not command("apply", "--json").json["changed"]
    command("apply", "--undo")
    assert real.read_bytes() == seed.encode()
    assert "nothing to undo" in command("apply", "--undo", status=2).err


def test_a_failed_write_leaves_the_file_as_it_was(monkeypatch):
    sample_run()
    replace = os.replace

    def full_disk(source, target):
        if Path(target).name == "agent.py":
            raise OSError(28, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", full_disk)
    assert "No space left" in command("apply", status=1).err
    assert AGENT.read_text() == SEED
    assert sorted(path.name for path in Path().iterdir()) == [".nooa-opt", "agent.py"]


@pytest.mark.parametrize(
    ("run", "name", "why"),
    [
        ({"verdict": "inconclusive"}, "best", "its verdict is inconclusive"),
        ({"verdict": "worse"}, "c1", "its verdict is worse"),
        ({"ended": ""}, "best", "not tested"),
        ({}, "c2", "not tested"),
    ],
)
def test_an_unsupported_candidate_needs_force(run, name, why):
    sample_run(**run)
    for more in ([], ["--branch", "new"]):
        assert why in command("apply", name, *more, status=2).err
    assert AGENT.read_text() == SEED
    command("apply", name, "--force")
    assert AGENT.read_text() == (CHEAP if name == "c2" else BEST)


def test_edits_made_before_and_after_apply_survive_it_and_its_undo():
    sample_run()
    edit('"hello"', '"hi"')
    assert "merged with your own edits" in command("apply").out
    assert AGENT.read_text() == BEST.replace('"hello"', '"hi"')
    edit("You route", "You sort")
    command("apply", "--undo")
    assert AGENT.read_text() == SEED.replace('"hello"', '"hi"').replace("You route", "You sort")


def test_one_candidate_replaces_another_and_each_can_be_undone():
    sample_run()
    command("apply")
    edit('"hello"', '"hi"')
    command("apply", "c2", "--force")
    for source in (CHEAP, BEST):
        assert AGENT.read_text() == source.replace('"hello"', '"hi"')
        command("apply", "--undo")
    assert AGENT.read_text() == SEED.replace('"hello"', '"hi"')


def test_a_candidate_can_be_applied_again_after_the_file_was_reverted_by_hand():
    sample_run()
    command("apply")
    AGENT.write_text(SEED.replace('"hello"', '"hi"'))
    command("apply")
    assert AGENT.read_text() == BEST.replace('"hello"', '"hi"')


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [("Choose a team.", "Pick one.", 1, "conflict in Router.route"), ("def greet(", "def greet((", 2, "line 13")],
)
def test_a_conflict_or_a_broken_file_changes_nothing(old, new, status, message):
    sample_run()
    edit(old, new)
    assert message in command("apply", status=status).err
    assert AGENT.read_text() == SEED.replace(old, new)


def test_branch_commits_the_evidence_and_leaves_the_index_and_work_tree_alone():
    sample_run("agents/router.py", text=NASTY)
    Path("notes.txt").write_text("one")
    commit_everything()
    Path("notes.txt").write_text("staged")
    git("add", "notes.txt")
    Path("agents/router.py").write_text(SEED.replace("hello", "not yet committed"))
    index, head = Path(".git/index").read_bytes(), git("rev-parse", "HEAD")

    command("apply", "--branch", "better")

    assert (Path(".git/index").read_bytes(), git("rev-parse", "HEAD")) == (index, head)
    assert "not yet committed" in Path("agents/router.py").read_text()
    assert git("diff", "--name-only", "HEAD", "better") == "agents/router.py\n"
    assert (git("show", "better:agents/router.py"), git("rev-parse", "better^")) == (BEST, head)
    message = git("log", "-1", "--format=%B", "better")
    assert "On 20 held-out tasks:\n  - score 50.0% -> 100.0%, +50.0 points" in message
    assert "\x1b" not in message and "\n---" not in message
    assert not git("log", "-1", "--format=%(trailers:key=Signed-off-by)", "better").strip()


def test_branch_merges_with_edits_committed_since_the_run():
    sample_run()
    edit('"hello"', '"hi"')
    commit_everything()
    assert command("apply", "--branch", "better", "--json").json["merged"]
    assert git("show", "better:agent.py") == BEST.replace('"hello"', '"hi"')


def test_branch_refuses_what_git_cannot_do():
    sample_run()
    assert "not in one" in command("apply", "--branch", "better", status=2).err
    git("init", "-q")
    assert "has none yet" in command("apply", "--branch", "better", status=2).err
    commit_everything()
    git("branch", "taken")
    assert "exists already" in command("apply", "--branch", "taken", status=2).err
    for name in ("two words", "--force", "", "@{-1}"):
        assert "not a valid git branch name" in command("apply", f"--branch={name}", status=2).err
    assert git("rev-list", "--all", "--count") == "1\n"


def test_a_damaged_undo_history_is_named_and_the_file_is_left_alone():
    sample_run()
    command("apply")
    (history,) = Path(".nooa-opt/applied").iterdir()
    history.write_text("[{")
    assert f"{history} is damaged" in command("apply", "--undo", status=2).err
    assert Path("agent.py").read_text() == BEST
