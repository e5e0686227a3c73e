"""examples/support from end to end. The task model does what its prompt says, and the reflector's replies are given."""

import shutil
from pathlib import Path

import pytest

import nooa_opt
from experiments.support_model import answer
from tests.support.command import command, commit_everything, git
from tests.support.model_server import prompt_of

TOOLS, RISK, SKILL = "src/support/tools.py", "src/support/risk.py", "skills/refunds/SKILL.md"
FIXES = {
    "quantity - order.discount_percent": f"""The discount is a percentage.
```python {TOOLS}
class Refunds:
    def paid(self, order: Order) -> int:
        return order.unit_cents * order.quantity * (100 - order.discount_percent) // 100
```""",
    "within 14 days": f"""The window is longer.
```markdown {SKILL}
## Change of mind

Refund an unwanted item within 30 days. After that, decline.
```""",
    "- threatens legal action;": f'''Chargebacks are missed.
```python {RISK}
class RiskAgent(Agent):
    async def needs_a_person(self, message: str) -> bool:
        """Say whether the customer threatens legal action or a chargeback, or reports an injury or a hazard."""
        ...
```''',
}


@pytest.fixture
def server(serve):
    """Its reflector fixes the first fault that the files in its prompt still have."""

    def script(request):
        if request["model"] == "task":
            return answer(request)
        files = prompt_of(request).partition("It runs on")[0]
        return next((fix for fault, fix in FIXES.items() if fault in files), "Nothing is left to fix.")

    shutil.copytree(Path(__file__).parents[2] / "examples/support", ".", dirs_exist_ok=True)
    return serve(script)


def test_each_fault_is_fixed_in_its_own_file_committed_and_checked(server):
    commit_everything()
    run = command("evolve", *server.options(), "--concurrency", "4", "--output", "best", "--json").json
    assert (run["verdict"], run["tests"][0]["pick"]["score"]) == ("improved", 1)
    assert git("status", "--porcelain") == "?? best/\n"
    assert git("-C", ".nooa-opt/archive.git", "show", f"r1/front:{run['best']['id']}/{SKILL}").count("30 days") == 1

    command("apply", "--branch", "better")
    assert git("diff", "--name-only", "HEAD", "better").split() == [SKILL, RISK, TOOLS]
    check = ["check", *server.options(), "--limit", "6", "--min-score", "1"]
    command(*check, status=1)
    git("checkout", "-q", "better")
    command(*check)
    assert Path("best", TOOLS).read_text() == Path(TOOLS).read_text()


def test_a_subagent_alone_is_improved_then_joined_by_the_users_edit_and_started_from(server, monkeypatch):
    for fault in list(FIXES)[:2]:
        monkeypatch.delitem(FIXES, fault)
    desk = Path("src/support/desk.py")
    client = '(Agent, llm=get_llm_client("openai/retired", temperature=0))'
    desk.write_text("from nooa.unifiedllm import get_llm_client\n" + desk.read_text().replace("(Agent)", client))
    rows = Path("cases.jsonl").read_text().splitlines(keepends=True)
    Path("cases.jsonl").write_text("".join(row for row in rows if "escalate" in row))
    command("evolve", *server.options(), "--holdout", "0", "--only", "RiskAgent", "--concurrency", "2")
    best = nooa_opt.load().files()
    assert list(best) == [RISK]

    Path(RISK).write_text(Path(RISK).read_text().replace("You screen", "You sift"))
    assert f"{RISK} has changed" in command("evolve", "--resume", status=2).err
    step = command("submit", RISK, "--json").json
    assert nooa_opt.load().files(step["id"]) == {RISK: Path(RISK).read_text()}
    Path("mine/src/support").mkdir(parents=True)
    Path("mine", TOOLS).write_text(Path(TOOLS).read_text().replace("max(0", "max(1"))
    assert f"{TOOLS}::Refunds.amount was changed, but only" in command("submit", "mine", status=2).err

    assert "takes the place of openai/retired" in command("apply", "seed").out
    assert 'get_llm_client("openai/task", temperature=0)' in desk.read_text()
    command("evolve", "--start-from", "r1", "--operator", "repair")
    assert nooa_opt.load().files() == best


@pytest.mark.parametrize(
    ("output", "why"), [("best.py", "names a folder"), (".", "overwrite"), ("skills/refunds/x", "is inside")]
)
def test_an_output_that_cannot_hold_the_files_is_refused_before_any_spend(server, output, why):
    assert why in command("evolve", *server.options(), "--output", output, status=2).err
    assert not server.requests
