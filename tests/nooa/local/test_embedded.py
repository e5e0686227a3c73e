import json
from pathlib import Path

import pytest

from nooa.local.server import without_bounds
from tests.support.command import command

TRIAGE = Path(__file__).parents[3] / "agents/triage.py"


def test_bounds_that_crash_the_grammar_are_dropped_but_fields_of_that_name_stay():
    schema = {"properties": {"maxLength": {"anyOf": [{"type": "string", "maxLength": 400}]}}}
    assert without_bounds(schema) == {"properties": {"maxLength": {"anyOf": [{"type": "string"}]}}}


@pytest.mark.real_model
@pytest.mark.timeout(900)
def test_a_real_model_answers_within_the_schema_and_learns_from_examples(nooa_opt):
    limits = ["--max-rollouts", 100, "--holdout", 0, "--output", "best.py", "--json"]
    result = json.loads(nooa_opt("evolve", TRIAGE, "--suite", "tickets", "--model", "local/360M", *limits).stdout)
    assert result["best"]["score"] > result["seed"]["score"]
    assert (result["cost_unit"], result["spent_usd"]) == ("tokens", 0)
    assert ">>> await self.route(" in Path("best.py").read_text()


@pytest.mark.real_model
@pytest.mark.parametrize(("model", "cause"), [("local/7B", "local/360M"), ("local/missing.gguf", "no model file")])
def test_an_unknown_embedded_model_is_refused(model, cause):
    assert cause in command("eval", TRIAGE, "--suite", "tickets", "--model", model, status=2).err


@pytest.mark.real_model
def test_a_broken_model_file_is_named_without_a_traceback(capfd, tmp_path):
    (tmp_path / "cut.gguf").write_text("GGUF")
    command("eval", TRIAGE, "--suite", "tickets", "--model", f"local/{tmp_path}/cut.gguf", status=2)
    assert capfd.readouterr().err == f"{tmp_path}/cut.gguf is not a whole GGUF file that llama.cpp can read.\n"
