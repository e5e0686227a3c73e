"""The Python interface."""

from nooa_opt.search.evaluate import evaluate
from nooa_opt.search.evolve import evolve

__all__ = ["evaluate", "evolve"]
