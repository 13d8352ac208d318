"""What each run asks for: the nodes that TensorFlow 1 evaluated, and the units that a step must execute to get them."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, product

from migrator.analyse.trace import Definition, Execution, Run
from migrator.analyse.values import Instance, Node, Scope, nodes_in, options, upstream
from migrator.findings import Code
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Need, Needs, Place
from migrator.plan.flow.units import Unit
from migrator.plan.restate.expressions import name_value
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
    uncollected: set[Node] = field(default_factory=set)  # update ops that turned out not to be in their collection
    unasked: set[Definition] = field(default_factory=set)  # items of a dict or list of which the run picks others

    @property
    def all_executions(self) -> list[Execution]:
        return self.executions + self.fetching


def closure(
    needs: Needs,
    roots: Iterable[Execution],
    cut: set[Definition],
    fed: set[Node],
    others: Collection[Place] = (),
    unasked: Collection[tuple[Execution, Definition]] = (),
) -> list[Execution]:
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for execution in found:
        for earlier, link in needs.after[execution]:
            if earlier in seen or link in cut or link in fed or (execution, link) in unasked:
                continue
            if earlier.frame.instance not in others:
                seen.add(earlier)
                found.append(earlier)
    return sorted(found, key=lambda execution: execution.start)


def _is_optional(node: Node) -> bool:
    return "selected" in node.traits and node.kind == "effect"


def _surely_evaluated(roots: list[Node], fed: set[Node]) -> set[Node]:
    if len(roots) == 1:
        pending = [root for root in roots if not _is_optional(root)]
    else:
        pending = [root for root in roots if "selected" not in root.traits]
    sure: set[Node] = set()
    while pending:
        node = pending.pop()
        if node not in sure:
            sure.add(node)
            if node not in fed:
                pending += [operand for operand in node.inputs if not _is_optional(operand)]
    # What all of the selectable tensors need is evaluated whichever is picked.
    picked = [upstream([root], fed) - {root} for root in roots if root not in sure and root.kind == "tensor"]
    if len(picked) > 1:
        sure |= set.intersection(*picked)
    return sure


def demands_of(run: Run, facts: Facts, needs: Needs) -> list[Demand]:
    """One demand, or one for each of the models that `net` in `run(net.loss)` may be."""
    owners: dict[ast.AST, dict[Place, None]] = defaultdict(dict)
    for execution in run.fetching:
        for need in needs.of[execution]:
            owner = need.read.owner
            if need.kind == "value" and isinstance(owner, Instance) and owner in facts.units.models:
                owners[need.node][owner] = None
    models = max(owners.values(), key=len, default={})
    if len(models) < 2:
        return [_demand(run, facts, needs, set())]
    return [_demand(run, facts, needs, set(models) - {model}) for model in models]


def _demand(run: Run, facts: Facts, needs: Needs, others: set[Place]) -> Demand:
    def is_own(node: Node) -> bool:
        maker = facts.outermost(node.execution) or node.execution
        return node.execution.frame.instance not in others and maker.frame.instance not in others

    roots = list(filter(is_own, run.nodes))
    offered = {node for node in run.fed if node.kind not in ("input", "variable")}
    fed = offered.intersection(run.surely_fed)
    cut, maybe_cut = _cut(run, fed, facts), _cut(run, offered - fed, facts)
    absent = _uncollected(run, roots, fed)
    nodes = set(filter(is_own, upstream(roots, fed | absent))) - absent
    makers = [facts.outermost(node.execution) for node in nodes - fed if facts.is_traced(node)]
    needed = closure(needs, [*run.fetching, *filter(None, makers)], cut, fed | absent, others)
    items = [(bundle, need) for bundle in _bundles(needed, run, facts, needs) for need in needs.of[bundle]]
    if unasked := {(bundle, made) for bundle, need in items if _is_unasked(need, nodes) for made in need.makers}:
        needed = closure(needs, [*run.fetching, *filter(None, makers)], cut, fed | absent, others, unasked)
    executions = [execution for execution in needed if execution not in run.fetching]
    _check_gradients(run, nodes, offered)
    _check_fed_variables(run, nodes)
    _check_rows_in_branches(nodes, facts)
    for execution in executions:
        if facts.units.role_of(execution) != "compute":
            message = "this fetches a tensor that was made inside the arguments of another run; name it in a statement"
            refuse(run, message)
        _check_fed_within(run, execution, [node for node in facts.nodes[execution] if node in nodes], offered)
    return Demand(
        run,
        executions,
        run.fetching,
        nodes,
        sure=_surely_evaluated(roots, fed | absent) & nodes,
        cut=cut | maybe_cut,
        maybe_cut=maybe_cut,
        fed_tensors=fed,
        others=others,
        uncollected=absent,
        unasked={made for _, made in unasked},
    )


def _bundles(needed: list[Execution], run: Run, facts: Facts, needs: Needs) -> list[Execution]:
    """Statements such as `ops = {"loss": loss, "op": op}`, from which only the run's own fetches pick."""
    if any(facts.inspections[execution] for execution in run.fetching):
        return []
    built_on = {
        earlier for execution in needed if execution not in run.fetching for earlier, _ in needs.after[execution]
    }
    doing = (facts.nodes, facts.specials, facts.host_effects, facts.mutations, facts.inspections)
    return [
        execution
        for execution in needed
        if isinstance(execution.node, ast.Assign)
        and execution not in built_on
        and not any(events[execution] for events in doing)
    ]


def _is_unasked(need: Need, nodes: set[Node]) -> bool:
    """Whether it is an item of a display that the run does not evaluate, so that None can stand for it."""
    is_item = isinstance(need.read.file.parents[need.node], ast.Dict | ast.List | ast.Tuple | ast.keyword)
    if need.kind != "value" or not need.lexical or need.carried or need.seeds or not is_item:
        return False
    return all(
        isinstance(one, Node) and one.kind != "variable" and one not in nodes for one in options(need.read.value)
    )


def _uncollected(run: Run, roots: list[Node], fed: set[Node]) -> set[Node]:
    """Update ops that need a placeholder which the run lacks. It worked, so their layer did not collect them."""
    nodes = upstream(roots, fed)
    if any(node.op == "collection" and "many" in node.traits for node in nodes):  # Its members' positions matter.
        return set()
    updates = [node for node in nodes if node.kind == "effect" and "postpones" in node.traits]
    sites = {node.site for node in run.fed}

    def lacks_input(update: Node) -> bool:
        return any(_must_be_fed(node) and node.site not in sites for node in upstream([update], fed))

    return {update for update in updates if "valued" not in update.traits and lacks_input(update)}


def _check_fed_within(run: Run, execution: Execution, evaluated: list[Node], fed: set[Node]) -> None:
    """A step executes a unit whole, so a feed cannot replace a tensor that the unit both makes and uses."""
    for node in evaluated:
        operands = [operand for operand in node.inputs if operand in fed]
        if any(execution.covers(operand.time) for operand in operands):
            split_around(operands[0].execution, execution)
            message = f"this feeds a tensor from the middle of line {_line_of(execution.node)}'s work"
            refuse(run, f"{message}; return it from that call, and build the rest in a second one", Code.UNKNOWN_FEED)


def _check_gradients(run: Run, nodes: set[Node], fed: set[Node]) -> None:
    """TensorFlow 1 sent gradients through a fed tensor into the variables above it. A step's argument has none."""
    if not fed:
        return
    for gradient in (node for node in nodes if "gradient" in node.traits):
        variables = _variables_above(fed & upstream([gradient]))
        if any(not gradient.sources or variable in gradient.sources for variable in variables):
            advice = "wrap the tensor in `tf.stop_gradient`, or give the optimizer a `var_list` without them"
            refuse(run, f"this trains variables through a tensor that it also feeds; {advice}", Code.UNKNOWN_FEED)


def _check_fed_variables(run: Run, nodes: set[Node]) -> None:
    """A variable gets its own value back after the step, which would undo an update."""
    plain = {option for key in run.keys for option in options(key)}
    written = {variable for node in nodes for variable in node.writes}
    for key in run.keys:  # Where it is a placeholder otherwise, the variable is a stand-in for debugging.
        if any(node.kind == "input" for node in nodes_in(key)):
            written.difference_update(options(key))
    if any(variable in written or variable not in plain or run.form == "scipy" for variable in run.fed_variables):
        message = "this feeds a variable that the run may also update; assign it before the run, or use a placeholder"
        refuse(run, message, Code.UNKNOWN_FEED)


def _check_rows_in_branches(nodes: set[Node], facts: Facts) -> None:
    """A branch that TensorFlow 1 did not take gave all rows a zero gradient, and some optimizers then move them."""
    updates = [node for node in nodes if node.op in ("minimize", "apply_gradients")]
    choices = [node for node in nodes if node.op in ("tf.cond", "tf.case")] if updates else []
    for node in sorted(nodes, key=lambda node: node.time) if choices else ():
        if not node.op.endswith(("embedding_lookup", "gather")) or not node.inputs:
            continue
        is_trained = any(node.inputs[0] in update.writes for update in updates)
        if is_trained and any(choice.started < node.time < choice.time for choice in choices) and _keeps_moving(facts):
            refuse(node, "this takes rows of a trained variable inside a branch; look them up before the `cond`")


def _keeps_moving(facts: Facts) -> bool:
    names = [special.row.name for special in facts.trace.specials if special.kind == "optimizer" and special.row]
    return not all(
        name.endswith((".AdamOptimizer", ".AdagradOptimizer", ".GradientDescentOptimizer")) for name in names
    )


def _variables_above(tensors: set[Node]) -> list[Node]:
    """The variables that a gradient reaches from these tensors."""
    stops = [node for node in upstream(tensors) if node.op == "tf.stop_gradient"]
    return [node for node in upstream(tensors, stops) if node.kind == "variable"]


def _cut(run: Run, fed: set[Node], facts: Facts) -> set[Definition]:
    """The definitions whose values the feed replaces."""
    if not fed:
        return set()
    cut = set()
    covered: set[Node] = set()
    for definition in chain.from_iterable(slot.definitions for slot in facts.slots.all if slot.kind == "local"):
        held = set(nodes_in(definition.value))
        if held and held <= fed and all(map(nodes_in, options(definition.value))):
            cut.add(definition)
            covered |= held
    cut -= {definition for definition in cut if _goes_on_from(definition, cut, facts)}
    for node in (fed & upstream(run.nodes, fed)) - covered:
        if unit := facts.outermost(node.execution):
            split_around(node.execution, unit)
        message = "this feeds a tensor that has no name of its own; assign it to one where it is made"
        refuse(run, message, Code.UNKNOWN_FEED)
    return cut


def _goes_on_from(definition: Definition, cut: set[Definition], facts: Facts) -> bool:
    """Whether the name only starts as a fed tensor, as a recurrent state does. It must then copy another name."""
    others = (other for other in facts.slots.of(definition).definitions if other not in cut)
    later = [other for other in others if other.owner is definition.owner and other.time > definition.time]
    if all(other.execution.excludes(definition.execution) or other.node is definition.node for other in later):
        return False
    reads = facts.between(facts.trace.reads, definition.execution)
    if not any(read.value is definition.value and cut.intersection(read.definitions) for read in reads):
        name_value(definition)
        advice = "give it a name that nothing else is assigned to"
        refuse(
            definition,
            f"a run feeds this tensor, and `{definition.name}` is later bound again; {advice}",
            Code.UNKNOWN_FEED,
        )
    return True


def align(demands: list[Demand], facts: Facts, needs: Needs) -> None:
    """All executions of one run get one step, so each passes through the units that any of them needs."""
    by_site: dict[ast.AST, list[Demand]] = defaultdict(list)
    for demand in demands:
        by_site[demand.fetching[0].node].append(demand)
    for siblings in by_site.values():
        if len(siblings) == 1 or any(_is_handed_a_step(demand, needs) for demand in siblings):
            continue
        units = {facts.units.by_node[execution.node] for demand in siblings for execution in demand.executions}
        for demand in siblings:
            if missing := _missing_executions(demand, units, needs):
                cut = demand.cut - demand.maybe_cut
                demand.executions = closure(needs, demand.executions + missing, cut, demand.fed_tensors, demand.others)


def _is_handed_a_step(demand: Demand, needs: Needs) -> bool:
    return any(need.handover == "step" for execution in demand.all_executions for need in needs.of[execution])


def _missing_executions(demand: Demand, units: set[Unit], needs: Needs) -> list[Execution]:
    """For each unit that the demand lacks, its last execution before the run in one of the demand's places."""
    fetch = demand.fetching[0]
    present = {execution.node for execution in demand.executions}
    places = {needs.place(execution) for execution in demand.all_executions}
    places.update(product(_scopes_around(fetch), {node.graph for node in demand.nodes} or {fetch.graph}))
    missing = []
    for unit in units:
        if unit.node not in present:
            earlier = [one for one in unit.executions if one.end < fetch.start and needs.place(one) in places]
            missing += earlier[-1:]
    return missing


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
        fed_sites = {node.site for node in run.fed}  # A twin from the same call counts as fed.
        optional = [node for node in demand.sure if _is_under_option(node, run)]
        for node in sorted(demand.sure & upstream(run.nodes, optional), key=lambda node: node.time):
            if _must_be_fed(node) and node.site not in fed_sites:
                where = f"{node.execution.frame.file.path}:{_line_of(node.site)}"
                message = f"this run seems to need the placeholder at {where}, and does not feed it"
                refuse(run, message, Code.UNKNOWN_FEED)


def _is_under_option(node: Node, run: Run) -> bool:
    choices = {choice for choice, _ in run.execution.branches}
    ifs = (outer for outer in node.execution.chain() if outer.undecided and isinstance(outer.node, ast.If))
    return any(not any(outer.covers(choice) for choice in choices) for outer in ifs)


def _must_be_fed(node: Node) -> bool:
    if node.kind != "input" or node.op.endswith("default"):
        return False
    return not any(execution.undecided for execution in node.execution.chain())


def _line_of(node: ast.AST) -> int:
    return getattr(node, "lineno", 1)
