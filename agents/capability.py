"""Carries out a request on an object that it has never seen."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, Field

from nooa import Agent, CodeActStrategy, Context, hidden, strategy
from nooa.agentdoc import doc
from nooa.config import CodeActConfig

TURNS = CodeActConfig(max_iterations=12)


class Booking(BaseModel):
    arrival: date
    nights: int = Field(ge=1, le=30)
    room: Literal["single", "double", "suite"]


class Assistant(Agent):
    """You carry out a request on `subject`, which is a live Python object or plain data.

    Call only methods that are documented, and await those that are async. `print(doc(x))` documents any object.
    A preview shows only part of a large value, so compute on the variable itself.
    When a call fails, read the error and adapt.
    """

    async def solve(self, request: str, subject: Any, form: str) -> Any:
        """Hands the request to the method whose return type has the wanted form."""
        if not isinstance(subject, str | list | dict):
            self.context["subject"] = Context(doc(subject), prefix=True)
        methods = {
            "number": self.find_number,
            "text": self.find_text,
            "numbers": self.find_numbers,
            "booking": self.book,
            "effect": self.carry_out,
        }
        return await methods[form](request, subject)

    @hidden
    @strategy(CodeActStrategy(config=TURNS))
    async def find_number(self, request: str, subject: Any) -> int:
        """Answer the request with a whole number."""
        ...

    @hidden
    @strategy(CodeActStrategy(config=TURNS))
    async def find_text(self, request: str, subject: Any) -> str:
        """Answer the request with the bare value, not a sentence."""
        ...

    @hidden
    @strategy(CodeActStrategy(config=TURNS))
    async def find_numbers(self, request: str, subject: Any) -> list[int]:
        """Answer the request with one number for each item."""
        ...

    @hidden
    @strategy(CodeActStrategy(config=TURNS))
    async def book(self, request: str, subject: Any) -> Booking:
        """Return the booking that the request describes."""
        ...

    @hidden
    @strategy(CodeActStrategy(config=TURNS))
    async def carry_out(self, request: str, subject: Any) -> None:
        """Do what the request says by calling the subject's methods. Make no change twice."""
        ...
