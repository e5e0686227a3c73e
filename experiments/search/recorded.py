"""Replays the play-off on the scores that a real ARC run recorded for ten candidates on 200 tasks."""

import asyncio
import json
from pathlib import Path
from random import Random
from statistics import fmean

from nooa_opt.search.playoff import play_off

NEAR = 0.02


def replay(path: Path, orders: range) -> dict[str, float]:
    table = {str(row["candidate"]): row["scores"] for row in map(json.loads, path.read_text().splitlines())}
    best, everything = max(map(fmean, table.values())), sum(map(len, table.values()))

    async def once(order):
        used = 0

        async def scores_of(name, tasks):
            nonlocal used
            used += len(tasks)
            return [table[name][int(task)] for task in tasks]

        random = Random(order)
        tasks = [str(task) for task in random.sample(range(200), 200)]
        winner, *_ = await play_off(random.sample(list(table), len(table)), tasks, scores_of, everything // 3)
        return best - fmean(table[winner]) <= NEAR + 1e-9, used

    near, used = zip(*(asyncio.run(once(order)) for order in orders), strict=True)
    return {"near": fmean(near), "mean_rollouts": fmean(used), "most_rollouts": max(used), "all_rollouts": everything}
