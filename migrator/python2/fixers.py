"""Runs fissix. Loading it takes longer than many a scan, so this module is imported only when there is work for it."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Collection, Iterable
from typing import Any

from fissix.pgen2 import driver, pgen, token
from fissix.pgen2.parse import ParseError
from fissix.pgen2.tokenize import TokenError

from migrator.python2.text import Traced

# fissix would keep its grammar as a pickle in the user's home, and fail where that is read-only.
driver.load_grammar = pgen.generate_grammar

from fissix import pygram, pytree  # noqa: E402

Tree = Any  # fissix ships no types


def parse(text: str, prints_by_function: bool = False) -> Tree:
    """The tree of Python 2 or 3 code. Raises SyntaxError if it is neither."""
    stops = []
    grammars = [pygram.python_grammar, pygram.python_grammar_no_print_statement]
    for grammar in grammars[::-1] if prints_by_function else grammars:
        try:
            tree = driver.Driver(grammar, pytree.convert).parse_string(text + "\n")
        except ParseError as error:
            stops.append(error.context[1])
        except TokenError as error:
            stops.append(error.args[1])
        except SyntaxError as error:
            stops.append((error.lineno, error.offset))
        else:
            tree.future_features = frozenset()
            tree.used_names = {leaf.value for leaf in tree.leaves() if leaf.type == token.NAME}
            return tree
    line, column = max(stops)
    raise SyntaxError("invalid syntax", ("", line, column, ""))


def run(tree: Tree, names: Iterable[str], spared: Collection[int] = ()) -> None:
    """Applies the fixers with these names, except on the `spared` lines."""
    for fixer in map(_fixer, names):
        fixer.start_tree(tree, "")
        for node in list(tree.pre_order() if fixer.order == "pre" else tree.post_order()):
            if node.parent is None or node.get_lineno() in spared or _is_print_call(node):
                continue
            if fixer._accept_type not in (None, node.type):
                continue
            if (found := fixer.match(node)) and (new := fixer.transform(node, found)) is not None:
                node.replace(new)


@functools.cache
def _fixer(name: str) -> Any:
    module = importlib.import_module(f"fissix.fixes.fix_{name}")
    return getattr(module, "Fix" + name.title().replace("_", ""))({}, [])


def _is_print_call(node: Tree) -> bool:
    """`print(a, b)` showed a tuple, which no author meant."""
    if node.type != pygram.python_symbols.print_stmt or len(node.children) != 2:
        return False
    shown = node.children[1]
    return shown.type == pygram.python_symbols.atom and shown.children[0].type == token.LPAR


def written(tree: Tree, earlier: Traced) -> Traced:
    """The text of a tree that was parsed from `earlier`. Tokens that fixers kept still know their lines."""
    lines: list[int] = [0]
    for leaf in tree.leaves():
        lines += [0] * leaf.prefix.count("\n")
        lines[-1] = lines[-1] or (leaf.lineno if leaf.value.strip() else 0)
        lines += [0] * leaf.value.count("\n")
    text = str(tree).removesuffix("\n")
    if text.count("\n") == earlier.text.count("\n"):
        return Traced(text, earlier.origins)
    for index, line in enumerate(lines):
        lines[index] = line or (lines[index - 1] + 1 if index else 1)
    return earlier.then(text, lines[: text.count("\n") + 1])
