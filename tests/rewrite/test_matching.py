"""Each `ast` node is paired with the libcst node that has the same code."""

import ast
from pathlib import Path

import libcst as cst
import pytest

from migrator.rewrite.matching import match

SOURCES = [
    "a = b = f(1, *c, d=2, **e)",
    "f(k=1, *rest)",
    "f(x for x in y)",
    "a += -b ** c; d: int = (e := 1); del a, b[0]; del (c, d)",
    "x[1], x[1,], x[(1, 2)], x[(1, 2), 3], x[a:b:c, ...], x[:]",
    "a and b and (c and d) or not e, a < b <= c, a if b else c",
    "{a: b, **c}, {a, *b}, [*a, b], ()",
    "[a for b in c if d if e for f in g], {a: b for a, b in c}, {a for a in b}",
    "f'{a} {b!r:>{c}}' 'plain' f'{d}'",
    "lambda a, b=1, *c, d, e=2, **f: a",
    "@a\n@b(1)\nasync def f(a, /, b: int = 1, *, c=2) -> d:\n    await e\n    yield f\n    return",
    "def f():\n    global g\n    yield from a\n    raise b from c\n    assert d, e",
    "class A(B, *C, metaclass=D): x = 1; y = 2",
    "if a: b\nelif c:\n    d\nelse:\n    if e:\n        f",
    "for a, b in c:\n    d\nelse:\n    e\nwhile f:\n    break",
    "try:\n    a\nexcept (B, C) as d:\n    e\nexcept:\n    f\nelse:\n    g\nfinally:\n    h",
    "with a as (b, c), d:\n    e\nwith (a as b, c):\n    d",
    "import a.b as c, d\nfrom e import (f, g as h)\nfrom i import *",
    "match a:\n    case _ if b:\n        c",
    "é \\\n    = ('é',\n  b)",
]


def check(text):
    tree, module = ast.parse(text), cst.parse_module(text)
    pairs = match(tree, module)
    for node, twin in pairs.items():
        if isinstance(node, ast.expr) and not isinstance(node, ast.Starred | ast.Slice):
            assert ast.unparse(ast.parse(f"({module.code_for_node(twin)})").body[0].value) == ast.unparse(node)
        elif isinstance(node, ast.stmt):
            own = module.code_for_node(twin.with_changes(leading_lines=()) if hasattr(twin, "leading_lines") else twin)
            assert ast.dump(ast.parse(own).body[0]) == ast.dump(node)
    wanted = [
        node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.Name | ast.Call | ast.keyword | ast.arg)
    ]
    assert [ast.unparse(node) for node in wanted if node not in pairs] == []
    assert len(set(pairs.values())) == len(pairs)


@pytest.mark.parametrize("text", SOURCES)
def test_each_form_of_syntax(text):
    check(text + "\n")


def test_a_whole_program():
    check((Path(__file__).parents[2] / "fixtures" / "scoped-gan" / "tf1" / "main.py").read_text())


def test_a_statement_is_paired_with_its_line_unless_it_shares_that():
    text = "a\nb; c\n"
    pairs = match(tree := ast.parse(text), cst.parse_module(text))
    assert [type(pairs[statement]) for statement in tree.body] == [cst.SimpleStatementLine, cst.Expr, cst.Expr]
