"""The order of effects. One runs where it stands if each step that passes there wants it, or waits or is skipped."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from migrator.analyse.sources import File, per_node
from migrator.analyse.trace import Execution, Frame, Problem
from migrator.analyse.values import COLLECTIONS, Instance, Node, Special, Value, nodes_in, upstream
from migrator.dataflow.dependencies import Dependencies
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped
from migrator.dataflow.obstacles import Cause, Obstacle, place_of, problem_at, refuse
from migrator.dataflow.subgraphs import Subgraph
from migrator.dataflow.units import Unit, encloses
from migrator.findings import Code

GROUPS = ("tf.group", "tf.no_op")
_BRANCHING = ("tf.cond", "tf.case", "tf.while_loop")
_BUNDLES = (*GROUPS, *COLLECTIONS)  # They only stand for their inputs.


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    postponed: Set[ast.AST]  # effects that act only when a step asks for them
    late: Set[Unit]  # those that act, or need something that does; forward values come before them
    skipped: Mapping[Subgraph, Set[ast.AST]]  # effects that a step passes through without wanting them
    labels: Mapping[ast.AST, str]  # by which steps name what they skip
    blocks: Mapping[ast.AST, list[Special]]  # of `control_dependencies`
    races: Mapping[ast.AST, Problem]  # by run

    def is_postponed(self, node: Node) -> bool:
        if node.op in _BUNDLES:
            return any(self.is_postponed(member) for member in node.inputs)
        return node.kind == "effect" and ("postpones" in node.traits or node.site in self.postponed)

    def holds_postponed(self, value: Value) -> bool:
        return any(self.is_postponed(node) for node in nodes_in(value))

    def is_in_postponed(self, node: Node) -> bool:
        """Whether the node is made as a part of a postponed effect."""
        return bool(self.postponed) and not self.postponed.isdisjoint(_around(node.site, node.execution.frame.file))

    def in_step_order(self, executions: list[Execution], facts: Facts) -> list[Execution]:
        return sorted(executions, key=lambda execution: facts.units.of(execution) in self.late)

    def block_form(self, site: ast.AST, facts: Facts) -> Literal["", "postponed_dependencies", "control_dependencies"]:
        """What a `control_dependencies` block needs from the support module. Mostly, statement order does its work."""
        blocks = self.blocks[site]
        if not any(self.holds_postponed(value) for block in blocks for value in block.held):
            return ""
        inside = [node for block in blocks for node in _made_under(block, facts)]
        waits = all(self.is_in_postponed(node) or node.op in GROUPS or node.kind == "variable" for node in inside)
        return "postponed_dependencies" if waits else "control_dependencies"


@per_node
def _around(site: ast.AST, file: File) -> set[ast.AST]:
    return {site, *file.ancestors(site)}


def schedule_effects(subgraphs: list[Subgraph], facts: Facts, deps: Dependencies) -> tuple[Schedule, list[Obstacle]]:
    scheduler = _Scheduler(facts, deps)
    alike = grouped(
        subgraphs, lambda one: (one.its_run.node, *one.its_run.nodes, *one.executions, frozenset(one.nodes))
    )
    size = -1
    while size != len(scheduler.postponed):  # Postponing one changes the order of a step, which may postpone another.
        size = len(scheduler.postponed)
        for subgraph in subgraphs:
            scheduler.hold_back_unwanted(subgraph)
        scheduler.find_late_units()
        scheduler.races.clear()
        for subgraph, *_ in alike.values():
            scheduler.order_reads(subgraph)
    if scheduler.mixed_scopes:  # They will be cut smaller, so the rest would be in vain.
        return scheduler.schedule, [Obstacle(Cause.MIXED_SCOPE, scope) for scope in scheduler.mixed_scopes]
    for subgraph in subgraphs:
        scheduler.skip_unwanted_blocks(subgraph)
    scheduler.reconcile_skips(subgraphs)
    _check_branches(scheduler.schedule, facts)
    _check_shapes(scheduler.schedule, facts)
    return scheduler.schedule, list(_state_in_postponed_ops(scheduler.postponed, facts))


def acts(node: Node) -> bool:
    """Whether it changes state itself, as a group does not."""
    return (node.kind == "effect" and node.op not in GROUPS) or ("stateful" in node.traits and node.op != "set_shape")


def _check_branches(schedule: Schedule, facts: Facts) -> None:
    """An effect that is made before a branch acted whichever way that went. Postponed, it would act within it."""
    for choice in (node for node in facts.trace.nodes if node.op in _BRANCHING):
        inner = [node for node in facts.between(facts.trace.nodes, choice.execution) if node.time < choice.time]
        operands = (one for node in inner if node.time > choice.started for one in node.inputs)
        if any(one.time < choice.started and "valued" in one.traits and schedule.is_postponed(one) for one in operands):
            refuse(choice, "a branch of this uses an update that only some runs need; use its result before it")


def _check_shapes(schedule: Schedule, facts: Facts) -> None:
    """A postponed update has to run to tell its shape."""
    for found in facts.trace.inspections:
        if found.how == "shape" and facts.units.in_step(found.execution) and schedule.holds_postponed(found.value):
            refuse(found, "this asks for the shape of an update that only some runs need; ask its variable")


class _Scheduler:
    """Fills in a schedule."""

    def __init__(self, facts: Facts, deps: Dependencies) -> None:
        self.facts, self.deps = facts, deps
        self.postponed: set[ast.AST] = set()
        self.late: set[Unit] = set()
        self.skipped: dict[Subgraph, set[ast.AST]] = defaultdict(set)
        self.labels: dict[ast.AST, str] = {}
        self.races: dict[ast.AST, Problem] = {}
        self.mixed_scopes: dict[Execution, None] = {}
        controls = (special for special in facts.trace.specials if special.kind == "controls" and special.site)
        blocks = grouped(controls, lambda block: block.site or ast.Pass())
        self.schedule = Schedule(self.postponed, self.late, self.skipped, self.labels, blocks, self.races)
        self._block_form = cache(partial(self.schedule.block_form, facts=facts))  # once all is postponed
        used = ((found.node, found.value) for found in facts.trace.inspections if found.how != "compute_gradients")
        self._adams = {at: one for at, one in used if isinstance(one, Special) and one.row and "Adam" in one.row.name}

    def hold_back_unwanted(self, subgraph: Subgraph) -> None:
        nodes = self.facts.nodes
        made = [node for execution in subgraph.executions for node in nodes[execution]]
        unsure = {node for execution in subgraph.all_executions for node in nodes[execution]} - subgraph.sure
        for node in filter(unsure.__contains__, made):
            if not self._acts_at_once(node) or self._note_scope(node):
                continue
            if node.kind == "effect" and not self._feeds_tensors(node, unsure):
                self.postponed.add(node.site)
            elif node.kind != "tensor" or node not in subgraph.nodes:
                self._label(site := node.site, node.op)
                if any(other.site is site and other in subgraph.nodes for other in made):
                    self._label(site := self._unwanted_statement(node, subgraph, made), "part")
                self.skipped[subgraph].add(site)

    def _note_scope(self, node: Node) -> bool:
        """A name scope can be opened, which is better than holding back an effect within it."""
        unit = self.facts.outermost(node.execution)
        if unit and unit.only_names:
            self.mixed_scopes[unit] = None
        return bool(self.mixed_scopes)

    def _acts_at_once(self, node: Node) -> bool:
        return acts(node) and "postpones" not in node.traits and not self.schedule.is_in_postponed(node)

    def _feeds_tensors(self, node: Node, among: Set[Node] | None = None) -> bool:
        """Whether code that runs at once needs this effect to have happened."""
        file = node.execution.frame.file
        for user in self.facts.consumers[node]:
            if user.op in _BUNDLES:
                if self._feeds_tensors(user, among):
                    return True
            elif user.kind == "tensor" and (among is None or user in among):
                effects = (later for later in self._downstream(user) if later.kind == "effect")
                if not any(one.execution.frame.file is file and encloses(one.site, user.site) for one in effects):
                    return True
        return False

    def _downstream(self, node: Node) -> list[Node]:
        """The node, and what its own statement makes from it."""
        found = [node]
        for made in found:
            found += [one for one in self.facts.consumers[made] if one.execution is node.execution and one not in found]
        return found

    def _label(self, site: ast.AST, op: str) -> None:
        self.labels.setdefault(site, f"{op.rpartition('.')[2]}_{len(self.labels) + 1}")

    def _unwanted_statement(self, node: Node, subgraph: Subgraph, made: list[Node]) -> ast.AST:
        """The innermost statement around an unwanted effect that never holds a wanted one."""
        acting = (other for other in made if other in subgraph.nodes and self._acts_at_once(other))
        wanted = {execution.node for other in acting for execution in other.execution.chain()}
        for execution in node.execution.chain():
            if (
                execution.node not in wanted
                and isinstance(execution.node, ast.stmt)
                and self.facts.outermost(execution)
            ):
                return execution.node
        advice = "build the two paths in separate statements, and run them in separate calls"
        refuse(node, f"a run wants this effect only on some of the paths that reach it; {advice}")

    def find_late_units(self) -> None:
        units, late = self.facts.units, self.late
        late.clear()
        late.update(one for one in units.by_node.values() if one.in_step and self._acts_or_waits(one))
        size = 0
        while size != len(late):
            size = len(late)
            for execution, links in self.deps.after.items():
                if any(units.of(earlier) in late for earlier, _ in links):
                    late.add(units.by_node[execution.node])

    def _acts_or_waits(self, unit: Unit) -> bool:
        for node in self.facts.nodes_of(unit):
            if node.kind == "effect" and self._acts_at_once(node):
                return True
            waits = node.kind == "tensor" and node.op not in COLLECTIONS
            if waits and any(map(self.schedule.is_postponed, node.inputs)) and not self.schedule.is_in_postponed(node):
                return True
        return False

    def order_reads(self, subgraph: Subgraph) -> None:
        """A read that does not depend on a write comes before it, where that can be arranged."""
        written: dict[Node, list[Node]] = defaultdict(list)
        executions = self.schedule.in_step_order(subgraph.executions, self.facts) + subgraph.fetching
        nodes = [node for execution in executions for node in self.facts.nodes[execution] if node in subgraph.nodes]
        for node in sorted(nodes, key=lambda one: self.schedule.is_in_postponed(one) and not self._feeds_tensors(one)):
            if not written and not node.writes:
                continue
            writers = {effect for used in node.inputs + node.writes for effect in written.get(used, ())}
            for effect in sorted(writers - upstream([node]), key=lambda effect: effect.time) if writers else ():
                self._settle_race(subgraph, effect, node)
            for variable in node.writes:
                written[variable].append(node)
        last: dict[Special, Node] = {}  # Each use of one Adam advances its powers of beta, which the other uses read.
        for node in (node for node in nodes if node.kind == "effect" and node.site in self._adams):
            earlier, last[self._adams[node.site]] = last.get(self._adams[node.site]), node
            if earlier and earlier not in upstream([node]):
                self._settle_race(subgraph, earlier, node)
        for variable in filter(written.__contains__, subgraph.its_run.nodes):
            self._warn(subgraph, written[variable][0], "is also fetched by")

    def _settle_race(self, subgraph: Subgraph, effect: Node, user: Node) -> None:
        if effect.execution.excludes(user.execution):
            return
        if user.kind == "tensor" and self._can_wait(effect, user):
            self._note_scope(effect)
            self.postponed.add(effect.site)
        elif effect.site is not user.site and not self._may_be_apart(effect, user):
            self._warn(subgraph, effect, "is also used by")

    def _may_be_apart(self, effect: Node, user: Node) -> bool:
        """In a loop over variables each round has its own, though the analysis takes any of them for each."""
        facts, loops = self.facts, {one for one in effect.execution.chain() if one.repeats or one is user.execution}
        loop = next((outer for outer in user.execution.chain() if outer in loops), None)
        if effect in self.deps.selected or not loop:
            return effect in self.deps.selected
        is_later_round = any(loop.start <= twin.time < effect.time for twin in facts.nodes_at[user.site])
        bound = (made.value for made in facts.between(facts.trace.definitions, loop))
        return is_later_round and (len(effect.writes) > 1 or not set(effect.writes).isdisjoint(nodes_in(*bound)))

    def _can_wait(self, effect: Node, reader: Node) -> bool:
        """Not if the reader's statement makes an effect from it, and later ones make nothing but effects."""
        if self.facts.units.role_of(effect.execution) == "fetch" or not self._acts_at_once(effect):
            return False
        made = self._downstream(reader)
        users = (user for node in made for user in self.facts.consumers[node] if user.execution is not reader.execution)
        serves_effect = any(node.kind == "effect" for node in made) and all(user.kind == "effect" for user in users)
        return not serves_effect and not self._feeds_tensors(effect)

    def _warn(self, subgraph: Subgraph, effect: Node, how: str) -> None:
        order = "the step computes forward values, then updates in source order, and then reads fetched variables"
        message = f"a variable that {place_of(effect)} updates {how} this run, in no set order; {order}"
        self.races.setdefault(subgraph.its_run.node, subgraph.its_run.problem(Code.RACE, message))

    def skip_unwanted_blocks(self, subgraph: Subgraph) -> None:
        for execution in subgraph.executions:
            for block in (one for one in self.facts.specials[execution] if one.kind == "controls"):
                if not block.site or self._block_form(block.site) != "control_dependencies":
                    continue
                waiting = upstream(nodes_in(*block.held), subgraph.uncollected) - subgraph.uncollected
                effects = set(filter(self.schedule.is_postponed, waiting))
                if effects <= subgraph.nodes:
                    if _is_optional(block, effects, subgraph, self.facts):
                        refuse(execution, "a run needs this block only for some of its choices; write a run for each")
                    continue
                if any(node in subgraph.nodes for node in _made_under(block, self.facts)):
                    refuse(execution, "a run needs only part of this block, and not its dependencies; split the block")
                self.skipped[subgraph].add(block.site)
                self._label(block.site, "dependencies")

    def reconcile_skips(self, subgraphs: list[Subgraph]) -> None:
        """All executions of one run share a step, so they must agree on what it skips."""
        wanted: dict[ast.AST, dict[ast.AST, Node]] = defaultdict(dict)  # by fetch: each place, with an effect in it
        for subgraph in subgraphs if self.labels else ():
            for node in (node for node in subgraph.nodes if node.site in self.labels):
                around = {node.site, *(execution.node for execution in node.execution.chain())}
                wanted[subgraph.fetching[0].node].update(dict.fromkeys(around - self.skipped[subgraph], node))
        reading = cache(partial(_graphs_with_read_averages, subgraphs, self.facts))
        for subgraph, sites in self.skipped.items():
            for site in sites & wanted[subgraph.fetching[0].node].keys():
                node = wanted[subgraph.fetching[0].node][site]
                # Averages that nothing reads may as well move.
                if not node.op.endswith("batch_norm") or any(one.graph in reading() for one in subgraph.its_run.nodes):
                    refuse(node, "one run wants this effect for some models and not for others; write one run for each")
                sites.remove(site)
        used = {site for sites in self.skipped.values() for site in sites}
        if not any(isinstance(site, ast.stmt) for site in used):
            for site in self.labels.keys() - used:
                del self.labels[site]


def _graphs_with_read_averages(subgraphs: list[Subgraph], facts: Facts) -> set[Special]:
    """Those in which anything reads or saves the variables of a batch normalization."""
    if any(special.kind == "save" for special in facts.trace.specials):
        return {node.graph for node in facts.trace.nodes}
    evaluated = set[Node]().union(*(subgraph.nodes for subgraph in subgraphs))
    computed = (node for node in evaluated if node.kind == "tensor" and "gradient" not in node.traits)
    read = {operand for node in computed for operand in node.inputs}.union(*(run.nodes for run in facts.trace.runs))
    return {node.graph for node in read if node.op.endswith("batch_norm")}


def _made_under(block: Special, facts: Facts) -> list[Node]:
    outer = facts.outermost(block.execution)
    if outer is None or block.execution is None:
        return []
    made = (node for node in facts.nodes[outer] if block.time < node.time < block.execution.end)
    return [node for node in made if not _is_loop_item(node)]


def _is_optional(block: Special, effects: Set[Node], subgraph: Subgraph, facts: Facts) -> bool:
    """Whether the block, which runs its dependencies in place, serves only a fetch that host code may not pick."""
    if block.execution is None or any(execution.undecided for execution in block.execution.chain()):
        return False  # Then the choice may be the one that builds it.
    return not effects <= subgraph.sure and subgraph.sure.isdisjoint(_made_under(block, facts))


def _is_loop_item(node: Node) -> bool:
    """Going through a list of tensors makes no op."""
    return node.op == "part" and getattr(node.execution.frame.file.parents.get(node.site), "iter", None) is node.site


def _state_in_postponed_ops(postponed: Set[ast.AST], facts: Facts) -> Iterator[Obstacle]:
    """An operand that creates variables or sets attributes must not wait with its op: other code relies on that."""
    message = "this creates state inside an op that only some runs want; do it in a statement before"
    for frame in facts.trace.frames if postponed else ():
        call, file, caller = frame.call, frame.call_file, frame.caller
        if call and file and caller and not postponed.isdisjoint(file.ancestors(call)) and _creates_state(frame, facts):
            yield Obstacle(Cause.STATE_IN_POSTPONED_OP, frame, problem_at(caller, message))


def _creates_state(frame: Frame, facts: Facts) -> bool:
    if any(node.kind == "variable" for node in facts.between(facts.trace.nodes, frame)):
        return True
    owners = (made.owner for made in facts.between(facts.trace.definitions, frame) if isinstance(made.owner, Instance))
    return any(owner.creator is None or owner.creator.start < frame.start for owner in owners)
