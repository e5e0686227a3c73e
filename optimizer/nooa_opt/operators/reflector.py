"""Asks the reflector: a prompt that fits its window and the budget, and the edit in its reply."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import jinja2

from nooa_opt.broker.core import CallRefused
from nooa_opt.messages import said
from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import history, model_driven
from nooa_opt.operators.recipes.data import data_name, data_text, with_named_data
from nooa_opt.operators.sources import other_files
from nooa_opt.operators.traces import cut
from nooa_opt.records import Proposal, Rejection
from nooa_opt.rewrite.edits.apply import EditError
from nooa_opt.rewrite.edits.docstrings import examples_of, with_examples
from nooa_opt.rewrite.edits.replies import CUT_OFF, NoEdit
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.trees.edits import apply_to_tree
from nooa_opt.rewrite.trees.kinds import is_python
from nooa_opt.tree import Tree

NO_REASON = "The reflector gave no reason."
MOST_ROOM = 30_000  # characters of evidence, however wide the window, as each is paid for
MOST_FILE_ROOM = 40_000  # for the files beside the agent's own
FEW_ROLLOUTS = 1000  # with fewer left, a vote with worked examples, some 30 times dearer, takes half to be judged
LEAST_ROOM = 1_000
REPLY_TOKENS = 1200  # a usual reply
LONGEST_FINDING = 2_000
CHARACTERS_PER_TOKEN = 2.5  # on the safe side for code and numbers
READING_SHARE = 0.75  # of the window; the rest is for the reply

# Gives a template's fields, with their evidence cut to this many characters. It is told the source that is shown.
Fields = Callable[[int, str], dict[str, Any]]


class Answer(NamedTuple):
    text: str
    cut_off: bool = False
    read: frozenset[str] = frozenset()  # tasks that it looked into, beyond those in its prompt


# Takes the guide, the request and its images.
Ask = Callable[[Situation, str, str, Sequence[str]], Awaitable[Answer]]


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
    state = {"standing": situation.standing, "stalled": situation.stalled, "history": history(situation)}
    scope = {"rules": situation.scope().rules(), "project": situation.scope().project}
    state |= {"teacher": situation.teacher, "serving": _models_called(situation) or situation.models.allowed[:1]}
    state |= {"cost": situation.models.cost(situation.standing), "cost_unit": situation.models.cost_unit}
    state["tasks_left"] = max(1, int(left)) if (left := situation.spare_rollouts()) < FEW_ROLLOUTS else None
    run["has_recipes"] = situation.has_recipes
    run["examples"] = {"name": data_name(situation), "count": data_text(situation).count("\n")}
    return _TEMPLATES.get_template(f"{template}.md").render(**scope, **run, **state, **fields).strip()


def _models_called(situation: Situation) -> list[str]:
    rollouts = list(situation.rollouts(situation.parent.id).values())[-1:] if situation.models.allowed[1:] else []
    return list(dict.fromkeys(x.model for rollout in rollouts for x in situation.trace(rollout).exchanges))


def user_message(text: str, images: Sequence[str]) -> dict[str, Any]:
    parts = [{"type": "text", "text": text}, *({"type": "image_url", "image_url": {"url": url}} for url in images)]
    return {"role": "user", "content": parts if images else text}


def _messages(guide: str, request: str, images: Sequence[str]) -> list[dict[str, Any]]:
    return [{"role": "system", "content": guide}, user_message(request, images)]


async def single_call(situation: Situation, guide: str, request: str, images: Sequence[str]) -> Answer:
    reply = await situation.ask(_messages(guide, request, images))
    return Answer(said(reply["message"]), cut_off=reply["finish_reason"] == "length")


async def consult(
    situation: Situation,
    operator: str,
    start: Proposal,
    evidence: Fields,
    ask: Ask = single_call,
    about: Collection[str] = (),
) -> Proposal | Rejection:
    """Ask with the operator's template for an edit to `start`. The result has start's other fields.

    Among the fields of `evidence`, `images` go with the prompt, and `start` replaces the one given here.
    The files in `about` are the first to be shown.
    """
    guide = render("system", situation)
    window = int(situation.models.reflector_window * READING_SHARE * CHARACTERS_PER_TOKEN)
    parent, spare = situation.candidates[start.parents[0]].tree, window - len(guide) - len(start.source)
    tree, about = start.over(parent), {*about, *start.files}
    others = other_files(situation, tree, min(MOST_FILE_ROOM, spare // 2), about)
    room, with_images = max(LEAST_ROOM, min(MOST_ROOM, spare - others.size)), True
    while True:
        fields = evidence(room, "\n".join([tree.source, *(file.text for file in others.whole)]))
        start, images = cast(Proposal, fields.get("start", start)), fields.get("images", ()) if with_images else ()
        request = render(operator, situation, source=start.source, others=others, **fields)
        reply_tokens = situation.longest_reply(_messages(guide, request, images))
        if room > LEAST_ROOM and reply_tokens < REPLY_TOKENS:
            room = max(LEAST_ROOM, min(room, len(request)) * 3 // 4)
            continue
        if reply_tokens < 2 * REPLY_TOKENS:  # one that is cut off is paid for, and of no use
            request += f"\nKeep your reply under {int(reply_tokens * CHARACTERS_PER_TOKEN):,} characters."
        try:
            answer = await ask(situation, guide, request, images)
            break
        except CallRefused as refusal:
            if images:  # it may not be able to see
                with_images = False
                continue
            room = min(room, len(request) - len(start.source)) // 2
            others = other_files(situation, tree, others.size // 2, about)
            if refusal.kind != "context_overflow" or room < LEAST_ROOM:
                why = f"The reflector refused the request: {refusal}"
                return Rejection(operator, start.parents[0], why, shown=start.shown)
    start = replace(start, shown=start.shown | answer.read)
    rejection = Rejection(operator, start.parents[0], CUT_OFF, answer.text, start.shown)
    if answer.cut_off:
        return rejection
    try:
        after, reason = edited(situation, tree, answer.text, "\n".join(fields.get("traces", ())))
    except NoEdit as diagnosis:
        return replace(rejection, why=cut(str(diagnosis), LONGEST_FINDING), draft="", finding=True)
    except EditError as error:
        return replace(rejection, why=str(error))
    return replace(start, reason=reason or start.reason).making(after, parent)


def edited(situation: Situation, tree: Tree, reply: str, traces: str = "") -> tuple[Tree, str]:
    """The tree after the edit in a reply, and the reply's reason."""
    after, reason = apply_to_tree(situation.scope().project, tree, reply, traces)
    for path, text in after.since(tree).items():
        if path in tree and is_python(path, tree[path], text):
            after |= {path: _with_old_examples(tree[path], text)}
    return with_named_data(situation, after), reason


def _with_old_examples(before: str, after: str) -> str:
    """Puts back examples that a new docstring left out, as they are dear to write out again."""
    old = model_driven(before)
    for name, new in model_driven(after).items():
        was = old.get(name)
        if was and name.count(".") == 1 and read.dump(was.args, was.returns) == read.dump(new.args, new.returns):
            examples = examples_of(was)
            if examples and not examples_of(new):
                after = with_examples(after, name.partition(".")[0], new.name, examples)
    return after
