"""Asks the reflector to diagnose a few failures and rewrite the agent."""

import jinja2

from nooa_opt.operators.base import Situation
from nooa_opt.records import Proposal, Rejection
from nooa_opt.rewrite.edits import EditError, apply_reply

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("nooa_opt.operators", "prompts"))


class Reflect:
    name = "reflect"

    def applies(self, situation: Situation) -> bool:
        return bool(situation.models.reflector and situation.failures)

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        parent, shown = situation.parent, frozenset(rollout.task for rollout in situation.failures)
        failures = [(rollout, situation.trace(rollout)) for rollout in situation.failures]
        prompt = _TEMPLATES.get_template("reflect.md").render(source=parent.source, failures=failures)
        draft = (await situation.ask([{"role": "user", "content": prompt}]))["message"]["content"] or ""
        try:
            source, reason = apply_reply(parent.source, draft)
        except EditError as error:
            return Rejection(self.name, parent.id, str(error), draft, shown)
        return Proposal(source, reason, (parent.id,), shown)
