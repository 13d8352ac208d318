"""What becomes of inputs, effects and runs, and of the members of tensors, in the general form."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from migrator.analyse.sources import File, argument, dotted_parts
from migrator.analyse.trace import Problem, Run, Use
from migrator.analyse.values import Map, Node, Seq, Special, is_none, leaves, nodes_in, upstream
from migrator.api.library.queues import PROVIDER
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import call_of
from migrator.findings import Code
from migrator.plan.changes.api_names import EngineCall
from migrator.plan.changes.members import names_in_collections, object_member
from migrator.plan.changes.variables import draw_later, is_drawn_before
from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.values import NONE, Ref
from migrator.plan.data.values import Container as Display
from migrator.plan.general.builders import Marked
from migrator.plan.general.managed import loop_of
from migrator.plan.sessions import Sessions

_COUNTERPARTS = {
    "tf.Variable": "variable",
    "tf.placeholder": "symbolic_input",
    "tf.sparse_placeholder": "symbolic_sparse_input",
    "tf.placeholder_with_default": "symbolic_default",
    "tf.gradients": "gradients",
    "tf.contrib.opt.ScipyOptimizerInterface": "scipy_problem",
    "tf.group": "all_of",
    "tf.no_op": "all_of",
    "tf.control_dependencies": "depending_on",
}
_ACTING_METHODS = ("assign", "assign_add", "assign_sub", "minimize", "apply_gradients", "get_next")
_LEFT_OUT_IF_UNUSED = ("set_shape", PROVIDER.name)  # They give no tensor that could stand for the effect.
_OF_OPERATIONS = ("name", "type", "inputs")


def engine_calls(calls: list[EngineCall], sessions: Sessions, facts: Facts) -> Iterator[Change]:
    for call in (call for call in calls if call.row.name in _COUNTERPARTS):
        yield change.Rename(call.node.func, f"support.{_COUNTERPARTS[call.row.name]}")
        if call.row.name == "tf.Variable" and (initial := argument(call.node, 0, "initial_value")):
            made = facts.nodes_at[call.node]
            yield from [change.Defer(initial)] if _is_drawn_here(made, initial, facts) else ()
            yield from _drawn_just_before(made, initial, facts) if sessions.reinitializes else ()


def _drawn_just_before(variables: list[Node], initial: ast.expr, facts: Facts) -> list[Change]:
    """As in `initial = tf.random_normal(shape)`, where only the variable reads that name."""
    is_pure = all(node.kind == "tensor" for variable in variables for node in upstream(variable.initial))
    found = [draw_later(variable, initial, facts) if is_drawn_before(variable) else None for variable in variables]
    deferred = {one.node: one for changes in found for one in changes or ()}
    is_next = all(getattr(value, "end_lineno", 0) + 1 == initial.lineno for value in deferred)
    return list(deferred.values()) if is_pure and is_next and None not in found and not facts.trace.problems else []


def _is_drawn_here(variables: list[Node], initial: ast.expr, facts: Facts) -> bool:
    """Then a function can draw it, so that repeats of the builder do not."""
    sources = [(variable, node) for variable in variables for node in upstream(variable.initial)]
    is_own = all(variable.started <= node.time and node.kind == "tensor" for variable, node in sources)
    is_drawn = any("random" in node.traits for _, node in sources) and not isinstance(initial, ast.Lambda)
    return is_own and is_drawn and not facts.trace.problems


def no_ops(changes: list[Change]) -> Iterator[change.Replacement]:
    """`tf.no_op` as a branch must give a handle, as the other branch does."""
    return (change.Rename(one.node, "support.all_of") for one in changes if isinstance(one, change.DoNothing))


def postpone_assignments(changes: list[Change | Problem], facts: Facts) -> Iterator[Change | Problem]:
    """`load` is no effect: it acted at once."""
    for one in changes:
        is_effect = isinstance(one, change.UpdateVariable) and facts.nodes_at[one.node]
        yield replace(one, is_postponed=True) if isinstance(one, change.UpdateVariable) and is_effect else one


def postpone_effects(replaced: Container[ast.AST], files: list[File], facts: Facts) -> Iterator[Change]:
    """All that would act when it is called. A method of an object that the analysis lost goes by its name."""
    trace = facts.trace
    sites = {node.site for node in trace.nodes if _acts_when_called(node)}
    runs = {run.node for run in trace.runs}
    for node in (node for file in files for node in file.parents if isinstance(node, ast.Call)):
        is_lost = not (facts.callees[node] or node in runs) and all(one.op == "unknown" for one in facts.nodes_at[node])
        is_named = node.func in trace.references or node.func in trace.externals
        is_method = getattr(node.func, "attr", "") in _ACTING_METHODS and bool(node.args or not node.keywords)
        if (node in sites or (is_method and is_lost and not is_named)) and node not in replaced:
            yield change.Apply(node.func, "support.postponed")


def _acts_when_called(node: Node) -> bool:
    """The support module's own functions postpone what they do, and batch norm decides that by its arguments."""
    if node.op in (*_COUNTERPARTS, *_LEFT_OUT_IF_UNUSED) or not node.traits.isdisjoint(("postpones", "variables")):
        return False
    return node.kind == "effect" or "stateful" in node.traits


def is_idle(runs: list[Run], sessions: Sessions) -> bool:
    """Whether it only runs initializers, whose work the creation of the variables has done."""
    fetched = [leaf for run in runs for leaf in leaves(run.fetch) if not is_none(leaf)]
    actions = (one for one in fetched if isinstance(one, Special) and one.kind == "action")
    return sum(one.site not in sessions.kept_initializers for one in actions) == len(fetched) > 0


def replace_runs(instances: Mapping[File, str], sessions: Sessions, facts: Facts) -> Iterator[Change]:
    for site, runs in facts.runs_at.items():
        run = runs[0]
        statement, outputs = run.file.parents[site], run.fetching[0].node
        assert isinstance(outputs, ast.expr) and isinstance(site, ast.Call)
        is_taken_apart = not isinstance(statement, ast.Expr) and isinstance(run.fetch, Seq | Map)
        if is_idle(runs, sessions) and not is_taken_apart and not any(facts.callees[part] for part in ast.walk(site)):
            yield change.Remove(statement) if isinstance(statement, ast.Expr) else change.Substitute(site, NONE)
            continue
        if run.form == "freeze":
            yield change.CallInstead(site, "support.freeze_graph", (NONE, NONE, site.args[2]))
            continue
        callbacks = []
        given = [change.Argument(None, outputs)]
        if run.form == "scipy":
            given = [change.Argument(None, Display("tuple", (outputs, argument(site, 2, "fetches") or NONE)))]
            named = ((name, argument(site, at, name)) for at, name in ((3, "step_callback"), (4, "loss_callback")))
            callbacks = [change.Argument(name, callback) for name, callback in named if callback]
        given += [change.Argument(None, feed) for feed in {one.feed for one in runs} if feed]
        yield change.CallStep(
            site,
            loop_of(runs, facts) or Ref(instances[run.file]),
            "compute",
            tuple(given),
            run.form,
            tuple(callbacks),
        )


def change_members(marked: Marked, sessions: Sessions, facts: Facts) -> Iterator[Change | Problem]:
    kept = {one.node: one for one in names_in_collections(facts)}
    yield from kept.values()
    for found in facts.trace.inspections:
        node = found.node
        if node in kept or (found.how == "op" and found.file.parents.get(node) in kept):
            continue
        match found.value, found.how, node:
            case Special(kind="iterator"), "initializer", ast.Attribute(owner):
                yield change.CallInstead(node, "support.start_of", (owner,))
            case Special(kind="graph"), "get_tensor_by_name" | "get_operation_by_name", ast.Call():
                yield from _lookup(found, sessions)
            case Special() as special, _, _:
                yield from (one for one in object_member(found, special, facts) if not _is_callee(one, node))
                if found.how == "make_initializer" and isinstance(node, ast.Call):
                    yield change.Substitute(node.func, Ref(getattr(node.func, "value", node), ("initialize",)))
            case _, "outputs", ast.Attribute(owner):
                yield change.CallInstead(node, "support.outputs_of", (owner,))
            case _, "name" | "name as key" | "op", ast.Attribute() if _holds_tensor(found):
                yield from _of_operation(node, found) if marked.covers(node, found.file, found.frame) else ()


def _holds_tensor(found: Use) -> bool:
    return any(one.kind != "variable" for one in nodes_in(found.value))


def _is_callee(one: Change | Problem, call: ast.AST) -> bool:
    return one.node is getattr(call, "func", None) and getattr(one.node, "attr", "") == "make_initializer"


def _lookup(found: Use, sessions: Sessions) -> Iterator[Change | Problem]:
    assert isinstance(found.node, ast.Call) and isinstance(found.node.func, ast.Attribute)
    if name := argument(found.node, 0, "name"):
        store = [found.node.func.value] * sessions.has_many_stores
        yield change.CallInstead(found.node, "support.find_by_name", (name, *store))
    else:
        yield found.problem(Code.UNKNOWN_FETCH, "the name is passed with `*` or `**`; write it out")


def _of_operation(node: ast.Attribute, found: Use) -> Iterator[Change]:
    """A later call of the builder has other names, or with `tf.function` off, none."""
    parents = found.file.parents
    whole: ast.AST = node
    if node.attr == "name" and getattr(node.value, "attr", "") == "op":
        return  # The `.op` within it sees to the whole.
    if node.attr == "op" and getattr(parents[node], "attr", "") not in _OF_OPERATIONS:
        yield change.CallInstead(node, "support.all_of", (node.value,))
        return
    whole = parents[node] if node.attr == "op" else node
    counted = parents[whole]
    is_counted = (
        isinstance(counted, ast.Call) and dotted_parts(counted.func) == ["len"] and not call_of(whole, found.file)
    )
    yield change.Record(counted if is_counted else whole, "frozen")
