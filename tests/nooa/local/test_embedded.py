import asyncio
import json
import re
from pathlib import Path

import pytest

from nooa.local.client import complete
from nooa.local.server import without_bounds
from tests.support.command import command

TRIAGE = Path(__file__).parents[3] / "agents/triage.py"


def test_bounds_that_crash_the_grammar_are_dropped_but_fields_of_that_name_stay():
    schema = {"properties": {"maxLength": {"anyOf": [{"type": "string", "maxLength": 400}]}}}
    assert without_bounds(schema) == {"properties": {"maxLength": {"anyOf": [{"type": "string"}]}}}


@pytest.mark.real_model
@pytest.mark.timeout(900)
def test_a_real_model_answers_within_the_schema_and_learns_from_examples(nooa_opt):
    limits = ["--max-rollouts", 40, "--holdout", 0, "--output", "best.py", "--json"]
    result = json.loads(nooa_opt("evolve", TRIAGE, "--suite", "tickets", "--model", "local/360M", *limits).stdout)
    assert result["best"]["score"] > result["seed"]["score"]
    assert (result["cost_unit"], result["spent_usd"]) == ("tokens", 0)
    assert re.search(r">>> await self\._?route\(|best\.examples\.jsonl", Path("best.py").read_text())


@pytest.mark.real_model
@pytest.mark.parametrize(("model", "cause"), [("local/7B", "local/360M"), ("local/missing.gguf", "no model file")])
def test_an_unknown_embedded_model_is_refused(model, cause):
    assert cause in command("eval", TRIAGE, "--suite", "tickets", "--model", model, status=2).err


@pytest.mark.real_model
def test_a_broken_model_file_is_named_without_a_traceback(capfd, tmp_path):
    (tmp_path / "cut.gguf").write_text("GGUF")
    command("eval", TRIAGE, "--suite", "tickets", "--model", f"local/{tmp_path}/cut.gguf", status=2)
    assert capfd.readouterr().err == f"{tmp_path}/cut.gguf is not a whole GGUF file that llama.cpp can read.\n"


@pytest.mark.real_model
async def test_requests_at_once_keep_their_own_schema_seed_and_failure():
    def ask(text, **options):
        return complete({"model": "local/360M", "messages": [{"role": "user", "content": text}], **options})

    def only(word):
        return {"json_schema": {"schema": {"enum": [word]}}}

    story = {"temperature": 1, "max_tokens": 12}
    abandoned = asyncio.create_task(ask("Count to a thousand.", max_tokens=4000))
    *replies, refusal = await asyncio.gather(
        ask("Say yes.", response_format=only("Zürich")),
        ask("Say yes.", response_format=only("qxz")),
        *(ask("Invent a story.", seed=seed, **story) for seed in (1, 2)),
        ask("word " * 9000),
        return_exceptions=True,
    )
    abandoned.cancel()
    first, second, *stories = (reply["message"]["content"] for reply in replies)
    assert (json.loads(first), json.loads(second)) == ("Zürich", "qxz")
    assert stories[0] != stories[1]
    assert "context window" in str(refusal)
    assert "Paris" in (await ask("What is the capital of France?", stop="."))["message"]["content"]
