"""Record what TensorFlow 1.15 gives for calls.txt. Usage: TF1_PYTHON tests/api/record_calls.py"""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from call_inputs import DIFFERENTIATED, expressions, inputs, objective, tensors_of


def plain(value):
    flat = np.asarray(value).reshape(-1)
    if flat.dtype.kind in "OS":
        return [each.decode() for each in flat]
    return [float(f"{each:.6g}") for each in flat] if flat.dtype.kind == "f" else flat.tolist()


def gradients(tensors, given):
    """Give the gradient for each input that has one, or None where an op has no gradient at all."""
    total = objective(tensors)
    try:
        found = tf.gradients(total, [given[name] for name in DIFFERENTIATED]) if tf.is_tensor(total) else []
    except LookupError:
        return None
    return {
        name: tf.convert_to_tensor(found[i])
        for i, name in enumerate(DIFFERENTIATED[: len(found)])
        if found[i] is not None
    }


def record(expression):
    with tf.Graph().as_default(), tf.Session() as session:
        given = inputs()
        result = eval(expression, {"tf": tf, **given})
        tensors = tensors_of(result)
        slopes = gradients(tensors, given)
        values = session.run(tensors)
        return {
            "nest": isinstance(result, (list, tuple)),
            "dtypes": [tensor.dtype.name for tensor in tensors],
            "shapes": [np.shape(value) for value in values],
            "values": [plain(value) for value in values],
            "gradients": slopes and {name: plain(value) for name, value in session.run(slopes).items()},
        }


if __name__ == "__main__":
    assert tf.__version__.startswith("1.15")
    lines = [json.dumps([each, record(each)], separators=(",", ":")) + "\n" for each in expressions()]
    Path(__file__).with_name("calls.jsonl").write_text("".join(lines), encoding="utf-8")
