"""Adds, swaps and prunes the worked examples in a docstring. It needs no reflector."""

import ast
from itertools import islice

from jsonschema import Draft202012Validator

from nooa.prompting.examples import Example
from nooa_opt.operators.base import Situation
from nooa_opt.operators.exemplars import comes_in_kinds, kind_of, representatives
from nooa_opt.operators.history import tries
from nooa_opt.records import Goal, Proposal, Rejection
from nooa_opt.rewrite.edits.docstrings import examples_of, with_examples
from nooa_opt.rewrite.syntax.members import find_method, lineage
from nooa_opt.rewrite.syntax.outline import Function, dump, is_model_driven
from nooa_opt.rewrite.trees.agents import home_of
from nooa_tasks import Task

POOL = 1000  # tasks to choose from
LONGEST_EXAMPLE = 1500  # characters
MOST_CHARACTERS = 12_000  # for all examples together, which leaves room in a small model's window
OPEN_ENDED = 4  # examples added at a time when answers do not come in kinds
FEWEST_ADDED = 12


class Examples:
    name = "examples"

    def applies(self, situation: Situation) -> bool:
        target, settings = _target(situation), situation.settings
        if target is None:
            return False
        path, owner, method = target
        if not situation.scope().allows(f"{owner}.{method.name}", "docstring", path):
            return False
        pool = list(_pool(situation, 100).values())
        # A reflector can teach the form of an open-ended answer in fewer tokens than examples do.
        wanted = not situation.models.reflector or self.name in settings.operator
        useful = situation.failures or (len(examples_of(method)) > 1 and not tries(situation, self.name))
        return bool(pool and useful) and (wanted or comes_in_kinds(pool))

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        target = _target(situation)
        assert target
        (path, owner, method), parent = target, situation.parent
        names = {argument.arg for argument in (*method.args.args, *method.args.kwonlyargs)}
        pool = {
            task: Example((), {name: value for name, value in example.kwargs.items() if name in names}, example.result)
            for task, example in _pool(situation, POOL).items()
        }
        held = examples_of(method)
        chosen, reason, goal = _next_examples(situation, pool, held)
        while sum(map(_size, chosen)) > MOST_CHARACTERS:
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
    if move == "add" and sum(map(_size, held)) < MOST_CHARACTERS * 0.8:
        added = representatives(some, held, step)
        return [*held, *added], f"Add {len(added)} examples that are typical of each kind of answer.", "score"
    kept = random.sample(held, len(held) // 2)
    added = representatives([example for example in some if example not in held], kept, len(held) - len(kept))
    return [*kept, *added], f"Swap {len(added)} of {len(held)} examples for others.", "score"


def _target(situation: Situation) -> tuple[str, str, Function] | None:
    """The entry method or, if that is plain Python, a model-driven method with the same inputs and return type."""
    tree, entry = situation.parent.tree, situation.entry
    if not (home := home_of(tree, entry.owner, entry.method)):
        return None
    path, name = home
    outer = find_method(tree[path], name, entry.method)
    assert outer, "that is what makes it the home"
    found = [
        (path, owner.name, member)
        for owner in lineage(tree[path], name)
        for member in owner.body
        if is_model_driven(member) and (member is outer or (not is_model_driven(outer) and _mirrors(member, outer)))
    ]
    return found[0] if len(found) == 1 else None


def _mirrors(inner: Function, outer: Function) -> bool:
    def names(function: Function) -> set[str]:
        return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}

    return names(inner) <= names(outer) and dump(inner.returns) == dump(outer.returns)


def _pool(situation: Situation, most: int) -> dict[str, Example]:
    tasks = list(islice(situation.tasks.values(), most))
    returns = Draft202012Validator(situation.entry.returns)
    labelled = all(task.expected is not None and returns.is_valid(task.expected) for task in tasks[:8])
    examples = ((task.id, _example(situation, task, labelled)) for task in tasks)
    return {task: example for task, example in examples if example and _size(example) <= LONGEST_EXAMPLE}


def _example(situation: Situation, task: Task, labelled: bool) -> Example | None:
    """A task with its label or, where the label is not an answer of the right type, with an answer that scored 1."""
    if not task.plain or len(repr(task.inputs)) > LONGEST_EXAMPLE:
        return None
    if labelled:
        return Example((), task.inputs, task.expected)
    rollout = situation.record.get(task.id)
    return Example((), task.inputs, situation.trace(rollout).answer) if rollout and rollout.score == 1 else None


def _size(example: Example) -> int:
    return len(repr((example.args, example.kwargs, example.result)))
