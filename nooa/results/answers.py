"""The JSON that a model is asked for, and the answer in what it then writes."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pydantic

from nooa.common.text import json_in, unfenced
from nooa.errors import ValidationError
from nooa.results.replies import CUT_OFF, text_of
from nooa.results.result_type import ResultType
from nooa.unifiedllm import LLMResponse
from nooa.unifiedllm.schema import schema_of

_OPENS_WRAPPER = re.compile(r'\{\s*"value"\s*:')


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
    if response.finish_reason in CUT_OFF and not text.endswith("}"):
        raise ValidationError(CUT_OFF[response.finish_reason])
    if not text:
        raise ValidationError("The reply was empty.")
    takes_text = _takes_text(result_type)
    # As a number, version 3.10 would become 3.1.
    decoding: dict[str, Any] = {"parse_float": str} if result_type.bare in (str, str | None) else {}
    for whole in (text, unfenced(text)):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(whole, strict=False, **decoding)
            if _is_wrapper(parsed, result_type):
                return parsed["value"]
            # JSON that lacks the wrapper, or misnames it, must not pass for prose.
            if not takes_text or (whole == text and (isinstance(parsed, str | None) or _is_one_text(parsed))):
                return parsed
    try:
        found = json_in(text, **decoding)
    except ValueError:
        if _OPENS_WRAPPER.search(text):
            raise ValidationError("The reply is not valid JSON.") from None
        return text
    # What comes last is final, and what came before it a draft.
    if wrappers := [each for each in found if _is_wrapper(each, result_type)]:
        return wrappers[-1]["value"]
    return found[-1] if found and not takes_text else text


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
