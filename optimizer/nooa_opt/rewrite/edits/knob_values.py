"""Writes a knob's new value into the source."""

import ast
import json
from typing import Any

import libcst as cst

from nooa_opt.rewrite.edits.blocks import Block, File, code_for
from nooa_opt.rewrite.edits.imports import with_tidy_imports
from nooa_opt.rewrite.syntax import outline as read
from nooa_opt.rewrite.syntax.clients import client_of, settings_for
from nooa_opt.rewrite.syntax.knobs import Knob, model_behind

_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def with_value(source: str, knob: Knob, value: Any) -> str:
    file = File(source)

    def within(block: Block, name: str) -> Block:
        if name in block:
            return block | {name: block[name].changed(**_fields(source, block[name].node, knob, value))}
        owner, _, member = name.partition(".")
        return block | {owner: block[owner].with_block(within(block[owner].block(), member))}

    return with_tidy_imports(source, file.write(within(file.block, knob.symbol)))


def with_temperature(source: str, symbol: str, temperature: float) -> str:
    """For a Predict method. A config that is defined elsewhere is left as it is."""
    return with_value(source, Knob(symbol, "PredictConfig.temperature", "strategy", None, (), "default"), temperature)


def _fields(source: str, node: Any, knob: Knob, value: Any) -> dict[str, Any]:
    """The fields of the symbol's node that change."""
    if knob.setting == "value":
        return {"body": [node.body[0].with_changes(value=cst.parse_expression(_literal(value))), *node.body[1:]]}
    if knob.kind == "written" and "." in knob.setting:
        callee, keyword = knob.setting.split(".")
        new = node.visit(_Setter(callee, keyword, _literal(value)))
        own = ("keywords", "decorators") if isinstance(node, cst.ClassDef) else ("body", "decorators", "params")
        return {field: getattr(new, field) for field in own if hasattr(new, field)}
    decorators = list(node.decorators)
    place = next((n for n, x in enumerate(decorators) if _name(x.decorator) == "strategy"), len(decorators))
    decorators[place:] = decorators[place:] or [cst.Decorator(cst.parse_expression("strategy()"))]
    call = _strategy(source, decorators[place].decorator, knob, value)
    decorators[place] = decorators[place].with_changes(decorator=call)
    return {"decorators": decorators}


def _strategy(source: str, call: Any, knob: Knob, value: Any) -> cst.Call:
    if not any(arg.keyword is None or arg.keyword.value == "strategy_instance" for arg in call.args):
        call = call.with_changes(args=[cst.Arg(cst.parse_expression("CodeActStrategy()")), *call.args])
    if knob.setting == "llm":
        return with_keyword(call, "llm", client_for(source, knob, value))
    if knob.setting == "CaptureConfig.max_stdout":
        return with_keyword(call, "truncation", f"TruncationConfig(capture=CaptureConfig(max_stdout={value}))")
    first, *others = call.args
    name, config = _name(first.value), next((arg.value for arg in getattr(first.value, "args", ())), None)
    if knob.setting == "strategy":
        kept = [arg for arg in getattr(config, "args", ()) if arg.keyword.value != "max_iterations"]
        settings = ", ".join(f"{arg.keyword.value}={code_for(arg.value)}" for arg in kept)
        new = f"{value}(config={value.replace('Strategy', 'Config')}({settings}))" if kept else f"{value}()"
    else:
        kind, keyword = knob.setting.split(".")
        config = config or cst.parse_expression(f"{kind}()")
        config = with_keyword(config, keyword, str(value)) if isinstance(config, cst.Call) else config
        new = f"{name}(config={code_for(config)})"
    result: cst.Call = call.with_changes(args=[first.with_changes(value=cst.parse_expression(new)), *others])
    return result


def client_for(source: str, knob: Knob, model: str) -> str:
    """The file's own client for that model, or else one with the endpoint, key and settings of the method's."""
    for name, symbol in read.outline(source).items():
        if name.isidentifier() and model_behind(source, getattr(symbol.node, "value", None)) == model:
            return name
    old = client_of(source, knob.symbol)
    assert old, "find_knobs offers no other model for a client that cannot be copied"
    settings = [_double_quoted(ast.unparse(keyword)) for keyword in settings_for(old, knob.value, model)]
    return f"get_llm_client({', '.join([_literal(model), *settings])})"


def _double_quoted(code: str) -> str:
    return code if '"' in code or "\\" in code else code.replace("'", '"')


def with_keyword(call: Any, keyword: str, code: str) -> cst.Call:
    value = cst.parse_expression(code)
    args = [arg.with_changes(value=value) if arg.keyword and arg.keyword.value == keyword else arg for arg in call.args]
    if not any(arg.value is value for arg in args):
        args.append(cst.Arg(value, cst.Name(keyword), equal=_TIGHT))
    result: cst.Call = call.with_changes(args=args)
    return result


class _Setter(cst.CSTTransformer):
    def __init__(self, callee: str, keyword: str, code: str) -> None:
        self.callee, self.keyword, self.code = callee, keyword, code

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        given = any(arg.keyword and arg.keyword.value == self.keyword for arg in updated_node.args)
        hit = given and _name(updated_node) == self.callee
        return with_keyword(updated_node, self.keyword, self.code) if hit else updated_node


def _name(call: cst.CSTNode) -> str:
    return code_for(getattr(call, "func", call)).rpartition(".")[2]


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
