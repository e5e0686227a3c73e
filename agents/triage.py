"""Routes the support messages of an online shop."""

from typing import Literal

from nooa import Agent, PredictStrategy, strategy

Team = Literal["billing", "shipping", "returns", "account", "technical", "product", "privacy", "partnerships"]


class Triage(Agent):
    """You route customer messages to the right team of an online shop."""

    @strategy(PredictStrategy())
    async def route(self, message: str) -> Team:
        """Choose the team that should handle this message.

        billing: charges, invoices, payment methods and subscription fees
        shipping: tracking, delays, lost parcels and delivery addresses
        returns: sending back, exchanging or replacing an item, and its refund
        account: signing in, passwords and profile details
        technical: errors and faults in the website or the app
        product: questions about an item's features, sizes or stock
        privacy: personal data, consent and deletion requests
        partnerships: wholesale, suppliers, affiliates and sponsorship
        """
        ...
