"""What sessions did besides running: they held the variables' values, from an initializer or a checkpoint on."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cache

from migrator.analyse.trace import Execution, Run, Trace
from migrator.analyse.values import Map, Node, Seq, Special, leaves, nodes_in, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped
from migrator.dataflow.liveness import is_fed_at_start
from migrator.dataflow.obstacles import refuse
from migrator.findings import Code

STORE_TRAITS = frozenset({"scopes", "variables"})
_WHOLESALE = ("tf.global_variables_initializer", "tf.initialize_all_variables", "tf.local_variables_initializer")
_BY_IDENTITY = ("name", "op", "identity", "equality", "key", "test", "initializer", "initialized_value")
_LISTINGS = ("global_variables", "get_collection", "get_variables", "Saver", "initialized")
_WITH_VARIABLES = ("cell", "layer", "keras_layer", "template")
SLOT_METHODS = ("variables", "get_slot", "get_slot_names", "_get_beta_accumulators", "variables_to_restore")
_STORE_KEYWORDS = {"collections", "expected_shape", "use_resource", "caching_device"}


@dataclass(frozen=True)
class Sessions:
    kept_initializers: Set[ast.AST | None]  # A first initialization is what creating a variable does now.
    feeds_initializer: bool
    asks_if_initialized: bool
    uses_store: bool  # the support module's table of variables by name
    has_many_stores: bool
    sees_slots: bool  # the program could tell that an optimizer makes its variables only on its first step

    @property
    def reinitializes(self) -> bool:
        return bool(self.kept_initializers)

    def without_store(self, trace: Trace) -> Sessions:
        sees_slots = any(found.how in SLOT_METHODS for found in trace.inspections)
        return replace(self, uses_store=False, has_many_stores=False, sees_slots=sees_slots)


def find_sessions(facts: Facts) -> Sessions:
    """Variables always have a value now, and one value: a program that relied on anything else is refused."""
    trace = facts.trace
    separate = _separate_sessions(trace)
    _check_fed_initial_values(facts)
    if not separate:
        _check_listed_sessions(trace)
    _check_order(trace, separate)
    _check_shared_optimizers(trace)
    called = {call.row.name for call in trace.api_calls}
    asks, feeds = any("initialized" in name for name in called), any(map(is_fed_at_start, trace.nodes))
    initializers = [special for special in trace.specials if special.kind == "action"]
    were_run = {part for run in trace.runs for action in run.actions for part in (action, *_parts(action))}
    # One that a library hands to its callers must work for them.
    is_offered = any(_is_in_library(initializer) and initializer not in were_run for initializer in initializers)
    # A second initialization draws again only if the first one has happened, so all are kept or none.
    are_kept = feeds or is_offered or _starts_from_inputs(trace) or _initializes_again(trace, separate, asks)
    kept = {initializer.site for initializer in initializers if are_kept}
    uses_store = bool(kept) or needs_store(facts)
    lists = any(word in name for name in called if not name.endswith("_initializer") for word in _LISTINGS)
    sees_slots = bool(kept) or lists or any(found.how in SLOT_METHODS for found in trace.inspections)
    return Sessions(kept, feeds, asks, uses_store, uses_store and has_many_graphs(trace), sees_slots)


def _starts_from_inputs(trace: Trace) -> bool:
    """As in weight normalization, where the first batch decides the initial scales."""
    initial = (one for node in trace.nodes for one in node.initial)
    return any(run.actions and run.feed for run in trace.runs) and any(one.kind == "input" for one in upstream(initial))


def has_op_seeds(trace: Trace) -> bool:
    return any(call.seeded and call.row.name != "tf.set_random_seed" for call in trace.api_calls)


def name_of(action: Special) -> str:
    return action.row.name if action.row else ""


def _parts(action: Special) -> list[Special]:
    inner = [one for one in action.held if isinstance(one, Special)]
    return [part for one in inner for part in _parts(one)] if inner else [action]


def _is_in_library(special: Special) -> bool:
    return special.execution is not None and special.execution.frame.speculative


def _runs_and_restores(trace: Trace) -> list[Run | Special]:
    events: list[Run | Special] = [*trace.runs, *(one for one in trace.specials if one.kind == "restore")]
    return sorted(events, key=lambda event: event.time)


def _separate_sessions(trace: Trace) -> set[Special]:
    """Sessions that share a graph but no variable, as when each agent opens its own."""
    used: dict[Special | None, set[Node]] = {}
    for session, runs in grouped(trace.runs, lambda run: run.session).items():
        nodes = upstream(node for run in runs for node in run.nodes)
        used[session] = {one for node in nodes for one in (node, *node.writes) if one.kind == "variable"}
    for event in (one for one in trace.specials if one.kind in ("save", "restore")):
        used.setdefault(event.source if isinstance(event.source, Special) else None, set()).update(_saved(event, trace))
    if None in used:
        return set()
    reuses = any("reuse" in file.text for file in {call.file for call in trace.api_calls})
    shared = [{*variables, *_sharers(variables, reuses, trace)} for variables in used.values()] if len(used) > 1 else []
    is_apart = sum(map(len, shared)) == len(set().union(*shared))
    return {session for session in used if session and is_apart}


def _saved(event: Special, trace: Trace) -> Iterable[Node]:
    """The variables that a save or a restore may reach: those that its saver was given, or else any."""
    savers = [one for one in event.held if getattr(one, "kind", "") == "saver"]
    listed = nodes_in(*savers)
    is_known = bool(listed) and all(node.kind == "variable" for node in listed)
    return listed if is_known else (node for node in trace.nodes if node.kind == "variable")


def _sharers(variables: set[Node], reuses: bool, trace: Trace) -> Iterator[Hashable]:
    """What may give two calls the same variables: a layer object, or a scope that is reused."""
    makers = {variable.execution for variable in variables if variable.op != "tf.Variable"}
    for use in (use for use in trace.uses if use.execution in makers):
        if isinstance(use.value, Special) and use.value.kind in _WITH_VARIABLES:
            yield use.value
    yield from ((one.graph, one.scope) for one in variables if reuses and one.execution in makers and one.scope)


def _initializes_again(trace: Trace, separate: set[Special], asks: bool) -> bool:
    first_load = min((found.time for found in trace.inspections if found.how == "load"), default=trace.clock)
    # What has set values so far, by what holds them and by whether they are local variables.
    touched: dict[tuple[Special | None, bool], list[Execution]] = defaultdict(list)
    graphs_written = cache(lambda *fetched: {node.graph for node in upstream(fetched) if node.writes})
    for event in _runs_and_restores(trace):
        if isinstance(event, Special):
            touched[event.graph, False] += filter(None, [event.execution])
            continue
        own = event.session if event.session in separate else None
        for part in (part for action in event.actions for part in _parts(action)):
            earlier = touched[own or part.graph, "local" in name_of(part)]
            is_first = all(map(event.execution.excludes, earlier)) and event.time <= first_load and not asks
            if name_of(part) != "tf.tables_initializer" and not (is_first and name_of(part) in _WHOLESALE):
                return True
            earlier.append(event.execution)
        for graph in graphs_written(*event.nodes):
            for is_local in (False, True):
                touched[own or graph, is_local].append(event.execution)
    return False


def needs_store(facts: Facts, plain: Container[ast.AST] = ()) -> bool:
    """`plain` holds the calls that have a form without one."""
    trace = facts.trace
    if any(call.row.traits & STORE_TRAITS and call.node not in plain for call in trace.api_calls):
        return True
    identified = nodes_in(*(found.value for found in trace.inspections if found.how in _BY_IDENTITY))
    is_identified = any(node.kind == "variable" for node in identified)
    return is_identified or any(_relies_on_store(node, node.site in plain, facts) for node in trace.nodes)


def _relies_on_store(node: Node, is_plain: bool, facts: Facts) -> bool:
    if node.kind == "variable" and ((facts.units.in_step(node.execution) and not is_plain) or node.op == "average"):
        return True
    if node.op == "tf.Variable" and isinstance(node.site, ast.Call):
        return len(node.site.args) > 2 or any(given.arg in _STORE_KEYWORDS for given in node.site.keywords)
    return node.op == "scipy" or any("untrainable" in source.traits for source in node.sources)


def has_many_graphs(trace: Trace) -> bool:
    """Whether one process may hold several graphs with variables."""
    if any(special.kind == "graph" and _is_in_library(special) for special in trace.specials):
        return True
    graphs = {node.graph for node in trace.nodes if node.kind == "variable" and not node.execution.frame.speculative}
    if any(outer.repeats for graph in graphs if graph.execution for outer in graph.execution.chain()):
        return True
    firsts = (next(node for node in graph.nodes if node.kind == "variable") for graph in graphs)
    return len({list(first.execution.chain())[-1] for first in firsts}) < len(graphs)


def _check_fed_initial_values(facts: Facts) -> None:
    for node in (node for node in facts.trace.nodes if node.kind == "variable"):
        if any("finite" in one.traits or one.op.endswith("get_next") for one in upstream(node.initial)):
            advice = "fetch a batch first, and start the variable from that array"
            refuse(node, f"this initial value takes a batch from an input pipeline; {advice}", Code.FED_INITIAL_VALUE)
    for node in filter(is_fed_at_start, facts.trace.nodes):
        runs = [run for run in facts.trace.runs if run.actions and node.initial[0] in run.fed]
        if (
            facts.units.in_step(node.execution)
            or not runs
            or any(one.nodes or isinstance(one.fetch, Seq) for one in runs)
        ):
            advice = "make the variable in a statement of its own, and run one initializer"
            refuse(node, f"this initial value is a placeholder; {advice}", Code.FED_INITIAL_VALUE)


def _check_shared_optimizers(trace: Trace) -> None:
    """Adam counted its steps for each graph, and now has one count."""
    first: dict[Special, Special | None] = {}
    made = Counter(one.site for one in trace.specials if one.kind == "optimizer")
    for use in (use for use in trace.inspections if use.how in ("minimize", "apply_gradients")):
        if not isinstance(use.value, Special) or "adam" not in name_of(use.value).lower() or use.frame.speculative:
            continue
        if made[use.value.site] == 1 and first.setdefault(use.value, use.execution.graph) is not use.execution.graph:
            refuse(use, "this optimizer has served another graph; make a new one for each graph", Code.SESSIONS)


def _check_listed_sessions(trace: Trace) -> None:
    is_possible = sum(special.kind == "session" for special in trace.specials) > 1
    for made in (made for made in trace.definitions if isinstance(made.value, Seq | Map)) if is_possible else ():
        graphs = [leaf.graph for leaf in leaves(made.value) if isinstance(leaf, Special) and leaf.kind == "session"]
        if len(set(graphs)) < len(graphs):
            cause = "these sessions each hold their own values of one set of variables"
            refuse(made, f"{cause}; build the model once for each", Code.SESSIONS)


def _check_order(trace: Trace, separate: set[Special]) -> None:
    """Sessions must follow each other, and each must set a variable before it reads it."""
    started: dict[Special, list[Run | Special]] = defaultdict(list)
    opened: dict[Special | None, dict[Special, None]] = defaultdict(dict)
    unplaced: list[Run | Special] = []
    loads, needs = any(found.how == "load" for found in trace.inspections), cache(_needs)
    for event in _runs_and_restores(trace):
        session = event.session if isinstance(event, Run) else event.source
        if not event.execution or event.execution.frame.speculative:
            continue
        if not isinstance(session, Special):  # It may be any of them.
            unplaced += [event] if isinstance(event, Special) or event.actions else []
            continue
        variables, writes = needs(tuple(event.nodes), tuple(event.fed)) if isinstance(event, Run) else ([], False)
        initializes = isinstance(event, Special) or bool(event.actions)
        if variables or initializes:
            order = opened[session if session in separate else session.graph]
            later = list(order)[list(order).index(session) + 1 :] if session in order else []
            if not all(_are_alternatives(session, other) for other in later):
                message = "two sessions hold their own values of these variables at once; build the model twice instead"
                refuse(event if isinstance(event, Run) else event.execution, message, Code.SESSIONS)
            order[session] = None
        is_unset = any(not any(_sets(start, one) for start in (*started[session], *unplaced)) for one in variables)
        if is_unset and not loads and isinstance(event, Run) and not _is_in_doubt(event, session):
            message = "this reads a variable that is not initialized in this session, which fails in TensorFlow 1"
            refuse(event, f"{message} and cannot fail in 2; run the initializer first", Code.UNINITIALIZED)
        if initializes or writes:
            started[session].append(event)


def _are_alternatives(session: Special, other: Special) -> bool:
    return bool(session.execution and other.execution and session.execution.excludes(other.execution))


def _needs(fetched: tuple[Node, ...], fed: tuple[Node, ...]) -> tuple[list[Node], bool]:
    """The variables that a run must find set, and whether it writes any."""
    nodes = upstream(fetched, fed)
    asks = any("initialized" in node.op for node in nodes)
    return [] if asks else [node for node in nodes if node.kind == "variable"], any(node.writes for node in nodes)


def _sets(start: Run | Special, variable: Node) -> bool:
    if isinstance(start, Special) or not start.actions or variable.op in ("slot", "average"):
        return True
    parts = (part for action in start.actions for part in _parts(action))
    return any(part.time > variable.time or name_of(part) not in _WHOLESALE for part in parts)


def _is_in_doubt(run: Run, session: Special) -> bool:
    """Whether the program may never take the path of the run with this session, or never open it."""
    own = set(session.execution.chain()) if session.execution else set()
    return any(isinstance(one.node, ast.If) and one.undecided for one in own ^ set(run.execution.chain()))
