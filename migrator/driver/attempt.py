"""One attempt at converting a group of programs together: analyse, plan, rewrite and check."""

from __future__ import annotations

import ast
import difflib
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from migrator.analyse.programs import analyse
from migrator.analyse.repeats import hand_on_lessons
from migrator.analyse.sources import File, Sources
from migrator.analyse.trace import Problem, Refusal, Trace
from migrator.check.calls import unfit_calls
from migrator.check.imported import lost_imports
from migrator.check.output import bound_globals, check, failed
from migrator.dataflow.lists import paired
from migrator.dataflow.obstacles import line_of
from migrator.driver.blame import Failure, Programs, Refused, blame
from migrator.driver.crashes import is_debugging
from migrator.fallback.packages import without_mends
from migrator.findings import Code, Finding
from migrator.normalize.idioms import reword_idioms
from migrator.normalize.remedies import settle
from migrator.normalize.text import Batch
from migrator.passes.conversion import Conversion, Program, StepInfo
from migrator.passes.names import Names
from migrator.passes.workspace import Options
from migrator.plan.changes.api_names import name_problems
from migrator.plan.data.plan import Plan
from migrator.plan.data.printing import show
from migrator.plan.data.validation import faults_in
from migrator.plan.general.managed import general_only
from migrator.plan.general.open_questions import DECLINING, settled_at_run_time
from migrator.plan.general.planner import make_general_plan
from migrator.plan.planner import make_plan
from migrator.plan.stubs import bound_in_stubs, left_out, run_sites, stubs_for
from migrator.plan.uncut.eager import is_eager, plan_eager
from migrator.plan.uncut.estimators import estimators_beside_session, is_driven_by_estimator, plan_estimators

if TYPE_CHECKING:
    from migrator.rewrite.run import Rewritten

_MAX_STUB_ROUNDS = 12
_MAX_BATCHES = 12


def attempt(
    project: Sources, programs: Programs, options: Options, first: Failure | None = None
) -> Conversion | Refused:
    """Converts all of `programs` or none. `first` is the outcome of the round without stubs, if that is known."""
    reworded = project
    for file in (project.files[entry] for entry in programs):
        if (text := without_mends(file.text)) != file.text:
            reworded = reworded.with_text(file.path, text)
    for _ in range(_MAX_BATCHES):  # One is enough unless a rewording lies inside another, or uncovers a new obstacle.
        result = _Attempt(reworded, programs, options).convert(first if reworded is project else None)
        if not isinstance(result, Batch):
            return result if reworded is project else _at_original_lines(result, reworded, project)
        analysed = reworded
        for path, text in result.texts().items():
            reworded = reworded.with_text(path, text)
        hand_on_lessons(analysed, reworded, tuple(programs))
    file, message = project.files[path], "this would have to be reworded again and again; split the longest expressions"
    return Refused([Problem(file, file.tree, Code.LIMIT, message).finding()])


class _Attempt:
    def __init__(self, project: Sources, programs: Programs, options: Options) -> None:
        self.project, self.programs, self.options = project, programs, options
        paths = dict.fromkeys(path for paths in programs.values() for path in paths)
        self.files = [project.files[path] for path in paths if path in project.files]
        self.stubs: dict[ast.stmt, str] = {}
        self.stubbed: list[Problem] = []
        self.early = Batch()  # what a scouting pass found to reword, which spares the full pass
        self.declined: tuple[Problem, ...] = ()  # why the plain and replayed forms do not fit this round's trace

    def convert(self, first: Failure | None) -> Conversion | Refused | Batch:
        """After a refusal, it puts stubs in place of the statements at fault and tries again."""
        entries = [self.project.files[entry] for entry in self.programs]
        first = first if first and self._add_stubs(first) else None
        runs = run_sites(first.trace) if first else set()
        for _ in range(_MAX_STUB_ROUNDS):
            trace = Trace()
            try:
                trace = analyse(self.project, entries, self.stubs, ends_early=self._finds_idioms)
                if self.early.rewordings:
                    return self.early
                runs = runs or run_sites(trace)
                if len(run_sites(trace)) * 2 < len(runs):  # Each stub cut off more, and little of the program is left.
                    break
                return self._convert(trace)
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

    def _finds_idioms(self, scouted: Trace) -> bool:
        self.early = reword_idioms(scouted, is_partial=True)
        return bool(self.early.rewordings)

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

    def _convert(self, trace: Trace) -> Conversion | Refused | Batch:
        if (idioms := reword_idioms(trace)).rewordings:
            return idioms
        self.declined = ()
        try:
            return self._carry_out(trace)
        except Refusal as refusal:
            if trace.problems or not all(one.code in DECLINING for one in refusal.problems):
                raise
            self.declined = refusal.problems
        except (AssertionError, LookupError, SyntaxError, StopIteration) as error:
            if trace.problems or is_debugging():
                raise
            message = f"the tool failed ({type(error).__name__}: {error}); please report this"
            self.declined = (Problem(self.files[0], self.files[0].tree, Code.INTERNAL, message),)
        return self._carry_out(trace)

    def _carry_out(self, trace: Trace) -> Conversion | Refused | Batch:
        if not isinstance(plan := self._plan(trace), Plan):
            return plan
        for node, fault in faults_in(plan):
            message = f"the plan is faulty ({fault}), so the program is unchanged; please report this"
            raise Refusal(Problem(plan.file_of(node) or self.files[0], node, Code.CHECK, message))
        from migrator.rewrite.run import rewrite  # Loading libcst takes longer than many a refusal.

        reported: list[Finding] = []

        def report(path: str, line: int, column: int, code: Code, message: str) -> None:
            if code.severity == "error":
                raise Refusal(
                    Problem(self.project.files[path], ast.Pass(lineno=line, col_offset=column - 1), code, message)
                )
            reported.append(Finding(path, line, column, code.value, message))

        names = Names(self.project) if self.options.inner_passes else None
        custom = paired(
            (one.runs_after, partial(one._transform_trees, names=names, report=report))
            for one in self.options.inner_passes
        )
        written = rewrite(plan, self.options.support_module, _star_names(self.files, trace), custom)
        self._check({file: new.text for file, new in written.items()}, trace)
        return self._outcome(replace(plan, warnings=(*plan.warnings, *reported)), written, trace)

    def _plan(self, trace: Trace) -> Plan | Refused | Batch:
        beside_session = list(estimators_beside_session(trace, left_out(trace, self.stubs)))
        try:
            if is_eager(trace):
                return plan_eager(trace, self.files)
            if is_driven_by_estimator(trace):
                return plan_estimators(trace, self.files)
            if beside_session and len(self.programs) > 1:
                raise Refusal(*beside_session)
        except Refusal as refusal:  # It blames no program, since each may be of another kind, and gets no stubs.
            return Refused([problem.finding() for problem in refusal.problems])
        open_questions = settled_at_run_time(trace)
        unsettled = (problem for problem in trace.problems if problem not in open_questions)
        if problems := [*name_problems(trace, left_out(trace, self.stubs)), *unsettled, *beside_session]:
            raise Refusal(*problems)
        has_graph_reader = self._has_graph_reader()
        causes = self.declined or tuple(dict.fromkeys([*general_only(trace, has_graph_reader), *trace.problems]))
        if causes or self.options.forces_general_form:
            return make_general_plan(trace, self.files, self.stubs, causes, has_graph_reader)
        flow = settle(trace)
        return flow if isinstance(flow, Batch) else make_plan(flow, self.files, self.stubs)

    def _has_graph_reader(self) -> bool:
        """Whether one of the programs, or a script beside one, loads a `.meta` file."""
        folders = {posixpath.dirname(entry) for entry in self.programs}
        near = (file for file in self.project.files.values() if file.folder in folders)
        return any(file.loads_meta_graph for file in (*self.files, *near))

    def _outcome(self, plan: Plan, written: Mapping[File, Rewritten], trace: Trace) -> Conversion:
        result = Conversion({file.path: new.text for file, new in written.items()})
        result.findings = sorted({*plan.warnings, *(problem.finding() for problem in self.stubbed)})
        for entry, paths in self.programs.items():
            if names := {name for file, new in written.items() if file.path in paths for name in new.support_names}:
                for folder in self._support_folders(entry, trace):
                    result.support.setdefault(folder, set()).update(names)
            program = Program(entry, paths, "unchanged", steps=list(_steps_in(paths, plan)))
            program.plan = show(plan) if self.options.shows_plans else ""
            program.blocker = next((problem.finding() for problem in self.stubbed if problem.file.path in paths), None)
            if program.blocker:
                program.status = "partial"
            elif any(path in result.changed for path in paths):
                program.status = "migrated"
            result.programs.append(program)
        return result

    def _check(self, written: Mapping[File, str], trace: Trace) -> None:
        everything = "\n".join(text for text in written.values())
        problems, new = [], {file: File(file.path, text) for file, text in written.items()}
        has_star = any("import *" in text for text in written.values())
        offered = {name for file in self.files if has_star for name in bound_globals(new.get(file, file))}
        for file, text in written.items():
            star_names = offered if "import *" in text else set()
            if problem := check(file, new[file], star_names | bound_in_stubs(file, self.stubs), everything):
                problems.append(problem)
        unfit = [*unfit_calls(new, self.files, trace), *lost_imports(new, trace)]
        if problems := problems or [failed(file, new.get(file, file), fault) for file, fault in unfit]:
            raise Refusal(*problems)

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


def _steps_in(paths: list[str], plan: Plan) -> Iterator[StepInfo]:
    for model in plan.models:
        for step in model.steps if (file := plan.file_of(model.node)) and file.path in paths else ():
            runs = {(home.path, line_of(run)) for run in step.runs if (home := plan.file_of(run))}
            yield StepInfo(step.name, file.path if file else "", sorted(runs))


def _at_original_lines(result: Conversion | Refused, reworded: Sources, original: Sources) -> Conversion | Refused:
    def old_line(path: str, line: int) -> int:
        if path not in original.files:
            return line
        new, old = (project.files[path].text.split("\n") for project in (reworded, original))
        if len(new) == len(old):
            return line
        blocks = difflib.SequenceMatcher(None, new, old, autojunk=False).get_opcodes()
        _, new_start, _, old_start, old_end = next((block for block in blocks if line <= block[2]), blocks[-1])
        return min(old_start + line - new_start, max(old_end, old_start + 1))

    def moved(finding: Finding) -> Finding:
        return finding.moved(old_line)

    result.findings = list(map(moved, result.findings))
    if isinstance(result, Refused):
        result.culprits = {entry: list(map(moved, findings)) for entry, findings in result.culprits.items()}
        result.first_rounds = {}  # Their nodes are those of the reworded files.
    else:
        for program in result.programs:
            program.blocker = program.blocker and moved(program.blocker)
    return result
