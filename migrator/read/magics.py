"""IPython's own syntax in a cell, swapped for plain Python line for line, and swapped back.

A magic becomes a call rather than a comment, since the engine keeps host calls in order and moves comments. The Python
statement after `%time` stays visible, and a trailing comment says where the prefix belongs.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from migrator.read.syntax import parse, syntax_finding

MARK = "%%tf2-migrate"

_CELL_MAGIC = re.compile(r"\s*%%(\w+).*\n?")
_PYTHON_CELLS = {"time", "timeit", "capture", "prun"}
_REST = r"(?:.*\\\n)*.*"
_TIMED = re.compile(rf"(%(?:time|timeit|prun)(?: +-[nrpls] *\w+| +-[a-z])* +)({_REST})")
_ASSIGNED = re.compile(rf"([\w.]+(?: *, *[\w.]+)* *= *)([!%]{_REST})")
# A `__future__` import may open any cell, but only the first lines of a script.
_WHOLE = re.compile(rf"[%!?]{_REST}|[\w.*]+\?\??[ \t]*$|from __future__ import [\w, ]+(?:#.*)?$", re.MULTILINE)
_AUTOMAGIC = re.compile(r"\s*(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir|env|matplotlib|load_ext) .*")
_STRING = r"""\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'"""
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|\\\n|[][(){{}}\n]", re.DOTALL)
_CALL = re.compile(rf"""(?:print|input)\(\s*["']{MARK} magic (\d+)["'],?\s*\)""")
_TAG = re.compile(rf"[ \t]*# {MARK} timed (\d+)")


@dataclass(frozen=True)
class Magic:
    text: str
    is_prefix: bool = False
    indented: bool = False

    @property
    def selects_tf1(self) -> bool:
        return bool(re.match(r"%tensorflow_version +1", self.text))


def split_header(source: str) -> tuple[str, str] | None:
    """A cell's magic and its Python body, or None if the cell is in another language."""
    if not (match := _CELL_MAGIC.match(source)):
        return "", source
    return (match[0], source[match.end() :]) if match[1] in _PYTHON_CELLS else None


def hiding_code(source: str) -> str | None:
    """The magic of this cell, if any, behind which TensorFlow code may stand."""
    if split_header(source) is None:
        imports = re.search(r"^\s*(import|from) tensorflow", source, re.MULTILINE)
        return source.split()[0] if imports else None
    match = re.search(r"^\s*(%run)\s", source, re.MULTILINE)
    return match[1] if match else None


def mask(body: str, kept: list[Magic]) -> str:
    """`body` as Python with the same line numbers. What was taken out is appended to `kept`."""

    def call(function: str, text: str) -> str:
        kept.append(Magic(text))
        return f'{function}({chr(10) * text.count(chr(10))}"{MARK} magic {len(kept) - 1}")'

    if _AUTOMAGIC.fullmatch(body) and syntax_finding("", body):
        return call("print", body)
    code, position = "", 0
    while position < len(body):
        start = len(body) - len(body[position:].lstrip(" \t"))
        code += body[position:start]
        if (match := _TIMED.match(body, start)) and not syntax_finding("", match[2]):
            kept.append(Magic(match[1], is_prefix=True, indented=start > position))
            code, position = f"{code}{match[2]}  # {MARK} timed {len(kept) - 1}", match.end()
        elif match := _ASSIGNED.match(body, start):
            timed = _TIMED.match(match[2])
            if timed and not syntax_finding("", match[1] + timed[2]):
                kept.append(Magic(match[1] + timed[1], is_prefix=True, indented=start > position))
                code += f"{match[1]}{timed[2]}  # {MARK} timed {len(kept) - 1}"
            else:
                code += match[1] + call("input", match[2])
            position = match.end()
        elif match := _WHOLE.match(body, start):
            code, position = code + call("print", match[0]), match.end()
        else:
            position = _end_of_statement(body, start)
            code += body[start:position]
    return code


def require_all(text: str, kept: Sequence[Magic]) -> None:
    """Raise ValueError unless each magic stands in `text` once, at the end of a line."""
    found = [int(match[1]) for match in _CALL.finditer(text) if text[match.end() : match.end() + 1] in ("\n", "")]
    for index, magic in enumerate(kept):
        if not magic.is_prefix and found.count(index) != 1:
            raise ValueError(f"the new code has no place for `{magic.text.splitlines()[0]}`")


def restore(code: str, kept: Sequence[Magic]) -> str:
    """The reverse of `mask`, after the engine has had its turn. `%tensorflow_version 1.x` is left out."""
    code = _restore_prefixes(code, kept)
    for match in reversed(list(_CALL.finditer(code))):
        magic, head, tail = kept[int(match[1])], code[: match.start()], code[match.end() :]
        if not magic.selects_tf1:
            code = head + magic.text + tail
        else:  # Inside a block, something must take its place.
            code = head + tail.removeprefix("\n") if head[-1:] in ("", "\n") else f"{head}pass{tail}"
    return code.strip("\n")


def _restore_prefixes(code: str, kept: Sequence[Magic]) -> str:
    if not _TAG.search(code):
        return code
    lines: list[str | None] = list(code.split("\n"))
    statements = list(_statements(parse(code), in_function=False))
    for number, line in enumerate(code.split("\n"), 1):
        if not (tag := _TAG.search(line)):
            continue
        magic, line = kept[int(tag[1])], _TAG.sub("", line)
        lines[number - 1] = line or None
        for statement, in_function in statements:
            is_one_line = statement.lineno == number or not hasattr(statement, "body")
            # In a function that it was moved to, a timed assignment would no longer bind its name.
            if statement.end_lineno == number and is_one_line and (magic.indented or not in_function):
                text = line.lstrip() if statement.lineno == number else ast.unparse(statement)
                target = magic.text.partition("%")[0]
                if text.startswith(target):
                    indent = (lines[statement.lineno - 1] or "")[: statement.col_offset]
                    lines[statement.lineno - 1 : number] = [None] * (number - statement.lineno + 1)
                    lines[number - 1] = indent + magic.text + text[len(target) :]
                break
    return "\n".join(line for line in lines if line is not None)


def _statements(node: ast.AST, in_function: bool) -> Iterator[tuple[ast.stmt, bool]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child, in_function
        if not isinstance(child, ast.expr):
            yield from _statements(child, in_function or isinstance(child, ast.FunctionDef))


def _end_of_statement(body: str, start: int) -> int:
    """Where the next logical line begins: a `%` inside brackets or a string is no magic."""
    depth = 0
    for token in _TOKEN.finditer(body, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(body)
