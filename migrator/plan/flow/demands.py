"""What each run asks for: the nodes that TensorFlow 1 evaluated, and the units that a step must execute to get them."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from migrator.analyse.trace import Definition, Execution, Run
from migrator.analyse.values import Node, Scope, nodes_in, options, upstream
from migrator.findings import Code
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Needs, Place
from migrator.plan.retries import split_around


@dataclass(eq=False, repr=False)
class Demand:
    run: Run | None  # None for a build
    executions: list[Execution]  # of compute units, in their original order
    fetching: list[Execution] = field(default_factory=list)
    nodes: set[Node] = field(default_factory=set)  # that the run may evaluate
    sure: set[Node] = field(default_factory=set)  # that it evaluates whatever host code picks
    cut: set[Definition] = field(default_factory=set)  # of the tensors that it feeds, though they are no placeholders
    maybe_cut: set[Definition] = field(default_factory=set)  # those that it feeds only sometimes
    fed_tensors: set[Node] = field(default_factory=set)
    others: set[Place] = field(default_factory=set)  # models that the same call runs at other times

    @property
    def all_executions(self) -> list[Execution]:
        return self.executions + self.fetching


def closure(
    needs: Needs, roots: Iterable[Execution], cut: set[Definition], fed: set[Node], others: Collection[Place] = ()
) -> list[Execution]:
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for execution in found:
        for earlier, link in needs.after[execution]:
            if earlier not in seen and link not in cut and link not in fed and earlier.frame.instance not in others:
                seen.add(earlier)
                found.append(earlier)
    return sorted(found, key=lambda execution: execution.start)


def _surely_evaluated(roots: list[Node], fed: set[Node]) -> set[Node]:
    def is_optional(node: Node) -> bool:
        return "selected" in node.traits and node.kind == "effect"

    sure: set[Node] = set()
    pending = [node for node in roots if "selected" not in node.traits or len(roots) == 1 and not is_optional(node)]
    while pending:
        node = pending.pop()
        if node not in sure:
            sure.add(node)
            pending += [one for one in node.inputs if not is_optional(one)] if node not in fed else []
    picked = [upstream([node], fed) - {node} for node in roots if node not in sure and node.kind == "tensor"]
    return sure | set.intersection(*picked) if len(picked) > 1 else sure


def demands_of(run: Run, facts: Facts, needs: Needs) -> list[Demand]:
    """One demand, or one for each of the models that `net` in `run(net.loss)` may be."""
    owners: dict[ast.AST, dict[Place, None]] = defaultdict(dict)
    for need in (need for execution in run.fetching for need in needs.of[execution]):
        if need.kind == "value" and need.read.owner in facts.units.models:
            owners[need.node][need.read.owner] = None  # type: ignore[index]
    models = max(owners.values(), key=len, default={})
    if len(models) < 2:
        return [_demand(run, facts, needs, set())]
    return [_demand(run, facts, needs, set(models) - {model}) for model in models]


def _demand(run: Run, facts: Facts, needs: Needs, others: set[Place]) -> Demand:
    def is_own(node: Node) -> bool:
        return node.execution.frame.instance not in others and not (
            (maker := facts.outermost(node.execution)) and maker.frame.instance in others
        )

    roots = list(filter(is_own, run.nodes))
    offered = {node for node in run.fed if node.kind != "input"}
    fed = offered.intersection(run.surely_fed)
    cut, maybe_cut = (_cut(run, some, facts) if some else set() for some in (fed, offered - fed))
    nodes = set(filter(is_own, upstream(roots, fed)))
    makers = [facts.outermost(node.execution) for node in nodes - fed if facts.is_traced(node)]
    executions = closure(needs, [*run.fetching, *filter(None, makers)], cut, fed, others)
    demand = Demand(run, [one for one in executions if one not in run.fetching], run.fetching, nodes)
    demand.sure, demand.cut, demand.fed_tensors = _surely_evaluated(roots, fed) & nodes, cut | maybe_cut, fed
    demand.others, demand.maybe_cut = others, maybe_cut
    _check_gradients(run, nodes, offered)
    for execution in demand.executions:
        unit = facts.units.of(execution)
        if unit is None or unit.role != "compute":
            refuse(
                run, "this fetches a tensor that was made inside the arguments of another run; name it in a statement"
            )
        for node in facts.nodes[execution]:
            if node in nodes and any(one in offered and execution.covers(one.time) for one in node.inputs):
                split_around(next(one for one in node.inputs if one in offered).execution, execution)
                message = f"this feeds a tensor from the middle of line {execution.node.lineno}'s work"  # type: ignore[attr-defined]
                refuse(
                    run, f"{message}; return it from that call, and build the rest in a second one", Code.UNKNOWN_FEED
                )
    return demand


def _check_gradients(run: Run, nodes: set[Node], fed: set[Node]) -> None:
    """TensorFlow 1 sent gradients through a fed tensor into the variables above it. A step's argument has none."""
    for gradient in (node for node in nodes if fed and "gradient" in node.traits):
        above = list(fed & upstream([gradient]))
        for node in above:
            above += [one for one in node.inputs if one not in above] if node.op != "tf.stop_gradient" else []
        if any(node.kind == "variable" and (not gradient.sources or node in gradient.sources) for node in above):
            advice = "wrap the tensor in `tf.stop_gradient`, or give the optimizer a `var_list` without them"
            refuse(run, f"this trains variables through a tensor that it also feeds; {advice}", Code.UNKNOWN_FEED)


def _cut(run: Run, fed: set[Node], facts: Facts) -> set[Definition]:
    if any(node.kind == "variable" for node in fed):
        refuse(
            run,
            "this feeds a variable, for one run only; assign it before the run, or use a placeholder",
            Code.UNKNOWN_FEED,
        )
    cut = set()
    covered: set[Node] = set()
    for slot in facts.slots.all:
        for definition in slot.definitions if slot.kind == "local" else ():
            held = set(nodes_in(definition.value))
            if held and held <= fed and all(map(nodes_in, options(definition.value))):
                cut.add(definition)
                covered |= held
    for node in (fed & upstream(run.nodes, fed)) - covered:
        if unit := facts.outermost(node.execution):
            split_around(node.execution, unit)
        refuse(
            run, "this feeds a tensor that has no name of its own; assign it to one where it is made", Code.UNKNOWN_FEED
        )
    return cut


def align(demands: list[Demand], facts: Facts, needs: Needs) -> None:
    """All executions of one run get one step, so each passes through the units that any of them needs."""
    by_site: dict[ast.AST, list[Demand]] = defaultdict(list)
    for demand in demands:
        by_site[demand.fetching[0].node].append(demand)
    for listed in by_site.values():
        hands_steps = any(
            need.handover == "step"
            for one in listed
            for execution in one.all_executions
            for need in needs.of[execution]
        )
        if len(listed) == 1 or hands_steps:
            continue
        units = {facts.units.by_node[execution.node] for demand in listed for execution in demand.executions}
        for demand in listed:
            present = {execution.node for execution in demand.executions}
            places = {needs.place(execution) for execution in demand.all_executions}
            places |= {
                (scope, graph)
                for scope in _scopes_around(demand.fetching[0])
                for graph in {node.graph for node in demand.nodes}
            }
            earlier = (
                [one for one in unit.executions if one.end < demand.fetching[0].start and needs.place(one) in places]
                for unit in units
                if unit.node not in present
            )
            if added := [executions[-1] for executions in earlier if executions]:
                sure_cut = demand.cut - demand.maybe_cut
                demand.executions = closure(
                    needs, demand.executions + added, sure_cut, demand.fed_tensors, demand.others
                )


def _scopes_around(execution: Execution) -> Iterator[Scope]:
    scope = execution.frame.scope
    while scope:
        yield scope
        scope = scope.outer


def check_feeds(demands: list[Demand]) -> None:
    """A step that lacks an input would fail with an obscure error, or the analysis has lost track of the feed."""
    for demand in demands:
        run = demand.run
        assert run
        if any(execution.undecided and not execution.repeats for execution in run.execution.chain()):
            continue
        for node in demand.sure:
            if node.kind == "input" and not node.op.endswith("default") and node not in run.fed:
                if not any(execution.undecided for execution in node.execution.chain()) and not _has_twin(node, run):
                    where = f"{node.execution.frame.file.path}:{node.site.lineno}"  # type: ignore[attr-defined]
                    refuse(
                        run,
                        f"this run seems to need the placeholder at {where}, and does not feed it",
                        Code.UNKNOWN_FEED,
                    )


def _has_twin(node: Node, run: Run) -> bool:
    return any(other.site is node.site for other in run.fed)
