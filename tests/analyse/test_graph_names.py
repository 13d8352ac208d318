"""The names in the table are those that TensorFlow 1.15 gave to `t`. None stands for one that cannot be sure."""

import pytest

from migrator.analyse.graph_names import GraphNames
from tests.stages import trace_of

START = "import sys\nimport tensorflow as tf\nx = tf.placeholder(tf.float32, [None, 2])\n"
NET = "def net(x):\n    with tf.variable_scope('net', reuse=tf.AUTO_REUSE):\n        return tf.tanh(x)\n"
NAMES = {
    "t = tf.placeholder(tf.float32)": "Placeholder_1",
    "tf.tanh(x)\nt = tf.nn.tanh(x)": "Tanh_1",
    "tf.identity(x, name='Out')\nt = tf.identity(x, name='out')": "out_1",
    NET + "net(x)\nt = net(x)": "net_1/Tanh",
    NET + "net(x)\nwith tf.name_scope('a'):\n    t = net(x)": "a/net/Tanh",
    NET + "tf.identity(x, name='net')\nt = net(x)": "net_1/Tanh",
    NET + "if sys.argv[1:]:\n    u = net(x)\nelse:\n    t = net(x)": "net/Tanh",
    NET + "if sys.argv[1:]:\n    net(x)\nt = net(x)": None,
    NET + "for _ in sys.argv:\n    net(x)\nt = net(x)": None,
    NET + "with tf.name_scope(sys.argv[0]):\n    pass\nt = net(x)": None,
    "scope = tf.name_scope('a')\nwith scope:\n    t = tf.tanh(x)": None,
    "t = tf.identity(x, name='a/b')": None,
    "t = tf.layers.dense(x, 1)": None,
}


@pytest.mark.parametrize("program", NAMES)
def test_name(program):
    trace = trace_of(START + program + "\n")
    node = next(made.value for made in trace.definitions if made.name == "t")
    assert GraphNames(node.graph, trace).of(node) == NAMES[program]
