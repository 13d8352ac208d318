"""Chooses the programs that can move to `compat.v1`, each whole or not at all, and reports on them."""

from __future__ import annotations

import ast
import posixpath
from dataclasses import replace

from migrator.analyse.off_path import maybe_imported
from migrator.analyse.sources import File, Sources
from migrator.analyse.versions import tensorflow_imports
from migrator.api import canonical, lookup
from migrator.fallback.files import CompatFile, Obstacle, uses_in
from migrator.fallback.packages import needing_mends
from migrator.fallback.places import SLIM, SUPPORT, is_private, needs_tf_keras, trains
from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion, Program
from migrator.passes.names import Names


def fall_back(project: Sources, result: Conversion, support_module: str = "tf_support") -> None:
    """Give each refused program the status "compat" and its new texts, or a finding that says why not."""
    if any(program.status == "refused" for program in result.programs):
        _Fallback(project, result, support_module).run()


def mark_candidates(project: Sources, result: Conversion, support_module: str) -> None:
    """Notes on each refused program whether `fall_back` would move it."""
    if any(program.status == "refused" for program in result.programs):
        trial = Conversion(dict(result.changed), programs=[replace(program) for program in result.programs])
        fall_back(project, trial, support_module)
        for program, tried in zip(result.programs, trial.programs, strict=True):
            program.can_fall_back = tried.status == "compat" if program.status == "refused" else None


class _Fallback:
    def __init__(self, project: Sources, result: Conversion, support_module: str) -> None:
        self.project, self.result, self.support_module = project, result, support_module
        self.names = Names(project)
        self.refused = [program for program in result.programs if program.status == "refused"]
        self.needs = {program.entry: self._files_of(program) for program in self.refused}
        reached = {path for paths in self.needs.values() for path in paths}
        # Files that a program which is native, or was so already, relies on as they are.
        self.kept = {
            path: program
            for program in sorted(result.programs, key=lambda program: program.status != "unchanged")
            if program.status != "refused" and (program.status != "unchanged" or program.entry not in reached)
            for path in program.files
        }
        self.files: dict[str, CompatFile] = {}
        self.places: dict[str, set[str]] = {}  # for each program that can move, all that it uses

    def run(self) -> None:
        for program in self.refused:
            try:
                self.places[program.entry] = self._prepare(program)
            except Obstacle as obstacle:
                self._leave(program, obstacle)
        texts = self._without_stuck_files()
        moved = [program for program in self.refused if program.entry in self.places]
        settled = {path for program in moved for path in program.files}
        others = [program for program in self.result.programs if program.entry not in self.places]
        settled -= {path for other in others if other.status != "unchanged" for path in other.files}
        self.result.changed |= texts
        self.result.findings = [one for one in self.result.findings if one.path not in settled]
        for program in moved:
            self._report(program)

    def _files_of(self, program: Program) -> list[str]:
        """A program that runs with `PYTHONPATH` set also needs the modules that only this lets it find."""
        files, paths = self.project.files, list(program.files)
        for path in paths if self._is_off_path(program) else ():
            for module in maybe_imported(files[path], files[program.entry], self.project) if path in files else ():
                paths += [one for one in self.project.program_of(module) if one not in paths]
        return paths

    def _is_off_path(self, program: Program) -> bool:
        return any(one.code == Code.OFF_PATH and one.path in program.files for one in self.result.findings)

    def _prepare(self, program: Program) -> set[str]:
        entry = self.project.files[program.entry]
        for path in self.needs[program.entry]:
            if path not in self.project.files:
                raise Obstacle(entry, entry.tree, f"it imports {path}, which is excluded or cannot be read")
            file = self.project.files[path]
            if path in self.kept:
                self._check_kept(file, program)
            elif path not in self.files:
                self.files[path] = CompatFile(self.names, file, self.support_module)
        moving = (self.files[path] for path in self.needs[program.entry] if path in self.files)
        return {place for file in moving for place in file.places}

    def _check_kept(self, file: File, program: Program) -> None:
        """It goes on importing TensorFlow 2, which also builds graphs. That is right if each name kept its meaning."""
        other = self.kept[file.path].entry
        shared = f"{other} is native and shares {file.path}; give each program its own copy"
        if file.path == program.entry or file.path in self.result.changed:
            raise Obstacle(file, file.tree, shared)
        for node, root, members in uses_in(self.names, file) if self.kept[file.path].status == "unchanged" else ():
            row = lookup(canonical(".".join([root, *members])) or "")
            if row and (row.wrapped or row.defaults or row.target.startswith((f"{SUPPORT}.", "tf.raw_ops."))):
                raise Obstacle(file, node, f"`{ast.unparse(node)}` has another meaning in TensorFlow 2, but {shared}")
        exported = {"*", *names} if (names := tensorflow_imports(file)) else set()
        for importer in (self.project.files[path] for path in program.files if path in self.project.files):
            for statement in importer.imports if importer.path not in self.kept else ():
                if isinstance(statement, ast.ImportFrom) and any(alias.name in exported for alias in statement.names):
                    stem = self.project.stem_of(statement.module or "", statement.level, importer, importer)
                    if stem is not None and self.project.path_of(stem) == file.path:
                        cause = f"this takes TensorFlow 2 from {file.path}, which the native {other} shares"
                        raise Obstacle(importer, statement, f"{cause}. Import the other names one by one")

    def _without_stuck_files(self) -> dict[str, str]:
        """The new texts. A program that stays refused stays untouched, and so holds back those that share its files."""
        while True:
            left = (other for other in self.refused if other.entry not in self.places)
            stuck = {path: other for other in left for path in other.files}
            moving = [program for program in self.refused if program.entry in self.places]
            paths = sorted({path for program in moving for path in self.needs[program.entry] if path in self.files})
            texts = {path: text for path in paths if (text := self._text(path)) != self.project.files[path].text}
            tied = texts.keys() & stuck.keys()
            held = [(one, min(shared)) for one in moving if (shared := tied.intersection(self.needs[one.entry]))]
            if not held:
                return texts
            for program, path in held:
                entry, other = self.project.files[program.entry], stuck[path].entry
                cause = f"that changes {path}, which the refused {other} depends on. Mend {other}, or --exclude it"
                self._leave(program, Obstacle(entry, entry.tree, cause))

    def _text(self, path: str) -> str:
        holders = (entry for entry in self.places if path in self.needs[entry])
        as_written = any(trains(place) for entry in holders for place in self.places[entry])
        own = self.places.get(path, ())
        return self.files[path].text(path in self.places, any(map(needs_tf_keras, own)), as_written, needing_mends(own))

    def _leave(self, program: Program, obstacle: Obstacle) -> None:
        self.places.pop(program.entry, None)
        message = f"cannot fall back to tf.compat.v1: {obstacle.cause}"
        finding = Finding(obstacle.path, obstacle.line, obstacle.column, Code.NO_COMPAT.value, message)
        self.result.findings += [finding] * (finding not in self.result.findings)

    def _report(self, program: Program) -> None:
        places, blocker = self.places[program.entry], program.blocker
        assert blocker
        supplied = {place.split(".")[1] for place in places if place.startswith(f"{SUPPORT}.")}
        for folder in self._support_folders(program.entry) if supplied else ():
            self.result.support.setdefault(folder, set()).update(supplied)
        notes = [f"{program.entry} runs on tf.compat.v1, and is not native."]
        if any(map(needs_tf_keras, places)):
            also = " and tf_slim" * any(place.startswith(SLIM) for place in places)
            notes.append(f"It needs the package{'s' * bool(also)} tf_keras{also}.")
        if private := [place for place in places if is_private(place)]:
            notes.append(f"It still uses the private {min(private)}, which a release may move.")
        if "read_data_sets" in supplied and any("set_random_seed" in place for place in places):
            notes.append("The graph's seed no longer fixes the order of MNIST batches; give read_data_sets a `seed`.")
        notes.append(f"What keeps it from being native: {blocker.code} {blocker.message}")
        self.result.findings.append(replace(blocker, code=Code.COMPAT.value, message=" ".join(notes)))
        program.status = "compat"

    def _support_folders(self, entry: str) -> set[str]:
        """A script's own folder, and the one above its package."""
        root = folder = posixpath.dirname(entry)
        while root and self.project.path_of(root) == f"{root}/__init__.py":
            root = posixpath.dirname(root)
        return {root, folder}
