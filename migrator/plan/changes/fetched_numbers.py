"""Where NumPy 2 treats a fetched value otherwise.

An array of one element is no number, and a ragged list makes no array.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from migrator.analyse.sources import argument, dotted_parts, walk
from migrator.analyse.trace import Read
from migrator.analyse.values import Holder, Host, Seq, Value, nodes_in, options
from migrator.dataflow.dependencies import picked_item
from migrator.dataflow.facts import Facts
from migrator.dataflow.fetched import ANY, Origin, fetched_for
from migrator.dataflow.forms import Forms
from migrator.dataflow.syntax import elements
from migrator.plan.changes.fetched_integers import has_narrow_fetch, widen
from migrator.plan.data.changes import Change, ChangeArguments, Convert

_FIELD = re.compile(r"%[-+ #0-9.]*[hlL]?(.)")
_NUMERIC = "diouxXeEfFgG"
_CONVERTING = frozenset([ast.Call, ast.BinOp, ast.Assign, ast.AugAssign])
_MAKE_AN_ARRAY = {  # from this argument
    **{f"numpy.{name}": 0 for name in ("array", "asarray", "mean", "sum", "average")},
    "numpy.save": 1,
}
_TAKE_A_SHAPE = ("numpy.zeros", "numpy.ones", "numpy.empty", "numpy.full")
_NAMES_A_SHAPE = re.compile(r"(shape|dims|sizes)(?!\[-?\w+\])")


def convert_fetched(facts: Facts) -> Iterator[Change]:
    """Each conversion leaves any other value as it is."""
    forms = Forms()
    is_narrow = has_narrow_fetch(forms, facts)
    for file in dict.fromkeys(frame.file for frame in facts.trace.frames) if facts.trace.runs else ():
        for node in (node for node in file.parents if type(node) in _CONVERTING):
            for start, converter in _taken_as_numbers(node, facts):
                if any(forms.rank(tensor) > len(way.indices) for tensor, way in fetched_for(start, facts)):
                    assert isinstance(start.source, ast.expr)
                    yield Convert(start.source, converter)
            yield from widen(node, forms, facts) if is_narrow else ()
            if type(node) is ast.Call and node.func in facts.trace.externals:
                yield from _stored(node, facts.trace.externals[node.func][1], forms, facts)


def _stored(call: ast.Call, function: str, forms: Forms, facts: Facts) -> Iterator[Change]:
    """Fetched values that go into one array, or into JSON."""
    given = argument(call, _MAKE_AN_ARRAY.get(function, 0), "")
    if given is None:
        return
    if function in _MAKE_AN_ARRAY and not argument(call, -1, "dtype"):
        lists = (fetch for fetch in (*_fetches(given, facts), *_listed_fetches(given, facts)) if isinstance(fetch, Seq))
        if any(_may_be_ragged(fetch, forms) for fetch in lists) or _has_mixed_rows(given, facts):
            yield Convert(given, "support.maybe_ragged")
    elif function in ("json.dump", "json.dumps") and not isinstance(given, ast.Call):
        # A float32 times a Python number was a float64, which is a `float`.
        start = min(run.time for run in facts.trace.runs)
        reads = (read for part in walk(given) for read in facts.reads_at.get(part, ()))
        times = (time for read in reads for time in _times_set(read, facts))
        if any(time > start for time in times) and not any(
            one.arg in ("default", "cls", None) for one in call.keywords
        ):
            yield ChangeArguments(call, (), (("default", "float"),))


def _may_be_ragged(fetch: Seq, forms: Forms) -> bool:
    tensors = nodes_in(fetch)
    ranks = {forms.rank(tensor) for tensor in tensors}
    is_for_each_variable = any(tensor.kind == "variable" or "gradient" in tensor.traits for tensor in tensors)
    return len(ranks) > 1 or (is_for_each_variable and (len(tensors) > 1 or not fetch.exact))


def _has_mixed_rows(given: ast.expr, facts: Facts) -> bool:
    """Whether it is or lists a record such as `[state, action, reward]`, of which only a part was fetched."""
    lists = (one for read in facts.reads_at.get(given, ()) for one in options(read.value) if isinstance(one, Seq))
    appended = {row for one in lists for change in one.mutations for row in getattr(change.node, "args", ())}
    for fields in (elements(row) or [] for row in (given, *appended)):
        if len(fields) > 2 and len({any(fetched_for(Origin(field), facts)) for field in fields}) > 1:
            return True
    return False


def _times_set(read: Read, facts: Facts) -> list[int]:
    """When the name was bound, and when anything in its value was."""
    holders = (held for held in facts.contents(read.value) if isinstance(held, Holder))
    changes = [change.time for holder in holders for change in holder.mutations if change.time < read.time]
    return [*changes, *(made.time for made in read.definitions)]


def _taken_as_numbers(node: ast.AST, facts: Facts) -> list[tuple[Origin, str]]:
    """Each with what makes a number of it."""
    match node:
        case ast.Call(function, [given]) if _is_cast(function, facts):
            return [(Origin(given), "np.squeeze")]
        case ast.Call(ast.Name("map"), [function, items]) if _is_cast(function, facts):
            return [(Origin(items, (ANY,)), "np.ravel")]
        case ast.BinOp(left, ast.Mod(), right):
            kinds = [kind for kind in _FIELD.findall(_template(left, facts)) if kind != "%"]
            fields = elements(right) or [right]
            pairs = zip(fields, kinds, strict=True) if len(kinds) == len(fields) else ()
            return [(Origin(one), "np.squeeze") for one, kind in pairs if kind in _NUMERIC]
        case ast.Assign([ast.Subscript() as target], value) | ast.AugAssign(ast.Subscript() as target, _, value):
            return [(Origin(value), converter)] if (converter := _for_element(target, facts)) else []
    return []


def _is_cast(function: ast.expr, facts: Facts) -> bool:
    name = dotted_parts(function)
    return (name in (["float"], ["int"]) and facts.is_builtin(name[0])) or name[:1] == ["math"]


def _template(node: ast.expr, facts: Facts) -> str:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _template(node.left, facts) + _template(node.right, facts)
    values = (getattr(one, "value", None) for one in (node, *(read.value for read in facts.reads_at.get(node, ()))))
    return next((value for value in values if isinstance(value, str)), "")


def _for_element(target: ast.expr, facts: Facts) -> str | None:
    """The converter, if this is or may be one number of an array."""
    indices: list[ast.expr] = []
    while isinstance(target, ast.Subscript) and not isinstance(getattr(target.slice, "value", None), str):
        indices += elements(target.slice) or [target.slice]
        target = target.value
    statements = {one.execution.node for read in facts.reads_at.get(target, ()) for one in read.definitions}
    calls = [value for statement in statements if isinstance(value := getattr(statement, "value", None), ast.Call)]
    if not indices or any(isinstance(one, ast.Slice) for one in indices):
        return None
    makers = {facts.trace.externals.get(call.func, ("", ""))[1].removesuffix("_like") for call in calls}
    if makers and makers.issubset(_TAKE_A_SHAPE) and len(calls) == len(statements):
        ranks = {_rank_made(call, facts) for call in calls}
        return "np.squeeze" if ranks == {len(indices)} else "support.number_if_single" if None in ranks else None
    is_made = _is_array_in_dict(target, facts) or (bool(makers) and makers.issubset((*_MAKE_AN_ARRAY, "numpy.copy")))
    return "support.number_if_single" if is_made or any(fetched_for(Origin(target), facts)) else None


def _is_array_in_dict(node: ast.expr, facts: Facts) -> bool:
    reads = facts.reads_at.get(node.value, ()) if isinstance(node, ast.Subscript) else ()
    items = [picked_item(read.value, read.node, node) for read in reads]
    return bool(items) and all(isinstance(one, Host) and one.origin in _TAKE_A_SHAPE for one in items)


def _rank_made(call: ast.Call, facts: Facts) -> int | None:
    shape = argument(call, 0, "shape")
    if shape is None or facts.trace.externals.get(call.func, ("", ""))[1] not in _TAKE_A_SHAPE:
        return None
    if sizes := elements(shape):
        return None if any(isinstance(size, ast.Starred) for size in sizes) else len(sizes)
    values = [one for read in facts.reads_at.get(shape, ()) for one in options(read.value)]
    is_shape = _NAMES_A_SHAPE.search(ast.unparse(shape)) or any(isinstance(one, Seq) for one in values)
    return None if is_shape or any(isinstance(part, ast.Tuple | ast.List) for part in walk(shape)) else 1


def _fetches(node: ast.AST, facts: Facts) -> list[Value]:
    """What a run was asked for, where the expression is its result."""
    if isinstance(node, ast.Subscript) and type(at := getattr(node.slice, "value", None)) is int:
        lists = (one for one in _fetches(node.value, facts) if isinstance(one, Seq) and one.exact)
        return [one.items[at] for one in lists if at < len(one.items)]
    if runs := facts.runs_at.get(node):
        return [run.fetch for run in runs]
    results = [one for frame in facts.callees.get(node, ()) for one in frame.results]
    results += [read.value for read in facts.reads_at.get(node, ())]
    return [facts.trace.fetched[one] for result in results for one in options(result) if one in facts.trace.fetched]


def _listed_fetches(node: ast.expr, facts: Facts) -> list[Value]:
    """The same for each item, where the expression is a list of results."""
    written = [node.elt] if isinstance(node, ast.ListComp) else elements(node) or []
    lists = (one for read in facts.reads_at.get(node, ()) for one in options(read.value) if isinstance(one, Seq))
    held = (facts.trace.fetched.get(option) for one in lists for item in one.items for option in options(item))
    return [*(fetch for item in written for fetch in _fetches(item, facts)), *filter(None, held)]
