"""Write the public members of each class of TensorFlow 1.15 that the support module replaces, and of `Session`.

Usage: python -m migrator.api.derive.members TF1_PYTHON

`migrator/api/members.py` reads the result, and describes its format.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from migrator.api.members import PATH
from migrator.api.table import all_names, lookup

# Functions that give an object, each with its class.
_MAKERS = {
    "*.index_*table_from_*": "tf.lookup.StaticHashTable",
    "tf.train.*input_producer": "tf.FIFOQueue",
    "*.prefetch_queue": "tf.FIFOQueue",
    "*.make_*_iterator": "tf.data.Iterator",
    "tf.data.Iterator.from_*": "tf.data.Iterator",
    "*.glorot_*": "tf.initializers.variance_scaling",
    "*initializers.he_*": "tf.initializers.variance_scaling",
    "*initializers.lecun_*": "tf.initializers.variance_scaling",
    "tf.keras.regularizers.l*": "tf.keras.regularizers.L1L2",
    "tf.*variable_*scope": "tf.VariableScope",
    "tf.make_template": "tf.python.ops.template.Template",
    "tf.train.load_checkpoint": "tf.python.pywrap_tensorflow.CheckpointReader",
    "tf.train.NewCheckpointReader": "tf.python.pywrap_tensorflow.CheckpointReader",
    "tf.train.MonitoredTrainingSession": "tf.train.MonitoredSession",
    "tf.contrib.predictor.from_saved_model": "tf.contrib.predictor.predictor.Predictor",
}


def replaced() -> dict[str, str]:
    """Each name that the support module replaces, with the name of the class whose objects it may give."""
    rows = {row.name: row for row in map(lookup, all_names()) if row and row.target.startswith("support.")}
    made = {name: cls for name in rows for pattern, cls in _MAKERS.items() if fnmatchcase(name, pattern)}
    return {name: made.get(name, name) if row.gives != "nest" else name for name, row in rows.items()}


def main(tf1_python: str) -> None:
    names = replaced() | {"tf.Session": "tf.Session"}
    command = [tf1_python, str(Path(__file__).with_name("describe_members.py"))]
    done = subprocess.run(command, input=" ".join(names.values()), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{tf1_python} could not describe its TensorFlow:\n{done.stderr}")
    report = json.loads(done.stdout)
    alike = defaultdict(list)
    for name, cls in sorted(names.items()):
        if cls in report["classes"]:
            alike[" ".join(report["classes"][cls])].append(name)
    lines = [f"{' '.join(owners)}\t{members or '-'}\n" for members, owners in alike.items()]
    header = f"# Written by derive/members.py from TensorFlow {report['version']}.\n"
    PATH.write_text(header + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
