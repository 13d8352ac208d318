"""Reads a project. A file that cannot be read becomes a finding, and the rest goes on."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from migrator.findings import Code, Finding
from migrator.read.discover import discover, is_excluded
from migrator.read.source import Source, decode
from migrator.read.syntax import syntax_finding, too_deep
from migrator.workers import spread

MAX_FILE_BYTES = 8 * 1024 * 1024
_BYTES_WORTH_A_POOL = 500_000


@dataclass
class Project:
    root: Path
    sources: dict[str, Source] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # Files that the engine does not get, and that no migrated program may import.
    withheld: set[str] = field(default_factory=set)
    excluded: set[str] = field(default_factory=set)

    def withhold(self, finding: Finding) -> None:
        self.sources.pop(finding.path, None)
        self.withheld.add(finding.path)
        self.findings.append(finding)

    def real_path(self, path: str) -> str | None:
        """Where `path` is once links are followed, or None if that is outside the project."""
        real = Path(os.path.realpath(self.root / path))
        return real.relative_to(self.root).as_posix() if real.is_relative_to(self.root) else None


def read_folder(root: Path, exclude: Sequence[str], workers: int, folders: Collection[str] | None = None) -> Project:
    """Every Python file under `root`. `folders` limits which of its own sub-folders are entered."""
    project = Project(root)
    for found in discover(root, folders):
        if isinstance(found, Finding):
            if not is_excluded(found.path, exclude):
                project.findings.append(found)
            continue
        source = read_file(root, found)
        if is_excluded(found, exclude):
            project.excluded.add(found)
            if isinstance(source, Source) and mentions_tensorflow(source.text):
                project.withheld.add(found)
        elif isinstance(source, Finding):
            project.withhold(source)
        else:
            project.sources[found] = source
    project.sources = dict(sorted(project.sources.items()))
    _withhold_unparsable(project, workers)
    return project


def read_around(script: Path, exclude: Sequence[str], workers: int) -> Project:
    """The files beside `script`, and the sub-folders that they name: its folder may be a whole home directory."""
    present = {entry.name for entry in os.scandir(script.parent)}
    folders: set[str] = set()
    while True:
        project = read_folder(script.parent, exclude, workers, folders)
        named = {
            word
            for source in project.sources.values()
            for line in re.findall(r"^.*(?:import |sys\.path).*$", source.text, re.MULTILINE)
            for word in re.findall(r"[\w-]+", line)
        }
        if named & present <= folders:
            return project
        folders |= named & present


def read_file(root: Path, path: str) -> Source | Finding:
    def finding(code: Code, message: str) -> Finding:
        return Finding(path, 1, 1, code.value, message)

    try:
        status = (root / path).stat()
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait forever.
            return finding(Code.UNREADABLE, "this is a pipe, socket or device, not a file; --exclude it")
        if status.st_size > MAX_FILE_BYTES:
            return finding(Code.LIMIT, f"this file is larger than {MAX_FILE_BYTES >> 20} MiB; split or --exclude it")
        return decode(path, (root / path).read_bytes())
    except OSError as error:
        cause = error.strerror
        if error.errno == errno.ELOOP:
            cause = "it is a symbolic link in a loop"
        elif error.errno == errno.ENOENT and os.path.islink(root / path):
            cause = "it is a symbolic link to nothing"
        return finding(Code.UNREADABLE, f"cannot read this file: {cause}; repair or --exclude it")


def mentions_tensorflow(text: str) -> bool:
    return "tensorflow" in text


def _withhold_unparsable(project: Project, workers: int) -> None:
    sources = list(project.sources.values())
    if sum(len(source.data) for source in sources) < _BYTES_WORTH_A_POOL:
        workers = 1
    jobs = [(source.path, source.text) for source in sources]
    for finding in spread(_check, jobs, workers, died=lambda job: too_deep(job[0])):
        if finding:
            project.withhold(finding)


def _check(job: tuple[str, str]) -> Finding | None:
    return syntax_finding(*job)
