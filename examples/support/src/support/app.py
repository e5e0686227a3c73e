"""Builds the desk, as the service does when it starts."""

from pathlib import Path

from nooa import TextSkill
from support.desk import Desk
from support.tools import Refunds

SKILLS = Path(__file__).parents[2] / "skills"


def build_desk() -> Desk:
    return Desk(Refunds(return_fee_cents=300), TextSkill(path=SKILLS / "refunds"))
