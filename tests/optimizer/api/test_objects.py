import linecache
from pathlib import Path

import pandas as pd
import pytest

import nooa_opt
from nooa_opt.api.class_source import source_of
from nooa_opt.api.objects import as_options
from nooa_opt.config import inherited
from nooa_opt.settings import Settings
from nooa_tasks import SuiteError, Task
from nooa_tasks.loading.catalogue import load_suite, with_scorer
from tests.support import shop
from tests.support.command import command
from tests.support.model_server import prompt_of, value

ROWS = [dict(zip(("message", "expected"), line.split(","), strict=True)) for line in shop.cases(8).splitlines()]


def notebook(*cells):
    """Runs cells as IPython does: under names that only `linecache` knows, and with their history in `_ih`."""
    namespace = {"__name__": "__main__", "_ih": list(cells)}
    for number, cell in enumerate(cells):
        name = f"<cell {id(cells)} {number}>"
        linecache.cache[name] = (len(cell), None, cell.splitlines(keepends=True), name)
        exec(compile(cell, name, "exec"), namespace)
    return namespace


def test_a_class_a_frame_and_a_function_make_a_run_that_another_starts_from(serve):
    router, server = notebook(shop.AGENT, "answers = ['secret']")["Router"], serve(shop.model)
    models = {"model": "openai/task", "api_base": server.url, "price": "openai/task=1,4"}
    options = {"suite": pd.DataFrame(ROWS), "scorer": lambda task, answer: answer == task.expected, **models}
    first = nooa_opt.evolve(router, max_rollouts=12, operator="examples", seed=3, **options)
    assert "# naïve" in first.source("seed") and "secret" not in first.source("seed")
    assert set(first.rollouts("seed").feedback) - {"Correct."} == {"Expected 'shipping', got 'billing'."}
    with pytest.raises(nooa_opt.BadInput, match="cannot tell right from wrong"):
        nooa_opt.evolve(start_from="r1", holdout=0, scorer=lambda task, answer: 1)
    taken = nooa_opt.load("r2").review.settings
    assert (taken.agent, taken.seed, taken.api_base) == (first.review.settings.agent, 3, server.url)


def test_a_class_brings_the_statements_that_it_needs_and_no_others():
    cells = notebook(
        "import json, nooa\nimport os.path\nLIMIT = 1\nrows = [1]",
        "LIMIT = 2; WORDS = ['a']\nWORDS.append('b')\nLIMIT += 1\ndef cut(x):\n    return x[:LIMIT] + WORDS",
        "class A(nooa.Agent):\n    def run(self, rows):\n        return None",
        "class A(nooa.Agent):\n    def run(self, rows):\n        return cut(rows)\nprint(rows)",
    )
    source = source_of(cells["A"])
    assert notebook(source)["A"].run(None, [1, 2, 3, 4]) == [1, 2, 3, "a", "b"]
    assert not any(text in source for text in ("os.path", "LIMIT = 1", "rows = ", "None", "print"))
    with pytest.raises(nooa_opt.BadInput, match="source of lost"):
        source_of(notebook("class A:\n    def run(self):\n        return lost")["A"])


def test_a_class_from_a_module_is_its_file(monkeypatch):
    Path("own_router.py").write_text(shop.AGENT)
    monkeypatch.syspath_prepend(".")
    named = as_options({"agent": __import__("own_router").Router, "entry": "route"})
    assert (named["agent"].resolve(), named["entry"]) == (Path("own_router.py").resolve(), "Router.route")


def test_a_frames_gaps_dates_and_arrays_are_cells_and_tasks_stay_as_they_are():
    frame = pd.DataFrame({"n": [1.5, None], "day": pd.to_datetime(["2024-01-31", None]), "expected": ["a", "b"]})
    frame["tags"] = [pd.Series([1, 2]).to_numpy()] * 2
    suite = load_suite(str(as_options({"suite": frame})["suite"]))
    assert [list(task.inputs.values()) for task in suite.tasks] == [
        [1.5, "2024-01-31T00:00:00", [1, 2]],
        [None, None, [1, 2]],
    ]
    tasks = [Task("a", {"text": "a"}, "x")]
    assert load_suite(as_options({"suite": tasks})["suite"]).tasks == tasks
    with pytest.raises(SuiteError, match="Pass it again"):
        with_scorer(suite, "nooa_tasks.in_memory:given_0", None)


def test_another_model_inherits_no_endpoint_and_another_reflector_no_stale_price():
    models = {"model": ("a",), "reflector": "b", "api_base": "http://127.0.0.1:1", "price": ("a=1,1", "b=1,1")}
    earlier = Settings(agent="agent.py", suite="cases.csv", start_from="r1", **models)
    assert inherited(earlier, {"model": ("c",)}) == {"agent": "agent.py", "suite": "cases.csv"}
    assert inherited(earlier, {"reflector": "c"})["price"] == ("a=1,1",)


def test_the_judge_has_its_own_model_and_its_agreement_with_the_labels_is_told(serve):
    def model(request):
        if request["model"] != "judge":
            return value("billing")
        return f"<think>\n[[ ## grade ## ]]\n0\n</think>\nGrade: {0 if 'box 1' in prompt_of(request) else 4}"

    shop.write_files(rows=4)
    options = ["--judge", "openai/judge", "--price", "openai/judge=1,1", *serve(model).options(), "--json"]
    said = command("eval", "agent.py", "--suite", "cases.csv", *options)
    assert said.json["score"] == 0.75
    assert "agrees with the labels on 2 of 4 answers" in said.err


def test_check_reruns_a_break_and_runs_what_must_pass_whatever_the_limit(serve):
    Path("agent.py").write_text(shop.BETTER)
    rows = [f"where is box {n},shipping,yes\n" if n < 3 else f"invoice {n},billing,yes\n" for n in range(10)]
    Path("cases.csv").write_text("message,expected,must_pass\n" + "".join(rows))
    options = ["check", "agent.py", "--suite", "cases.csv", *(server := serve(shop.model)).options()]
    command(*options, "--update", "--limit", 1)
    Path("agent.py").write_text(shop.AGENT)
    said = command(*options, "--junit", "a.xml", "--markdown", "a.md", "--min-score", 0.8, "--json", status=1)
    assert said.json["failures"] == ["min_score", "must_pass", "broken"]
    assert len(server.requests) == 10 + 10 + 3 * 3
    assert all("cases.csv, row 3" in Path(name).read_text() for name in ("a.xml", "a.md"))
