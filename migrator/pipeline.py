"""From a path to a `Result`: read the files, run the engine, and turn its text back into bytes."""

from __future__ import annotations

import functools
import os
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from migrator import convert as engine
from migrator.errors import MigrationError, describe
from migrator.findings import Code, Finding
from migrator.read.project import Project, mentions_tensorflow, read_project
from migrator.read.selection import Paths, locate
from migrator.result import Result
from migrator.review import reviewed
from migrator.workers import core_count, spread
from migrator.write import support_file
from migrator.write.change import Change

if TYPE_CHECKING:
    from migrator.passes.base import Pass

_CHARACTERS_WORTH_A_POOL = 30_000


def migrate(
    path: Paths,
    *,
    passes: Sequence[Pass] | None = None,
    exclude: Sequence[str] = (),
    workers: int | None = None,
    fallback: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Result:
    """Migrate a folder, a script with what it imports, or a list of such paths, in memory.

    `exclude` holds globs of files to leave alone. Raises MigrationError if the job cannot be done at all.
    """
    root, targets = locate(path)
    workers = workers or core_count()
    if (root / ".tf2-migrate" / "unfinished").exists():
        raise MigrationError(f"a run in {root} has not finished; `tf2-migrate undo` takes it back")
    try:
        project = read_project(root, targets, exclude, workers)
        support_module = support_file.free_name(root, project.sources)
        # An earlier run's support module is a library to the engine, not a part of the project.
        supports = {
            name: project.sources.pop(name) for name in list(project.sources) if support_file.is_ours(root, name)
        }
        while True:
            conversion = _convert(project, support_module, workers)
            obstacles = list(_obstacles(project, conversion))
            if not obstacles:
                break
            for finding in obstacles:  # Convert again without them, so that no program is left half done.
                project.withhold(finding)
        project.sources |= supports
        return reviewed(_result(project, conversion, _changes(project, conversion, support_module)), project)
    except OSError as error:
        raise MigrationError(f"cannot read {path} ({describe(error)})") from error


def migrate_source(text: str) -> Result:
    """Migrate one script that is held in a string."""
    raise NotImplementedError


def _convert(project: Project, support_module: str, workers: int) -> engine.Conversion:
    texts = {path: source.text for path, source in project.sources.items()}
    work: Callable[[dict[str, str]], engine.Conversion]
    work = functools.partial(_convert_part, support_module=support_module, unreadable=frozenset(project.withheld))
    parts = [{path: texts[path] for path in part} for part in engine.independent_parts(texts) if part]
    if project.chosen is not None:
        parts = [part for part in parts if project.chosen & part.keys()]
        work = functools.partial(_convert_chosen, chosen=project.chosen, work=work)

    parts.sort(key=lambda part: -sum(map(len, part.values())))  # The longest job must not start last.
    if sum(len(text) for text in texts.values() if mentions_tensorflow(text)) < _CHARACTERS_WORTH_A_POOL:
        workers = 1
    merged = engine.Conversion()
    for conversion in spread(work, parts, workers, died=lambda part: _failed(part, "its process died")):
        merged.changed |= conversion.changed
        merged.findings += conversion.findings
        merged.programs += conversion.programs
        for folder, names in conversion.support.items():
            merged.support.setdefault(folder, set()).update(names)
    return merged


def _convert_chosen(
    part: dict[str, str], chosen: set[str], work: Callable[[dict[str, str]], engine.Conversion]
) -> engine.Conversion:
    conversion = work(part)
    tied = _tied_to(chosen, conversion)
    if not conversion.changed.keys() <= tied:
        return work({path: text for path, text in part.items() if path in tied})
    conversion.findings = [finding for finding in conversion.findings if finding.path in tied]
    conversion.programs = [program for program in conversion.programs if program.entry in tied]
    return conversion


def _convert_part(part: dict[str, str], support_module: str, unreadable: Collection[str]) -> engine.Conversion:
    try:
        return engine.convert(part, support_module, unreadable)
    except Exception as error:
        if os.environ.get("TF2_MIGRATE_DEBUG"):
            raise
        return _failed(part, f"{type(error).__name__}: {error}")


def _failed(part: dict[str, str], cause: str) -> engine.Conversion:
    path = next((path for path, text in part.items() if mentions_tensorflow(text)), min(part))
    message = f"tf2-migrate failed on this file or one tied to it ({cause}); they are unchanged. Please report this"
    finding = Finding(path, 1, 1, Code.INTERNAL.value, message)
    return engine.Conversion(findings=[finding], programs=[engine.Program(path, sorted(part), "refused", finding)])


def _tied_to(chosen: set[str], conversion: engine.Conversion) -> set[str]:
    """The files of the chosen programs, and of every other program that a change to them would break."""
    tied = set(chosen)
    while True:
        shared = chosen | (tied & conversion.changed.keys())
        found = {path for program in conversion.programs if shared & set(program.files) for path in program.files}
        if found <= tied:
            return tied
        tied |= found


def _obstacles(project: Project, conversion: engine.Conversion) -> Iterator[Finding]:
    """A finding for each changed file that could not be written."""
    names: dict[str | None, list[str]] = {}
    for path in project.sources if conversion.changed else ():
        names.setdefault(project.real_path(path), []).append(path)
    for real, paths in names.items():
        for path in (path for path in paths if path in conversion.changed):
            text, cause = conversion.changed[path], None
            if real is None:
                cause = "it is a link out of the project; migrate a folder that holds its target, or copy it in"
            elif real not in paths or any(conversion.changed.get(other) != text for other in paths):
                cause = f"it is also {real} by a link, and the names need different changes; replace the link by a copy"
            else:
                cause = project.sources[path].obstacle(text)
            if cause:
                yield Finding(path, 1, 1, Code.UNREADABLE.value, f"cannot change this file: {cause}")


def _changes(project: Project, conversion: engine.Conversion, support_module: str) -> list[Change]:
    changes = {}
    for path, text in conversion.changed.items():
        source, real = project.sources[path], _inside(project, path)
        changes[real] = Change(real, source.data, source.encode(text))
    wanted: dict[str, set[str]] = {}
    for folder, names in conversion.support.items():
        wanted.setdefault(_inside(project, posixpath.join(folder, f"{support_module}.py")), set()).update(names)
    for path, names in wanted.items():
        if names:
            changes[path] = _support_change(project, path, names)
    return [change for _, change in sorted(changes.items()) if change.after != change.before]


def _support_change(project: Project, path: str, names: set[str]) -> Change:
    from migrator.bundle import bundle

    if source := project.sources.get(path):
        return Change(path, source.data, source.encode(support_file.extended(source.text, bundle(names))))
    if os.path.lexists(project.root / path):
        raise MigrationError(f"{path} must be extended, but is excluded or does not parse; repair it and run again")
    return Change(path, None, (support_file.HEADER + bundle(names)).encode())


def _inside(project: Project, path: str) -> str:
    real = project.real_path(path)
    if real is None:
        raise MigrationError(f"{path} is a link out of the project; replace it by a copy and run again")
    return real


def _result(project: Project, conversion: engine.Conversion, changes: list[Change]) -> Result:
    used = {path for program in conversion.programs for path in program.files}
    changed = {change.path for change in changes}
    findings, only = project.findings, None
    if project.chosen is not None:
        supports = {path for path in project.sources if support_file.is_ours(project.root, path)}
        only = sorted(project.chosen | used | supports)
        only += sorted({real for path in only if (real := project.real_path(path))} - set(only))
        # A neighbour that cannot be read matters only if it stopped this script.
        causes = " ".join(finding.message for finding in conversion.findings)
        findings = [finding for finding in findings if finding.path in only or finding.path in causes]
    return Result(
        root=project.root,
        programs=sorted(conversion.programs, key=lambda program: program.entry),
        findings=sorted({*findings, *conversion.findings}),
        changes=changes,
        relied_on={path: project.sources[path].data for path in used - changed if path in project.sources},
        only=only,
        targets=project.targets,
    )
