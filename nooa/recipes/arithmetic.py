"""Works out a sum that a model has only written down. No code is run."""

import ast
import operator
from fractions import Fraction
from typing import Annotated, Any

from pydantic import AfterValidator, Field

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def calculate(expression: str) -> float:
    """The value of numbers joined by + - * / and brackets. Decimals are exact, so 0.1 + 0.2 gives 0.3."""
    try:
        return float(_value(ast.parse(expression.strip(), mode="eval").body))
    except ZeroDivisionError:
        raise ValueError("it divides by zero") from None
    except (SyntaxError, KeyError, OverflowError, RecursionError, MemoryError):
        raise ValueError("it must hold only numbers, + - * / and brackets") from None


def _value(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int() | float() as number):
            return Fraction(repr(number))
        case ast.UnaryOp():
            return Fraction(_OPERATORS[type(node.op)](_value(node.operand)))
        case ast.BinOp():
            return Fraction(_OPERATORS[type(node.op)](_value(node.left), _value(node.right)))
    raise SyntaxError


def _checked(expression: str) -> str:
    calculate(expression)
    return expression


# A return type. A reply that `calculate` cannot work out is sent back to the model.
Calculation = Annotated[str, Field(pattern=r"^[0-9+*/(). -]+$"), AfterValidator(_checked)]
