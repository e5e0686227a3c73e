"""Parts for agents that lean on more than one model call: nearest examples, votes and exact arithmetic."""

from nooa.recipes.arithmetic import Calculation, calculate
from nooa.recipes.neighbours import Examples
from nooa.recipes.voting import majority

__all__ = ["Calculation", "Examples", "calculate", "majority"]
