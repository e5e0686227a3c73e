"""The run's money. A call's worst case is held before it is sent, and its bill then takes the hold's place.

A call may end after an interrupted run has closed its journal. Its hold then stays there, and counts as spent.
"""

import copy
import math
from dataclasses import dataclass
from typing import Any

from nooa_opt.broker.estimates import Estimate, Quote, UsageHistory
from nooa_opt.broker.ledger import CallLedger
from nooa_opt.broker.vetting import CallRefused
from nooa_opt.errors import LimitReached
from nooa_opt.records import SEED
from nooa_opt.settings import Settings
from nooa_opt.store.journal import Journal

TIMES_THE_SEED = 4  # what a rewrite may spend on a task by default, in the seed's dearest rollouts


@dataclass(frozen=True, eq=False)
class Hold:
    number: int | None  # in the journal
    ledger: CallLedger
    quote: Quote


class Meter:
    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._journal = journal
        self.budget_usd = settings.budget
        self.reserved_usd = 0.0  # kept back for the final test
        self._given_rollout_usd = settings.rollout_budget
        self._dearest_seed_usd = max((rollout.billed_usd for rollout in journal.rollouts(SEED)), default=0.0)
        spending = journal.spending()
        self.spent_usd = sum((row.usd for row in spending), 0.0)
        self.spent_tokens = sum(row.tokens for row in spending)
        # A call that timed out, or was in flight when the process died, may have been billed all the same.
        self.lost_usd = journal.held_usd()
        self._holds: set[Hold] = set()
        self._histories = journal.fact("habits", dict[str, UsageHistory]) or {}
        self._saved_histories: dict[str, UsageHistory] = {}

    @property
    def journal(self) -> Journal:
        return self._journal

    @property
    def remaining_usd(self) -> float:
        return self.budget_usd - self.spent_usd - self.lost_usd

    @property
    def agent_has_been_answered(self) -> bool:
        return any(history.answered for role, history in self._histories.items() if role.startswith("agent "))

    def history(self, model: str, ledger: CallLedger) -> UsageHistory:
        role = "agent" if ledger.purpose == "test" else ledger.purpose
        return self._histories.setdefault(f"{role} {model}", UsageHistory())

    def hold(self, estimate: Estimate, ledger: CallLedger) -> Hold | None:
        """None if the call must wait for those in flight. Raises if it cannot be afforded however they end."""
        own = [hold for hold in self._holds if hold.ledger is ledger]
        reserved = 0.0 if ledger.final or ledger.purpose == "test" else self.reserved_usd
        in_run = max(0.0, self.remaining_usd - reserved - sum(hold.quote.usd for hold in self._holds))
        in_rollout = self._room_in_rollout(ledger, held=sum(hold.quote.usd for hold in own))
        quote, room = estimate.preferred(in_run), min(in_run, in_rollout)
        if quote.usd > room:
            if own or (quote.usd > in_run and self._holds):
                return None
            if not (squeezed := estimate.squeezed(room)):
                raise self._rollout_spent() if estimate.squeezed(in_run) else self._run_spent()
            quote = squeezed
        hold = Hold(self._journal.hold(quote.usd) if quote.usd else None, ledger, quote)
        self._holds.add(hold)
        return hold

    def release(self, hold: Hold, *, unbilled: bool) -> None:
        """Ends a call that got no reply. Unless it is known to be `unbilled`, its worst case stays set aside."""
        self._holds.remove(hold)
        if unbilled and not self._journal.closed:
            self._journal.release(hold.number)
        else:
            self.lost_usd += hold.quote.usd

    def settle(self, hold: Hold, model: str, usd: float, tokens: int, key: str | None, reply: Any) -> None:
        """Ends a call that was answered. With no key, its reply is paid for but is no part of the rollout."""
        if self._journal.closed:
            self.release(hold, unbilled=False)
            return
        self._holds.remove(hold)
        self.spent_usd += usd
        self.spent_tokens += tokens
        hold.ledger.paid_usd += usd
        if key:
            self._charge(hold.ledger, usd, tokens)
        self._journal.record_call(key, hold.ledger.purpose, model, usd, tokens, reply, hold.number)
        if self._histories != self._saved_histories:
            self._journal.set_fact("habits", self._histories)
            self._saved_histories = copy.deepcopy(self._histories)

    def replay(self, ledger: CallLedger, usd: float, tokens: int) -> None:
        """A replayed call is free to the run, but a rollout is judged as if it had paid."""
        if usd > self._room_in_rollout(ledger, held=0.0):
            raise self._rollout_spent()
        self._charge(ledger, usd, tokens)

    def _charge(self, ledger: CallLedger, usd: float, tokens: int) -> None:
        ledger.cost_usd += usd
        ledger.tokens += tokens
        if ledger.seed:
            self._dearest_seed_usd = max(self._dearest_seed_usd, ledger.cost_usd)

    @property
    def _rollout_usd(self) -> float:
        return self._given_rollout_usd or max(1.0, self.budget_usd / 5, TIMES_THE_SEED * self._dearest_seed_usd)

    def _room_in_rollout(self, ledger: CallLedger, held: float) -> float:
        """The user's limit is never passed. The default only stops a runaway rewrite, once it has spent that much."""
        if ledger.purpose not in ("agent", "test"):
            return math.inf
        left = max(0.0, self._rollout_usd - ledger.cost_usd - held)
        if self._given_rollout_usd:
            return left
        return math.inf if ledger.seed or left else 0.0

    def _run_spent(self) -> LimitReached:
        untouched = f"--budget {self.budget_usd:g} is less than one call could cost"
        return LimitReached(untouched if self.remaining_usd == self.budget_usd else "the budget is spent")

    def _rollout_spent(self) -> CallRefused:
        return CallRefused(
            f"This call could take the rollout past its limit of ${self._rollout_usd:g} (--rollout-budget)."
        )
