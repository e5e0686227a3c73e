"""A candidate as it was measured. With `--model`, that is with another model than its files may name."""

from dataclasses import dataclass

from nooa_opt.records import REPLACED_MODELS, Candidate
from nooa_opt.report.review import Review
from nooa_opt.tree import Tree


@dataclass(frozen=True)
class Measured:
    tree: Tree
    notes: tuple[str, ...] = ()  # what was done about the model, and what is left to the user


def as_measured(review: Review, candidate: Candidate) -> Measured:
    models, tree = review.settings.model, candidate.tree
    if not models:
        return Measured(tree)
    from nooa_opt.rewrite.edits.retarget import idle_models, other_models, with_constant, with_model
    from nooa_opt.rewrite.trees.kinds import python_files

    replaced = review.journal.fact(REPLACED_MODELS, list[str])
    named: list[str] = []
    with_clients = python_files(tree, "get_llm_client") | python_files(tree, "CompletionClient")
    for path, text in with_clients.items():
        # A file that the agent never loads, or a function that it never calls, may have a model for other work.
        in_use = {*(replaced or ()), *({*other_models(text, models)} - idle_models(text) if not path else ())}
        others = [name for name in other_models(text, models) if name in in_use]
        if others:
            tree |= {path: with_model(text, [*models, *(x for x in other_models(text, models) if x not in others)])}
        named += others
    for name in [name for name in replaced or () if name not in named]:
        for path, text in python_files(tree, name).items():
            if (changed := with_constant(text, name, models[0], with_clients.values())) != text:
                tree |= {path: changed}
                named.append(name)
    notes = [f"It was measured with {models[0]}, which takes the place of {name}." for name in dict.fromkeys(named)]
    if named:
        notes += _endpoint_notes(review, candidate.tree)
    notes += [
        f"It was measured with {models[0]}, but the agent still asks for {name}, in a file or a form that this run "
        f"cannot rewrite. Change that to {models[0]} yourself."
        for name in replaced or ()
        if name not in named
    ]
    return Measured(tree, tuple(notes))


def moving_notes(review: Review) -> tuple[str, ...]:
    """How to move to the model that was measured, when there is no rewrite to apply."""
    measured = as_measured(review, review.seed)
    if measured.tree == review.seed.tree:
        return measured.notes
    return (f"`nooa-opt apply seed` writes {review.settings.model[0]}, the model that was measured.",)


def _endpoint_notes(review: Review, tree: Tree) -> list[str]:
    from nooa_opt.rewrite.syntax.clients import clients_in, has_address
    from nooa_opt.rewrite.trees.kinds import python_files

    clients = (client for text in python_files(tree, "_llm_client").values() for client in clients_in(text))
    if not (address := review.settings.api_base):
        own = any(map(has_address, clients))
        return ["It was not measured at the client's endpoint. Check that this serves it."] * own
    written = any(address in text for text in tree.values())
    return [] if written else ["The endpoint given with --api-base is not written. Check the client's."]
