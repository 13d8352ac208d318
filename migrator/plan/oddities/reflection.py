"""Code that reaches names through strings, which the analysis does not follow."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.graphs import special_of
from migrator.analyse.sources import walk
from migrator.analyse.trace import Problem, Use
from migrator.analyse.values import Const, Host, Module
from migrator.dataflow.stages import Dataflow
from migrator.findings import Code


def rebound_globals(flow: Dataflow) -> Iterator[Problem]:
    facts, trace = flow.facts, flow.facts.trace
    for found in (found for found in trace.inspections if found.how == "dynamic" and _may_bind(found)):
        later = {
            one for subgraph in flow.subgraphs if subgraph.its_run.time > found.time for one in subgraph.executions
        }
        reads = (read for execution in later if execution.end < found.time for read in facts.outer_reads(execution))
        settings = (read for read in reads if isinstance(read.value, Const | Host) and isinstance(read.owner, Module))
        if names := sorted({read.name for read in settings if getattr(read.owner, "file", None) is found.file}):
            cause = f"graph code read `{names[0]}` before this line, and a step reads it only after it"
            yield found.problem(Code.REFLECTION, f"{cause}; if this may change it, move this line up")


def _may_bind(found: Use) -> bool:
    function, parent = getattr(getattr(found.node, "func", None), "id", ""), found.file.parents[found.node]
    is_stored = isinstance(getattr(parent, "ctx", None), ast.Store) or getattr(parent, "attr", "") == "update"
    return function == "exec" or (function in ("globals", "locals") and is_stored)


def attributes_by_name(flow: Dataflow) -> Iterator[Problem]:
    """A `__getstate__` that leaves out the tensors and the session."""
    facts = flow.facts
    for model in {model.cls.node: model for model in facts.units.models if model.cls.defines("__getstate__")}.values():
        method = next(cls.names["__getstate__"] for cls in model.cls.lineage if "__getstate__" in cls.names)
        own = (made for made in facts.trace.definitions if made.owner is model)
        gone = {one.name for one in own if facts.symbols.of(one).kind == "local" or special_of(one.value, "session")}
        function = method.definitions[-1]
        for node in [node for node in walk(function.node) if isinstance(node, ast.Constant) and node.value in gone][:1]:
            cause = f"the attribute `{node.value!s}` is gone, and the model holds steps and variables instead"
            yield Problem(function.file, node, Code.REFLECTION, f"{cause}; list what must stay out of its state anew")
