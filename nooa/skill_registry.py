"""A catalogue of skills, of which only the active ones are attributes of the agent."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from nooa.agentdoc import hidden
from nooa.skill_base import Skill


class SkillRegistry:
    """Skills that can be switched on. An active skill `group.name` is `self.name`."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self._skills: dict[str, Skill] = {}
        self._active: set[str] = set()

    @hidden
    def register(self, name: str, skill: Skill | type[Skill]) -> None:
        """Add a skill, inactive. It may be one that the agent already holds under that name."""
        attribute = _attribute(name)
        taken = getattr(self._agent, attribute, skill) is not skill or attribute in map(_attribute, self._skills)
        if taken:
            raise ValueError(f"Cannot register the skill {name!r}: the name self.{attribute} is taken.")
        self._skills[name] = skill() if isinstance(skill, type) else skill
        if hasattr(self._agent, attribute):
            self._active.add(name)

    def activate(self, patterns: str | Iterable[str]) -> None:
        """Switch on the skills that match names or patterns such as 'docs.*'."""
        for name in self._matching(patterns):
            if name not in self._active:
                setattr(self._agent, _attribute(name), self._skills[name])
                self._active.add(name)

    def deactivate(self, patterns: str | Iterable[str]) -> None:
        for name in self._matching(patterns):
            if name in self._active:
                delattr(self._agent, _attribute(name))
                self._active.remove(name)

    def status(self) -> str:
        """Every skill, with its purpose and whether it is active."""
        lines = [
            f"{name} [{f'self.{_attribute(name)}' if name in self._active else 'inactive'}]: {skill._summary()}"
            for name, skill in self._skills.items()
        ]
        return "\n".join(lines) or "No skills."

    def __repr__(self) -> str:
        return f"SkillRegistry(inactive={[name for name in self._skills if name not in self._active]})"

    def _matching(self, patterns: str | Iterable[str]) -> list[str]:
        names = []
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            found = [name for name in self._skills if fnmatchcase(name, pattern)]
            if not found and "*" not in pattern:
                raise ValueError(f"There is no skill {pattern!r}. The skills are: {', '.join(self._skills) or 'none'}.")
            names += found
        return names


def _attribute(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name.rpartition(".")[2])
