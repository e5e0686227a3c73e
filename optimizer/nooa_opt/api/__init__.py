"""The Python interface. The command line is a thin layer over it."""

from nooa_opt.api.results import Evaluation, Result, load, runs
from nooa_opt.api.running import aevaluate, aevolve, check, evaluate, evolve, submit

__all__ = ["Evaluation", "Result", "aevaluate", "aevolve", "check", "evaluate", "evolve", "load", "runs", "submit"]
