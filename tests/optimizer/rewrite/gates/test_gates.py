import pytest

from nooa_opt.errors import BadInput
from nooa_opt.tree import Tree
from nooa_tasks import Signature, Task
from tests.support.projects import OneFileGates
from tests.support.sources import AGENT, SAVED_FORMS, edited

ENTRY = Signature("Triage", "solve", {"message": {}}, ("message",), {"enum": ["billing", "shipping"]})
SOLVE = "async def solve(self, message: str) -> Team"
PREDICT = "@strategy(PredictStrategy())"
IMPORT_CLIENT = ("from nooa import", "from nooa.unifiedllm import get_llm_client\nfrom nooa import")
DOCSTRING = ("Choose the team.", "Pick one.")
HELPER = ("message.strip()", "message.lower()")


def objection(*edits, seed=AGENT, tasks=(), **options):
    gates = OneFileGates(seed, ENTRY, tasks, models=["big", "small"], **options)
    return gates.objection(edited(*edits, source=seed), seed)


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        ([("-> str:", "-> str")], "does not parse: expected ':', at `def clean"),
        ([("async def solve", "def solve")], "'await' outside async"),
        ([("# tries", "\0")], "does not parse"),
        ([("# tries", "# attempts")], "tried already"),
        ([("Agent, PredictStrategy", "PredictStrategy, Agent")], "tried already"),
        ([("message.strip()", "tidy(message)")], "tidy is used"),
        ([("def clean", "def tidy")], "self.clean, which is not defined"),
        ([("        return await self.route(text)\n", "")], "cut short"),
        ([("async def route", "def route")], "must be `async def`"),
        ([("route(self, message: str) -> Team", "route(self, message: str)")], "needs a return type"),
        ([("billing: charges", "billing: charges }")], "unmatched brace"),
        ([("billing: charges", "Try {LIMIT} times.")], "cannot see LIMIT"),
        ([("import Agent,", "import Agent, CodeActConfig,")], "imported from nooa.config"),
        ([IMPORT_CLIENT, (PREDICT, "@strategy(PredictStrategy(), llm=get_llm_client('huge'))")], "huge is not allowed"),
        ([('"""Choose', 'f"""{LIMIT} Choose')], "f-string"),
        ([("class Triage", "class New(Agent):\n    async def go(self) -> str: ...\nclass Triage")], "Nothing uses"),
        ([("def solve", "def run")], "Triage.solve is gone"),
        ([("class Triage", "class Router")], "Triage.solve is gone"),
        ([(SOLVE, SOLVE.replace("str", "str, tone: str"))], "must stay"),
        ([(SOLVE, SOLVE.replace("str", "int"))], "must stay"),
        ([(SOLVE, SOLVE.replace("Team", "list[Team]"))], "must still return Team"),
        ([('"shipping"]', '"shipping", "other"]')], "must still return Team"),
    ],
)
def test_a_flawed_rewrite_is_refused_with_its_reason(edits, why):
    assert why in objection(*edits)


@pytest.mark.parametrize(
    "edits",
    [
        [DOCSTRING],
        [(SOLVE, SOLVE.replace("str", "str, tone: str = ''"))],
        [("import Literal", "import Annotated, Literal"), (SOLVE, SOLVE.replace("Team", "Annotated[Team, 'one']"))],
        [("route(self, message: str) -> Team", "route(self, text: str) -> str")],
        [IMPORT_CLIENT, (PREDICT, "@strategy(PredictStrategy(), llm=get_llm_client('small'))")],
    ],
)
def test_a_sound_rewrite_passes(edits):
    assert objection(*edits) is None


@pytest.mark.parametrize("saved", SAVED_FORMS)
def test_a_rewrite_is_a_duplicate_once_remembered(saved):
    gates, child = OneFileGates(saved(AGENT), ENTRY, []), saved(edited(DOCSTRING))
    assert gates.objection(child, saved(AGENT)) is None
    gates.remember(Tree(child))
    assert "tried already" in gates.objection(child, saved(AGENT))


def test_the_entry_may_narrow_its_type_and_gain_fields_but_not_lose_them():
    assert (
        objection(('str) -> str:\n        "', 'str) -> Team:\n        "'), seed=edited((SOLVE, SOLVE[:-4] + "str")))
        is None
    )
    seed = edited((SOLVE, SOLVE[:-4] + "Pick"), ("LIMIT = 3", "class Pick:\n    team: Team\nLIMIT = 3"))
    assert objection(("    team: Team", "    why: str\n    team: Team"), seed=seed) is None
    assert "must still return Pick" in objection(("    team: Team", "    label: Team"), seed=seed)


def test_a_flaw_of_the_seed_is_not_held_against_its_rewrites():
    assert objection(DOCSTRING, seed=edited(("message.strip()", "injected(message)"))) is None


NEW_HELPER = ("LIMIT = 3", "def tidy(text):\n    return text.title()\nLIMIT = 3")


@pytest.mark.parametrize(
    ("options", "allowed", "refused"),
    [
        ({"freeze": ["Triage.clean"]}, [DOCSTRING], [HELPER]),
        ({"freeze": ["clean"]}, [DOCSTRING], [DOCSTRING, ("# both ends", "")]),
        ({"freeze": ["Triage"]}, [("= 3", "= 4")], [DOCSTRING]),
        ({"freeze": ["LIMIT"]}, [HELPER], [("class Triage", "LIMIT += 1\nclass Triage")]),
        ({"freeze": ["LIMIT"]}, [HELPER], [("class Triage", "from math import e as LIMIT\nclass Triage")]),
        ({"freeze": ["docstrings"]}, [HELPER], [DOCSTRING]),
        ({"only": ["docstring"]}, [DOCSTRING], [DOCSTRING, HELPER]),
        ({"only": ["docstring"]}, [DOCSTRING], [(PREDICT, "")]),
        ({"only": ["docstring,helper"]}, [DOCSTRING, HELPER], [(PREDICT, "")]),
        ({"only": ["docstring", "route"]}, [DOCSTRING], [("You route", "You sort")]),
        ({"only": ["clean"]}, [NEW_HELPER, ("message.strip()", "tidy(message)")], [NEW_HELPER, HELPER]),
    ],
)
def test_only_and_freeze_are_enforced(options, allowed, refused):
    assert objection(*allowed, **options) is None
    assert any(word in objection(*refused, **options) for word in ("frozen", "leaves alone", "may change"))


@pytest.mark.parametrize(
    "mark",
    [
        ("# Staff type in haste.", "# nooa-opt: freeze"),
        ("-> str:", "-> str:  # nooa-opt: freeze, as it is audited"),
        ("# both ends", "\n        #nooa-opt:freeze"),
    ],
)
def test_a_comment_freezes_its_symbol_and_cannot_be_removed(mark):
    seed = edited(mark)
    assert objection(DOCSTRING, seed=seed) is None
    assert "Triage.clean is frozen" in objection(HELPER, seed=seed)
    assert "Triage.clean is frozen" in objection(DOCSTRING, mark[::-1], seed=seed)


def test_the_freeze_comment_inside_a_string_is_text():
    assert objection(DOCSTRING, seed=edited(("billing: charges", "# nooa-opt: freeze"))) is None


@pytest.mark.parametrize(
    ("options", "why"),
    [({"only": ["Triage.rout"]}, "Did you mean Triage.route"), ({"only": ["route"], "freeze": ["Triage"]}, "frozen")],
)
def test_a_scope_that_makes_no_sense_is_bad_input(options, why):
    with pytest.raises(BadInput, match=why):
        OneFileGates(AGENT, ENTRY, [], **options)


def suite(*pairs):
    return [Task(str(number), {"message": given}, expected) for number, (given, expected) in enumerate(pairs)]


LONG = "Natalia sold clips to 48 of her friends in April, and then she sold half as many clips in May. How many in all?"
TICKETS = suite(
    ("My parcel never left the depot in Leeds", "shipping"),
    ("Order A-99812 was charged twice", "billing"),
    ("我的包裹到现在还没有送到", "shipping"),
    *[(f"I would like a refund for item {n}", "billing") for n in range(6)],
)
SUMS = suite((LONG, 7212), ("Weng earns $12 an hour", 1050), ("Who wrote it?", "The Society of Quiet Friends"))
GRID = [[1, 2, 3, 4], [5, 6, 7, 8], [9, 1, 2, 3], [4, 5, 6, 0]]
GRIDS = suite(([GRID], [GRID[::-1]]), ([[[0, 1]]], [[[1, 0]]]), ([[[2]]], [[[3]]]))
SMALL_SUMS = suite(*[(f"Sum number {n}", n % 15) for n in range(60)], ("Weng earns $12 an hour", 10))
INTENTS = suite(*[(f"Message number {n}", f"card_about_to_expire_{n % 30}") for n in range(40)])
NUMBERS = suite((17, 289), (23, 529), (31, 961), (40, 1600))


def code(text):
    return "# Clean it first.", text.replace("\n", "\n        ")


def prose(text):
    return "billing: charges", text.replace("\n", "\n        ")


@pytest.mark.parametrize(
    ("tasks", "edit"),
    [
        (TICKETS, code("table = {'my parcel never left the depot in leeds': 'shipping'}")),
        (TICKETS, code("if 'never left the depot' in message:\n    return 'shipping'")),
        (TICKETS, code("if 'Order A-99812' in message:\n    return 'billing'")),
        (TICKETS, prose('For "My parcel never left\nthe depot in Leeds!", say shipping.')),
        (TICKETS, prose("我的包裹到现在还没有送到: shipping")),
        (TICKETS, prose(">>> other('Order A-99812 was charged twice')\n'billing'")),
        (SUMS, prose(f"If asked '{LONG[:80]}', say 72.")),
        (SUMS, code("if message.startswith('Weng'):\n    return 1050")),
        (SUMS, code("table = {0x3FA: 'The Society of Quiet Friends'}")),
        (SMALL_SUMS, code("if 'Weng' in message:\n    return 10")),
        (GRIDS, code(f"if message == [{GRID}]:\n    return []")),
        (GRIDS, code(f"known = {tuple(map(tuple, GRID[::-1]))}")),
        (NUMBERS, code("table = {17: 289, 23: 529, 31: 961}")),
    ],
)
def test_special_casing_a_task_is_refused(tasks, edit):
    assert "hard-codes" in objection(edit, tasks=tasks)


@pytest.mark.parametrize(
    ("tasks", "edit"),
    [
        (TICKETS, code("if 'would like a refund' in message:\n    return 'billing'")),
        (TICKETS, code("words = {'parcel': 'shipping', 'depot': 'shipping', 'charged': 'billing'}")),
        (TICKETS, prose("billing: refunds, and being charged twice\nshipping: a parcel that never left")),
        (TICKETS, prose(">>> await self.route(message='Order A-99812 was charged twice')\n'billing'")),
        (SUMS, code("units = {'hour': 3600, 'dozen': 12, 'half': 0.5}")),
        (INTENTS, code(f"labels = {[task.expected for task in INTENTS]}")),
        (GRIDS, code("steps = [(0, 1), (1, 0), (0, -1), (-1, 0)]")),
        (NUMBERS, code("if message == 17:\n    message = 0")),
    ],
)
def test_general_rules_labels_and_declared_examples_pass(tasks, edit):
    assert objection(edit, tasks=tasks) is None


def test_what_the_seed_already_quotes_is_not_held_against_a_rewrite():
    seed = edited(prose("Such as: My parcel never left the depot in Leeds"))
    assert objection(("Such as:", "For example:"), seed=seed, tasks=TICKETS) is None


@pytest.mark.parametrize(
    ("old", "new", "allowed"),
    [
        ("str | None", "Optional[str]", True),
        ("str | None", "str", True),
        ("list[dict]", "List[dict[str, int]]", True),
        ("str", "str | None", False),
        ("list[int]", "list", False),
    ],
)
def test_the_entry_may_spell_or_narrow_its_return_type_but_not_widen_it(old, new, allowed):
    seed = edited(("import Literal", "import List, Literal, Optional"), (SOLVE, SOLVE.replace("Team", old)))
    assert (objection((f'-> {old}:\n        """Route', f'-> {new}:\n        """Send'), seed=seed) is None) == allowed


@pytest.mark.parametrize(("typed", "meant"), [("frozen", "freeze"), ("freez", "freeze"), ("tuned 1..5", "tune")])
def test_a_mistyped_mark_is_refused_rather_than_ignored(typed, meant):
    with pytest.raises(BadInput, match=f"Did you mean `{meant}`"):
        objection(DOCSTRING, seed=edited(("# tries", f"# nooa-opt: {typed}")))


def test_a_comment_that_only_speaks_of_the_optimizer_is_no_mark():
    assert objection(DOCSTRING, seed=edited(("# tries", "# nooa-opt: the tool that rewrites this file"))) is None


def test_the_same_words_in_another_order_are_no_duplicate():
    assert objection(("Choose the team.", "Choose team the.")) is None


@pytest.mark.parametrize("margin", ["", "    "])
def test_a_mark_below_the_last_definition_is_refused(margin):
    with pytest.raises(BadInput, match="marks nothing"):
        objection(DOCSTRING, seed=f"{AGENT}{margin}# nooa-opt: freeze\n")


@pytest.mark.parametrize("mark", ["\n\n        # nooa-opt: freeze", "  # nooa-opt freeze"])
def test_a_mark_at_the_end_of_a_body_freezes_that_method(mark):
    seed = edited(("message.strip()", f"message.strip(){mark}"))
    assert OneFileGates(seed, ENTRY, []).scope.frozen == ["Triage.clean"]


@pytest.mark.parametrize("scope", [{"freeze": ["Out"]}, {"only": ["docstring"]}])
def test_the_order_of_fields_is_held_to_the_scope(scope):
    seed = AGENT + "\n\nclass Out:\n    team: str\n    why: str\n"
    assert objection(("team: str\n    why", "why: str\n    team"), seed=seed, **scope).startswith("Out ")
