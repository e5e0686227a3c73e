"""Summarizers, which keep a long history short."""

from nooa.agents.summarizers import MethodSummarizer, TokenBudgetSummarizer

__all__ = ["MethodSummarizer", "TokenBudgetSummarizer"]
