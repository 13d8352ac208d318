"""Prints changes as a patch for `git apply`.

The headers are plain `---` and `+++` lines. Under a `diff --git` header, git reads paths from the top of the
repository, and silently skips every file when the project is a sub-folder of one.
"""

from __future__ import annotations

import difflib
import io
import os
import re
from collections.abc import Iterable, Iterator

from migrator.write.change import Change


def patch(changes: Iterable[Change]) -> bytes:
    return b"".join(line for change in changes for line in _file_patch(change))


def _file_patch(change: Change) -> Iterator[bytes]:
    old_name = b"/dev/null" if change.before is None else _name("a/" + change.path)
    # Like git, BytesIO ends lines at "\n" only.
    old, new = (io.BytesIO(data or b"").readlines() for data in (change.before, change.after))
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, old_name, _name("b/" + change.path)):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _name(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = re.sub(rb'["\\\x00-\x1f]', lambda match: b"\\%03o" % match[0][0], name)
    if escaped != name:
        return b'"' + escaped + b'"'
    return name + b"\t" if b" " in name else name
