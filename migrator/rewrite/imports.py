"""Gives each import that the new code asks for a free name, and writes the import statements."""

from __future__ import annotations

import ast
import re
import symtable
import warnings

from migrator.analyse.sources import File
from migrator.plan.edits import END_MARK, IMPORT_MARK, MODEL_MARK
from migrator.rewrite.text import STRING_BREAK, STRING_OR_COMMENT
from migrator.rewrite.wrapping import wrapped

_IMPORT = re.compile(f"{IMPORT_MARK}([^{END_MARK}]*){END_MARK}")
_SELF_ALIAS = re.compile(f"(?m)^(\\w+) = {IMPORT_MARK}\\1{END_MARK}\\n")
_NAME = re.compile(f"(?<![\\w.{IMPORT_MARK}])[^\\W\\d]\\w*")
_TOP_IMPORT = re.compile(r"(?m)^(?:import [^\n]*|from \S+ import (?:\([^)]*\)[^\n]*|(?:[^\n]*\\\n)*[^\n]*))\n")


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
    text: str, file: File, support_module: str, star_names: set[str], step: str, is_shared: bool
) -> tuple[str, set[str]]:
    """The final text, and the names that it takes from the support module."""
    text = re.sub(f"{MODEL_MARK}(\\w+){END_MARK}", r"\1", text)
    claimed = set(_SELF_ALIAS.findall(text))  # `flags = tf.app.flags` is the import itself now.
    text = _SELF_ALIAS.sub("", text)
    wanted = sorted({*_IMPORT.findall(text), *claimed})
    taken = (_clashes(text, wanted, file) | star_names) - claimed
    names, statements, supplied = {}, [], []
    for key in wanted:
        plain = key.rstrip(":")
        if key == "tf" and (own := _tensorflow_name(file)):
            names[key] = own
            continue
        is_imported = (
            bool(re.search(f"(?m)^import {plain}$", text))
            if key.endswith(":")
            else key == "tf" and "tf" in star_names and "tf" not in file.identifiers - _read_only(file)
        )
        name = (
            plain
            if is_imported
            else next(
                one
                for one in (
                    plain,
                    f"tf_{plain}" if key != "tf" else "tensorflow",
                    *(f"{plain}_{n}" for n in range(2, 99)),
                )
                if one not in taken or key == "tf" and _is_free_tf(one, file)
            )
        )
        names[key] = name
        if key == "tf":
            statements += ["import tensorflow" + f" as {name}" * (name != "tensorflow")] * (
                not re.search(f"(?m)^import tensorflow as {name}\\b", text)
            )
        elif key.endswith(":"):
            statements += [f"import {plain}" + f" as {name}" * (name != plain)] * (not is_imported)
        else:
            supplied.append(plain + f" as {name}" * (name != plain))
    if supplied:
        line = f"from {support_module} import {', '.join(supplied)}"
        statements.append(
            line if len(line) <= 120 else wrapped(f"from {support_module} import ({', '.join(supplied)})", "", step)
        )
    text = _insert(text, statements)
    text = _IMPORT.sub(lambda found: names[found[1]], text)
    text = _without_idle_tensorflow(text, file, is_shared).replace(STRING_BREAK, "\n")
    return text, {key for key in wanted if key != "tf" and not key.endswith(":")}


def _without_idle_tensorflow(text: str, file: File, is_shared: bool) -> str:
    """Drops `import tensorflow` if the migration took its last use. Another file's `import *` may still need it."""
    name = _tensorflow_name(file)
    if not name or is_shared or not any(isinstance(node, ast.Name) and node.id == name for node in file.parents):
        return text
    rest = re.sub(f"(?m)^import tensorflow(?: as {name})?\n", "", text)
    code = STRING_OR_COMMENT.sub(lambda found: found[0] if found[0][0] != "#" and "{" in found[0] else "", rest)
    return text if re.search(rf"\b{name}\b", code) else rest


def _clashes(text: str, wanted: list[str], file: File) -> set[str]:
    """The wanted names that the new text binds itself, at the top or around a place that needs the import."""
    words = set(_NAME.findall(text))
    doubtful = {name for key in wanted if (name := key.rstrip(":")) in words and name != "tf"}
    if not doubtful:
        return file.identifiers - {key.rstrip(":") for key in wanted if key != "tf"}
    try:
        trial = _IMPORT.sub(lambda found: f"_wanted_{found[1].rstrip(':')}", text).replace(STRING_BREAK, "\n")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            top = symtable.symtable(trial, file.path, "exec")
    except SyntaxError:
        return words  # The check reports it.

    def clashing(table: symtable.SymbolTable, hidden: set[str]) -> set[str]:
        symbols = table.get_symbols()
        own = {one.get_name() for one in symbols if one.is_local()} & doubtful
        found = {name for name in hidden | own if f"_wanted_{name}" in table.get_identifiers()}
        found |= {
            one.get_name() for one in symbols if table is top or one.is_global() and not one.is_local()
        } & doubtful
        inherited = hidden if isinstance(table, symtable.Class) else hidden | own
        return found.union(*(clashing(child, inherited) for child in table.get_children()))

    return file.identifiers - {key.rstrip(":") for key in wanted if key != "tf"} | clashing(top, set())


def _read_only(file: File) -> set[str]:
    return {"tf"} if _is_free_tf("tf", file) else set()


def _is_free_tf(name: str, file: File) -> bool:
    """Whether the file uses the name for TensorFlow alone, if at all."""
    stores = (
        node
        for node in file.parents
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) or isinstance(node, ast.arg)
    )
    return not any(getattr(node, "id", None) == name or getattr(node, "arg", None) == name for node in stores)


def _insert(text: str, statements: list[str]) -> str:
    """After the imports that precede the first use, or else after the docstring and the opening comments."""
    if not statements:
        return text
    first_use = text.find(IMPORT_MARK) % (len(text) + 1)
    first_use = min(
        [
            first_use,
            *(
                found.start()
                for found in re.finditer(r"\b(?:flags|FLAGS)\b", text)
                if any("flags" in one.lower() for one in statements) and not _in_comment(text, found.start())
            ),
        ]
    )
    imports = [found for found in _TOP_IMPORT.finditer(text) if found.end() <= first_use or "__future__" in found[0]]
    leading = [
        found
        for at, found in enumerate(imports)
        if not re.search(r"(?m)^(def|class) ", text[: found.start()]) or at == 0
    ]
    if leading:
        at = leading[-1].end()
    else:
        opening = re.match(r"(?:[ \t]*(?:#[^\n]*)?\n)*(?:[rRuU]?(?:\"\"\"[^\n]*\"\"\"|'''[^\n]*''')[ \t]*\n)?", text)
        at = opening.end() if opening else 0
    return text[:at] + "".join(f"{statement}\n" for statement in statements) + text[at:]


def _in_comment(text: str, offset: int) -> bool:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return "#" in line or STRING_BREAK in line
