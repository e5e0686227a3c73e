"""Resolves a customer's ticket about an order."""

from nooa import Agent, PredictStrategy, TextSkill, strategy
from nooa.agentdoc import doc
from support.models import Action, Decision, Order
from support.risk import RiskAgent
from support.tools import Refunds


class Desk(Agent):
    """You resolve the support tickets of an online shop."""

    def __init__(self, refunds: Refunds, policy: TextSkill) -> None:
        super().__init__()
        self._refunds = refunds
        self.context["policy"] = doc(policy)

    async def resolve(self, message: str, order: Order) -> Decision:
        if await RiskAgent(llm=self.llm).needs_a_person(message):
            return Decision(action="escalate")
        action = await self.choose(message, order.days_since_delivery)
        return Decision(action=action, refund_cents=self._refunds.amount(order) if action == "refund" else 0)

    @strategy(PredictStrategy())
    async def choose(self, message: str, days_since_delivery: int) -> Action:
        """Choose what the policy says to do about this ticket."""
        ...
