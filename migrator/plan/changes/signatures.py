"""Carries signatures into the plan: the steps, the lines that set them, their calls, and placeholders as specs."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from migrator.analyse.sources import argument
from migrator.analyse.values import Node, Value, nodes_in
from migrator.dataflow.facts import Facts
from migrator.dataflow.inspections import EXISTENCE_TESTS
from migrator.dataflow.lists import paired
from migrator.plan.changes.call_sites import parameter_with_arguments
from migrator.plan.data.changes import Argument, CallStep, DescribeInput, FedInputs, Remove
from migrator.plan.data.models import Build, Input, InputForm, Line, SetSignature, Step
from migrator.plan.data.values import Ref
from migrator.plan.methods.assembly import Methods
from migrator.plan.methods.signatures import Signature
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClasses
from migrator.plan.models.layout import Layout
from migrator.plan.steps.feeds import DENSE
from migrator.plan.steps.fetches import Fetches, is_one_tensor
from migrator.plan.steps.graph import StepGraph
from migrator.plan.steps.runs import Steps

_BRIEF = 60  # characters
Signatures = Mapping[StepGraph, Signature]


def describe_by_specs(steps: Steps, signatures: Signatures, facts: Facts) -> dict[ast.AST, DescribeInput]:
    """The placeholders that become a `tf.TensorSpec`. The others key a feed, or host code looks at them."""
    keyed: set[Node] = set()
    for step, signature in signatures.items():
        keys = signature.mentioned
        read = (step.inputs[key].read for key in keys)
        values = [made.value for one in read for made in facts.symbols.of(one).definitions]  # of other instances too
        values += [value for key in keys for value in step.inputs[key].values]
        keyed.update(node for value in values for node in facts.held_nodes(value, "input"))
    for run in facts.trace.runs:
        if (call := steps.calls.get(run.node)) is None or call.feed is None:
            keyed.update(run.fed, nodes_in(*run.keys))
    for found in facts.trace.inspections:
        is_asked = not facts.units.in_step(found.execution) and found.node not in steps.feed_keys
        keyed.update(nodes_in(found.value) if is_asked and found.how not in EXISTENCE_TESTS else ())
    for node in facts.trace.nodes:
        is_host = node.kind == "input" or node.kind == "variable" or not facts.units.in_step(node.execution)
        keyed.update(one for one in [*node.inputs, *node.initial] if is_host)
    specs: dict[ast.AST, DescribeInput] = {}
    for site, nodes in facts.nodes_at.items():
        is_plain = all(node.kind == "input" and node.op == DENSE and node not in keyed for node in nodes)
        if is_plain and isinstance(site, ast.Call) and (dtype := argument(site, 0, "dtype")) and _is_spelled_out(site):
            specs[site] = DescribeInput(site, dtype, argument(site, 1, "shape"), argument(site, 2, "name"))
    return specs


def _is_spelled_out(call: ast.Call) -> bool:
    is_starred = any(isinstance(one, ast.Starred) for one in call.args) or any(not one.arg for one in call.keywords)
    return not is_starred and isinstance(call.func, ast.Attribute) and call.func.attr == "placeholder"


def drop_key_parameters(steps: Steps, specs: Set[ast.AST], classes: ModelClasses, facts: Facts) -> Iterator[Remove]:
    """A parameter goes if it only brought a placeholder to feeds that are now the arguments of steps."""
    homes = {cls.node for cls in classes.all}  # A class that is made in a function may name its inputs by these.
    gone = set(steps.feed_keys)
    for symbol in reversed(facts.symbols.all) if specs else ():  # Callees first, which frees their callers' parameters.
        first = symbol.definitions[0]
        if not isinstance(first.node, ast.arg) or not symbol.reads:
            continue
        is_spec = all(isinstance(made.value, Node) and made.value.site in specs for made in symbol.definitions)
        function = first.file.scope_of(first.node)
        if not is_spec or not isinstance(function, ast.FunctionDef) or function in homes:
            continue
        mentions = (name for name in first.file.loads.get(first.name, ()) if first.file.contains(function, name))
        if gone.issuperset(mentions):
            gone.update(removed := parameter_with_arguments(function, first.node, facts))
            yield from map(Remove, removed)


def call_signed(
    calls: Mapping[ast.AST, CallStep], signatures: Signatures, fetches: Mapping[ast.AST, Fetches], facts: Facts
) -> Iterator[CallStep]:
    """Host code converts what the step gives."""
    for site, arguments in (pair for one in signatures.values() for pair in one.arguments.items()):
        fetched, run = fetches[site], facts.runs_at[site][0]
        parts = [part for part in fetched.parts if part.how == "value"]
        are_tensors = all(is_one_tensor(value) for part in parts for value in part.values)
        is_whole = bool(parts) and (parts[0].node is run.fetching[0].node or fetched.shape == "unpacked")
        if run.form == "scipy":
            yield replace(calls[site], arguments=arguments, to_numpy="nested")
        elif not parts or run.form in ("global_step", "freeze") or isinstance(run.file.parents[site], ast.Expr):
            yield replace(calls[site], arguments=arguments)
        elif are_tensors and is_whole and (not parts[1:] or _is_brief(arguments)):
            yield replace(calls[site], arguments=arguments, to_numpy="each" if parts[1:] else "one")
        else:
            yield replace(calls[site], arguments=arguments, to_numpy="nested")


def _is_brief(arguments: tuple[Argument, ...]) -> bool:
    """Whether the call still reads well inside a generator that converts each result."""
    is_converted = any(one.like or one.as_array or isinstance(one.value, FedInputs) for one in arguments)
    given = [ast.unparse(one.value) for one in arguments if isinstance(one.value, ast.expr)]
    return not is_converted and sum(map(len, given)) <= _BRIEF


def sign_steps(
    methods: Methods, layout: Layout, signatures: Signatures, specs: Set[ast.AST], attributes: Attributes, facts: Facts
) -> tuple[Methods, Layout]:
    attributes = attributes.copy()
    of_class = {cls: list(entries) for cls, entries in methods.of_class.items()}
    setups = {cls: list(lines) for cls, lines in layout.setups.items()}
    builds = {node: list[Line](lines) for node, lines in layout.builds.items()}
    for cls, entries in of_class.items():
        for at, (_, _, method, step) in enumerate(entries):
            if not step or not isinstance(method, Step):
                continue
            inputs = tuple(Input(given.description, _form(given.values, specs)) for given in step.inputs.values())
            signature = signatures.get(step)
            method = replace(method, inputs=inputs, signature=signature.place if signature else method.signature)
            if signature and signature.after:
                # The statement may run again for a new graph, and must then start from the plain method.
                wishes = f"_{method.name}", f"_plain_{method.name}"
                anchor = layout.anchors.get(cls)
                is_described_there = any(given.form == "nest" for given in inputs) and signature.after in builds
                has_sunk = anchor and _comes_before(signature.after, anchor) and not is_described_there
                if cls.authors or (not has_sunk and len(facts.executions[signature.after]) > 1):
                    method = replace(method, defined_as=attributes.fresh(cls.family, *wishes))
                _add_before_build(
                    SetSignature(cls.this, method), setups[cls] if has_sunk else builds.setdefault(signature.after, [])
                )
            elif signature and signature.place != "decorator":  # A build cannot read its inputs from the step.
                own = (node for node, other in methods.built_by.items() if other.family is cls.family)
                for lines in [setups.get(cls, []), *(builds.get(node, []) for node in own)]:
                    lines[:] = [_with_inputs(line, cls.this, method) for line in lines]
            entries[at] = entries[at]._replace(method=method)
    signed = paired((cls, entry) for cls, entries in of_class.items() for entry in entries)
    return replace(methods, of_class=signed), replace(layout, setups=setups, builds=builds)


def _form(values: Sequence[Value], specs: Set[ast.AST]) -> InputForm:
    if not all(isinstance(value, Node) and value.kind == "input" for value in values):
        return "nest"
    return "spec" if all(getattr(value, "site", None) in specs for value in values) else "input"


def _with_inputs(line: Line, model: Ref, step: Step) -> Line:
    if not isinstance(line, Build) or (line.model, line.method) != (model, step.name):
        return line
    return replace(line, inputs=tuple(given.description.seen_from(model) for given in step.inputs if given.description))


def _comes_before(statement: ast.stmt, anchor: ast.stmt) -> bool:
    """Whether the set-up has taken the statement's place, so that the model does not exist there."""
    return (statement.lineno, statement.col_offset) <= (anchor.lineno, anchor.col_offset)


def _add_before_build(line: SetSignature, lines: list[Line]) -> None:
    """A build of the step reads its signature."""
    at = (at for at, other in enumerate(lines) if isinstance(other, Build) and other.method == line.step.name)
    lines.insert(next(at, len(lines)), line)
