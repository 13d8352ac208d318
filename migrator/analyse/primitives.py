"""TensorFlow functions that need more than their row: sessions, placeholders, variables, collections and so on."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import partial
from itertools import zip_longest

from migrator.analyse import graphs
from migrator.analyse.alternatives import note_alternatives
from migrator.analyse.backward import backward_nodes
from migrator.analyse.machine import Flow, Machine
from migrator.analyse.values import (
    NONE,
    Api,
    Arguments,
    Const,
    Function,
    Host,
    Instance,
    Node,
    Partial,
    Special,
    Value,
    is_none,
    leaves,
    nodes_in,
    options,
    text_of,
    upstream,
)
from migrator.api import lookup
from migrator.api.row import Row
from migrator.api.rules.tuning import DEBUGGERS, SETTINGS
from migrator.findings import Code

Handler = Callable[[Machine, Row, Arguments, ast.AST], Value]
_VARIABLES_PER_STEP = 64  # Going through so many takes as long as recording one event.
_NAMED_BY_VARIABLE_SCOPE = ("tf.get_variable", "tf.layers.", "tf.contrib.layers.", "tf.contrib.slim.")
_VARIABLE_KEYS = ("variables", "weights", "biases", "global_step")


def variables_of(vm: Machine) -> list[Node]:
    variables = vm.variables[vm.graphs[-1]]
    vm.spend(len(variables) // _VARIABLES_PER_STEP)
    return list(variables)


def call_back(vm: Machine, arguments: Arguments, site: ast.AST, operand: Callable[[], Value]) -> list[Value]:
    """TensorFlow calls the functions that it is given while it builds the graph."""
    results: list[Value] = []

    def call(callee: Value) -> Flow:
        results.append(vm.call(callee, Arguments(more=[operand()]), site, direct=False))
        return Flow.NEXT

    for leaf in leaves(*arguments.all):
        is_callable_object = isinstance(leaf, Instance) and (_is_layer(leaf) or leaf.cls.defines("__call__"))
        if isinstance(leaf, (Function, Partial)) or is_callable_object:
            vm.maybe(partial(call, leaf))
    return results


def _is_layer(instance: Instance) -> bool:
    return instance.base is not None and instance.base.kind in ("cell", "layer", "keras_layer")


def _session(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    target = arguments.named(row, "target")
    # What a refused call gave has been reported, and may be behind an option.
    given = (one for one in options(target or NONE) if getattr(one, "origin", "") != "refused")
    if any(not is_none(one) and text_of(one) != "" and not isinstance(one, Special) for one in given):
        vm.report(site, Code.DISTRIBUTED, "this session runs on a server; use a `tf.distribute` strategy instead")
    graph = graphs.special_of(arguments.named(row, "graph"), "graph") or vm.graphs[-1]
    session = vm.special("session", site, graph=graph)
    if row.name == "tf.InteractiveSession":
        vm.sessions[:] = [session]
    return session


def _reset(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.graphs[0] = vm.special("graph", site, graph=None)
    return NONE


def _placeholder(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    default = [arguments.get(0, "input")] if row.name.endswith("default") else []
    name = graphs.full_name(vm, arguments.named(row, "name"))
    computed = [node for node in nodes_in(*default) if node.kind == "tensor"]
    if any(node.kind != "tensor" or node.traits & {"random", "stateful"} for node in upstream(computed)):
        return vm.node("tensor", site, default, row.name, name=name)  # Like any tensor, it may be fed.
    return vm.node("input", site, default, row.name, name=name, initial=nodes_in(*arguments.all))


def _variable(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    name = graphs.full_name(vm, arguments.named(row, "name") if "step" not in row.name else Const("global_step"))
    if name and row.name != "tf.Variable" and (known := [node for node in variables_of(vm) if node.name == name]):
        vm.special("lookup", site)
        return known[0]
    first = len(vm.trace.nodes)
    results = call_back(vm, arguments, site, Host)
    mark_inner(vm, first)
    initial = _with_static_sizes(nodes_in(*arguments.all, *results))
    trainable = arguments.named(row, "trainable")
    is_trainable = is_none(trainable) or isinstance(trainable, Api) or getattr(trainable, "value", False)
    traits = [] if is_trainable else ["untrainable"]
    for key in () if is_trainable else leaves(arguments.named(row, "collections")):
        _note_training_by_collection(vm, key, site)
    return vm.node("variable", site, (), row.name, traits, name=name, initial=initial, started=arguments.started)


def _note_training_by_collection(vm: Machine, key: Value, site: ast.AST) -> None:
    if collection_key(key) == "trainable_variables":
        vm.need_general_form(site, "a variable that is not trainable cannot be trained through its collection")


def _with_static_sizes(initial: list[Node]) -> list[Node]:
    """Helpers give a size as a tensor only where it is not static. One that a variable is made from was static."""

    def is_fed_size(node: Node) -> bool:
        return "size" in node.traits and any(source.kind == "input" for source in upstream([node]))

    pending = [node for node in initial if not is_fed_size(node)]
    kept, seen = list(pending), set(pending)
    for node in pending:
        node.inputs = [operand for operand in node.inputs if not is_fed_size(operand)]
        pending += [operand for operand in node.inputs if operand not in seen]
        seen.update(node.inputs)
    return kept


def mark_inner(vm: Machine, first: int) -> None:
    for node in vm.trace.nodes[first:]:
        node.traits |= {"inner"}


def assignment(vm: Machine, op: str, target: Value | None, operands: list[Value], site: ast.AST) -> Node:
    # The target is no input: writing a variable does not read it.
    written = [node for node in upstream(nodes_in(target)) if node.kind == "variable"]
    chained = [node for node in nodes_in(target) if node.kind != "variable"]
    return vm.node("effect", site, [*chained, *operands], op, ["valued"], writes=written)


def _assign(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    target = arguments.get(0, "ref")
    return assignment(vm, row.name, target, [value for value in arguments.all if value is not target], site)


def _group(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    note_alternatives(vm, *arguments.all)
    actions = [leaf for leaf in leaves(*arguments.all) if isinstance(leaf, Special) and leaf.kind == "action"]
    if actions and any(isinstance(leaf, Node) for leaf in leaves(*arguments.all)):
        vm.report(
            site, Code.GROUPED_INITIALIZER, "this groups an initializer with other ops; run the initializer apart"
        )
    elif actions:
        return vm.special("action", site, actions, row=row)
    return vm.node("effect", site, arguments.all, row.name)


def _action(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    return vm.special("action", site, arguments.all[:1] if "var_list" in row.params else (), row=row)


def gradient(vm: Machine, ys: Value | None, xs: Value | None, others: list[Value], site: ast.AST, op: str) -> Node:
    sources = nodes_in(xs)
    return vm.node(
        "tensor", site, [ys, xs, *others, *backward_nodes(vm, ys)], op, ["gradient", "optional"], sources=sources
    )


def _gradients(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    node = gradient(vm, arguments.named(row, "ys"), arguments.named(row, "xs"), arguments.all, site, row.name)
    return vm.sequence([node], False)


def _training_step(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    """`create_train_op` and `optimize_loss` take the gradients at once, and give a postponed update."""
    loss, listed = arguments.get(0, "loss", "total_loss"), arguments.named(row, "variables")
    listed, given = listed or arguments.named(row, "variables_to_train"), arguments.named(row, "update_ops")
    updates = collected(vm, "update_ops", None) if is_none(given) else nodes_in(given)
    settings = [value for value in arguments.all if value is not given]
    step_row = lookup("tf.train.get_or_create_global_step")
    assert step_row
    step = nodes_in(arguments.named(row, "global_step")) or nodes_in(_variable(vm, step_row, Arguments(), site))
    parts = call_back(vm, arguments, site, lambda: vm.node("tensor", site, settings, "part"))
    state = vm.node("variable", site, (), row.name, ["untrainable"])
    slopes = gradient(vm, loss, listed, [*settings, *parts, state], site, row.name)
    slopes.traits |= {"records"}
    if "adds:summaries" in row.traits:
        if updates and vm.sources.mention("merge_all") and not arguments.named(row, "summaries"):
            message = "in TF1 the summaries of this call also ran the update ops; pass `summaries=[]`"
            vm.report(site, Code.ARGUMENT, message)
        vm.graphs[-1].collections.setdefault("summaries", []).append(slopes)
    candidates = upstream(nodes_in(loss)) if is_none(listed) else nodes_in(listed)
    trained = sorted((node for node in candidates if node.kind == "variable"), key=lambda node: node.time)
    traits = ["postpones", "valued", "records"]
    return vm.node("effect", site, [slopes, *updates], row.name, traits, writes=[*trained, *step])


def _crf_likelihood(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    """Its second result is the transition scores themselves, which runs fetch without feeding the tags."""
    given = arguments.named(row, "transition_params")
    moves = vm.node("variable", site, (), row.name) if given is None or is_none(given) else given
    return vm.sequence([vm.node("tensor", site, [*arguments.all, moves], row.name, row.traits), moves], kind="tuple")


def _scipy(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    for name in ("equalities", "inequalities", "var_to_bounds"):
        if not is_none(arguments.named(row, name)):
            vm.report(site, Code.ARGUMENT, f"`{name}` is not supported; call `scipy.optimize.minimize` yourself")
    return vm.node("tensor", site, arguments.all, "scipy", ["gradient", "records", "scopes"])


def collection_key(value: Value | None) -> str | None:
    if isinstance(value, Api):
        return value.name.rpartition(".")[2].lower().removeprefix("global_")
    return text_of(value)


def collected(vm: Machine, key: str | None, scope: Value | None) -> list[Node]:
    collections = vm.graphs[-1].collections
    nodes = list(collections.get("", []))  # added under a key that is not known
    if key is None:
        nodes += [node for collection in collections.values() for node in collection]
    else:
        nodes += collections.get(key, [])
    prefix = text_of(scope) or ""
    if prefix.replace("/", "").replace("_", "").isalnum():  # Anything else may be a pattern.
        starts = ((node, vm.name_starts.get(node, node.name)) for node in nodes)
        nodes = [node for node, start in starts if start is None or _may_start_with(start, prefix)]
    if key in (None, "regularization_losses"):
        nodes += variables_of(vm)
    return nodes


def _is_under(vm: Machine, member: Node, scope: Value | None) -> bool:
    start, prefix = vm.name_starts.get(member, member.name), text_of(scope)
    return start is not None and prefix is not None and start.startswith(prefix)


def _may_start_with(start: str, prefix: str) -> bool:
    """Whether a name that starts so may start with `prefix`. A scope that is opened again gets a number."""
    pairs = zip_longest(start.split("/"), prefix.split("/"))
    prefix = "/".join(own if re.sub(r"_\d+$", "", part) == own else part for own, part in pairs if part is not None)
    return start.startswith(prefix) or prefix.startswith(start)


def _may_be_under(variable: Node, prefix: str) -> bool:
    is_pattern = not re.fullmatch(r"[\w/]*", prefix)
    if is_pattern or variable.scope is None:
        return True
    if variable.scope and variable.op.startswith(_NAMED_BY_VARIABLE_SCOPE):  # Only name scopes get numbers.
        return f"{variable.scope}/".startswith(prefix) or prefix.startswith(f"{variable.scope}/")
    return _may_start_with(variable.scope, prefix)


def _holds_variables(vm: Machine, key: str) -> bool:
    added = vm.graphs[-1].collections.get(key, [])
    return key.endswith(_VARIABLE_KEYS) and all(node.kind == "variable" for node in added)


def _query(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.special("lookup", site)
    key = collection_key(arguments.get(0, "key")) if "collection" in row.name else "variables"
    if key and _holds_variables(vm, key):
        prefix = text_of(arguments.named(row, "scope")) or ""
        chosen = [node for node in variables_of(vm) if _may_be_under(node, prefix)]
        return vm.sequence(chosen or variables_of(vm) or [Host("attribute")], False)
    nodes = collected(vm, key, arguments.get(1, "scope"))
    if key != "regularization_losses" and all(node.kind in ("variable", "input") for node in nodes):
        if not nodes and key not in ("update_ops", "summaries", "losses"):
            nodes = variables_of(vm)[:1]  # It stands for what a layer may have added.
        return vm.sequence(nodes, False)
    is_whole = key is not None and is_none(arguments.get(1, "scope"))
    sure = vm.graphs[-1].collections.get(key or "", []) if is_whole else []
    for unsure in (node for node in set(nodes).difference(sure) if node.op == "collected"):
        _may_be_left_out(vm, unsure.inputs[0])  # Only the running program knows its name and key.
    traits = ["records", *["own list"] * row.name.endswith("_ref")]
    if not is_none(scope := arguments.get(1, "scope")) and not any(_is_under(vm, node, scope) for node in nodes):
        traits.append("may be empty")
    return vm.sequence([vm.node("tensor", site, nodes, "collection", traits)], False)


def _may_be_left_out(vm: Machine, member: Node) -> None:
    if member.kind == "effect":
        vm.may_drop(member)
    elif any(one.writes for one in member.inputs):
        cause = "a tensor in this collection waits for an update, and may be left out"
        vm.need_general_form(vm.execution.node, f"{cause}; add the update itself")


def _add_to_collection(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    vm.special("lookup", site)
    for node in nodes_in(arguments.get(1, "value")):
        added = node if node.kind == "variable" else vm.node("tensor", site, [node], "collected", ["records"])
        is_made_here = node.kind != "variable" and node.execution.parent is vm.execution.parent
        are_nested = all(scope and not scope.endswith("/") for scope in vm.name_scopes)  # A full name ends so.
        if is_made_here and vm.name_scopes and are_nested:
            vm.name_starts[added] = "".join(f"{scope}/" for scope in vm.name_scopes)
        if node.time < max(vm.journals[-1].began if vm.journals else 0, vm.frame.start * vm.frame.may_have_left):
            _may_be_left_out(vm, node)  # It is there whether this line runs or not.
        for key in leaves(arguments.get(0, "name", "names")):
            vm.graphs[-1].collections.setdefault(collection_key(key) or "", []).append(added)
            if "untrainable" in node.traits:
                _note_training_by_collection(vm, key, site)
    return NONE


def _run_app(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    script = vm.modules[vm.entry.path].names
    main = arguments.get(0, "main") or (script["main"].value if "main" in script else NONE)
    return vm.call(main, Arguments([Host()]), site, direct=False)


def _object(kind: str, vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    return vm.special(kind, site, arguments.all, row=row)


def _setting(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    if row.name == "tf.init_scope" and vm.controls:
        return vm.report(site, Code.GRAPH_API, "this drops dependencies; write `tf.control_dependencies(None)`")
    return vm.special("config", site, row=row)


def _mode(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    is_open = vm.sources.mention("enable_eager_execution")
    return vm.host() if is_open else Const(row.name.endswith("in_graph_mode"), shim=True)


def _write_graph(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    graph = arguments.get(0, "graph_or_graph_def")
    if not isinstance(graph, Special):  # A frozen graph, say, which is written as before.
        return vm.host(row.name)
    if vm.sources.use_freezing_tool:
        vm.trace.graphs_to_freeze[site] = vm.frame.file
    if not isinstance(vm.frame.file.parents.get(site), ast.Expr):
        return vm.report(site, Code.GRAPH_FILE, "migrated code has no graph to write; use `tf.saved_model.save`")
    return vm.special("config", site, row=row)


def _each(handler: Handler, names: str) -> dict[str, Handler]:
    return {f"tf.{name}": handler for name in names.split()}


HANDLERS: dict[str, Handler] = {
    "tf.Session": _session,
    "tf.InteractiveSession": _session,
    "tf.get_default_session": lambda vm, row, arguments, site: (
        vm.sessions[-1] if vm.sessions else vm.special("session", site)
    ),
    "tf.Graph": lambda vm, row, arguments, site: vm.special("graph", site, graph=None),
    "tf.get_default_graph": lambda vm, row, arguments, site: vm.graphs[-1],
    "tf.reset_default_graph": _reset,
    "tf.control_dependencies": partial(_object, "controls"),
    "tf.name_scope": partial(_object, "name_scope"),
    "tf.executing_eagerly": _mode,
    "tf.python.eager.context.in_graph_mode": _mode,
    "tf.io.write_graph": _write_graph,
    "tf.gradients": _gradients,
    "tf.contrib.opt.ScipyOptimizerInterface": _scipy,
    "tf.app.run": _run_app,
    "tf.contrib.crf.crf_log_likelihood": _crf_likelihood,
    **_each(
        _training_step,
        "contrib.layers.optimize_loss contrib.training.create_train_op contrib.slim.learning.create_train_op",
    ),
    "tf.set_random_seed": partial(_object, "seed"),
    **dict.fromkeys(SETTINGS, _setting),
    **dict.fromkeys(DEBUGGERS, lambda vm, row, arguments, site: arguments.get(0, "sess") or Host()),
    **dict.fromkeys(["tf.placeholder", "tf.sparse_placeholder", "tf.placeholder_with_default"], _placeholder),
    **dict.fromkeys(["tf.group", "tf.no_op"], _group),
    **dict.fromkeys(["tf.add_to_collection", "tf.add_to_collections"], _add_to_collection),
    **_each(
        _variable,
        """Variable get_variable get_local_variable train.get_or_create_global_step train.create_global_step
        train.get_global_step contrib.framework.variable contrib.framework.model_variable""",
    ),
    **_each(
        _assign,
        """assign assign_add assign_sub scatter_update scatter_add scatter_sub scatter_mul scatter_div
        scatter_min scatter_max scatter_nd_update scatter_nd_add scatter_nd_sub""",
    ),
    **_each(
        _action,
        """global_variables_initializer local_variables_initializer variables_initializer
        initialize_all_variables initialize_variables tables_initializer""",
    ),
    **_each(
        _query,
        """global_variables trainable_variables local_variables model_variables moving_average_variables
        get_collection get_collection_ref contrib.framework.get_variables contrib.framework.get_model_variables
        contrib.framework.get_trainable_variables contrib.framework.get_variables_by_suffix
        contrib.framework.get_variables_by_name contrib.framework.get_variables_to_restore""",
    ),
}
