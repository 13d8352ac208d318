"""Reports for a terminal. They always carry colour, which `click.echo` strips where it is not wanted."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator

from click import style

from migrator.driver.result import Result
from migrator.findings import Finding
from migrator.report.blockers import ranked
from migrator.report.summary import count, printable, program_lines, totals
from migrator.write.change import Change
from migrator.write.patch import patch

_QUOTED_WIDTH = 120
_BAR_WIDTH = 40
_PLACES_SHOWN = 3


def findings(result: Result) -> str:
    return "".join(f"{line}\n" for finding in result.findings for line in _finding(result, finding))


def scan(result: Result) -> str:
    sections = [findings(result).rstrip("\n")]
    if result.programs:
        sections.append("\n".join([style("Programs", bold=True), *program_lines(result)]))
    if blockers := ranked(result):
        lines = [style("Blockers, by the number of programs that each holds back", bold=True)]
        for blocker in blockers:
            places = ", ".join(f"{place.path}:{place.line}" for place in blocker.places[:_PLACES_SHOWN])
            more = f" and {hidden} more" if (hidden := len(blocker.places) - _PLACES_SHOWN) > 0 else ""
            lines.append(f"{len(blocker.programs):5}  {style(blocker.code, fg='red')} {printable(blocker.message)}")
            lines.append(f"       at {printable(places)}{more}")
        sections.append("\n".join(lines))
    hint = f"\nFor a cause and a remedy: tf2-migrate explain {blockers[0].code}" if blockers else ""
    return "\n\n".join([*filter(None, sections), totals(result, done=False) + hint])


def stat(changes: list[Change]) -> str:
    """The size of each file's change, in the manner of `git diff --stat`."""
    rows = [
        (printable(change.path) + (" (new)" if change.before is None else ""), *_size(change)) for change in changes
    ]
    name_width = max((len(name) for name, _, _ in rows), default=0)
    largest = max((added + removed for _, added, removed in rows), default=0)
    lines = []
    for name, added, removed in rows:
        plus, minus = (-(-n * _BAR_WIDTH // max(largest, _BAR_WIDTH)) for n in (added, removed))
        bar = style("+" * plus, fg="green") + style("-" * minus, fg="red")
        lines.append(f" {name:{name_width}} | {added + removed:{len(str(largest))}} {bar}")
    added, removed = sum(row[1] for row in rows), sum(row[2] for row in rows)
    total = f" {count(len(rows), 'file')} changed, {count(added, 'insertion')}(+), {count(removed, 'deletion')}(-)"
    return "\n".join([*lines, total])


def coloured_patch(changes: list[Change]) -> str:
    lines = []
    for change in changes:
        for index, line in enumerate(patch([change]).decode("utf-8", "replace").split("\n")[:-1]):
            colour = {"+": "green", "-": "red", "@": "cyan"}.get(line[0]) if index > 1 else None
            lines.append(style(printable(line.expandtabs()), fg=colour, bold=index < 2) + "\n")
    return "".join(lines)


def _size(change: Change) -> tuple[int, int]:
    marks = [line[:1] for line in patch([change]).split(b"\n")[2:]]
    return marks.count(b"+"), marks.count(b"-")


def _finding(result: Result, finding: Finding) -> Iterator[str]:
    colour = "red" if finding.severity == "error" else "yellow"
    place = style(f"{printable(finding.path)}:{finding.line}:{finding.column}:", bold=True)
    yield f"{place} {style(finding.code, fg=colour, bold=True)} {printable(finding.message)}"
    line = result.source_line(finding) or ""
    if line.strip():
        column = min(max(finding.column - 1, 0), len(line))
        start = max(len(line) - len(line.lstrip()), column - _QUOTED_WIDTH // 2 if len(line) > _QUOTED_WIDTH else 0)
        quoted = printable(line[start : start + _QUOTED_WIDTH]).rstrip()
        offset = sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in quoted[: max(column - start, 0)])
        yield f"{style(f'{finding.line:5} |', dim=True)} {quoted}"
        yield f"{style('      |', dim=True)} {' ' * offset}{style('^', fg=colour)}"
