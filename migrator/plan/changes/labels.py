"""Whether a tensor's name is only shown, or only a key. Eager tensors have no names, so all else would fail."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File, argument, dotted_parts
from migrator.analyse.trace import Frame, Read
from migrator.dataflow.facts import Facts

_SHOWING = [[name] for name in ("print", "pprint", "write", "debug", "info", "warning", "warn", "error", "log")]
_FORMATTING = [[name] for name in ("format", "str", "repr", "join", "sub", "replace", "basename")]
_TEXTUAL = (ast.BinOp, ast.JoinedStr, ast.FormattedValue, ast.Attribute, ast.Subscript, ast.Call, ast.Tuple, ast.List)


def is_only_shown(node: ast.AST, file: File, facts: Facts, asked: set[ast.AST]) -> bool:
    """Whether all that is made of this text ends in a print, a log, or the name of a summary or of an op."""
    parent = file.parents[node]
    call = file.parents[parent] if isinstance(parent, ast.keyword) else parent
    if isinstance(parent, ast.Assign):
        return all(_is_only_passed_to_be_shown(target, facts, asked) for target in parent.targets)
    if isinstance(call, ast.Call) and node is not call.func:
        rows = [made.row.name for made in facts.trace.api_calls if made.node is call]
        if rows and all("variable" not in name.lower() and "collection" not in name for name in rows):
            return True
        if frames := facts.callees[call]:
            parameters = (_parameter_of(node, call, frame) for frame in frames)
            return all(one is not None and _is_only_passed_to_be_shown(one, facts, asked) for one in parameters)
        if dotted_parts(call.func)[-1:] in _SHOWING:
            return True
        return dotted_parts(call.func)[-1:] in _FORMATTING and is_only_shown(call, file, facts, asked)
    is_index = isinstance(parent, ast.Subscript) and parent.slice is node
    return isinstance(parent, _TEXTUAL) and not is_index and is_only_shown(parent, file, facts, asked)


def is_only_a_key(name: ast.Attribute, file: File, facts: Facts) -> bool:
    """Whether it keys a dict whose keys are all names of tensors, and are never looked at."""
    match file.parents[name]:
        case ast.DictComp(key) as whole if key is name and isinstance(made := file.parents[whole], ast.Assign):
            symbols = {facts.symbols.of(one) for one in facts.trace.definitions if one.node in made.targets}
        case ast.Subscript(table) | ast.Compare(_, [ast.In() | ast.NotIn()], [table]) if table is not name:
            symbols = set(map(facts.symbols.of, facts.reads_at.get(table, ())))
        case _:
            return False
    made_by = {one.file.parents[one.node] for symbol in symbols for one in symbol.definitions}
    is_new = all(isinstance(one, ast.Assign) and _is_keyed_by_names(one.value) for one in made_by)
    return bool(symbols) and is_new and all(_hides_keys(read) for symbol in symbols for read in symbol.reads)


def _is_name(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "name" and getattr(node.value, "attr", "") != "op"


def _is_keyed_by_names(value: ast.expr) -> bool:
    return _is_name(value.key) if isinstance(value, ast.DictComp) else isinstance(value, ast.Dict) and not value.keys


def _hides_keys(read: Read) -> bool:
    match read.file.parents[read.node]:
        case ast.Subscript(slice=key) | ast.Compare(key, [ast.In() | ast.NotIn()]):
            return _is_name(key)
        case ast.Attribute(attr="values") | ast.Call(ast.Name("len")):
            return True
    return False


def _is_only_passed_to_be_shown(target: ast.AST, facts: Facts, asked: set[ast.AST]) -> bool:
    if not isinstance(target, ast.Name | ast.arg) or target in asked:
        return target in asked
    asked.add(target)
    symbols = {facts.symbols.of(made) for made in facts.trace.definitions if made.node is target}
    reads = {read.node: read.file for symbol in symbols for read in symbol.reads}
    return all(is_only_shown(node, file, facts, asked) for node, file in reads.items())


def _parameter_of(given: ast.AST, call: ast.Call, frame: Frame) -> ast.arg | None:
    parameters = frame.function.node.args.args if frame.function and frame.direct else []
    return next(
        (one for at, one in enumerate(parameters) if argument(call, at - frame.implicit, one.arg) is given), None
    )
