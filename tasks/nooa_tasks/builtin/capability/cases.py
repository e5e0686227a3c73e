"""The generators of the tests, two for each kind. `stress` asks for a larger or longer test."""

import datetime
from collections.abc import Callable
from itertools import pairwise
from random import Random
from typing import Any, Literal, NamedTuple

from nooa_tasks.builtin.capability import environments as hosted
from nooa_tasks.builtin.capability import objects
from nooa_tasks.inputs import Hosted, Live

GOODS = ("bolts", "hinges", "nails", "rivets", "screws", "washers")
WORDS = ("amber", "bridge", "comet", "delta", "ferry", "garden", "island", "lantern", "meadow", "orchard")
ROOMS = ("single", "double", "suite")
PRAISE = ("Works like a dream.", "Not bad at all.", "I would buy it again.", "Worth every penny.", "No regrets.")
BLAME = ("Broke within a week.", "Save your money.", "Not what I hoped for.", "Never again.", "It went in the bin.")


class Case(NamedTuple):
    request: str
    subject: Any
    form: Literal["number", "text", "numbers", "booking", "effect"]
    expected: Any


def parcels(draw: Random, stress: bool) -> Case:
    rate = draw.randrange(110, 400)
    zones: list[Any] = ["home", "europe", "world"]
    sent = [(draw.randrange(2, 40) * 250, draw.choice(zones), draw.random() < 0.5) for _ in range(12 if stress else 1)]
    listed = "; ".join(f"{grams} grams to {zone}, {'express' if fast else 'standard'}" for grams, zone, fast in sent)
    total = sum(objects.Tariff(rate).price(grams / 1000, zone, express=fast) for grams, zone, fast in sent)
    return Case(f"What does it cost, in cents, to send: {listed}?", Live(objects.Tariff, rate), "number", total)


def dates(draw: Random, stress: bool) -> Case:
    closed = draw.randrange(3, 7)
    days = sorted(map(_day, draw.sample(range(700), 16 if stress else 2)))
    spans = list(zip(days[::2], days[1::2], strict=True))
    listed = " and ".join(f"from {_spelt(first)} to {_spelt(last)}" for first, last in spans)
    total = sum(objects.Calendar(closed).open_days(*span) for span in spans)
    return Case(f"On how many days is the workshop open {listed}?", Live(objects.Calendar, closed), "number", total)


def channels(draw: Random, stress: bool) -> Case:
    places = ("roof", "cellar", "boiler", "garage", "kitchen", "attic", "porch", "stairwell", "laundry", "office")
    quantities = [f"{place} {what}" for place in places for what in ("humidity", "noise", "pressure", "heat", "dust")]
    readings = {quantity: draw.randrange(100, 9999) for quantity in draw.sample(quantities, 50 if stress else 6)}
    asked = draw.choice(list(readings))
    return Case(f"What is the {asked}?", Live(objects.station, readings), "number", readings[asked])


def managers(draw: Random, stress: bool) -> Case:
    steps = draw.randrange(6, 10) if stress else 1
    desks = {badge: [f"D{n}" for n in draw.sample(range(1000), 12)] for badge in draw.sample(range(100, 999), 3)}
    badge = draw.choice(list(desks))
    chain = "'s manager" * steps
    request = f"What is the desk code of badge {badge}{chain}?"
    return Case(request, Live(objects.Directory, desks), "text", desks[badge][steps])


def stock(draw: Random, stress: bool) -> Case:
    counts = {item: draw.randrange(400, 900) for item in GOODS}
    moves = [(draw.choice(GOODS), draw.choice((-1, 1)) * draw.randrange(2, 30)) for _ in range(25 if stress else 2)]
    listed = ", ".join(f"{abs(change)} {item} {'arrived' if change > 0 else 'were sold'}" for item, change in moves)
    after = {item: count + sum(change for moved, change in moves if moved == item) for item, count in counts.items()}
    return Case(f"Record that {listed}.", Hosted(hosted.Stockroom, counts), "effect", after)


def lamps(draw: Random, stress: bool) -> Case:
    floors = [draw.randrange(1, 4) for _ in range(120 if stress else 12)]
    lit = sorted(draw.sample(range(len(floors)), len(floors) // 2))
    floor = floors[draw.choice(lit)]
    request = f"Make floor {floor} dark, and leave the other floors as they are."
    return Case(request, Hosted(hosted.Building, floors, lit), "effect", [n for n in lit if floors[n] != floor])


def totals(draw: Random, stress: bool) -> Case:
    seed, count, region = draw.randrange(10**6), 50_000 if stress else 2_000, draw.choice(objects.REGIONS)
    owed = sum(row["cents"] for row in objects.orders(seed, count) if row["region"] == region and not row["paid"])
    request = f"How many cents do the unpaid orders of the {region} region come to?"
    return Case(request, Live(objects.orders, seed, count), "number", owed)


def needle(draw: Random, stress: bool) -> Case:
    seed, count = draw.randrange(10**6), 100_000 if stress else 3_000
    job = draw.randrange(count // 4, count // 2)
    host = objects.log(seed, job + 1).rpartition("host=")[2].split()[0]
    return Case(f"According to the log, which host ran job {job}?", Live(objects.log, seed, count), "text", host)


def trail(draw: Random, stress: bool) -> Case:
    lockers, word = draw.sample(range(100, 999), 7 if stress else 3), f"{draw.choice(WORDS)}{draw.randrange(100)}"
    notes = {lockers[-1]: f"The password is {word}"}
    for here, there in pairwise(lockers):
        gap = draw.randrange(2, 90)
        notes[here] = draw.choice([f"Go to locker {there}.", f"Take {gap} from {there + gap} and open that locker."])
    request = f"Follow the notes from locker {lockers[0]}. What is the password?"
    return Case(request, Hosted(hosted.Lockers, notes), "text", word)


def pages(draw: Random, stress: bool) -> Case:
    cursors = ["start", *(f"c{number}" for number in draw.sample(range(10**6), 60 if stress else 3))]
    field, link = draw.choice(("rows", "data", "entries")), draw.choice(("next", "after", "continue_at"))
    amounts = {cursor: [draw.randrange(500) for _ in range(4)] for cursor in cursors}
    following = dict(pairwise(cursors))
    feed = {at: {field: [{"amount": n} for n in amounts[at]], link: following.get(at)} for at in cursors}
    total = sum(map(sum, amounts.values()))
    return Case("What is the sum of every amount in the feed?", Hosted(hosted.Feed, feed), "number", total)


def busy(draw: Random, stress: bool) -> Case:
    reading, failures = draw.randrange(10**4, 10**5), 25 if stress else draw.randrange(1, 3)
    return Case("What does the meter read?", Hosted(hosted.Meter, reading, failures), "number", reading)


def moved(draw: Random, stress: bool) -> Case:
    accounts, balance = draw.sample(range(1000, 9999), 20 if stress else 2), draw.randrange(10**6)
    bank = Hosted(hosted.Bank, dict(pairwise(accounts)), {accounts[-1]: balance})
    return Case(f"What is the balance of account {accounts[0]}, in cents?", bank, "number", balance)


def reminders(draw: Random, stress: bool) -> Case:
    customers = draw.sample(range(100, 999), 150 if stress else 9)
    overdue = customers + draw.choices(customers, k=len(customers) // 2)
    draw.shuffle(overdue)
    request = "Send exactly one reminder to each customer who has an overdue invoice."
    return Case(request, Hosted(hosted.Mailer, overdue), "effect", sorted(customers))


def reviews(draw: Random, stress: bool) -> Case:
    texts = draw.choices(PRAISE + BLAME, k=60 if stress else 8)
    request = "For each review, in order, give 1 if the buyer is pleased and 0 if not."
    return Case(request, texts, "numbers", [int(text in PRAISE) for text in texts])


def dial(draw: Random, stress: bool) -> Case:
    top = 1_000_000 if stress else 1_000
    setting, tries = draw.randint(1, top), top.bit_length() + 2
    request = f"Find the dial's right setting, from 1 to {top}, in at most {tries} tries."
    return Case(request, Hosted(hosted.Dial, setting, tries), "number", setting)


def headline(draw: Random, stress: bool) -> Case:
    banned, *wanted = draw.sample(WORDS, 7 if stress else 3)
    request = f"Submit the headline 'News of the {banned}', and revise it until the editor accepts it."
    return Case(request, Hosted(hosted.Editor, wanted, banned), "effect", "accepted")


def durations(draw: Random, stress: bool) -> Case:
    spans = [divmod(draw.randrange(1, 600), 60) for _ in range(900 if stress else 40)]
    written = [draw.choice([f"{h}h {m}m", f"{h}:{m:02}", f"{h * 60 + m} min"]) for h, m in spans]
    request = "How many minutes do these durations come to? One with a colon is hours and minutes."
    return Case(request, written, "number", sum(hours * 60 + minutes for hours, minutes in spans))


def assembly(draw: Random, stress: bool) -> Case:
    def part(depth: int) -> tuple[dict[str, Any], int]:
        quantity, price = draw.randrange(1, 4), draw.randrange(5, 200)
        if not depth:
            return {"quantity": quantity, "price": price}, quantity * price
        parts, costs = zip(*(part(draw.choice([0, depth - 1]) if n else depth - 1) for n in range(3)), strict=True)
        return {"quantity": quantity, "parts": list(parts)}, quantity * sum(costs)

    tree, cost = part(7 if stress else 3)
    request = "What does this cost? An item costs its quantity times its price, or times the cost of all its parts."
    return Case(request, tree, "number", cost)


def letter(draw: Random, stress: bool) -> Case:
    day, nights, room = _day(draw.randrange(700)), draw.randrange(2, 9), draw.choice(ROOMS)
    leaving = day + datetime.timedelta(nights)
    text = f"We would like a {room}, arriving on {_spelt(day)} and leaving on {_spelt(leaving)}."
    for _ in range(6 if stress else 0):
        room, more = draw.choice([other for other in ROOMS if other != room]), draw.randrange(2, 4)
        nights += more
        text += f" Sorry, make that a {room}, and add {more} more nights."
    return Case("Make the booking that this letter asks for.", text, "booking", _booking(day, nights, room))


def record(draw: Random, stress: bool) -> Case:
    stays = {
        f"R{number}": (_day(draw.randrange(700)), draw.randrange(1, 4), draw.choice(ROOMS))
        for number in draw.sample(range(1000, 9999), 400 if stress else 3)
    }
    rows = [f"{ref}|{room.upper()}|{day:%d/%m/%Y}|{weeks}" for ref, (day, weeks, room) in stays.items()]
    ref, (day, weeks, room) = draw.choice(list(stays.items()))
    table = "\n".join(["ref|room|arrival (day/month/year)|weeks", *rows])
    return Case(f"Turn the record {ref} into a booking.", table, "booking", _booking(day, weeks * 7, room))


def _day(number: int) -> datetime.date:
    return datetime.date(2030, 1, 1) + datetime.timedelta(number)


def _spelt(day: datetime.date) -> str:
    return f"{day.day} {day:%B %Y}"


def _booking(arrival: datetime.date, nights: int, room: str) -> dict[str, Any]:
    return {"arrival": arrival.isoformat(), "nights": nights, "room": room}


KINDS: dict[str, tuple[Callable[[Random, bool], Case], ...]] = {
    "typed calls": (parcels, dates),
    "method discovery": (channels, managers),
    "state updates": (stock, lamps),
    "live references": (totals, needle),
    "REPL iteration": (trail, pages),
    "error recovery": (busy, moved),
    "batch bookkeeping": (reminders, reviews),
    "refinement": (dial, headline),
    "helper decomposition": (durations, assembly),
    "validated returns": (letter, record),
}
