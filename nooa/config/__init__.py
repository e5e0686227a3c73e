"""Frozen settings for the strategies. An unknown field is an error."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class _Sampling(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None

    def sampling(self) -> dict[str, Any]:
        return self.model_dump(include=set(_Sampling.model_fields), exclude_none=True)


class PredictConfig(_Sampling):
    max_retries: int = 10


class CodeActConfig(_Sampling):
    max_iterations: int = 50
    max_retries: int = 3
