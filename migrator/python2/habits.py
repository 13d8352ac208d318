"""Finds what a file that parses as Python 3 could do only in Python 2."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from migrator.analyse.sources import Sources
from migrator.python2 import tables
from migrator.python2.iterators import taken_for_lists
from migrator.python2.scopes import Scopes


@dataclass(frozen=True)
class Habit:
    """It is mended by a new `name`, or by `fixers` of fissix, or else along with the lists and divisions."""

    node: ast.expr | ast.stmt
    name: str = ""
    fixers: tuple[str, ...] = ()
    is_proof: bool = True  # that Python 3 would stop here


def habits_in(scopes: Scopes, sources: Sources) -> list[Habit]:
    found = [*_builtins(scopes, sources), *_methods(scopes, sources), *_modules(scopes, sources), *_prints(scopes)]
    found += map(Habit, taken_for_lists(scopes))
    if not any(alias.name == "division" for statement in scopes.file.imports for alias in statement.names):
        counts = [
            count for call in scopes.calls["range"] if scopes.is_builtin(call.func, "range") for count in call.args
        ]
        found += [Habit(one, is_proof=False) for one in counts if isinstance(getattr(one, "op", None), ast.Div)]
    return [habit for habit in found if habit.node.lineno not in scopes.guarded]


def _builtins(scopes: Scopes, sources: Sources) -> Iterator[Habit]:
    for name in (*tables.BUILTINS, *tables.FIXED_BUILTINS):
        for node in scopes.file.loads.get(name, ()):
            if scopes.bindings(node, name) or _may_come_by_star(name, scopes, sources):
                continue
            if name in tables.FIXED_BUILTINS:
                yield Habit(node, fixers=(name,), is_proof=name != "reload")
            elif name != "file" or scopes.call_of(node):
                new = tables.BUILTINS[name]
                is_hidden = bool(scopes.bindings(node, new))
                yield Habit(node, f'__import__("builtins").{new}' if is_hidden else new)


def _may_come_by_star(name: str, scopes: Scopes, sources: Sources) -> bool:
    stars = [one for one in scopes.file.imports if isinstance(one, ast.ImportFrom) and one.names[0].name == "*"]
    if any(re.match(r"six|past|future|functools", star.module or "") for star in stars):
        return True
    binds = re.compile(rf"^[ \t]*(?:{name} *=|def {name}\b|(?:from .* )?import .*\b{name}\b)", re.MULTILINE)
    paths = sources.program_of(scopes.file)[1:] if stars else ()
    return any(binds.search(sources.files[path].text) for path in paths if path in sources.files)


def _methods(scopes: Scopes, sources: Sources) -> Iterator[Habit]:
    for name in (*tables.VIEWS, "has_key"):
        for node in scopes.attributes[name]:
            call = scopes.call_of(node)
            if not call or len(call.args) != (name == "has_key") or sources.mention(f"def {name}("):
                continue
            if name == "has_key":
                yield Habit(node, fixers=(name,))
            else:  # Tables of pandas had `iteritems` in Python 3 too.
                yield Habit(node, tables.VIEWS[name], is_proof=name != "iteritems" or not sources.mention("pandas"))


def _modules(scopes: Scopes, sources: Sources) -> Iterator[Habit]:
    file = scopes.file
    used: list[tuple[ast.expr | ast.stmt, str]] = []
    for statement in file.imports:
        module = getattr(statement, "module", None)
        if not getattr(statement, "level", 0):
            used += [(statement, f"{module}.{alias.name}" if module else alias.name) for alias in statement.names]
    for nodes in scopes.attributes.values():
        used += [(one, scopes.imported(one)) for one in nodes if getattr(one.value, "id", "") in _OWNERS]
    for node, name in used:
        top = name.partition(".")[0]
        fixers = [fixer for fixer, modules in tables.MODULES.items() if top in modules]
        fixers += [fixer for fixer, pattern in tables.MEMBERS.items() if re.fullmatch(pattern, name)]
        if fixers and sources.locate(top, file, file) is None:
            yield Habit(node, fixers=(*fixers, *["itertools_imports"] * ("itertools" in fixers)))


_OWNERS = ("urllib", "itertools", "sys")


def _prints(scopes: Scopes) -> Iterator[Habit]:
    """A bare `print`, and `print("%d") % n`."""
    if "print_function" in scopes.file.text:
        return
    for node in scopes.file.loads.get("print", ()):
        call = scopes.call_of(node)
        around = scopes.parents[call or node]
        starts_statement = scopes.file.statement_of(node).col_offset == node.col_offset
        if isinstance(around, ast.BinOp | ast.Attribute if call else ast.Expr) and starts_statement:
            yield Habit(node, fixers=("print",), is_proof=bool(call))
