"""Runs the commands in docs/walkthrough.md on scripted models, and writes their output back into the page.

python experiments/walkthrough.py
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib.resources import files
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.model_server import ModelServer, prompt_of, value  # noqa: E402

PAGE = ROOT / "docs" / "walkthrough.md"
TEAMS = ("billing", "shipping", "returns")
RULES = {
    "shipping": "parcels, tracking, couriers, drivers, delivery, dispatch and addresses",
    "returns": "sending an item back, refunds, exchanges, swaps and replacements",
}
OPTIONS = """\
[tool.nooa-opt]
suite = "cases.csv"
model = "openai/scripted"
reflector = "openai/scripted-reflector"
price = ["openai/scripted=1,4", "openai/scripted-reflector=3,15"]
api-base = "{url}"
operator = "reflect"
concurrency = 1
"""


def task_model(prompt: str, message: str) -> str:
    """Picks the team whose name and rule share most words with the message. It knows no label."""

    def stems(text: str) -> set[str]:
        return {word[:4] for word in re.findall(r"[a-z]{4,}", text.lower())}

    def shared(team: str) -> int:
        return len(stems(message) & stems(" ".join([team, *re.findall(rf"{team}: (.*)", prompt)])))

    return value(max(TEAMS, key=shared))


def reflector(prompt: str) -> str:
    """Adds the next rule that the agent lacks."""
    source = prompt.partition("```python")[2]
    known = [team for team in RULES if f"{team}: {RULES[team]}" in source]
    if len(known) == len(RULES):
        return "I have no rule for the remaining failures."
    team = next(team for team in RULES if team not in known)
    rules = "".join(f"    {name}: {RULES[name]}\n" for name in (*known, team))
    signature = 'async def route(self, message: str) -> Literal["billing", "shipping", "returns"]:'
    edit = f'{signature}\n    """Choose a team.\n\n{rules}    """\n    ...\n'
    return f"Messages for {team} go elsewhere, because nothing says what that team handles.\n```python\n{edit}```"


def answer(request: dict[str, Any]) -> str:
    if request["model"].endswith("reflector"):
        return reflector(prompt_of(request))
    return task_model(prompt_of(request), prompt_of(request).rpartition("message = ")[2])


def rerun(block: re.Match[str]) -> str:
    command = [sys.executable, "-m", "nooa_opt", *shlex.split(block[1])]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | {"COLUMNS": "110"})
    return f"```console\n$ nooa-opt {block[1]}\n{done.stdout.strip()}\n```"


def main() -> None:
    page = PAGE.read_text()
    header, *rows = (files("nooa_tasks.builtin") / "tickets.csv").read_text().splitlines()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ModelServer(answer) as server:
        Path("router.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
        Path("cases.csv").write_text("\n".join([header, *(row for row in rows if row.endswith(TEAMS))]))
        Path("pyproject.toml").write_text(OPTIONS.format(url=server.url))
        PAGE.write_text(re.sub(r"^```console\n\$ nooa-opt (.*?)\n.*?^```$", rerun, page, flags=re.M | re.S))
        server.shutdown()


if __name__ == "__main__":
    main()
