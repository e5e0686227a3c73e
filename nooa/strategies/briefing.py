"""What a CodeAct call tells its model: the guide, the tools, the names in scope and the task."""

import inspect
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from nooa.agentdoc import doc, interface, pformat, type_docs, type_name
from nooa.agentdoc.stubs import without_known
from nooa.call import Call
from nooa.common.text import fenced, paragraphs
from nooa.config import CodeActConfig, RestrictionsConfig
from nooa.config.base import Config
from nooa.frames import running_frames
from nooa.prompting.layout import Layout
from nooa.results.result_type import ResultType
from nooa.unifiedllm import UnifiedLLM
from nooa.unifiedllm.schema import schema_of

TOOL_GUIDE = '''\
Do the task in a live Python session, with execute_python. Variables persist between cells, top-level `await` works, \
and you see what you print. The arguments are already variables. Their previews may be cut, so compute from the \
variables and never retype them. `doc(x)` shows an object's API, `pprint(x, max_length=20)` previews a value, and \
`show(media)` lets you see it. Await async methods.
Finish with `return_result(value)` in a cell, or with the return_result tool for a value that you can write out.
To apply judgement to many items, define a function that a model runs, and call it under asyncio.gather:
@strategy(PredictStrategy())
async def label(text: str) -> bool:
    """Its task."""
    ...'''

FENCED_GUIDE = """\
Do the task by writing Python. Reply with one ```python block. It runs in a live session, and you see what it prints. \
The arguments are already variables: use them, and never retype their values. `self` and its methods exist already: \
call them, as in `self.method(x)` or `await self.async_method(x)`, and never define them. \
Finish by calling return_result(value)."""

_WORKED_EXAMPLE = (
    (
        "Count the words that are longer than `size`.\n\n"
        "Variables:\nwords: list[str] = ['tree', 'is', 'green']\nsize: int = 3\n\n"
        "Finish with return_result(value), where value is int.",
        fenced("long_words = [word for word in words if len(word) > size]\nreturn_result(len(long_words))"),
    ),
)
_NOT_WORTH_NAMING = {"nooa", "typing", "typing_extensions", "__future__", "pydantic", "dataclasses", "abc"}
# Those that a model reaches for unasked. It would otherwise spend a turn on finding that one is missing.
_POPULAR_PACKAGES = ("numpy", "pandas", "scipy", "sympy", "sklearn", "networkx", "matplotlib", "PIL", "bs4", "yaml")


async def brief(call: Call, config: CodeActConfig, names: dict[str, Any]) -> Layout:
    """State the task, and give what stands around it in each request. `names` are the agent's module globals."""
    instructions, variables = await call.instructions(), _variables(call, previews=config.prefill is not None)
    result = call.method.result_type
    ending = "Finish with return_result" + ("()." if result.is_none else f"(value), where value is {result.name}.")
    call.begin(paragraphs(instructions, variables, ending))
    running = {frame.method_name for frame in running_frames() if frame.agent is call.agent}
    own = "" if call.agent is None else interface(call.agent, omit=running)
    blocks = {
        "strategy_prompt": TOOL_GUIDE if call.llm.calls_tools else FENCED_GUIDE,
        "self": own,
        "execution_context": paragraphs(
            _packages(config.restrictions) if call.llm.calls_tools else "",
            _in_scope(call, names),
            _types(call, already_shown=paragraphs(own, instructions)),
        ),
    }
    task = paragraphs(instructions, _examples(call), variables, ending)
    if call.llm.calls_tools:
        return Layout(blocks, task=task)
    # A small model answers whatever comes last, so that must not be the agent's state.
    return Layout(blocks, demonstration=_WORKED_EXAMPLE, task=task, context_last=False)


@lru_cache(maxsize=512)
def tools_for(result_type: ResultType) -> list[dict[str, Any]]:
    if result_type.is_none:
        result: dict[str, Any] = {"properties": {"result": {"type": "null"}}}
    elif result_type.has_schema:
        holder = schema_of(result_type.holder)
        described = {"description": result_type.description} if result_type.description else {}
        result = holder | {"properties": {"result": holder["properties"]["value"] | described}, "required": ["result"]}
    else:
        variable = {"type": "string", "description": f"The name of a variable that holds the {result_type.name}."}
        result = {"properties": {"result": variable}, "required": ["result"]}
    code = {"properties": {"code": {"type": "string"}}, "required": ["code"]}
    return [_tool("execute_python", "Run a Python cell.", code), _tool("return_result", "Finish the task.", result)]


def _tool(name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
    function = {"name": name, "description": description, "parameters": {"type": "object"} | parameters}
    return {"type": "function", "function": function}


def _variables(call: Call, previews: bool) -> str:
    lines = []
    for name, preview in call.shown(call.kwargs, **call.truncation.prefill_format.limits).items():
        kind = type_name(call.method.hints.get(name, type(call.kwargs[name])))
        lines.append(f"{name}: {kind} = {preview}" if previews else f"{name}: {kind}")
    return "\n".join(["Variables:", *lines]) if lines else ""


def _examples(call: Call) -> str:
    lines = []
    for example in call.examples:
        shown = call.shown(call.method.arguments_of(example))
        lines.append(f"{', '.join(f'{name}={text}' for name, text in shown.items())} -> {pformat(example.result)}")
    return "\n".join(["Examples:", *lines]) if lines else ""


def _types(call: Call, already_shown: str) -> str:
    """Of the arguments as declared and as they are, since `Any` says nothing of an object's methods."""
    shown = {name: value for name, value in call.kwargs.items() if not call.method.specs[name].hidden}
    hints = [kind for name, value in shown.items() for kind in (call.method.hints.get(name), type(value))]
    return without_known(type_docs(*hints, call.return_type), already_shown)


def _packages(restrictions: RestrictionsConfig) -> str:
    refused = restrictions.blocked_modules | restrictions.restricted_imports
    usable = [name for name in _POPULAR_PACKAGES if name not in refused and _is_installed(name)]
    return f"Importable: {', '.join(['the standard library', *usable])}"


@cache
def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ValueError:  # something has put a module with no spec in its place
        return False


def _in_scope(call: Call, names: dict[str, Any]) -> str:
    """The author's own functions with their signatures, and the other names in one line."""
    stubs, others = [], []
    for name, value in names.items():
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        ours = str(home).partition(".")[0] in _NOT_WORTH_NAMING and (callable(value) or name == "annotations")
        itself = value is type(call.agent) or name in (call.method_name, *call.kwargs)
        if ours or itself or name.startswith("_") or isinstance(value, UnifiedLLM | Config):
            continue
        if inspect.isfunction(value) and value.__name__ == name and home == call.method.function.__module__:
            stubs.append(doc(value, concise=True, inline_depth=0))
        else:
            others.append(f"{name} ({value.__name__})" if inspect.ismodule(value) and value.__name__ != name else name)
    return "\n".join([f"Also in scope: {', '.join(others)}", *stubs] if others else stubs)
