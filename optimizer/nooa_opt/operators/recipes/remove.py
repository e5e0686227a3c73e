"""Takes out a call, a context block, examples or text, so that the search can see whether they bought anything."""

import ast
from collections.abc import Iterator
from functools import partial

from nooa.common.text import CHARS_PER_TOKEN
from nooa.prompting.examples import split_examples
from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import is_predict
from nooa_opt.operators.recipes.base import Move, Recipe
from nooa_opt.operators.sites import Site, methods_of_agent
from nooa_opt.records import SEED
from nooa_opt.rewrite.edits.blocks import Block, statement
from nooa_opt.rewrite.edits.docstrings import examples_of, with_examples, with_summary_only
from nooa_opt.rewrite.edits.restructuring import parameters_of, with_statements
from nooa_opt.rewrite.syntax import outline as read

LEAST_SHARE = 0.2  # of a task's tokens. A smaller saving would not earn a place on the front


class Remove(Recipe):
    name, goal = "remove", "cost"

    def moves(self, situation: Situation) -> Iterator[Move]:
        # It is blind, so where failures are left and a reflector is at hand, the money is better spent on those.
        if situation.goal == "cost" or not situation.models.reflector or self.is_named(situation):
            sites = methods_of_agent(situation) if situation.standing.tokens else []
            for site in sites:
                yield from _prose(situation, site) if read.is_model_driven(site.method) else _statements(site, sites)


def _prose(situation: Situation, site: Site) -> Iterator[Move]:
    """Text that the search has added is left, as it has just been seen to pay."""
    owner, name, seed = site.owner, site.method.name, situation.candidates[SEED].tree.get(site.path, "")
    least = LEAST_SHARE * situation.standing.tokens * CHARS_PER_TOKEN
    docstring = ast.get_docstring(site.method) or ""
    text = split_examples(docstring, name)[0]
    is_own = ">>>" in seed or "examples" in site.strategy_keywords
    if is_own and examples_of(site.method) and len(docstring) - len(text) >= least:
        without = partial(with_examples, site.source, owner, name, [])
        yield Move(f"Drop the examples in the docstring of {name.lstrip('_')}.", site, without, "cost", True)
    details = text.partition("\n\n")[2]
    if len(details) >= least and all(line.strip() in seed for line in details.splitlines()):
        reason = f"Keep only the first paragraph of the docstring of {name.lstrip('_')}."
        yield Move(reason, site, partial(with_summary_only, site.source, owner, site.method), "cost", True)


def _statements(site: Site, sites: list[Site]) -> Iterator[Move]:
    asked = {x.method.name: x.method for x in sites if read.is_model_driven(x.method) and is_predict(x.method)}
    for key, (node, *others) in read.named(site.method.body).items():
        what, instead = _optional(node, site, asked)
        if what and not others and (instead or len(site.method.body) > 1):
            rewrite = partial(with_statements, site.source, site.owner, site.method.name, partial(_cut, key, instead))
            yield Move(f"Drop {what} from {site.method.name}.", site, rewrite, "cost", twice=True)


def _optional(node: ast.stmt, site: Site, asked: dict[str, read.Function]) -> tuple[str, str]:
    """What a statement is, if the rest can run without it, and any statement that must take its place.

    A call qualifies if it only refines a value, or if its result is not used. CodeAct's may have side effects.
    """
    match node:
        case ast.Assign(targets=[ast.Subscript(value=holder, slice=key)]) if ast.unparse(holder) == "self.context":
            stored = {x.id for x in ast.walk(site.method) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
            holds_the_task = read.names_in(node.value) & {*stored, *parameters_of(site.method)}
            return "" if holds_the_task else f"the context block {ast.unparse(key)}", ""
        case ast.Assign() | ast.Expr() | ast.Return() if isinstance(node.value, ast.Await):
            call = node.value.value
        case _:
            return "", ""
    if not (isinstance(call, ast.Call) and (method := asked.get(ast.unparse(call.func).removeprefix("self.")))):
        return "", ""
    what = f"the call of {method.name}"
    given = [x.id for x in (*call.args, *(keyword.value for keyword in call.keywords)) if isinstance(x, ast.Name)]
    if isinstance(node, ast.Return):
        drafts = [name for name in _results_like(method, site, asked) if name in given]
        return (what, f"return {drafts[-1]}") if drafts else ("", "")
    refines = isinstance(node, ast.Expr) or ast.unparse(node.targets[0]) in given
    return what if refines else "", ""


def _results_like(method: read.Function, site: Site, asked: dict[str, read.Function]) -> Iterator[str]:
    """The variables that hold a model's result of the type that `method` returns."""
    for node in site.method.body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Await(value=call)) if read.called(call) in asked:
                if read.dump(asked[read.called(call)].returns) == read.dump(method.returns):
                    yield name


def _cut(key: str, instead: str, body: Block) -> Block:
    return body | {key: statement(instead)} if instead else {name: x for name, x in body.items() if name != key}
