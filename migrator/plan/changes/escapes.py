"""Host code passes on a model where it passed on a tensor."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from migrator.analyse.sources import File
from migrator.analyse.trace import Definition, Execution, Read
from migrator.analyse.values import Module, Value
from migrator.dataflow.dependencies import ModelObject
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped
from migrator.dataflow.stages import Dataflow
from migrator.plan.changes.call_sites import arguments_of, parameter_with_arguments, unpacked_results
from migrator.plan.data.changes import Change, Remove, RenameImport, Substitute
from migrator.plan.data.values import ModelName, Ref
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClass, ModelClasses
from migrator.plan.steps.escapes import Fates
from migrator.plan.steps.graph import StepGraph
from migrator.plan.steps.runs import Steps


class _Held(NamedTuple):
    """The model that takes a tensor's place."""

    name: str
    model: ModelObject


def change_escapes(
    fates: Fates, steps: Steps, classes: ModelClasses, flow: Dataflow
) -> tuple[list[Change], dict[ast.AST, File]]:
    """Also gives the mentions that are left without a use."""
    facts = flow.facts
    makers = {read: _maker_of(read, classes, facts) for read, fate in fates.of.items() if fate == "model"}
    class_of = {read: classes.of_unit[maker] for read, maker in makers.items()}
    renamed, dropped = _return_model_once(class_of, classes, facts)
    held = {read.value: _Held(cls.instance_name, flow.deps.model[makers[read]]) for read, cls in class_of.items()}
    receivers, surplus = _rename_receivers(held, fates, renamed, steps, classes, facts)
    renamed |= receivers
    unused = {**fates.unused, **dropped}
    changes: dict[ast.AST, Change] = {
        node: RenameImport(node, name, None) if isinstance(node, ast.alias) else Substitute(node, Ref(name))
        for node, name in renamed.items()
    }
    for read in {read.node: read for read in reversed(list(fates.of))}.values():
        node, fate = read.node, "nothing" if read.node in dropped else fates.of[read]
        if fate == "model" and not isinstance(node, ast.alias):
            changes[node] = Substitute(node, _owner(read, class_of[read]))
        elif fate == "model" and isinstance(node, ast.alias):
            changes.setdefault(node, RenameImport(node, class_of[read].instance_name, node.asname or read.name))
        elif isinstance(node, ast.alias) and node in unused:
            del unused[node]
            changes.setdefault(node, Remove(node))
    changes |= {node: Remove(node) for node in surplus}
    return list(changes.values()), unused


def _maker_of(read: Read, classes: ModelClasses, facts: Facts) -> Execution:
    """The unit that makes the tensor."""
    makers = (facts.outermost(made.execution) for made in reversed(read.definitions))
    return next(maker for maker in makers if maker and maker in classes.of_unit)


def _owner(read: Read, cls: ModelClass) -> Ref:
    """The tensor's model, as the place of the read can write it."""
    if not isinstance(read.node, ast.Attribute):
        return cls.this
    return Ref(read.node.value, (cls.instance_name,) if isinstance(read.owner, Module) else ())


def _return_model_once(
    models: Mapping[Read, ModelClass], classes: ModelClasses, facts: Facts
) -> tuple[dict[ast.AST, str], dict[ast.AST, File]]:
    """`return x, loss, train_op` becomes `return x, model`, and its callers call that by a name of its own."""
    renamed: dict[ast.AST, str] = {}
    dropped: dict[ast.AST, File] = {}
    names, by_node = Attributes(dict(classes.taken)), {read.node: read for read in models}
    plain = (symbol for symbol in facts.symbols.all if not symbol.is_attribute) if models else ()
    set_once = {one.definitions[0].node: one for one in plain if len({made.node for made in one.definitions}) == 1}
    for function in dict.fromkeys(read.frame.node for read in models):
        result, *targets = unpacked_results(function, facts) or [ast.Tuple([])]
        positions = [at for at, node in enumerate(result.elts) if isinstance(node, ast.Name) and node in by_node]
        returned = [by_node[result.elts[at]] for at in positions]
        bound = [[target.elts[at] for at in positions] for target in targets]
        if len({models[read].this for read in returned}) != 1 or any(set(nodes) - set_once.keys() for nodes in bound):
            continue
        own = models[returned[0]].instance_name or "model"
        for symbols in ([set_once[node] for node in nodes] for nodes in bound):
            name = own if len(bound) == 1 else names.fresh(None, f"{symbols[0].name}_{own}")
            renamed |= {node: name for symbol in symbols for node in symbol.mentions}
        dropped |= {read.node: read.file for read in returned[1:]}
    return renamed, dropped


def _rename_receivers(
    held: Mapping[Value, _Held],
    fates: Fates,
    renamed: Mapping[ast.AST, str],
    steps: Steps,
    classes: ModelClasses,
    facts: Facts,
) -> tuple[dict[ast.AST, str], list[ast.AST]]:
    """A parameter or an import that now holds a model is named so, where the name is free.

    Parameters that always hold the same model become one. The second result has the others, with their arguments.
    """
    given = (one for one in facts.symbols.all if isinstance(one.definitions[0].node, ast.arg | ast.alias))
    in_host = (one for one in given if not facts.units.in_step(one.definitions[0].execution))
    holding = [one for one in in_host if all(made.value in held for made in one.definitions)] if held else []
    receivers = [one.definitions[0] for one in holding if len({made.node for made in one.definitions}) == 1]
    without_model = {made for made in receivers if not fates.unused.keys().isdisjoint(_arguments_for(made, facts))}
    receivers.sort(key=without_model.__contains__)
    used = {site: call.own.receiver.first_name for site, call in steps.calls.items() if _is_by_name(call.own)}
    found: dict[ast.AST, str] = {}
    surplus: list[ast.AST] = []
    for scope, (first, *others) in grouped(receivers, lambda made: made.file.scope_of(made.node)).items():
        name, calls = held[first.value].name, (frame.call for frame in facts.calls_of[scope])
        is_keyword = any(given.arg == first.name for call in calls for given in getattr(call, "keywords", ()))
        mentions = (node for node, other in {**used, **renamed, **found}.items() if other == name)
        is_taken = any(node in first.file.parents and first.file.contains(scope, node) for node in mentions)
        is_taken |= any(cls.node is scope and cls.instance_name == name for cls in classes.all)
        repeats = [_repeating(first, other, held, facts) for other in others]
        if name and all(repeats) and not (is_keyword or is_taken or first in without_model):
            found |= {node: name for made in (first, *others) for node in facts.symbols.of(made).mentions}
            surplus += [node for nodes in repeats for node in nodes]
    return found, surplus


def _arguments_for(made: Definition, facts: Facts) -> Iterable[ast.expr]:
    function, parameter = made.file.scope_of(made.node), made.node
    if isinstance(function, ast.FunctionDef) and isinstance(parameter, ast.arg):
        return arguments_of(function, parameter, facts).values()
    return ()


def _repeating(first: Definition, other: Definition, held: Mapping[Value, _Held], facts: Facts) -> list[ast.AST]:
    """The parameter `other` and its arguments, if each call gives it the model that `first` gets. Otherwise nothing."""
    function, parameter = first.file.scope_of(first.node), other.node
    if not isinstance(function, ast.FunctionDef) or not isinstance(parameter, ast.arg):
        return []
    ours, theirs = ([held[made.value] for made in facts.symbols.of(one).definitions] for one in (first, other))
    return parameter_with_arguments(function, parameter, facts) if ours == theirs else []


def _is_by_name(step: StepGraph) -> bool:
    return isinstance(step.receiver.root, ModelName)
