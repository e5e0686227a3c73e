import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa.local import weights
from nooa.unifiedllm.providers import litellm
from nooa.unifiedllm.registry import MODEL_FOR_KEY
from nooa_opt.broker.keys import check_key
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.models import Models, choose_models
from nooa_opt.broker.prices import listed_price, listing, parse_price
from nooa_opt.errors import BadInput
from nooa_opt.settings import Settings

URL = "http://127.0.0.1:1/v1"  # nothing here sends a request
OWN = {"price": ("openai/own=1,2",)}


def choose(source="", named=(), **options):
    Path("agent.py").write_text(source)
    return choose_models(Settings(agent="agent.py", **options), named)


@pytest.fixture
def fetched(monkeypatch):
    models = []
    monkeypatch.setattr(weights, "fetch", models.append)
    return models


def test_the_option_beats_the_file_which_beats_a_key_which_beats_the_embedded_model(monkeypatch, fetched):
    assert choose(named=["gpt-4o"], model=("gpt-4.1", "gpt-4.1-mini")).allowed == ("gpt-4.1", "gpt-4.1-mini")
    assert choose(named=["gpt-4o", "gpt-4o"]).allowed == ("gpt-4o",)
    assert choose().why == "as OPENAI_API_KEY is set"
    monkeypatch.setenv("OPENAI_API_KEY", "")
    models = choose()
    assert (models.allowed, models.reflector, models.free, fetched) == (("local",), None, True, ["local"])


@pytest.mark.parametrize("key", MODEL_FOR_KEY)
def test_each_keys_model_is_priced_and_calls_tools(monkeypatch, key):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv(key, "dummy")
    models = choose()
    assert models.allowed == (models.reflector,) == (MODEL_FOR_KEY[key],)
    assert not models.free and not models.toolless and models.reflector_window > 100_000


def test_the_files_models_are_served_by_the_first_option(fetched):
    source = "class A:\n    def f(self): return get_llm_client('gpt-4o', api_base=secret())"
    models = choose(source, ["claude-x", "gpt-4.1"], model=("local", "gpt-4.1"))
    assert models.aliases == {"claude-x": "local", "gpt-4o": "local"}
    assert (models.toolless, models.reflector) == (("local", "claude-x", "gpt-4o"), "gpt-4.1")


@pytest.mark.parametrize(
    "source",
    [
        f"llm = get_llm_client('openai/own', api_base='{URL}', api_key='dummy-own')",
        f"URL: str = '{URL}'\nllm = nooa.get_llm_client('openai/own', base_url=URL, api_key=os.environ['OWN_KEY'])",
        f"llm = CompletionClient(model=pick(), api_base=os.getenv('UNSET', '{URL}'), api_key=os.getenv('OWN_KEY'))",
        f"HOST = os.environ.get('UNSET') or '{URL[:-3]}'\n"
        "get_llm_client('openai/own', api_base=f'{HOST}/v1', api_key='dummy-own')",
        "from config import llm",
        f"register_alias('fast', 'openai/own', api_base='{URL}')\nllm = get_llm_client('fast', api_key='dummy-own')",
    ],
)
def test_the_files_own_endpoint_and_key_are_used(monkeypatch, source):
    monkeypatch.setenv("OWN_KEY", "dummy-own")
    Path("config.py").write_text(
        f"import agent\nllm = get_llm_client('openai/own', api_base='{URL}', api_key='dummy-own')"
    )
    models = choose(source, ["openai/own"], **OWN)
    assert models.routes == {"openai/own": {"api_base": URL, "api_key": "dummy-own"}}
    assert "dummy-own" not in repr(models) + models.identity


@pytest.mark.parametrize("given", ["api_base=find()", "api_base=os.getenv('UNSET')", "api_key=KEY", "**options"])
def test_an_endpoint_or_key_that_cannot_be_read_is_not_guessed(given):
    source = f"KEY = KEY\nllm = get_llm_client('openai/own', {given})"
    with pytest.raises(BadInput, match=r"agent\.py, line 2"):
        choose(source, ["openai/own"], **OWN)
    assert choose(source, ["openai/own"], api_base=URL, **OWN).routes == {"openai/own": {"api_base": URL}}


def test_quickstarts_model_is_chosen_by_our_keys_and_not_the_workers(monkeypatch):
    monkeypatch.setattr("nooa.util.quickstart.MODEL", "gpt-4.1")
    source = "from nooa.util.quickstart import *\n"
    assert choose(source, ["local"]).allowed == ("gpt-4.1",)
    assert choose(source + "llm = get_llm_client('gpt-4o')", ["local", "gpt-4o"]).allowed == ("gpt-4o",)


def test_a_model_named_by_the_environment_is_the_one_used(monkeypatch):
    monkeypatch.setenv("MODEL", "gpt-4.1")
    models = choose("llm = get_llm_client(os.getenv('MODEL', 'gpt-4o'))", ["gpt-4o"])
    assert models.allowed == (models.serving("gpt-4o"),) == ("gpt-4.1",)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model": ("claude-sonnet-5-5",)}, "Set ANTHROPIC_API_KEY"),
        ({"reflector": "gemini/gemini-3.8-flash"}, "GEMINI_API_KEY"),
        ({"model": ("openai/unheard-of",)}, "--price openai/unheard-of=IN,OUT"),
        ({"model": ("hosted_vllm/gpt-4o",), "api_base": URL}, "No price"),
        ({"model": ("mystery",), "api_base": URL}, "openai/mystery"),
        ({"model": ("gpt-4o",), "price": ("gpt4o=1,2",)}, "--price names gpt4o"),
        ({"model": ("local/9B",)}, "embedded model"),
        ({"api_base": URL}, "--model"),
    ],
)
def test_bad_choices_are_explained(options, complaint):
    with pytest.raises(BadInput, match=complaint):
        choose(**options)


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("cohere_chat", "COHERE_API_KEY"),
        ("azure_ai", "AZURE_AI_API_KEY"),
        ("azure", "AZURE_API_KEY"),
        ("azure_text", "AZURE_API_KEY"),
        ("text-completion-inception", "INCEPTION_API_KEY"),
        ("minimax", "MINIMAX_API_KEY"),
        ("huggingface", "HUGGINGFACE_API_KEY"),
    ],
)
@pytest.mark.parametrize("route", [{}, {"api_base": URL}])
def test_a_missing_key_is_named_and_setting_it_is_enough(monkeypatch, provider, variable, route):
    with pytest.raises(BadInput, match=f"needs a key. Set {variable},"):
        check_key(f"{provider}/m", route)
    check_key(f"{provider}/m", route | {"api_key": "dummy"})
    monkeypatch.setenv(variable, "dummy")
    check_key(f"{provider}/m", route)


@pytest.mark.parametrize(
    "provider",
    [
        "sambanova",
        "lambda_ai",
        "meta_llama",
        "opencode_go",
        "snowflake",
        "scaleway",
        "nano-gpt",
        "github",
        "perplexity",
    ],
)
def test_the_variable_named_is_one_that_litellm_reads(monkeypatch, provider):
    with pytest.raises(BadInput) as refusal:
        check_key(f"{provider}/m", {})
    monkeypatch.setenv(re.search(r"Set (\w+),", str(refusal.value))[1], "dummy")
    assert litellm().get_llm_provider(f"{provider}/m")[2] == "dummy"


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("cohere_chat/m", "CO_API_KEY"),
        ("azure/m", "AZURE_AD_TOKEN"),
        ("gemini/m", "GOOGLE_API_KEY"),
        ("ollama/m", "UNRELATED"),
        ("bedrock/m", "UNRELATED"),
    ],
)
def test_other_ways_to_sign_in_are_not_refused(monkeypatch, model, variable):
    monkeypatch.setenv(variable, "dummy")
    assert choose(model=(model,), price=(f"{model}=1,2",)).allowed == (model,)


def test_any_change_of_price_changes_what_a_resumed_run_must_match():
    prices = [(), ("gpt-4o=0,0",), ("gpt-4o=1,2",), ("gpt-4o=1,2,0.5",), ("gpt-4o=1,2,0",)]
    assert len({choose(model=("gpt-4o",), price=price).identity for price in prices}) == len(prices)


def test_an_empty_key_is_a_missing_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "")
    with pytest.raises(BadInput, match="Set OPENAI_API_KEY"):
        choose(model=("gpt-4o",))


@pytest.mark.parametrize("text", ["m", "m=1", "=1,2", "m=a,b", "m=-1,2", "m=nan,1", "m=inf,1", "m=0,5,2", "m=0,5,1,5"])
def test_a_bad_price_is_refused(text):
    with pytest.raises(BadInput, match="--price"):
        parse_price(text)


@given(st.floats(0, 1000), st.floats(0, 1000))
def test_a_price_is_read_as_typed(read, written):
    assert parse_price(f" a/b=c = ${read}, {written} ") == ("a/b=c", (read / 1e6, written / 1e6, None, None))


def test_listed_models_are_billed_with_their_cache_prices_and_tiers():
    rates = listing("anthropic/claude-sonnet-5-5")
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 40}}
    usage |= {"prompt_tokens_details": {"cached_tokens": 700}, "cache_creation_input_tokens": 200}
    parts = {"input_cost_per_token": 100, "cache_read_input_token_cost": 700, "cache_creation_input_token_cost": 200}
    expected = sum(rates[name] * count for name, count in (parts | {"output_cost_per_token": 50}).items())
    assert listed_price("anthropic/claude-sonnet-5-5").bill(usage) == pytest.approx(expected)
    tiered = listed_price("gemini/gemini-2.5-pro")
    bill = tiered.bill({"prompt_tokens": 300_000, "completion_tokens": 0})
    assert bill == pytest.approx(300_000 * tiered.dearest(300_000)[0]) and bill > 300_000 * tiered.read


def test_the_embedded_model_and_the_users_own_endpoint_need_no_litellm():
    program = f"""
import sys
from nooa.local import weights
from nooa_opt.broker.core import Broker
from nooa_opt.broker.models import Settings, choose_models
weights.fetch = print
settings = Settings(agent="a.py", model=("local", "openai/own"), api_base="{URL}", **{OWN})
assert choose_models(settings, []).toolless == ("local",) and "litellm" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_with_no_key_and_no_embedded_model_both_ways_out_are_named(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    with pytest.raises(BadInput, match=r"(?s)Set one of .*OPENAI_API_KEY.*\[local\]"):
        choose()


def test_a_key_in_a_dotenv_file_is_said_not_to_count(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    Path(".env").write_text("OPENAI_API_KEY=dummy")
    with pytest.raises(BadInput, match=r"\.env is not read"):
        choose(model=("gpt-4o",))


@pytest.mark.parametrize(("price", "cost", "unit"), [("0,0", 300, "tokens"), ("0,2", 0.25, "usd")])
def test_cost_is_in_dollars_unless_the_agents_calls_are_free(price, cost, unit):
    models = Models(("m",), None, dict([parse_price(f"m={price}")]), "")
    assert (models.cost(CallLedger("agent", "", cost_usd=0.25, tokens=300)), models.cost_unit) == (cost, unit)


def test_a_hold_uses_only_the_price_tiers_that_the_call_can_reach():
    price = listed_price("anthropic/claude-sonnet-4-5")
    assert price.dearest(50_000) == pytest.approx((1.25 * price.read, price.written))
    assert price.dearest(50_000, long_cache=True)[0] == pytest.approx(2 * price.read)


def test_a_further_model_of_the_same_provider_goes_through_the_agents_gateway():
    Path("agent.py").write_text("llm = get_llm_client('openai/big', api_base='http://127.0.0.1:1/v1')")
    settings = Settings(
        agent="agent.py", model=("openai/big", "openai/small"), price=("openai/big=1,1", "openai/small=1,1")
    )
    assert choose_models(settings, ["openai/big"]).routes["openai/small"] == {"api_base": "http://127.0.0.1:1/v1"}
