"""Evolves the triage agent, adapted to eight Banking77 intents, on the embedded model, and writes reports/examples.md.

python experiments/banking/gain.py BANKING77_FOLDER [--intents first|second]
"""

import argparse
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

import nooa_opt  # noqa: E402
from experiments.banking import intents  # noqa: E402

EACH, ROLLOUTS = 30, 220


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).absolute())
    parser.add_argument("--intents", choices=intents.SETS, default="second")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        intents.write_rows(given.data / "train.csv", Path("messages.csv"), given.intents, EACH, seed=0)
        Path("agent.py").write_text(intents.agent_source(given.intents))
        outcome = nooa_opt.evolve("agent.py", suite="messages.csv", model=["local/1.7B"], max_rollouts=ROLLOUTS).outcome
    page = f"""\
# Examples on public data

**Real model**: SmolLM2-1.7B-Instruct, four-bit, with no reflector. One run.

`agents/triage.py` is given the `{given.intents}` eight Banking77 intents (Casanueva et al. 2020, CC BY 4.0) of
`experiments/banking/intents.py`, each with a definition, and a CSV of {EACH} messages for each. It is evolved with
`--model local/1.7B --max-rollouts {ROLLOUTS}`. The target is a gain of 20 held-out points.

> {outcome.summary}

Made by `python experiments/banking/gain.py BANKING77_FOLDER --intents {given.intents}`.
"""
    (ROOT / "reports/examples.md").write_text(page)
    print(page)


if __name__ == "__main__":
    main()
