"""Runs a list of passes, and sees to it that each program is changed whole or not at all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from migrator.driver.crashes import place_of
from migrator.driver.pass_order import BUILTINS, ENGINE, PYTHON2, Builtin
from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion, Program
from migrator.passes.workspace import Options, Workspace, failure
from migrator.read.project import mentions_tensorflow
from migrator.read.syntax import syntax_finding

if TYPE_CHECKING:
    from migrator.passes.base import Pass

_OF_PYTHON2 = (Code.DIVISION, Code.OLD_MEANING)  # They speak of the converted file.


def run_passes(sources: Mapping[str, str], passes: Sequence[Pass] | None, options: Options) -> Conversion:
    workspace = Workspace(sources, replace(options, inner_passes=[one for one in passes or () if one.runs_after]))
    steps: Sequence[Pass | Builtin] = BUILTINS if passes is None else [one for one in passes if not one.runs_after]
    for step in sorted(steps, key=lambda step: step.name != PYTHON2.name) if sources else ():
        _run(step, workspace)
    outcome = workspace.outcome
    outcome.changed = workspace.changed()
    _add_programs(workspace)
    _hold_back(outcome, workspace.stopped)
    untouched = {path for one in outcome.programs if one.status == "refused" for path in one.files}
    outcome.findings = [one for one in outcome.findings if one.code not in _OF_PYTHON2 or one.path not in untouched]
    for program in outcome.programs:
        if program.status == "unchanged" and not outcome.changed.keys().isdisjoint(program.files):
            program.status = "migrated"
    if not any(options.support_module in text for text in outcome.changed.values()):
        outcome.support.clear()
    return outcome


def _run(step: Pass | Builtin, workspace: Workspace) -> None:
    if step.name == PYTHON2.name:  # Even if it fails, later passes need texts that parse.
        for path in workspace.options.old_syntax.keys() & workspace.sources.keys():
            new = workspace.options.old_syntax[path]
            workspace.rebase(path, new.text, new.origins)
    before = dict(workspace.sources)
    try:
        step.transform_project(workspace)
        if workspace.sources.keys() != before.keys():
            raise ValueError("a pass cannot add or remove files")
        if not all(isinstance(text, str) for text in workspace.sources.values()):
            raise TypeError("a source must be a str")
    except Exception as error:
        workspace.sources = before
        # The pass did not finish, so all files are held back.
        path = next((path for path, text in before.items() if mentions_tensorflow(text)), min(before))
        path, line, column = place_of(error, before) or (path, 1, 1)
        workspace.report(path, line, column, Code.INTERNAL, failure(step.name, error))
        held = [path for path, text in before.items() if mentions_tensorflow(text) or text != workspace.originals[path]]
        workspace.stopped = dict.fromkeys(held, workspace.stopped[path]) | workspace.stopped
    if step.name == ENGINE.name:  # The engine checks its own output.
        return
    for path, text in before.items():
        if workspace.sources[path] != text and (fault := syntax_finding(path, workspace.sources[path])):
            workspace.sources[path] = text
            message = f"the pass {step.name} wrote code that does not parse; this program is unchanged"
            workspace.report(path, min(fault.line, text.count("\n") + 1), 1, Code.CHECK, message)


def _add_programs(workspace: Workspace) -> None:
    """Programs for the files that passes touched, where the engine has named none."""
    programs = workspace.outcome.programs
    loose = {*workspace.outcome.changed, *workspace.stopped}.difference(*(program.files for program in programs))
    if not loose:
        return
    sources = workspace.names().sources
    known = {path for program in programs for path in program.files}
    reach = {path: sources.program_of(file) for path, file in sources.files.items() if path not in known}
    for entry in sorted(reach, key=lambda path: -len(reach[path])):  # An importer reaches more than what it imports.
        if entry not in known and loose.intersection(reach[entry]):
            programs.append(Program(entry, reach[entry], "unchanged"))
            known.update(reach[entry])


def _hold_back(outcome: Conversion, stopped: Mapping[str, Finding]) -> None:
    """Take back the changes to refused programs, and refuse the programs that needed one of those changes."""
    for program in outcome.programs:
        if cause := next((stopped[path] for path in program.files if path in stopped), None):
            program.status, program.blocker, program.steps, program.plan = "refused", cause, [], ""
    refused = [program for program in outcome.programs if program.status == "refused"]
    for program in refused:
        for path in (path for path in program.files if outcome.changed.pop(path, None) is not None):
            for other in outcome.programs:
                if other.status != "refused" and path in other.files:
                    message = (
                        f"this program needs a change to {path}, which the refused program {program.entry} also uses; "
                        f"resolve that refusal, or --exclude {program.entry}"
                    )
                    other.blocker = Finding(other.entry, 1, 1, Code.BLOCKED.value, message)
                    other.status, other.steps, other.plan = "refused", [], ""
                    outcome.findings.append(other.blocker)
                    refused.append(other)
