"""The ways in which a model can run a method."""

from nooa.strategies.base import Strategy
from nooa.strategies.codeact import CodeActStrategy
from nooa.strategies.predict import PredictStrategy

__all__ = ["CodeActStrategy", "PredictStrategy", "Strategy"]
