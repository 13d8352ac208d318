"""What one of the project's files takes from another must still be there."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from migrator.analyse.sources import File, dotted_parts, names_set_in, statements_in
from migrator.analyse.trace import Trace
from migrator.analyse.values import Module


def lost_imports(new: Mapping[File, File], trace: Trace) -> Iterator[tuple[File, str]]:
    """`new` holds the migrated form of the files that change. Gives each fault with the file that takes the name."""
    reads = [(read, home) for read in trace.reads if type(read.owner) is Module and (home := read.owner.file)]
    offering = {home for read, home in reads if read.file is not home or type(read.node) is not ast.Name}
    offering |= {old for old, now in new.items() if "__all__" in now.text}
    lost = {old: _top_level_names(old) - _top_level_names(now) for old, now in new.items() if old in offering}
    for file, names in lost.items():
        yield from ((file, f"would list `{name}` in `__all__`, and lack it") for name in _exported(new[file]) & names)
    taken = {(read.file, read.node, read.name) for read, home in reads if read.name in lost.get(home, ())}
    for file, node, name in sorted(taken, key=lambda one: (one[0].path, one[2])):
        if any(_is_alike(node, other) for other in new.get(file, file).parents if type(other) is type(node)):
            yield file, f"would take `{name}` from a module that no longer has it"


def _top_level_names(file: File) -> set[str]:
    """At least those. A function may bind one through `global`."""
    statements = list(statements_in(file.tree.body, enter_scopes=False))
    simple = (one for one in statements if not isinstance(one, ast.FunctionDef | ast.ClassDef))
    names = {name for one in simple for name in names_set_in(one)}
    names |= {one.name for one in statements if isinstance(one, ast.FunctionDef | ast.ClassDef)}
    names |= {alias.asname or alias.name for one in file.imports for alias in one.names}
    return names | {name for one in file.parents if isinstance(one, ast.Global) for name in one.names}


def _exported(file: File) -> set[str]:
    lists = (one for one in file.tree.body if "__all__" in file.text and "__all__" in names_set_in(one))
    return {str(node.value) for one in lists for node in ast.walk(one) if isinstance(node, ast.Constant)}


def _is_alike(node: ast.AST, other: ast.AST) -> bool:
    if isinstance(node, ast.alias):
        return ast.dump(node) == ast.dump(other)
    return isinstance(node, ast.Attribute) and dotted_parts(node) == dotted_parts(other)
