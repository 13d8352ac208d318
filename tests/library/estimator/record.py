"""Writes the model folders and `recorded.json`. Run it as a script, with TensorFlow 1.15."""

import inspect
import json
import runpy
import shutil
import tempfile
from pathlib import Path

import tensorflow as tf

HERE = Path(__file__).parent
program, recorded = runpy.run_path(str(HERE / "program.py.txt")), {}
for kind in ("custom", "canned"):
    with tempfile.TemporaryDirectory() as folder:
        program["make"](kind, folder).train(program["input_fn"], steps=3)
        shutil.rmtree(HERE / kind, ignore_errors=True)
        shutil.copytree(folder, HERE / kind, ignore=shutil.ignore_patterns("events*", "*.pbtxt", "*.meta", "*-0.*"))
        scores, exported = program["resume"](kind, folder)
        served = {}
        with tf.Session(graph=tf.Graph()) as session:
            for name, signature in tf.saved_model.load(session, ["serve"], exported).signature_def.items():
                feed = {one.name: program["request"](kind) for one in signature.inputs.values()}
                values = session.run({key: one.name for key, one in signature.outputs.items()}, feed)
                outputs = {
                    key: (one.astype(str) if one.dtype == object else one).tolist() for key, one in values.items()
                }
                served[name] = {"inputs": list(signature.inputs), "outputs": outputs}
    recorded[kind] = {"scores": scores, "served": served}
recorded["signatures"] = {
    name: {
        one.name: one.default if isinstance(one.default, (int, float, str, type(None))) else "..."
        for one in inspect.signature(eval(name)).parameters.values()
        if one.kind == one.POSITIONAL_OR_KEYWORD
    }
    for name in (HERE / "names.txt").read_text().split()
}
(HERE / "recorded.json").write_text(json.dumps(recorded) + "\n")
