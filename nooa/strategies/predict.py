"""One request, answered with JSON that fits the return type."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pydantic
from pydantic_core import to_jsonable_python

from nooa.agentdoc import truncating_pformat
from nooa.call import Call
from nooa.config import PredictConfig
from nooa.errors import GenerationError, ValidationError
from nooa.events import Error
from nooa.prompt import Layout
from nooa.replies import CUT_OFF, text_of
from nooa.results import ResultType
from nooa.strategies.base import Strategy
from nooa.text import paragraphs, unfenced
from nooa.unifiedllm import LLMResponse
from nooa.unifiedllm.schema import schema_of

_OPENS_WRAPPER = re.compile(r'(```\w*\s*)?\{\s*"value"\s*:')


class PredictStrategy(Strategy):
    config: PredictConfig = PredictConfig.model_construct()

    async def run(self, call: Call) -> Any:
        result_type = call.method.result_type
        if result_type.is_none or not result_type.has_schema:
            raise GenerationError(
                f"{call.method_name} returns {result_type.name}, which JSON cannot give: use CodeAct."
            )
        output_model = _output_model(result_type)
        wrapped = output_model is result_type.holder
        layout = await self._begin(call, wrapped)
        attempts = max(1, self.config.max_retries)
        for _ in range(attempts):
            response = await call.ask(layout, output_model=output_model)
            try:
                return call.accept(_answer_in(response, wrapped))
            except ValidationError as error:
                problem = truncating_pformat(str(error), max_chars=self.config.max_error_chars)
                call.record(Error(f"{problem}\nReply again, with JSON that fits the schema."))
        raise GenerationError(f"{call.method_name} got no valid reply in {attempts} attempts. {problem}")

    async def _begin(self, call: Call, wrapped: bool) -> Layout:
        """Examples go first, as turns in the real call's format. Instructions are given again only if they differ."""
        instructions, arguments = await call.instructions(), self._listed(call, call.kwargs)
        call.begin(paragraphs(instructions, arguments))
        turns, said = [], None
        for example in call.method.examples:
            given = call.method.arguments_of(example)
            # A docstring may hold `{argument}`, and must then be filled in with the example's, not with this call's.
            own = await call.instructions(given) if call.method.task_uses_arguments else instructions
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


@lru_cache(maxsize=512)
def _output_model(result_type: ResultType) -> type[pydantic.BaseModel]:
    """Providers take only an object at a schema's root, so all but models and dicts go in as `{"value": ...}`."""
    bare = result_type.bare
    if isinstance(bare, type) and issubclass(bare, pydantic.BaseModel):
        return bare if schema_of(bare).get("type") == "object" else result_type.holder
    if getattr(bare, "__origin__", bare) is dict:
        root: Any = pydantic.RootModel
        return type(result_type.holder.__name__, (root[bare],), {"__module__": __name__})
    return result_type.holder


def _is_one_text(parsed: Any) -> bool:
    return isinstance(parsed, dict) and [type(value) for value in parsed.values()] == [str]


def _answer_in(response: LLMResponse, wrapped: bool) -> Any:
    """What is inside the wrapper. A reply without one is passed on as text, to be read as the type allows."""
    text = text_of(response)
    if response.finish_reason in CUT_OFF and not text.endswith("}"):
        raise ValidationError(CUT_OFF[response.finish_reason])
    if not text:
        raise ValidationError("The reply was empty.")
    after_prose = [text[found.start() :]] if (found := _OPENS_WRAPPER.search(text)) else []
    for candidate in (text, unfenced(text), *after_prose) if wrapped else ():
        with suppress(ValueError, RecursionError):
            parsed = json.loads(candidate, strict=False)
            if isinstance(parsed, dict) and "value" in parsed:
                return parsed["value"]
            # JSON that lacks the wrapper, or misnames it, must not pass for prose.
            if candidate == text and (isinstance(parsed, str | None) or _is_one_text(parsed)):
                return parsed
    if wrapped and _OPENS_WRAPPER.match(text):
        raise ValidationError("The reply is not valid JSON.")
    return text
