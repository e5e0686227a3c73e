"""What all settings share."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def merge_with(self, later: Self | None) -> Self:
        """These settings, changed by only those fields that `later` sets explicitly."""
        if later is None:
            return self
        changes = {}
        for name in later.model_fields_set:
            old, new = getattr(self, name), getattr(later, name)
            changes[name] = old.merge_with(new) if isinstance(old, Config) else new
        return self.model_copy(update=changes)
