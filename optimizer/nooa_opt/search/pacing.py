"""What the run can still afford, and when and why it should stop proposing."""

from dataclasses import dataclass

from nooa_opt.records import SEED, Rejection
from nooa_opt.rollout.run_setup import RunSetup
from nooa_opt.search.limits import Outlay, together
from nooa_opt.search.policy import Policy
from nooa_opt.search.population import Population
from nooa_opt.search.proposer import Proposer
from nooa_opt.search.scoreboard import Scoreboard
from nooa_opt.search.trials import Trials
from nooa_opt.settings import Settings


@dataclass
class Pacing:
    """Each reason finishes the sentence "The search ended because", and is empty if there is none."""

    setup: RunSetup
    population: Population
    scoreboard: Scoreboard
    trials: Trials
    proposer: Proposer
    policy: Policy

    def __post_init__(self) -> None:
        self._limits = self.trials.limits
        self._earlier = len(self.population.proposals)  # a resumed run gets its patience back

    def proposal_price(self) -> Outlay:
        """The least that another takes. One that no rollout can follow is money thrown away."""
        return together(self.proposer.latest_call, self._rollout_price().times(self.policy.batch))

    def settling_price(self) -> Outlay:
        each = self._rollout_price()
        return each.times(min(self.policy.final_share / self._limits.share(each), len(self.population.table.tasks)))

    def evidence_markup(self) -> float:
        """A mistake matters less while there are many proposals to come that may undo it."""
        affordable, _ = self._limits.allows(self.proposal_price()) if self.population.proposals else (0, "")
        return 1 + self.policy.second_chances * int(max(0, min(affordable, self.policy.patience)))

    def steps_at_once(self) -> int:
        """Beside one batch of rollouts, a step seldom has more than two calls under way."""
        return max(1, min((self.setup.concurrency - self.policy.batch) // 2, self.policy.steps_at_once))

    def overlap(self) -> float:
        """How many steps a proposal may overlap. It cannot build on them, which a run of few proposals needs."""
        in_whole_run = 1 / self._limits.share(self.proposal_price()) if self.population.proposals else 0
        return max(0, in_whole_run / self.policy.proposals_in_turn - 5)

    def too_small(self) -> str:
        left, option = self._limits.allows(self.trials.price(SEED))
        total = self.population.rollout_count + max(0.0, left)
        enough = total >= self.policy.fewest_rollouts
        return "" if enough else f"{option} allows about {total:.0f} rollouts, too few to learn anything"

    def seconds_for_probe(self) -> float | None:
        """A model that is expected to fail gets a short try, unless the user has said how long to wait."""
        hopeless = self.setup.suite.needs_strong_model and self.setup.models.embedded
        return self.policy.hopeless_seconds if hopeless and self.setup.settings.timeout == Settings.timeout else None

    def reason_not_to_start(self) -> str:
        small = self.too_small()
        if small and not small.startswith("--max-rollouts"):  # whoever names so few rollouts means it
            return small
        solved = any(rollout.score for rollout in self.population.own(SEED).values())
        if self.setup.suite.needs_strong_model and self.setup.models.embedded and not solved:
            return "the embedded model solved none of the first tasks"
        return ""

    def reason_to_end(self, proposing: int) -> str:
        """`proposing` is the number of proposals under way, which have yet to be paid for."""
        policy, recent = self.policy, self.population.proposals[self._earlier :]
        if len(recent) >= policy.barren and all(isinstance(x, Rejection) for x in recent[-policy.barren :]):
            last = self.population.rejections[-1]
            ending = "" if last.finding else f", the last because: {last.why.rstrip('.')}"
            return f"its last {policy.barren} proposals gave no usable edit{ending}"
        patience = policy.patience if self.setup.models.reflector else policy.barren
        if min(len(recent), self.proposer.since_progress()) >= patience:
            return f"none of its last {patience} proposals took the lead"
        return self.cannot_pay(proposing) if self._limits.allows(self.proposal_price())[0] < 1 + proposing else ""

    def cannot_pay(self, proposing: int) -> str:
        times, option = self._limits.allows(self.proposal_price())
        short = option if times < 1 + proposing else "--budget"  # else the broker refused a call's worst case
        return f"what is left of {short} is too little for another proposal"

    def reason_stuck(self) -> str:
        """Why no operator applies."""
        leader, failures = self.scoreboard.leader, self.proposer.failures
        if not failures.known(leader):
            count = len(self.population.own(leader.id))
            return f"{leader.id} passed all {count} tasks that it ran, and no operator applies"
        if not failures.in_the_open(leader):
            return f"{leader.id} fails only tasks that are kept hidden from operators, to judge their edits"
        if not failures.showable(leader):
            return f"the reflector saw no edit that would help with the failures of {leader.id}"
        without = "" if self.setup.models.reflector else " without a --reflector"
        return f"no operator has anything left to try{without}"

    def _rollout_price(self) -> Outlay:
        return self.trials.price(self.scoreboard.leader.id)
