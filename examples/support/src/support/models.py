"""What the desk is given, and what it decides."""

from typing import Literal

from pydantic import BaseModel

Action = Literal["refund", "replace", "decline"]


class Order(BaseModel):
    item: str
    unit_cents: int
    quantity: int
    discount_percent: int
    days_since_delivery: int


class Decision(BaseModel):
    action: Action | Literal["escalate"]
    refund_cents: int = 0
