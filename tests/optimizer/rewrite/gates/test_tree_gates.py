import ast
from dataclasses import replace

import pytest

from nooa_opt.errors import BadInput
from nooa_opt.rewrite.edits.retarget import with_model
from nooa_opt.rewrite.gates.checks import DUPLICATE, Gates
from nooa_opt.tree import ENTRY
from nooa_tasks import Signature, Task
from tests.support.projects import GUIDE, SEED, changed, project

RATES, RISK = "src/shop/rates.py", "src/shop/risk.py"
TAX, WINDOW, THREATS = (RATES, "return 0", "return 1"), (GUIDE, "14 days", "30 days"), (RISK, "threats", "danger")
LEEDS = "My parcel never left the depot in Leeds"
TASKS = [Task(str(n), {"message": text}, f"code {n}") for n, text in enumerate([LEEDS, "zebra?", "kettle?", "hello"])]


def gates(seed=SEED, **options):
    return Gates(project(seed), Signature("Desk", "solve"), TASKS, models=["big"], **options)


def objection(*edits, seed=SEED, **options):
    return gates(seed, **options).objection(changed(*edits, tree=seed), seed)


def test_sound_edits_to_several_files_pass_once():
    helper = [("src/shop/vat.py", "", "VAT = 5\n"), (RATES, "RATE = 2", "from .vat import VAT\n\nRATE = VAT")]
    held, child = gates(), changed(TAX, WINDOW, THREATS, *helper)
    assert held.objection(child, SEED) is None
    held.remember(child)
    assert held.objection(changed((RATES, "return 1", "return  1  # one"), tree=child), SEED) == DUPLICATE
    assert held.objection(changed((GUIDE, "# Refunds", "# Returns"), tree=child), SEED) is None


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ((RATES, "return 0", "return ("), f"In {RATES}: The file does not parse"),
        (("limits.json", "}", ""), "In limits.json: The file does not parse"),
        ((GUIDE, "refund.\n---", "refund."), "front matter is gone"),
        ((RATES, "return 0", "return vat"), f"In {RATES}: The name vat is used"),
        ((RATES, "def fee", "def charge"), f"src/shop/desk.py uses fee from {RATES}, which does not define it"),
        ((RISK, "class RiskAgent", "RiskAgent2 = 1\nclass Risk"), "Nothing uses the new class Risk"),
        ((ENTRY, "import LIMIT", "import LIMIT, MOST"), "uses MOST from src/shop/settings.py"),
        ((RATES, "RATE = 2", "from shop.vat import RATE"), "imports src/shop/vat.py, which does not exist"),
        ((RISK, "risky: bool", "level: int"), "Desk.solve must still return Verdict"),
        ((RISK, "(Agent)", "(Agent, llm=Agent.get_llm_client('other'))"), "other is not allowed"),
        ((RISK, "(Agent)", "(Agent, llm=Agent.get_llm_client('big', api_base='x'))"), "must keep the endpoint"),
        ((RATES, "return 0", f"return amount == {LEEDS!r}"), "hard-codes the input"),
        ((GUIDE, "None yet.", f"If they say “{LEEDS}”, refund."), "hard-codes the input"),
        ((GUIDE, "None yet.", "| zebra | code 1 |"), "hard-codes the answer"),
        (("limits.json", '"most": 1', '"zebra": "code 1"'), "hard-codes the answer"),
        (("src/shop/settings.py", "", "LIMIT = 6\n"), "--edit src/shop/settings.py"),
    ],
)
def test_each_gate_looks_at_every_file(edit, why):
    assert why in objection(edit)


def test_each_turn_of_a_conversation_is_guarded_against_hard_coding():
    talks = [replace(task, inputs={}, expected=None, turns=(task, TASKS[-1])) for task in TASKS]
    child = changed((GUIDE, "None yet.", "| zebra | code 1 |"))
    assert "hard-codes" in Gates(project(), Signature("Desk", "solve"), talks).objection(child, SEED)


def test_a_new_client_must_have_the_endpoint_of_one_in_any_file():
    maker = "from nooa.unifiedllm.registry import get_llm_client\n\nLLM = get_llm_client('big'{})\n"
    seed = changed(("src/shop/llm.py", "", maker.format(", api_base='ours'")))
    assert "api_base='ours'" in objection((RATES, "", maker.format("")), seed=seed)
    assert objection((RATES, "", maker.format(", api_base='ours'")), seed=seed) is None


def test_a_type_that_an_earlier_edit_moved_is_still_held_to_the_contract():
    verdict = "class Verdict:\n    risky: bool\n"
    seed = changed((ENTRY, ", Verdict", ""), (ENTRY, "class Desk", f"{verdict}\nclass Desk"))
    moved = changed((ENTRY, verdict, "from shop.kinds import Verdict\n"), ("src/shop/kinds.py", "", verdict), tree=seed)
    held = gates(seed)
    assert held.objection(moved, seed) is None
    assert held.objection(changed((ENTRY, "{message} ", "{message}: "), tree=moved), moved) is None
    assert "must still return" in held.objection(changed(("src/shop/kinds.py", "risky", "bad"), tree=moved), moved)


def test_the_seeds_own_faults_are_excused():
    seed = changed((RATES, "RATE = 2", "from shop.gone import RATE"), ("skills/a.py", "", "def {{ name }}():\n"))
    assert objection(TAX, ("skills/a.py", "name", "title"), seed=seed) is None


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("RiskAgent", THREATS, TAX),
        ("assess", THREATS, WINDOW),
        (f"{RISK}::RiskAgent.assess", THREATS, (ENTRY, "{message} ", "{message}: ")),
        (f"./{RATES}", TAX, THREATS),
        ("src/shop/desk.py", (ENTRY, "{message} ", "{message}: "), TAX),
        ("skills", ("skills/new.md", "", "New.\n"), TAX),
        (f"{GUIDE}::Window", (GUIDE, "refund(order)", "refund(it)"), (GUIDE, "None yet", "None")),
        ("docstring", WINDOW, TAX),
    ],
)
def test_only_and_freeze_name_symbols_sections_files_and_folders(name, inside, outside):
    assert objection(inside, only=[name]) is None
    assert objection(inside, outside, only=[name])
    assert objection(outside, freeze=[name]) is None
    assert objection(inside, outside, freeze=[name])


def test_under_only_a_new_file_must_be_used_by_what_may_change():
    helper = ("src/shop/vat.py", "", '"""Tax."""\n\nVAT = 5\n')
    use = [(RATES, "RATE = 2", "from shop.vat import VAT\n\nRATE = 2"), (RATES, "return 0", "return VAT")]
    assert objection(helper, *use, only=["tax"]) is None
    assert "src/shop/vat.py" in objection(helper, TAX, only=["tax"])


def test_a_comment_freezes_a_symbol_in_any_file():
    seed = changed((RATES, "def tax", "# nooa-opt: freeze\ndef tax"))
    assert objection(TAX, seed=seed) == f"{RATES}::tax is frozen, but was changed."


@pytest.mark.parametrize(
    ("name", "why"), [("LIMIT", "Add --edit src/shop/settings.py"), ("RiskAgnt", "Did you mean RiskAgent")]
)
def test_a_name_that_is_not_editable_says_what_to_do(name, why):
    with pytest.raises(BadInput, match=why):
        gates(only=[name])


def test_unchanged_files_are_not_parsed_again(monkeypatch):
    seed = SEED | {f"src/shop/m{n}.py": f"from shop import rates\nA = {n}\n" for n in range(200)}
    held, parse, parsed = gates(seed, freeze=["fee"]), ast.parse, []
    parent = seed | {f"src/shop/m{n}.py": f"A = -{n}\n" for n in range(50)}
    assert held.objection(changed(TAX, tree=parent), parent) is None
    monkeypatch.setattr(ast, "parse", lambda text, *more: parsed.append(text) or parse(text, *more))
    assert held.objection(changed((RATES, "return 0", "return 77"), tree=parent), parent) is None
    assert parsed and not any("A = " in text for text in parsed)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "é = get_llm_client('old', api_key=K, top_p=1)  # old\r\n",
            "é = get_llm_client('openai/new', api_key=K, top_p=1)  # old\r\n",
        ),
        ('M = os.getenv("M", "openai/old")\nget_llm_client(M)', 'M = os.getenv("M", "openai/new")\nget_llm_client(M)'),
        ('CompletionClient(api_key=K, model="groq/old")', 'CompletionClient(model="openai/new")'),
        ('get_llm_client("claude-2", seed=1, api_key=K)', 'get_llm_client("openai/new", seed=1)'),
        ('get_llm_client("groq/old", api_base=U, api_key=K)', 'get_llm_client("openai/new", api_base=U, api_key=K)'),
        ('get_llm_client(("groq/old"), api_key=K)', 'get_llm_client(("openai/new"))'),
        ('get_llm_client("openai/small")', 'get_llm_client("openai/small")'),
        ("get_llm_client(config.model)", "get_llm_client(config.model)"),
    ],
)
def test_another_model_keeps_the_clients_settings_but_not_another_providers_key(before, after):
    assert with_model(before, ["openai/new", "openai/small"]) == after
