"""`map`, `zip`, `range`, `dict.keys` and their kin gave lists, and an iterator had a method `next`."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from migrator.analyse.sources import walk
from migrator.python2.scopes import Scopes, last_word
from migrator.python2.tables import words
from migrator.python2.text import Edits

_ONCE = ("map", "filter", "zip")  # What they give can be gone through only once.
_VIEWS = ("keys", "values", "items")
_CONSUMERS = words("""list tuple set frozenset dict sorted sum min max any all join extend update iter next reduce
    Counter OrderedDict deque product combinations permutations apply_gradients writerows fromiter""")
_PASSING_ON = (*_ONCE, "enumerate", "tqdm", "izip", "imap")
_SHRINKING = ("pop", "popitem", "clear", "update", "setdefault")


def _list_makers(scopes: Scopes) -> list[ast.Call]:
    calls = [call for name in (*_ONCE, "range") for call in scopes.calls[name] if scopes.is_builtin(call.func, name)]
    calls += [
        call for name in _VIEWS for call in scopes.calls[name] if isinstance(call.func, ast.Attribute) and not call.args
    ]
    return calls


def port_lists(scopes: Scopes, edits: Edits) -> None:
    for call in _list_makers(scopes):
        if not _does_without_list(call, last_word(call.func), scopes) or _is_changed_in_loop(call, scopes):
            edits.wrap(call, *(("[*", "]") if scopes.bindings(call, "list") else ("list(", ")")))


def taken_for_lists(scopes: Scopes) -> Iterator[ast.expr]:
    """The places where Python 3 stops, because what was a list is now lazy."""
    for call in _list_makers(scopes):
        around, maker, uses = scopes.parents[call], last_word(call.func), list[ast.expr]([call])
        if isinstance(around, ast.Assign) and isinstance(target := around.targets[0], ast.Name):
            uses = list(scopes.reads(target, target.id)) if scopes.bindings(target, target.id) == [target] else []
        # Other objects than dicts have `keys` and `values`, which may give lists.
        yield from (use for use in uses if maker not in _VIEWS and _needs_list(use, maker, scopes))


def _needs_list(node: ast.expr, maker: str, scopes: Scopes) -> bool:
    match scopes.parents[node]:
        case ast.Subscript(value=value, ctx=context) if value is node:
            return maker in _ONCE or not isinstance(context, ast.Load)
        case ast.BinOp(left=ast.List()) | ast.BinOp(right=ast.List()):
            return True
        case ast.Attribute(attr=method):
            return method in ("append", "extend", "insert", "remove", "pop", "sort", "reverse")
        case ast.Call(func=callee):
            is_shuffled = scopes.imported(callee) in ("random.shuffle", "numpy.random.shuffle")
            return is_shuffled or maker in _ONCE and scopes.is_builtin(callee, "len")
    return False


def _does_without_list(node: ast.expr, maker: str, scopes: Scopes) -> bool:
    lasts = maker not in _ONCE
    match scopes.parents[node]:
        case ast.For() | ast.comprehension() | ast.Starred() | ast.Assign(targets=[ast.Tuple() | ast.List()]):
            return True
        case ast.Assign(targets=[ast.Name(id=name) as target]) if lasts and isinstance(node, ast.Call):
            reads = scopes.reads(target, name)
            return maker == "range" and bool(reads) and all(_does_without_list(one, maker, scopes) for one in reads)
        case ast.Compare(ops=[ast.In() | ast.NotIn()]):
            return True
        case ast.Subscript(ctx=ast.Load(), slice=index):
            return maker == "range" and index is not node and not isinstance(index, ast.Slice)
        case ast.Call(func=callee):
            name = last_word(callee)
            if name in ("sum", "min", "max", "any", "all", "product") and scopes.imported(callee).startswith("numpy"):
                return maker == "range"
            if name in ("len", "reversed", "array", "asarray", "mean"):
                return maker == "range" or lasts and name == "len"
            return name in _CONSUMERS or name in _PASSING_ON
    return False


def _is_changed_in_loop(call: ast.Call, scopes: Scopes) -> bool:
    loop = scopes.parents[call]
    if not isinstance(loop, ast.For) or not isinstance(call.func, ast.Attribute):
        return False
    own_keys = {ast.unparse(one) for one in getattr(loop.target, "elts", [loop.target])[:1]}
    for node in walk(loop):
        if isinstance(node, ast.Subscript | ast.Attribute) and ast.unparse(node.value) == ast.unparse(call.func.value):
            if isinstance(node, ast.Attribute) and node.attr in _SHRINKING or isinstance(node.ctx, ast.Del):
                return True
            is_stored = isinstance(node.ctx, ast.Store)
            if is_stored and isinstance(node, ast.Subscript) and ast.unparse(node.slice) not in own_keys:
                return True
    return False


def port_next(scopes: Scopes, program: Sequence[Scopes], edits: Edits) -> None:
    """The author's own `next` methods keep their name, and so do the calls that may reach one."""
    has_own = any(other.definitions["next"] for other in program)
    for call in scopes.calls["next"]:
        method = call.func
        if not isinstance(method, ast.Attribute) or call.args or call.keywords or call.lineno in scopes.guarded:
            continue
        if not scopes.bindings(call, "next") and (not has_own or _is_plain_iterator(method.value, scopes, program)):
            start, end = edits.span(call)
            edits.wrap(call, "next(", "")
            edits.replace(edits.data.rindex(b".", start, edits.span(method)[1]), end, ")")
    for method_def in scopes.definitions["next"]:
        owner = scopes.parents[method_def]
        if not isinstance(owner, ast.ClassDef) or not isinstance(method_def, ast.FunctionDef):
            continue
        if len(method_def.args.args) - len(method_def.args.defaults) == 1 and "__next__" not in edits.source(owner):
            indent = scopes.file.lines[method_def.lineno - 1][: method_def.col_offset]
            end = (edits.data + b"\n").index(b"\n", edits.span(method_def)[1])
            edits.replace(end, end, f"\n\n{indent}__next__ = next")


def _is_plain_iterator(node: ast.AST, scopes: Scopes, program: Sequence[Scopes]) -> bool:
    if isinstance(node, ast.Name | ast.Attribute):
        targets = scopes.bindings(node, node.id) if isinstance(node, ast.Name) else scopes.attributes[node.attr]
        given = [scopes.parents[one] for one in targets if not isinstance(getattr(one, "ctx", None), ast.Load)]
        made = [one.value if isinstance(one, ast.Assign) and not last_word(one.value) else one for one in given]
        return bool(made) and all(_is_plain_iterator(one, scopes, program) for one in made)
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.GeneratorExp)
    own = [one for other in program for one in other.definitions[last_word(node.func)]]
    return all(isinstance(one, ast.FunctionDef) and ast.Yield in map(type, walk(one)) for one in own)
