"""libcst behaves as before for other code in the process, such as a plugin."""

import libcst as cst
import pytest
from libcst.metadata import PositionProvider

from migrator.rewrite.printing import code_of
from migrator.rewrite.shortcuts import unvalidated

TEXT = "if (a):\n    b = ((c + d)) * e[1, :]  # why\n"


def test_nodes_are_validated_again_after_a_parse_that_fails():
    with pytest.raises(cst.ParserSyntaxError), unvalidated():
        cst.parse_module("a b")
    with pytest.raises(cst.CSTValidationError):
        cst.Name("no name")


def test_nodes_hash_by_identity():
    one, other = cst.Name("a"), cst.Name("a")
    assert len({one, other, one}) == 2


def test_text_and_positions_leave_parentheses_where_they_were():
    wrapper = cst.MetadataWrapper(cst.parse_module(TEXT))
    places = wrapper.resolve(PositionProvider)
    columns = {node.value: place.start.column for node, place in places.items() if isinstance(node, cst.Name)}
    assert columns == {"a": 4, "b": 4, "c": 10, "d": 14, "e": 20}
    assert code_of(wrapper.module, wrapper.module) == wrapper.module.code == TEXT
