"""Moves the set-up that directly follows `model = Model()` in a script to the end of `__init__`.

The planner leaves set-up outside once it needs the result of a build, such as a shape. Nothing changes its order here,
so only the names must keep their meaning.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import libcst as cst

from migrator.analyse.sources import File
from migrator.rewrite.base import Walker
from migrator.rewrite.nodes import call, dotted, walk
from migrator.rewrite.notes import is_cell_border
from migrator.rewrite.printing import Verbatim
from migrator.rewrite.respelling import (
    MODULE_MEMBERS,
    attributes_of,
    last_name,
    methods_of,
    parsed,
    plain_names,
    respelled,
)
from migrator.rewrite.scopes import outer_names, text_of
from migrator.rewrite.statements import GAP, WIDE_GAP, as_gaps, is_nothing, line

_NUMBER_MAKERS = ("int", "float", "len", "prod", "as_list", "ones", "zeros")
_TIED_TO_ITS_PLACE = re.compile(r"\b(self|super|__\w*[^\W_])\b|:=")
_words = re.compile(r"\w+").findall
_FIND_NAMES_BY_TEXT = frozenset(["globals", "locals", "eval", "exec"])


class Gathering(Walker):
    def transform(self, module: cst.Module) -> cst.Module:
        body: list[Any] = list(module.body)
        classes = [one for one in body if one in self.trees.models]
        for cls in classes if classes and _FIND_NAMES_BY_TEXT.isdisjoint(self.file.identifiers) else ():
            start = body.index(cls) + 2
            ends = list(self._ends(cls, body, start))
            end = next((end for end in reversed(ends) if self._keeps_names(cls, body, start, end)), None)
            if end is not None:
                body[start - 2 : end] = [self._with_tail(cls, body[start:end]), body[start - 1]]
        return module.with_changes(body=body) if len(body) < len(module.body) else module

    def _ends(self, cls: cst.ClassDef, body: list[Any], start: int) -> Iterator[int]:
        """Where the move may end: after an attribute is set, or after a build that follows one."""
        instance, has_attribute = self.trees.models[cls], False
        methods = {one.name.value for one in methods_of(cls)}
        for end, statement in enumerate(body[start:], start + 1):
            parts = _parts(statement)
            if parts is None or any(map(is_cell_border, statement.leading_lines)):
                return
            called = {last_name(one.func) for one in walk(parts) if isinstance(one, cst.Call)}
            if called & methods or (parts and _TIED_TO_ITS_PLACE.search(text_of(statement))):
                return
            sets = any(attributes_of(instance, target) for part in parts for target in _targets(part))
            has_attribute |= sets
            if sets or (has_attribute and "build" in called and isinstance(parts[-1], cst.Expr)):
                yield end

    def _keeps_names(self, cls: cst.ClassDef, body: list[Any], start: int, end: int) -> bool:
        instance, parts = self.trees.models[cls], [part for one in body[start:end] for part in _parts(one) or ()]
        bound, read = Counter[str](), set[str]()  # The latter are read before they are bound.
        for part in parts:
            read |= set(self._names([part.value, *(one for one in _targets(part) if not _own(one))])) - {*bound}
            bound.update(name for target in _targets(part) for name in _own(target))
        earlier = [one for one in body[: start - 1] if one is not cls]
        functions = [one for one in walk(earlier) if _may_run_later(one)]
        users = (one for one in self.plan.files if one is not self.file and self._is_imported_by(one))
        elsewhere = {*self._names([*functions, *body[end:]]), *(word for one in users for word in _words(one.text))}
        if bound.keys() & (read | elsewhere) or instance in self._names([cls, *functions]):
            return False  # Until `__init__` returns, the instance has no name.
        setup = next((outer_names(one) for one in methods_of(cls) if one.name.value == "__init__"), (set(), set()))
        if setup[0] & bound.keys() or setup[1] & read:
            return False
        taken = attributes_of("self", cls) | {one.name.value for one in methods_of(cls)} | {*self._names(earlier)}
        taken |= {*MODULE_MEMBERS, *(name for one in body for name in attributes_of(instance, one))}
        numbers = {name for part in parts if _is_number(part.value) for one in _targets(part) for name in _own(one)}
        rebound = set().union(*(outer_names(one)[1] for one in methods_of(cls)))
        return all(name in numbers - taken - rebound and bound[name] == 1 for name in self._kept(cls, parts))

    def _is_imported_by(self, file: File) -> bool:
        stem = PurePosixPath(self.file.path).stem
        return any(stem in _words(ast.unparse(statement)) for statement in file.imports)

    def _kept(self, cls: cst.ClassDef, parts: list[Any]) -> set[str]:
        """The names that the methods read, and that become attributes."""
        read = set().union(*(outer_names(one)[0] for one in methods_of(cls)))
        return read.intersection(name for part in parts for target in _targets(part) for name in _own(target))

    def _names(self, roots: list[Any]) -> list[str]:
        return plain_names(roots, self.trees)

    def _with_tail(self, cls: Any, tail: list[Any]) -> cst.ClassDef:
        this, instance = cst.Name("self"), self.trees.models[cls]
        kept = {name: dotted(this, name) for name in self._kept(cls, [p for one in tail for p in _parts(one) or ()])}
        leads = ([GAP if one is WIDE_GAP else one for one in as_gaps(statement.leading_lines)] for statement in tail)
        tail = [self.trees.changed(one, leading_lines=lead) for one, lead in zip(tail, leads, strict=True)]
        members = list(cls.body.body)
        setup = next((one for one in methods_of(cls) if one.name.value == "__init__"), None)
        if setup is None:
            first = methods_of(cls)[0]
            start = first.body.with_changes(body=[line(call(dotted(call(cst.Name("super")), "__init__")))])
            setup = cst.FunctionDef(cst.Name("__init__"), cst.Parameters([cst.Param(this)]), start, leading_lines=[GAP])
            members.insert(members.index(first), setup)
        whole = self.trees.changed(setup, body=setup.body.with_changes(body=[*setup.body.body, *tail]))
        members[members.index(setup)] = whole
        gathered = self.trees.changed(cls, body=cls.body.with_changes(body=members))
        return respelled(gathered, {**kept, instance: this}, self.trees)


def _parts(statement: Any) -> list[Any] | None:
    """The assignments, builds and prints that a statement consists of, within scopes too. None if it does more."""
    match statement:
        case _ if is_nothing(statement):
            return []
        case cst.SimpleStatementLine([small]):
            match part := parsed(small):
                case cst.Assign():
                    return [part]
                case cst.Expr(cst.Call(cst.Name("build" | "print"))):
                    return [part]
        case cst.With([cst.WithItem(cst.Call(cst.Name("variable_scope" | "name_scope")) as scope, None)], suite):
            inner = [_parts(one) for one in suite.body]
            return None if None in inner else [cst.Expr(scope), *(part for parts in inner for part in parts or ())]
    return None


def _may_run_later(node: Any) -> bool:
    return "lambda" in node.text if isinstance(node, Verbatim) else isinstance(node, cst.FunctionDef | cst.Lambda)


def _targets(part: Any) -> list[Any]:
    wholes = [one.target for one in getattr(part, "targets", ())]
    for whole in wholes:
        wholes += [one.value for one in getattr(whole, "elements", ())]
    return [one for one in wholes if not hasattr(one, "elements")]


def _own(target: Any) -> list[str]:
    return [target.value] if type(target) is cst.Name and target.value != "_" else []


def _is_number(value: Any) -> bool:
    """Or a shape or a constant: as an attribute, it adds no state to the module."""
    if isinstance(value, cst.Attribute):
        return value.attr.value in ("value", "shape")
    if isinstance(value, cst.Subscript):
        return "shape" in text_of(value.value)
    return isinstance(value, cst.BinaryOperation) or last_name(getattr(value, "func", None)) in _NUMBER_MAKERS
