"""Finds the method that an operator with no reflector should change."""

import ast
from typing import NamedTuple

from nooa_opt.operators.base import Situation
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.members import find_method, lineage
from nooa_opt.rewrite.trees.agents import home_of


class Site(NamedTuple):
    path: str
    source: str  # of that file
    owner: str  # the class that defines the method
    method: read.Function

    @property
    def symbol(self) -> str:
        return f"{self.owner}.{self.method.name}"

    @property
    def strategy_keywords(self) -> set[str | None]:
        return {keyword.arg for keyword in getattr(read.decorator(self.method, "strategy"), "keywords", ())}

    def free_name(self, wanted: str) -> str:
        """`wanted`, with a number if the file uses that name."""
        taken = read.names_in(read.parse(self.source)) | {x.short_name for x in read.outline(self.source).values()}
        return next(name for n in range(1, len(taken) + 2) if (name := wanted + str(n) * (n > 1)) not in taken)


def methods_of_agent(situation: Situation) -> list[Site]:
    """Those in the file that holds the entry method, which comes first."""
    tree, entry = situation.parent.tree, situation.entry
    if not (home := home_of(tree, entry.owner, entry.method)):
        return []
    path, name = home
    members = ((owner.name, member) for owner in lineage(tree[path], name) for member in owner.body)
    sites = [Site(path, tree[path], owner, x) for owner, x in members if isinstance(x, read.Function)]
    outer = find_method(tree[path], name, entry.method)
    return sorted(sites, key=lambda site: site.method is not outer)


def answering_site(situation: Situation) -> Site | None:
    """The entry method or, if that is plain Python, the model-driven method with the same inputs and return type."""
    sites = methods_of_agent(situation)
    found = [x for x in sites if read.is_model_driven(x.method) and _mirrors(x.method, sites[0].method)]
    return found[0] if found and (len(found) == 1 or found[0] is sites[0]) else None


def _mirrors(inner: read.Function, outer: read.Function) -> bool:
    def names(function: read.Function) -> set[str]:
        return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}

    return names(inner) <= names(outer) and read.dump(inner.returns) == read.dump(outer.returns)
