"""NumPy 1 widened a narrow integer in arithmetic with a Python number. NumPy 2 keeps its type, and so overflows."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import dotted_parts
from migrator.dataflow.facts import Facts
from migrator.dataflow.fetched import ANY, Origin, fetched_for
from migrator.dataflow.forms import Forms
from migrator.plan.data.changes import Convert

_RANGES = {  # narrowest first
    "uint8": range(2**8),
    "int8": range(-(2**7), 2**7),
    "uint16": range(2**16),
    "int16": range(-(2**15), 2**15),
    "int32": range(-(2**31), 2**31),
    "int64": range(-(2**63), 2**63),
}
_NARROW = {*_RANGES, "float16"} - {"int64"}
_SMALL_FACTOR = 100


def has_narrow_fetch(forms: Forms, facts: Facts) -> bool:
    return any(forms.dtype(node) in _NARROW for run in facts.distinct_runs for node in run.nodes)


def widen(node: ast.AST, forms: Forms, facts: Facts) -> Iterator[Convert]:
    def narrow(part: ast.expr, *indices: object) -> list[tuple[str, int]]:
        """The type and rank of each fetched value that it may be."""
        found = fetched_for(Origin(part, indices), facts)
        kinds = ((forms.dtype(one), forms.rank(one) - len(how.indices)) for one, how in found if not how.is_computed)
        return [(dtype, rank) for dtype, rank in kinds if dtype in _NARROW]

    match node:
        case ast.Call(function, [items]) if dotted_parts(function) == ["sum"] and narrow(items, ANY):
            yield Convert(items, "support.each_widened")
        case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right) if not isinstance(op, ast.Div):
            for side, other in ((right, left), (left, right)):
                kinds, number = narrow(side), _number(other)
                if not kinds or isinstance(getattr(other, "value", None), str):
                    continue
                dtype, rank = min(kinds, key=lambda kind: kind[1])
                if rank > 0:  # An array took the narrowest type that holds the number too.
                    if number is not None and number not in _RANGES.get(dtype, [number]):
                        fitting = (name for name, numbers in _RANGES.items() if number in numbers)
                        yield Convert(other, f"np.{next(fitting, 'float64')}")
                elif isinstance(getattr(side, "ctx", None), ast.Store):
                    continue
                elif _is_total(node, other, facts) or (_may_overflow(dtype, op, other) and not narrow(other)):
                    yield Convert(side, "support.widened")


def _may_overflow(dtype: str, op: ast.operator, other: ast.expr) -> bool:
    if dtype != "float16" and type(getattr(other, "value", None)) is float:
        return False
    if dtype != "int32":
        return True
    number = _number(other)  # Counts and steps are mostly far from their limit.
    if isinstance(op, ast.Mult):
        return number is None or abs(number) > _SMALL_FACTOR
    return isinstance(op, ast.Pow | ast.LShift) or abs(number or 0) > _RANGES[dtype].stop // _SMALL_FACTOR


def _number(node: ast.expr) -> int | None:
    is_negative = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)
    value = getattr(getattr(node, "operand", None) if is_negative else node, "value", None)
    return (-value if is_negative else value) if type(value) is int else None


def _is_total(node: ast.AST, total: ast.expr, facts: Facts) -> bool:
    """Whether this adds to a running sum or product that may start as a Python int."""
    if not isinstance(getattr(node, "op", None), ast.Add | ast.Mult):
        return False
    if isinstance(total, ast.Subscript):
        return isinstance(node, ast.AugAssign)
    symbols = set(map(facts.symbols.of, facts.reads_at.get(total, ())))
    made = [made for symbol in symbols for made in symbol.definitions]
    is_updated = any(node in (one.execution.node, getattr(one.execution.node, "value", None)) for one in made)
    return is_updated and any(type(getattr(one.value, "value", None)) is int for one in made)
