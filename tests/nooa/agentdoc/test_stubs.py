from __future__ import annotations

import sys
from enum import Enum
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field

from nooa.agentdoc import doc, hidden, interface, spec, type_docs, visible_fields, visible_globals

if TYPE_CHECKING:
    from decimal import Decimal

with hidden:
    API_KEY = "secret"
TOKEN: Annotated[str, hidden] = "secret"
_LIMIT = 3


@hidden
def helper():
    pass


class Size(Enum):
    SMALL = "s"


class Order(BaseModel):
    """One order."""

    size: Size
    count: int = Field(1, ge=1, description="how many")


class Note(TypedDict):
    text: str
    author: NotRequired[str]


class Shop:
    """Sells things."""

    name: Annotated[str, spec(description="on the sign")] = "Corner"
    margin: Annotated[Decimal, hidden] = 1

    def __init__(self):
        self.orders: list[Order] = []
        self.pin: Annotated[int, hidden] = 1234
        self._cash = 5

    @property
    def busy(self) -> bool:
        raise AssertionError("never evaluated")

    async def sell(self, count: Annotated[int, "at most 9"] = 1, *, key: Annotated[str, hidden] = "secret") -> None:
        """Sell.

        Kindly."""

    @hidden
    def audit(self):
        pass

    @spec(hidden=False)
    def _restock(self):
        pass


def test_a_stub_shows_what_is_visible_and_then_the_types_mentioned():
    assert doc(Shop(), concise=True) == (
        "class Shop:\n"
        '    """Sells things."""\n'
        "    name: str = 'Corner'  # on the sign\n"
        "    orders: list[Order] = []\n"
        "    busy: bool\n"
        "    async def sell(self, count: int = 1) -> None:\n"
        '        """Sell."""\n'
        "    def _restock(self): ...\n"
        "\n"
        "class Order(BaseModel):\n"
        '    """One order."""\n'
        "    size: Size\n"
        "    count: int = 1  # how many; ge=1"
    )
    assert 'Kindly."""\n    # count: at most 9' in doc(Shop.sell)


def test_types_are_followed_as_deep_as_asked():
    assert "class Order" not in doc(Shop, inline_depth=0)
    assert "class Size(Enum):\n    SMALL = 's'" in doc(Shop, inline_depth=2)
    assert "class Size" in type_docs(dict[str, Order | None])
    assert type_docs(list[int]) == ""
    assert doc(Note) == "class Note(TypedDict):\n    text: str\n    author: str  # optional"


def test_an_interface_holds_still_while_values_change():
    shop = Shop()
    before = interface(shop, omit={"sell"})
    shop.name = "Other"
    assert interface(shop, omit={"sell"}) == before
    assert "sell" not in before


def test_marks_are_inherited_and_an_instance_may_override_them():
    class Branch(Shop):
        margin = 2

        def audit(self):
            pass

    branch = Branch()
    spec(branch, "pin", hidden=False)
    spec(branch, "name", hidden=True)
    assert [field.name for field in visible_fields(branch)] == ["orders", "pin"]
    assert [field.name for field in visible_fields(Branch())] == ["name", "orders"]
    assert "audit" not in doc(Branch)


def test_all_three_forms_hide_a_module_name():
    names = visible_globals(sys.modules[__name__])
    assert {"_LIMIT", "Shop"} <= names.keys()
    assert not {"API_KEY", "TOKEN", "helper"} & names.keys()


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match="'max_len'"):
        spec(max_len=3)
