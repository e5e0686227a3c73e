"""The ways in which a model can run a method."""

from nooa.call import Call
from nooa.prompting.layout import Layout
from nooa.strategies.base import Strategy
from nooa.strategies.codeact import CodeActStrategy
from nooa.strategies.predict import PredictStrategy

__all__ = ["Call", "CodeActStrategy", "Layout", "PredictStrategy", "Strategy"]
