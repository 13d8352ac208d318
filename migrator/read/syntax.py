"""Tells whether a text parses, and tells Python 2 from a plain syntax error."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from contextlib import suppress

from migrator.findings import Code, Finding
from migrator.read.symbols import symbol_table

# Tried on the line at which parsing stopped, once its strings are emptied and its comment is gone.
_PYTHON2_FORMS = {
    "a print statement": r"(^|[:;])\s*print(\s+[\w\[{%-]|\s*[\"'`])",
    "an exec statement": r"(^|[:;])\s*exec\s+[\w\"']",
    "`except X, e`": r"^\s*except\s+(\(.*\)|[\w.]+)\s*,\s*\w+\s*:",
    "`raise X, message`": r"(^|[:;])\s*raise\s+[\w.]+\s*,",
    "the operator <>": r"\w\s*<>\s*[\w\"']",
    "backquotes": r"[=(,+]\s*`[^`]+`",
    "an octal number without 0o": r"(?<![\w.])0[0-7]*[1-7][0-7]*(?![\w.])",
    "a long integer": r"(?<![\w.])(\d+|0[xX][\da-fA-F]+)[lL]\b",
    "a ur string": r"\b[uU][rR][\"']",
    "a tuple parameter": r"\blambda\s*\(|^\s*def\s+\w+\s*\(([^=()]*,)?\s*\(",
}
_STRING_OR_COMMENT = r"""(["'])(?:\\.|(?!\1)[^\\])*\1|#.*"""
_NESTING_MESSAGES = ("too many nested", "too many levels of indentation", "too many statically nested")


def syntax_finding(path: str, text: str) -> Finding | None:
    """Why the running interpreter cannot parse `text`, or None if it can."""
    with suppress(SyntaxError, RecursionError, MemoryError, ValueError):
        if symbol_table(text, path):  # It takes half as long, and accepts only what parses.
            return None
    try:
        parse(text)
    except SyntaxError as error:
        line, column = max(error.lineno or 1, 1), max(error.offset or 1, 1)
        code, message = _explain(error, "".join(text.split("\n")[line - 1 : line]))
        return Finding(path, line, column, code.value, message)
    except (RecursionError, MemoryError):
        return too_deep(path)
    except ValueError as error:
        return Finding(path, 1, 1, Code.SYNTAX.value, f"Python cannot parse this file: {error}")
    return None


def parse(text: str) -> ast.Module:
    """`ast.parse`, without the warnings about old escapes such as "\\d"."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def too_deep(path: str) -> Finding:
    return Finding(path, 1, 1, Code.LIMIT.value, "this file nests deeper than Python's parser allows; --exclude it")


def _explain(error: SyntaxError, line: str) -> tuple[Code, str]:
    if error.msg.startswith(_NESTING_MESSAGES):
        return Code.LIMIT, f"this file nests deeper than Python's parser allows ({error.msg}); flatten or --exclude it"
    code_only = re.sub(_STRING_OR_COMMENT, lambda match: (match[1] or "") * 2, line)
    forms = (form for form, pattern in _PYTHON2_FORMS.items() if re.search(pattern, code_only))
    if form := "tabs mixed with spaces" if isinstance(error, TabError) else next(forms, None):
        return Code.PYTHON2, f"this is Python 2 ({form}); let the python2 pass convert it"
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return Code.SYNTAX, f"syntax error: {error.msg}; correct it, or use a newer Python than {version} if it needs one"
