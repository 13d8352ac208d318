"""Finds, by its text alone, what a piece of code may use of the support module. It errs towards too much."""

from __future__ import annotations

import functools
import re

# A name after a dot, or at the start of a string: `getattr` takes those.
_MEMBER = re.compile(r"""(?:\.[\s\\]*|['"])([^\W\d]\w*)""")
_COMPUTED = re.compile(
    r"""(?:get|has)attr\((?![\w.]+,\s*(['"])\w+\1\s*[,)])|(?<![\w.])(?:dir|eval|exec)\(|getmembers\(|attrgetter\("""
)
_COMPUTING = ("attr(", "dir(", "eval(", "exec(", "getmembers(", "attrgetter(")  # far quicker to rule out


@functools.lru_cache(maxsize=1024)  # A library is asked about for each folder that uses it.
def mentioned_members(text: str) -> frozenset[str]:
    return frozenset(_MEMBER.findall(text))


def computes_names(text: str) -> bool:
    """Whether the code may reach a member whose name it does not spell."""
    return any(word in text for word in _COMPUTING) and _COMPUTED.search(text) is not None


def imported_from(module: str, text: str) -> frozenset[str] | None:
    """The words that follow `from module import`, or None if the text does not import the module at all."""
    if module not in text or not re.search(rf"\b(?:from|import)\s+[\w.]*\b{module}\b", text):
        return None
    clauses = re.findall(rf"from(?<=\bfrom)\s+[\w.]*\b{module}\s+import\s*(\([^)]*|(?:\\\n|.)*)", text)
    return frozenset(word for clause in clauses for word in re.findall(r"\w+", clause))
