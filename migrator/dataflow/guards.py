"""Code that a step executes as a whole may use an input which that step lacks. Such statements get a guard."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace

from migrator.analyse.sources import File, names_in
from migrator.analyse.trace import Definition, Execution, Mutation, Read, Use
from migrator.analyse.values import Holder, Map, Node, Seq, is_data, is_none, nodes_in, options, upstream
from migrator.dataflow.effects import GROUPS, Schedule
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import Cause, Obstacle, place_of, problem_at, refuse
from migrator.dataflow.options import needed_once_made
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.symbols import LASTING
from migrator.dataflow.syntax import DISPLAYS, LAZY, has_call, stored_names
from migrator.dataflow.units import encloses

_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return)
_LOOKS_INSIDE = (ast.Attribute, ast.Subscript, ast.For, ast.comprehension, ast.Call, ast.Starred)
_PURE_TRAITS = {"random", "variables", "scopes", "records", "calls"}


@dataclass(frozen=True, eq=False, repr=False)
class Guards:
    tested: Mapping[ast.stmt, Mapping[str, ast.AST]]  # for each statement, the expressions that must not be None
    static_uses: list[Use]  # of the shape of a tensor that may be missing
    own_tests: Set[ast.stmt]  # the author's own `if x is not None`, which some steps now pass over


def find_guards(
    subgraphs: list[Subgraph], facts: Facts, selected: Set[Node], schedule: Schedule
) -> tuple[Guards, list[Obstacle]]:
    required = {node for node in facts.trace.nodes if node.kind == "input" and not node.op.endswith("default")}
    missing = dict(_missing(subgraph, required, selected, facts) for subgraph in subgraphs)
    lacking = {subgraph: absent for subgraph, absent in missing.items() if absent}
    finder = _Finder(facts, schedule)
    for subgraph, absent in lacking.items():
        scopes = (one for one in subgraph.executions if one.only_names and not absent.isdisjoint(facts.nodes[one]))
        finder.obstacles += [Obstacle(Cause.MIXED_SCOPE, scope) for scope in scopes]
    for subgraph, absent in () if finder.obstacles else lacking.items():
        finder.guard(subgraph, absent)
    for subgraph, absent in () if finder.obstacles else missing.items():
        finder.check(subgraph, absent)
    return Guards(dict(finder.tested), finder.static_uses, finder.own_tests), finder.obstacles


def _missing(subgraph: Subgraph, required: set[Node], selected: Set[Node], facts: Facts) -> tuple[Subgraph, set[Node]]:
    """The placeholders that the run may leave out, and all that its step would compute from them.

    The subgraph that comes with them is no longer sure of those that only some options need.
    """
    run = subgraph.its_run
    unpicked = {node for node in run.nodes if node not in selected or len(run.nodes) == 1}
    reached = needed = upstream(unpicked) & set(subgraph.sure)
    if (required & reached).difference(run.surely_fed):
        needed = needed_once_made(unpicked, reached, facts, [run])
    absent = required.difference(run.surely_fed, needed)
    replaced: set[Node] = set()  # The step computes these for other calls. Here the feed takes their place.
    for execution in subgraph.all_executions if absent else ():
        for node in facts.nodes[execution]:
            inputs = set(node.inputs) - subgraph.uncollected if node.op == "collection" else node.inputs
            if not absent.isdisjoint(inputs) and (node not in needed or node in subgraph.fed_tensors):
                (replaced if node in subgraph.fed_tensors else absent).add(node)
    return replace(subgraph, sure=subgraph.sure - (absent & reached)), absent | replaced


class _Finder:
    def __init__(self, facts: Facts, schedule: Schedule) -> None:
        self.facts, self.schedule = facts, schedule
        self.tested: dict[ast.stmt, dict[str, ast.AST]] = defaultdict(dict)
        self.static_uses: list[Use] = []
        self.own_tests: set[ast.stmt] = set()
        self.obstacles: list[Obstacle] = []
        self._fetched = {node for run in facts.trace.runs for node in run.nodes}

    def guard(self, subgraph: Subgraph, absent: set[Node]) -> None:
        """Guards the statements that would fail in this subgraph's step."""
        covered: list[Execution] = []
        for unit in subgraph.all_executions:
            for node in self.facts.nodes[unit]:
                if node in absent and self._fails_on_none(node) and not _covers(covered, node.time):
                    covered.append(self._guard_around(node, unit, subgraph, absent))
            for found in self.facts.inspections[unit]:
                if found.value in absent and not _covers(covered, found.time):
                    self._note_inspection(found)
        for statement in covered:
            for made in self.facts.between(self.facts.trace.definitions, statement):
                if made.execution is statement and isinstance(made.value, Holder):
                    self._check_container(made, subgraph, covered)
                if made.execution is statement and is_data(made.value) and not is_none(made.value):
                    self._check_number(made, subgraph, covered)
            for change in self.facts.between(self.facts.trace.mutations, statement):
                self._check_filled(change, subgraph, covered)

    def _note_inspection(self, found: Use) -> None:
        if found.how in ("shape", "name", "op"):
            self.static_uses.append(found)
        elif found.how in ("none", "test"):
            if not isinstance(test := found.execution.node, ast.If) or test.orelse:
                refuse(found, "this tests for a tensor that some runs do not feed, and would now find None")
            self.own_tests.add(test)

    def _fails_on_none(self, node: Node) -> bool:
        """The gradients of a missing loss are a list of None, so that code can still pair them with variables."""
        is_gradient = node.op in ("compute_gradients", "tf.gradients") and bool(node.sources)
        takes_none = is_gradient and all(source.kind == "variable" for source in node.sources)
        return not (takes_none or node.op in (*GROUPS, "collection") or self.schedule.is_in_postponed(node))

    def _guard_around(self, node: Node, unit: Execution, subgraph: Subgraph, absent: set[Node]) -> Execution:
        """Guards the outermost statement around the node that the run can do without."""
        for statement in reversed([one for one in node.execution.chain() if one.start >= unit.start]):
            if self._try(statement, unit, subgraph, absent):
                return statement
        cause = f"this uses a placeholder that the run at {place_of(subgraph.its_run)} does not feed"
        advice = "build that part in a statement of its own, or feed the placeholder in every run"
        self.obstacles.append(Obstacle(Cause.UNFED_INPUT, node, problem_at(node, f"{cause}; {advice}")))
        return unit

    def _try(self, statement: Execution, unit: Execution, subgraph: Subgraph, absent: set[Node]) -> bool:
        """Guards the statement, if tests of its operands can tell when it lacks something."""
        node = statement.node
        if not isinstance(node, _SIMPLE) or self._makes_wanted_cell(statement, subgraph):
            return False
        wanted = subgraph.nodes - absent
        if self._passes_on_container(statement, unit, wanted):
            return False
        if any(given in wanted or _is_needed(given, subgraph) for given in self._given_by(statement, unit)):
            return False
        wanting = [made for made in self.facts.between(self.facts.nodes[unit], statement) if made in absent]
        for operand in self._operands(statement, unit, absent) or self._tested_earlier(statement, unit, absent):
            reached = self.facts.downstream(nodes_in(operand.value)) if wanting else set()
            if not reached.isdisjoint(wanting):
                wanting = [made for made in wanting if made not in reached]
                self.tested[node].setdefault(ast.dump(operand.node), operand.node)
        if wanting:
            self.tested.pop(node, None)
        return not wanting

    def _passes_on_container(self, statement: Execution, unit: Execution, wanted: Set[Node]) -> bool:
        """Whether None in place of its result would fail to unpack, or would lose an older tensor that is in there."""
        if isinstance(statement.node, ast.Return):
            return any(isinstance(one, Seq | Map) for result in statement.frame.results for one in options(result))
        value = getattr(statement.node, "value", None)
        within = self.facts.between(self.facts.uses[unit], statement)
        uses = (found for found in within if found.execution is statement and found.value in wanted)
        return any(_is_item_of(found.node, value, statement.file) for found in uses)

    def _makes_wanted_cell(self, statement: Execution, subgraph: Subgraph) -> bool:
        """A first state needs the cell, but not all that the cell was made from."""
        made = self.facts.between(self.facts.trace.specials, statement)
        if not any(special.kind == "cell" for special in made):
            return False
        sites = {node.site for node in subgraph.sure}
        asked = (use.value for use in self.facts.trace.inspections if use.node in sites)
        return any(held in made for value in asked for held in self.facts.contents(value))

    def _tested_earlier(self, statement: Execution, unit: Execution, absent: set[Node]) -> list[Use]:
        """For a list of missing tensors, say: the inputs that showed that before still show it."""
        tested = {part for parts in self.tested.values() for part in parts.values()}
        earlier = (use for use in self.facts.uses[unit] if use.frame is statement.frame and use.time < statement.start)
        return [found for found in earlier if found.node in tested and _is_input(found) and found.value in absent]

    def _given_by(self, statement: Execution, unit: Execution) -> list[Node]:
        """What later code would lack without the statement. Its variables exist anyway, unless it names them."""
        facts = self.facts
        own = (made for made in facts.between(facts.definitions[unit], statement) if made.execution is statement)
        values = [definition.value for definition in own if facts.symbols.of(definition).kind not in LASTING]
        values += [value for change in facts.mutations[unit] if statement.covers(change.time) for value in change.added]
        if isinstance(statement.node, ast.Return):
            values += statement.frame.results
        named = {held for value in values for held in facts.contents(value)}
        made = facts.between(facts.nodes[unit], statement)
        return [node for node in made if node in named or not self._stays_within(node, statement)]

    def _stays_within(self, node: Node, statement: Execution) -> bool:
        users = self.facts.consumers[node]
        is_operand = node.kind == "tensor" and bool(users) and all(statement.covers(user.time) for user in users)
        return node.kind == "variable" or (is_operand and node.traits <= _PURE_TRAITS and node not in self._fetched)

    def _operands(self, statement: Execution, unit: Execution, absent: set[Node]) -> list[Use]:
        """The expressions in the statement that may be None before it starts, placeholders first."""
        operands = []
        for found in self.facts.between(self.facts.uses[unit], statement):
            if found.frame is statement.frame:
                values = options(found.value)
                is_older = all(isinstance(value, Node) and value.time < statement.start for value in values)
                if is_older and not absent.isdisjoint(values) and _can_be_tested_before(found, statement.node):
                    operands.append(found)
        return sorted(operands, key=lambda operand: not _is_input(operand))

    def _check_container(self, made: Definition, subgraph: Subgraph, covered: list[Execution]) -> None:
        """A missing tensor is None, which code can pass on. A missing list or object is not so harmless."""
        for read in self._unguarded_reads(made, subgraph, covered) if self.facts.holds_traced(made.value) else ():
            if isinstance(read.file.parents[read.node], _LOOKS_INSIDE):
                self._note_unfed(made, read)

    def _check_number(self, made: Definition, subgraph: Subgraph, covered: list[Execution]) -> None:
        """A plain value that comes with a missing tensor, as from `loss, size = head(x)`, would be None too."""
        is_local = self.facts.symbols.of(made).kind not in LASTING
        for read in self._unguarded_reads(made, subgraph, covered) if is_local else ():
            self._note_unfed(made, read)

    def _check_filled(self, change: Mutation, subgraph: Subgraph, covered: list[Execution]) -> None:
        """A list that only guarded statements fill stays empty, and has no last item."""
        holder = change.holder
        if isinstance(holder, Seq) and all(_covers(covered, time) for time, _ in holder.history):
            for made in self.facts.names_of[holder]:
                for read in self._unguarded_reads(made, subgraph, covered):
                    if isinstance(read.file.parents[read.node], ast.Subscript) and read.time > change.time:
                        self._note_unfed(made, read)

    def _unguarded_reads(self, made: Definition, subgraph: Subgraph, covered: list[Execution]) -> Iterator[Read]:
        for read in self.facts.symbols.of(made).reads:
            runs = made in read.definitions and self.facts.outermost(read.execution) in subgraph.all_executions
            if runs and (not _covers(covered, read.time) or self._is_in_first_test(read)):
                yield read

    def _is_in_first_test(self, read: Read) -> bool:
        """As `ends` is in the guard `ends["logits"] is not None`."""
        first = next(iter(self.tested.get(read.file.statement_of(read.node), {}).values()), None)
        return first is not None and first is not read.node and encloses(first, read.node)

    def _note_unfed(self, made: Definition, read: Read) -> None:
        message = f"some runs lack an input of `{read.name}`, and still pass through here; feed it in every run"
        self.obstacles.append(Obstacle(Cause.UNFED_CONTAINER, made, problem_at(read, message)))

    def check(self, subgraph: Subgraph, absent: set[Node]) -> None:
        """A guard is written once, so it must be right for every call that reaches it."""
        passed = set(subgraph.all_executions)
        for statement, operands in self.tested.items():
            tested = set(operands.values())
            for execution in self.facts.executions[statement]:
                if (unit := self.facts.outermost(execution)) is None or unit not in passed:
                    continue
                uses = [one for one in self.facts.uses[unit] if one.node in tested and one.frame is execution.frame]
                skips = not uses or any(one.value in absent for one in uses if execution.covers(one.time))
                if skips and any(_is_needed(node, subgraph) for node in self._given_by(execution, unit)):
                    refuse(execution, "one run needs this statement, and another lacks an input of it; split it in two")


def _is_needed(node: Node, subgraph: Subgraph) -> bool:
    """Whether the step itself must compute it."""
    return node in subgraph.sure and node not in subgraph.fed_tensors


def _is_item_of(node: ast.AST, whole: ast.AST | None, file: File) -> bool:
    while isinstance(file.parents.get(node), DISPLAYS):
        if (node := file.parents[node]) is whole:
            return True
    return False


def _covers(statements: list[Execution], time: int) -> bool:
    return any(statement.covers(time) for statement in statements)


def _is_input(found: Use) -> bool:
    return getattr(found.value, "kind", "") == "input"


def _can_be_tested_before(operand: Use, statement: ast.AST) -> bool:
    """Whether the operand calls nothing, and needs no name that the statement binds on the way to it."""
    if not encloses(statement, operand.node) or has_call(operand.node):
        return False
    around = (outer for outer in operand.file.ancestors(operand.node) if encloses(statement, outer))
    return stored_names(outer for outer in around if isinstance(outer, LAZY)).isdisjoint(names_in(operand.node))
