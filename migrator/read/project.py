"""Reads a project. A file that cannot be read becomes a finding, and the rest goes on."""

from __future__ import annotations

import errno
import itertools
import os
import re
import stat
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from migrator.findings import Code, Finding
from migrator.read import notebook
from migrator.read.discover import discover, is_excluded, is_within
from migrator.read.source import Source, decode
from migrator.read.syntax import too_deep
from migrator.workers import FILES_TOGETHER, spread

MAX_FILE_BYTES = 8 * 1024 * 1024
MAX_NOTEBOOK_BYTES = 256 * 1024 * 1024  # Most of it is outputs.
_BYTES_WORTH_A_POOL = 500_000


@dataclass
class Project:
    root: Path
    sources: dict[str, Source] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # Files that the engine does not get, and that no migrated program may import.
    withheld: set[str] = field(default_factory=set)
    unparsable: dict[str, Source] = field(default_factory=dict)  # those of them that may be Python 2
    excluded: set[str] = field(default_factory=set)
    # The paths that the user named, and the files in them. No targets and None stand for the whole tree.
    targets: tuple[str, ...] = ()
    chosen: set[str] | None = None

    def withhold(self, finding: Finding) -> None:
        self.sources.pop(finding.path, None)
        self.withheld.add(finding.path)
        self.findings.append(finding)

    def real_path(self, path: str) -> str | None:
        """Where `path` is once links are followed, or None if that is outside the project."""
        steps = itertools.accumulate(path.split("/"), os.path.join, initial=str(self.root))
        if not any(map(os.path.islink, itertools.islice(steps, 1, None))):
            return path
        real = Path(os.path.realpath(self.root / path))
        return real.relative_to(self.root).as_posix() if real.is_relative_to(self.root) else None


def read_project(root: Path, targets: Sequence[str], exclude: Sequence[str], workers: int) -> Project:
    """The files under `root`. With `targets`, only they, their neighbours, and the folders that those name.

    The folder of a single script may be a whole home directory.
    """
    named: set[str] = set()
    while True:
        project, passed_over = _read(root, targets, exclude, named)
        if not passed_over or not (more := passed_over & _imported_words(project)):
            break
        named |= more
    _withhold_unparsable(project, workers)
    return project


def _read(
    root: Path, targets: Sequence[str], exclude: Sequence[str], named: Collection[str]
) -> tuple[Project, set[str]]:
    project, passed_over = Project(root, targets=tuple(targets), chosen=set() if targets else None), set()
    for found in discover(root, targets, named):
        path, excluded = found.path, is_excluded(found.path, exclude)
        if project.chosen is not None and is_within(path, targets) and not getattr(found, "is_folder", False):
            project.chosen.add(path)
        if isinstance(found, Finding):
            project.findings += [] if excluded else [found]
        elif found.is_folder:
            passed_over.add(path.rpartition("/")[2])
        elif excluded or found.ignored:
            project.excluded.add(path)
            # Nothing can import a notebook.
            source = read_file(root, path) if path.lower().endswith(".py") else None
            if isinstance(source, Source) and mentions_tensorflow(source.text):
                project.withheld.add(path)
        elif isinstance(read := read_file(root, path), Finding):
            project.withhold(read)
        else:
            project.sources[path] = read
    project.sources = dict(sorted(project.sources.items()))
    return project, passed_over


def _imported_words(project: Project) -> set[str]:
    lines = (line for source in project.sources.values() for line in source.text.split("\n"))
    return {word for line in lines if "import " in line or "sys.path" in line for word in re.findall(r"[\w-]+", line)}


def read_file(root: Path, path: str) -> Source | Finding:
    def finding(code: Code, message: str) -> Finding:
        return Finding(path, 1, 1, code.value, message)

    is_notebook = path.lower().endswith(notebook.SUFFIX)
    limit = MAX_NOTEBOOK_BYTES if is_notebook else MAX_FILE_BYTES
    try:
        status = (root / path).stat()
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait forever.
            return finding(Code.UNREADABLE, "this is a pipe, socket or device, not a file; --exclude it")
        if status.st_size > limit:
            return finding(Code.LIMIT, f"this file is larger than {limit >> 20} MiB; split or --exclude it")
        return (notebook.decode if is_notebook else decode)(path, (root / path).read_bytes())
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
    if sum(len(source.text) for source in sources) < _BYTES_WORTH_A_POOL:
        workers = 1
    faults = spread(lambda one: one.fault(one.text), sources, workers, lambda one: too_deep(one.path), FILES_TOGETHER)
    for finding in faults:
        if finding:
            project.unparsable[finding.path] = project.sources[finding.path]
            project.withhold(finding)
