"""The engine's entry: finds the programs in sources held in memory, and decides which are converted together."""

from __future__ import annotations

import contextlib
import functools
import itertools
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from migrator.analyse.off_path import named_in
from migrator.analyse.sources import Sources
from migrator.analyse.versions import is_tf1
from migrator.driver.attempt import attempt
from migrator.driver.blame import Failure, Programs, Refused, refuse
from migrator.driver.crashes import DIED, crash
from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion, Program
from migrator.passes.workspace import Options
from migrator.workers import on_deep_stack, shares, spread

_MAY_CHANGE = re.compile(r"tensorflow|\btf\.|\.run\(|\.eval\(|\bsess")
_CHARACTERS_TRIED_ALONE = 400_000  # at one go, of the programs of a refused group
_USUAL = Options()


def _components(links: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """The keys, grouped so that those which share any link are together."""
    holders: dict[str, list[str]] = {}
    for key, shared in links.items():
        for link in shared:
            holders.setdefault(link, []).append(key)
    groups, seen = [], set()
    for first in links:
        if first in seen:
            continue
        group = [first]
        seen.add(first)
        for key in group:
            fresh = [other for link in links[key] for other in holders.pop(link, ()) if other not in seen]
            group += dict.fromkeys(fresh)
            seen.update(fresh)
        groups.append(sorted(group))
    return groups


def independent_parts(sources: Mapping[str, str], unreadable: Collection[str] = ()) -> list[list[str]]:
    """Groups of files that can be converted apart. It goes by import lines alone, so that it needs no parsing.

    A file that cannot change, and imports none that can, ties nothing: it is in each group that imports it.
    """
    project = Sources(sources, unreadable)
    imports = {path: project.maybe_imported_by(file) | named_in(file, project) for path, file in project.files.items()}
    importers: dict[str, list[str]] = {}
    for path, imported in imports.items():
        for other in imported:
            importers.setdefault(other, []).append(path)
    changing = [path for path, file in project.files.items() if _MAY_CHANGE.search(file.text) or file.loads_meta_graph]
    tying = _reached([*changing, *unreadable], importers)
    readers = {file.folder for file in project.files.values() if file.loads_meta_graph}
    links: dict[str, set[str]] = {}
    for path, file in project.files.items():
        if path in tying:
            links[path] = {path, *imports[path] & tying}
            if file.folder in readers and (file.loads_meta_graph or "Saver" in file.text):
                links[path].add(f"{file.folder}/")
    parts = (sorted(_reached(group, imports) & sources.keys()) for group in _components(links))
    return [part for part in parts if any("tensorflow" in sources[path] for path in part)]


def _reached(starts: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    reached, pending = set(), list(starts)
    while pending:
        if (path := pending.pop()) not in reached:
            reached.add(path)
            pending += edges.get(path, ())
    return reached


def convert(sources: Mapping[str, str], options: Options = _USUAL) -> Conversion:
    project = Sources(sources, options.unreadable)
    grouping = _Grouping(project, _find_programs(project), options)
    result = Conversion()
    pieces = on_deep_stack(lambda: grouping.convert_groups(options.workers))
    for piece in grouping.keep_graph_writers(list(grouping.keep_named_modules(pieces))):
        result.add(piece)
    if any(program.status == "refused" for program in result.programs):
        from migrator.fallback import fall_back, mark_candidates

        if options.fallback:
            fall_back(project, result, options.support_module)
        else:
            with contextlib.suppress(Exception):  # A hint must not cost the programs that did convert.
                mark_candidates(project, result, options.support_module)
    return result


def _find_programs(project: Sources) -> Programs:
    """The programs that may use TensorFlow. One that imports a withheld file may."""
    imported = {path for file in project.files.values() for path in project.imported_by(file, file)}
    entries = [file for path, file in project.files.items() if path not in imported or file.has_main_guard]
    programs = {file.path: project.program_of(file) for file in entries}
    for path in project.files.keys() - {path for paths in programs.values() for path in paths}:  # An import cycle.
        programs[path] = project.program_of(project.files[path])
    users = {path for path, file in project.files.items() if "tensorflow" in file.text}
    users |= project.withheld - project.files.keys()
    return {entry: paths for entry, paths in sorted(programs.items()) if users.intersection(paths)}


class _Grouping:
    def __init__(self, project: Sources, programs: Programs, options: Options) -> None:
        self.project, self.programs, self.options = project, programs, options
        self._is_tf1 = functools.cache(is_tf1)

    def convert_groups(self, workers: int) -> list[Conversion]:
        """Each piece of the result holds programs that were converted together, or refused."""
        files = self.project.files
        changing = {path for path, file in files.items() if _MAY_CHANGE.search(file.text)}
        links = {entry: changing.intersection(paths) for entry, paths in self.programs.items()}
        groups = _components(links)
        sizes = [sum(len(files[path].text) for entry in group for path in links[entry]) for group in groups]
        jobs = list(zip(groups, shares(sizes, workers), strict=True))
        answers = spread(
            lambda job: self._convert_tied(*job),
            jobs,
            workers,
            died=lambda job: [self._settle(job[0], Refused([crash(job[0][0], DIED, {})]))],
        )
        return [piece for pieces in answers for piece in pieces]

    def _convert_tied(self, entries: list[str], workers: int) -> list[Conversion]:
        """Programs that share files are converted together, or not at all.

        A program is in three attempts at most: with all the others; alone, unless that showed it to be at fault; and
        with those that no refused program holds back.
        """
        whole = self._attempt(entries)
        if isinstance(whole, Conversion) or len(entries) == 1:
            return [self._settle(entries, whole)]
        alone = self._each_alone(entries, whole, workers)
        held_back = self._hold_back(alone)
        rest = [entry for entry in entries if entry not in held_back]
        together = whole if not held_back else self._attempt(rest) if len(rest) > 1 else None
        apart = [outcome for entry in rest if isinstance(outcome := alone[entry], Conversion)]
        if together is None or isinstance(together, Refused) and self._agree(apart):
            return [*held_back.values(), *apart]
        return [*held_back.values(), self._settle(rest, together)]

    @staticmethod
    def _agree(apart: list[Conversion]) -> bool:
        """Whether programs that fail together, such as an estimator and a session, change each shared file alike."""
        texts = {(path, one.changed.get(path)) for one in apart for program in one.programs for path in program.files}
        return len(texts) == len(dict(texts))

    def _each_alone(self, entries: list[str], whole: Refused, workers: int) -> dict[str, Conversion | Refused]:
        """The smallest come first. Past a budget, those that a refused program holds back in any case are not tried."""
        culprits = {entry: Refused(findings) for entry, findings in whole.culprits.items() if self._has_tf1([entry])}
        outcomes: dict[str, Conversion | Refused] = dict(culprits)
        pending = sorted((entry for entry in entries if entry not in outcomes), key=self._size_of)
        while pending:
            sizes = itertools.accumulate(map(self._size_of, pending))
            batch = pending[: max(1, sum(size <= _CHARACTERS_TRIED_ALONE for size in sizes))]
            answers = spread(
                lambda entry: self._attempt([entry], whole.first_rounds.get(entry)),
                batch,
                workers,
                died=lambda entry: Refused([crash(entry, DIED, {})]),
            )
            outcomes |= zip(batch, answers, strict=True)
            culprits |= {entry: one for entry in batch if isinstance(one := outcomes[entry], Refused)}
            if not culprits and whole.findings[0].code == Code.LIMIT:  # None is at fault, but their number.
                return dict.fromkeys(entries, whole)
            outcomes |= dict(self._untried(pending[len(batch) :], culprits))
            pending = [entry for entry in pending if entry not in outcomes]
        return {entry: outcomes[entry] for entry in dict.fromkeys([*sorted(culprits), *entries])}

    def _untried(self, entries: list[str], culprits: Collection[str]) -> Iterator[tuple[str, Refused]]:
        """The programs that share a file with a culprit, where that file cannot stay as it is."""
        files = self.project.files
        stuck = {path: one for one in sorted(culprits, reverse=True) for path in self.programs[one] if path in files}
        for entry in entries:
            if path := next((one for one in self.programs[entry] if one in stuck and self._is_tf1(files[one])), None):
                reason = f"it needs a change to {path}, which the refused {stuck[path]} depends on"
                message = f"this was not examined, since {reason}; mend {stuck[path]}, or --exclude it"
                yield entry, Refused([Finding(entry, 1, 1, Code.BLOCKED.value, message)])

    def _size_of(self, entry: str) -> int:
        return sum(len(self.project.files[path].text) for path in self.programs[entry] if path in self.project.files)

    def _hold_back(self, alone: Mapping[str, Conversion | Refused]) -> dict[str, Conversion]:
        """Refuses the culprits, and whoever would change a file of a refused program."""
        refused = {entry: self._settle([entry], one) for entry, one in alone.items() if isinstance(one, Refused)}
        causes = [(entry, entry) for entry in refused]
        for stuck, cause in causes:  # It grows as programs are held back in turn.
            for entry, outcome in alone.items():
                shared = outcome.changed.keys() & self.programs[stuck] if isinstance(outcome, Conversion) else None
                if shared and entry not in refused:
                    causes.append((entry, cause))
                    reason = f"that changes {min(shared)}, which the refused {cause} depends on"
                    refused[entry] = self._blocked([entry], reason, cause)
        return refused

    def _settle(self, entries: list[str], outcome: Conversion | Refused) -> Conversion:
        return refuse(self._programs_of(entries), outcome.findings) if isinstance(outcome, Refused) else outcome

    def keep_named_modules(self, pieces: list[Conversion]) -> Iterator[Conversion]:
        """A refused program holds back the modules that it may load by name."""
        files = self.project.files
        refused = (program for piece in pieces for program in piece.programs if program.status == "refused")
        stuck = {path: program.entry for program in refused for path in program.files if path in files}
        named = {module: entry for path, entry in stuck.items() for module in named_in(files[path], self.project)}
        for piece in pieces:
            if path := min(named.keys() & piece.changed.keys(), default=None):
                reason = f"the refused {named[path]} may load {path} by its name"
                yield self._blocked([program.entry for program in piece.programs], reason, named[path])
            else:
                yield piece

    def keep_graph_writers(self, pieces: list[Conversion]) -> Iterator[Conversion]:
        """A script that stays on TF1 and loads a `.meta` file holds back those beside it that save."""
        changed = {path for piece in pieces for path in piece.changed}
        files = self.project.files.values()
        readers = [file for file in files if file.path not in changed and file.loads_meta_graph]
        for piece in pieces:
            entries = [program.entry for program in piece.programs]
            folders = {posixpath.dirname(entry) for entry in entries}
            reader = next((file for file in readers if file.folder in folders), None)
            if reader and _saves_checkpoints(piece):
                reason = f"{reader.path} is not migrated, and loads a .meta file that TensorFlow 1 must write"
                yield self._blocked(entries, reason, "that script")
            else:
                yield piece

    def _blocked(self, entries: list[str], reason: str, cause: str) -> Conversion:
        message = f"this could be migrated, but {reason}; mend {cause}, or --exclude it"
        findings = [Finding(entry, 1, 1, Code.BLOCKED.value, message) for entry in entries]
        return refuse(self._programs_of(entries), findings)

    def _attempt(self, entries: list[str], first: Failure | None = None) -> Conversion | Refused:
        if not self._has_tf1(entries):
            return Conversion(programs=[Program(entry, self.programs[entry], "unchanged") for entry in entries])
        try:
            return attempt(self.project, self._programs_of(entries), self.options, first)
        except Exception as error:  # Like any refusal, it holds back only the programs that it must.
            return Refused([crash(entries[0], error, {path: file.text for path, file in self.project.files.items()})])

    def _has_tf1(self, entries: list[str]) -> bool:
        files = self.project.files
        return any(self._is_tf1(files[path]) for entry in entries for path in self.programs[entry] if path in files)

    def _programs_of(self, entries: list[str]) -> Programs:
        return {entry: self.programs[entry] for entry in entries}


def _saves_checkpoints(conversion: Conversion) -> bool:
    has_saver = any(name.endswith("Checkpoints") for names in conversion.support.values() for name in names)
    return has_saver and any(".save(" in text for text in conversion.changed.values())
