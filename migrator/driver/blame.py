"""Tells from one trace of several programs which of them are at fault, so that those need no attempt of their own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from migrator.analyse.trace import Execution, Problem, Trace
from migrator.findings import Finding
from migrator.passes.conversion import Conversion, Program
from migrator.plan.stubs import stubs_for

Programs = Mapping[str, list[str]]  # each entry point's files


@dataclass
class Failure:
    """The problems that ended one round of an attempt. The trace is empty if the analysis itself gave up."""

    problems: Sequence[Problem]
    trace: Trace


@dataclass
class Refused:
    """Why a group of programs cannot be converted together."""

    findings: list[Finding]
    # The programs that cannot be converted alone either, each with its own findings. There may be more.
    culprits: dict[str, list[Finding]] = field(default_factory=dict)
    # For others that use a refused name: their share of the first round, so that an attempt alone starts with stubs.
    first_rounds: dict[str, Failure] = field(default_factory=dict)


def blame(programs: Programs, first: Failure, last: Failure) -> Refused:
    """`first` is the round without stubs, and `last` the round that no further stub could mend."""
    result = Refused(_findings(first.problems, last))
    if len(programs) > 1:
        earlier = _by_program(first, programs)
        for entry, own in _by_program(last, programs).items():
            if own.problems and not stubs_for(own.problems, own.trace):
                known = [*earlier[entry].problems, *_in_uncalled_code(first, programs[entry])]
                result.culprits[entry] = _findings(known, own) or _as_findings(own.problems)
            elif any(_is_about_a_name(problem, first.trace) for problem in earlier[entry].problems):
                result.first_rounds[entry] = earlier[entry]
    return result


def refuse(programs: Programs, findings: Iterable[Finding]) -> Conversion:
    """Each program's blocker is the first finding in its own files, if it has any."""
    result = Conversion(findings=list(dict.fromkeys(findings)))
    for entry, paths in programs.items():
        blocker = next((finding for finding in result.findings if finding.path in paths), result.findings[0])
        result.programs.append(Program(entry, paths, "refused", blocker))
    return result


def _findings(first: Sequence[Problem], last: Failure) -> list[Finding]:
    """The problems that no stub can remove come first."""
    lasting = [problem for problem in dict.fromkeys(last.problems) if not stubs_for([problem], last.trace)]
    return sorted(_as_findings(lasting)) + _as_findings(first)


def _as_findings(problems: Iterable[Problem]) -> list[Finding]:
    return [problem.finding() for problem in problems]


def _by_program(failure: Failure, programs: Programs) -> dict[str, Failure]:
    """Each program's share: its problems, and of the trace the calls and runs, which decide on stubs."""
    problems: dict[str, list[Problem]] = {entry: [] for entry in programs}
    for problem in failure.problems:
        for entry in _programs_with(problem, failure.trace, programs):
            problems[entry].append(problem)
    traces = {entry: Trace() for entry in programs}
    for frame in failure.trace.frames:
        if frame.caller:
            traces[_entry_of(frame.caller)].frames.append(frame)
    for run in failure.trace.runs:
        traces[_entry_of(run.execution)].runs.append(run)
    return {entry: Failure(problems[entry], traces[entry]) for entry in programs}


def _programs_with(problem: Problem, trace: Trace, programs: Programs) -> list[str]:
    """The programs that surely have this problem."""
    if problem.execution:
        return [_entry_of(problem.execution)]
    holders = [entry for entry, paths in programs.items() if problem.file.path in paths]
    return holders if _is_about_a_name(problem, trace) or len(holders) == 1 else []


def _is_about_a_name(problem: Problem, trace: Trace) -> bool:
    return not problem.execution and problem.node in trace.references


def _in_uncalled_code(failure: Failure, paths: list[str]) -> list[Problem]:
    """Such code is analysed with just one of the programs that hold it, but concerns them all."""
    uncalled = (one for one in failure.problems if one.execution and one.execution.frame.speculative)
    return [problem for problem in uncalled if problem.file.path in paths]


def _entry_of(execution: Execution) -> str:
    while execution.parent:
        execution = execution.parent
    return execution.file.path
