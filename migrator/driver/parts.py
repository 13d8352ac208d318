"""Runs the engine over each independent part of the project, on every core."""

from __future__ import annotations

import functools
from dataclasses import replace

from migrator.driver import grouping
from migrator.driver.crashes import DIED, crash
from migrator.passes.conversion import Conversion, Program
from migrator.passes.workspace import Options, Workspace
from migrator.read.project import mentions_tensorflow
from migrator.workers import collect_garbage, shares, spread

# Of earlier parts. In a large tree they are freed while they are in the cache; in a small one, they mostly need not be.
_OBJECTS_TO_SPARE, _OBJECTS_TO_SPARE_IN_FEW_PARTS, _FEW_PARTS = 100_000, 3_000_000, 30
_Part = dict[str, str]  # the text of each file


def convert_graphs(workspace: Workspace) -> None:
    texts, options = workspace.sources, workspace.options
    # A custom pass may keep state, so it runs in this process.
    workers = 1 if options.inner_passes else options.workers
    parts = [{path: texts[path] for path in part} for part in grouping.independent_parts(texts, options.unreadable)]
    parts.sort(key=_size, reverse=True)  # The longest job must not start last.
    to_spare = _OBJECTS_TO_SPARE if len(parts) > _FEW_PARTS else _OBJECTS_TO_SPARE_IN_FEW_PARTS
    work = functools.partial(_convert, replace(options, progress=None), to_spare)
    jobs = list(zip(parts, shares(list(map(_size, parts)), workers), strict=True))
    conversions = spread(work, jobs, workers, died=lambda job: _failed(job[0], DIED))
    done, total = 0, sum(map(len, parts))
    for part, conversion in zip(parts, conversions, strict=True):
        _merge(workspace, conversion)
        done += len(part)
        if options.progress:
            options.progress(done, total)


def _size(part: _Part) -> int:
    return sum(map(len, part.values()))


def _convert(options: Options, to_spare: int, job: tuple[_Part, int]) -> Conversion:
    part, workers = job
    collect_garbage(to_spare)
    try:
        return grouping.convert(part, replace(options, workers=workers))
    except Exception as error:
        return _failed(part, error)


def _failed(part: _Part, error: Exception) -> Conversion:
    path = next((path for path, text in part.items() if mentions_tensorflow(text)), min(part))
    finding = crash(path, error, part)
    return Conversion(findings=[finding], programs=[Program(path, sorted(part), "refused", finding)])


def _merge(workspace: Workspace, conversion: Conversion) -> None:
    """The engine saw the output of earlier passes, but its lines must be those of the user's files."""
    outcome = workspace.outcome
    outcome.findings += map(workspace.relocated, conversion.findings)
    for program in conversion.programs:
        program.blocker = program.blocker and workspace.relocated(program.blocker)
        program.steps = [
            replace(step, runs=[(path, workspace.original_line(path, line)) for path, line in step.runs])
            for step in program.steps
        ]
        outcome.programs.append(program)
    for folder, names in conversion.support.items():
        outcome.support.setdefault(folder, set()).update(names)
    workspace.sources |= conversion.changed
