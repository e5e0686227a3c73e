"""Reads a model's reply: what it says, and what it asks to be done."""

import ast
import json
import re
import textwrap
from dataclasses import dataclass, replace
from typing import Any

import pydantic

from nooa.common.text import json_in, without_thoughts
from nooa.events import LLMOutput, ToolCallEvent
from nooa.unifiedllm import LLMResponse, ToolCall

CUT_OFF = {
    "length": "The reply was cut off at the token limit. Write a shorter one.",
    "content_filter": "The model refused, or the provider's content filter cut its reply off.",
}
# The provider's own words would bring addresses and ids into the prompt.
UNREADABLE = "Your reply was malformed, and the provider could not read it."
# As chat templates spell a call, for a server that fails to parse it.
_SPELT_CALL = re.compile(r"(?:<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|\A(?:```json)?)\s*\[?\s*\{")
_NAMED_CALL = re.compile(
    r"(?:<function=|\[TOOL_CALLS\])(?P<name>execute_python|return_result)(?:>|\[ARGS\])"
    r"(?P<arguments>.*?)(?=</function>|\[TOOL_CALLS\]|\Z)",
    re.DOTALL,
)
_PARAMETER = re.compile(r"<parameter=(\w+)>(.*?)(?:</parameter>|\Z)", re.DOTALL)
# A closing fence is as far in as its opening one, so that a fence inside an indented docstring does not end the code.
_CODE = re.compile(
    r"^(?P<indent>[ \t]*+)[^\n`]*?(?P<fence>`{3,})(?P<language>\w*)[ \t]*\r?\n"
    r"(?P<code>.*?)(?:^(?P=indent)(?P=fence)|(?P=fence)\s*\Z|\Z)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class RunCode:
    code: str
    tool_call: ToolCall | None = None
    is_prelude: bool = False


@dataclass(frozen=True)
class GiveResult:
    value: Any
    tool_call: ToolCall | None


@dataclass(frozen=True)
class Say:
    text: str
    tool_call: None = None


@dataclass(frozen=True)
class Mistake:
    problem: str
    tool_call: ToolCall | None = None


Action = RunCode | GiveResult | Say | Mistake


def text_of(response: LLMResponse) -> str:
    content: Any = response.content or ""
    return content.model_dump_json() if isinstance(content, pydantic.BaseModel) else without_thoughts(content)


def why_cut_off(response: LLMResponse) -> str:
    said = response.finish_reason == "content_filter" and text_of(response)[:300]
    return CUT_OFF[response.finish_reason] + (f" It said: {said!r}" if said else "")


def _arguments_of(call: ToolCall) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments, strict=False)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def actions_in(response: LLMResponse, fenced: bool, methods: frozenset[str] = frozenset()) -> list[Action]:
    """In order. A call of a tool that is named like one of `methods` becomes a cell that calls that method."""
    if response.finish_reason in CUT_OFF:
        return [Mistake(why_cut_off(response))]
    if response.finish_reason == "tool_calls" and response.tool_calls:
        return [_action(call, methods) for call in response.tool_calls]
    text = text_of(response)
    cells = cells_in(text) or _bare_cell(text)
    # A model with tools may show code as its answer, but not code that gives the result.
    meant: list[Action] = [RunCode(code) for code in cells] if fenced or any(map(_bare_cell, cells)) else []
    return meant or _named_calls(text) or _spelt_calls(text) or [Say(text)]


def _named_calls(text: str) -> list[Action]:
    """Calls that came as text, in the forms that give the tool's name first."""
    calls = []
    for found in _NAMED_CALL.finditer(text):
        parameters = {name: value.strip("\n") for name, value in _PARAMETER.findall(found["arguments"])}
        calls.append(ToolCall("", found["name"], json.dumps(parameters) if parameters else found["arguments"]))
    return [replace(_action(call, frozenset()), tool_call=None) for call in calls]


def _spelt_calls(text: str) -> list[Action]:
    """Calls of our tools that came as text, and must not pass for the answer."""
    if not (opening := _SPELT_CALL.search(text)):
        return []
    try:
        found = [each for one in json_in(text[opening.start() :]) for each in (one if isinstance(one, list) else [one])]
    except ValueError:
        return [Mistake(UNREADABLE)] if re.search(r'"name":\s*"(execute_python|return_result)"', text) else []
    calls = [
        ToolCall("", call["name"], given if isinstance(given, str) else json.dumps(given))
        for call in found
        if isinstance(call, dict) and call.get("name") in ("execute_python", "return_result")
        for given in [call.get("arguments", call.get("parameters"))]
    ]
    return [replace(_action(call, frozenset()), tool_call=None) for call in calls]


def cells_in(text: str) -> list[str]:
    """The Python blocks. An unlabelled block counts only when there is no other, as it is often imagined output."""
    blocks = [(found["language"].lower(), textwrap.dedent(found["code"]).strip()) for found in _CODE.finditer(text)]
    python = [code for language, code in blocks if code and language in ("python", "python3", "py")]
    return python or [code for language, code in blocks if code and not language]


def _bare_cell(text: str) -> list[str]:
    """Code that lacks its fence. It would otherwise pass for the answer, where text is due."""
    try:
        statements = ast.parse(text).body if "return_result(" in text else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    match statements:
        case [*_, ast.Expr(ast.Call(ast.Name("return_result")))]:
            return [text]
    return []


def _action(call: ToolCall, methods: frozenset[str]) -> Action:
    arguments = _arguments_of(call)
    match call.name, arguments:
        case _, None:
            return Mistake("The tool's arguments are not a valid JSON object.", call)
        case "execute_python", {"code": str(code)} if code.strip():
            fenced = cells_in(code) if code.lstrip().startswith("```") else []
            return RunCode("\n".join(fenced) or code, call)
        case "execute_python", _:
            return Mistake("execute_python needs `code`, a string of Python.", call)
        case "return_result", {"result": value} if len(arguments or ()) == 1:
            return GiveResult(value, call)
        case "return_result", _:
            return GiveResult(arguments or None, call)
        case name, _ if (method := name.removeprefix("self.")) in methods:
            started = f"_result = self.{method}(**{arguments!r})"
            return RunCode(f"{started}\nawait _result if asyncio.iscoroutine(_result) else _result", call)
    return Mistake(f"There is no tool {call.name!r}. Call methods in Python, with execute_python.", call)


def tool_use(action: Action) -> ToolCallEvent:
    """The record of the tool call behind an action. It is blank for an action that came as text."""
    call = action.tool_call
    return ToolCallEvent(call.name, _arguments_of(call), tool_call_id=call.id) if call else ToolCallEvent("", None)


def as_event(response: LLMResponse, model: str) -> LLMOutput:
    """The reply as history. Arguments that are not JSON are emptied, since providers refuse to take them back."""
    text = text_of(response)
    if not response.tool_calls:
        return LLMOutput(text)
    given = {part.get("id"): part for part in response.assistant_message.get("tool_calls") or ()}
    calls = [c if _arguments_of(c) is not None else ToolCall(c.id, c.name, "{}") for c in response.tool_calls]
    parts = [given.get(call.id, {}) | call.as_message_part() for call in calls]
    message = response.assistant_message | {"role": "assistant", "content": text or None, "tool_calls": parts}
    return LLMOutput(text, message, tuple(map(_as_code, calls)), model)


def _as_code(call: ToolCall) -> str:
    match _action(call, frozenset()):
        case RunCode(code):
            return code
        case GiveResult(value):
            return f"return_result({value!r})"
    return f"{call.name}(**{call.arguments})"
