"""Runs the engine over each independent part of the project, on every core."""

from __future__ import annotations

import functools
import importlib
import itertools
from dataclasses import replace

from migrator.driver import grouping
from migrator.driver.crashes import DIED, crash
from migrator.passes.conversion import Conversion, Program
from migrator.passes.workspace import Options, Workspace
from migrator.read.project import mentions_tensorflow
from migrator.workers import collect_garbage, shares, spread

# Collecting a part's garbage takes a tenth of the time of converting it, and ending a process takes next to none.
_CHARACTERS_FOR_ONE_PROCESS = 1_000_000  # They leave about 150 MiB.
_OBJECTS_TO_SPARE = 7_000_000  # of earlier parts. The largest come first, and the rest seldom need their memory.
_LEAST_JOBS = 20  # for each process, so that little time is lost in waiting for the last
_Part = dict[str, str]  # the text of each file
_Job = tuple[_Part, int]  # with the number of workers that it may use in turn


def convert_graphs(workspace: Workspace) -> None:
    texts, options = workspace.sources, workspace.options
    # A custom pass may keep state, so it runs in this process.
    workers = 1 if options.inner_passes else options.workers
    parts = [{path: texts[path] for path in part} for part in grouping.independent_parts(texts, options.unreadable)]
    parts.sort(key=_size, reverse=True)  # The longest job must not start last.
    shifts = _shifts(parts, workers)
    work = functools.partial(_convert, replace(options, progress=None))
    if len(shifts) > 1:  # Forked workers then need not load libcst again and again.
        importlib.import_module("migrator.rewrite.run")
    conversions = (one for jobs in shifts for one in spread(work, jobs, workers, lambda job: _failed(job[0], DIED)))
    done, total = 0, sum(map(len, parts))
    for part, conversion in zip(parts, conversions, strict=True):
        _merge(workspace, conversion)
        done += len(part)
        if options.progress:
            options.progress(done, total)


def _size(part: _Part) -> int:
    return sum(map(len, part.values()))


def _shifts(parts: list[_Part], workers: int) -> list[list[_Job]]:
    """The jobs for one set of processes after another."""
    sizes = list(map(_size, parts))
    loads = itertools.accumulate(min(size, _CHARACTERS_FOR_ONE_PROCESS // _LEAST_JOBS) for size in sizes)
    shifts: dict[int, list[_Job]] = {}
    for part, share, load in zip(parts, shares(sizes, workers), loads, strict=True):
        shifts.setdefault(load // (workers * _CHARACTERS_FOR_ONE_PROCESS), []).append((part, share))
    return list(shifts.values())


def _convert(options: Options, job: _Job) -> Conversion:
    part, workers = job
    collect_garbage(_OBJECTS_TO_SPARE)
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
