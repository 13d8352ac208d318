"""What sessions did besides running: they held the variables' values, from an initializer or a checkpoint on."""

from __future__ import annotations

import ast
import re
from collections import defaultdict

from migrator.analyse.sources import argument
from migrator.analyse.trace import Execution, Problem, Run
from migrator.analyse.values import Map, Node, Seq, Special, leaves, nodes_in, upstream
from migrator.findings import Code
from migrator.plan.edits import Edits, use
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.liveness import is_fed_at_start

_WHOLESALE = ("tf.global_variables_initializer", "tf.initialize_all_variables", "tf.local_variables_initializer")
_BY_IDENTITY = ("name", "op", "identity", "equality", "key", "test", "initializer", "initialized_value")
_DEVICE_OPTIONS = re.compile("allow_growth|memory_fraction|device_count|parallelism_threads|visible_device_list")
_LISTINGS = ("global_variables", "get_collection", "get_variables", "Saver", "initialized")
_SLOT_METHODS = ("variables", "get_slot", "get_slot_names", "variables_to_restore")
_RENAMED = {
    "initialize_all_variables": "global_variables_initializer",
    "initialize_variables": "variables_initializer",
}
_STORE_KEYWORDS = {"collections", "expected_shape", "use_resource", "caching_device"}


def _parts(action: Special) -> list[Special]:
    inner = [one for one in action.held if isinstance(one, Special)]
    return [part for one in inner for part in _parts(one)] if inner else [action]


def _name(action: Special) -> str:
    return action.row.name if action.row else ""


class Sessions:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.trace = facts, facts.trace
        self.asks_if_initialized = any("initialized" in call.row.name for call in self.trace.api_calls)
        self.kept_actions: set[ast.AST | None] = set()  # A first initialization is what creating a variable does now.
        self.feeds_initializer = any(map(is_fed_at_start, self.trace.nodes))
        self._load_times = [found.time for found in self.trace.inspections if found.how == "load"]
        self._separate = self._find_separate_sessions()
        self._find_kept_actions()
        self.reinitializes = bool(self.kept_actions)
        self.uses_store = self._needs_store()
        graphs = {
            node.graph for node in self.trace.nodes if node.kind == "variable" and not node.execution.frame.speculative
        }
        self.has_many_stores = self.uses_store and self._share_a_process(graphs)

    @property
    def sees_slots(self) -> bool:
        """Whether the program could tell that an optimizer makes its variables only on its first step."""
        called = {call.row.name for call in self.trace.api_calls if not call.row.name.endswith("_initializer")}
        lists = any(word in name for name in called for word in _LISTINGS)
        return self.reinitializes or lists or any(found.how in _SLOT_METHODS for found in self.trace.inspections)

    def _share_a_process(self, graphs: set[Special]) -> bool:
        if any(special.kind == "graph" and _is_in_library(special) for special in self.trace.specials):
            return True
        if any(outer.repeats for graph in graphs if graph.execution for outer in graph.execution.chain()):
            return True
        return len({_entry_of(graph) for graph in graphs}) < len(graphs)

    def _find_separate_sessions(self) -> set[Special]:
        """Sessions that share a graph but no variable, as when each agent opens its own."""
        used: dict[Special | None, set[Node]] = defaultdict(set)
        for run in self.trace.runs:
            nodes = upstream(run.nodes)
            used[run.session] |= {one for node in nodes for one in (node, *node.writes) if one.kind == "variable"}
        is_plain = None not in used and not any(one.kind in ("save", "restore") for one in self.trace.specials)
        is_apart = sum(map(len, used.values())) == len(set().union(*used.values()))
        return {session for session in used if session} if is_plain and is_apart else set()

    def _owner(self, session: Special | None, graph: Special | None) -> Special | None:
        """What holds one set of values: a graph, unless its sessions never meet."""
        return session if session in self._separate else graph

    def _runs_and_restores(self) -> list[Run | Special]:
        restores = [special for special in self.trace.specials if special.kind == "restore"]
        events: list[Run | Special] = [*self.trace.runs, *restores]
        return sorted(events, key=lambda event: event.time)

    def _find_kept_actions(self) -> None:
        self._keep_later_initializers()
        actions = [special for special in self.trace.specials if special.kind == "action"]
        were_run = {part for run in self.trace.runs for action in run.actions for part in (action, *_parts(action))}
        # One that a library hands to its callers must work for them.
        self.kept_actions.update(action.site for action in actions if _is_in_library(action) and action not in were_run)
        # A second initialization draws again only if the first one has happened.
        if self.kept_actions or self.feeds_initializer:
            self.kept_actions.update(action.site for action in actions)

    def _keep_later_initializers(self) -> None:
        # What has set values so far, by their owner and by whether they are local variables.
        touched: dict[tuple[Special | None, bool], list[Execution]] = defaultdict(list)
        for event in self._runs_and_restores():
            if isinstance(event, Special):
                if event.execution:
                    touched[event.graph, False].append(event.execution)
                continue
            for action in event.actions:
                parts = _parts(action)
                for part in parts:
                    earlier = touched[self._owner(event.session, part.graph), "local" in _name(part)]
                    if _name(part) != "tf.tables_initializer" and not self._is_first(part, event, earlier):
                        self.kept_actions.update(kept.site for kept in (action, *parts))
                    earlier.append(event.execution)
            for graph in {node.graph for node in upstream(event.nodes) if node.writes}:
                for local in (False, True):
                    touched[self._owner(event.session, graph), local].append(event.execution)

    def _is_first(self, initializer: Special, run: Run, earlier: list[Execution]) -> bool:
        if _name(initializer) not in _WHOLESALE or self.asks_if_initialized:
            return False
        return all(map(run.execution.excludes, earlier)) and not any(time < run.time for time in self._load_times)

    def _needs_store(self) -> bool:
        trace = self.trace
        if self.kept_actions or any(call.row.traits & {"scopes", "variables"} for call in trace.api_calls):
            return True
        if any(map(self._relies_on_store, trace.nodes)):
            return True
        identified = (found.value for found in trace.inspections if found.how in _BY_IDENTITY)
        return any(node.kind == "variable" for value in identified for node in nodes_in(value))

    def _relies_on_store(self, node: Node) -> bool:
        if node.kind == "variable" and (self.facts.units.in_step(node.execution) or node.op == "average"):
            return True
        if node.op == "scipy" or any("untrainable" in source.traits for source in node.sources):
            return True
        if node.op == "tf.Variable" and isinstance(node.site, ast.Call):
            return len(node.site.args) > 2 or any(given.arg in _STORE_KEYWORDS for given in node.site.keywords)
        return False

    def check(self) -> None:
        """Variables always have a value now, and one value: a program that relied on anything else is refused."""
        self._check_fed_initial_values()
        self._check_listed_sessions()
        self._check_order()

    def _check_fed_initial_values(self) -> None:
        for node in filter(is_fed_at_start, self.trace.nodes):
            runs = [run for run in self.trace.runs if run.actions and node.initial[0] in run.fed]
            does_more = any(run.nodes or isinstance(run.fetch, Seq) for run in runs)
            if self.facts.units.in_step(node.execution) or not runs or does_more:
                advice = "make the variable in a statement of its own, and run one initializer"
                refuse(node, f"this initial value is a placeholder; {advice}")

    def _check_listed_sessions(self) -> None:
        if self._separate:
            return
        for made in self.trace.definitions:
            if not isinstance(made.value, Seq | Map):
                continue
            graphs = [leaf.graph for leaf in leaves(made.value) if isinstance(leaf, Special) and leaf.kind == "session"]
            if len(set(graphs)) < len(graphs):
                cause = "these sessions each hold their own values of one set of variables"
                refuse(made, f"{cause}; build the model once for each", Code.SESSIONS)

    def _check_order(self) -> None:
        """Sessions must follow each other, and each must set a variable before it reads it."""
        started: dict[Special, list[Run | Special]] = defaultdict(list)
        opened: dict[Special | None, list[Special]] = defaultdict(list)
        for event in self._runs_and_restores():
            session = event.session if isinstance(event, Run) else event.source
            if not isinstance(session, Special) or not event.execution or event.execution.frame.speculative:
                continue
            nodes = upstream(event.nodes, event.fed) if isinstance(event, Run) else set()
            asks = any("initialized" in node.op for node in nodes)
            variables = [] if asks else [node for node in nodes if node.kind == "variable"]
            initializes = isinstance(event, Special) or bool(event.actions)
            if variables or initializes:
                where = event if isinstance(event, Run) else event.execution
                _take_turn(session, opened[self._owner(session, session.graph)], where)
            if isinstance(event, Run) and not self._load_times:
                _check_initialized(event, session, variables, started[session])
            if initializes or any(node.writes for node in nodes):
                started[session].append(event)

    def edit(self, edits: Edits) -> None:
        for special in self.trace.specials:
            site = special.site
            if special.kind == "action" and site in self.kept_actions and isinstance(site, ast.Call):
                if _name(special) == "tf.group":
                    edits.replaced[site] = f"[{', '.join(map(edits.code, site.args))}]"
                elif _name(special) == "tf.tables_initializer":
                    edits.replaced[site] = "[]"
                else:
                    name = _name(special).removeprefix("tf.")
                    edits.replaced[site.func] = use(_RENAMED.get(name, name))
            elif special.kind in ("save", "restore") and isinstance(site, ast.Call):
                session = argument(site, 0, "sess")
                if session:
                    edits.lists[site].dropped.add(session)
        self._restart_sessions(edits)

    def warnings(self) -> list[Problem]:
        message = "this session's device and thread options are gone; if they matter, set them once through `tf.config`"
        configs = [call for call in self.trace.api_calls if call.row.name == "tf.ConfigProto"]
        return [call.problem(Code.DROPPED, message) for call in configs if _DEVICE_OPTIONS.search(call.file.text)]

    def _restart_sessions(self, edits: Edits) -> None:
        seeded = any(call.seeded for call in self.trace.api_calls)
        seen: set[Special | None] = set()
        for session in self.trace.specials:
            if session.kind == "session" and session.execution and session.source is None:
                statement = session.execution.node
                if session.graph in seen and (seeded or self.asks_if_initialized) and isinstance(statement, ast.stmt):
                    line = f"{use('forget_initialization')}()"
                    if line not in edits.before[statement]:
                        edits.before[statement].append(line)
                seen.add(session.graph)


def _is_in_library(special: Special) -> bool:
    return special.execution is not None and special.execution.frame.speculative


def _entry_of(graph: Special) -> Execution:
    """The outermost execution around the graph's first variable."""
    first = next(node for node in graph.nodes if node.kind == "variable")
    return list(first.execution.chain())[-1]


def _take_turn(session: Special, order: list[Special], where: Run | Execution) -> None:
    if session in order[:-1]:
        message = "two sessions hold their own values of these variables at once; build the model twice instead"
        refuse(where, message, Code.SESSIONS)
    if session not in order:
        order.append(session)


def _check_initialized(run: Run, session: Special, variables: list[Node], starts: list[Run | Special]) -> None:
    for variable in variables:
        if not any(_sets(start, variable) for start in starts) and not _is_in_doubt(run, session):
            message = "this reads a variable that is not initialized in this session, which fails in TensorFlow 1"
            refuse(run, f"{message} and cannot fail in 2; run the initializer first", Code.UNINITIALIZED)


def _sets(start: Run | Special, variable: Node) -> bool:
    if isinstance(start, Special) or not start.actions or variable.op in ("slot", "average"):
        return True
    parts = (part for action in start.actions for part in _parts(action))
    return any(part.time > variable.time or _name(part) not in _WHOLESALE for part in parts)


def _is_in_doubt(run: Run, session: Special) -> bool:
    """Whether the run lies on a path that the program may never take with this session."""
    own = set(session.execution.chain()) if session.execution else set()
    return any(isinstance(one.node, ast.If) and one.undecided and one not in own for one in run.execution.chain())
