import signal
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support import shop
from tests.support.command import command
from tests.support.model_server import Raw
from tests.support.sample_run import sample_run

JOB = ["agent.py", "--suite", "cases.csv"]
SHORT = ["--max-rollouts", "100", "--operator", "reflect"]


@pytest.fixture
def server(serve):
    shop.write_files()
    return serve(shop.model)


def test_evolve_prints_one_object_and_writes_the_winner_byte_for_byte(server):
    shop.write_files(agent=shop.AGENT.replace("\n", "\r\n"))
    Path("chatty.py").write_text("def score(task, answer):\n    print('scoring')\n    return answer == task.expected\n")
    options = ["--scorer", "chatty:score", "--output", "best.py", "--json"]
    said = command("evolve", *JOB, *server.options(), *SHORT, *options)
    outcome = said.json
    assert (outcome["run"], outcome["verdict"], outcome["tests"][0]["pick"]["score"]) == ("r1", "improved", 1)
    assert outcome["spent_usd"] == pytest.approx(server.billed())
    assert 0 < outcome["rollouts"] <= 100
    assert all({"id", "score", "cost_usd"} <= one.keys() for one in [outcome["seed"], *outcome["front"]])
    assert Path("best.py").read_bytes() == shop.BETTER.replace("\n", "\r\n").encode()
    assert "Model: openai/task" in said.err and "(reflect on c0) is kept" in said.err and "\x1b" not in said.err


def test_only_a_search_warns_that_it_repeats_the_calls_of_tools(server):
    job = [*JOB, *server.options(), "--allow-host", f"127.0.0.1:{server.server_port}"]
    assert "runs each task many times" in command("evolve", *job, "--max-rollouts", "30").err
    warned = command("eval", *job, "--limit", "1").err
    assert "calls are real" in warned and "many times" not in warned


def test_the_version_is_printed():
    assert command("--version").out == f"nooa-opt {version('nooa-opt')}\n"


def test_ctrl_c_says_how_to_resume_and_resuming_needs_no_option_again(serve):
    shop.write_files()
    busy = threading.Event()
    server = serve(lambda request: (len(server.requests) > 10 and busy.set()) or shop.model(request))
    line = [sys.executable, "-m", "nooa_opt", "evolve", *JOB, *server.options(), *SHORT, "--output", "my best.py"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert busy.wait(60)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, out) == (130, "")
    assert err.endswith("Continue it with: nooa-opt evolve --resume --output 'my best.py'\n")
    assert "Traceback" not in err

    out = command("evolve", "--resume").out
    assert " is better than the seed" in out and "The front of run r1" in out and "nooa-opt apply " in out


def test_a_refused_key_stops_with_status_1_and_the_way_to_resume(serve):
    shop.write_files()
    server = serve(lambda request: Raw(401, {"error": {"message": "bad key"}}))
    said = command("evolve", *JOB, *server.options(), "--json", status=1)
    assert not said.out and "was refused" in said.err and "nooa-opt evolve --resume" in said.err


def test_eval_gives_the_score_its_interval_and_the_cost(server):
    result = command("eval", *JOB, *server.options(), "--split", "test", "--json").json
    assert (result["score"], result["tasks"]) == (0.25, 12)
    assert result["interval"][0] < 0.25 < result["interval"][1]
    assert result["spent_usd"] == pytest.approx(12 * result["cost_usd"]) == pytest.approx(server.billed())
    assert not Path(".nooa-opt").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.py --suite cases.csv", "Cannot read the agent file missing.py"),
        ("broken.py --suite cases.csv", "broken.py, line 1"),
        ("agent.py --suite other.csv", "Router.route(message"),
        ("agent.py --suite ark", "'ark'"),
        ("agent.py", "Name a suite with --suite"),
        ("--suite cases.csv", "Name the agent's file"),
        ("agent.py --suite cases.csv --budget -1", "--budget must be"),
        ("agent.py --suite cases.csv --price openai/task=1", "--price"),
        ("agent.py --suite cases.csv --model openai/unheard-of", "--price openai/unheard-of="),
        ("agent.py --suite cases.csv --output missing/best.py", "Cannot write missing/best.py"),
        ("agent.py --suite cases.csv --output ./agent.py", "Will not overwrite agent.py"),
        ("split.py --suite cases.csv --output broken.py", "Will not overwrite broken.py"),
        ("agent.py --suite cases.csv --resume", "no run"),
    ],
)
def test_bad_input_gives_one_message_and_status_2_before_any_spend(server, arguments, message):
    Path("broken.py").write_text("class Router(:\n")
    Path("split.py").write_text("import broken\n")
    Path("other.csv").write_text("colour,size,expected\nred,1,billing\n")
    said = command("evolve", *arguments.split(), *server.options(), status=2)
    assert message in said.err and said.err.count("error: ") == 1
    assert not said.out and not server.requests and not Path(".nooa-opt").exists()


def test_each_command_offers_only_its_own_options():
    assert "--max-rollouts" in command("evolve", "--help").out
    assert "No such option" in command("eval", *JOB, "--max-rollouts", "5", status=2).err
    assert "No such option" in command("diff", "--budget", "5", status=2).err


def test_doctor_checks_without_spending(server):
    findings = command("doctor", "agent.py", *server.options(), "--json").json["findings"]
    details = {finding["subject"]: finding["detail"] for finding in findings}
    assert details["model"] == "openai/task (from --model): $1 per million input tokens, and $4 for output."
    assert details["sandbox"].startswith("A candidate cannot") and not server.requests
    assert "dummy-key" not in str(findings)


def test_doctor_lists_every_grant_at_once(server):
    Path("notes.txt").write_text("a")
    Path("agent.py").write_text(f"{shop.AGENT}\nimport os\ndef tool(): return os.system(open('notes.txt').read())\n")
    assert "--allow-exec --allow-read notes.txt" in command("doctor", "agent.py", *server.options(), status=1).out


def test_doctor_fails_on_a_missing_key():
    out = command("doctor", "--model", "anthropic/claude-sonnet-4-5", status=1).out
    assert "FAIL  model" in out and "ANTHROPIC_API_KEY" in out


def test_init_writes_an_agent_that_runs_and_replaces_none(server):
    assert "exists already" in command("init", "cases.csv", status=2).err
    assert "nooa-opt evolve new.py --suite cases.csv" in command("init", "cases.csv", "--output", "new.py").out
    out = command("eval", "new.py", "--suite", "cases.csv", "--limit", "4", *server.options()).out
    assert "on 4 tasks" in out and "scored below 1." in out


def test_suites_lists_the_built_in_ones():
    assert {"arc", "tickets"} <= {suite["name"] for suite in command("suites", "--json").json["suites"]}


def test_check_needs_a_baseline_and_one_clear_suite(server):
    assert "--update" in command("check", *JOB, *server.options(), status=2).err
    command("check", *JOB, *server.options(), "--update", "--limit", "3")
    assert command("check", "agent.py", *server.options(), "--json").json["evidence"]["after"]["tasks"] == 3
    Path("pyproject.toml").write_text('[tool.nooa-opt]\nsuite = "tickets"\n')
    assert "Choose with --suite" in command("check", "agent.py", *server.options(), status=2).err


def test_submit_races_an_edit_and_refuses_what_a_gate_does(server):
    command("evolve", *JOB, *server.options(), "--max-rollouts", "30", "--operator", "examples")
    Path("mine.py").write_text(shop.BETTER)
    step = command("submit", "mine.py", "--budget", "6", "--json").json
    assert (step["operator"], step["fate"]) == ("submit", "kept")
    assert shop.RULE in command("diff", step["id"]).out
    assert "not tested" in command("apply", step["id"], status=2).err
    Path("mine.py").write_text(shop.BETTER.replace("def route", "def sort"))
    assert "mine.py was rejected" in command("submit", "mine.py", status=2).err


def test_an_install_that_also_holds_nvidias_runtime_is_explained(tmp_path, monkeypatch):
    Path("nooa-0.0.10.dist-info").mkdir()
    Path("nooa-0.0.10.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: nooa\nVersion: 0.0.10\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "uv tool install" in command("doctor", status=2).err


def test_a_baseline_serves_from_any_folder_and_after_the_project_has_moved(server, monkeypatch, tmp_path):
    Path("project/docs").mkdir(parents=True)
    for name in ("agent.py", "cases.csv"):
        Path(name).rename(f"project/{name}")
    Path("project/pyproject.toml").write_text('[tool.nooa-opt]\nagent = "agent.py"\nsuite = "cases.csv"\n')
    monkeypatch.chdir("project/docs")
    command("check", "--update", "--limit", 2, *server.options())
    monkeypatch.chdir((tmp_path / "project").rename(tmp_path / "checkout"))
    assert command("check", *server.options(), "--json").json["passed"]


def test_a_budget_below_one_call_is_not_called_spent(server):
    said = command("evolve", *JOB, *server.options(), "--budget", 0.00001, status=2)
    assert "is less than one call could cost" in said.err and not server.requests


def test_init_writes_the_seed_agent_of_a_built_in_suite():
    assert "nooa-opt evolve agent.py --suite tickets" in command("init", "tickets").out
    assert "class Triage" in Path("agent.py").read_text()


def test_a_submitted_file_with_a_key_is_refused():
    sample_run()
    Path("mine.py").write_text("API_KEY = 'dummy0123456789dummy0123456789'\n")
    assert "mine.py, line 1 holds a key" in command("submit", "mine.py", status=2).err


def test_a_file_that_a_scorer_leaves_open_is_flushed_at_exit(server, nooa_opt):
    Path("noting.py").write_text("LOG = open('log', 'w')\ndef score(task, answer):\n    return bool(LOG.write('x'))\n")
    nooa_opt("eval", *JOB, *server.options(), "--scorer", "noting.py:score", "--limit", 2)
    assert Path("log").read_text() == "xx"
