"""Picks the method that a suite calls, and finds the column for each of its parameters."""

from collections.abc import Collection, Sequence

from nooa_tasks.suite import Signature, SuiteError
from nooa_tasks.tables import fold
from nooa_tasks.wording import listed

PREFERRED = ("solve", "run")


def parameters_for(method: Signature, columns: Collection[str]) -> dict[str, str]:
    """The parameter of each column that has one. Positional arguments are the columns #1, #2 and so on."""
    folded = {fold(name): name for name in method.parameters}
    positions = {f"#{position}": name for position, name in enumerate(method.parameters, 1)}
    exact = {name: name for name in method.parameters} | positions
    found = {column: exact.get(column) or folded.get(fold(column)) for column in columns}
    return {column: parameter for column, parameter in found.items() if parameter}


def choose_entry(methods: Sequence[Signature], columns: Collection[str], entry: str | None) -> Signature:
    """The one method that fits the columns, preferring `solve` or `run`. A private one must be named."""
    public = [method for method in methods if not method.method.startswith("_")]
    named = [method for method in methods if entry in (method.name, method.method)]
    named += [method for method in public if not entry or entry == method.owner]
    if not (named or (entry and methods)):
        private = f" Name a private one with --entry: {_choices(methods)}." if methods else ""
        raise SuiteError(f"The agent file has no subclass of nooa.Agent with a public method.{private}")
    if not named:
        raise SuiteError(f"--entry {entry} is not a method of the agent. The choices: {_choices(methods)}.")
    fitting = [method for method in named if not _misfit(method, columns)]
    if not fitting:
        reasons = "; ".join(f"{_choices([method])} {_misfit(method, columns)}" for method in named)
        advice = "Give each parameter a column with the same name, or choose the method with --entry."
        raise SuiteError(f"No method fits the columns {listed(columns)}: {reasons}. {advice}")
    chosen = [method for method in fitting if method.method in PREFERRED] or fitting
    if len(chosen) > 1:
        raise SuiteError(f"Several methods fit the columns. Choose one with --entry: {_choices(chosen)}.")
    return chosen[0]


def _misfit(method: Signature, columns: Collection[str]) -> str | None:
    bound = parameters_for(method, columns)
    if missing := [name for name in method.required if name not in bound.values()]:
        return f"needs {listed(missing)}"
    if any(column[:1] == "#" and column[1:].isdigit() and column not in bound for column in columns):
        return "takes fewer arguments than `args` holds"
    return "has no parameter named like a column" if columns and not bound else None


def _choices(methods: Sequence[Signature]) -> str:
    return ", ".join(f"{method.name}({', '.join(method.parameters)})" for method in methods)
