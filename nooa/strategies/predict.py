"""One request, answered with JSON that fits the return type."""

import json
from typing import Any

import pydantic

from nooa.config import PredictConfig
from nooa.errors import GenerationError
from nooa.examples import split_examples
from nooa.strategies.base import Call, Strategy


class PredictStrategy(Strategy):
    def __init__(self, config: PredictConfig | None = None) -> None:
        self.config = config or PredictConfig()

    async def run(self, call: Call) -> Any:
        kind = call.return_type
        bare = isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)
        model: Any = kind if bare else pydantic.create_model("Response", value=(kind, ...))
        task, examples = split_examples(call.docstring, call.function.__name__)
        lead = f"{task}\n\n"
        for example in examples:
            call.say("user", lead + _listed(dict(zip(call.arguments, example.args, strict=False)) | example.kwargs))
            call.say("assistant", json.dumps(example.result if bare else {"value": example.result}))
            lead = ""
        call.say("user", lead + _listed(call.arguments))
        problem = ""
        for _ in range(self.config.max_retries):
            response = await call.ask(output_model=model, **self.config.sampling())
            try:
                result = model.model_validate_json(response.content)
                return result if bare else result.value
            except pydantic.ValidationError as error:
                problem = str(error)
                call.say("user", f"That reply is not valid: {problem}")
        raise GenerationError(f"{call.function.__name__} got no valid reply: {problem}")


def _listed(arguments: dict[str, Any]) -> str:
    return "\n".join(f"{name} = {value!r}" for name, value in arguments.items())
