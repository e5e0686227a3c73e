"""What is left of the user's budget, rollouts and time."""

import math
import time
from typing import NamedTuple

from nooa_opt.broker.core import Broker
from nooa_opt.errors import LimitReached
from nooa_opt.search.policy import Policy
from nooa_opt.settings import Settings

MARGIN = 1.1  # on the dollars and seconds that are kept back, which are estimates


class Outlay(NamedTuple):
    """What some work takes of each limit."""

    usd: float = 0.0
    rollouts: float = 0
    seconds: float = 0.0

    def times(self, count: float) -> "Outlay":
        return Outlay(*(count * part for part in self))


OPTIONS = ("--budget", "--max-rollouts", "--max-time")


def together(*outlays: Outlay) -> Outlay:
    return Outlay(*map(sum, zip(*outlays, strict=True)))


def limits_of(settings: Settings) -> Outlay:
    return Outlay(settings.budget, settings.max_rollouts or math.inf, settings.max_time or math.inf)


class Limits:
    def __init__(self, settings: Settings, broker: Broker, policy: Policy, rollouts: int, seconds: float) -> None:
        """`rollouts` and `seconds` have been used before, by a run that is now resumed."""
        self._whole, self._broker, self._kept = limits_of(settings), broker, Outlay()
        self._most_rollouts = policy.most_rollouts
        self.rollouts, self._began = rollouts, time.monotonic() - seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def share(self, work: Outlay) -> float:
        """How much it takes of the limit that it strains most."""
        shares = (part / whole if whole else 0.0 for part, whole in zip(work, self._whole, strict=True))
        return max(*shares, work.rollouts / self._most_rollouts)

    def keep_back(self, work: Outlay) -> None:
        """Leave this much for later, in place of whatever was kept back before."""
        self._kept = work.times(MARGIN)._replace(rollouts=math.floor(work.rollouts))
        self._broker.reserved_usd = self._kept.usd

    def allows(self, work: Outlay) -> tuple[float, str]:
        """How many more times the work fits, and the option that sets the tightest limit."""
        left = (self._broker.remaining_usd, self._whole.rollouts - self.rollouts, self._whole.seconds - self.seconds)
        parts = zip(left, self._kept, work, OPTIONS, strict=True)
        return min(((free - kept) / part if part else math.inf, option) for free, kept, part, option in parts)

    def start_rollout(self) -> None:
        """Dollars are left to the broker, which alone knows if replay makes a call free."""
        times, option = self.allows(Outlay(rollouts=1, seconds=1e-3))
        if times < 1:
            raise LimitReached(f"it reached {option}")
        self.rollouts += 1
