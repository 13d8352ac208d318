"""Gives each name that the new code needs a spelling that is free, and imports it."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Mapping, Set
from typing import Any

import libcst as cst

from migrator.analyse.sources import File
from migrator.plan.data.plan import Plan
from migrator.rewrite.base import Walker
from migrator.rewrite.nodes import dotted, walk
from migrator.rewrite.notes import is_note
from migrator.rewrite.statements import GAP, Statement, as_gaps, is_nothing, line, nothing
from migrator.rewrite.trees import Trees
from migrator.rewrite.writer import SUPPORT

Wanted = tuple[str, str]  # a module, and the usual name for it or for its member


class Imports(Walker):
    def __init__(self, plan: Plan, trees: Trees, support_module: str, star_names: Mapping[File, Set[str]]) -> None:
        super().__init__(plan, trees)
        self.support_module, self.star_names = support_module, star_names
        self.support_names: dict[File, set[str]] = {}
        self._spellings: dict[Wanted, str] = {}

    def transform(self, module: cst.Module) -> cst.Module:
        # `flags = tf.app.flags` is the import itself now.
        claims = {at: name for at, statement in enumerate(module.body) if (name := self._self_alias(statement))}
        body: list[Statement] = [
            nothing(one.leading_lines) if at in claims else one for at, one in enumerate(module.body)
        ]
        first_use, plain, clashes = self._survey(body)
        claimed = {name for _, name in claims.values()}
        first_use |= {wanted: min(at, first_use.get(wanted, at)) for at, wanted in claims.items()}
        taken = (clashes | self.star_names.get(self.file, set())) - claimed
        self._spellings = {wanted: self._spelling(wanted, taken, plain) for wanted in sorted(first_use)}
        self.support_names[self.file] = {name for module, name in first_use if module == SUPPORT}
        new = module.with_changes(body=self._with_imports(self._without_idle_import(body, plain), first_use))
        is_respelled = any(name != wanted[1] for wanted, name in self._spellings.items())
        return new.visit(self) if is_respelled else new

    def on_visit(self, node: cst.CSTNode) -> bool:
        """Only a name that is taken calls for a walk, which then covers all that changed."""
        source = self.trees.source_of(node)
        return self.trees.pristine.get(source) is not node if source else self.concerns(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if original_node in self.trees.imported:
            return updated_node.with_changes(
                value=self._spellings[self.trees.imported[original_node], original_node.value]
            )
        return self.trees.carry(original_node, updated_node)

    def _self_alias(self, statement: cst.CSTNode) -> Wanted | None:
        match statement:
            case cst.SimpleStatementLine(
                body=[cst.Assign([cst.AssignTarget(cst.Name(target))], cst.Name(name) as value)]
            ):
                if name == target and value in self.trees.imported and not statement.trailing_whitespace.comment:
                    return self.trees.imported[value], name
        return None

    def _survey(self, body: list[Statement]) -> tuple[dict[Wanted, int], set[str], set[str]]:
        """Where each import is first needed, the names that the code has anyway, and those that hide an import."""
        first_use, plain, clashes = dict[Wanted, int](), set[str](), set[str]()
        for at, statement in enumerate(body):
            is_import = isinstance(self.trees.source_of(statement), ast.Import | ast.ImportFrom)
            scopes: list[tuple[list[Any], bool]] = (
                [] if is_import and self._is_tensorflow(statement) else [([statement], True)]
            )
            for roots, is_global in scopes:
                own, asked = set[str](), set[str]()
                for node in walk(roots, stop_at=(cst.FunctionDef, cst.ClassDef) if is_global else ()):
                    if type(node) is cst.Name:
                        (asked if node in self.trees.imported else own).add(node.value)
                        if node in self.trees.imported:
                            first_use.setdefault((self.trees.imported[node], node.value), at)
                    elif type(node) is cst.Global:
                        clashes.update(one.name.value for one in node.names)
                    elif is_global and type(node) in (cst.FunctionDef, cst.ClassDef):
                        own.add(node.name.value)
                        scopes += _inner_scopes(node)
                plain |= own
                clashes |= own if is_global else own & asked
        return first_use, plain, clashes

    def _is_tensorflow(self, statement: Any) -> bool:
        """Whether it imports TensorFlow, and nothing else."""
        small = statement.body[0] if isinstance(statement, cst.SimpleStatementLine) else None
        return isinstance(small, cst.Import) and [one.evaluated_name for one in small.names] == ["tensorflow"]

    def _spelling(self, wanted: Wanted, taken: Set[str], plain: Set[str]) -> str:
        module, name = wanted
        if module == "tensorflow":
            stored = (
                node
                for node in self.file.parents
                if isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(node, ast.arg)
            )
            is_taken = (getattr(node, "id", getattr(node, "arg", "")) == name for node in stored)
            return _tensorflow_name(self.file) or (module if any(is_taken) else name)
        if name not in taken or (module != SUPPORT and _imports(self.file, module, name)):
            return name
        others = itertools.chain([f"tf_{name}"], (f"{name}_{number}" for number in itertools.count(2)))
        return next(other for other in others if other not in plain)

    def _without_idle_import(self, body: list[Statement], plain: Set[str]) -> list[Statement]:
        """Drops `import tensorflow` if the migration took its last use, and no other file may get `tf` here."""
        name, stem = (
            _tensorflow_name(self.file),
            self.file.path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2],
        )
        if not name or name in plain or ("tensorflow", "tf") in self._spellings:
            return body
        was_used = any(isinstance(node, ast.Name) and node.id == name for node in self.file.parents)
        if not was_used or any(_takes(name, stem, file) for file in self.plan.files):
            return body
        is_idle = (self._is_tensorflow(one) and not getattr(one, "trailing_whitespace").comment for one in body)  # noqa: B009
        return [nothing(as_gaps(one.leading_lines)) if idle else one for one, idle in zip(body, is_idle, strict=True)]

    def _with_imports(self, body: list[Statement], first_use: Mapping[Wanted, int]) -> list[Statement]:
        sources = [None if is_nothing(statement) else self.trees.source_of(statement) for statement in body]
        new: list[Statement] = [
            line(cst.Import([_alias(*pair)])) for pair in self.trees.extra_imports[self.file].items()
        ]
        for wanted, name in self._spellings.items():
            earlier = (source for source in sources[: first_use[wanted]] if isinstance(source, ast.Import))
            is_there = any((one.asname or one.name) == name for source in earlier for one in source.names)
            is_only_called = (
                wanted[0] == "tensorflow"
                and _tensorflow_name(self.file)
                and not self._is_class_before(first_use[wanted], body)
            )
            if wanted[0] != SUPPORT and not is_there and not is_only_called:
                new.append(line(cst.Import([_alias(wanted[0], name)])))
        at = _place(sources, body, min(first_use.values(), default=len(body)))
        if members := [
            _alias(name, spelling) for (module, name), spelling in self._spellings.items() if module == SUPPORT
        ]:
            # The support module is the project's own, so a blank line parts its import from those of libraries.
            apart = [GAP] if new or (at and (is_note(sources[at - 1]) or self._is_library(sources[at - 1]))) else []
            new.append(line(cst.ImportFrom(cst.Name(self.support_module), members)).with_changes(leading_lines=apart))
        following = next(
            (source for one, source in zip(body[at:], sources[at:], strict=True) if not is_nothing(one)), None
        )
        gap = [nothing([GAP])] if new and not isinstance(following, ast.Import | ast.ImportFrom) else []
        return [*body[:at], *new, *gap, *body[at:]]

    def _is_class_before(self, at: int, body: list[Statement]) -> bool:
        return any(node in self.trees.models or isinstance(node, cst.ClassDef) for node in body[at : at + 1])

    def _is_library(self, statement: ast.AST | None) -> bool:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            return False
        package = (statement.names[0].name if isinstance(statement, ast.Import) else statement.module or "").partition(
            "."
        )[0]
        is_own = any(package in file.path.removesuffix(".py").split("/") for file in self.plan.files)
        return not is_own and not getattr(statement, "level", 0)


def _inner_scopes(definition: Any) -> list[tuple[list[Any], bool]]:
    """A function is one scope with all that is in it. So is each method of a class, and what else that has."""
    if isinstance(definition, cst.FunctionDef):
        return [([*definition.decorators, definition.params, definition.body], False)]
    members = definition.body.body
    methods = [member for member in members if isinstance(member, cst.FunctionDef)]
    rest = [
        *definition.bases,
        *definition.keywords,
        *definition.decorators,
        *(one for one in members if one not in methods),
    ]
    rest += [part for method in methods for part in (method.name, *method.decorators)]
    return [(rest, False), *(([method.params, method.body], False) for method in methods)]


def _place(sources: list[ast.AST | None], body: list[Statement], first_use: int) -> int:
    """After the imports that precede the first use and the first definition, or else after the docstring."""
    imports = [at for at, source in enumerate(sources) if isinstance(source, ast.Import | ast.ImportFrom)]
    imports = [at for at in imports if at < first_use or getattr(sources[at], "module", "") == "__future__"]
    definition = next((at for at, one in enumerate(body) if isinstance(one, cst.FunctionDef | cst.ClassDef)), len(body))
    return ([at for at in imports if at < definition][-1:] or imports[:1] or [int(is_note(sources[0])) - 1])[0] + 1


def _alias(name: str, spelling: str) -> cst.ImportAlias:
    first, *rest = name.split(".")
    module: Any = dotted(cst.Name(first), *rest)
    return cst.ImportAlias(module, cst.AsName(cst.Name(spelling)) if spelling != name else None)


def _tensorflow_name(file: File) -> str | None:
    """The name that the file's own imports at the top level give TensorFlow."""
    aliases = [alias for statement in file.tree.body if isinstance(statement, ast.Import) for alias in statement.names]
    roots = (
        one
        for one in aliases
        if one.name == "tensorflow" or (one.asname and one.name.startswith("tensorflow.compat.v"))
    )
    return min((alias.asname or alias.name for alias in roots), key=len, default=None)


def _imports(file: File, module: str, name: str) -> bool:
    aliases = (alias for statement in file.tree.body if isinstance(statement, ast.Import) for alias in statement.names)
    return any(alias.name == module and (alias.asname or module) == name for alias in aliases)


def _takes(name: str, stem: str, file: File) -> bool:
    """Whether `file` may get this name from the module `stem`."""
    froms = (
        one for one in file.imports if isinstance(one, ast.ImportFrom) and (one.module or "").rpartition(".")[2] == stem
    )
    return f"{stem}.{name}" in file.text or any(alias.name in ("*", name) for one in froms for alias in one.names)
