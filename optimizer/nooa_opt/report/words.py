"""How figures and untrusted text are written, in every view."""

from collections.abc import Sequence

from nooa_opt.escaping import printable as printable
from nooa_opt.plurals import counted as counted
from nooa_opt.records import Interval, Standing


def one_line(text: str, width: int = 200) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def grouped(rows: int, groups: int, noun: str) -> str:
    return f"{counted(rows, noun)} in {counted(groups, 'related group')}" if rows > groups else counted(groups, noun)


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def dollars(amount: float) -> str:
    return f"${amount:,.{_decimals(amount)}f}"


def dollar_parts(amounts: Sequence[float]) -> list[str]:
    """Rounded so that they add up to `dollars` of their sum: those that lose most by rounding down are rounded up."""
    decimals = _decimals(sum(amounts))
    scale = 10**decimals
    exact = [amount * scale for amount in amounts]
    short = round(round(sum(amounts), decimals) * scale) - sum(map(int, exact))
    raised = sorted(range(len(exact)), key=lambda index: -(exact[index] % 1))[:short]
    return [f"${(int(units) + (index in raised)) / scale:,.{decimals}f}" for index, units in enumerate(exact)]


def _decimals(amount: float) -> int:
    """Cents, or three significant digits for the small sums that one task costs."""
    return 2 if amount == 0 or amount >= 1 else 2 - int(f"{amount:.2e}".partition("e")[2])


def spend(usd: float, tokens: float) -> str:
    """What is free is counted in tokens, since $0.00 would say nothing."""
    return dollars(usd) if usd else counted(round(tokens), "token")


def percent_range(interval: Interval) -> str:
    return f"{interval[0]:.0%} to {interval[1]:.0%}"


def score(standing: Standing) -> str:
    return f"{standing.score:.1%} ({percent_range(standing.interval)})"


def cost(standing: Standing, unit: str) -> str:
    if unit == "usd" and not (standing.cost_usd or standing.tokens):
        return "$0"
    return spend(standing.cost_usd if unit == "usd" else 0, standing.tokens)


def points(gain: float, interval: Interval) -> str:
    return f"{gain * 100:+.1f} points ({interval[0] * 100:+.1f} to {interval[1] * 100:+.1f})"


def times(ratio: float, interval: Interval) -> str:
    return f"{ratio:.2f}x ({interval[0]:.2f} to {interval[1]:.2f})"


def figures(standing: Standing, unit: str) -> str:
    each = f"{cost(standing, unit)} and {standing.seconds:.2f} s per task"
    return f"{score(standing)} on {counted(standing.tasks, 'task')}, at {each}"
