"""Models of the built-ins and standard functions that move values around: `zip`, `map`, `getattr` and so on."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import partial

from migrator.analyse import containers, rounds
from migrator.analyse.chosen_modules import candidates, name_pattern
from migrator.analyse.dimensions import is_dimension
from migrator.analyse.expressions import set_attribute
from migrator.analyse.imports import is_there, load, outside
from migrator.analyse.machine import Machine
from migrator.analyse.names_by_text import by_text
from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Binding, Use
from migrator.analyse.values import (
    NONE,
    Api,
    Arguments,
    Class,
    Const,
    Entry,
    External,
    Host,
    Instance,
    Map,
    Module,
    Node,
    Partial,
    Seq,
    Special,
    Super,
    TupleType,
    Value,
    join,
    leaves,
    nodes_in,
    options,
    text_of,
)
from migrator.findings import Code

Handler = Callable[[Machine, Arguments, ast.AST], Value]
_FLAG_VALUES = "tf.app.flags.FLAGS"


def _first(vm: Machine, arguments: Arguments, site: ast.AST) -> tuple[list[Value], bool]:
    return containers.elements(vm, arguments.positional[0], site) if arguments.positional else ([], not arguments.more)


def _call_often(vm: Machine, function: Value, arguments: list[Value], site: ast.AST) -> Value:
    return rounds.repeatedly(vm, site, partial(vm.call, function, Arguments(arguments), site, False))


def _copy(kind: str, ordered: bool, vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    items, exact = _first(vm, arguments, site)
    if kind == "set":
        vm.inspect(site, join(items), "identity")
    if kind == "deque":
        vm.may_drop(*items)
    if key := arguments.keywords.get("key"):
        _call_often(vm, key, [join(items)], site)
    return vm.sequence(items, exact and ordered, kind)


def _reversed(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    items, exact = _first(vm, arguments, site)
    return vm.sequence(items[::-1], exact)


def _zip(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    if arguments.more:  # `zip(*pairs)`
        row = join(arguments.all)
        widths = {containers.exact_length(option) or 0 for option in options(row)}
        if len(widths) == 1 and min(widths) > 0:
            return vm.sequence(vm.sequence([item], False) for item in containers.unpack(vm, row, min(widths), site))
        return vm.sequence([vm.sequence(containers.elements(vm, row, site)[0], False)], False)
    columns = [containers.elements(vm, value, site) for value in arguments.positional]
    if all(exact for _, exact in columns):
        rows = zip(*(items for items, _ in columns), strict=False)
        return vm.sequence(vm.sequence(row, kind="tuple") for row in rows)
    # The shortest column cuts the others. Lists of tensors of unknown length are taken to be equally long.
    for items, exact in columns if len(columns) > 1 else ():
        vm.may_drop(*(one for one in nodes_in(*items) if exact or one.kind == "effect" or one.op == "collection"))
    return vm.sequence([vm.sequence([join(items) for items, _ in columns], kind="tuple")], False)


def _enumerate(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    items, exact = _first(vm, arguments, site)
    counted = exact and len(arguments.all) == 1
    pairs = [vm.sequence([Const(at) if counted else Host(), item], kind="tuple") for at, item in enumerate(items)]
    return vm.sequence(pairs, exact)


def _dict(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    entries = [entry for value in arguments.positional for entry in containers.entries_of(vm, value, site)]
    entries += [Entry(Const(word), value) for word, value in arguments.keywords.items()]
    return containers.merge_entries(vm, entries + [Entry(Host(), value, False) for value in arguments.more])


def _default_dict(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    mapping = vm.mapping()
    mapping.factory = arguments.get(0)
    return mapping


def _map(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    function, *columns = arguments.positional or [Host()]
    rows, exact = containers.elements(vm, _zip(vm, Arguments(columns), site), site)
    calls = [containers.unpack(vm, row, len(columns), site) for row in rows]
    if exact:
        return vm.sequence([vm.call(function, Arguments(call), site, direct=False) for call in calls])
    return vm.sequence([_call_often(vm, function, call, site) for call in calls], False)


def _filter(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    _map(vm, arguments, site)
    items = containers.elements(vm, arguments.get(1) or NONE, site)[0]
    vm.may_drop(*items)
    return vm.sequence(items, False)


def _reduce(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    item = join(containers.elements(vm, arguments.get(1) or NONE, site)[0])
    return _call_often(vm, arguments.get(0) or Host(), [arguments.get(2) or item, item], site)


def _arithmetic(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    if isinstance(arguments.get(1), Seq):  # `sum(lists, [])`
        return vm.sequence(leaves(*arguments.all), False)
    return vm.node("tensor", site, arguments.all, "operator") if nodes_in(*arguments.all) else vm.host()


def _pick(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    candidates = arguments.positional if len(arguments.positional) > 1 else _first(vm, arguments, site)[0]
    picked = vm.select(join(candidates))
    if key := arguments.keywords.get("key"):
        _call_often(vm, key, [picked], site)
    return picked


def _next(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    source = arguments.get(0)
    tensors = [node for node in nodes_in(source) if node.kind != "variable"]
    if any(node.execution.frame.yields is not None for node in tensors):
        return vm.report(site, Code.GRAPH_API, "this resumes a generator that makes tensors; make a list of it first")
    if not tensors:
        vm.host_effect(site)
    if isinstance(source, Seq) and nodes_in(source):
        containers.forget(vm, source, Host(), site)
    return join(_first(vm, arguments, site)[0] + arguments.positional[1:])


def _getattr(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    owner, name = arguments.get(0) or Host(), text_of(arguments.get(1))
    if isinstance(owner, Api) and owner.name != _FLAG_VALUES:
        if owner.name in ("tf.nn", "tf") and name is None:
            return Host("tensorflow")  # An activation, picked by its name.
        return vm.report(site, Code.GRAPH_API, "a TensorFlow name is looked up by a string; write the name out")
    default = arguments.positional[2:]
    if name == "value" and is_dimension(owner) and not default:
        return vm.attribute(owner, name, site)
    if not isinstance(owner, Instance | Module):
        return join([Host(), *default])
    if name is None:
        vm.forbid_summary()
        holders = [owner, *owner.cls.lineage] if isinstance(owner, Instance) else [owner]
        known = [key for holder in holders for key in holder.names if not key.startswith("__")]
        known = [key for key in known if not key.startswith("_") or _is_written_out(vm, key)]
        if written := isinstance(site, ast.Call) and dotted_parts(site.func) == ["getattr"] and site.args[1:2]:
            known = [key for key in known if re.fullmatch(name_pattern(written[0]), key)]
        return join([Host(), *(vm.attribute(owner, key, site) for key in known)])
    if isinstance(owner, Instance) and name and default:
        vm.inspect(site, owner, "hasattr")
    found = vm.attribute(owner, name, site)
    return join([found] if name in owner.names else [found, *default])


def _is_written_out(vm: Machine, private: str) -> bool:
    """A private name comes from the program's own text, in whole or as a prefix, and not from its user."""
    return any(
        vm.sources.mention(f"{quote}{start}") for quote in "'\"" for start in (private[:2], f"_{quote}", "_%", "_{")
    )


def _import_module(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    paths = candidates(site, vm.frame.file, vm.sources.files) if isinstance(site, ast.Call) and site.args else []
    return join(load(vm, path.removesuffix(".py").removesuffix("/__init__")) for path in paths)


def _setattr(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    owner, name, value = arguments.get(0) or Host(), text_of(arguments.get(1)), arguments.get(2) or Host()
    if name is not None:
        set_attribute(vm, owner, name, value, site)
        return NONE
    containers.note_escape(vm, [value], site, "`setattr` with a name")
    if isinstance(owner, Instance):
        containers.change_unnamed(vm, owner, site)
    elif isinstance(owner, Host):
        containers.change_host(vm, owner, [], site)
    elif isinstance(owner, Api | External):
        vm.set_outside(owner.name, site)
    return NONE


def _hasattr(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    owner, name = arguments.get(0), text_of(arguments.get(1))
    if isinstance(owner, Api) and name:
        return Const(is_there(outside(f"{owner.spelling}.{name}")), shim=True)
    if isinstance(owner, Instance) and name:
        vm.inspect(site, owner, "hasattr")
        binding = owner.names.get(name)
        if binding:
            return Const(True) if _is_surely_bound(vm, binding) and not owner.is_folded else Host()
        has_foreign_base = any(getattr(base, "name", "") != "object" for base in owner.cls.foreign_bases)
        if not has_foreign_base and not owner.cls.defines(name):
            return Const(False)
    return Host()


def _dir(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    owner = arguments.get(0)
    if isinstance(owner, Instance):
        vm.inspect(site, owner, "hasattr")
    return owner if isinstance(owner, Api) else Host()


def _is_surely_bound(vm: Machine, binding: Binding) -> bool:
    """Whether each undecided block around its definitions is also around the present statement."""
    present = set(vm.execution.chain())
    around = (execution for definition in binding.definitions for execution in definition.execution.chain())
    return all(execution in present for execution in around if execution.undecided)


def _isinstance(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    value, kinds = arguments.get(0) or Host(), list(leaves(arguments.get(1)))
    names = {kind.name for kind in kinds if isinstance(kind, External)}
    if len(names) == len(kinds) and names <= {"list", "tuple", "dict", "str", "int", "float", "bool"}:
        if isinstance(value, Seq | Map):
            return Const((value.kind if isinstance(value, Seq) else "dict") in names)
        if isinstance(value, Node) and "nest" not in value.traits and value.op != "part":
            return Const(False)
    return Host()


def _super(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    function = vm.frame.function
    after = arguments.get(0) or (function.owner if function else None)
    return Super(after, arguments.get(1) or vm.frame.instance or after) if isinstance(after, Class) else Host()


def _named_tuple(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    words = [text_of(leaf) for leaf in leaves(arguments.get(1, "field_names"))]
    return TupleType(tuple(" ".join(filter(None, words)).replace(",", " ").split())) if all(words) else Host()


def _partial(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    callee = arguments.get(0) or Host()
    if isinstance(callee, Api):
        vm.inspect(site, callee, "partial")
    return Partial(callee, arguments.positional[1:], arguments.keywords)


def _shallow_copy(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    value = arguments.get(0) or Host()
    if isinstance(value, Map):
        return _dict(vm, arguments, site)
    return vm.sequence(value.items, value.exact, value.kind) if isinstance(value, Seq) else vm.host()


def _call_method(name: str, vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    return vm.call(vm.attribute(arguments.get(0) or Host(), name, site), Arguments(), site, direct=False)


def _attribute_getter(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    name = text_of(arguments.get(0))
    if name != "value" or len(arguments.all) > 1:
        return vm.host()
    return Partial(External("operator.attrgetter.value"), [Special("getter", site, vm.execution)])


def _get_value(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    """The getter of a size's value is rewritten where it is made."""
    getter, *given = arguments.all
    if isinstance(getter, Special) and getter.site and getter.execution and any(map(is_dimension, given)):
        execution = getter.execution
        vm.trace.inspections.append(Use(getter.site, execution.file, execution, execution.frame, vm.tick(), getter))
    return vm.host()


def _namespace(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    instance = Instance(vm.execution, vm.branch)
    for word, value in arguments.keywords.items():
        vm.bind(instance, word, value, site)
    return instance


HANDLERS: dict[str, Handler] = {
    "list": partial(_copy, "list", True),
    "tuple": partial(_copy, "tuple", True),
    "iter": partial(_copy, "list", False),
    "sorted": partial(_copy, "list", False),
    "set": partial(_copy, "set", False),
    "frozenset": partial(_copy, "set", False),
    "collections.deque": partial(_copy, "deque", False),
    "tqdm.tqdm": partial(_copy, "list", True),
    "itertools.chain": lambda vm, arguments, site: vm.sequence(leaves(*arguments.all), False),
    "reversed": _reversed,
    "zip": _zip,
    "enumerate": _enumerate,
    "dict": _dict,
    "collections.OrderedDict": _dict,
    "collections.defaultdict": _default_dict,
    "collections.namedtuple": _named_tuple,
    "types.SimpleNamespace": _namespace,
    "map": _map,
    "filter": _filter,
    "reduce": _reduce,
    "functools.reduce": _reduce,
    "functools.partial": _partial,
    "functools.wraps": lambda vm, arguments, site: External("functools.same"),
    "functools.same": lambda vm, arguments, site: arguments.get(0) or Host(),
    "operator.attrgetter": _attribute_getter,
    "operator.attrgetter.value": _get_value,
    "sum": _arithmetic,
    "abs": _arithmetic,
    "pow": _arithmetic,
    "min": _pick,
    "max": _pick,
    "next": _next,
    "getattr": _getattr,
    "setattr": _setattr,
    "importlib.import_module": _import_module,
    "__import__": _import_module,
    "hasattr": _hasattr,
    "isinstance": _isinstance,
    "super": _super,
    "vars": lambda vm, arguments, site: vm.attribute(arguments.get(0) or Host(), "__dict__", site),
    "copy.copy": _shallow_copy,
    "dir": _dir,
    "six.iteritems": partial(_call_method, "items"),
    "six.itervalues": partial(_call_method, "values"),
    **dict.fromkeys(["eval", "exec", "globals", "locals"], by_text),
}
