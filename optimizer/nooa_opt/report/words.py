"""How figures and untrusted text are written, in every view."""

import re

from nooa_opt.records import Interval, Standing

# Control characters, the marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with all that a terminal would obey written as an escape."""
    if text.isprintable():  # as most is, and a large page asks a million times
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def spreadsheet_cell(text: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    line = printable(text)
    return "'" + line if line.lstrip().startswith(("=", "+", "-", "@")) else line


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    """Cents, or three significant digits for the small sums that one task costs."""
    if amount == 0 or amount >= 1:
        return f"${amount:,.2f}"
    decimals = 2 - int(f"{amount:.2e}".partition("e")[2])
    return f"${amount:.{decimals}f}"


def percent_range(interval: Interval) -> str:
    return f"{interval[0]:.0%} to {interval[1]:.0%}"


def score(standing: Standing) -> str:
    return f"{standing.score:.1%} ({percent_range(standing.interval)})"


def cost(standing: Standing, unit: str) -> str:
    return f"{standing.tokens:,.0f} tokens" if unit == "tokens" else dollars(standing.cost_usd)


def points(gain: float, interval: Interval) -> str:
    return f"{gain * 100:+.1f} points ({interval[0] * 100:+.1f} to {interval[1] * 100:+.1f})"


def times(ratio: float, interval: Interval) -> str:
    return f"{ratio:.2f}x ({interval[0]:.2f} to {interval[1]:.2f})"


def figures(standing: Standing, unit: str) -> str:
    each = f"{cost(standing, unit)} and {standing.seconds:.2f} s a task"
    return f"{score(standing)} on {counted(standing.tasks, 'task')}, at {each}"
