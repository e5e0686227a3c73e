"""A user whom a model plays."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nooa_tasks.services import Services
from nooa_tasks.suite import SuiteError, Task, Turn

_END = "[END]"
_RULES = (
    "You play a person who is talking to an assistant. Write only that person's next message."
    f" When they have what they came for, or would give up, write only {_END}.\n\nThe person:\n"
)


@dataclass(frozen=True)
class SimulatedUser:
    """`Task(..., user=SimulatedUser("You want a refund for order 7."))`. The agent never sees `persona`."""

    persona: str
    max_turns: int = 6

    async def __call__(self, task: Task, history: Sequence[Turn], services: Services) -> str | None:
        from nooa.common.text import without_thoughts  # Reading a suite need not import the runtime.

        if len(history) >= self.max_turns:
            return None
        name = message_parameter(task)
        lines = (f"Person: {_text(turn.inputs[name])}\n\nAssistant: {_text(turn.answer)}" for turn in history)
        messages = [
            {"role": "system", "content": _RULES + self.persona},
            {"role": "user", "content": "\n\n".join(lines)},
        ]
        said = without_thoughts(await services.complete(messages)).strip().removeprefix("Person:")
        return None if _END in said else said.strip() or None


def message_parameter(task: Task) -> str:
    """The input that takes what the user says."""
    texts = [name for name, value in task.inputs.items() if isinstance(value, str)]
    if len(texts) != 1 and "message" not in texts:
        advice = "Name it `message`, or have a function of your own return a dict of inputs."
        raise SuiteError(f"{task.where}: cannot tell which input takes the user's words. {advice}")
    return texts[0] if len(texts) == 1 else "message"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
