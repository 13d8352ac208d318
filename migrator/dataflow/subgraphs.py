"""What each run executes: the nodes that TensorFlow 1 evaluated, and the units that make them (a backward slice)."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from migrator.analyse.trace import Definition, Execution, Run
from migrator.analyse.values import Instance, Node, Scope, nodes_in, options, upstream
from migrator.dataflow.dependencies import Dependencies, ModelObject, Operand
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped
from migrator.dataflow.obstacles import Cause, Obstacle, place_of, problem_at, refuse
from migrator.findings import Code


@dataclass(frozen=True, eq=False, repr=False)
class Subgraph:
    run: Run | None  # None for code that only builds variables
    executions: list[Execution]  # of compute units, in their original order
    fetching: list[Execution] = field(default_factory=list)
    nodes: Set[Node] = frozenset()  # that the run may evaluate
    sure: Set[Node] = frozenset()  # that it evaluates whatever host code picks
    cut: Set[Definition] = frozenset()  # of the tensors that it feeds, though they are no placeholders
    maybe_cut: Set[Definition] = frozenset()  # those that it feeds only sometimes
    fed_tensors: Set[Node] = frozenset()
    other_models: Set[ModelObject] = frozenset()  # that the same call runs at other times
    uncollected: Set[Node] = frozenset()  # update ops that turned out not to be in their collection
    unasked: Set[Definition] = frozenset()  # items of a dict or list of which the run picks others

    @property
    def all_executions(self) -> list[Execution]:
        return self.executions + self.fetching

    @property
    def its_run(self) -> Run:
        """Where it is known to have one."""
        assert self.run
        return self.run


def find_subgraphs(facts: Facts, deps: Dependencies) -> tuple[list[Subgraph], list[Obstacle]]:
    obstacles: list[Obstacle] = []
    evaluations: dict[Hashable, _Evaluation] = {}
    subgraphs = [
        _slice(run, other_models, facts, deps, obstacles, evaluations)
        for run in facts.trace.runs
        for other_models in _models_left_out(run, facts, deps)
    ]
    siblings = grouped(subgraphs, lambda subgraph: subgraph.fetching[0].node).values()
    aligned = {old: new for listed in siblings for old, new in zip(listed, _aligned(listed, facts, deps), strict=True)}
    return [aligned[subgraph] for subgraph in subgraphs], obstacles


def _models_left_out(run: Run, facts: Facts, deps: Dependencies) -> list[set[ModelObject]]:
    """There is a subgraph for each of the models that `net` in `run(net.loss)` may be, without the others."""
    owners: dict[ast.AST, dict[ModelObject, None]] = defaultdict(dict)
    for operand in (operand for execution in run.fetching for operand in deps.operands[execution]):
        owner = operand.read.owner
        if operand.kind == "computed" and isinstance(owner, Instance) and owner in facts.units.models:
            owners[operand.node][owner] = None
    models = max(owners.values(), key=len, default={})
    if len(models) > 1:
        _check_one_model(run, set(models), facts, deps)
    return [set(models) - {model} for model in models] or [set()]


def _check_one_model(run: Run, models: set[ModelObject], facts: Facts, deps: Dependencies) -> None:
    """A step takes whatever its run fetches from one of these models for its own."""
    own = deps.leading_to(run)
    pairs = [(one.node, one.read.owner) for execution in own for one in deps.operands[execution]]
    pairs += [(read.node, read.owner) for execution in own for read in facts.reads[execution]]
    meant = grouped((pair for pair in pairs if pair[1] in models), lambda pair: pair[0])
    spellings = {ast.dump(node.value) for node in meant if isinstance(node, ast.Attribute)}
    if len(spellings) > 1 or any({owner for _, owner in found} != models for found in meant.values()):
        refuse(run, "two of this run's fetches may or may not be of one model; write a run for each model")


class _Evaluation(NamedTuple):
    """The part of a subgraph that runs share if they fetch and feed the same."""

    nodes: set[Node]
    sure: set[Node]
    uncollected: set[Node]
    makers: set[Execution]


def _evaluation(run: Run, fed: set[Node], others: set[ModelObject], facts: Facts, deps: Dependencies) -> _Evaluation:
    def is_own(node: Node) -> bool:
        maker = facts.outermost(node.execution) or node.execution
        return node.execution.frame.instance not in others and maker.frame.instance not in others

    roots = list(filter(is_own, run.nodes))
    absent = _uncollected(run, roots, fed)
    nodes = upstream(roots, fed | absent) - absent
    nodes = set(filter(is_own, nodes)) if others else nodes
    makers = (facts.outermost(node.execution) for node in nodes - fed if facts.is_traced(node))
    sure = _surely_evaluated(roots, fed | absent, deps.selected) & nodes
    return _Evaluation(nodes, sure, absent, set(filter(None, makers)))


def _slice(
    run: Run,
    others: set[ModelObject],
    facts: Facts,
    deps: Dependencies,
    obstacles: list[Obstacle],
    evaluations: dict[Hashable, _Evaluation],
) -> Subgraph:
    offered = offered_tensors(run)
    fed = offered.intersection(run.surely_fed)
    cut, maybe_cut = _cut(run, fed, facts, obstacles), _cut(run, offered - fed, facts, obstacles)
    if (key := (tuple(run.nodes), tuple(run.fed), frozenset(fed), frozenset(others))) not in evaluations:
        evaluations[key] = _evaluation(run, fed, others, facts, deps)
    nodes, sure, absent, makers = evaluations[key]
    starts = [*run.fetching, *makers]
    needed = deps.closure(starts, {*cut, *fed, *absent}, others)
    items = [(bundle, item) for bundle in _bundles(needed, run, facts, deps) for item in deps.operands[bundle]]
    if unasked := {(bundle, made) for bundle, item in items if _is_unasked(item, nodes) for made in item.makers}:
        needed = deps.closure(starts, {*cut, *fed, *absent, *unasked}, others)
    return Subgraph(
        run,
        [execution for execution in needed if execution not in run.fetching],
        run.fetching,
        nodes,
        sure=sure,
        cut=cut | maybe_cut,
        maybe_cut=maybe_cut,
        fed_tensors=fed,
        other_models=others,
        uncollected=absent,
        unasked={made for _, made in unasked},
    )


def offered_tensors(run: Run) -> set[Node]:
    """What the run may feed that is neither a placeholder nor a variable."""
    return {node for node in run.fed if node.kind not in ("input", "variable")}


def must_be_fed(node: Node) -> bool:
    is_required = node.kind == "input" and not node.op.endswith("default")
    return is_required and not any(execution.undecided for execution in node.execution.chain())


def _surely_evaluated(roots: list[Node], fed: set[Node], selected: Set[Node]) -> set[Node]:
    optional = {node for node in selected if node.kind == "effect"}
    starts = [root for root in roots if root not in (optional if len(roots) == 1 else selected)]
    sure = upstream(starts, fed | optional) - optional
    # What all of the selectable tensors need is evaluated whichever is picked.
    picked = [upstream([root], fed) - {root} for root in roots if root not in sure and root.kind == "tensor"]
    return sure | set.intersection(*picked) if len(picked) > 1 else sure


def _bundles(needed: list[Execution], run: Run, facts: Facts, deps: Dependencies) -> list[Execution]:
    """Statements such as `ops = {"loss": loss, "op": op}`, from which only the run's own fetches pick."""
    if any(facts.inspections[execution] for execution in run.fetching):
        return []
    built_on = {earlier for one in needed if one not in run.fetching for earlier, _ in deps.after[one]}
    doing = (facts.nodes, facts.specials, facts.host_effects, facts.mutations, facts.inspections)
    assignments = (one for one in needed if isinstance(one.node, ast.Assign) and one not in built_on)
    return [execution for execution in assignments if not any(events[execution] for events in doing)]


def _is_unasked(item: Operand, nodes: set[Node]) -> bool:
    """Whether it is an item of a display that the run does not evaluate, so that None can stand for it."""
    is_item = isinstance(item.read.file.parents[item.node], ast.Dict | ast.List | ast.Tuple | ast.keyword)
    if item.kind != "computed" or not item.in_own_text or item.escape or item.placeholders or not is_item:
        return False
    values = options(item.read.value)
    return all(isinstance(one, Node) and one.kind != "variable" and one not in nodes for one in values)


def _uncollected(run: Run, roots: list[Node], fed: set[Node]) -> set[Node]:
    """Update ops that need a placeholder which the run lacks. It worked, so their layer did not collect them."""
    nodes = upstream(roots, fed)
    if any(node.op == "collection" and "many" in node.traits for node in nodes):  # Its members' positions matter.
        return set()
    updates = (node for node in nodes if node.kind == "effect" and "postpones" in node.traits)
    sites = {node.site for node in run.fed}

    def lacks_input(update: Node) -> bool:
        return any(must_be_fed(node) and node.site not in sites for node in upstream([update], fed))

    return {update for update in updates if "valued" not in update.traits and lacks_input(update)}


def _cut(run: Run, fed: set[Node], facts: Facts, obstacles: list[Obstacle]) -> set[Definition]:
    """The definitions whose values the feed replaces."""
    if not fed:
        return set()
    cut: dict[Definition, None] = {}
    covered: set[Node] = set()
    for definition in (made for symbol in facts.symbols.all if symbol.kind == "local" for made in symbol.definitions):
        held = set(nodes_in(definition.value))
        if held and held <= fed and all(map(nodes_in, options(definition.value))):
            cut[definition] = None
            covered |= held
    rebound = [definition for definition in cut if _is_bound_again(definition, cut.keys(), facts)]
    for definition in rebound:  # It only starts as the fed tensor, as a recurrent state does, so it must copy a name.
        reads = facts.between(facts.trace.reads, definition.execution)
        if not any(read.value is definition.value and cut.keys() & read.definitions for read in reads):
            cause = f"a run feeds this tensor, and `{definition.name}` is later bound again"
            message = f"{cause}; give it a name that nothing else is assigned to"
            problem = problem_at(definition, message, Code.UNKNOWN_FEED)
            obstacles.append(Obstacle(Cause.FED_NAME_REBOUND, definition, problem))
    message = "this feeds a tensor that has no name of its own; assign it to one where it is made"
    for node in sorted((fed & upstream(run.nodes, fed)) - covered, key=lambda node: node.time):
        obstacles.append(Obstacle(Cause.FED_INSIDE_UNIT, node, problem_at(run, message, Code.UNKNOWN_FEED)))
    return cut.keys() - rebound


def _is_bound_again(definition: Definition, cut: Set[Definition], facts: Facts) -> bool:
    others = (other for other in facts.symbols.of(definition).definitions if other not in cut)
    later = (other for other in others if other.owner is definition.owner and other.time > definition.time)
    return not all(other.execution.excludes(definition.execution) or other.node is definition.node for other in later)


def _aligned(siblings: list[Subgraph], facts: Facts, deps: Dependencies) -> list[Subgraph]:
    """All executions of one run get one step, so each passes through the units that any of them needs."""
    if len(siblings) == 1:
        return siblings
    units = {facts.units.by_node[execution.node] for subgraph in siblings for execution in subgraph.executions}
    aligned = []
    for subgraph in siblings:
        fetch, present = subgraph.fetching[0], {execution.node for execution in subgraph.executions}
        models = {deps.model[execution] for execution in subgraph.all_executions}
        models.update(product(_scopes_around(fetch), {node.graph for node in subgraph.nodes} or {fetch.graph}))
        missing: list[Execution] = []  # of each unit, its last execution before the run in one of those models
        for unit in (unit for unit in units if unit.node not in present):
            missing += [one for one in unit.executions if one.end < fetch.start and deps.model[one] in models][-1:]
        if missing:
            cut = {*(subgraph.cut - subgraph.maybe_cut), *subgraph.fed_tensors}
            executions = deps.closure(subgraph.executions + missing, cut, subgraph.other_models)
            subgraph = replace(subgraph, executions=executions)
        aligned.append(subgraph)
    return aligned


def _scopes_around(execution: Execution) -> Iterator[Scope]:
    scope = execution.frame.scope
    while scope:
        yield scope
        scope = scope.outer


def fed_inside_units(subgraphs: list[Subgraph], facts: Facts) -> Iterator[Obstacle]:
    """A step executes a unit whole, so a feed cannot replace a tensor that the unit both makes and uses."""
    feeding = ((subgraph, offered) for subgraph in subgraphs if (offered := offered_tensors(subgraph.its_run)))
    for subgraph, offered, execution in ((*pair, execution) for pair in feeding for execution in pair[0].executions):
        used = (tensor for node in facts.nodes[execution] if node in subgraph.nodes for tensor in node.inputs)
        for tensor in [tensor for tensor in used if tensor in offered and execution.covers(tensor.time)][:1]:
            cause = f"this feeds a tensor from the middle of the work at {place_of(execution)}"
            message = f"{cause}; return it from that call, and build the rest in a second one"
            yield Obstacle(Cause.FED_INSIDE_UNIT, tensor, problem_at(subgraph.its_run, message, Code.UNKNOWN_FEED))
