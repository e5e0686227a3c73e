"""The exceptions that the runtime raises."""


class NemoOOAgentsError(Exception):
    """The base of the runtime's own errors."""


class GenerationError(NemoOOAgentsError):
    """The model did not produce a valid result within its limits."""


class InvariantError(ValueError):
    """A precondition or postcondition does not hold."""
