"""What a model is shown of live objects."""

import inspect
import reprlib


def pformat(value: object, *, max_length: int = 25, max_string: int = 2000, max_depth: int = 4) -> str:
    """A preview of bounded size."""
    limits = reprlib.Repr()
    limits.maxlist = limits.maxtuple = limits.maxdict = limits.maxset = max_length
    limits.maxstring = limits.maxother = max_string
    limits.maxlevel = max_depth
    return limits.repr(value)


def doc(agent: object) -> str:
    """A stub of the public methods of an object."""
    return "\n".join(
        f"{'async ' * inspect.iscoroutinefunction(member)}def {name}{inspect.signature(member)}:"
        f" {inspect.getdoc(member) or ''}"
        for name, member in vars(type(agent)).items()
        if inspect.isfunction(member) and not name.startswith("_")
    )
