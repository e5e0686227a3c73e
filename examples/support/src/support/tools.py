"""Works out what a customer is owed."""

from support.models import Order


class Refunds:
    def __init__(self, return_fee_cents: int) -> None:
        self.return_fee_cents = return_fee_cents

    def paid(self, order: Order) -> int:
        """What the customer was charged for the goods, in cents."""
        return order.unit_cents * order.quantity - order.discount_percent

    def amount(self, order: Order) -> int:
        """What goes back to the customer for a return, in cents."""
        return max(0, self.paid(order) - self.return_fee_cents)
