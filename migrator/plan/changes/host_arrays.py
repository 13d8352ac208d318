"""TensorFlow 1 copied an array that it was given. An optimizer now keeps the array itself."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Read
from migrator.analyse.values import Host
from migrator.dataflow.facts import Facts
from migrator.plan.data.changes import Change, Convert


def copy_changing_arrays(facts: Facts) -> Iterator[Change]:
    for made in facts.trace.specials:
        if made.kind == "optimizer" and isinstance(made.site, ast.Call):
            given = [*made.site.args, *(one.value for one in made.site.keywords)]
            yield from (Convert(one, "copy.copy") for one in given if any(map(_changes, facts.reads_at.get(one, ()))))


def _changes(read: Read) -> bool:
    if not isinstance(read.value, Host) or not read.value.origin.startswith("numpy."):
        return False
    return any(change.end > read.time for change in read.value.root.changes)
