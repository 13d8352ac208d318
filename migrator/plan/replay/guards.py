"""Code that a step executes as a whole may use an input which that step lacks. Such statements get a guard."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import File
from migrator.analyse.trace import Definition, Execution, Use
from migrator.analyse.values import Holder, Map, Node, Seq, nodes_in, options, upstream
from migrator.plan.edits import Edits, Guard, use
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.units import encloses
from migrator.plan.replay.effects import GROUPS, Effects
from migrator.plan.replay.host_changes import LASTING
from migrator.plan.restate.expressions import DISPLAYS, name_inner_call, name_item
from migrator.plan.retries import split_around, split_if_scope

_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return)
_LAZY = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.IfExp, ast.BoolOp)
_LOOKS_INSIDE = (ast.Attribute, ast.Subscript, ast.For, ast.comprehension, ast.Call, ast.Starred)


class Guards:
    def __init__(self, effects: Effects, demands: list[Demand]) -> None:
        self.effects, self.facts = effects, effects.facts
        self.operands: dict[ast.stmt, dict[str, ast.AST]] = defaultdict(dict)
        self.static_uses: list[Use] = []  # of the shape of a tensor that may be missing
        self.own_records: set[ast.stmt] = set()
        self.executions: dict[ast.stmt, list[Execution]] = defaultdict(list)
        self._fetched = {node for run in self.facts.trace.runs for node in run.nodes}
        self._plan(demands)

    def _plan(self, demands: list[Demand]) -> None:
        trace = self.facts.trace
        required = {node for node in trace.nodes if node.kind == "input" and not node.op.endswith("default")}
        missing = {demand: self._missing(demand, required) for demand in demands}
        lacking = {demand: absent for demand, absent in missing.items() if absent}
        for demand, absent in lacking.items():
            for execution in demand.executions:
                if not absent.isdisjoint(self.facts.nodes[execution]):
                    split_if_scope(execution)
        for demand, absent in lacking.items():
            covered: list[Execution] = []
            for execution in demand.all_executions:
                covered += self._guard_unit(execution, demand, absent)
            self._check_containers(demand, covered)
        if not self.operands:
            return
        for execution in trace.executions:
            if isinstance(execution.node, ast.stmt) and execution.node in self.operands:
                self.executions[execution.node].append(execution)
        for demand, absent in missing.items():
            self._check(demand, absent)

    def _missing(self, demand: Demand, required: set[Node]) -> set[Node]:
        """The placeholders that the run may leave out, and all that its step would compute from them."""
        assert demand.run
        unpicked = [node for node in demand.run.nodes if "selected" not in node.traits or len(demand.run.nodes) == 1]
        absent = required.difference(demand.run.surely_fed, demand.sure & upstream(unpicked))
        if not absent:
            return absent
        replaced: set[Node] = set()  # The step computes these for other calls. Here the feed takes their place.
        for execution in demand.all_executions:
            for node in self.facts.nodes[execution]:
                operands = set(node.inputs) - demand.uncollected if node.op == "collection" else node.inputs
                if not absent.isdisjoint(operands):
                    (replaced if node in demand.fed_tensors else absent).add(node)
        return absent | replaced

    def _guard_unit(self, unit: Execution, demand: Demand, absent: set[Node]) -> list[Execution]:
        """Guards the statements of a unit that would fail, and returns them."""
        covered: list[Execution] = []
        for node in self.facts.nodes[unit]:
            if node in absent and self._fails_on_none(node) and not _covers(covered, node.time):
                covered.append(self._guard_around(node, unit, demand, absent))
        for found in self.facts.inspections[unit]:
            if found.value not in absent or _covers(covered, found.time):
                continue
            if found.how in ("shape", "name", "op"):
                self.static_uses.append(found)
            elif found.how in ("none", "test"):
                test = found.execution.node
                if not isinstance(test, ast.If) or test.orelse:
                    refuse(found, "this tests for a tensor that some runs do not feed, and would now find None")
                self.own_records.add(test)
        return covered

    def _fails_on_none(self, node: Node) -> bool:
        return not (node.op in (*GROUPS, "collection") or _takes_none(node) or self.effects.is_in_postponed(node))

    def _guard_around(self, node: Node, unit: Execution, demand: Demand, absent: set[Node]) -> Execution:
        """Guards the outermost statement around the node that the run can do without."""
        chain = [execution for execution in node.execution.chain() if execution.start >= unit.start]
        for statement in reversed(chain):
            if self._try(statement, unit, demand, absent):
                return statement
        name_item(node, unit)
        name_inner_call(node, self.facts.trace)
        split_around(node.execution, unit)
        assert demand.run
        line = getattr(demand.run.node, "lineno", 1)
        advice = "build that part in a statement of its own, or feed the placeholder in every run"
        refuse(node, f"this uses a placeholder that the run at line {line} does not feed; {advice}")

    def _try(self, statement: Execution, unit: Execution, demand: Demand, absent: set[Node]) -> bool:
        """Guards the statement, if tests of its operands can tell when it lacks something."""
        node = statement.node
        if not isinstance(node, _SIMPLE) or self._makes_wanted_cell(statement, demand):
            return False
        if self._passes_on_container(statement, unit, demand.nodes - absent):
            return False
        for given in self._given_by(statement, unit):
            if given in _needed(demand) or (given in demand.nodes and given not in absent):
                return False
        wanting = {made for made in self.facts.nodes[unit] if made in absent and statement.covers(made.time)}
        for operand in self._operands(statement, unit, absent) or self._tested_earlier(statement, unit, absent):
            sources = nodes_in(operand.value)
            if reached := {made for made in wanting if not upstream([made]).isdisjoint(sources)}:
                wanting -= reached
                self.operands[node].setdefault(ast.dump(operand.node), operand.node)
        if wanting:
            self.operands.pop(node, None)
        return not wanting

    def _passes_on_container(self, statement: Execution, unit: Execution, wanted: set[Node]) -> bool:
        """Whether None in place of its result would fail to unpack, or would lose an older tensor that is in there."""
        if isinstance(statement.node, ast.Return):
            return any(isinstance(one, Seq | Map) for result in statement.frame.results for one in options(result))
        value = getattr(statement.node, "value", None)
        uses = (found for found in self.facts.uses[unit] if found.execution is statement and found.value in wanted)
        return any(_is_item_of(found.node, value, statement.file) for found in uses)

    def _makes_wanted_cell(self, statement: Execution, demand: Demand) -> bool:
        """A first state needs the cell, but not all that the cell was made from."""
        made = self.facts.between(self.facts.trace.specials, statement)
        if not any(special.kind == "cell" for special in made):
            return False
        asked = (
            use.value for use in self.facts.trace.inspections if any(node.site is use.node for node in demand.sure)
        )
        return any(held in made for value in asked for held in self.facts.contents(value))

    def _tested_earlier(self, statement: Execution, unit: Execution, absent: set[Node]) -> list[Use]:
        """For a list of missing tensors, say: the inputs that showed that before still show it."""
        tested = {part for parts in self.operands.values() for part in parts.values()}
        uses = self.facts.uses[unit]
        earlier = (found for found in uses if found.frame is statement.frame and found.time < statement.start)
        return [found for found in earlier if found.node in tested and _is_input(found) and found.value in absent]

    def _given_by(self, statement: Execution, unit: Execution) -> list[Node]:
        """What later code would lack without the statement. Its variables exist anyway, unless it names them."""
        facts = self.facts
        own = (definition for definition in facts.definitions[unit] if definition.execution is statement)
        values = [definition.value for definition in own if facts.slots.of(definition).kind not in LASTING]
        for change in facts.mutations[unit]:
            if statement.covers(change.time):
                values += change.added
        if isinstance(statement.node, ast.Return):
            values += statement.frame.results
        named = {held for value in values for held in facts.contents(value)}
        made = facts.between(facts.nodes[unit], statement)
        return [node for node in made if node in named or not self._stays_within(node, statement)]

    def _stays_within(self, node: Node, statement: Execution) -> bool:
        if node.kind == "variable":
            return True
        users = self.effects.consumers[node]
        is_operand = node.kind == "tensor" and bool(users) and all(statement.covers(user.time) for user in users)
        return (
            is_operand
            and node.traits <= {"random", "variables", "scopes", "records", "calls"}
            and node not in self._fetched
        )

    def _operands(self, statement: Execution, unit: Execution, absent: set[Node]) -> list[Use]:
        """The expressions in the statement that may be None before it starts, placeholders first."""
        operands = []
        for found in self.facts.uses[unit]:
            if found.frame is not statement.frame or not statement.covers(found.time):
                continue
            values = options(found.value)
            is_older = all(isinstance(value, Node) and value.time < statement.start for value in values)
            if is_older and not absent.isdisjoint(values) and _can_be_tested_before(found, statement.node):
                operands.append(found)
        return sorted(operands, key=lambda operand: not _is_input(operand))

    def _check_containers(self, demand: Demand, covered: list[Execution]) -> None:
        """A missing tensor is None, which code can pass on. A missing list or object is not so harmless."""
        for statement in covered:
            for made in self.facts.between(self.facts.trace.definitions, statement):
                is_container = made.execution is statement and isinstance(made.value, Holder)
                if is_container and self.facts.holds_traced(made.value):
                    self._check_reads(made, demand, covered)

    def _check_reads(self, made: Definition, demand: Demand, covered: list[Execution]) -> None:
        for read in self.facts.slots.of(made).reads:
            runs = made in read.definitions and self.facts.outermost(read.execution) in demand.all_executions
            if runs and isinstance(read.file.parents[read.node], _LOOKS_INSIDE) and not _covers(covered, read.time):
                split_around(made.execution, self.facts.outermost(made.execution) or made.execution)
                cause = f"some runs lack an input of `{read.name}`, and still pass through here"
                refuse(read, f"{cause}; feed it in every run")

    def _check(self, demand: Demand, absent: set[Node]) -> None:
        """A guard is written once, so it must be right for every call that reaches it."""
        passed = set(demand.all_executions)
        for statement, operands in self.operands.items():
            tested = set(operands.values())
            for execution in self.executions[statement]:
                unit = self.facts.outermost(execution)
                if unit is None or unit not in passed:
                    continue
                uses = [one for one in self.facts.uses[unit] if one.node in tested and one.frame is execution.frame]
                skips = not uses or any(one.value in absent for one in uses if execution.covers(one.time))
                if skips and not _needed(demand).isdisjoint(self._given_by(execution, unit)):
                    refuse(execution, "one run needs this statement, and another lacks an input of it; split it in two")

    def edit(self, edits: Edits, recorded: set[Execution]) -> None:
        for statement in self.own_records:
            edits.guarded[statement] = Guard([f'with {use("own_record")}("line {statement.lineno}"):'])
        for statement, operands in self.operands.items():
            tests = " and ".join(f"{edits.bare(operand)} is not None" for operand in operands.values())
            guard = edits.guarded.setdefault(statement, Guard([]))
            guard.headers.insert(0, f"if {tests}:")
            if any(execution in recorded for execution in self.executions[statement]):
                assigned = _assigned(statement)
                label = ast.unparse(assigned[0]) if assigned else "guarded"
                guard.headers.append(f"with {use('own_record')}({label!r}):".replace("'", '"'))
            if isinstance(statement, ast.Return):
                guard.otherwise.append("return None")
            elif targets := self._targets(statement):
                guard.otherwise.append(" = ".join([*map(edits.code, targets), "None"]))

    def _targets(self, statement: ast.stmt) -> list[ast.AST]:
        """What becomes None when the statement is passed over. Host state keeps its value."""
        facts = self.facts
        parts: list[ast.expr] = []
        for target in _assigned(statement):
            parts += target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
        lasting = set()
        for unit in filter(None, map(facts.outermost, self.executions[statement])):
            for definition in facts.definitions[unit]:
                if facts.slots.of(definition).kind in LASTING and not facts.holds_traced(definition.value):
                    lasting.add(definition.node)
        return [part for part in parts if part not in lasting and not isinstance(part, ast.Starred | ast.Tuple)]


def _needed(demand: Demand) -> set[Node]:
    """What the step itself must compute."""
    return demand.sure - demand.fed_tensors if demand.fed_tensors else demand.sure


def _assigned(statement: ast.stmt) -> list[ast.expr]:
    if isinstance(statement, ast.AugAssign | ast.AnnAssign):
        return [statement.target]
    return statement.targets if isinstance(statement, ast.Assign) else []


def _is_item_of(node: ast.AST, whole: ast.AST | None, file: File) -> bool:
    while isinstance(file.parents.get(node), DISPLAYS):
        node = file.parents[node]
        if node is whole:
            return True
    return False


def _covers(statements: list[Execution], time: int) -> bool:
    return any(statement.covers(time) for statement in statements)


def _is_input(found: Use) -> bool:
    return getattr(found.value, "kind", "") == "input"


def _can_be_tested_before(operand: Use, statement: ast.AST) -> bool:
    """Whether the operand calls nothing, and needs no name that the statement binds on the way to it."""
    parts = list(ast.walk(operand.node))
    if not encloses(statement, operand.node) or any(isinstance(part, ast.Call) for part in parts):
        return False
    bound: set[str] = set()
    for outer in operand.file.ancestors(operand.node):
        if isinstance(outer, _LAZY) and encloses(statement, outer):
            names = (node for node in ast.walk(outer) if isinstance(node, ast.Name))
            bound.update(name.id for name in names if isinstance(name.ctx, ast.Store))
    return not any(isinstance(part, ast.Name) and part.id in bound for part in parts)


def _takes_none(node: Node) -> bool:
    """The gradients of a missing loss are a list of None, so that code can still pair them with variables."""
    if node.op not in ("compute_gradients", "tf.gradients") or not node.sources:
        return False
    return all(source.kind == "variable" for source in node.sources)
