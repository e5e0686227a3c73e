import os
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import nooa_opt
from nooa_opt.records import REPLACED_MODELS, Candidate, Exchange, Rollout, Trace
from nooa_opt.settings import Settings
from nooa_opt.ship.submission import read_edit
from nooa_opt.store.journal import Journal
from nooa_opt.store.runs import ARCHIVE, start_run
from tests.support.command import command, commit_everything, git
from tests.support.projects import GUIDE, RATES, SKILL
from tests.support.sample_run import BEST, SEED, sample_run
from tests.support.suites import agent, write

JOURNAL = ".nooa-opt/runs/r1/journal.sqlite"
OLD = {"shop/rates.py": RATES, GUIDE: SKILL.replace("\n", "\r\n"), "shop/idle.py": "A = 1\n"}
NEW = {"shop/rates.py": RATES.replace("return 0", "return 1"), GUIDE: OLD[GUIDE].replace("14", "30")}
NEW |= {"skills/refunds/scripts/__init__.py": "", "skills/refunds/scripts/run.py": "print(1)\n"}
BEFORE, AFTER = {"agent.py": SEED} | OLD, {"agent.py": BEST} | OLD | NEW


def project_run(new=NEW):
    return sample_run(files=(OLD, new), edit=("shop", "skills"))


def on_disk():
    files = (x for x in Path().rglob("*") if x.is_file() and x.parts[0] not in (".git", ".nooa-opt"))
    return {str(file): file.read_bytes().decode() for file in files}


def edit(path, old, new):
    Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode()))


def test_apply_and_undo_change_every_file_and_keep_line_ends():
    project_run()
    assert set(command("apply", "--json").json["files"]) == {"agent.py", *NEW}
    assert on_disk() == AFTER
    command("apply", "--undo")
    assert on_disk() == BEFORE and not Path("skills/refunds/scripts").exists()


def test_the_users_edits_to_other_symbols_and_sections_survive_and_another_candidate_replaces_all():
    project_run()
    edit(GUIDE, "Keep the", "Waive the")
    edit("shop/rates.py", "RATE = 2", "RATE = 3")
    own = on_disk()
    command("apply")
    assert on_disk()[GUIDE] == NEW[GUIDE].replace("Keep the", "Waive the")
    assert on_disk()["shop/rates.py"] == NEW["shop/rates.py"].replace("RATE = 2", "RATE = 3")
    command("apply", "seed")
    assert on_disk() == own


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: edit(GUIDE, "14", "21"), f"conflict in {GUIDE}::Window"),
        (lambda: Path("shop/rates.py").unlink(), "whether the file exists"),
    ],
)
def test_a_conflict_in_one_file_changes_none(spoil, message):
    project_run()
    spoil()
    before = on_disk()
    assert message in command("apply", status=1).err
    assert on_disk() == before


def test_undo_does_not_delete_a_new_file_that_the_user_has_edited():
    project_run()
    command("apply")
    edit("skills/refunds/scripts/run.py", "1", "2")
    before = on_disk()
    command("apply", "--undo", status=1)
    assert on_disk() == before


def test_a_write_that_fails_halfway_is_rolled_back(monkeypatch):
    project_run()
    replace = os.replace

    def failing(source, target):
        if Path(target).name == "run.py":
            raise OSError(28, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    assert "No space left" in command("apply", status=1).err
    assert on_disk() == BEFORE and not Path("skills/refunds/scripts").exists()


def test_a_branch_and_a_patch_hold_every_file():
    project_run()
    commit_everything()
    command("apply", "--branch", "better")
    assert on_disk() == BEFORE
    git("apply", input=command("diff", "--patch").out.encode())
    assert on_disk() == AFTER
    git("add", "-A")
    assert git("diff", "--cached", "better") == ""


def test_diff_and_show_name_each_file():
    project_run()
    symbols = [change["symbol"] for change in command("diff", "--json").json["changes"]]
    assert {"Router.route", "shop/rates.py::tax", f"{GUIDE}::Window"} <= set(symbols)
    assert "New file: skills/refunds/scripts/run.py" in command("diff").out
    assert command("show", "--file", GUIDE).out == NEW[GUIDE]
    assert "Did you mean shop/rates.py" in command("show", "--file", "rates.py", status=2).err
    assert nooa_opt.load().files() == {"agent.py": BEST} | NEW
    assert "Will not overwrite" in command("report", "--output", GUIDE, status=2).err


def test_diff_points_out_a_tool_that_is_dropped_or_called_more_often():
    project_run()
    used = {"c0": {"skill refunds": 1, "Bank.pay": 1, "Bank.look": 9}, "c1": {"Bank.pay": 2, "Bank.look": 10}}
    used["c1"]["Router.today"] = 1  # which it wrote itself
    with closing(Journal(JOURNAL)) as journal:
        for name, task in ((name, task) for name in used for task in ("t2", "t3")):
            asked = Exchange("big", [{"role": "system", "content": SKILL if name == "c0" else "Go."}], {})
            journal.record_rollout(Rollout(name, task, 0, 1.0), Trace({}, "", "", (asked,), tools_used=used[name]))
    assert [notice.text for notice in nooa_opt.load().diff().notices if notice.kind == "usage"] == [
        "c1 uses Bank.pay more often: 2 calls before and 4 now, on 40 tasks.",
        "c1 no longer uses skill refunds: 2 calls before and 0 now, on 40 tasks.",
        f"c1 no longer shows {GUIDE} to a model, on 40 tasks.",
    ]


def test_an_exported_project_is_imported_as_git_trees_and_applies():
    project_run()
    command("export", "--output", ".nooa-opt/r1.zip")
    assert zipfile.ZipFile(".nooa-opt/r1.zip").read(f"best/{GUIDE}").decode() == NEW[GUIDE]
    command("import", ".nooa-opt/r1.zip")
    assert git("-C", ARCHIVE, "ls-tree", "-r", "--name-only", "r2/c1").split() == sorted(AFTER)
    git("-C", ARCHIVE, "fsck", "--strict")
    command("apply")
    assert on_disk() == AFTER


def test_a_run_whose_paths_lead_out_of_the_folder_is_neither_applied_nor_imported():
    project_run({"../outside.py": "A = 1\n"})
    assert "not a path inside" in command("apply", status=2).err
    command("export", "--output", ".nooa-opt/r1.zip")
    assert "not a safe relative path" in command("import", ".nooa-opt/r1.zip", status=2).err
    assert on_disk() == BEFORE and not Path("../outside.py").exists()


def version():
    with closing(sqlite3.connect(JOURNAL)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_a_long_line_of_large_trees_stores_each_change_once():
    files = {f"m{n}.py": os.urandom(500).hex() for n in range(200)}
    with start_run(Settings(agent="agent.py"), {}, resume=False) as run:
        run.journal.record(Candidate("c0", SEED, files=files))
        for n in range(1, 1100):
            files = files | {f"m{n % 200}.py": str(n)}
            run.journal.record(Candidate(f"c{n}", SEED, (f"c{n - 1}",), files=files))
    assert version() == 2 and Path(JOURNAL).stat().st_size < 2_000_000
    assert nooa_opt.load().review.candidate("c1099").files == files


def test_a_run_of_one_file_stays_in_format_1():
    sample_run()
    assert version() == 1


def test_a_run_of_release_0_1_0_is_reviewed_applied_and_undone():
    with tarfile.open(Path(__file__).parents[1] / "store/sample-v1.tar.xz") as sample:
        sample.extractall(filter="data")
    seed, best = (command("show", name, "--source").out for name in ("seed", "best"))
    Path("agent.py").write_text(seed)
    assert "improved" in command("diff").out
    command("apply")
    assert Path("agent.py").read_text() == best != seed
    # As that release saved it.
    (history,) = Path(".nooa-opt/applied").iterdir()
    history.write_text(history.read_text().replace(',"files":["agent.py"],"notes":[]', "").replace(',"others":{}', ""))
    assert "files" not in history.read_text()
    command("apply", "--undo")
    assert (Path("agent.py").read_text(), version()) == (seed, 1)


def test_a_new_script_is_executable_as_it_was_in_rollouts():
    script = "skills/refunds/scripts/run.sh"
    project_run({script: "#!/bin/sh\n"})
    commit_everything()
    assert "new file mode 100755" in command("diff", "--patch").out
    command("apply", "--branch", "better")
    assert git("ls-tree", "better", script).startswith("100755")
    command("apply")
    assert os.access(script, os.X_OK)
    assert "adds nothing to the agent's files" in command("apply").out


@pytest.mark.parametrize(("client", "said"), [('"openai/old"', "apply seed"), ("choose()", "still asks for")])
def test_a_run_with_no_winner_says_how_to_move_to_its_model(serve, client, said):
    head = f"from nooa.unifiedllm import get_llm_client\nchoose = lambda: 'openai/old'\nllm = get_llm_client({client})"
    agent("(self, text: str) -> str", "return text", head)
    write("a.csv", "text,expected\nann,x\nbob,y\n")
    search = ["agent.py", "--suite", "a.csv", "--holdout", "0", "--operator", "repair"]
    assert said in command("evolve", *search, *serve(lambda _: "No edit.").options()).out
    assert said in command("apply").out
    assert ("openai/task" in command("diff", "seed", "--patch").out) == (said == "apply seed")


@pytest.mark.parametrize(
    ("head", "config", "moved"),
    [
        ("llm = get_llm_client(config.MODEL)", 'MODEL = "openai/old"', True),
        ("llm = get_llm_client(MODEL, api_key=KEY)", 'MODEL = "gemini/old"', False),
        ('def spare():\n    return get_llm_client("gemini/vision", api_key=KEY)', "", False),
        ('M = "openai/other"\ndef make(M="openai/old"):\n    return get_llm_client(M)\nllm = make()', "", False),
        ('llm = get_llm_client(SETTINGS.get("model", "openai/spare"))', "", False),
    ],
)
def test_apply_changes_only_a_name_that_the_run_replaced(head, config, moved):
    files = ({"config.py": config}, {})
    sample_run(seed=f"{head}\n{SEED}", best=f"{head}\n{BEST}", files=files, model=("openai/new",))
    with closing(Journal(JOURNAL)) as journal:
        journal.set_fact(REPLACED_MODELS, [config.split('"')[1] if config else "openai/old"])
    assert ("still asks for" in command("apply").out) != moved
    assert on_disk() == {"agent.py": f"{head}\n{BEST}", "config.py": 'MODEL = "openai/new"' if moved else config}


def test_a_branch_names_the_files_that_were_never_committed():
    project_run()
    Path(".gitignore").write_text("idle.py\n")
    commit_everything()
    assert "not committed: 'shop/idle.py'." in command("apply", "--branch", "better").out


def test_a_copy_of_an_editable_file_is_submitted_in_its_place():
    project_run()
    assert read_edit(Path(write("copy/idle.py", "A = 2\n")), nooa_opt.load().review) == {
        "": SEED,
        "shop/idle.py": "A = 2\n",
    }


def test_diff_points_out_a_dropped_prompt_file_whose_lines_are_all_short():
    sample_run(files=({"tone.md": "---\nname: tone\n---\nBe kind.\nBe brief.\n"}, {}), edit=("tone.md",))
    with closing(Journal(JOURNAL)) as journal:
        for name, prompt in (("c0", "Go. Be kind.\nBe brief."), ("c1", "Go.")):
            asked = Exchange("big", [{"role": "system", "content": prompt}], {})
            journal.record_rollout(Rollout(name, "t2", 0, 1.0), Trace({}, "", "", (asked,)))
    assert "no longer shows tone.md" in command("diff").out


def test_apply_writes_the_model_that_was_measured_and_names_one_that_it_cannot():
    def naming(model, source):
        return f'llm = get_llm_client("{model}", temperature=0.2)\n{source}'

    other = {"shop/batch.py": naming("openai/embedder", "")}
    sample_run(
        seed=naming("openai/old", SEED), best=naming("openai/old", BEST), files=(other, {}), model=("openai/new",)
    )
    with closing(Journal(JOURNAL)) as journal:
        journal.set_fact(REPLACED_MODELS, ["openai/old", "openai/older"])
    assert "openai/new, which takes the place of openai/old" in command("diff").out
    assert "still asks for openai/older" in command("apply").out
    assert on_disk() == {"agent.py": naming("openai/new", BEST)} | other
    command("apply", "--undo")
    assert on_disk()["agent.py"] == naming("openai/old", SEED)
