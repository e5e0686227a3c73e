"""The ways in which a command ends early."""


class BadInput(ValueError):
    """The user's files or options are wrong. The message says how, and the exit status is 2."""


class RunStopped(RuntimeError):
    """The run cannot go on for now, for a cause outside it. It can be resumed, and the exit status is 1."""


class LimitReached(Exception):
    """The budget, or another of the user's limits, allows no more work."""
