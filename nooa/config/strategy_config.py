"""Settings of the strategies."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from nooa.config.base import Config

_BLOCKED_MODULES = frozenset(
    {"subprocess", "socket", "select", "signal", "http.client", "urllib.request"}
    | {"smtplib", "imaplib", "poplib", "ftplib", "telnetlib", "xmlrpc.client"}
)
_BLOCKED_CALLS = {
    "time": frozenset({"sleep"}),
    "os": frozenset({"system", "popen", "wait", "waitpid", "waitid"}),
    "asyncio": frozenset({"run", "run_coroutine_threadsafe"}),
    "importlib": frozenset({"import_module"}),
}


class StrategyConfig(Config):
    """What every strategy honours."""

    temperature: NonNegativeFloat | None = None
    top_p: NonNegativeFloat | None = None
    max_tokens: PositiveInt | None = None
    preconditions: tuple[Callable[..., Any], ...] = ()
    postconditions: tuple[Callable[..., Any], ...] = ()

    def sampling(self) -> dict[str, Any]:
        return {
            name: value for name in ("temperature", "top_p", "max_tokens") if (value := getattr(self, name)) is not None
        }


class PredictConfig(StrategyConfig):
    max_retries: NonNegativeInt = 10
    max_param_chars: PositiveInt | None = 200_000
    max_error_chars: PositiveInt = 1000
    output_serialization: Literal["event"] = "event"


class RestrictionsConfig(Config):
    """What cells are refused. Restricted imports stay usable where the agent's own module has imported them."""

    blocked_modules: frozenset[str] = _BLOCKED_MODULES
    blocked_calls: dict[str, frozenset[str]] = _BLOCKED_CALLS
    restricted_imports: frozenset[str] = frozenset()


class CodeActConfig(StrategyConfig):
    max_iterations: PositiveInt | None = 50
    max_retries: NonNegativeInt = 3
    max_tool_calls: PositiveInt | None = None
    max_consecutive_text_only: NonNegativeInt = 3
    text_only_stop_behavior: Literal["return_result", "synthetic_comment"] = "return_result"
    cell_timeout: PositiveFloat | None = None
    prefill: Literal["preview"] | None = "preview"
    translate_tool_calls: bool = False
    restrictions: RestrictionsConfig = Field(default_factory=RestrictionsConfig)
    execution_backend: Literal["inprocess"] = "inprocess"
