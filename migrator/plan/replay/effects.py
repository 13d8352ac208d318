"""Effects. One runs where it stands if every step that passes there wants it; otherwise it is postponed or skipped."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from migrator.analyse.sources import File, argument
from migrator.analyse.trace import Execution, Frame, Problem, Read
from migrator.analyse.values import Instance, Node, Special, Value, nodes_in, upstream
from migrator.findings import Code
from migrator.plan.edits import Edits, Guard, use
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Needs
from migrator.plan.flow.units import Unit, encloses
from migrator.plan.restate.expressions import name_operand
from migrator.plan.retries import split_if_scope

GROUPS = ("tf.group", "tf.no_op")
_COLLECTIONS = ("collection", "collected")
_BUNDLES = (*GROUPS, *_COLLECTIONS)  # They only stand for their inputs.
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp, ast.DictComp)
_PASS_THROUGH = ("batch_norm", "Print")  # Left out, these can give their first argument.


class Effects:
    def __init__(self, facts: Facts, needs: Needs, demands: list[Demand]) -> None:
        self.facts, self.needs, self.demands = facts, needs, demands
        self.postponed: set[ast.AST] = set()
        self.labels: dict[ast.AST, str] = {}  # of the effects that some steps skip
        self.skipped: dict[Demand, set[ast.AST]] = defaultdict(set)
        self.warnings: list[Problem] = []
        self.late: set[Unit] = set()
        self.consumers: dict[Node, list[Node]] = defaultdict(list)
        for node in facts.trace.nodes:
            for operand in node.inputs:
                self.consumers[operand].append(node)
        self._postpone()
        for demand in demands:
            self._check_blocks(demand)
        self._reconcile_skips()

    def _postpone(self) -> None:
        """Postponing one effect changes the order of a step, which may call for postponing another."""
        size = -1
        while size != len(self.postponed):
            size = len(self.postponed)
            for demand in self.demands:
                self._hold_back_unwanted(demand)
            self._find_late_units()
            self.warnings.clear()
            for demand in self.demands:
                self._order_reads(demand)

    def is_postponed(self, node: Node) -> bool:
        if node.op in _BUNDLES:
            return any(self.is_postponed(member) for member in node.inputs)
        return node.kind == "effect" and ("postpones" in node.traits or node.site in self.postponed)

    def holds_postponed(self, value: Value) -> bool:
        return any(self.is_postponed(node) for node in nodes_in(value))

    def is_in_postponed(self, node: Node) -> bool:
        """Whether the node is made inside the lambda of a postponed effect."""
        if not self.postponed:
            return False
        return not self.postponed.isdisjoint((node.site, *node.execution.frame.file.ancestors(node.site)))

    def _acts_at_once(self, node: Node) -> bool:
        is_effect = node.kind == "effect" and node.op not in GROUPS
        is_stateful = "stateful" in node.traits and node.op != "set_shape"
        return (is_effect or is_stateful) and "postpones" not in node.traits and not self.is_in_postponed(node)

    def _feeds_tensors(self, node: Node, among: set[Node] | None = None) -> bool:
        """Whether code that runs at once needs this effect to have happened."""
        file = node.execution.frame.file
        for user in self.consumers[node]:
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
            found += [user for user in self.consumers[made] if user.execution is node.execution and user not in found]
        return found

    def _hold_back_unwanted(self, demand: Demand) -> None:
        nodes = self.facts.nodes
        made = [node for execution in demand.executions for node in nodes[execution]]
        unsure = {node for execution in demand.all_executions for node in nodes[execution]} - demand.sure
        for node in made:
            if node in demand.sure or not self._acts_at_once(node):
                continue
            split_if_scope(self.facts.outermost(node.execution))
            if node.kind == "effect" and not self._feeds_tensors(node, unsure):
                self.postponed.add(node.site)
            elif node.kind != "tensor" or node not in demand.nodes:
                self._skip(node, demand, made)

    def _skip(self, node: Node, demand: Demand, made: list[Node]) -> None:
        site = node.site
        self._label(site, node.op)
        if any(other.site is site and other in demand.nodes for other in made):
            site = self._unwanted_statement(node, demand, made)
            self._label(site, "part")
        self.skipped[demand].add(site)

    def _reconcile_skips(self) -> None:
        """All executions of one run share a step, so they must agree on what it skips."""
        if not self.labels:
            return
        wanted_by_run = self._wanted_sites()
        for demand, sites in self.skipped.items():
            wanted = wanted_by_run[demand.fetching[0].node]
            for site in sites & wanted.keys():
                node = wanted[site]
                if not node.op.endswith("batch_norm"):  # Averages that a model never uses may as well move.
                    refuse(node, "one run wants this effect for some models and not for others; write one run for each")
                sites.remove(site)
        used = {site for sites in self.skipped.values() for site in sites}
        if not any(isinstance(site, ast.stmt) for site in used):
            self.labels = {site: label for site, label in self.labels.items() if site in used}

    def _wanted_sites(self) -> dict[ast.AST, dict[ast.AST, Node]]:
        """For each fetch expression: the places that must not be skipped, each with an effect that it holds."""
        wanted: dict[ast.AST, dict[ast.AST, Node]] = defaultdict(dict)
        for demand in self.demands:
            for node in demand.nodes:
                if node.site in self.labels:
                    around = {node.site, *(execution.node for execution in node.execution.chain())}
                    wanted[demand.fetching[0].node].update(dict.fromkeys(around - self.skipped[demand], node))
        return wanted

    def _label(self, site: ast.AST, op: str) -> None:
        self.labels.setdefault(site, f"{op.rpartition('.')[2]}_{len(self.labels) + 1}")

    def _unwanted_statement(self, node: Node, demand: Demand, made: list[Node]) -> ast.AST:
        """The innermost statement around an unwanted effect that never holds a wanted one."""
        acting = (other for other in made if other in demand.nodes and self._acts_at_once(other))
        wanted = {execution.node for other in acting for execution in other.execution.chain()}
        for execution in node.execution.chain():
            statement = execution.node
            if statement not in wanted and isinstance(statement, ast.stmt) and self.facts.outermost(execution):
                return statement
        advice = "build the two paths in separate statements, and run them in separate calls"
        refuse(node, f"a run wants this effect only on some of the paths that reach it; {advice}")

    def _find_late_units(self) -> None:
        """Forward values come first in a step. Late units act, or need something that does."""
        units = self.facts.units
        self.late.clear()
        for unit in units.by_node.values():
            nodes = (node for execution in unit.executions for node in self.facts.nodes[execution])
            if unit.in_step and any(map(self._acts_or_waits, nodes)):
                self.late.add(unit)
        size = 0
        while size != len(self.late):
            size = len(self.late)
            for execution, links in self.needs.after.items():
                if any(units.of(earlier) in self.late for earlier, _ in links):
                    self.late.add(units.by_node[execution.node])

    def _acts_or_waits(self, node: Node) -> bool:
        if node.kind == "effect":
            return self._acts_at_once(node)
        if node.kind != "tensor" or node.op in _COLLECTIONS:
            return False
        return any(map(self.is_postponed, node.inputs)) and not self.is_in_postponed(node)

    def in_step_order(self, executions: list[Execution]) -> list[Execution]:
        return sorted(executions, key=lambda execution: self.facts.units.of(execution) in self.late)

    def _order_reads(self, demand: Demand) -> None:
        """A read that does not depend on a write comes before it, where that can be arranged."""
        written: dict[Node, list[Node]] = defaultdict(list)
        executions = self.in_step_order(demand.executions) + demand.fetching
        nodes = [node for execution in executions for node in self.facts.nodes[execution] if node in demand.nodes]
        for node in sorted(nodes, key=self._runs_last):
            writers = {effect for touched in (*node.inputs, *node.writes) for effect in written.get(touched, ())}
            if writers:
                for effect in writers - upstream([node]):
                    self._settle_race(demand, effect, node)
            for variable in node.writes:
                written[variable].append(node)
        self._warn_of_shared_counters(demand, nodes)
        assert demand.run
        for variable in demand.run.nodes:
            if variable in written:
                self._warn(demand, written[variable][0], "is also fetched by")

    def _warn_of_shared_counters(self, demand: Demand, nodes: list[Node]) -> None:
        """Each use of one Adam advances its powers of beta, which the other uses read."""
        last: dict[Special, Node] = {}
        for node in nodes:
            if optimizer := self._adams.get(node.site) if node.kind == "effect" else None:
                earlier, last[optimizer] = last.get(optimizer), node
                if earlier and earlier not in upstream([node]):
                    self._settle_race(demand, earlier, node)

    @cached_property
    def _adams(self) -> dict[ast.AST, Special]:
        used = ((found.node, found.value) for found in self.facts.trace.inspections if found.how != "compute_gradients")
        return {site: one for site, one in used if isinstance(one, Special) and one.row and "Adam" in one.row.name}

    def _settle_race(self, demand: Demand, effect: Node, user: Node) -> None:
        if effect.execution.excludes(user.execution):
            return
        if user.kind == "tensor" and self._can_wait(effect, user):
            split_if_scope(self.facts.outermost(effect.execution))
            self.postponed.add(effect.site)
        elif effect.site is not user.site and "selected" not in effect.traits:
            self._warn(demand, effect, "is also used by")

    def _runs_last(self, node: Node) -> bool:
        return self.is_in_postponed(node) and not self._feeds_tensors(node)

    def _can_wait(self, effect: Node, reader: Node) -> bool:
        unit = self.facts.units.of(effect.execution)
        if unit and unit.role == "fetch":
            return False
        return self._acts_at_once(effect) and not self._feeds_tensors(effect) and not self._serves_an_effect(reader)

    def _serves_an_effect(self, reader: Node) -> bool:
        """Whether the reader's statement makes an effect from it, and later ones make nothing but effects."""
        made = self._downstream(reader)
        users = (user for node in made for user in self.consumers[node] if user.execution is not reader.execution)
        return any(node.kind == "effect" for node in made) and all(user.kind == "effect" for user in users)

    def _warn(self, demand: Demand, effect: Node, how: str) -> None:
        assert demand.run
        where = f"{effect.execution.frame.file.path}:{getattr(effect.site, 'lineno', 1)}"
        order = "the step computes forward values, then updates in source order, and then reads fetched variables"
        message = f"a variable that {where} updates {how} this run, in no set order; {order}"
        if not any(problem.node is demand.run.node for problem in self.warnings):
            self.warnings.append(demand.run.problem(Code.RACE, message))

    @cached_property
    def blocks(self) -> dict[ast.AST, list[Special]]:
        found = defaultdict(list)
        for special in self.facts.trace.specials:
            if special.kind == "controls" and special.site:
                found[special.site].append(special)
        return found

    def block_form(self, site: ast.AST) -> str | None:
        """The support function for a `control_dependencies` block, or None if statement order does its work."""
        specials = self.blocks[site]
        if not any(self.holds_postponed(value) for special in specials for value in special.held):
            return None
        inside = [node for special in specials for node in self._made_under(special)]
        waits = all(self.is_in_postponed(node) or node.op in GROUPS or node.kind == "variable" for node in inside)
        return "postponed_dependencies" if waits else "control_dependencies"

    def _made_under(self, block: Special) -> list[Node]:
        assert block.execution
        outer = self.facts.outermost(block.execution)
        if outer is None:
            return []
        return [node for node in self.facts.nodes[outer] if block.time < node.time < block.execution.end]

    def _check_blocks(self, demand: Demand) -> None:
        for execution in demand.executions:
            for block in self.facts.specials[execution]:
                if block.kind != "controls" or not block.site or self.block_form(block.site) != "control_dependencies":
                    continue
                waiting = upstream(nodes_in(*block.held), demand.uncollected) - demand.uncollected
                if all(node in demand.nodes for node in waiting if self.is_postponed(node)):
                    continue
                if any(node in demand.nodes for node in self._made_under(block)):
                    refuse(execution, "a run needs only part of this block, and not its dependencies; split the block")
                self.skipped[demand].add(block.site)
                self._label(block.site, "dependencies")

    def edit(self, edits: Edits) -> None:
        self._check_operands()
        for site in self.postponed:
            edits.wrap(site, f"{use('Update')}(lambda{self._bound_early(site, edits)}: ")
        for site, label in self.labels.items():
            if isinstance(site, ast.stmt):
                edits.guarded.setdefault(site, Guard([])).headers.append(f'with {use("skippable")}("{label}"):')
            elif site in self.blocks:
                assert isinstance(site, ast.Call)
                listed = argument(site, 0, "control_inputs")
                assert listed
                edits.wrap(listed, f'{use("unless_skipped")}("{label}", lambda: ', ", [])")
            elif site not in self.postponed:
                node = next(node for node in self.facts.trace.nodes if node.site is site)
                edits.wrap(site, f'{use("unless_skipped")}("{label}", lambda: ', f"{self._substitute(node, edits)})")

    def _check_operands(self) -> None:
        """An operand that creates variables or sets attributes must not wait with its op: other code relies on that."""
        trace = self.facts.trace
        for frame in trace.frames if self.postponed else ():
            call, file, caller = frame.call, frame.call_file, frame.caller
            if not call or not file or not caller or self.postponed.isdisjoint(file.ancestors(call)):
                continue
            creates = any(node.kind == "variable" for node in self.facts.between(trace.nodes, frame))
            owners = (definition.owner for definition in self.facts.between(trace.definitions, frame))
            if creates or any(isinstance(owner, Instance) and _is_older(owner, frame) for owner in owners):
                name_operand(call, caller)
                refuse(caller, "this creates state inside an op that only some runs want; do it in a statement before")

    def _substitute(self, node: Node, edits: Edits) -> str:
        """What unwanted code downstream gets in place of a skipped effect's value."""
        call = node.site
        if node.kind == "effect" and "valued" not in node.traits:
            return ""
        if isinstance(call, ast.Call) and (node.kind == "effect" or node.op.endswith(_PASS_THROUGH)):
            first = argument(call, 0, "ref", "inputs", "input_")
            if isinstance(call.func, ast.Attribute) and not node.op.startswith("tf."):
                first = call.func.value
            if first is not None and not any(isinstance(part, ast.Call) for part in ast.walk(first)):
                return f", {edits.bare(first)}"
        refuse(
            node, "some runs pass through this call without wanting what it does; build it in a statement of its own"
        )

    def _bound_early(self, site: ast.AST, edits: Edits) -> str:
        """Default arguments for the lambda, for what changes before it is called."""
        defaults: dict[str, str] = {}
        for read in self._free_reads(site):
            is_own = all(self.facts.units.in_step(definition.execution) for definition in read.definitions)
            mutations = getattr(read.value, "mutations", ())
            is_filled = is_own and any(change.time > read.time for change in mutations)
            varies = is_own and isinstance(read.node, ast.Name) and _is_in_loop(site, read.file)
            if not (is_filled or varies or self._is_rebound_in_step(read)):
                continue
            if not self._is_plain_name(read):
                cause = f"`{read.name}` changes after this op is built, and the op runs only later"
                refuse(read, f"{cause}; keep its value in a local name")
            name = edits.bare(read.node)
            defaults[ast.dump(read.node)] = f" {name}={name}.copy()" if is_filled else f" {name}={name}"
        return ",".join(defaults.values())

    def _free_reads(self, site: ast.AST) -> Iterator[Read]:
        """The reads within an effect's expression of what is defined outside it."""
        for node in self.facts.trace.nodes:
            if node.site is not site or not (outer := self.facts.outermost(node.execution)):
                continue
            file = node.execution.frame.file
            for read in self.facts.reads[outer]:
                if read.file is not file or not encloses(site, read.node):
                    continue
                if not any(made.file is file and encloses(site, made.node) for made in read.definitions):
                    yield read

    def _is_rebound_in_step(self, read: Read) -> bool:
        bindings = self.facts.rebindings[read.owner, read.name]
        return any(later.time > read.time and self.facts.units.in_step(later.execution) for later in bindings)

    def _is_plain_name(self, read: Read) -> bool:
        """Whether it is a name in the new code, so that a lambda can have it as a parameter."""
        kind = self.facts.slots.of(read).kind
        if kind == "owned":
            return False
        return isinstance(read.node, ast.Name) or (kind == "local" and self.facts.is_lexical(read))


def _is_older(instance: Instance, frame: Frame) -> bool:
    return instance.creator is None or instance.creator.start < frame.start


def _is_in_loop(node: ast.AST, file: File) -> bool:
    return any(isinstance(outer, _LOOPS) for outer in file.ancestors(node))
