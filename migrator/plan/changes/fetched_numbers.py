"""Where NumPy 2 treats a fetched value otherwise.

An array of one element is no number, arithmetic keeps a narrow type, and a ragged list makes no array.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator

from migrator.analyse.sources import File, argument, dotted_parts, walk
from migrator.analyse.trace import Read
from migrator.analyse.values import Holder, Node, Seq, Value, nodes_in, options
from migrator.dataflow.facts import Facts
from migrator.dataflow.forms import Forms
from migrator.dataflow.syntax import elements
from migrator.plan.data.changes import Change, ChangeArguments, Convert

_FIELD = re.compile(r"%[-+ #0-9.]*[hlL]?(.)")
_NUMERIC = "diouxXeEfFgG"
_NARROW = ("int8", "int16", "int32", "uint8", "uint16")
_MAKE_AN_ARRAY = {"numpy.array": 0, "numpy.asarray": 0, "numpy.save": 1}  # from this argument
_TAKE_A_SHAPE = ("numpy.zeros", "numpy.ones", "numpy.empty", "numpy.full")
_NAMES_A_SHAPE = re.compile(r"(shape|dims|sizes)(?!\[-?\w+\])")
_KEEP_THE_SHAPE = ("abs", "sqrt", "exp", "log", "log10", "round", "square")


def convert_fetched(facts: Facts) -> Iterator[Change]:
    """Each conversion leaves any other value as it is."""
    forms = Forms()

    def rank(node: ast.AST) -> int:
        return _least_rank(node, forms.least_rank, facts, set())

    for file in dict.fromkeys(frame.file for frame in facts.trace.frames) if facts.trace.runs else ():
        for node in file.parents:
            yield from (Convert(one, "np.squeeze") for one in _taken_as_numbers(node, file, facts) if rank(one) > 0)
            if term := _added_to_total(node, facts):
                tensors = _fetched_by(term, facts)
                if tensors and all(forms.dtype(tensor) in _NARROW for tensor in tensors):
                    yield Convert(term, "np.int64")
            elif type(node) is ast.Call and node.func in facts.trace.externals:
                yield from _stored(node, facts.trace.externals[node.func][1], forms, facts)


def _stored(call: ast.Call, function: str, forms: Forms, facts: Facts) -> Iterator[Change]:
    """Fetched values that go into one array, or into JSON."""
    given = argument(call, _MAKE_AN_ARRAY.get(function, 0), "")
    if given is None:
        return
    if function in _MAKE_AN_ARRAY and not argument(call, -1, "dtype"):
        lists = (fetch for fetch in _fetches(given, facts) if isinstance(fetch, Seq))
        if any(_may_be_ragged(fetch, forms) for fetch in lists):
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
    ranks = {forms.least_rank(tensor) for tensor in tensors}
    is_for_each_variable = any(tensor.kind == "variable" or "gradient" in tensor.traits for tensor in tensors)
    return len(ranks) > 1 or (is_for_each_variable and (len(tensors) > 1 or not fetch.exact))


def _times_set(read: Read, facts: Facts) -> list[int]:
    """When the name was bound, and when anything in its value was."""
    holders = (held for held in facts.contents(read.value) if isinstance(held, Holder))
    changes = [change.time for holder in holders for change in holder.mutations if change.time < read.time]
    return [*changes, *(made.time for made in read.definitions)]


def _taken_as_numbers(node: ast.AST, file: File, facts: Facts) -> list[ast.expr]:
    if type(node) is ast.Call and len(node.args) == 1:
        name = dotted_parts(node.func)
        is_cast = name in (["float"], ["int"]) and facts.is_builtin(name[0])
        return node.args if is_cast or name[:1] == ["math"] else []
    if type(node) is ast.BinOp and isinstance(node.op, ast.Mod) and isinstance(getattr(node.left, "value", None), str):
        kinds = [kind for kind in _FIELD.findall(getattr(node.left, "value", "")) if kind != "%"]
        fields = elements(node.right) or [node.right]
        return [one for one, kind in zip(fields, kinds, strict=False) if kind in _NUMERIC and len(kinds) == len(fields)]
    match node:
        case ast.Assign([ast.Subscript(whole, index)], value) | ast.AugAssign(ast.Subscript(whole, index), _, value):
            indices = elements(index) or [index]
            is_element = not any(isinstance(one, ast.Slice) for one in indices)
            return [value] if is_element and _ranks_made(whole, facts) == {len(indices)} else []
    return []


def _ranks_made(array: ast.expr, facts: Facts) -> set[int | None]:
    """For each binding of the name, the rank that a call such as `np.zeros` shows."""
    statements = {one.execution.node for read in facts.reads_at.get(array, ()) for one in read.definitions}
    calls = (getattr(statement, "value", None) for statement in statements)
    return {_rank_made(call, facts) if isinstance(call, ast.Call) else None for call in calls}


def _rank_made(call: ast.Call, facts: Facts) -> int | None:
    shape = argument(call, 0, "shape")
    if shape is None or facts.trace.externals.get(call.func, ("", ""))[1] not in _TAKE_A_SHAPE:
        return None
    if sizes := elements(shape):
        return None if any(isinstance(size, ast.Starred) for size in sizes) else len(sizes)
    values = [one for read in facts.reads_at.get(shape, ()) for one in options(read.value)]
    is_shape = _NAMES_A_SHAPE.search(ast.unparse(shape)) or any(isinstance(one, Seq) for one in values)
    return None if is_shape or any(isinstance(part, ast.Tuple | ast.List) for part in walk(shape)) else 1


def _added_to_total(statement: ast.AST, facts: Facts) -> ast.expr | None:
    """The term of a running sum or product that may start as a Python int."""
    total: ast.expr
    match statement:
        case ast.AugAssign(total, ast.Add() | ast.Mult(), term):
            pass
        case ast.Assign([target], ast.BinOp(total, ast.Add() | ast.Mult(), term)) if dotted_parts(target):
            if dotted_parts(target) != dotted_parts(total):
                return None
        case _:
            return None
    symbols = set(map(facts.symbols.of, facts.reads_at.get(total, ())))
    values = (made.value for symbol in symbols for made in symbol.definitions)
    return term if any(type(getattr(value, "value", None)) is int for value in values) else None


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


def _fetched_by(node: ast.AST, facts: Facts) -> list[Node]:
    return [one for fetch in _fetches(node, facts) for one in options(fetch) if isinstance(one, Node)]


def _least_rank(node: ast.AST, of_tensor: Callable[[Node], int], facts: Facts, seen: set[ast.AST]) -> int:
    def rank(part: ast.AST) -> int:
        return 0 if part in seen else _least_rank(part, of_tensor, facts, seen)

    seen.add(node)
    if tensors := _fetched_by(node, facts):
        return max(map(of_tensor, tensors))
    match node:
        case ast.BinOp(left, _, right):
            return max(rank(left), rank(right))
        case ast.UnaryOp(operand=operand):
            return rank(operand)
        case ast.Subscript(whole, index):
            return rank(whole) - sum(not isinstance(one, ast.Slice) for one in elements(index) or [index])
        case ast.Call(function, [given, *_]) if (dotted_parts(function) or [""])[-1] in _KEEP_THE_SHAPE:
            return rank(given)
    made = {one.execution.node: one.node for read in facts.reads_at.get(node, ()) for one in read.definitions}
    binders = (one for one, target in made.items() if target in getattr(one, "targets", [getattr(one, "target", None)]))
    return max((rank(one.value) for one in binders if isinstance(one, ast.Assign | ast.AugAssign)), default=0)
