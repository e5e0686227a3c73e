"""One request, answered with JSON that fits the return type."""

import json
from typing import Any

from pydantic_core import to_jsonable_python

from nooa.agentdoc import truncating_pformat
from nooa.call import Call
from nooa.common.text import paragraphs
from nooa.config import PredictConfig
from nooa.errors import GenerationError, ValidationError
from nooa.events import Error
from nooa.prompting.layout import Layout
from nooa.results.answers import answer_in, is_wrapped, output_model
from nooa.results.replies import CUT_OFF, UNREADABLE
from nooa.strategies.base import Strategy
from nooa.unifiedllm import ProviderError

_LONGEST_REMINDER = 400  # characters. It repeats what the model has been told, so it must be cheap
_MOST_CUT_OFFS = 2  # each is the dearest reply there can be, and a model that loops goes on looping


class PredictStrategy(Strategy):
    config: PredictConfig = PredictConfig.model_construct()

    async def run(self, call: Call) -> Any:
        result_type = call.method.result_type
        if result_type.is_none or not result_type.has_schema:
            raise GenerationError(
                f"{call.method_name} returns {result_type.name}, which JSON cannot give: use CodeAct."
            )
        layout = await self._begin(call, is_wrapped(result_type))
        attempts, cut_offs = max(1, self.config.max_retries), 0
        for _ in range(attempts):
            try:
                response = await call.ask(layout, output_model=output_model(result_type))
                return call.accept(answer_in(response, result_type))
            except ValidationError as error:
                cut_offs += response.finish_reason in CUT_OFF
                if cut_offs == _MOST_CUT_OFFS:
                    why = "the reply was cut off twice at max_tokens." if response.finish_reason == "length" else error
                    raise GenerationError(f"{call.method_name}: {why}") from error
                problem = truncating_pformat(str(error), max_chars=self.config.max_error_chars)
            except ProviderError as error:
                if error.kind != "bad_generation":
                    raise
                problem = UNREADABLE
            call.record(Error(f"{problem}\nReply again, with JSON that fits the schema."))
        raise GenerationError(f"{call.method_name} got no valid reply in {attempts} attempts. {problem}")

    async def _begin(self, call: Call, wrapped: bool) -> Layout:
        instructions, arguments = await call.instructions(), self._listed(call, call.kwargs)
        call.begin(paragraphs(instructions, arguments))
        if call.examples:
            return await self._with_examples(call, wrapped, instructions, arguments)
        form = f"Reply with JSON, where value is {call.method.result_type.name}."
        form = form if wrapped and len(form) <= _LONGEST_REMINDER else "Reply with JSON."
        summary = instructions.partition("\n\n")[0]
        # What fills a docstring in may be anyone's text, so it is no system prompt.
        if call.method.names_in_task or len(summary) > _LONGEST_REMINDER:
            return Layout(task=paragraphs(instructions, form, arguments), context_last=False)
        # Small models follow a docstring best from the system message, with its summary just before the arguments.
        reminder = f"{summary} {form}".strip()
        return Layout(instructions=instructions, task=paragraphs(reminder, arguments), context_last=False)

    async def _with_examples(self, call: Call, wrapped: bool, instructions: str, arguments: str) -> Layout:
        """They go first, as turns in the real call's format. Instructions are given again only if they differ."""
        turns, said = [], None
        for example in call.examples:
            given = call.method.arguments_of(example)
            # A docstring may hold `{argument}`, and must then be filled in with the example's, not with this call's.
            own = instructions if call.method.names_in_task.isdisjoint(call.kwargs) else await call.instructions(given)
            answer = to_jsonable_python({"value": example.result} if wrapped else example.result)
            question = paragraphs(own if own != said else "", self._listed(call, given))
            turns.append((question, json.dumps(answer, ensure_ascii=False)))
            said = own
        return Layout(examples=turns, task=arguments if said == instructions else None, context_last=False)

    def _listed(self, call: Call, arguments: dict[str, Any]) -> str:
        most = self.config.max_param_chars
        shown = call.shown(arguments, max_length=most, max_string=most)
        for name, text in shown.items():
            if most and len(text) > most:
                raise ValueError(
                    f"The argument {name} of {call.method_name} is longer than max_param_chars ({most})."
                    " Raise that, or use CodeAct, which passes arguments by reference."
                )
        return "\n".join(f"{name} = {text}" for name, text in shown.items())
