import asyncio
import dataclasses
import itertools
import threading
from contextlib import closing
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa.local import MOST_AT_ONCE
from nooa.unifiedllm.failures import ProviderError
from nooa.unifiedllm.providers import send_once
from nooa.unifiedllm.retry import RetryConfig
from nooa_opt.broker import ledger, pace
from nooa_opt.broker.core import Broker, CallRefused
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.models import choose_models
from nooa_opt.errors import BadInput, LimitReached, RunStopped
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal
from tests.support.model_server import Raw, prompt_of

PRICES = ("openai/task=1,4", "openai/reflector=1,4")
_scopes = map(str, itertools.count())


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(pace, "BACKOFF", RetryConfig(base_delay=0, rate_limit_base_delay=0))


def broker_for(target, journal=None, **options):
    """`target` is a server, or a function that stands in for sending."""
    url, send = (target.url, send_once) if hasattr(target, "url") else ("http://127.0.0.1:1/unused", target)
    models = {"model": ("openai/task",), "reflector": "openai/reflector", "price": PRICES}
    settings = Settings(agent="agent.py", api_base=url, **models | options)
    return Broker(choose_models(settings, []), journal or Journal(":memory:"), settings, send)


def fresh(purpose="agent"):
    return CallLedger(purpose, next(_scopes))


def ask(broker, account=None, text="hello", **fields):
    request = {"model": "openai/task", "messages": [{"role": "user", "content": text}]} | fields
    return broker.complete(request, account or fresh())


def refusal(status, message="no", **headers):
    return Raw(status, {"error": {"message": message}}, headers)


class Provider:
    """Bills hidden input, honours `max_tokens`, and answers after a varying number of turns of the loop."""

    def __init__(self, hidden=0, length=200, faults=0.0, seed=0):
        self.hidden, self.length, self.faults, self.random = hidden, length, faults, Random(seed)
        self.billed, self.active, self.peak, self.requests = 0.0, 0, 0, []

    async def __call__(self, request):
        self.requests.append(request)
        self.active += 1
        self.peak = max(self.peak, self.active)
        for _ in range(self.random.randint(1, 9)):
            await asyncio.sleep(0)
        self.active -= 1
        if self.random.random() < self.faults:
            raise ProviderError("again", self.random.choice(["transient", "rate_limit"]), 503)
        read, written = self.hidden + len(prompt_of(request)), min(self.length, request["max_tokens"])
        self.billed += (read + 4 * written) / 1e6
        usage = {"prompt_tokens": read, "completion_tokens": written}
        finish = "stop" if written == self.length else "length"
        return {"message": {"role": "assistant", "content": "ok"}, "finish_reason": finish, "usage": usage}


async def until_spent(broker, purpose="agent", **fields):
    with pytest.raises(LimitReached):
        while True:
            await ask(broker, fresh(purpose), **fields)


@given(
    budget=st.floats(0.0005, 0.3),
    hidden=st.integers(0, 4000),
    length=st.integers(200, 3000),
    faults=st.sampled_from([0, 0.3]),
    callers=st.lists(st.tuples(st.integers(1, 9000), st.sampled_from([None, 300, 100_000])), min_size=1, max_size=12),
    seed=st.integers(0, 99),
)
def test_the_budget_is_never_exceeded_and_the_meter_is_the_bill(budget, hidden, length, faults, callers, seed):
    provider, journal = Provider(hidden, length, faults, seed), Journal(":memory:")

    async def session(limit):
        broker = broker_for(provider, journal, budget=limit)
        tasks = [asyncio.create_task(until_spent(broker, text="x" * size, max_tokens=cap)) for size, cap in callers]
        for _ in range(seed):
            await asyncio.sleep(0)
        tasks[0].cancel()
        await asyncio.gather(*tasks[1:])
        await broker.drain()
        assert broker.spent_usd == pytest.approx(provider.billed)
        assert provider.billed <= limit
        assert journal.held_usd() == 0

    asyncio.run(session(budget / 2))
    asyncio.run(session(budget))


@pytest.mark.parametrize("faults", [0, 1])
async def test_a_call_that_ends_after_an_interrupt_has_closed_the_journal_stays_held(faults):
    provider, journal = Provider(faults=faults), Journal("journal")
    broker = broker_for(provider, journal)
    caller = asyncio.create_task(ask(broker))
    while not provider.requests:
        await asyncio.sleep(0)
    attempts = list(broker._attempts.values())
    caller.cancel()
    journal.close()
    await asyncio.gather(*attempts)
    with closing(Journal("journal")) as resumed:
        assert resumed.held_usd() == broker.lost_usd > 0


@pytest.mark.parametrize("purpose", ["agent", "reflector"])
async def test_a_small_budget_is_nearly_all_used_and_calls_still_overlap(purpose):
    provider = Provider(hidden=2000)
    broker = broker_for(provider, budget=0.2)
    await asyncio.gather(*(until_spent(broker, purpose) for _ in range(8)))
    assert 0.19 < provider.billed <= 0.2
    assert provider.peak == 8


async def test_hidden_input_beyond_all_allowances_is_learnt_and_survives_a_resume():
    provider, journal = Provider(hidden=50_000), Journal(":memory:")
    for _ in range(2):
        await until_spent(broker_for(provider, journal, budget=0.3))
    assert 0.2 < provider.billed <= 0.3


async def test_the_reserve_is_for_the_final_test_alone():
    broker = broker_for(Provider(), budget=0.05)
    broker.reserved_usd = 0.02
    await until_spent(broker, "judge")
    assert 0.027 < broker.spent_usd <= 0.03
    await ask(broker, CallLedger("judge", "final", final=True))
    await until_spent(broker, "test")
    assert 0.047 < broker.spent_usd <= 0.05


async def test_a_reply_cut_short_by_thrift_is_asked_for_again_and_never_returned():
    provider = Provider(length=10)
    broker, account = broker_for(provider, budget=0.1), fresh()
    await ask(broker)
    provider.length = 2000
    assert (await ask(broker, account))["finish_reason"] == "stop"
    assert account.cost_usd == pytest.approx(0.008005) and account.paid_usd > account.cost_usd
    assert (await ask(broker, max_tokens=50))["finish_reason"] == "length"


async def test_a_rollout_cannot_pass_its_own_limit_by_asking_at_once_or_by_replay():
    provider = Provider()
    broker = broker_for(provider, rollout_budget=0.01)
    for _ in range(2):
        account = CallLedger("agent", "same")
        results = await asyncio.gather(*(ask(broker, account) for _ in range(50)), return_exceptions=True)
        assert "--rollout-budget" in str(results[-1])
        assert 0.008 < account.cost_usd <= 0.01 and provider.billed <= 0.01


async def test_replay_is_free_but_repeats_and_other_samples_are_fresh(serve):
    numbers = itertools.count()
    server = serve(lambda _: str(next(numbers)))
    broker, heard = broker_for(server), []
    accounts = [CallLedger("agent", "t/0"), CallLedger("agent", "t/0"), CallLedger("agent", "t/1")]
    for account in accounts:
        heard.append([(await ask(broker, account))["message"]["content"] for _ in range(2)])
    assert heard == [["0", "1"], ["0", "1"], ["2", "3"]]
    assert accounts[1].cost_usd == accounts[0].cost_usd == accounts[0].paid_usd > accounts[1].paid_usd == 0
    assert accounts[1].replayed_seconds > 0
    assert broker.spent_usd == pytest.approx(server.billed())


async def test_twins_in_flight_pay_once_even_if_the_first_is_cancelled():
    provider = Provider()
    broker = broker_for(provider)
    first, *others = (asyncio.create_task(ask(broker, CallLedger("agent", "same"))) for _ in range(3))
    await asyncio.sleep(0)
    first.cancel()
    await asyncio.gather(*others)
    assert len(provider.requests) == 1
    assert broker.spent_usd == pytest.approx(provider.billed)


def test_a_call_lost_with_its_process_still_counts_against_the_budget():
    journal = Journal(":memory:")

    async def die_in_flight():
        await asyncio.wait([asyncio.create_task(ask(broker_for(lambda _: asyncio.Future(), journal)))], timeout=0.01)

    asyncio.run(die_in_flight())
    resumed = broker_for(Provider(), journal)
    assert resumed.spent_usd == 0
    assert resumed.remaining_usd < resumed.budget_usd - 4096 * 4e-6


@pytest.mark.parametrize(
    ("usage", "price", "micro_usd"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 80}}, "1,4,0.1", 20 + 8 + 40),
        ({"prompt_tokens_details": {"cached_tokens": 80}}, "1,4", 100 + 40),
        ({"prompt_tokens_details": None, "completion_tokens_details": {"reasoning_tokens": 6}}, "1,4", 100 + 40),
        ({"total_tokens": 140, "completion_tokens_details": {"reasoning_tokens": 30}}, "1,4", 100 + 160),
    ],
)
async def test_cached_and_reasoning_tokens_are_priced(serve, usage, price, micro_usd):
    usage = {"prompt_tokens": 100, "completion_tokens": 10} | usage
    server = serve(lambda _: Raw(200, {"choices": [{"message": {"content": "hi"}}], "usage": usage}))
    broker = broker_for(server, price=(f"openai/task={price}", PRICES[1]))
    await ask(broker)
    assert broker.spent_usd == pytest.approx(micro_usd / 1e6)


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}, {"total_tokens": 9}])
async def test_a_reply_without_usage_is_never_free(serve, usage):
    broker = broker_for(serve(lambda _: Raw(200, {"choices": [{"message": {"content": "y" * 400}}], "usage": usage})))
    await ask(broker, text="x" * 1000)
    assert broker.spent_usd >= (1000 + 4 * 400) / 1e6


async def test_a_worker_chooses_neither_endpoint_nor_key_nor_count(serve):
    server, other = serve(lambda _: "ok"), serve(lambda _: "wrong")
    extra = {"model": "dear", "n": 9, "max_tokens": 10**6, "top_k": 5}
    await ask(broker_for(server), api_base=other.url, api_key="x", n=9, mock_response="free", extra_body=extra)
    sent = server.requests[0]
    assert (sent.pop("messages")[0]["content"], other.requests) == ("hello", [])
    assert sent == {"model": "task", "max_tokens": 4096, "top_k": 5}


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"model": "openai/reflector"}, "not allowed"),
        ({"model": ["openai/task"]}, "model"),
        ({"messages": []}, "messages"),
        ({"messages": [{"content": "x"}]}, "role"),
        ({"max_tokens": -1}, "max_tokens"),
        ({"temperature": float("nan")}, "temperature"),
        ({"tools": [{"type": "web_search"}]}, "tools"),
        ({"text": [{"type": "image_url", "image_url": {"url": "http://127.0.0.1:1/a.png"}}]}, "--allow-net"),
    ],
)
async def test_a_bad_request_is_refused_unsent(fields, complaint):
    provider = Provider()
    with pytest.raises(CallRefused, match=complaint):
        await ask(broker_for(provider), **fields)
    assert not provider.requests


async def test_a_large_image_and_odd_text_pass_within_a_small_budget(serve):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 1_000_000}}
    server, parts = serve(lambda _: "odd \ud83d"), [image, {"type": "text", "text": "https://a.example \ud83d"}]
    broker = broker_for(server, budget=0.5)
    assert (await ask(broker, text=parts))["message"]["content"] == "odd \ud83d"
    await ask(broker, text="odd \ud83d")
    assert [request["messages"][0]["content"] for request in server.requests] == [parts, "odd \ud83d"]


async def test_faults_are_retried_and_neither_billed_nor_kept(serve):
    replies = iter([refusal(500), Raw(0), refusal(429, **{"Retry-After": "0.05"}), Raw(200), "ok"])
    server, account = serve(lambda _: next(replies)), fresh()
    broker = broker_for(server)
    assert (await ask(broker, account))["message"]["content"] == "ok"
    assert account.waited >= 0.05 and len(account.exchanges) == 1
    assert broker.budget_usd - broker.remaining_usd == pytest.approx(server.billed())


async def test_a_hanging_call_is_a_wait_and_is_tried_again(serve, monkeypatch):
    monkeypatch.setattr("nooa_opt.broker.core.SHORTEST_TIMEOUT", 0.1)
    release, account = threading.Event(), fresh()
    server = serve(lambda _: "ok" if len(server.requests) > 1 else release.wait(30) and Raw(0))
    broker = broker_for(server, timeout=0.1)
    await ask(broker, account)
    release.set()
    assert account.waited >= 0.1 and broker.lost_usd > 0


def test_waits_are_live_and_overlaps_count_once(monkeypatch):
    now = SimpleNamespace(monotonic=lambda: moment)
    monkeypatch.setattr(ledger, "time", now)
    account, moment = fresh(), 100
    with account.clock.call(), account.clock.call():
        moment = 110
        assert account.waited == 10
        account.clock.answered(106)
        moment = 112
        account.clock.answered(104)
    moment = 200
    assert account.waited == 4


async def test_the_embedded_model_gets_a_few_calls_at_once_and_none_that_nobody_waits_for():
    provider = Provider()
    hosted = broker_for(provider)
    models = dataclasses.replace(
        hosted.models, allowed=("local",), prices={"local": hosted.models.prices["openai/task"]}
    )
    broker = Broker(models, Journal(":memory:"), Settings(agent="agent.py"), provider)
    await asyncio.gather(*(ask(broker, model="local") for _ in range(20)))
    assert provider.peak == MOST_AT_ONCE

    stuck = Broker(models, Journal(":memory:"), Settings(agent="agent.py"), lambda _: asyncio.Event().wait())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(ask(stuck, model="local"), 0.01)
    await stuck.drain()


async def test_concurrency_falls_to_what_the_provider_allows_and_recovers():
    provider, refusals, allowed = Provider(), [], 4

    async def limited(request):
        if provider.active >= allowed:
            refusals.append(request)
            raise ProviderError("slow down", "rate_limit", 429)
        return await provider(request)

    broker = broker_for(limited, budget=100)
    await asyncio.gather(*(ask(broker) for _ in range(64)))
    assert len(refusals) < 2 * 64  # without adapting, each waiting call is refused on every turn of the loop
    allowed = 1000
    await asyncio.gather(*(ask(broker) for _ in range(200)))
    assert provider.peak > 16


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (refusal(503, "down for repairs"), "has not answered.*down for repairs"),
        (refusal(429, **{"Retry-After": "86400"}), "wait of 86400"),
        (refusal(401, "bad key dummy-key-for-tests"), r"key for openai/task was refused.*\[redacted\]"),
        (refusal(429, "insufficient_quota"), "quota"),
        (refusal(404, "no such model"), "no such model"),
        (refusal(400, "invalid model ID"), "whatever the task.*invalid model ID"),
    ],
)
@pytest.mark.parametrize("worked_before", [False, True])
async def test_what_would_fail_every_task_stops_the_run(serve, monkeypatch, response, cause, worked_before):
    monkeypatch.setattr(pace, "OUTAGE_SECONDS", 0)
    reply = "ok"
    server, journal = serve(lambda _: reply), Journal(":memory:")
    broker = broker_for(server, journal)
    if worked_before:
        await ask(broker)
    reply = response
    with pytest.raises(RunStopped, match=cause):
        await ask(broker, CallLedger("agent", "same"))
    reply = "mended"
    with pytest.raises(RunStopped, match=cause):
        await ask(broker)
    assert (await ask(broker_for(server, journal), CallLedger("agent", "same")))["message"]["content"] == "mended"


@pytest.mark.parametrize("provider", ["openai", "litellm_proxy"])
async def test_a_server_that_wants_a_key_names_the_variable(serve, monkeypatch, provider):
    monkeypatch.delenv("OPENAI_API_KEY")
    model = f"{provider}/task"
    broker = broker_for(serve(lambda _: refusal(401)), model=(model,), reflector=model, price=(f"{model}=1,4",))
    with pytest.raises(BadInput, match=f"Set {provider.upper()}_API_KEY"):
        await ask(broker, model=model)


async def test_a_refused_setting_stops_the_seed_but_only_fails_a_rewrite(serve):
    server = serve(lambda request: refusal(400, "too hot") if request.get("temperature") else "ok")
    with pytest.raises(RunStopped, match="too hot"):
        await ask(broker_for(server), temperature=9)
    broker = broker_for(server)
    await ask(broker)
    with pytest.raises(CallRefused, match="too hot"):
        await ask(broker, temperature=9)


@pytest.mark.parametrize(
    ("message", "kind"), [("maximum context length is 9", "context_overflow"), ("bad image", "bad_request")]
)
async def test_a_refusal_of_one_task_reaches_the_candidate(serve, message, kind):
    server = serve(lambda request: refusal(400, message) if "hello" in prompt_of(request) else "ok")
    broker = broker_for(server)
    with pytest.raises(CallRefused, match=message) as caught:
        await ask(broker)
    assert caught.value.kind == kind
    assert broker.spent_usd == pytest.approx(server.billed())


async def test_the_reflector_gets_as_much_room_as_the_server_allows(serve):
    server = serve(lambda request: refusal(400, "max_tokens is too large") if request["max_tokens"] > 9000 else "ok")
    await ask(broker_for(server), fresh("reflector"), model="openai/reflector")
    assert [request["max_tokens"] for request in server.requests] == [16384, 8192]


async def test_the_default_rollout_limit_refuses_no_call_of_the_seed_and_only_stops_a_runaway():
    broker, seed, rewrite = broker_for(Provider(), budget=5), CallLedger("agent", "seed", seed=True), fresh()
    await ask(broker, text="x" * 900_000)  # held at over $1
    with pytest.raises(CallRefused, match=r"\$1 \(--rollout-budget"):
        while True:
            await ask(broker, rewrite, text="x" * 300_000)
    for account in (seed, CallLedger("agent", "seed")):
        for _ in range(5):
            await ask(broker, account, text="x" * 300_000)
        assert account.cost_usd > 1.5


async def test_our_own_max_tokens_never_cuts_the_seed_off_and_is_learnt():
    provider = Provider(length=20_000)
    broker = broker_for(provider, budget=100)
    assert (await ask(broker))["finish_reason"] == "length"  # a rewrite that rambles
    assert (await ask(broker, CallLedger("agent", "seed", seed=True)))["finish_reason"] == "stop"
    assert (await ask(broker))["finish_reason"] == "stop"
    assert [request["max_tokens"] for request in provider.requests] == [4096, 16384, 4096, 16384, 65536, 40_000]
    with pytest.raises(LimitReached):
        await ask(broker_for(provider, budget=0.05), CallLedger("agent", "seed", seed=True))


async def test_our_own_max_tokens_is_fitted_once_to_an_accounts_allowance(serve):
    too_large = refusal(413, "Request too large for model on tokens per minute (TPM): Limit 1500")
    server = serve(lambda request: too_large if request["max_tokens"] > 1500 else "ok")
    broker = broker_for(server)
    for _ in range(2):
        await ask(broker)
    assert [request["max_tokens"] for request in server.requests] == [4096, 2048, 1024, 1024]


@pytest.mark.parametrize(("blocked", "raised"), [("hello", CallRefused), ("", RunStopped)])
async def test_a_billed_reply_with_no_message_is_metered_and_not_retried_for_ever(blocked, raised):
    provider = Provider()

    async def send(request):
        reply = await provider(request)
        if blocked not in prompt_of(request):
            return reply
        error = ProviderError("The provider's reply holds no message", "transient")
        error.usage = reply["usage"]
        raise error

    broker = broker_for(send)
    with pytest.raises(raised, match="no message"):
        await ask(broker)
    assert broker.spent_usd == pytest.approx(provider.billed) and len(provider.requests) <= 8
