"""Homes: the classes that get the methods. One is the user's own model class, or is new, for one graph of a script."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from migrator.analyse.sources import File
from migrator.analyse.trace import Execution, Frame, Read
from migrator.analyse.values import Class, Instance, Scope, Special, leaves, text_of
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
        return self.cls.outer if self.cls else self.frame.scope if self.frame else None

    def sees_name(self, read: Read) -> bool:
        """Whether the name means the same in its methods."""
        scope = self.scope
        while scope and read.name not in scope.names:
            scope = scope.outer
        is_hidden = (
            scope is not None
            and scope is not read.owner
            and scope.frame is not None
            and scope.frame.node is not getattr(getattr(read.owner, "frame", None), "node", None)
        )
        return self.sees(read.owner) and not is_hidden

    def sees(self, owner: object) -> bool:
        scope = self.scope
        if is_visible(owner, scope):
            return True
        # Another call of the same function, or the same module under another entry point.
        frame = getattr(owner, "frame", None)
        while scope and frame and not isinstance(owner, Class):
            if scope.frame and scope.frame.node is frame.node:
                return True
            scope = scope.outer
        return False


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
        twins = [home for home in self.all if home.frame and home.frame.node is frame.node and home.frame is not frame]
        home = next(
            (home for home in twins if home.graph and home.graph.site is graph.site), twins[0] if twins else None
        )
        if home is None:
            home = Home(frame.file, frame.node, Names(_MODULE_ATTRIBUTES), frame=frame, graph=graph)
            home.class_name, home.instance_name = self._new_names(frame)
            self.all.append(home)
        self._by_place[place] = home
        return home

    def _new_names(self, frame: Frame) -> tuple[str, str]:
        for wish in itertools.chain(("Model", "Network", "Steps"), (f"Model{number}" for number in itertools.count(2))):
            numbered = any(home.class_name for home in self.all) and not wish[-1].isdigit() and wish != "Model"
            if not numbered and {wish, wish.lower()}.isdisjoint(self.names.taken):
                self.names.taken.update((wish, wish.lower()))
                return wish, wish.lower()
        raise AssertionError

    def of_class(self, cls: Class) -> Home:
        assert cls.node and cls.file
        if cls.node not in self._by_class:
            home = self._by_class[cls.node] = Home(cls.file, cls.node, self._family(cls), cls, class_name="")
            self.all.append(home)
        return self._by_class[cls.node]

    def _family(self, cls: Class) -> Names:
        """One set of names for all classes with a common base, since they share their instances."""
        root = cls.lineage[-1].node
        if root not in self._families:
            classes = {
                own.node: own
                for model in self.facts.units.models
                if model.cls.lineage[-1].node is root
                for own in model.cls.lineage
            }
            freed = {node for slot in self.facts.slots.all if self._is_freed(slot) for node in slot.mentions}
            taken = {name for own in classes.values() for name in own.names}
            listed = [own.names["__slots__"].value for own in classes.values() if "__slots__" in own.names]
            taken.update(filter(None, map(text_of, leaves(*listed))))
            for node in filter(None, classes):
                taken.update(part.attr for part in ast.walk(node) if _is_own_attribute(part) and part not in freed)  # type: ignore[attr-defined]
            taken.update(
                one.name
                for one in self.facts.trace.definitions
                if isinstance(one.owner, Instance) and one.owner.cls.node in classes and one.node not in freed
            )
            self._families[root] = Names({*taken, *_MODULE_ATTRIBUTES})
        return self._families[root]

    def _is_freed(self, slot: Slot) -> bool:
        """Whether the attribute goes away, so that a method can have its name."""
        in_steps = all(self.facts.units.in_step(one.execution) for one in [*slot.definitions, *slot.reads])
        return slot.kind == "local" and slot.is_attribute and in_steps


def _is_own_attribute(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self"
