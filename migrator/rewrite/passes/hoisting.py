"""Lifts a new class out of the function or block that made its graph, where that surely keeps what its names mean.

The function's values become arguments of `__init__`. Its helpers and its inputs go along if only the class uses them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import libcst as cst

from migrator.rewrite.base import Walker
from migrator.rewrite.nodes import Expression, call, dotted, parameter, walk
from migrator.rewrite.notes import is_cell_border
from migrator.rewrite.respelling import (
    CONSTANTS,
    MODULE_MEMBERS,
    attributes_of,
    last_name,
    methods_of,
    plain_names,
    replaced,
    respelled,
)
from migrator.rewrite.scopes import Surroundings, outer_names, text_of
from migrator.rewrite.statements import GAP, WIDE_GAP, Statement, as_gaps, assign, block, is_nothing, line, nothing
from migrator.rewrite.trees import Trees
from migrator.rewrite.writer import Writer

_MAX_ARGUMENTS = 12  # With more, the class reads better where it sees them.
_TIED_TO_ITS_PLACE = re.compile(r"\b(self|super|nonlocal|global|__\w*[^\W_])\b")  # A class would mangle the last.
_NO_STATEMENTS = (cst.BaseExpression, cst.SimpleStatementLine)


@dataclass
class _Lift:
    """What a class takes with it, and what it is given."""

    cls: cst.ClassDef
    helpers: list[cst.FunctionDef] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)  # statements that describe one
    arguments: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # the names that become attributes, since methods need them
    late: dict[str, cst.CSTNode] = field(default_factory=dict)  # those bound below the class, each with its statement
    own_names: set[str] = field(default_factory=set)  # that of its instance, if that is a local of the function


class Hoisting(Walker, Writer):
    def transform(self, module: cst.Module) -> cst.Module:
        body: list[Any] = []
        for statement in module.body:
            inner = [one for one in walk([statement], stop_at=_NO_STATEMENTS) if one in self.trees.models]
            lifted = []
            for name in (one.name.value for one in inner if one is not statement):
                path = _path_to(name, statement)
                if lift := self._plan(path, module):
                    lifted.append(self._lifted(lift))
                    statement = replaced(statement, self._left_behind(lift, path[-2]), self.trees)
            if lifted:  # In a notebook, they belong to the same cell.
                lead = list(statement.leading_lines)
                cut = max((at + 1 for at, one in enumerate(lead) if is_cell_border(one)), default=0)
                body += [nothing(lead[:cut]), *lifted] if cut else lifted
                statement = self.trees.changed(statement, leading_lines=[WIDE_GAP, *lead[cut:]])
            body.append(statement)
        return module.with_changes(body=body) if len(body) > len(module.body) else module

    def is_within(self, kind: type) -> bool:
        return False

    def _plan(self, path: list[Any], module: cst.Module) -> _Lift | None:
        *_, suite, cls = path
        functions = [one for one in path if isinstance(one, cst.FunctionDef)]
        is_in_class_body = any(
            isinstance(one, cst.ClassDef) for one in path[path.index(functions[0]) if functions else 0 : -1]
        )
        if functions[1:] or is_in_class_body:
            return None
        lift, around = _Lift(cls), Surroundings(functions[0], cls.name.value) if functions else None
        if around:
            self._take_along(lift, suite.body, functions[0], around)
        local, instance = around.names if around else set(), self.trees.models[cls]
        lift.own_names = local & {instance}
        helpers, inputs = {one.name.value for one in lift.helpers}, {_target(one) for one in lift.inputs}
        early = [*lift.inputs, *(one for method in methods_of(cls) for one in method.decorators)]
        needed = [name for name in self._names(early) if name in local - {"self"}]
        kept: list[str] = []
        for method in [*methods_of(cls), *lift.helpers]:
            outer, bound = outer_names(method)
            names = [name for name in self._names([method.body]) if name in outer and name in local]
            if not bound.isdisjoint([*names, "self"]) or (instance in names and method not in lift.helpers):
                return None
            (needed if method.name.value == "__init__" else kept).extend(names)
        lift.kept = [name for name in dict.fromkeys(kept) if name not in helpers | lift.own_names]
        if around and lift.own_names:
            below = _assignments(suite.body[suite.body.index(cls) + 2 :])
            late = (name for name in lift.kept if name in below and name not in needed)
            lift.late = {name: below[name] for name in late if around.is_bound_once(name)}
        elsewhere = {*helpers, *inputs, *lift.late}
        lift.arguments = [name for name in dict.fromkeys([*needed, *lift.kept]) if name not in elsewhere]
        if len(lift.arguments) > _MAX_ARGUMENTS or {instance, "self"} & {*lift.arguments}:
            return None
        if around and not all(around.is_settled(name) for name in [*lift.arguments, *inputs] if name in local):
            return None
        return lift if self._has_room(lift, module) else None

    def _take_along(self, lift: _Lift, block: Sequence[Any], function: cst.FunctionDef, around: Surroundings) -> None:
        """Inputs move only from right above the class, so that they pass no other statement."""
        helpers = [one for one in block if _can_be_method(one) and len(around.binders(one.name.value)) == 1]
        everywhere, size = Counter(self._names([function])), -1
        while size != len(helpers):
            size, inside = len(helpers), Counter(self._names([lift.cls, *helpers]))
            helpers = [one for one in helpers if 1 < inside[one.name.value] == everywhere[one.name.value]]
        lift.helpers = helpers
        for statement in reversed(block[: block.index(lift.cls)]):
            if not is_nothing(statement) and statement not in helpers:
                if not self._describes_input(statement) or everywhere[name := _target(statement)] != inside[name] + 1:
                    break
                lift.inputs.insert(0, statement)

    def _describes_input(self, statement: Any) -> bool:
        match statement:
            case cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(cst.Name())], cst.Call(function, given))]):
                is_new = any(one in self.trees.imported for one in walk([function]))
                has_call = any(isinstance(one, cst.Call) for one in walk(given))
                return (
                    is_new
                    and last_name(function) in ("TensorSpec", "Input")
                    and not has_call
                    and "self" not in self._names(given)
                )
        return False

    def _names(self, roots: Iterable[cst.CSTNode]) -> list[str]:
        return plain_names(roots, self.trees)

    def _arguments(self, decorator: cst.Decorator, name: str) -> Sequence[cst.Arg]:
        made = decorator.decorator
        return made.args if isinstance(made, cst.Call) and last_name(made.func) == name else ()

    def _has_room(self, lift: _Lift, module: cst.Module) -> bool:
        """Whether the new members and parameters hide nothing."""
        members = attributes_of("self", lift.cls) | attributes_of(self.trees.models[lift.cls], module)
        if members & MODULE_MEMBERS and not self._are_numbers(lift):
            return False  # A module among the attributes would add its variables to those that the model lists.
        members |= {*MODULE_MEMBERS, *(one.name.value for one in methods_of(lift.cls))}
        own = {*lift.arguments, *map(_target, lift.inputs)}
        bound = (outer_names(one)[1] for one in methods_of(lift.cls) if one.name.value == "__init__")
        new = [*lift.kept, *(one.name.value for one in lift.helpers)]
        return members.isdisjoint(new) and all(map(own.isdisjoint, bound))

    def _are_numbers(self, lift: _Lift) -> bool:
        """Whether the attributes are used only in arithmetic."""
        nodes = list(walk([*methods_of(lift.cls), *lift.helpers]))
        sums = (one for one in nodes if isinstance(one, cst.BinaryOperation))
        operands = {side for one in sums for side in (one.left, one.right)}
        return all(one in operands for one in nodes if type(one) is cst.Name and one.value in lift.kept)

    def _lifted(self, lift: _Lift) -> cst.ClassDef:
        cls: Any = lift.cls
        helpers = {one.name.value: dotted(cst.Name("self"), one.name.value) for one in lift.helpers}
        members = helpers | {name: dotted(cst.Name("self"), name) for name in lift.kept}
        flags = [one for one in cls.body.body if not isinstance(one, cst.FunctionDef)]
        methods = {one.name.value: one for one in methods_of(cls)}
        setup, signatures, body = methods.pop("__init__", None), list[Statement](), list[Statement]()
        for helper in lift.helpers:
            own = helper.params.with_changes(params=[parameter("self"), *helper.params.params])
            spelled = members | {name: cst.Name("self") for name in lift.own_names}
            lead = [GAP, *as_gaps(helper.leading_lines)]
            body.append(self.trees.changed(self._respelled(helper, spelled), params=own, leading_lines=lead))
        for name, method in methods.items():
            decorators = []
            for decorator in method.decorators:
                if self._names(options := self._arguments(decorator, "function")):  # They do not exist yet.
                    step = dotted(cst.Name("self"), name)
                    function = call(self.api("tf.function"), step, *options)
                    signatures.append(assign([step], self.support("copyable", function)))
                else:
                    decorators.append(decorator)
            body.append(self._respelled(method, members).with_changes(decorators=decorators))
        body[:0] = self._constructor(lift, setup and self._respelled(setup, helpers), signatures)
        # A plain `tf.Module` would wrap a list or a dict.
        bases = cls.bases if self._are_numbers(lift) else [cst.Arg(self.api("support.Module"))]
        return self.trees.changed(cls, body=block([*flags, *body]), bases=bases, leading_lines=[WIDE_GAP])

    def _constructor(self, lift: _Lift, setup: Any, signatures: list[Statement]) -> list[Statement]:
        start, *rest = setup.body.body if setup else [line(call(dotted(call(cst.Name("super")), "__init__")))]
        kept = [assign([dotted(cst.Name("self"), name)], cst.Name(name)) for name in lift.kept if name not in lift.late]
        builds = (at for at, one in enumerate(rest) if any(_is_build(node, self.trees) for node in walk([one])))
        at = next(builds, len(rest))  # A build of a step reads its signature.
        body = [start, *lift.inputs, *kept, *rest[:at], *signatures, *rest[at:]]
        parameters = cst.Parameters([parameter(name) for name in ("self", *lift.arguments)])
        return [cst.FunctionDef(cst.Name("__init__"), parameters, block(body), leading_lines=[GAP])] * bool(body[1:])

    def _respelled(self, method: cst.FunctionDef, spellings: Mapping[str, Expression]) -> cst.FunctionDef:
        outer = {name: spellings[name] for name in outer_names(method)[0] & spellings.keys()}
        return self.trees.changed(method, body=respelled(method.body, outer, self.trees))

    def _left_behind(self, lift: _Lift, suite: Any) -> dict[cst.CSTNode, Any]:
        made = suite.body[suite.body.index(lift.cls) + 1].body[0].value
        gone = {one: nothing() for one in [lift.cls, *lift.helpers, *lift.inputs]}
        instance = cst.Name(self.trees.models[lift.cls])
        handed = {
            statement: cst.FlattenSentinel([statement, assign([dotted(instance, name)], cst.Name(name))])
            for name, statement in lift.late.items()
        }
        return {**gone, **handed, made: call(made.func, *map(cst.Name, lift.arguments))}


def _path_to(name: str, outer: Any) -> list[Any]:
    """The nodes from `outer` down to the class of that name."""
    if isinstance(outer, cst.ClassDef) and outer.name.value == name:
        return [outer]
    inner = (one for one in outer.children if not isinstance(one, _NO_STATEMENTS))
    return next(([outer, *path] for one in inner if (path := _path_to(name, one))), [])


def _can_be_method(statement: Any) -> bool:
    """Whether it is a plain function whose header evaluates no name, and which shares none that it binds."""
    if not isinstance(statement, cst.FunctionDef) or statement.decorators or statement.params.posonly_params:
        return False
    given = [
        part for one in walk([statement.params]) if isinstance(one, cst.Param) for part in (one.default, one.annotation)
    ]
    header = walk(filter(None, [*given, statement.returns]))
    if any(type(one) is cst.Name and one.value not in CONSTANTS for one in header):
        return False
    return not _TIED_TO_ITS_PLACE.search(text_of(statement))


def _assignments(block: Sequence[Any]) -> dict[str, cst.CSTNode]:
    """The statements that assign to one plain name. Some of them are still text."""
    plain = (one for one in block if isinstance(one, cst.SimpleStatementLine))
    return {found[1]: one for one in plain if (found := re.match(r"(\w+) *=(?!=)", text_of(one.body[0])))}


def _target(statement: Any) -> str:
    return str(statement.body[0].targets[0].target.value)


def _is_build(node: Any, trees: Trees) -> bool:
    return node in trees.imported and node.value == "build"
