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
_BY_IDENTITY = ("name", "op", "identity", "key", "test", "initializer", "initialized_value")
_DEVICE_OPTIONS = re.compile("allow_growth|memory_fraction|device_count|parallelism_threads|visible_device_list")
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
        listing = ("global_variables", "get_collection", "get_variables", "Saver", "initialized")
        lists = any(
            word in call.row.name and not call.row.name.endswith("_initializer")
            for call in self.trace.api_calls
            for word in listing
        )
        asks = any(
            one.how in ("variables", "get_slot", "get_slot_names", "variables_to_restore")
            for one in self.trace.inspections
        )
        return self.reinitializes or lists or asks

    def _share_a_process(self, graphs: set[Special]) -> bool:
        def entry(execution: Execution) -> Execution:
            return list(execution.chain())[-1]

        firsts = [entry(next(node for node in graph.nodes if node.kind == "variable").execution) for graph in graphs]
        in_library = any(
            one.kind == "graph" and one.execution and one.execution.frame.speculative for one in self.trace.specials
        )
        looped = any(one.repeats for graph in graphs if graph.execution for one in graph.execution.chain())
        return len(set(firsts)) < len(firsts) or looped or in_library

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

    def _find_kept_actions(self) -> None:
        touched: dict[tuple[Special | None, bool], list[Execution]] = defaultdict(list)
        events: list[Run | Special] = [*self.trace.runs, *(one for one in self.trace.specials if one.kind == "restore")]
        for event in sorted(events, key=lambda one: one.time):
            if isinstance(event, Special):
                touched[event.graph, False] += [event.execution] if event.execution else []
                continue
            for action in event.actions:
                for part in _parts(action):
                    key = self._owner(event.session, part.graph), "local" in _name(part)
                    is_first = (
                        _name(part) in _WHOLESALE
                        and all(map(event.execution.excludes, touched[key]))
                        and not self.asks_if_initialized
                    )
                    is_first = is_first and not any(
                        one.how == "load" and one.time < event.time for one in self.trace.inspections
                    )
                    if not is_first and _name(part) != "tf.tables_initializer":
                        self.kept_actions.update([action.site, *(one.site for one in _parts(action))])
                    touched[key].append(event.execution)
            for graph in {node.graph for node in upstream(event.nodes) if node.writes}:
                for local in (False, True):
                    touched[self._owner(event.session, graph), local].append(event.execution)
        for special in self.trace.specials:  # One that a library hands to its callers must work for them.
            if special.kind == "action" and special.execution and special.execution.frame.speculative:
                if not any(
                    special in _parts(action) or special is action for run in self.trace.runs for action in run.actions
                ):
                    self.kept_actions.add(special.site)

        if (
            self.kept_actions or self.feeds_initializer
        ):  # A second initialization draws again only if the first one has happened.
            self.kept_actions.update(one.site for one in self.trace.specials if one.kind == "action")

    def _needs_store(self) -> bool:
        trace = self.trace
        if self.kept_actions or any(call.row.traits & {"scopes", "variables"} for call in trace.api_calls):
            return True
        for node in trace.nodes:
            if node.kind == "variable" and (self.facts.units.in_step(node.execution) or node.op == "average"):
                return True
            if node.op == "scipy" or any("untrainable" in source.traits for source in node.sources):
                return True
            if node.op == "tf.Variable" and isinstance(node.site, ast.Call):
                if len(node.site.args) > 2 or any(given.arg in _STORE_KEYWORDS for given in node.site.keywords):
                    return True
        return any(
            one.how in _BY_IDENTITY and any(node.kind == "variable" for node in nodes_in(one.value))
            for one in trace.inspections
        )

    def check(self) -> None:
        """Variables always have a value now, and one value: a program that relied on anything else is refused."""
        started: dict[Special, list[Run | Special]] = defaultdict(list)
        latest: dict[Special | None, list[Special]] = defaultdict(list)
        events: list[Run | Special] = [*self.trace.runs, *(one for one in self.trace.specials if one.kind == "restore")]
        for node in filter(is_fed_at_start, self.trace.nodes):
            runs = [run for run in self.trace.runs if run.actions and node.initial[0] in run.fed]
            if (
                self.facts.units.in_step(node.execution)
                or not runs
                or any(run.nodes or isinstance(run.fetch, Seq) for run in runs)
            ):
                refuse(
                    node,
                    "this initial value is a placeholder; make the variable in a statement of its own, and run one initializer",
                )
        for made in (one for one in self.trace.definitions if isinstance(one.value, Seq | Map)):
            graphs = [leaf.graph for leaf in leaves(made.value) if isinstance(leaf, Special) and leaf.kind == "session"]
            if len(set(graphs)) < len(graphs) and not self._separate:
                refuse(
                    made,
                    "these sessions each hold their own values of one set of variables; build the model once for each",
                    Code.SESSIONS,
                )
        loads = any(one.how == "load" for one in self.trace.inspections)
        for event in sorted(events, key=lambda one: one.time):
            session = event.session if isinstance(event, Run) else event.source
            if not isinstance(session, Special) or not event.execution or event.execution.frame.speculative:
                continue
            nodes = upstream(event.nodes, event.fed) if isinstance(event, Run) else set()
            asks = any("initialized" in node.op for node in nodes)
            variables = [node for node in nodes if node.kind == "variable" and not asks]
            if variables or isinstance(event, Special) or event.actions:
                order = latest[self._owner(session, session.graph)]
                if session in order[:-1]:
                    refuse(
                        event if isinstance(event, Run) else event.execution,
                        "two sessions hold their own values of these variables at once; build the model twice instead",
                        Code.SESSIONS,
                    )
                order += [session] * (session not in order)
                unset = next(
                    (
                        one
                        for one in variables
                        if not loads and not any(_sets(start, one) for start in started[session])
                    ),
                    None,
                )
                if unset and isinstance(event, Run) and not _is_in_doubt(event, session):
                    message = (
                        "this reads a variable that is not initialized in this session, which fails in TensorFlow 1"
                    )
                    refuse(event, f"{message} and cannot fail in 2; run the initializer first", Code.UNINITIALIZED)
            if isinstance(event, Special) or event.actions or any(node.writes for node in nodes):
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
                    name = (
                        _name(special)
                        .removeprefix("tf.")
                        .replace("initialize_all_variables", "global_variables_initializer")
                    )
                    edits.replaced[site.func] = use(name.replace("initialize_variables", "variables_initializer"))
            elif special.kind in ("save", "restore") and isinstance(site, ast.Call):
                if session := argument(site, 0, "sess"):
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
                    edits.before[statement] += [line] * (line not in edits.before[statement])
                seen.add(session.graph)


def _sets(start: Run | Special, variable: Node) -> bool:
    if isinstance(start, Special) or not start.actions:
        return True
    parts = [part for action in start.actions for part in _parts(action)]
    return any(
        part.time > variable.time or _name(part) not in _WHOLESALE or variable.op in ("slot", "average")
        for part in parts
    )


def _is_in_doubt(run: Run, session: Special) -> bool:
    """Whether the run lies on a path that the program may never take with this session."""
    own = set(session.execution.chain()) if session.execution else set()
    return any(isinstance(one.node, ast.If) and one.undecided and one not in own for one in run.execution.chain())
