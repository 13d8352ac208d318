"""The engine: analyse, plan, rewrite and check, over sources held in memory."""

from __future__ import annotations

import ast
import difflib
import posixpath
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from migrator.analyse.programs import analyse
from migrator.analyse.sources import File, Sources
from migrator.analyse.trace import Problem, Refusal, Trace
from migrator.analyse.versions import is_tf1
from migrator.check.output import check
from migrator.conversion import Conversion, Program, StepInfo
from migrator.findings import Code, Finding
from migrator.plan.planner import plan
from migrator.plan.retries import Restate
from migrator.plan.stubs import stubs_for
from migrator.rewrite.files import rewrite

_MAY_CHANGE = re.compile(r"tensorflow|\btf\.|\.run\(|\.eval\(|\bsess")
_LOADS_GRAPH = "import_meta_graph"
_MAX_STUB_ROUNDS = 12
_STACK_DEPTH = 6000


def _components(links: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """The keys, grouped so that those which share any link are together."""
    holders: dict[str, list[str]] = {}
    for key, shared in links.items():
        for link in shared:
            holders.setdefault(link, []).append(key)
    groups, seen = [], set()
    for first in links:
        group = [first] * (first not in seen)
        seen.add(first)
        for key in group:
            fresh = [other for link in links[key] for other in holders.pop(link, ()) if other not in seen]
            group += dict.fromkeys(fresh)
            seen.update(fresh)
        groups += [sorted(group)] * bool(group)
    return groups


def independent_parts(sources: Mapping[str, str]) -> list[list[str]]:
    """Groups of files that can be converted apart. It goes by import lines alone, so that it needs no parsing."""
    project = Sources(sources)
    readers = {file.folder for file in project.files.values() if _LOADS_GRAPH in file.text}
    links: dict[str, set[str]] = {}
    for path, file in project.files.items():
        links[path] = {path, *project.maybe_imported_by(file)}
        if file.folder in readers and (_LOADS_GRAPH in file.text or "Saver" in file.text):
            links[path].add(f"{file.folder}/")
    return [part for part in _components(links) if any("tensorflow" in sources[path] for path in part)]


def convert(
    sources: Mapping[str, str],
    support_module: str = "tf_support",
    unreadable: Collection[str] = (),
    fallback: str | None = None,
) -> Conversion:
    project = Sources(sources, unreadable)
    imported = {path for file in project.files.values() for path in project.imported_by(file, file)}
    entries = [file for path, file in project.files.items() if path not in imported or file.has_main_guard]
    programs = {file.path: project.program_of(file) for file in entries}
    for path in project.files.keys() - {path for paths in programs.values() for path in paths}:  # An import cycle.
        programs[path] = project.program_of(project.files[path])
    changing = {path for path, text in sources.items() if _MAY_CHANGE.search(text)}
    programs = {
        entry: paths
        for entry, paths in sorted(programs.items())
        if any("tensorflow" in sources.get(path, "tensorflow") for path in paths)
    }
    engine = _Engine(project, programs, support_module)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _STACK_DEPTH))
    try:
        result = Conversion()
        for group in _components({entry: changing.intersection(paths) for entry, paths in programs.items()}):
            result.add(engine.convert_tied(group))
        result = engine.keep_graph_writers(result)
    finally:
        sys.setrecursionlimit(limit)
    if fallback:
        from migrator.fallback import fall_back

        fall_back(project, result, support_module)
    return result


class _Engine:
    def __init__(self, project: Sources, programs: dict[str, list[str]], support_module: str) -> None:
        self.project, self.programs, self.support_module = project, programs, support_module
        self._attempts: dict[tuple[str, ...], Conversion] = {}
        self.groups: list[tuple[list[str], Conversion]] = []

    def convert_tied(self, entries: list[str]) -> Conversion:
        """Programs that share files are converted together, or not at all."""
        whole = self._attempt(entries)
        if len(entries) > 1 and any(program.status == "refused" for program in whole.programs):
            alone = {entry: self._attempt([entry]) for entry in entries}
            refused = [entry for entry in entries if alone[entry].programs[0].status == "refused"]
            if refused:
                return self._convert_the_rest(entries, refused, alone)
        self.groups.append((entries, whole))
        return whole

    def _convert_the_rest(self, entries: list[str], refused: list[str], alone: dict[str, Conversion]) -> Conversion:
        result = Conversion()
        causes = {entry: entry for entry in refused}
        for entry in refused:
            result.add(alone[entry])
        for stuck in refused:  # It grows as programs are held back in turn.
            for entry in entries:
                if entry not in causes and (shared := sorted(alone[entry].changed.keys() & set(self.programs[stuck]))):
                    causes[entry] = cause = causes[stuck]
                    refused.append(entry)
                    message = f"this could be migrated, but that changes {shared[0]}, which the refused {cause} depends on; mend {cause}, or --exclude it"
                    result.add(self._refusal([entry], [Finding(entry, 1, 1, Code.BLOCKED.value, message)]))
        if rest := [entry for entry in entries if entry not in causes]:
            result.add(self.convert_tied(rest))
        return result

    def keep_graph_writers(self, result: Conversion) -> Conversion:
        """Migrated code writes no `.meta` file, so a script that loads one holds back the script beside it that saves."""
        readers = [
            file
            for file in self.project.files.values()
            if _LOADS_GRAPH in file.text and file.path not in result.changed
        ]
        for entries, conversion in self.groups:
            saves = any("Checkpoints" in names for names in conversion.support.values()) and any(
                ".save(" in text for text in conversion.changed.values()
            )
            reader = next(
                (file for file in readers for entry in entries if posixpath.dirname(entry) == file.folder), None
            )
            if saves and reader:
                message = f"this could be migrated, but {reader.path} loads a .meta file, which only TensorFlow 1 writes; mend that script, or --exclude it"
                result.changed = {path: text for path, text in result.changed.items() if path not in conversion.changed}
                result.findings = [finding for finding in result.findings if finding not in conversion.findings]
                result.programs = [program for program in result.programs if program.entry not in entries]
                result.add(
                    self._refusal(entries, [Finding(entry, 1, 1, Code.BLOCKED.value, message) for entry in entries])
                )
        kept = {
            folder
            for _, conversion in self.groups
            if conversion.changed.keys() <= result.changed.keys()
            for folder in conversion.support
        }
        result.support = {folder: names for folder, names in result.support.items() if folder in kept}
        return result

    def _refusal(self, entries: list[str], findings: list[Finding]) -> Conversion:
        findings = list(dict.fromkeys(findings))
        programs = [
            Program(
                entry,
                self.programs[entry],
                "refused",
                next((one for one in findings if one.path in self.programs[entry]), findings[0]),
            )
            for entry in entries
        ]
        return Conversion(findings=findings, programs=programs)

    def _attempt(self, entries: list[str]) -> Conversion:
        if tuple(entries) not in self._attempts:
            self._attempts[tuple(entries)] = self._convert_restating(entries)
        return self._attempts[tuple(entries)]

    def _convert_restating(self, entries: list[str]) -> Conversion:
        project = self.project
        while True:
            try:
                return _at_original_lines(self._convert_as_written(entries, project), project, self.project)
            except Restate as request:
                project = project.with_text(request.file.path, request.text)

    def _convert_as_written(self, entries: list[str], project: Sources) -> Conversion:
        starts = [project.files[entry] for entry in entries]
        files = [
            project.files[path]
            for path in dict.fromkeys(path for entry in entries for path in self.programs[entry])
            if path in project.files
        ]
        if not any(map(is_tf1, files)):
            return Conversion(programs=[Program(entry, self.programs[entry], "unchanged") for entry in entries])
        stubs: dict[ast.stmt, str] = {}
        stubbed: list[Problem] = []
        first: list[Problem] = []
        for _ in range(_MAX_STUB_ROUNDS):
            trace = None
            try:
                trace = analyse(project, starts, stubs)
                return self._carry_out(entries, files, trace, stubs, stubbed)
            except RecursionError:
                first = [
                    Problem(
                        starts[0],
                        starts[0].tree,
                        Code.LIMIT,
                        "this program nests calls or expressions too deeply to analyse",
                    )
                ]
                break
            except Refusal as refusal:
                first = first or list(refusal.problems)
                more = stubs_for(refusal.problems, trace) if trace else None
                if not more or more[0].keys() <= stubs.keys():
                    first = [*more_blocking(refusal.problems, trace), *first]
                    break
                stubs |= more[0]
                stubbed += more[1]
        return self._refusal(entries, [problem.finding() for problem in first])

    def _carry_out(
        self, entries: list[str], files: list[File], trace: Trace, stubs: dict[ast.stmt, str], stubbed: list[Problem]
    ) -> Conversion:
        made = plan(trace, files, stubs)
        stars = {file: self._star_names(file, trace) for file in files}
        written = rewrite(files, made.edits, self.support_module, stars)
        defined = {file: self._star_names_after(file, written, files) for file in written}
        everything = "\n".join(text for text, _ in written.values())
        if problems := [
            problem for file, (text, _) in written.items() if (problem := check(file, text, defined[file], everything))
        ]:
            raise Refusal(*problems)
        result = Conversion({file.path: text for file, (text, _) in written.items()})
        result.findings = sorted({problem.finding() for problem in [*made.warnings, *stubbed]})
        for entry in entries:
            paths = self.programs[entry]
            names = {name for file, (_, used) in written.items() if file.path in paths for name in used}
            for folder in self._support_folders(entry, trace) if names else ():
                result.support.setdefault(folder, set()).update(names)
            steps = [
                StepInfo(
                    step.name,
                    step.home.file.path,
                    sorted({(d.run.file.path, d.run.node.lineno) for d in step.demands if d.run}),
                )
                for step in made.steps
                if step.home.file.path in paths
            ]  # type: ignore[attr-defined]
            blocker = next((problem.finding() for problem in stubbed if problem.file.path in paths), None)
            is_changed = any(path in result.changed for path in paths)
            result.programs.append(
                Program(
                    entry, paths, "partial" if blocker else "migrated" if is_changed else "unchanged", blocker, steps
                )
            )
        return result

    def _support_folders(self, entry: str, trace: Trace) -> Iterator[str]:
        """Where Python looks first: a script's own folder, and the one above a package, for `-m` and for importers."""
        file = self.project.files[entry]
        root = file.folder
        while root and self.project.path_of(root) == f"{root}/__init__.py":
            root = posixpath.dirname(root)
        yield root
        if root != file.folder and (
            file.has_main_guard or any(run.file is file and not run.frame.speculative for run in trace.runs)
        ):
            yield file.folder

    def _star_names(self, file: File, trace: Trace) -> set[str]:
        """The names that a file has without binding them itself."""
        return {
            read.name
            for read in trace.reads
            if read.file is file and read.definitions[0].file is not file and isinstance(read.node, ast.Name)
        }

    def _star_names_after(self, file: File, written: dict[File, tuple[str, set[str]]], files: list[File]) -> set[str]:
        if "import *" not in written[file][0]:
            return set()
        return {
            name
            for other in files
            if other is not file
            for name in re.findall(r"\w+", written[other][0] if other in written else other.text)
        }


def _at_original_lines(result: Conversion, restated: Sources, original: Sources) -> Conversion:
    def moved(finding: Finding) -> Finding:
        new, old = (one.files[finding.path].text.split("\n") for one in (restated, original))
        if len(new) == len(old):
            return finding
        blocks = difflib.SequenceMatcher(None, new, old, autojunk=False).get_opcodes()
        start, first, last = next((i, j, k) for _, i, end, j, k in blocks if finding.line <= end)
        return replace(finding, line=min(first + finding.line - start, max(last, first + 1)))

    if restated is not original:
        result.findings = list(map(moved, result.findings))
        for program in result.programs:
            program.blocker = program.blocker and moved(program.blocker)
    return result


def more_blocking(problems: Iterable[Problem], trace: Trace | None) -> list[Problem]:
    """Those that no stub can remove come first."""
    return sorted((one for one in problems if not trace or not stubs_for([one], trace)), key=lambda one: one.finding())
