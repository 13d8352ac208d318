"""Names that TensorFlow 1.15 and 2 do not share, and those that neither has."""

import pytest
import tensorflow as tf

import migrator
from migrator.analyse.sources import File
from migrator.analyse.versions import is_tf1
from migrator.api.signatures import old_names

PROGRAM = """\
import tensorflow as tf
AXIS = 1
x = tf.placeholder(tf.float32, [2, 2])
y = tf.placeholder(tf.float32, [2, 2])
out = {}
print(tf.Session().run(out, {{x: [[1, 2], [3, 4]], y: [[0, 1], [1, 0]]}}))
"""


def migrated(folder, text):
    (folder / "main.py").write_text(text)
    result = migrator.migrate(folder)
    after = [change.after.decode() for change in result.changes if change.path == "main.py"]
    return "".join(after), [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        ("tf.sub(tf.mul(x, y), tf.neg(x))", "tf.subtract(tf.multiply(x, y), tf.negative(x))", ["TM462"]),
        ("tf.pack(tf.unpack(x + y), 1)", "tf.stack(tf.unstack(x + y), 1)", ["TM462"]),
        ("tf.select(x > y, t=x, e=y)", "tf.where(x > y, x=x, y=y)", ["TM462"]),
        ("tf.batch_matmul(x, y, True)", "tf.matmul(x, y, adjoint_a=True)", ["TM462"]),
        ("tf.scalar_summary(tags='a', values=x * y)", "tf.summary.scalar(name='a', tensor=x * y)", ["TM462"]),
        ("tf.concat(1, [x, y])", "tf.concat([x, y], 1)", []),
        ("tf.concat(AXIS, tf.split(0, 2, x + y))", "tf.concat(tf.split(x + y, 2, 0), AXIS)", []),
        ("tf.concat(0, values=[x, y])", "tf.concat(axis=0, values=[x, y])", []),
        ("tf.split(split_dim=1, num_split=2, value=x * y)", "tf.split(axis=1, num_or_size_splits=2, value=x * y)", []),
        (
            "tf.nn.sigmoid_cross_entropy_with_logits(x, (y))",
            "tf.nn.sigmoid_cross_entropy_with_logits(logits=x, labels=(y))",
            [],
        ),
        (
            "tf.nn.softmax_cross_entropy_with_logits((x + 1) * 2, y, name='loss')",
            "tf.nn.softmax_cross_entropy_with_logits(logits=(x + 1) * 2, labels=y, name='loss')",
            [],
        ),
    ],
)
def test_code_from_before_1_migrates_as_its_successor_does(old, new, codes, tmp_path):
    expected, none = migrated(tmp_path, PROGRAM.format(new))
    assert expected and not none
    assert migrated(tmp_path, PROGRAM.format(old)) == (expected, codes)


def test_a_program_that_asks_for_an_old_name_does_not_get_it(tmp_path):
    shim = "try:\n    times = tf.mul\nexcept AttributeError:\n    times = tf.add\nout = "
    text, codes = migrated(tmp_path, PROGRAM.format("times(x, y)").replace("out = ", shim))
    assert "tf.add" in text and "tf.mul" not in text and not codes


def test_a_name_that_never_existed_stays(tmp_path):
    text, codes = migrated(tmp_path, PROGRAM.format("tf.log(x + y)") + "def unused(z):\n    return tf.nn.l2(z)\n")
    assert "tf.math.log" in text and "return tf.nn.l2(z)" in text
    assert codes == ["TM461"]


@pytest.mark.parametrize("name", ["tf.random.set_seed", "tf.optimizers.Adam", "tf.Session.run"])
def test_a_name_that_exists_elsewhere_is_refused(name, tmp_path):
    assert migrated(tmp_path, PROGRAM.format("x + y") + f"{name}(1)\n") == ("", ["TM201"])


def test_a_file_is_tf1_exactly_if_tf2_lacks_its_name():
    def is_lacking(name):
        try:
            eval(name, {"tf": tf})
        except (AttributeError, ImportError):
            return True
        return False

    def is_noticed(name):
        return is_tf1(File("main.py", f"import tensorflow as tf\n{name}\n"))

    assert [name for name in old_names() if is_lacking(name) != is_noticed(name)] == []


def test_the_version_is_read_where_tf2_keeps_it(tmp_path):
    text, codes = migrated(tmp_path, "import tensorflow as tf\nprint(tf.VERSION)\n")
    assert (text, codes) == ("import tensorflow as tf\nprint(tf.version.VERSION)\n", [])


def test_generic_code_may_ask_a_function_for_anything(tmp_path):
    helper = "def show(value):\n    return value.items() if type(value) == dict else value.__name__\nshow(tf.nn.relu)\n"
    text, codes = migrated(tmp_path, PROGRAM.format("x + y") + helper)
    assert helper in text and not codes


def test_a_dropped_option_leaves_the_call_that_computed_it(tmp_path):
    share = "def share():\n    print('half')\n    return 0.5\n"
    share += "gpu = tf.GPUOptions(per_process_gpu_memory_fraction=share())\n"
    text, codes = migrated(tmp_path, PROGRAM.format("x + y") + share)
    assert "gpu = share()" in text and not codes
