"""The exceptions that the runtime raises."""


class NemoOOAgentsError(Exception):
    """The base of the runtime's own errors."""


class GenerationError(NemoOOAgentsError):
    """The model did not produce a valid result within its limits."""


class GenerationAborted(GenerationError):
    """Raised by an agent's own code to end the running call. Unlike other errors, it is not shown to the model."""


class ValidationError(NemoOOAgentsError):
    """Something that the model produced was not accepted. The message is meant for the model."""


class RestrictedCodeError(ValidationError):
    """A cell was refused before it ran."""


class NemoOOAgentsRuntimeError(NemoOOAgentsError, RuntimeError):
    """The runtime was used in a way that it cannot serve."""


class DynamicMethodAdditionError(AttributeError):
    """A function was assigned to a public attribute of an agent or its class."""


class InvariantError(ValueError):
    """A precondition or postcondition does not hold."""


def require_kind(name: str, value: object, kind: type) -> None:
    """A setting of the wrong kind would otherwise fail later, somewhere that does not name it."""
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}.")
