"""Runs the engine over each independent part of the project, on every core."""

from __future__ import annotations

import functools
import os
from dataclasses import replace
from typing import Any

from migrator.driver import grouping
from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion, Program
from migrator.passes.workspace import Workspace
from migrator.read.project import mentions_tensorflow
from migrator.workers import spread

_PROGRESS_REPORTS = 10


def convert_graphs(workspace: Workspace) -> None:
    texts, options = workspace.sources, workspace.options
    extra = {"fallback": options.fallback} if options.fallback else {}
    work = functools.partial(_convert, arguments=(options.support_module, frozenset(options.unreadable)), extra=extra)
    parts = [{path: texts[path] for path in part} for part in grouping.independent_parts(texts) if part]
    parts.sort(key=lambda part: -sum(map(len, part.values())))  # The longest job must not start last.
    workers = options.workers
    # Waiting for a batch idles some workers, so there are several only when someone watches.
    batch = max(len(parts) // _PROGRESS_REPORTS, workers * 4 if workers > 1 else 1) if options.progress else len(parts)
    done, total = 0, sum(map(len, parts))
    while parts:
        jobs, parts = parts[:batch], parts[batch:]
        for conversion in spread(work, jobs, workers, died=lambda part: _failed(part, "its process died")):
            _merge(workspace, conversion)
        done += sum(map(len, jobs))
        if options.progress:
            options.progress(done, total)


def _convert(part: dict[str, str], arguments: tuple[str, frozenset[str]], extra: dict[str, Any]) -> Conversion:
    try:
        return grouping.convert(part, *arguments, **extra)
    except Exception as error:
        if os.environ.get("TF2_MIGRATE_DEBUG"):
            raise
        return _failed(part, f"{type(error).__name__}: {error}")


def _failed(part: dict[str, str], cause: str) -> Conversion:
    path = next((path for path, text in part.items() if mentions_tensorflow(text)), min(part))
    message = f"tf2-migrate failed on this file or one tied to it ({cause}); they are unchanged. Please report this"
    finding = Finding(path, 1, 1, Code.INTERNAL.value, message)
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
