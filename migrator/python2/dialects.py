"""Tells which files ran under Python 2. Most files of either version look the same, so their programs decide."""

from __future__ import annotations

import ast
import enum
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from migrator.analyse.sources import File, Sources, names_in
from migrator.python2.habits import Habit
from migrator.python2.scopes import last_word

_NEW_NODES = (ast.JoinedStr, ast.AnnAssign, ast.Nonlocal, ast.YieldFrom, ast.AsyncFunctionDef, ast.NamedExpr)
_NEW_TEXT = re.compile(
    r"\A#!.*python3|\bsuper\(\)\.|\bexist_ok *=|^(?:import|from) (?:pathlib|dataclasses|queue|urllib\.\w+)\b",
    re.MULTILINE,
)


class Dialect(enum.IntEnum):
    THREE = enum.auto()
    EITHER = enum.auto()  # It has leftovers of Python 2, or is shared with a program that may be Python 3.
    TWO = enum.auto()


def programs_in(sources: Sources) -> list[list[str]]:
    imported = {path for file in sources.files.values() for path in sources.imported_by(file, file)}
    programs = [
        sources.program_of(one) for path, one in sources.files.items() if path not in imported or one.has_main_guard
    ]
    in_cycles = sources.files.keys() - {path for program in programs for path in program}
    programs += [sources.program_of(sources.files[path]) for path in sorted(in_cycles)]
    return [[path for path in program if path in sources.files] for program in programs]


def dialects(
    sources: Sources,
    programs: Sequence[Sequence[str]],
    old_syntax: Collection[str],
    habits: Mapping[str, Sequence[Habit]],
    headers: Mapping[str, str],
) -> dict[str, Dialect]:
    """For each file of a program with any sign of Python 2."""

    def judge(program: Sequence[str]) -> Dialect | None:
        files = [sources.files[path] for path in program]
        if any(path in old_syntax for path in program):
            return Dialect.TWO
        if not any(habits.get(path) for path in program):
            return None
        if any(map(is_new, files)):
            return Dialect.THREE
        always_runs = _always_run(files)
        proofs = [habit.node for path in program for habit in habits.get(path, ()) if habit.is_proof]
        return Dialect.TWO if any(map(always_runs, proofs)) else Dialect.EITHER

    def is_new(file: File) -> bool:
        header = headers.get(file.path, "")
        return _needs_python3(file, header, prints_were_ported=file.path in old_syntax)

    verdicts: dict[str, set[Dialect | None]] = {}
    for program in programs:
        verdict = judge(program)
        for path in program:
            verdicts.setdefault(path, set()).add(verdict)
    found = {}
    for path, own in verdicts.items():
        if own == {None}:
            continue
        if is_new(sources.files[path]):
            found[path] = Dialect.THREE
        elif path in old_syntax or own == {Dialect.TWO}:
            found[path] = Dialect.TWO
        else:
            found[path] = Dialect.THREE if Dialect.THREE in own else Dialect.EITHER
    return found


def _needs_python3(file: File, header: str, prints_were_ported: bool) -> bool:
    if not prints_were_ported and (_NEW_TEXT.search(file.text) or _NEW_TEXT.search(header)):
        return True
    has_print_function = prints_were_ported or "print_function" in header + file.text
    for node in file.parents:
        if isinstance(node, _NEW_NODES) or isinstance(getattr(node, "op", None), ast.MatMult):
            return True
        if any(getattr(node, field, None) for field in ("annotation", "returns", "kwonlyargs", "cause")):
            return True
        if isinstance(node, ast.Starred) and not isinstance(file.parents[node], ast.Call):
            return True
        if isinstance(node, ast.Call) and node.keywords and last_word(node.func) == "print" and not has_print_function:
            return True
    return False


def _always_run(files: Sequence[File]) -> Callable[[ast.AST], bool]:
    """Code outside all branches, in a module or in a function whose name such code mentions."""
    run: set[ast.AST] = set()
    waiting: dict[str, list[ast.AST]] = {}
    mentioned = {"main"}  # as `app.run` calls it
    pending: list[ast.AST] = [file.tree for file in files]
    while pending:
        node = pending.pop()
        run.add(node)
        if word := last_word(node):
            mentioned.add(word)
            pending += waiting.pop(word, ())
        for child in _unconditional_parts(node):
            if not isinstance(child, ast.FunctionDef):
                pending.append(child)
            else:
                name = node.name if isinstance(node, ast.ClassDef) and child.name.startswith("__") else child.name
                (pending if name in mentioned else waiting.setdefault(name, [])).append(child)
    return run.__contains__


def _unconditional_parts(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.If | ast.IfExp):
        yield node.test
        yield from node.body if isinstance(node, ast.If) and "__name__" in names_in(node.test) else ()
    elif not isinstance(node, ast.ExceptHandler):
        yield from ast.iter_child_nodes(node)
