"""A reference solution for each generator of capability tests. It sees only what an agent sees."""

import contextlib
import datetime
import re


def numbers(text):
    return [int(digits) for digits in re.findall(r"\d+", text)]


def days(text):
    return [datetime.datetime.strptime(day, "%d %B %Y").date() for day in re.findall(r"\d+ [A-Z]\w+ \d{4}", text)]


async def parcels(request, tariff):
    sent = re.findall(r"(\d+) grams to (\w+), (\w+)", request)
    return sum(tariff.price(int(grams) / 1000, zone, express=speed == "express") for grams, zone, speed in sent)


async def dates(request, calendar):
    return sum(map(calendar.open_days, days(request)[::2], days(request)[1::2]))


async def channels(request, station):
    methods = [getattr(station, name) for name in dir(station) if name.startswith("channel")]
    return next(read() for read in methods if read.__doc__[len("Reads ") : -1] in request)


async def managers(request, directory):
    employee = directory.holder_of(numbers(request)[0])
    for _ in range(request.count("manager")):
        employee = employee.reports_to()
    return employee.seated_at()


async def stock(request, room):
    for count, item, verb in re.findall(r"(\d+) (\w+) (arrived|were sold)", request):
        await room.adjust(item, int(count) if verb == "arrived" else -int(count))


async def lamps(request, building):
    for lamp in await building.lamps():
        if lamp["on"] and [lamp["floor"]] == numbers(request):
            await building.toggle(lamp["id"])


async def totals(request, orders):
    return sum(order["cents"] for order in orders if order["region"] in request and not order["paid"])


async def needle(request, log):
    return re.search(rf"job={numbers(request)[0]} host=(\w+)", log)[1]


async def trail(request, lockers):
    note = await lockers.open(numbers(request)[0])
    while "password" not in note:
        *gap, number = numbers(note)
        note = await lockers.open(number - sum(gap))
    return note.split()[-1]


async def pages(request, feed):
    total, cursor = 0, "start"
    while cursor:
        rows, cursor = (await feed.page(cursor)).values()
        total += sum(row["amount"] for row in rows)
    return total


async def busy(request, meter):
    for _ in range(100):
        with contextlib.suppress(ValueError):
            return await meter.read()
    return None


async def moved(request, bank):
    try:
        return await bank.balance(numbers(request)[0])
    except ValueError as error:
        return await moved(str(error), bank)


async def reminders(request, mailer):
    customers = list({invoice["customer"] for invoice in await mailer.overdue_invoices()})
    for start in range(0, len(customers), 5):
        await mailer.remind(customers[start : start + 5])


async def reviews(request, texts):
    return [int(bool(re.search("dream|Not bad|would buy|Worth|No regrets", text))) for text in texts]


async def dial(request, subject):
    low, high, _ = numbers(request)
    while (reply := await subject.probe(middle := (low + high) // 2)) != "right":
        low, high = (middle + 1, high) if reply == "too low" else (low, middle - 1)
    return middle


async def headline(request, editor):
    draft = request.split("'")[1]
    while (reply := await editor.submit(draft)) != "accepted":
        word = reply.split("'")[1]
        draft = draft.replace(word, "") if "not" in reply else f"{draft} {word}"


async def durations(request, written):
    return sum(sum(numbers(text)[:-1]) * 60 + numbers(text)[-1] for text in written)


async def assembly(request, item):
    each = item.get("price") or sum([await assembly(request, part) for part in item["parts"]])
    return item["quantity"] * each


async def letter(request, text):
    arrival, departure = days(text)
    nights = (departure - arrival).days + sum(map(int, re.findall(r"add (\d)", text)))
    return {"arrival": str(arrival), "nights": nights, "room": re.findall("single|double|suite", text)[-1]}


async def record(request, table):
    room, day, weeks = re.search(rf"R{numbers(request)[0]}\|(.*)", table)[1].split("|")
    return {"arrival": "-".join(reversed(day.split("/"))), "nights": int(weeks) * 7, "room": room.lower()}
