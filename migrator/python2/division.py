"""`/` rounded down between integers. It becomes `//` where that is known to be so, and is reported where it may be."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from migrator.python2.dialects import Dialect
from migrator.python2.kinds import Kind, Kinds
from migrator.python2.scopes import Scopes, last_word
from migrator.python2.text import Edits

Division = ast.BinOp | ast.AugAssign

# Functions that take only integers, from this position on.
_COUNTING = {"range": 0, "xrange": 0, "randint": 0, "randrange": 0, "reshape": 1, "placeholder": 1, "tile": 1}
_SHAPED = ("zeros", "ones", "empty", "random_normal", "truncated_normal", "random_uniform")
_UNKNOWN = "`/` rounded down in Python 2 if both sides were integers, and their types are not known; write `//` if so"
_UNSURE = "this divides integers, and the file may have run under Python 2, which rounded down; write `//` if so"


def port_divisions(scopes: Scopes, kinds: Kinds, dialect: Dialect, edits: Edits) -> Iterator[tuple[Division, str]]:
    """Yields the warnings."""
    divisions = [one for one in scopes.parents if isinstance(one, Division) and isinstance(one.op, ast.Div)]
    found = iter(kinds.of(scopes, [operand for division in divisions for operand in _operands(division)]))
    for division, left, right in zip(divisions, found, found, strict=True):
        if any(side and not side & Kind.INT for side in (left, right)):
            continue
        are_integers = bool(left and right) and not (left | right) & Kind.FLOAT
        is_truncated = isinstance(around := scopes.parents[division], ast.Call) and last_word(around.func) == "int"
        if _must_be_integer(division, scopes):
            _floor(division, edits)
        elif is_truncated and not (are_integers and _may_be_negative(division)):
            continue
        elif dialect is Dialect.EITHER:
            yield from [(division, _UNSURE)] if are_integers else ()
        elif are_integers:
            _floor(division, edits)
        else:
            yield division, _UNKNOWN


def _operands(division: Division) -> tuple[ast.expr, ast.expr]:
    return (division.left, division.right) if isinstance(division, ast.BinOp) else (division.target, division.value)


def _may_be_negative(division: Division) -> bool:
    return any(isinstance(node, ast.Sub | ast.USub) for node in ast.walk(division))


def _must_be_integer(node: ast.AST, scopes: Scopes) -> bool:
    """Whether the result becomes a count, a bound of a slice or a size."""
    around = scopes.parents[node]
    if isinstance(around, ast.UnaryOp | ast.List | ast.Tuple) or isinstance(getattr(around, "op", None), _EXACT):
        return isinstance(around, ast.expr) and _must_be_integer(around, scopes)
    if isinstance(around, ast.keyword):
        return around.arg == "shape"
    if isinstance(around, ast.Call) and node in around.args:
        name, position = last_word(around.func), list[ast.AST](around.args).index(node)
        if name == "range" and not scopes.is_builtin(around.func, name):
            return False
        return position >= _COUNTING.get(name, len(around.args)) or name in _SHAPED and position == 0
    return isinstance(around, ast.Slice) and "loc" not in ast.unparse(scopes.parents[around])


_EXACT = (ast.Add, ast.Sub, ast.Mult, ast.Div)


def _floor(division: Division, edits: Edits) -> None:
    left, right = _operands(division)
    start, end = edits.span(left)[1], edits.span(right)[0]
    between = re.sub(rb"#.*", lambda comment: b" " * len(comment[0]), edits.data[start:end])
    slash = start + between.index(b"/")
    edits.replace(slash, slash + 1, "//")
