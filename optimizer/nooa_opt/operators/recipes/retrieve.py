"""Shows each call the labelled examples that are most like it."""

import re
from collections.abc import Iterator
from functools import partial

from nooa_opt.operators.base import Situation
from nooa_opt.operators.recipes.base import Move, Recipe
from nooa_opt.operators.recipes.data import data_text, forecast, index_in, with_index
from nooa_opt.operators.sites import Site, answering_site
from nooa_opt.rewrite.edits.restructuring import parameters_of, with_strategy_keyword
from nooa_opt.tree import ENTRY

FOR_LABELS, FOR_OTHERS, FEWER = 8, 4, 3
_COUNT = re.compile(r"(\bExamples\(.*\bcount=)(\d+)")


class Retrieve(Recipe):
    name, imports = "retrieve", ("Examples", "Path")

    def moves(self, situation: Situation) -> Iterator[Move]:
        site = answering_site(situation)
        if not site or site.path != ENTRY or parameters_of(site.method) != list(situation.entry.parameters):
            return
        if "examples" in site.strategy_keywords:
            if (count := _COUNT.search(site.source)) and int(count[2]) > FEWER + 1:
                fewer = partial(_COUNT.sub, rf"\g<1>{FEWER}", site.source, 1)
                yield Move(f"Show only the {FEWER} nearest examples, to save tokens.", site, fewer, "cost")
        elif situation.failures and (text := data_text(situation)):
            # Whether examples help with other answers cannot be known for free, and a reflector can judge that.
            blind = not (forecast(text).in_kinds or situation.models.reflector or situation.answers_in_numbers)
            if forecast(text).is_telling or blind or self.is_named(situation):
                shown = FOR_LABELS if forecast(text).in_kinds or index_in(site.source) else FOR_OTHERS
                reason = f"Show each call its {shown} nearest labelled examples."
                yield Move(reason, site, partial(_retrieving, situation, site, shown))


def _retrieving(situation: Situation, site: Site, count: int) -> str:
    source, index = with_index(situation, site, site.source, count)
    return with_strategy_keyword(source, site.owner, site.method.name, "examples", f"{index}.nearest")
