"""Code that a step executes as a whole may use an input which that step lacks. Such statements get a guard."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.trace import Execution, Use
from migrator.analyse.values import Holder, Node, nodes_in, options, upstream
from migrator.plan.edits import Edits, Guard, use
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.restating import name_inner_call
from migrator.plan.flow.units import encloses
from migrator.plan.replay.effects import GROUPS, Effects
from migrator.plan.retries import split_around, split_if_scope

_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return)
_LAZY = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.IfExp, ast.BoolOp)


class Guards:
    def __init__(self, effects: Effects, demands: list[Demand]) -> None:
        self.effects = effects
        self.facts = facts = effects.facts
        self.operands: dict[ast.stmt, dict[str, ast.AST]] = defaultdict(dict)
        self.static_uses: list[Use] = []  # of the shape of a tensor that may be missing
        self.own_records: set[ast.stmt] = set()
        self.executions: dict[ast.stmt, list[Execution]] = defaultdict(list)
        missing = {demand: self._missing(demand) for demand in demands}
        for demand, absent in missing.items():
            for execution in demand.executions if absent else ():
                if not absent.isdisjoint(facts.nodes[execution]):
                    split_if_scope(execution)
        for demand, absent in missing.items():
            self._covered: list[Execution] = []
            for execution in demand.all_executions if absent else ():
                self._guard_unit(execution, demand, absent)
            self._check_containers(demand)
        for execution in facts.trace.executions if self.operands else ():
            if execution.node in self.operands:
                assert isinstance(execution.node, ast.stmt)
                self.executions[execution.node].append(execution)
        for demand, absent in missing.items():
            self._check(demand, absent)

    def _missing(self, demand: Demand) -> set[Node]:
        assert demand.run
        unpicked = [node for node in demand.run.nodes if "selected" not in node.traits or len(demand.run.nodes) == 1]
        given = {*demand.run.surely_fed, *(demand.sure & upstream(unpicked))}
        absent = {
            n for n in self.facts.trace.nodes if n.kind == "input" and n not in given and not n.op.endswith("default")
        }
        for execution in demand.all_executions if absent else ():
            for node in self.facts.nodes[execution]:
                if node not in demand.fed_tensors and not absent.isdisjoint(node.inputs):
                    absent.add(node)
        return absent

    def _guard_unit(self, unit: Execution, demand: Demand, absent: set[Node]) -> None:
        lacking = [
            node
            for node in self.facts.nodes[unit]
            if node in absent
            and not self.effects.is_in_postponed(node)
            and node.op not in GROUPS
            and not _takes_none(node)
        ]
        covered: list[Execution] = []
        for node in lacking:
            if any(execution.covers(node.time) for execution in covered) or node.op in ("collection",):
                continue
            chain = [execution for execution in node.execution.chain() if execution.start >= unit.start]
            statement = next((one for one in reversed(chain) if self._try(one, unit, demand, absent)), None)
            if statement is None:
                name_inner_call(node, self.facts.trace)
                split_around(node.execution, unit)
                advice = "build that part in a statement of its own, or feed the placeholder in every run"
                refuse(
                    node,
                    f"this uses a placeholder that the run at line {demand.run.node.lineno} does not feed; {advice}",
                )  # type: ignore[union-attr]
            covered.append(statement)
        self._covered += covered
        for found in self.facts.inspections[unit]:
            if found.value in absent and not any(execution.covers(found.time) for execution in covered):
                if found.how in ("shape", "name", "op"):
                    self.static_uses.append(found)
                elif found.how in ("none", "test"):
                    test = found.execution.node
                    if not isinstance(test, ast.If) or test.orelse:
                        refuse(found, "this tests for a tensor that some runs do not feed, and would now find None")
                    self.own_records.add(test)

    def _try(self, statement: Execution, unit: Execution, demand: Demand, absent: set[Node]) -> bool:
        node = statement.node
        made = [one for one in self.facts.nodes[unit] if statement.covers(one.time)]
        if not isinstance(node, _SIMPLE) or any(
            one in demand.sure or one in demand.nodes and one not in absent for one in self._given_by(statement, unit)
        ):
            return False
        operands = self._operands(statement, unit, absent)
        if not operands:  # A list of missing tensors, say: what showed that before still shows it.
            earlier = [
                one for one in self.facts.uses[unit] if one.frame is statement.frame and one.time < statement.start
            ]
            tested = {part for parts in self.operands.values() for part in parts.values()}
            operands = [
                one
                for one in earlier
                if one.node in tested and getattr(one.value, "kind", "") == "input" and one.value in absent
            ]
        wanting = {one for one in made if one in absent}
        for operand in operands:
            reached = {one for one in wanting if not upstream([one]).isdisjoint(nodes_in(operand.value))}
            if reached:
                wanting -= reached
                self.operands[node].setdefault(ast.dump(operand.node), operand.node)
        if wanting:
            self.operands.pop(node, None)
        return not wanting

    def _given_by(self, statement: Execution, unit: Execution) -> list[Node]:
        """What later code would lack without the statement. Its variables exist anyway, unless it is what names them."""
        values = [
            one.value
            for one in self.facts.definitions[unit]
            if one.execution is statement and self.facts.slots.of(one).kind not in ("kept", "owned")
        ]
        values += [value for one in self.facts.mutations[unit] if statement.covers(one.time) for value in one.added]
        values += statement.frame.results if isinstance(statement.node, ast.Return) else []
        named = {held for value in values for held in self.facts.contents(value)}
        return [
            one
            for one in self.facts.between(self.facts.nodes[unit], statement)
            if one.kind != "variable" or one in named
        ]

    def _operands(self, statement: Execution, unit: Execution, absent: set[Node]) -> list[Use]:
        found = []
        for one in self.facts.uses[unit]:
            if one.frame is statement.frame and statement.covers(one.time) and encloses(statement.node, one.node):
                values = options(one.value)
                is_older = all(isinstance(value, Node) and value.time < statement.start for value in values)
                if (
                    is_older
                    and not absent.isdisjoint(values)
                    and not any(isinstance(part, ast.Call) for part in ast.walk(one.node))
                ):
                    lazy = [
                        part
                        for part in one.file.ancestors(one.node)
                        if isinstance(part, _LAZY) and encloses(statement.node, part)
                    ]
                    bound = {
                        n.id
                        for part in lazy
                        for n in ast.walk(part)
                        if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
                    }
                    if not any(isinstance(n, ast.Name) and n.id in bound for n in ast.walk(one.node)):
                        found.append(one)
        return sorted(found, key=lambda one: getattr(one.value, "kind", "") != "input")

    def _check_containers(self, demand: Demand) -> None:
        """A missing tensor is None, which code can pass on. A missing list or object is not so harmless."""
        for statement in self._covered:
            for made in self.facts.between(self.facts.trace.definitions, statement):
                if (
                    made.execution is statement
                    and isinstance(made.value, Holder)
                    and self.facts.holds_traced(made.value)
                ):
                    for read in self.facts.slots.of(made).reads:
                        is_used = isinstance(
                            read.file.parents[read.node],
                            ast.Attribute | ast.Subscript | ast.For | ast.comprehension | ast.Call | ast.Starred,
                        )
                        runs = (
                            made in read.definitions and self.facts.outermost(read.execution) in demand.all_executions
                        )
                        if runs and is_used and not any(one.covers(read.time) for one in self._covered):
                            split_around(statement, self.facts.outermost(statement) or statement)
                            refuse(
                                read,
                                f"some runs lack an input of `{read.name}`, and still pass through here; feed it in every run",
                            )

    def _check(self, demand: Demand, absent: set[Node]) -> None:
        """A guard is written once, so it must be right for every call that reaches it."""
        for statement, operands in self.operands.items():
            for execution in self.executions[statement]:
                unit = self.facts.outermost(execution)
                if unit is None or unit not in demand.all_executions:
                    continue
                uses = [
                    one
                    for one in self.facts.uses[unit]
                    if one.node in operands.values() and one.frame is execution.frame
                ]
                skips = any(one.value in absent for one in uses if execution.covers(one.time)) or not uses
                if skips and not demand.sure.isdisjoint(self._given_by(execution, unit)):
                    refuse(execution, "one run needs this statement, and another lacks an input of it; split it in two")

    def edit(self, edits: Edits, recorded: set[Execution]) -> None:
        for statement in self.own_records:
            edits.guarded[statement] = Guard([f'with {use("own_record")}("line {statement.lineno}"):'])
        for statement, operands in self.operands.items():
            tests = " and ".join(f"{edits.bare(operand)} is not None" for operand in operands.values())
            guard = edits.guarded.setdefault(statement, Guard([]))
            guard.headers.insert(0, f"if {tests}:")
            if any(execution in recorded for execution in self.executions[statement]):
                label = ast.unparse(
                    getattr(statement, "targets", [getattr(statement, "target", ast.Name("guarded"))])[0]
                )
                guard.headers.append(f"with {use('own_record')}({label!r}):".replace("'", '"'))
            if isinstance(statement, ast.Return):
                guard.otherwise.append("return None")
            elif targets := self._targets(statement):
                guard.otherwise.append(" = ".join([*map(edits.code, targets), "None"]))

    def _targets(self, statement: ast.stmt) -> list[ast.AST]:
        whole = getattr(statement, "targets", [statement.target] if hasattr(statement, "target") else [])
        parts = [
            part for target in whole for part in (target.elts if isinstance(target, ast.Tuple | ast.List) else [target])
        ]
        lasting = {
            definition.node
            for execution in self.executions[statement]
            if (unit := self.facts.outermost(execution))
            for definition in self.facts.definitions[unit]
            if self.facts.slots.of(definition).kind in ("kept", "owned")
            and not self.facts.holds_traced(definition.value)
        }
        return [part for part in parts if part not in lasting and not isinstance(part, ast.Starred | ast.Tuple)]


def _takes_none(node: Node) -> bool:
    """The gradients of a missing loss are a list of None, so that code can still pair them with variables."""
    return (
        node.op in ("compute_gradients", "tf.gradients")
        and bool(node.sources)
        and all(one.kind == "variable" for one in node.sources)
    )
