"""Gives the model room to think: reasoning before the answer, sums done in Python, and a vote among several tries."""

import ast
import json
import re
from collections.abc import Iterator
from functools import partial

from nooa_opt.operators.base import Situation
from nooa_opt.operators.exemplars import comes_in_kinds, example_pool
from nooa_opt.operators.history import is_predict
from nooa_opt.operators.recipes.base import Move, Recipe
from nooa_opt.operators.sites import Site, answering_site, methods_of_agent
from nooa_opt.rewrite.edits.docstrings import with_instruction
from nooa_opt.rewrite.edits.knob_values import with_temperature
from nooa_opt.rewrite.edits.restructuring import can_wrap, forwarded, with_definitions, with_strategy_keyword, wrapped
from nooa_opt.rewrite.syntax import outline as read

VOTES, TEMPERATURE = 5, 0.7
VOTE_TRIAL = 300  # of the parent's rollouts: 32 tasks at about four times the cost, in under half of what is left
AFRESH = ("ScopedContext", "EventQuery")  # the names that `asked_afresh` uses
THINK = "First write all the `steps` that lead to the result, working each one out. Then give the `answer`."
SET_UP = "Do not work it out. Give one arithmetic expression for the answer, from the numbers given."


class Reason(Recipe):
    name, imports = "reason", ("BaseModel",)

    def moves(self, situation: Situation) -> Iterator[Move]:
        if not (site := _direct(situation)):
            return
        # Labels seldom gain by it. For other answers, a reflector can tell from the traces whether they would.
        labelled = "enum" in situation.entry.returns or comes_in_kinds(list(example_pool(situation, 100).values()))
        blind = not (situation.models.reflector or labelled)
        if situation.answers_in_numbers or blind or self.is_named(situation):
            yield Move("Have the model reason before it answers.", site, partial(_reasoning_first, site))


class Compute(Recipe):
    name, imports = "compute", ("Calculation", "calculate")

    def moves(self, situation: Situation) -> Iterator[Move]:
        site = _direct(situation) if situation.has_recipes else None
        if (
            site
            and situation.answers_in_numbers
            and read.called(site.method.returns or site.method) in ("int", "float")
        ):
            yield Move("Have the model set the sum up, and work it out in Python.", site, partial(_computing, site))


class Vote(Recipe):
    name, imports = "vote", ("majority", "PredictConfig", *AFRESH)

    def moves(self, situation: Situation) -> Iterator[Move]:
        sites = methods_of_agent(situation) if situation.has_recipes else []
        asked = [site for site in sites if read.is_model_driven(site.method)]
        if not (situation.failures and situation.answers_are_short and len(asked) == 1 and can_ask_afresh(asked[0])):
            return
        # Direct answers hardly vary, so their vote would only cost more.
        pays = not answering_site(situation) and situation.spare_rollouts() >= VOTE_TRIAL
        if can_wrap(sites[0].method) and "majority(" not in sites[0].source and (pays or self.is_named(situation)):
            reason = f"Ask up to {VOTES} times, and take the commonest answer."
            yield Move(reason, sites[0], partial(_voting, sites[0], asked[0]))


def can_ask_afresh(site: Site) -> bool:
    call = read.decorator(site.method, "strategy")
    has_context = len(getattr(call, "args", ())) > 1 or "context" in site.strategy_keywords
    return is_predict(site.method) and can_wrap(site.method) and not has_context


def asked_afresh(site: Site) -> str:
    """The file, where a call of this method does not see the ones before it. It would only repeat their answer."""
    scope = "ScopedContext(events=EventQuery.current_call())"
    return with_strategy_keyword(site.source, site.owner, site.method.name, "context", scope)


def _direct(situation: Situation) -> Site | None:
    """The method that gives the answer in one step, if that fails at times and nothing depends on its return type."""
    site = answering_site(situation)
    if not (situation.failures and site and site.method.returns and is_predict(site.method) and can_wrap(site.method)):
        return None
    settled = {"postconditions", "examples", "max_tokens"} & {
        x.arg for decorator in site.method.decorator_list for x in ast.walk(decorator) if isinstance(x, ast.keyword)
    }
    return None if settled or "llm=CHEAP" in site.source else site


def _asking_for(site: Site, inner: str, returns: str, instruction: str, body: str) -> str:
    """The old examples go, as their results are not of the new type."""
    source = with_instruction(site.source, site.owner, site.method.name, instruction)
    return wrapped(source, site.owner, site.method.name, inner, body, returns)


def _reasoning_first(site: Site) -> str:
    assert site.method.returns
    inner, kind = site.free_name("_think"), site.free_name("Reasoned")
    source = _asking_for(site, inner, kind, THINK, f"return (await self.{inner}({forwarded(site.method)})).answer")
    # Given one string, a small model writes "Let's work it out." and, with no line break at hand, stops.
    fields = f"    steps: list[str]\n    answer: {_outside_its_class(site, site.method.returns)}"
    return with_definitions(source, f"class {kind}(BaseModel):\n{fields}")


def _outside_its_class(site: Site, annotation: ast.expr) -> str:
    """The annotation as it must be written above the agent, where a nested type is not yet in reach."""
    nested = [name for name in read.names_in(annotation) if f"{site.owner}.{name}" in read.outline(site.source)]
    text = ast.unparse(annotation)
    return json.dumps(re.sub(rf"(?<![\w.'])({'|'.join(nested)})\b", rf"{site.owner}.\1", text)) if nested else text


def _computing(site: Site) -> str:
    inner = site.free_name("_set_up")
    value = f"calculate(await self.{inner}({forwarded(site.method)}))"
    body = f"return round({value})" if read.called(site.method.returns or site.method) == "int" else f"return {value}"
    return _asking_for(site, inner, "Calculation", SET_UP, body)


def _voting(entry: Site, asked: Site) -> str:
    source = with_temperature(asked_afresh(asked), asked.symbol, TEMPERATURE)
    inner = entry.free_name(f"_{entry.method.name.lstrip('_')}_once")
    body = f"return await majority(lambda: self.{inner}({forwarded(entry.method)}), of={VOTES})"
    return wrapped(source, entry.owner, entry.method.name, inner, body)
