"""The library still works once it is copied into one module."""

import sys
import types

import numpy as np

from migrator.api import library
from migrator.write.bundle import available, bundle

TARGETS = {row.target.split(".")[1] for row in library.ROWS if row.target.startswith("support.")} | {"scipy_minimize"}


def test_every_target_is_bundled_and_runs(monkeypatch):
    assert available() >= TARGETS
    module = types.ModuleType("tf_support")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(bundle(TARGETS | {"global_variables"}), vars(module))
    outputs, _ = module.dynamic_rnn(module.GRUCell(2), np.ones([1, 2, 3], np.float32), dtype="float32")
    module.scalar_summary("loss", module.mean_squared_error([[[0], [1]]], module.fully_connected(outputs, 1)))
    assert [each.op.name for each in module.global_variables()][-3:] == [
        "rnn/gru_cell/candidate/bias",
        "fully_connected/weights",
        "fully_connected/biases",
    ]
