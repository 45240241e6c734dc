"""The arithmetic of a signature: Python's syntax, a few of its operators, and no `eval`."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Scalar: TypeAlias = int | float | bool | str | None
Scalars: TypeAlias = Mapping[str, Any]
_Formula: TypeAlias = Callable[[Scalars], Any]

_LONGEST = 400  # characters; it bounds the depth of the tree


class SignatureError(ValueError):
    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"signature: in `{text}`: {problem}")


def _power(base: float, exponent: float) -> float:
    result = math.pow(base, exponent)  # overflows at once, where `**` would fill the memory
    whole = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return int(result) if whole else result


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CONSTANTS = {"inf": math.inf, "true": True, "false": False}


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.names: set[str] = set()
        self.integers: set[int] = set()
        if len(self.text) > _LONGEST:
            raise SignatureError(self.text[:40] + "...", "it is too long; split it at `and`")
        try:
            self.tree = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            problem = "expected an expression such as `2 * D`, `H % G == 0` or `D in {64, 128}`"
            raise SignatureError(self.text, problem) from None
        self._formula = self._compile(self.tree)

    def __call__(self, scalars: Scalars) -> Any:
        try:
            return self._formula(scalars)
        except TypeError:
            raise SignatureError(self.text, "it does arithmetic on what is no number") from None

    def holds(self, scalars: Scalars) -> bool:
        try:
            return bool(self(scalars))
        except SignatureError:
            raise
        except (ArithmeticError, ValueError):
            return False

    def _compile(self, node: ast.expr) -> _Formula:
        match node:
            case ast.Constant(value=int() | float() | str() | None as value):
                if isinstance(value, int):
                    self.integers.add(value)
                return lambda _: value
            case ast.Name(id=name) if name in _CONSTANTS:
                return lambda _: _CONSTANTS[name]
            case ast.Name(id=name):
                self.names.add(name)
                return operator.itemgetter(name)
            case ast.UnaryOp(op=unary, operand=operand) if type(unary) in _OPERATORS:
                inner = self._compile(operand)
                return lambda s: _OPERATORS[type(unary)](inner(s))
            case ast.BinOp(left=left, op=binary, right=right) if type(binary) in _OPERATORS:
                a, b = self._compile(left), self._compile(right)
                # The signs refuse text, which `*` would repeat.
                return lambda s: _OPERATORS[type(binary)](+a(s), +b(s))
            case ast.BoolOp(op=joint, values=values):
                parts = [self._compile(value) for value in values]
                join = all if isinstance(joint, ast.And) else any
                return lambda s: join(part(s) for part in parts)
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_], keywords=[]):
                parts = [self._compile(argument) for argument in node.args]
                return lambda s: (min if name == "min" else max)(part(s) for part in parts)
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as test], comparators=[among]):
                member = self._membership(self._compile(left), among)
                return member if isinstance(test, ast.In) else lambda s: not member(s)
            case ast.Compare(ops=tests) if all(type(test) in _OPERATORS for test in tests):
                sides = [self._compile(side) for side in (node.left, *node.comparators)]
                links = [(_OPERATORS[type(t)], sides[i], sides[i + 1]) for i, t in enumerate(tests)]
                return lambda s: all(link(a(s), b(s)) for link, a, b in links)
        allowed = "numbers, names, + - * / // % **, min, max, comparisons, in, and, or, not"
        raise SignatureError(self.text, f"`{ast.unparse(node)}` is not allowed; use {allowed}")

    def _membership(self, value: _Formula, among: ast.expr) -> _Formula:
        match among:
            case ast.Set(elts=members):
                choices = [self._compile(member) for member in members]
                return lambda s: value(s) in [choice(s) for choice in choices]
            case ast.List(elts=[first, last]):
                low, high = self._compile(first), self._compile(last)
                return lambda s: low(s) <= value(s) <= high(s)
        raise SignatureError(self.text, "after `in`, expected a set {a, b} or a range [low, high]")
