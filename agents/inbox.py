"""Finds what a customer of an online shop wants."""

from typing import Literal

from nooa import Agent, PredictStrategy, strategy

Intent = Literal[
    "arrived_damaged",
    "back_in_stock",
    "cancel_order",
    "cancel_subscription",
    "change_delivery_address",
    "charged_twice",
    "delete_account",
    "discount_code_not_working",
    "exchange_size",
    "gift_card",
    "international_shipping",
    "item_missing_from_parcel",
    "marked_delivered_but_missing",
    "payment_declined",
    "refund_status",
    "request_invoice",
    "reset_password",
    "shipping_cost",
    "start_return",
    "stop_marketing",
    "track_order",
    "update_contact_details",
    "warranty_claim",
    "wrong_item_received",
]


class Inbox(Agent):
    """You sort the messages that customers send to an online shop."""

    @strategy(PredictStrategy())
    async def classify(self, message: str) -> Intent:
        """Choose the intent that best describes what the customer wants."""
        ...
