"""The stateful subjects. They stay outside the worker, and `outcome` is the state that the scorer checks."""

from typing import Any

from nooa_tasks.inputs import action


class Stockroom:
    """Counts of the items in a stockroom."""

    def __init__(self, counts: dict[str, int]) -> None:
        self.outcome = dict(counts)

    @action
    def adjust(self, item: str, change: int) -> int:
        """Adds `change`, which may be negative, to the item's count. Returns the new count."""
        if item not in self.outcome:
            raise ValueError(f"No such item. There are: {', '.join(self.outcome)}.")
        self.outcome[item] += change
        return self.outcome[item]


class Building:
    """The lamps of a building."""

    def __init__(self, floors: list[int], lit: list[int]) -> None:
        self._floors, self.outcome = floors, lit

    @action
    def lamps(self) -> list[dict[str, Any]]:
        """Every lamp, with its `id`, its `floor` and whether it is `on`."""
        return [{"id": lamp, "floor": floor, "on": lamp in self.outcome} for lamp, floor in enumerate(self._floors)]

    @action
    def toggle(self, lamp: int) -> None:
        """Switches the lamp with this id off if it is on, and on if it is off."""
        self.outcome = sorted(set(self.outcome) ^ {lamp})


class Lockers:
    """A wall of lockers, some with a note inside."""

    def __init__(self, notes: dict[int, str]) -> None:
        self._notes = notes

    @action
    def open(self, number: int) -> str:
        """What is in that locker."""
        return self._notes.get(number, "It is empty.")


class Feed:
    """A service that gives its data a page at a time."""

    def __init__(self, pages: dict[str, dict[str, Any]]) -> None:
        self._pages = pages

    @action
    def page(self, cursor: str = "start") -> dict[str, Any]:
        """One page. Look at it to see how to get the next."""
        if cursor not in self._pages:
            raise ValueError(f"{cursor!r} is not a cursor.")
        return self._pages[cursor]


class Meter:
    """A remote electricity meter."""

    def __init__(self, reading: int, failures: int) -> None:
        self._reading, self._failures = reading, failures

    @action
    def read(self) -> int:
        """The reading in kilowatt-hours."""
        self._failures -= 1
        if self._failures >= 0:
            raise ValueError("The line is busy. Try again at once.")
        return self._reading


class Bank:
    """A bank's accounts."""

    def __init__(self, moves: dict[int, int], balances: dict[int, int]) -> None:
        self._moves, self._balances = moves, balances

    @action
    def balance(self, account: int) -> int:
        """The account's balance in cents."""
        if account in self._moves:
            raise ValueError(f"That account has moved to number {self._moves[account]}.")
        if account not in self._balances:
            raise ValueError("No such account.")
        return self._balances[account]


class Mailer:
    """Sends reminders to customers."""

    def __init__(self, overdue: list[int]) -> None:
        self._overdue = overdue
        self.outcome: list[int] = []

    @action
    def overdue_invoices(self) -> list[dict[str, int]]:
        """Each overdue invoice, with its `invoice` and `customer` numbers."""
        return [{"invoice": number, "customer": customer} for number, customer in enumerate(self._overdue, 1)]

    @action
    def remind(self, customers: list[int]) -> None:
        """Sends each of at most five customers a reminder, which cannot be taken back."""
        if len(customers) > 5:
            raise ValueError("At most five customers at a time. Nothing was sent.")
        self.outcome = sorted(self.outcome + customers)


class Dial:
    """A dial with one right setting."""

    def __init__(self, setting: int, tries: int) -> None:
        self._setting, self._tries = setting, tries

    @action
    def probe(self, setting: int) -> str:
        """Spends one try. Returns "too low", "too high" or "right"."""
        if not self._tries:
            raise ValueError("No tries are left.")
        self._tries -= 1
        return "right" if setting == self._setting else "too low" if setting < self._setting else "too high"


class Editor:
    """An editor who raises one objection at a time."""

    def __init__(self, wanted: list[str], banned: str) -> None:
        self._wanted, self._banned = wanted, banned
        self.outcome = "nothing submitted"

    @action
    def submit(self, headline: str) -> str:
        """Returns "accepted" or an objection. The last submission is the one that counts."""
        objections = [f"It must mention '{word}'." for word in self._wanted if word not in headline.lower()]
        if self._banned in headline.lower():
            objections.append(f"It must not mention '{self._banned}'.")
        self.outcome = objections[0] if objections else "accepted"
        return self.outcome
