"""Dispatches on syntax and on values, and runs the entry points."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from functools import partial

from migrator.analyse import (
    backward,
    containers,
    folding,
    functions,
    graphs,
    imports,
    libraries,
    members,
    operations,
    subclasses,
    unseen_callees,
)
from migrator.analyse.expressions import EVALUATORS, arguments_of, unbound
from migrator.analyse.freezing import freezing_run
from migrator.analyse.machine import Flow, Lessons, Machine
from migrator.analyse.sources import File, Sources, argument
from migrator.analyse.statements import EXECUTORS
from migrator.analyse.trace import Execution, Trace, Use
from migrator.analyse.values import (
    MAX_ALTERNATIVES,
    NONE,
    Api,
    Arguments,
    Choice,
    Class,
    Const,
    External,
    Function,
    Host,
    Instance,
    Map,
    Method,
    Module,
    Node,
    Partial,
    Scope,
    Seq,
    Special,
    Super,
    TupleType,
    Value,
    is_none,
    join,
    nodes_in,
    options,
)
from migrator.api.library.sessions import FREEZE
from migrator.api.members import is_old_member

_NOTED = frozenset([Api, External, Seq, Method, Node, Special, Choice])
_MANY_CALLEES = 12  # as from a `getattr` with a name that is not known
_TEST_SESSIONS = ("cached_session", "test_session", "session")


class Interpreter(Machine):
    def run_block(self, block: Sequence[ast.stmt]) -> Flow:
        trace, visited, stubs = self.trace, self.trace.visited, self.stubs
        for statement in block:
            visited.add(statement)
            if statement in stubs:
                return Flow.RAISE
            executor = EXECUTORS.get(type(statement))
            outer, execution = self.execution, self.begin(statement)
            flow = executor(self, statement) if executor else None
            execution.end = trace.clock = trace.clock + 1  # `finish`, spelled out for speed
            self.execution = outer
            if flow is not None and flow is not Flow.NEXT:
                return flow
        return Flow.NEXT

    def evaluate(self, node: ast.expr) -> Value:
        trace = self.trace
        started = trace.clock
        if type(node) is ast.Name:
            name = node.id
            owner: Scope | None = self.scope.declared.get(name, self.scope) if self.scope.declared else self.scope
            while owner is not None and name not in owner.names:
                owner = owner.outer
            value = unbound(self, name) if owner is None else self.read(owner, name, node)
        elif type(node) is ast.Constant:
            return Const(node.value)
        elif type(node) is ast.Attribute:
            value = self.attribute(self.evaluate(node.value), node.attr, node)
        elif type(node) is ast.Call:
            value = self._call_expression(node)
        elif evaluator := EVALUATORS.get(type(node)):
            value = evaluator(self, node)
        else:
            return Host()
        if type(value) not in _NOTED:
            return value
        if type(value) is Api:
            if type(node) is not ast.IfExp and type(node) is not ast.BoolOp:  # Each side is a name of its own.
                trace.references[node] = self.frame.file, value
        elif type(value) is External:
            trace.externals[node] = self.frame.file, value.name
        elif type(value) is Seq:
            if value.kind == "iterator" and _holds_new_effect(value, started):
                trace.lazy_effects[node] = self.frame.file
        elif type(value) is not Method or value.name == "run":
            frame = self.frame
            trace.clock += 1
            trace.uses.append(Use(node, frame.file, self.execution, frame, trace.clock, value))
            if type(value) is Choice:
                self.deadline -= len(value.options)
        return value

    def _call_expression(self, call: ast.Call) -> Value:
        func = call.func
        if type(func) is ast.Attribute and func.attr in ("eval", "run", "minimize"):
            receiver, execution = graphs.fetching(self, func.value)
            if (result := self._maybe_run(receiver, execution, func, call)) is not None:
                return result
            callee = self.attribute(receiver, func.attr, func)
            if type(callee) is Api:
                self.trace.references[func] = self.frame.file, callee
        else:
            callee = self.evaluate(func)
        if type(callee) is Method:
            if callee.name == "run" and graphs.special_of(callee.owner, "session"):
                return graphs.session_run(self, callee.owner, call)
            if callee.name == "evaluate" and isinstance(callee.owner, Instance):
                return graphs.session_run(self, NONE, call)
        elif type(callee) is Api and callee.name == "tf.train.global_step":
            return graphs.step_count(self, call)
        elif type(callee) is Api and callee.row is FREEZE:
            return freezing_run(self, call)
        return self.call(callee, arguments_of(self, call), call)

    def _maybe_run(self, receiver: Value, execution: Execution, func: ast.Attribute, call: ast.Call) -> Value | None:
        found = options(receiver)
        if func.attr == "minimize":
            is_scipy = any(isinstance(option, Node) and option.op == "scipy" for option in found)
            return graphs.scipy_run(self, receiver, execution, call) if is_scipy else None
        if func.attr == "run" and graphs.special_of(receiver, "session") and (call.args or call.keywords):
            return graphs.session_run(self, receiver, call)
        if any(isinstance(option, Node) for option in found) or graphs.special_of(receiver, "action"):
            return graphs.node_run(self, receiver, execution, call)
        if not all(isinstance(option, Host) or is_none(option) for option in found):
            return None
        # An object from outside, such as the argument of a function that the project never calls.
        has_feed = argument(call, -1, "feed_dict", "session") is not None
        is_session = "sess" in ast.unparse(func.value).lower() or (call.args and has_feed)
        if func.attr == "run" and (is_session or unseen_callees.gives_tensor_to_parameter(self, func.value, call)):
            return graphs.session_run(self, receiver, call)
        if has_feed or (func.attr == "eval" and not call.args and "torch" not in self.frame.file.text):
            return graphs.node_run(self, receiver, execution, call)
        return None

    def attribute(self, owner: Value, name: str, site: ast.AST) -> Value:
        if type(owner) is Api:
            return imports.member_of(owner, name)
        if type(owner) is External:
            return External(f"{owner.name}.{name}")
        if type(owner) is Instance or type(owner) is Class or type(owner) is Super:
            return functions.member(self, owner, name, site)
        if type(owner) is Module:
            return imports.module_member(self, owner, name, site)
        if type(owner) is Choice:
            if len(owner.options) > MAX_ALTERNATIVES:
                folding.look_for_crowds(self, owner)
            return join(
                [self.attribute(option, name, site) for option in owner.options if containers.may_have(option, name)]
            )
        if type(owner) is Node:
            return members.node_attribute(self, owner, name, site)
        if type(owner) is Special:
            return members.special_attribute(self, owner, name, site)
        if type(owner) is Function and name == "__name__":
            return Const(owner.own_name)
        if type(owner) is Seq and name in owner.fields:
            return owner.items[owner.fields.index(name)]
        if type(owner) is Seq or type(owner) is Map or (type(owner) is Function and name == "setter"):
            return Method(owner, name)
        if type(owner) is Host and owner.tensors and name in owner.tensors:
            return join([owner.tensors[name], containers.member_of(owner)])
        if type(owner) is Host and not owner.whole and is_old_member(owner.origin, name):
            self.inspect(site, owner, "member")
        elif type(owner) is Host and owner.origin in ("", "attribute"):  # It may be one of the project's objects.
            self.trace.unknown_members.add((self.frame.node, name))
        parent = self.frame.file.parents.get(site)
        if type(parent) is ast.Call and parent.func is site:
            return Method(owner, name)
        if name == "value" and isinstance(site, ast.Attribute) and _is_dimension(site.value):
            self.inspect(site, Special("dimension"), name)
        return containers.member_of(owner)

    def call(self, callee: Value, arguments: Arguments, site: ast.AST, direct: bool = True) -> Value:
        if type(callee) is Function:
            return functions.invoke(self, callee, arguments, site, direct)
        if type(callee) is Partial:
            return self.call(callee.callee, callee.completed(arguments), site, direct)
        if type(callee) is Class:
            return functions.instantiate(self, callee, arguments, site, direct)
        if type(callee) is Instance:
            return self.call(functions.member(self, callee, "__call__", site), arguments, site, direct)
        if type(callee) is Choice:
            callees = [option for option in callee.options if not is_none(option)]
            if len(callees) >= _MANY_CALLEES:
                callees = [one for one in callees if functions.is_plausible(self, one, arguments)] or callees
            return self.either(partial(self.call, option, arguments, site, direct) for option in callees)
        self.trace.foreign_calls.add(site)
        return self._call_foreign(callee, arguments, site)

    def _call_foreign(self, callee: Value, arguments: Arguments, site: ast.AST) -> Value:
        if type(callee) is Api:
            if callee.row and "inherited" in callee.row.traits:
                return subclasses.call_through_class(self, callee.name.rpartition(".")[2], arguments, site)
            if callee.name == "tf.custom_gradient" and backward.takes_over(callee, arguments.get(0)):
                return arguments.all[0]
            return operations.apply_row(self, callee.row, arguments, site) if callee.row else Host("refused")
        if type(callee) is External:
            if callee.name.endswith("app.run") and arguments.all:
                return self.call(arguments.all[0], Arguments([Host()]), site, direct=False)
            return libraries.call_external(self, callee.name, arguments, site)
        if type(callee) is Method:
            return self._call_method(callee.owner, callee.name, arguments, site)
        if type(callee) is Special:
            return members.call_special_method(self, callee, "__call__", arguments, site)
        if type(callee) is TupleType:
            items = [arguments.get(at, field) or join(arguments.more) for at, field in enumerate(callee.fields)]
            made = self.sequence(items, kind="tuple")
            made.fields = callee.fields
            return made
        if isinstance(callee, Host) and callee.origin == "getter":  # What a scope gives its `custom_getter`.
            return self.node("variable", site, (), "tf.get_variable")
        if type(callee) is Node:  # A method of something in a nest, such as a loop's TensorArray.
            return self.node("tensor", site, [callee, *arguments.all], "part")
        if nodes_in(*arguments.all) and self._is_open_function(callee):
            return self.node("tensor", site, arguments.all, "unknown")
        if isinstance(callee, Host) and callee.origin in ("refused", "undefined"):
            return callee
        if isinstance(callee, Host):
            self.host_effect(site)
            if libraries.hand_over(self, "a function", arguments, site):
                return unseen_callees.result_of(self, callee, "", arguments, site) or self.host()
        return self.host()

    def _is_open_function(self, callee: Value) -> bool:
        """Whether this is taken for a function on tensors: an activation, or one that a forced branch lacks."""
        if isinstance(callee, Host):
            return self.frame.speculative or callee.origin in ("tensorflow", "refused", "undefined", "attribute")
        return True

    def _call_method(self, owner: Value, name: str, arguments: Arguments, site: ast.AST) -> Value:
        if type(owner) is Seq:
            return containers.call_sequence_method(self, owner, name, arguments, site)
        if type(owner) is Map:
            return containers.call_map_method(self, owner, name, arguments, site)
        if type(owner) is Node:
            return members.call_node_method(self, owner, name, arguments, site)
        if type(owner) is Special:
            return members.call_special_method(self, owner, name, arguments, site)
        if isinstance(owner, Instance) and owner.base:
            return subclasses.call_method(self, owner, name, arguments, site)
        if type(owner) is Instance:  # A test case.
            if name in _TEST_SESSIONS:
                return self.special("session", site, source=owner)
            for node in nodes_in(*arguments.all):
                self.inspect(site, node, "identity")
            self.host_effect(site)
            return self.host()
        if name == "get_shape":
            return Special("shape")
        if isinstance(owner, Host) and owner.origin in ("refused", "undefined"):
            if nodes_in(*arguments.all):  # The optimizer of a missing import, say: the program fails here either way.
                return self.node("effect" if name == "minimize" else "tensor", site, arguments.all, "unknown")
            return owner
        if isinstance(owner, Const) and not isinstance(owner.value, str):
            return NONE  # Only a forced branch gets here.
        return libraries.call_host_method(self, owner, name, arguments, site)


def _holds_new_effect(value: Value, since: int) -> bool:
    return any(node.kind == "effect" and node.time > since for node in nodes_in(value))


def _is_dimension(node: ast.expr) -> bool:
    """Whether it is an item of what is called a shape, though the analysis has not seen that made."""
    whole = node
    while isinstance(whole, ast.Subscript):
        whole = whole.value
    return whole is not node and getattr(whole, "attr", getattr(whole, "id", "")).endswith(("shape", "shapes"))


def start(sources: Sources, entry: File, trace: Trace, lessons: Lessons, stubs: Collection[ast.AST]) -> Interpreter:
    vm = Interpreter(sources, entry, trace, lessons, stubs)
    with vm.resumed():
        imports.load(vm, entry.path.removesuffix(".py"), entry)
    return vm
