"""Keeps a growing structure of plain Python objects, such as a search tree, finite.

Once a value may be any of a crowd of linked instances that loops made, the analysis starts over with their class
folded. Each call that makes such instances in a loop then gives one object, and a store adds to what that one holds.
"""

from __future__ import annotations

import ast
from collections import Counter

from migrator.analyse import containers
from migrator.analyse.machine import Machine
from migrator.analyse.values import MAX_ALTERNATIVES, Choice, Instance, Map, Node, Seq, Special, Value, leaves, options


class Restart(Exception):
    """The classes to fold have changed."""


def allocated(vm: Machine, fresh: Instance, site: ast.AST) -> Instance:
    """The instance that a call of its class gives."""
    if vm.loop_depth:
        if fresh.cls.node in vm.lessons.folded:
            vm.forbid_summary()
        made = vm.looped.setdefault((fresh.cls, site), [])
        if made and fresh.cls.node in vm.lessons.folded:
            made[0].is_folded = made[0].is_one_of_many = True
            return made[0]
        made.append(fresh)
    vm.instances.append(fresh)
    return fresh


def absorbed(vm: Machine, owner: Instance, name: str, value: Value) -> Value:
    """For `self.items = []`: the container that this statement gave the instance before stands for the new one too."""
    statement = vm.execution.node
    is_unshared = isinstance(statement, ast.Assign) and len(statement.targets) == 1
    if not (is_unshared and isinstance(value, (Seq, Map)) and value.creator is vm.execution and name in owner.names):
        return value
    for old in options(owner.names[name].value):
        if isinstance(old, (Seq, Map)) and old.creator and old.creator.node is statement:
            if isinstance(old, Seq) and isinstance(value, Seq) and old.kind == value.kind != "tuple":
                old.branch = owner  # That is no branch, so no change of it is sure.
                containers.extend(vm, old, value.items, False, statement)
                return old
            if isinstance(old, Map) and isinstance(value, Map) and not value.mirror:
                old.branch = owner
                vm.mutate(old, [entry.value for entry in value.entries], statement)
                for entry in value.entries:
                    containers.put(vm, old, entry.key, entry.value, False, statement)
                for entry in old.entries:
                    entry.sure = False
                return old
    return value


def look_for_crowds(vm: Machine, choice: Choice) -> None:
    offered = set(choice.options)
    looped = [instance for made in vm.looped.values() for instance in made if instance in offered]
    vm.spend(sum(len(instance.history) for instance in looped))
    sizes = Counter(instance.cls.node for instance in looped if _is_link(instance) and not holds_graph(instance))
    crowds = {node for node, size in sizes.items() if node and size > MAX_ALTERNATIVES}
    if crowds := crowds - vm.lessons.folded - vm.lessons.unfolded:
        vm.lessons.folded |= crowds
        raise Restart


def check(vm: Machine) -> None:
    """Objects that build or keep a part of the graph are models, and the plan must tell them apart."""
    folded = {made[0] for made in vm.looped.values() if made[0].is_folded}
    models = set(filter(holds_graph, folded))
    if folded:
        models |= folded.intersection(node.execution.frame.instance for node in vm.trace.nodes)
    if classes := {model.cls.node for model in models if model.cls.node}:
        vm.lessons.folded -= classes
        vm.lessons.unfolded |= classes
        raise Restart


def _is_link(instance: Instance) -> bool:
    """Whether it holds others of its class, as a node of a tree does. Any other crowd stops growing by itself."""
    held = leaves(*(value for _, value in instance.history))
    return any(isinstance(leaf, Instance) and leaf.cls is instance.cls for leaf in held)


def holds_graph(instance: Instance) -> bool:
    held = leaves(*(value for _, value in instance.history), keys=True)
    return instance.base is not None or any(isinstance(leaf, (Node, Special)) for leaf in held)
