"""Which programs of a tree are converted, refused or held back, and what the findings say."""

import textwrap

import pytest

from migrator.driver.grouping import convert, independent_parts

SCRIPT = """\
import tensorflow as tf
x = tf.placeholder(tf.float32)
w = tf.Variable(2.0)
y = x * w
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run(y, {x: 1}))
"""
QUEUE = "import tensorflow as tf\ntf.train.maybe_batch()\n"
SHARED = "import tensorflow as tf\n\n\ndef scaled(x):\n    return tf.log(x)\n"


def statuses(conversion):
    return {program.entry: program.status for program in conversion.programs}


def codes(conversion):
    return [(finding.path, finding.line, finding.code) for finding in conversion.findings]


def test_a_refused_program_does_not_hold_back_an_unrelated_one():
    conversion = convert({"good.py": SCRIPT, "bad.py": QUEUE})
    assert statuses(conversion) == {"good.py": "migrated", "bad.py": "refused"}
    assert list(conversion.changed) == ["good.py"]


def test_a_shared_file_ties_a_program_to_a_refused_one():
    conversion = convert({"good.py": "import ops\n" + SCRIPT, "bad.py": "import ops\n" + QUEUE, "ops.py": SHARED})
    assert statuses(conversion) == {"good.py": "refused", "bad.py": "refused"}
    assert not conversion.changed and not conversion.support
    (blocked,) = [finding for finding in conversion.findings if finding.code == "TM307"]
    assert "bad.py" in blocked.message and "ops.py" in blocked.message


def test_a_shared_file_that_needs_no_change_ties_nothing():
    sources = {"good.py": "import data\n" + SCRIPT, "bad.py": "import data\n" + QUEUE, "data.py": "ROWS = 3\n"}
    assert statuses(convert(sources)) == {"good.py": "migrated", "bad.py": "refused"}


def writer_and(reader):
    return {
        "train.py": SCRIPT + "    tf.train.Saver().save(sess, 'model')\n",
        "serve.py": reader + "tf.train.import_meta_graph('model.meta')\n",
    }


def test_a_script_that_loads_a_meta_file_makes_its_neighbour_write_one():
    conversion = convert(writer_and("import tensorflow as tf\n"))
    assert codes(conversion) == [("serve.py", 2, "TM440"), ("train.py", 8, "TM440")]
    assert "GraphCheckpoints(" in conversion.changed["train.py"]


def test_a_refused_script_that_loads_a_meta_file_holds_back_the_one_that_writes_it():
    sources = writer_and(QUEUE)
    assert independent_parts(sources) == [["serve.py", "train.py"]]
    conversion = convert(sources)
    assert ("train.py", 1, "TM307") in codes(conversion)
    assert not conversion.changed


def test_writing_a_graph_that_is_no_sessions_keeps_the_plain_form():
    source = "import store\n" + SCRIPT + "tf.train.write_graph(store.definition(), '.', 'g')\n"
    conversion = convert({"main.py": source})
    assert codes(conversion) == []
    assert "tf.io.write_graph(store.definition(), '.', 'g')" in conversion.changed["main.py"]


@pytest.mark.parametrize(
    "option, test, status",
    [
        ("'--no-dump', dest='dump', action='store_false'", "args.dump", "refused"),
        ("'--dump', action='store_true'", "not args.dump", "refused"),
        ("'--dump-as', default='text'", "args.dump_as in ('text', 'json')", "refused"),
        ("'--dump', action='store_true'", "args.dump", "partial"),
        ("'--dump', type=int, default=0", "args.dump > 0", "partial"),
        ("'--dump', required=True", "args.dump != 'text'", "partial"),
    ],
)
def test_a_raise_never_lies_where_the_defaults_of_options_lead(option, test, status):
    start = f"import argparse\np = argparse.ArgumentParser()\np.add_argument({option})\nargs = p.parse_args()\n"
    source = f"{start}{SCRIPT}    if {test}:\n        tf.graph_util.must_run_on_cpu(None)\n"
    assert statuses(convert({"main.py": source})) == {"main.py": status}


def test_unsupported_code_behind_an_option_becomes_a_raise():
    source = (
        "import sys\n"
        + SCRIPT
        + "    if sys.flags.debug:\n        tf.graph_util.must_run_on_cpu(None)  # for viewing\n"
    )
    conversion = convert({"main.py": source})
    assert statuses(conversion) == {"main.py": "partial"}
    assert codes(conversion) == [("main.py", 10, "TM308")]
    assert (
        "# tf.graph_util.must_run_on_cpu(None)  # for viewing\n    raise NotImplementedError"
        in conversion.changed["main.py"]
    )


def test_a_server_behind_an_option_holds_back_no_session_that_takes_its_target():
    source = (
        "import sys\nimport tensorflow as tf\ntarget = ''\n"
        "if sys.flags.debug:\n    target = tf.train.Server.create_local_server().target\n"
        "print(tf.Session(target).run(tf.constant(2.0)))\n"
    )
    assert codes(convert({"main.py": source})) == [("main.py", 5, "TM308")]


def test_code_behind_the_same_option_may_read_what_a_stub_bound():
    source = (
        f"import sys\n{SCRIPT}"
        "if sys.flags.debug:\n    import json\n    on_cpu = tf.graph_util.must_run_on_cpu(None)\n"
        "if sys.flags.debug:\n    print(json.dumps(on_cpu))\n"
    )
    conversion = convert({"main.py": source})
    assert codes(conversion) == [("main.py", 11, "TM308")]
    assert "print(json.dumps(on_cpu))" in conversion.changed["main.py"]


def test_a_stub_of_several_statements_raises_once():
    source = SCRIPT + "def export():\n    name = 'g'\n    tf.graph_util.must_run_on_cpu(None, [name])\n"
    assert convert({"main.py": source}).changed["main.py"].count("raise NotImplementedError") == 1


def test_unsupported_code_on_the_main_path_is_refused():
    conversion = convert({"main.py": SCRIPT + "    tf.graph_util.must_run_on_cpu(None)\n"})
    assert codes(conversion) == [("main.py", 8, "TM208")]
    assert not conversion.changed


def test_a_library_is_converted_and_its_callers_are_told():
    source = "import tensorflow as tf\n\n\ndef layer(x):\n    return x * tf.get_variable('w', [1])\n"
    conversion = convert({"layers.py": source})
    assert codes(conversion) == [("layers.py", 4, "TM403")]
    assert "return x * get_variable('w', [1])" in conversion.changed["layers.py"]


@pytest.mark.parametrize(
    ("entry", "folders"),
    [("main.py", {""}), ("scripts/main.py", {"scripts"}), ("package/main.py", {"", "package"})],
)
def test_the_support_module_lies_where_each_way_of_starting_finds_it(entry, folders):
    saving = SCRIPT + "    tf.train.Saver().save(sess, 'model')\n"
    assert set(convert({entry: saving, "package/__init__.py": ""}).support) == folders


def test_a_module_found_through_sys_path_belongs_to_the_program():
    main = "import sys\nsys.path.append('../common')\nimport ops\n" + SCRIPT.replace("x * w", "ops.scaled(x * w)")
    conversion = convert({"run/main.py": main, "common/ops.py": SHARED})
    assert statuses(conversion) == {"run/main.py": "migrated"}
    assert "tf.math.log" in conversion.changed["common/ops.py"]


@pytest.mark.parametrize(
    "shim",
    [
        "try:\n    log = tf.log_v0\nexcept AttributeError:\n    log = tf.log\n",
        "if hasattr(tf, 'log_v0'):\n    log = tf.log_v0\nelse:\n    log = tf.log\n",
        "if tf.__version__ < '1.0':\n    log = tf.log_v0\nelse:\n    log = tf.log\n",
    ],
)
def test_a_version_shim_is_resolved_as_tensorflow_1_15_would(shim):
    conversion = convert({"main.py": "import tensorflow as tf\n" + shim + "print(tf.Session().run(log(2.0)))\n"})
    assert conversion.changed["main.py"] == "import tensorflow as tf\nlog = tf.math.log\nprint(log(2.0).numpy())\n"


def test_plain_names_in_the_output_of_tf_upgrade_v2_keep_their_new_meaning():
    source = textwrap.dedent("""\
        import tensorflow as tf
        tf.compat.v1.disable_eager_execution()
        x = tf.compat.v1.placeholder(tf.float32)
        y = tf.nn.dropout(x, 1 - (0.9)) + tf.compat.v1.nn.dropout(x, 0.9)
        print(tf.compat.v1.Session().run(y, {x: 1}))
    """)
    assert (
        "tf.nn.dropout(x, 1 - (0.9)) + tf.nn.dropout(x, rate=1 - 0.9)"
        in convert({"main.py": source}).changed["main.py"]
    )


def test_tensorflow_2_code_is_left_alone():
    source = "import tensorflow as tf\nprint(tf.nn.dropout(tf.ones([2]), 0.1), tf.where([True], [1], [2]))\n"
    conversion = convert({"main.py": source})
    assert statuses(conversion) == {"main.py": "unchanged"} and not conversion.findings


def test_a_race_gets_a_warning():
    source = SCRIPT.replace("y = x * w", "y = [w.assign(x), w]")
    assert codes(convert({"main.py": source})) == [("main.py", 7, "TM401")]


def test_two_uses_of_one_adam_in_a_run_are_a_race():
    source = (
        "import tensorflow as tf\n"
        "a, b, adam = tf.Variable(1.0), tf.Variable(2.0), tf.train.AdamOptimizer()\n"
        "step = tf.group(adam.minimize(a * a), adam.minimize(b * b))\n"
        "sess = tf.Session()\n"
        "sess.run(tf.global_variables_initializer())\n"
        "sess.run(step)\n"
    )
    assert codes(convert({"main.py": source})) == [("main.py", 6, "TM401")]


def test_a_name_from_a_library_does_not_tie_a_file_to_its_namesake():
    head = "import tensorflow as tf\n"
    sources = {
        "first/main.py": head + "from sklearn import metrics\nfrom tools import (io,\n    plots)\n",
        "first/tools/plots.py": "",
        "second/metrics.py": head,
        "second/plots.py": head,
    }
    parts = [["first/main.py", "first/tools/plots.py"], ["second/metrics.py"], ["second/plots.py"]]
    assert independent_parts(sources) == parts


def test_files_that_cannot_change_are_in_each_part_that_imports_them():
    sources = {
        "a.py": "import data\n" + SCRIPT,
        "b.py": "import data\n" + SCRIPT,
        "data.py": "import rows",
        "rows.py": "",
    }
    assert independent_parts(sources) == [["a.py", "data.py", "rows.py"], ["b.py", "data.py", "rows.py"]]
    assert independent_parts(sources | {"rows.py": SHARED}) == [["a.py", "b.py", "data.py", "rows.py"]]
    del sources["rows.py"]
    assert independent_parts(sources, unreadable=["rows.py"]) == [["a.py", "b.py", "data.py"]]
