"""Takes a cheap answer where a check passes, and otherwise goes on to the dear one."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import is_predict
from nooa_opt.operators.recipes.base import Move, Recipe
from nooa_opt.operators.recipes.data import data_text, forecast, index_in, with_index
from nooa_opt.operators.recipes.reasoning import AFRESH, asked_afresh, can_ask_afresh
from nooa_opt.operators.sites import Site, answering_site, methods_of_agent
from nooa_opt.operators.tune import cheaper_models, has_cheaper_model_to_try
from nooa_opt.rewrite.edits.knob_values import client_for
from nooa_opt.rewrite.edits.restructuring import (
    can_wrap,
    forwarded,
    parameters_of,
    with_body,
    with_definitions,
    wrapped,
)
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.tree import ENTRY

LEAST_SHARE = 0.15  # of tasks that the neighbours must answer, or the saving is not worth the code
LEEWAY = 0.1  # on a forecast score
PRICE_GAP = 4  # the cheap model is asked twice, and at times in vain
_AGREED = re.compile(r"(\.agreed\()(\d+)")


class Cascade(Recipe):
    name, goal = "cascade", "cost"
    imports = ("Examples", "Path", "TypeAdapter", "suppress", "GenerationError", *AFRESH)

    def moves(self, situation: Situation) -> Iterator[Move]:
        if not situation.settings.operator and has_cheaper_model_to_try(situation):
            return  # That comes first, so that there is a saving to fall back on which needs no examples.
        sites = methods_of_agent(situation)
        if sites and can_wrap(sites[0].method) and situation.standing.tokens and situation.has_single_calls:
            yield from _from_neighbours(situation, sites)
            yield from _from_cheap_model(situation)


def _from_neighbours(situation: Situation, sites: list[Site]) -> Iterator[Move]:
    entry, score = sites[0], situation.standing.score
    # An answer from neighbours skips whatever else the agent does, such as calling tools.
    only_answers = all(is_predict(x.method) if read.is_model_driven(x.method) else _only_asks(x, sites) for x in sites)
    text = data_text(situation) if only_answers and entry.path == ENTRY else ""
    if not text or not forecast(text).is_telling:
        return
    already = _AGREED.search(entry.source)
    for count, (share, right) in forecast(text).agreed.items():
        if share >= LEAST_SHARE and right >= score - LEEWAY / 2 and not (already and int(already[2]) <= count):
            reason = f"Answer with no model where the {count} nearest labelled examples agree."
            fewer = partial(_AGREED.sub, rf"\g<1>{count}", entry.source, 1)
            rewrite = fewer if already else partial(_neighbours_first, situation, entry, count)
            yield Move(reason, entry, rewrite, "cost", on_each_design=True, twice=not already)
    if forecast(text).likeliest >= min(score, situation.seed_score) - LEEWAY:
        reason = "Call no model: let the nearest labelled examples vote."
        yield Move(reason, entry, partial(_neighbours_alone, situation, entry), "cost")


def _only_asks(site: Site, sites: list[Site]) -> bool:
    """Whether a plain method calls nothing but the agent's methods and what the recipes write."""
    harmless = {x.method.name for x in sites} | {"agreed", "likeliest", "validate_python", "TypeAdapter", "suppress"}
    calls = (x for statement in site.method.body for x in ast.walk(statement) if isinstance(x, ast.Call))
    return site.method.name == "__init__" or all(read.called(x) in harmless | {"majority"} for x in calls)


def _neighbours_first(situation: Situation, entry: Site, count: int) -> str:
    source, index = with_index(situation, entry, entry.source)
    inner, answer = entry.free_name(f"_{entry.method.name}"), entry.free_name("agreed")
    body = (
        f"if ({answer} := {index}.agreed({count}, {_by_name(entry)})) is not None:\n"
        f"    return {_typed(situation, entry, answer)}\n"
        f"return await self.{inner}({forwarded(entry.method)})"
    )
    return wrapped(source, entry.owner, entry.method.name, inner, body)


def _neighbours_alone(situation: Situation, entry: Site) -> str:
    source, index = with_index(situation, entry, entry.source)
    answer = _typed(situation, entry, f"{index}.likeliest({_by_name(entry)})")
    return with_body(source, entry.owner, entry.method.name, f"return {answer}")


def _by_name(site: Site) -> str:
    return ", ".join(f"{name}={name}" for name in parameters_of(site.method))


def _typed(situation: Situation, entry: Site, answer: str) -> str:
    """The file holds JSON that anyone may edit, while callers may expect one of some labels, a model or a tuple."""
    schema = situation.entry.returns
    is_plain = schema.keys() == {"type"} and schema["type"] in ("string", "integer", "boolean")
    if is_plain or not entry.method.returns:
        return answer
    return f"TypeAdapter({ast.unparse(entry.method.returns)}).validate_python({answer})"


def _from_cheap_model(situation: Situation) -> Iterator[Move]:
    """Only once the cheap model alone has proved worse."""
    site = answering_site(situation)
    if not (site and can_ask_afresh(site) and situation.answers_are_short) or "llm=CHEAP" in site.source:
        return
    if any(x.operator == "tune" and x.goal == "cost" and _lost(situation, x.id) for x in situation.candidates.values()):
        for knob, model in cheaper_models(situation, site, PRICE_GAP):
            reason = f"Ask {model} first, and {knob.value} only if a check of that answer fails."
            yield Move(reason, site, partial(_cheap_first, site, client_for(site.source, knob, model)), "cost", True)


def _lost(situation: Situation, name: str) -> bool:
    return name in situation.decisions and situation.decisions[name].fate == "dropped"


def _cheap_first(site: Site, client: str) -> str:
    cheap, answer = site.free_name("CHEAP"), site.free_name("answer")
    inner, arguments = site.free_name(f"_{site.method.name.lstrip('_')}"), forwarded(site.method)
    ask = f"await self.{inner}({', '.join(filter(None, [arguments, f'llm={cheap}']))})"
    index = index_in(site.source)
    body = (
        "with suppress(GenerationError):\n"
        f"    {answer} = {ask}\n"
        f"    if {answer} == {f'{index}.likeliest({_by_name(site)})' if index else ask}:\n"
        f"        return {answer}\n"
        f"return await self.{inner}({arguments})"
    )
    source = wrapped(asked_afresh(site), site.owner, site.method.name, inner, body)
    return with_definitions(source, f"{cheap} = {client}")
