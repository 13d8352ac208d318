"""Idioms that have a plainer spelling."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import argument, dotted_parts
from migrator.analyse.trace import Trace
from migrator.normalize.examples import gather_examples
from migrator.normalize.flags import with_flag
from migrator.normalize.forwarded_runs import spell_out_runs, wrap_handed_runs
from migrator.normalize.freezing import name_frozen_tensors
from migrator.normalize.indirect_names import (
    call_casts_in_lambdas,
    call_members_as_functions,
    check_tensors_by_instance,
    update_annotations,
    write_out_lookups,
)
from migrator.normalize.keras_data import import_keras_data_from_tensorflow
from migrator.normalize.learning_phase import name_learning_phase
from migrator.normalize.old_calls import reorder_old_arguments
from migrator.normalize.selectors import select_with_case
from migrator.normalize.stored_examples import store_examples
from migrator.normalize.text import Batch, Rewording, name_of_tensorflow, replacing, source_of, span
from migrator.normalize.unreachable import comment_out_unreachable
from migrator.normalize.variable_lists import list_trained_variables
from migrator.normalize.version_tests import write_out_version


def reword_idioms(trace: Trace, is_partial: bool = False) -> Batch:
    """A partial trace can show that a piece of code is a certain call, but not how the program uses its result."""
    batch = Batch()
    for idiom in _SHOWN_BY_ONE_PLACE if is_partial else IDIOMS:
        batch.add(idiom(trace, batch))
    return batch


def _call_graph_methods_as_functions(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """`graph.name_scope(...)` is `tf.name_scope(...)` while that graph is the default."""
    for file in dict.fromkeys(trace.default_graph_calls.values()):
        if tf := name_of_tensorflow(file):
            calls = [call for call, cls in trace.default_graph_calls.items() if cls is file]
            yield replacing(file, {call.func.value: tf for call in calls if isinstance(call.func, ast.Attribute)})


def _write_graph_definitions(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """A graph that is written only to be looked at is dropped. `as_graph_def` asks for the real one."""
    for call, file in trace.graphs_to_freeze.items():
        if isinstance(call, ast.Call) and (graph := argument(call, 0, "graph_or_graph_def")):
            text = source_of(file, graph)
            if text.endswith((".graph_def", "graph", "graph()")):
                yield replacing(file, {graph: f"{text.removesuffix('_def')}.as_graph_def()"})


def _export_through_savers(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """`export_meta_graph(name, saver_def=saver.as_saver_def())` is that saver's own method."""
    for call in trace.api_calls:
        if call.row.name != "tf.train.export_meta_graph" or not isinstance(node := call.node, ast.Call):
            continue
        given = argument(node, 3, "saver_def")
        member = given.func if isinstance(given, ast.Call) else given
        if isinstance(member, ast.Attribute) and member.attr.endswith("saver_def") and len(node.args) < 2:
            parts: list[ast.expr | ast.keyword] = [
                *node.args,
                *(one for one in node.keywords if one.value is not given),
            ]
            rest = ", ".join(source_of(call.file, part) for part in parts)
            yield replacing(call.file, {node: f"{source_of(call.file, member.value)}.export_meta_graph({rest})"})


def _list_cases(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """TensorFlow 2's tensors cannot key a dict. Where cases exclude each other, their order does not matter."""
    for call in trace.api_calls:
        if call.row.name != "tf.case" or not isinstance(call.node, ast.Call):
            continue
        cases, exclusive = argument(call.node, 0, "pred_fn_pairs"), argument(call.node, 2, "exclusive")
        if not isinstance(cases, ast.Dict) or "#" in source_of(call.file, cases):
            continue
        if len(cases.keys) == 1 or getattr(exclusive, "value", None) is True:
            entries = [(key, value) for key, value in zip(cases.keys, cases.values, strict=True) if key]
            pairs = [f"({source_of(call.file, key)}, {source_of(call.file, value)})" for key, value in entries]
            if len(pairs) == len(cases.keys):
                yield replacing(call.file, {cases: f"[{', '.join(pairs)}]"})


def _list_lazy_effects(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """An effect now acts when it is made, and the `group` that used up an iterator of them may go."""
    for node, file in trace.lazy_effects.items():
        parent, text = file.parents[node], source_of(file, node)
        is_argument = isinstance(parent, ast.Call) and parent.args == [node]
        if isinstance(parent, ast.For | ast.comprehension | ast.Return) or "next(" in file.text:
            continue
        if isinstance(parent, ast.Call) and (
            parent in trace.lazy_effects or dotted_parts(parent.func) in (["list"], ["tuple"])
        ):
            continue
        if isinstance(node, ast.GeneratorExp):
            shares_brackets = (
                is_argument and isinstance(parent, ast.Call) and span(file, parent)[1] == span(file, node)[1]
            )
            yield replacing(file, {node: f"([{text[1:-1]}])" if shares_brackets else f"[{text[1:-1]}]"})
        else:
            yield replacing(file, {node: f"list({text})"})


def _test_flags_for_built_tensors(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    for build in trace.lazy_builds.values():
        definitions = [made for made in trace.definitions if made.owner is build.owner and made.name == build.name]
        yield from filter(None, [with_flag(definitions, trace, batch)])


_SHOWN_BY_ONE_PLACE = (check_tensors_by_instance, reorder_old_arguments, _list_cases, update_annotations)
IDIOMS = (
    comment_out_unreachable,
    check_tensors_by_instance,
    reorder_old_arguments,
    select_with_case,
    gather_examples,
    store_examples,
    name_learning_phase,
    name_frozen_tensors,
    _call_graph_methods_as_functions,
    _list_cases,
    _write_graph_definitions,
    _export_through_savers,
    _list_lazy_effects,
    _test_flags_for_built_tensors,
    list_trained_variables,
    spell_out_runs,
    wrap_handed_runs,
    write_out_lookups,
    write_out_version,
    call_casts_in_lambdas,
    call_members_as_functions,
    update_annotations,
    import_keras_data_from_tensorflow,
)
