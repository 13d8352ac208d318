"""A program written for TensorFlow 1's eager mode already acts in statement order. It needs its names changed."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from migrator.analyse.sources import File, names_in, names_set_in, statements_in, walk
from migrator.analyse.trace import Problem, Trace
from migrator.analyse.values import Node, Value, options
from migrator.api.eager import SWITCHES, eager_row
from migrator.dataflow.syntax import call_of
from migrator.findings import Code
from migrator.plan.changes.api_names import EngineCall
from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.plan import Concern, Plan
from migrator.plan.uncut.planner import Uncut, references_to

_PLAIN_KEYWORDS = {"initial_value", "trainable", "name", "dtype", "constraint", "shape", "validate_shape"}
_LAYER_TYPES = ("layer", "batch_norm_layer", "cell")
_KERAS_BASES = ("tf.keras.Model", "tf.keras.models.Model", "tf.keras.layers.Layer")
_KERAS_HOLDERS = (*_KERAS_BASES, "tf.keras.Sequential", "tf.keras.models.Sequential")
_KERAS_ONLY = {"fit", "fit_generator", "train_on_batch", "summary", "save_weights", "load_weights", "get_weights"}
_KERAS_ONLY |= {"set_weights", "add_weight", "add_variable", "add_loss", "losses", "layers", "build"}
_KERAS_3 = "this now runs on Keras 3, which draws other initial values and has other ways to save and inspect a model"
_UNTRACKED = "Keras 3 would not count tf.layers and tf.Variable among this model's weights; use Keras's own layers"


def is_eager(trace: Trace) -> bool:
    return any(references_to(trace, SWITCHES))


def plan_eager(trace: Trace, files: list[File]) -> Plan:
    # A tape, a variable or a tensor has the same methods in TensorFlow 2.
    of_tapes = {use.node for use in trace.inspections if getattr(use.value, "kind", "") == "tape"}
    kept = [
        one for one in trace.problems if one.code not in (Code.GRAPH_API, Code.ARGUMENT) and one.node not in of_tapes
    ]
    iterators = {"dataset.make_one_shot_iterator": "support.iterate"}
    calls = [
        replace(one, row=replace(one.row, target=iterators.get(one.row.name, one.row.target)))
        for one in trace.api_calls
    ]
    uncut = Uncut(replace(trace, api_calls=calls), files, eager_row, kept)
    rows = [api.row for _, api in uncut.trace.references.values() if api.row]
    needs_store = any(
        row.object_type in _LAYER_TYPES or "adds:" in "".join(row.traits) or "variables" in row.traits for row in rows
    )

    def own(call: EngineCall) -> list[Change] | None:
        name, node = call.row.name, call.node
        if name in SWITCHES and needs_store:
            return [change.CallInstead(node, "support.act_at_once")]
        if name in SWITCHES:
            uncut.dead[node] = call.file
            return []
        if name == "tf.Variable":
            is_plain = len(node.args) <= 2 and {one.arg for one in node.keywords} <= _PLAIN_KEYWORDS
            return [change.Rename(node.func, "tf.Variable" if is_plain else "support.variable")]
        if name == "tf.name_scope" and len(node.args) == 1 and not node.keywords:
            return [change.Rename(node.func, "tf.name_scope")]
        return [change.CallInstead(node, "tf.no_op")] if name.endswith("_initializer") else None

    uncut.engine_calls(own)
    uncut.found.add(Concern.VARIABLES, _schedules(uncut.trace))
    uncut.found.add(Concern.API, [*_optimizer_calls(uncut.trace, files), *_by_identity(trace)])
    models = list(_keras_models(uncut.trace))
    uncut.found.withdraw({one.node for one in models if isinstance(one, Change)})
    uncut.found.add(Concern.API, [*models, *_keras_warnings(uncut.trace, models)])
    uncut.found.add(Concern.EFFECTS, _symbolic_operations(uncut.trace))
    return uncut.plan()


def _schedules(trace: Trace) -> Iterator[Change]:
    """In eager mode a schedule gave a function."""
    for node, (file, api) in trace.references.items():
        is_schedule = api.name.startswith("tf.train.") and ("_decay" in api.name or "piecewise" in api.name)
        if is_schedule and (call := call_of(node, file)):
            yield change.Defer(call)


def _by_identity(trace: Trace) -> Iterator[Change | Problem]:
    """TensorFlow 1 told variables apart by identity, also in eager mode."""
    for use in trace.inspections:
        if use.how in ("equality", "identity", "key") and all(map(_is_variable, options(use.value))):
            if use.how == "equality" and isinstance(use.node, ast.Compare):
                yield change.CompareIdentity(use.node)
            else:
                advice = "TensorFlow 2 compares their values; use `is`, or `.ref()` as a key"
                yield use.problem(Code.GRAPH_API, f"this tells variables apart by identity, and {advice}")


def _is_variable(value: Value) -> bool:
    return isinstance(value, Node) and value.kind == "variable"


def _optimizer_calls(trace: Trace, files: list[File]) -> Iterator[Change]:
    """They took the loss as a function, and TensorFlow's optimizers took Keras's variables."""
    apis = [api for _, api in trace.references.values()]
    has_own = any(api.row and api.row.object_type == "optimizer" for api in apis)
    is_mixed = has_own and any(api.name.startswith(("tf.keras.layers.", "tf.keras.applications.")) for api in apis)
    methods = ("minimize", "compute_gradients", *["apply_gradients"] * is_mixed)
    for call in (node for file in files for node in file.parents if node in trace.foreign_calls):
        callee = getattr(call, "func", None)
        if isinstance(callee, ast.Attribute) and callee.attr in methods and callee not in trace.externals:
            is_inherited = isinstance(callee.value, ast.Call) and "super" in names_in(callee.value.func)
            yield from () if is_inherited else [change.MethodToFunction(call, f"support.{callee.attr}")]


def _keras_models(trace: Trace) -> Iterator[Change | Problem]:
    """A subclass that holds what Keras 3 does not track becomes a `Network`, and the others then do too."""
    holders = [(node, file) for node, file in references_to(trace, _KERAS_HOLDERS) if not isinstance(node, ast.alias)]
    bases = [(node, file) for node, file in holders if node in getattr(file.parents[node], "bases", ())]
    has_layers = any(api.row and api.row.object_type in _LAYER_TYPES for _, api in trace.references.values())
    variables = list(references_to(trace, ("tf.Variable", "tf.contrib.eager.Variable", "tf.get_variable")))
    has_variables = any(file.contains(file.parents[base], one) for base, file in bases for one, _ in variables)
    if not has_layers and not has_variables:
        return
    yield from (
        Problem(file, node, Code.KERAS_SESSION, _UNTRACKED) for node, file in holders if (node, file) not in bases
    )
    for base, file in bases:
        own = {getattr(statement, "name", "") for statement in getattr(file.parents[base], "body", ())}
        asked = {
            node.attr
            for other in {file for file, _ in trace.references.values()}
            for node in other.parents
            if isinstance(node, ast.Attribute) and node not in trace.references and node not in trace.externals
            if not isinstance(node.ctx, ast.Store) and node.attr in _KERAS_ONLY
        }
        stored = {
            node.attr
            for node in walk(file.parents[base])
            if isinstance(getattr(node, "ctx", 0), ast.Store) and isinstance(node, ast.Attribute)
        }
        if missing := (asked - own - stored) | own & {"build"}:
            yield Problem(file, base, Code.KERAS_SESSION, f"{_UNTRACKED}, or do without `{min(missing)}`")
        else:
            yield change.Rename(base, "support.Network")


def _keras_warnings(trace: Trace, replaced: list[Change | Problem]) -> Iterator[Problem]:
    """One for each file."""
    gone, first = {one.node for one in replaced}, dict[File, ast.AST]()
    for node, (file, api) in trace.references.items():
        is_whole = file.parents[node] not in trace.references and node not in gone and not isinstance(node, ast.alias)
        if is_whole and api.name.startswith(("tf.keras.layers.", "tf.keras.optimizers.", *_KERAS_HOLDERS)):
            first[file] = min(first.get(file, node), node, key=lambda one: getattr(one, "lineno", 0))
    return (Problem(file, node, Code.KERAS_3, _KERAS_3) for file, node in first.items())


def _symbolic_operations(trace: Trace) -> Iterator[Change]:
    """TensorFlow's functions no longer take what comes from `keras.Input`. It is followed within one function."""
    for start, file in references_to(trace, ("tf.keras.Input", "tf.keras.layers.Input")):
        scope = file.scope_of(start)
        if isinstance(start, ast.alias) or isinstance(scope, ast.Lambda):
            continue
        statements = list(statements_in(getattr(scope, "body", []), enter_scopes=False))
        assignments = [one for one in statements if isinstance(one, ast.Assign)]
        symbolic = names_set_in(file.statement_of(start))
        while more := {
            name for one in assignments if names_in(one.value) & symbolic for name in names_set_in(one) - symbolic
        }:
            symbolic = symbolic | more
        for call in (node for node in walk(scope) if isinstance(node, ast.Call) and file.scope_of(node) is scope):
            name = trace.references[call.func][1].name if call.func in trace.references else ""
            if name and not name.startswith("tf.keras.") and names_in(call) & symbolic:
                row = trace.references[call.func][1].row
                yield from (
                    [change.Apply(call.func, "support.as_layer")] if row and row.gives in ("tensor", "nest") else ()
                )
            elif getattr(call.func, "attr", "") == "set_shape" and names_in(call.func) & symbolic:
                yield change.Remove(file.statement_of(call))
