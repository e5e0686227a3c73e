"""Every model call passes here, to be replayed or paid for within the budget."""

import asyncio
import itertools
import re
import time
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from nooa import local
from nooa.common.chat import Reply, Request
from nooa.unifiedllm.failures import ProviderError
from nooa.unifiedllm.providers import DEFAULT_TIMEOUT, send_once
from nooa_opt.broker.estimates import GROWTH, Estimate
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.meter import Hold, Meter
from nooa_opt.broker.models import Models
from nooa_opt.broker.pace import RateLimiter, stopped
from nooa_opt.broker.prices import listing
from nooa_opt.broker.vetting import CallRefused, ProviderRefused, vet
from nooa_opt.broker.warm_cache import WarmCache
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal

__all__ = ["Broker", "CallRefused"]

# For a request that gives no `max_tokens`.
AGENT_MAX_TOKENS = 4096
REFLECTOR_MAX_TOKENS = 16_384
EMBEDDED_MAX_TOKENS = 512
REASONING_TOKENS = 16_384  # on top of those
LONGEST_REPLY = 131_072  # of a model that the price table does not list

MOST_IN_FLIGHT = 256
MOST_BILLED_FAILURES = 4  # of one call, which is as often as the runtime tries it outside a run
LONGEST_CALLER = 500  # characters, as the worker that names it is not trusted
SHORTEST_TIMEOUT = 60.0
PROMPT_FAILURE_SECONDS = 15.0  # a call that fails later than this may have been worked on, and billed
_ABOUT_MAX_TOKENS = re.compile(r"max_(new_|completion_|output_)?tokens|in the completion")
_OVER_ALLOWANCE = re.compile(r"request too large", re.IGNORECASE)  # Groq counts `max_tokens` as tokens used
_CAUSES = {"auth": "The key for {} was refused", "quota": "The quota for {} is used up", "not_found": "Cannot find {}"}


@dataclass
class _Call:
    request: Request
    ledger: CallLedger
    key: str | None  # None for the broker's own questions, which are not replayed
    estimate: Estimate
    timeout: float
    over_allowance: bool = False
    billed_failures: int = 0
    shared_seconds: float = 0.0  # of its last attempt, which the embedded model spent on other calls


def _default_max_tokens(request: Request, reflecting: bool) -> int:
    if local.is_local(request["model"]):
        return EMBEDDED_MAX_TOKENS * (4 if reflecting else 1)
    listed = listing(request["model"])
    tokens = REFLECTOR_MAX_TOKENS if reflecting else AGENT_MAX_TOKENS
    if listed.get("supports_reasoning") or "reasoning_effort" in request or "thinking" in request:
        tokens += REASONING_TOKENS
    return min(tokens, listed.get("max_output_tokens") or tokens)


class Broker(Meter):
    def __init__(
        self,
        models: Models,
        journal: Journal,
        settings: Settings,
        send: Callable[[Request], Awaitable[Reply]] = send_once,
    ) -> None:
        super().__init__(journal, settings)
        self.models, self._settings, self._send = models, settings, send
        self._paces = {
            model: RateLimiter(model, local.MOST_AT_ONCE if local.is_local(model) else MOST_IN_FLIGHT)
            for model in models.prices
        }
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._attempts: dict[object, asyncio.Task[Reply | ProviderError | None]] = {}
        self._ended = asyncio.Event()  # pulses as each attempt ends
        self._accepted: dict[str, int] = {}  # by model, a `max_tokens` that fitted the account's allowance
        self._warm_cache = WarmCache()
        self._stop: str | None = None  # why the run has stopped, so that queued calls need not find out again

    async def complete(self, request: Any, ledger: CallLedger) -> Reply:
        """Raises CallRefused for a bad request, LimitReached at the budget and RunStopped on an outage."""
        given, request = request, vet(request, allow_net=self._settings.allow_net)
        request["model"] = self._model_for(request["model"], ledger)
        key, caller = ledger.key(request), str(given.get("caller", ""))[:LONGEST_CALLER]
        price = self.models.prices[request["model"]]
        is_priced = ledger.purpose in ("agent", "test") and not price.free
        cache_use = self._warm_cache.use(request, ledger, caller) if is_priced else None
        with ledger.clock.call():
            async with self._turns.setdefault(key, asyncio.Lock()):
                if key in self._attempts:  # its caller has gone, but its reply will do for this one
                    await asyncio.wait([self._attempts[key]])
                try:
                    reply = self._replayed(key, ledger) or await self._pay(self._call(request, ledger, key))
                except RunStopped as stop:
                    self._stop = str(stop)
                    raise
        if cache_use:
            ledger.production_usd += cache_use.cost(price, reply["usage"] or {})
        ledger.note(request, reply, caller)
        return reply

    def longest_reply(self, request: Request, ledger: CallLedger) -> int:
        """The tokens that the search can still pay for, beside the worst case of this request."""
        quote = self._call(request, ledger, key=None).estimate.squeezed(self.remaining_usd - self.reserved_usd)
        return quote.max_tokens if quote else 0

    async def drain(self) -> None:
        """Waits for the bills of calls whose callers have gone."""
        if self._attempts:
            await asyncio.wait(self._attempts.values())

    def _model_for(self, name: str, ledger: CallLedger) -> str:
        if ledger.purpose in ("reflector", "judge") and name in self.models.prices:
            return name
        if self.models.serving(name) not in self.models.allowed:
            raise CallRefused(f"The model {name} is not allowed. This run allows {', '.join(self.models.allowed)}.")
        return self.models.serving(name)

    def _replayed(self, key: str, ledger: CallLedger) -> Reply | None:
        if not (stored := self._journal.call(key)):
            return None
        reply, usd, tokens = stored
        self.replay(ledger, usd, tokens)
        ledger.replayed_seconds += reply["seconds"]
        return Reply(message=reply["message"], finish_reason=reply["finish_reason"], usage=reply["usage"])

    def _call(self, request: Request, ledger: CallLedger, key: str | None) -> _Call:
        model, reflecting = request["model"], ledger.purpose == "reflector"
        estimate = Estimate(
            request, *self._max_tokens(request, ledger), self.models.prices[model], self.history(model, ledger)
        )
        timeout = DEFAULT_TIMEOUT if reflecting else max(SHORTEST_TIMEOUT, self._settings.timeout)
        return _Call(request, ledger, key, estimate, timeout)

    def _max_tokens(self, request: Request, ledger: CallLedger) -> tuple[int, int]:
        """The limit to ask for first, and the most that it may grow to when it cuts a reply off."""
        if given := request.get("max_tokens"):
            return given, given
        model = request["model"]
        wanted = most = _default_max_tokens(request, ledger.purpose == "reflector")
        # Outside a run only the embedded model has a limit. A rewrite gets one rise, as it may be rambling.
        if ledger.purpose in ("agent", "test") and not local.is_local(model):
            ceiling = listing(model).get("max_output_tokens") or LONGEST_REPLY
            wanted = min(ceiling, max(wanted, 2 * self.history(model, ledger).longest_finished))
            most = ceiling if ledger.seed else min(ceiling, GROWTH * wanted)
        return min(wanted, self._accepted.get(model, wanted)), most

    async def _pay(self, call: _Call) -> Reply:
        pace = self._paces[call.request["model"]]
        retries, failing_since, began = itertools.count(), None, time.monotonic()
        while True:
            hold = await self._admit(call, pace)
            sent_at = time.monotonic()
            # A task of its own, because a call that has been sent is billed whatever becomes of its caller.
            attempt = self._attempts[call.key or hold] = asyncio.create_task(self._attempt(call, hold, pace))
            try:
                result = await asyncio.shield(attempt)
            except asyncio.CancelledError:
                if local.is_local(call.request["model"]):  # It has no bill, and would keep the processor busy.
                    asyncio.get_running_loop().call_soon(attempt.cancel)  # by when it has begun, and will clean up
                raise
            if result is None:  # cut short, so the next quote is for a longer reply
                continue
            if not isinstance(result, ProviderError):
                call.ledger.clock.answered(sent_at + call.shared_seconds)
                if call.over_allowance:
                    self._accepted[call.request["model"]] = call.estimate.wanted
                return result
            if call.billed_failures >= MOST_BILLED_FAILURES:
                raise await self._blame_for_no_message(
                    call, result, others_answered=pace.answered_at > began
                ) from result
            if result.retryable:
                failing_since = failing_since or time.monotonic()
                if result.kind == "timeout":
                    call.timeout *= 2
                await asyncio.sleep(pace.backoff(result, next(retries), failing_since))
            elif not self._asks_for_less(call, result):
                call.ledger.clock.answered(sent_at)
                raise await self._blame(call, result, others_answered=pace.answered_at > sent_at) from result

    async def _admit(self, call: _Call, pace: RateLimiter) -> Hold:
        """Waits until both the model and the budget have room for the call."""
        while not self._stop:
            if pace.has_room and (hold := self.hold(call.estimate, call.ledger)):
                pace.in_flight += 1
                return hold
            await self._ended.wait()
        raise RunStopped(self._stop)

    async def _attempt(self, call: _Call, hold: Hold, pace: RateLimiter) -> Reply | ProviderError | None:
        """Sends and meters the call. None means that its reply was cut short to save money, and is of no use."""
        model, sent_at = call.request["model"], time.monotonic()
        sharing = pace.in_flight
        limits = {"max_tokens": hold.quote.max_tokens, "timeout": call.timeout}
        try:
            reply = await self._send({**call.request, **limits, **self.models.routes.get(model, {})})
        except ProviderError as error:
            if error.kind == "rate_limit":
                pace.limited(sent_at)
            late = error.kind == "transient" and time.monotonic() - sent_at > PROMPT_FAILURE_SECONDS
            if billed := error.usage:
                call.billed_failures += 1
                usage = call.estimate.usage(Reply(message={}, finish_reason="error", usage=billed), hold.quote)
                self.settle(hold, model, self.models.prices[model].bill(usage), usage["total_tokens"], None, None)
            else:
                self.release(hold, unbilled=not (late or error.kind == "timeout"))
            return error
        else:
            pace.answered()
            usage = reply["usage"] = call.estimate.usage(reply, hold.quote)
            cut = call.estimate.cut_short(reply, hold.quote)
            usd = self.models.prices[model].bill(usage)
            seconds = time.monotonic() - sent_at
            if local.is_local(model):
                call.shared_seconds = seconds * (1 - 2 / (sharing + pace.in_flight))
            stored = {**reply, "seconds": seconds - call.shared_seconds}
            self.settle(hold, model, usd, usage["total_tokens"], None if cut else call.key, stored)
            return None if cut else reply
        finally:
            if hold in self._holds:
                self.release(hold, unbilled=False)
            pace.in_flight -= 1
            del self._attempts[call.key or hold]
            self._ended.set()
            self._ended.clear()

    @staticmethod
    def _asks_for_less(call: _Call, error: ProviderError) -> bool:
        """Halves a `max_tokens` that the broker chose and the provider finds too large."""
        ours = "max_tokens" not in call.request and call.estimate.wanted > EMBEDDED_MAX_TOKENS
        if not (ours and error.kind in ("bad_request", "context_overflow")):
            return False
        call.over_allowance = bool(_OVER_ALLOWANCE.search(str(error)))
        if not (call.over_allowance or _ABOUT_MAX_TOKENS.search(str(error))):
            return False
        call.estimate.wanted = call.estimate.most = call.estimate.wanted // 2
        return True

    async def _blame(self, call: _Call, error: ProviderError, others_answered: bool) -> Exception:
        """A refusal fails the rollout if the request is at fault, and stops the run if any request would meet it."""
        model = call.request["model"]
        if error.kind == "auth" and (variable := self.models.keyless.get(model)):
            return BadInput(f"{model} needs a key. Set {variable}. {error}")
        if error.kind in _CAUSES:
            return stopped(_CAUSES[error.kind].format(model), error)
        if error.kind == "bad_request" and call.key is None:
            return stopped(f"{model} refuses the request, whatever the task", error)
        if error.kind == "bad_request" and not others_answered:
            await self._pay(self._call(self._without_task(call.request), call.ledger, key=None))
        return ProviderRefused(str(error), error.kind)

    async def _blame_for_no_message(self, call: _Call, error: ProviderError, others_answered: bool) -> Exception:
        """If the model answers another question, it is this prompt that it blocks."""
        if call.key is None:
            return stopped(f"{call.request['model']} charges for empty replies, whatever the task", error)
        if not others_answered:
            await self._pay(self._call(self._without_task(call.request), call.ledger, key=None))
        return ProviderRefused(str(error), "filtered")

    def _without_task(self, request: Request) -> Request:
        """A trial request. Until the agent has had an answer, it keeps the agent's settings and system prompt."""
        question = {"role": "user", "content": "Say OK."}
        if self.agent_has_been_answered:
            return {"model": request["model"], "messages": [question]}
        system = [turn for turn in request["messages"][:1] if turn["role"] == "system"]
        return request | {"messages": [*system, question]}
