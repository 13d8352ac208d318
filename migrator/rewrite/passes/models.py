"""Moves graph code into the methods of models, and writes the new classes."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from typing import Any

import libcst as cst

from migrator.plan.data import changes as change
from migrator.plan.data import models as planned
from migrator.plan.data.changes import Change
from migrator.plan.data.models import Method, Model, Step, moved_by
from migrator.plan.data.plan import Concern, Plan
from migrator.plan.data.values import SELF, Container, Ref, Value
from migrator.rewrite.base import PlanPass
from migrator.rewrite.nodes import Expression, appended, call, dotted, keyword, listed, parameter
from migrator.rewrite.notes import is_cell_border, is_note, notes_that_follow
from migrator.rewrite.statements import GAP, WIDE_GAP, Statement, as_gaps, assign, block, comment, line, nothing, within
from migrator.rewrite.trees import Origin, Trees, with_ancestors

_SELF, _NONE = cst.Name("self"), cst.Name("None")


class ModelsAndSteps(PlanPass):
    concern = Concern.MODELS

    def __init__(self, plan: Plan, trees: Trees) -> None:
        super().__init__(plan, trees)
        moved = moved_by(plan.models)
        self._above, self._below = notes_that_follow(moved, plan.files)
        self._moved = {*moved, *self._above.values(), *self._below.values()}
        self._authors = {model.node: model for model in plan.models if not model.instance}
        self._replaced = {one.node for one in plan.all_changes() if isinstance(one, change.Replacement)}
        self._succeeded = {one.instead_of for one in plan.all_lines() if isinstance(one, planned.Assign)}
        self._mentions: Mapping[ast.AST, Value] = {}  # of the method that is being written
        self._moving: ast.AST | None = None
        self._seen: set[ast.AST] = set()  # A statement that two steps repeat keeps its comments in one.
        renamed = {node for model in plan.models for method in model.methods for node in self._renamed(method)}
        self.wanted |= with_ancestors(
            [*self._moved, *self._authors, *renamed, *filter(None, self._succeeded)], plan.files
        )
        self.wanted |= renamed  # The name of a tensor that a call now passes is in no file.

    def _renamed(self, method: Method) -> dict[ast.AST, Value]:
        """Most mentions stay as they are, which costs nothing unless a later pass would change them."""
        mentions = method.mentions.items()
        return {node: new for node, new in mentions if new != Ref(getattr(node, "id", "")) or node in self._replaced}

    def on_visit(self, node: cst.CSTNode) -> bool:
        source = self.trees.source_of(node)
        return (
            super().on_visit(node)
            and source not in self._mentions
            and (source not in self._moved or self._moving is source)
        )

    def leave_expression(self, node: Any, origin: Origin) -> Any:
        if origin.node in self._mentions:  # Inside a method, this is final.
            self._context = ()
            origin = origin._replace(is_inner=False)
            node = self.trees.tag(self.value(self._mentions[origin.node]), origin)
        return super().leave_expression(node, origin)

    def changes_at(self, origin: Origin) -> list[Change]:
        """New lines beside a statement stay at its old place, and all else goes with it."""
        changes = super().changes_at(origin)
        if origin.node not in self._moved:
            return changes
        is_copy = origin.node is self._moving
        return [one for one in changes if isinstance(one, change.Insert | change.DefineModel) != is_copy]

    def leave_statement(self, node: Statement, origin: Origin) -> list[Statement]:
        if origin.node in self._moved and origin.node is not self._moving:
            gap = [GAP for first in node.leading_lines[:1] if not first.comment]
            left = nothing([*gap, *filter(is_cell_border, node.leading_lines)])
            return self.with_inserts([left], self.changes_at(origin), left)
        if origin.node in self._succeeded and isinstance(node, cst.SimpleStatementLine):
            borders = list(filter(is_cell_border, node.leading_lines))
            node = self.trees.changed(node, leading_lines=borders, trailing_whitespace=cst.TrailingWhitespace())
        if isinstance(node, cst.ClassDef) and origin.node in self._authors:
            node = self.trees.changed(node, body=self._with_members(node.body, self._authors[origin.node]))
        return super().leave_statement(node, origin)

    def expression(self, one: Change, node: Any) -> Any:
        match one:
            case change.PassTensor(parameter=name, tensor=tensor):
                return node.with_changes(args=appended(node.args, [keyword(name, self.source(tensor))]))
            case change.BindTensors(tensors=tensors):
                return call(self.api("functools.partial"), node, *(keyword(n, self.source(t)) for n, t in tensors))
            case change.AddParameters():
                return _with_parameters(node, one).with_changes(whitespace_after_lambda=cst.MaybeSentinel.DEFAULT)
            case change.InitializeIterator(dataset=dataset):
                return call(dotted(node.value, "initialize"), *map(self.source, filter(None, [dataset])))
        return super().expression(one, node)

    def statements(self, one: Change, lines: list[Statement]) -> list[Statement]:
        first: Any = lines[0]
        match one:
            case change.AddParameters():
                return [_with_parameters(first, one)]
            case change.MakeModule():
                return [first.with_changes(bases=appended(first.bases, [cst.Arg(self.api("support.Module"))]))]
            case change.DefineModel(name=name):
                return [
                    *self._new_class(next(one for one in self.plan.models if one.instance and one.name == name)),
                    *lines,
                ]
        return super().statements(one, lines)

    def _new_class(self, model: Model) -> list[Statement]:
        self.new_class, members = model.instance, self._flags(model)
        if model.setup:
            start = line(call(dotted(call(cst.Name("super")), "__init__")))
            members.append(_function("__init__", (), [start, *self._body(model.setup, {})], []))
        members += map(self._method, model.methods)
        self.new_class, gap = "", WIDE_GAP if isinstance(self._open[-2], cst.Module) else GAP
        base = cst.Arg(self.api("support.Module" if model.needs_support_base else "tf.Module"))
        definition = cst.ClassDef(cst.Name(model.name), block(members), [base], leading_lines=[gap])
        self.trees.models[definition] = model.instance
        instance = assign([cst.Name(model.instance)], call(cst.Name(model.name))).with_changes(leading_lines=[gap])
        declared = line(cst.Global([cst.NameItem(cst.Name(model.instance))]))
        return [declared, definition, instance] if model.is_global else [definition, instance]

    def _flags(self, model: Model) -> list[Statement]:
        return [assign([cst.Name(flag)], cst.Name("False")) for flag in model.flags]

    def _with_members(self, body: Any, model: Model) -> cst.IndentedBlock:
        """New attributes follow the docstring, and new methods come last."""
        body = body if isinstance(body, cst.IndentedBlock) else block(self.unwrapped(body))
        own, cut = list(body.body), int(is_note(getattr(model.node, "body", [None])[0]))
        own[cut:cut] = [nothing([GAP]), *self._flags(model), nothing([GAP])] if model.flags else []
        return body.with_changes(body=[*own, *map(self._method, model.methods)])

    def _method(self, method: Method) -> cst.FunctionDef:
        decorators = [self.api("support.creates_variables")] if method.creates_variables else []
        opening = []
        if isinstance(method, Step):
            if method.signature in ("decorator", "open"):
                decorators.insert(0, call(self.api("tf.function"), *self.function_options(method, SELF)))
            opening += [line(self.support("separate_stream"))] if method.has_own_stream else []
            opening += [line(self.support("skip", *map(self.constant, method.skips)))] if method.skips else []
        return _function(
            getattr(method, "defined_as", "") or method.name,
            method.parameters,
            opening + self._body(method.body, self._renamed(method)),
            decorators,
        )

    def _body(self, lines: Iterable[planned.Line], mentions: Mapping[ast.AST, Value]) -> list[Statement]:
        outer, self._mentions, self._context = self._mentions, mentions, ()
        body: list[Statement] = []
        unset: list[Statement] = []
        follows = False  # another statement that moved, so that blank lines between them still mean something
        for one in lines:
            if isinstance(one, planned.Unset):
                unset = [assign(map(cst.Name, one.names), _NONE)]
            else:
                body += self._move(one, unset, follows) if isinstance(one, planned.Move) else [self.line(one)]
                unset, follows = [], isinstance(one, planned.Move) and not one.only_if
        self._mentions = outer
        return body

    def _move(self, move: planned.Move, unset: list[Statement], follows: bool) -> list[Statement]:
        statement, is_first = move.statement, move.statement not in self._seen
        self._seen.add(statement)
        above, below = (
            self._copy(notes[statement]) if is_first and statement in notes else []
            for notes in (self._above, self._below)
        )
        lines = self._copy(statement)
        keeps_lead = (follows and not move.returned) or above or any(one.comment for one in lines[0].leading_lines)
        lead, lines = lines[0].leading_lines if is_first and keeps_lead else (), self.with_lead(lines, ())
        if move.returned:
            last: Any = lines[-1]
            lines = [*below, self.trees.changed(last, body=[cst.Return(last.body[0].value)])]
        else:
            lines += below
        if move.only_if:
            return [*unset, cst.If(dotted(_SELF, move.only_if), block([*above, *self.with_lead(lines, lead)]))]
        return [*above, *self.with_lead([*unset, *lines], lead)]

    def _copy(self, statement: ast.AST) -> list[Statement]:
        self.trees.hosts.update(self.open_sources())
        outer, self._moving = self._moving, statement
        copy: Any = self.walked(self.trees.pristine[statement])
        self._moving, self._context, lines = outer, (), list(copy) if isinstance(copy, cst.FlattenSentinel) else [copy]
        lead = (one for one in as_gaps(lines[0].leading_lines) if not is_cell_border(one))
        return self.with_lead(lines, (cst.EmptyLine(comment=one.comment) if one.comment else one for one in lead))

    def source(self, node: ast.AST, bare: bool = False) -> Any:
        """A reference to a model or an input means the same inside a method as outside."""
        outer, self._mentions = self._mentions, {} if bare else self._mentions
        found, self._mentions = super().source(node, bare), outer
        return found

    def line(self, one: planned.Line) -> Statement:
        match one:
            case planned.Assign(instead_of=ast.stmt() as statement):
                old: Any = self.trees.pristine[statement]
                lead = [comment(own.comment.value) for own in getattr(old, "leading_lines", ()) if own.comment]
                end = getattr(old, "trailing_whitespace", cst.TrailingWhitespace())
                lead = [own for own in lead if not is_cell_border(own)]
                return super().line(one).with_changes(leading_lines=lead, trailing_whitespace=end)
            case planned.CallMethod(model, method, arguments):
                given = (cst.Name(name or "None") for name in arguments)
                return _taking_results(call(self.value(model.then(method)), *given), one)
            case planned.DefaultIfUnfed(name, default):
                return cst.If(
                    self.support("is_missing", cst.Name(name)), block([assign([cst.Name(name)], cst.Name(default))])
                )
            case planned.Tape(body, is_plain=True):
                return within(call(self.api("tf.GradientTape")), self._body(body, self._mentions), "tape")
            case planned.Tape(body, watched=watched):
                return within(self.support("gradient_tape", *map(cst.Name, watched)), self._body(body, self._mentions))
            case planned.Return(values, settles=True):
                whole = Container("tuple", values) if values[1:] else values[0]
                return line(cst.Return(self.support("settled", self.value(whole))))
            case planned.Return(values):
                return line(cst.Return(listed(list(map(self.value, values)))))
        return super().line(one)


def _function(
    name: str, parameters: Iterable[str], body: list[Statement], decorators: list[Expression]
) -> cst.FunctionDef:
    signature = cst.Parameters([parameter(one) for one in ("self", *parameters)])
    return cst.FunctionDef(
        cst.Name(name), signature, block(body), list(map(cst.Decorator, decorators)), leading_lines=[GAP]
    )


def _with_parameters(function: Any, added: change.AddParameters) -> Any:
    old, new = function.params, [parameter(name, _NONE if added.optional else None) for name in added.names]
    field = "kwonly_params" if old.kwonly_params or isinstance(old.star_arg, cst.Param) else "params"
    return function.with_changes(params=old.with_changes(**{field: appended(getattr(old, field), new)}))


def _taking_results(value: Expression, planned_call: planned.CallMethod) -> Statement:
    """Assigns or returns the wanted results, without a long row of `_` for the others."""
    results, is_returned = planned_call.results, planned_call.returned
    wanted = [at for at, name in enumerate(results) if name]
    if not wanted:
        return line(value)
    first, last, targets = wanted[0], wanted[-1], [cst.Element(cst.Name(name or "_")) for name in results]
    if first == last and len(results) > (1 if is_returned else 2):
        value, targets = (
            cst.Subscript(value, [cst.SubscriptElement(cst.Index(cst.Integer(str(first))))]),
            [targets[first]],
        )
    rest: list[Any] = [cst.StarredElement(cst.Name("_"))]
    if len(targets) - 1 - last >= max(first, 2):
        targets[last + 1 :] = rest
    elif first >= 2 and first != last:
        targets[:first] = rest
    target = cst.Tuple(targets, lpar=[], rpar=[]) if targets[1:] else targets[0].value
    return line(cst.Return(value)) if is_returned else assign([target], value)
