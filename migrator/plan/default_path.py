"""Whether a statement runs when the program is started as it is, with no option given."""

from __future__ import annotations

import ast
from collections import defaultdict
from weakref import WeakKeyDictionary

from migrator.analyse.operators import COMPARISONS
from migrator.analyse.sources import argument, dotted_parts
from migrator.analyse.trace import Execution, Trace
from migrator.analyse.values import Const

_UNKNOWN = object()
_paths: WeakKeyDictionary[Trace, set[ast.AST]] = WeakKeyDictionary()


def runs_by_default(statement: ast.stmt, trace: Trace) -> bool:
    """Only where constants and the defaults of options decide each `if` on the way to it."""
    if trace not in _paths:
        _paths[trace] = _default_path(trace)
    return statement in _paths[trace]


def _default_path(trace: Trace) -> set[ast.AST]:
    defaults = _option_defaults(trace) | {"__name__": "__main__"}
    constants: dict[Execution, dict[ast.AST, object]] = defaultdict(dict)
    for read in trace.reads:
        if isinstance(read.execution.node, ast.If) and isinstance(read.value, Const):
            constants[read.execution][read.node] = read.value.value
    uncertain: set[Execution] = set()
    for inner in trace.executions:  # Each comes after its parent.
        outer = inner.parent
        is_handler = isinstance(inner.file.parents.get(inner.node), ast.ExceptHandler)
        if inner.frame.speculative or inner.skippable or is_handler or outer in uncertain:
            uncertain.add(inner)
        elif outer and isinstance(outer.node, ast.If) and inner.frame is outer.frame:
            test = _value(outer.node.test, constants[outer], defaults)
            if test is _UNKNOWN or bool(test) != (inner.node in outer.node.body):
                uncertain.add(inner)
    return {execution.node for execution in trace.executions if execution not in uncertain}


def _value(node: ast.expr, constants: dict[ast.AST, object], defaults: dict[str, object]) -> object:
    """A name or an attribute that is not a constant is taken for the option of that name."""
    match node:
        case ast.Name() | ast.Attribute():
            return constants.get(node, defaults.get((dotted_parts(node) or [""])[-1], _UNKNOWN))
        case ast.UnaryOp(ast.Not(), operand):
            return _UNKNOWN if (value := _value(operand, constants, defaults)) is _UNKNOWN else not value
        case ast.BoolOp(op, parts):
            values = [_value(part, constants, defaults) for part in parts]
            deciding = (one for one in values if one is not _UNKNOWN and bool(one) == isinstance(op, ast.Or))
            return next(deciding, _UNKNOWN if _UNKNOWN in values else values[-1])
        case ast.Compare(left, [op], [right]):
            sides = [_value(side, constants, defaults) for side in (left, right)]
            try:
                return _UNKNOWN if _UNKNOWN in sides else COMPARISONS[type(op)](*sides)
            except TypeError:
                return _UNKNOWN
    return _literal(node)


def _literal(node: ast.expr | None) -> object:
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError):
        return _UNKNOWN


def _option_defaults(trace: Trace) -> dict[str, object]:
    """Of `argparse` and of flags. An option that is required, or has several defaults, has none."""
    found: dict[str, object] = {}
    for call in (one for one in trace.foreign_calls if isinstance(one, ast.Call)):
        for name, default in _options_in(call):
            found[name] = default if found.get(name, default) == default else _UNKNOWN
    return found


def _options_in(call: ast.Call) -> list[tuple[str, object]]:
    function = (dotted_parts(call.func) or [""])[-1]
    names = [name for name in map(_literal, call.args) if isinstance(name, str)]
    if function == "set_defaults":
        return [(given.arg, _UNKNOWN) for given in call.keywords if given.arg]
    if function.startswith("DEFINE_") and names:
        return [(names[0], _literal(argument(call, 1, "default", "default_value")))]
    given = {one.arg: _literal(one.value) for one in call.keywords}
    if function != "add_argument" or not names or not names[0].startswith("-") or given.get("required"):
        return []
    name = given.get("dest") or next((one for one in names if one.startswith("--")), names[0])
    implied = {"store_true": False, "store_false": True}.get(str(given.get("action")))
    return [(str(name).lstrip("-").replace("-", "_"), given.get("default", implied))]
