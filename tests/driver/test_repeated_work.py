"""A large program is not analysed in full more often than it has to be."""

from migrator import migrate_source
from migrator.analyse import programs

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
