"""Effects. One runs where it stands if every step that passes there wants it; otherwise it is postponed or skipped."""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import cached_property

from migrator.analyse.sources import argument
from migrator.analyse.trace import Execution, Problem
from migrator.analyse.values import Node, Special, Value, leaves, nodes_in, upstream
from migrator.findings import Code
from migrator.plan.edits import Edits, Guard, use
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Needs
from migrator.plan.flow.units import Unit, encloses
from migrator.plan.retries import split_if_scope

GROUPS = ("tf.group", "tf.no_op")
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
        size = -1
        while size != len(self.postponed):
            size = len(self.postponed)
            for demand in demands:
                self._hold_back_unwanted(demand)
            self._find_late_units()
            self.warnings.clear()
            for demand in demands:
                self._order_reads(demand)
        for demand in demands:
            self._check_blocks(demand)
        self._reconcile_skips()

    def is_postponed(self, node: Node) -> bool:
        if node.op in (*GROUPS, "collection", "collected"):
            return any(self.is_postponed(one) for one in node.inputs)
        return node.kind == "effect" and ("postpones" in node.traits or node.site in self.postponed)

    def holds_postponed(self, value: Value) -> bool:
        return any(self.is_postponed(node) for node in nodes_in(value))

    def is_in_postponed(self, node: Node) -> bool:
        """Whether the node is made inside the lambda of a postponed effect."""
        file = node.execution.frame.file
        return (
            any(site in self.postponed for site in (node.site, *file.ancestors(node.site))) if self.postponed else False
        )

    def _acts_at_once(self, node: Node) -> bool:
        acts = node.kind == "effect" and node.op not in GROUPS or "stateful" in node.traits and node.op != "set_shape"
        return acts and "postpones" not in node.traits and not self.is_in_postponed(node)

    def _feeds_tensors(self, node: Node, among: set[Node] | None = None) -> bool:
        """Whether code that runs at once needs this effect to have happened."""
        file = node.execution.frame.file
        for user in self.consumers[node]:
            if user.op in (*GROUPS, "collection", "collected"):
                if self._feeds_tensors(user, among):
                    return True
            elif user.kind == "tensor" and (among is None or user in among):
                is_operand = any(
                    one.kind == "effect" and encloses(one.site, user.site) and one.execution.frame.file is file
                    for one in self._downstream(user)
                )
                if not is_operand:
                    return True
        return False

    def _downstream(self, node: Node) -> list[Node]:
        found = [node]
        for one in found:
            found += [user for user in self.consumers[one] if user.execution is node.execution and user not in found]
        return found

    def _hold_back_unwanted(self, demand: Demand) -> None:
        made = [(execution, node) for execution in demand.executions for node in self.facts.nodes[execution]]
        unsure = {node for one in demand.all_executions for node in self.facts.nodes[one]} - demand.sure
        for execution, node in made:
            if node in demand.sure or not self._acts_at_once(node):
                continue
            split_if_scope(execution)
            if node.kind == "effect" and not self._feeds_tensors(node, unsure):
                self.postponed.add(node.site)
            elif node.kind == "tensor" and node in demand.nodes:
                continue
            elif any(other.site is node.site and other in demand.nodes for _, other in made):
                self._label(node.site, node.op)
                self.skipped[demand].add(
                    self._label(self._unwanted_statement(node, demand, [one for _, one in made]), "part")
                )
            else:
                self.skipped[demand].add(self._label(node.site, node.op))

    def _reconcile_skips(self) -> None:
        """All executions of one run share a step, so they must agree on what it skips."""
        wanted: dict[ast.AST, dict[ast.AST, Node]] = defaultdict(dict)
        for demand in self.demands if self.labels else ():
            for node in (node for node in demand.nodes if node.site in self.labels):
                for site in {node.site, *(one.node for one in node.execution.chain())} - self.skipped[demand]:
                    wanted[demand.fetching[0].node][site] = node
        for demand, sites in self.skipped.items():
            for site in sites & wanted[demand.fetching[0].node].keys():
                node = wanted[demand.fetching[0].node][site]
                if not node.op.endswith("batch_norm"):  # Averages that a model never uses may as well move.
                    refuse(node, "one run wants this effect for some models and not for others; write one run for each")
                sites.remove(site)
        used = {site for sites in self.skipped.values() for site in sites}
        if not any(isinstance(site, ast.stmt) for site in used):
            self.labels = {site: label for site, label in self.labels.items() if site in used}

    def _label(self, site: ast.AST, op: str) -> ast.AST:
        self.labels.setdefault(site, f"{op.rpartition('.')[2]}_{len(self.labels) + 1}")
        return site

    def _unwanted_statement(self, node: Node, demand: Demand, made: list[Node]) -> ast.AST:
        """The innermost statement around an unwanted effect that never holds a wanted one."""
        wanted = {
            one.node
            for other in made
            if other in demand.nodes and self._acts_at_once(other)
            for one in other.execution.chain()
        }
        for execution in node.execution.chain():
            if (
                execution.node not in wanted
                and isinstance(execution.node, ast.stmt)
                and self.facts.outermost(execution)
            ):
                return execution.node
        advice = "build the two paths in separate statements, and run them in separate calls"
        refuse(node, f"a run wants this effect only on some of the paths that reach it; {advice}")

    def _find_late_units(self) -> None:
        """Forward values come first in a step. Late units act, or need something that does."""
        self.late.clear()
        for unit in self.facts.units.by_node.values():
            for execution in unit.executions if unit.in_step else ():
                acts = any(node.kind == "effect" and self._acts_at_once(node) for node in self.facts.nodes[execution])
                waits = any(
                    self.is_postponed(one)
                    for node in self.facts.nodes[execution]
                    if node.kind == "tensor"
                    and not self.is_in_postponed(node)
                    and node.op not in ("collection", "collected")
                    for one in node.inputs
                )
                if acts or waits:
                    self.late.add(unit)
        size = -1
        while size != len(self.late):
            size = len(self.late)
            for execution, earlier in self.needs.after.items():
                if any(self.facts.units.of(one) in self.late for one, _ in earlier):
                    self.late.add(self.facts.units.by_node[execution.node])

    def in_step_order(self, executions: list[Execution]) -> list[Execution]:
        return sorted(executions, key=lambda execution: self.facts.units.of(execution) in self.late)

    def _order_reads(self, demand: Demand) -> None:
        """A read that does not depend on a write comes before it, where that can be arranged."""
        written: dict[Node, list[Node]] = defaultdict(list)
        nodes = [
            node for one in self.in_step_order(demand.executions) + demand.fetching for node in self.facts.nodes[one]
        ]
        nodes = [node for node in nodes if node in demand.nodes]
        for node in sorted(nodes, key=self._runs_last):
            touched = [one for one in [*node.inputs, *node.writes] if one in written]
            before = upstream([node]) if touched else set()
            for effect in {effect for one in touched for effect in written[one] if effect not in before}:
                if node.kind == "tensor" and self._can_wait(effect, node):
                    split_if_scope(self.facts.outermost(effect.execution))
                    self.postponed.add(effect.site)
                elif (
                    effect.site is not node.site
                    and "selected" not in effect.traits
                    and not effect.execution.excludes(node.execution)
                ):
                    self._warn(demand, effect, "is also used by")
            for variable in node.writes:
                written[variable].append(node)
        assert demand.run
        for variable in demand.run.nodes:
            for effect in written.get(variable, ())[:1]:
                self._warn(demand, effect, "is also fetched by")

    def _runs_last(self, node: Node) -> bool:
        return self.is_in_postponed(node) and not self._feeds_tensors(node)

    def _can_wait(self, effect: Node, reader: Node) -> bool:
        serves_an_effect = all(
            user.kind == "effect"
            for one in self._downstream(reader)
            for user in self.consumers[one]
            if user.execution is not reader.execution
        )
        serves_an_effect = serves_an_effect and any(one.kind == "effect" for one in self._downstream(reader))
        in_fetch = getattr(self.facts.units.of(effect.execution), "role", "") == "fetch"
        return (
            self._acts_at_once(effect)
            and not self._feeds_tensors(effect)
            and not serves_an_effect
            and not in_fetch
            and not effect.execution.excludes(reader.execution)
        )

    def _warn(self, demand: Demand, effect: Node, how: str) -> None:
        assert demand.run
        where = f"{effect.execution.frame.file.path}:{effect.site.lineno}"  # type: ignore[attr-defined]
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
        outer = self.facts.outermost(block.execution)
        assert block.execution
        return [
            node for node in (self.facts.nodes[outer] if outer else ()) if block.time < node.time < block.execution.end
        ]

    def _check_blocks(self, demand: Demand) -> None:
        for execution in demand.executions:
            for block in self.facts.specials[execution]:
                if block.kind != "controls" or not block.site or self.block_form(block.site) != "control_dependencies":
                    continue
                waiting = [
                    node for leaf in leaves(*block.held) for node in upstream(nodes_in(leaf)) if self.is_postponed(node)
                ]
                if all(node in demand.nodes for node in waiting):
                    continue
                if any(node in demand.nodes for node in self._made_under(block)):
                    refuse(execution, "a run needs only part of this block, and not its dependencies; split the block")
                self.skipped[demand].add(block.site)
                self.labels.setdefault(block.site, f"dependencies_{len(self.labels) + 1}")

    def edit(self, edits: Edits) -> None:
        for site in self.postponed:
            edits.wrap(site, f"{use('Update')}(lambda{self._bound_early(site, edits)}: ")
        for site, label in self.labels.items():
            if isinstance(site, ast.stmt):
                edits.guarded.setdefault(site, Guard([])).headers.append(f'with {use("skippable")}("{label}"):')
            elif site in self.blocks:
                listed = argument(site, 0, "control_inputs")  # type: ignore[arg-type]
                assert listed
                edits.wrap(listed, f'{use("unless_skipped")}("{label}", lambda: ', ", [])")
            elif site not in self.postponed:
                node = next(node for node in self.facts.trace.nodes if node.site is site)
                edits.wrap(site, f'{use("unless_skipped")}("{label}", lambda: ', f"{self._substitute(node, edits)})")

    def _substitute(self, node: Node, edits: Edits) -> str:
        """What unwanted code downstream gets in place of a skipped effect's value."""
        call = node.site
        if node.kind == "effect" and "valued" not in node.traits:
            return ""
        if isinstance(call, ast.Call) and (node.kind == "effect" or node.op.endswith(_PASS_THROUGH)):
            first = (
                call.func.value
                if isinstance(call.func, ast.Attribute) and not node.op.startswith("tf.")
                else argument(call, 0, "ref", "inputs", "input_")
            )
            if first is not None and not any(isinstance(part, ast.Call) for part in ast.walk(first)):
                return f", {edits.bare(first)}"
        refuse(
            node, "some runs pass through this call without wanting what it does; build it in a statement of its own"
        )

    def _bound_early(self, site: ast.AST, edits: Edits) -> str:
        """Default arguments for the lambda, for what changes before it is called."""
        defaults: dict[str, str] = {}
        for node in (node for node in self.facts.trace.nodes if node.site is site):
            outer, file = self.facts.outermost(node.execution), node.execution.frame.file
            in_loop = any(isinstance(one, _LOOPS) for one in file.ancestors(site))
            for read in self.facts.reads[outer] if outer else ():
                if (
                    read.file is not file
                    or not encloses(site, read.node)
                    or any(one.file is file and encloses(site, one.node) for one in read.definitions)
                ):
                    continue
                is_own = all(self.facts.units.in_step(one.execution) for one in read.definitions)
                later = [one for one in self.facts.rebindings[read.owner, read.name] if one.time > read.time]
                is_rebound = (
                    any(self.facts.units.in_step(one.execution) for one in later)
                    or in_loop
                    and is_own
                    and isinstance(read.node, ast.Name)
                )
                is_filled = is_own and any(one.time > read.time for one in getattr(read.value, "mutations", ()))
                is_name = (
                    isinstance(read.node, ast.Name)
                    or self.facts.slots.of(read).kind == "local"
                    and self.facts.is_lexical(read)
                )
                if (is_rebound or is_filled) and (not is_name or self.facts.slots.of(read).kind == "owned"):
                    refuse(
                        read,
                        f"`{read.name}` changes after this op is built, and the op runs only later; keep its value in a local name",
                    )
                if is_rebound or is_filled:
                    name = edits.bare(read.node)
                    defaults[ast.dump(read.node)] = f" {name}={name}{'.copy()' * is_filled}"
        return ",".join(defaults.values())
