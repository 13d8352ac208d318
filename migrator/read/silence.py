"""The `# tf2-migrate: ignore[CODE]` comment. It silences warnings; a refusal cannot be silenced."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterator

from migrator.findings import Finding
from migrator.read.syntax import parse

_COMMENT = re.compile(r"#\s*tf2-migrate:\s*ignore\[([^\]]*)\]")


def is_silenced(finding: Finding, text: str) -> bool:
    """Whether a comment names the code: on a line of the finding's statement, or alone on the line above it."""
    if finding.severity != "warning" or not _COMMENT.search(text):
        return False
    is_python = finding.path.lower().endswith((".py", ".ipynb"))
    try:
        first, last = _statement_at(text, finding.line) if is_python else (finding.line, finding.line)
        comments = list(_comments(text)) if is_python else list(enumerate(text.split("\n"), 1))
    except (SyntaxError, ValueError, tokenize.TokenError):
        return False
    lines = text.split("\n")
    return any(
        finding.code in re.findall(r"\w+", codes)
        for number, comment in comments
        if first <= number <= last or (number == first - 1 and lines[number - 1].lstrip().startswith("#"))
        for codes in _COMMENT.findall(comment)
    )


def _comments(text: str) -> Iterator[tuple[int, str]]:
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return ((token.start[0], token.string) for token in tokens if token.type == tokenize.COMMENT)


def _statement_at(text: str, line: int) -> tuple[int, int]:
    """The lines of the simple statement that holds `line`, or else that line alone."""
    simple = (node for node in ast.walk(parse(text)) if isinstance(node, ast.stmt) and not hasattr(node, "body"))
    spans = ((node.lineno, node.end_lineno or node.lineno) for node in simple)
    return next(((first, last) for first, last in spans if first <= line <= last), (line, line))
