"""One attempt at converting a group of programs together: analyse, plan, rewrite and check."""

from __future__ import annotations

import ast
import difflib
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from migrator.analyse.programs import analyse
from migrator.analyse.sources import File, Sources
from migrator.analyse.trace import Problem, Refusal, Trace
from migrator.check.output import check
from migrator.driver.blame import Failure, Programs, Refused, blame
from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion, Program, StepInfo
from migrator.plan.planner import Plan, plan
from migrator.plan.retries import Restate
from migrator.plan.stubs import run_sites, stubs_for
from migrator.rewrite.files import rewrite

_MAX_STUB_ROUNDS = 12
_MAX_RESTATEMENTS = 200

_Written = Mapping[File, tuple[str, set[str]]]  # each file's new text, and the support names that it uses


def attempt(
    project: Sources, programs: Programs, support_module: str, first: Failure | None = None
) -> Conversion | Refused:
    """Converts all of `programs` or none. It starts over whenever the plan asks for a file in a simpler form.

    `first` is the outcome of the round without stubs, if that is known already.
    """
    restated = project
    for _ in range(_MAX_RESTATEMENTS):
        try:
            result = _Attempt(restated, programs, support_module).convert(first if restated is project else None)
        except Restate as request:
            file = project.files[request.file.path]
            restated = restated.with_text(file.path, request.text)
        else:
            return result if restated is project else _at_original_lines(result, restated, project)
    message = f"more than {_MAX_RESTATEMENTS} statements would have to be reworded; split the longest expressions here"
    return Refused([Problem(file, file.tree, Code.LIMIT, message).finding()])


class _Attempt:
    def __init__(self, project: Sources, programs: Programs, support_module: str) -> None:
        self.project, self.programs, self.support_module = project, programs, support_module
        paths = dict.fromkeys(path for paths in programs.values() for path in paths)
        self.files = [project.files[path] for path in paths if path in project.files]
        self.stubs: dict[ast.stmt, str] = {}
        self.stubbed: list[Problem] = []

    def convert(self, first: Failure | None) -> Conversion | Refused:
        """After a refusal, it puts stubs in place of the statements at fault and tries again."""
        entries = [self.project.files[entry] for entry in self.programs]
        first = first if first and self._add_stubs(first) else None
        runs = run_sites(first.trace) if first else set()
        for _ in range(_MAX_STUB_ROUNDS):
            trace = Trace()
            try:
                trace = analyse(self.project, entries, self.stubs)
                runs = runs or run_sites(trace)
                if len(run_sites(trace)) * 2 < len(runs):  # Each stub cut off more, and little of the program is left.
                    break
                return self._carry_out(trace)
            except RecursionError:
                message = "this program nests calls or expressions too deeply to analyse"
                return Refused([Problem(entries[0], entries[0].tree, Code.LIMIT, message).finding()])
            except Refusal as refusal:
                failure = Failure(refusal.problems, trace)
                first = first or failure
                if not self._add_stubs(failure):
                    return blame(self.programs, first, failure)
        assert first
        return Refused([problem.finding() for problem in first.problems])

    def _add_stubs(self, failure: Failure) -> bool:
        """Tells whether any of them is new."""
        found = stubs_for(failure.problems, failure.trace)
        if not found:
            return False
        stubs, stubbed = found
        if stubs.keys() <= self.stubs.keys():
            return False
        self.stubs |= stubs
        self.stubbed += stubbed
        return True

    def _carry_out(self, trace: Trace) -> Conversion:
        made = plan(trace, self.files, self.stubs)
        written = rewrite(self.files, made.edits, self.support_module, _star_names(self.files, trace))
        self._check(written)
        result = Conversion({file.path: text for file, (text, _) in written.items()})
        result.findings = sorted({problem.finding() for problem in [*made.warnings, *self.stubbed]})
        for entry, paths in self.programs.items():
            if names := {name for file, (_, used) in written.items() if file.path in paths for name in used}:
                for folder in self._support_folders(entry, trace):
                    result.support.setdefault(folder, set()).update(names)
            program = Program(entry, paths, "unchanged", steps=list(_steps_in(paths, made)))
            program.blocker = next((problem.finding() for problem in self.stubbed if problem.file.path in paths), None)
            if program.blocker:
                program.status = "partial"
            elif any(path in result.changed for path in paths):
                program.status = "migrated"
            result.programs.append(program)
        return result

    def _check(self, written: _Written) -> None:
        everything = "\n".join(text for text, _ in written.values())
        problems = []
        for file, (text, _) in written.items():
            star_names = self._words_outside(file, written) if "import *" in text else set()
            if problem := check(file, text, star_names, everything):
                problems.append(problem)
        if problems:
            raise Refusal(*problems)

    def _words_outside(self, file: File, written: _Written) -> set[str]:
        """At least the names that a star import can give the rewritten `file`."""
        texts = [written[other][0] if other in written else other.text for other in self.files if other is not file]
        return {word for text in texts for word in re.findall(r"\w+", text)}

    def _support_folders(self, entry: str, trace: Trace) -> Iterator[str]:
        """Where Python looks first: a script's own folder, and the one above a package, for `-m` and for importers."""
        file = self.project.files[entry]
        root = file.folder
        while root and self.project.path_of(root) == f"{root}/__init__.py":
            root = posixpath.dirname(root)
        yield root
        if root != file.folder and _is_script(file, trace):
            yield file.folder


def _is_script(file: File, trace: Trace) -> bool:
    return file.has_main_guard or any(run.file is file and not run.frame.speculative for run in trace.runs)


def _star_names(files: list[File], trace: Trace) -> dict[File, set[str]]:
    """The names that each file has without binding them itself."""
    names: dict[File, set[str]] = {file: set() for file in files}
    for read in trace.reads:
        if read.definitions[0].file is not read.file and isinstance(read.node, ast.Name) and read.file in names:
            names[read.file].add(read.name)
    return names


def _steps_in(paths: list[str], made: Plan) -> Iterator[StepInfo]:
    for step in made.steps:
        if step.home.file.path in paths:
            runs = [demand.run for demand in step.demands if demand.run]
            yield StepInfo(step.name, step.home.file.path, sorted({(run.file.path, run.line) for run in runs}))


def _at_original_lines(result: Conversion | Refused, restated: Sources, original: Sources) -> Conversion | Refused:
    def moved(finding: Finding) -> Finding:
        new, old = (project.files[finding.path].text.split("\n") for project in (restated, original))
        if len(new) == len(old):
            return finding
        blocks = difflib.SequenceMatcher(None, new, old, autojunk=False).get_opcodes()
        _, new_start, _, old_start, old_end = next(block for block in blocks if finding.line <= block[2])
        return replace(finding, line=min(old_start + finding.line - new_start, max(old_end, old_start + 1)))

    result.findings = list(map(moved, result.findings))
    if isinstance(result, Refused):
        result.culprits = {entry: list(map(moved, findings)) for entry, findings in result.culprits.items()}
        result.first_rounds = {}  # Their nodes are those of the restated files.
    else:
        for program in result.programs:
            program.blocker = program.blocker and moved(program.blocker)
    return result
