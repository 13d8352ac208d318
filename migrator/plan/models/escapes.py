"""Tensors that host code mentions. One becomes its model, its step, a description from a build, or nothing."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import File, is_tested
from migrator.analyse.trace import Definition, Read, Use
from migrator.analyse.values import Instance, Map, Node, Seq, Value, is_none, nodes_in, options
from migrator.plan.flow.facts import refuse
from migrator.plan.models.carriers import Carriers
from migrator.plan.models.sites import Sites
from migrator.plan.restate.flags import ask_a_flag

_HANDING_ON = (ast.Call, ast.keyword, ast.Return)
_PASSING = (*_HANDING_ON, ast.Tuple, ast.List, ast.Dict, ast.Assign, ast.ImportFrom)
_EXISTENCE_TESTS = frozenset({"none", "test"})


class Escapes:
    def __init__(self, sites: Sites) -> None:
        self.sites, self.builder, self.facts, self.edits = sites, sites.builder, sites.facts, sites.edits
        escaping = (read for reads in self.builder.needs.escapes.values() for read in reads)
        self.reads = [read for read in dict.fromkeys(escaping) if read.node not in sites.consumed]
        self._escaping = set(self.reads)
        needs = [need for listed in self.builder.needs.of.values() for need in listed]
        run_later = {need.carried.node for need in needs if need.carried}
        self._carriers = Carriers(self.builder.homes, self.edits)
        self._inspected = self._find_inspections()
        self._walked = self._find_walked_containers()
        # The mentions, by what they become: nothing, a model, a name, a name or a step, and a description.
        self.unused: dict[ast.AST, File] = {}
        self._named = {need.origin.node for need in needs if need.handover == "name"}
        self._carrying: set[ast.AST] = set()
        self._handing: set[ast.AST] = set()
        self._described = {read.node for read in self.reads if self._is_looked_at(read, read.node in run_later)}
        for read in self.reads:
            self.facts.slots.of(read).exported |= read.node in self._described

    def edit(self) -> None:
        self._check_questions()
        dead = self._sort()
        self._find_unused_uses(dead)
        dropped = self._carriers.return_model_once(self._carrying_reads())
        self._carrying -= dropped.keys()
        self.unused |= dropped
        self._carriers.rename_receivers(self._carrying_reads())
        done = set()
        for read in self.reads:
            is_renamed_import = isinstance(read.node, ast.alias) and read.node in self.edits.replaced
            if read.node not in done and not is_renamed_import:
                done.add(read.node)
                self._edit_mention(read)

    def _treat_earlier_mentions_alike(self) -> None:
        """A run is traced back to the last mention of its tensor, but an earlier one may be what reached it."""
        handed = self.sites.handed_over
        treated = self._named | self._carrying | handed.keys()
        last: dict[Value, ast.AST] = {}
        for read in sorted(self.reads, key=lambda read: -read.time):
            if read.node in treated:
                last[read.value] = read.node
            elif (later := last.get(read.value)) and _is_handed_on(read) and not self._uses(read):
                if later in handed:
                    handed[read.node] = handed[later]
                else:
                    (self._named if later in self._named else self._carrying).add(read.node)

    def _find_inspections(self) -> dict[Node, set[str]]:
        """What host code does with each node."""
        inspected: dict[Node, set[str]] = defaultdict(set)
        in_step = self.facts.units.in_step
        for found in self.facts.trace.inspections:
            if not in_step(found.execution) and found.node not in self.sites.consumed and found.how != "member":
                for node in nodes_in(found.value):
                    inspected[node].add(found.how)
        for node in self.facts.trace.nodes:
            if not in_step(node.execution):  # Host code takes it apart, as for the keys of a feed.
                for operand in node.inputs:
                    inspected[operand].add("part")
        return inspected

    def _find_walked_containers(self) -> set[Value]:
        """Those that host code was given, and whose length or keys it uses."""
        found: set[Value] = set()
        for read in self.facts.trace.reads:
            if not isinstance(read.value, Seq | Map) or self.facts.units.in_step(read.execution):
                continue
            parent = read.file.parents.get(read.node)
            is_looped = isinstance(parent, ast.For | ast.comprehension) or parent in self.facts.trace.foreign_calls
            is_asked = isinstance(parent, ast.Attribute) and parent.attr not in getattr(read.value, "fields", ())
            if (is_looped or is_asked) and read not in self._escaping and read.node not in self.sites.consumed:
                found.add(read.value)
        return found

    def _uses(self, read: Read) -> set[str]:
        uses = {how for node in nodes_in(read.value) for how in self._inspected.get(node, ())}
        return uses | {"walk"} if read.value in self._walked else uses

    def _is_looked_at(self, read: Read, is_run_later: bool) -> bool:
        uses, is_passed = self._uses(read), _is_handed_on(read)
        if uses - _EXISTENCE_TESTS:
            return not (is_run_later and is_passed and self._is_also_named_directly(read))
        if is_run_later:
            return False
        if not is_passed and not uses:
            return True
        values = (value for value in options(read.value) if not is_none(value))
        return not all(isinstance(value, Node) and self.facts.is_traced(value) for value in values)

    def _is_also_named_directly(self, read: Read) -> bool:
        """Whether whatever looks at the tensor gets it from another mention than this one."""
        reads = self.facts.slots.of(read).reads
        others = (other for other in reads if other.node is not read.node and other in self._escaping)
        return any(not isinstance(other.file.parents[other.node], _HANDING_ON) for other in others)

    def _check_questions(self) -> None:
        """Host code cannot ask any more whether a tensor was built, or which one it has."""
        advice = "keep the answer in a plain flag, and test that"
        for read in self.reads:
            uses = self._uses(read)
            is_asked = is_tested(read.node, read.file) or uses & _EXISTENCE_TESTS
            if "same" in uses or (is_asked and self._may_be_none(read)):
                ask_a_flag(self._definitions_like(read), self.facts.trace)
                refuse(read, f"this asks which tensor `{read.name}` is, or whether it was built; {advice}")
        gone = self._vanishing_attributes()
        replaced = {read.value for read in self.reads if read.node not in self._described}
        for found in self.facts.trace.inspections:
            name = _asked_attribute(found)
            is_searched = found.how == "member" and not self.facts.units.in_step(found.execution)
            if (name and (_class_of(found.value), name) in gone) or (is_searched and found.value in replaced):
                refuse(found, f"this asks whether a tensor was built; {advice}")

    def _definitions_like(self, read: Read) -> list[Definition]:
        """All that set this name, or this attribute in any instance of the class."""
        owner = _class_of(read.owner) or read.owner
        named = (definition for definition in self.facts.trace.definitions if definition.name == read.name)
        return [definition for definition in named if (_class_of(definition.owner) or definition.owner) is owner] or [
            *read.definitions
        ]

    def _may_be_none(self, read: Read) -> bool:
        definitions = self.facts.slots.of(read).definitions
        return any(is_none(value) for definition in definitions for value in options(definition.value))

    def _vanishing_attributes(self) -> set[tuple[Value | None, object]]:
        """The names that become locals of steps, each with its owner and with the class of that."""
        slots = (slot for slot in self.facts.slots.all if slot.kind == "local")
        definitions = (definition for slot in slots for definition in slot.definitions)
        return {(owner, one.name) for one in definitions for owner in (one.owner, _class_of(one.owner))}

    def _sort(self) -> set[Value]:
        """Decides which mentions carry a model and which are unused. Gives the values of the latter."""
        dead: set[Value] = set()
        self._carrying = {read.node for read in self.builder.routes.carriers}
        self._treat_earlier_mentions_alike()
        self._handing = set(self.sites.handed_over) | self._named
        for read in self.reads:
            is_run = read.node in self._carrying or read.node in self._handing
            if is_run and read.node in self._described:
                advice = "pass its model instead"
                refuse(read, f"`{read.name}` is passed on both to be run and to be looked at; {advice}")
            if is_run or read.node in self._described:
                continue
            if self._uses(read) & _EXISTENCE_TESTS:
                self._carrying.add(read.node)
            else:
                self.unused[read.node] = read.file
                dead.update(options(read.value))
        return dead

    def _find_unused_uses(self, dead: set[Value]) -> None:
        """Adds the parameters and names that only pass an unused tensor on."""
        alive = {value for read in self.reads if read.node not in self.unused for value in options(read.value)}
        dead = dead - alive
        for found in self.facts.trace.uses:
            if found.node in self.builder.needs.mixed:
                continue  # Another model needs the value that it has here.
            if found.value in dead and isinstance(found.node, ast.Name | ast.Attribute) and self._is_from_host(found):
                self.unused[found.node] = found.file

    def _is_from_host(self, found: Use) -> bool:
        """Whether the expression is host code, or gives step code what host code carried there."""
        unit = self.facts.units.of(found.execution)
        if unit is None or not unit.in_step:
            return True
        needs = (need for execution in unit.executions for need in self.builder.needs.of[execution])
        return any(need.carried and need.node is found.node for need in needs)

    def _carrying_reads(self) -> list[Read]:
        return [read for read in self.reads if read.node in self._carrying]

    def _edit_mention(self, read: Read) -> None:
        node, replaced = read.node, self.edits.replaced
        if node in self._named:
            if node in self._carrying or node in self.sites.handed_over:
                refuse(read, f"`{read.name}` is passed on to runs that use it in different ways; write those runs out")
            replaced[node] = f'"{read.name}"'
        elif node in self._handing:
            replaced[node] = self._step(read)
        elif node in self._carrying and isinstance(node, ast.alias):
            replaced[node] = f"{self._carriers.home(read).instance_name} as {node.asname or read.name}"
        elif node in self._carrying:
            replaced[node] = self._carriers.owner(read)
        elif isinstance(node, ast.alias) and node in self.unused:
            del self.unused[node]
            self._drop_import(node, read.file)

    def _drop_import(self, alias: ast.alias, file: File) -> None:
        statement = file.parents[alias]
        assert isinstance(statement, ast.ImportFrom)
        self.edits.lists[statement].dropped.add(alias)
        if len(self.edits.lists[statement].dropped) == len(statement.names):
            self.edits.removed.add(statement)

    def _step(self, read: Read) -> str:
        """The bound method that host code passes on in place of an op."""
        handed = self.sites.handed_over[read.node]
        names = {self.sites.shared[step].name for step in handed}
        if len(names) > 1 or not self._holds_its_steps(read) or read.node in self._carrying:
            advice = "write those runs out"
            refuse(read, f"`{read.name}` is passed on to runs that fetch different things with it; {advice}")
        return f"{self._carriers.owner(read)}.{names.pop()}"

    def _holds_its_steps(self, read: Read) -> bool:
        """Whether the steps that replace the op are methods of the model that makes it."""
        maker = self.facts.outermost(read.definitions[-1].execution)
        families = {step.home.names for step in self.sites.handed_over[read.node]}
        return maker is not None and families == {self.builder.homes.of_unit(maker).names}


def _is_handed_on(read: Read) -> bool:
    return isinstance(read.file.parents[read.node], _PASSING)


def _class_of(value: Value) -> Value | None:
    return value.cls if isinstance(value, Instance) else None


def _asked_attribute(found: Use) -> object:
    """The name in `hasattr(owner, name)`, or in `name in dir(owner)` and its like."""
    if found.how != "hasattr":
        return None
    match found.node, found.file.parents[found.node]:
        case (
            (ast.Call(args=[_, ast.Constant(name), *_]), _)
            | (ast.Compare(ast.Constant(name)), _)
            | (_, ast.Compare(ast.Constant(name)))
        ):
            return name
    return None
