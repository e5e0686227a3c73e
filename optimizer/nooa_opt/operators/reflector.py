"""One turn with the reflector: a prompt that fits its window, and the edit in its reply."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jinja2

from nooa_opt.messages import said
from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import model_driven, scope_of
from nooa_opt.records import Proposal, Rejection
from nooa_opt.rewrite import outline as read
from nooa_opt.rewrite.docstrings import examples_of, with_examples
from nooa_opt.rewrite.edits import EditError, apply_reply
from nooa_opt.rewrite.replies import CUT_OFF
from nooa_opt.rollout.broker import CallRefused

NO_REASON = "The reflector gave no reason."
MOST_ROOM = 36_000  # characters of evidence, however wide the window, as each is paid for
LEAST_ROOM = 1_000
CHARACTERS_PER_TOKEN = 2.5  # on the safe side for code and numbers
READING_SHARE = 0.75  # of the window; the rest is for the reply

# Gives a template's fields, with their evidence cut to this many characters.
Fields = Callable[[int], dict[str, Any]]


def fenced(text: str, language: str = "text") -> str:
    """The text in a fence that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    lines = re.sub(r"\r\n?", "\n", text.removeprefix(read.BOM)).rstrip("\n")
    return f"{fence}{language}\n{lines}\n{fence}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("nooa_opt.operators", "prompts"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters["fenced"] = fenced


def render(template: str, situation: Situation, **fields: Any) -> str:
    run = {"entry": situation.entry.name, "settings": situation.settings, "models": situation.models.allowed}
    return _TEMPLATES.get_template(f"{template}.md").render(rules=scope_of(situation).rules(), **run, **fields).strip()


async def consult(situation: Situation, operator: str, start: Proposal, evidence: Fields) -> Proposal | Rejection:
    """Ask with the operator's template for an edit to `start.source`. The result has start's other fields."""

    def rejected(why: str, draft: str = "") -> Rejection:
        return Rejection(operator, start.parents[0], why, draft, start.shown)

    guide = render("system", situation)
    window = int(situation.models.reflector_window * READING_SHARE * CHARACTERS_PER_TOKEN)
    room = max(LEAST_ROOM, min(MOST_ROOM, window - len(guide) - len(start.source)))
    while True:
        fields = evidence(room)
        request = render(operator, situation, source=start.source, **fields)
        try:
            reply = await situation.ask([{"role": "system", "content": guide}, {"role": "user", "content": request}])
            break
        except CallRefused as refusal:
            room = min(room, len(request) - len(start.source)) // 2
            if refusal.kind != "context_overflow" or room < LEAST_ROOM:
                return rejected(f"The reflector refused the request: {refusal}")
    draft = said(reply["message"])
    if reply["finish_reason"] == "length":
        return rejected(CUT_OFF, draft)
    try:
        source, reason = apply_reply(start.source, draft, "\n".join(fields.get("traces", ())))
    except EditError as error:
        return rejected(str(error), draft)
    return replace(start, source=_with_old_examples(start.source, source), reason=reason or start.reason)


def _with_old_examples(before: str, after: str) -> str:
    """Puts back examples that a new docstring left out. They were won in a race, and are dear to write out again."""
    old = model_driven(before)
    for name, new in model_driven(after).items():
        was = old.get(name)
        if was and name.count(".") == 1 and read.dump(was.args, was.returns) == read.dump(new.args, new.returns):
            examples = examples_of(was)
            if examples and not examples_of(new):
                after = with_examples(after, name.partition(".")[0], new.name, examples)
    return after
