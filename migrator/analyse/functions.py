"""The project's own functions and classes: defining them, calling them and looking up their attributes."""

from __future__ import annotations

import ast
from functools import partial

from migrator.analyse import backward, containers, folding, scouting, subclasses, summaries
from migrator.analyse.machine import MAX_CALL_DEPTH, Flow, Machine
from migrator.analyse.sources import SCOPE_NODES, File, FunctionNode, dotted_parts, parents_under, per_node
from migrator.analyse.trace import Frame
from migrator.analyse.values import (
    NONE,
    Api,
    Arguments,
    Class,
    Const,
    Entry,
    External,
    Function,
    Host,
    Instance,
    Method,
    Partial,
    Scope,
    Super,
    TupleType,
    Value,
    join,
    nodes_in,
)
from migrator.findings import Code

_MAX_OPEN_CLOSURES = 8  # of one `def`, as when a decorator wraps functions that call each other
_CHANGE_A_DICT = ("__setitem__", "update", "setdefault", "pop", "clear")
_STYLES = ("staticmethod", "classmethod", "property", "cached_property", "contextmanager")


def define(vm: Machine, node: FunctionNode) -> Function:
    spec = node.args
    positional = [*spec.posonlyargs, *spec.args]
    pairs = [*zip(positional[len(positional) - len(spec.defaults) :], spec.defaults, strict=True)]
    pairs += [(arg, default) for arg, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if default]
    defaults = {arg.arg: vm.evaluate(default) for arg, default in pairs}
    owner = vm.scope if isinstance(vm.scope, Class) else None
    closure = (owner.outer if owner else None) or vm.scope
    function = Function(node, vm.frame.file, closure, defaults, vm.execution, owner)
    vm.functions[node] = function
    return function


def _caches(decorator: ast.expr) -> bool:
    name = "".join(dotted_parts(getattr(decorator, "func", decorator))[-1:])
    return "cache" in name or "memo" in name


def decorated(vm: Machine, value: Value, decorators: list[ast.expr]) -> Value:
    for node in reversed(decorators):
        decorator = vm.evaluate(node)
        style = decorator.name.rpartition(".")[2] if isinstance(decorator, External) else ""
        if style in _STYLES and isinstance(value, Function):
            value.style = style.removeprefix("cached_")
        elif isinstance(value, Function) and isinstance(decorator, External | Host) and _caches(node):
            value.style = "cached"
        elif isinstance(decorator, Method) and isinstance(decorator.owner, Function):  # A property's setter.
            value = decorator.owner
        elif not backward.takes_over(decorator, value) and not isinstance(decorator, External | Host | Api):
            # A library's decorator is taken to keep the meaning.
            value = vm.call(decorator, Arguments([value]), node, direct=False)
    return value


def _annotated_names(node: ast.ClassDef) -> tuple[str, ...]:
    targets = [statement.target for statement in node.body if isinstance(statement, ast.AnnAssign)]
    return tuple(target.id for target in targets if isinstance(target, ast.Name))


def define_class(vm: Machine, node: ast.ClassDef) -> Value:
    vm.forbid_summary()
    bases = [vm.evaluate(base) for base in node.bases]
    cls = Class(vm.execution, outer=vm.scope, frame=vm.frame, node=node, file=vm.frame.file, bases=bases)
    outer, vm.scope = vm.scope, cls
    try:
        vm.run_block(node.body)
    finally:
        vm.scope = outer
    if any(isinstance(base, External) and base.name == "typing.NamedTuple" for base in bases):
        return TupleType(_annotated_names(node))
    vm.classes.append(cls)
    return decorated(vm, cls, node.decorator_list)


@per_node
def _is_generator(node: FunctionNode, file: File) -> bool:
    if "yield" not in file.text:
        return False
    parents = parents_under(node)
    for part in parents:
        if isinstance(part, (ast.Yield, ast.YieldFrom)):
            while not isinstance(part, SCOPE_NODES):
                part = parents[part]
            if part is node:
                return True
    return False


def _bind_parameters(vm: Machine, function: Function, arguments: Arguments) -> None:
    spec = function.node.args
    positional = [*spec.posonlyargs, *spec.args]
    keywords, given = dict(arguments.keywords), min(len(positional), len(arguments.positional))
    for at, parameter in enumerate([*positional, *spec.kwonlyargs]):
        if at < given:
            value = arguments.positional[at]
        elif parameter.arg in keywords:
            value = keywords.pop(parameter.arg)
        else:
            default = function.defaults.get(parameter.arg)
            if default and type(default) is not Const:
                for recording in vm.recordings:
                    recording.rely_on(default)
            value = default if default and not arguments.more else join(filter(None, [*arguments.more, default]))
        vm.bind(vm.scope, parameter.arg, value, parameter)
    if spec.vararg:
        rest = arguments.positional[len(positional) :] + arguments.more
        vm.bind(vm.scope, spec.vararg.arg, vm.sequence(rest, not arguments.more, "tuple"), spec.vararg)
    if spec.kwarg:
        entries = [Entry(Const(word), value) for word, value in keywords.items()]
        entries += [Entry(Host(), value, False) for value in arguments.more]
        vm.bind(vm.scope, spec.kwarg.arg, vm.mapping(entries), spec.kwarg)


def _new_frame(vm: Machine, function: Function, arguments: Arguments, site: ast.AST, direct: bool) -> Frame:
    node = function.node
    first = arguments.get(0)
    frame = Frame(function.file, node, function, site, vm.execution, vm.frame.file, direct, arguments.implicit)
    frame.instance = first if type(first) is Instance and function.owner in first.cls.lineage else None
    frame.speculative, frame.start = vm.frame.speculative, vm.tick()
    frame.scope = scope = Scope(vm.execution)
    scope.outer, scope.frame, scope.born = function.scope, frame, frame.start
    frame.yields = [] if _is_generator(node, function.file) else None
    return frame


def invoke(vm: Machine, function: Function, arguments: Arguments, site: ast.AST, direct: bool) -> Value:
    node = function.node
    open_calls = [frame.function for frame in vm.stack if frame.node is node]
    is_too_deep = len(vm.stack) > MAX_CALL_DEPTH
    if is_too_deep or open_calls.count(function) >= 2 or len(open_calls) > _MAX_OPEN_CLOSURES:
        vm.forbid_summary(0 if is_too_deep else 1 + [frame.node for frame in vm.stack].index(node))
        passed = arguments.all[1:] if function.owner else arguments.all
        return join([vm.host("recursion"), *passed])
    vm.spend(0)
    frame = _new_frame(vm, function, arguments, site, direct)
    vm.trace.frames.append(frame)
    interpret = partial(_interpret, vm, function, frame)
    call = scouting.call if vm.is_scouting else summaries.call
    return call(vm, arguments, frame, interpret)


def is_plausible(vm: Machine, callee: Value, arguments: Arguments) -> bool:
    """Whether a call that may go to any of many functions could mean this one: it fits, and is not under way."""
    if isinstance(callee, Partial):
        return is_plausible(vm, callee.callee, callee.completed(arguments))
    if not isinstance(callee, Function):
        return True
    spec, given = callee.node.args, len(arguments.positional)
    positional = [*spec.posonlyargs, *spec.args]
    if given > len(positional) and not spec.vararg:
        return False
    missing = {parameter.arg for parameter in positional[given:]} - callee.defaults.keys() - arguments.keywords.keys()
    if missing and not arguments.more:
        return False
    receiver = arguments.get(0) if callee.owner else None
    return not any(frame.function is callee and frame.instance is receiver for frame in vm.stack)


def _interpret(vm: Machine, function: Function, frame: Frame, arguments: Arguments) -> Value:
    node = function.node
    assert frame.scope
    vm.trace.visited.add(node.args)
    saved = vm.frame, vm.scope
    vm.frame, vm.scope = frame, frame.scope
    vm.stack.append(frame)
    _bind_parameters(vm, function, arguments)
    if isinstance(node, ast.Lambda):
        frame.results.append(vm.evaluate(node.body))
    elif vm.run_block(node.body) is Flow.NEXT:
        frame.results.append(NONE)
    vm.stack.pop()
    vm.frame, vm.scope = saved
    frame.end = vm.tick()
    if function.style == "cached" and frame.call and nodes_in(*frame.results):
        message = "this function's cache would hand the tensors of one trace to the next; keep them in a dict instead"
        vm.report(frame.call, Code.GRAPH_API, message)
    if frame.yields is None:
        return vm.select(join(frame.results), frame.start) if len(frame.results) > 1 else join(frame.results)
    if function.style == "contextmanager":
        return join(frame.yields)
    vm.may_drop(*frame.yields, before=frame.start)
    return vm.sequence(frame.yields, False, "iterator")


def instantiate(vm: Machine, cls: Class, arguments: Arguments, site: ast.AST, direct: bool) -> Value:
    instance = Instance(vm.execution, vm.branch, cls=cls)
    has_constructor = cls.defines("__init__")
    for base in cls.foreign_bases:
        if isinstance(base, TupleType) and not has_constructor:
            for at, field in enumerate(base.fields):
                vm.bind(instance, field, arguments.get(at, field) or Host(), site)
            return instance
    instance = folding.allocated(vm, instance, site)
    subclasses.adopt(vm, instance, arguments, site)
    if has_constructor:
        vm.call(_inherited(vm, cls.lineage, instance, "__init__", site) or Host(), arguments, site, direct)
    else:  # A dataclass, or a base that is a bag of attributes.
        names = _annotated_names(cls.node) if cls.node else ()
        for name, value in [*zip(names, arguments.positional, strict=False), *arguments.keywords.items()]:
            vm.bind(instance, name, value, site)
    return instance


def getter_target(node: FunctionNode) -> str:
    """The attribute that a property only returns. Reading the property is reading that."""
    if isinstance(node, ast.Lambda):
        return ""
    body = [statement for statement in node.body if not isinstance(statement, ast.Expr)]
    if len(body) != 1 or not isinstance(body[0], ast.Return) or not body[0].value:
        return ""
    parts = dotted_parts(body[0].value)
    return parts[1] if len(parts) == 2 and parts[0] == "self" else ""


def _inherited(vm: Machine, lineage: list[Class], receiver: Value, name: str, site: ast.AST) -> Value | None:
    for owner in lineage:
        for recording in vm.recordings:
            recording.touch(owner, name)
        if name in owner.names:
            break
    else:
        return None
    value = owner.names[name].value
    if not isinstance(value, Function):
        return vm.read(owner, name, site)
    if value.style == "classmethod":
        return Partial(value, [receiver.cls if isinstance(receiver, Instance) else receiver])
    if value.style == "staticmethod" or not isinstance(receiver, Instance):
        return value
    if value.style == "property" and (stored := getter_target(value.node)) in receiver.names:
        vm.trace.visited.add(value.node.args)
        stores = [definition.node for definition in receiver.names[stored].definitions]
        vm.trace.getters.setdefault(value.node, set()).update(stores)
        return vm.read(receiver, stored, site)
    if value.style == "property":
        return vm.call(value, Arguments([receiver]), site, direct=False)
    return Partial(value, [receiver])


def _note_change_as_dict(vm: Machine, receiver: Value, name: str, site: ast.AST) -> None:
    """A bag of settings is often a dict whose items are its attributes."""
    if name in _CHANGE_A_DICT and isinstance(receiver, Instance) and receiver.cls.is_dict:
        containers.change_unnamed(vm, receiver, site)


def member(vm: Machine, owner: Instance | Class | Super, name: str, site: ast.AST) -> Value:
    if isinstance(owner, Super):
        receiver = owner.instance
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        lineage = cls.lineage if isinstance(cls, Class) and owner.after in cls.lineage else owner.after.lineage
        found = _inherited(vm, lineage[lineage.index(owner.after) + 1 :], receiver, name, site)
        if not found and isinstance(receiver, Instance) and receiver.base:
            return subclasses.inherited(vm, receiver, name, site)
        if not found:
            _note_change_as_dict(vm, receiver, name, site)
        return found or Method(owner, name)
    if isinstance(owner, Class):
        if name == "__name__" and owner.node:
            return Const(owner.node.name)
        return _inherited(vm, owner.lineage, owner, name, site) or Host()
    if name in owner.names:
        own = vm.read(owner, name, site)
        shared = _inherited(vm, owner.cls.lineage, owner, name, site) if owner.is_folded else None
        return join([own, shared]) if shared else own
    if name == "__class__":
        return owner.cls
    if found := _inherited(vm, owner.cls.lineage, owner, name, site):
        return found
    if name == "__dict__":
        vm.forbid_summary()
        attributes = vm.mapping(Entry(Const(key), binding.value) for key, binding in owner.names.items())
        attributes.mirror = owner
        return attributes
    _note_change_as_dict(vm, owner, name, site)
    if fallback := _inherited(vm, owner.cls.lineage, owner, "__getattr__", site):
        return vm.call(fallback, Arguments([Const(name)]), site, direct=False)
    if owner.base:
        return subclasses.inherited(vm, owner, name, site)
    return Method(owner, name) if owner.cls.is_test_case else Host("attribute")
