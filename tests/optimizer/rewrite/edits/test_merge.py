from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_opt.rewrite.edits.merge import MergeConflict, merge
from nooa_opt.rewrite.edits.restructuring import wrapped
from tests.support.sources import AGENT, SAVED_FORMS, edited

DOCSTRING = ("Choose the team.", "Choose the team. Refunds are billing.")
HELPER = ("message.strip()", "message.strip().lower()")
CONSTANT = ("LIMIT = 3", "LIMIT = 5")
COMMENT = ("# Staff type in haste.", "# Everyone types in haste.")
CLASS_DOCSTRING = ("You route messages", "You carefully route messages")
CLASS_HEAD = ("Triage(Agent)", "Triage(Agent, context={'tone': 'brief'})")
NEW_METHOD = ("    async def solve", "    def shout(self, text):\n        return text.upper()\n\n    async def solve")
NEW_NAME = ("import Agent, ", "import Agent, Context, ")
OTHER_NAME = ("PredictStrategy, strategy", "PredictStrategy, hidden, strategy")
HEADER = ("# Copyright Zoë", "# Copyright 2027 Zoë")
EDITS = [DOCSTRING, HELPER, CONSTANT, CLASS_DOCSTRING, CLASS_HEAD, NEW_METHOD, NEW_NAME, OTHER_NAME, HEADER]


@given(st.lists(st.sampled_from("otbn"), min_size=len(EDITS), max_size=len(EDITS)), st.sampled_from(SAVED_FORMS))
def test_edits_to_different_symbols_all_arrive(sides, saved):
    def made_by(*who):
        return saved(edited(*(edit for edit, side in zip(EDITS, sides, strict=True) if side in who)))

    assert merge(saved(AGENT), made_by("o", "b"), made_by("t", "b")) == made_by("o", "t", "b")


@pytest.mark.parametrize(
    ("ours", "theirs", "symbol"),
    [
        (DOCSTRING, ("Choose the team.", "Pick one."), "Triage.route"),
        (COMMENT, HELPER, "Triage.clean"),
        (CLASS_DOCSTRING, ("You route", "You sort"), "Triage"),
        (("LIMIT = 3  # tries\n", ""), CONSTANT, "LIMIT"),
        (("LIMIT = 3  # tries\n", ""), ("message.strip()", "message[:LIMIT]"), "LIMIT"),
    ],
)
def test_a_conflict_names_its_symbol(ours, theirs, symbol):
    with pytest.raises(MergeConflict) as conflict:
        merge(AGENT, edited(ours), edited(theirs))
    assert conflict.value.symbols == (symbol,)


def test_removing_a_method_that_the_other_side_now_calls_is_a_conflict():
    calls_it = edited(NEW_METHOD, ("message.strip()", "self.shout(message)"))
    with pytest.raises(MergeConflict, match=r"Triage\.shout"):
        merge(edited(NEW_METHOD), AGENT, calls_it)


def test_a_formatter_and_new_line_ends_on_our_side_are_no_conflict():
    ours = edited(("LIMIT = 3", "LIMIT=3")).replace("\n", "\r\n")
    assert merge(AGENT, ours, edited(CONSTANT, DOCSTRING)) == edited(CONSTANT, DOCSTRING).replace("\n", "\r\n")


def line(text):
    return "billing: charges\n", f"billing: charges\n        {text}\n"


def example(message):
    return line(f">>> await self.route(message='{message}')\n        'billing'")


@pytest.mark.parametrize("saved", SAVED_FORMS)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (line("shipping: parcels"), DOCSTRING),
        (line("shipping: parcels"), line("When in doubt, billing.")),
        (example("one"), example("two")),
        (DOCSTRING, ("PredictStrategy())", "PredictStrategy(), {'tone': 'brief'})")),
    ],
)
def test_blending_joins_edits_inside_one_method(ours, theirs, saved):
    sides = saved(AGENT), saved(edited(ours)), saved(edited(theirs))
    assert merge(*sides, blend=True) == saved(edited(theirs, ours))
    with pytest.raises(MergeConflict):
        merge(*sides)


def test_an_edit_of_a_prompt_is_not_blended_into_a_method_that_no_model_runs_any_more():
    moved = wrapped(AGENT, "Triage", "route", "_route", "return await self._route(message)")
    for sides in permutations([moved, edited(line("shipping: parcels"))]):
        with pytest.raises(MergeConflict, match=r"Triage\.route"):
            merge(AGENT, *sides, blend=True)


def test_blending_adds_a_shared_line_once_and_refuses_two_wordings_of_one_line():
    both = edited(line("b"), line("a"))
    assert merge(AGENT, edited(line("a")), both, blend=True) == both
    with pytest.raises(MergeConflict, match=r"Triage\.route"):
        merge(AGENT, edited(DOCSTRING), edited(("Choose the team.", "Pick one.")), blend=True)


def record(*fields):
    return 'class Out:\n    """An answer."""\n\n' + "".join(f"    {field}: str\n" for field in fields)


def test_either_sides_new_order_of_fields_is_kept():
    base, reworded, reordered = record("a", "b"), record("a", "b").replace("An", "The"), record("b", "new", "a")
    assert merge(base, reworded, reordered) == merge(base, reordered, reworded) == reordered.replace("An", "The")


def test_two_new_orders_of_fields_conflict():
    with pytest.raises(MergeConflict, match="Out"):
        merge(record(*"abc"), record(*"bac"), record(*"cba"))
