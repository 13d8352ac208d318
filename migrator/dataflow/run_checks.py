"""Refuses the runs that no step can do as TensorFlow 1 did."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set

from migrator.analyse.trace import Run
from migrator.analyse.values import (
    COLLECTIONS,
    Host,
    Instance,
    Map,
    Node,
    Seq,
    Special,
    Value,
    nodes_in,
    options,
    parts_of,
    upstream,
)
from migrator.dataflow.dependencies import Dependencies, Operand
from migrator.dataflow.effects import Schedule, acts
from migrator.dataflow.facts import Facts
from migrator.dataflow.gradient_checks import check_assigned_values, check_fed_tensors, check_rows_in_branches
from migrator.dataflow.lists import grouped
from migrator.dataflow.obstacles import place_of, refuse
from migrator.dataflow.options import needed_once_made
from migrator.dataflow.subgraphs import Subgraph, must_be_fed, offered_tensors
from migrator.findings import Code


def check_runs(subgraphs: list[Subgraph], facts: Facts, deps: Dependencies) -> None:
    seeded = facts.trace.seeded_calls()
    for subgraph in subgraphs:
        run = subgraph.its_run
        check_fed_tensors(run, subgraph)
        acting = [node for node in subgraph.nodes if _uses_something_up(node, seeded)]
        _check_choices(run, acting, deps.selected)
        _check_lookups(run, acting, subgraph, facts)
        _check_fed_attributes(run, facts)
        check_numbers(run, subgraph.nodes, facts)
        if any(facts.units.role_of(execution) != "compute" for execution in subgraph.executions):
            message = "this fetches a tensor that was made inside the arguments of another run"
            refuse(run, f"{message}; name it in a statement")
    for subgraph in subgraphs:
        _check_placeholders(subgraph.its_run, subgraph)
    _check_written_containers(subgraphs, deps)
    _check_iterators(facts)
    _check_averages(facts)


def check_options(subgraphs: list[Subgraph], schedule: Schedule, facts: Facts) -> None:
    """A step passes every statement that some option needs. One that acts must not stand outside that option."""
    seeded = facts.trace.seeded_calls()
    for alike in grouped(subgraphs, lambda one: (tuple(one.its_run.nodes), frozenset(one.sure))).values():
        subgraph, runs = alike[-1], [one.its_run for one in alike]
        acting = [node for node in subgraph.sure if acts(node) or _draws_from_seed(node, seeded)]
        acting += _users_of_updates(subgraph, schedule, facts)
        at_once = {one for one in acting if not schedule.is_postponed(one) and not schedule.is_in_postponed(one)}
        at_once -= {*subgraph.its_run.nodes, *subgraph.fed_tensors}
        if at_once:
            needed = needed_once_made(set(subgraph.its_run.nodes), subgraph.nodes, facts, runs, is_wary=True)
            for node in sorted(at_once - needed, key=lambda node: node.time):
                refuse(node, f"the run at {place_of(subgraph.its_run)} needs this only under an option; make it there")


def _users_of_updates(subgraph: Subgraph, schedule: Schedule, facts: Facts) -> list[Node]:
    """A postponed update acts in the first op that takes its value."""
    waiting = (node for node in subgraph.nodes if "valued" in node.traits and schedule.is_postponed(node))
    users = (user for node in waiting for user in facts.consumers[node] if user in subgraph.nodes)
    return [user for user in users if user.kind == "tensor" and user.op not in COLLECTIONS]


def check_passed_fetches(facts: Facts, deps: Dependencies) -> None:
    """One step serves a run, so what its callers pass for a fetch must be the same tensor each time."""
    for runs in facts.runs_at.values():
        calls = [grouped(_passed_operands(run, deps), lambda operand: operand.node) for run in runs]
        for node, (first, *_) in {node: listed for call in calls for node, listed in call.items()}.items():
            meanings = {tuple((operand.part, operand.symbol) for operand in call[node]) for call in calls}
            if len(meanings) > 1 or (node not in deps.containers and any(len(one) > 1 for one in meanings)):
                message = f"the tensors in `{first.read.name}` differ from call to call; write one run for each"
                refuse(first.read, message, Code.UNKNOWN_FETCH)


def _passed_operands(run: Run, deps: Dependencies) -> list[Operand]:
    """The mentions in the run's own function of tensors that came through host code."""
    operands = (operand for execution in deps.leading_to(run) for operand in deps.operands[execution])
    return [operand for operand in operands if operand.in_own_text and operand.escape]


def check_numbers(run: Run, nodes: Set[Node], facts: Facts) -> None:
    """No form computes these as TensorFlow 1 did. `nodes` holds what the run evaluates."""
    _check_fed_variables(run, nodes)
    check_assigned_values(nodes, facts)
    check_rows_in_branches(nodes, facts)


def _check_fed_attributes(run: Run, facts: Facts) -> None:
    """An object that a later statement makes would hold another description of the tensor than the step looks for."""
    for node in offered_tensors(run):
        for made in facts.names_of[node]:
            is_plain = isinstance(made.owner, Instance) and made.owner not in facts.units.models
            is_apart = facts.outermost(made.execution) is not facts.outermost(node.execution)
            readers = (read.execution for read in facts.symbols.of(made).reads)
            if is_plain and is_apart and not all(map(facts.units.in_step, readers)):
                cause = f"this feeds a tensor that `{made.name}` of another object holds"
                refuse(run, f"{cause}; use its first name as the key", Code.UNKNOWN_FEED)


def _uses_something_up(node: Node, seeded: Set[ast.AST]) -> bool:
    return node.kind == "tensor" and ("stateful" in node.traits or _draws_from_seed(node, seeded))


def _draws_from_seed(node: Node, seeded: Set[ast.AST]) -> bool:
    return node.kind == "tensor" and "random" in node.traits and node.site in seeded


def _check_lookups(run: Run, acting: list[Node], subgraph: Subgraph, facts: Facts) -> None:
    """A step computes all of a collection, even if its scope then picks nothing. `add_n` would have failed on that."""
    lookups = (node for node in subgraph.nodes if "may be empty" in node.traits) if acting else ()
    doubtful = [node for node in lookups if all(user.op != "tf.add_n" for user in facts.consumers[node])]
    if doubtful and not upstream(run.nodes, doubtful).issuperset(acting):
        cause = "whether this run takes a batch or a seeded draw depends on what a lookup by scope finds"
        refuse(run, f"{cause}; keep those tensors in a list", Code.UNKNOWN_FETCH)


def _check_choices(run: Run, acting: list[Node], selected: Set[Node]) -> None:
    """A step computes every fetch that host code may pick, so it would use up a batch or a seeded draw for nothing."""
    if not acting or selected.isdisjoint(run.nodes):
        return
    fixed = [node for node in run.nodes if node not in selected]
    for roots in [fixed] if fixed else _least_fetches(run.fetch):
        needed = upstream(roots, run.fed)
        for node in sorted((one for one in acting if one not in needed), key=lambda node: node.time):
            if node.op != "set_shape" and not any(root.execution.excludes(node.execution) for root in roots):
                refuse(run, f"only some choices of this run's fetches need {place_of(node)}; write a run for each")


def _least_fetches(fetch: Value) -> Iterator[list[Node]]:
    """For each choice that host code may make, nodes that it then surely fetches."""
    for option in options(fetch):
        if not isinstance(option, Seq | Map):
            yield nodes_in(option)
            continue
        parts = parts_of(option)
        if not option.exact:
            yield []
        elif sure := [part for part in parts if isinstance(part, Node)]:
            yield sure
        else:
            yield from (nodes for part in parts for nodes in _least_fetches(part))


def _check_iterators(facts: Facts) -> None:
    """Host code starts an iterator on its dataset, and one that a step makes exists only in that trace."""
    units = facts.units
    for found in (one for one in facts.trace.inspections if one.how == "initializer"):
        iterator = found.value
        if (
            not isinstance(iterator, Special)
            or iterator.kind != "iterator"
            or units.role_of(found.execution) == "compute"
        ):
            continue
        if any(
            node.kind == "variable" for node in upstream(node for node in iterator.nodes if "inner" not in node.traits)
        ):
            refuse(found, "this starts an iterator on the present value of a variable; pass that value in a feed")
        if all(units.in_step(getattr(made, "execution", None)) for made in (iterator, iterator.source)):
            refuse(found, "this starts an iterator whose dataset each step would make anew; make the dataset apart")


def _check_averages(facts: Facts) -> None:
    """Host code has only a description of a tensor, and that leads to no average."""
    for found in (one for one in facts.trace.inspections if getattr(one.value, "kind", "") == "tensor"):
        is_lookup = isinstance(found.node, ast.Call) and getattr(found.node.func, "attr", "") == "average"
        if is_lookup and found.how == "shape" and not facts.units.in_step(found.execution):
            advice = "apply and read it in the function that computes the tensor"
            refuse(found, f"a tensor's average cannot be looked up from here; {advice}")


def _check_fed_variables(run: Run, nodes: Set[Node]) -> None:
    """A variable gets its own value back after the step, which would undo an update."""
    plain = {option for key in run.keys for option in options(key)}
    written = {variable for node in nodes for variable in node.writes}
    for key in run.keys:  # Where it is a placeholder otherwise, the variable is a stand-in for debugging.
        if any(node.kind == "input" for node in nodes_in(key)):
            is_by_name = any(isinstance(option, Host) for option in options(key))  # as any attribute of an object
            plain.update(nodes_in(key) if is_by_name else ())
            written.difference_update(nodes_in(key) if is_by_name else options(key))
    if any(variable in written or variable not in plain or run.form == "scipy" for variable in run.fed_variables):
        message = "this feeds a variable that the run may also update; assign it before the run, or use a placeholder"
        refuse(run, message, Code.UNKNOWN_FEED)


def _check_placeholders(run: Run, subgraph: Subgraph) -> None:
    """A step that lacks an input would fail with an obscure error, or the analysis has lost track of the feed."""
    if any(execution.undecided and not execution.repeats for execution in run.execution.chain()):
        return
    fed_sites = {node.site for node in run.fed}  # A twin from the same call counts as fed.
    unfed = [node for node in subgraph.sure if must_be_fed(node) and node.site not in fed_sites]
    optional = [node for node in subgraph.sure if _is_under_option(node, run)] if unfed else []
    for node in sorted(upstream(run.nodes, optional).intersection(unfed) if unfed else (), key=lambda node: node.time):
        refuse(
            run, f"this run seems to need the placeholder at {place_of(node)}, and does not feed it", Code.UNKNOWN_FEED
        )


def _is_under_option(node: Node, run: Run) -> bool:
    choices = {choice for choice, _ in run.execution.branches}
    ifs = (outer for outer in node.execution.chain() if outer.undecided and isinstance(outer.node, ast.If))
    return any(not any(outer.covers(choice) for choice in choices) for outer in ifs)


def _check_written_containers(subgraphs: list[Subgraph], deps: Dependencies) -> None:
    """A container that steps write out again has one text, so it must hold the same each time that it is reached."""
    mentions = {operand.read.node for operand in deps.all_operands() if operand.node in deps.containers}
    contents: dict[ast.AST, object] = {}
    for execution in dict.fromkeys(one for graph in subgraphs for one in graph.all_executions) if mentions else ():
        listed = [operand for operand in deps.operands[execution] if operand.read.node in mentions]
        for read in (operand.read for operand in listed):
            parts = {(one.part, one.symbol) for one in listed if one.read.node is read.node and one.escape}
            if contents.setdefault(read.node, parts) != parts:
                message = f"the tensors in `{read.name}` differ from call to call; write one run for each"
                refuse(read, message, Code.UNKNOWN_FETCH)
