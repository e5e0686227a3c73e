"""What models cost and how much they can read: from `--price`, or from litellm's table."""

import importlib.util
import json
import math
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from nooa import local
from nooa.unifiedllm.providers import litellm
from nooa_opt.errors import BadInput

ON_THIS_MACHINE = ("ollama", "ollama_chat", "lm_studio", "llamafile")
_CACHE_WRITE_FACTOR = 1.25  # Anthropic's surcharge, which a given price does not state
_RATE = re.compile(
    r"((?P<read>input_cost_per_token|cache_creation_input_token_cost)|output_cost_per_(reasoning_)?token)"
    r"(?P<long_cache>_above_\d+hr)?(_above_(?P<thousands>\d+)k_tokens)?"
)


class Price(NamedTuple):
    """Dollars per token."""

    read: float
    written: float
    cached: float | None = None
    listed_as: str | None = None  # litellm then works out each bill, with its tiers and discounts

    @property
    def free(self) -> bool:
        return not (self.read or self.written)

    def bill(self, usage: dict[str, Any]) -> float:
        # litellm answers 0 for a name that it cannot place.
        if self.listed_as and (usd := _litellms_bill(self.listed_as, usage)):
            return usd
        details = usage.get("prompt_tokens_details") or {}
        cached = min(usage["prompt_tokens"], details.get("cached_tokens") or 0)
        stored = usage.get("cache_creation_input_tokens") or details.get("cache_write_tokens") or 0
        discount = 0.0 if self.cached is None else cached * (self.read - self.cached)
        surcharge = stored * self.read * (_CACHE_WRITE_FACTOR - 1)
        return float(
            usage["prompt_tokens"] * self.read + usage["completion_tokens"] * self.written - discount + surcharge
        )

    def dearest(self, prompt_tokens: float, *, long_cache: bool = False) -> tuple[float, float]:
        """The most that a token read and a token written can cost in a call with a prompt of up to this size."""
        if not self.listed_as:
            return self.read * _CACHE_WRITE_FACTOR, self.written
        rates = [
            rate
            for rate in _rates(self.listed_as)
            if rate.from_tokens <= prompt_tokens and (long_cache or not rate.long_cache)
        ]
        return max(rate.usd for rate in rates if rate.read), max(rate.usd for rate in rates if not rate.read)


class _Rate(NamedTuple):
    usd: float
    read: bool
    from_tokens: float  # the size of prompt at which it starts to apply
    long_cache: bool  # it applies only to a request that asks to be cached for hours


@cache
def _rates(name: str) -> list[_Rate]:
    entry, rates = _table()[name], []
    for tier in (entry, *entry.get("tiered_pricing", ())):
        for field, usd in tier.items():
            if found := _RATE.fullmatch(field):
                start = max(tier.get("range", [0])[0], 1000 * int(found["thousands"] or 0))
                rates.append(_Rate(usd or 0.0, bool(found["read"]), start, bool(found["long_cache"])))
    return rates


def _litellms_bill(name: str, usage: dict[str, Any]) -> float:
    library, provider = litellm(), _table()[name]["litellm_provider"]
    known = provider if provider in library.provider_list else None
    return float(sum(library.cost_per_token(name, custom_llm_provider=known, usage_object=library.Usage(**usage))))


def parse_price(text: str) -> tuple[str, Price]:
    model, _, figures = text.rpartition("=")
    try:
        rates = [float(figure.strip().removeprefix("$")) / 1e6 for figure in figures.split(",")]
    except ValueError:
        rates = []
    if not model.strip() or len(rates) not in (2, 3) or not all(0 <= rate < math.inf for rate in rates):
        raise BadInput(
            f"Cannot read --price {text!r}. Write MODEL=IN,OUT or MODEL=IN,OUT,CACHED in dollars per million tokens, "
            "such as openai/my-model=0.25,2."
        )
    if len(rates) == 3 and rates[2] > rates[0]:
        raise BadInput(
            f"--price {text!r} makes cached input cost more than other input. Write decimals with a point: 0.25,2."
        )
    return model.strip(), Price(rates[0], rates[1], rates[2] if len(rates) == 3 else None)


def listed_price(model: str) -> Price:
    if local.is_local(model) or model.partition("/")[0] in ON_THIS_MACHINE:
        return Price(0.0, 0.0)
    name, entry = _look_up(model)
    rates = (entry.get("tiered_pricing") or [entry])[0]
    # The table has zeros for some models that are not free, so a zero is no price.
    if not (rates.get("input_cost_per_token") and rates.get("output_cost_per_token")):
        raise BadInput(
            f"No price is known for {model}, so the budget cannot be enforced. Give one in dollars per million tokens: "
            f"--price {model}=IN,OUT (0,0 if it is free)."
        )
    return Price(rates["input_cost_per_token"], rates["output_cost_per_token"], listed_as=name)


def charges(provider: str) -> bool:
    """Whether litellm's table has a price for any of the provider's models."""
    entries = _table().values()
    return any(entry.get("litellm_provider") == provider and entry.get("output_cost_per_token") for entry in entries)


def listing(model: str) -> dict[str, Any]:
    """The model's entry in litellm's table, which is empty if it has none."""
    return {} if local.is_local(model) else _look_up(model)[1]


def _look_up(model: str) -> tuple[str, dict[str, Any]]:
    table, name = _table(), model.replace("/responses/", "/")
    provider, _, bare = name.partition("/")
    # A bare name is the same model only at the same provider: a reseller has its own prices.
    if name not in table and table.get(bare, {}).get("litellm_provider", "").startswith(provider):
        name = bare
    name = table.get(name, {}).get("alias_of", name)
    return name, table.get(name, {})


@cache
def _table() -> dict[str, dict[str, Any]]:
    """Read from litellm's file, as importing litellm takes thirty times as long."""
    package = importlib.util.find_spec("litellm")
    assert package and package.origin
    return dict(json.loads(Path(package.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()))
