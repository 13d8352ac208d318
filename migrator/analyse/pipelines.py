"""Queue pipelines: producers, readers and the calls that make batches."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from migrator.analyse.machine import Machine
from migrator.analyse.trace import Batching
from migrator.analyse.values import Arguments, Function, Node, Seq, Special, Value, is_none, leaves, nodes_in, upstream
from migrator.api.library.queues import BATCHES, FIELDS, PROVIDER, example_parameters
from migrator.api.row import Row
from migrator.findings import Code

_CHANGING = frozenset({"stateful", "random"})
_APART = (
    "build each example in one function that takes no tensor, and pass that function's result straight to this call"
)


def per_example(tensors: Iterable[Node]) -> set[Node]:
    """The nodes that a queue's thread computed anew for each example."""
    changing: set[Node] = set()
    for node in sorted(upstream(tensors), key=lambda node: node.time):
        if node.op != "set_shape" and (node.traits & _CHANGING or not changing.isdisjoint(node.inputs)):
            changing.add(node)
    return changing


def _mapped(vm: Machine, function: Value, site: ast.AST) -> Value:
    """Calls the function that makes an example."""
    first = len(vm.trace.nodes)
    result = vm.call(function, Arguments(), site, direct=False)
    for node in vm.trace.nodes[first:]:
        node.traits |= {"mapped"}
        if "adds:summaries" in node.traits and _is_discarded(node):
            node.traits |= {"unwritten"}
            for collection in vm.graphs[-1].collections.values():
                collection[:] = [one for one in collection if one is not node]
        elif node.kind == "variable" or node.op == "collected" or any(one.startswith("adds:") for one in node.traits):
            advice = "move it after the call that makes the batch"
            vm.report(site, Code.QUEUE, f"the code for one example also calls `{node.op}`; {advice}")
    return result


def _is_discarded(node: Node) -> bool:
    return isinstance(node.execution.file.parents.get(node.site), ast.Expr)


def _batch(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    given, *others = parts = [arguments.named(row, name) for name in example_parameters(row)]
    example = _mapped(vm, given, site) if isinstance(given, Function) else given
    tensors = nodes_in(example, *others)
    settings = nodes_in(*(one for one in arguments.all if not any(one is part for part in parts)))
    changing = per_example(tensors)
    if any(node.kind == "input" for node in upstream([*tensors, *settings])):
        vm.report(site, Code.QUEUE, "this batch depends on a placeholder; give it constants, or feed the batches")
    elif any("mapped" not in node.traits for node in changing) or (not changing and not isinstance(given, Function)):
        vm.trace.batchings.append(Batching(*vm.here(site), changing))
        vm.report(site, Code.QUEUE, f"cannot tell the code for one example from the code around it; {_APART}")
    elif "join" in row.name and any(node.traits & {"finite"} for node in changing) and not _is_single(example):
        advice = "make one example, and pass it to `batch` or `shuffle_batch`"
        vm.report(site, Code.QUEUE, f"these pipelines could lose the last examples of an input that ends; {advice}")
    vm.special("iterator", site)
    return vm.node("tensor", site, [*tensors, *settings], row.name, row.traits | {"nest"})


def _is_single(examples: Value | None) -> bool:
    return isinstance(examples, Seq) and examples.exact and len(examples.items) == 1


def _source(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    """A producer takes its rows once, where a thread took them again for each epoch."""
    sources = (node for node in upstream(nodes_in(*arguments.all)) if "assert" not in node.op.lower())
    if any(node.kind != "tensor" or node.traits & _CHANGING for node in sources):
        return vm.report(site, Code.QUEUE, "this producer's input changes from run to run; give it constants")
    is_finite = not is_none(arguments.named(row, "num_epochs"))
    producer = vm.special(
        "producer", site, arguments.all, row=row, keywords={"finite": arguments.all[0]} if is_finite else {}
    )
    return producer if row.gives == "object" else take(vm, producer, row, Arguments(), site)


def _provider(vm: Machine, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    """It reads a record when it is made."""
    is_finite = not is_none(arguments.named(row, "num_epochs"))
    record = vm.node("tensor", site, arguments.all, row.name, {*row.traits, "stateful", *["finite"] * is_finite})
    return vm.special(row.object_type, site, [record], row=row)


def take(vm: Machine, source: Special, row: Row, arguments: Arguments, site: ast.AST) -> Value:
    """`dequeue` and `read`."""
    queues = [one for one in leaves(source, *arguments.all) if isinstance(one, Special) and one.kind != "reader"]
    if source.kind == "reader":
        earlier = source.source if isinstance(source.source, Special) else None
        if earlier and earlier.execution and earlier not in queues and not earlier.execution.excludes(vm.execution):
            vm.report(site, Code.QUEUE, "this reader also reads from another queue; give each queue its own reader")
        source.source = queues[0] if queues else None
    is_finite = any("finite" in one.keywords or one.kind == "queue" for one in queues)
    traits = {*row.traits, *["nest"] * (row.gives == "nest"), *["finite"] * is_finite}
    return vm.node("tensor", site, [source, *arguments.all], row.name, traits)


HANDLERS = {
    **{row.name: _batch for row in BATCHES},
    **{f"tf.train.{kind}input_producer": _source for kind in ("", "string_", "range_", "slice_")},
    PROVIDER.name: _provider,
    FIELDS.name: lambda vm, row, arguments, site: _mapped(vm, arguments.all[0], site),
    "tf.train.start_queue_runners": lambda vm, row, arguments, site: vm.host(row.name),
}
