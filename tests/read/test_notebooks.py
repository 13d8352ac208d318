import json

import pytest

import migrator
from migrator.read import notebook
from tests.engine_double import command, make_tree, read_tree

IMPORT = "import tensorflow as tf"


def make(*sources, language="python", indent=1):
    """A notebook with a markdown cell, and then a code cell for each source."""
    outputs = [{"output_type": "stream", "name": "stdout", "text": ["tf.log(é)\n"]}]
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["Call `tf.log(x)`"]}] + [
        {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": outputs, "source": s.splitlines(True)}
        for s in sources
    ]
    document = {"cells": cells, "metadata": {"kernelspec": {"language": language}}, "nbformat": 4, "nbformat_minor": 2}
    return (json.dumps(document, indent=indent, ensure_ascii=False) + "\n").encode()


def migrated(folder, data):
    result = migrator.migrate(make_tree(folder, {"n.ipynb": data}))
    result.write()
    return result, (folder / "n.ipynb").read_bytes()


@pytest.mark.parametrize(
    "cell",
    [
        "%matplotlib inline\n!ls -l \\\n  data\nx = F(2.0)\nx?",
        "files = !ls 'a\nfor f in files:\n    !echo {f}\n    F(2.0)",
        "%%time\nx = F(2.0)",
        "%time x = F(2.0)  # note\n%timeit -n 3 F(x)\ny = %time F(x)",
        "if True:\n    %time F(2.0)",
        "x = (7\n% F(2.0)\n!= 1)\ns = '''\n%who\n'''",
        "from __future__ import division\nF(2.0)  # 模型",
    ],
)
@pytest.mark.parametrize("indent", [1, 4])
def test_only_the_code_changes(tmp_path, cell, indent):
    def version(name):
        cells = IMPORT + "\n\n", "pip install x", "%%bash\necho 'tf.log('", "", cell.replace("F(", f"{name}(")
        return make(*cells, indent=indent)

    result, after = migrated(tmp_path, version("tf.log"))
    assert result.ok and after == version("tf.math.log")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"%tensorflow_version 1.x\n{IMPORT}\ntf.log(2.0)", f"{IMPORT}\ntf.math.log(2.0)"),
        (f"%tensorflow_version 1.x\n{IMPORT}", IMPORT),
        (f"if 1:\n  %tensorflow_version 1.x\n{IMPORT}", f"if 1:\n  pass\n{IMPORT}"),
        (f"%tensorflow_version 1.x\n{IMPORT}\ntf.estimator", f"%tensorflow_version 1.x\n{IMPORT}\ntf.estimator"),
    ],
)
def test_the_version_magic_goes_unless_the_notebook_is_refused(tmp_path, before, after):
    assert migrated(tmp_path, make(before))[1] == make(after)


def test_a_class_that_grows_across_cells_stays_in_the_first():
    source = notebook.decode("n.ipynb", make("a = 1", "b = 2\nprint(b)"))
    text = source.text.replace("a = 1", "class M:\n    a = 1").replace("b = 2", "    b = 2")
    assert source.encode(text) == make("class M:\n    a = 1\n    b = 2", "print(b)")


def test_a_future_import_stays_first():
    source = notebook.decode("n.ipynb", make("from __future__ import division\na = 1"))
    assert source.encode("import new\n" + source.text) == make("from __future__ import division\nimport new\na = 1")


def test_a_timed_statement_may_be_wrapped_or_removed():
    source = notebook.decode("n.ipynb", make("%time f(1)\n%time g(2)\nh()"))
    assert source.encode(source.text.replace("f(1)", "f(\n    1, 2\n)").replace("g(2)  ", "")) == make(
        "%time f(1, 2)\nh()"
    )


@pytest.mark.parametrize("lost", ["# %%tf2-migrate cell 3\n", 'print("%%tf2-migrate magic 0")\n'])
def test_text_that_lost_a_boundary_or_a_magic_is_not_written(lost):
    source = notebook.decode("n.ipynb", make("!ls\na = 1", "b = 2"))
    assert source.obstacle(source.text + "c = 3\n") is None
    assert "export the notebook" in source.obstacle(source.text.replace(lost, ""))


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (b"{", "TM101", "not a notebook"),
        (b"[]", "TM101", "not a notebook"),
        (b'{"worksheets": []}', "TM101", "no 'cells'"),
        (make(IMPORT, "%%time\nx = 1\ny = ("), "TM102", "(cell 3, line 3)"),
        (make("if x:", "    tf.log(x)"), "TM102", "(cell 2, line 1)"),
        (make("print 'x'", "True = 1"), "TM103", "(cell 3, line 1)"),
        (make(IMPORT, "%run model.py\ntf.log(x)"), "TM323", "`%run`"),
        (make(f"%%writefile m.py\n{IMPORT}"), "TM323", "`%%writefile`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_notebook_that_cannot_be_followed_is_named_and_kept(tmp_path, data, code, cause):
    result, after = migrated(tmp_path, data)
    assert [finding.code for finding in result.findings] == [code] and cause in result.findings[0].message
    assert after == data


def test_other_languages_and_checkpoints_are_passed_over(tmp_path):
    files = {"r.ipynb": make("x <- c(1", language="R"), ".ipynb_checkpoints/n.ipynb": make(IMPORT, "tf.log(1)")}
    assert command("apply", make_tree(tmp_path, files)).exit_code == 0 and read_tree(tmp_path) == files


@pytest.mark.parametrize(("kernel", "is_read"), [("ir", False), ("julia-1.6", False), ("iris", True)])
def test_a_kernel_that_names_no_language_is_known_by_its_name(tmp_path, kernel, is_read):
    data = make(IMPORT, "tf.log(1.0)").replace(b'"language": "python"', f'"name": "{kernel}"'.encode())
    assert (migrated(tmp_path, data)[1] != data) == is_read


def test_suffixes_may_be_in_capitals(tmp_path):
    code = "import tensorflow as tf\nprint(tf.Session().run(tf.log(1.0)))\n"
    migrator.migrate(make_tree(tmp_path, {"A.PY": code.encode(), "B.IPYNB": make(code)})).write()
    assert all(b"tf.math.log" in (tmp_path / name).read_bytes() for name in ("A.PY", "B.IPYNB"))


def test_a_finding_names_its_cell_and_sarif_points_into_the_json(tmp_path):
    data = make(IMPORT, "x = 1\n!pip install tensorflow==1.15")
    path = make_tree(tmp_path, {"n.ipynb": data}) / "n.ipynb"
    output = command("scan", path).output
    assert "(cell 3, line 2)" in output and "| !pip install tensorflow==1.15" in output
    (found,) = json.loads(command("scan", path, "--format", "sarif").stdout)["runs"][0]["results"]
    assert b"pip install" in data.splitlines()[found["locations"][0]["physicalLocation"]["region"]["startLine"] - 1]
