"""How rewordings become text."""

from migrator.analyse.sources import File
from migrator.normalize.text import Batch, replacing, separator, source_of


def texts(*rewordings):
    batch = Batch()
    batch.add(rewordings)
    return batch.texts()


def test_rewordings_apply_together_in_any_order_and_count_characters():
    file, other = File("a.py", "é = 'é'; b = 2\nc = 3\n"), File("b.py", "d = 4\n")
    _, b, c = file.tree.body
    assert source_of(file, b) == "b = 2"
    changes = replacing(file, {c.value: "30"}), replacing(other, {other.tree.body[0]: "pass"})
    assert texts(*changes, replacing(file, {b.value: "20"})) == {"a.py": "é = 'é'; b = 20\nc = 30\n", "b.py": "pass\n"}


def test_a_rewording_that_overlaps_an_earlier_one_is_left_out_whole():
    file = File("a.py", "a = f(1)\nb = 2\n")
    a, b = file.tree.body
    inner, outer = replacing(file, {a.value.args[0]: "10"}), replacing(file, {a.value: "g()", b.value: "20"})
    assert texts(inner, outer) == {"a.py": "a = f(10)\nb = 2\n"}


def test_a_fresh_name_is_used_neither_by_the_file_nor_by_the_batch():
    file, batch = File("a.py", "out = 1\n"), Batch()
    assert batch.fresh(file, "out", "result") == "result"
    batch.add([replacing(file, {file.tree.body[0].value: "2"}, batch.fresh(file, "out"))])
    assert batch.fresh(file, "out") == "out_3"


def test_statements_are_parted_by_a_line_break_unless_they_share_a_line():
    file = File("a.py", "if a:\n\tb\nif a: c\n")
    assert [separator(file, one.body[0]) for one in file.tree.body] == ["\n\t", "; "]
