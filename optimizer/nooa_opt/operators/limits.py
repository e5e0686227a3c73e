"""Whether the traces have come up against one of the agent's limits. Moving any other would change nothing."""

from statistics import median

from nooa_opt.messages import cells, said
from nooa_opt.operators.base import Situation
from nooa_opt.records import Rollout
from nooa_opt.rewrite.syntax.knobs import Knob

LIMITS = {"max_iterations", "max_retries", "max_tokens", "max_stdout", "max_error", "max_string"}
LIMITS |= {"max_length", "max_depth", "preserve_recent"}
SURVEYED = 12  # traces
CHARACTERS_PER_TOKEN = 3  # on the low side, so that a reply that was cut off counts as having reached the limit
_CUT = "(len="  # how a preview says that it left something out


def is_hit(situation: Situation, knob: Knob, value: float) -> bool:
    """A higher limit needs a failure that reached the present one, and a lower limit a rollout that would reach it."""
    record = [rollout for rollout in situation.record.values() if rollout.calls]
    if value > knob.value:
        return any(_used(situation, x, knob) >= knob.value for x in [x for x in record if x.score < 1][:SURVEYED])
    ends_the_work = knob.setting.endswith(("iterations", "retries", "max_tokens")) and "Budget" not in knob.setting
    used = [_used(situation, x, knob) for x in sorted(record, key=lambda x: -x.tokens)[:: len(record) // SURVEYED + 1]]
    # Such a limit should stop the stragglers, and not the usual rollout.
    return value < max(used) and (not ends_the_work or median(used) <= value)


def _used(situation: Situation, rollout: Rollout, knob: Knob) -> float:
    """About how much the rollout took of what the knob limits."""
    limit = knob.setting.rpartition(".")[2]
    if limit in ("max_iterations", "max_retries"):
        return rollout.calls
    if limit == "preserve_recent":
        return 2 * rollout.calls
    exchanges = situation.trace(rollout).exchanges
    replies = [len(said(x.reply)) + sum(map(len, cells(x.reply))) for x in exchanges]
    shown = [said(message) for x in exchanges for message in x.messages if message.get("role") != "system"]
    if knob.setting == "TokenBudgetConfig.max_tokens":
        return (sum(replies) + sum(map(len, shown))) / CHARACTERS_PER_TOKEN
    if limit == "max_tokens":
        return knob.value if limit in rollout.feedback else max(replies, default=0) / CHARACTERS_PER_TOKEN
    if limit in ("max_length", "max_depth"):
        return float(knob.value) * any(_CUT in text for text in shown)
    if limit == "max_string":
        return max(map(len, shown), default=0)
    # A cell's output is a tool's answer or, for a model that takes no tools, the user's turn that follows the cell.
    outputs = [said(x) for each in exchanges for x in each.messages if x.get("role") == "tool"]
    outputs += [said(x) for each in exchanges if each.shared and not each.tools for x in each.messages]
    return max(map(len, outputs), default=0)
