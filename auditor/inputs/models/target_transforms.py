"""Transformations of the target, such as its logarithm, and their inverses."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

ArrayFunction = Callable[[np.ndarray], np.ndarray]

# By the name of each function, its inverse. `I` is a formula's way of quoting arithmetic.
INVERSES: dict[str, ArrayFunction] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log10": lambda x: 10.0**x,
    "log2": np.exp2,
    "sqrt": np.square,
    "I": lambda x: x,
}


@dataclass(frozen=True)
class TargetTransform:
    expression: str  # as in "log(price)"
    column: str  # the outcome in that expression
    inverses: tuple[ArrayFunction, ...]  # from the outermost operation inwards

    def undo(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return reduce(lambda x, inverse: inverse(x), self.inverses, values)


def named_transform(name: str, column: str) -> TargetTransform:
    """Return the scale that a card names under `model.output`."""
    return TargetTransform(f"{name}({column})", column, (INVERSES[name],))


def formula_transform(formula: str) -> TargetTransform | None:
    """Return the transformation on a formula's left side, such as `np.log(price + 1)`.

    Return None for a bare column, and for an expression that cannot be inverted from the prediction alone.
    """
    expression = formula.partition("~")[0].strip()
    try:
        node = ast.parse(expression, mode="eval").body
    except SyntaxError:  # such as `unit price` in backticks, which is a bare column
        return None
    inverses = []
    while step := _outermost(node):
        inverses.append(step[0])
        node = step[1]
    match node:
        case ast.Name(id=column) | ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(column))]) if inverses:
            return TargetTransform(expression, column, tuple(inverses))
    return None


def _outermost(node: ast.expr) -> tuple[ArrayFunction, ast.expr] | None:
    """Return the inverse of an expression's last operation, and that operation's operand."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[operand]) if name in INVERSES:
            return INVERSES[name], operand
        case ast.BinOp(ast.Constant(int() | float()) as constant, ast.Add() | ast.Mult() as operator, operand):
            return _outermost(ast.BinOp(operand, operator, constant))
        case ast.BinOp(operand, operator, ast.Constant(int(number) | float(number))) if number:
            inverses: dict[type, ArrayFunction] = {
                ast.Add: lambda x: x - number,
                ast.Sub: lambda x: x + number,
                ast.Mult: lambda x: x / number,
                ast.Div: lambda x: x * number,
                ast.Pow: lambda x: x ** (1 / number),
            }
            return (inverses[type(operator)], operand) if type(operator) in inverses else None
    return None
