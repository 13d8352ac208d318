"""Replaces the names that NumPy has removed since TensorFlow 1's day, so that a migrated program can start."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping

from migrator.analyse.sources import File, per_node
from migrator.passes.imports import Imports
from migrator.passes.names import Names
from migrator.passes.numpy_calls import may_have_old_calls, with_new_calls
from migrator.passes.text import Splices
from migrator.passes.workspace import WARNING, Workspace
from migrator.workers import for_each_file

_Note = tuple[int, int, str]  # the line, column and message of a warning

# Old name -> the builtin that it was, and the NumPy type to use where that builtin is shadowed.
BUILTINS = {
    "bool": ("bool", "bool_"),
    "complex": ("complex", "complex128"),
    "float": ("float", "float64"),
    "int": ("int", "int_"),
    "long": ("int", "int_"),
    "object": ("object", "object_"),
    "str": ("str", "str_"),
    "unicode": ("str", "str_"),
}
# Old name -> an expression, in which {} is NumPy.
RENAMED = {
    old: new
    for new, olds in {
        "{}.nan": "NaN NAN",
        "{}.inf": "Inf Infinity infty PINF",
        "(-{}.inf)": "NINF",
        "(0.0)": "PZERO",
        "(-0.0)": "NZERO",
        "{}.float64": "float_",
        "{}.complex128": "complex_ cfloat",
        "{}.complex64": "singlecomplex",
        "{}.longdouble": "longfloat",
        "{}.clongdouble": "longcomplex clongfloat",
        "{}.bytes_": "string_ bytes0",
        "{}.str_": "unicode_ str0",
        "{}.bool_": "bool8",
        "{}.intp": "int0",
        "{}.uintp": "uint0",
        "{}.object_": "object0",
        "{}.void": "void0",
        "{}.prod": "product",
        "{}.cumprod": "cumproduct",
        "{}.all": "alltrue",
        "{}.any": "sometrue",
        "{}.round": "round_",
        "{}.asmatrix": "mat",
        "{}.trapezoid": "trapz",
        "{}.vstack": "row_stack",
        "{}.sctypeDict": "typeDict",
        "{}.exceptions.AxisError": "AxisError",
        "{}.exceptions.ComplexWarning": "ComplexWarning",
        "{}.exceptions.RankWarning": "RankWarning",
        "{}.exceptions.VisibleDeprecationWarning": "VisibleDeprecationWarning",
    }.items()
    for old in olds.split()
}
# Old function -> its number of arguments, the new function, and what replaces the closing parenthesis.
CALLS = {
    "asscalar": (1, "asarray", ").item()"),
    "asfarray": (1, "asarray", ", dtype=float)"),
    "msort": (1, "sort", ", axis=0)"),
    "in1d": (2, "isin", ").ravel()"),
}
# Standard modules that NumPy happened to export.
MODULES = ("math", "sys", "warnings")

_OLD = frozenset({*BUILTINS, *RENAMED, *CALLS, *MODULES})
_DISTINCT = _OLD - {*BUILTINS, *MODULES}
_ANY = "|".join(sorted(_OLD))
_ALIAS = re.compile(r"(?:numpy|pylab)\s+as\s+(\w+)")
_FROM = re.compile(rf"from\s+(?:numpy|pylab)\s+import\s*(?:\*|(?:\([^)]*?|(?:.|\\\n)*?)\b(?:{_ANY})\b)")


def update_numpy(workspace: Workspace) -> None:
    """Only in migrated programs: other code is not this tool's to change."""
    programs = workspace.outcome.programs
    migrated = [each.files for each in programs if each.status in ("migrated", "partial", "compat")]
    refused = {path for each in programs if each.status == "refused" for path in each.files}
    names = workspace.names()
    texts = workspace.sources
    suspects = {path for files in migrated for path in _suspects({one: texts[one] for one in files if one in texts})}

    def update(path: str) -> tuple[str, list[_Note]]:
        file = names.sources.files[path]
        uses = [(node, old) for node in file.parents if (old := _old_name(names, file, node))]
        if uses and path in refused:
            message = f"NumPy has removed `{uses[0][1]}`; replace it by hand, since a refused program shares this file"
            return file.text, [_note(file.statement_of(uses[0][0]), message)]
        return _rewritten(names, file, uses) if uses else (file.text, [])

    for path, (text, notes) in for_each_file(update, sorted(suspects), texts, workspace.options.workers).items():
        for line, column, message in notes:
            workspace.report(path, line, column, WARNING, message)
        workspace.sources[path] = text
    _update_calls(workspace, {path for files in migrated for path in files if path in texts} - refused)


def _update_calls(workspace: Workspace, paths: set[str]) -> None:
    if suspects := sorted(path for path in paths if may_have_old_calls(workspace.sources[path])):
        names = workspace.names()
        files, workers = names.sources.files, workspace.options.workers
        workspace.sources |= for_each_file(
            lambda path: with_new_calls(names, files[path]), suspects, workspace.sources, workers
        )


def _note(node: ast.expr | ast.stmt, message: str) -> _Note:
    return node.lineno, node.col_offset + 1, message


def _suspects(texts: Mapping[str, str]) -> list[str]:
    """The files of one program that are worth parsing. One file's import of NumPy can reach another."""
    importers = [text for text in texts.values() if "numpy" in text or "pylab" in text]
    if not importers:
        return []
    aliases = sorted({"numpy", "pylab"}.union(*map(_ALIAS.findall, importers)))
    owner = "" if any(map(_FROM.search, importers)) else rf"(?:{'|'.join(aliases)})\s*\.\s*"
    pattern = re.compile(rf"{owner}\b(?:{_ANY})\b")
    return sorted(path for path, text in texts.items() if pattern.search(text))


def _member(qualified: str | None) -> str | None:
    module, _, name = (qualified or "").rpartition(".")
    return name if name in _OLD and module in ("numpy", "pylab") else None


@per_node
def _renamed_imports(file: File) -> set[str | None]:
    return {alias.asname for statement in file.imports for alias in statement.names if alias.name in _OLD}


def _old_name(names: Names, file: File, node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return _member(names.qualified(file, node)) if node.name in _OLD else None
    if isinstance(node, ast.Attribute):
        return _member(names.qualified(file, node)) if node.attr in _OLD and isinstance(node.ctx, ast.Load) else None
    if type(node) is not ast.Name or type(node.ctx) is not ast.Load:
        return None
    if node.id not in _OLD and node.id not in _renamed_imports(file):
        return None
    if binders := names.binders(file, node):
        return _member(names.qualified(file, node)) if isinstance(binders[0], ast.alias) else None
    if symbol := names.resolve(file, node):
        return _member(symbol.name)
    stars = set(names.external_stars(file))
    is_numpys = node.id in _DISTINCT and stars & {"numpy", "pylab"}
    return node.id if is_numpys and not (node.id == "product" and "itertools" in stars) else None


def _rewritten(names: Names, file: File, uses: list[tuple[ast.AST, str]]) -> tuple[str, list[_Note]]:
    splices, imports, left = Splices(file.text), Imports(names, file), set()
    notes = []

    def numpy(node: ast.expr) -> str:
        if isinstance(node, ast.Attribute) and names.qualified(file, node.value) == "numpy":
            return ast.unparse(node.value)
        return imports.require("numpy")

    for node, old in reversed(uses):  # Inner calls first, since two may close at one place.
        if not isinstance(node, ast.Name | ast.Attribute):
            continue
        parent = file.parents[node]
        # Before Python 3.12, positions inside some f-strings are wrong.
        is_found = splices.source(node).endswith(node.id if isinstance(node, ast.Name) else node.attr)
        if not is_found or old in CALLS and not _is_plain_call(parent, node, CALLS[old][0]):
            notes.append(_note(node, f"NumPy has removed `{old}`; replace it by hand"))
            left.add(old)
            continue
        if old in BUILTINS:
            builtin, scalar = BUILTINS[old]
            others = [b for b in names.binders(file, node, builtin) if not _member(names.qualified(file, b))]
            new = f"{numpy(node)}.{scalar}" if others else builtin
        elif old in CALLS:
            assert isinstance(parent, ast.Call)
            new, end = f"{numpy(node)}.{CALLS[old][1]}", splices.span(parent)[1]
            has_comma = b"," in re.sub(rb"#.*", b"", splices.data[splices.span(parent.args[-1])[1] : end])
            splices.replace(end - 1, end, CALLS[old][2].lstrip(",") if has_comma else CALLS[old][2])
        elif old in MODULES:
            new = imports.require(old)
        else:
            new = RENAMED[old].format(numpy(node)) if "{}" in RENAMED[old] else RENAMED[old]
            if not isinstance(parent, ast.BinOp | ast.Attribute):
                new = new.strip("()")
        splices.replace(*splices.span(node), new)
    return imports.settle(splices.result(), is_gone=lambda name: _member(name) in _OLD - left), notes


def _is_plain_call(call: ast.AST, function: ast.expr, count: int) -> bool:
    if not isinstance(call, ast.Call) or call.func is not function or call.keywords:
        return False
    return len(call.args) == count and not any(isinstance(a, ast.Starred | ast.GeneratorExp) for a in call.args)
