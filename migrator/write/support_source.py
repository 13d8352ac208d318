"""Reads the source of `migrator.support` as definitions, each with the names that it uses.

The support package imports TensorFlow, so it is only read, never imported. Its top-level names are unique, its modules
import each other by `from migrator.support.x import name`, and a top-level statement only defines names.
"""

from __future__ import annotations

import ast
import functools
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from migrator.write.mentions import mentioned_members

_PACKAGE = "migrator.support"
_ROOT = Path(__file__).parent.with_name("support")
_DEFINITION = re.compile(r"\n(?:(?:def|class) (\w+)|(\w+(?:, \w+)*)(?:: [^=\n]+)? = )")
_NEXT_STATEMENT = re.compile(r"\n[^\s)\]}]")
_MEMBER = re.compile(r"\n    (?:def (\w+)|(\w+(?:(?:, | = )\w+)*)(?:: | = ))")
_TALL_SIGNATURE = re.compile(r"^( *)(def \w+\()\n((?:\1    .+,\n)+)\1(\).*:)$", re.MULTILINE)
_ALIAS = re.compile(r" +\w+ = (\w+)")  # a second name for another member
_WIDTH = 120
_DIRECTIVE = re.compile(r"  # bundle: (.*)")


class Home(NamedTuple):
    path: Path
    offset: int  # of the line break before the line that names it


class Import(NamedTuple):
    """One name that comes from outside the support package."""

    module: str
    member: str  # empty for `import module`
    alias: str

    @property
    def clause(self) -> str:
        return (self.member or self.module) + (f" as {self.alias}" if self.alias else "")


@dataclass(eq=False)
class Piece:
    """A statement, with the comments above it. The text of a class whose members come one by one is only its head."""

    text: str
    names: list[str]
    is_block: bool
    members: list[Piece] = field(default_factory=list)
    condition: str = ""  # a member that is bundled only together with this name
    is_for_project: bool = False  # a member that the support code never uses, though it mentions that name

    @functools.cached_property
    def globals_read(self) -> frozenset[str]:
        """The module-level names that it uses, in its annotations too."""

        def walk(table: symtable.SymbolTable) -> Iterator[str]:
            yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global())
            if table.get_type() == "class":  # a class body may read a global, and then bind the same name
                yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced())
            for child in table.get_children():
                yield from walk(child)

        text = self.text + "\n    pass" if self.members else self.text
        # In a class, a member's own name is not taken for a global.
        return frozenset(walk(symtable.symtable(f"class _:\n{text}" if text[0] == " " else text, "<support>", "exec")))

    @functools.cached_property
    def mentions(self) -> frozenset[str]:
        alias = _ALIAS.fullmatch(self.text)
        return frozenset([alias[1]]) if alias else mentioned_members(self.text)


@dataclass
class Header:
    """What a file has above its definitions."""

    summary: str
    imports: dict[str, list[Import]] = field(default_factory=dict)
    borrowed: dict[str, Path] = field(default_factory=dict)


@functools.cache
def _texts() -> dict[Path, str]:
    return {path: path.read_text(encoding="utf-8") for path in sorted(_ROOT.rglob("*.py"))}


@functools.cache
def member_names() -> frozenset[str]:
    """Every name that a member of a class may have, and some more."""
    found = (names for text in _texts().values() for pair in _MEMBER.findall(text) for names in pair)
    return frozenset(name for names in found for name in names.split(", ") + names.split(" = "))


@functools.cache
def homes() -> dict[str, Home]:
    """Of each top-level name. A pattern finds them, since parsing every file would slow each run."""
    return {
        name: Home(path, found.start())
        for path, text in _texts().items()
        for found in _DEFINITION.finditer(text)
        for name in (found[1] or found[2]).split(", ")
    }


def defined_names(node: ast.stmt) -> list[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)]


def _add_import(module: Header, node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        if isinstance(node, ast.Import):
            found = Import(alias.name, "", alias.asname or "")
        elif (node.module or "").startswith(_PACKAGE):
            module.borrowed[alias.name] = homes()[alias.name].path
            continue
        else:
            found = Import(node.module or "", alias.name, alias.asname or "")
        module.imports.setdefault(alias.asname or alias.name.partition(".")[0], []).append(found)


def _filled(signature: re.Match[str]) -> str:
    """A signature with as many parameters to a line as fit. TF1's are long, and one a line would bury the code."""
    indent, opening, parameters, closing = signature.groups()
    rows: list[str] = []
    for line in parameters.splitlines():
        if rows and len(joined := f"{rows[-1]} {line.strip()}") <= _WIDTH:
            rows[-1] = joined
        else:
            rows.append(line)
    return "\n".join([indent + opening, *rows, indent + closing])


def _piece(node: ast.stmt, lines: list[str]) -> Piece:
    start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
    while start and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    directive = found[1] if (found := _DIRECTIVE.search(lines[node.lineno - 1])) else ""
    end, members = node.end_lineno, []
    if isinstance(node, ast.ClassDef) and directive == "members in use":
        has_docstring = ast.get_docstring(node) is not None
        end = node.body[0].end_lineno if has_docstring else node.lineno
        members = [_piece(member, lines) for member in node.body[has_docstring:]]
    text = _TALL_SIGNATURE.sub(_filled, _DIRECTIVE.sub("", "\n".join(lines[start:end])))
    is_block = isinstance(node, (ast.FunctionDef, ast.ClassDef))
    condition = directive.removeprefix("with ") if directive.startswith("with ") else ""
    return Piece(text, defined_names(node), is_block, members, condition, directive == "for the project")


@functools.cache
def statement_at(home: Home) -> tuple[ast.stmt, list[str]]:
    """One definition, parsed alone, and the lines that its positions count. Those start after a blank one."""
    text = _texts()[home.path]
    following = _NEXT_STATEMENT.search(text, home.offset + 1)
    source = text[text.rindex("\n\n", 0, home.offset + 1) : following.start() if following else None]
    return ast.parse(source).body[-1], source.split("\n")


@functools.cache
def piece_at(home: Home) -> Piece:
    return _piece(*statement_at(home))


@functools.cache
def header_of(path: Path) -> Header:
    text = _texts()[path]
    first = _DEFINITION.search(text)
    tree = ast.parse(text[: text.rindex("\n\n", 0, first.start() + 1)] if first else text)
    header = Header((ast.get_docstring(tree) or path.stem).partition("\n")[0])
    for node in tree.body:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            _add_import(header, node)
    return header
