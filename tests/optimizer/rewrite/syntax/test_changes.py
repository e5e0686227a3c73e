import pytest

from nooa_opt.rewrite.syntax.changes import changes, notices
from tests.support.sources import AGENT, SAVED_FORMS, edited

PREDICT = "@strategy(PredictStrategy())"
SOLVE = "    async def solve"


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("Choose the team.", "Pick one."), ("Triage.route", "changed", ("docstring",))),
        (("You route", "You sort"), ("Triage", "changed", ("docstring",))),
        (("route(self, message: str)", "route(self, text: str)"), ("Triage.route", "changed", ("signature",))),
        (('"shipping"]', '"shipping", "other"]'), ("Team", "changed", ("signature",))),
        (("message.strip()", "message.lower()"), ("Triage.clean", "changed", ("helper",))),
        ((PREDICT, "@strategy(CodeActStrategy())"), ("Triage.route", "changed", ("strategy",))),
        ((PREDICT, "@strategy(PredictStrategy(), llm=small)"), ("Triage.route", "changed", ("model",))),
        ((PREDICT, "@strategy(PredictStrategy(), {'a': 1})"), ("Triage.route", "changed", ("context",))),
        (("(Agent)", "(Agent, event_query=EventQuery.last_n(2))"), ("Triage", "changed", ("context",))),
        (("# Clean it first.", "self.context['a'] = 1"), ("Triage.solve", "changed", ("context",))),
        (("route(text)", "route(text, llm=big)"), ("Triage.solve", "changed", ("helper", "model"))),
        (("        ...\n", "        return 'billing'\n"), ("Triage.route", "changed", ("helper", "strategy"))),
        (("# Staff", "# People"), ("Triage.clean", "changed", ())),
        ((SOLVE, f"    def two(self):\n        return 2\n\n{SOLVE}"), ("Triage.two", "added", ("helper",))),
        (("LIMIT = 3  # tries\n", ""), ("LIMIT", "removed", ("helper",))),
        (("LIMIT = 3", "small = get_llm_client('m')\nLIMIT = 3"), ("small", "added", ("model",))),
    ],
)
def test_a_change_is_labelled_with_its_symbol_and_surfaces(edit, expected):
    (change,) = changes(AGENT, edited(edit))
    assert (change.symbol, change.kind, change.surfaces) == expected


@pytest.mark.parametrize("saved", SAVED_FORMS)
def test_a_change_holds_both_texts_with_their_comments(saved):
    (change,) = changes(saved(AGENT), saved(edited(("strip()", "lower()"))))
    assert change.before.split() == change.after.replace("lower", "strip").split()
    assert change.before.strip().startswith("# Staff")
    assert change.before.strip().endswith("# both ends")


@pytest.mark.parametrize(
    ("line", "code", "kinds"),
    [
        ("import re", "re.sub('a', '', message)", ["import"]),
        ("from subprocess import run as go", "go(message)", ["import", "process"]),
        ("import urllib.request", "urllib.request.urlopen(message)", ["import", "network"]),
        ("", "open(message).read()", ["file"]),
        ("", "eval(message)", ["dynamic"]),
        ("from nooa.config import PredictConfig", "message.replace('a', 'b')", []),
    ],
)
def test_new_imports_and_new_reach_are_pointed_out(line, code, kinds):
    after = edited(("from typing", f"{line}\nfrom typing"), ("message.strip()", code))
    assert [notice.kind for notice in notices(AGENT, after)] == kinds
    assert notices(after, after.replace("both ends", "as before")) == []


def test_examples_are_pointed_out_as_the_users_data():
    after = edited(("billing: charges", ">>> await self.route(message='My card 4242 failed')\n        'billing'"))
    (notice,) = notices(AGENT, after)
    assert (notice.kind, notice.symbol) == ("examples", "Triage.route")
    assert "your data" in notice.text


def test_fields_in_another_order_are_a_change_of_signature():
    before, after = "class Out:\n    team: str\n    why: str\n", "class Out:\n    why: str\n    team: str\n"
    (change,) = changes(before, after)
    assert (change.symbol, change.surfaces, change.after) == ("Out", ("signature",), "    why: str\n    team: str\n")


def test_reach_on_a_class_line_is_noticed():
    before = "class Triage(Agent):\n    def greet(self): ...\n"
    (notice,) = notices(before, before.replace("Agent", "Agent, context=open('notes').read()"))
    assert notice.text == "Triage now uses files: open."


@pytest.mark.parametrize("prompt", [">>>", r"\x3e>>"])
def test_an_example_is_noticed_however_its_docstring_is_spelled(prompt):
    source = 'class A:\n    async def f(self, x):\n        """Answer.\n{}        """\n        ...\n'
    example = f"\n        {prompt} await self.f(x=1)\n        2\n"
    assert [notice.kind for notice in notices(source.format(""), source.format(example))] == ["examples"]
