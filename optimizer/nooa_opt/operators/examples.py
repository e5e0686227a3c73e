"""Adds, swaps and prunes the worked examples in a docstring. It needs no reflector."""

from nooa.prompting.examples import Example
from nooa_opt.operators.base import Situation
from nooa_opt.operators.exemplars import comes_in_kinds, example_pool, kind_of, representatives, size_of
from nooa_opt.operators.history import tries
from nooa_opt.operators.sites import answering_site
from nooa_opt.records import Goal, Proposal, Rejection
from nooa_opt.rewrite.edits.docstrings import examples_of, with_examples

POOL = 1000  # tasks to choose from
MOST_CHARACTERS = 12_000  # for all examples together, which leaves room in a small model's window
OPEN_ENDED = 4  # examples added at a time when answers do not come in kinds
FEWEST_ADDED = 12


class Examples:
    name, goal = "examples", "score"

    def applies(self, situation: Situation) -> bool:
        site, settings = answering_site(situation), situation.settings
        if not site or not situation.scope().allows(site.symbol, "docstring", site.path):
            return False
        pool = list(example_pool(situation, 100).values())
        # A reflector can teach the form of an open-ended answer in fewer tokens than examples do.
        wanted = not situation.models.reflector or self.name in settings.operator
        # Its failures may all be hidden, as when its shipped examples hold every open task.
        is_untried = not (examples_of(site.method) or tries(situation, self.name)) and situation.standing.score < 1
        useful = situation.failures or (is_untried and situation.goal == "score")
        useful = useful or (len(examples_of(site.method)) > 1 and not tries(situation, self.name))
        return bool(pool and useful) and (wanted or comes_in_kinds(pool))

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        site = answering_site(situation)
        assert site
        (path, _, owner, method), parent = site, situation.parent
        names = {argument.arg for argument in (*method.args.args, *method.args.kwonlyargs)}
        pool = {
            task: Example((), {name: value for name, value in example.kwargs.items() if name in names}, example.result)
            for task, example in example_pool(situation, POOL).items()
        }
        held = examples_of(method)
        chosen, reason, goal = _next_examples(situation, pool, held)
        while sum(map(size_of, chosen)) > MOST_CHARACTERS:
            chosen.pop()
        if chosen == held:
            return Rejection(self.name, parent.id, "There is no other example to try.")
        # Small models copy the last answers that they saw, so no kind may end up bunched there.
        situation.random.shuffle(chosen)
        shown = frozenset(task for task, example in pool.items() if example in chosen)
        after = parent.tree | {path: with_examples(parent.tree[path], owner, method.name, chosen)}
        return Proposal(parent.source, reason, (parent.id,), shown, goal).making(after, parent.tree)


def _next_examples(
    situation: Situation, pool: dict[str, Example], held: list[Example]
) -> tuple[list[Example], str, Goal]:
    """The moves, in the order in which they tend to pay. Each that has lost on this parent gives way to the next."""
    everything, random = list(pool.values()), situation.random
    step = len(set(map(kind_of, everything))) if comes_in_kinds(everything) else OPEN_ENDED
    step *= -(-FEWEST_ADDED // step) if comes_in_kinds(everything) else 1
    tried = tries(situation, Examples.name)
    failed = [pool[task] for task, rollout in situation.record.items() if rollout.score < 1 and task in pool]
    missed = [example for example in failed if example not in held]
    some = everything if not tried else random.sample(everything, (len(everything) + 1) // 2)
    move = "add" if not held else ("add", "fix", "swap", "prune")[tried % 4] if situation.failures else "prune"
    if move == "fix" and missed:
        added = representatives(missed, [], step)
        return [*held, *added], f"Add {len(added)} examples from tasks that it failed.", "score"
    if move == "prune" and len(held) > 1:
        kept = representatives(held, [], len(held) // 2)
        return kept, f"Keep {len(kept)} of {len(held)} examples, to save tokens.", "cost"
    if move == "add" and sum(map(size_of, held)) < MOST_CHARACTERS * 0.8:
        added = representatives(some, held, step)
        return [*held, *added], f"Add {len(added)} examples that are typical of each kind of answer.", "score"
    kept = random.sample(held, len(held) // 2)
    added = representatives([example for example in some if example not in held], kept, len(held) - len(kept))
    return [*kept, *added], f"Swap {len(added)} of {len(held)} examples for others.", "score"
