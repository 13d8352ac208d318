"""Names for a model that host code now passes around in place of its tensors."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import File
from migrator.analyse.trace import Definition, Frame, Read
from migrator.analyse.values import Module
from migrator.plan.edits import Edits
from migrator.plan.flow.returns import sole_returned_tuple, unpacking_targets
from migrator.plan.flow.slots import Slot
from migrator.plan.models.homes import Home, Homes


class Carriers:
    def __init__(self, homes: Homes, edits: Edits) -> None:
        self.facts, self.homes, self.edits = homes.facts, homes, edits

    def home(self, read: Read) -> Home:
        """That of the unit which makes the tensor."""
        maker = self.facts.outermost(read.definitions[-1].execution)
        assert maker
        return self.homes.of_unit(maker)

    def owner(self, read: Read) -> str:
        """The tensor's model, as the place of the read can write it."""
        if not isinstance(read.node, ast.Attribute):
            return self.home(read).this
        text = self.edits.operand(read.node.value)
        return f"{text}.{self.home(read).instance_name}" if isinstance(read.owner, Module) else text

    def return_model_once(self, carrying: list[Read]) -> dict[ast.AST, File]:
        """`return x, loss, train_op` becomes `return x, model`, and its callers call that by a name of its own.

        Gives the returned names that are no longer needed.
        """
        trace = self.facts.trace
        callees: dict[ast.AST | None, list[Frame]] = defaultdict(list)
        calls: dict[ast.AST, list[Frame]] = defaultdict(list)
        for frame in trace.frames:
            callees[frame.call].append(frame)
            calls[frame.node].append(frame)
        first_definition = {definition.node: definition for definition in reversed(trace.definitions)}
        by_node = {read.node: read for read in carrying}
        dropped: dict[ast.AST, File] = {}
        for function in dict.fromkeys(read.frame.node for read in carrying):
            result = sole_returned_tuple(function)
            targets = unpacking_targets(calls[function], len(result.elts), callees) if result else None
            if not result or not targets:
                continue
            positions = [at for at, node in enumerate(result.elts) if isinstance(node, ast.Name) and node in by_node]
            returned = [by_node[result.elts[at]] for at in positions]
            if len(set(map(self.owner, returned))) != 1:
                continue
            bound = [
                [self._plain_slot(first_definition.get(target.elts[at])) for at in positions] for target in targets
            ]
            if all(map(all, bound)):
                self._rename_targets([list(filter(None, slots)) for slots in bound], returned[0])
                dropped |= {read.node: read.file for read in returned[1:]}
        return dropped

    def _plain_slot(self, definition: Definition | None) -> Slot | None:
        """Its slot, if that is a name which is set in one place."""
        if definition is None:
            return None
        slot = self.facts.slots.of(definition)
        return slot if not slot.is_attribute and len({other.node for other in slot.definitions}) == 1 else None

    def _rename_targets(self, by_caller: list[list[Slot]], returned: Read) -> None:
        own = self.home(returned).instance_name or "model"
        for slots in by_caller:
            name = own if len(by_caller) == 1 else self.homes.names.fresh(f"{slots[0].name}_{own}")
            self.edits.replaced |= {node: name for slot in slots for node in slot.mentions}

    def rename_receivers(self, carrying: list[Read]) -> None:
        """A parameter or an import that now holds a model is named so, where it is the only one."""
        carried = {read.value: read for read in carrying}
        receivers: dict[ast.AST, list[Slot]] = defaultdict(list)
        for slot in self.facts.slots.all if carried else ():
            first = slot.definitions[0]
            is_given = isinstance(first.node, ast.arg | ast.alias)
            if is_given and all(other.node is first.node and other.value in carried for other in slot.definitions):
                receivers[first.file.scope_of(first.node)].append(slot)
        for scope, slots in receivers.items():
            first = slots[0].definitions[0]
            name = self.home(carried[first.value]).instance_name
            if not name or len(slots) > 1:
                continue
            if not self._is_passed_by_keyword(first.name, scope) and not self._is_taken(name, scope, first.file):
                self.edits.replaced |= dict.fromkeys(slots[0].mentions, name)

    def _is_passed_by_keyword(self, parameter: str, function: ast.AST) -> bool:
        calls = (frame.call for frame in self.facts.trace.frames if frame.node is function)
        return any(keyword.arg == parameter for call in calls for keyword in getattr(call, "keywords", ()))

    def _is_taken(self, name: str, scope: ast.AST, file: File) -> bool:
        if any(home.node is scope and home.instance_name == name for home in self.homes.all):
            return True
        mentions = (node for node, text in self.edits.replaced.items() if name in text)
        return any(node in file.parents and file.contains(scope, node) for node in mentions)
