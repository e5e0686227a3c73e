"""Runs the runtime against the strict stand-ins, and makes reports/providers.md from the raw results.

python experiments/providers.py [--report-only]
"""

import argparse
import asyncio
import json
import logging
import os
import sys
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from nooa.errors import NemoOOAgentsError  # noqa: E402
from nooa_opt.api.shapes import RESULTS  # noqa: E402
from tests.support.standins import FAMILIES  # noqa: E402
from tests.support.standins.shapes import brokered, count_for_ten_turns, run_every_shape  # noqa: E402

RAW = ROOT / "reports" / "results/providers.json"
ROUTES = {"alone": nullcontext, "through the broker": brokered}
HANDBOOKS = {"short": "", "long": "Count each bin twice. " * 730}
TARGET = 0.8


async def measure(family: Any, route: Any, work: Any) -> dict[str, Any]:
    with family() as server:
        os.environ.update(server.environment())
        try:
            with route(server):
                await work(server)
            failure = None
        except (AssertionError, NemoOOAgentsError) as error:
            failure = repr(error)
    return {"failure": failure, "refusals": server.refusals, "bills": [bill._asdict() for bill in server.bills]}


async def measure_family(family: Any) -> dict[str, Any]:
    shapes = {name: await measure(family, route, run_every_shape) for name, route in ROUTES.items()}
    cache = {
        size: await measure(family, nullcontext, lambda server, text=text: count_for_ten_turns(server, text))
        for size, text in HANDBOOKS.items()
    }
    return {"family": family.__name__, "least_cached": family.least_cached, "shapes": shapes, "cache": cache}


async def measure_all() -> dict[str, Any]:
    families = [await measure_family(family) for family in FAMILIES]
    return {"litellm": version("litellm"), "return_types": len(RESULTS), "families": families}


def outcome(run: dict[str, Any]) -> str:
    return run["failure"] or f"passes: {len(run['bills'])} answered, {len(run['refusals'])} refused"


def share(run: dict[str, Any]) -> float:
    return sum(bill["read"] for bill in run["bills"]) / sum(bill["total"] for bill in run["bills"])


def ceiling(run: dict[str, Any], least_cached: int) -> float:
    """The share if every request that is long enough to be cached were read back whole by the next."""
    totals = [bill["total"] for bill in run["bills"]]
    return sum(total for total in totals[:-1] if total >= least_cached) / sum(totals)


def report(raw: dict[str, Any]) -> str:
    families = raw["families"]
    matrix = [f"| {each['family']} | {' | '.join(map(outcome, each['shapes'].values()))} |" for each in families]
    shares = [
        f"| {each['family']} | {each['least_cached']:,} | "
        + " | ".join(
            run["failure"] or f"{share(run):.1%} | {ceiling(run, each['least_cached']):.1%}"
            for run in each["cache"].values()
        )
        + " |"
        for each in families
    ]
    first = {size: run["bills"][0]["total"] for size, run in families[0]["cache"].items()}
    met = {size: sum(share(each["cache"][size]) >= TARGET for each in families) for size in HANDBOOKS}
    short = [(each["cache"]["short"], each["least_cached"]) for each in families]
    barred = sum(ceiling(*each) < TARGET for each in short)
    matrix_rows, share_rows = "\n".join(matrix), "\n".join(shares)
    return f"""\
# Providers

**Scripted.** No hosted provider has been run. The servers are our own loopback stand-ins, which refuse and bill as each
provider's documentation and public bug reports say. Requests reach them through the real clients, with litellm
{raw["litellm"]}. See [the rules](../docs/providers.md).

## Every shape of request

Predict with {raw["return_types"]} return types, then Predict and CodeAct methods on one agent, with changing state,
examples, images and a nested call. A refused request here is one from which the runtime learns a workaround, once in a
process for each model and address.

| Stand-in | Alone | Through the broker |
|---|---|---|
{matrix_rows}

## Input read from cache

One CodeAct call of ten turns, whose state changes on every turn. On the first stand-in the short prompt starts at
{first["short"]:,} tokens, and the long one at {first["long"]:,}. A token is four characters, and a cache never expires
or misses by chance, so these are upper bounds. Nothing shorter than a stand-in's minimum is cached. The minimums of
Claude and Gemini are from litellm's table, OpenAI's is from its documentation, and the smaller ones are assumed.

| Stand-in | Minimum, in tokens | Short prompt | Most possible | Long prompt | Most possible |
|---|---|---|---|---|---|
{share_rows}

The target of {TARGET:.0%} is met on {met["short"]} of {len(families)} stand-ins with the short prompt, and on
{met["long"]} with the long one. "Most possible" is the share if each request that reaches the minimum were read back
whole by the next. With the short prompt it is under the target on {barred} stand-ins, as the first requests are too
short to be cached. Only padding would change that, and we do not pad prompts.

Made by `python experiments/providers.py`, from [results/providers.json](results/providers.json).
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report-only", action="store_true", help="use the raw results that are there")
    if not parser.parse_args().report_only:
        logging.getLogger("nooa").setLevel(logging.ERROR)
        RAW.write_text(json.dumps(asyncio.run(measure_all())) + "\n")
    page = report(json.loads(RAW.read_text()))
    (ROOT / "reports/providers.md").write_text(page)
    print(page)


if __name__ == "__main__":
    main()
