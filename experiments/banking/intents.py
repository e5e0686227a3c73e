"""Two sets of eight Banking77 intents, each drawn at random, and the triage agent adapted to them."""

import csv
import re
from pathlib import Path
from random import Random

SETS = {
    "first": {
        "card_payment_not_recognised": "a card payment that the customer did not make",
        "virtual_card_not_working": "a virtual or disposable card is declined or does not work",
        "beneficiary_not_allowed": "a transfer to a recipient is refused",
        "exchange_charge": "fees for exchanging currency",
        "card_not_working": "a physical card does not work",
        "transaction_charged_twice": "the same payment was taken more than once",
        "top_up_by_card_charge": "fees for topping up with a card",
        "top_up_limits": "how much or how often one can top up",
    },
    "second": {
        "balance_not_updated_after_cheque_or_cash_deposit": "deposited cash or a cheque does not show",
        "card_arrival": "a new card has not come yet, or tracking it",
        "card_acceptance": "where the card can be used",
        "pin_blocked": "the PIN is blocked after wrong tries",
        "contactless_not_working": "contactless payments fail",
        "lost_or_stolen_phone": "the phone with the app is lost or stolen",
        "card_swallowed": "a cash machine kept the card",
        "lost_or_stolen_card": "the card is lost or stolen",
    },
}
ROLE = "You route customer messages to the right team of a bank."
TASK = "Choose the team that should handle this message."


def definitions(name: str) -> list[str]:
    return [f"{intent}: {meaning}" for intent, meaning in SETS[name].items()]


def agent_source(name: str) -> str:
    source = (Path(__file__).parents[2] / "agents/triage.py").read_text()
    source = re.sub(r"Literal\[.*?\]", f"Literal{list(SETS[name])}", source, count=1, flags=re.DOTALL)
    source = re.sub(r"You route .*\.", ROLE, source)
    return re.sub(r"(        \w+: .*\n)+", "".join(f"        {line}\n" for line in definitions(name)), source)


def write_rows(source: Path, target: Path, name: str, each: int, seed: int) -> None:
    """A seeded draw of `each` messages for every intent, shuffled."""
    with source.open(newline="") as file:
        rows = list(csv.reader(file))
    random = Random(seed)
    drawn = [row for intent in SETS[name] for row in random.sample([row for row in rows if row[1] == intent], each)]
    random.shuffle(drawn)
    with target.open("w", newline="") as file:
        csv.writer(file).writerows([("message", "expected"), *drawn])
