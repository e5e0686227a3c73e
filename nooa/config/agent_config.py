"""Settings of an agent as a whole."""

from pydantic import NonNegativeInt, PositiveInt

from nooa.config.base import Config


class ExecutionConfig(Config):
    max_nesting_depth: PositiveInt = 10


class TokenBudgetConfig(Config):
    max_tokens: PositiveInt = 100_000
    preserve_recent: NonNegativeInt = 10
    target_chars: PositiveInt = 1000


class MethodSummarizerConfig(Config):
    min_events: PositiveInt = 3
    exclude_root: bool = True
    target_chars: PositiveInt = 1000
