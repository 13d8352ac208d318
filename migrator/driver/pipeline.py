"""From a path to a `Result`: read the files, run the passes, and turn their text back into bytes."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from migrator.analyse.sources import Sources
from migrator.driver import grouping
from migrator.driver.pass_order import ENGINE, INNER_PASSES, PYTHON2
from migrator.driver.pass_runner import run_passes
from migrator.driver.postprocess import postprocessed
from migrator.driver.result import Result
from migrator.driver.support_modules import second_modules, users_by_folder
from migrator.driver.unparsable import admit_python2, with_new_syntax, withhold_stranded
from migrator.errors import MigrationError, describe
from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion
from migrator.passes.workspace import Options
from migrator.read.project import Project, mentions_tensorflow, read_project
from migrator.read.selection import Paths, locate
from migrator.read.silence import is_silenced
from migrator.read.source import Source
from migrator.workers import core_count, rare_collections
from migrator.write import support_file
from migrator.write.change import Change

if TYPE_CHECKING:
    from migrator.passes.base import Pass

_CHARACTERS_WORTH_A_POOL = 30_000
_SOURCE_NAME = "main.py"


@dataclass(frozen=True)
class SourceResult:
    """`text` is the migrated script, or the original if it was refused. `support` is its tf_support.py, or empty."""

    text: str
    support: str
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        """Whether nothing is left for a person. Warnings are allowed."""
        return all(finding.severity == "warning" for finding in self.findings)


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

    `passes` replaces `default_passes()`. `exclude` holds globs of files to leave alone. `fallback="compat"` moves
    programs that would be refused to `compat.v1`. `progress(done, total)` counts files. Raises MigrationError if the
    job cannot be done at all.
    """
    if fallback not in (None, "compat"):
        raise ValueError(f'fallback must be None or "compat", not {fallback!r}')
    return run_job(
        path, passes, exclude, Options(workers=workers or core_count(), fallback=fallback, progress=progress)
    )


@rare_collections()
def run_job(path: Paths, passes: Sequence[Pass] | None, exclude: Sequence[str], options: Options) -> Result:
    passes = _checked(passes)
    root, targets = locate(path)
    if (root / ".tf2-migrate" / "unfinished").exists():
        raise MigrationError(f"a run in {root} has not finished; `tf2-migrate undo` takes it back")
    try:
        project = read_project(root, targets, exclude, options.workers)
        support_module = support_file.free_name(root, project.sources)
        # An earlier run's support module is a library to the engine, not a part of the project.
        supports = {
            name: project.sources.pop(name) for name in list(project.sources) if support_file.is_ours(root, name)
        }
        old_syntax = admit_python2(project, options.workers) if _ports_python2(passes) else {}
        headers = {path: source.header for path, source in project.sources.items()}
        options = replace(options, old_syntax=old_syntax, headers=headers)
        withhold_stranded(project, _parsable(project, options))
        while True:
            options = replace(options, support_module=support_module, unreadable=frozenset(project.withheld))
            conversion = _convert(project, passes, options)
            obstacles = {
                *_obstacles(project, conversion),
                *second_modules(project, conversion, support_module, supports),
            }
            if not obstacles:
                break
            for finding in obstacles:  # Convert again without them, so that no program is left half done.
                project.withhold(finding)
        users = users_by_folder(project, conversion, conversion.support)
        project.sources |= supports
        changes = _changes(project, conversion, options, users)
        return postprocessed(_result(project, conversion, changes), project)
    except OSError as error:
        raise MigrationError(f"cannot read {path} ({describe(error)})") from error


def migrate_source(text: str, *, passes: Sequence[Pass] | None = None) -> SourceResult:
    """Migrate one script that is held in a string. Findings call it main.py."""
    passes = _checked(passes)
    plain = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source = Source(_SOURCE_NAME, text.encode(), "utf-8-sig" if text.startswith("\ufeff") else "utf-8", plain)
    options = Options(support_file.NAME)
    if fault := source.fault(plain):
        new = with_new_syntax(source, fault) if _ports_python2(passes) else fault
        if isinstance(new, Finding):
            return SourceResult(text, "", [new])
        options = replace(options, old_syntax={_SOURCE_NAME: new})
    conversion = run_passes({_SOURCE_NAME: plain}, passes, options)
    support = ""
    if _SOURCE_NAME in conversion.changed:
        text = source.encode(conversion.changed[_SOURCE_NAME]).decode()
    if names := conversion.support.get(""):
        support = support_file.written(support_file.NAME, names, [conversion.changed.get(_SOURCE_NAME, plain)])
    return SourceResult(text, support, sorted({f for f in conversion.findings if not is_silenced(f, plain)}))


def _checked(passes: Sequence[Pass] | None) -> list[Pass] | None:
    if passes is None:
        return None
    from migrator.passes.base import Pass

    passes = list(passes)
    for each in passes:
        if not isinstance(each, Pass):
            raise TypeError(f"passes must be instances of migrator.Pass, and {each!r} is not")
        if each.runs_after and each.runs_after not in INNER_PASSES:
            known = ", ".join(INNER_PASSES)
            raise MigrationError(f"the pass {each.name} cannot run after `{each.runs_after}`; choose one of {known}")
        if each.runs_after and all(other.name != ENGINE.name for other in passes):
            raise MigrationError(f"the pass {each.name} runs within {ENGINE.name}; add `*default_passes()`")
    return passes


def _ports_python2(passes: Sequence[Pass] | None) -> bool:
    return passes is None or any(each.name == PYTHON2.name for each in passes)


def _parsable(project: Project, options: Options) -> dict[str, str]:
    return {path: options.old_syntax.get(path, source).text for path, source in project.sources.items()}


def _convert(project: Project, passes: Sequence[Pass] | None, options: Options) -> Conversion:
    texts = {path: source.text for path, source in project.sources.items()}
    if sum(len(text) for text in texts.values() if mentions_tensorflow(text)) < _CHARACTERS_WORTH_A_POOL:
        options = replace(options, workers=1)
    if (chosen := project.chosen) is None:
        return run_passes(texts, passes, options)

    near = {path for part in grouping.independent_parts(texts) if chosen.intersection(part) for path in part}
    sources = Sources(_parsable(project, options))
    for path in (chosen & texts.keys()) - near:  # These are not the engine's, but another pass may have work in them.
        near.update(sources.program_of(sources.files[path]))
    conversion = run_passes({path: text for path, text in texts.items() if path in near}, passes, options)
    tied = _tied_to(chosen, conversion)
    if not conversion.changed.keys() <= tied:
        return run_passes({path: text for path, text in texts.items() if path in tied}, passes, options)
    conversion.findings = [finding for finding in conversion.findings if finding.path in tied]
    conversion.programs = [program for program in conversion.programs if program.entry in tied]
    return conversion


def _tied_to(chosen: set[str], conversion: Conversion) -> set[str]:
    """The files of the chosen programs, and of every other program that a change to them would break."""
    tied = set(chosen)
    while True:
        shared = chosen | (tied & conversion.changed.keys())
        found = {path for program in conversion.programs if shared & set(program.files) for path in program.files}
        if found <= tied:
            return tied
        tied |= found


def _obstacles(project: Project, conversion: Conversion) -> Iterator[Finding]:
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


def _changes(project: Project, conversion: Conversion, options: Options, users: dict[str, list[str]]) -> list[Change]:
    changes, support_module = {}, options.support_module
    for path, text in conversion.changed.items():
        source, real = project.sources[path], _inside(project, path)
        changes[real] = Change(real, source.data, source.encode(text))
    wanted: dict[str, set[str]] = {}
    texts: dict[str, list[str]] = {}
    for folder, names in conversion.support.items():
        path = _inside(project, posixpath.join(folder, f"{support_module}.py"))
        wanted.setdefault(path, set()).update(names)
        texts.setdefault(path, []).extend(users[folder])
    for path, names in wanted.items():
        if names and options.lists_only and not os.path.lexists(project.root / path):
            changes[path] = Change(path, None, b"")
        elif names:
            changes[path] = _support_change(
                project, path, partial(support_file.written, support_module, names, texts[path])
            )
    return [change for _, change in sorted(changes.items()) if change.after != change.before]


def _support_change(project: Project, path: str, write: Callable[[str | None], str]) -> Change:
    if source := project.sources.get(path):
        return Change(path, source.data, source.encode(write(source.text)))
    if os.path.lexists(project.root / path):
        raise MigrationError(f"{path} must be extended, but is excluded or does not parse; repair it and run again")
    return Change(path, None, write(None).encode())


def _inside(project: Project, path: str) -> str:
    real = project.real_path(path)
    if real is None:
        raise MigrationError(f"{path} is a link out of the project; replace it by a copy and run again")
    return real


def _result(project: Project, conversion: Conversion, changes: list[Change]) -> Result:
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
