import ast
import contextlib
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nooa_opt.rewrite.edits import apply_reply
from nooa_opt.rewrite.edits.apply import EditError
from nooa_opt.rewrite.syntax.changes import changes
from tests.support.sources import AGENT, SAVED_FORMS, edited

REWORD = ("Choose the team.", "Choose the team — “carefully”.")
REWORDED = edited(REWORD)
OLD_ROUTE = AGENT[AGENT.index("    @strategy") : AGENT.index("\n    async def solve")]
ROUTE = edited(REWORD, source=OLD_ROUTE)
CLASS = "class Triage(Agent):\n"
SOLVE = '    async def solve(self, message: str) -> Team:\n        """Route one message."""\n'
CLEAN = "    def clean(self, message: str) -> str:\n"


def fenced(code, language="python"):
    return f"```{language}\n{code}```\n"


def applied(code, source=AGENT):
    return apply_reply(source, fenced(code))[0]


CODE_FORMS = {
    "whole file": REWORDED,
    "whole file without comments": ast.unparse(ast.parse(REWORDED)).replace("'", '"') + "\n",
    "under its class": CLASS + ROUTE,
    "under a shortened class line": "class Triage:\n" + ROUTE,
    "no decorator": CLASS + ROUTE.partition("\n")[2],
    "with a demonstration": f"{CLASS}{ROUTE}\n# Usage\nagent = Triage()\nasyncio.run(agent.solve('Hi'))\n",
    "a docstring that trails off": f'{CLASS}    """You route messages..."""\n{ROUTE}',
    "bare": textwrap.dedent(ROUTE),
    "indented": ROUTE,
    "first line stripped": ROUTE.lstrip(),
    "indented after an import": "from nooa import Agent, strategy\n\n" + ROUTE,
    "tabs": (CLASS + ROUTE).replace("    ", "\t"),
    "two spaces": (CLASS + ROUTE).replace("    ", "  "),
    "no colon": CLASS + ROUTE.replace("-> Team:", "-> Team"),
    "placeholder comments": f"# ... existing imports ...\n{CLASS}    # ... other methods unchanged\n{ROUTE}    # ...\n",
    "dots for members": f'...\nTeam = ...\n{CLASS}    """..."""\n    ...\n{ROUTE}',
    "dots for bodies": f"{CLASS}{CLEAN}        ...\n{ROUTE}{SOLVE}        ...\n",
    "dots on one line": f"{CLASS}{ROUTE}    async def solve(self, message: str) -> Team: ...\n",
    "pass for a body": f"{CLASS}{ROUTE}{SOLVE}        pass  # unchanged\n",
    "a comment for a body": f"{CLASS}{CLEAN}        # same as before\n{ROUTE}{SOLVE}        # rest unchanged\n",
    "old and new in one block": f"{CLASS}    # Before\n{OLD_ROUTE}\n{ROUTE}",
    "old class and new class": f"{CLASS}{OLD_ROUTE}\n{CLASS}{ROUTE}",
}
REPLY_FORMS = {
    "plain": fenced,
    "prose around": lambda code: f"I don't think it's clear.\n\n{fenced(code)}\nThat's all.",
    "no language": lambda code: fenced(code, ""),
    "tildes": lambda code: f"~~~Python\n{code}~~~",
    "long fence with a title": lambda code: f"````py title=agent.py\n{code}````",
    "fence after prose": lambda code: f"Here: {fenced(code)}",
    "in a list": lambda code: "1. Reword:\n" + textwrap.indent(fenced(code), "   "),
    "windows line ends": lambda code: fenced(code).replace("\n", "\r\n"),
    "old then new": lambda code: f"Old:\n{fenced(OLD_ROUTE)}New:\n{fenced(code)}",
    "new then old": lambda code: f"New:\n{fenced(code)}It replaces:\n{fenced(AGENT)}",
    "abridged old then new": lambda code: fenced(OLD_ROUTE.replace("billing: charges", "[...]")) + fenced(code),
    "thought": lambda code: f"<think>\nMaybe\n{fenced('LIMIT = 9' + chr(10))}```\n</think>\n{fenced(code)}",
    "thought opened elsewhere": lambda code: f"Maybe\n{fenced('LIMIT = 9' + chr(10))}</think>\n{fenced(code)}",
    "usage after": lambda code: fenced(code) + fenced("agent = Triage()\nprint(await agent.solve('hi'))\n"),
    "trace before": lambda code: fenced('it said """ and {\n', "") + fenced('{"a": 1}\n', "json") + fenced(code),
}


@pytest.mark.parametrize("form", CODE_FORMS)
def test_each_way_of_writing_an_edit_gives_the_same_file(form):
    assert applied(CODE_FORMS[form]) == REWORDED


@pytest.mark.parametrize("form", REPLY_FORMS)
def test_each_way_of_wrapping_an_edit_gives_the_same_file(form):
    assert apply_reply(AGENT, REPLY_FORMS[form](CLASS + ROUTE))[0] == REWORDED


@settings(max_examples=150)
@given(st.sampled_from(sorted(CODE_FORMS)), st.sampled_from(sorted(REPLY_FORMS)), st.sampled_from(SAVED_FORMS))
def test_the_file_keeps_the_form_in_which_it_was_saved(code, reply, saved):
    assert apply_reply(saved(AGENT), REPLY_FORMS[reply](CODE_FORMS[code]))[0] == saved(REWORDED)


@given(st.sampled_from(sorted(CODE_FORMS)), st.floats(0, 1))
def test_a_reply_cut_anywhere_inside_its_code_is_rejected(form, share):
    reply = "Because.\n" + fenced(CODE_FORMS[form])
    with pytest.raises(EditError):
        apply_reply(AGENT, reply[: int(share * (len(reply) - 2))])


@settings(max_examples=200)
@given(st.sampled_from(sorted(CODE_FORMS)), st.randoms(use_true_random=False))
def test_a_garbled_reply_is_rejected_or_gives_a_whole_file(form, random):
    lines = fenced(CODE_FORMS[form]).splitlines(keepends=True)
    for _ in range(random.randint(1, 3)):
        row = random.randrange(len(lines))
        noise = [
            "",
            "  " + lines[row],
            lines[row].lstrip(),
            lines[row] * 2,
            "    ...\n",
            '"""\n',
            "```\n",
            "\0",
            "\f\n",
        ]
        lines[row] = random.choice(noise)
    with contextlib.suppress(EditError):
        result, _ = apply_reply(AGENT, "".join(lines))
        assert all(change.kind != "removed" for change in changes(AGENT, result) if "import" not in change.symbol)
        assert all(comment in result for comment in ("# Copyright Zoë", "# tries", "# Staff type in haste."))


def test_the_reason_is_the_prose_without_the_thought():
    assert apply_reply(AGENT, f"<think>hm</think>\nToo vague.\n{fenced(ROUTE)}")[1] == "Too vague."


def test_fences_and_tags_inside_a_docstring_are_text():
    note = ("billing: charges\n", "Answer so:\n        ```json\n        1\n        ```\n        </think>\n")
    assert applied(edited(note)) == edited(note)


def test_code_with_no_fence_is_taken_when_it_is_all_code():
    assert apply_reply(AGENT, REWORDED)[0] == REWORDED


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("", "empty"),
        ("<think>On and on", "cut off"),
        ("I would reword:\n```diff\n-a\n+b\n```", "no fenced block"),
        (fenced("-a\n+b\n", "diff"), "no diff"),
        (fenced(AGENT), "changes no definition"),
        (fenced("        text = message.lower()\n"), "changes no definition"),
        (fenced(CLEAN + "        return (message\n"), "does not parse"),
        (fenced(CLEAN + "        a = 1\n          return a\n"), "does not parse"),
        (fenced(CLEAN + "        a = 1\n      return a\n"), "does not parse"),
        (fenced(SOLVE + "        message = message.lower()\n        ...\n"), "only in part"),
        (fenced(SOLVE + "        ...\n        return 'billing'\n"), "only in part"),
        (fenced(SOLVE + "        message = message.lower()\n        # ... rest unchanged ...\n"), "only in part"),
        (fenced(ROUTE.replace("billing: charges", "(rest of the docstring unchanged)")), "only in part"),
        (fenced('Team = Literal["other", ...]\n'), "only in part"),
        (fenced(SOLVE.replace("Route one", "Route a") + "        ...\n"), "To hand it to the model"),
        (fenced("def helper(x):\n    return x\n\n" + ROUTE), "indented into helper"),
        (fenced("del Triage.missing\n"), "exactly one definition"),
    ],
)
def test_a_bad_reply_is_rejected_with_its_reason(reply, why):
    with pytest.raises(EditError, match=why):
        apply_reply(AGENT, reply)


def test_ordinary_words_about_staying_unchanged_are_no_placeholder():
    edit = ("billing: charges", "Cells outside the shape stay unchanged.")
    assert applied(edited(edit)) == edited(edit)


def test_strategy_hands_real_code_to_the_model():
    method = f"    @strategy(CodeActStrategy())\n{SOLVE}        ...\n"
    result = applied(method)
    assert result.endswith(method)
    assert "from nooa import Agent, CodeActStrategy, PredictStrategy, strategy\n" in result


def test_a_new_decorator_over_dots_keeps_the_docstring():
    result = applied("@strategy(CodeActStrategy())\nasync def route(self, message: str) -> Team: ...\n")
    assert result == AGENT.replace("PredictStrategy", "CodeActStrategy")


def test_comments_survive_in_a_changed_method_and_beside_a_changed_constant():
    code = f"LIMIT = 4\n{CLASS}{SOLVE}        text = self.clean(message)\n        return await self.route(text[:99])\n"
    assert applied(code) == edited(("LIMIT = 3", "LIMIT = 4"), ("route(text)", "route(text[:99])"))


@pytest.mark.parametrize("code", ["del Triage.clean\n", "del clean\n", CLASS + "    del clean\n"])
def test_deletion_is_explicit(code):
    assert [(change.symbol, change.kind) for change in changes(AGENT, applied(code))] == [("Triage.clean", "removed")]


def test_new_definitions_land_where_they_work_with_their_imports():
    result = applied(
        "def words(self, text: str) -> Words:\n"
        '    """Split it.\n\n    On spaces.\n    """\n'
        "    return Words(items=SPACE.split(text))\n"
        "class Words(BaseModel):\n    items: list[str]\n    limit: int = LIMIT\n"
        'SPACE = re.compile("""\n +""")\n'
    )
    assert (
        "import re\nfrom typing import Literal\n\nfrom nooa import Agent, PredictStrategy, strategy\nfrom py" in result
    )
    assert (
        '\n\n    def words(self, text: str) -> Words:\n        """Split it.\n\n        On spaces.\n        """'
        in result
    )
    namespace = {}
    exec(compile(result.replace("(Agent)", "").replace("@strategy", "#"), "agent", "exec"), namespace)
    assert namespace["Triage"]().words("a\n b").items == ["a", "b"]


def test_a_shortened_class_line_keeps_the_model():
    source = edited(("(Agent)", "(Agent, llm=LIMIT)"))
    assert applied(CLASS + ROUTE, source) == edited(REWORD, source=source)
    assert "class Triage(Agent, llm=LIMIT, context={}):" in applied("class Triage(Agent, context={}): ...\n", source)


def test_a_class_of_fields_is_replaced_unless_it_is_abridged():
    source = AGENT + "\n\nclass Pick:\n    team: str  # kept\n    note: str\n"
    assert applied("class Pick:\n    why: str\n    team: str\n", source).endswith(
        ":\n    why: str\n    team: str  # kept\n"
    )
    assert applied("class Pick:\n    ...\n    why: str\n", source).endswith("    note: str\n    why: str\n")


def test_a_method_that_two_classes_have_needs_its_class_line():
    source = AGENT + "\n\nclass Other(Agent):\n" + OLD_ROUTE
    with pytest.raises(EditError, match="which class"):
        applied(ROUTE, source)
    assert applied("class Other:\n" + ROUTE, source) == AGENT + "\n\nclass Other(Agent):\n" + ROUTE


def test_a_comment_that_the_reply_moved_is_not_doubled():
    edit = ("        text =", "        message = message[:99]\n        text =")
    assert applied(edited(edit)) == edited(edit)


@pytest.mark.parametrize("order", [1, -1])
def test_a_deletion_and_an_edit_of_the_same_class_both_apply(order):
    result = applied("".join(["del Triage.clean\n", CLASS + ROUTE][::order]))
    assert [(change.symbol, change.kind) for change in changes(REWORDED, result)] == [("Triage.clean", "removed")]


def test_a_docstring_that_leaves_out_only_its_examples_is_unchanged():
    source = edited(("billing: charges\n", 'billing: charges\n        >>> self.route("Hi")\n        "billing"\n'))
    assert applied(edited(("= 3", "= 4")), source) == edited(("= 3", "= 4"), source=source)


@pytest.mark.parametrize(
    "body",
    [
        "        ...  # same as the old solve\n",
        '        """Try once."""\n        # body of the old solve\n        ...\n',
        '        """Route one message."""\n        ...\n',
    ],
)
@pytest.mark.parametrize("owner", [CLASS, "class Inner(Agent):\n"])
def test_code_that_is_moved_but_not_written_out_never_becomes_a_model_call(owner, body):
    with pytest.raises(EditError, match="is new, and its body"):
        applied(f"{owner}    async def once(self, message: str) -> Team:\n{body}")


def test_a_new_method_with_a_task_of_its_own_is_the_models():
    method = '    async def sum_up(self, message: str) -> str:\n        """Sum it up."""\n        ...\n'
    assert applied(CLASS + method) == f"{AGENT}\n{method}"


@pytest.mark.parametrize("comment", ["# Keep the existing cleaning here", "# (this part remains as it was)"])
def test_a_comment_in_any_words_that_stands_for_dropped_code_is_a_gap(comment):
    with pytest.raises(EditError, match="only in part"):
        applied(f"{SOLVE}        print(1)\n        {comment}\n        return await self.route(text)\n")


def test_such_words_above_new_code_are_an_ordinary_comment():
    code = "        # Keep the original spelling.\n        return await self.route(message)\n"
    assert applied(SOLVE + code).endswith("return await self.route(message)\n")


def test_raising_not_implemented_stands_for_an_unchanged_body():
    assert applied(f"{CLASS}{CLEAN}        raise NotImplementedError  # as before\n{ROUTE}") == REWORDED


def test_fields_are_not_lost_to_a_class_that_shows_only_the_new_one():
    source = AGENT + "\n\nclass Pick:\n    team: str\n    note: str\n"
    assert "note: str" in applied("class Pick:\n    # existing fields stay\n    why: str\n", source)
    assert "note: str" not in applied("class Pick:\n    team: str  # the original team\n", source)
    with pytest.raises(EditError, match="none of its old fields"):
        applied("class Pick:\n    why: str\n", source)


@pytest.mark.parametrize("value", ["logging.getLogger(__name__)", "{'print': print}", "[Triage]"])
def test_a_constant_that_only_names_the_agent_or_the_module_is_no_demonstration(value):
    result = applied(f"FIRST = {value}\nSECOND = 2\ndef both():\n    return FIRST, SECOND\n")
    assert f"FIRST = {value}\n" in result
    assert "SECOND = 2\n" in result


def test_a_cell_quoted_from_a_trace_is_no_part_of_the_edit():
    cell = "def transform(grid):\n    return grid\n"
    reply = f"It wrote\n{fenced(cell)}So:\n{fenced(ROUTE)}"
    assert apply_reply(AGENT, reply, f"[from big] {cell}")[0] == REWORDED


@pytest.mark.parametrize("first", ["\r\n", "\n"])
def test_each_line_of_a_file_with_mixed_line_ends_keeps_its_own(first):
    def mixed(text):
        return (
            text.replace("\n", "\n" if first == "\r\n" else "\r\n")
            .replace("Zoë\r", "Zoë")
            .replace("Zoë\n", f"Zoë{first}")
        )

    edit = ("billing: charges\n", "billing: fees\n        shipping: parcels\n")
    assert applied(edited(edit), mixed(AGENT)) == mixed(edited(edit))
