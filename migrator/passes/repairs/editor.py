"""What the repairs share: the choice of files, and edits in the style of the code around them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping

from migrator.analyse.sources import File
from migrator.passes.imports import Imports
from migrator.passes.repairs.outline import Function, Outline, is_write
from migrator.passes.text import Located, Splices, first_line
from migrator.passes.workspace import Workspace

# In graph code, rebinding an attribute or making a variable in `call` is right as it stands.
_GRAPH_CODE = re.compile(r"Session\(|placeholder\(|disable_eager_execution\(|disable_v2_behavior\(|\.Estimator\(")
_IMPORT = re.compile(r"^[ \t]*(?:from|import) [^(\n]*(?:\([^)]*)?", re.MULTILINE)


class Editor:
    def __init__(self, workspace: Workspace, outline: Outline) -> None:
        self.workspace, self.outline = workspace, outline
        self._open: dict[File, tuple[Splices, Imports]] = {}
        self._copied: set[ast.AST] = set()

    @classmethod
    def open(cls, workspace: Workspace, *words: str) -> Editor | None:
        """An editor for the TensorFlow 2 code, if any of it holds one of `words`."""
        texts = workspace.sources
        if not (wanted := {path for path, text in texts.items() if any(word in text for word in words)}):
            return None
        support = re.compile(rf"\b(import|from) [\w.]*\b{workspace.options.support_module}\b")

        def is_graph_code(path: str) -> bool:
            return path in texts and bool(_GRAPH_CODE.search(workspace.originals[path]) or support.search(texts[path]))

        closed = set(workspace.stopped)
        for program in workspace.outcome.programs:
            if (
                program.status in ("refused", "partial", "compat")
                or program.steps
                or any(map(is_graph_code, program.files))
            ):
                closed.update(program.files)
        if not (wanted := {path for path in wanted - closed if not is_graph_code(path)}):
            return None
        names = workspace.names()
        sources = names.sources
        wanted |= _importers(wanted, {path: texts[path] for path in texts.keys() - closed})
        pending = sorted(wanted)
        for path in pending:  # Base classes and helpers.
            if path in texts and path not in closed:
                found = sources.imported_by(sources.files[path], sources.files[path]) - wanted
                wanted |= found
                pending += found
        paths = sorted(path for path in wanted & texts.keys() - closed if not is_graph_code(path))
        return cls(workspace, Outline(names, [sources.files[path] for path in paths]))

    def save(self) -> None:
        for file, (splices, imports) in self._open.items():
            if (text := splices.result()) != file.text:
                self.workspace.sources[file.path] = imports.settle(text)

    def splices(self, node: ast.AST) -> Splices:
        return self._opened(node)[0]

    def source(self, node: Located) -> str:
        return self.splices(node).source(node)

    def tf(self, node: ast.AST) -> str:
        return self._opened(node)[1].require("tensorflow")

    def fresh(self, node: ast.AST, wanted: str) -> str:
        return self._opened(node)[1].fresh(wanted)

    def warn(self, node: ast.expr | ast.stmt, message: str) -> None:
        self.workspace.warn(self.outline.home[node], node, message)

    def replace(self, node: Located, text: str) -> None:
        self.splices(node).replace(*self.splices(node).span(node), text)

    def margin(self, statement: ast.stmt) -> str | None:
        """The statement's indentation, or None if it shares its line with other code."""
        splices = self.splices(statement)
        start, end = splices.span(statement)
        before = splices.data[splices.line_start(statement.lineno) : start].decode()
        after = splices.data[end : splices.line_start((statement.end_lineno or 0) + 1)].strip()
        return None if before.strip() or after[:1] not in (b"", b"#") else before.lstrip("\f")

    def indent(self, function: Function) -> str:
        """One level of indentation."""
        outer, inner = self.margin(function) or "", self.margin(function.body[-1]) or ""
        return inner.removeprefix(outer) or "    "

    def insert(self, node: ast.AST, line: int, margin: str, lines: Iterable[str]) -> None:
        """Add lines before line number `line` of the file that holds `node`."""
        splices = self.splices(node)
        at = splices.line_start(line)
        text = "".join(f"{margin}{each}\n" if each else "\n" for each in lines)
        splices.replace(at, at, text if not at or splices.data[at - 1] == ord("\n") else f"\n{text}")

    def insert_before(self, statement: ast.stmt, lines: Iterable[str]) -> None:
        """Add lines above a statement and the comments that introduce it."""
        text, line = self.outline.home[statement].text.split("\n"), first_line(statement)
        margin = text[line - 1].removesuffix(text[line - 1].lstrip()).lstrip("\f")
        while text[line - 2].startswith(f"{margin}#") and not text[line - 2].rstrip().endswith(("'", '"')) and line > 3:
            line -= 1
        self.insert(statement, line, margin, lines)

    def copy_escapes(self, reads: Iterable[ast.expr]) -> None:
        """A value that is kept or returned must not follow the variable's later changes."""
        for read in reads:
            parent = self.outline.parent(read)
            kept = self.outline.parent(parent) if is_write(parent) else read  # `assign` returns the variable.
            if isinstance(kept, ast.expr) and self._escapes(kept):
                self.copy(kept)

    def copy(self, node: ast.expr) -> None:
        if node not in self._copied:
            self._copied.add(node)
            start, end = self.splices(node).span(node)
            self.splices(node).replace(start, start, f"{self.tf(node)}.convert_to_tensor(")
            self.splices(node).replace(end, end, ")")

    def _escapes(self, node: ast.AST) -> bool:
        outline = self.outline
        parent = outline.parent(node)
        if (
            isinstance(parent, ast.Tuple | ast.List | ast.Dict)
            or isinstance(parent, ast.IfExp)
            and node is not parent.test
        ):
            is_returned = isinstance(outline.home[node].statement_of(node), ast.Return)
            return is_returned and self._escapes(parent)
        if isinstance(parent, ast.Assign) and isinstance(name := parent.targets[0], ast.Name):
            return not outline.is_written(outline.reads(name))
        if isinstance(parent, ast.Call):
            return getattr(parent.func, "attr", "") == "append" and node in parent.args
        return isinstance(parent, ast.Return | ast.Yield)

    def _opened(self, node: ast.AST) -> tuple[Splices, Imports]:
        file = self.outline.home[node]
        if file not in self._open:
            self._open[file] = Splices(file.text), Imports(self.outline.names, file)
        return self._open[file]


def _importers(paths: set[str], texts: Mapping[str, str]) -> set[str]:
    """The files that may import one of `paths`, directly or not, going by the words in their import lines."""
    users: dict[str, list[str]] = {}
    for path, text in texts.items():
        for word in set(re.findall(r"\w+", " ".join(_IMPORT.findall(text)))):
            users.setdefault(word, []).append(path)
    found = list(paths)
    for path in found:
        found += users.pop(path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2], [])
    return set(found)
