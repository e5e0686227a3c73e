"""Answers a workload with dspy.Predict, in dspy's own environment: peer.py URL MODEL MAX_TOKENS < WORKLOAD."""

import json
import sys
import typing
from concurrent.futures import ThreadPoolExecutor

import dspy
from dspy.utils.exceptions import AdapterParseError


class Constrained(dspy.LM):
    """The endpoint enforces JSON schemas for both sides."""

    supports_response_schema = True
    supported_params = frozenset({"response_format", "temperature", "max_tokens"})


def main(url, model, max_tokens):
    work = json.load(sys.stdin)
    fields = {name: (str, dspy.InputField()) for name in work["items"][0][0]}
    fields |= {name: (eval(kind, dict(vars(typing))), dspy.OutputField()) for name, kind in work["outputs"].items()}
    program = dspy.Predict(dspy.Signature(fields, f"{work['role']}\n{work['task']}"))
    options = {"temperature": 0.0, "max_tokens": int(max_tokens), "cache": False, "timeout": 3600}
    lm = Constrained(f"hosted_vllm/{model}", model_type="chat", api_base=url, api_key="unused", **options)
    dspy.configure(lm=lm, adapter=dspy.JSONAdapter())

    def answer(item):
        try:
            return program(**item[0])[list(work["outputs"])[-1]]
        except AdapterParseError:
            return None

    with ThreadPoolExecutor(8) as pool:
        print(json.dumps(list(pool.map(answer, work["items"]))))


if __name__ == "__main__":
    main(*sys.argv[1:])
