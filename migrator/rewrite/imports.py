"""Gives each import that the new code asks for a free name, and writes the import statements."""

from __future__ import annotations

import ast
import re
import symtable

from migrator.analyse.sources import File
from migrator.plan.edits import END_MARK, IMPORT_MARK, MODEL_MARK
from migrator.rewrite.symbols import is_global, symbol_table
from migrator.rewrite.text import STRING_BREAK, STRING_OR_COMMENT, may_hold_code
from migrator.rewrite.wrapping import WIDTH, packed

_IMPORT = re.compile(f"{IMPORT_MARK}([^{END_MARK}]*){END_MARK}")
_SELF_ALIAS = re.compile(f"(?m)^(\\w+) = {IMPORT_MARK}\\1{END_MARK}\\n")
_NAME = re.compile(f"(?<![\\w.{IMPORT_MARK}])[^\\W\\d]\\w*")
_TOP_IMPORT = re.compile(r"(?m)^(?:import [^\n]*|from \S+ import (?:\([^)]*\)[^\n]*|(?:[^\n]*\\\n)*[^\n]*))\n")
_MODEL = re.compile(f"{MODEL_MARK}(\\w+){END_MARK}")
_DEFINITION = re.compile(r"(?m)^(?:def|class) ")
_FLAGS = re.compile(r"\b(?:flags|FLAGS)\b")
_OPENING = re.compile(r"(?:[ \t]*(?:#[^\n]*)?\n)*(?:[rRuU]?(?:\"\"\"[^\n]*\"\"\"|'''[^\n]*''')[ \t]*\n)?")


def _tensorflow_name(file: File) -> str | None:
    """The name that the file's own first import gives TensorFlow, at the top level."""
    aliases = [alias for statement in file.tree.body if isinstance(statement, ast.Import) for alias in statement.names]
    names = [
        alias.asname or alias.name
        for alias in aliases
        if alias.name == "tensorflow" or alias.asname and alias.name.startswith("tensorflow.compat.v")
    ]
    return min(names, key=len, default=None)


def with_imports(
    text: str, file: File, files: list[File], support_module: str, star_names: set[str]
) -> tuple[str, set[str]]:
    """The final text of one of `files`, and the names that it takes from the support module."""
    text = _MODEL.sub(r"\1", text)
    claimed = set(_SELF_ALIAS.findall(text))  # `flags = tf.app.flags` is the import itself now.
    if claimed:
        text = _SELF_ALIAS.sub("", text)
    wanted = sorted({*_IMPORT.findall(text), *claimed})
    taken = (_clashes(text, wanted, file) | star_names) - claimed
    names: dict[str, str] = {}
    statements, supplied = [], []
    for key in wanted:
        if key == "tf":
            names[key], statement = _import_tensorflow(text, file, taken)
        elif key.endswith(":"):
            names[key], statement = _import_module(key.rstrip(":"), text, taken)
        else:
            names[key], statement = _free_name(key, taken), None
            supplied.append(key)
        if statement:
            statements.append(statement)
    support = _import_from(support_module, [_aliased(key, names[key]) for key in supplied]) if supplied else ""
    text = _IMPORT.sub(lambda found: names[found[1]], _insert(text, statements, support, files))
    if (shorter := _without_idle_tensorflow(text, file)) != text and not _shares_tensorflow(file, files):
        text = shorter
    return text.replace(STRING_BREAK, "\n"), set(supplied)


def _numbered(name: str) -> list[str]:
    return [f"{name}_{number}" for number in range(2, 99)]


def _free_name(name: str, taken: set[str]) -> str:
    if name not in taken:
        return name
    return next(other for other in (f"tf_{name}", *_numbered(name)) if other not in taken)


def _aliased(name: str, alias: str) -> str:
    return name if alias == name else f"{name} as {alias}"


def _import_tensorflow(text: str, file: File, taken: set[str]) -> tuple[str, str | None]:
    """TensorFlow's name in the new text, and the statement that imports it if there is none yet."""
    if own := _tensorflow_name(file):
        imported = re.search(r"(?m)^import .*\btensorflow\b", text)
        is_late = imported and f"@{IMPORT_MARK}tf{END_MARK}" in text[: imported.start()]  # A class comes before it.
        return own, f"import {_aliased('tensorflow', own)}" if is_late else None
    candidates = ("tf", "tensorflow", *_numbered("tf"))
    name = next(name for name in candidates if name not in taken or not _assigns(file, name))
    if re.search(f"(?m)^import tensorflow as {name}\\b", text):
        return name, None
    return name, f"import {_aliased('tensorflow', name)}"


def _import_module(module: str, text: str, taken: set[str]) -> tuple[str, str | None]:
    if re.search(f"(?m)^import {module}$", text):
        return module, None
    name = _free_name(module, taken)
    return name, f"import {_aliased(module, name)}"


def _import_from(module: str, members: list[str]) -> str:
    head = f"from {module} import "
    line = head + ", ".join(members)
    if len(line) <= WIDTH:
        return line
    rows = packed(members, " " * (len(head) + 1), WIDTH)
    return f"{head}(" + "\n".join(rows).lstrip() + ")"


def _without_idle_tensorflow(text: str, file: File) -> str:
    """Drops `import tensorflow` if the migration took its last use."""
    name = _tensorflow_name(file)
    if not name:
        return text
    line = f"import tensorflow(?: as {name})?\n"
    if _mentions(re.sub(f"(?m)^{line}", "", text), name):
        return text
    if not any(isinstance(node, ast.Name) and node.id == name for node in file.parents):
        return text
    return re.sub(f"(?m)(?:\\A|(?<=\n\n)){line}\n(?!\n)|^{line}", "", text)  # One that stood alone takes a blank along.


def _mentions(text: str, name: str) -> bool:
    word = re.compile(rf"\b{name}\b")
    for found in re.finditer(f"{word.pattern}|{STRING_OR_COMMENT.pattern}", text, re.DOTALL):
        if found[0] == name or (may_hold_code(found[0]) and word.search(found[0])):
            return True
    return False


def _shares_tensorflow(file: File, files: list[File]) -> bool:
    """Whether another file may get its `tf` from this one."""
    stem = file.path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    texts = (other.text for other in files if f"{stem}.tf" in other.text or f"{stem} import " in other.text)
    return any(re.search(rf"{re.escape(stem)}(\.tf\b| import (\*|.*\btf\b))", text) for text in texts)


def _clashes(text: str, wanted: list[str], file: File) -> set[str]:
    """The names that an import cannot have. A wanted one is free unless the new text binds it where it is needed."""
    plain = {key.rstrip(":") for key in wanted if key != "tf"}
    doubtful = {name for name in plain - {"tf"} if _has_name(text, name)}
    if not doubtful:
        return file.identifiers - plain
    trial = _IMPORT.sub(lambda found: f"_wanted_{found[1].rstrip(':')}", text).replace(STRING_BREAK, "\n")
    try:
        top = symbol_table(trial, file.path)
    except SyntaxError:
        return set(_NAME.findall(text))  # The check reports it.
    at_top = doubtful.intersection(top.get_identifiers())
    return (file.identifiers - plain) | at_top | _clashes_within(top, doubtful, set())


def _has_name(text: str, name: str) -> bool:
    at = text.find(name)
    while at >= 0:
        if (found := _NAME.match(text, at)) and found[0] == name:
            return True
        at = text.find(name, at + 1)
    return False


def _clashes_within(table: symtable.SymbolTable, doubtful: set[str], hidden: set[str]) -> set[str]:
    """The doubtful names that a scope uses as globals, or that a local hides where the import is needed."""
    identifiers = table.get_identifiers()
    symbols = [table.lookup(name) for name in doubtful if name in identifiers]
    own = {symbol.get_name() for symbol in symbols if symbol.is_local()}
    found = {name for name in hidden | own if f"_wanted_{name}" in identifiers}
    found.update(symbol.get_name() for symbol in symbols if is_global(symbol))
    inherited = hidden if isinstance(table, symtable.Class) else hidden | own
    return found.union(*(_clashes_within(child, doubtful, inherited) for child in table.get_children()))


def _assigns(file: File, name: str) -> bool:
    """Whether the name is a variable or a parameter anywhere in the file."""
    for node in file.parents:
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
            return True
        if isinstance(node, ast.arg) and node.arg == name:
            return True
    return False


def _insert(text: str, statements: list[str], support: str, files: list[File]) -> str:
    """The support module is the project's own, so a blank line parts its import from those of libraries."""
    if not statements and not support:
        return text
    at = _place_for_imports(text, _first_use(text, [*statements, support]))
    above, below = text[:at] + "".join(f"{statement}\n" for statement in statements), text[at:]
    if support:
        above += f"\n{support}\n" if _ends_with_library_import(above, files) else f"{support}\n"
    next_line = below.partition("\n")[0]
    return above + ("\n" if next_line.strip() and not next_line.startswith(("import ", "from ")) else "") + below


def _ends_with_library_import(text: str, files: list[File]) -> bool:
    last = [found for found in _TOP_IMPORT.finditer(text) if found.end() == len(text)]
    package = last[0][0].split()[1].partition(".")[0].rstrip(",") if last else ""
    return bool(package) and not any(package in file.path.removesuffix(".py").split("/") for file in files)


def _first_use(text: str, statements: list[str]) -> int:
    """Where the text first needs one of the new imports. An import of the flags may have replaced an assignment."""
    first = text.find(IMPORT_MARK) if IMPORT_MARK in text else len(text)
    if any("flags" in statement.lower() for statement in statements):
        mentions = (found.start() for found in _FLAGS.finditer(text) if not _in_comment(text, found.start()))
        return min(first, next(mentions, first))
    return first


def _place_for_imports(text: str, first_use: int) -> int:
    """After the imports that precede the first use, or else after the docstring and the opening comments."""
    imports = [found for found in _TOP_IMPORT.finditer(text) if found.end() <= first_use or "__future__" in found[0]]
    if not imports:
        opening = _OPENING.match(text)
        return opening.end() if opening else 0
    definition = _DEFINITION.search(text)
    leading = [found for found in imports if not definition or found.start() < definition.start()]
    return (leading[-1] if leading else imports[0]).end()


def _in_comment(text: str, offset: int) -> bool:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return "#" in line or STRING_BREAK in line
