"""Files that Python 3 cannot parse: those of Python 2 go on to their pass, and the others hold back nothing."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from migrator.analyse.sources import File, Sources
from migrator.findings import Code, Finding
from migrator.read.project import Project
from migrator.read.source import Source
from migrator.workers import spread

if TYPE_CHECKING:
    from migrator.python2.text import Traced

_ONLY_PYTHON2_ACCEPTS = re.compile(r"cannot assign to (True|False)|Generator expression must be parenthesized")
_CHARACTERS_WORTH_A_POOL = 60_000


def admit_python2(project: Project, workers: int) -> dict[str, Traced]:
    """Gives the project back its Python 2 files, and returns them in the syntax of Python 3."""
    faults = [one for one in project.findings if one.path in project.unparsable and one.code != Code.LIMIT]
    jobs = [(project.unparsable[fault.path], fault) for fault in faults]
    if sum(len(source.text) for source, _ in jobs) < _CHARACTERS_WORTH_A_POOL:
        workers = 1
    admitted = {}
    answers = spread(lambda job: with_new_syntax(*job), jobs, workers, died=lambda job: job[1])
    for (source, fault), answer in zip(jobs, answers, strict=True):
        project.findings.remove(fault)
        if isinstance(answer, Finding):
            project.findings.append(answer)
        else:
            project.withheld.remove(source.path)
            project.sources[source.path], admitted[source.path] = source, answer
    project.sources = dict(sorted(project.sources.items()))
    return admitted


def with_new_syntax(source: Source, fault: Finding) -> Traced | Finding:
    """`fault` is what Python 3 says of the file. If Python 2 would reject it too, that is the fault to name."""
    from migrator.python2 import syntax

    try:
        new = syntax.with_new_syntax(source.text, source.header)
    except SyntaxError as error:
        if fault.code != Code.PYTHON2:
            return fault
        message = "syntax error: neither Python 2 nor Python 3 can parse this; correct it"
        line = min(error.lineno or 1, source.text.count("\n") + 1)
        return Finding(source.path, line, (error.offset or 0) + 1, Code.SYNTAX.value, message)
    except RecursionError:
        return fault
    if not (left := source.fault(new.text)):
        return new
    left = replace(left, line=new.origins[min(left.line, len(new.origins)) - 1])
    if cause := _ONLY_PYTHON2_ACCEPTS.search(left.message):
        message = f"only Python 2 accepts this line ({cause[0]}), and the python2 pass cannot convert it; rewrite it"
        return replace(left, code=Code.PYTHON2.value, message=message)
    return left


def withhold_stranded(project: Project, texts: dict[str, str]) -> None:
    """A file that stops on importing one with a syntax error cannot run either, so it needs no shared file kept.

    The files that only such importers use stay as they are, to be migrated with them once the error is mended.
    """
    broken = {one.path: one.path for one in project.findings if one.code == Code.SYNTAX}
    if not broken:
        return
    sources = Sources(texts, project.withheld)
    while found := list(_importers(sources, broken)):
        for file, statement, path in found:
            broken[file.path] = broken[path]
            message = f"this file cannot run, since it imports {broken[path]}, which has a syntax error; correct that"
            project.withhold(Finding(file.path, statement.lineno, 1, Code.SYNTAX.value, message))
    used = {path for one in sources.files.keys() & broken for path in sources.program_of(sources.files[one])}
    others = [
        one for path, one in sources.files.items() if path not in broken and (path not in used or one.has_main_guard)
    ]
    for path in used.difference(*map(sources.program_of, others)) if used else ():
        if project.sources.pop(path, None):
            project.withheld.add(path)


def _importers(sources: Sources, broken: Collection[str]) -> Iterator[tuple[File, ast.stmt, str]]:
    for file in sources.files.values():
        if file.path not in broken and not sources.maybe_imported_by(file).isdisjoint(broken):
            for statement in (one for one in file.imports if one in file.tree.body):
                alone = File(file.path, ast.unparse(statement))
                if paths := sources.imported_by(alone, file).intersection(broken):
                    yield file, statement, min(paths)
                    break
