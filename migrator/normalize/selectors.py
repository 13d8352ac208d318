"""A choice that is spelled with the private `switch` and `merge` becomes `tf.case`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import walk
from migrator.analyse.trace import Trace
from migrator.normalize.text import Batch, Rewording, name_of_tensorflow, replacing, source_of, span

_MERGE, _SWITCH = (f"tf.python.ops.control_flow_ops.{name}" for name in ("merge", "switch"))


def select_with_case(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    """`merge([f(switch(x, test)[1], case) for case in cases])[0]` computes `f` only where the test holds."""
    for node, (file, api) in trace.references.items():
        match file.parents.get(file.parents[node]) if api.name == _MERGE else None:
            case ast.Subscript(
                ast.Call(_, [ast.ListComp(ast.Call() as item, [ast.comprehension(ast.Name(case), cases, [])])], []),
                ast.Constant(0),
            ) as whole:
                switches = [one for one in walk(item) if one in trace.references and _is_switch(one, trace)]
            case _:
                continue
        match file.parents[file.parents[switches[0]]] if len(switches) == 1 else None:
            case ast.Subscript(ast.Call(_, [value, test], []), ast.Constant(1)) as taken if taken in item.args:
                (start, end), (before, after) = span(file, item), span(file, taken)
                branch = file.text[start:before] + source_of(file, value) + file.text[after:end]
                pair = f"({source_of(file, test)}, lambda {case}={case}: {branch})"
                listed = f"[{pair} for {case} in {source_of(file, cases)}]"
                if tf := name_of_tensorflow(file):
                    yield replacing(file, {whole: f"{tf}.case({listed})"})


def _is_switch(node: ast.AST, trace: Trace) -> bool:
    return trace.references[node][1].name == _SWITCH
