"""Infers whether an expression holds integers or floats, from every value that its names are given in the program.

A list, an array or a tensor has the kind of its items.
"""

from __future__ import annotations

import ast
import enum
import functools
import operator
from collections.abc import Iterable, Iterator, Sequence

from migrator.analyse.sources import argument, walk
from migrator.python2.scopes import Scopes, last_word


class Kind(enum.Flag):
    """What a value may be."""

    NONE = 0  # no number at all
    ZERO = enum.auto()  # the start of a sum, which divides alike in both versions
    INT = enum.auto()
    FLOAT = enum.auto()
    NEGATIVE = enum.auto()
    SIGNED = INT | NEGATIVE
    ANY = INT | FLOAT | NEGATIVE


def _rows(kind: Kind | None, names: str) -> dict[str, Kind | None]:
    return dict.fromkeys(names.split(), kind)


# What the functions and methods of Python, NumPy and TensorFlow give. None: the kind of what they are given.
_RESULTS = {
    **_rows(Kind.INT, "len ord shape get_shape size rank argmax argmin count_nonzero bincount"),
    **_rows(Kind.SIGNED, "int long int32 int64 uint8 to_int32 to_int64 randint randrange"),
    **_rows(
        Kind.FLOAT,
        """float float16 float32 float64 double to_float to_double round floor ceil sqrt rsqrt exp log log2 log10
        sin cos tanh sigmoid softmax mean std var norm average median linspace rand randn random uniform normal time
        clock zeros ones empty eye random_normal truncated_normal random_uniform l2_loss conv2d""",
    ),
    **_rows(
        None,
        """abs min max sum sorted list tuple reversed range xrange arange array asarray prod maximum minimum square
        reduce_sum reduce_max reduce_min reduce_prod reduce_mean constant as_list tolist copy cumsum""",
    ),
    **_rows(Kind.NONE, "str"),
}
_REARRANGE = ("reshape", "transpose", "squeeze", "expand_dims", "concatenate", "stack", "flatten", "ravel")
_CONVERT = ("astype", "cast", "placeholder")
_LIBRARIES = ("numpy", "tensorflow", "math", "random", "time")
_SIZES = ("shape", "size", "ndim", "ndims")
_FLAGS = {"DEFINE_integer": Kind.SIGNED, "DEFINE_float": Kind.FLOAT}
_ADDERS = ("append", "extend", "insert", "add", "update", "setdefault")
_MAX_ROUNDS = 8


def _join(kinds: Iterable[Kind]) -> Kind:
    return functools.reduce(operator.or_, kinds, Kind.NONE)


class Kinds:
    def __init__(self, program: Sequence[Scopes]) -> None:
        self._program = program
        self._known: dict[ast.AST, Kind] = {}
        self._seen: set[ast.AST] = set()
        self._sets_by_name = any(one.calls["setattr"] or one.attributes["__dict__"] for one in program)

    def of(self, scopes: Scopes, nodes: Sequence[ast.expr]) -> list[Kind]:
        """Values depend on each other in circles, so it repeats until nothing grows."""
        try:
            for _ in range(_MAX_ROUNDS):
                before, self._seen = dict(self._known), set()
                kinds = [self._value(scopes, node) for node in nodes]
                if self._known == before:
                    return kinds
        except RecursionError:
            pass
        return [Kind.ANY] * len(nodes)

    def _value(self, scopes: Scopes, node: ast.AST | None) -> Kind:
        """Of an expression, or of what a name, a parameter or an attribute is given at this node."""
        if node is None:
            return Kind.NONE
        if node not in self._seen:
            self._seen.add(node)
            is_target = isinstance(getattr(node, "ctx", None), ast.Store)
            kind = self._given(scopes, node) if is_target else self._computed(scopes, node)
            self._known[node] = self._known.get(node, Kind.NONE) | kind
        return self._known.get(node, Kind.NONE)

    def _all(self, scopes: Scopes, nodes: Iterable[ast.AST | None]) -> Kind:
        return _join(self._value(scopes, node) for node in nodes)

    def _computed(self, scopes: Scopes, node: ast.AST) -> Kind:
        match node:
            case ast.Constant(value=int(number)):
                return Kind.INT if number else Kind.ZERO
            case ast.Constant(value=value):
                return Kind.FLOAT if isinstance(value, float | complex) else Kind.NONE
            case ast.Name(id=name):
                binders = scopes.bindings(node, name)
                added = (self._added(scopes, read) for binder in binders[:1] for read in scopes.reads(binder, name))
                return self._all(scopes, binders) | _join(added) if binders else self._exported(name)
            case ast.arg():
                return self._passed(scopes, node)
            case ast.alias(name=name):
                return self._exported(name)
            case ast.Attribute():
                return self._attribute(scopes, node)
            case ast.BinOp(left=left, op=op, right=right):
                return _combined(self._value(scopes, left), op, self._value(scopes, right))
            case ast.UnaryOp(op=op, operand=operand):
                return Kind.INT if isinstance(op, ast.Not) else self._value(scopes, operand) | Kind.NEGATIVE
            case ast.Compare():
                return Kind.INT
            case ast.IfExp(body=body, orelse=orelse):
                return self._all(scopes, [body, orelse])
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.BoolOp(values=parts):
                return self._all(scopes, parts)
            case ast.Dict(keys=keys, values=values):
                return self._all(scopes, [*keys, *values])
            case ast.Subscript(value=part) | ast.ListComp(elt=part) | ast.GeneratorExp(elt=part):
                return self._value(scopes, part)
            case ast.Call():
                return self._result(scopes, node)
        return Kind.ANY

    def _given(self, scopes: Scopes, target: ast.AST) -> Kind:
        match around := scopes.parents[target]:
            case ast.Assign(value=value) | ast.For(iter=value) | ast.comprehension(iter=value):
                return self._value(scopes, value)
            case ast.AugAssign(op=op, value=value):
                return _combined(self._computed(scopes, target), op, self._value(scopes, value))
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                statement, index = scopes.parents[around], list[ast.AST](targets).index(target)
                match getattr(statement, "value", None) or getattr(statement, "iter", None):
                    case ast.Tuple(elts=values) if isinstance(statement, ast.Assign) and len(values) == len(targets):
                        return self._value(scopes, values[index])
                    case ast.Call(func=ast.Name(id="enumerate"), args=[items]) if not isinstance(statement, ast.Assign):
                        return self._value(scopes, items) if index else Kind.INT
                return self._value(scopes, around)
        return Kind.ANY

    def _added(self, scopes: Scopes, read: ast.AST) -> Kind:
        """What this use of a container puts into it."""
        around = scopes.parents[read]
        if isinstance(around, ast.Subscript) and around.value is read:
            return self._value(scopes, around) if isinstance(around.ctx, ast.Store) else self._added(scopes, around)
        if isinstance(around, ast.Attribute) and around.attr in _ADDERS and (call := scopes.call_of(around)):
            return self._all(scopes, [*call.args, *(keyword.value for keyword in call.keywords)])
        return Kind.NONE

    def _exported(self, name: str) -> Kind:
        kinds = [
            self._value(other, binder)
            for other in self._program
            for binder in other.bindings(other.file.tree, name)
            if not isinstance(binder, ast.alias)
        ]
        return _join(kinds) if kinds else Kind.ANY

    def _attribute(self, scopes: Scopes, node: ast.Attribute) -> Kind:
        """Attributes are told apart by their names alone."""
        if scopes.imported(node).partition(".")[0] in _LIBRARIES and node.attr in ("pi", "e", "inf", "nan"):
            return Kind.FLOAT
        if node.attr == "value" and isinstance(node.value, ast.Subscript) and "shape" in ast.unparse(node.value):
            return self._value(scopes, node.value)
        kinds = [Kind.INT] if node.attr in _SIZES else []
        added = Kind.NONE
        for other in self._program:
            for use in other.attributes[node.attr]:
                if isinstance(use.ctx, ast.Store):
                    kinds.append(self._value(other, use))
                added |= self._added(other, use)
            for binder in other.binders[node.attr]:
                if isinstance(other.home(binder, node.attr), ast.Module | ast.ClassDef):
                    kinds.append(self._value(other, binder))
            kinds += _options(other, node.attr)
        return _join(kinds) | added if kinds and (node.attr in _SIZES or not self._sets_by_name) else Kind.ANY

    def _result(self, scopes: Scopes, call: ast.Call) -> Kind:
        name, receiver = last_word(call.func), getattr(call.func, "value", None)
        is_library = scopes.is_builtin(call.func, name) or scopes.imported(call.func).partition(".")[0] in _LIBRARIES
        own = [(other, one) for other in self._program for one in other.definitions[name]]
        if own and not (is_library and receiver):
            is_sure = receiver is None or last_word(receiver) == "self" or scopes.imported(receiver)
            return _join(self._returned(other, one) for other, one in own) if is_sure else Kind.ANY
        given = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg == "dtype")]
        if types := [kind for one in given if (kind := _named_type(one))]:
            return types[-1]
        if name in _CONVERT or any(keyword.arg == "dtype" for keyword in call.keywords):
            return Kind.ANY
        if not is_library and not receiver:
            return Kind.ANY
        subject = call.args if is_library else [receiver]
        if name in _REARRANGE:
            return self._all(scopes, subject[:1])
        if (result := _RESULTS.get(name, Kind.ANY)) is not None:
            return result
        if name.endswith("range"):  # It may reach past its arguments only by a negative step.
            return (
                self._all(scopes, subject) & (Kind.NEGATIVE | (Kind.FLOAT if name == "arange" else Kind.NONE))
                | Kind.INT
            )
        return self._all(scopes, subject if scopes.is_builtin(call.func, name) or "imum" in name else subject[:1])

    def _returned(self, scopes: Scopes, function: ast.FunctionDef | ast.ClassDef) -> Kind:
        if isinstance(function, ast.ClassDef) or function.decorator_list:
            return Kind.ANY
        exits = [one for one in walk(function) if isinstance(one, ast.Return | ast.Yield)]
        return self._all(scopes, [one.value for one in exits if scopes.file.scope_of(one) is function])

    def _passed(self, scopes: Scopes, parameter: ast.arg) -> Kind:
        """It is known only if the function is called, and never handed on."""
        function = scopes.file.scope_of(parameter)
        if not isinstance(function, ast.FunctionDef) or function.decorator_list or parameter not in function.args.args:
            return Kind.ANY
        owner, index = scopes.parents[function], function.args.args.index(parameter)
        name = owner.name if isinstance(owner, ast.ClassDef) and function.name == "__init__" else function.name
        position, from_end = index - isinstance(owner, ast.ClassDef), index - len(function.args.args)
        default = function.args.defaults[from_end] if -from_end <= len(function.args.defaults) else None
        kinds = []
        for other in self._program:
            for use in [*other.file.loads.get(name, ()), *other.attributes[name]]:
                call = other.call_of(use)
                if not call or position < 0 or _spreads(call) or call.args and last_word(call.args[0]) == "self":
                    return Kind.ANY
                value = argument(call, position, parameter.arg)
                kinds.append(self._value(other, value) if value else self._value(scopes, default))
        return _join(kinds) if kinds else Kind.ANY


def _spreads(call: ast.Call) -> bool:
    return any(isinstance(one, ast.Starred) for one in call.args) or any(not one.arg for one in call.keywords)


def _named_type(node: ast.expr) -> Kind:
    name = str(node.value) if isinstance(node, ast.Constant) else last_word(node)
    stem = name.rstrip("0123456789_")
    return Kind.FLOAT if stem in ("float", "double") else Kind.SIGNED if stem in ("int", "uint") else Kind.NONE


def _options(scopes: Scopes, name: str) -> Iterator[Kind]:
    """The kinds of the command-line options with this name."""
    for function in (*_FLAGS, "add_argument"):
        for call in scopes.calls[function]:
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            words = [keywords["dest"]] if "dest" in keywords else call.args
            if any(str(getattr(word, "value", "")).lstrip("-").replace("-", "_") == name for word in words):
                yield _FLAGS.get(function) or "type" in keywords and _named_type(keywords["type"]) or Kind.ANY


def _combined(left: Kind, op: ast.operator, right: Kind) -> Kind:
    if not left or not right:
        return left | right if isinstance(op, ast.Add) and not (left | right) & Kind.INT else Kind.NONE
    whole = Kind.INT | Kind.ZERO
    result = (left | right) & (Kind.FLOAT | Kind.NEGATIVE) | (Kind.INT if left & whole and right & whole else Kind.NONE)
    if isinstance(op, ast.Pow) and right & Kind.NEGATIVE:
        result |= Kind.FLOAT
    return result | Kind.NEGATIVE if isinstance(op, ast.Sub) else result
