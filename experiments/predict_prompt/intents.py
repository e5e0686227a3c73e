"""Two sets of eight Banking77 intents, each drawn at random."""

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
