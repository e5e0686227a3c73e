"""Follows docs/tutorial.md and docs/api.md, block by block, as a user would."""

import csv
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nooa_opt
from tests.support import shop
from tests.support.command import command, git

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)
DOCS = Path(__file__).parents[2] / "docs"
PAID_MODEL = '"openai/gpt-5-mini"'


def blocks(page):
    return BLOCK.findall((DOCS / page).read_text())


def model(request):
    if request["model"] != "reflector":
        return shop.model(request)
    rewritten = Path("router.py").read_text().replace("Choose a team.", f"Choose a team. {shop.RULE}")
    return f"Boxes were sent to billing.\n```python\n{rewritten}```"


def save(name, text, url):
    """The tutorial's file, with more rows and the scripted model in place of the paid one."""
    if name == "router.py":
        assert PAID_MODEL in text
        text = text.replace(PAID_MODEL, f'"openai/task", api_base="{url}"')
    if name == "cases.csv":
        text += shop.cases(46)
    if name == "pyproject.toml":
        text += f'api-base = "{url}"\nreflector = "openai/reflector"\nmax-rollouts = 100\noperator = "reflect"\n'
        text += 'price = ["openai/task=1,4", "openai/reflector=1,4"]\n'
    Path(name).write_text(text)


def fill_in_the_sheet():
    with Path("corrections.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[2][1:] == ["The driver never rang", "billing", ""]
    rows[2][-1] = "shipping"
    with Path("corrections.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def test_the_tutorial_works_from_start_to_end(serve, monkeypatch):
    server, said = serve(model), {}
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for line in ("init -q", "config user.name Tester", "config user.email t@localhost"):
        git(*line.split())

    for language, name, text in blocks("tutorial.md"):
        if language != "sh":
            save(name, text, server.url)
            continue
        for line in re.sub(r" +#.*", "", text).splitlines():
            if line.startswith("nooa-opt "):
                said[line] = command(*shlex.split(line)[1:]).out
            else:
                said[line] = subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout
        if "--sheet" in text:
            fill_in_the_sheet()

    assert nooa_opt.load("r1").verdict == "improved"
    assert shop.RULE in said["nooa-opt diff"] and shop.RULE in Path("router.py").read_text()
    assert "Held-out verdict: improved" in said["git show better-router"]
    assert said["nooa-opt check router.py"].startswith("Passed")
    assert "The driver never rang" in Path("suite/production_train.jsonl").read_text()
    assert nooa_opt.load("r2").review.finished

    git("checkout", "HEAD^", "--", "router.py")
    assert command("check", "router.py", status=1).out.startswith("FAILED: significantly worse in score")


def test_the_examples_of_the_api_work(serve, capsys, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    url = serve(model).url
    for _, name, text in blocks("tutorial.md"):
        if name:
            save(name, text, url)
    seed = Path("router.py").read_text()
    for _, _, example in blocks("api.md"):
        Path("router.py").write_text(seed)
        exec(example, {"nooa_opt": nooa_opt})
    del sys.modules["router"]
    out = capsys.readouterr().out
    assert "is better than the seed" in out and "Boxes were sent to billing." in out
