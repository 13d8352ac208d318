"""An estimator's program keeps its `model_fn` whole. Its effects are deferred, since each mode fetches only some."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator, Set

from migrator.analyse.sources import File, argument, walk
from migrator.analyse.trace import Problem, Trace
from migrator.analyse.values import Node, Special, nodes_in, options, upstream
from migrator.api.library.estimators import MODES, WITH_ESTIMATORS
from migrator.api.row import Row
from migrator.dataflow.effects import GROUPS
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import call_of
from migrator.findings import Code
from migrator.plan.changes.api_names import EngineCall
from migrator.plan.changes.fetched_numbers import convert_fetched
from migrator.plan.changes.loop_lookups import loop_lookups
from migrator.plan.changes.members import names_in_collections
from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.plan import Concern, Plan
from migrator.plan.oddities.search import find_common_oddities
from migrator.plan.uncut.estimator_runs import fetched_in, mode_of, with_runs
from migrator.plan.uncut.planner import OTHER_DRAWS, Uncut, references_to

_SUPPLIED = {
    "tf.Variable": "variable",
    "tf.gradients": "gradients",
    "tf.group": "group",
    "tf.no_op": "no_op",
    "tf.placeholder": "serving_input",
    "tf.placeholder_with_default": "with_shape",
    "tf.control_dependencies": "depends_on",
}
_ACTING_METHODS = ("assign", "assign_add", "assign_sub", "minimize", "apply_gradients")
_CALLING_PYTHON = ("tf.py_func", "tf.py_function", "tf.numpy_function", "tf.Print")
_HOST_PACKAGES = ("numpy", "six", "absl", "builtins")
_GRAPH_PACKAGES = ("tensorflow_", "tflearn", "tensorlayer", "sonnet", "horovod", "keras")
_SESSIONS = ("tf.Session", "tf.InteractiveSession", "tf.get_default_session")
_MIXED = (
    "this belongs to an estimator, and its program, or one that shares its files, also runs a session; "
    "move one of the two to a program with files of its own"
)
_NO_SESSION = "the trainer has no session to run; in a hook, ask for tensors in `before_run`"
_MOVES = (
    "if this batch norm is training, it also moves its averages in the {} mode, where TensorFlow 1 left open whether "
    "other layers read them first; now later ones read the new values"
)
_UNFETCHED = (
    "later code needs this to act where it stands, and the {} mode builds it without running it; "
    "build both only in the mode that runs them, as under `if mode == tf.estimator.ModeKeys.TRAIN:`"
)


def _of_estimators(trace: Trace) -> Iterator[tuple[ast.AST, File]]:
    return ((node, file) for node, (file, api) in trace.references.items() if api.row and "estimator" in api.row.traits)


def is_driven_by_estimator(trace: Trace) -> bool:
    return any(_of_estimators(trace)) and not any(references_to(trace, _SESSIONS))


def estimators_beside_session(trace: Trace, skipped: Set[ast.AST]) -> Iterator[Problem]:
    found = (one for one in _of_estimators(trace) if one[0] not in skipped and not isinstance(one[0], ast.alias))
    return (Problem(file, node, Code.ESTIMATOR, _MIXED) for node, file in found)


def plan_estimators(trace: Trace, files: list[File]) -> Plan:
    uncut = Uncut(with_runs(trace), files, _row_for, [*_runs(trace), *trace.problems])
    facts, effects = uncut.facts, _Effects(uncut.facts)
    uncut.found.add(Concern.API, [*_graph_libraries(trace), *_seeds(files), *find_common_oddities(facts)])
    uncut.found.add(Concern.API, [*convert_fetched(facts), *names_in_collections(facts)])
    uncut.found.supersede(Concern.API, list(loop_lookups(facts)))

    def own(call: EngineCall) -> list[Change] | None:
        target = "control_dependencies" if call.node in effects.in_place else _SUPPLIED.get(call.row.name)
        return [change.Rename(call.node.func, f"support.{target}")] if target else None

    uncut.engine_calls(own)
    uncut.found.add(Concern.CHECKPOINTS, _savers_and_iterators(trace))
    uncut.found.add(Concern.EFFECTS, map(change.DeferCall, effects.sites(files) - uncut.skipped))
    for end in (special for special in trace.specials if special.kind == "mode_end"):
        uncut.found.add(Concern.EFFECTS, effects.unfetched(end))
    return uncut.plan()


def _row_for(name: str, row: Row | None) -> Row | None:
    return WITH_ESTIMATORS.get(name, row)


def _runs(trace: Trace) -> Iterator[Problem]:
    runs = [(run.file, run.node) for run in trace.runs]
    runs += [(one.file, one.node) for one in trace.problems if one.code == Code.UNKNOWN_FETCH]
    return (Problem(file, node, Code.ESTIMATOR, _NO_SESSION) for file, node in runs)


def _graph_libraries(trace: Trace) -> Iterator[Problem]:
    """A package that is given tensors, or that is known for it, builds graph code that this tool cannot change."""
    escapes = (one for one in trace.problems if one.code in (Code.ESCAPE, Code.OFF_PATH, Code.GRAPH_LIBRARY))
    handed = {getattr(one.node, "func", None) for one in escapes}
    for node, (file, name) in trace.externals.items():
        package = name.partition(".")[0]
        is_foreign = package not in sys.stdlib_module_names and package not in _HOST_PACKAGES
        if is_foreign and call_of(node, file) and (node in handed or package.startswith(_GRAPH_PACKAGES)):
            advice = "copy what it does into the project, as plain TensorFlow 1 code"
            yield Problem(file, node, Code.ESCAPE, f"`{name}` builds graph code outside the project; {advice}")


def _seeds(files: list[File]) -> Iterator[Problem]:
    for file in (file for file in files if "tf_random_seed" in file.text):
        given = (node for node in file.parents if isinstance(node, ast.keyword) and node.arg == "tf_random_seed")
        yield from (Problem(file, node.value, Code.SEED, OTHER_DRAWS) for node in given)


def _savers_and_iterators(trace: Trace) -> Iterator[Change | Problem]:
    for use in trace.inspections:
        kind = getattr(use.value, "kind", "")
        if kind == "saver" and use.how in ("save", "restore") and isinstance(use.node, ast.Call):
            yield from (change.Remove(session) for session in [argument(use.node, 0, "sess")] if session)
        elif use.how in ("initializer", "make_initializer"):
            advice = "let `input_fn` return the dataset itself" if kind == "iterator" else "remove it"
            yield use.problem(Code.ESTIMATOR, f"the trainer runs no initializer of the program's own; {advice}")


class _Effects:
    def __init__(self, facts: Facts) -> None:
        self.facts, trace = facts, facts.trace
        self.blocks = [one for one in trace.specials if one.kind == "controls"]
        self._waiting = {(held, node) for one in self.blocks for held in nodes_in(*one.held) for node in self._in(one)}
        self.in_place = {block.site for block in self.blocks if self._reads_result(block)}

    def sites(self, files: list[File]) -> set[ast.AST]:
        """The calls that act, and that give no `Update` by themselves."""
        trace = self.facts.trace
        calls = (node for file in files for node in file.parents if node in trace.foreign_calls)
        # The analysis may not know what a method's object is.
        sites = {*(node.site for node in trace.nodes if self._acts(node)), *filter(self._looks_like_effect, calls)}
        return {site for site in sites if isinstance(site, ast.Call)}

    def _looks_like_effect(self, call: ast.AST) -> bool:
        if not isinstance(call, ast.Call) or getattr(call.func, "attr", "") not in _ACTING_METHODS:
            return False
        # A table of pandas has `assign` too, and takes only keywords.
        fits = bool(call.args) or any(keyword.arg in ("loss", "grads_and_vars", "value") for keyword in call.keywords)
        return fits and call.func not in self.facts.trace.externals and not self.facts.callees[call]

    def _acts(self, node: Node) -> bool:
        if node.kind == "effect" and "valueless" in node.traits and "assert" in node.op.lower():
            return not self.facts.consumers[node]  # One that anything waits for changes no number, and can stay.
        if node.kind == "effect":
            return "postpones" not in node.traits and node.op not in GROUPS and not self.facts.callees[node.site]
        inner = (one for one in node.inputs if "calls" in node.traits and one.time > node.started)
        is_effect = node.op in _CALLING_PYTHON or any(one.kind == "effect" for one in inner)
        return node.kind == "tensor" and is_effect and not self._users(node)

    def _users(self, node: Node) -> list[Node]:
        """The tensors that need its value."""
        tensors = (one for one in self.facts.consumers[node] if one.kind == "tensor" and "collect" not in one.op)
        return [user for user in tensors if (node, user) not in self._waiting or self._mentions(user, node)]

    def _mentions(self, user: Node, node: Node) -> bool:
        reads = (read for part in walk(user.site) for read in self.facts.reads_at.get(part, ()))
        return any(node in options(read.value) for read in reads)

    def _in(self, block: Special) -> list[Node]:
        nodes = self.facts.between(self.facts.trace.nodes, block.execution) if block.execution else []
        return [node for node in nodes if node.time > block.time]

    def _reads_result(self, block: Special) -> bool:
        """Whether a tensor of the block reads a variable that the block waits to have written."""
        written = {variable for effect in upstream(nodes_in(*block.held)) for variable in effect.writes}
        tensors = (node for node in self._in(block) if node.kind == "tensor" and "gradient" not in node.traits)
        return any(not written.isdisjoint(node.inputs) for node in tensors)

    def unfetched(self, end: Special) -> Iterator[Problem]:
        """An effect whose value is an operand runs there, and so does one whose result a block reads."""
        assert isinstance(end.source, Special)
        mode, during, trace = mode_of(end), range(end.source.time, end.time), self.facts.trace
        fetched = upstream(fetched_in(end, trace))
        name = next(name for name, text in MODES.items() if text == mode)
        for node in (one for one in trace.nodes if one.time in during and mode != MODES["TRAIN"]):
            if {"stateful", "adds:update_ops"} <= node.traits and node.kind == "tensor":
                code, message = (Code.RACE, _MOVES) if node in fetched else (Code.ESTIMATOR, _UNFETCHED)
                yield Problem(node.execution.frame.file, node.site, code, message.format("EVAL or PREDICT"))
        awaited = [held for one in self.blocks if one.site in self.in_place and one.time in during for held in one.held]
        effects = (node for node in trace.nodes if node.time in during and node.kind == "effect")
        operands = [effect for effect in effects if not all(map(self._acts, self._users(effect)))]
        for effect in (
            upstream([*nodes_in(*awaited), *(one for one in operands if ".metrics." not in one.op)]) - fetched
        ):
            if effect.writes and ".metrics." not in effect.op:
                yield Problem(effect.execution.frame.file, effect.site, Code.ESTIMATOR, _UNFETCHED.format(name))
