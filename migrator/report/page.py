"""One self-contained HTML page for reviewing a migration. It has no script, and loads nothing."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

from migrator.driver.result import Result
from migrator.findings import Finding
from migrator.read import notebook, source
from migrator.report.explanations import explanations
from migrator.report.sides import Pieces, Row, align, changed_words
from migrator.report.summary import COMPAT_NOTE, count, totals

_CONTEXT = 3
_CALL_LINES = 8
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class _File:
    path: str
    anchor: str
    old: list[str]
    new: list[str]
    state: str


def render(result: Result) -> bytes:
    changes = {change.path: change for change in result.changes}
    files = {}
    paths = changes.keys() | {finding.path for finding in result.findings}
    paths |= {path for program in result.programs for step in program.steps for path, _ in step.runs}
    for index, path in enumerate(sorted(paths, key=lambda p: (p in changes and changes[p].before is None, p))):
        if change := changes.get(path):
            state = "new" if change.before is None else "changed"
            old, new = _lines(path, change.before or b""), _lines(path, change.after)
        else:
            state = "not changed"
            old = new = _lines(path, result.sources[path].data) if path in result.sources else []
        files[path] = _File(path, f"f{index}", old, new, state)
    return "".join(_Page(result, files).parts()).encode("utf-8", "backslashreplace")


def _lines(path: str, data: bytes) -> list[str]:
    read = (notebook.decode if path.lower().endswith(notebook.SUFFIX) and data else source.decode)(path, data)
    text = data.decode("utf-8", "replace") if isinstance(read, Finding) else read.shown()
    return [line.removesuffix("\n") for line in source.split_lines(text)]


class _Page:
    def __init__(self, result: Result, files: dict[str, _File]) -> None:
        self.result, self.files = result, files
        self.steps: dict[tuple[str, str], set[tuple[str, int]]] = {}  # Programs that share a file share its steps.
        for step in (step for program in result.programs for step in program.steps):
            self.steps.setdefault((step.path, step.name), set()).update(step.runs)

    def parts(self) -> Iterator[str]:
        title = escape(f"Migration of {self.result.root.name}")
        yield '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        yield f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>'
        yield f"<style>{Path(__file__).with_suffix('.css').read_text('utf-8')}</style></head>\n<body>"
        yield f"<header><h1>{title}</h1><p>{escape(totals(self.result, done=False))}</p></header>\n<nav>"
        yield from self._programs()
        yield "<h2>Files</h2><ul>" if self.files else "<ul>"
        yield from (f"<li>{self._link(file.path)} <small>{file.state}</small></li>" for file in self.files.values())
        yield "</ul></nav>\n<main>"
        yield from self._steps()
        for file in self.files.values():
            yield from self._file(file)
        yield "</main></body></html>\n"

    def _programs(self) -> Iterator[str]:
        yield "<h2>Programs</h2><ul>" if self.result.programs else "<ul>"
        for program in self.result.programs:
            yield f'<li><span class="status {program.status}">{program.status}</span> {self._link(program.entry)}'
            if program.status == "compat":
                yield f"<br><small>{COMPAT_NOTE}</small>"
            if blocker := program.blocker:
                yield f"<br><small>{blocker.code} at {self._link(blocker.path, blocker.line)}</small>"
            yield "</li>"
        yield "</ul>"

    def _steps(self) -> Iterator[str]:
        if not self.steps:
            return
        yield '<section><details open><summary><h2>Steps</h2></summary><table class="steps">'
        yield "<tr><th>Step</th><th colspan=2>The calls that it replaces</th></tr>\n"
        for (path, name), runs in self.steps.items():
            label = f"<code>{escape(name)}</code>"
            if (file := self.files.get(path)) and (line := _definition(file, name)):
                label = f'<a href="#{file.anchor}-new{line}">{label}</a>'
            for where, line in sorted(runs):
                call = f"<code>{escape(_call_at(self.files[where].old, line))}</code>"
                yield f"<tr><td>{label}</td><td>{self._link(where, line)}</td><td>{call}</td></tr>\n"
                label = ""
        yield "</table></details></section>\n"

    def _file(self, file: _File) -> Iterator[str]:
        notes: dict[int, list[Finding]] = {}  # By line; 0 for those that have no line to stand at.
        for finding in self.result.findings:
            if finding.path == file.path:
                notes.setdefault(finding.line if finding.line <= len(file.old) else 0, []).append(finding)
        opened = "" if file.state == "new" else " open"
        size = f", {count(len(file.new), 'line')}" if file.state == "new" else ""
        yield f'<section id="{file.anchor}"><details{opened}><summary><h2>{escape(file.path)}</h2>'
        yield f" <small>{file.state}{size}</small></summary>"
        yield from map(_note, notes.get(0, ()))

        def matters(row: Row) -> bool:
            return row.changed or row.old in notes

        same = (Row(n, n, False) for n in range(1, len(file.old) + 1))
        rows = list(same if file.old == file.new else align(file.old, file.new))
        near = {i + d for i, row in enumerate(rows) if matters(row) for d in range(-_CONTEXT, _CONTEXT + 1)}
        for shown, group in itertools.groupby(enumerate(rows), key=lambda item: item[0] in near):
            block = [row for _, row in group]
            folded = not shown and len(block) > _CONTEXT
            yield f'<details class="fold"><summary>{len(block)} unchanged lines</summary>' if folded else ""
            for row in block:
                yield _row(file, row)
                yield from map(_note, notes.get(row.old, ()) if row.old else ())
            yield "</details>" if folded else ""
        yield "</details></section>\n"

    def _link(self, path: str, line: int | None = None) -> str:
        text = escape(f"{path}:{line}" if line else path)
        if not (file := self.files.get(path)):
            return text
        return f'<a href="#{file.anchor}{f"-old{line}" if line and line <= len(file.old) else ""}">{text}</a>'


def _call_at(lines: list[str], number: int) -> str:
    """The call that starts on a line, on one line."""
    text = ""
    for line in lines[number - 1 : number - 1 + _CALL_LINES]:
        text = f"{text} {line.strip()}".strip()
        if text.count("(") <= text.count(")"):
            break
    return text


def _definition(file: _File, step: str) -> int | None:
    """The line of the new text that defines `step`, which may be named `Class.method`."""
    line = 0
    for name in step.split("."):
        pattern = re.compile(rf"\s*(def|class) {re.escape(name)}\b")
        line = next((n for n, text in enumerate(file.new, 1) if n > line and pattern.match(text)), 0)
    return line or None


def _row(file: _File, row: Row) -> str:
    old, new = (lines[number - 1] if number else "" for lines, number in ((file.old, row.old), (file.new, row.new)))
    left, right = changed_words(old, new) if row.changed and row.related else ([(old, False)], [(new, False)])
    sides = {"old": (row.old, left, "del"), "new": (row.new, right, "ins")}
    cells = []
    for side in {"new": ["new"], "not changed": ["old"]}.get(file.state, sides):
        number, pieces, tag = sides[side]
        kind = "void" if number is None else side if row.changed else "same"
        anchor = f' id="{file.anchor}-{side}{number}" data-line="{number}"' if number else ""
        cells.append(f'<code class="{kind}"{anchor}>{"".join(_marked(pieces, tag))}</code>')
    return f'<div class="row">{"".join(cells)}</div>\n'


def _marked(pieces: Pieces, tag: str) -> Iterable[str]:
    return (f"<{tag}>{escape(text)}</{tag}>" if changed and text else escape(text) for text, changed in pieces)


def _note(finding: Finding) -> str:
    explanation = escape(explanations()[finding.code].plain())
    return (
        f'<details class="note {finding.severity}"><summary><b>{finding.code}</b> {escape(finding.message)}</summary>'
        f"<pre>{explanation}</pre></details>\n"
    )
