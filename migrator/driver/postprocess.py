"""The last look at a result, with the whole project at hand: requirements, ignore comments and notebook cells."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from migrator.driver.result import Result
from migrator.findings import OTHER_PLACE, Finding
from migrator.read import pins
from migrator.read.notebook import Notebook
from migrator.read.project import Project, read_file
from migrator.read.silence import is_silenced
from migrator.read.source import Source
from migrator.write.change import Change


def postprocessed(result: Result, project: Project) -> Result:
    sources = dict(project.sources)
    refused = {path for program in result.programs if program.status == "refused" for path in program.files}
    entries = [program.entry for program in result.programs if program.status != "refused"]
    findings = [*result.findings, *_pins(project, entries, sources)]
    for path in {finding.path for finding in findings if finding.line > 1 or finding.column > 1} - sources.keys():
        if isinstance(read := read_file(project.root, path), Source):  # It was withheld, but can still be quoted.
            sources[path] = read

    def with_cell(place: re.Match[str]) -> str:
        source = sources.get(place[1])
        if not isinstance(source, Notebook):
            return place[0]
        return "{} (cell {}, line {})".format(place[0], *source.place(int(place[2])))

    def placed(finding: Finding) -> Finding:
        finding = replace(finding, message=OTHER_PLACE.sub(with_cell, finding.message))
        if not isinstance(source := sources.get(finding.path), Notebook):
            return finding
        cell, line = source.place(finding.line)
        return replace(finding, message=f"{finding.message} (cell {cell}, line {line})")

    def is_kept(finding: Finding) -> bool:
        return finding.path not in sources or not is_silenced(finding, sources[finding.path].text)

    changed = {change.path for change in result.changes}
    changes = result.changes + [
        Change(path, source.data, source.rewrite(source.text))
        for path in entries
        if isinstance(source := sources.get(path), Notebook) and source.selects_tf1
        if path not in changed | refused and project.real_path(path) == path
    ]
    return replace(
        result,
        programs=[replace(one, blocker=placed(one.blocker)) if one.blocker else one for one in result.programs],
        findings=sorted({placed(finding) for finding in findings if is_kept(finding)}),
        changes=sorted(changes, key=lambda change: change.path),
        sources=sources,
        excluded=sorted(project.excluded & (project.excluded if project.chosen is None else project.chosen)),
    )


def _pins(project: Project, entries: list[str], sources: dict[str, Source]) -> Iterator[Finding]:
    """Also adds the files that it reads to `sources`."""
    for path in pins.requirement_files(project.root, entries):
        if isinstance(source := sources.get(path) or read_file(project.root, path), Source):
            sources[path] = source
            yield from pins.pins_in(path, source.text)
    for path in entries:
        if isinstance(notebook := sources.get(path), Notebook):
            yield from pins.pins_in(path, notebook.shown(), only_installs=True)
