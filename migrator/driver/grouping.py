"""The engine's entry: finds the programs in sources held in memory, and decides which are converted together."""

from __future__ import annotations

import functools
import os
import posixpath
import re
import sys
from collections.abc import Collection, Iterable, Mapping

from migrator.analyse.sources import Sources
from migrator.analyse.versions import is_tf1
from migrator.driver.attempt import attempt
from migrator.driver.blame import Failure, Programs, Refused, refuse
from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion, Program

_MAY_CHANGE = re.compile(r"tensorflow|\btf\.|\.run\(|\.eval\(|\bsess")
_LOADS_GRAPH = "import_meta_graph"
_STACK_DEPTH = 6000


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
    imports = {path: project.maybe_imported_by(file) for path, file in project.files.items()}
    importers: dict[str, list[str]] = {}
    for path, imported in imports.items():
        for other in imported:
            importers.setdefault(other, []).append(path)
    changing = [path for path, text in sources.items() if _MAY_CHANGE.search(text) or _LOADS_GRAPH in text]
    tying = _reached([*changing, *unreadable], importers)
    readers = {file.folder for file in project.files.values() if _LOADS_GRAPH in file.text}
    links: dict[str, set[str]] = {}
    for path, file in project.files.items():
        if path in tying:
            links[path] = {path, *imports[path] & tying}
            if file.folder in readers and (_LOADS_GRAPH in file.text or "Saver" in file.text):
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


def convert(
    sources: Mapping[str, str],
    support_module: str = "tf_support",
    unreadable: Collection[str] = (),
    fallback: str | None = None,
) -> Conversion:
    project = Sources(sources, unreadable)
    programs = _find_programs(project)
    changing = {path for path, text in sources.items() if _MAY_CHANGE.search(text)}
    grouping = _Grouping(project, programs, support_module)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _STACK_DEPTH))
    try:
        result = Conversion()
        for group in _components({entry: changing.intersection(paths) for entry, paths in programs.items()}):
            result.add(grouping.convert_tied(group))
        grouping.keep_graph_writers(result)
    finally:
        sys.setrecursionlimit(limit)
    if fallback:
        from migrator.fallback import fall_back

        fall_back(project, result, support_module)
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
    def __init__(self, project: Sources, programs: Programs, support_module: str) -> None:
        self.project, self.programs, self.support_module = project, programs, support_module
        self._is_tf1 = functools.cache(is_tf1)
        self._groups: list[tuple[list[str], Conversion]] = []

    def convert_tied(self, entries: list[str]) -> Conversion:
        """Programs that share files are converted together, or not at all.

        A program is in three attempts at most: with all the others; alone, unless that showed it to be at fault; and
        with those that no refused program holds back.
        """
        whole = self._attempt(entries)
        if isinstance(whole, Conversion) or len(entries) == 1:
            return self._settle(entries, whole)
        alone = {
            entry: Refused(whole.culprits[entry])
            if entry in whole.culprits and self._has_tf1([entry])
            else self._attempt([entry], whole.first_rounds.get(entry))
            for entry in entries
        }
        result, rest = self._hold_back(alone)
        if len(rest) == len(entries):  # They only fail together.
            return self._settle(entries, whole)
        if rest:
            result.add(self._settle(rest, alone[rest[0]] if len(rest) == 1 else self._attempt(rest)))
        return result

    def _hold_back(self, alone: Mapping[str, Conversion | Refused]) -> tuple[Conversion, list[str]]:
        """Refuses the culprits, and whoever would change a file of a refused program. Also gives the rest."""
        result = Conversion()
        causes: dict[str, str] = {}
        for entry, outcome in alone.items():
            if isinstance(outcome, Refused):
                causes[entry] = entry
                result.add(refuse(self._programs_of([entry]), outcome.findings))
        held_back = list(causes)
        for stuck in held_back:  # It grows as programs are held back in turn.
            for entry, outcome in alone.items():
                shared = outcome.changed.keys() & self.programs[stuck] if isinstance(outcome, Conversion) else None
                if shared and entry not in causes:
                    causes[entry] = cause = causes[stuck]
                    held_back.append(entry)
                    reason = f"that changes {min(shared)}, which the refused {cause} depends on"
                    result.add(self._blocked([entry], reason, cause))
        return result, [entry for entry in alone if entry not in causes]

    def _settle(self, entries: list[str], outcome: Conversion | Refused) -> Conversion:
        if isinstance(outcome, Refused):
            return refuse(self._programs_of(entries), outcome.findings)
        self._groups.append((entries, outcome))
        return outcome

    def keep_graph_writers(self, result: Conversion) -> None:
        """Migrated code writes no `.meta` file, so a script that loads one holds back those beside it that save."""
        unchanged = [file for path, file in self.project.files.items() if path not in result.changed]
        readers = [file for file in unchanged if _LOADS_GRAPH in file.text]
        for entries, conversion in self._groups:
            folders = {posixpath.dirname(entry) for entry in entries}
            reader = next((file for file in readers if file.folder in folders), None)
            if reader and _saves_checkpoints(conversion):
                result.changed = {path: text for path, text in result.changed.items() if path not in conversion.changed}
                result.findings = [finding for finding in result.findings if finding not in conversion.findings]
                result.programs = [program for program in result.programs if program.entry not in entries]
                reason = f"{reader.path} loads a .meta file, which only TensorFlow 1 writes"
                result.add(self._blocked(entries, reason, "that script"))
        kept = [conversion for _, conversion in self._groups if conversion.changed.keys() <= result.changed.keys()]
        supported = {folder for conversion in kept for folder in conversion.support}
        result.support = {folder: names for folder, names in result.support.items() if folder in supported}

    def _blocked(self, entries: list[str], reason: str, cause: str) -> Conversion:
        message = f"this could be migrated, but {reason}; mend {cause}, or --exclude it"
        findings = [Finding(entry, 1, 1, Code.BLOCKED.value, message) for entry in entries]
        return refuse(self._programs_of(entries), findings)

    def _attempt(self, entries: list[str], first: Failure | None = None) -> Conversion | Refused:
        if not self._has_tf1(entries):
            return Conversion(programs=[Program(entry, self.programs[entry], "unchanged") for entry in entries])
        try:
            return attempt(self.project, self._programs_of(entries), self.support_module, first)
        except Exception as error:  # Like any refusal, it holds back only the programs that it must.
            return Refused([crash(entries[0], error)])

    def _has_tf1(self, entries: list[str]) -> bool:
        files = self.project.files
        return any(self._is_tf1(files[path]) for entry in entries for path in self.programs[entry] if path in files)

    def _programs_of(self, entries: list[str]) -> Programs:
        return {entry: self.programs[entry] for entry in entries}


def crash(path: str, error: Exception) -> Finding:
    """The finding for a fault of the engine itself."""
    if os.environ.get("TF2_MIGRATE_DEBUG"):
        raise error
    cause = f"{type(error).__name__}: {error}"
    message = f"tf2-migrate failed on this file or one tied to it ({cause}); they are unchanged. Please report this"
    return Finding(path, 1, 1, Code.INTERNAL.value, message)


def _saves_checkpoints(conversion: Conversion) -> bool:
    has_saver = any("Checkpoints" in names for names in conversion.support.values())
    return has_saver and any(".save(" in text for text in conversion.changed.values())
