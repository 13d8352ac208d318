"""Modules that no import statement leads to: those under the owner's `PYTHONPATH`, and those that a text names."""

from __future__ import annotations

import ast
import posixpath
import re
import sys
from collections.abc import Iterator

from migrator.analyse.sources import File, Sources, names_in
from migrator.analyse.trace import Problem, Trace
from migrator.analyse.versions import is_tf1, tensorflow_imports
from migrator.findings import Code

_DOTTED_TEXT = re.compile(r"""['"](\w+(?:\.\w+)+)[.:]\w+['"]""")


def unseen_graph_code(trace: Trace, sources: Sources) -> Iterator[Problem]:
    """Calls into such a module that are given no tensor, and may still build or load a graph."""
    explained = {problem.node for problem in trace.problems}
    for node, (file, name) in trace.externals.items():
        call = file.parents.get(node)
        if isinstance(call, ast.Call) and call.func is node and call not in explained:
            match list(_namesakes(name, sources)):  # Of several, none is the likely one.
                case [(folder, module, [member, *_])] if _uses_tensorflow(member, module) and is_tf1(module):
                    cause = f"`{name}` may be the TensorFlow 1 code in {module.path}, which this import does not find"
                    yield Problem(file, call, Code.OFF_PATH, f"{cause}; add {folder} to `sys.path` here")


def maybe_imported(file: File, entry: File, sources: Sources) -> Iterator[File]:
    """The modules that may be meant by those imports of `file` that find nothing."""
    for statement in file.imports:
        prefix = f"{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
        for name in () if getattr(statement, "level", 0) else (prefix + alias.name for alias in statement.names):
            if sources.locate(name.partition(".")[0], file, entry) is None:
                found = _namesakes(name, sources)
                yield from (module for _, module, members in found if not members or prefix and len(members) == 1)


def imports_by_name(sources: Sources) -> bool:
    return sources.mention("import_module") or sources.mention("__import__")


def named_in(file: File, sources: Sources) -> set[str]:
    """The modules that a text such as "models.small.build" names, also in a comment, since settings are chosen so."""
    names = _DOTTED_TEXT.findall(file.text) if imports_by_name(sources) else ()
    stems = (sources.stem_of(name, 0, file, file) for name in names)
    return {path for stem in stems if stem and (path := sources.path_of(stem))}


def _namesakes(name: str, sources: Sources) -> Iterator[tuple[str, File, list[str]]]:
    """For each folder from which a dotted name would be found: the innermost module, and the rest of the name."""
    package, *rest = name.split(".")
    is_library = package == "tensorflow" or package in sys.stdlib_module_names
    for top in () if is_library else sorted(sources.namesakes(package)):
        stem, members = top, list(rest)
        while members and sources.exists(f"{stem}/{members[0]}"):
            stem = f"{stem}/{members.pop(0)}"
        if module := sources.files.get(sources.path_of(stem) or ""):
            yield posixpath.dirname(top) or ".", module, members


def _uses_tensorflow(name: str, module: File) -> bool:
    """Whether the module's function or class of this name does, itself or through the others."""
    defined = {one.name: one for one in module.tree.body if isinstance(one, ast.FunctionDef | ast.ClassDef)}
    reached = [name] if name in defined else []
    for one in reached:
        reached += names_in(defined[one]).difference(reached) if one in defined else ()
    return not tensorflow_imports(module).keys().isdisjoint(reached)
