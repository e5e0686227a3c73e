"""Chooses a run's models and checks their keys and prices, before anything is spent."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from nooa import local
from nooa.local import weights
from nooa.unifiedllm.failures import ProviderError
from nooa.unifiedllm.providers import litellm, send_once
from nooa.unifiedllm.registry import MODEL_FOR_KEY
from nooa.unifiedllm.transport import Transport
from nooa_opt.broker.declared import Declared, declared_clients
from nooa_opt.broker.keys import check_key, is_set
from nooa_opt.broker.prices import Price, listed_price, listing, parse_price
from nooa_opt.errors import BadInput
from nooa_opt.rewrite.syntax.clients import provider_of
from nooa_opt.settings import Settings

ASSUMED_WINDOW = 128_000  # of an unlisted reflector. One that refuses so much is asked again with less


class Spent(Protocol):
    """A rollout, a standing or a tab."""

    @property
    def tokens(self) -> float: ...

    @property
    def cost_usd(self) -> float: ...


@dataclass(frozen=True)
class Models:
    allowed: tuple[str, ...]  # those that candidates may call; the first is the default
    reflector: str | None  # None when there is no model strong enough to rewrite code
    prices: dict[str, Price]
    why: str  # how the default was chosen, for the user
    routes: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)  # endpoints and keys, by model
    aliases: Mapping[str, str] = field(default_factory=dict)  # names in the agent file, and the models that serve them
    keyless: Mapping[str, str] = field(default_factory=dict)  # models that have no key, and the variable for one
    judge: str | None = None  # by default, the reflector judges

    @property
    def free(self) -> bool:
        """Whether the agent's calls cost no money, so that the cost axis is tokens."""
        return all(self.prices[model].free for model in self.allowed)

    @property
    def cost_unit(self) -> Literal["tokens", "usd"]:
        return "tokens" if self.free else "usd"

    def cost(self, spent: Spent) -> float:
        """What was spent, in the run's `cost_unit`."""
        return spent.tokens if self.free else spent.cost_usd

    @property
    def embedded(self) -> bool:
        return local.is_local(self.allowed[0])

    def serving(self, name: str) -> str:
        """The model that answers when a candidate asks for `name`."""
        return self.aliases.get(name, name)

    def calls_tools(self, name: str) -> bool:
        model = self.serving(name)
        return Transport().calls_tools(model) and listing(model).get("supports_function_calling") is not False

    @property
    def toolless(self) -> tuple[str, ...]:
        return tuple(name for name in (*self.allowed, *self.aliases) if not self.calls_tools(name))

    @property
    def reflector_window(self) -> int:
        """The tokens that it can read."""
        model = self.reflector or self.allowed[0]
        known = local.CONTEXT_TOKENS if local.is_local(model) else listing(model).get("max_input_tokens")
        return known or ASSUMED_WINDOW

    @property
    def identity(self) -> str:
        """What must stay the same for scores and costs to compare. Endpoints and keys may change."""
        priced = [self._priced(model) for model in self.allowed]
        priced += [f"judge {self._priced(self.judge)}"] if self.judge else []
        return ", ".join([*priced, *([f"reflector {self._priced(self.reflector)}"] if self.reflector else [])])

    def _priced(self, model: str) -> str:
        price = self.prices[model]
        if price.listed_as or (price.free and not listing(model).get("output_cost_per_token")):
            return model
        rates = [rate for rate in (price.read, price.written, price.cached) if rate is not None]
        return f"{model}={','.join(f'{rate * 1e6:g}' for rate in rates)}"

    @property
    def notes(self) -> list[str]:
        """What the user should know before the run, beyond `why`."""
        return [
            f"The agent asks for the model {name}, and this run uses {model} instead."
            for name, model in self.aliases.items()
        ]

    async def warm_up(self) -> None:
        """Loads all that the first call would, since its time counts as a rollout's and sizes the whole run."""
        if self.routes:
            importlib.import_module("aiohttp")
        if any(price.listed_as for price in self.prices.values()):
            litellm()
        for model in filter(local.is_local, self.prices):
            try:
                await send_once({"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1})
            except ProviderError as error:
                raise BadInput(f"{model} cannot be loaded. {error}") from error


def choose_models(settings: Settings, named_in_file: Sequence[str], *, download: bool = True) -> Models:
    """`named_in_file` are the models that the agent file asked for as it loaded in a worker."""
    given = dict(map(parse_price, settings.price))
    clients = declared_clients(Path(settings.agent), settings.factory)
    own = _own_models(named_in_file, clients, Path(settings.agent))
    allowed, why = _allowed(settings, tuple(own.values()))
    if settings.model:
        own = dict.fromkeys([*own, *filter(None, (client.model({}) for client in clients))], allowed[0])
    aliases = {name: model for name, model in own.items() if name not in allowed}
    reflector = settings.reflector or next((model for model in allowed if not local.is_local(model)), None)
    used = list(dict.fromkeys([*allowed, *filter(None, [reflector, settings.judge])]))
    routes = {model: _route(model, settings, clients) for model in used if not local.is_local(model)}
    keyless = {model: variable for model, route in routes.items() if (variable := check_key(model, route))}
    prices = {model: given.get(model) or listed_price(model) for model in used}
    if strays := [name for name in given if name not in used and name not in aliases]:
        raise BadInput(f"--price names {strays[0]}, but this run's models are {', '.join(used)}.")
    for model in filter(local.is_local, used):
        _check_embedded(model, download, asked_for=bool(settings.model or settings.reflector or own))
    return Models(allowed, reflector, prices, why, routes, aliases, keyless, settings.judge)


def _own_models(named: Sequence[str], clients: Sequence[Declared], agent: Path) -> dict[str, str]:
    """From the name that a worker asks for to the model meant. They differ if it comes from the environment."""
    meant = {client.model({}): client.model() for client in clients}
    if "local" in named and "local" not in meant and b"nooa.util.quickstart" in agent.read_bytes():
        from nooa.util.quickstart import MODEL  # chosen by the keys that are set, and a worker has none

        meant["local"] = next(filter(None, meant.values()), MODEL)
    names = [*named, *(client.model({}) for client in clients if client.in_class)]
    if not names:
        names = list(meant)[:1]
    return {name: meant.get(name) or name for name in names if name}


def _allowed(settings: Settings, own: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    if settings.model or own:
        why = "from --model" if settings.model else "named in the agent file"
        return tuple(dict.fromkeys(settings.model or own)), why
    if settings.api_base:
        raise BadInput("--api-base needs the name of the model that it serves: add --model openai/NAME.")
    for key, model in MODEL_FOR_KEY.items():
        if is_set(key):
            return (model,), f"as {key} is set"
    return ("local",), f"as none of {', '.join(MODEL_FOR_KEY)} is set"


def _route(model: str, settings: Settings, clients: Sequence[Declared]) -> dict[str, str]:
    if settings.api_base:
        return {"api_base": settings.api_base}
    makers = [client for client in clients if client.model() == model]
    if not makers and not settings.model and model not in (settings.reflector, settings.judge):
        makers = [client for client in clients if client.model() is None]
    if not makers and model in settings.model[1:] and provider_of(model) == provider_of(settings.model[0]):
        return _route(settings.model[0], settings, clients)  # A swap to it will copy that model's client.
    routes = [client.route() for client in makers]
    if any(route != routes[0] for route in routes):
        raise BadInput(f"{settings.agent} gives {model} more than one endpoint or key. Choose one with --api-base.")
    return routes[0] if routes else {}


def _check_embedded(model: str, download: bool, asked_for: bool) -> None:
    try:
        (weights.fetch if download else weights.locate)(model)
    except weights.LocalModelError as error:
        no_key = f"No API key is set. Set one of {', '.join(MODEL_FOR_KEY)}, or use the embedded model."
        raise BadInput(str(error) if asked_for else f"{no_key}\n{error}") from error
