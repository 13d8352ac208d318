"""TensorFlow's names, where a program reaches them by a string or through an object, or only mentions them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from migrator.analyse.sources import File
from migrator.analyse.trace import Trace
from migrator.analyse.values import Special
from migrator.api import is_in_last_version
from migrator.dataflow.syntax import call_of
from migrator.findings import Code
from migrator.normalize.text import Batch, Rewording, name_of_tensorflow, replacing, source_of

_OPTIMIZERS = (
    "Adadelta Adagrad AdagradDA Adam Ftrl GradientDescent Momentum ProximalAdagrad ProximalGradientDescent RMSProp"
)
_CELLS = ("BasicRNNCell", "BasicLSTMCell", "GRUCell", "LSTMCell")
# For each module: a word by which a statement shows that it picks from this family, and the family's members.
_FAMILIES = {
    "tf.train": ("opt", tuple(f"{name}Optimizer" for name in _OPTIMIZERS.split())),
    "tf.nn.rnn_cell": ("", _CELLS),
    "tf.contrib.rnn": ("", (*_CELLS, "LSTMBlockCell", "GRUBlockCell", "LayerNormBasicLSTMCell", "NASCell")),
}
_LISTINGS = ("trainable_variables", "global_variables", "local_variables", "get_collection")
_LIKE_TENSORS = ("tf.placeholder", "tf.placeholder_with_default", "tf.Operation")


def write_out_lookups(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """`getattr(tf.train, name)` becomes a dict of the optimizers, and `getattr(tf.nn, "relu")` the name itself."""
    for problem in (one for one in trace.problems if one.code is Code.GRAPH_API):
        match problem.node:
            case ast.Call(ast.Name("getattr"), [owner, name, *default]) as call if owner in trace.references:
                file, api = trace.references[owner]
                module, text = source_of(file, owner), getattr(name, "value", None)
                word, members = _FAMILIES.get(api.name, ("", ()))
                if isinstance(text, str) and is_in_last_version(f"{api.name}.{text}"):
                    yield replacing(file, {call: f"{module}.{text}"})
                elif isinstance(text, str) and default:
                    yield replacing(file, {call: f"({source_of(file, default[0])})"})
                elif members and not default and re.search(word, source_of(file, file.statement_of(call)), re.I):
                    indent = "\n" + re.split(r"\S", file.lines[call.lineno - 1])[0]
                    entries = "".join(f'{indent}    "{member}": {module}.{member},' for member in members)
                    yield replacing(file, {call: f"{{{entries}{indent}}}[{source_of(file, name)}]"})


def call_casts_in_lambdas(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """`tf.to_float` becomes `tf.cast` with a type, and only a call has a place for that."""
    for node, (file, api) in trace.references.items():
        is_cast = api.row is not None and api.row.target == "tf.cast" and api.row.defaults
        if is_cast and isinstance(node, ast.expr) and not call_of(node, file):
            text = f"lambda value: {source_of(file, node)}(value)"
            is_alone = isinstance(file.parents[node], ast.Call | ast.keyword | ast.Assign | ast.List | ast.Dict)
            yield replacing(file, {node: text if is_alone else f"({text})"})


def call_members_as_functions(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """`scope.trainable_variables()` is `tf.trainable_variables(scope.name + "/")`, and the like."""
    for found in trace.inspections if trace.problems else ():
        call, file = found.node, found.file
        if not (
            isinstance(found.value, Special) and isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)
        ):
            continue
        kind, owner, tf = found.value.kind, call.func.value, name_of_tensorflow(file)
        if tf and kind == "scope" and found.how in _LISTINGS and not call.keywords:
            given = [*(source_of(file, one) for one in call.args), f'{source_of(file, owner)}.name + "/"']
            yield replacing(file, {call: f"{tf}.{found.how}({', '.join(given)})"})
        elif tf and found.how == "get_name_scope" and found.value is found.execution.graph:
            yield replacing(file, {call: f"{tf}.contrib.framework.get_name_scope()"})
        elif kind == "default" and found.how == "__enter__" and _is_session_of(found.value, found.execution.graph):
            match owner:
                case ast.Call(ast.Attribute(session, "as_default")):
                    yield replacing(file, {owner: source_of(file, session)})


def _is_session_of(default: Special, graph: Special | None) -> bool:
    """Entering the session itself would also make its graph the default one."""
    return any(isinstance(one, Special) and one.kind == "session" and one.graph is graph for one in default.held)


def update_annotations(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """An annotation only describes a value. Where its name goes away, it gets one that stays."""
    for node, (file, api) in trace.references.items():
        is_gone = api.row is not None and (api.row.refusal or api.row.gives == "engine") and api.name != "tf.Variable"
        is_whole = isinstance(node, ast.expr) and file.parents.get(node) not in trace.references
        if is_gone and is_whole and isinstance(node, ast.expr) and _is_in_annotation(node, file):
            tf = name_of_tensorflow(file)
            yield replacing(file, {node: f"{tf}.Tensor" if tf and api.name in _LIKE_TENSORS else "object"})


def _is_in_annotation(node: ast.AST, file: File) -> bool:
    for outer in file.ancestors(node):
        if isinstance(outer, ast.stmt | ast.arg):
            return node in (getattr(outer, "annotation", None), getattr(outer, "returns", None))
        node = outer
    return False


def check_tensors_by_instance(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """TensorFlow 2's tensors are of subclasses, so `type(x) is tf.Tensor` would never hold."""
    for node, (file, api) in trace.references.items():
        parent = file.parents.get(node) if api.name == "tf.Tensor" else None
        match file.parents[parent] if isinstance(parent, ast.List | ast.Tuple) else parent:
            case ast.Compare(asking, [how], [kinds]) as test if value := _value_of_type(asking):
                listed = getattr(kinds, "elts", [kinds])
                text = ", ".join(source_of(file, one) for one in listed)
                asked = f"isinstance({source_of(file, value)}, {f'({text})' if listed[1:] else text})"
                if isinstance(how, ast.Is | ast.Eq | ast.In | ast.IsNot | ast.NotEq | ast.NotIn):
                    yield replacing(
                        file, {test: asked if isinstance(how, ast.Is | ast.Eq | ast.In) else f"not {asked}"}
                    )


def _value_of_type(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Call(ast.Name("type"), [value]) | ast.Attribute(value, "__class__"):
            return value
    return None
