"""Variables, scopes and seeds: the calls that no row can rewrite, and what only a first trace evaluates."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import COMPREHENSIONS, SCOPE_NODES, argument, dotted_parts, walk
from migrator.analyse.trace import Problem, Trace, Use
from migrator.analyse.values import Node, Value, options, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.syntax import is_literal
from migrator.findings import Code
from migrator.plan.changes.api_names import EngineCall
from migrator.plan.data.changes import (
    Change,
    Defer,
    FirstTraceOnly,
    RebindToResult,
    Record,
    Remove,
    Rename,
    UpdateVariable,
)
from migrator.plan.models.names import literal_text
from migrator.plan.replay.recording import Replay
from migrator.plan.sessions import Sessions, has_op_seeds

_CONSEQUENCES = {
    "effect": "acts when it is called, under `gradient_tape()` if it trains",
    "variable": "creates variables, so call it under `@creates_variables`",
}

_REPEATING = (ast.For, ast.While, *COMPREHENSIONS, *SCOPE_NODES)


def change_variables(
    calls: list[EngineCall], sessions: Sessions, replay: Replay, facts: Facts
) -> list[Change | Problem]:
    made = (call for call in calls if call.row.name == "tf.Variable")
    found = [one for call in made for one in _variable(call.node, sessions, facts)]
    # An initial value that is drawn anew for each initialization is not made once.
    redrawn = {node for one in found if isinstance(one, Defer) and one.is_redrawn for node in walk(one.node)}
    return [*found, *change_in_place(calls, sessions, facts), *_records(replay, redrawn), *_never_called(facts)]


def change_in_place(calls: list[EngineCall], sessions: Sessions, facts: Facts) -> list[Change | Problem]:
    """Assignments, name scopes and seeds, which every form treats alike."""
    found: list[Change | Problem] = []
    for call in calls:
        name = call.row.name.removeprefix("tf.")
        if name == "Variable":
            found += _stray_argument(call, facts)
        elif name.startswith(("assign", "scatter")):
            found.append(assignment(call, name))
        elif name == "name_scope":
            is_plain = not call.node.keywords and [type(given) for given in call.node.args] == [ast.Constant]
            found.append(
                Rename(
                    call.node.func, "tf.name_scope" if is_plain and not sessions.uses_store else "support.name_scope"
                )
            )
        elif name == "set_random_seed":
            found += _seed(call, sessions, facts)
    for use in facts.trace.inspections:
        found += variable_use(use)
    return found


def variable_use(use: Use) -> Iterator[Change]:
    """The change for a `load` or a `+=`, which TensorFlow 2's variables lack."""
    match use.how, use.node:
        case "load", ast.Call(func=ast.Attribute(variable)) as load if value := argument(load, 0, "value"):
            yield UpdateVariable(load, "assign", variable, value)
        case "augment", ast.AugAssign() if _may_be_variable(use.value):
            yield RebindToResult(use.node)


def _may_be_variable(value: Value) -> bool:
    """In TensorFlow 2, an assignment gives its variable too."""
    return any(isinstance(one, Node) and (one.kind == "variable" or one.writes) for one in options(value))


def _variable(call: ast.Call, sessions: Sessions, facts: Facts) -> Iterator[Change]:
    if sessions.uses_store or not _is_spelled_as_in_tf2(call.func, facts.trace):
        yield Rename(call.func, "support.variable" if sessions.uses_store else "tf.Variable")
    made, initial = facts.nodes_at[call], argument(call, 0, "initial_value")
    if not sessions.uses_store or initial is None or isinstance(initial, ast.Lambda):
        return
    sources = [(variable, node) for variable in made for node in upstream(variable.initial)]
    is_changing = any("random" in node.traits or node.kind == "variable" for _, node in sources)
    in_step = not made or any(facts.units.in_step(node.execution) for node in made)
    is_computed = any(isinstance(part, ast.Call | ast.BinOp) for part in walk(initial))
    if is_computed and (in_step or (is_changing and sessions.reinitializes)):
        yield Defer(initial)
    for variable in filter(is_drawn_before, made) if sessions.reinitializes else ():
        if (deferred := draw_later(variable, initial, facts)) is None:
            cause = "this variable is initialized more than once, from a draw made elsewhere"
            refuse(variable, f"{cause}; write the draw in this call")
        yield from deferred


def _is_spelled_as_in_tf2(callee: ast.expr, trace: Trace) -> bool:
    file, api = trace.references[callee]
    imports = (alias for one in file.tree.body if isinstance(one, ast.Import) for alias in one.names)
    is_imported = any((alias.name, alias.asname) == ("tensorflow", "tf") for alias in imports)
    return is_imported and dotted_parts(callee) == ["tf", "Variable"] and api.spelling.count(".") == 1


def _stray_argument(call: EngineCall, facts: Facts) -> Iterator[Change | Problem]:
    """`tf.Variable(1.0, tf.float32)` sets `trainable`, and a SavedModel takes only a bool there."""
    match call.node.args:
        case [_, given] if given in facts.trace.references or literal_text(given):
            yield Remove(given)
            message = f"`{ast.unparse(given)}` stood in the place of `trainable`, so it only counted as true"
            yield Problem(call.file, given, Code.DROPPED, f"{message}, and is gone; give a dtype or a name by keyword")


def is_drawn_before(variable: Node) -> bool:
    return any("random" in node.traits and node.time < variable.started for node in upstream(variable.initial))


def draw_later(variable: Node, initial: ast.expr, facts: Facts) -> list[Change] | None:
    """The earlier statement that draws becomes a function. None if it is shared, or the draws are spread out."""
    symbol = next((facts.symbols.of(read) for read in facts.trace.reads if read.node is initial), None)
    is_own = symbol is not None and {read.node for read in symbol.reads} == {initial}
    makers = [definition.execution for definition in symbol.definitions] if symbol and is_own else []
    draws = (node for node in upstream(variable.initial) if "random" in node.traits)
    values = [maker.node.value for maker in makers if isinstance(maker.node, ast.Assign)]
    if len(values) < len(makers) or not all(any(maker.covers(draw.time) for maker in makers) for draw in draws):
        return None
    file = variable.execution.file
    repeating = {outer for outer in file.ancestors(initial) if isinstance(outer, _REPEATING)}
    if not all(repeating <= set(file.ancestors(maker.node)) for maker in makers if maker.file is file):
        return None  # Variables that start from one draw start out equal.
    return [Defer(value, is_redrawn=True) for value in values]


def assignment(call: EngineCall, method: str) -> Change | Problem:
    given = {name: argument(call.node, at, name) for at, name in enumerate(call.row.params)}
    target, value, indices = given["ref"], given.get("value", given.get("updates")), given.get("indices")
    if (
        not target
        or not value
        or ("indices" in given and not indices)
        or is_literal(given.get("validate_shape"), False)
    ):
        message = f"`{call.row.name}` is supported with plain arguments and a fixed shape; port this call by hand"
        return Problem(call.file, call.node, Code.ARGUMENT, message)
    return UpdateVariable(call.node, method, target, value, indices)


def unseeded_draws(trace: Trace) -> set[Node]:
    """Those that have the graph's seed, and none of their own."""
    seeded = trace.seeded_calls()
    has_graph_seed = any(call.row.name == "tf.set_random_seed" for call in trace.api_calls)
    return {node for node in trace.nodes if has_graph_seed and "random" in node.traits and node.site not in seeded}


def _seed(call: EngineCall, sessions: Sessions, facts: Facts) -> Iterator[Change | Problem]:
    trace, draws = facts.trace, unseeded_draws(facts.trace)
    is_traced = any(facts.units.in_step(one.execution) for one in trace.api_calls if one.node is call.node)
    has_reader = has_op_seeds(trace) or any("mnist" in one.row.name for one in trace.api_calls)
    is_read = sessions.uses_store or is_traced or has_reader or not facts.live.isdisjoint(draws)
    yield Rename(call.node.func, "support.set_random_seed" if is_read else "tf.random.set_seed")
    # The initializer of a layer or of `get_variable` may draw too.
    if draws or any(one.kind == "variable" and one.op != "tf.Variable" and "step" not in one.op for one in trace.nodes):
        message = "draws without a seed of their own stay repeatable and keep their distribution"
        yield Problem(call.file, call.node, Code.SEED, f"{message}, but are other numbers than TensorFlow 1's")


def _records(replay: Replay, redrawn: set[ast.AST]) -> Iterator[Change]:
    once = {node: file for node, file in replay.once.items() if node not in redrawn}
    covered = {*replay.first_only, *once, *replay.frozen}
    for node, file in {**replay.frozen, **once}.items():
        if covered.isdisjoint(file.ancestors(node)):
            yield Record(node, "once" if node in once else "frozen")
    yield from map(FirstTraceOnly, replay.first_only)


def _never_called(facts: Facts) -> list[Problem]:
    """One warning for each function that nothing in the project calls, and whose callers elsewhere must change."""
    found: dict[ast.AST, Problem] = {}
    for node in facts.trace.nodes:
        if node.kind in _CONSEQUENCES and facts.units.role_of(node.execution) == "loose":
            frame = [execution.frame for execution in node.execution.chain() if execution.frame.function][-1]
            message = f"nothing here calls this function; it now {_CONSEQUENCES[node.kind]}"
            found.setdefault(frame.node, Problem(frame.file, frame.node, Code.CALLERS, message))
    return [problem for function, problem in found.items() if function not in facts.trace.called_back]
