"""A candidate's own view: what it is, how to ship it, and its change against the seed and against each parent."""

from functools import lru_cache
from typing import Any

from nooa_opt.records import SEED, Candidate
from nooa_opt.report.difference import difference
from nooa_opt.report.page.reasons import Explained, Reasons
from nooa_opt.report.page.rendering import render
from nooa_opt.report.review import Profile, Review, picks
from nooa_opt.shipped import is_examples

PARSED_CHARACTERS = 1_000_000  # past this much source, lesser candidates get only a plain diff against a parent


def by_interest(review: Review) -> list[str]:
    """The order in which candidates get the page's room."""
    kept = [name for name, step in review.lineage.items() if step.fate == "kept"]
    return list(dict.fromkeys([*_offered(review), SEED, *reversed(kept), *reversed(review.lineage)]))


def _offered(review: Review) -> list[str]:
    return [*picks(review.outcome).values(), *(one.id for one in review.outcome.front)]


class CandidateViews:
    def __init__(self, review: Review) -> None:
        self._review, self._reasons, self._room = review, Reasons(review), PARSED_CHARACTERS
        self._base = lru_cache(maxsize=64)(review.candidate)  # most candidates share a few parents
        self._offered = set(_offered(review))

    def of(self, candidate: Candidate, profile: Profile) -> dict[str, Any]:
        """The first comparison is shown first: with the seed for one that a user might ship, or else with a parent."""
        changed = candidate.tree.files_since(self._review.seed.tree)
        self._room -= len(candidate.source) + sum(len(text) for path, text in changed.items() if not is_examples(path))
        offered = candidate.id in self._offered
        in_full = offered or self._room > 0
        bases = [SEED, *candidate.parents] if offered else [*candidate.parents, SEED]
        comparisons = {base: self._comparison(base, candidate, in_full) for base in dict.fromkeys(bases)}
        view = render("candidate.html", profile=profile, outcome=self._review.outcome, bases=list(comparisons))
        return {"view": view, "comparisons": comparisons}

    def _comparison(self, base: str, candidate: Candidate, in_full: bool) -> str:
        review = self._review
        if candidate.id == SEED:
            return render("seed.html", seed=candidate, agent=review.settings.agent)
        shown = explained = None
        if in_full or base in candidate.parents:
            in_use = base == SEED and candidate.id in self._offered
            shown = difference(review, self._base(base), candidate, by_symbol=in_full, in_use=in_use)
            own = [review.lineage[candidate.id]]
            explained = self._reasons.explain(shown) if in_full else Explained([(x, own) for x in shown.changes], [])
        command = "" if in_full else f"nooa-opt diff {base} {candidate.id} --run {review.id}"
        return render("comparison.html", difference=shown, explained=explained, command=command)
