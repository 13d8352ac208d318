"""Which code the analysis reaches, and what it knows a feed to hold."""

import textwrap

import pytest

from migrator.analyse.sources import Sources
from tests.analyse.tracing import traced

HOPS = "hops = [tf.placeholder(tf.float32) for _ in range(n)]\nfeed = {}\n"


@pytest.mark.parametrize(
    ("filling", "is_sure"),
    [
        ("feed = {hops[k]: 1 for k in range(len(hops))}", True),
        ("feed.update({hop: 1 for hop in hops})", True),
        ("for k, hop in enumerate(hops): feed[hops[k]] = 1", True),
        ("for hop in hops: feed[hop] = 1", True),
        ("feed = {hops[k]: 1 for k in range(n - 1)}", False),
        ("feed = {hops[0]: 1 for k in range(len(hops))}", False),
        ("feed = {hop: 1 for hop in hops if input()}", False),
        ("feed = {hop: 1 for hop in hops[:2]}", False),
        ("some = [hop for hop in hops if input()]\nfeed = {hop: 1 for hop in some}", False),
        ("if n: feed.update({hop: 1 for hop in hops})", False),
        ("if n:\n    for hop in hops: feed[hop] = 1", False),
        ("for hop in hops:\n    feed[hop] = 1\n    if input(): break", False),
        ("hops.pop()\nfeed = {hop: 1 for hop in hops}", False),
    ],
)
def test_a_list_is_surely_fed_only_if_all_of_it_is(filling, is_sure):
    (run,) = traced(f"{HOPS}{filling}\ntf.Session().run(tf.add_n(hops), feed)").runs
    assert run.fed
    assert set(run.surely_fed) == (set(run.fed) if is_sure else set())


@pytest.mark.parametrize(
    "body",
    [
        "if quick: return\nRUN",
        "if quick: raise ValueError\nRUN",
        "if not slow:\n    if quick: return\nRUN",
        "with tf.name_scope('a'):\n    if quick: return\nRUN",
        "for _ in range(n):\n    if quick: continue\n    RUN",
        "if quick: return\nif not slow: return\nRUN",
    ],
)
def test_code_after_an_exit_that_a_setting_decides_is_analysed(body):
    body = textwrap.indent(body.replace("RUN", "tf.Session().run(x)"), "    ")
    assert traced(f"def main(quick=True, slow=False):\n    x = tf.zeros(1)\n{body}\nmain()").runs


def test_a_package_imports_from_itself_by_its_name():
    sources = Sources({"main.py": "import pkg", "pkg/__init__.py": "from pkg.model import Model", "pkg/model.py": ""})
    assert sources.program_of(sources.files["main.py"]) == ["main.py", "pkg/__init__.py", "pkg/model.py"]


def test_an_inner_package_that_imports_its_own_name_means_a_library():
    inner = "app/logging/__init__.py"
    sources = Sources({"app/__init__.py": "", inner: "import logging.handlers", "app/logging/handlers.py": ""})
    assert sources.program_of(sources.files[inner]) == [inner]


def test_an_import_runs_the_package_above_a_bare_folder():
    modules = {"pkg/__init__": "import tensorflow as tf\ntf.zeros(1)", "pkg/bare/deeper/leaf": ""}
    assert [node.op for node in traced("from pkg.bare.deeper import leaf", **modules).nodes] == ["tf.zeros"]
