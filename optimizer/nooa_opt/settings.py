"""Every option of a run, defined once for the command line, `[tool.nooa-opt]` and the Python API."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from nooa_opt.errors import BadInput

Split = Literal["all", "search", "test"]
ExportFormat = Literal["run", "chat", "atif"]

DEFAULT_BUDGET_USD = 5.0
COST_TOLERANCE = 0.10  # the rise in cost that `check` lets pass
_LIMITS = ("max_rollouts", "max_time", "max_cost", "max_latency")
_POSITIVE = ("rollout_budget", "concurrency", "timeout", *_LIMITS, "memory_mb")


def option(default: Any, group: str, help: str, metavar: str | None = None) -> Any:
    return field(default=default, metadata={"group": group, "help": help, "metavar": metavar})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Settings:
    agent: str

    edit: tuple[str, ...] = option((), "Agent", "Another file or folder that may be rewritten. Repeatable.", "PATH")
    factory: str | None = option(None, "Agent", "The function that builds the agent.", "module:function")

    suite: str = option("", "Suite", "A built-in suite, a data file, a folder or a Python file.", "NAME|FILE")
    entry: str | None = option(None, "Suite", "The method to call. By default, inferred.", "Class.method")
    expected: str = option("expected", "Suite", "The column that holds the answers.", "COLUMN")
    scorer: str | None = option(None, "Suite", "A scorer or module:function. By default, inferred.", "NAME")
    rubric: str | None = option(None, "Suite", "What the judge scorer looks for.", "TEXT")
    trust_scorer: bool = option(False, "Suite", "Skip the check that the scorer tells right from wrong.")
    data_dir: str | None = option(None, "Suite", "Read a built-in suite's data from here.", "FOLDER")
    group: str | None = option(None, "Suite", "Treat rows that match in this column as related.", "COLUMN")
    holdout: float = option(0.25, "Suite", "The share of tasks held out for the final test.", "SHARE")
    seed: int = option(0, "Suite", "The random seed for the split and the search.", "N")

    model: tuple[str, ...] = option((), "Models", "The agent's model. Repeat it to let rewrites choose.", "M")
    reflector: str | None = option(None, "Models", "The model that rewrites. By default, --model.", "M")
    judge: str | None = option(None, "Models", "The model that judges answers. By default, the reflector.", "M")
    api_base: str | None = option(None, "Models", "The endpoint that serves the models.", "URL")
    price: tuple[str, ...] = option((), "Models", "Dollars per million input and output tokens.", "M=IN,OUT")

    budget: float = option(DEFAULT_BUDGET_USD, "Limits", "Dollars for the whole run. Never exceeded.", "USD")
    rollout_budget: float | None = option(None, "Limits", "Dollars for one rollout: one try at one task.", "USD")
    concurrency: int | None = option(None, "Limits", "Rollouts to run at once. By default 8.", "N")
    timeout: float = option(300.0, "Limits", "Seconds for one rollout, not counting waits on providers.", "S")

    max_rollouts: int | None = option(None, "Search", "Rollouts for the whole run.", "N")
    max_time: float | None = option(None, "Search", "Seconds for the whole run.", "S")
    goal: str | None = option(None, "Search", "Lean the search one way. By default, both.", "score|cost|latency")
    max_cost: float | None = option(None, "Search", "Look for the best candidate under this cost per task.", "COST")
    max_latency: float | None = option(None, "Search", "Look for the best under these seconds per task.", "S")
    tolerance: float = option(0.05, "Search", "How much score a `cheaper` candidate may lose.", "SHARE")
    objective: str = option("", "Search", "Tells the reflector what you care about.", "TEXT")
    only: tuple[str, ...] = option((), "Search", "Change only this method, class or surface. Repeatable.", "NAME")
    freeze: tuple[str, ...] = option((), "Search", "Never change this method, class or surface. Repeatable.", "NAME")
    operator: tuple[str, ...] = option((), "Search", "Use only these operators: a name or module:object.", "NAME")
    reflector_command: str | None = option(None, "Search", "A coding agent to use as the reflector.", "CMD")
    start_from: str | None = option(None, "Search", "Start from this run's front, agent and options.", "RUN")

    allow_read: tuple[str, ...] = option((), "Sandbox", "Let candidates read this path. Repeatable.", "PATH")
    allow_env: tuple[str, ...] = option((), "Sandbox", "Pass this variable to candidates. Repeatable.", "NAME")
    allow_host: tuple[str, ...] = option((), "Sandbox", "Let candidates reach this host. Repeatable.", "HOST[:PORT]")
    allow_net: bool = option(False, "Sandbox", "Let candidates reach every host.")
    allow_exec: bool = option(False, "Sandbox", "Let candidates start programs, which stay confined.")
    record_tool: tuple[str, ...] = option((), "Sandbox", "Make each distinct call of this tool only once.", "TOOL")
    stand_in: tuple[str, ...] = option((), "Sandbox", "Call this function in a tool's place.", "TOOL=module:function")
    no_sandbox: bool = option(False, "Sandbox", "Run model-written code with all of your rights.")
    memory_mb: int = option(2048, "Sandbox", "Memory for one rollout.", "MB")
    python: str | None = option(None, "Sandbox", "Run candidates in this interpreter's environment.", "PATH")
    cluster: str | None = option(None, "Sandbox", "Run rollouts on this dask scheduler.", "ADDRESS")

    def __post_init__(self) -> None:
        self._require("holdout", 0 <= self.holdout < 1, "a share from 0 to below 1, such as 0.25")
        self._require("tolerance", 0 <= self.tolerance < 1, "a share from 0 to below 1, such as 0.05 for five points")
        self._require("budget", 0 <= self.budget < math.inf, "a finite number of dollars, 0 or more")
        self._require("goal", self.goal in (None, "score", "cost", "latency"), "score, cost or latency")
        for name in _POSITIVE:
            value = getattr(self, name)
            self._require(name, value is None or 0 < value < math.inf, "a finite number above 0")
        if self.api_base and not self.api_base.lower().startswith(("http://", "https://")):
            raise BadInput("--api-base must start with http:// or https://.")

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise BadInput(f"{flag(name)} must be {wanted}, not {getattr(self, name)}.")


def names_in(group: str) -> list[str]:
    return [option.name for option in fields(Settings) if option.metadata.get("group") == group]
