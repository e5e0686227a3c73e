"""The ways of proposing a rewrite."""

from nooa_opt.errors import BadInput
from nooa_opt.operators.base import Operator, Situation
from nooa_opt.operators.command import Command
from nooa_opt.operators.distil import Distil
from nooa_opt.operators.examples import Examples
from nooa_opt.operators.merge import Merge
from nooa_opt.operators.recipes import Cascade, Compute, Reason, Remove, Retrieve, Vote
from nooa_opt.operators.reflect import Reflect
from nooa_opt.operators.reflector import Ask, single_call
from nooa_opt.operators.repair import Repair
from nooa_opt.operators.tune import Tune
from nooa_opt.settings import Settings
from nooa_tasks import SuiteError
from nooa_tasks.loading.user_code import import_reference, running

__all__ = ["Operator", "Situation", "choose_operators"]


def choose_operators(settings: Settings, ask: Ask = single_call) -> list[Operator]:
    """Those named with `--operator`, or else all that are built in. `--reflector-command` takes reflect's place.

    `ask` is how reflect puts its request.
    """
    # In the order of their first tries. Reflect leads, as judging a recipe may take the money that it needs.
    # Savings need a good score to save on, so most come last. A cascade comes early, as it repeats its parent's
    # calls or makes none, and so is judged for almost nothing.
    every: list[Operator] = [Reflect(ask), Repair(), Reason(), Compute(), Retrieve(), Cascade(), Examples(), Vote()]
    every += [Tune(), Distil(), Remove(), Merge()]
    built_in = {operator.name: operator for operator in every}
    if settings.reflector_command:
        command = Command(settings.reflector_command, settings.agent, settings.max_time)
        built_in[Reflect.name] = built_in[command.name] = command
    names = [name.strip() for given in settings.operator for name in given.split(",")] or list(built_in)
    chosen = [built_in.get(name) or _load(name, list(built_in)) for name in names]
    return list({operator.name: operator for operator in chosen}.values())


def _load(name: str, built_in: list[str]) -> Operator:
    if ":" not in name:
        raise BadInput(f"--operator {name}: choose from {', '.join(built_in)}, or give your own as module:object.")
    try:
        _, found = import_reference(name)
        with running(name):
            operator: Operator = found() if isinstance(found, type) else found
    except SuiteError as error:
        raise BadInput(f"--operator: {error}") from error
    if lacking := [part for part in ("name", "applies", "propose") if not hasattr(operator, part)]:
        raise BadInput(f"--operator {name} is no operator, as it has no {' or '.join(lacking)}.")
    if operator.name in built_in:
        raise BadInput(f"--operator {name} is called {operator.name}, like a built-in one. Give it a name of its own.")
    return operator
