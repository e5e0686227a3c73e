"""gepa's score against time, in gepa's own environment: gepa_time.py YARDSTICK LATENCY CONCURRENCY SEEDS.

Time is counted, not slept: each batch runs at the given concurrency, and gepa's own CPU time is free.
"""

import json
import math
import sys
from statistics import fmean

sys.path.insert(0, sys.argv[1])

import gepa_peer
from world import PROFILES, World

LATENCY, CONCURRENCY, SEEDS = float(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
REFLECTION = 10  # a reflection takes as long as this many task calls


class Timed(gepa_peer.Adapter):
    def evaluate(self, batch, candidate, capture_traces=False):
        before = self.world.task_calls
        result = super().evaluate(batch, candidate, capture_traces)
        calls_each = (self.world.task_calls - before) / max(1, len(batch))
        self.world.rounds += math.ceil(len(batch) / CONCURRENCY) * calls_each
        return result


def measure(configuration, dollars):
    scores, seconds = [], []
    for seed in range(SEEDS):
        world = World(PROFILES["pipeline"], seed)
        world.rounds = 0
        scores.append(world.true_score(gepa_peer.optimize(world, dollars, **gepa_peer.CONFIGURATIONS[configuration])))
        seconds.append(LATENCY * (world.rounds + REFLECTION * world.reflections))
    return {"configuration": configuration, "dollars": dollars, "score": fmean(scores), "seconds": fmean(seconds)}


gepa_peer.Adapter = Timed
print(json.dumps([measure(name, dollars) for name in ("greedy-25", "greedy-50") for dollars in (10, 20, 30)]))
