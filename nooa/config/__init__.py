"""Frozen settings. A misspelt or unsupported field is an error that names it."""

from nooa.config.agent_config import ExecutionConfig, MethodSummarizerConfig, TokenBudgetConfig
from nooa.config.strategy_config import CodeActConfig, PredictConfig, RestrictionsConfig, StrategyConfig
from nooa.config.truncation_config import CaptureConfig, FormatConfig, TruncationConfig

__all__ = [
    "CaptureConfig",
    "CodeActConfig",
    "ExecutionConfig",
    "FormatConfig",
    "MethodSummarizerConfig",
    "PredictConfig",
    "RestrictionsConfig",
    "StrategyConfig",
    "TokenBudgetConfig",
    "TruncationConfig",
]
