"""What one run of a graph executes."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from .random_ops import site_of

# Ops that change the variable which is their first input.
WRITES = re.compile(
    r"Assign|(Resource)?(Sparse)?Apply|(Resource)?Scatter(?!Nd$)|(Resource)?(CountUpTo|StridedSliceAssign)"
)
_CALLS = re.compile(r"(Stateful|Stateless)?(PartitionedCall|If|While|Case)$")


class Run:
    """The ops that `targets` need, in the order in which they were made. `fed` holds names of tensors."""

    def __init__(self, targets: Iterable[Any], fed: Container[str] = ()) -> None:
        found, pending = set(), list(targets)
        while pending:
            op = pending.pop()
            if op not in found:
                found.add(op)
                pending += [tensor.op for tensor in op.inputs if tensor.name not in fed]
                pending += op.control_inputs
        self.ops = dict.fromkeys(sorted(found, key=lambda op: op._id))
        nodes = [node for op in self.ops for node in _nodes(op)]
        self.writes = any(WRITES.match(op_type) or op_type == "EagerPyFunc" for op_type, _ in nodes)
        self.sites = [site for site in (site_of(*node) for node in nodes) if site is not None]


def _nodes(op: Any) -> Iterator[tuple[str, str]]:
    """The type and name of `op`, and of all in the functions that it calls."""
    yield op.type, op.name
    if _CALLS.match(op.type):
        yield from _called(op.node_def, op.graph)


def _called(node: Any, graph: Any) -> Iterator[tuple[str, str]]:
    # A cond's "then" branch is made before its "else" branch.
    for _, attribute in sorted(node.attr.items(), key=lambda item: item[0], reverse=True):
        for name in filter(None, [attribute.func.name, *(branch.name for branch in attribute.list.func)]):
            function = graph._get_function(name)
            for inner in function.definition.node_def if function else ():
                yield inner.op, inner.name
                if _CALLS.match(inner.op):
                    yield from _called(inner, graph)
