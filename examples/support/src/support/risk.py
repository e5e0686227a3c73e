"""Screens tickets before the desk acts on them."""

from nooa import Agent, PredictStrategy, strategy


class RiskAgent(Agent):
    """You screen a shop's support tickets for its risk team."""

    @strategy(PredictStrategy())
    async def needs_a_person(self, message: str) -> bool:
        """Say whether a person must take over this ticket.

        That is so when the customer:
        - threatens legal action;
        - reports an injury or a safety hazard.
        """
        ...
