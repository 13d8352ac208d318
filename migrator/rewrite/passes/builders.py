"""Marks the builders of the general form, and writes the module whose step repeats them."""

from __future__ import annotations

from typing import Any

import libcst as cst

from migrator.plan.data.builders import Block, StepModule
from migrator.plan.data.plan import Plan
from migrator.rewrite.base import Walker
from migrator.rewrite.nodes import call, dotted, keyword, listed, parameter
from migrator.rewrite.notes import is_cell_border
from migrator.rewrite.statements import GAP, WIDE_GAP, Statement, assign, block, line, nothing
from migrator.rewrite.trees import Trees, with_ancestors
from migrator.rewrite.writer import Writer

_ABOUT_THE_CLASS = '"""Owns the variables of the `@builder` functions, and computes the outputs that they describe."""'
_ABOUT_THE_STEP = '"""Traced once for each choice of outputs and inputs."""'


class MarkBuilders(Walker, Writer):
    def __init__(self, plan: Plan, trees: Trees) -> None:
        super().__init__(plan, trees)
        assert plan.builders
        self._functions = set(plan.builders.functions)
        self._blocks = {one.statements[0]: one for one in plan.builders.blocks}
        self._modules = {one.before: one for one in plan.builders.modules}
        self.wanted = with_ancestors(plan.builders.statements(), plan.files)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = updated_node if updated_node is original_node else self.trees.carry(original_node, updated_node)
        if isinstance(node, cst.FunctionDef) and self.trees.source_of(node) in self._functions:
            return self.trees.changed(node, decorators=[*node.decorators, self._decorator()])
        if isinstance(node, cst.Module | cst.IndentedBlock):
            body = self._with_builders(list(node.body), WIDE_GAP if isinstance(node, cst.Module) else GAP)
            return self.trees.changed(node, body=body) if len(body) != len(node.body) else node
        return node

    def _decorator(self) -> cst.Decorator:
        return cst.Decorator(self.api("support.builder"))

    def _with_builders(self, old: list[Any], gap: cst.EmptyLine) -> list[Statement]:
        body: list[Statement] = []
        while old:
            source: Any = self.trees.source_of(old[0])
            new = self._module(self._modules[source]) if source in self._modules else []
            if new or source in self._blocks:  # The border of a notebook's cell stays above all that is new.
                lead = list(old[0].leading_lines)
                cut = max((at + 1 for at, one in enumerate(lead) if is_cell_border(one)), default=0)
                body += [nothing(lead[:cut]), *new]
                old[0] = self.trees.changed(old[0], leading_lines=[*[WIDE_GAP] * bool(new), *lead[cut:]])
            if planned := self._blocks.get(source):
                ends = (at for at, one in enumerate(old, 1) if self.trees.source_of(one) is planned.statements[-1])
                count = next(ends)
                body += [*self._enclosed(planned, old[:count], gap), *[nothing()] * count]
                del old[:count]
            else:
                body.append(old.pop(0))
        return body

    def _indented(self, statement: Any, lead: list[cst.EmptyLine]) -> Statement:
        """A blank line at a module's top level counts as indented, and would gain spaces in a function."""
        bare = [one.with_changes(indent=False) if one.indent and not one.comment else one for one in lead]
        return statement if bare == list(statement.leading_lines) else self.trees.changed(statement, leading_lines=bare)

    def _enclosed(self, planned: Block, statements: list[Any], gap: cst.EmptyLine) -> list[Statement]:
        lead = list(statements[0].leading_lines)
        start = next((at for at, one in enumerate(lead) if one.comment), len(lead))
        leads = [lead[start:], *(one.leading_lines for one in statements[1:])]
        inner = [self._indented(*pair) for pair in zip(statements, leads, strict=True)]
        declared = ((cst.Global, planned.module), (cst.Nonlocal, planned.outer))
        opening = [
            line(kind([cst.NameItem(cst.Name(one)) for one in row])) for kind, names in declared for row in _rows(names)
        ]
        closing = [line(cst.Return(_listed(planned.results)))] if planned.results else []
        body = block([*opening, *inner, *closing])
        function = cst.FunctionDef(
            cst.Name(planned.name), cst.Parameters(), body, [self._decorator()], leading_lines=[gap]
        )
        made = call(cst.Name(planned.name))
        use = assign([_listed(planned.results)], made) if planned.results else line(made)
        unset = [line(cst.AnnAssign(cst.Name(one), cst.Annotation(cst.Name("object")))) for one in planned.undeclared]
        return [*unset, function, use.with_changes(leading_lines=[gap])]

    def _module(self, planned: StepModule) -> list[Statement]:
        parameters = cst.Parameters([parameter("self"), parameter("choice")], cst.Param(cst.Name("inputs"), star="*"))
        repeat = call(dotted(cst.Name("self"), "repeat"), cst.Name("choice"), cst.Name("inputs"))
        traced = cst.Decorator(call(self.api("tf.function"), keyword("autograph", cst.Name("False"))))
        body = block([line(cst.SimpleString(_ABOUT_THE_STEP)), line(cst.Return(repeat))])
        step = cst.FunctionDef(cst.Name("step"), parameters, body, [traced], leading_lines=[GAP])
        members, base = block([line(cst.SimpleString(_ABOUT_THE_CLASS)), step]), self.api("support.BuilderModule")
        definition = cst.ClassDef(cst.Name(planned.name), members, [cst.Arg(base)], leading_lines=[WIDE_GAP])
        instance = assign([cst.Name(planned.instance)], call(cst.Name(planned.name)))
        return [definition, instance.with_changes(leading_lines=[WIDE_GAP])]


def _listed(names: tuple[str, ...]) -> Any:
    return listed(list(map(cst.Name, names)))


def _rows(names: tuple[str, ...]) -> list[list[str]]:
    """A declaration cannot be broken over lines, so a long one becomes several."""
    rows: list[list[str]] = []
    for name in names:
        if not rows or len(", ".join([*rows[-1], name])) > 80:
            rows.append([])
        rows[-1].append(name)
    return rows
