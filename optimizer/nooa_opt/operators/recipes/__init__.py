"""Restructurings that are known to help, and need no reflector."""

from nooa_opt.operators.recipes.base import Recipe
from nooa_opt.operators.recipes.cascade import Cascade
from nooa_opt.operators.recipes.reasoning import Compute, Reason, Vote
from nooa_opt.operators.recipes.remove import Remove
from nooa_opt.operators.recipes.retrieve import Retrieve

__all__ = ["RECIPES", "Cascade", "Compute", "Reason", "Recipe", "Remove", "Retrieve", "Vote"]

RECIPES: tuple[type[Recipe], ...] = (Retrieve, Reason, Cascade, Compute, Vote, Remove)
