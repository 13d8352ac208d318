"""The second stage: rewrites what Python 3 parses, but lacks or reads differently."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from migrator.analyse.sources import File, Sources
from migrator.findings import Code, Finding
from migrator.python2 import tables
from migrator.python2.dialects import Dialect, dialects, programs_in
from migrator.python2.division import port_divisions
from migrator.python2.files import port_files
from migrator.python2.habits import Habit, habits_in
from migrator.python2.iterators import port_lists, port_next, taken_for_lists
from migrator.python2.kinds import Kinds
from migrator.python2.packages import port_imports
from migrator.python2.scopes import Scopes, last_word
from migrator.python2.text import Edits, Traced

_OLD_METHODS = {
    "__cmp__": "`__eq__` and `__lt__`",
    "__div__": "`__truediv__`",
    "__rdiv__": "`__rtruediv__`",
    "__getslice__": "`__getitem__`",
}


@dataclass
class Ported:
    new: Traced
    warnings: list[Finding]


def with_new_meaning(
    sources: Sources, suspects: Sequence[str], old_syntax: Mapping[str, Traced], headers: Mapping[str, str]
) -> dict[str, Ported]:
    """`sources` has the files of `old_syntax` as the first stage left them."""
    results: dict[str, Ported] = {}
    scopes_of = cache(Scopes)

    def judge() -> tuple[dict[str, list[Habit]], list[list[str]], dict[str, Dialect]]:
        habits = {path: habits_in(scopes_of(sources.files[path]), sources) for path in suspects}
        programs = programs_in(sources) if old_syntax or any(habits.values()) else []
        return habits, programs, dialects(sources, programs, old_syntax, habits, headers)

    def start(path: str, dialect: Dialect) -> _Port:
        file = sources.files[path]
        earlier = results.get(path) or Ported(old_syntax.get(path) or Traced.of(file.text), [])
        return _Port(scopes_of(file), earlier, dialect)

    habits, programs, found = judge()
    for path in [path for path, dialect in found.items() if dialect is Dialect.TWO]:
        port, own = start(path, Dialect.TWO), [program for program in programs if path in program]
        port.warn(Code.OLD_MEANING, port_imports(port.file, sources, own, port.edits))
        results[path] = Ported(port.edits.after(port.old), port.warnings)
    if moved := {path: one.new.text for path, one in results.items() if one.new.text != sources.files[path].text}:
        for path, text in moved.items():
            sources = sources.with_text(path, text)
        habits, programs, found = judge()  # The imports now lead to other files.

    for path, dialect in found.items():
        neighbours = sorted({other for program in programs if path in program for other in program})
        port, around = start(path, dialect), [scopes_of(sources.files[other]) for other in neighbours]
        port.rename(habits.get(path, ()))
        if dialect is not Dialect.THREE and not _divides_truly(port.file, headers.get(path, "")):
            port.warn(Code.DIVISION, port_divisions(port.scopes, Kinds(around), dialect, port.edits))
        if (
            dialect is Dialect.TWO
            or dialect is Dialect.EITHER
            and habits.get(path)
            or any(taken_for_lists(port.scopes))
        ):
            port_next(port.scopes, around, port.edits)
            port_lists(port.scopes, port.edits)
        if dialect is Dialect.TWO:
            port.warn(Code.OLD_MEANING, port_files(port.scopes, port.edits))
            port.warn(Code.OLD_MEANING, _port_leftovers(port.scopes, port.edits))
        results[path] = Ported(port.finish(habits.get(path, ())), port.warnings)
    return results


def _divides_truly(file: File, header: str) -> bool:
    futures = [one for one in file.imports if getattr(one, "module", "") == "__future__"]
    return "division" in header or any(alias.name == "division" for one in futures for alias in one.names)


class _Port:
    def __init__(self, scopes: Scopes, earlier: Ported, dialect: Dialect) -> None:
        self.scopes, self.file, self.old, self.dialect = scopes, scopes.file, earlier.new, dialect
        self.edits = Edits(self.file.text)
        self.warnings = list(earlier.warnings)

    def warn(self, code: Code, found: Iterator[tuple[ast.expr | ast.stmt, str]]) -> None:
        """One for each line and message."""
        for (line, message), node in {(node.lineno, message): node for node, message in found}.items():
            self.warnings.append(
                Finding(self.file.path, self.old.origins[line - 1], node.col_offset + 1, code.value, message)
            )

    def rename(self, habits: Sequence[Habit]) -> None:
        for node, name in ((habit.node, habit.name) for habit in habits if habit.name):
            if not isinstance(node, ast.Attribute):
                self.edits.put(node, name)
                continue
            self.edits.rename(node, name)
            call = self.scopes.call_of(node)
            user = self.scopes.parents[call or node]
            is_stepped = isinstance(user, ast.Assign) or last_word(getattr(user, "func", user)) == "next"
            if call and is_stepped and node.attr.startswith("iter"):
                self.edits.wrap(call, "iter(", ")")

    def finish(self, habits: Sequence[Habit]) -> Traced:
        new = self.edits.after(self.old)
        names = [name for habit in habits for name in habit.fixers]
        if self.dialect is Dialect.TWO:
            names += [name for name, text in tables.PYTHON2_ONLY.items() if text in new.text]
        if not names:
            return new
        from migrator.python2 import fixers

        try:
            tree = fixers.parse(new.text, prints_by_function="print" not in names)
        except SyntaxError:  # It has syntax that is newer than fissix.
            left = (habit.node for habit in habits if habit.fixers)
            self.warn(Code.OLD_MEANING, ((node, "only Python 2 has this name; replace it") for node in left))
            return new
        fixers.run(tree, dict.fromkeys(names), spared=Scopes(File(self.file.path, new.text)).guarded)
        return fixers.written(tree, new)


def _port_leftovers(scopes: Scopes, edits: Edits) -> Iterator[tuple[ast.expr | ast.stmt, str]]:
    """Yields the warnings."""
    file = scopes.file
    for name, new in tables.RENAMED.items():
        for node in scopes.attributes[name.partition(".")[2]]:
            if scopes.imported(node) == name:
                edits.rename(node, new)
    if scopes.calls["setdefaultencoding"]:  # UTF-8 is the default now.
        reloads = [call for call in scopes.calls["reload"] if ast.unparse(call) == "reload(sys)"]
        gone = [file.statement_of(call) for call in (*scopes.calls["setdefaultencoding"], *reloads)]
        for statement in (one for one in gone if one.lineno not in scopes.guarded):
            edits.remove(statement, [one for one in file.block_of(statement) if one not in gone])
    for call in scopes.calls["input"]:
        if scopes.is_builtin(call.func, "input") and not isinstance(scopes.parents[call], ast.Expr | ast.Call):
            yield call, "`input` evaluated what was typed in Python 2, and now gives text; convert it, as with `int`"
    for call in [*scopes.calls["sort"], *scopes.calls["sorted"]]:
        positional = call.args[last_word(call.func) == "sorted" :]
        if any(keyword.arg == "cmp" for keyword in call.keywords) or any(isinstance(a, ast.Lambda) for a in positional):
            yield call, "Python 3 does not sort by a comparison; pass `key=functools.cmp_to_key(...)`"
    for call in scopes.calls["round"]:
        if scopes.is_builtin(call.func, "round") and len(call.args) == 1 and not call.keywords:
            yield call, "`round` took a half away from zero in Python 2, and now to the even neighbour, as an integer"
    for read in file.loads.get("cmp", ()):
        if scopes.is_builtin(read, "cmp"):
            yield read, "Python 3 has no `cmp`; write `(a > b) - (a < b)`"
    for name, new in _OLD_METHODS.items():
        if not any(word.strip("`") in file.text for word in new.split(" and ")[-1:]):
            yield from ((one, f"Python 3 does not call `{name}`; define {new}") for one in scopes.definitions[name])
    yield from _leaked_variables(scopes)


def _leaked_variables(scopes: Scopes) -> Iterator[tuple[ast.expr, str]]:
    """The variable of a list comprehension was one of the function around it."""
    for name, binders in list(scopes.binders.items()):
        for binder in binders:
            home = scopes.home(binder, name) if isinstance(binder, ast.Name) else None
            if not isinstance(home, ast.ListComp):
                continue
            scope, end = scopes.file.scope_of(home), (home.end_lineno or 0, home.end_col_offset or 0)
            mentions = [*scopes.file.loads.get(name, ()), *(one for one in binders if isinstance(one, ast.Name))]
            later = [
                one for one in mentions if (one.lineno, one.col_offset) > end and scopes.file.scope_of(one) is scope
            ]
            first = min(
                later, key=lambda one: (one.lineno, isinstance(one.ctx, ast.Load), one.col_offset), default=None
            )
            homes = [scopes.home(one, name) for one in scopes.bindings(first, name)] if first else []
            if first and isinstance(first.ctx, ast.Load) and not any(isinstance(one, ast.expr) for one in homes):
                yield (
                    first,
                    f"in Python 2, `{name}` had its last value from the list comprehension above; set it here",
                )
