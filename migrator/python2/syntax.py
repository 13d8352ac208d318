"""The first stage: rewrites what Python 3 cannot parse, and nothing else."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from fissix.pgen2 import token

from migrator.python2 import fixers
from migrator.python2.text import OnlyRenamed, Traced
from migrator.read.syntax import parse

# Each fixer, and a pattern without which it has no work.
_FIXERS = {
    "repr": "`",
    "ne": "<>",
    "numliterals": r"\b0\d|[\da-fA-F][lL]\b",
    "paren": r"\bfor\b",
    "tuple_params": r"\blambda\b[^:]*\(|\bdef\s+\w+\s*\([^:]*\(",
    "except": r"\bexcept\b.*,",
    "raise": r"\braise\b.*,",
    "exec": r"\bexec\b",
    "print": r"\bprint\b",
}
_STRING = re.compile(r"(\w*)(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\.", re.DOTALL)


def with_new_syntax(text: str, header: str = "") -> Traced:
    """Raises SyntaxError if Python 2 could not parse it either. `header` holds a notebook's `__future__` imports."""
    futures = " ".join(re.findall(r"from __future__ import (?:\([^)]*|.*)", f"{header}\n{text}"))
    tree = fixers.parse(text, "print_function" in futures)
    _rename_keywords(tree)
    with suppress(SyntaxError):
        parse(renamed := fixers.written(tree, Traced.of(text)).text)
        return OnlyRenamed(renamed, Traced.of(text).origins)
    for leaf in tree.leaves():
        if leaf.type == token.STRING:
            leaf.value = _literal(leaf.value, "unicode_literals" in futures)
    wanted = [name for name, pattern in _FIXERS.items() if re.search(pattern, text)]
    fixers.run(tree, [name for name in wanted if name != "print" or _prints_by_statement(tree)])
    new = fixers.written(tree, Traced.of(text))
    return Traced(_with_even_indents(new.text), new.origins)


def _prints_by_statement(tree: fixers.Tree) -> bool:
    """Otherwise the tree is of the grammar in which `print` is a function, and a bare `print` is its name."""
    prints = (leaf for leaf in tree.leaves() if leaf.value == "print")
    return all(leaf.parent.type != fixers.pygram.python_symbols.power for leaf in prints)


def _literal(literal: str, all_are_unicode: bool) -> str:
    match = _STRING.match(literal)
    assert match
    prefix, body = match[1].lower(), match[2]
    if prefix == "ur":
        return _ESCAPE.sub(_cooked, body) if re.search(r"\\[uU]", body) else "r" + body
    if not prefix and not all_are_unicode:  # These were no escapes in a byte string.
        return _ESCAPE.sub(lambda found: "\\" * (found[0][1] in "uUN") + found[0], body)
    if prefix == "b" and not body.isascii():
        return "b" + "".join(chr(byte) if byte < 128 else f"\\x{byte:02x}" for byte in body.encode())
    return literal


def _cooked(escape: re.Match[str]) -> str:
    """A `ur` string was raw but for its \\u escapes."""
    return escape[0] if escape[0][1] in "uU" else re.sub(r"""[\\'"]""", r"\\\g<0>", escape[0])


def _rename_keywords(tree: fixers.Tree) -> None:
    for leaf in tree.leaves():
        if leaf.type == token.NAME and leaf.value in ("async", "await"):
            leaf.value += "_"


def _with_even_indents(text: str) -> str:
    """Python 2 took a tab to the next multiple of 8. Where the two kinds are mixed, the rarer gives way if it can."""
    try:
        parse(text)
    except IndentationError:
        lines = text.split("\n")
        indents = {row: lines[row].removesuffix(lines[row].lstrip(" \t")) for row in _first_rows(text)}
        are_tabs_usual = sum(("\t" in indent) - (" " in indent) for indent in indents.values()) > 0
        uses_tabs = are_tabs_usual and not any(len(indent.expandtabs(8)) % 8 for indent in indents.values())
        for row, indent in indents.items():
            spaces = indent.expandtabs(8)
            lines[row] = (spaces.replace(" " * 8, "\t") if uses_tabs else spaces) + lines[row][len(indent) :]
        return "\n".join(lines)
    except SyntaxError:
        pass
    return text


def _first_rows(text: str) -> Iterator[int]:
    """The index of each line on which a statement starts."""
    tree = fixers.parse(text, prints_by_function=True)
    leaves = [leaf for leaf in tree.leaves() if leaf.type not in (token.INDENT, token.DEDENT)]
    return (leaf.lineno - 1 for last, leaf in pairwise(leaves) if last.type == token.NEWLINE and leaf.value)
