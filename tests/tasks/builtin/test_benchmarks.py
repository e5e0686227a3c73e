"""The public benchmarks. Those that download are given made-up rows by a loopback server."""

import functools
import hashlib
import json
import re
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from nooa_opt.progress import Progress
from nooa_opt.search.evolve import evolve
from nooa_tasks import SuiteError, Task
from nooa_tasks.builtin import arc, banking77, downloads, gsm8k, hotpotqa
from nooa_tasks.builtin.corpus import Corpus
from nooa_tasks.loading.catalogue import load_suite
from tests.support.model_server import cell, prompt_of, value
from tests.support.suites import agent, rollouts, settings_for, write

AGENTS = Path(__file__).parents[3] / "agents"
INTENTS = ("card_arrival", "reverted_card_payment?")


def sums(numbers):
    rows = ({"question": f"What is {n}000 + 1?", "answer": f"Add one.\n#### {n},001"} for n in numbers)
    return "".join(json.dumps(row) + "\n" for row in rows)


def messages(numbers):
    return "text,category\n" + "".join(f"Message {n},{INTENTS[n % 2]}\n" for n in numbers)


def question(n):
    context = [[f"Book{n}", [f"It is by Author{n}."]], [f"Author{n}", ["A writer,", f" born in Town{n}"]]]
    facts = [[f"Book{n}", 0], [f"Author{n}", 1]]
    return {
        "question": f"Book{n}: its author's town?",
        "answer": f"Town{n}",
        "context": context,
        "supporting_facts": facts,
    }


FILES = {
    gsm8k: {"train.jsonl": sums(range(1, 7)), "test.jsonl": sums(range(7, 10))},
    banking77: {"train.csv": messages(range(6)), "test.csv": messages(range(6, 9))},
    hotpotqa: {"hotpotqa_train.json": json.dumps([question(n) for n in range(9)])},
}
TWO_HOPS = """
author = corpus.search(question.split(":")[0])[0]["text"].split()[-1]
return_result(corpus.read(author.rstrip(".")).split()[-1])
"""
SOLUTIONS = {
    "gsm8k": ("arithmetic.py", lambda _: cell("return_result(int(question.split()[2]) + 1)"), cell("return_result(7)")),
    "banking77": (
        "banking.py",
        lambda request: value(INTENTS[int(re.findall(r"Message (\d)", prompt_of(request))[-1]) % 2]),
        value("age_limit"),
    ),
    "hotpotqa": ("multihop.py", lambda _: cell(TWO_HOPS), cell("return_result('Atlantis')")),
}


@pytest.fixture
def github(monkeypatch, tmp_path):
    """Gives the paths that were asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    for module, files in FILES.items():
        for name, content in files.items():
            write(f"github/{module.SOURCE.folder}/{name}", content)
        checksums = {name: hashlib.sha256(content.encode()).hexdigest() for name, content in files.items()}
        monkeypatch.setattr(module, "SOURCE", replace(module.SOURCE, checksums=checksums))
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "github")) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setattr(downloads, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield asked
        server.shutdown()


@pytest.mark.parametrize("suite", SOLUTIONS)
async def test_a_reference_solution_scores_1_a_wrong_one_0_and_evolve_completes(suite, github, serve):
    file, right, wrong = SOLUTIONS[suite]
    seed = AGENTS / file
    assert [rollout.score for rollout in await rollouts(suite, serve(right), agent=seed)] == [1] * 9
    outcome = await evolve(settings_for(suite, serve(lambda _: wrong), seed, max_rollouts=20), Progress())
    assert (outcome.seed.score, bool(outcome.ended)) == (0, True)
    assert len(github) == len(set(github)) > 0


def test_a_download_that_fails_or_is_not_the_pinned_file_is_refused_and_not_kept(github):
    served = Path("github", gsm8k.SOURCE.folder, "test.jsonl")
    served.write_text(sums([1]))
    with pytest.raises(SuiteError, match=r"(?s)does not match.*--data-dir"):
        load_suite("gsm8k")
    served.unlink()
    with pytest.raises(SuiteError, match="404"):
        load_suite("gsm8k")
    assert [file.name for file in Path("cache").rglob("*") if file.is_file()] == ["train.jsonl"]


def test_a_data_folder_is_read_with_no_download(github):
    write("data/train_2.jsonl", sums([1, 2]))
    write("data/test.jsonl", sums([3]))
    tasks = load_suite("gsm8k", data_dir="data").tasks
    assert [(task.expected, task.split) for task in tasks] == [(1001, "search"), (2001, "search"), (3001, "test")]
    assert not github
    write("data/test.jsonl", '{"question": "?", "answer": "many"}')
    with pytest.raises(SuiteError, match=r"test.jsonl, line 1: the answer must end with ####"):
        load_suite("gsm8k", data_dir="data")


def test_a_hotpotqa_agent_gets_one_corpus_for_all_questions_and_no_supporting_facts(github):
    first, second, *_ = load_suite("hotpotqa").tasks
    assert (set(first.inputs), first.inputs["corpus"]) == ({"question", "corpus"}, second.inputs["corpus"])
    assert len(first.inputs["corpus"].args[0]) == 18
    assert hotpotqa.grade(replace(first, expected="yes"), "yes it is").value == 0


def test_the_corpus_ranks_rare_words_above_common_ones():
    corpus = Corpus({"A": "the the the cat", "B": "the okapi", "C": "the dog"})
    assert [found["title"] for found in corpus.search("The Okapi?", k=2)] == ["B", "A"]
    assert corpus.search("zebra") == []


@pytest.mark.parametrize(("name", "sizes"), [("arc", (399, 400)), ("arc2", (1000, 120))])
def test_arc_solutions_score_1_wrong_ones_0_and_search_never_shows_a_test_solution(name, sizes):
    tasks = load_suite(name).tasks
    search, test = ([task for task in tasks if task.split == side] for side in ("search", "test"))
    assert (len(search), len(test)) == sizes
    assert all(arc.grade(task, [[[[0]], grid] for grid in task.expected]).value == 1 for task in tasks)
    assert not any(arc.grade(task, [[[[-1]]] for _ in task.expected]).value for task in tasks)
    assert {str(task.inputs["test"]) for task in search}.isdisjoint(str(task.inputs["test"]) for task in test)


def test_arc_feedback_names_the_wrong_cells_and_shapes_and_a_third_attempt_does_not_count():
    task = Task("t", {}, [[[1, 2]], [[3]]])
    score = arc.grade(task, [[[[1, 5]], [[1]], [[1, 2]]], [[[3]]]])
    assert score.value == 0.5
    assert "(0,1) is 5, expected 2; attempt 2 has shape 1x1, expected 1x2" in score.feedback
    assert [arc.grade(task, answer).value for answer in (None, [], [3, [[[]]]], [[["x"]], [[[None]]]])] == [0] * 4


async def test_evolve_completes_on_arc2(serve):
    agent("(self, train: list[dict], test: list[list[list[int]]]) -> list", "return [[[[-1]]] for _ in test]")
    outcome = await evolve(settings_for("arc2", serve(lambda _: "No idea."), max_rollouts=20), Progress())
    assert (outcome.seed.score, bool(outcome.ended)) == (0, True)
