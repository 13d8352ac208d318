"""What a migration found, and the changes that it is ready to make."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from migrator.findings import Finding
from migrator.passes.conversion import Program
from migrator.read.source import Source
from migrator.write.change import Change
from migrator.write.patch import patch


@dataclass
class Result:
    """Nothing is on disk until `write` is called. Paths are relative to `root`."""

    root: Path
    programs: list[Program]
    findings: list[Finding]
    changes: list[Change]
    # The unchanged files that the changes were derived from, as they were read.
    relied_on: dict[str, bytes] = field(default_factory=dict, repr=False)
    # Unless the whole tree was meant: the files that belong to the job, and the paths that were named.
    only: list[str] | None = None
    targets: tuple[str, ...] = ()
    # The files as they were read, so that a report can quote them.
    sources: dict[str, Source] = field(default_factory=dict, repr=False)
    # The files that were left alone because of `exclude` or .gitignore.
    excluded: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether nothing is left for a person. Warnings are allowed."""
        return all(finding.severity == "warning" for finding in self.findings) and not any(
            program.status in ("refused", "partial") for program in self.programs
        )

    def source_line(self, finding: Finding) -> str | None:
        """The line that a finding is about, as it was before the migration."""
        lines = source.shown().split("\n") if (source := self.sources.get(finding.path)) else []
        return lines[finding.line - 1] if 0 < finding.line <= len(lines) else None

    def patch(self) -> bytes:
        """A patch that `git apply` takes in `root`. Each file keeps its own encoding in it."""
        return patch(self.changes)

    def diff(self) -> str:
        """The patch as text. Bytes that are not UTF-8 become surrogate escapes."""
        return self.patch().decode("utf-8", "surrogateescape")

    def write(self, out: str | os.PathLike[str] | None = None) -> list[str]:
        """Write the whole tree to the new folder `out`, or change `root` in place; all of it or none.

        Returns the files that a copy lacks because they could not be read.
        """
        from migrator.write import copy, in_place

        if out is not None:
            return copy.write_copy(self.root, Path(out), self.changes, self.only, self.targets)
        in_place.apply(self.root, self.changes, self.relied_on)
        return []
