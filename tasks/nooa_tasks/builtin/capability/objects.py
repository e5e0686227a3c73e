"""The live objects that tests hand to the agent. They are built in the worker, so nothing here names the suite."""

import datetime
import math
import random
from collections.abc import Callable
from typing import Any, Literal

REGIONS = ("north", "south", "east", "west")


class Tariff:
    """A courier's prices."""

    def __init__(self, rate: int) -> None:
        self._rate = rate

    def price(self, kilograms: float, zone: Literal["home", "europe", "world"], *, express: bool = False) -> int:
        """The price of one parcel in cents."""
        factor = {"home": 1, "europe": 3, "world": 7}[zone]
        return math.ceil(kilograms * self._rate) * factor + (950 if express else 0)


class Calendar:
    """A workshop's calendar, which has closing days of its own."""

    def __init__(self, closed_every: int) -> None:
        self._closed_every = closed_every

    def open_days(self, first: datetime.date, last: datetime.date) -> int:
        """How many days the workshop is open from `first` to `last`, both included."""
        return sum(day % self._closed_every > 0 for day in range(first.toordinal(), last.toordinal() + 1))


def station(readings: dict[str, int]) -> Any:
    """An object whose methods can be told apart only by their docstrings."""

    def channel(quantity: str) -> Callable[[Any], int]:
        def read(self: Any) -> int:
            return readings[quantity]

        read.__doc__ = f"Reads the {quantity}."
        return read

    methods = {f"channel_{number}": channel(quantity) for number, quantity in enumerate(readings, 1)}
    for name, method in methods.items():
        method.__name__ = method.__qualname__ = name
    return type("Station", (), {"__doc__": "A monitoring station.", **methods})()


class Employee:
    """Someone on the staff."""

    def __init__(self, desks: list[str], rank: int) -> None:
        self._desks, self._rank = desks, rank

    def reports_to(self) -> "Employee":
        """Their manager."""
        return Employee(self._desks, self._rank + 1)

    def seated_at(self) -> str:
        """The code of their desk."""
        return self._desks[self._rank]


class Directory:
    """A company's staff directory."""

    def __init__(self, desks: dict[int, list[str]]) -> None:
        self._desks = desks

    def holder_of(self, badge: int) -> Employee:
        """The employee with this badge number."""
        return Employee(self._desks[badge], 0)


def orders(seed: int, count: int) -> list[dict[str, Any]]:
    draw = random.Random(seed)
    return [
        {"id": number, "region": draw.choice(REGIONS), "cents": draw.randrange(100, 9000), "paid": draw.random() < 0.8}
        for number in range(count)
    ]


def log(seed: int, count: int) -> str:
    draw = random.Random(seed)
    return "\n".join(f"job={number} host=h{draw.randrange(10**6)} status=ok" for number in range(count))
