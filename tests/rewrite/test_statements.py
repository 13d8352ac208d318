"""New statements, stand-ins for removed ones, and the comments that must outlive them."""

import libcst as cst

from migrator.rewrite.statements import (
    GAP,
    WIDE_GAP,
    as_gaps,
    assign,
    block,
    comment,
    is_nothing,
    line,
    lost_comments,
    nothing,
    within,
)


def lost(old, new, **options):
    found = lost_comments(cst.parse_module(old).body, cst.parse_module(new).body, **options)
    return [one.comment.value for one in found]


def test_statements_are_written_as_code():
    a, b, c = map(cst.Name, "abc")
    assert cst.Module([within(a, [assign([a, b], c), line(b)], "d")]).code == "with a as d:\n    a = b = c\n    b\n"


def test_a_stand_in_differs_from_the_authors_pass_and_fills_an_empty_block():
    assert is_nothing(nothing([comment("# kept")])) and is_nothing(block([]).body[0])
    assert not is_nothing(cst.parse_statement("pass"))


def test_blank_lines_become_gaps_and_comments_stay():
    note = comment("# note")
    assert as_gaps([cst.EmptyLine(), note, WIDE_GAP]) == [GAP, note, WIDE_GAP]


def test_each_lost_comment_counts():
    assert lost("f(a,  # x\n  b,  # x\n  c)  # y\n", "f(a,  # x\n  c)  # y\n") == ["# x"]


def test_a_comment_that_a_stub_quotes_is_not_lost():
    assert lost("f()  # why\n", "g()  # f()  # why\n") == []


def test_comments_in_blocks_can_be_left_out():
    old = "if a:\n    b  # inner\n"
    assert lost(old, "c\n") == ["# inner"] and lost(old, "c\n", in_blocks=False) == []
