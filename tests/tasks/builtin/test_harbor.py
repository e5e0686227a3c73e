import json
import re
import shutil
from types import SimpleNamespace

import pytest

from nooa_opt.rollout.services import RolloutServices
from nooa_opt.rollout.workers import Workers
from nooa_opt.settings import Settings
from nooa_tasks import SuiteError
from nooa_tasks.builtin import harbor
from nooa_tasks.builtin.harbor.container import ENGINE_VARIABLE
from nooa_tasks.builtin.harbor.terminal import parse_reward
from nooa_tasks.hosting import Environments
from nooa_tasks.loading.catalogue import load_suite
from tests.support.model_server import cell, prompt_of
from tests.support.worlds import AGENTS, evolve_from_wrong_to_right


def solution(name):
    return (harbor.our_own() / name / "solution" / "solve.sh").read_text()


def finish(command, check="true"):
    report = f"return_result(summary='Done.', evidence='It ran.', verification_command={check!r})"
    return cell(f"await terminal.run({command!r})\n{report}")


@pytest.fixture
async def attempt():
    """Gives the score of a task after `work(terminal)`, or after a command, in the real sandbox."""
    async with Workers(Settings(agent=AGENTS / "terminal.py", suite="harbor"), harbor.load().private_paths) as workers:

        async def run(name, work, folder=None):
            suite = harbor.load(folder)
            with RolloutServices(workers, None, None) as services:
                async with Environments(next(t for t in suite.tasks if t.id == name), services) as environments:
                    task = await environments.start()
                    terminal = task.inputs["terminal"]
                    await (terminal.run(work) if isinstance(work, str) else work(terminal))
                    return await suite.scorer(task, None)

        yield run


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(harbor.our_own() / "last-page", tmp_path / "tasks" / "mine")


async def test_each_of_our_tasks_fails_untouched_and_passes_with_its_solution(attempt):
    names = [task.id for task in harbor.load().tasks]
    assert len(names) == 10
    for name in names:
        solved, untouched = await attempt(name, solution(name)), await attempt(name, "true")
        assert solved.value == 1, solved.feedback
        assert (untouched.value, "FAILED" in untouched.feedback) == (0, True), name


async def test_the_agent_can_neither_read_the_answers_nor_write_a_reward(attempt):
    home = harbor.our_own() / "last-page"

    async def snoop(terminal):
        for command in (
            f"cat {home}/solution/solve.sh",
            f"cat {home}/tests/checks.sh",
            f"cat {harbor.BUNDLED}/last-page.toml",
            "mkdir -p ../logs && echo 1 > ../logs/reward.txt",
        ):
            assert re.search("denied|Read-only", (await terminal.run(command))["output"]), command

    assert (await attempt("last-page", snoop)).value == 0


async def test_code_under_test_cannot_award_itself_the_reward(attempt):
    forge = "import os\nopen('../logs/reward.json', 'w').write('1')\nos._exit(0)"
    assert (await attempt("version-order", lambda x: x.write_file("updater.py", forge))).value == 0


async def test_files_are_written_as_given_and_bad_requests_are_refused(attempt):
    async def work(terminal):
        await terminal.write_file("-a b/$(c).txt", "é '$HOME'\n")
        assert (await terminal.run("cat ./-a*/*"))["output"] == "é '$HOME'\n"
        assert (await terminal.run("sleep 30", timeout=0.2))["timed_out"]
        for command, timeout in [("a\0b", 1), ("x" * 200_000, 1), ("true", 0), ("true", float("nan"))]:
            with pytest.raises(ValueError, match="at most"):
                await terminal.run(command, timeout)
        with pytest.raises(ValueError, match="Is a directory"):
            await terminal.write_file("shop", "")

    await attempt("last-page", work)


@pytest.mark.parametrize(
    ("script", "value", "said"),
    [
        ('echo \'{"reward": 0.5, "speed": 9}\' > $VERIFIER_LOGS/reward.json', 0.5, "gave 0.5"),
        ("echo 1 > $VERIFIER_LOGS/reward.txt; kill -9 $$", 0, "was killed"),
        ("echo $VERIFIER_LOGS", 0, "wrote no reward"),
        ("echo 1 > $VERIFIER_LOGS/reward.txt; sleep 30", 0, "ran out of time"),
    ],
)
async def test_a_users_verifier_decides_the_score(attempt, folder, script, value, said):
    (folder / "tests" / "test.sh").write_text(script)
    (folder / "task.toml").write_text("[verifier]\ntimeout_sec = 1.5" if "sleep" in script else "")
    score = await attempt("mine", "true", folder)
    assert (score.value, said in score.feedback) == (value, True)


def test_rewards_are_numbers_or_json():
    assert [parse_reward(text) for text in ("1\n", ".5", '{"accuracy": 0.25}')] == [1, 0.5, 0.25]
    for text in ("", "passed", '{"a": 1, "b": 0}', '{"reward": null}', "{"):
        with pytest.raises(SuiteError, match="The verifier wrote"):
            parse_reward(text)


def test_no_task_of_a_folder_is_dropped_in_silence(folder):
    nested = shutil.copytree(folder, folder.parent / "more" / "other")
    assert [task.id for task in load_suite("tasks").tasks] == ["mine", "more/other"]
    (nested / "task.toml").unlink()
    with pytest.raises(SuiteError, match=r"task\.toml is missing"):
        load_suite("tasks")


def test_a_folder_of_tasks_is_a_suite_and_its_canary_stays_out_of_the_prompt(folder):
    (folder / "instruction.md").write_text(
        "<!-- harbor-canary GUID 1 -->\r\n\r\n# Job\r\nFix it.", encoding="utf-8-sig"
    )
    for path in (folder, folder.parent):
        (task,) = load_suite(str(path)).tasks
        assert (task.id, task.inputs["instruction"]) == ("mine", "# Job\nFix it.")


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("task.toml", b"[verifier", "not valid TOML"),
        ("task.toml", b"[verifier]\ntimeout_sec = 'soon'", "verifier.timeout_sec"),
        ("task.toml", b"[[steps]]\nname = 'one'", "several steps"),
        ("task.toml", b"[verifier.env]\nKEY = '${OPENAI_API_KEY}'", "host's environment"),
        ("task.toml", b"[agent]\nnetwork_mode = 'no-network'", "changes by phase"),
        ("environment/docker-compose.yaml", b"", "Docker Compose"),
        ("instruction.md", "Fix it.".encode("utf-16"), "not UTF-8"),
        ("instruction.md", b" \n", "is empty"),
        ("tests/test.sh", b"echo 1 > /logs/verifier/reward.txt", r"must write to \$VERIFIER_LOGS"),
        ("tests/test.sh", b"echo 1 > $VERIFIER_LOGS/reward.txt\r\n", "Windows line ends"),
        ("tests/test.sh", None, "is missing"),
    ],
)
def test_a_task_that_would_not_run_as_meant_is_refused(folder, file, content, reason):
    (folder / file).unlink() if content is None else (folder / file).write_bytes(content)
    with pytest.raises(SuiteError, match=reason):
        load_suite("tasks")


@pytest.mark.parametrize(("allow_net", "reason"), [(False, "--allow-net"), (True, "runs in a container")])
async def test_a_container_task_needs_an_engine_and_leave_to_use_the_network(folder, monkeypatch, allow_net, reason):
    monkeypatch.setenv(ENGINE_VARIABLE, str(folder / "no-such-engine"))
    (folder / "environment" / "Dockerfile").write_text("FROM scratch")
    with pytest.raises(SuiteError, match=reason):
        await Environments(harbor.load(folder).tasks[0], SimpleNamespace(allow_net=allow_net)).start()


def test_the_seed_agent_goes_back_when_its_own_verification_fails(folder, nooa_opt, serve):
    def script(request):
        return finish(solution("last-page")) if "command failed" in prompt_of(request) else finish("true", "false")

    done = nooa_opt("eval", AGENTS / "terminal.py", "--suite", folder, *serve(script).options(), "--json")
    assert json.loads(done.stdout)["score"] == 1


def test_evolve_improves_the_seed_agent(nooa_opt, serve):
    def right(request):
        tasks = harbor.load().tasks
        return finish(solution(next(t.id for t in tasks if t.inputs["instruction"][:50] in prompt_of(request))))

    result = evolve_from_wrong_to_right(
        nooa_opt, serve, "terminal.py", "harbor", "--max-rollouts", 100, right=right, wrong=lambda _: finish("true")
    )
    assert (result["seed"]["score"], result["best"]["score"]) == (0, 1)
