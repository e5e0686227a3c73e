"""The JSON that a model is asked for, and the answer in what it then writes."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pydantic

from nooa.common.text import json_in, unfenced
from nooa.errors import ValidationError
from nooa.results.replies import CUT_OFF, text_of, why_cut_off
from nooa.results.result_type import ResultType
from nooa.unifiedllm import LLMResponse
from nooa.unifiedllm.schema import schema_of

# In the middle of a sentence, such an object is part of the prose.
_WRAPPER_APART = re.compile(r'(?:\A|[:.!?`\n])\s*\{\s*"value"\s*:')
_MISSPELT_WRAPPER = re.compile(r"""\{\s*['“]?value['”]?\s*:""")
_TAGGED = re.compile(r"<answer>(.*)</answer>", re.DOTALL)


@lru_cache(maxsize=512)
def output_model(result_type: ResultType) -> type[pydantic.BaseModel]:
    """Providers take only an object at a schema's root, so all but models and dicts go in as `{"value": ...}`."""
    bare = result_type.bare
    if isinstance(bare, type) and issubclass(bare, pydantic.BaseModel):
        return bare if schema_of(bare).get("type") == "object" else result_type.holder
    if getattr(bare, "__origin__", bare) is dict:
        root: Any = pydantic.RootModel
        return type(result_type.holder.__name__, (root[bare],), {"__module__": __name__})
    return result_type.holder


def is_wrapped(result_type: ResultType) -> bool:
    return output_model(result_type) is result_type.holder


def answer_in(response: LLMResponse, result_type: ResultType) -> Any:
    """Without thoughts, remarks and the wrapper. Text is passed on, to be read as the type allows."""
    text = text_of(response)
    if response.finish_reason in CUT_OFF and not _whole_json(text, result_type):
        raise ValidationError(why_cut_off(response))
    if not text:
        raise ValidationError("The reply was empty.")
    if (answer := unwrapped(text, result_type)) is not text:
        return answer
    takes_text = _takes_text(result_type)
    for parsed in _whole_json(text, result_type) or _whole_json(unfenced(text), result_type) * (not takes_text):
        # JSON that lacks the wrapper, or misnames it, must not pass for prose.
        if not takes_text or result_type.bare is Any or isinstance(parsed, str | None) or _is_one_text(parsed):
            return parsed
    with suppress(ValueError):
        if not takes_text and (found := json_in(text, **_decoding(result_type))):
            # What comes last is final, and what came before it a draft. A remark may quote some other object.
            fields = schema_of(output_model(result_type)).get("properties", {}).keys()
            return ([each for each in found if isinstance(each, dict) and fields & each.keys()] or found)[-1]
    return text


def unwrapped(text: str, result_type: ResultType) -> Any:
    """What `{"value": ...}` or `<answer>` holds, or else the very same text."""
    if tagged := _TAGGED.fullmatch(text):
        return unwrapped(tagged[1].strip(), result_type)
    whole = unfenced(text) if text.startswith("```") and text.endswith("```") else text
    for parsed in _whole_json(whole, result_type):
        return parsed["value"] if _is_wrapper(parsed, result_type) else text
    takes_text, is_apart = _takes_text(result_type), _WRAPPER_APART.search(text)
    try:
        wrappers = [each for each in json_in(text, **_decoding(result_type)) if _is_wrapper(each, result_type)]
    except ValueError:
        wrappers = None
    if (wrappers is None and is_apart) or _MISSPELT_WRAPPER.match(whole):
        raise ValidationError("The reply is not valid JSON.")
    final = [each for each in wrappers or () if not takes_text or (is_apart and len(each) == 1)]
    return final[-1]["value"] if final else text


def _whole_json(text: str, result_type: ResultType) -> list[Any]:
    """Empty if it is not JSON."""
    try:
        return [json.loads(text, strict=False, **_decoding(result_type))]
    except (ValueError, RecursionError):
        return []


@lru_cache(maxsize=512)
def _decoding(result_type: ResultType) -> dict[str, Any]:
    """As a number, version 3.10 would become 3.1. So where no float can be meant, it stays as it was written."""
    schema = schema_of(result_type.holder)
    may_be_float = any(map(_takes_float, [schema, *schema.get("$defs", {}).values()]))
    return {"parse_float": str} if result_type.bare is Decimal or not may_be_float else {}


def _takes_float(schema: Any) -> bool:
    match schema:
        case {"$ref": _} | {"type": "string" | "boolean" | "null"} | False:
            return False
        case {"anyOf": parts} | {"oneOf": parts} | {"prefixItems": parts}:
            return any(map(_takes_float, parts))
        case {"type": "array"}:
            return _takes_float(schema.get("items"))
        case {"type": "object"}:
            others = schema.get("additionalProperties", "properties" not in schema)
            return any(map(_takes_float, [*schema.get("properties", {}).values(), others]))
    return True


def _is_wrapper(parsed: Any, result_type: ResultType) -> bool:
    """A model that has used the wrapper for one method tends to use it for the next."""
    if not (isinstance(parsed, dict) and "value" in parsed):
        return False
    fields = schema_of(output_model(result_type)).get("properties")
    return is_wrapped(result_type) or bool(len(parsed) == 1 and fields and "value" not in fields)


def _takes_text(result_type: ResultType) -> bool:
    schema = schema_of(result_type.holder)["properties"]["value"]
    return any(option.get("type", "string") == "string" for option in schema.get("anyOf", [schema]))


def _is_one_text(parsed: Any) -> bool:
    return isinstance(parsed, dict) and [type(value) for value in parsed.values()] == [str]
