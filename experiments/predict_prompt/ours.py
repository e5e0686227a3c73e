"""Answers a workload with the `nooa` that is on the path: ours.py URL MODEL MAX_TOKENS < WORKLOAD."""

import asyncio
import json
import sys
import tempfile
import typing

from pydantic import create_model

from nooa import Agent, GenerationError, PredictStrategy, strategy
from nooa.config import PredictConfig
from nooa.unifiedllm import get_llm_client


def agent_class(work, config):
    """One output is the return type, and several are the fields of a model."""
    types = {name: eval(kind, dict(vars(typing))) for name, kind in work["outputs"].items()}
    result = create_model("Result", **types) if len(types) > 1 else next(iter(types.values()))
    parameters = ", ".join(f"{name}: str" for name in work["items"][0][0])
    scope = {"Agent": Agent, "predict": strategy(PredictStrategy(config)), "Result": result, "__name__": __name__}
    source = f"""
class Worker(Agent):
    {work["role"]!r}

    @predict
    async def {work["method"]}(self, {parameters}) -> Result:
        {work["task"]!r}
        ...
"""
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:  # the runtime reads a method's source
        print(source, file=file, flush=True)
        exec(compile(source, file.name, "exec"), scope)
    return scope["Worker"]


async def main(url, model, max_tokens):
    work = json.load(sys.stdin)
    worker = agent_class(work, PredictConfig(max_retries=1, temperature=0, max_tokens=int(max_tokens)))
    llm = get_llm_client(f"hosted_vllm/{model}", api_base=url, timeout=3600)

    async def answer(arguments):
        try:
            result = await getattr(worker(llm=llm), work["method"])(**arguments)
        except GenerationError:
            return None
        return getattr(result, list(work["outputs"])[-1]) if len(work["outputs"]) > 1 else result

    print(json.dumps(await asyncio.gather(*(answer(arguments) for arguments, _ in work["items"]))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
