"""The language of formulas. A formula is parsed against an allow-list, and never run as code."""

import ast
import hashlib
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from booteval.errors import InputError, quote, quote_all, suggest
from booteval.tables.labels import label_key

MAX_DEPTH = 20
MAX_TOTALS = 16

Expression = Callable[[Any], Any]
"""Of the columns by name, or else of the totals by place."""

_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_EQUALITIES = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "abs": (np.abs, 1),
    "exp": (np.exp, 1),
    "log": (np.log, 1),
    "sqrt": (np.sqrt, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "where": (np.where, 3),
}
_TOTALS = ("sum", "mean")


def as_number(word: object) -> float:
    """A label as a formula compares it: a number as itself, and a word as a number that stands for it."""
    key = label_key(word)
    return float(int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) if isinstance(key, str) else key)


def _joined(join: np.ufunc, operands: Sequence[Expression]) -> Expression:
    """`a or b or …`, one operand at a time, so that a long formula needs no more memory than a short one."""
    return lambda given: np.asarray(reduce(join, (operand(given) for operand in operands)), np.float64)


def _chained(tests: Sequence[Callable[[Any, Any], Any]], sides: Sequence[Expression]) -> Expression:
    """`a < b < …`, one pair of sides at a time."""

    def holds(given: Any) -> Any:
        pairs = pairwise(side(given) for side in sides)
        outcomes = (test(*pair) for test, pair in zip(tests, pairs, strict=True))
        return np.asarray(reduce(np.logical_and, outcomes), np.float64)

    return holds


@dataclass
class Parsed:
    """A formula: `outer` of the totals, whose first is the number of rows and whose others are the `terms`' sums."""

    text: str
    pointer: str
    terms: list[Expression] = field(default_factory=list)
    columns: dict[str, bool] = field(default_factory=dict)
    """Each column, and whether it is only tested for equality, and so may hold words."""

    def __post_init__(self) -> None:
        try:
            tree = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._error(
                "This is no formula", (getattr(error, "offset", 0) or len(self.text)) - 1
            ) from None
        self.outer = self._read(tree, in_total=False, depth=0)
        if not self.columns:
            raise self._error("A formula needs a column inside sum(…) or mean(…)", 0)
        mean = isinstance(tree, ast.Call) and getattr(tree.func, "id", "") == "mean" and tree.args[0]
        self.is_mean, self.is_share = bool(mean), isinstance(mean, ast.Compare | ast.BoolOp)

    def _error(self, problem: str, where: ast.expr | int) -> InputError:
        at = where if isinstance(where, int) else len(self.text.encode()[: where.col_offset].decode())
        detail = f"{problem}: see character {at + 1}, at {quote(self.text[at:] or self.text)}."
        return InputError("invalid_formula", detail, self.pointer)

    def _read(self, node: ast.expr, in_total: bool, depth: int, compared: bool = False) -> Expression:
        if depth > MAX_DEPTH:
            raise self._error(f"A formula nests at most {MAX_DEPTH} deep", node)

        def applied(function: Callable[..., Any], *operands: ast.expr) -> Expression:
            parts = [self._read(operand, in_total, depth + 1) for operand in operands]
            return lambda given: np.asarray(function(*(part(given) for part in parts)), np.float64)

        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e300:
                return lambda _: float(value)
            case ast.Constant(value=str() as word) if compared:
                return lambda _: as_number(word)
            case ast.Name(id=name) if in_total:
                self.columns[name] = compared and self.columns.get(name, True)
                return lambda columns: columns[name]
            case ast.Name():
                raise self._error("A column must stand inside sum(…) or mean(…)", node)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not() as op):
                unary = {ast.USub: np.negative, ast.UAdd: np.positive, ast.Not: np.logical_not}
                return applied(unary[type(op)], node.operand)
            case ast.BinOp(op=op) if type(op) in _ARITHMETIC:
                return applied(_ARITHMETIC[type(op)], node.left, node.right)
            case ast.BinOp():
                raise self._error(
                    "The operators are +, -, *, / and ** for a power, with and, or and not", node
                )
            case ast.BoolOp(op=op):
                join = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return _joined(join, [self._read(value, in_total, depth + 1) for value in node.values])
            case ast.Compare(ops=ops) if all(type(op) in _ORDERINGS | _EQUALITIES for op in ops):
                words = all(type(op) in _EQUALITIES for op in ops)
                sides = [self._read(s, in_total, depth + 1, words) for s in (node.left, *node.comparators)]
                return _chained([(_ORDERINGS | _EQUALITIES)[type(op)] for op in ops], sides)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in (*_FUNCTIONS, *_TOTALS):
                    known = [*_TOTALS, *_FUNCTIONS]
                    problem = (
                        f"There is no function {quote(name)}.{suggest(name, known)} Use {quote_all(known)}"
                    )
                    raise self._error(problem, node)
                if len(arguments) != (wanted := _FUNCTIONS[name][1] if name in _FUNCTIONS else 1):
                    raise self._error(f"{name} takes {wanted} {'values' if wanted > 1 else 'value'}", node)
                if name in _FUNCTIONS:
                    return applied(_FUNCTIONS[name][0], *arguments)
                return self._total(name, node, in_total, depth)
        raise self._error(
            "A formula holds only columns, numbers, arithmetic, comparisons and functions", node
        )

    def _total(self, name: str, node: ast.Call, in_total: bool, depth: int) -> Expression:
        if in_total:
            raise self._error("sum and mean cannot stand inside one another", node)
        if len(self.terms) == MAX_TOTALS:
            raise self._error(f"A formula holds at most {MAX_TOTALS} sums and means", node)
        self.terms.append(self._read(node.args[0], in_total=True, depth=depth + 1))
        place = len(self.terms)
        return lambda totals: totals[place] / totals[0] if name == "mean" else totals[place]

    def of_rows(self, columns: Mapping[str, Any], rows: int) -> list[Any]:
        """Each term's value on each row."""
        with np.errstate(all="ignore"):
            return [np.broadcast_to(np.asarray(term(columns), np.float64), rows) for term in self.terms]
