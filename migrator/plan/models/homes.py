"""Homes: the classes that get the methods. One is the user's own model class, or is new, for one graph of a script."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from migrator.analyse.sources import File
from migrator.analyse.trace import Execution, Frame, Read
from migrator.analyse.values import Class, Instance, Scope, Special, is_comprehension, leaves, text_of
from migrator.plan.edits import Line, model_mark
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.needs import Needs, Place, is_visible
from migrator.plan.flow.slots import Slot
from migrator.plan.names import Names

_MODULE_ATTRIBUTES = ("name", "name_scope", "variables", "trainable_variables", "non_trainable_variables", "submodules")


@dataclass(eq=False, repr=False)
class Home:
    file: File
    node: ast.AST  # the user's class, or the module or function that gets a new one
    names: Names  # of its attributes and methods
    cls: Class | None = None
    frame: Frame | None = None
    graph: Special | None = None
    class_name: str = ""
    instance_name: str = ""
    methods: list[Line] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    keeps_host_values: bool = False

    @property
    def this(self) -> str:
        """How code at the original place of the graph code refers to it."""
        return "self" if self.cls else model_mark(self.instance_name)

    @property
    def scope(self) -> Scope | None:
        """The innermost scope that its methods see."""
        if self.cls:
            return self.cls.outer
        return self.frame.scope if self.frame else None

    def sees_name(self, read: Read) -> bool:
        """Whether the name means the same in its methods."""
        if is_comprehension(read.owner):
            return False
        binder = next((scope for scope in self._scopes() if read.name in scope.names), None)
        if binder and binder is not read.owner and binder.frame and not _is_same_code(binder, read.owner):
            return False  # Another binding hides it.
        return self.sees(read.owner)

    def sees(self, owner: object) -> bool:
        if is_visible(owner, self.scope):
            return True
        return not isinstance(owner, Class) and any(_is_same_code(scope, owner) for scope in self._scopes())

    def _scopes(self) -> Iterator[Scope]:
        scope = self.scope
        while scope:
            yield scope
            scope = scope.outer


class Homes:
    def __init__(self, facts: Facts, needs: Needs, files: Iterable[File]) -> None:
        self.facts, self.needs = facts, needs
        self.files = list(files)
        self.names = Names(name for file in self.files for name in file.identifiers)
        self.all: list[Home] = []
        self._by_class: dict[ast.AST, Home] = {}
        self._by_place: dict[Place, Home] = {}
        self._by_statement: dict[ast.AST, Home] = {}
        self._families: dict[ast.AST | None, Names] = {}

    def of_unit(self, execution: Execution) -> Home:
        place, function = self.needs.place(execution), execution.frame.function
        if isinstance(place, Instance):
            assert function and function.owner
            if [arg.arg for arg in function.node.args.args[:1]] != ["self"]:
                refuse(execution, "this method calls its instance something other than `self`; rename it")
            return self.of_class(function.owner)
        if execution.node not in self._by_statement:
            self._by_statement[execution.node] = self.of_place(place)
        return self._by_place.setdefault(place, self._by_statement[execution.node])

    def known(self, place: Place) -> Home | None:
        return self.of_class(place.cls) if isinstance(place, Instance) else self._by_place.get(place)

    def of_place(self, place: Place) -> Home:
        if home := self.known(place):
            return home
        assert not isinstance(place, Instance)
        scope, graph = place
        frame = scope.frame
        assert frame
        home = self._twin(frame, graph)
        if home is None:
            home = Home(frame.file, frame.node, Names(_MODULE_ATTRIBUTES), frame=frame, graph=graph)
            home.class_name, home.instance_name = self._new_names()
            self.all.append(home)
        self._by_place[place] = home
        return home

    def _twin(self, frame: Frame, graph: Special) -> Home | None:
        """The home that another call of the same function has, preferably for the same graph."""
        twins = [home for home in self.all if home.frame and home.frame.node is frame.node and home.frame is not frame]
        same_graph = [home for home in twins if home.graph and home.graph.site is graph.site]
        return next(iter(same_graph + twins), None)

    def _new_names(self) -> tuple[str, str]:
        """For a new class and its instance. Only the first class tries other words before it takes a number."""
        words = ["Model"] if any(home.class_name for home in self.all) else ["Model", "Network", "Steps"]
        wishes = itertools.chain(words, (f"Model{number}" for number in itertools.count(2)))
        name = next(wish for wish in wishes if self.names.taken.isdisjoint((wish, wish.lower())))
        self.names.taken.update((name, name.lower()))
        return name, name.lower()

    def of_class(self, cls: Class) -> Home:
        assert cls.node and cls.file
        if cls.node not in self._by_class:
            home = self._by_class[cls.node] = Home(cls.file, cls.node, self._family(cls), cls)
            self.all.append(home)
        return self._by_class[cls.node]

    def _family(self, cls: Class) -> Names:
        """One set of names for all classes with a common base, since they share their instances."""
        root = cls.lineage[-1].node
        if root not in self._families:
            lineages = (model.cls.lineage for model in self.facts.units.models)
            classes = {member.node: member for lineage in lineages if lineage[-1].node is root for member in lineage}
            self._families[root] = Names({*self._attributes(classes), *_MODULE_ATTRIBUTES})
        return self._families[root]

    def _attributes(self, classes: dict[ast.ClassDef | None, Class]) -> Iterator[str]:
        """The names that the classes and their instances go on using."""
        freed = {node for slot in self.facts.slots.all if self._is_freed(slot) for node in slot.mentions}
        for node, cls in classes.items():
            yield from cls.names
            if "__slots__" in cls.names:
                yield from filter(None, map(text_of, leaves(cls.names["__slots__"].value)))
            if node:
                yield from (attribute.attr for attribute in _own_attributes(node) if attribute not in freed)
        for definition in self.facts.trace.definitions:
            owner = definition.owner
            if isinstance(owner, Instance) and owner.cls.node in classes and definition.node not in freed:
                yield definition.name

    def _is_freed(self, slot: Slot) -> bool:
        """Whether the attribute goes away, so that a method can have its name."""
        if slot.kind != "local" or not slot.is_attribute:
            return False
        executions = [definition.execution for definition in slot.definitions] + [read.execution for read in slot.reads]
        return all(map(self.facts.units.in_step, executions))


def _is_same_code(scope: Scope, other: object) -> bool:
    """Whether they are two calls of one function, or one module under two entry points."""
    if not isinstance(other, Scope) or scope.frame is None or other.frame is None:
        return False
    return scope.frame.node is other.frame.node


def _own_attributes(cls: ast.ClassDef) -> Iterator[ast.Attribute]:
    for node in ast.walk(cls):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self":
            yield node
