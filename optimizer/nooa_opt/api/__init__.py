"""The Python interface. The command line is a thin layer over it, and `nooa_opt.__all__` lists it."""

from nooa_opt.api.checking import check
from nooa_opt.api.results import Evaluation, Result, load, runs
from nooa_opt.api.running import aevaluate, aevolve, evaluate, evolve, submit
from nooa_opt.api.sharing import export, import_run
