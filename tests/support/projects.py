"""Agents of one file and of several, as the rewriting code sees them."""

from nooa_opt.rewrite.gates.checks import Gates
from nooa_opt.rewrite.trees.project import Project
from nooa_opt.tree import Tree

DESK = """from nooa import Agent
from shop import rates
from shop.risk import RiskAgent, Verdict
from shop.settings import LIMIT


class Desk(Agent):
    async def solve(self, message: str) -> Verdict:
        return await RiskAgent().assess(f"{message} {rates.fee(LIMIT)}")
"""
RATES = """RATE = 2


def fee(amount):
    return amount * RATE


def tax(amount):
    return 0
"""
RISK = '''from nooa import Agent
from pydantic import BaseModel


class Verdict(BaseModel):
    risky: bool


class RiskAgent(Agent):
    async def assess(self, message: str) -> Verdict:
        """Look for threats."""
        ...
'''
SKILL = """---
name: refunds
description: How to refund.
---

# Refunds

Read this first.

## Window

Refund within 14 days.

### Example

```python
# Not a heading
refund(order)
```

## Fees

Keep the fee of each order that was shipped.

### Example

None yet.
"""
GUIDE, ENTRY_PATH = "skills/refunds/SKILL.md", "src/shop/desk.py"
FILES = {"src/shop/rates.py": RATES, "src/shop/risk.py": RISK, GUIDE: SKILL, "limits.json": '{"most": 1}\n'}
SEED = Tree(DESK, FILES)


def project(seed=SEED):
    """New files may go into the package and the skills, but `settings.py` may only be read."""
    readable = {"src/shop/settings.py": "LIMIT = 5\n"}
    folders = ("src/shop/", "skills/")
    return Project(seed, ENTRY_PATH, folders, lambda path: path.startswith(folders) and path not in readable, readable)


def changed(*edits, tree=SEED):
    """Each edit is a path, a text in that file and what replaces it."""
    for path, old, new in edits:
        assert old in tree.get(path, "")
        tree |= {path: tree.get(path, "").replace(old, new, 1)}
    return tree


class OneFileGates(Gates):
    def __init__(self, seed, *arguments, **options):
        super().__init__(Project(Tree(seed)), *arguments, **options)

    def objection(self, source, parent):
        return super().objection(Tree(source), Tree(parent))
