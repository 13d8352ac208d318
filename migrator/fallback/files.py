"""Rewrites one file for `compat.v1`. Imports are pointed at their new places, so that most uses keep their text."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from migrator.analyse.off_path import imports_by_name
from migrator.analyse.sources import File, argument, statements_in
from migrator.analyse.versions import is_upgraded
from migrator.api import canonical
from migrator.api.signatures import new_symbol, old_symbol
from migrator.fallback.old_code import flags_as_sizes, is_in_shim, updated_call
from migrator.fallback.packages import TFLEARN, UNUSABLE, mends, moved_import, without_mends
from migrator.fallback.places import SLIM, SUPPORT, V1, advice_for, is_private, place_of, successor_of
from migrator.normalize.text import Splice
from migrator.passes.imports import Imports
from migrator.passes.names import Names, bound_name
from migrator.passes.text import Splices, first_line

_V2 = "tensorflow.compat.v2"
_LEGACY_KERAS = "TF_USE_LEGACY_KERAS"
_DISABLE = "disable_v2_behavior"
_NO_OPTIMIZER = "disable_meta_optimizer"
_SECOND_SPELLINGS = (f"{V1}.compat.", f"{V1}.flags")
_CRF = f"{SUPPORT}.crf_log_likelihood"
_XAVIER = (f"{SLIM}.xavier_initializer", f"{SLIM}.xavier_initializer_conv2d")

Import = ast.Import | ast.ImportFrom


class Obstacle(Exception):
    """Why a file cannot move."""

    def __init__(self, file: File, node: ast.AST, cause: str) -> None:
        self.path, self.cause = file.path, cause
        self.line, self.column = getattr(node, "lineno", 1), getattr(node, "col_offset", 0) + 1


def uses_in(names: Names, file: File) -> Iterator[tuple[ast.expr, str, list[str]]]:
    """Each longest dotted name that leads into TensorFlow: its node, what its first name means, and the rest."""
    roots: dict[ast.AST | str, str | None] = {}  # by the name's first binding
    for node in file.parents:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            binders = names.binders(file, node)
            if (key := binders[0] if binders else node.id) not in roots:
                # The arms of a version shim bind one name in two ways.
                imports = (one for one in binders if isinstance(one, ast.alias))
                meanings = (names.qualified(file, one) for one in (node, *imports))
                roots[key] = next((one for one in meanings if one and canonical(one)), None)
            if root := roots[key]:
                chain: ast.expr = node
                members = []
                while isinstance(outer := file.parents[chain], ast.Attribute):
                    chain = outer
                    members.append(outer.attr)
                yield chain, root, members


class CompatFile:
    """Raises Obstacle. `places` is all that the new text uses."""

    def __init__(self, names: Names, file: File, support_module: str) -> None:
        self.file, self._names, self._support_module = file, names, support_module
        self.places: set[str] = set()
        self._borrowed: dict[str, str] = {}
        self._imports = Imports(names, file)
        self._added: dict[str, str] = {}  # module -> the name under which a new import binds it
        self._is_upgraded = is_upgraded(file, names.sources)
        self._splices = Splices(file.text)
        self._dropped: set[str] = set()
        self._edits: list[tuple[ast.stmt | ast.expr, str]] = []
        self._keywords: list[Splice] = []
        self._configs: list[ast.Call] = []  # of `ConfigProto`, without options for the graph
        for node, root, members in uses_in(names, file):
            self._move_use(node, root, members)
        for statement in file.imports:
            self._move_import(statement)
        for text in file.parents if imports_by_name(names.sources) else ():
            if isinstance(text, ast.Constant) and isinstance(text.value, str):
                self._move_text(text, text.value)

    def text(self, is_entry: bool, with_tf_keras: bool, as_written: bool, mended: list[str]) -> str:
        """An entry point also throws the switches, which must precede all else that touches TensorFlow.

        With `as_written`, sessions run their graphs as they were built. TensorFlow 2's graph optimizer can let a
        gradient read a reference variable after its update. `mended` are the packages that need names put back.
        """
        splices, body = Splices(self.file.text), self.file.tree.body
        is_off = any(_DISABLE in splices.source(statement) for statement in body if isinstance(statement, ast.Expr))
        switch = [f"{self._module(V1)}.{_DISABLE}()"] if is_entry and not is_off else []
        if is_entry and as_written and _NO_OPTIMIZER not in self.file.text:
            call = f'{self._module(V1)}.config.optimizer.set_experimental_options({{"{_NO_OPTIMIZER}": True}})'
            switch.append(f"{call}  # Keeps TF1's gradients.")
        if is_entry and mended and without_mends(self.file.text) == self.file.text:
            switch += mends(mended, self._module(V1))
        for start, end, keyword in self._keywords:
            splices.replace(len(self.file.text[:start].encode()), len(self.file.text[:end].encode()), keyword)
        for config in self._configs if as_written else ():  # A session that gets one ignores the setting above.
            at, options = (
                splices.span(config)[1] - 1,
                f'graph_options={{"rewrite_options": {{"{_NO_OPTIMIZER}": True}}}}',
            )
            if config.keywords:
                at, options = splices.span(config.keywords[0])[0], f"{options}, "
            splices.replace(at, at, options)
        lines = [f"import {m}" if m == name else f"import {m} as {name}" for m, name in self._added.items()]
        if self._borrowed:
            clauses = (old if old == new else f"{old} as {new}" for old, new in sorted(self._borrowed.items()))
            lines.append(f"from {self._support_module} import {', '.join(clauses)}")
        if self._anchor:
            line = (self._anchor.end_lineno or 0) + 1 if self._own_tensorflow else first_line(self._anchor)
            at = splices.line_start(line)
            is_unended = at == len(splices.data) and not self.file.text.endswith("\n")
            splices.replace(at, at, "".join(f"\n{one}" if is_unended else f"{one}\n" for one in lines + switch))
        for node, new in self._edits:
            splices.replace(*splices.span(node), new)
        text = splices.result()
        if text != self.file.text or self._dropped:
            text = self._imports.settle(text, is_gone=self._dropped.__contains__)
        return _with_tf_keras(text) if is_entry and with_tf_keras and _LEGACY_KERAS not in text else text

    def _move_use(self, node: ast.expr, root: str, members: list[str]) -> None:
        qualified = ".".join([root, *members])
        place = place_of(self._updated(node, qualified))
        if place is None or is_private(place) and not is_private(root) and members:
            raise Obstacle(self.file, node, f"`{ast.unparse(node)}` is not in tf.compat.v1. {advice_for(qualified)}")
        if self._is_upgraded and ".compat." not in qualified:
            place = _with_new_meaning(place)
        if isinstance(call := self.file.parents[node], ast.Call) and call.func is node:
            place = _for_call(place, call)
            sizes = flags_as_sizes(call, self.file, self._names)
            self._edits += [edit for size in sizes if (edit := (size, f"int({size.id})")) not in self._edits]
            if place == f"{V1}.ConfigProto" and {"graph_options", None}.isdisjoint(one.arg for one in call.keywords):
                self._configs.append(call)
        if place == _CRF and not (isinstance(call, ast.Call) and _has_transitions(call)):
            raise Obstacle(
                self.file, node, "this makes a variable. Make it yourself, and pass it as `transition_params`"
            )
        self.places.add(place)
        as_it_stands = ".".join([place_of(root) or "", *members])
        if as_it_stands == place or as_it_stands.startswith(_SECOND_SPELLINGS) and place_of(as_it_stands) == place:
            return
        if not self._splices.source(node).endswith(members[-1] if members else getattr(node, "id", "")):
            # Before Python 3.12, positions inside some f-strings are wrong.
            raise Obstacle(self.file, node, f"`{ast.unparse(node)}` must change. Move it out of the f-string")
        self._edits.append((node, self._spelled(place)))

    def _move_text(self, node: ast.Constant, text: str) -> None:
        """A name that the program looks up while it runs. One that it compares, or uses as a key, is only a label."""
        package, _, rest = text.partition(".")
        name, parent = f"tf.{rest}", self.file.parents[node]
        is_label = isinstance(parent, ast.Compare | ast.Subscript) or node in getattr(parent, "keys", ())
        is_gone = package in ("tf", "tensorflow") and old_symbol(name) and not new_symbol(name)
        if is_gone and not is_label and (place := place_of(f"tensorflow.{rest}") or "").startswith(V1):
            self.places.add(place)
            new = package + place.removeprefix("tensorflow")
            self._edits.append((node, self._splices.source(node).replace(text, new)))

    def _updated(self, node: ast.expr, qualified: str) -> str:
        """Code from before 1.0 gets the names and keywords of 1.15, unless it asks which version it has."""
        call, successor = self.file.parents[node], successor_of(qualified)
        is_called = isinstance(call, ast.Call) and call.func is node
        keywords = updated_call(call, qualified, self.file) if is_called and isinstance(call, ast.Call) else ()
        if (successor or keywords) and is_in_shim(node, self.file):
            return qualified
        if keywords is None:
            advice = f"Call {canonical(successor or '')} in its place"
            raise Obstacle(self.file, node, f"`{ast.unparse(node)}` is from before TensorFlow 1.0. {advice}")
        self._keywords += keywords
        return successor or qualified

    def _move_import(self, statement: Import) -> None:
        prefix = f"{'.' * statement.level}{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
        moved = [self._import_of(statement, prefix + alias.name, alias) for alias in statement.names]
        if any(moved):
            parts = [new or _with_only(statement, alias) for new, alias in zip(moved, statement.names, strict=True)]
            self._edits.append((statement, "; ".join(_merged(parts))))

    def _import_of(self, statement: Import, qualified: str, alias: ast.alias) -> str | None:
        """The statement that binds the alias's name from now on, or None if it stays or goes."""
        name = bound_name(alias) or ""
        if (moved := moved_import(qualified)) and (alias.asname or isinstance(statement, ast.ImportFrom)):
            module, _, member = moved.rpartition(".")
            return f"from {module} import {member}" + f" as {name}" * (name != member)
        if not canonical(qualified):
            self._check_other_import(qualified, alias)
            return None
        if name == "tensorflow" and isinstance(statement, ast.Import):
            if is_private(qualified):
                raise Obstacle(self.file, alias, f"`{qualified}` is imported without a name. Add `as` and a name")
            qualified = "tensorflow"
        place = place_of(successor_of(qualified) or qualified.removesuffix(".*"))
        if name == "*" and (not place or ".contrib" in qualified and ".keras" not in place):
            raise Obstacle(self.file, alias, "a star import hides which names are used. Import them by name")
        if place is None:  # Each use has been given a place of its own.
            self._dropped.add(qualified)
            return None
        if not is_private(place):  # That import goes with its last use.
            self.places.add(place)
        if place == qualified.removesuffix(".*"):
            return None
        if name == "*":
            return f"from {place} import *"
        place = place.replace(f"{V1}.app.flags", f"{V1}.flags")
        module, _, member = place.rpartition(".")
        module = self._support_module if module == SUPPORT else module
        if place in (V1, SLIM):
            return f"import {place}" + f" as {name}" * (name != place)
        if module.startswith(f"{V1}.flags") or module.startswith(f"{SLIM}."):  # These cannot be imported from.
            return f"{name} = {self._spelled(place)}"
        return f"from {module} import {member}" + f" as {name}" * (name != member)

    def _check_other_import(self, qualified: str, alias: ast.alias) -> None:
        meaning = self._names.resolve(self.file, alias)
        package = qualified.partition(".")[0] if meaning and meaning.is_external else ""
        if package in UNUSABLE:
            raise Obstacle(self.file, alias, f"`{package}` {UNUSABLE[package]}")
        if package == TFLEARN:
            self.places.add(TFLEARN)
        if meaning and canonical(meaning.name) and place_of(meaning.name) is None:
            raise Obstacle(self.file, alias, f"`{alias.name}` comes through another file. Import it from TensorFlow")

    def _spelled(self, place: str) -> str:
        package, _, rest = place.partition(".")
        if package == SUPPORT:
            name, dot, members = rest.partition(".")
            if name not in self._borrowed:
                self._borrowed[name] = self._imports.fresh(name)
            return self._borrowed[name] + dot + members
        if package == SLIM:
            return self._module(SLIM) + place.removeprefix(SLIM)
        return self._module(V1) + place.removeprefix(V1).removeprefix("tensorflow")

    def _module(self, module: str) -> str:
        if module == V1 and (own := self._own_tensorflow):
            return own
        if module not in self._added:
            is_free = module == V1 and all(self._is_tensorflow(one) for one in self._mentions("tf"))
            self._added[module] = "tf" if is_free else self._imports.fresh("tf1" if module == V1 else module)
        return self._added[module]

    def _mentions(self, name: str) -> list[ast.AST]:
        return [node for node in self.file.parents if name in (bound_name(node), getattr(node, "id", None))]

    def _is_tensorflow(self, node: ast.AST) -> bool:
        return self._names.qualified(self.file, node) in ("tensorflow", V1)

    @cached_property
    def _own_tensorflow(self) -> str | None:
        """The name that the anchor gives TensorFlow, if new lines may follow it and the name means nothing else."""
        anchor = self._anchor
        if not isinstance(anchor, ast.Import) or len(anchor.names) > 1 or not self._is_tensorflow(anchor.names[0]):
            return None
        if sum(other.lineno == anchor.end_lineno for other in self.file.tree.body) > 1:
            return None
        name = bound_name(anchor.names[0]) or ""
        return name if all(map(self._is_tensorflow, self._mentions(name))) else None

    @cached_property
    def _anchor(self) -> ast.stmt | None:
        """The first statement that may load TensorFlow. Settings of `os.environ` above it must stay above it."""
        body = [statement for statement in self.file.tree.body if not _is_preface(statement)]
        return next((statement for statement in body if self._may_load_tensorflow(statement)), next(iter(body), None))

    def _may_load_tensorflow(self, statement: ast.stmt) -> bool:
        sources = self._names.sources
        for inner in statements_in([statement]):
            for alias in inner.names if isinstance(inner, Import) else ():
                module, level = getattr(inner, "module", alias.name) or "", getattr(inner, "level", 0)
                package = module.partition(".")[0]
                if level or canonical(module) or package == TFLEARN or sources.locate(package, self.file, self.file):
                    return True
        return False


def _with_new_meaning(place: str) -> str:
    """In the output of `tf_upgrade_v2`, a plain name means what it does in TensorFlow 2."""
    name = "tf" + place.removeprefix(V1)
    old, new = old_symbol(name), new_symbol(name)
    is_other = new and new.kind in ("function", "class") and not (old and name in old.same_object)
    return place.replace(V1, _V2) if is_other else place


def _for_call(place: str, call: ast.Call) -> str:
    keywords = {given.arg for given in call.keywords}
    if place in _XAVIER and not call.args and keywords <= {"seed", "dtype"}:
        return f"{V1}.glorot_uniform_initializer"  # The same draws, without tf_slim.
    name = "tf" + place.removeprefix(V1)
    old, new = old_symbol(name), new_symbol(name)
    if old and new and old.parameters and not any(one.startswith("**") for one in old.parameters):
        is_for_tf2 = not keywords - {None} <= old.parameters.keys() and keywords - {None} <= new.parameters.keys()
        return place.replace(V1, _V2) if is_for_tf2 else place
    return place


def _has_transitions(call: ast.Call) -> bool:
    given = argument(call, 3, "transition_params")
    return given is not None and not isinstance(given, ast.Constant)


def _is_preface(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _with_tf_keras(text: str) -> str:
    """It goes at the very top, since any library may import TensorFlow."""
    splices = Splices(text)
    first = next(statement for statement in File("", text).tree.body if not _is_preface(statement))
    at = splices.line_start(first_line(first))
    splices.replace(at, at, f'import os\n\nos.environ["{_LEGACY_KERAS}"] = "1"  # Read when TensorFlow loads.\n\n')
    return splices.result()


def _with_only(statement: Import, alias: ast.alias) -> str:
    if isinstance(statement, ast.Import):
        return ast.unparse(ast.Import([alias]))
    return ast.unparse(ast.ImportFrom(statement.module, [alias], statement.level))


def _merged(statements: list[str]) -> list[str]:
    """Neighbours that import from one module become one statement."""
    merged: list[str] = []
    for statement in statements:
        head, found, names = statement.partition(" import ")
        if found and merged and merged[-1].startswith(head + found):
            merged[-1] += f", {names}"
        else:
            merged.append(statement)
    return merged
