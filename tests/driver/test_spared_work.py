"""Work whose result would be thrown away is not done."""

import json

from click.testing import CliRunner

from migrator import migrate_source
from migrator.analyse import programs
from migrator.cli import main
from tests.stages import TRAINING, script

LAYERS = "".join(f"    y = layer(y, {number % 2})\n" for number in range(300))
PROGRAM = f"""\
import tensorflow as tf


def layer(x, flag):
    a = x + 1.0
    b = a * 2.0
    c = b - a
    d = c / 2.0
    e = d + flag
    return e


def network(y):
{LAYERS}    return y


x = tf.placeholder(tf.float32, [None, 1])
out = network(tf.concat(1, [x, x]))
with tf.Session() as sess:
    print(sess.run(out, {{x: [[1.0]]}}))
"""


def test_an_old_call_is_reworded_as_soon_as_scouting_has_seen_it(monkeypatch):
    run_pass, has_scouted = programs._run_pass, []

    def watched(*arguments):
        trace, machines = run_pass(*arguments)
        has_scouted.append(machines[0].is_scouting)
        return trace, machines

    monkeypatch.setattr(programs, "_run_pass", watched)
    result = migrate_source(PROGRAM)
    assert "tf.concat([x, x], 1)" in result.text
    assert has_scouted == [True, True, False]


def test_a_scan_lists_the_support_module_that_it_does_not_write_out(tmp_path):
    (tmp_path / "main.py").write_text(script(TRAINING))
    report = json.loads(CliRunner().invoke(main, ["scan", str(tmp_path), "--format", "json"]).stdout)
    assert report["changes"] == [{"path": "main.py", "new": False}, {"path": "tf_support.py", "new": True}]
