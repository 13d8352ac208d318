"""Dispatches on syntax and on values, and runs the entry points."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from functools import partial

from migrator.analyse import cells, containers, functions, graphs, imports, libraries, members, operations
from migrator.analyse.expressions import EVALUATORS, arguments_of
from migrator.analyse.machine import Flow, Machine
from migrator.analyse.sources import File, Sources, argument
from migrator.analyse.statements import EXECUTORS
from migrator.analyse.trace import Execution, Trace, Use
from migrator.analyse.values import (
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

_WATCHED = frozenset([Node, Special, Choice])
_TEST_SESSIONS = ("cached_session", "test_session", "session")


class Interpreter(Machine):
    def run_block(self, block: Sequence[ast.stmt]) -> Flow:
        for statement in block:
            self.trace.visited.add(statement)
            if statement in self.stubs:
                return Flow.RAISE
            executor = EXECUTORS.get(type(statement).__name__)
            execution = self.begin(statement)
            try:
                flow = executor(self, statement) if executor else None
            finally:
                self.finish(execution)
            if flow and flow is not Flow.NEXT:
                return flow
        return Flow.NEXT

    def evaluate(self, node: ast.expr) -> Value:
        started = self.trace.clock
        if type(node) is ast.Call:
            value = self._call_expression(node)
        elif evaluator := EVALUATORS.get(type(node)):
            value = evaluator(self, node)
        else:
            return Host()
        if type(value) is Api:
            self.trace.references[node] = self.frame.file, value
        elif type(value) is External:
            self.trace.externals[node] = self.frame.file, value.name
        elif type(value) in _WATCHED or (type(value) is Method and value.name == "run"):
            self.trace.uses.append(Use(*self.here(node), value))
        elif type(value) is Seq and value.kind == "iterator" and _holds_new_effect(value, started):
            self.trace.lazy_effects[node] = self.frame.file
        return value

    def _call_expression(self, call: ast.Call) -> Value:
        func = call.func
        if isinstance(func, ast.Attribute) and func.attr in ("eval", "run", "minimize"):
            receiver, execution = graphs.fetching(self, func.value)
            if (result := self._maybe_run(receiver, execution, func, call)) is not None:
                return result
            callee = self.attribute(receiver, func.attr, func)
            if isinstance(callee, Api):
                self.trace.references[func] = self.frame.file, callee
        else:
            callee = self.evaluate(func)
        if isinstance(callee, Method) and callee.name == "run" and graphs.special_of(callee.owner, "session"):
            return graphs.session_run(self, callee.owner, call)
        if isinstance(callee, Method) and callee.name == "evaluate" and isinstance(callee.owner, Instance):
            return graphs.session_run(self, NONE, call)
        if isinstance(callee, Api) and callee.name == "tf.train.global_step":
            return graphs.step_count(self, call)
        return self.call(callee, arguments_of(self, call), call)

    def _maybe_run(self, receiver: Value, execution: Execution, func: ast.Attribute, call: ast.Call) -> Value | None:
        found = options(receiver)
        if func.attr == "minimize":
            is_scipy = any(isinstance(option, Node) and option.op == "scipy" for option in found)
            return graphs.scipy_run(self, receiver, execution, call) if is_scipy else None
        if any(isinstance(option, Node) for option in found) or graphs.special_of(receiver, "action"):
            return graphs.node_run(self, receiver, execution, call)
        if func.attr == "run" and graphs.special_of(receiver, "session"):
            return graphs.session_run(self, receiver, call)
        if not all(isinstance(option, Host) or is_none(option) for option in found):
            return None
        # An object from outside, such as the argument of a function that the project never calls.
        has_feed = argument(call, -1, "feed_dict", "session") is not None
        if func.attr == "run" and ("sess" in ast.unparse(func.value).lower() or (call.args and has_feed)):
            return graphs.session_run(self, receiver, call)
        if has_feed or (func.attr == "eval" and not call.args and "torch" not in self.frame.file.text):
            return graphs.node_run(self, receiver, execution, call)
        return None

    def attribute(self, owner: Value, name: str, site: ast.AST) -> Value:
        if isinstance(owner, Api):
            return imports.outside(f"{owner.spelling}.{name}")
        if isinstance(owner, External):
            return External(f"{owner.name}.{name}")
        if isinstance(owner, Module):
            return imports.module_member(self, owner, name, site)
        if isinstance(owner, (Instance, Class, Super)):
            return functions.member(self, owner, name, site)
        if isinstance(owner, Choice):
            return join(
                self.attribute(option, name, site) for option in owner.options if containers.may_have(option, name)
            )
        if isinstance(owner, Node):
            return members.node_attribute(self, owner, name, site)
        if isinstance(owner, Special):
            return members.special_attribute(self, owner, name, site)
        if isinstance(owner, Function) and name == "__name__":
            return Const(owner.own_name)
        if isinstance(owner, Seq) and name in owner.fields:
            return owner.items[owner.fields.index(name)]
        if isinstance(owner, (Seq, Map)) or (isinstance(owner, Function) and name == "setter"):
            return Method(owner, name)
        parent = self.frame.file.parents.get(site)
        if isinstance(parent, ast.Call) and parent.func is site:
            return Method(owner, name)
        if name == "value" and isinstance(site, ast.Attribute) and _is_dimension(site.value):
            self.inspect(site, Special("dimension"), name)
        return containers.member_of(owner)

    def call(self, callee: Value, arguments: Arguments, site: ast.AST, direct: bool = True) -> Value:
        if isinstance(callee, Function):
            return functions.invoke(self, callee, arguments, site, direct)
        if isinstance(callee, Partial):
            return self.call(callee.callee, callee.completed(arguments), site, direct)
        if isinstance(callee, Class):
            return functions.instantiate(self, callee, arguments, site, direct)
        if isinstance(callee, Instance):
            return self.call(functions.member(self, callee, "__call__", site), arguments, site, direct)
        if isinstance(callee, Choice):
            callees = [option for option in callee.options if not is_none(option)]
            return self.either(partial(self.call, option, arguments, site, direct) for option in callees)
        self.trace.foreign_calls.add(site)
        return self._call_foreign(callee, arguments, site)

    def _call_foreign(self, callee: Value, arguments: Arguments, site: ast.AST) -> Value:
        if isinstance(callee, Api):
            return operations.apply_row(self, callee.row, arguments, site) if callee.row else Host("refused")
        if isinstance(callee, External):
            if callee.name.endswith("app.run") and arguments.all:
                return self.call(arguments.all[0], Arguments([Host()]), site, direct=False)
            return libraries.call_external(self, callee.name, arguments, site)
        if isinstance(callee, Method):
            return self._call_method(callee.owner, callee.name, arguments, site)
        if isinstance(callee, Special):
            return members.call_special_method(self, callee, "__call__", arguments, site)
        if isinstance(callee, TupleType):
            items = [arguments.get(at, field) or join(arguments.more) for at, field in enumerate(callee.fields)]
            made = self.sequence(items, kind="tuple")
            made.fields = callee.fields
            return made
        if isinstance(callee, Host) and callee.origin == "getter":  # What a scope gives its `custom_getter`.
            return self.node("variable", site, (), "tf.get_variable")
        if isinstance(callee, Node):  # A method of something in a nest, such as a loop's TensorArray.
            return self.node("tensor", site, [callee, *arguments.all], "part")
        if nodes_in(*arguments.all) and self._is_open_function(callee):
            return self.node("tensor", site, arguments.all, "unknown")
        if isinstance(callee, Host) and callee.origin in ("refused", "undefined"):
            return callee
        if isinstance(callee, Host):
            self.host_effect(site)
            libraries.hand_over(self, "a function", arguments, site)
        return self.host()

    def _is_open_function(self, callee: Value) -> bool:
        """Whether this is taken for a function on tensors: an activation, or one that a forced branch lacks."""
        if isinstance(callee, Host):
            return self.frame.speculative or callee.origin in ("tensorflow", "refused", "undefined", "attribute")
        return True

    def _call_method(self, owner: Value, name: str, arguments: Arguments, site: ast.AST) -> Value:
        if isinstance(owner, Seq):
            return containers.call_sequence_method(self, owner, name, arguments, site)
        if isinstance(owner, Map):
            return containers.call_map_method(self, owner, name, arguments, site)
        if isinstance(owner, Node):
            return members.call_node_method(self, owner, name, arguments, site)
        if isinstance(owner, Special):
            return members.call_special_method(self, owner, name, arguments, site)
        if isinstance(owner, Instance) and owner.base:
            return cells.call_method(self, owner, name, arguments, site)
        if isinstance(owner, Instance):  # A test case.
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
    return isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute) and node.value.attr == "shape"


def start(
    sources: Sources, entry: File, trace: Trace, forced: Collection[ast.AST], stubs: Collection[ast.AST]
) -> Interpreter:
    vm = Interpreter(sources, entry, trace, forced, stubs)
    imports.load(vm, entry.path.removesuffix(".py"), entry)
    return vm
