"""A Jupyter notebook as one Python text, and the way back. Only the sources of changed cells are rewritten."""

from __future__ import annotations

import ast
import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from migrator.findings import Code, Finding
from migrator.read import magics
from migrator.read.source import Source
from migrator.read.syntax import parse, syntax_finding

SUFFIX = ".ipynb"
_OTHER_KERNELS = re.compile(r"ir\d*$|julia")  # A Python kernel may have any name.
_BOUNDARY = re.compile(rf"[ \t]*# {magics.MARK} cell (\d+)[ \t]*")
_ABOVE_FUTURE = re.compile(r"\A((?:(?:import|from(?! __future__)) .*\n+)+)((?:from __future__ [\w, ]+\n)+)")
_SPACE = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class Cell:
    """A cell of Python. `number` counts all cells from 1; `span` is where its source stands in the JSON text."""

    number: int
    span: tuple[int, int]
    header: str  # A cell magic such as `%%time`, with the blank lines before it.
    body: str
    code: str  # `body` as plain Python, line for line.
    start: int  # The line of the notebook's text on which `code` starts.


@dataclass(frozen=True)
class Notebook(Source):
    cells: tuple[Cell, ...] = ()
    kept: tuple[magics.Magic, ...] = ()

    @property
    def selects_tf1(self) -> bool:
        return any(magic.selects_tf1 for magic in self.kept)

    @property
    def header(self) -> str:
        return "\n".join(magic.text for magic in self.kept if magic.text.startswith("from __future__"))

    def fault(self, text: str) -> Finding | None:
        """Each cell has to parse by itself."""
        lines = text.split("\n")
        starts = [index + 1 for index, line in enumerate(lines) if _BOUNDARY.fullmatch(line)]
        for start, end in zip(starts, [*starts[1:], len(lines) + 1], strict=False):
            if found := syntax_finding(self.path, "\n".join(lines[start : end - 1])):
                return replace(found, line=start + found.line)
        return None

    def place(self, line: int) -> tuple[int, int]:
        """The cell that holds a line of `text`, and the line within it."""
        cell = self._cell_at(line)
        return (cell.number, max(line - cell.start, 0) + 1 + cell.header.count("\n")) if cell else (1, 1)

    def file_line(self, line: int) -> int:
        """The line of the JSON file that holds a line of `text`."""
        if not (cell := self._cell_at(line)):
            return 1
        document, (start, end) = self.data.decode(self.encoding), cell.span
        return document.count("\n", 0, start) + 1 + min(self.place(line)[1], document.count("\n", start, end))

    def shown(self) -> str:
        lines = (f"# Cell {cell.number}\n{cell.body}\n" for cell in self.cells)
        return "".join(lines)

    def obstacle(self, text: str) -> str | None:
        try:
            self.rewrite(text)
        except ValueError as error:
            return f"{error}; export the notebook as a script, and migrate that"
        return None

    def encode(self, text: str) -> bytes:
        return self.data if text == self.text else self.rewrite(text)

    def rewrite(self, text: str) -> bytes:
        """The notebook with the cells of `text`. Raises ValueError if `text` no longer divides into them."""
        document = self.data.decode(self.encoding)
        parts = _divide(text, [cell.number for cell in self.cells])
        magics.require_all(text, self.kept)
        for cell, code in reversed(list(zip(self.cells, parts, strict=True))):
            body = magics.restore(code.strip("\n"), self.kept)
            if body != cell.body.strip("\n"):
                start, end = cell.span
                body = _ABOVE_FUTURE.sub(r"\2\1", body)  # The engine saw a call there, and may import above it.
                source = cell.header + body if body.strip() else ""  # IPython refuses a cell magic with no body.
                document = document[:start] + _spell(source, document[start:end], document) + document[end:]
        return document.encode(self.encoding)

    def _cell_at(self, line: int) -> Cell | None:
        return next((cell for cell in reversed(self.cells) if cell.start - 1 <= line), None)


def decode(path: str, data: bytes) -> Notebook | Finding:
    encoding = "utf-8-sig" if data.startswith(b"\xef\xbb\xbf") else "utf-8"
    try:
        sources = list(_code_cells(data.decode(encoding)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else error
        message = f"this is not a notebook of format 4 ({cause}); open and save it in Jupyter, or --exclude it"
        return Finding(path, 1, 1, Code.UNREADABLE.value, message)
    cells, text = [], ""
    kept: list[magics.Magic] = []
    for number, span, source in sources:
        if parts := magics.split_header(source):
            header, body = parts[0], parts[1].rstrip("\n")
            if body.lstrip("\n").startswith((" ", "\t")):  # IPython accepts a cell that is indented as a whole.
                body = textwrap.dedent(body)
            text += f"# {magics.MARK} cell {number}\n"
            cells.append(Cell(number, span, header, body, magics.mask(body, kept), text.count("\n") + 1))
            text += cells[-1].code + "\n"
    notebook = Notebook(path, data, encoding, text, tuple(cells), tuple(kept))
    return _hidden_code(path, sources) or notebook


def _hidden_code(path: str, sources: list[tuple[int, tuple[int, int], str]]) -> Finding | None:
    uses_graph = any(re.search(r"tensorflow|\btf\.|feed_dict|sess\w*\.run\(", source) for _, _, source in sources)
    for number, _, source in sources:
        if magics.MARK in source:
            message = f"`{magics.MARK}` is reserved for this tool; remove it"
        elif uses_graph and (magic := magics.hiding_code(source)):
            message = f"`{magic}` holds or runs code that the analysis cannot see; put it in a module and import that"
        else:
            continue
        return Finding(path, 1, 1, Code.HIDDEN_CODE.value, f"{message} (cell {number})")
    return None


def _code_cells(document: str) -> Iterator[tuple[int, tuple[int, int], str]]:
    """Each code cell's number, the span of its source, and that source. A notebook in another language has none."""
    notebook = json.loads(document)
    metadata = notebook.get("metadata", {})
    kernel = metadata.get("kernelspec", {})
    language = kernel.get("language") or metadata.get("language_info", {}).get("name")
    if not language.lower().startswith("python") if language else _OTHER_KERNELS.match(kernel.get("name", "")):
        return
    cells, _ = _members(document, document.index("{"))["cells"]
    for index, (start, _) in _members(document, cells).items():
        cell = notebook["cells"][index]
        if cell["cell_type"] == "code":
            source = "".join(cell["source"]).replace("\r\n", "\n").replace("\r", "\n")
            yield index + 1, _members(document, start)["source"], source


def _members(document: str, start: int) -> dict[Any, tuple[int, int]]:
    """The span of each value in the JSON object or array that opens at `start`, by key or index."""
    read, spans, position = json.JSONDecoder().raw_decode, dict[Any, tuple[int, int]](), start + 1

    def skip(position: int) -> int:
        return match.end() if (match := _SPACE.match(document, position)) else position

    while document[position := skip(position)] not in "]}":
        key = len(spans)
        if document[start] == "{":
            key, position = read(document, position)
        begin = skip(position)
        _, position = read(document, begin)
        spans[key] = begin, position
    return spans


def _spell(source: str, old: str, document: str) -> str:
    """`source` as JSON, laid out as `old` was."""
    escape = document.isascii() and "\\u" in document
    if not old.startswith("["):
        return json.dumps(source, ensure_ascii=escape)
    lines = [json.dumps(line, ensure_ascii=escape) for line in re.findall(r".*\n|.+", source)]
    inside = old[1:-1]
    lead, trail = inside[: len(inside) - len(inside.lstrip())], inside[len(inside.rstrip()) :]
    return f"[{lead}{f',{lead}'.join(lines)}{trail}]" if lines else "[]"


def _divide(text: str, numbers: list[int]) -> list[str]:
    """The code of each cell. A statement that has grown across a boundary stays in the cell where it starts."""
    try:
        statements = parse(text).body
    except SyntaxError as error:
        raise ValueError(f"the new code does not parse ({error.msg})") from error
    spans = [(_first_line(statement), statement.end_lineno or 0) for statement in statements]
    parts: list[list[str]] = [[] for _ in numbers]
    seen: list[int] = []
    current = 0
    for number, line in enumerate(text.split("\n"), 1):
        if boundary := _BOUNDARY.fullmatch(line):
            seen.append(int(boundary[1]))
            if seen != numbers[: len(seen)]:
                break
        elif parts:
            if not any(first < number <= last for first, last in spans):
                current = max(len(seen) - 1, 0)
            parts[current].append(line)
    if seen != numbers:
        raise ValueError("the new code does not keep the order of the cells")
    codes = ["\n".join(part) for part in parts]
    for number, code in zip(numbers, codes, strict=True):
        if syntax_finding("", code):
            raise ValueError(f"the new code of cell {number} does not parse by itself")
    return codes


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
