"""The model writes Python cells over the call's live arguments until it returns a result."""

import ast
import contextlib
import inspect
import io
import json
import traceback
from typing import Any

import pydantic

from nooa.agentdoc import doc, pformat
from nooa.config import CodeActConfig
from nooa.errors import GenerationError
from nooa.strategies.base import Call, Strategy

GUIDE = "Work in Python with execute_python. Variables persist. Finish with return_result(value).\nself:\n"


class _Finished(BaseException):
    """Stops a cell at `return_result`."""


def _finish(value: Any) -> None:
    raise _Finished(value)


def _tool(name: str, parameter: str, schema: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {parameter: schema}, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


async def _run_cell(code: str, namespace: dict[str, Any]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            pending = eval(compile(code, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
            if inspect.iscoroutine(pending):
                await pending
        except Exception:
            traceback.print_exc(file=output)
    return output.getvalue()


class CodeActStrategy(Strategy):
    def __init__(self, config: CodeActConfig | None = None) -> None:
        self.config = config or CodeActConfig()

    async def run(self, call: Call) -> Any:
        returns = pydantic.TypeAdapter(call.return_type)
        tools = [
            _tool("execute_python", "code", {"type": "string"}),
            _tool("return_result", "result", returns.json_schema()),
        ]
        namespace = call.function.__globals__ | call.arguments | {"self": call.agent, "return_result": _finish}
        previews = (f"{name} = {pformat(value)}" for name, value in call.arguments.items())
        call.say("user", "\n".join([call.docstring, *previews]))
        for _ in range(self.config.max_iterations):
            response = await call.ask(GUIDE + doc(call.agent), tools=tools, **self.config.sampling())
            for tool_call in response.tool_calls:
                arguments = json.loads(tool_call.arguments)
                try:
                    if tool_call.name == "return_result":
                        _finish(arguments["result"])
                    output = await _run_cell(arguments["code"], namespace)
                except _Finished as finished:
                    try:
                        result = returns.validate_python(finished.args[0])
                        call.say("tool", "done", tool_call_id=tool_call.id)
                        return result
                    except pydantic.ValidationError as error:
                        output = str(error)
                call.say("tool", output, tool_call_id=tool_call.id)
        raise GenerationError(f"{call.function.__name__} did not finish in {self.config.max_iterations} turns.")
