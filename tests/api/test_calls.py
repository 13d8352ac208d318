"""Calls that are rewritten as their rows say give TF 1.15's values and gradients, eagerly and in a trace."""

import ast
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from migrator.api import for_call, lookup
from migrator.support import distributions, host, images, ops

HERE = Path(__file__).parent
SHARED = SimpleNamespace(**runpy.run_path(str(HERE / "call_inputs.py")))
RECORDED = dict(json.loads(line) for line in (HERE / "calls.jsonl").read_text(encoding="utf-8").splitlines())
SUPPORT = SimpleNamespace(**{**vars(distributions), **vars(host), **vars(images), **vars(ops)})


def parse(source):
    return ast.parse(source, mode="eval").body


def row_of(node):
    source = ast.unparse(node)
    return lookup(source) if source.startswith("tf.") and "(" not in source else None


class ApplyRows(ast.NodeTransformer):
    """The plainest reading of a row, so that these tests do not depend on the rewriter."""

    def visit_Attribute(self, node):
        row = row_of(node)
        return parse(row.target) if row else self.generic_visit(node)

    def visit_Call(self, node):
        row = row_of(node.func)
        if row is None:
            return self.generic_visit(node)
        row = for_call(row, len(node.args), [keyword.arg for keyword in node.keywords])
        sources = [ast.unparse(self.visit(argument)) for argument in node.args]
        kept = sources[: row.same_positions]
        named = dict(list(zip(row.params, sources, strict=False))[len(kept) :])
        named.update({keyword.arg: ast.unparse(self.visit(keyword.value)) for keyword in node.keywords})
        assert not row.refusal and not row.rejected & named.keys()
        assert not row.wrapped.keys() & row.params[: len(kept)]
        keywords = [
            f"{row.renamed.get(name, name)}={row.wrapped.get(name, '{}').format(f'({source})')}"
            for name, source in {**row.defaults, **named}.items()
            if name not in row.dropped
        ]
        return parse(f"{row.target}({', '.join(kept + keywords)})")


def evaluate(expression):
    given = SHARED.inputs()
    watched = {name: given[name] for name in SHARED.DIFFERENTIATED}
    with tf.GradientTape() as tape:
        tape.watch(watched)
        result = eval(ast.unparse(ApplyRows().visit(parse(expression))), {"tf": tf, "support": SUPPORT, **given})
        tensors = SHARED.tensors_of(result)
        total = tf.convert_to_tensor(SHARED.objective(tensors))
    assert isinstance(result, (list, tuple)) == RECORDED[expression]["nest"]
    slopes = {} if RECORDED[expression]["gradients"] is None else tape.gradient(total, watched)
    return tensors, {name: tf.convert_to_tensor(slope) for name, slope in slopes.items() if slope is not None}


def assert_same(tensor, expected):
    actual = np.reshape(tensor.numpy(), -1)
    if tensor.dtype.is_floating:
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5)
    else:
        assert [each.decode() if isinstance(each, bytes) else each for each in actual.tolist()] == expected


def test_the_recording_is_current():
    assert list(RECORDED) == SHARED.expressions()


@pytest.mark.parametrize("traced", [False, True], ids=["eager", "traced"])
@pytest.mark.parametrize("expression", RECORDED)
def test_numbers(expression, traced):
    expected = RECORDED[expression]
    tensors, slopes = (tf.function(evaluate, autograph=False) if traced else evaluate)(expression)
    assert [tensor.dtype.name for tensor in tensors] == expected["dtypes"]
    assert [tensor.shape.as_list() for tensor in tensors] == expected["shapes"]
    for tensor, values in zip(tensors, expected["values"], strict=True):
        assert_same(tensor, values)
    assert slopes.keys() == (expected["gradients"] or {}).keys()
    for name, slope in slopes.items():
        assert_same(slope, expected["gradients"][name])


def test_rows_tell_nests_from_tensors():
    calls = {expression: parse(expression) for expression in RECORDED}
    rows = {expression: row_of(call.func) for expression, call in calls.items() if isinstance(call, ast.Call)}
    missed = [each for each, row in rows.items() if row and RECORDED[each]["nest"] and row.gives != "nest"]
    assert not missed


def test_shards_that_tf2_would_misread_raise():
    with pytest.raises(NotImplementedError, match="as even"):
        ops.embedding_lookup([tf.ones([1, 2]), tf.ones([3, 2])], [0])
    with pytest.raises(NotImplementedError, match="partition_strategy='div'"):
        ops.nce_loss([tf.ones([2, 2])] * 2, tf.ones([4]), [[0]], tf.ones([1, 2]), 1, 4)
