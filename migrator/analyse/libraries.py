"""Calls of code outside the project and TensorFlow: what they may change, show or call back."""

from __future__ import annotations

import ast
import re
from functools import cache, partial

from migrator.analyse import containers, dimensions, processes, rounds, unseen_callees
from migrator.analyse.machine import Machine
from migrator.analyse.operators import fold, fold_format, shown
from migrator.analyse.standard import HANDLERS
from migrator.analyse.values import (
    Arguments,
    Const,
    Function,
    Host,
    Instance,
    Map,
    Node,
    Partial,
    Seq,
    Special,
    Value,
    leaves,
    nodes_in,
    options,
)
from migrator.findings import Code


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Calls that give the same result each time and change nothing. Any other call must happen once, in its old order.
_PURE = re.compile(
    r"(?!.*\b(random|load\w*|save\w*|fromfile|genfromtxt|exists|is(dir|file)|rvs)\b)"
    r"((numpy|math|scipy|os\.path|re|operator|itertools|functools|six|collections|copy|string|typing|inspect)\..*"
    r"|(?!(print|input|open|next|exec|eval|exit|quit)$)\w+)$"
)
_is_pure = cache(_PURE.match)
_CHANGING_METHODS = _words("""
    append extend insert pop remove clear update setdefault add sort reverse fill resize put popleft parse parse_json
    set_hparam override_from_dict partition itemset byteswap __setitem__ __iadd__ __isub__ __imul__ __itruediv__
""")
_CHANGING_FUNCTIONS = (".shuffle", ".copyto", ".put", ".putmask", ".place", ".fill_diagonal", ".at")
_CHANGING_CONTAINERS = ("heapq.heap", "bisect.insort", "operator.setitem", "operator.delitem")
# Where NumPy's functions take `out` by position.
_OUT_AT = {
    **dict.fromkeys(_words("abs exp log negative sqrt square tanh"), 1),
    **dict.fromkeys(_words("add divide dot maximum minimum multiply power subtract true_divide"), 2),
    "clip": 3,
}
_REFITTING = ("fit", "partial_fit", "fit_transform")
_KEEP_DIMENSIONS = _words("""
    sum numpy.prod numpy.product numpy.sum numpy.max numpy.min math.prod operator.mul operator.add operator.floordiv
""")
_ITERATORS = ("zip", "map", "filter", "enumerate", "reversed", "iter", "itertools.chain")
# These share the memory of their array.
_VIEWS = _words("""
    asarray reshape ravel squeeze transpose expand_dims view swapaxes moveaxis split array_split hsplit vsplit
""")
_PURE_METHODS = _words("""
    all any argmax argmin argsort as_list astype copy count decode dot encode endswith find flatten format get group
    index item items join keys lower lstrip max mean min ravel replace reshape rsplit rstrip split squeeze startswith
    std strip sum toarray tocoo todense tolist transpose upper values
""")
_SHOWING = re.compile(r"(print|str|repr|format|\w*(Error|Exception)|(logging|warnings|pprint|absl\.logging)\..*)$")
_OF_ANY_OBJECT = (".shape", ".ndim", ".isscalar")
_MAX_COUNTED = 8
_CASTS = {"int": int, "float": float, "str": str}
_HARMLESS = frozenset(["len", "type", "id", "callable", "hash", "issubclass", "any", "all", "bool", "range", "int"])


def call_external(vm: Machine, name: str, arguments: Arguments, site: ast.AST) -> Value:
    name = name.removeprefix("builtins.").removeprefix("six.moves.")
    first = arguments.get(0)
    if name in _KEEP_DIMENSIONS and not nodes_in(*arguments.all) and (size := dimensions.computed_from(arguments.all)):
        return size
    if name in HANDLERS:
        result = HANDLERS[name](vm, arguments, site)
        if name in _ITERATORS and isinstance(result, Seq):
            result.kind = "iterator"
        return result
    if name in ("range", "xrange") and (numbers := _counted_range(vm, arguments)):
        return numbers
    if first and (known := _known_result(vm, name, first, site)):
        return known
    if name.startswith("numpy.") and not name.endswith(_OF_ANY_OBJECT) and any(map(_is_variable, arguments.all)):
        advice = "use TensorFlow's own function, or fetch the value first"
        return vm.report(site, Code.GRAPH_API, f"`{name}` took a variable for an object, and now reads it; {advice}")
    if not _is_pure(name):
        vm.host_effect(site)
    if _SHOWING.match(name):
        shown(vm, arguments.all, site)
    elif name in _HARMLESS:
        if name in ("all", "any") and first and (sizes := dimensions.listed_shape(first)):
            vm.inspect(site, sizes, "size test")
        for node in nodes_in(*arguments.all):
            vm.inspect(site, node, "shape")
    else:
        _note_changes(vm, name, arguments, site)
        if hand_over(vm, f"`{name}`, a function", arguments, site):
            return Host("refused")
    return vm.host(name)


def _is_variable(value: Value) -> bool:
    """Or a list of them."""
    items = value.items if isinstance(value, Seq) else [value]
    return bool(items) and all(type(one) is Node and one.kind == "variable" for one in items)


def _counted_range(vm: Machine, arguments: Arguments) -> Value | None:
    """A range is of unknown length, unless an earlier pass found that its rounds must be told apart."""
    numbers, statement = fold(range, *arguments.positional), vm.execution.node
    if not isinstance(numbers, Const) or not 0 < len(numbers.value[: _MAX_COUNTED + 1]) <= _MAX_COUNTED:
        return None
    if isinstance(statement, ast.If):  # To force one of these means something else.
        return None
    vm.ranges.add(statement)
    return vm.sequence(map(Const, numbers.value)) if statement in vm.forced else None


def _known_result(vm: Machine, name: str, first: Value, site: ast.AST) -> Value | None:
    """The result of a call, where its first argument settles it."""
    if name == "len" and any(isinstance(one, Instance) and one.cls.defines("__len__") for one in options(first)):
        return vm.call(vm.attribute(first, "__len__", site), Arguments(), site, direct=False)
    if name == "len" and isinstance(first, Seq) and first.exact:
        return Const(len(first.items))
    if name == "type" and isinstance(first, Instance):
        return first.cls
    if name == "type" and isinstance(first, Node) and ("nest" in first.traits or first.op == "part"):
        return vm.attribute(first, "__class__", site)
    if name in ("numpy.array", "numpy.asarray") and isinstance(first, Special) and first.kind == "shape":
        return first
    if name in _CASTS and isinstance(first, Const):
        return fold(_CASTS[name], first)
    if isinstance(first, Host) and name.startswith("numpy.") and name.removeprefix("numpy.") in _VIEWS:
        return containers.member_of(first)
    return None


def _note_changes(vm: Machine, name: str, arguments: Arguments, site: ast.AST) -> None:
    owner, _, last = name.rpartition(".")
    first, out = arguments.get(0), arguments.get(_OUT_AT.get(last, -1) if owner == "numpy" else -1, "out")
    if last in _CHANGING_METHODS and owner in ("os.environ", "sys.argv"):
        vm.set_outside(owner, site)
    added = arguments.positional[-1] if arguments.positional[1:] else Host()
    changes_first = name.endswith(_CHANGING_FUNCTIONS) or name.startswith(_CHANGING_CONTAINERS)
    for changed in options(first) if first and changes_first else ():
        if isinstance(changed, Seq) and name.endswith(".shuffle"):
            containers.extend(vm, changed, [], False, site)
        elif isinstance(changed, Seq | Map) and name.startswith(_CHANGING_CONTAINERS):
            containers.set_item(vm, changed, Host(), added, site)
        elif isinstance(changed, Host):
            containers.change_host(vm, changed, [], site)
    for changed in options(out) if out else ():
        if isinstance(changed, Host):
            containers.change_host(vm, changed, [], site)


def hand_over(vm: Machine, receiver: str, arguments: Arguments, site: ast.AST) -> bool:
    """Unknown code may call the functions that it gets, any number of times. Tells whether that was a problem."""
    problems = len(vm.trace.problems)
    passed = arguments.keywords.get("args")
    callbacks = [leaf for leaf in leaves(*arguments.all) if isinstance(leaf, Function | Partial)]
    if not (callbacks and passed):
        containers.note_escape(vm, arguments.all, site, receiver)
    for callback in callbacks:
        if isinstance(passed, Seq) and "target" in arguments.keywords:  # A thread or a process.
            given = Arguments(list(passed.items))
        else:
            given = Arguments(more=[Host(), *leaves(passed)])
        vm.execution.repeats = True
        call = partial(vm.call, callback, given, site, False)
        is_apart = processes.is_apart(vm, site)
        result = rounds.repeatedly(vm, site, partial(processes.in_own_graph, vm, site, call) if is_apart else call)
        containers.note_escape(vm, [result], site, receiver)
    return any(problem.node is site for problem in vm.trace.problems[problems:])


def _is_statement(vm: Machine, call: ast.AST) -> bool:
    return isinstance(vm.frame.file.parents.get(call), ast.Expr)


def call_host_method(vm: Machine, owner: Value, name: str, arguments: Arguments, site: ast.AST) -> Value:
    if isinstance(owner, Const) and isinstance(owner.value, str):
        shown(vm, arguments.all, site)
        if name in _PURE_METHODS and hasattr(str, name) and not arguments.keywords and not arguments.more:
            result = (fold_format if name == "format" else fold)(getattr(str, name), owner, *arguments.positional)
            if isinstance(result, Const) and (result.shim or not isinstance(result.value, list)):
                return result
        return vm.host()
    if name == "start":
        processes.check_start(vm, owner, site)
    if name == "shuffle":  # That of a `RandomState`.
        return call_external(vm, "numpy.random.shuffle", arguments, site)
    if name in ("format", "info", "debug", "warning", "error", "write"):
        shown(vm, arguments.all, site)
    elif name in _CHANGING_METHODS and isinstance(owner, Host) and (name != "partition" or _is_statement(vm, site)):
        containers.change_host(vm, owner, arguments.all, site)
        return vm.host()
    elif hand_over(vm, f"`{name}`, a method", arguments, site):
        return unseen_callees.result_of(vm, owner, name, arguments, site) or Host("refused")
    is_in_place = getattr(arguments.keywords.get("inplace"), "value", None) is True
    if isinstance(owner, Host) and (name in _REFITTING or is_in_place):  # as in scikit-learn and pandas
        containers.change_host(vm, owner, [], site)
    if name.startswith("parse_") and isinstance(filled := arguments.get(1, "namespace"), Host):  # of `argparse`
        containers.change_host(vm, filled, [], site)
    if name in _VIEWS and name != "split" and isinstance(owner, Host):
        return containers.member_of(owner)
    if name not in _PURE_METHODS and name != "__init__":
        vm.host_effect(site)
    return vm.host()
